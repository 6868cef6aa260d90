//! The control arm of a replay: the recorded task, as it was.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use trialgate_datasets::{Experiment, Store};
use trialgate_exec::platform::{make_executable, make_private, symlink};
use trialgate_records::{Error, Result};

use super::snapshot::{Snapshot, hash};
use crate::run::Document;
use crate::run::secrets::{has_hidden_values, hide_values};

pub(in crate::run) struct Control {
    /// The task's spec, to be built where the recorded files are.
    pub document: Document,
    pub snapshot: Snapshot,
    /// The task's folder as it was, if any of its files has changed.
    pub mirror: Option<TempDir>,
}

impl Control {
    /// `current` is the task as it is now, with its files.
    pub fn of(
        recorded: &Experiment,
        current: (&Document, &Snapshot),
        store: &Store,
    ) -> Result<Self> {
        let cannot = |cause: String| {
            Error::usage(format!(
                "the task of `{}` cannot be run as it was: {cause}",
                recorded.name
            ))
            .help("give both versions with `--arm old=SPEC --arm new=SPEC`, or pass `--no-control`")
        };
        let mut snapshot = Snapshot::deserialize(&recorded.spec["snapshot"])
            .map_err(|_| cannot("its files are not known".into()))?;
        let mut task = restored(&recorded.spec["task"], &current.0.value).ok_or_else(|| {
            cannot("its `env` has changed, and such values are never stored".into())
        })?;
        let written_for = snapshot.folder.clone();
        if !snapshot.folder.is_dir() {
            snapshot.folder.clone_from(&current.1.folder);
        }
        let mut old = BTreeMap::new();
        for (path, expected) in &snapshot.files {
            if !fs::read(snapshot.folder.join(path)).is_ok_and(|bytes| hash(&bytes) == *expected) {
                let copy = store.kept_file(expected).filter(|bytes| hash(bytes) == *expected);
                let lost = || {
                    cannot(format!(
                        "{} has changed, and it was very large or held a credential",
                        path.display()
                    ))
                };
                old.insert(snapshot.folder.join(path), Some(copy.ok_or_else(lost)?));
            }
        }
        let is_new = |path: &&PathBuf| {
            current.1.folder == snapshot.folder
                && path.is_relative()
                && !snapshot.files.contains_key(*path)
        };
        old.extend(
            current.1.files.keys().filter(is_new).map(|path| (snapshot.folder.join(path), None)),
        );
        let outside: Vec<_> =
            old.keys().filter(|path| !path.starts_with(&snapshot.folder)).cloned().collect();
        let mirror = (!old.is_empty())
            .then(|| mirror(&snapshot, old))
            .transpose()
            .map_err(|cause| cannot(cause.to_string()))?;
        let mirrored =
            |path: &Path| mirror.as_ref().map_or(path.into(), |mirror| within(mirror, path));
        let folder = mirrored(&snapshot.folder);
        for (from, to) in outside
            .iter()
            .map(|path| (path, mirrored(path)))
            .chain([(&written_for, folder.clone())])
        {
            relocate(&mut task, &from.to_string_lossy(), &to.to_string_lossy());
        }
        Ok(Self {
            document: Document::inline(task, "the recorded task", &folder),
            snapshot,
            mirror,
        })
    }
}

/// The stored task with its hidden values, which only the current one can supply.
fn restored(stored: &Value, current: &Value) -> Option<Value> {
    let (mut task, mut hidden) = (stored.clone(), current.clone());
    hide_values(&mut hidden);
    let mut rest = task.as_object()?.clone();
    rest.remove("env");
    for (name, value) in task.get_mut("env").and_then(Value::as_object_mut).into_iter().flatten() {
        *value = current["env"].get(name).filter(|_| hidden["env"][name] == *value)?.clone();
    }
    (!has_hidden_values(&rest.into())).then_some(task)
}

/// Points the absolute path `from`, and those below it, at the same place in `to`.
fn relocate(task: &mut Value, from: &str, to: &str) {
    match task {
        Value::String(text) => {
            let whole_path =
                Regex::new(&format!(r"(^|[\s=:'\x22]){}($|[\s/'\x22])", regex::escape(from)));
            if let Ok(path) = whole_path {
                *text = path
                    .replace_all(text, |found: &Captures<'_>| {
                        format!("{}{to}{}", &found[1], &found[2])
                    })
                    .into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, from, to)),
        Value::Object(fields) if fields.get("kind").is_none_or(|kind| kind == "command") => {
            fields.values_mut().for_each(|value| relocate(value, from, to));
        }
        _ => {}
    }
}

/// Where an absolute path is in a mirror.
fn within(mirror: &TempDir, path: &Path) -> PathBuf {
    mirror.path().join(
        path.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>(),
    )
}

/// The file system as links, so that any relative path still works, but with the `old` content of
/// some files, and without those that had none. The task's other recorded files are copied too: a
/// script that is a link would look for its neighbours in the real folder.
fn mirror(snapshot: &Snapshot, mut old: BTreeMap<PathBuf, Option<Vec<u8>>>) -> io::Result<TempDir> {
    let is_source = |path: &&PathBuf| {
        path.is_relative() || fs::read(path).is_ok_and(|bytes| !bytes.contains(&0))
    };
    for path in snapshot.files.keys().filter(is_source).map(|path| snapshot.folder.join(path)) {
        if let Entry::Vacant(unchanged) = old.entry(path) {
            let bytes = fs::read(unchanged.key())?;
            unchanged.insert(Some(bytes));
        }
    }
    let mirror = TempDir::new()?;
    make_private(mirror.path())?;
    let above_files = old.keys().flat_map(|path| path.ancestors().skip(1));
    let folders: BTreeSet<_> = above_files.chain(snapshot.folder.ancestors()).collect();
    folders.iter().try_for_each(|folder| fs::create_dir_all(within(&mirror, folder)))?;
    for (path, bytes) in &old {
        bytes.iter().try_for_each(|bytes| write_script(&within(&mirror, path), bytes))?;
    }
    for path in folders
        .iter()
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        // Python's cache may hold the compiled form of an edited file.
        if !old.contains_key(&path)
            && !folders.contains(&*path)
            && !path.ends_with("__pycache__")
            && path != mirror.path()
        {
            symlink(&path, &within(&mirror, &path))?;
        }
    }
    Ok(mirror)
}

fn write_script(path: &Path, bytes: &[u8]) -> io::Result<()> {
    io::Write::write_all(&mut fs::File::create_new(path)?, bytes)?;
    make_executable(path)
}
