//! How far a sink has got, and what it is owed. It holds only times and hashes, so no purge need
//! change it.
//!
//! Its file is a journal: the whole cursor, and then the marks of each request taken since.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trialgate_capture::{Arrival, Entry, Sessions};
use trialgate_datasets::Journal;
use trialgate_records::{Error, Result, stable_hash};

use super::payload::Payload;

const QUIET_MS: i64 = 10_000;
const BUSY_MS: i64 = 60_000;

/// When an event was stored, and a hash of its id: the order in which a session's are sent.
type Place = (i64, u64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Record<C = Cursor, M = Marks> {
    Cursor(C),
    Taken(M),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// Every change up to this time has been sent, or is in `owed`.
    seen: i64,
    /// By the hash of the session's id.
    owed: BTreeMap<u64, Owed>,
}

/// A session whose totals the sink does not have.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Owed {
    /// The last of its events that the sink has.
    sent: Place,
    since: i64,
}

/// One request, and what each session in it is still owed once it is taken.
pub(super) struct Batch {
    pub body: (Vec<u8>, usize),
    pub marks: Marks,
}

pub(super) type Marks = BTreeMap<u64, Option<Owed>>;

impl Owed {
    /// Whether its events are to be sent at the time `now`, and whether its totals are.
    fn due(&self, arrival: Arrival, changed_at: i64, now: i64) -> (bool, bool) {
        let (quiet, waited) = (now.saturating_sub(changed_at), now.saturating_sub(self.since));
        match arrival {
            Arrival::Imported => (true, true),
            Arrival::Live => (true, quiet >= QUIET_MS || waited >= BUSY_MS),
            // Its root may yet move it to another session, and what is sent cannot be taken back.
            Arrival::Unplaced => (quiet >= BUSY_MS, quiet >= BUSY_MS),
        }
    }
}

impl Cursor {
    /// A cursor that is owed nothing from before the time `now`.
    pub fn at(now: i64) -> Self {
        Self { seen: now - 1, owed: BTreeMap::new() }
    }

    pub fn owed(&self) -> usize {
        self.owed.len()
    }

    /// The cursor in a file, or a new one if there is no such file.
    pub fn load(path: &Path, now: i64) -> Result<Self> {
        let mut cursor = Self::at(now);
        for record in
            path.exists().then(|| Journal::records(path)).transpose()?.into_iter().flatten()
        {
            match record? {
                Record::Cursor(whole) => cursor = whole,
                Record::Taken(marks) => cursor.advance(marks),
            }
        }
        Ok(cursor)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Journal::write_records(path, [Ok(Record::<_, Marks>::Cursor(self))].into_iter())
    }

    /// Notes that a batch is done with, also in the file that the cursor was [saved](Self::save) to.
    pub fn note_taken(&mut self, path: &Path, marks: Marks) -> Result<()> {
        let record = Journal::encode_record(&Record::<Self, _>::Taken(&marks))?;
        self.advance(marks);
        let file = File::options().append(true).open(path);
        file.and_then(|mut file| file.write_all(&record)).map_err(|it| Error::unwritable(path, it))
    }

    fn advance(&mut self, marks: Marks) {
        for (session, owed) in marks {
            match owed {
                Some(owed) => self.owed.insert(session, owed),
                None => self.owed.remove(&session),
            };
        }
    }

    /// The next requests, up to `most`. With `is_last`, the totals of open sessions do not wait.
    pub fn batches(
        &mut self,
        sessions: &Sessions,
        mut payload: Payload,
        most: usize,
        now: i64,
        is_last: bool,
    ) -> Result<Vec<Batch>> {
        let (mut batches, mut marks) = (Vec::new(), Marks::new());
        for (key, entry, owed) in self.take_in(sessions.all()) {
            let (events_due, totals_due) = owed.due(entry.arrival, entry.changed_at, now);
            let (totals_due, end) = (totals_due || is_last, (entry.changed_at, u64::MAX));
            if !events_due || !totals_due && owed.sent >= end {
                continue;
            }
            let events = sessions.events_with_times(entry)?;
            let is_first = events.iter().all(|(time, _)| *time > owed.sent.0);
            let mut new: Vec<_> = (events.iter().filter(|(time, _)| *time >= owed.sent.0))
                .map(|(time, event)| ((*time, stable_hash(&[&event.id])), event))
                .filter(|(place, _)| *place > owed.sent)
                .collect();
            new.sort_by_key(|(place, _)| *place);
            let whole = super::payload::Whole::new(entry, &events);
            for item in new.into_iter().map(Some).chain([None]) {
                if payload.is_full() {
                    batches.push(Batch { body: payload.take(), marks: std::mem::take(&mut marks) });
                    if batches.len() == most {
                        return Ok(batches);
                    }
                }
                let left = match item {
                    Some((sent, event)) => {
                        payload.add_event(&whole, event);
                        Some(Owed { sent, ..owed })
                    }
                    None if totals_due || is_first => {
                        payload.add_totals(&whole);
                        None
                    }
                    None => Some(Owed { sent: end, ..owed }),
                };
                marks.insert(key, left);
            }
        }
        batches.extend((!marks.is_empty()).then(|| Batch { body: payload.take(), marks }));
        Ok(batches)
    }

    /// Notes the sessions that have changed, forgets those that are gone, and lists what is owed.
    fn take_in<'a>(&mut self, entries: &'a [Entry]) -> Vec<(u64, &'a Entry, Owed)> {
        let (seen, mut all) = (self.seen, Vec::new());
        for entry in entries.iter().filter(|it| it.changed_at > seen || !self.owed.is_empty()) {
            let key = stable_hash(&[&entry.session.id]);
            let new = Owed { sent: (seen, u64::MAX), since: entry.changed_at };
            let owed = self.owed.get(&key).copied().or((entry.changed_at > seen).then_some(new));
            all.extend(owed.map(|owed| (key, entry, owed)));
        }
        self.seen = entries.iter().map(|entry| entry.changed_at).fold(seen, i64::max);
        self.owed = all.iter().map(|(key, _, owed)| (*key, *owed)).collect();
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_wait_for_ten_quiet_seconds_or_sixty_busy_ones_unless_imported() {
        let owed = Owed { sent: (0, 0), since: 0 };
        let due =
            |arrival, changed_s: i64, now_s: i64| owed.due(arrival, changed_s * 1000, now_s * 1000);
        assert_eq!(due(Arrival::Live, 0, 9), (true, false));
        assert_eq!(due(Arrival::Live, 0, 10), (true, true));
        assert_eq!(due(Arrival::Live, 58, 59), (true, false));
        assert_eq!(due(Arrival::Live, 59, 60), (true, true));
        assert_eq!(due(Arrival::Imported, 1, 1), (true, true));
        assert_eq!(due(Arrival::Unplaced, 30, 89), (false, false));
        assert_eq!(due(Arrival::Unplaced, 30, 90), (true, true));
    }
}
