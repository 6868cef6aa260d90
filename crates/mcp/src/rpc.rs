//! JSON-RPC messages as plain JSON, and their framing as lines.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use trialgate_records::{Fault, pattern};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
/// What the official SDKs report when a connection closes under a request.
const CONNECTION_CLOSED: i64 = -32000;

const MAX_LINE_BYTES: usize = trialgate_exec::MAX_OUTPUT_BYTES;
const FAULT_KEY: &str = "trialgate/fault";

/// The method of a request or a notification.
pub fn method(message: &Value) -> Option<&str> {
    message["method"].as_str()
}

/// A message's id as a key. Some servers echo `7` as `"7"`, so the two are one.
pub fn key(id: &Value) -> Option<String> {
    (!id.is_null()).then(|| trialgate_records::text_of(id).into_owned())
}

pub fn error(id: &Value, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

/// The answer that stands in for one that will never come.
pub fn lost(id: &Value, fault: &Fault) -> Value {
    let mut answer = error(id, CONNECTION_CLOSED, &fault.message);
    answer["error"]["data"] = json!({ FAULT_KEY: fault });
    answer
}

/// The fault in the `data` of an answer that [`lost`] made.
pub fn fault_in(data: &Value) -> Option<Fault> {
    serde_json::from_value(data.get(FAULT_KEY)?.clone()).ok()
}

/// The id of the task that `result` starts, in either version of the protocol.
pub fn task_made(result: &Value) -> Option<&str> {
    let task = if result["resultType"] == "task" { result } else { &result["task"] };
    task["taskId"].as_str()
}

/// The messages in `text`, which may be a batch.
pub fn parse(text: &str) -> serde_json::Result<Vec<Value>> {
    let parsed = serde_json::from_str(text).or_else(|_| {
        // JavaScript writes half of a surrogate pair when it cuts a string inside an emoji.
        let escape = pattern!(
            r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})"
        );
        serde_json::from_str(&escape.replace_all(text, |found: &regex::Captures| {
            if found.get(1).is_some() { "\u{fffd}".to_owned() } else { found[0].to_owned() }
        }))
    })?;
    let mut messages = match parsed {
        Value::Array(batch) => batch,
        one => vec![one],
    };
    messages.retain(|message| method(message).is_some() || message.get("id").is_some());
    Ok(messages)
}

/// The next line, or `None` at the end.
pub async fn read_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    match reader.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? {
        0 => Ok(None),
        1..=MAX_LINE_BYTES => Ok(Some(String::from_utf8_lossy(&line).into_owned())),
        _ => Err(io::Error::other(format!("it is over {} MiB", MAX_LINE_BYTES >> 20))),
    }
}

/// Writes each message as a line, and closes `writer` when there are no more.
pub async fn write_lines(
    mut messages: UnboundedReceiver<Value>,
    mut writer: impl AsyncWrite + Unpin,
) {
    while let Some(message) = messages.recv().await {
        let mut line = message.to_string();
        line.push('\n');
        // That the other side has gone is found out by reading.
        let _ = writer.write_all(line.as_bytes()).await;
    }
}
