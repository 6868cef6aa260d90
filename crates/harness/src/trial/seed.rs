//! A task's start tree, as a git repository of one commit.
//!
//! Trials copy this and never the user's repository. So nothing is written there, and neither
//! later nor earlier commits can give the answer away.

use std::fs;
use std::io;
use std::path::Path;

use trialgate_agents::Sandbox;
use trialgate_exec::Git;
use trialgate_records::{Error, Reason, Result};
use walkdir::WalkDir;

use super::tree::TreeEdit;
use crate::task::{RepoTask, Start};

/// Files keep their bytes, whatever the tree's own `.gitattributes` asks for.
pub(super) const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding !diff\n";
const SETTINGS: &str = "[core]\n\tlogAllRefUpdates = false\n\tcompression = 0\n\tfsync = none\n\
    [gc]\n\tauto = 0\n\
    [user]\n\tname = trialgate\n\temail = trialgate@localhost\n";

pub(super) struct Seed(Sandbox);

impl Seed {
    pub fn new(task: &RepoTask) -> Result<Self> {
        let seed = Self(Sandbox::new(false).map_err(|fault| Error::new(Reason::Io, fault))?);
        let git = Git::scratch(seed.0.work());
        let tree = match &task.spec.start {
            Some(start) => seed.take_commit(&git, start)?,
            None => {
                seed.init(&git, "sha1")?;
                let mut edit = TreeEdit::default();
                task.files_in("repo/").for_each(|(path, file)| edit.put(path.as_bytes(), file));
                edit.apply(&git, None)?
            }
        };
        start_history(&git, &tree)?;
        Ok(seed)
    }

    /// Fills the empty folder `tree` with the start tree and its repository.
    pub fn plant(&self, tree: &Path) -> Result<()> {
        let copy = |from: &Path, to: &Path| fs::copy(from, to).map(drop);
        copy_folder(&self.0.work().join(".git"), &tree.join(".git"), copy)?;
        let checkout = ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", "HEAD"];
        Git::scratch(tree).bytes(checkout).map(drop)
    }

    fn init(&self, git: &Git, hash: &str) -> Result<()> {
        let hash = format!("--object-format={hash}");
        git.bytes(["init", "--quiet", "--template=", "--initial-branch=main", &hash])?;
        let settings = fs::read_to_string(self.0.work().join(".git/config")).unwrap_or_default();
        self.write("config", settings + SETTINGS)?;
        self.write("info/attributes", ATTRIBUTES)
    }

    /// Packs the commit's tree from here: run in the user's repository, git would write there.
    fn take_commit(&self, git: &Git, start: &Start) -> Result<String> {
        let (theirs, commit) = (Git::new(&start.repo), start.pinned()?);
        let ask = |question: &[&str]| theirs.text([&["rev-parse"], question].concat());
        let tree = ask(&[&format!("{commit}^{{tree}}")])?;
        self.init(git, &ask(&["--show-object-format"])?)?;
        let objects = ask(&["--path-format=absolute", "--git-path", "objects"])?;
        self.write("objects/info/alternates", objects + "\n")?;
        let pack = ["pack-objects", "--quiet", "--revs", "--window=0", ".git/objects/pack/pack"];
        git.feed(pack, format!("{tree}\n").as_bytes()).map_err(|error| {
            error
                .at(start.repo.display())
                .help("a partial clone must first fetch the commit's files")
        })?;
        self.write("objects/info/alternates", "")?;
        Ok(tree)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.0.work().join(".git").join(name);
        let write = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(&path, content)
        };
        write().map_err(|cause| Error::unwritable(&path, cause))
    }
}

/// Makes `tree` the only commit.
pub(super) fn start_history(git: &Git, tree: &str) -> Result<()> {
    let commit = git.text(["commit-tree", "-m", "Start", tree])?;
    git.bytes(["update-ref", "HEAD", &commit]).map(drop)
}

pub(super) fn copy_folder(
    from: &Path,
    to: &Path,
    copy: impl Fn(&Path, &Path) -> io::Result<()>,
) -> Result<()> {
    let copy_all = || {
        for entry in WalkDir::new(from) {
            let entry = entry?;
            let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
            match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(target)?,
                kind if kind.is_file() => copy(entry.path(), &target)?,
                _ => {}
            }
        }
        io::Result::Ok(())
    };
    copy_all().map_err(|cause| Error::unwritable(to, cause))
}
