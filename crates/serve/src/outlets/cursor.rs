//! How far a sink has got, and what it is owed. It holds only times and hashes, so no purge need
//! change it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trialgate_capture::{Arrival, Entry, Sessions};
use trialgate_datasets::FORMAT;
use trialgate_records::{Result, stable_hash};

use super::payload::Payload;

const QUIET_MS: i64 = 10_000;
const BUSY_MS: i64 = 60_000;
/// The requests that are made ready at once. The store is not held while they are sent.
const BATCHES: usize = 8;

/// When an event was stored, and a hash of its id: the order in which a session's are sent.
type Place = (i64, u64);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Cursor {
    format: u32,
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
        Self { format: FORMAT, seen: now - 1, owed: BTreeMap::new() }
    }

    pub fn owed(&self) -> usize {
        self.owed.len()
    }

    pub fn advance(&mut self, marks: Marks) {
        for (session, owed) in marks {
            match owed {
                Some(owed) => self.owed.insert(session, owed),
                None => self.owed.remove(&session),
            };
        }
    }

    /// The next requests. With `is_last`, the totals of open sessions do not wait.
    pub fn batches(
        &mut self,
        sessions: &Sessions,
        mut payload: Payload,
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
                    if batches.len() == BATCHES {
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
