//! Stored events as a sink gets them: spans in the GenAI conventions, or their own JSON.

use std::collections::{BTreeMap, HashMap};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, Status};
use prost::Message;
use serde_json::{Value, json};
use trialgate_capture::{Entry, Mode};
use trialgate_records::{named_enum, stable_hash};
use trialgate_trace::{Body, Event, LlmCall, Session, Usage};

use super::{BATCH_BYTES, BATCH_ITEMS, privacy};
use crate::otlp::values::from_object;
use crate::otlp::{Encoding, NANOS_PER_MS};

/// The proxy's own record of whole requests. The events that it tells of are sent.
const NOT_SENT: [&str; 2] = ["llm.exchange", "llm.part"];

named_enum! {
    /// What a sink gets.
    pub enum Kind {
        /// Spans.
        Otlp = "otlp",
        /// `{events, sessions}`.
        Http = "http",
    }
}

/// A session, with what any one of its events leaves out.
pub(super) struct Whole<'a> {
    session: &'a Session,
    /// Stands for the times that a transcript does not give.
    changed_at: i64,
    inputs: HashMap<&'a str, &'a Value>,
    /// Whether its totals are the agent's own, rather than the sum of its calls.
    has_reported: bool,
    /// Of the calls that give theirs.
    reasoning_tokens: Option<u64>,
}

impl<'a> Whole<'a> {
    pub fn new(entry: &'a Entry, events: &'a [(i64, Event)]) -> Self {
        let (mut inputs, mut has_reported, mut reasoning_tokens) = (HashMap::new(), false, None);
        for (_, event) in events {
            match &event.body {
                Body::ToolStart(call) => _ = inputs.insert(&*call.call_id, &call.input),
                Body::SessionEnd {} => has_reported |= event.usage.is_some(),
                Body::LlmCall(LlmCall { reasoning_tokens: Some(more), .. }) => {
                    reasoning_tokens = Some(more.saturating_add(reasoning_tokens.unwrap_or(0)));
                }
                _ => {}
            }
        }
        Self {
            session: &entry.session,
            changed_at: entry.changed_at,
            inputs,
            has_reported,
            reasoning_tokens,
        }
    }

    /// The span of the event with this id, else the root. Its ids are the same every time.
    fn span(
        &self,
        event: Option<&str>,
        name: String,
        times: [i64; 2],
        mut attributes: Value,
    ) -> Span {
        let id = |part: &str| stable_hash(&[&self.session.id, part]).to_be_bytes();
        let nanos = |ms: i64| {
            (if ms > 0 { ms } else { self.changed_at } as u64).saturating_mul(NANOS_PER_MS)
        };
        attributes["gen_ai.conversation.id"] = self.session.id.as_str().into();
        Span {
            trace_id: [id("trace 1"), id("trace 2")].concat(),
            span_id: id(event.unwrap_or("root")).into(),
            parent_span_id: event.map(|_| id("root").into()).unwrap_or_default(),
            name: name.trim_end().into(),
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: nanos(times[0]),
            end_time_unix_nano: nanos(times[1]),
            attributes: from_object(attributes),
            ..Span::default()
        }
    }

    /// A tool call is one span, made when it ends.
    fn event_span(&self, event: &Event, mode: Mode) -> Option<Span> {
        let (is_full, model) = (mode == Mode::Full, event.model.as_ref());
        let took = event.duration_ms.map_or(0, |ms| i64::try_from(ms).unwrap_or(i64::MAX));
        let mut times = [event.ts, if event.ts > 0 { event.ts.saturating_add(took) } else { 0 }];
        let (mut name, mut error) = (event.body.kind().to_owned(), None);
        let said = |role, text: &str| {
            let parts = json!([{ "type": "text", "content": text }]);
            is_full.then(|| json!([{ "role": role, "parts": parts }]).to_string())
        };
        let mut attributes = match &event.body {
            Body::SessionStart {} | Body::ToolStart(_) => return None,
            Body::UserMessage(it) => json!({ "gen_ai.input.messages": said("user", &it.text) }),
            Body::AssistantMessage(it) => {
                json!({ "gen_ai.output.messages": said("assistant", &it.text) })
            }
            Body::LlmCall(call) => {
                name = format!("chat {}", model.map_or("", String::as_str));
                let own = json!({
                    "gen_ai.operation.name": "chat",
                    "gen_ai.request.model": model,
                    "gen_ai.response.id": call.message_id,
                    "gen_ai.response.finish_reasons": call.stop_reason.as_ref().map(|it| [it]),
                    "gen_ai.usage.reasoning.output_tokens": call.reasoning_tokens,
                });
                with_usage(own, event.usage)
            }
            Body::Error(failure) => {
                (name, error) = ("chat".into(), Some(failure.message.clone()));
                let kind = failure.status.map_or("_OTHER".into(), |status| status.to_string());
                json!({ "gen_ai.operation.name": "chat", "gen_ai.request.model": model, "error.type": kind })
            }
            Body::ToolEnd(end) => {
                name = format!("execute_tool {}", end.tool);
                times = [event.ts.saturating_sub(took), event.ts];
                error = (end.ok == Some(false) && !end.interrupted).then(String::new);
                let input = self.inputs.get(&*end.call_id).filter(|it| is_full && !it.is_null());
                json!({
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": end.tool,
                    "gen_ai.tool.call.id": end.call_id,
                    "gen_ai.tool.call.arguments": input.map(ToString::to_string),
                    "gen_ai.tool.call.result": is_full.then_some(&end.output),
                })
            }
            Body::Span(span) => {
                name = if span.name.is_empty() { name } else { span.name.clone() };
                error = span.failed.then(String::new);
                json!({})
            }
            other => json!({ "trialgate.payload": json!(other)["payload"].to_string() }),
        };
        attributes["trialgate.event.id"] = event.id.as_str().into();
        attributes["trialgate.event.kind"] = event.body.kind().into();
        attributes["trialgate.subagent.id"] = event.subagent_id.as_deref().into();
        let mut span = self.span(Some(&event.id), name, times, attributes);
        span.status = error.map(|message| Status { message, code: StatusCode::Error.into() });
        Some(span)
    }

    /// `session` is its own, or a copy without the texts.
    fn root_span(&self, session: &Session) -> Span {
        let stats = &session.stats;
        let own = json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": session.agent,
            "gen_ai.request.model": session.model,
            "gen_ai.usage.reasoning.output_tokens": self.reasoning_tokens,
            "trialgate.totals": if self.has_reported { "reported" } else { "summed" },
            "trialgate.title": session.title,
            "trialgate.parent": session.parent,
            "trialgate.run_id": session.run_id,
            "trialgate.turns": stats.turns,
            "trialgate.llm_calls": stats.llm_calls,
            "trialgate.tool_calls": stats.tool_calls,
            "trialgate.tool_errors": stats.tool_errors,
            "trialgate.llm_errors": stats.llm_errors.count,
            "trialgate.llm_errors.error": stats.llm_errors.error,
            "trialgate.flags": Vec::from_iter(session.flags.iter().map(|flag| &flag.name)),
        });
        let (name, times) =
            (format!("invoke_agent {}", session.agent), [session.started_at, session.ended_at]);
        self.span(None, name, times, with_usage(own, Some(stats.usage)))
    }
}

fn with_usage(mut attributes: Value, usage: Option<Usage>) -> Value {
    let Some(usage) = usage else { return attributes };
    let for_an_hour = Some(usage.cache_write_1h_tokens).filter(|&tokens| tokens > 0);
    for (key, value) in [
        ("gen_ai.usage.input_tokens", usage.prompt_tokens().into()),
        ("gen_ai.usage.output_tokens", usage.output_tokens.into()),
        ("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens.into()),
        ("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens.into()),
        ("trialgate.usage.uncached_input_tokens", usage.input_tokens.into()),
        ("trialgate.usage.cache_write_1h_tokens", for_an_hour.into()),
        ("trialgate.usage.cost_usd", usage.cost_usd.into()),
        ("trialgate.usage.cost_estimated", usage.cost_usd.map(|_| usage.cost_estimated).into()),
    ] {
        attributes[key] = value;
    }
    attributes
}

/// The body of one request, as it is filled.
#[derive(Clone)]
pub(super) struct Payload {
    kind: Kind,
    mode: Mode,
    encoding: Encoding,
    /// By agent.
    spans: BTreeMap<String, Vec<Span>>,
    /// As JSON.
    events: Vec<String>,
    sessions: Vec<String>,
    items: usize,
    bytes: usize,
}

impl Payload {
    pub fn new(kind: Kind, mode: Mode, encoding: Encoding) -> Self {
        let (spans, events, sessions) = Default::default();
        Self { kind, mode, encoding, spans, events, sessions, items: 0, bytes: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.items >= BATCH_ITEMS || self.bytes >= BATCH_BYTES
    }

    pub fn add_event(&mut self, whole: &Whole<'_>, event: &Event) {
        if NOT_SENT.contains(&event.body.kind()) {
            return;
        }
        let mut event = event.clone();
        if self.mode == Mode::Metadata {
            event.visit_content(&mut privacy::clear);
        }
        if self.kind == Kind::Http {
            let json = self.counted(json!(event));
            self.events.push(json);
        } else if let Some(span) = whole.event_span(&event, self.mode) {
            self.add_span(whole, span);
        }
    }

    pub fn add_totals(&mut self, whole: &Whole<'_>) {
        let mut session = whole.session.clone();
        if self.mode == Mode::Metadata {
            privacy::clear_session(&mut session);
        }
        if self.kind == Kind::Http {
            let json = self.counted(json!(session));
            self.sessions.push(json);
        } else {
            self.add_span(whole, whole.root_span(&session));
        }
    }

    fn counted(&mut self, item: Value) -> String {
        let json = item.to_string();
        (self.items, self.bytes) = (self.items + 1, self.bytes + json.len());
        json
    }

    fn add_span(&mut self, whole: &Whole<'_>, span: Span) {
        (self.items, self.bytes) = (self.items + 1, self.bytes + span.encoded_len());
        self.spans.entry(whole.session.agent.clone()).or_default().push(span);
    }

    /// The body and how many spans, events and sessions it has. The payload is left empty.
    pub fn take(&mut self) -> (Vec<u8>, usize) {
        let empty = Self::new(self.kind, self.mode, self.encoding);
        let Self { spans, events, sessions, items, .. } = std::mem::replace(self, empty);
        if self.kind == Kind::Http {
            let (events, sessions) = (events.join(","), sessions.join(","));
            return (format!(r#"{{"events":[{events}],"sessions":[{sessions}]}}"#).into(), items);
        }
        let group = |(agent, spans)| {
            let (name, version) = ("trialgate".into(), env!("CARGO_PKG_VERSION").into());
            let scope = Some(InstrumentationScope { name, version, ..Default::default() });
            let attributes = from_object(json!({ "service.name": agent }));
            ResourceSpans {
                resource: Some(Resource { attributes, ..Resource::default() }),
                scope_spans: vec![ScopeSpans { scope, spans, ..ScopeSpans::default() }],
                ..ResourceSpans::default()
            }
        };
        let resource_spans = spans.into_iter().map(group).collect();
        (self.encoding.encode(&ExportTraceServiceRequest { resource_spans }), items)
    }
}
