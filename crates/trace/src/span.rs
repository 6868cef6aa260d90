//! What is kept of a span: all that its session is worked out from.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Content, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Model,
    Tool,
    Agent,
    #[default]
    Other,
}

/// What a [`RawSpan`](crate::RawSpan) says, whichever convention it says it in.
///
/// Its events depend on the rest of its trace, which may come later, so a receiver keeps these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SpanFacts {
    /// Its trace.
    pub trace_id: String,
    /// Its id in that trace.
    pub id: String,
    /// Empty for a root.
    pub parent_id: String,
    /// The session that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Whether a vendor's token was redacted from it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held_token: bool,
    pub(crate) name: String,
    pub(crate) service: String,
    pub(crate) start_ms: i64,
    pub(crate) end_ms: i64,
    pub(crate) role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning_tokens: Option<u64>,
    /// The totals that the agent gave for the whole session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reported: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prompt: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(crate) input: Value,
    /// The model's reply, or the tool's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reply: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<u16>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_error_type: bool,
}

impl SpanFacts {
    /// Shows `visit` every text and document that a person, model or tool wrote.
    pub fn visit_content(&mut self, visit: &mut impl FnMut(Content<'_>)) {
        let texts = [&mut self.prompt, &mut self.reply, &mut self.error].into_iter().flatten();
        texts.chain([&mut self.name]).for_each(|text| visit(Content::Text(text)));
        visit(Content::Json(&mut self.input));
    }

    /// Its other texts, but for ids: the names of its service, model, agent, tool and stop reason.
    pub fn names(&mut self) -> impl Iterator<Item = &mut String> {
        let names = [&mut self.model, &mut self.agent, &mut self.tool, &mut self.stop_reason];
        names.into_iter().flatten().chain([&mut self.service])
    }

    /// The agent's name, without the punctuation that differs between a caller and its callee.
    pub(crate) fn agent_key(&self) -> String {
        self.agent.as_ref().unwrap_or(&self.id).replace(['-', '_', ' '], "")
    }
}
