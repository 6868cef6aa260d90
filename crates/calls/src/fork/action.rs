//! What a model did next, and whether it does so again.

use serde::Serialize;
use serde_json::{Map, Value, json};
use trialgate_providers::Stop;
use trialgate_records::named_enum;
use trialgate_trace::Answer;

named_enum! {
    /// How a new action compares with the recorded one.
    pub enum Likeness {
        /// The recorded action recurred.
        Same = "same",
        /// It did not.
        Different = "different",
        /// No whole answer came.
        Unknown = "unknown",
    }
}

/// What a model did next.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// It called a tool.
    Call {
        /// The tool.
        tool: String,
        /// Its arguments, less any `description`, which is the model's own remark on the call.
        input: Map<String, Value>,
    },
    /// It had tools, and called none. Stopping is the action, whatever the words.
    Stop {
        /// What it said.
        text: String,
    },
    /// It had no tools, so its words are the action.
    Reply {
        /// What it said.
        text: String,
    },
}

impl Action {
    /// The tool call at `place` in `reply`, else its first, else the reply itself.
    pub(super) fn of(reply: &Answer, place: Option<usize>, has_tools: bool) -> Self {
        let text = reply.text.clone();
        match reply.tool_calls.get(place.unwrap_or(0)) {
            Some(call) => {
                let mut input = call.input.as_object().cloned().unwrap_or_default();
                if input.len() > 1 {
                    input.shift_remove("description");
                }
                Self::Call { tool: call.tool.clone(), input }
            }
            None if has_tools => Self::Stop { text },
            None => Self::Reply { text },
        }
    }

    /// Whether it recurs in `reply`.
    pub fn likeness(&self, reply: &Answer) -> Likeness {
        let calls = &reply.tool_calls;
        let recurs = match self {
            Self::Call { tool, input } => calls.iter().any(|call| {
                call.tool == *tool && input.iter().all(|(key, it)| call.input.get(key) == Some(it))
            }),
            Self::Stop { .. } => calls.is_empty() && reply.stop != Stop::CutOff,
            Self::Reply { text } => {
                calls.is_empty() && text.split_whitespace().eq(reply.text.split_whitespace())
            }
        };
        match recurs {
            true => Likeness::Same,
            false if reply.stop == Stop::CutOff => Likeness::Unknown,
            false => Likeness::Different,
        }
    }

    /// The `next-action` grader's rule that fails wherever [`likeness`](Self::likeness) is `same`.
    pub(super) fn rule_against(&self) -> Value {
        match self {
            Self::Call { tool, input } => {
                // The grader reads `<5` as a bound and `~x` as a part of the text.
                let literal = |(key, value): (&String, &Value)| match value.as_str() {
                    Some(text) if text.starts_with(['<', '>', '~']) => {
                        (key.clone(), format!("~{text}").into())
                    }
                    _ => (key.clone(), value.clone()),
                };
                let args: Map<_, _> = input.iter().map(literal).collect();
                json!({ "must_not": [{ "tool": tool, "args": args }] })
            }
            Self::Stop { .. } => json!({ "must_not_reply": true }),
            Self::Reply { text } => json!({ "must_not_reply": text }),
        }
    }
}
