//! One shape for the spans of OTLP JSON and of Jaeger's exports.

use base64::Engine;
use serde_json::{Map, Value};

use super::json::text;

/// A span as its sender wrote it.
#[derive(Debug, Default)]
pub struct RawSpan {
    /// Its trace, in hex.
    pub trace_id: String,
    /// Its id in that trace.
    pub id: String,
    /// Empty for a root.
    pub parent_id: String,
    /// Its name.
    pub name: String,
    /// Its `service.name`.
    pub service: String,
    /// Milliseconds since 1970.
    pub start_ms: i64,
    /// Likewise.
    pub end_ms: i64,
    /// The message of an error status.
    pub error: Option<String>,
    /// Its attributes, as plain JSON.
    pub attributes: Map<String, Value>,
}

impl RawSpan {
    /// The value of the first of `keys` that it has.
    pub(super) fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().find_map(|key| self.attributes.get(*key))
    }

    pub(super) fn text(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str().filter(|it| !it.is_empty())
    }

    pub(super) fn number(&self, keys: &[&str]) -> Option<f64> {
        self.get(keys).and_then(number).filter(|it| it.is_finite() && *it >= 0.0)
    }
}

/// OTLP writes 64-bit numbers as strings.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn time(value: &Value) -> i64 {
    value
        .as_i64()
        .or_else(|| value.as_str()?.parse().ok())
        .or(number(value).map(|it| it as i64))
        .unwrap_or(0)
}

/// Takes the list under the first of `keys` that is there.
fn take_list(from: &mut Value, keys: &[&str]) -> Vec<Value> {
    let list = keys.iter().find_map(|key| from.get_mut(key)?.as_array_mut().map(std::mem::take));
    list.unwrap_or_default()
}

fn attributes(pairs: Vec<Value>, unwrap: fn(Value) -> Value) -> Map<String, Value> {
    let pair =
        |mut it: Value| Some((it["key"].as_str()?.to_owned(), unwrap(it.get_mut("value")?.take())));
    pairs.into_iter().filter_map(pair).collect()
}

/// An `AnyValue` as plain JSON.
fn any_value(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    match fields.into_iter().next() {
        Some((kind, mut list)) if kind == "arrayValue" => {
            take_list(&mut list, &["values"]).into_iter().map(any_value).collect()
        }
        Some((kind, mut list)) if kind == "kvlistValue" => {
            attributes(take_list(&mut list, &["values"]), any_value).into()
        }
        other => other.map(|(_, plain)| plain).unwrap_or_default(),
    }
}

/// An id in hex. Protobuf's own JSON has them in base64.
fn hex(id: &Value) -> String {
    match base64::prelude::BASE64_STANDARD.decode(text(id)) {
        Ok(bytes) if matches!(bytes.len(), 8 | 16) => {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect()
        }
        _ => text(id).to_lowercase(),
    }
}

pub fn of_otlp(mut document: Value, spans: &mut Vec<RawSpan>) {
    for mut batch in take_list(&mut document, &["resourceSpans", "batches"]) {
        let resource = batch.get_mut("resource").map(|it| take_list(it, &["attributes"]));
        let resource = attributes(resource.unwrap_or_default(), any_value);
        for mut scope in take_list(&mut batch, &["scopeSpans", "instrumentationLibrarySpans"]) {
            for mut span in take_list(&mut scope, &["spans"]) {
                let mut attributes = attributes(take_list(&mut span, &["attributes"]), any_value);
                if let Some(session) = resource.get("session.id") {
                    attributes.entry("session.id").or_insert(session.clone());
                }
                let status = &span["status"];
                let has_failed = status["code"] == 2 || status["code"] == "STATUS_CODE_ERROR";
                spans.push(RawSpan {
                    trace_id: hex(&span["traceId"]),
                    id: hex(&span["spanId"]),
                    parent_id: hex(&span["parentSpanId"]),
                    name: text(&span["name"]).into(),
                    service: resource.get("service.name").map_or("", text).into(),
                    start_ms: time(&span["startTimeUnixNano"]) / 1_000_000,
                    end_ms: time(&span["endTimeUnixNano"]) / 1_000_000,
                    error: has_failed.then(|| text(&status["message"]).into()),
                    attributes,
                });
            }
        }
    }
}

pub fn of_jaeger(mut document: Value, spans: &mut Vec<RawSpan>) {
    let mut traces = take_list(&mut document, &["data"]);
    // One trace may come without its envelope.
    traces.push(document);
    for mut trace in traces {
        for mut span in take_list(&mut trace, &["spans"]) {
            let attributes = attributes(take_list(&mut span, &["tags"]), |plain| plain);
            let has_failed = attributes.get("error").is_some_and(|it| it == true || it == "true");
            let start = time(&span["startTime"]);
            spans.push(RawSpan {
                trace_id: text(&span["traceID"]).into(),
                id: text(&span["spanID"]).into(),
                parent_id: text(&span["references"][0]["spanID"]).into(),
                name: text(&span["operationName"]).into(),
                service: text(&trace["processes"][text(&span["processID"])]["serviceName"]).into(),
                start_ms: start / 1000,
                end_ms: start.saturating_add(time(&span["duration"])) / 1000,
                error: has_failed
                    .then(|| attributes.get("otel.status_description").map_or("", text).into()),
                attributes,
            });
        }
    }
}
