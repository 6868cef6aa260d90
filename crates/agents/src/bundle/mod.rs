//! Bundles: everything that sets up a coding agent, under one content hash.

mod diff;
mod secrets;
mod snapshot;
mod source;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::json;
use trialgate_records::{Digest, Error, Result};

pub use diff::{Change, ChangeKind, Part};
pub use snapshot::{Settings, Snapshot};
pub use store::StoredBundle;

use crate::paths::make_room;
use crate::{Agent, Sandbox, inside, remove_inside, write_inside};

/// What starts the path of a file that goes in the home folder.
const HOME: &str = "~/";

/// An agent with its instruction files, rules, skills, hooks and MCP configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    /// What people call it. It is no part of the id.
    pub name: String,
    /// The agent, with its model, flags and variables.
    pub agent: Agent,
    /// Its files, by path from the working folder, or from the home folder after `~/`.
    pub files: BTreeMap<String, BundleFile>,
    /// The paths that it removes from a task's own tree.
    pub removed: BTreeSet<String>,
}

/// A file of a bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum BundleFile {
    /// UTF-8 text.
    Text {
        /// Its content.
        text: String,
        /// Whether it can be run.
        executable: bool,
    },
    /// Anything else.
    Binary {
        /// Its content.
        base64: String,
        /// Whether it can be run.
        executable: bool,
    },
    /// A symlink, as from `CLAUDE.md` to `AGENTS.md`.
    Link {
        /// Where it leads, from its own folder.
        target: String,
    },
}

impl BundleFile {
    /// The file with these bytes.
    pub fn new(bytes: Vec<u8>, executable: bool) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self::Text { text, executable },
            Err(it) => Self::Binary { base64: BASE64_STANDARD.encode(it.as_bytes()), executable },
        }
    }

    fn write(&self, folder: &Path, path: &str) -> Result<()> {
        let (written, executable) = match self {
            Self::Text { text, executable } => {
                (write_inside(folder, path, text.as_bytes())?, *executable)
            }
            Self::Binary { base64, executable } => {
                let bytes =
                    BASE64_STANDARD.decode(base64).map_err(|it| Error::input(it).at(path))?;
                (write_inside(folder, path, &bytes)?, *executable)
            }
            Self::Link { target } => {
                let leaves = || Error::input(format!("the link `{path}` leads out of its folder"));
                inside(folder, follow(path, target).ok_or_else(leaves)?)?;
                let link = make_room(folder, path.as_ref())?;
                return trialgate_exec::platform::symlink(target.as_ref(), &link)
                    .map_err(|cause| Error::unwritable(&link, cause));
            }
        };
        let made =
            if executable { trialgate_exec::platform::make_executable(&written) } else { Ok(()) };
        made.map_err(|cause| Error::unwritable(&written, cause))
    }
}

impl Bundle {
    /// A bundle with no files.
    pub fn new(name: &str, agent: Agent) -> Self {
        Self { name: name.into(), agent, files: BTreeMap::new(), removed: BTreeSet::new() }
    }

    /// The hash of its content: 12 hexadecimal digits.
    pub fn id(&self) -> String {
        let content = json!([self.agent, self.files, self.removed]);
        Digest::default().add_json(&content).hex()[..12].into()
    }

    /// Its text files, by path.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().filter_map(|(path, file)| match file {
            BundleFile::Text { text, .. } => Some((path.as_str(), text.as_str())),
            _ => None,
        })
    }

    /// It minus the file or folder at `path`, which is then removed from tasks' trees too.
    ///
    /// # Errors
    ///
    /// If the path is absolute, is empty or has a `..`.
    pub fn without(&self, path: &str) -> Result<Self> {
        let path = normal(path)?;
        let mut bundle = Self { name: format!("{} without {path}", self.name), ..self.clone() };
        bundle.files.retain(|own, _| !is_under(own, &path));
        bundle.removed.insert(path);
        Ok(bundle)
    }

    /// It as an arm beside `other`: what only `other` has is removed from tasks' trees. Otherwise
    /// a task's own copy of a deleted file would hide the deletion.
    #[must_use]
    pub fn beside(&self, other: &Self) -> Self {
        let mut bundle = self.clone();
        let is_missing = |path: &&String| {
            let mut own = self.files.keys().chain(&self.removed);
            !own.any(|own| is_under(path, own))
        };
        bundle.removed.extend(other.files.keys().filter(is_missing).cloned());
        bundle
    }

    /// Removes its `removed` paths from a sandbox, and writes its files over the sandbox's.
    ///
    /// # Errors
    ///
    /// If a path would leave its folder, or a file cannot be written.
    pub fn apply(&self, sandbox: &Sandbox) -> Result<()> {
        let apply = || {
            for path in &self.removed {
                let (folder, path) = place(sandbox, path);
                remove_inside(&folder, path)?;
            }
            self.files.iter().try_for_each(|(path, file)| {
                let (folder, path) = place(sandbox, path);
                file.write(&folder, path)
            })
        };
        apply().map_err(|error| error.at(format!("bundle `{}`", self.name)))
    }
}

fn place<'a>(sandbox: &Sandbox, path: &'a str) -> (PathBuf, &'a str) {
    path.strip_prefix(HOME).map_or((sandbox.work(), path), |path| (sandbox.home(), path))
}

/// Whether `path` is `top`, or is in that folder.
fn is_under(path: &str, top: &str) -> bool {
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A path that a user typed, as bundles spell it.
fn normal(path: &str) -> Result<String> {
    let has_parent = path.split(std::path::is_separator).any(|part| part == "..");
    follow("", path).filter(|path| !path.is_empty() && !has_parent).ok_or_else(|| {
        Error::usage(format!("`{path}` is not a path in the project"))
            .help("give a relative path with no `..`, such as `AGENTS.md`")
    })
}

/// Where `target` leads from beside `file`; `None` if out of the project.
fn follow(file: &str, target: &str) -> Option<String> {
    use std::path::Component::{CurDir, Normal, ParentDir};
    let mut parts: Vec<_> = file.split('/').collect();
    parts.pop();
    for component in Path::new(target).components() {
        match component {
            Normal(name) => parts.push(name.to_str()?),
            ParentDir => _ = parts.pop()?,
            CurDir => {}
            _ => return None,
        }
    }
    Some(parts.join("/"))
}
