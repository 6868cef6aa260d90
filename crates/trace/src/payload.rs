//! What is known of each kind of event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pattern::{number, pattern};

/// A prompt or a reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Its words.
    pub text: String,
}

/// One request to a model. The event has its model and usage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LlmCall {
    /// The provider's id for the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    /// Why the reply ended, in the provider's word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// The wait for the first token of a streamed reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft_ms: Option<u64>,
    /// What it was for, if it is no turn of the agent: `shell-simulator` or `mcp-sampling`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// The part of its output tokens that was reasoning, if the source says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}

impl LlmCall {
    pub(crate) fn is_refusal(&self) -> bool {
        let reason = self.stop_reason.as_deref().unwrap_or_default();
        ["refusal", "content_filter", "safety"].iter().any(|it| reason.eq_ignore_ascii_case(it))
    }
}

/// A call of a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolStart {
    /// Its name; `mcp__server__name` for an MCP tool.
    pub tool: String,
    /// Pairs it with its `tool.end`.
    #[serde(default)]
    pub call_id: String,
    /// Its arguments.
    #[serde(default)]
    pub input: Value,
}

/// A tool's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolEnd {
    /// Its name.
    pub tool: String,
    /// Pairs it with its `tool.start`.
    pub call_id: String,
    /// What it said.
    pub output: String,
    /// Whether it succeeded, if the source says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ok: Option<bool>,
    /// A shell command's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Whether the user stopped or declined it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// The size of an output that was cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_bytes: Option<u64>,
    /// The size of what the model got of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivered_bytes: Option<u64>,
    /// How it was cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<Box<Cut>>,
}

/// How a tool's output was cut to fit a cap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cut {
    /// `structure` or `prefix`.
    pub mode: String,
    /// Whether the whole output was JSON.
    pub was_json: bool,
    /// Whether what the model got is JSON.
    pub valid_json: bool,
    /// How many of the output's top-level keys the model got.
    pub keys_delivered: u64,
}

/// A change to one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileChange {
    /// The file.
    pub path: String,
    /// What was done to it.
    pub op: FileOp,
    /// The tool call that did it.
    pub call_id: String,
    /// The lines put in.
    pub added: String,
    /// The lines taken out.
    pub removed: String,
}

/// What was done to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileOp {
    /// It is new.
    Create,
    /// It was changed.
    #[default]
    Edit,
    /// It was removed.
    Delete,
}

/// A test runner's summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TestResult {
    /// The tool call that ran it.
    pub call_id: String,
    /// Whose summary it is, such as `pytest`.
    pub runner: String,
    /// Tests that passed; packages, for Go without `-v`.
    pub passed: u64,
    /// Tests that failed or could not run.
    pub failed: u64,
    /// Tests left out.
    pub skipped: u64,
}

/// Work handed to a subagent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subagent {
    /// The tool call or span that started it.
    pub call_id: String,
    /// What it was for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A compaction of the history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Compact {
    /// Whether the user asked for it.
    pub manual: bool,
    /// The context's size before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_before: Option<u64>,
}

/// Something the agent's program noted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type")]
pub enum Notification {
    /// A hook added text to the context.
    #[serde(rename = "hook.context")]
    HookContext {
        /// When the hook ran, such as `SessionStart`.
        hook_event: String,
        /// `plugin:<name>`, `plugin`, `settings` or `unknown`.
        hook_source: String,
        /// The text's length.
        chars: u64,
        /// A quarter of that.
        tokens: u64,
    },
    /// The user ran a command that is no prompt, such as `/model`.
    #[serde(rename = "command")]
    Command {
        /// The command and its arguments.
        text: String,
    },
    /// A skill's instructions were loaded.
    #[serde(rename = "skill")]
    Skill {
        /// Its folder.
        path: String,
    },
    /// The program fell back to another model.
    #[serde(rename = "model.fallback")]
    ModelFallback {
        /// Whether a refusal caused it.
        refusal: bool,
    },
    /// The user stopped the agent.
    #[serde(rename = "interrupt")]
    Interrupt,
}

/// A span of no other kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Span {
    /// Its name.
    pub name: String,
    /// Whether its status is an error.
    pub failed: bool,
}

/// A failed request to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelError {
    /// What the provider said.
    pub message: String,
    /// The HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The wait before the next try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_ms: Option<u64>,
    /// Whether it was the last try allowed.
    pub exhausted: bool,
}

impl ModelError {
    /// An error of which only the message is known, which may state the status.
    pub(crate) fn saying(message: String) -> Self {
        let stated =
            pattern!(r"(?i)(?:error|status|code|http):? ([45]\d\d)\b").captures(message.as_bytes());
        let status = stated.and_then(|groups| number(&groups, 1));
        Self {
            status,
            exhausted: message.contains("exceeded retry limit"),
            message,
            retry_ms: None,
        }
    }
}
