//! Puts a new suite in place without losing anyone's work.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use trialgate_datasets::{FORMAT, read_manifest, write_manifest};
use trialgate_records::{Digest, Error, Reason, Result};
use walkdir::WalkDir;

use crate::suite::paths::{path_from, shown, write_text};

const MANIFEST: &str = ".eval-init.json";
const FILES_LISTED: usize = 50;

/// What may be done to a suite that is already there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overwrite {
    /// Nothing.
    #[default]
    Never,
    /// It may be replaced if it holds only what `eval init` wrote, unchanged.
    Untouched,
    /// It may be deleted, whatever it holds.
    Everything,
}

/// The files that `eval init` wrote, each with a hash.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    format: u32,
    files: BTreeMap<String, String>,
}

/// A suite being written, in a hidden folder beside its place: relative paths hold in both.
pub(super) struct Staged {
    staging: TempDir,
    place: PathBuf,
    overwrite: Overwrite,
}

impl Staged {
    pub fn new(place: &Path, overwrite: Overwrite) -> Result<Self> {
        let evals = place.parent().unwrap_or(place);
        let unwritable = |cause| Error::unwritable(shown(evals).as_ref(), cause);
        fs::create_dir_all(evals).map_err(unwritable)?;
        let staging = TempDir::with_prefix_in(".new-", evals).map_err(unwritable)?;
        Ok(Self { staging, place: place.into(), overwrite })
    }

    pub fn path(&self) -> &Path {
        self.staging.path()
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        write_text(&self.path().join(name), text)
    }

    /// Moves it into place, and returns the paths of its files from there.
    pub fn commit(self) -> Result<Vec<String>> {
        let (files, place) = (hashes(self.path())?, &self.place);
        let names = files.keys().cloned().collect();
        write_manifest(&self.path().join(MANIFEST), &Manifest { format: FORMAT, files })?;
        // Again, as a draft may have taken minutes.
        check_replaceable(place, self.overwrite)?;
        let swap = || {
            let old = TempDir::with_prefix_in(".old-", place.parent().unwrap_or(place))?;
            let aside = old.path().join("suite");
            if place.symlink_metadata().is_ok() {
                fs::rename(place, &aside)?;
            }
            fs::rename(self.path(), place).inspect_err(|_| _ = fs::rename(&aside, place))
        };
        swap().map(|()| names).map_err(|cause| Error::unwritable(shown(place).as_ref(), cause))
    }
}

pub(super) fn check_replaceable(place: &Path, overwrite: Overwrite) -> Result<()> {
    if place.symlink_metadata().is_err() || overwrite == Overwrite::Everything {
        return Ok(());
    }
    let (found, name) = (hashes(place)?, shown(place));
    if overwrite == Overwrite::Never && !found.is_empty() {
        return Err(Error::new(Reason::Conflict, format!("{name} already exists"))
            .help("choose another name, or replace it with `--force`"));
    }
    let written: Manifest = read_manifest(&place.join(MANIFEST)).ok().flatten().unwrap_or_default();
    let describe = |(file, hash): (&String, &String)| {
        let state = match written.files.get(file) {
            Some(original) if original == hash => return None,
            Some(_) => "changed since",
            None => "not written by",
        };
        Some(format!("\n  {} ({state} `eval init`)", shown(&place.join(file))))
    };
    let mut work: Vec<_> = found.iter().filter_map(describe).collect();
    if work.is_empty() {
        return Ok(());
    }
    if work.len() > FILES_LISTED {
        let rest = work.split_off(FILES_LISTED).len();
        work.push(format!("\n  and {rest} more"));
    }
    Err(Error::new(Reason::Conflict, format!("replacing {name} would delete:{}", work.concat()))
        .help("move them, choose another name, or delete them with `--force-all`"))
}

/// A hash of each file under `folder`. Links are not followed.
fn hashes(folder: &Path) -> Result<BTreeMap<String, String>> {
    let mut hashes = BTreeMap::new();
    for entry in WalkDir::new(folder).follow_root_links(false) {
        let entry = entry.map_err(|cause| Error::unreadable(folder, cause))?;
        let (path, kind) = (entry.path(), entry.file_type());
        let content = match fs::read_link(path) {
            _ if kind.is_dir() || path == folder.join(MANIFEST) => continue,
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            _ if kind.is_file() => {
                fs::read(path).map_err(|cause| Error::unreadable(path, cause))?
            }
            _ => Vec::new(),
        };
        hashes.insert(path_from(folder, path), Digest::default().add_bytes(content).hex());
    }
    Ok(hashes)
}
