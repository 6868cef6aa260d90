//! OTLP's trace messages, in its two encodings.

mod json;
mod size;
pub(crate) mod values;

use axum::http::StatusCode;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode as SpanStatus;
use prost::Message;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trialgate_records::Error;
use trialgate_trace::{RawSpan, SpanFacts};

use crate::listener::Refusal;

/// Each event repeats its session's id and its model's name, so these must be short.
const MAX_NAME_BYTES: usize = 512;
pub(crate) const NANOS_PER_MS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    #[default]
    Protobuf,
    Json,
}

impl Encoding {
    pub fn of_media_type(header: &str) -> Option<Self> {
        match &*header.split(';').next()?.trim().to_ascii_lowercase() {
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/json" => Some(Self::Json),
            _ => None,
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    pub fn encode(self, message: &(impl Message + Serialize)) -> Vec<u8> {
        match self {
            Self::Protobuf => message.encode_to_vec(),
            Self::Json => serde_json::to_vec(message).expect("OTLP has only text keys"),
        }
    }

    /// How many spans a successful answer says were rejected, and why.
    pub fn rejected_in(self, answer: &[u8]) -> Option<(usize, String)> {
        let (count, cause) = if self == Self::Protobuf {
            let partial = ExportTraceServiceResponse::decode(answer).ok()?.partial_success?;
            (partial.rejected_spans, partial.error_message)
        } else {
            let partial = &serde_json::from_slice::<Value>(answer).ok()?["partialSuccess"];
            let count = &partial["rejectedSpans"];
            let count = count.as_i64().or_else(|| count.as_str()?.parse().ok())?;
            (count, partial["errorMessage"].as_str().unwrap_or_default().into())
        };
        let cause = if cause.is_empty() { "no reason given".into() } else { cause };
        Some((count.try_into().ok()?, cause))
    }
}

/// A request, less the spans that are not valid.
#[derive(Default)]
pub(crate) struct Export {
    pub request: ExportTraceServiceRequest,
    pub rejected: usize,
    /// What was wrong with the first of them.
    cause: Option<String>,
}

impl Export {
    pub fn decode(body: &[u8], encoding: Encoding) -> Result<Self, Refusal> {
        let fits = match encoding {
            Encoding::Protobuf => size::protobuf_fits(body),
            Encoding::Json => size::json_marks(body) <= size::MAX_JSON_MARKS,
        };
        if !fits {
            return Err(too_many());
        }
        match encoding {
            Encoding::Protobuf => {
                Ok(Self { request: Message::decode(body).map_err(invalid)?, ..Self::default() })
            }
            Encoding::Json => json::decode(body),
        }
    }

    fn reject(&mut self, cause: impl ToString) {
        self.rejected += 1;
        self.cause.get_or_insert_with(|| cause.to_string());
    }

    /// Takes the spans that are not valid out of the request, and returns what the others say.
    pub fn keep_valid(&mut self) -> Vec<SpanFacts> {
        let (mut request, mut kept) = (std::mem::take(&mut self.request), Vec::new());
        for group in &mut request.resource_spans {
            let resource = values::to_map(group.resource.as_ref().map_or(&[], |it| &it.attributes));
            for scope in &mut group.scope_spans {
                scope.spans.retain(|span| {
                    facts(span, &resource)
                        .map(|it| kept.push(it))
                        .map_err(|it| self.reject(it))
                        .is_ok()
                });
            }
        }
        self.request = request;
        kept
    }

    pub fn answer(&self, encoding: Encoding) -> Vec<u8> {
        let partial = |cause: &String| ExportTracePartialSuccess {
            rejected_spans: self.rejected as i64,
            error_message: cause.clone(),
        };
        match (self.cause.as_ref().map(partial), encoding) {
            (None, Encoding::Json) => b"{}".into(),
            (partial_success, _) => {
                encoding.encode(&ExportTraceServiceResponse { partial_success })
            }
        }
    }
}

fn facts(span: &Span, resource: &Map<String, Value>) -> Result<SpanFacts, &'static str> {
    const TOO_LONG: &str = "a span's session, service, model, agent or tool is over 512 bytes";
    let is_id = |id: &[u8], bytes| id.len() == bytes && id.iter().any(|&byte| byte != 0);
    if !is_id(&span.trace_id, 16) || !is_id(&span.span_id, 8) {
        return Err("a span needs a trace id of 16 bytes and a span id of 8, neither all zero");
    }
    let [service, session] = ["service.name", "session.id"].map(|key| resource.get(key)?.as_str());
    if [service, session].into_iter().flatten().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(TOO_LONG);
    }
    let mut attributes = values::to_map(&span.attributes);
    session.into_iter().for_each(|id| _ = attributes.entry("session.id").or_insert(id.into()));
    let failure = span.status.as_ref().filter(|status| status.code() == SpanStatus::Error);
    let parent = Some(&span.parent_span_id[..]).filter(|id| is_id(id, 8));
    let mut facts = SpanFacts::from(RawSpan {
        trace_id: hex(&span.trace_id),
        id: hex(&span.span_id),
        parent_id: parent.map(hex).unwrap_or_default(),
        name: span.name.clone(),
        service: service.unwrap_or_default().into(),
        start_ms: (span.start_time_unix_nano / NANOS_PER_MS) as i64,
        end_ms: (span.end_time_unix_nano / NANOS_PER_MS) as i64,
        error: failure.map(|status| status.message.clone()),
        attributes,
    });
    let longest =
        facts.names().map(|name| name.len()).max().max(facts.session.as_ref().map(String::len));
    if longest > Some(MAX_NAME_BYTES) { Err(TOO_LONG) } else { Ok(facts) }
}

fn hex(id: &[u8]) -> String {
    let digits = id.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

fn invalid(cause: impl std::fmt::Display) -> Refusal {
    let cause = trialgate_records::shorten(&cause.to_string(), 200).into_owned();
    Error::input(format!("the body is not an OTLP trace export: {cause}"))
        .help("check that the content type matches the encoding")
        .into()
}

fn too_many() -> Refusal {
    let error = Error::input("the request has too many spans or attributes");
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, error.help("send smaller batches"))
}

/// The `google.rpc.Status` that a protobuf client expects with a failure.
pub(crate) fn status(error: &Error) -> Vec<u8> {
    const MESSAGE: u32 = 2;
    let mut bytes = Vec::new();
    prost::encoding::string::encode(MESSAGE, &error.to_string(), &mut bytes);
    bytes
}
