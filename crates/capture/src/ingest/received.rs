//! Joins what servers have journalled to the stored sessions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use trialgate_datasets::Journal;
use trialgate_records::Result;
use trialgate_trace::{Reader, SpanFacts, Trace};

use super::{Merger, NO_SOURCE, proxied, repo};
use crate::live::Record;
use crate::scrub::{EXPOSED, Scrubber, exposure};
use crate::settings::Mode;
use crate::store::{Arrival, Stored};

/// The source of an event that is worked out from its session's spans.
const SPANS: i64 = 1;
/// Spans and events are joined about this many at a time, which bounds memory.
const BATCH: usize = 8_192;

/// The sessions that keep spans of each trace.
type Holders = HashMap<String, Vec<String>>;

impl Merger<'_> {
    pub(super) fn add_journals(&mut self, journals: &[PathBuf]) -> Result<()> {
        if journals.is_empty() {
            return Ok(());
        }
        self.update.reopen_small_segment()?;
        let mut holders = Holders::default();
        for entry in &self.update.sessions.entries {
            for trace in entry.traces.split_whitespace() {
                holders.entry(trace.into()).or_default().push(entry.session.id.clone());
            }
        }
        let (mut spans, mut traces, mut room) = (Vec::new(), BTreeMap::new(), BATCH);
        for journal in journals {
            for record in Journal::records(journal)? {
                match record? {
                    Record::Spans(more) => {
                        room = room.saturating_sub(more.len());
                        spans.extend(more);
                    }
                    Record::Trace(more) => {
                        room = room.saturating_sub(more.events.len());
                        let all: &mut Vec<_> = traces.entry(more.session.id.clone()).or_default();
                        all.push(*more);
                    }
                }
                if room == 0 {
                    // A long session is not written again for every few spans that it gains.
                    room = BATCH.max(self.add_batch(&mut spans, &mut traces, &mut holders)?);
                }
            }
        }
        self.add_batch(&mut spans, &mut traces, &mut holders).map(drop)
    }

    /// Returns how many stored events had to be read.
    fn add_batch(
        &mut self,
        spans: &mut Vec<SpanFacts>,
        traces: &mut BTreeMap<String, Vec<Trace>>,
        holders: &mut Holders,
    ) -> Result<usize> {
        let mut read = self.add_spans(std::mem::take(spans), holders)?;
        for (id, parts) in std::mem::take(traces) {
            let mut stored = self.update.take(&id)?.unwrap_or_else(|| Stored::empty(false));
            read += stored.sources.len();
            for mut part in parts {
                self.update.drop_copied_calls(&mut part)?;
                repo::complete(&mut part.session);
                join(&mut stored, part, NO_SOURCE);
            }
            stored.arrival = Arrival::Live;
            self.settle(vec![stored])?;
        }
        Ok(read)
    }

    /// A late span may change what the others of its trace mean, and which session they are in. So
    /// every session that shares a trace with `new` is worked out again.
    fn add_spans(&mut self, new: Vec<SpanFacts>, holders: &mut Holders) -> Result<usize> {
        let mut met = HashSet::default();
        let mut sessions_near = |spans: &[SpanFacts]| {
            let mut ids: HashSet<_> = spans.iter().flat_map(|span| &span.session).collect();
            for trace in spans.iter().map(|span| &span.trace_id) {
                if !met.contains(trace) {
                    met.insert(trace.clone());
                    ids.extend(holders.get(trace).into_iter().flatten().chain([trace]));
                }
            }
            ids.into_iter().cloned().collect::<Vec<_>>()
        };
        let (mut wanted, mut taken, mut spans) = (sessions_near(&new), BTreeMap::new(), Vec::new());
        let mut read = 0;
        while !wanted.is_empty() {
            // In this order, each segment is read once.
            wanted.sort_by_key(|id| self.update.entry(id).map(|entry| &entry.segment));
            for id in std::mem::take(&mut wanted) {
                if !taken.contains_key(&id)
                    && let Some(mut stored) = self.update.take(&id)?
                {
                    wanted.extend(sessions_near(&stored.spans));
                    read += stored.sources.len();
                    spans.append(&mut stored.spans);
                    let mut sources = stored.sources.iter();
                    stored.trace.events.retain(|_| sources.next() != Some(&SPANS));
                    stored.sources.retain(|source| *source != SPANS);
                    taken.insert(id, stored);
                }
            }
        }
        spans.extend(new);
        let mut changed = Vec::new();
        for (mut trace, spans) in Reader::sessions_of(spans) {
            let id = trace.session.id.clone();
            for span in spans.chunk_by(|a, b| a.trace_id == b.trace_id).map(|it| &it[0]) {
                let known = holders.entry(span.trace_id.clone()).or_default();
                known.extend((!known.contains(&id)).then(|| id.clone()));
            }
            if spans.iter().any(|span| span.held_token) {
                trace.session.flags.extend(trace.events.first().map(exposure));
            }
            let mut stored = taken.remove(&id).unwrap_or_else(|| Stored::empty(false));
            let is_placed = |span: &SpanFacts| span.trace_id != id || span.parent_id.is_empty();
            stored.arrival =
                if spans.iter().any(is_placed) { Arrival::Live } else { Arrival::Unplaced };
            stored.spans = spans;
            join(&mut stored, trace, SPANS);
            changed.push(stored);
        }
        for (id, stored) in taken {
            self.update.remove(&id);
            changed.push(stored);
        }
        self.settle(changed).map(|()| read)
    }

    /// Stores the sessions, but for those that have no events left.
    fn settle(&mut self, mut all: Vec<Stored>) -> Result<()> {
        all.retain(|stored| !stored.trace.events.is_empty());
        let scrubber = self.scrubber;
        let gains = all.par_iter_mut().map(|stored| work_out(stored, scrubber));
        let gains: Vec<_> = gains.collect::<Result<_>>()?;
        for (stored, gained) in all.into_iter().zip(gains) {
            let is_new = stored.history.stored_at.is_empty();
            if self.seen.insert(stored.trace.session.id.clone()) {
                self.done.added += usize::from(is_new);
                self.done.updated += usize::from(!is_new && gained > 0);
            }
            self.done.events += gained;
            self.update.put(stored)?;
        }
        Ok(())
    }
}

/// Puts the events in order, each once, and adds them up. Returns how many are new.
fn work_out(stored: &mut Stored, scrubber: &Scrubber) -> Result<usize> {
    let mut ids = HashSet::default();
    let mut all: Vec<_> = stored.trace.events.drain(..).zip(stored.sources.drain(..)).collect();
    all.retain(|(event, _)| ids.insert(event.id.clone()));
    all.sort_by_key(|(event, _)| event.ts);
    (stored.trace.events, stored.sources) = all.into_iter().unzip();
    proxied::retell(&mut stored.trace, &mut stored.sources);
    // Events from a file may have lost the texts that their flags were raised on.
    let is_from_file = stored.sources.iter().any(|source| ![SPANS, NO_SOURCE].contains(source));
    scrubber.analyze(&mut stored.trace, stored.is_bare && is_from_file);
    scrubber.scrub_stored(stored)?;
    stored.is_bare |= scrubber.settings.mode == Mode::Metadata;
    Ok(ids.iter().filter(|id| !stored.history.stored_at.contains_key(*id)).count())
}

/// Adds `more` after the events that are there, which therefore win.
fn join(stored: &mut Stored, more: Trace, source: i64) {
    let (session, mut flags) = (&mut stored.trace.session, more.session.flags.clone());
    if stored.trace.events.is_empty() {
        *session = more.session;
    } else {
        session.title = session.title.take().or(more.session.title);
        session.cwd = session.cwd.take().or(more.session.cwd);
        session.repo = session.repo.take().or(more.session.repo);
        session.run_id = session.run_id.take().or(more.session.run_id);
        flags.retain(|flag| flag.name == EXPOSED);
        session.flags.extend(flags);
    }
    stored.trace.events.extend(more.events);
    stored.sources.resize(stored.trace.events.len(), source);
}
