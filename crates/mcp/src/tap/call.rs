//! A call from its first request to its record.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::catalog::Catalog;
use crate::client::text_of_blocks;
use crate::rpc::{self, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND};
use crate::{Class, Ending, Exchange, InvalidKind, McpCall, TapRecord};

/// How the official SDK words its own refusal of arguments, which it sends as a tool's error.
const SDK_REFUSAL: &str = "MCP error -32602";

pub struct Call {
    pub method: String,
    pub tool: String,
    /// `Null` for housekeeping.
    pub args: Value,
    pub progress_token: Option<String>,
    pub progress: u32,
    pub is_task: bool,
    input_bytes: u64,
    started_at: SystemTime,
    started: Instant,
}

impl Call {
    pub fn begin(message: &Value) -> Self {
        let (method, params) = (rpc::method(message).unwrap_or_default(), &message["params"]);
        let arguments =
            || params.get("arguments").filter(|it| !it.is_null()).cloned().unwrap_or(json!({}));
        let (tool, args) = match method {
            "tools/call" => (params["name"].as_str().unwrap_or(method), arguments()),
            "resources/read" => (method, json!({ "uri": params["uri"] })),
            "prompts/get" => (method, json!({ "name": params["name"], "arguments": arguments() })),
            _ => (method, Value::Null),
        };
        Self {
            method: method.to_owned(),
            tool: tool.to_owned(),
            input_bytes: size(if args.is_null() { params } else { &args }),
            args,
            progress_token: rpc::key(&params["_meta"]["progressToken"]),
            progress: 0,
            is_task: false,
            started_at: SystemTime::now(),
            started: Instant::now(),
        }
    }

    pub fn is_meta(&self) -> bool {
        self.args.is_null()
    }

    pub fn calls_tool(&self) -> bool {
        self.method == "tools/call"
    }

    /// The record of a call that got `answer`, which has a `result` or an `error`; or got none.
    pub fn end(self, answer: Option<&Value>, catalog: &Catalog, doc_tools: &[String]) -> TapRecord {
        let duration_ms = self.started.elapsed().as_secs_f64() * 1e3;
        let (ending, error_code, error) = ending(answer);
        let schema_violations =
            if self.calls_tool() { catalog.violations(&self.tool, &self.args) } else { Vec::new() };
        let refused =
            matches!(error_code, Some(INVALID_REQUEST | METHOD_NOT_FOUND | INVALID_PARAMS))
                || error.as_deref().is_some_and(|text| text.starts_with(SDK_REFUSAL));
        let invalid_kind =
            if ending != Ending::Result && self.calls_tool() && catalog.lacks(&self.tool) {
                Some(InvalidKind::UnknownTool)
            } else if !schema_violations.is_empty() {
                Some(InvalidKind::SchemaViolation)
            } else {
                refused.then_some(InvalidKind::Refused)
            };
        let class = match ending {
            _ if self.is_meta() => Class::Meta,
            _ if doc_tools.contains(&self.tool) => Class::Help,
            _ if invalid_kind.is_some() => Class::Invalid,
            Ending::Result => Class::Ok,
            _ => Class::Failed,
        };
        let since_epoch = self.started_at.duration_since(UNIX_EPOCH).unwrap_or_default();
        TapRecord {
            started_at: since_epoch.as_millis() as i64,
            duration_ms,
            class,
            invalid_kind: invalid_kind.filter(|_| class == Class::Invalid),
            tool: self.tool,
            args: self.args,
            input_bytes: self.input_bytes,
            output_bytes: answer.map_or(0, |answer| size(&answer["result"])),
            error,
            exchange: Exchange::Mcp(McpCall {
                method: self.method,
                ending,
                error_code,
                schema_violations,
                progress: self.progress,
                task: self.is_task,
            }),
        }
    }
}

/// How a call ended, with an error's code and text.
fn ending(answer: Option<&Value>) -> (Ending, Option<i64>, Option<String>) {
    let Some(answer) = answer else { return (Ending::Cancelled, None, None) };
    let error = &answer["error"];
    let message = error["message"].as_str().map(str::to_owned);
    match answer.get("result").filter(|_| error.is_null()) {
        Some(result) if result["isError"] == true => {
            (Ending::ToolError, None, Some(text_of_blocks(&result["content"])))
        }
        Some(_) => (Ending::Result, None, None),
        None if rpc::fault_in(&error["data"]).is_some() => (Ending::Lost, None, message),
        None => (Ending::ProtocolError, error["code"].as_i64().or(Some(INTERNAL_ERROR)), message),
    }
}

fn size(value: &Value) -> u64 {
    if value.is_null() { 0 } else { value.to_string().len() as u64 }
}
