//! Changes to the store, which take effect together.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use trialgate_records::{Error, Result};
use trialgate_trace::{Body, Trace};

use super::{Entry, SessionStore, Sessions, Stored, index, segments, spans};

/// A segment is written once this many events wait for one.
const SEGMENT_EVENTS: usize = 2_048;
/// A segment under this size is worth writing again with the next one.
const SMALL_SEGMENT_BYTES: u64 = 32 << 10;

/// Its maker holds the store's lock.
pub(crate) struct Update {
    pub sessions: Sessions,
    places: HashMap<String, usize>,
    waiting: BTreeMap<String, Stored>,
    waiting_events: usize,
    /// Segments that hold an outdated copy of a session.
    outdated: HashSet<String>,
    /// The segments whose model calls are not yet in `callers`, with the times they span.
    unseen: Vec<(String, i64, i64)>,
    /// The session that each model call counts for, both as hashes.
    callers: HashMap<u64, u64>,
    is_changed: bool,
    /// The time of this write, which is later than that of every other.
    now: i64,
}

fn hash(text: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), text)
}

impl SessionStore {
    pub(crate) fn has_index(&self) -> bool {
        self.folder.join(index::FILE).exists()
    }

    /// When the sessions were last written, which is far quicker to learn than what they are.
    pub fn last_write(&self) -> Option<SystemTime> {
        fs::metadata(self.index_path()).and_then(|index| index.modified()).ok()
    }

    pub(crate) fn index_path(&self) -> PathBuf {
        self.folder.join(index::FILE)
    }

    pub(crate) fn segment_path(&self, segment: &str) -> PathBuf {
        segments::path(&self.folder, segment)
    }

    pub(crate) fn spans_path(&self, segment: &str) -> PathBuf {
        spans::path(&self.folder, segment)
    }

    pub(crate) fn update(&self) -> Result<Update> {
        let sessions = self.load(None)?;
        let span = |entries: &[Entry]| {
            let start = entries.iter().map(|entry| entry.session.started_at).min();
            let end = entries.iter().map(|entry| entry.session.ended_at).max();
            (entries[0].segment.clone(), start.unwrap_or(0), end.unwrap_or(0))
        };
        let later = sessions.entries.iter().map(|entry| entry.changed_at + 1);
        Ok(Update {
            now: later.fold(chrono::Utc::now().timestamp_millis(), i64::max),
            unseen: sessions.entries.chunk_by(|a, b| a.segment == b.segment).map(span).collect(),
            places: sessions.entries.iter().map(|it| it.session.id.clone()).zip(0..).collect(),
            sessions,
            waiting: BTreeMap::new(),
            waiting_events: 0,
            outdated: HashSet::default(),
            callers: HashMap::default(),
            is_changed: false,
        })
    }
}

impl Update {
    /// The entry of a session that has been written to a segment, unless a newer copy waits.
    pub fn entry(&self, id: &str) -> Option<&Entry> {
        let place = self.places.get(id).filter(|_| !self.waiting.contains_key(id));
        place.map(|&place| &self.sessions.entries[place])
    }

    /// The session's events so far. It must be [put](Self::put) back.
    pub fn take(&mut self, id: &str) -> Result<Option<Stored>> {
        match self.waiting.remove(id) {
            Some(stored) => Ok(Some(stored)),
            None => self.entry(id).map(|entry| self.sessions.stored(entry)).transpose(),
        }
    }

    /// Stores a session, in place of any with its id.
    pub fn put(&mut self, stored: Stored) -> Result<()> {
        self.waiting_events += stored.trace.events.len();
        self.waiting.insert(stored.trace.session.id.clone(), stored);
        self.is_changed = true;
        if self.waiting_events >= SEGMENT_EVENTS { self.write_segment() } else { Ok(()) }
    }

    /// Lets the newest segment's sessions share the next one if they are few, so that frequent
    /// small writes do not each leave a file.
    pub fn reopen_small_segment(&mut self) -> Result<()> {
        let Sessions { entries, store, .. } = &self.sessions;
        let newest = entries.chunk_by(|a, b| a.segment == b.segment).next_back();
        let is_small = |entries: &&[Entry]| {
            let file = fs::metadata(store.segment_path(&entries[0].segment));
            file.is_ok_and(|file| file.len() < SMALL_SEGMENT_BYTES)
        };
        let ids = newest.filter(is_small).into_iter().flatten().map(|it| it.session.id.clone());
        for id in ids.collect::<Vec<_>>() {
            self.take(&id)?.map_or(Ok(()), |stored| self.put(stored))?;
        }
        Ok(())
    }

    /// Removes a session that has been written to a segment.
    pub fn remove(&mut self, id: &str) {
        if let Some(place) = self.places.remove(id) {
            self.outdated.insert(self.sessions.entries[place].segment.clone());
            self.is_changed = true;
        }
    }

    /// Drops the model calls that count for another session, as those in a resumed session's copy
    /// of its history do. Returns whether there were any.
    pub fn drop_copied_calls(&mut self, trace: &mut Trace) -> Result<bool> {
        // A copy keeps its time, so only segments of the same period can hold the original.
        let (start, end) = (trace.session.started_at, trace.session.ended_at);
        for (segment, ..) in self.unseen.extract_if(.., |it| it.1 <= end && start <= it.2) {
            segments::each_id(&self.sessions.store.folder, &segment, |session, id, kind| {
                if kind == "llm.call" {
                    self.callers.entry(hash(id)).or_insert_with(|| hash(session));
                }
            })?;
        }
        let (own, before) = (hash(&trace.session.id), trace.events.len());
        trace.events.retain(|event| {
            !matches!(event.body, Body::LlmCall(_))
                || *self.callers.entry(hash(&event.id)).or_insert(own) == own
        });
        Ok(trace.events.len() < before)
    }

    fn write_segment(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let (folder, now) = (&self.sessions.store.folder, self.now);
        let mut entries: Vec<_> = self.waiting.par_iter().map(|it| Entry::new(it.1, now)).collect();
        let kept =
            Vec::from_iter(self.waiting.values_mut().map(|it| std::mem::take(&mut it.spans)));
        let (segment, ids) = (segments::new_name(), entries.iter().map(|it| &*it.session.id));
        // Each also waits for the disk.
        let (events, spans) = rayon::join(
            || segments::write(folder, &segment, self.waiting.values_mut(), now),
            || spans::write(folder, &segment, ids.zip(&kept)),
        );
        events.and(spans)?;
        entries.iter_mut().for_each(|entry| entry.segment.clone_from(&segment));
        for (id, entry) in std::mem::take(&mut self.waiting).into_keys().zip(entries) {
            self.remove(&id);
            self.places.insert(id, self.sessions.entries.len());
            self.sessions.entries.push(entry);
        }
        self.waiting_events = 0;
        Ok(())
    }

    /// Makes the changes visible, and removes every byte that they outdate.
    pub fn commit(mut self) -> Result<()> {
        self.write_segment()?;
        let Sessions { mut entries, store, .. } = self.sessions;
        let mut places = 0..;
        entries.retain(|entry| self.places.get(&entry.session.id).copied() == places.next());
        for kept in entries.chunk_by_mut(|a, b| a.segment == b.segment) {
            if self.outdated.contains(&kept[0].segment) {
                let ids: HashSet<_> = kept.iter().map(|entry| &*entry.session.id).collect();
                let copy = segments::copy(&store.folder, &kept[0].segment, |id| ids.contains(id))?;
                if kept.iter().any(|entry| !entry.traces.is_empty()) {
                    spans::copy(&store.folder, &kept[0].segment, &copy, |id| ids.contains(id))?;
                }
                kept.iter_mut().for_each(|entry| entry.segment.clone_from(&copy));
            }
        }
        if self.is_changed || !store.has_index() {
            index::write(&store.folder, &entries)?;
        }
        // Also what a killed writer left: segments that no index named, and temporary files.
        let kept = entries.chunk_by(|a, b| a.segment == b.segment).map(|it| &it[0].segment);
        let named: HashSet<_> =
            kept.flat_map(|it| [store.segment_path(it), store.spans_path(it)]).collect();
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        let temporary = list(store.folder.clone())
            .filter(|file| file.file_name().as_encoded_bytes().starts_with(b"."));
        let files = [segments::FOLDER, spans::FOLDER].map(|name| list(store.folder.join(name)));
        let files = files.into_iter().flatten().chain(temporary);
        files.map(|file| file.path()).filter(|path| !named.contains(path)).try_for_each(|path| {
            fs::remove_file(&path).map_err(|cause| Error::unwritable(&path, cause))
        })
    }
}
