//! One thing that happened in a session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::pattern::{number, pattern};
use crate::{Content, Exchange, Part};

/// One thing that happened in a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// The version of this shape: 0.
    #[schemars(range(max = 0))]
    pub v: u8,
    /// A hash of the record it came from, the same at every reading. An `llm.call` with a message
    /// id has the same id in every session that holds a copy of it.
    pub id: String,
    /// Its session.
    pub session_id: String,
    /// Milliseconds since 1970; 0 if the source has no times.
    pub ts: i64,
    /// Its `kind` and `payload`.
    #[serde(flatten)]
    pub body: Body,
    /// The turn, which each prompt begins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<String>,
    /// The subagent that did it, if that has no session of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent_id: Option<String>,
    /// The program that did it, if not the session's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The model that was called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How long it took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// What an `llm.call` took. On `session.end`, the totals that the agent itself reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The kind of an event, with what is known of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "payload")]
pub enum Body {
    /// The session began.
    #[serde(rename = "session.start")]
    SessionStart {},
    /// The agent said that the session was over.
    #[serde(rename = "session.end")]
    SessionEnd {},
    /// A prompt.
    #[serde(rename = "user.message")]
    UserMessage(Message),
    /// A reply.
    #[serde(rename = "assistant.message")]
    AssistantMessage(Message),
    /// One request to a model.
    #[serde(rename = "llm.call")]
    LlmCall(LlmCall),
    /// A request and its answer, as the proxy saw them.
    #[serde(rename = "llm.exchange")]
    Exchange(Box<Exchange>),
    /// A piece of the requests that the proxy saw.
    #[serde(rename = "llm.part")]
    Part(Part),
    /// A tool was called.
    #[serde(rename = "tool.start")]
    ToolStart(ToolStart),
    /// A tool answered.
    #[serde(rename = "tool.end")]
    ToolEnd(ToolEnd),
    /// A file was written or deleted.
    #[serde(rename = "file.change")]
    FileChange(FileChange),
    /// A test runner gave its summary.
    #[serde(rename = "test.result")]
    TestResult(TestResult),
    /// The agent handed back to the user.
    #[serde(rename = "turn.end")]
    TurnEnd {},
    /// Work was handed to a subagent.
    #[serde(rename = "subagent.start")]
    SubagentStart(Subagent),
    /// A subagent handed back.
    #[serde(rename = "subagent.end")]
    SubagentEnd(Subagent),
    /// The history was replaced by a summary.
    #[serde(rename = "context.compact")]
    Compact(Compact),
    /// Something the agent's program noted.
    #[serde(rename = "notification")]
    Notification(Notification),
    /// A span that is no model call, tool call or agent.
    #[serde(rename = "span")]
    Span(Span),
    /// A request to a model failed.
    #[serde(rename = "error")]
    Error(ModelError),
}

impl Body {
    /// The `kind`, as JSON spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::SessionStart {} => "session.start",
            Self::SessionEnd {} => "session.end",
            Self::UserMessage(_) => "user.message",
            Self::AssistantMessage(_) => "assistant.message",
            Self::LlmCall(_) => "llm.call",
            Self::Exchange(_) => "llm.exchange",
            Self::Part(_) => "llm.part",
            Self::ToolStart(_) => "tool.start",
            Self::ToolEnd(_) => "tool.end",
            Self::FileChange(_) => "file.change",
            Self::TestResult(_) => "test.result",
            Self::TurnEnd {} => "turn.end",
            Self::SubagentStart(_) => "subagent.start",
            Self::SubagentEnd(_) => "subagent.end",
            Self::Compact(_) => "context.compact",
            Self::Notification(_) => "notification",
            Self::Span(_) => "span",
            Self::Error(_) => "error",
        }
    }
}

impl Event {
    /// Shows `visit` every text and document that a person, model or tool wrote.
    pub fn visit_content(&mut self, visit: &mut impl FnMut(Content<'_>)) {
        let mut text = |text: &mut String| visit(Content::Text(text));
        match &mut self.body {
            Body::UserMessage(it) | Body::AssistantMessage(it) => text(&mut it.text),
            Body::ToolStart(it) => visit(Content::Json(&mut it.input)),
            Body::Exchange(it) => it.visit_content(visit),
            Body::Part(it) => visit(Content::Json(&mut it.content)),
            Body::ToolEnd(it) => text(&mut it.output),
            Body::FileChange(it) => {
                [&mut it.path, &mut it.added, &mut it.removed].into_iter().for_each(text);
            }
            Body::SubagentStart(it) | Body::SubagentEnd(it) => {
                it.description.iter_mut().for_each(text);
            }
            Body::Notification(Notification::Command { text: it })
            | Body::Notification(Notification::Skill { path: it })
            | Body::Span(Span { name: it, .. })
            | Body::Error(ModelError { message: it, .. }) => text(it),
            Body::SessionStart {}
            | Body::SessionEnd {}
            | Body::LlmCall(_)
            | Body::TestResult(_)
            | Body::TurnEnd {}
            | Body::Compact(_)
            | Body::Notification(_) => {}
        }
    }
}

/// Tokens and their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Prompt tokens that were neither read from nor written to a cache.
    pub input_tokens: u64,
    /// Reply tokens, reasoning included.
    pub output_tokens: u64,
    /// Prompt tokens read from a cache.
    pub cache_read_tokens: u64,
    /// Prompt tokens written to a cache.
    pub cache_write_tokens: u64,
    /// The part of `cache_write_tokens` that is kept for an hour.
    pub cache_write_1h_tokens: u64,
    /// US dollars. Absent means unknown, not free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// Whether the cost is tokens times a listed price, rather than reported.
    pub cost_estimated: bool,
}

impl Usage {
    /// The whole prompt, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_read_tokens)
            .saturating_add(self.cache_write_tokens)
    }

    /// The prompt and the reply.
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output_tokens)
    }
}

impl From<Usage> for trialgate_records::Usage {
    fn from(usage: Usage) -> Self {
        let for_an_hour = usage.cache_write_1h_tokens.min(usage.cache_write_tokens);
        Self {
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            cache_read_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens - for_an_hour,
            cache_write_1h_tokens: for_an_hour,
        }
    }
}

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
