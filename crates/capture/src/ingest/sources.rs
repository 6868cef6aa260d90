//! Finds transcripts, and remembers the state in which each was read.

use std::fs::{self, DirEntry, Metadata};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use foldhash::HashMap;
use rayon::prelude::*;
use trialgate_datasets::table::{Cell, Kind, Reader, Schema, Table, Wanted, Writer};
use trialgate_records::{Digest, Error, Result};

use crate::settings::{folder_in, in_home};

/// Which files to ingest.
#[derive(Clone, Debug)]
pub enum Sources {
    /// Those in Claude Code's and Codex's own folders. One that was never read, and last changed
    /// before this time in epoch milliseconds, is left out.
    Agents(i64),
    /// These files, and those in these folders, whatever their age.
    Paths(Vec<PathBuf>),
    /// No file: only what servers have received, which every ingest takes in.
    Live,
}

/// A file as it was found.
#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    /// A hash of its path. The path may hold a name that must not be stored.
    pub id: i64,
    pub stamp: Stamp,
}

/// A file's size, and when it changed in epoch nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    pub bytes: i64,
    pub changed: i64,
}

impl Sources {
    /// The agents' own files from the last 30 days.
    pub fn recent() -> Self {
        Self::Agents(crate::moment("30d").unwrap_or_default())
    }

    /// The files, oldest first, and what could not be searched.
    pub(super) fn find(&self) -> Result<(Vec<Source>, Vec<String>)> {
        let (roots, endings): (Vec<_>, &[_]) = match self {
            Self::Live => (Vec::new(), &[]),
            Self::Agents(_) => {
                let claude = folder_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| in_home(".claude"));
                let codex = folder_in("CODEX_HOME").unwrap_or_else(|| in_home(".codex"));
                let roots = [claude.join("projects"), codex.join("sessions")];
                (roots.iter().flat_map(|root| root.canonicalize()).collect(), &[".jsonl"])
            }
            Self::Paths(paths) => {
                let real = |path: &PathBuf| {
                    path.canonicalize().map_err(|cause| Error::unreadable(path, cause))
                };
                (paths.iter().map(real).collect::<Result<_>>()?, &[".jsonl", ".json", ".ndjson"])
            }
        };
        let search = |root: PathBuf| match root.metadata() {
            Ok(metadata) if metadata.is_file() => vec![Ok(Source::new(root, &metadata))],
            _ => walk(&root, endings, true),
        };
        let (mut found, mut problems) = (Vec::new(), Vec::new());
        for source in roots.into_iter().flat_map(search) {
            match source {
                Ok(source) => found.push(source),
                Err(problem) => problems.push(problem.message),
            }
        }
        found.sort_unstable_by_key(|source| (source.stamp.changed, source.id));
        found.dedup_by_key(|source| source.id);
        Ok((found, problems))
    }

    pub(super) fn is_recent(&self, source: &Source) -> bool {
        !matches!(self, Self::Agents(since) if source.stamp.changed / 1_000_000 < *since)
    }
}

/// The files under `folder`. A link to a folder is followed only at the top, so no loop is.
fn walk(folder: &Path, endings: &[&str], is_top: bool) -> Vec<Result<Source>> {
    let entries: Vec<_> = match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().collect(),
        Err(cause) => return vec![Err(Error::unreadable(folder, cause))],
    };
    let visit = |entry: &DirEntry| {
        let (path, kind) = (entry.path(), entry.file_type().ok()?);
        if kind.is_dir() || is_top && kind.is_symlink() && path.is_dir() {
            return Some(walk(&path, endings, false));
        }
        let name = path.file_name()?.to_string_lossy();
        let plain = name.trim_end_matches(".zst");
        let is_wanted = endings.iter().any(|end| plain.ends_with(end))
            && !name.ends_with(".meta.json")
            && (plain == name || !path.with_extension("").exists());
        let metadata = || if kind.is_symlink() { path.metadata() } else { entry.metadata() };
        let metadata = is_wanted.then(metadata)?.ok().filter(Metadata::is_file)?;
        Some(vec![Ok(Source::new(path, &metadata))])
    };
    entries.par_iter().with_min_len(32).filter_map(visit).flatten_iter().collect()
}

impl Source {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let changed = metadata.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        let changed = changed.unwrap_or_default();
        let name = path.as_os_str().as_encoded_bytes();
        let id = Digest::default().add_bytes(name.strip_suffix(b".zst").unwrap_or(name)).number();
        let stamp = Stamp { bytes: metadata.len() as i64, changed: changed.as_nanos() as i64 };
        Self { path, id: id as i64, stamp }
    }
}

const FILE: &str = "sources.parquet";
const COLUMNS: [&str; 3] = ["source", "bytes", "changed"];

/// The state of each file when it was read. Losing it costs only a second reading.
pub(super) fn read_stamps(folder: &Path) -> HashMap<i64, Stamp> {
    let table = Reader::new(&folder.join(FILE), Wanted::ALL).read().unwrap_or_default();
    let columns = COLUMNS.map(|name| table.column(name));
    let stamp = |row| match columns.map(|column| column.map(|column| column.get(row))) {
        [Some(Cell::Int(id)), Some(Cell::Int(bytes)), Some(Cell::Int(changed))] => {
            Some((id, Stamp { bytes, changed }))
        }
        _ => None,
    };
    (0..table.len()).filter_map(stamp).collect()
}

pub(super) fn write_stamps(folder: &Path, stamps: &HashMap<i64, Stamp>) -> Result<()> {
    let mut table = Table::with_columns(COLUMNS);
    stamps.iter().for_each(|(&id, it)| table.push([id, it.bytes, it.changed].map(Cell::Int)));
    let schema = Schema(COLUMNS.map(|name| (name.into(), Kind::Int)).into());
    Writer::save(&folder.join(FILE), schema, &table)
}
