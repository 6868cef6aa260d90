//! Writing to the store while sessions are going on, at a cost that does not grow with it.
//!
//! Each server appends redacted records to a journal of its own. An ingest *seals* the journals by
//! renaming them, joins their records to the stored sessions, and then removes them. A record that
//! is joined twice adds nothing, so a crash at any point neither loses nor repeats one. Writers and
//! sealers take turns on a lock, which neither holds for more than a write or a rename.

mod journals;

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_datasets::Journal;
use trialgate_records::{Error, Result};
use trialgate_trace::{SpanFacts, Trace};

pub(crate) use journals::{remove, rewrite, seal};

use crate::scrub::Scrubber;
use crate::{SessionStore, Settings};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Record {
    Spans(Vec<SpanFacts>),
    Trace(Box<Trace>),
}

type Stamp = (u64, SystemTime);

/// One process's way to add to sessions. Its methods block, and many threads may call them.
pub struct Live {
    store: SessionStore,
    journal: Mutex<PathBuf>,
    /// With the size and time of the manifest whose purged values it knows.
    scrubber: Mutex<(Option<Stamp>, Arc<Scrubber>)>,
}

/// A record that survives the death of the process, but not yet a power cut.
#[must_use]
#[derive(Debug)]
pub struct Unsynced(Option<(File, PathBuf)>);

impl Unsynced {
    /// Waits for the disk. Threads that wait together share one flush.
    ///
    /// # Errors
    ///
    /// If the disk refuses it.
    pub fn sync(self) -> Result<()> {
        let Some((file, path)) = self.0 else { return Ok(()) };
        file.sync_data().map_err(|cause| Error::unwritable(&path, cause))
    }
}

impl Live {
    /// Creates the store if need be.
    ///
    /// # Errors
    ///
    /// If it cannot be written, or is of a newer format.
    pub fn open(store: &SessionStore, settings: &Settings) -> Result<Self> {
        store.side_folder(journals::FOLDER)?;
        if store.manifest()?.is_none() {
            // Every process must make ids with the same salt.
            let lock = store.create()?;
            lock.lock().map_err(|cause| Error::unwritable(&store.lock_path(), cause))?;
            store.save(&mut store.manifest()?.unwrap_or_default())?;
        }
        Ok(Self {
            journal: Mutex::new(new_journal(store)),
            scrubber: Mutex::new((None, Arc::new(Scrubber::new(settings, &Default::default())))),
            store: store.clone(),
        })
    }

    /// Adds spans, each in place of any that has its id.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn append_spans(&self, spans: Vec<SpanFacts>) -> Result<Unsynced> {
        self.append(Record::Spans(spans))
    }

    /// Adds events to a session. One whose id the session has, or later gets from a file, gives way.
    /// Nothing is added if `exclude` matches the session's folder.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn append_trace(&self, trace: Trace) -> Result<Unsynced> {
        let settings = &self.scrubber()?.settings;
        if trace.session.cwd.as_ref().is_some_and(|cwd| settings.excludes(cwd)) {
            return Ok(Unsynced(None));
        }
        self.append(Record::Trace(Box::new(trace)))
    }

    /// A function that redacts JSON as the store would now, for what is to be sent elsewhere.
    ///
    /// # Errors
    ///
    /// If the store's manifest is damaged.
    pub fn redactor(&self) -> Result<impl Fn(&mut Value) + use<>> {
        let scrubber = self.scrubber()?;
        Ok(move |value: &mut Value| scrubber.redact_json(value))
    }

    /// Checks that a write could begin.
    ///
    /// # Errors
    ///
    /// If not.
    pub fn check(&self) -> Result<()> {
        self.scrubber().and_then(|_| journals::lock_file(&self.store)).map(drop)
    }

    fn append(&self, mut record: Record) -> Result<Unsynced> {
        let (bytes, _turn) = loop {
            let scrubber = self.scrubber()?;
            match &mut record {
                Record::Spans(spans) => spans.iter_mut().for_each(|it| scrubber.scrub_span(it)),
                Record::Trace(trace) => scrubber.scrub(trace)?,
            }
            let ready = (Journal::encode_record(&record)?, journals::lock(&self.store, None)?);
            // A purge that began meanwhile would miss this record.
            if Arc::ptr_eq(&scrubber, &self.scrubber()?) {
                break ready;
            }
        };
        let mut journal = self.journal.lock().unwrap_or_else(PoisonError::into_inner);
        // Nothing may follow a torn record.
        write(&journal, &bytes).inspect_err(|_| *journal = new_journal(&self.store))
    }

    fn scrubber(&self) -> Result<Arc<Scrubber>> {
        let mut known = self.scrubber.lock().unwrap_or_else(PoisonError::into_inner);
        let path = self.store.manifest_path();
        let stamp = fs::metadata(&path).and_then(|file| Ok((file.len(), file.modified()?)));
        let stamp = Some(stamp.map_err(|cause| Error::unwritable(&path, cause))?);
        if known.0 != stamp {
            let purged = self.store.manifest()?.unwrap_or_default().purged;
            *known = (stamp, Arc::new(Scrubber::new(&known.1.settings, &purged)));
        }
        Ok(known.1.clone())
    }
}

fn new_journal(store: &SessionStore) -> PathBuf {
    let name =
        format!("{:016x}.{}", RandomState::new().hash_one(SystemTime::now()), journals::OPEN);
    store.folder.join(journals::FOLDER).join(name)
}

fn write(journal: &Path, bytes: &[u8]) -> Result<Unsynced> {
    if !journal.exists() {
        Journal::write_records(journal, std::iter::empty::<Result<Record>>())?;
    }
    let file = File::options().append(true).open(journal);
    let file = file.and_then(|mut file| file.write_all(bytes).map(|()| file));
    Ok(Unsynced(Some((file.map_err(|cause| Error::unwritable(journal, cause))?, journal.into()))))
}
