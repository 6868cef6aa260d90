//! `serve` and sinks, driven over loopback by clients and collectors that are written here.

mod forward;
mod limits;
mod results;
mod sdk;
mod sinks;
mod spans;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::listening::Listening;
use crate::support::{Project, Ran, signal};

/// A running `trialgate serve`, which is killed when dropped.
struct Serving {
    child: Listening,
    /// `127.0.0.1:PORT`.
    address: String,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Serving {
    fn start(project: &Project, flags: &str) -> Self {
        let (child, address, _) = Listening::start(project, &format!("serve {flags}"));
        Self { child, address }
    }

    fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Sends a request's head, which says that a body of `length` follows.
    fn begin(&self, line: &str, headers: &[&str], length: usize) -> std::io::Result<TcpStream> {
        let mut head =
            format!("{line} HTTP/1.1\r\nconnection: close\r\ncontent-length: {length}\r\n");
        let usual = [("host", &*self.address), ("content-type", "application/json")];
        for (name, value) in
            usual.iter().filter(|it| !headers.iter().any(|own| own.starts_with(it.0)))
        {
            head += &format!("{name}: {value}\r\n");
        }
        head.extend(headers.iter().chain(&[""]).map(|header| format!("{header}\r\n")));
        let mut stream = TcpStream::connect(&self.address)?;
        stream.write_all(head.as_bytes()).map(|()| stream)
    }

    fn try_send(&self, line: &str, headers: &[&str], body: &[u8]) -> Option<Answer> {
        let mut stream = self.begin(line, headers, body.len()).ok()?;
        stream.write_all(body).ok()?;
        Answer::read(stream)
    }

    #[track_caller]
    fn send(&self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Answer {
        self.try_send(line, headers, body.as_ref()).expect("an answer")
    }

    #[track_caller]
    fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.send(&format!("POST {path}"), &[], body.to_string())
    }

    #[track_caller]
    fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "")
    }

    /// Exports spans that must all be taken.
    #[track_caller]
    fn export(&self, spans: &[Value]) {
        assert_eq!(self.post("/v1/traces", export(spans)).is(200).json(), json!({}));
    }

    #[track_caller]
    fn metric(&self, name: &str) -> u64 {
        let text = self.get("/metrics").is(200).body;
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("trialgate_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in:\n{text}")).parse().unwrap()
    }

    #[track_caller]
    fn stop(mut self) {
        signal(&self.child, "TERM");
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }
}

impl Answer {
    fn read(mut stream: TcpStream) -> Option<Self> {
        let mut bytes = Vec::new();
        _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n")?;
        Some(Self {
            status: head.split(' ').nth(1)?.parse().ok()?,
            head: head.into(),
            body: body.into(),
        })
    }

    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    fn says(self, part: &str) -> Self {
        assert!(self.body.contains(part) || self.head.contains(part), "no `{part}` in {self:?}");
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

fn pairs(attributes: Value) -> Vec<Value> {
    let pair = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::Number(number) if number.is_f64() => json!({ "doubleValue": number }),
            Value::Number(number) => json!({ "intValue": number.to_string() }),
            text => json!({ "stringValue": text }),
        };
        json!({ "key": key, "value": value })
    };
    attributes.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
}

/// A span that starts `id` seconds into the day. A `parent` of 0 is none.
fn span(trace: u64, id: u64, parent: u64, attributes: Value) -> Value {
    let start = (1_780_000_000 + id) * 1_000_000_000;
    json!({
        "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"), "name": "work",
        "parentSpanId": if parent == 0 { String::new() } else { format!("{parent:016x}") },
        "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + 500_000_000).to_string(),
        "attributes": pairs(attributes),
    })
}

fn agent(trace: u64, id: u64, session: &str) -> Value {
    span(
        trace,
        id,
        0,
        json!({ "gen_ai.operation.name": "invoke_agent", "gen_ai.conversation.id": session }),
    )
}

/// A call with a prompt of 1,000 tokens, of which 600 were read from a cache and 100 written to it,
/// and a reply of 50. It cost 25 cents.
fn chat(trace: u64, id: u64, parent: u64, session: Option<&str>, prompt: &str) -> Value {
    let said = |role, text: &str| json!([{ "role": role, "parts": [{ "type": "text", "content": text }] }]);
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "m", "gen_ai.conversation.id": session,
        "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 50, "gen_ai.usage.cost": 0.25,
        "gen_ai.usage.cache_read.input_tokens": 600, "gen_ai.usage.cache_creation.input_tokens": 100,
        "gen_ai.input.messages": said("user", prompt).to_string(),
        "gen_ai.output.messages": said("assistant", "PRIVATE reply").to_string(),
    });
    span(trace, id, parent, attributes)
}

/// A session in which every text says `PRIVATE`: a call, a failed tool and a failed call.
fn talkative(trace: u64, session: &str) -> Vec<Value> {
    let failed = |mut span: Value| {
        span["status"] = json!({ "code": 2, "message": "PRIVATE error" });
        span["events"] = json!([{ "name": "exception", "attributes": pairs(json!({ "exception.message": "PRIVATE" })) }]);
        span
    };
    let tool = json!({
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "lookup", "my.own.key": "PRIVATE",
        "gen_ai.tool.call.arguments": r#"{"query":"PRIVATE argument"}"#, "gen_ai.tool.call.result": "PRIVATE output",
    });
    let mut task = span(trace, 5, 1, json!({}));
    task["name"] = "Answer the PRIVATE question".into();
    vec![
        agent(trace, 1, session),
        chat(trace, 2, 1, None, "PRIVATE prompt"),
        failed(span(trace, 3, 1, tool)),
        failed(span(trace, 4, 1, json!({ "gen_ai.operation.name": "chat" }))),
        task,
    ]
}

fn export(spans: &[Value]) -> Value {
    let resource = json!({ "attributes": pairs(json!({ "service.name": "shop" })) });
    json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": spans }] }] })
}

/// The spans of an export.
fn spans_in(export: &Value) -> Vec<Value> {
    let list = |parent: &Value, key: &str| parent[key].as_array().cloned().unwrap_or_default();
    let scopes = list(export, "resourceSpans").into_iter().flat_map(|it| list(&it, "scopeSpans"));
    scopes.flat_map(|scope| list(&scope, "spans")).collect()
}

/// The value of an attribute of a span or resource, as text.
fn attribute(holder: &Value, key: &str) -> Option<String> {
    let pair = holder["attributes"].as_array()?.iter().find(|pair| pair["key"] == key)?;
    let value = pair["value"].as_object()?.values().next()?;
    Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
}

/// Every session that `sessions` lists, in the order of their ids.
#[track_caller]
fn sessions(project: &Project) -> Vec<Value> {
    let mut all = project.json("sessions --empty", 0)["sessions"].as_array().unwrap().clone();
    all.sort_by_key(|session| session["id"].to_string());
    all
}

/// A session's calls, its four counts of tokens and its cost.
fn totals(session: &Value) -> [f64; 6] {
    [
        "llm_calls",
        "input_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "output_tokens",
        "cost_usd",
    ]
    .map(|key| session["stats"][key].as_f64().unwrap_or(f64::NAN))
}

/// The [`totals`] of this many [`chat`]s.
fn totals_of(calls: u32) -> [f64; 6] {
    [1.0, 300.0, 600.0, 100.0, 50.0, 0.25].map(|one| one * f64::from(calls))
}

fn configured(settings: &str) -> Project {
    let project = Project::new();
    project.write(".trialgate/config.toml", settings);
    project
}
