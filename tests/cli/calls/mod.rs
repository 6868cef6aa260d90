//! `proxy`, `show SESSION#N`, `diff-calls` and `replay`, in front of scripted servers.

mod diff;
mod fork;
mod guards;
mod proxy;
mod run;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::listening::Listening;
use crate::support::server::{Reply, Server};

const KEY: &str = "plain-looking-credential";
const MODEL: &str = "claude-sonnet-4-5";

/// A running `trialgate proxy`, which is killed when dropped.
struct Proxy {
    child: Listening,
    address: String,
    /// The session of the calls that name none.
    session: String,
}

impl Proxy {
    fn start(project: &Project, upstream: &str, flags: &str) -> Self {
        let (child, address, announced) =
            Listening::start(project, &format!("proxy --upstream {upstream} {flags}"));
        Self { child, address, session: announced["session"].as_str().unwrap().into() }
    }

    /// Sends a request's head and `body`. HTTP/1.0 has no chunks, and ends with the connection.
    fn open(&self, path: &str, headers: &[&str], body: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let usual = [format!("host: {}", self.address), format!("content-length: {}", body.len())];
        let is_given =
            |line: &str| headers.iter().any(|it| it.split(':').next() == line.split(':').next());
        let usual = usual.iter().map(String::as_str).filter(|line| !is_given(line));
        let head: String =
            usual.chain(headers.iter().copied()).flat_map(|it| [it, "\r\n"]).collect();
        stream
            .write_all(&[format!("POST {path} HTTP/1.0\r\n{head}\r\n").as_bytes(), body].concat())
            .unwrap();
        stream
    }

    fn post(&self, path: &str, headers: &[&str], body: &Value) -> (u16, String) {
        answer(self.open(path, headers, body.to_string().as_bytes()))
    }

    /// A call of Anthropic's API, in session `s`.
    #[track_caller]
    fn call(&self, body: &Value) {
        let key = format!("x-api-key: {KEY}");
        let headers = ["x-trialgate-session: s", "anthropic-beta: some-feature", &key];
        assert_eq!(self.post("/v1/messages", &headers, body).0, 200);
    }
}

/// The status and the body.
fn answer(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.into())
}

/// A project whose commands reach `server`, whichever API they speak.
fn project_for(server: &Server) -> Project {
    Project::new()
        .with_variable("ANTHROPIC_BASE_URL", &server.url)
        .with_variable("OPENAI_BASE_URL", &format!("{}/v1", server.url))
}

fn request(system: &str, messages: &[Value]) -> Value {
    let tool = json!({ "name": "Bash", "description": "Runs a command.", "input_schema": { "type": "object" } });
    json!({ "model": MODEL, "max_tokens": 100, "system": system, "tools": [tool], "messages": messages })
}

fn user(content: impl Into<Value>) -> Value {
    json!({ "role": "user", "content": content.into() })
}

fn assistant(block: Value) -> Value {
    json!({ "role": "assistant", "content": [block] })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn tool_use(id: &str, name: &str, input: Value) -> Value {
    json!({ "type": "tool_use", "id": id, "name": name, "input": input })
}

fn tool_result(id: &str, output: &str) -> Value {
    user(json!([{ "type": "tool_result", "tool_use_id": id, "content": output }]))
}

fn message_id(number: usize) -> String {
    format!("msg_{number:020}")
}

/// Anthropic's answer to the request with this number: 10 tokens in, 5 out, and these of the cache.
fn message(number: usize, block: Value, (read, written): (u64, u64)) -> Reply {
    let usage = json!({ "input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": read, "cache_creation_input_tokens": written });
    Reply::new(
        200,
        json!({ "id": message_id(number), "content": [block], "stop_reason": "end_turn", "usage": usage }),
    )
}

fn events(events: &[Value]) -> Reply {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Reply { headers: vec![("content-type", "text/event-stream".into())], ..Reply::new(200, body) }
}

/// Writes Claude Code's transcript of session `s`, in which the replies are numbered from 0.
fn write_transcript(project: &Project, cwd: &str, time: &str, messages: &[Value]) {
    let mut replies = 0..;
    let line = |(message, nth): (&Value, usize)| {
        let mut message = message.clone();
        if message["role"] == "assistant" {
            (message["id"], message["model"]) =
                (message_id(replies.next().unwrap()).into(), MODEL.into());
            message["usage"] = json!({ "input_tokens": 1000, "output_tokens": 100 });
        }
        json!({
            "type": message["role"], "sessionId": "s", "uuid": format!("u{nth}"), "cwd": cwd,
            "timestamp": format!("{time}:{nth:02}Z"), "message": message,
        })
    };
    project.lines(".claude/projects/shop/s.jsonl", messages.iter().zip(0..).map(line));
}
