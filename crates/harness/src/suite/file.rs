//! `suite.toml`, and finding suites.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use trialgate_experiments::run::Document;
use trialgate_records::{Error, Reason, Result, named_enum};

use super::paths::{EVALS, SUITE_FILE, project_root, shown};

/// Trials of each task, unless a suite or a flag says otherwise.
pub const DEFAULT_TRIALS: u32 = 3;

named_enum! {
    /// What a suite holds.
    pub enum SuiteType {
        /// Inputs for a command, an endpoint or a model.
        Cases = "cases",
        /// Repository tasks for a coding agent.
        Tasks = "tasks",
        /// Prompts that should or should not load a skill.
        Triggers = "triggers",
    }
}

named_enum! {
    /// What a suite is for.
    pub enum Purpose {
        /// Measures what cannot be done yet. A low score is no failure.
        Capability = "capability",
        /// Guards what works. A task that keeps failing fails the run.
        Regression = "regression",
    }
}

impl SuiteType {
    /// What reports call one of its members.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Cases => "case",
            Self::Tasks => "task",
            Self::Triggers => "prompt",
        }
    }

    fn keys(self) -> Vec<&'static str> {
        let own: &[_] = match self {
            Self::Cases => {
                &["dataset", "split", "task", "graders", "retries", "rpm", "watch", "prices"]
            }
            Self::Tasks => &["agent", "model", "harness"],
            Self::Triggers => &["agent", "model", "harness", "skill", "triggers", "siblings"],
        };
        [&["type", "purpose", "trials", "concurrency"], own].concat()
    }
}

/// The keys of `suite.toml` that are not an experiment's.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Settings {
    #[serde(rename = "type")]
    pub kind: SuiteType,
    pub purpose: Purpose,
    pub trials: Option<NonZeroU32>,
    pub concurrency: Option<std::num::NonZeroUsize>,
    pub dataset: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub harness: Option<String>,
    pub skill: Option<PathBuf>,
    pub triggers: Option<PathBuf>,
    pub siblings: Option<bool>,
}

/// A folder with a `suite.toml`.
#[derive(Clone, Debug)]
pub struct Suite {
    /// The name of its folder.
    pub name: String,
    /// That folder.
    pub folder: PathBuf,
    pub(super) settings: Settings,
    pub(super) document: Document,
}

impl Suite {
    /// Reads the suite in `folder`.
    ///
    /// # Errors
    ///
    /// If its `suite.toml` is missing, or has a key or value that its type does not take.
    pub fn load(folder: &Path) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let document = Document::load(&shown(&folder.join(SUITE_FILE)), "SUITE", &here)?;
        if let Some(kind) = document.get("type") {
            document.allow_keys(&kind.parse::<SuiteType>()?.keys())?;
        }
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, folder: folder.into(), settings: document.parse()?, document })
    }

    /// The suites that `references` name, each by its name or its path from `here`. With none, all
    /// of the project's.
    ///
    /// # Errors
    ///
    /// If one is unknown or unreadable, or the project has none.
    pub fn find(references: &[String], here: &Path) -> Result<Vec<Self>> {
        let evals = project_root(here).join(EVALS);
        let entries = std::fs::read_dir(&evals).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.') && evals.join(name).join(SUITE_FILE).exists())
            .collect();
        names.sort();
        let how = "write one with `trialgate eval init`";
        if references.is_empty() && names.is_empty() {
            let cause = format!("there is no suite in {}", shown(&evals));
            return Err(Error::new(Reason::NotFound, cause).help(how));
        }
        let mut folders = Vec::new();
        for reference in if references.is_empty() { &names } else { references } {
            let path = here.join(reference.strip_suffix(SUITE_FILE).unwrap_or(reference));
            let folder = match path.canonicalize() {
                _ if names.contains(reference) => evals.join(reference),
                Ok(folder) if folder.join(SUITE_FILE).exists() => folder,
                _ => {
                    let known = names.iter().map(String::as_str);
                    return Err(Error::unknown("suite", reference, known).or_help(how));
                }
            };
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders.iter().map(|folder| Self::load(folder)).collect()
    }

    /// What it holds.
    pub fn kind(&self) -> SuiteType {
        self.settings.kind
    }
}

/// The text of a `suite.toml`, or of any other table.
pub(crate) fn as_toml(table: &impl serde::Serialize) -> Result<String> {
    toml::to_string(table).map_err(|cause| {
        Error::spec(format!("it cannot be written as TOML: {cause}")).help("remove any null value")
    })
}
