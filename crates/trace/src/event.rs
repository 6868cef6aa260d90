//! One thing that happened in a session.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::payload::{
    Compact, FileChange, LlmCall, Message, ModelError, Notification, Span, Subagent, TestResult,
    ToolEnd, ToolStart,
};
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
