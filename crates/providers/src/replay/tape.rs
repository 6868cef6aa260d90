//! The model calls of one trial: those on record, and those it makes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_records::{Fault, LlmUse, RequestPart};
use trialgate_redact::Redactor;

use super::key::Key;
use crate::MAX_STREAM_BYTES;

/// One answered call. It holds hashes of the request, and none of its headers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    key: Key,
    /// Whether the request asked for a stream. One kind of answer cannot stand in for the other.
    streamed: bool,
    /// Whether a credential was removed from the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    altered: bool,
    /// The media type of the answer.
    pub content_type: String,
    /// The answer.
    pub body: String,
}

/// When a recording may answer a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReplayRules {
    /// Calls after this many go live.
    pub until: Option<u64>,
    /// The parts of a request that may differ.
    pub ignore: Vec<RequestPart>,
}

/// What to do with a call.
#[derive(Debug)]
pub enum Played {
    /// Answer with this.
    Hit(Recording),
    /// Make it, and tell the tape what came of the call with this number.
    Live(usize),
}

/// The calls of one trial.
#[derive(Debug, Default)]
pub struct Tape {
    rules: ReplayRules,
    /// Texts that differ from run to run, longest first, each with what stands for it.
    places: Vec<(String, &'static str)>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    unused: Vec<Recording>,
    calls: Vec<Call>,
    usage: LlmUse,
    failure: Option<Fault>,
    secrets: Vec<String>,
    bytes: usize,
}

#[derive(Debug)]
struct Call {
    recording: Recording,
    bytes: Vec<u8>,
    is_whole: bool,
    is_abandoned: bool,
}

impl Tape {
    /// A tape that answers from `recorded`. Requests count as equal if they differ only in the
    /// run's id, or in the paths of `cwd`, the temporary folder and the home folder.
    pub fn new(
        recorded: Vec<Recording>,
        rules: ReplayRules,
        run_id: &str,
        cwd: Option<&std::path::Path>,
    ) -> Self {
        let folders = [
            (cwd.map(Into::into), "<cwd>"),
            (Some(std::env::temp_dir()), "<tmp>"),
            (std::env::home_dir(), "<home>"),
        ];
        let spellings = |(folder, mark): (Option<std::path::PathBuf>, _)| {
            let real = folder.as_ref().and_then(|folder| folder.canonicalize().ok());
            folder.into_iter().chain(real).map(move |folder| {
                (folder.to_string_lossy().trim_end_matches('/').to_owned(), mark)
            })
        };
        let mut places: Vec<_> =
            folders.into_iter().flat_map(spellings).chain([(run_id.into(), "<run>")]).collect();
        places.sort_by_key(|(place, _)| std::cmp::Reverse(place.len()));
        Self { rules, places, state: Mutex::new(State { unused: recorded, ..State::default() }) }
    }

    /// Answers a call to `api` from the first unused recording of it. After one miss the
    /// conversation has left the recording, so every later call is live.
    pub fn play(&self, api: &str, request: Value) -> Played {
        let (streamed, key) = (request["stream"] == true, Key::of(api, request, &self.places));
        let mut state = self.state();
        state.usage.calls += 1;
        let may_hit = state.usage.live == 0
            && self.rules.until.is_none_or(|until| state.usage.calls <= until);
        let edits = |recording: &Recording| {
            let edits = key
                .edits_from(&recording.key)
                .filter(|_| may_hit && recording.streamed == streamed)?;
            edits.iter().all(|part| self.rules.ignore.contains(part)).then_some(edits)
        };
        if let Some((at, edits)) = state
            .unused
            .iter()
            .enumerate()
            .find_map(|(at, recording)| Some((at, edits(recording)?)))
        {
            // It keeps its old key, so that a replay of this replay still knows what the model saw.
            let recording = state.unused.remove(at);
            state.usage.hits += 1;
            state.usage.altered |= recording.altered;
            state.usage.ignored_edits.extend(edits);
            state.calls.push(Call {
                bytes: recording.body.clone().into(),
                recording: recording.clone(),
                is_whole: true,
                is_abandoned: false,
            });
            return Played::Hit(recording);
        }
        let ordinal = state.usage.calls;
        state.usage.live += 1;
        state.usage.first_live_ordinal.get_or_insert(ordinal);
        let recording = Recording {
            key,
            streamed,
            altered: false,
            content_type: String::new(),
            body: String::new(),
        };
        state.calls.push(Call {
            recording,
            bytes: Vec::new(),
            is_whole: false,
            is_abandoned: false,
        });
        Played::Live(state.calls.len() - 1)
    }

    /// Adds to the successful answer of a live call. Only one that `is_whole` in the end is kept.
    pub fn write(
        &self,
        call: usize,
        content_type: &str,
        bytes: &[u8],
        is_whole: impl FnOnce(&[u8]) -> bool,
    ) {
        let mut state = self.state();
        state.bytes += bytes.len();
        state.failure = None;
        let fits = state.bytes <= MAX_STREAM_BYTES;
        let Some(call) = state.calls.get_mut(call).filter(|_| fits) else { return };
        content_type.clone_into(&mut call.recording.content_type);
        call.bytes.extend_from_slice(bytes);
        call.is_whole = call.is_whole || is_whole(&call.bytes);
    }

    /// Notes that a live call failed.
    pub fn fail(&self, fault: Fault) {
        self.state().failure = Some(fault);
    }

    /// Why the last live call failed, if it did.
    pub fn failure(&self) -> Option<Fault> {
        self.state().failure.clone()
    }

    /// Keeps `secret` out of the recordings, should an answer echo it.
    pub(super) fn hide(&self, secret: &str) {
        let secrets = &mut self.state().secrets;
        if secrets.iter().all(|known| known != secret) {
            secrets.push(secret.into());
        }
    }

    /// The counts of its calls, and their whole answers with credentials removed.
    pub fn finish(&self, redactor: &Redactor) -> (LlmUse, Vec<Recording>) {
        let State { calls, usage, failure, secrets, .. } = std::mem::take(&mut *self.state());
        let own = Redactor::new([]).with_secrets(secrets.iter());
        let redacted = |text: &str| own.redact(&redactor.redact(text)).into_owned();
        let clean = |call: Call| {
            let answer = String::from_utf8_lossy(&call.bytes);
            let (body, altered) = (redacted(&answer), call.recording.altered);
            // A credential that a stream spelled out in pieces cannot be cut from it.
            let spoken = joined_deltas(&body);
            (redacted(&spoken) == spoken).then(|| Recording {
                altered: altered || body != answer,
                body,
                ..call.recording
            })
        };
        let kept = calls.into_iter().filter(|call| call.is_whole && !call.is_abandoned);
        (LlmUse { live_failed: failure.is_some(), ..usage }, kept.filter_map(clean).collect())
    }

    /// A way back to how it is now, for when an attempt is abandoned and made again.
    pub fn checkpoint(&self) -> impl Fn() + Sync + use<'_> {
        let state = self.state();
        let (unused, usage, calls) = (state.unused.clone(), state.usage.clone(), state.calls.len());
        move || {
            let mut state = self.state();
            (state.unused, state.usage, state.failure) = (unused.clone(), usage.clone(), None);
            state.calls.iter_mut().skip(calls).for_each(|call| call.is_abandoned = true);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The text that a stream's events add up to.
fn joined_deltas(stream: &str) -> String {
    fn gather(value: &Value, is_text: bool, joined: &mut String) {
        const TEXTS: [&str; 7] = [
            "delta",
            "text",
            "content",
            "partial_json",
            "arguments",
            "thinking",
            "reasoning_content",
        ];
        match value {
            Value::String(text) if is_text => joined.push_str(text),
            Value::Array(items) => items.iter().for_each(|item| gather(item, false, joined)),
            Value::Object(fields) => fields
                .iter()
                .for_each(|(name, field)| gather(field, TEXTS.contains(&name.as_str()), joined)),
            _ => {}
        }
    }
    let mut joined = String::new();
    let events =
        stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok());
    events.for_each(|event| gather(&event, false, &mut joined));
    joined
}
