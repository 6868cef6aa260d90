//! Turns a call into events of its session.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use axum::body::Bytes;
use axum::http::HeaderMap;
use indexmap::IndexMap;
use regex::Regex;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use trialgate_capture::{Live, SessionStore, Settings};
use trialgate_providers::{Overheard, Provider, Reply, credentials};
use trialgate_records::{Error, Result, shorten};
use trialgate_redact::Redactor;
use trialgate_trace::{
    Answer, Body, Content, Event, Exchange, ModelError, PROXY, Part, Session, ToolStart, Trace,
    Usage,
};

use crate::request::{LARGE_FIELDS, messages_field};

const CLAUDE_SESSION: &str = "x-claude-code-session-id";
const SESSION_HEADERS: [&str; 3] = ["x-trialgate-session", CLAUDE_SESSION, "session-id"];
/// The only headers that are stored. A request cannot be sent again without them.
const KEPT_HEADERS: [&str; 3] = ["anthropic-version", "anthropic-beta", "openai-beta"];
const MAX_SESSION_BYTES: usize = 200;
const MAX_ERROR_CHARS: usize = 2000;
/// Past this many parts, the recorder forgets which it has stored, and the store drops the repeats.
const MAX_KNOWN_PARTS: usize = 1 << 20;

/// Where Claude Code and Codex tell the model which folder they are in, as it reads in JSON.
static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?:[Ww]orking directory: |<cwd>)((?:/|[A-Z]:)(?:[^\\"<]|\\\\)*)(?:\\n|</cwd>)"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// A request, less the headers that must not be kept.
pub(super) struct Sent {
    api: Provider,
    upstream: String,
    session: Option<String>,
    /// Claude Code names its folder, but not in a side call, which may come first and quote the prompt.
    is_claude_code: bool,
    headers: BTreeMap<String, String>,
    /// Servers quote these in their errors, and they need not look like keys.
    keys: Vec<String>,
    body: Bytes,
}

impl Sent {
    pub fn new(api: Provider, upstream: String, headers: &HeaderMap, body: Bytes) -> Self {
        let header = |name: &str| {
            let values =
                headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
            Some(values.collect::<Vec<_>>().join(",")).filter(|it| !it.is_empty())
        };
        let id = |name| header(name).filter(|id| id.len() <= MAX_SESSION_BYTES);
        let mut session = SESSION_HEADERS.into_iter().find_map(id);
        let is_claude_code = session.is_some() && session == id(CLAUDE_SESSION);
        // The id that the subagent's transcript gets.
        if let Some((session, subagent)) = session.as_mut().zip(id("x-claude-code-agent-id")) {
            *session += &format!(":sub:{subagent}");
        }
        let kept = KEPT_HEADERS.into_iter().filter_map(|name| Some((name.into(), header(name)?)));
        let keys = credentials(headers).map(Into::into).collect();
        Self { api, upstream, session, is_claude_code, headers: kept.collect(), keys, body }
    }
}

/// A request, and as much of its answer as has come.
pub(super) struct Started {
    sent: Sent,
    ts: i64,
    pub began: Instant,
    pub took: Duration,
    pub status: Option<u16>,
    pub answer: Vec<u8>,
    pub failure: Option<String>,
}

impl Started {
    pub fn new(sent: Sent) -> Self {
        let ts =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let (began, took) = (Instant::now(), Duration::ZERO);
        Self { sent, ts, began, took, status: None, answer: Vec::new(), failure: None }
    }
}

/// A call that has been stored. Nothing in it is redacted.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// Its session.
    pub session: String,
    /// The call.
    pub event: Event,
}

/// Stores the calls that a [`Proxy`](crate::Proxy) passes on.
pub struct Recorder {
    /// Marks its sessions as trials, which are no part of the user's own history.
    pub(crate) run_id: Option<String>,
    live: Live,
    settings: Settings,
    /// For each session that has named a folder, whether one was not to be captured.
    excluded: Mutex<HashMap<String, bool>>,
    /// The session of the calls that name none.
    session: String,
    /// Its key is never stored, so an id cannot be used to test a guess at a redacted secret.
    ids: RandomState,
    count: AtomicU64,
    stored_parts: Mutex<HashSet<u64>>,
    report: Box<dyn Fn(Result<Recorded>) + Send + Sync>,
}

impl Recorder {
    /// `report` is told of each call: that it was stored, or why not.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn open(
        store: &SessionStore,
        settings: &Settings,
        report: impl Fn(Result<Recorded>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (live, settings, (excluded, count, stored_parts)) =
            (Live::open(store, settings)?, settings.clone(), Default::default());
        let ids = RandomState::new();
        let session = format!("{PROXY}-{:08x}", ids.hash_one(PROXY) as u32);
        Ok(Self {
            run_id: None,
            live,
            settings,
            excluded,
            session,
            ids,
            count,
            stored_parts,
            report: Box::new(report),
        })
    }

    /// The session of the calls that name none.
    pub fn session(&self) -> &str {
        &self.session
    }

    pub(super) async fn record(self: Arc<Self>, mut call: Started) {
        let answer = std::mem::take(&mut call.answer).into();
        let heard = match (call.failure.take(), call.status) {
            (Some(failure), _) => Err(failure),
            (None, Some(status)) => Overheard::read(call.sent.api, status, answer).await,
            (None, None) => Err("the client hung up before the answer began".into()),
        };
        _ = tokio::task::spawn_blocking(move || (self.report)(self.store(&call, heard))).await;
    }

    fn stored_parts(&self) -> MutexGuard<'_, HashSet<u64>> {
        self.stored_parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_folder(&self, sent: &Sent, cwd: Option<&str>) -> Result<()> {
        if !self.settings.excludes_any() {
            return Ok(());
        }
        let mut sessions = self.excluded.lock().unwrap_or_else(PoisonError::into_inner);
        let mut is_excluded = cwd.map(|cwd| self.settings.excludes(cwd));
        if let Some(id) = sent.session.as_ref().and_then(|id| id.split(":sub:").next()) {
            is_excluded = is_excluded.max(sessions.get(id).copied());
            sessions.extend(is_excluded.map(|it| (id.to_owned(), it)));
        }
        match is_excluded {
            Some(true) => Err(Error::input("`[capture]` excludes the folder of this call")),
            None if sent.is_claude_code => Err(Error::input(
                "its session has not named its folder yet, and `[capture]` excludes some",
            )),
            _ => Ok(()),
        }
    }

    fn store(&self, call: &Started, heard: Result<Overheard, String>) -> Result<Recorded> {
        let Started { sent, ts, .. } = call;
        let session = sent.session.as_ref().unwrap_or(&self.session);
        let cwd = folder_in(&sent.body);
        self.check_folder(sent, cwd.as_deref())?;
        let mut split = Split { recorder: self, session, new: IndexMap::new() };
        let mut exchange = split
            .request(sent)
            .map_err(|_| Error::input("the request is no JSON object with a list of messages"))?;
        let hide = Redactor::blank().with_secrets(&sent.keys);
        let usage = heard.as_ref().ok().and_then(|it| usage_of(&it.reply));
        match heard {
            Ok(Overheard { id, reply }) => exchange.reply = Some(answer_of(id, reply)),
            Err(message) => {
                let message =
                    trialgate_redact::excerpt(&hide.redact(&message), MAX_ERROR_CHARS).into();
                let status = call.status.filter(|status| *status >= 300);
                exchange.error = Some(ModelError { message, status, ..ModelError::default() });
            }
        }
        let event = |id: u64, body| Event {
            v: 0,
            id: format!("{id:016x}"),
            session_id: session.clone(),
            ts: *ts,
            body,
            turn_id: None,
            subagent_id: None,
            agent: None,
            model: None,
            duration_ms: None,
            usage: None,
        };
        let model = exchange.settings["model"].as_str().map(|it| shorten(it, 200).into());
        let id = self.ids.hash_one(self.count.fetch_add(1, Ordering::Relaxed));
        let last = Event {
            model: model.map(|it: String| hide.redact(&it).into()),
            duration_ms: Some(call.took.as_millis() as u64),
            usage,
            ..event(id, Body::Exchange(Box::new(exchange)))
        };
        let new_ids: Vec<_> = split.new.keys().copied().collect();
        let parts =
            split.new.into_iter().map(|(id, content)| event(id, Body::Part(Part { content })));
        let mut events: Vec<_> = parts.chain([last.clone()]).collect();
        for event in &mut events {
            event.visit_content(&mut |content| match content {
                Content::Text(text) => *text = hide.redact(text).into(),
                Content::Json(json) => _ = hide.redact_json(json),
            });
        }
        let about = Session {
            id: session.clone(),
            agent: PROXY.into(),
            cwd,
            run_id: self.run_id.clone(),
            parent: session.split_once(":sub:").map(|(parent, _)| parent.into()),
            ..Session::default()
        };
        // It outlives this process. Waiting for the disk too would slow every call.
        drop(self.live.append_trace(Trace { session: about, events })?);
        let mut stored = self.stored_parts();
        if stored.len() > MAX_KNOWN_PARTS {
            stored.clear();
        }
        stored.extend(new_ids);
        Ok(Recorded { session: session.clone(), event: last })
    }
}

/// Takes a request apart. Only the parts that are new to the session are parsed.
struct Split<'a> {
    recorder: &'a Recorder,
    session: &'a str,
    new: IndexMap<u64, Value>,
}

impl Split<'_> {
    fn request(&mut self, sent: &Sent) -> serde_json::Result<Exchange> {
        let mut body: IndexMap<String, &RawValue> = serde_json::from_slice(&sent.body)?;
        let messages = body.shift_remove(messages_field(sent.api)).map_or("[]", RawValue::get);
        // The Responses API takes a text in place of one message.
        let messages = if messages.starts_with('"') {
            let text: Value = serde_json::from_str(messages)?;
            vec![self.part(&json!({ "role": "user", "content": text }).to_string())?]
        } else {
            let messages: Vec<&RawValue> = serde_json::from_str(messages)?;
            messages.iter().map(|it| self.part(it.get())).collect::<Result<_, _>>()?
        };
        let (mut settings, mut fields) = (Map::new(), BTreeMap::new());
        for (name, json) in body {
            if LARGE_FIELDS.contains(&name.as_str()) && json.get() != "null" {
                fields.insert(name, self.part(json.get())?);
            } else {
                settings.insert(name, serde_json::from_str(json.get())?);
            }
        }
        Ok(Exchange {
            api: sent.api,
            upstream: sent.upstream.clone(),
            headers: sent.headers.clone(),
            settings: settings.into(),
            fields,
            messages,
            reply: None,
            error: None,
        })
    }

    fn part(&mut self, json: &str) -> serde_json::Result<String> {
        let id = self.recorder.ids.hash_one((self.session, json));
        if !self.recorder.stored_parts().contains(&id) {
            self.new.insert(id, serde_json::from_str(json)?);
        }
        Ok(format!("{id:016x}"))
    }
}

fn folder_in(body: &[u8]) -> Option<String> {
    let found = FOLDER.captures(str::from_utf8(body).ok()?)?;
    Some(found[1].replace(r"\\", r"\"))
}

pub(crate) fn answer_of(id: Option<String>, reply: Reply) -> Answer {
    let calls = reply.tool_calls.into_iter().map(|call| ToolStart {
        tool: call.name,
        call_id: call.id,
        // As the readers of transcripts give arguments that are not JSON.
        input: if call.arguments.is_string() {
            json!({ "input": call.arguments })
        } else {
            call.arguments
        },
    });
    Answer { id, text: reply.text, tool_calls: calls.collect(), stop: reply.stop }
}

pub(crate) fn usage_of(reply: &Reply) -> Option<Usage> {
    let tokens = reply.usage?;
    Some(Usage {
        input_tokens: tokens.input_tokens,
        output_tokens: tokens.output_tokens,
        cache_read_tokens: tokens.cache_read_tokens,
        cache_write_tokens: tokens.cache_write_tokens.saturating_add(tokens.cache_write_1h_tokens),
        cache_write_1h_tokens: tokens.cache_write_1h_tokens,
        cost_usd: reply.cost_usd,
        cost_estimated: reply.cost_usd.is_some() && !reply.cost_reported,
    })
}
