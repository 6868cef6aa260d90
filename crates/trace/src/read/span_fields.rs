//! What a span says, in the words of OpenTelemetry's GenAI conventions, OpenInference or OpenLLMetry.

use serde_json::Value;

use super::json::{self, text};
use super::span_records::RawSpan;
use crate::Usage;
use crate::span::{Role, SpanFacts};

impl From<RawSpan> for SpanFacts {
    fn from(span: RawSpan) -> Self {
        let (role, owned) = (span.role(), |keys: &[&str]| span.text(keys).map(String::from));
        let mut facts = Self {
            session: owned(&["gen_ai.conversation.id", "session.id"]),
            model: owned(&["gen_ai.response.model", "gen_ai.request.model", "llm.model_name"]),
            agent: owned(&["gen_ai.agent.name"]),
            usage: span.usage(),
            role,
            ..Self::default()
        };
        // A sink's totals repeat calls that may have come in another request.
        if let Some(totals) = span.text(&["trialgate.totals"]) {
            facts.reported = facts.usage.take().filter(|_| totals == "reported");
        }
        if matches!(role, Role::Model | Role::Agent) {
            (facts.prompt, facts.reply) = (span.prompt(), span.reply());
            facts.stop_reason = span.stop_reason();
            let reasoning = span.number(&[
                "gen_ai.usage.reasoning.output_tokens",
                "llm.token_count.completion_details.reasoning",
            ]);
            facts.reasoning_tokens = reasoning.map(|it| it as u64);
            facts.status =
                span.number(&["http.response.status_code", "error.type"]).map(|it| it as u16);
        } else if role == Role::Tool {
            facts.tool = owned(&["gen_ai.tool.name", "tool.name"]).or(Some(span.name.clone()));
            facts.input = span.document(&[
                "gen_ai.tool.call.arguments",
                "gcp.vertex.agent.tool_call_args",
                "input.value",
            ]);
            let result = span.get(&[
                "gen_ai.tool.call.result",
                "gcp.vertex.agent.tool_response",
                "output.value",
            ]);
            facts.reply = result.map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
            facts.has_error_type = span.get(&["error.type"]).is_some();
        }
        let RawSpan { trace_id, id, parent_id, name, service, start_ms, end_ms, error, .. } = span;
        Self { trace_id, id, parent_id, name, service, start_ms, end_ms, error, ..facts }
    }
}

impl RawSpan {
    fn role(&self) -> Role {
        match self.text(&["gen_ai.operation.name", "openinference.span.kind", "llm.request.type"]) {
            Some("chat" | "text_completion" | "completion" | "generate_content" | "LLM") => {
                Role::Model
            }
            Some("execute_tool" | "TOOL") => Role::Tool,
            Some("invoke_agent" | "AGENT") => Role::Agent,
            _ if self.usage().is_some() => Role::Model,
            _ => Role::Other,
        }
    }

    fn usage(&self) -> Option<Usage> {
        let count = |keys: &[&str]| self.number(keys).map(|it| it as u64);
        let prompt = count(&[
            "gen_ai.usage.input_tokens",
            "gen_ai.usage.prompt_tokens",
            "llm.token_count.prompt",
        ]);
        let output = count(&[
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
            "llm.token_count.completion",
        ]);
        prompt.or(output)?;
        let read = count(&[
            "gen_ai.usage.cache_read.input_tokens",
            "gen_ai.usage.cache_read_input_tokens",
            "llm.token_count.prompt_details.cache_read",
        ]);
        let written = count(&[
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
            "llm.token_count.prompt_details.cache_write",
        ]);
        let (prompt, read, written) =
            (prompt.unwrap_or(0), read.unwrap_or(0), written.unwrap_or(0));
        Some(Usage {
            // A prompt smaller than its cached part was counted without it.
            input_tokens: prompt.checked_sub(read.saturating_add(written)).unwrap_or(prompt),
            output_tokens: output.unwrap_or(0),
            cache_read_tokens: read,
            cache_write_tokens: written,
            cache_write_1h_tokens: count(&["trialgate.usage.cache_write_1h_tokens"]).unwrap_or(0),
            cost_usd: self.number(&[
                "trialgate.usage.cost_usd",
                "gen_ai.usage.cost",
                "llm.cost.total",
            ]),
            ..Usage::default()
        })
    }

    fn stop_reason(&self) -> Option<String> {
        let reasons =
            self.document(&["gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"]);
        reasons.get(0).unwrap_or(&reasons).as_str().map(Into::into)
    }

    /// An attribute that may be JSON in a string.
    fn document(&self, keys: &[&str]) -> Value {
        let value = self.get(keys);
        value
            .and_then(|it| json::parse(it.as_str()?))
            .or_else(|| value.cloned())
            .unwrap_or_default()
    }

    fn prompt(&self) -> Option<String> {
        self.last_said("user", "gen_ai.input.messages", ["gen_ai.prompt.", "llm.input_messages."])
    }

    fn reply(&self) -> Option<String> {
        self.last_said(
            "assistant",
            "gen_ai.output.messages",
            ["gen_ai.completion.", "llm.output_messages."],
        )
    }

    /// The last text of `role`, in a list of messages or in numbered attributes.
    fn last_said(&self, role: &str, list: &str, prefixes: [&str; 2]) -> Option<String> {
        let numbered =
            self.attributes.iter().filter(|(_, it)| *it == role).filter_map(|(key, _)| {
                let stem = key.strip_suffix("role")?;
                let number =
                    prefixes.iter().find_map(|it| stem.strip_prefix(it))?.split('.').next()?;
                Some((number.parse::<u32>().ok()?, self.text(&[&format!("{stem}content")])?))
            });
        numbered.max().map(|(_, said)| said.into()).or_else(|| {
            let messages = self.document(&[list]);
            messages.as_array()?.iter().rev().filter(|it| it["role"] == role).find_map(|message| {
                let part = message["parts"]
                    .as_array()
                    .and_then(|all| all.iter().find(|it| it["type"] == "text"));
                Some(text(&part.unwrap_or(message)["content"]).to_owned())
                    .filter(|it| !it.is_empty())
            })
        })
    }
}
