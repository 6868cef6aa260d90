//! What a tap keeps of one call, to a CLI or to an MCP server.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_records::named_enum;
use trialgate_redact::{Redactor, excerpt};

const MAX_ARGS_BYTES: usize = 4 << 10;
const MAX_ERROR_CHARS: usize = 2 << 10;

named_enum! {
    /// What a call says about the agent's use of the target.
    pub enum Class {
        /// Housekeeping: `--version`, a handshake, a list, a notification, a server's request.
        Meta = "meta",
        /// A look at the documentation.
        Help = "help",
        /// A call that the target could not accept as it was written.
        Invalid = "invalid",
        /// A well-formed call that did not succeed.
        Failed = "failed",
        /// A call that succeeded.
        Ok = "ok",
    }
}

impl Class {
    /// Whether the call was invalid or failed.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Invalid | Self::Failed)
    }
}

named_enum! {
    /// Why a call was [`Class::Invalid`].
    pub enum InvalidKind {
        /// A usage exit code or message.
        Usage = "usage",
        /// No such tool, method or program.
        UnknownTool = "unknown_tool",
        /// The arguments do not fit the tool's `inputSchema`.
        SchemaViolation = "schema_violation",
        /// The server refused the request or its arguments.
        Refused = "refused",
    }
}

named_enum! {
    /// How an MCP call ended.
    pub enum Ending {
        /// A result. Notifications end so too.
        Result = "result",
        /// A result with `isError`.
        ToolError = "tool_error",
        /// A JSON-RPC error.
        ProtocolError = "protocol_error",
        /// The server exited, or the connection broke, before the answer.
        Lost = "lost",
        /// The caller gave up before the answer.
        Cancelled = "cancelled",
    }
}

/// One call through a tap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TapRecord {
    /// When it began, in milliseconds since the epoch.
    pub started_at: i64,
    /// How long the target took.
    pub duration_ms: f64,
    /// What it says about the agent.
    pub class: Class,
    /// Why it was invalid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub invalid_kind: Option<InvalidKind>,
    /// A CLI's subcommand words; an MCP tool's name, or the method of any other message.
    pub tool: String,
    /// The arguments by name. The log redacts them.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub args: Value,
    /// The size of what was sent.
    pub input_bytes: u64,
    /// The size of what came back.
    pub output_bytes: u64,
    /// A CLI's stderr, or an MCP error's text. The log redacts it, and keeps 2,048 characters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What only one kind of target has.
    #[serde(flatten)]
    pub exchange: Exchange,
}

/// The part of a [`TapRecord`] that depends on the kind of target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Exchange {
    /// A run of a program.
    Cli(CliCall),
    /// A request or a notification.
    Mcp(McpCall),
}

/// A run of a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CliCall {
    /// The arguments after the program's name. The log redacts them.
    pub argv: Vec<String>,
    /// The exit code; `None` if it was killed.
    pub exit_code: Option<i32>,
}

/// An MCP request or notification. A call that takes several requests is one of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpCall {
    /// The JSON-RPC method.
    pub method: String,
    /// How it ended.
    pub ending: Ending,
    /// The code of a protocol error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_code: Option<i64>,
    /// How the arguments miss the tool's `inputSchema`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schema_violations: Vec<String>,
    /// How many progress notifications it drew.
    #[serde(default)]
    pub progress: u32,
    /// Whether the server ran it as a task.
    #[serde(default)]
    pub task: bool,
}

impl TapRecord {
    /// The record as it may be logged. Redacting comes first: half a secret is not recognised.
    pub(crate) fn redacted(mut self, redactor: &Redactor) -> Self {
        let redact = |text: &mut String| *text = redactor.redact(text).into_owned();
        let redact_and_cut = |text: &mut String| {
            *text = excerpt(&redactor.redact(text), MAX_ERROR_CHARS).into_owned();
        };
        redact(&mut self.tool);
        redactor.redact_json(&mut self.args);
        self.error.iter_mut().for_each(redact_and_cut);
        match &mut self.exchange {
            Exchange::Cli(call) => call.argv.iter_mut().for_each(redact),
            Exchange::Mcp(call) => call.schema_violations.iter_mut().for_each(redact_and_cut),
        }
        self
    }

    /// A logged record with its arguments cut to 4 KB, to store once it has been checked.
    #[must_use]
    pub fn shortened(mut self) -> Self {
        fit(&mut self.args);
        if let Exchange::Cli(call) = &mut self.exchange {
            call.argv.iter_mut().for_each(|arg| *arg = excerpt(arg, MAX_ERROR_CHARS).into_owned());
        }
        self
    }
}

/// Shortens the longest parts of `args` until it fits.
fn fit(args: &mut Value) {
    let mut limit = MAX_ARGS_BYTES;
    while args.to_string().len() > MAX_ARGS_BYTES {
        if limit == 0 {
            *args = Value::from("…");
        }
        limit /= 2;
        shorten(args, limit);
    }
}

fn shorten(value: &mut Value, limit: usize) {
    match value {
        Value::String(text) => *text = trialgate_records::shorten(text, limit).into_owned(),
        Value::Array(items) => {
            items.truncate(limit / 4);
            items.iter_mut().for_each(|item| shorten(item, limit));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, limit)),
        _ => {}
    }
}
