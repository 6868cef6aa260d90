//! The journals as an ingest or a purge sees them. Each holds the store's own lock throughout.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use trialgate_datasets::{Journal, Rewrite, lock_by};
use trialgate_records::{Error, Result};

use super::Record;
use crate::{SessionStore, scrub};

pub(super) const FOLDER: &str = "live";
pub(super) const OPEN: &str = "open";
const SEALED: &str = "sealed";

impl SessionStore {
    /// Whether a server has received something that no ingest has taken in yet.
    pub fn has_received(&self) -> bool {
        !list(self, &[OPEN, SEALED]).is_empty()
    }

    /// The size of all that servers have received and no ingest has taken in yet.
    pub fn received_bytes(&self) -> u64 {
        let files = list(self, &[OPEN, SEALED]).into_iter().flat_map(fs::metadata);
        files.map(|file| file.len()).sum()
    }
}

fn lock_path(store: &SessionStore) -> PathBuf {
    store.folder.join(FOLDER).join("lock")
}

pub(super) fn lock_file(store: &SessionStore) -> Result<File> {
    let path = lock_path(store);
    let file = File::options().create(true).append(true).open(&path);
    file.map_err(|cause| Error::unwritable(&path, cause))
}

pub(super) fn lock(store: &SessionStore, deadline: Option<Instant>) -> Result<File> {
    let (file, path) = (lock_file(store)?, lock_path(store));
    match deadline {
        Some(deadline) => lock_by(file, &path, deadline),
        None => file.lock().map(|()| file).map_err(|cause| Error::unwritable(&path, cause)),
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Whether it is a file that is being written, or that a killed writer left.
fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn list(store: &SessionStore, kinds: &[&str]) -> Vec<PathBuf> {
    let mut files = files_in(&store.folder.join(FOLDER));
    files.retain(|path| kinds.iter().any(|kind| path.extension() == Some(kind.as_ref())));
    files
}

/// Makes the servers start new journals, and returns all the others, oldest first.
pub(crate) fn seal(store: &SessionStore, deadline: Option<Instant>) -> Result<Vec<PathBuf>> {
    let folder = store.folder.join(FOLDER);
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let _turn = lock(store, deadline)?;
    remove(&Vec::from_iter(files_in(&folder).into_iter().filter(|path| is_temporary(path))))?;
    let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse::<u64>().ok();
    let last = list(store, &[SEALED]).iter().filter_map(number).max().unwrap_or(0);
    for (open, number) in list(store, &[OPEN]).iter().zip(last + 1..) {
        fs::rename(open, folder.join(format!("{number:08}.{SEALED}")))
            .map_err(|cause| Error::unwritable(open, cause))?;
    }
    Ok(list(store, &[SEALED]))
}

pub(crate) fn remove(files: &[PathBuf]) -> Result<()> {
    files
        .iter()
        .try_for_each(|it| fs::remove_file(it).map_err(|cause| Error::unwritable(it, cause)))
}

/// Takes values out of the journals, which must be sealed unless it is a dry run. Returns
/// the sessions and the files that change.
pub(crate) fn rewrite(
    store: &SessionStore,
    pass: Rewrite<'_>,
) -> Result<(BTreeSet<String>, BTreeSet<PathBuf>)> {
    let (mut sessions, mut files) = (BTreeSet::new(), BTreeSet::new());
    for path in list(store, if pass.dry_run { &[OPEN, SEALED] } else { &[SEALED] }) {
        let mut changed = BTreeSet::new();
        for record in Journal::records(&path)? {
            rewrite_record(record?, pass, &mut changed)?;
        }
        if changed.is_empty() {
            continue;
        }
        if !pass.dry_run {
            let records = Journal::records(&path)?;
            let rewritten = records.map(|record| rewrite_record(record?, pass, &mut changed));
            Journal::write_records(&path, rewritten)?;
        }
        sessions.append(&mut changed);
        files.insert(path);
    }
    Ok((sessions, files))
}

fn rewrite_record(
    mut record: Record,
    Rewrite { redactor, salt, .. }: Rewrite<'_>,
    changed: &mut BTreeSet<String>,
) -> Result<Record> {
    match &mut record {
        Record::Spans(spans) => {
            for span in spans {
                if scrub::rewrite_span(span, redactor, salt) {
                    changed.insert(span.session.as_ref().unwrap_or(&span.trace_id).clone());
                }
            }
        }
        Record::Trace(trace) => {
            changed.extend(scrub::rewrite(trace, redactor, salt)?.then(|| trace.session.id.clone()))
        }
    }
    Ok(record)
}
