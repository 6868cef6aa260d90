//! Sends a bounded load of agents' spans to a receiver on loopback. See `benches/serve.sh`.
//!
//! Usage: `otlp_load REQUESTS [PORT FIRST]`. With no port, the requests are only decoded. It prints
//! spans a second. Requests are numbered from `FIRST`, and no two share a span.

use std::time::Instant;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use trialgate_providers::Endpoint;

/// About the SDKs' usual batch.
const SPANS: u64 = 500;
const SPANS_PER_SESSION: u64 = 50;
const CLIENTS: usize = 8;

fn pair(key: &str, value: Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}

fn text(key: &str, value: impl Into<String>) -> KeyValue {
    pair(key, Value::StringValue(value.into()))
}

/// A session is an agent's span around model calls and tool calls, in turn.
fn span(number: u64) -> Span {
    let (session, step) = (number / SPANS_PER_SESSION + 1, number % SPANS_PER_SESSION);
    let said = |role, words: String| {
        format!(r#"[{{"role":"{role}","parts":[{{"type":"text","content":"{words}"}}]}}]"#)
    };
    let (name, mut attributes) = match step {
        0 => ("invoke_agent", vec![text("gen_ai.agent.name", "support")]),
        _ if step % 2 == 1 => {
            let attributes = vec![
                text("gen_ai.provider.name", "openai"),
                text("gen_ai.request.model", "gpt-4o"),
                pair("gen_ai.usage.input_tokens", Value::IntValue(1000)),
                pair("gen_ai.usage.output_tokens", Value::IntValue(50)),
                text("gen_ai.input.messages", said("user", format!("Where is order {session}?"))),
                text(
                    "gen_ai.output.messages",
                    said("assistant", format!("Looking up parcel {number}.")),
                ),
            ];
            ("chat", attributes)
        }
        _ => {
            let attributes = vec![
                text("gen_ai.tool.name", "find_parcel"),
                text("gen_ai.tool.call.arguments", format!(r#"{{"parcel":{number}}}"#)),
                text("gen_ai.tool.call.result", format!("Parcel {number} left the depot at noon.")),
            ];
            ("execute_tool", attributes)
        }
    };
    attributes.push(text("gen_ai.operation.name", name));
    attributes.push(text("gen_ai.conversation.id", format!("session-{session}")));
    let start = (1_780_000_000_000 + number * 10) * 1_000_000;
    Span {
        trace_id: u128::from(session).to_be_bytes().into(),
        span_id: (number + 1).to_be_bytes().into(),
        parent_span_id: if step == 0 {
            Vec::new()
        } else {
            (number - step + 1).to_be_bytes().into()
        },
        name: name.into(),
        start_time_unix_nano: start,
        end_time_unix_nano: start + 9_000_000,
        attributes,
        ..Span::default()
    }
}

fn request(number: u64) -> Vec<u8> {
    let spans = (number * SPANS..(number + 1) * SPANS).map(span).collect();
    let attributes = vec![text("service.name", "support")];
    let group = ResourceSpans {
        resource: Some(Resource { attributes, ..Resource::default() }),
        scope_spans: vec![ScopeSpans { spans, ..ScopeSpans::default() }],
        ..ResourceSpans::default()
    };
    ExportTraceServiceRequest { resource_spans: vec![group] }.encode_to_vec()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let numbers = std::env::args().skip(1).map(|it| it.parse()).collect::<Result<Vec<u64>, _>>()?;
    let (count, port, first) = match numbers[..] {
        [count] => (count, None, 0),
        [count, port, first] => (count, Some(port), first),
        _ => return Err("usage: otlp_load REQUESTS [PORT FIRST]".into()),
    };
    let bodies: Vec<_> = (first..first + count).map(request).collect();
    let started = Instant::now();
    if let Some(port) = port {
        let media = ("content-type".into(), "application/x-protobuf".into());
        let endpoint = Endpoint::new(&format!("http://127.0.0.1:{port}/v1/traces"), [media])?;
        let send = async |client| {
            for body in bodies.iter().skip(client).step_by(CLIENTS) {
                endpoint.post(body.clone()).await?;
            }
            Ok::<_, trialgate_records::Fault>(())
        };
        futures_util::future::try_join_all((0..CLIENTS).map(send)).await?;
    } else {
        std::thread::scope(|threads| {
            for half in bodies.chunks(bodies.len().div_ceil(2).max(1)) {
                let decode = |body: &Vec<u8>| ExportTraceServiceRequest::decode(&body[..]);
                threads
                    .spawn(move || half.iter().for_each(|it| _ = std::hint::black_box(decode(it))));
            }
        });
    }
    println!("{:.0}", (count * SPANS) as f64 / started.elapsed().as_secs_f64());
    Ok(())
}
