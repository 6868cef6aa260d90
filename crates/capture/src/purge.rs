//! Takes values out of both stores, and keeps them from being ingested again.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use trialgate_datasets::{Rewrite, Store, lock_by};
use trialgate_records::{Error, Result};
use trialgate_redact::{Purged as Hashes, Redactor};

use crate::{SessionStore, live, scrub, settings};

const MAX_VALUES: usize = 10_000;
/// The longest wait for a server's write, once the purge has begun.
const LATER_WAIT: Duration = Duration::from_secs(5);

/// What to purge, and how.
pub struct Purge {
    /// Values, one to a line.
    pub literals: Option<String>,
    /// A regular expression whose every match is a value.
    pub rule: Option<String>,
    /// Whether only to say what would change.
    pub dry_run: bool,
    /// How long to wait for other processes to let go of the stores.
    pub wait: Duration,
}

/// What a purge did. It holds no value.
#[derive(Clone, Debug, Serialize)]
pub struct Purged {
    /// Whether nothing was written.
    pub dry_run: bool,
    /// How many distinct values there were.
    pub values: usize,
    /// How many sessions held one.
    pub sessions: usize,
    /// The files that held one.
    pub files: BTreeSet<PathBuf>,
}

impl Purge {
    /// Rewrites every file that holds a value. All are checked before any is changed.
    ///
    /// # Errors
    ///
    /// If a value is too short or is part of a store's structure, or there are too many; with
    /// [`Reason::Conflict`](trialgate_records::Reason::Conflict) if a store stays in use.
    pub fn run(&self, sessions: &SessionStore, experiments: &Store) -> Result<Purged> {
        let mut values = self.literal_values()?;
        let rule = self.rule.as_deref().map(settings::rule).transpose();
        let rule = rule.map_err(|error| error.at("--rule"))?;

        let deadline = Instant::now() + self.wait.min(Duration::from_secs(86_400));
        let lock = || lock_by(sessions.create()?, &sessions.lock_path(), deadline);
        let held = sessions.lock_path().exists().then(lock).transpose()?;
        let _writers = experiments.lock_all(deadline)?;
        let salt = sessions.manifest()?.unwrap_or_default().purged;
        let look = |redactor: &Redactor| {
            rewrite(sessions, experiments, Rewrite { redactor, salt: &salt, dry_run: true })
        };
        if let Some(rule) = rule {
            values.extend(matches(rule, look)?);
        }
        let mut hashes = Hashes::default();
        values.iter().for_each(|value| hashes.add(value));
        let redactor = &Redactor::blank().with_purged(hashes);
        let (count, files) = look(redactor)?;
        if !self.dry_run && !values.is_empty() {
            let _held = held.map_or_else(lock, Ok)?;
            // Kept first, so that an ingest after a crash brings nothing back.
            let mut manifest = sessions.manifest()?.unwrap_or_default();
            values.iter().for_each(|value| manifest.purged.add(value));
            sessions.save(&mut manifest)?;
            // Whatever a server writes from here on is without the values.
            live::seal(sessions, Some(Instant::now() + self.wait.min(LATER_WAIT)))?;
            rewrite(
                sessions,
                experiments,
                Rewrite { redactor, salt: &manifest.purged, dry_run: false },
            )?;
        }
        Ok(Purged { dry_run: self.dry_run, values: values.len(), sessions: count, files })
    }

    fn literal_values(&self) -> Result<BTreeSet<String>> {
        let Some(text) = &self.literals else { return Ok(BTreeSet::new()) };
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let value = |(value, line): (&str, usize)| match is_short(value) {
            true => Err(too_short("the value").at(format!("--literal, line {line}"))),
            false => Ok(value.to_owned()),
        };
        let values: BTreeSet<_> =
            lines.filter(|it| !it.0.is_empty()).map(value).collect::<Result<_>>()?;
        match values.len() {
            0 => Err(Error::usage("--literal gave no value").help("write one value to a line")),
            1..=MAX_VALUES => Ok(values),
            _ => Err(Error::usage("--literal gave over 10,000 values").help("purge them in parts")),
        }
    }
}

fn is_short(value: &str) -> bool {
    value.chars().count() < Hashes::MIN_CHARS
}

fn too_short(what: &str) -> Error {
    Error::usage(format!("{what} has fewer than {} characters", Hashes::MIN_CHARS))
        .help("it would be cut out of ordinary text too: include more of what surrounds it")
}

/// The distinct matches of `rule` in every text that `look` shows its redactor.
fn matches<T>(
    rule: regex::Regex,
    look: impl Fn(&Redactor) -> Result<T>,
) -> Result<BTreeSet<String>> {
    let found = Arc::new(Mutex::new(BTreeSet::new()));
    let shared = Arc::clone(&found);
    look(&Redactor::blank().with_finder("purged", move |text| {
        let mut found = shared.lock().unwrap_or_else(PoisonError::into_inner);
        for value in rule.find_iter(text) {
            if found.len() <= MAX_VALUES {
                found.insert(value.as_str().trim().to_owned());
            }
        }
        Vec::new()
    }))?;
    let found = std::mem::take(&mut *found.lock().unwrap_or_else(PoisonError::into_inner));
    if found.iter().any(|value| is_short(value)) {
        return Err(too_short("a match").at("--rule"));
    }
    let too_many = || Error::usage("--rule matches over 10,000 values").help("narrow it");
    if found.len() > MAX_VALUES { Err(too_many()) } else { Ok(found) }
}

/// The number of sessions that change, and the files.
fn rewrite(
    store: &SessionStore,
    experiments: &Store,
    pass: Rewrite<'_>,
) -> Result<(usize, BTreeSet<PathBuf>)> {
    let mut update = store.update()?;
    let (mut sessions, mut files) = live::rewrite(store, pass)?;
    for place in 0..update.sessions.entries.len() {
        let entry = &update.sessions.entries[place];
        let mut stored = update.sessions.stored(entry)?;
        let in_events = scrub::rewrite(&mut stored.trace, pass.redactor, pass.salt)?;
        let mut in_spans = false;
        for span in &mut stored.spans {
            in_spans |= scrub::rewrite_span(span, pass.redactor, pass.salt);
        }
        if !in_events && !in_spans {
            continue;
        }
        sessions.insert(entry.session.id.clone());
        files.extend(in_events.then(|| store.segment_path(&entry.segment)));
        files.extend(in_spans.then(|| store.spans_path(&entry.segment)));
        files.extend((!entry.describes(&stored)).then(|| store.index_path()));
        if !pass.dry_run {
            update.remove(&entry.session.id.clone());
            update.put(stored)?;
        }
    }
    if !pass.dry_run {
        update.commit()?;
    }
    files.extend(experiments.rewrite(pass)?);
    Ok((sessions.len(), files))
}
