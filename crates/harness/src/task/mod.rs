//! Repository tasks: an instruction, a tree to start from, and a verifier that the agent never sees.

mod credentials;
mod folder;
mod spec;
mod stored;
mod witness;

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::json;
use trialgate_records::{Case, Digest, Error, Result};

use self::folder::SpecFile;
pub use self::spec::{Meta, Start, TaskSpec, Verifier};
pub use self::stored::{Change, StoredTask, TaskEntry, TaskStatus, Tasks};
pub use self::witness::Witness;
use crate::shell;

const MAX_ID_BYTES: usize = 80;

/// Files by their path, with forward slashes.
pub type Files = BTreeMap<String, TaskFile>;

/// A task, with every file of its folder.
#[derive(Clone, Debug)]
pub struct RepoTask {
    /// Its settings.
    pub spec: TaskSpec,
    /// The prompt.
    pub instruction: String,
    /// The rest of its folder: `repo/…`, `tests/…`, `reference.patch`, `near-misses/…`.
    pub files: Files,
    /// The settings as their author wrote them, comments included.
    written: Option<SpecFile>,
}

/// One file of a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskFile {
    /// Its content; for a link, the path that it leads to.
    pub bytes: Vec<u8>,
    /// What kind of file it is.
    pub mode: FileMode,
}

/// The kinds of file that git tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileMode {
    /// An ordinary file.
    Plain,
    /// A program.
    Executable,
    /// A symbolic link.
    Link,
}

/// What an agent left behind. The default is doing nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Its changes to the tree after setup, as a patch.
    pub diff: Vec<u8>,
    /// Its final answer.
    pub output: String,
    /// All that it printed.
    pub stdout: String,
    /// Which agent it was; empty for work that is kept in a task.
    pub agent: String,
}

impl TaskFile {
    /// An ordinary file.
    pub fn plain(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), mode: FileMode::Plain }
    }
}

impl FileMode {
    /// As git writes it.
    pub(crate) fn octal(self) -> &'static str {
        match self {
            Self::Plain => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

impl RepoTask {
    /// A task with no other file yet.
    pub fn new(spec: TaskSpec, instruction: impl Into<String>) -> Self {
        Self { spec, instruction: instruction.into(), files: Files::new(), written: None }
    }

    /// Adds an ordinary file at `path` in its folder.
    pub fn add_file(&mut self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.files.insert(path.into(), TaskFile::plain(bytes));
    }

    /// Its id in the store and in results: its name, if that can be a folder's on any system.
    pub fn id(&self) -> String {
        let name = &self.spec.name;
        let is_kept = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_';
        let lowercase = name.to_lowercase();
        let words: Vec<_> =
            lowercase.split(|it| !is_kept(it)).filter(|it| !it.is_empty()).collect();
        let mut slug = words.join("-");
        slug.truncate(MAX_ID_BYTES);
        if slug == *name {
            return slug;
        }
        let hash = Digest::default().add_bytes(name).hex();
        format!("{slug}-{}", &hash[..6]).trim_start_matches('-').into()
    }

    /// A hash of all that decides a trial. It is the same on every machine.
    pub fn version(&self) -> String {
        let TaskSpec { setup, env, timeout_s, start, verifier, meta, .. } = &self.spec;
        let commit = start.as_ref().map(|start| &start.commit);
        let settings = json!([setup, env, timeout_s, commit, verifier, meta.verifier_allow]);
        let digest = Digest::default().add_json(&settings).add_bytes(&self.instruction);
        self.add_files(digest, &["repo/", "tests/"]).hex()
    }

    /// A hash of all that decides whether it validates.
    fn validated_version(&self) -> String {
        let digest = Digest::default().add_bytes(self.version());
        self.add_files(digest, &["reference", "near-misses/"]).hex()
    }

    fn add_files(&self, digest: Digest, prefixes: &[&str]) -> Digest {
        let chosen =
            self.files.iter().filter(|(path, _)| prefixes.iter().any(|it| path.starts_with(it)));
        chosen.fold(digest, |digest, (path, file)| {
            digest.add_bytes(path).add_bytes(file.mode.octal()).add_bytes(&file.bytes)
        })
    }

    /// The case that stands for it. Its version is the expected answer, so that a comparison
    /// notices a task that changed between two runs.
    pub fn case(&self) -> Case {
        let mut case = Case::new(self.id(), &*self.instruction).expecting(self.version());
        case.metadata.insert("name".into(), self.spec.name.clone().into());
        Case { kind: self.spec.kind, tags: self.spec.tags.clone(), ..case }
    }

    /// The files under `folder`, which ends in a slash, by their path from there.
    pub fn files_in<'a>(
        &'a self,
        folder: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a TaskFile)> {
        let from = self.files.range(folder.to_owned()..);
        from.map_while(move |(path, file)| Some((path.strip_prefix(folder)?, file)))
    }

    /// The files that only the verifier sees, by their path in the tree.
    pub fn hidden_files(&self) -> Files {
        self.files_in("tests/").map(|(path, file)| (path.into(), file.clone())).collect()
    }

    /// A correct solution, if it has one.
    pub fn reference(&self) -> Option<Work> {
        self.work("reference")
    }

    /// Wrong attempts, each with its label.
    pub fn near_misses(&self) -> Vec<(String, Work)> {
        let label = |path: &str| {
            path.split_once('/').map(|it| it.0).or(path.strip_suffix(".patch")).map(String::from)
        };
        let labels: BTreeSet<_> =
            self.files_in("near-misses/").filter_map(|it| label(it.0)).collect();
        let work =
            |label: String| Some((label.clone(), self.work(&format!("near-misses/{label}"))?));
        labels.into_iter().filter_map(work).collect()
    }

    /// The work in `PLACE.patch` and the folder `PLACE`.
    fn work(&self, place: &str) -> Option<Work> {
        let file = |end: &str| self.files.get(&format!("{place}{end}")).map(|it| &it.bytes);
        let diff = file(".patch").or(file("/diff.patch"));
        let (output, stdout) = (file("/output.md"), file("/stdout.jsonl"));
        diff.or(output).or(stdout)?;
        let text = |bytes: Option<&Vec<u8>>| {
            bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()).unwrap_or_default()
        };
        Some(Work {
            diff: diff.cloned().unwrap_or_default(),
            output: text(output),
            stdout: text(stdout),
            agent: String::new(),
        })
    }

    /// The paths that isolation leaves alone.
    pub(crate) fn allowed(&self) -> Result<GlobSet> {
        globs(&self.spec.meta.verifier_allow, "meta.verifier_allow")
    }

    /// Checks that it can be written and tried.
    ///
    /// # Errors
    ///
    /// If a part is missing or contradicts another, or a path leaves its folder.
    pub fn check(&self) -> Result<()> {
        let TaskSpec { name, start, verifier, timeout_s, .. } = &self.spec;
        let refuse = |cause: &str, help: &str| Err(Error::spec(cause).help(help));
        if name.trim().is_empty() {
            return refuse("the task has no name", "set `name`");
        }
        if self.instruction.trim().is_empty() {
            return refuse("instruction.md is empty", "write the agent's prompt in it");
        }
        if verifier.command.trim().is_empty() {
            return refuse("`verifier.command` is empty", "give a line that exits 0 when solved");
        }
        if [*timeout_s, verifier.timeout_s].contains(&Some(0)) {
            return refuse("`timeout_s` is 0", "give a number of seconds, or leave it out");
        }
        if start.is_some() && self.files_in("repo/").next().is_some() {
            return refuse("the task has both `start` and files in repo/", "remove one of them");
        }
        self.files.keys().try_for_each(|path| check_path(path))?;
        self.allowed().and(self.witnesses()).map(drop)
    }

    /// What is allowed, but looks like a mistake.
    pub fn warnings(&self) -> Vec<String> {
        let words = shell::words(&self.spec.verifier.command);
        let misplaced = words.iter().filter_map(|word| {
            let named = word.split("::").next()?.trim_start_matches("./");
            let lands_at = named.strip_prefix("tests/")?;
            let is_in = |folder: &str| self.files.contains_key(&format!("{folder}{named}"));
            (is_in("") && !is_in("tests/") && !is_in("repo/")).then(|| {
                format!(
                    "the verifier names {named}, but that file lands at {lands_at} in the tree: \
                     name it so, or move it to tests/{named}"
                )
            })
        });
        let labels: Vec<_> = self.near_misses().into_iter().map(|it| it.0).collect();
        let unread = self.files_in("near-misses/").map(|it| it.0).filter(|path| {
            let label = path.split_once('/').map(|it| it.0).or(path.strip_suffix(".patch"));
            !labels.iter().any(|known| Some(&**known) == label) && !path.starts_with('.')
        });
        let unread = unread.map(|path| {
            format!(
                "near-misses/{path} is not used: a near miss is NAME.patch, or a folder with \
                 output.md, stdout.jsonl or diff.patch"
            )
        });
        misplaced.chain(unread).chain(self.moving_start()).collect()
    }
}

/// The paths that the globs under the setting `key` match, and all that is below them.
fn globs(written: &[String], key: &str) -> Result<GlobSet> {
    let bad = |cause| Error::spec(cause).at(format!("`{key}`")).help("correct the glob");
    let mut globs = GlobSetBuilder::new();
    for glob in written {
        let glob = glob.trim_start_matches("./").trim_end_matches('/');
        for glob in [glob, &format!("{glob}/**")] {
            globs.add(GlobBuilder::new(glob).build().map_err(bad)?);
        }
    }
    globs.build().map_err(bad)
}

/// Refuses a path that could land outside the folder it is meant for, or in git's own files.
pub(crate) fn check_path(path: &str) -> Result<()> {
    let is_name = |part: &str| {
        !["", ".", "..", ".git"].contains(&part.to_lowercase().as_str()) && !part.contains('\0')
    };
    if path.split(['/', '\\']).all(is_name) {
        return Ok(());
    }
    Err(Error::input(format!("`{path}` is not a path inside the task's tree"))
        .help("give a relative path, with no `..` and no `.git`"))
}
