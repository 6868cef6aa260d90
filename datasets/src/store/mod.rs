//! The store: a folder of Parquet files and small manifests, with no server.

mod calibrations;
mod catalog;
mod datasets;
mod experiment;
mod journal;
mod purge;
mod rows;
mod scores;
mod side_files;
mod steering;
mod trials;
mod wording;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trialgate_records::{Error, Reason, Result};

pub use calibrations::{Agreement, Audit, Calibration, Trust};
pub use catalog::RunLock;
pub use datasets::DatasetVersion;
pub use experiment::{
    Design, Experiment, Git, GraderVersion, InfraStop, Selection, Shard, Status, TaskMetric,
};
pub use journal::Journal;
pub use purge::{Rewrite, lock_by};
pub use scores::{
    Saved, ScoreConfig, ScoreFilter, ScoreSource, ScoreType, ScoreValue, Target, TypedScore, Typing,
};
pub use steering::{EarlyStop, LookBound, Picked, StopReason, StopRule};
pub use wording::{Unit, Wording};

/// The version of every stored file's format.
pub const FORMAT: u32 = 1;

/// A folder of datasets and experiments. It is created by the first write, never by a read.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// The store in this folder.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The store in `TRIALGATE_HOME`, else `.trialgate` at the root of the git repository, else
    /// `.trialgate` in the current folder.
    pub fn discover() -> Self {
        if let Some(home) = std::env::var_os("TRIALGATE_HOME").filter(|home| !home.is_empty()) {
            return Self::at(home);
        }
        let here = std::env::current_dir().unwrap_or_default();
        let repository = here.ancestors().find(|folder| folder.join(".git").exists());
        Self::at(repository.unwrap_or(&here).join(".trialgate"))
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Creates a folder of the store, and the store itself if need be.
    ///
    /// # Errors
    ///
    /// If it cannot be created.
    pub fn create(&self, folder: &Path) -> Result<()> {
        // A folder that already holds other things is the user's, and must not be hidden from git.
        let is_new = fs::read_dir(&self.root).map_or(true, |mut entries| entries.next().is_none());
        fs::create_dir_all(folder).map_err(|cause| Error::unwritable(folder, cause))?;
        if is_new { write_file(&self.root.join(".gitignore"), b"*\n") } else { Ok(()) }
    }

    /// Opens the file that stands for `name` in locks.
    fn lock_file(&self, name: &str) -> Result<File> {
        let folder = self.root.join("locks");
        self.create(&folder)?;
        let path = folder.join(name);
        File::options()
            .create(true)
            .append(true)
            .open(&path)
            .map_err(|cause| Error::unwritable(&path, cause))
    }

    /// The names of the entries of one of the store's folders.
    fn entries(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }
}

pub(crate) fn check_format(format: u32, file: &str) -> Result<()> {
    if format <= FORMAT {
        return Ok(());
    }
    let cause =
        format!("{file} has format version {format}, and this trialgate reads up to {FORMAT}");
    Err(Error::new(Reason::Conflict, cause).help("upgrade trialgate"))
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().map_err(|cause| Error::unwritable(path, cause))
}

/// Replaces a small JSON file, whole or not at all.
///
/// # Errors
///
/// If it cannot be written.
pub fn write_manifest(path: &Path, manifest: &impl Serialize) -> Result<()> {
    write_file(
        path,
        &serde_json::to_vec_pretty(manifest).map_err(|cause| Error::unwritable(path, cause))?,
    )
}

/// Reads a small JSON file that has a `format`. `None` if there is no such file.
///
/// # Errors
///
/// If it is damaged, or of a newer format.
pub fn read_manifest<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let bytes = match fs::read(path) {
        Err(cause)
            if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            return Ok(None);
        }
        bytes => bytes.map_err(|cause| Error::unreadable(path, cause))?,
    };
    let damaged =
        |cause| Error::unreadable(path, cause).help("restore the file, or remove its folder");
    let Versioned { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
    check_format(format, &path.display().to_string())?;
    serde_json::from_slice(&bytes).map(Some).map_err(damaged)
}
