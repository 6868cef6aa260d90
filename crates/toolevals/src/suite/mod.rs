//! What the user wrote: a project's settings, and a target with its tasks and variants.

mod files;
mod scope;
mod target;
mod task;
mod variant;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use trialgate_experiments::run::Document;
use trialgate_providers::Prices;
use trialgate_records::{Error, Price, Reason, Result};

pub(crate) use files::Files;
pub(crate) use scope::Scope;
pub(crate) use target::{Cli, Interface, Target, anchored};
pub(crate) use task::{Budget, Step};
pub use task::{TaskSplit, ToolTask};
pub use variant::BASE;
pub(crate) use variant::Variant;

const CONFIG: &str = "trialgate.toml";
const DEFAULT_CONFIRM_ABOVE_USD: f64 = 5.0;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    confirm_above_usd: Option<f64>,
    heldout_dir: Option<PathBuf>,
    targets: BTreeMap<String, IgnoredAny>,
    drivers: BTreeMap<String, IgnoredAny>,
}

/// The `[toolevals]` and `[prices]` of a `trialgate.toml`.
#[derive(Clone, Debug)]
pub struct Project {
    /// The folder of that file.
    pub root: PathBuf,
    /// A run that may cost more than this needs a yes.
    pub confirm_above_usd: f64,
    /// The names of its targets.
    pub targets: Vec<String>,
    pub(crate) prices: Prices,
    heldout_dir: Option<PathBuf>,
    drivers: Vec<String>,
    section: Document,
}

/// A target, with the tasks that try it.
#[derive(Clone, Debug)]
pub struct Suite {
    /// The target's name.
    pub name: String,
    /// Its tasks of both splits, by id.
    pub tasks: Vec<ToolTask>,
    pub(crate) target: Target,
    pub(crate) project: Project,
    /// `evals/toolevals/NAME`, from the project's root.
    folder: PathBuf,
}

impl Project {
    /// Reads the `trialgate.toml` in `folder`, or the nearest above it.
    ///
    /// # Errors
    ///
    /// If there is none, or its `[toolevals]` is missing or not valid.
    pub fn find(folder: &Path) -> Result<Self> {
        let declare = "declare a target, as in `[toolevals.targets.NAME]` with `kind = \"cli\"`";
        let root = folder.ancestors().find(|it| it.join(CONFIG).is_file()).ok_or_else(|| {
            Error::new(Reason::NotFound, format!("there is no {CONFIG} in this folder or above it"))
                .help(format!("write one, and {declare}"))
        })?;
        let document = Document::load(CONFIG, "", root)?;
        let none = || document.error("there is no target").help(declare);
        let section = document.get("toolevals").ok_or_else(none)?;
        let Section { confirm_above_usd, heldout_dir, targets, drivers } = section.parse()?;
        if targets.is_empty() {
            return Err(none());
        }
        let heldout_dir = heldout_dir.map(|folder| root.join(folder));
        let prices: Option<BTreeMap<String, Price>> =
            document.get("prices").map(|prices| prices.parse()).transpose()?;
        Ok(Self {
            root: root.into(),
            confirm_above_usd: confirm_above_usd.unwrap_or(DEFAULT_CONFIRM_ABOVE_USD),
            targets: targets.into_keys().collect(),
            prices: Prices::with_overrides(prices.unwrap_or_default()),
            heldout_dir,
            drivers: drivers.into_keys().collect(),
            section,
        })
    }

    /// Reads the target called `name`, and its tasks.
    ///
    /// # Errors
    ///
    /// If there is no such target, or it or a task is not valid.
    pub fn suite(&self, name: &str) -> Result<Suite> {
        let unknown = || Error::unknown("target", name, self.targets.iter().map(String::as_str));
        let document = self.section.get("targets").and_then(|all| all.get(name));
        let mut suite = Suite {
            name: name.into(),
            tasks: Vec::new(),
            target: Target::read(name, document.ok_or_else(unknown)?)?,
            project: self.clone(),
            folder: Path::new("evals/toolevals").join(name),
        };
        let heldout = self.heldout_dir.iter().map(|folder| (folder.join(name), true));
        for (folder, is_heldout) in [(suite.folder.clone(), false)].into_iter().chain(heldout) {
            for file in self.toml_files(&folder.join("tasks"))? {
                let document = Document::load(&file.to_string_lossy(), "", &self.root)?;
                let task = ToolTask::read(&document, &file, is_heldout, &suite)?;
                if suite.tasks.iter().any(|known| known.id == task.id) {
                    let twice = Error::spec(format!("two tasks have the id `{}`", task.id));
                    return Err(document.blame(&["id"], twice.help("rename one")));
                }
                suite.tasks.push(task);
            }
        }
        suite.tasks.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(suite)
    }

    /// The table of the driver called `key`.
    pub(crate) fn driver_table(&self, key: &str) -> Option<Document> {
        self.section.get("drivers")?.get(key)
    }

    /// Refuses a `heldout_dir` that is not there, as a run would silently lack its tasks.
    pub(crate) fn check_heldout_dir(&self) -> Result<()> {
        self.heldout_dir.as_ref().filter(|folder| !folder.is_dir()).map_or(Ok(()), |folder| {
            let error = Error::spec(format!("there is no folder {}", folder.display()))
                .help("correct `heldout_dir`, or run `--split dev`");
            Err(self.section.blame(&["heldout_dir"], error))
        })
    }

    /// Refuses a driver's table that no `--driver` could name, as its settings would be ignored.
    pub(crate) fn check_driver_names(&self) -> Result<()> {
        let is_stray = |name: &&String| !name.starts_with("agent:") && !name.starts_with("model:");
        self.drivers.iter().find(is_stray).map_or(Ok(()), |name| {
            let error = Error::spec(format!("`{name}` is not a driver")).help(
                "name the table as for `--driver`: \"model:PROVIDER/MODEL\" or \"agent:NAME\"",
            );
            Err(self.section.blame(&["drivers", name], error))
        })
    }

    /// The TOML files in `folder`, in order. A folder that does not exist has none.
    fn toml_files(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let entries = match std::fs::read_dir(self.root.join(folder)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|cause| Error::unreadable(folder, cause))?,
        };
        let files = entries.flatten().map(|entry| folder.join(entry.file_name()));
        let mut files: Vec<_> =
            files.filter(|it| it.extension() == Some("toml".as_ref())).collect();
        files.sort();
        Ok(files)
    }
}

impl Suite {
    /// Reads the variant called `name`.
    pub(crate) fn variant(&self, name: &str) -> Result<Variant> {
        let files = self.project.toml_files(&self.folder.join("variants"))?;
        let named = || files.iter().filter_map(|file| Some((file.file_stem()?.to_str()?, file)));
        match named().find(|(known, _)| *known == name) {
            Some((BASE, file)) => Err(Error::spec("`base` is the target as it is")
                .at(file.display())
                .help("give this variant another name")),
            Some((_, file)) => {
                let document = Document::load(&file.to_string_lossy(), "", &self.project.root)?;
                Variant::read(name, &document, &self.target)
            }
            None if name == BASE => Ok(Variant { name: BASE.into(), ..Variant::default() }),
            None => {
                let known = [BASE].into_iter().chain(named().map(|(known, _)| known));
                Err(Error::unknown("variant", name, known))
            }
        }
    }

    /// The task with this id.
    pub fn task(&self, id: &str) -> Option<&ToolTask> {
        self.tasks.binary_search_by(|task| task.id.as_str().cmp(id)).ok().map(|at| &self.tasks[at])
    }

    /// Whether the reference of `task` can meet the target. Shell commands never meet a server.
    pub(crate) fn reference_is_tapped(&self, task: &ToolTask) -> bool {
        self.target.cli().is_some() || task.reference_calls_tools()
    }

    pub(crate) fn fixtures(&self) -> PathBuf {
        self.project.root.join(&self.folder).join("fixtures")
    }

    /// The error for a suite with no task that `what` describes.
    pub(crate) fn no_task(&self, what: &str) -> Error {
        Error::new(Reason::NotFound, format!("`{}` has no {what}", self.name))
            .help(format!("write one in {}", self.folder.join("tasks").display()))
    }
}
