//! Cuts a text into records, and tells their format from their keys.

use std::borrow::Cow;

use foldhash::HashMap;
use serde_json::value::RawValue;

use super::{Format, json};

type Fields<'a> = HashMap<Cow<'a, str>, &'a RawValue>;

/// The records of JSON lines, of an array, or of one document.
pub fn records(text: &str) -> Option<(Format, Vec<&str>)> {
    let records = list(text).unwrap_or_else(|| match json::parse::<&RawValue>(text) {
        Some(document) => {
            let inner = json::parse::<Fields>(text)
                .and_then(|fields| list(fields.get("messages").or(fields.get("events"))?.get()));
            inner.unwrap_or_else(|| vec![document.get()])
        }
        None => json::lines(text).collect(),
    });
    if records.is_empty() {
        return text.contains('[').then_some((Format::Events, records));
    }
    Some((records.iter().take(1000).find_map(|record| format(&json::parse(record)?))?, records))
}

fn list(text: &str) -> Option<Vec<&str>> {
    Some(json::parse::<Vec<&RawValue>>(text)?.into_iter().map(RawValue::get).collect())
}

fn format(fields: &Fields) -> Option<Format> {
    let has = |key: &str| fields.contains_key(key);
    let word = |key: &str| fields.get(key).map_or("", |it| it.get().trim_matches('"'));
    Some(match word("type") {
        "session_meta" | "response_item" | "event_msg" | "turn_context" if has("payload") => {
            Format::Codex
        }
        "thread.started" | "turn.started" | "item.started" | "item.completed" => Format::CodexExec,
        "user" | "assistant" if has("message") => Format::ClaudeCode,
        "system" | "result" if has("session_id") => Format::ClaudeCode,
        "function_call" | "custom_tool_call" => Format::OpenAi,
        _ if has("type") && (has("sessionId") || has("leafUuid")) => Format::ClaudeCode,
        _ if has("resourceSpans") || word("batches").contains("\"spanId\"") => Format::Otlp,
        _ if word("data").contains("\"spanID\"") || (has("traceID") && has("spans")) => {
            Format::Jaeger
        }
        _ if has("payload") && word("kind").contains('.') => Format::Events,
        _ if matches!(word("role"), "system" | "developer" | "user" | "assistant" | "tool") => {
            Format::OpenAi
        }
        _ => return None,
    })
}
