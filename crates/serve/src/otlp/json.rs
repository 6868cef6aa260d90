//! OTLP's JSON, read a span at a time so that a bad one costs only itself.

use base64::Engine;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::Value;
use serde_json::value::RawValue;

use super::size::{MAX_SPANS, json_marks};
use super::{Export, hex, invalid, too_many};
use crate::listener::Refusal;

/// A span is held as loose JSON while it is read.
const MAX_MARKS_IN_PART: usize = 100_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    #[serde(borrow)]
    resource_spans: Option<Vec<Group<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(alias = "instrumentationLibrarySpans")]
    scope_spans: Option<Vec<Scope<'a>>>,
}

#[derive(Deserialize)]
struct Scope<'a> {
    #[serde(borrow)]
    scope: Option<&'a RawValue>,
    spans: Option<Vec<&'a RawValue>>,
}

pub(super) fn decode(body: &[u8]) -> Result<Export, Refusal> {
    let request: Request = serde_json::from_slice(body).map_err(invalid)?;
    // A 200 for logs, metrics or any other JSON would say that it is stored.
    let has_keys = body.contains(&b':');
    let groups = request.resource_spans.or((!has_keys).then(Vec::new));
    let groups = groups.ok_or_else(|| invalid("it has no `resourceSpans`"))?;
    let scopes = || groups.iter().flat_map(|group| &group.scope_spans).flatten();
    let spans = scopes().flat_map(|scope| &scope.spans).flatten().count();
    if spans.max(groups.len()).max(scopes().count()) > MAX_SPANS {
        return Err(too_many());
    }
    let mut export = Export::default();
    for group in groups {
        let resource = group.resource.map(part).transpose().map_err(invalid)?;
        let mut decoded = ResourceSpans { resource, ..ResourceSpans::default() };
        for Scope { scope, spans } in group.scope_spans.into_iter().flatten() {
            let scope = scope.map(part).transpose().map_err(invalid)?;
            let span =
                |raw| part(raw).map_err(|cause| export.reject(invalid(cause).1.message)).ok();
            let spans = spans.into_iter().flatten().filter_map(span).collect();
            decoded.scope_spans.push(ScopeSpans { scope, spans, ..ScopeSpans::default() });
        }
        export.request.resource_spans.push(decoded);
    }
    Ok(export)
}

fn part<T: DeserializeOwned>(raw: &RawValue) -> serde_json::Result<T> {
    if json_marks(raw.get().as_bytes()) > MAX_MARKS_IN_PART {
        return Err(serde_json::Error::custom("one span or resource has too many values"));
    }
    let mut value = serde_json::from_str(raw.get())?;
    standardise(&mut value);
    serde_json::from_value(value)
}

/// Rewrites what protobuf's own JSON allows and the decoder does not: nulls, enums by name, ids in
/// base64, numbers as text, and lists that are left out when empty.
fn standardise(value: &mut Value) {
    let fields = match value {
        Value::Array(items) => return items.iter_mut().for_each(standardise),
        Value::Object(fields) => fields,
        _ => return,
    };
    fields.retain(|_, field| !field.is_null());
    for (key, field) in fields {
        standardise(field);
        let standard = match (key.as_str(), &mut *field) {
            ("kind", Value::String(name)) => {
                SpanKind::from_str_name(name).map(|it| (it as i32).into())
            }
            ("code", Value::String(name)) => {
                StatusCode::from_str_name(name).map(|it| (it as i32).into())
            }
            ("traceId" | "spanId" | "parentSpanId", Value::String(id)) if id.ends_with('=') => {
                base64::prelude::BASE64_STANDARD.decode(id).ok().map(|id| hex(&id).into())
            }
            ("doubleValue", Value::String(number)) => number.parse::<f64>().ok().map(Into::into),
            ("arrayValue" | "kvlistValue", Value::Object(list)) => {
                list.entry("values").or_insert(Value::Array(Vec::new()));
                None
            }
            _ => None,
        };
        standard.into_iter().for_each(|standard| *field = standard);
    }
}
