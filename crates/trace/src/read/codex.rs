//! Codex's rollouts.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::builder::Builder;
use super::json::{self, Str};
use super::messages;
use crate::{Body, Compact, Launch, LlmCall, ModelError, Notification, Repo, Trace, Usage};

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    timestamp: Option<Str<'a>>,
    #[serde(rename = "type")]
    kind: Str<'a>,
    payload: &'a RawValue,
}

/// The payload of an `event_msg` or `turn_context`.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Note<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    turn_id: Option<Str<'a>>,
    model: Option<String>,
    message: Option<&'a RawValue>,
    info: Option<Counts>,
}

#[derive(Deserialize)]
struct Counts {
    total_token_usage: Tokens,
    last_token_usage: Tokens,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
    reasoning_output_tokens: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input_tokens: tokens.input_tokens.saturating_sub(tokens.cached_input_tokens),
            cache_read_tokens: tokens.cached_input_tokens,
            output_tokens: tokens.output_tokens,
            ..Self::default()
        }
    }
}

struct Rollout {
    thread: Builder,
    has_meta: bool,
    model: Option<String>,
    total: Tokens,
    /// Whether these records are a fork's copy of its parent's history.
    is_replay: bool,
    has_timed_turns: bool,
}

pub fn read(records: &[&str]) -> (Vec<Trace>, usize) {
    let mut rollout = Rollout {
        thread: Builder::new("codex".into(), "codex"),
        has_meta: false,
        model: None,
        total: Tokens::default(),
        is_replay: false,
        has_timed_turns: false,
    };
    let skipped = json::each(records, |record| rollout.take(json::parse(record)?));
    (rollout.thread.finish().into_iter().collect(), skipped)
}

impl Rollout {
    fn take(&mut self, line: Line) -> Option<()> {
        let payload = line.payload.get();
        if let Some(now) = line.timestamp.as_deref().and_then(json::millis) {
            // With no turn ids to go by, the copy is what was written at once.
            self.is_replay &= self.has_timed_turns || now - self.thread.now < 1000;
            self.thread.now = self.thread.now.max(now);
        }
        match &*line.kind {
            "session_meta" => self.meta(&json::parse(payload)?),
            "turn_context" | "event_msg" => self.note(json::parse(payload).unwrap_or_default()),
            _ if self.is_replay => {}
            "response_item" => messages::add(&mut self.thread, json::parse(payload)?)?,
            "compacted" => _ = self.thread.push("", Body::Compact(Compact::default())),
            _ => {}
        }
        Some(())
    }

    fn meta(&mut self, meta: &Value) {
        let (session, text) =
            (&mut self.thread.session, |it: &Value| it.as_str().map(String::from));
        if std::mem::replace(&mut self.has_meta, true) {
            self.is_replay |= meta["id"] != session.id;
            return;
        }
        session.id = text(&meta["id"]).unwrap_or_else(|| "codex".into());
        session.cwd = text(&meta["cwd"]);
        let (source, git) = (&meta["source"], &meta["git"]);
        session.parent = text(&source["subagent"]["thread_spawn"]["parent_thread_id"])
            .or(text(&meta["forked_from_id"]));
        session.repo = git.is_object().then(|| Repo {
            root: None,
            head: text(&git["commit_hash"]),
            branch: text(&git["branch"]),
        });
        let is_headless = meta["originator"] == "codex_exec" || source == "exec" || source == "mcp";
        session.stats.launch =
            Some(if is_headless { Launch::Headless } else { Launch::Interactive });
        self.is_replay = meta["forked_from_id"].is_string();
    }

    fn note(&mut self, note: Note) {
        // Ids are UUIDs of version 7, which sort by time: the fork's own turns are younger than it.
        let is_timed = |id: &str| id.as_bytes().get(14) == Some(&b'7');
        if let Some(turn) =
            note.turn_id.filter(|it| is_timed(it) && is_timed(&self.thread.session.id))
        {
            self.has_timed_turns = true;
            self.is_replay &= turn.get(..13) < self.thread.session.id.get(..13);
        }
        if note.kind.is_empty() {
            self.model = note.model.or(self.model.take());
        }
        let counts = note
            .info
            .filter(|it| std::mem::replace(&mut self.total, it.total_token_usage) != self.total);
        let body = match &*note.kind {
            _ if self.is_replay => return,
            "token_count" => {
                let Some(counts) = counts else { return };
                let reasoning_tokens = counts.last_token_usage.reasoning_output_tokens;
                let call = LlmCall { reasoning_tokens, ..LlmCall::default() };
                let call = self.thread.push("", Body::LlmCall(call));
                (call.model, call.usage) =
                    (self.model.clone(), Some(counts.last_token_usage.into()));
                return;
            }
            "task_complete" | "turn_complete" => Body::TurnEnd {},
            "turn_aborted" => Body::Notification(Notification::Interrupt),
            "error" | "stream_error" => Body::Error(ModelError::saying(
                note.message.and_then(|it| json::parse(it.get())).unwrap_or_default(),
            )),
            _ => return,
        };
        self.thread.push("", body);
    }
}
