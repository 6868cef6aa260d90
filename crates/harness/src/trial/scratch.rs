//! A task's start tree, for work that is known file by file. No command of the task is run.

use std::collections::BTreeMap;

use trialgate_exec::{Git, platform};
use trialgate_records::Result;

use super::isolation::Shield;
use super::seed::Seed;
use super::tree::{TreeEdit, fields};
use super::{Site, Workspace};
use crate::task::{FileMode, RepoTask};

/// The new text of each file; `None` removes it.
pub(crate) type Texts = BTreeMap<String, Option<String>>;

pub(crate) struct Scratch(Site);

impl Scratch {
    pub fn new(task: &RepoTask) -> Result<Self> {
        Site::new(&Seed::new(task)?, false).map(Self)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.0.workspace
    }

    /// Those of `paths` that the tree's own rules ignore.
    pub fn ignored<'a>(&self, paths: impl Iterator<Item = &'a String>) -> Vec<String> {
        let root = &self.workspace().root;
        let paths: String = paths.flat_map(|path| ["./", path, "\0"]).collect();
        let git = Git::scratch(root).env("XDG_CONFIG_HOME", root.join(".git"));
        // Git fails when it finds none.
        let found =
            git.feed(["check-ignore", "-z", "--stdin"], paths.as_bytes()).unwrap_or_default();
        fields(&found).map(|path| String::from_utf8_lossy(&path[2..]).into()).collect()
    }

    /// The patch that gives the files those `texts`.
    pub fn patch(&self, texts: &Texts) -> Result<String> {
        self.workspace().patch(self.workspace().tree(), &self.tree_with(texts)?)
    }

    /// The tests of `task`'s verifier that `texts` alter, remove or disable.
    pub fn weakened_tests(&self, task: &RepoTask, texts: &Texts) -> Result<Vec<String>> {
        let workspace = self.workspace();
        let changes = workspace.differences(workspace.tree(), &self.tree_with(texts)?)?;
        Ok(Shield::new(task, workspace, &changes)?.screen(&changes).tampered)
    }

    fn tree_with(&self, texts: &Texts) -> Result<String> {
        let (workspace, mut edit) = (self.workspace(), TreeEdit::default());
        for (path, text) in texts {
            let facts = workspace.root.join(path).symlink_metadata();
            let mode = match facts.is_ok_and(|it| it.is_file() && platform::is_executable(&it)) {
                true => FileMode::Executable,
                false => FileMode::Plain,
            };
            match text {
                Some(text) => edit.put_bytes(path.as_bytes(), mode.octal(), text.as_bytes()),
                None => edit.set(path.as_bytes(), None),
            }
        }
        workspace.edited(workspace.tree(), &edit)
    }
}
