//! What is taken out before anything is sent.

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::Value;
use trialgate_trace::{Content, Session};

use crate::otlp::values::{from_object, to_map};

/// Senders put text under any key, so metadata is these and numbers, rather than all but some.
const NAMES: [&str; 37] = [
    "db.system.name",
    "deployment.environment",
    "deployment.environment.name",
    "error.type",
    "exception.type",
    "gen_ai.agent.id",
    "gen_ai.agent.name",
    "gen_ai.conversation.id",
    "gen_ai.operation.name",
    "gen_ai.output.type",
    "gen_ai.provider.name",
    "gen_ai.request.model",
    "gen_ai.response.finish_reasons",
    "gen_ai.response.id",
    "gen_ai.response.model",
    "gen_ai.system",
    "gen_ai.tool.call.id",
    "gen_ai.tool.name",
    "gen_ai.tool.type",
    "http.request.method",
    "http.route",
    "llm.model_name",
    "llm.provider",
    "llm.request.type",
    "llm.system",
    "openinference.span.kind",
    "server.address",
    "service.instance.id",
    "service.name",
    "service.namespace",
    "service.version",
    "session.id",
    "telemetry.sdk.language",
    "telemetry.sdk.name",
    "tool.name",
    "trialgate.project",
    "trialgate.totals",
];

/// What a model or a tool was given or gave, which is content even when it is a number.
const CONTENT_ENDINGS: [&str; 5] = [".value", ".result", ".arguments", ".content", ".messages"];

pub(super) fn clear(content: Content<'_>) {
    match content {
        Content::Text(text) => text.clear(),
        Content::Json(value) => *value = Value::Null,
    }
}

pub(super) fn clear_session(session: &mut Session) {
    (session.title, session.cwd, session.repo) = (None, None, None);
    session.stats.llm_errors.error = None;
    session.visit_content(&mut clear);
}

pub(super) fn keep_metadata(attributes: &mut Vec<KeyValue>) {
    attributes.retain(|KeyValue { key, value, .. }| {
        let is_number = match value.as_ref().and_then(|it| it.value.as_ref()) {
            Some(Any::IntValue(_) | Any::DoubleValue(_) | Any::BoolValue(_)) => true,
            Some(Any::StringValue(text)) => is_count(key) && text.parse::<f64>().is_ok(),
            _ => false,
        };
        NAMES.contains(&&**key)
            || is_number && !CONTENT_ENDINGS.iter().any(|end| key.ends_with(end))
    });
}

fn is_count(key: &str) -> bool {
    key.starts_with("gen_ai.usage.") || key.starts_with("llm.token_count.")
}

/// Leaves a span its ids, times, names and numbers.
pub(super) fn clear_span(span: &mut Span) {
    // Some frameworks name a span after its task, and `chat gpt-4o` or `GET /users` is no sentence.
    let plain = |name: &mut String, other: &str| {
        if name.len() > 80 || !name.is_ascii() || name.split_whitespace().count() > 2 {
            *name = other.into();
        }
    };
    plain(&mut span.name, "span");
    span.events.iter_mut().for_each(|event| plain(&mut event.name, "event"));
    span.status.iter_mut().for_each(|status| status.message.clear());
    span.trace_state.clear();
    span.links.iter_mut().for_each(|link| link.trace_state.clear());
    attribute_lists(span).for_each(keep_metadata);
}

fn attribute_lists(span: &mut Span) -> impl Iterator<Item = &mut Vec<KeyValue>> {
    let events = span.events.iter_mut().map(|event| &mut event.attributes);
    events
        .chain(span.links.iter_mut().map(|link| &mut link.attributes))
        .chain([&mut span.attributes])
}

pub(super) fn redact_attributes(attributes: &mut Vec<KeyValue>, redact: &impl Fn(&mut Value)) {
    let mut fields = Value::Object(to_map(attributes));
    redact(&mut fields);
    *attributes = from_object(fields);
}

pub(super) fn redact_text(text: &mut String, redact: &impl Fn(&mut Value)) {
    let mut value = Value::String(std::mem::take(text));
    redact(&mut value);
    *text = if let Value::String(redacted) = value { redacted } else { String::new() };
}

pub(super) fn redact_span(span: &mut Span, redact: &impl Fn(&mut Value)) {
    attribute_lists(span).for_each(|attributes| redact_attributes(attributes, redact));
    (span.events.iter_mut().map(|event| &mut event.name))
        .chain(span.links.iter_mut().map(|link| &mut link.trace_state))
        .chain(span.status.iter_mut().map(|status| &mut status.message))
        .chain([&mut span.name, &mut span.trace_state])
        .for_each(|text| redact_text(text, redact));
}
