//! Reads the files that have changed, and stores their sessions.

mod proxied;
mod received;
mod repo;
mod sources;

use std::sync::mpsc;

use foldhash::HashSet;
use rayon::prelude::*;
use serde::Serialize;
use trialgate_records::{Error, Result};
use trialgate_trace::{Reading, Trace};

use sources::Source;
pub use sources::Sources;

use crate::scrub::Scrubber;
use crate::settings::Mode;
use crate::store::{Arrival, Stored, Update};
use crate::{SessionStore, Settings, live};

/// Files are read in parallel, about this many bytes at a time, which bounds memory.
const BATCH_BYTES: i64 = 2 << 20;
const MAX_FILE_BYTES: i64 = 2 << 30;
/// The source of an event that its file no longer holds.
const NO_SOURCE: i64 = 0;

/// What an ingest did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Ingested {
    /// Files that were read.
    pub files: usize,
    /// Files that had not changed since they were read.
    pub unchanged: usize,
    /// Files left out for their age.
    pub too_old: usize,
    /// Sessions that are new.
    pub added: usize,
    /// Stored sessions that changed.
    pub updated: usize,
    /// Stored sessions that were worked out again from their events.
    pub recomputed: usize,
    /// Sessions left out by `exclude`.
    pub excluded: usize,
    /// Events that are new.
    pub events: usize,
    /// Lines that were torn or malformed.
    pub skipped_lines: usize,
    /// Files in no known format.
    pub unrecognised: Vec<String>,
    /// Why files could not be read. The next ingest tries them again.
    pub problems: Vec<String>,
}

/// Stores the sessions of those `sources` that changed, after any other ingest has finished.
/// `progress` is told the bytes done and the bytes in all.
///
/// # Errors
///
/// If a named path does not exist or holds no transcript, or the store cannot be written.
pub fn ingest(
    store: &SessionStore,
    settings: &Settings,
    sources: &Sources,
    progress: &dyn Fn(u64, u64),
) -> Result<Ingested> {
    let (found, problems) = sources.find()?;
    let mut done = Ingested { problems, ..Ingested::default() };
    if store.has_index() || !found.is_empty() || store.has_received() {
        let lock = store.create()?;
        lock.lock().map_err(|cause| Error::unwritable(&store.lock_path(), cause))?;
        read_changed(store, settings, sources, found, progress, &mut done)?;
    }
    if matches!(sources, Sources::Paths(_)) && done.files + done.unchanged == 0 {
        let unknown = |file| format!("{file} is in no format that trialgate reads");
        let cause = done.problems.pop().or(done.unrecognised.first().map(unknown));
        return Err(Error::input(cause.unwrap_or("there is no transcript there".into()))
            .help("give Claude Code or Codex transcripts, or OTLP or Jaeger JSON"));
    }
    Ok(done)
}

fn read_changed(
    store: &SessionStore,
    settings: &Settings,
    sources: &Sources,
    mut found: Vec<Source>,
    progress: &dyn Fn(u64, u64),
    done: &mut Ingested,
) -> Result<()> {
    let mut manifest = store.manifest()?.unwrap_or_default();
    let mut stamps = sources::read_stamps(&store.folder);
    let is_outdated = manifest.fingerprint != settings.fingerprint || !store.has_index();
    if is_outdated {
        stamps.values_mut().for_each(|stamp| stamp.changed = 0);
    }
    found.retain(|source| {
        let last = stamps.get(&source.id);
        let (is_same, is_old) = (last == Some(&source.stamp), !sources.is_recent(source));
        done.unchanged += usize::from(is_same);
        done.too_old += usize::from(last.is_none() && is_old);
        !is_same && (last.is_some() || !is_old)
    });
    let journals = live::seal(store, None)?;
    if found.is_empty() && journals.is_empty() && !is_outdated {
        return Ok(());
    }
    if !store.has_index() {
        // The salt must outlive every id that is made with it.
        store.save(&mut manifest)?;
    }
    let scrubber = &Scrubber::new(settings, &manifest.purged);
    let mut merger = Merger { update: store.update()?, scrubber, done, seen: HashSet::default() };
    let (mut bytes, total) = (0, found.iter().map(|source| source.stamp.bytes as u64).sum());
    std::thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(0);
        let found = &found;
        scope.spawn(move || {
            batches_of(found).try_for_each(|batch| {
                let read = batch.par_iter().map(|source| (source, read(source, scrubber)));
                sender.send(read.collect::<Vec<_>>()).ok()
            })
        });
        for (source, reading) in batches.into_iter().flatten() {
            let has_shrunk = stamps.get(&source.id).is_some_and(|it| it.bytes > source.stamp.bytes);
            let is_known = reading.as_ref().is_ok_and(Option::is_some);
            let is_settled = is_known || reading.is_ok() && matches!(sources, Sources::Agents(_));
            merger.add_file(source, reading, has_shrunk)?;
            if is_settled {
                stamps.insert(source.id, source.stamp);
            }
            bytes += source.stamp.bytes as u64;
            progress(bytes, total);
        }
        Result::<()>::Ok(())
    })?;
    merger.add_journals(&journals)?;
    if is_outdated {
        merger.recompute_the_rest()?;
    }
    merger.update.commit()?;
    live::remove(&journals)?;
    sources::write_stamps(&store.folder, &stamps)?;
    if is_outdated {
        manifest.fingerprint.clone_from(&settings.fingerprint);
        store.save(&mut manifest)?;
    }
    Ok(())
}

fn batches_of(mut sources: &[Source]) -> impl Iterator<Item = &[Source]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let has_room = |source: &&Source| {
            let had_room = bytes < BATCH_BYTES;
            bytes += source.stamp.bytes;
            had_room
        };
        let count = sources.iter().take_while(has_room).count();
        sources.split_off(..count).filter(|batch| !batch.is_empty())
    })
}

/// A file's sessions, ready to store, and how many were excluded. `None` for an unknown format.
type Read = Result<Option<(Reading, usize)>>;

fn read(source: &Source, scrubber: &Scrubber) -> Read {
    if source.stamp.bytes > MAX_FILE_BYTES {
        return Err(Error::unreadable(&source.path, "it is over 2 GiB"));
    }
    let settings = &scrubber.settings;
    let Some(mut reading) = settings.reader.read(&source.path)? else { return Ok(None) };
    let all = reading.traces.len();
    reading.traces.retain(|it| !it.session.cwd.as_ref().is_some_and(|cwd| settings.excludes(cwd)));
    for trace in &mut reading.traces {
        repo::complete(&mut trace.session);
        scrubber.scrub(trace).map_err(|error| error.at(source.path.display()))?;
    }
    let excluded = all - reading.traces.len();
    Ok(Some((reading, excluded)))
}

/// Joins what was read to what is stored.
struct Merger<'a> {
    update: Update,
    scrubber: &'a Scrubber,
    done: &'a mut Ingested,
    /// The sessions that this ingest has written.
    seen: HashSet<String>,
}

impl Merger<'_> {
    fn add_file(&mut self, source: &Source, read: Read, has_shrunk: bool) -> Result<()> {
        match read {
            Ok(Some((Reading { traces, skipped, .. }, excluded))) => {
                self.done.files += 1;
                self.done.skipped_lines += skipped;
                self.done.excluded += excluded;
                traces.into_iter().try_for_each(|it| self.add(it, source.id, has_shrunk))?;
            }
            // An agent has made the file, and not yet written to it.
            Ok(None) if source.stamp.bytes == 0 => self.done.files += 1,
            Ok(None) => self.done.unrecognised.push(source.path.display().to_string()),
            Err(error) => self.done.problems.push(error.message),
        }
        Ok(())
    }

    /// A file replaces the events that it gave before. Those from other files stay, and so do
    /// its own if it has lost lines.
    fn add(&mut self, mut trace: Trace, source: i64, has_shrunk: bool) -> Result<()> {
        let mut is_stale = self.update.drop_copied_calls(&mut trace)?;
        let (id, is_bare) =
            (trace.session.id.clone(), self.scrubber.settings.mode == Mode::Metadata);
        let mut sources = vec![source; trace.events.len()];
        let old = self.update.take(&id)?;
        let (is_new, known) = (old.is_none(), old.as_ref().map_or(0, |old| old.sources.len()));
        let (mut is_same, mut kept) = (false, Stored::empty(is_bare));
        if let Some(mut old) = old {
            is_same = old.trace == trace;
            if !self.seen.contains(&id) && !is_same {
                // The settings may be stricter than when these were stored.
                self.scrubber.scrub_stored(&mut old)?;
            }
            (kept.spans, kept.history) = (old.spans, old.history);
            let (session, before) = (&mut trace.session, old.trace.session);
            session.run_id = session.run_id.take().or(before.run_id);
            session.parent = session.parent.take().or(before.parent);
            session.repo = before.repo.filter(|it| it.head.is_some()).or(session.repo.take());
            let ids: HashSet<_> = trace.events.iter().map(|event| event.id.clone()).collect();
            let mut all: Vec<_> = old.trace.events.into_iter().zip(old.sources).collect();
            all.retain(|(event, from)| (*from != source || has_shrunk) && !ids.contains(&event.id));
            if !all.is_empty() {
                session.title = before.title.or(session.title.take());
                session.flags.extend(before.flags);
                all.iter_mut().filter(|it| it.1 == source).for_each(|it| it.1 = NO_SOURCE);
                all.splice(..0, trace.events.into_iter().zip(sources));
                all.sort_by_key(|(event, _)| event.ts);
                (trace.events, sources) = all.into_iter().unzip();
                is_stale = true;
            }
        }
        if proxied::retell(&mut trace, &mut sources) || is_stale {
            self.scrubber.analyze(&mut trace, is_bare);
        }
        self.done.events += trace.events.len().saturating_sub(known);
        if self.seen.insert(id) {
            self.done.added += usize::from(is_new);
            self.done.updated += usize::from(!is_new && !is_same);
        }
        self.update.put(Stored { trace, sources, arrival: Arrival::Imported, ..kept })
    }

    /// Brings the sessions whose files were not read up to date with the rules and settings.
    fn recompute_the_rest(&mut self) -> Result<()> {
        let ids = self.update.sessions.entries.iter().map(|entry| &entry.session.id);
        let ids: Vec<_> = ids.filter(|id| !self.seen.contains(*id)).cloned().collect();
        for id in ids {
            let Some(mut stored) = self.update.take(&id)? else { continue };
            self.scrubber.analyze(&mut stored.trace, stored.is_bare);
            self.scrubber.scrub_stored(&mut stored)?;
            stored.is_bare |= self.scrubber.settings.mode == Mode::Metadata;
            self.update.remove(&id);
            self.update.put(stored)?;
            self.done.recomputed += 1;
        }
        Ok(())
    }
}
