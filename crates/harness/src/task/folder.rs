//! Reads and writes a task's folder.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use trialgate_agents::write_inside;
use trialgate_exec::{Git, platform};
use trialgate_experiments::run::Document;
use trialgate_records::{Error, Reason, Result};
use walkdir::{DirEntry, WalkDir};

use super::{FileMode, Files, RepoTask, Start, TaskFile, TaskSpec};
use crate::suite::paths::path_from;

const SPEC_FILES: [&str; 2] = ["task.toml", "task.json"];
const INSTRUCTION: &str = "instruction.md";
const MAX_BYTES: u64 = 256 << 20;

/// A settings file, and what it says before defaults are filled in.
#[derive(Clone, Debug)]
pub(super) struct SpecFile {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    says: TaskSpec,
}

impl RepoTask {
    /// `folder` if it is a task's, else the tasks' folders below it, in order.
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be read.
    pub fn folders_in(folder: &Path) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        let mut walk = WalkDir::new(folder).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(|cause| unwalkable(folder, cause))?;
            let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes()[0] == b'.';
            let is_task = !is_hidden && SPEC_FILES.iter().any(|it| entry.path().join(it).is_file());
            if (is_hidden || is_task) && (entry.file_type().is_dir() || entry.depth() == 0) {
                walk.skip_current_dir();
            }
            found.extend(is_task.then(|| entry.into_path()));
        }
        if found.is_empty() {
            return Err(no_task_in(folder));
        }
        Ok(found)
    }

    /// Reads a task's folder, and pins its start to a commit.
    ///
    /// # Errors
    ///
    /// If a file is missing, unusable or holds a credential, or the start commit does not exist.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut task = Self::read_unpinned(folder)?;
        task.check_credentials().map_err(|error| error.at(folder.display()))?;
        if let Some(start) = &mut task.spec.start {
            start.commit = start.pinned().map_err(|error| error.at(folder.display()))?;
        }
        Ok(task)
    }

    /// As [`read`](Self::read), without looking at the start repository.
    pub(super) fn read_unpinned(folder: &Path) -> Result<Self> {
        let name = match SPEC_FILES.map(|name| folder.join(name).is_file().then_some(name)) {
            [Some(name), None] | [None, Some(name)] => name,
            [None, None] => return Err(no_task_in(folder)),
            _ => {
                let both = Error::spec("there is both a task.toml and a task.json");
                return Err(both.at(folder.display()).help("remove one of them"));
            }
        };
        let path = folder.join(name);
        let says: TaskSpec =
            Document::load(&path.to_string_lossy(), name, Path::new(""))?.parse()?;
        let mut files = read_files(folder)?;
        let bytes = files.remove(name).map(|file| file.bytes).unwrap_or_default();
        let missing =
            || Error::spec(format!("there is no {INSTRUCTION}")).help("put the prompt in it");
        let instruction = files.remove(INSTRUCTION).ok_or_else(missing).and_then(|file| {
            let binary = |_| Error::spec(format!("{INSTRUCTION} is not UTF-8")).help("save it so");
            String::from_utf8(file.bytes).map_err(binary)
        });
        let here = |error: Error| error.at(folder.display());
        let task = Self {
            spec: in_folder(&says, folder).map_err(here)?,
            instruction: instruction.map_err(here)?,
            files,
            written: Some(SpecFile { name, bytes, says }),
        };
        task.check().map_err(here)?;
        Ok(task)
    }

    /// Writes its folder, over any files of the same names. Nothing else there is touched.
    ///
    /// # Errors
    ///
    /// If it fails its [check](Self::check), or the folder cannot be written.
    pub fn write(&self, folder: &Path) -> Result<()> {
        self.check()?;
        fs::create_dir_all(folder).map_err(|cause| Error::unwritable(folder, cause))?;
        let (name, settings) = self.spec_file(folder)?;
        let own =
            [(name, TaskFile::plain(settings)), (INSTRUCTION, TaskFile::plain(&*self.instruction))];
        let others = self.files.iter().map(|(path, file)| (&**path, file));
        let mut all = others.chain(own.iter().map(|(path, file)| (*path, file)));
        all.try_for_each(|(path, file)| write_file(folder, path, file))
    }

    /// The files in `folder` that are not its own.
    ///
    /// # Errors
    ///
    /// If the folder cannot be read.
    pub fn strangers_in(&self, folder: &Path) -> Result<Vec<String>> {
        let own = [INSTRUCTION, self.written.as_ref().map_or(SPEC_FILES[0], |it| it.name)];
        let is_stranger = |path: &String| !self.files.contains_key(path) && !own.contains(&&**path);
        Ok(read_files(folder)?.into_keys().filter(is_stranger).collect())
    }

    /// The author's own text, with as little changed as makes it mean the same in `folder`.
    fn spec_file(&self, folder: &Path) -> Result<(&'static str, Vec<u8>)> {
        let is_true = |says: &TaskSpec| in_folder(says, folder).is_ok_and(|it| it == self.spec);
        if let Some(SpecFile { name, bytes, .. }) =
            self.written.as_ref().filter(|it| is_true(&it.says))
        {
            return Ok((name, bytes.clone()));
        }
        let (mut spec, folder) = (self.spec.clone(), real(folder)?);
        if let Some(Start { repo, .. }) = &mut spec.start {
            let is_default = Git::root_of(&folder) == Some(repo);
            *repo = if is_default { PathBuf::new() } else { path_from(&folder, repo).into() };
        }
        if self.written.as_ref().is_some_and(|it| it.name == SPEC_FILES[1]) {
            let text = serde_json::to_string_pretty(&spec).map_err(Error::spec)?;
            return Ok((SPEC_FILES[1], (text + "\n").into()));
        }
        let mut written =
            self.written.iter().flat_map(|it| reworded(&String::from_utf8_lossy(&it.bytes), &spec));
        let kept = written.find(|text| toml::from_str(text).is_ok_and(|says| is_true(&says)));
        let text = kept.map_or_else(|| toml::to_string(&spec), Ok).map_err(Error::spec)?;
        Ok((SPEC_FILES[0], text.into()))
    }

    /// A warning if its start is written as a revision that moves.
    pub(super) fn moving_start(&self) -> Option<String> {
        let (written, start) =
            (self.written.as_ref()?.says.start.as_ref()?, self.spec.start.as_ref()?);
        crate::pattern!(r"^(HEAD|@|(origin/)?(main|master))($|[~^])")
            .is_match(&written.commit)
            .then(|| {
                format!(
                    "`{}` moves with each commit: write `commit = \"{}\"`",
                    written.commit, start.commit
                )
            })
    }
}

/// `text` with the name and start of `spec`. A new `repo` key is tried in each of TOML's three
/// ways to write a table.
fn reworded(text: &str, spec: &TaskSpec) -> Vec<String> {
    #[derive(Deserialize)]
    struct Places {
        name: Option<String>,
        start: Option<StartPlaces>,
    }
    #[derive(Deserialize)]
    struct StartPlaces {
        commit: Spanned<String>,
        repo: Option<Spanned<String>>,
    }
    let Ok(Places { name, start }) = toml::from_str(text) else { return Vec::new() };
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let head = name.map_or_else(|| format!("name = {}\n", quoted(&spec.name)), |_| String::new());
    let Some((places, start)) = start.zip(spec.start.as_ref()) else { return vec![head + text] };
    let repo = quoted(&start.repo.to_string_lossy());
    let reword = |joiner: &str| {
        let (mut text, mut commit) = (text.to_owned(), quoted(&start.commit));
        if places.repo.is_none() && !start.repo.as_os_str().is_empty() {
            commit += &format!("{joiner}repo = {repo}");
        }
        let mut edits = vec![(places.commit.span(), &commit)];
        edits.extend(places.repo.as_ref().map(|place| (place.span(), &repo)));
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        edits.into_iter().for_each(|(span, value)| text.replace_range(span, value));
        format!("{head}{text}")
    };
    [", ", "\n", "\nstart."].map(reword).into()
}

impl Start {
    /// The full id of its commit.
    pub(crate) fn pinned(&self) -> Result<String> {
        let Self { commit, repo } = self;
        Git::new(repo).commit(commit).ok_or_else(|| {
            Error::new(Reason::NotFound, format!("{} has no commit `{commit}`", repo.display()))
                .help("fetch the commit (a shallow clone may lack it), or correct `start`")
        })
    }
}

/// What `spec` means when it is written in `folder`.
fn in_folder(spec: &TaskSpec, folder: &Path) -> Result<TaskSpec> {
    let (mut spec, folder) = (spec.clone(), real(folder)?);
    if spec.name.is_empty() {
        spec.name = folder.file_name().unwrap_or_default().to_string_lossy().into();
    }
    if let Some(Start { repo, .. }) = &mut spec.start {
        let named = folder.join(&repo);
        *repo = match repo.as_os_str().is_empty() {
            false => named.canonicalize().unwrap_or(named),
            true => Git::root_of(&folder).map(Into::into).ok_or_else(|| {
                Error::spec("`start` names no `repo`, and the task is not inside one")
                    .help("set `start.repo` to a path from the task's folder")
            })?,
        };
    }
    Ok(spec)
}

fn real(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().map_err(|cause| Error::unreadable(folder, cause))
}

fn no_task_in(folder: &Path) -> Error {
    Error::new(Reason::NotFound, format!("there is no task in {}", folder.display()))
        .help("a task is a folder with task.toml and instruction.md")
}

fn unwalkable(folder: &Path, cause: walkdir::Error) -> Error {
    let place = cause.path().unwrap_or(folder);
    Error::unreadable(place, cause.io_error().map_or(cause.to_string(), ToString::to_string))
}

/// Git's files, and what running a task's tests in place leaves behind.
fn is_litter(entry: &DirEntry) -> bool {
    let is_cache = || entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    let is_named = [".git", ".trialgate", "__pycache__"].iter().any(|it| entry.file_name() == *it);
    entry.depth() > 0 && (is_named || is_cache())
}

/// Links are kept as links in `repo/`. Elsewhere they stand for the file they lead to.
fn read_files(folder: &Path) -> Result<Files> {
    let (mut files, mut size) = (Files::new(), 0);
    for entry in WalkDir::new(folder).into_iter().filter_entry(|entry| !is_litter(entry)) {
        let entry = entry.map_err(|cause| unwalkable(folder, cause))?;
        if entry.file_type().is_dir() || entry.depth() == 0 {
            continue;
        }
        let path = entry.path();
        let unreadable = |cause| Error::unreadable(path, cause);
        let name = path.strip_prefix(folder).ok().and_then(Path::to_str);
        let name =
            name.ok_or_else(|| Error::unreadable(path, "its name is not UTF-8").help("rename it"))?;
        let name = name.replace(std::path::MAIN_SEPARATOR, "/");
        if entry.path_is_symlink() && name.starts_with("repo/") {
            let target = fs::read_link(path).map_err(unreadable)?.into_os_string();
            files.insert(
                name,
                TaskFile { bytes: target.into_encoded_bytes(), mode: FileMode::Link },
            );
            continue;
        }
        let facts = fs::metadata(path).map_err(unreadable)?;
        if !facts.is_file() {
            return Err(Error::unreadable(path, "it is not a file").help("put a copy in its place"));
        }
        size += facts.len();
        if size > MAX_BYTES {
            return Err(Error::input(format!(
                "{} holds over {} MiB",
                folder.display(),
                MAX_BYTES >> 20
            ))
            .help("start from a commit with `start`, or fetch large files in `setup`"));
        }
        let mode =
            if platform::is_executable(&facts) { FileMode::Executable } else { FileMode::Plain };
        files.insert(name, TaskFile { bytes: fs::read(path).map_err(unreadable)?, mode });
    }
    Ok(files)
}

fn write_file(folder: &Path, path: &str, file: &TaskFile) -> Result<()> {
    let path = write_inside(folder, path, &file.bytes)?;
    let finished = match file.mode {
        FileMode::Plain => Ok(()),
        FileMode::Executable => platform::make_executable(&path),
        FileMode::Link => fs::remove_file(&path).and_then(|()| {
            platform::symlink(Path::new(&*String::from_utf8_lossy(&file.bytes)), &path)
        }),
    };
    finished.map_err(|cause| Error::unwritable(&path, cause))
}
