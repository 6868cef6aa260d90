//! A request and a reply, in the same shape for every API.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use trialgate_records::{Usage, named_enum};

/// What to ask a model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatRequest {
    /// The system prompt.
    pub system: Option<String>,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<Tool>,
    /// A JSON schema for the reply's text. The vendors enforce it only if every object lists all
    /// its properties as `required` and sets `additionalProperties` to false.
    pub schema: Option<Value>,
}

impl ChatRequest {
    /// A conversation of one user message.
    pub fn new(system: Option<String>, prompt: String) -> Self {
        Self { system, messages: vec![Message::User(prompt)], ..Self::default() }
    }
}

/// The schema of an object with exactly these fields, as [`ChatRequest::schema`] requires it.
pub fn object_schema(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// What the user said.
    User(String),
    /// An earlier reply.
    Assistant {
        /// Its text, which may be empty.
        text: String,
        /// The tools it called.
        tool_calls: Vec<ToolCall>,
    },
    /// What a tool returned.
    ToolResult {
        /// The [`ToolCall::id`] that this answers.
        call_id: String,
        /// The tool's output.
        content: String,
        /// Whether the tool failed. Only Anthropic's API has a place for this.
        is_error: bool,
    },
}

/// A function that the model may call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// The name it is called by.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON schema of its arguments.
    pub parameters: Value,
}

/// A model's call of a [`Tool`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's id for this call.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments; a string of what the model wrote, if that is not JSON.
    pub arguments: Value,
}

impl ToolCall {
    pub(crate) fn parse(id: String, name: String, arguments: String) -> Self {
        let text = if arguments.trim().is_empty() { "{}" } else { &arguments };
        Self { id, name, arguments: serde_json::from_str(text).unwrap_or(Value::String(arguments)) }
    }

    pub(crate) fn arguments_text(&self) -> String {
        self.arguments.as_str().map_or_else(|| self.arguments.to_string(), str::to_owned)
    }
}

named_enum! {
    /// Why a reply ended.
    pub enum Stop {
        /// The model finished its answer.
        Finished = "finished",
        /// The model is waiting for the results of its tool calls.
        ToolUse = "tool_use",
        /// The reply reached a limit, such as `max_tokens`, before its end.
        CutOff = "cut_off",
        /// The model or a content filter declined.
        Refused = "refused",
        /// The provider gave some other reason.
        Other = "other",
    }
}

/// A model's whole answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reply {
    /// The visible text, or the refusal. Reasoning is left out.
    pub text: String,
    /// The tools called, in order.
    pub tool_calls: Vec<ToolCall>,
    /// `None` if the server counted no tokens.
    pub usage: Option<Usage>,
    /// The cost that the server reported, else tokens × price, else unknown.
    pub cost_usd: Option<f64>,
    /// Whether `cost_usd` came from the server.
    pub cost_reported: bool,
    /// Why the reply ended.
    pub stop: Stop,
}
