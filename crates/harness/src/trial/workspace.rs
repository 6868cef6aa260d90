//! A copy of a start tree, and the record of what changes in it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use trialgate_exec::Git;
use trialgate_records::{Error, Result};

use super::seed::{ATTRIBUTES, Seed, copy_folder, start_history};
use super::tree::{FileDiff, TreeEdit, differences, fields};

/// Folders that hold installed or compiled code, by name or by a file in them.
const GENERATED_NAMES: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];
const GENERATED_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
/// The most paths to put on a command line.
const MAX_NAMED: usize = 100;

pub(crate) struct Workspace {
    pub root: PathBuf,
    git: Git,
    git_folder: PathBuf,
    /// The id of the tree as it was last looked at.
    tree: String,
    /// The untracked files in generated folders, which are never recorded.
    generated: HashSet<Vec<u8>>,
}

impl Workspace {
    /// Fills the folder `root`.
    pub(super) fn new(seed: &Seed, root: &Path) -> Result<Self> {
        seed.plant(root)?;
        let git_folder = root.join(".git");
        let git = git_of(root, &git_folder);
        let tree = git.text(["rev-parse", "HEAD^{tree}"])?;
        Ok(Self { root: root.into(), git, git_folder, tree, generated: HashSet::new() })
    }

    pub(super) fn tree(&self) -> &str {
        &self.tree
    }

    /// Records the files as they are now, but for ignored and generated ones. Gives the generated
    /// folders that have gained files since the last time.
    pub(super) fn record(&mut self) -> Result<BTreeSet<String>> {
        let listing = self.git.bytes(["ls-files", "-z", "-t", "-m", "-o", "--exclude-standard"])?;
        let (mut changed, mut grown, mut marked) = (Vec::new(), BTreeSet::new(), HashMap::new());
        for (tag, path) in fields(&listing).map(|field| field.split_at(2)) {
            let text = String::from_utf8_lossy(path);
            match self.generated_folder(&text, &mut marked).filter(|_| tag == b"? ") {
                Some(folder) if self.generated.insert(path.into()) => {
                    _ = grown.insert(format!("{folder}/"))
                }
                Some(_) => {}
                None => changed.push((tag == b"? ", path)),
            }
        }
        if !changed.is_empty() {
            // Tracked files go first, as one may be in a new file's way.
            changed.sort_by_key(|(is_new, _)| *is_new);
            let paths = changed.into_iter().map(|(_, path)| path);
            let (gone, present): (Vec<_>, Vec<_>) =
                paths.partition(|path| self.is_behind_link(path));
            for (option, paths) in [("--force-remove", gone), ("--remove", present)] {
                if !paths.is_empty() {
                    let update = ["update-index", "--add", "--replace", option, "-z", "--stdin"];
                    self.git.feed(update, &[paths.join(&0), vec![0]].concat())?;
                }
            }
            self.tree = self.git.text(["write-tree"])?;
        }
        Ok(grown)
    }

    /// As [`record`](Self::record), when nothing but `paths` has been touched since the last time.
    /// It reads no other file.
    pub(super) fn record_only(&mut self, paths: &[&str]) -> Result<()> {
        if paths.len() > MAX_NAMED || paths.iter().any(|path| self.is_behind_link(path.as_bytes()))
        {
            return self.record().map(drop);
        }
        // Asked which of them have changed, git would look at every file of the tree.
        let list =
            ["--literal-pathspecs", "ls-files", "-z", "-c", "-o", "--exclude-standard", "--"];
        let listed =
            if paths.is_empty() { Vec::new() } else { self.git.bytes([&list, paths].concat())? };
        let is_folder = |path: &[u8]| {
            let path = self.root.join(&*String::from_utf8_lossy(path));
            path.symlink_metadata().is_ok_and(|it| it.is_dir())
        };
        let files = fields(&listed).filter(|path| !is_folder(path));
        let changed: Vec<u8> = files.flat_map(|path| [path, b"\0"].concat()).collect();
        if changed.is_empty() {
            return Ok(());
        }
        // Git reads again each file that is as new as the index, which after a checkout is most
        // of them. An index from the future spares that, and a removed entry is read regardless.
        let trusting = |arguments: &[&str], stdin: &[u8]| {
            let index = self.git_folder.join("index");
            let set_time = |time| {
                let file = fs::File::options().write(true).open(&index);
                file.and_then(|it| it.set_modified(time))
                    .map_err(|it| Error::unwritable(&index, it))
            };
            set_time(SystemTime::now() + Duration::from_secs(60))?;
            let printed = self.git.feed(arguments, stdin)?;
            // A second early, as files are stamped by a coarser clock than this one.
            set_time(SystemTime::now() - Duration::from_secs(1)).map(|()| printed)
        };
        trusting(&["update-index", "--force-remove", "-z", "--stdin"], &changed)?;
        trusting(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &changed)?;
        self.tree = String::from_utf8_lossy(&trusting(&["write-tree"], &[])?).trim().into();
        Ok(())
    }

    /// Whether a folder on the way to `path` has become a link, which git will not look through.
    fn is_behind_link(&self, path: &[u8]) -> bool {
        let path = String::from_utf8_lossy(path);
        path.match_indices('/').any(|(end, _)| self.root.join(&path[..end]).is_symlink())
    }

    fn generated_folder<'a>(
        &self,
        path: &'a str,
        marked: &mut HashMap<String, bool>,
    ) -> Option<&'a str> {
        path.match_indices('/').map(|(end, _)| &path[..end]).find(|folder| {
            *marked.entry((*folder).into()).or_insert_with(|| {
                GENERATED_NAMES.contains(&folder.rsplit('/').next().unwrap_or(folder))
                    || GENERATED_MARKS.iter().any(|it| self.root.join(folder).join(it).exists())
            })
        })
    }

    /// Makes the recorded tree the repository's only commit, so that `git status` is clean.
    pub(super) fn commit(&self) -> Result<()> {
        start_history(&self.git, &self.tree)
    }

    /// From now on keeps its records in `folder`, out of reach of an agent's own git commands.
    pub(super) fn move_records(&mut self, folder: &Path) -> Result<()> {
        // Git replaces these files and never edits them. A link also keeps the index's time, by
        // which git knows the files that changed within a second of being written.
        let link_or_copy = |from: &Path, to: &Path| {
            let is_shared =
                from.ends_with("index") || from.starts_with(self.git_folder.join("objects"));
            if is_shared { fs::hard_link(from, to) } else { fs::copy(from, to).map(drop) }
        };
        copy_folder(&self.git_folder, folder, link_or_copy)?;
        (self.git, self.git_folder) = (git_of(&self.root, folder), folder.into());
        Ok(())
    }

    /// The paths that differ between two trees.
    pub(super) fn differences(&self, old: &str, new: &str) -> Result<Vec<FileDiff>> {
        differences(&self.git, old, new)
    }

    /// The patch from one tree to another. Files that are not UTF-8 make it a binary one.
    pub(super) fn patch(&self, old: &str, new: &str) -> Result<String> {
        let diff = || {
            let arguments = ["-c", "core.quotePath=true", "-c", "core.compression=6", "diff-tree"];
            self.git.bytes([&arguments[..], &["-p", "--binary", "--no-renames", old, new]].concat())
        };
        String::from_utf8(diff()?).or_else(|_| {
            let path = self.git_folder.join("info/attributes");
            fs::write(&path, format!("{ATTRIBUTES}* -diff\n"))
                .map_err(|it| Error::unwritable(&path, it))?;
            Ok(String::from_utf8_lossy(&diff()?).into())
        })
    }

    /// The tree that `patch` makes of the recorded one. No file changes.
    pub(super) fn patched(&self, patch: &[u8]) -> Result<String> {
        if patch.trim_ascii().is_empty() {
            return Ok(self.tree.clone());
        }
        let staging = self.git.clone().env("GIT_INDEX_FILE", self.git_folder.join("patched"));
        staging.bytes(["read-tree", &self.tree])?;
        let end: &[u8] = if patch.ends_with(b"\n") { b"" } else { b"\n" };
        staging.feed(["apply", "--cached", "--whitespace=nowarn"], &[patch, end].concat())?;
        staging.text(["write-tree"])
    }

    /// The tree that `edit` makes of `tree`. No file changes.
    pub(super) fn edited(&self, tree: &str, edit: &TreeEdit) -> Result<String> {
        edit.apply(&self.git, Some(tree))
    }

    /// Makes the files those of `tree`. Ignored ones stay.
    pub(super) fn check_out(&mut self, tree: String) -> Result<()> {
        self.git.bytes(["read-tree", "--reset", "-u", &tree])?;
        self.tree = tree;
        Ok(())
    }

    /// The recorded text files that hold any of `texts`.
    pub fn files_with(&self, texts: &[&str]) -> Vec<String> {
        let search = ["grep", "-l", "-z", "-I", "-F", "-f", "-"];
        // Git fails when it finds nothing.
        let found = (!texts.is_empty()).then(|| self.git.feed(search, texts.join("\n").as_bytes()));
        let found = found.and_then(Result::ok).unwrap_or_default();
        fields(&found).map(|path| String::from_utf8_lossy(path).into()).collect()
    }

    /// Those of the untracked `paths` that would never be recorded.
    pub fn unrecorded<'a>(&self, paths: &[&'a str]) -> Vec<&'a str> {
        // Git fails when it finds nothing.
        let ignored = self.git.feed(["check-ignore", "-z", "--stdin"], paths.join("\0").as_bytes());
        let (ignored, mut marked) = (ignored.unwrap_or_default(), HashMap::new());
        let ignored: HashSet<_> = fields(&ignored).collect();
        let is_lost = |path: &&str| {
            ignored.contains(path.as_bytes()) || self.generated_folder(path, &mut marked).is_some()
        };
        paths.iter().copied().filter(is_lost).collect()
    }

    /// As [`read`](Self::read), for the tree before `changes`, even if they are checked out.
    pub(super) fn read_before(&self, changes: &[FileDiff], path: &str) -> Option<String> {
        match changes.iter().find(|change| change.path == path) {
            Some(change) => change.old.as_ref().map(|it| String::from_utf8_lossy(&it.bytes).into()),
            None => self.read(path),
        }
    }

    /// The text of the file at `path`, if it is an ordinary file of the tree.
    pub fn read(&self, path: &str) -> Option<String> {
        crate::task::check_path(path).ok()?;
        let path = self.root.join(path);
        path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        fs::read_to_string(path).ok()
    }
}

fn git_of(root: &Path, git_folder: &Path) -> Git {
    // Without `XDG_CONFIG_HOME`, git would still read the user's own list of ignored files.
    let git = Git::scratch(root).env("XDG_CONFIG_HOME", git_folder);
    git.env("GIT_DIR", git_folder).env("GIT_WORK_TREE", root)
}
