//! Where a snapshot's files come from: a folder, or a commit.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use trialgate_exec::{Git, platform};
use trialgate_records::{Error, Reason, Result};
use walkdir::{DirEntry, WalkDir};

use super::snapshot::CONFIGURATION;
use super::{BundleFile, follow, is_under};

/// Folders whose instruction files are other projects'.
const FOREIGN: &str = ".git .trialgate .venv __pycache__ node_modules site-packages vendor venv";

/// Those that are so at the top of a project. `evals/` holds the trees of its tasks.
const FOREIGN_AT_TOP: [&str; 3] = ["evals", "target", ".claude/worktrees"];

/// The files of a project, by path with forward slashes.
pub struct Source {
    folder: PathBuf,
    files: BTreeMap<String, Place>,
}

enum Place {
    Disk,
    Blob { id: String, mode: String, bytes: usize },
}

/// Whether a snapshot has no business at `path`. What the user has `named` is always theirs.
fn is_foreign(path: &str, named: &[String]) -> bool {
    let is_listed = path.split('/').any(|name| FOREIGN.split(' ').any(|it| it == name))
        || FOREIGN_AT_TOP.iter().any(|top| is_under(path, top));
    is_listed && !named.iter().any(|named| is_under(path, named) || is_under(named, path))
}

impl Source {
    pub fn folder(folder: &Path, named: &[String]) -> Result<Self> {
        fs::read_dir(folder).map_err(|cause| Error::unreadable(folder, cause))?;
        let mut source = Self { folder: folder.into(), files: BTreeMap::new() };
        source.walk(folder, named);
        Ok(source)
    }

    /// The agents' configuration in a home folder, and nothing else of it.
    pub fn home(home: &Path) -> Self {
        let mut source = Self { folder: home.into(), files: BTreeMap::new() };
        CONFIGURATION.split_whitespace().for_each(|top| source.walk(&home.join(top), &[]));
        source
    }

    pub fn commit(folder: &Path, revision: &str, named: &[String]) -> Result<Self> {
        let git = Git::new(folder);
        let commit = git.commit(revision).ok_or_else(|| {
            Error::new(Reason::NotFound, format!("there is no commit `{revision}` here"))
                .help("name a branch, tag or commit of this repository, as in `git:HEAD~1`")
        })?;
        let mut source = Self::folder(folder, named)?;
        let paths: String = source.paths().flat_map(|path| [path, "\0"]).collect();
        // It exits 1 when no file is ignored.
        let ignored = git.feed(["check-ignore", "-z", "--stdin"], paths.as_bytes());
        let ignored = String::from_utf8_lossy(&ignored.unwrap_or_default()).into_owned();
        // An agent cannot run without its script, which may be newer than the commit.
        let scripts = named.iter().filter(|path| trialgate_exec::is_script(&folder.join(path)));
        let kept = ignored.split_terminator('\0').chain(scripts.map(String::as_str));
        let kept = kept.filter(|path| source.files.contains_key(*path));
        source.files = kept.map(|path| (path.into(), Place::Disk)).collect();

        let listing = git.text(["ls-tree", "-r", "-z", "--long", &commit])?;
        for (about, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            if let [mode, "blob", id, bytes] = about.split_whitespace().collect::<Vec<_>>()[..]
                && !is_foreign(path, named)
            {
                let bytes = bytes.parse().unwrap_or(usize::MAX);
                let place = Place::Blob { id: id.into(), mode: mode.into(), bytes };
                source.files.insert(path.into(), place);
            }
        }
        Ok(source)
    }

    fn walk(&mut self, top: &Path, named: &[String]) {
        let folder = self.folder.clone();
        let path_of = |entry: &DirEntry| {
            let relative = entry.path().strip_prefix(&folder).ok()?.to_str()?;
            Some(relative.replace(std::path::MAIN_SEPARATOR, "/"))
        };
        let mut entries = WalkDir::new(top).into_iter();
        while let Some(entry) = entries.next() {
            let Some((path, entry)) = entry.ok().and_then(|it| Some((path_of(&it)?, it))) else {
                continue;
            };
            let kind = entry.file_type();
            let is_own = !is_foreign(&path, named);
            if kind.is_dir() {
                let is_repository = !is_configuration(&path) && entry.path().join(".git").exists();
                if entry.depth() > 0 && (!is_own || is_repository) {
                    entries.skip_current_dir();
                }
            } else if is_own && entry.path().is_dir() && self.link_target(&path).is_none() {
                // Skills are often linked in from elsewhere, where a trial could not follow.
                if entry.depth() > 0 && is_configuration(&path) && path.matches('/').count() < 4 {
                    self.walk(entry.path(), named);
                }
            } else if is_own && (kind.is_file() || entry.path().exists()) {
                self.files.insert(path, Place::Disk);
            }
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Where the symlink at `path` leads, if that is in the project and would be in a trial too.
    fn link_target(&self, path: &str) -> Option<String> {
        let target = fs::read_link(self.folder.join(path)).ok()?;
        let target = target.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        let is_home = std::env::home_dir().is_some_and(|home| home == self.folder);
        follow(path, &target).filter(|to| !is_home || is_configuration(to)).map(|_| target)
    }

    /// The file at `path`, if it has at most `room` bytes.
    pub fn read(&self, path: &str, room: usize) -> Result<Option<BundleFile>> {
        let too_big = || {
            Error::input(format!("the bundle's files exceed 32 MiB, at {path}"))
                .help("move large files out of the agent's configuration")
        };
        let file = self.folder.join(path);
        let unreadable = |cause| Error::unreadable(&file, cause);
        Ok(match self.files.get(path) {
            None => None,
            Some(Place::Blob { bytes, .. }) if *bytes > room => return Err(too_big()),
            Some(Place::Blob { id, mode, .. }) => {
                let bytes = Git::new(&self.folder).bytes(["cat-file", "blob", id])?;
                Some(match mode.as_str() {
                    "120000" => BundleFile::Link { target: String::from_utf8_lossy(&bytes).into() },
                    _ => BundleFile::new(bytes, mode == "100755"),
                })
            }
            Some(Place::Disk) => match self.link_target(path) {
                Some(target) => Some(BundleFile::Link { target }),
                None => match fs::metadata(&file).map_err(unreadable)? {
                    about if !about.is_file() => None,
                    about if about.len() > room as u64 => return Err(too_big()),
                    about => {
                        let bytes = fs::read(&file).map_err(unreadable)?;
                        Some(BundleFile::new(bytes, platform::is_executable(&about)))
                    }
                },
            },
        })
    }
}

pub fn is_configuration(path: &str) -> bool {
    CONFIGURATION.split_whitespace().any(|top| is_under(path, top))
}
