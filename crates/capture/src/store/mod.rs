//! The session store: an index of sessions, and their events in segments that never change.
//!
//! A write adds segments, replaces the index, and only then removes the segments that the index no
//! longer names. So a crash at any point leaves the old store or the new one.

mod index;
mod segments;
mod spans;
mod update;

use std::cell::RefCell;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rayon::prelude::*;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use trialgate_datasets::{FORMAT, Store, lock_by, read_manifest, write_manifest};
use trialgate_records::{Error, Reason, Result};
use trialgate_redact::Purged;
use trialgate_trace::{Event, SpanFacts, Trace};

pub(crate) use index::Shape;
pub use index::{Arrival, Entry};
pub(crate) use segments::{History, Rows, Stored};
pub(crate) use update::Update;

use crate::settings::{folder_in, in_home};

/// The folder of captured sessions. It is created by the first write, never by a read.
#[derive(Clone, Debug)]
pub struct SessionStore {
    home: Store,
    pub(crate) folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    /// That of the settings that every session was last worked out with.
    pub fingerprint: String,
    pub purged: Purged,
}

impl SessionStore {
    /// The store in `sessions` under this folder.
    pub fn at(home: impl Into<PathBuf>) -> Self {
        let home = Store::at(home);
        Self { folder: home.root().join("sessions"), home }
    }

    /// The store in `TRIALGATE_HOME`, else in the user's data folder.
    pub fn discover() -> Self {
        let usual = match std::env::consts::OS {
            "macos" => "Library/Application Support",
            "windows" => "AppData/Local",
            _ => ".local/share",
        };
        let data = || folder_in("XDG_DATA_HOME").unwrap_or_else(|| in_home(usual));
        Self::at(folder_in("TRIALGATE_HOME").unwrap_or_else(|| data().join("trialgate")))
    }

    /// The stored sessions. No ingest or purge can write until they are dropped.
    ///
    /// # Errors
    ///
    /// If the index is damaged, or of a newer format.
    pub fn read(&self) -> Result<Sessions> {
        let Ok(lock) = File::open(self.lock_path()) else { return self.load(None) };
        lock.lock_shared().map_err(|cause| Error::unreadable(&self.lock_path(), cause))?;
        self.load(Some(lock))
    }

    /// Waits until no ingest or purge is running.
    ///
    /// # Errors
    ///
    /// If one still is after `patience`.
    pub fn wait_for_import(&self, patience: Duration) -> Result<()> {
        let Ok(lock) = File::open(self.lock_path()) else { return Ok(()) };
        let waited = lock_by(lock, &self.lock_path(), Instant::now() + patience);
        waited.map(drop).map_err(|error| error.at("sessions are still being imported"))
    }

    /// The sessions as the last finished ingest left them, without waiting for one that is running.
    /// Their events may be gone by the time that they are asked for.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_without_waiting(&self) -> Result<Sessions> {
        self.load(None)
    }

    pub(crate) fn load(&self, lock: Option<File>) -> Result<Sessions> {
        let entries = index::read(&self.folder)?;
        let (last, last_spans) = Default::default();
        Ok(Sessions { entries, store: self.clone(), last, last_spans, lock })
    }

    pub(crate) fn lock_path(&self) -> PathBuf {
        self.folder.join("lock")
    }

    /// Creates the store if need be, and opens the file that writers lock.
    pub(crate) fn create(&self) -> Result<File> {
        let unwritable = |cause| Error::unwritable(&self.folder, cause);
        if !self.lock_path().exists() {
            self.home.create(&self.folder.join(segments::FOLDER))?;
            // Transcripts are private, and so is their copy.
            trialgate_exec::platform::make_private(&self.folder).map_err(unwritable)?;
        }
        File::options().create(true).append(true).open(self.lock_path()).map_err(unwritable)
    }

    /// A private folder of the store, created if need be. A purge does not look in it.
    ///
    /// # Errors
    ///
    /// If it cannot be created.
    pub fn side_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        self.create()?;
        self.home.create(&folder).map(|()| folder)
    }

    pub(crate) fn manifest_path(&self) -> PathBuf {
        self.folder.join("store.json")
    }

    pub(crate) fn manifest(&self) -> Result<Option<Manifest>> {
        read_manifest(&self.manifest_path())
    }

    pub(crate) fn save(&self, manifest: &mut Manifest) -> Result<()> {
        manifest.format = FORMAT;
        write_manifest(&self.manifest_path(), manifest)
    }
}

/// The stored sessions, as they were at one moment.
#[derive(Debug)]
pub struct Sessions {
    /// Every session, with those of one segment together.
    pub(crate) entries: Vec<Entry>,
    store: SessionStore,
    /// The segment that was read last.
    last: RefCell<(String, Rows)>,
    last_spans: RefCell<(String, spans::Rows)>,
    lock: Option<File>,
}

impl Sessions {
    /// Lets writers in without freeing the index, which a process that soon ends need not do.
    pub fn abandon(mut self) {
        drop(self.lock.take());
        std::mem::forget(self);
    }

    /// Every session: subagents, trials and empty ones too.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// For each entry, whether its pattern matches a tool call's arguments, as JSON. A segment is
    /// read once, however many of them it holds.
    ///
    /// # Errors
    ///
    /// If a segment is missing or damaged.
    pub fn search_inputs(&self, searches: &[(&Entry, &Regex)]) -> Result<Vec<bool>> {
        let mut places = HashMap::<&str, HashMap<&str, Vec<usize>>>::default();
        for (place, (Entry { segment, session, .. }, _)) in searches.iter().enumerate() {
            places.entry(segment).or_default().entry(&session.id).or_default().push(place);
        }
        let (folder, mut found) = (&self.store.folder, vec![false; searches.len()]);
        let search = |(segment, mut open): (&str, HashMap<&str, Vec<usize>>)| {
            let mut found = Vec::new();
            segments::each_row(folder, segment, ["session_id", "input"], |[id, input]| {
                if let Some(open) = (!input.is_empty()).then(|| open.get_mut(id)).flatten() {
                    found.extend(
                        open.extract_if(.., |at| searches[*at].1.is_match(input.as_bytes())),
                    );
                }
            })?;
            Ok(found)
        };
        let matched: Vec<_> = places.into_par_iter().map(search).collect::<Result<_>>()?;
        matched.into_iter().flatten().for_each(|place| found[place] = true);
        Ok(found)
    }

    /// The session that `reference` names: by its id, the start of its id, or `latest`.
    ///
    /// # Errors
    ///
    /// If it names none, or several.
    pub fn find(&self, reference: &str) -> Result<&Entry> {
        let all = || self.entries.iter();
        let roots = all().filter(|it| it.session.parent.is_none() && !it.session.is_empty());
        let roots = roots.filter(|it| it.session.run_id.is_none());
        let latest = roots.max_by_key(|it| it.session.started_at).filter(|_| reference == "latest");
        if let Some(found) = all().find(|it| it.session.id == reference).or(latest) {
            return Ok(found);
        }
        let starts = |id: &str| id.starts_with(reference);
        let is_meant = |id: &str| {
            let short = reference.split_once(":sub:").zip(id.split_once(":sub:"));
            starts(id)
                || short.is_some_and(|(it, id)| id.0.starts_with(it.0) && id.1.starts_with(it.1))
        };
        let mut found: Vec<_> = all().filter(|it| is_meant(&it.session.id)).collect();
        // A subagent's id starts with its parent's.
        if found.iter().any(|it| it.session.parent.is_none()) {
            found.retain(|it| !it.session.id.contains(":sub:"));
        }
        match found[..] {
            [only] if !reference.is_empty() => Ok(only),
            [first, second, ..] => {
                let (count, ids) = (found.len(), [&first.session.id, &second.session.id]);
                Err(Error::usage(format!("{count} sessions start with `{reference}`"))
                    .help(format!("give more of the id, such as `{}` or `{}`", ids[0], ids[1])))
            }
            _ => Err(Error::new(Reason::NotFound, format!("session not found: `{reference}`"))
                .help("list them with `trialgate sessions`, or `trialgate ingest` its file")),
        }
    }

    /// The sessions that have proxied calls.
    pub fn proxied(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|it| it.shapes().iter().any(|shape| shape.0 == "llm.exchange"))
    }

    /// The sessions that `id` started, oldest first.
    pub fn children(&self, id: &str) -> Vec<&Entry> {
        let is_child = |entry: &&Entry| entry.session.parent.as_deref() == Some(id);
        let mut children: Vec<_> = self.entries.iter().filter(is_child).collect();
        children.sort_by_key(|entry| (entry.session.started_at, &entry.session.id));
        children
    }

    /// The id of the session that has this event.
    ///
    /// # Errors
    ///
    /// If none has, or a segment is damaged.
    pub fn session_of(&self, event: &str) -> Result<String> {
        for entries in self.entries.chunk_by(|a, b| a.segment == b.segment) {
            let mut found = None;
            segments::each_id(&self.store.folder, &entries[0].segment, |session, id, _| {
                found = found.take().or_else(|| (id == event).then(|| session.into()));
            })?;
            if let Some(session) = found {
                return Ok(session);
            }
        }
        Err(Error::new(Reason::NotFound, format!("event not found: `{event}`"))
            .help("`trialgate show SESSION` lists a session's events"))
    }

    /// A session's events. Those of neighbours in the index are read together.
    ///
    /// # Errors
    ///
    /// If its segment is missing or damaged.
    pub fn events(&self, entry: &Entry) -> Result<Vec<Event>> {
        self.each_row(entry, |_, event| event)
    }

    /// As [`events`](Self::events), each with the [time](Entry::changed_at) it was first stored.
    ///
    /// # Errors
    ///
    /// If its segment is missing or damaged.
    pub fn events_with_times(&self, entry: &Entry) -> Result<Vec<(i64, Event)>> {
        self.each_row(entry, |row, event| (row.stored_at, event))
    }

    /// Every session, with those whose events are read together side by side.
    pub fn all(&self) -> &[Entry] {
        &self.entries
    }

    fn each_row<T>(
        &self,
        entry: &Entry,
        mut make: impl FnMut(&segments::Row, Event) -> T,
    ) -> Result<Vec<T>> {
        let mut last = self.last.borrow_mut();
        if last.0 != entry.segment {
            *last = (entry.segment.clone(), segments::read(&self.store.folder, &entry.segment)?);
        }
        let rows = last.1.get(&entry.session.id).into_iter().flatten();
        let damaged = |cause| damaged(&segments::path(&self.store.folder, &entry.segment), cause);
        rows.map(|row| Ok(make(row, row.event().map_err(damaged)?))).collect()
    }

    fn spans(&self, entry: &Entry) -> Result<Vec<SpanFacts>> {
        let mut last = self.last_spans.borrow_mut();
        if last.0 != entry.segment && !entry.traces.is_empty() {
            *last = (entry.segment.clone(), spans::read(&self.store.folder, &entry.segment)?);
        }
        let rows = last.1.get(&entry.session.id).filter(|_| last.0 == entry.segment);
        let damaged = |cause| damaged(&spans::path(&self.store.folder, &entry.segment), cause);
        rows.into_iter().flatten().map(|json| serde_json::from_str(json).map_err(damaged)).collect()
    }

    pub(crate) fn stored(&self, entry: &Entry) -> Result<Stored> {
        let (mut sources, mut history) = (Vec::new(), History::default());
        (history.changed_at, history.usage) = (entry.changed_at, entry.session.stats.usage);
        let events = self.each_row(entry, |row, event| {
            sources.push(row.source);
            history.stored_at.insert(event.id.clone(), row.stored_at);
            event
        })?;
        Ok(Stored {
            trace: Trace { session: entry.session.clone(), events },
            spans: self.spans(entry)?,
            is_bare: entry.is_bare,
            arrival: entry.arrival,
            sources,
            history,
        })
    }
}

fn damaged(path: &std::path::Path, cause: impl std::fmt::Display) -> Error {
    Error::unreadable(path, cause).help(REBUILD)
}

const REBUILD: &str =
    "restore it, or remove sessions/index.parquet and ingest again from the transcripts";
