//! A model call as the proxy saw it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_providers::{Provider, Stop};

use crate::{Body, Content, Event, ModelError, ToolStart};

/// The `agent` of a session that only the proxy saw, and of the events that [`retell`] gives.
///
/// [`retell`]: crate::retell
pub const PROXY: &str = "proxy";

/// A request to a model, and its answer. The event has its model, usage and duration.
///
/// Each request repeats the ones before, so its bulk is in `llm.part` events that they share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    /// `anthropic`, `openai` or `openai-responses`.
    #[schemars(with = "String")]
    pub api: Provider,
    /// The scheme, host and port that it was sent to.
    pub upstream: String,
    /// The headers that choose a version or features of the API.
    pub headers: BTreeMap<String, String>,
    /// The request's small fields.
    pub settings: Value,
    /// Its large fields, such as `tools`, each with the id of its `llm.part`.
    pub fields: BTreeMap<String, String>,
    /// The id of the `llm.part` of each message.
    pub messages: Vec<String>,
    /// The answer, if a whole one came.
    pub reply: Option<Answer>,
    /// Why none did.
    pub error: Option<ModelError>,
}

/// What a model answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// The provider's id for it.
    pub id: Option<String>,
    /// Its visible text.
    pub text: String,
    /// The tools that it called.
    pub tool_calls: Vec<ToolStart>,
    /// `finished`, `tool_use`, `cut_off`, `refused` or `other`.
    #[schemars(with = "String")]
    pub stop: Stop,
}

/// A message, system prompt or list of tools, as it was sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// Its JSON.
    pub content: Value,
}

impl Exchange {
    pub(crate) fn visit_content(&mut self, visit: &mut impl FnMut(Content<'_>)) {
        visit(Content::Json(&mut self.settings));
        self.error.iter_mut().for_each(|error| visit(Content::Text(&mut error.message)));
        if let Some(Answer { text, tool_calls, .. }) = &mut self.reply {
            visit(Content::Text(text));
            tool_calls.iter_mut().for_each(|call| visit(Content::Json(&mut call.input)));
        }
    }
}

impl Event {
    /// Whether it is an `llm.exchange` or an `llm.part`.
    pub fn is_proxied(&self) -> bool {
        matches!(self.body, Body::Exchange(_) | Body::Part(_))
    }

    /// Whether `replay --step` counts it: a prompt, a reply or a tool call.
    pub fn is_step(&self) -> bool {
        matches!(self.body, Body::UserMessage(_) | Body::AssistantMessage(_) | Body::ToolStart(_))
    }
}
