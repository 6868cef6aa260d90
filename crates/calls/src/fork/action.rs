//! What a model did next, and whether it does so again.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::{Map, Value, json};
use trialgate_providers::Stop;
use trialgate_records::{Error, Result, named_enum};
use trialgate_trace::Answer;

/// What the store has in place of a secret. A new reply has the secret itself.
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[redacted:[\w-]+\]").expect("a valid pattern"));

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
                call.tool == *tool && input.iter().all(|(key, it)| fits(it, call.input.get(key)))
            }),
            Self::Stop { .. } => calls.is_empty() && reply.stop != Stop::CutOff,
            Self::Reply { text } => {
                let [old, new] =
                    [text, &reply.text].map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
                calls.is_empty() && text_fits(&old, &new)
            }
        };
        match recurs {
            true => Likeness::Same,
            false if reply.stop == Stop::CutOff => Likeness::Unknown,
            false => Likeness::Different,
        }
    }

    /// The `next-action` grader's rule that fails wherever [`likeness`](Self::likeness) is `same`.
    pub(super) fn rule_against(&self) -> Result<Value> {
        Ok(match self {
            Self::Call { tool, input } => {
                // The grader reads `<5` as a bound and `~x` as a part of the text.
                let literal = |(key, value): (&String, &Value)| match value.as_str() {
                    _ if MARKER.is_match(&value.to_string()) => {
                        (key.clone(), format!("~{}", longest_kept(value)).into())
                    }
                    Some(text) if text.starts_with(['<', '>', '~']) => {
                        (key.clone(), format!("~{text}").into())
                    }
                    _ => (key.clone(), value.clone()),
                };
                let args: Map<_, _> = input.iter().map(literal).collect();
                json!({ "must_not": [{ "tool": tool, "args": args }] })
            }
            Self::Stop { .. } => json!({ "must_not_reply": true }),
            Self::Reply { text } if MARKER.is_match(text) => {
                let cause = "the recorded reply holds a redacted value, so a case could never fail";
                return Err(
                    Error::input(cause).help("write a case with a `contains` grader instead")
                );
            }
            Self::Reply { text } => json!({ "must_not_reply": text }),
        })
    }
}

/// Whether `new` is what was `recorded`, with anything in place of each redacted value.
pub(crate) fn fits(recorded: &Value, new: Option<&Value>) -> bool {
    match (recorded, new) {
        (Value::String(old), Some(Value::String(new))) => text_fits(old, new),
        (Value::String(old), Some(_)) => MARKER.find(old).is_some_and(|it| it.len() == old.len()),
        (Value::Array(old), Some(Value::Array(new))) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| fits(old, Some(new)))
        }
        (Value::Object(old), Some(Value::Object(new))) => {
            old.len() == new.len() && old.iter().all(|(key, old)| fits(old, new.get(key)))
        }
        _ => Some(recorded) == new,
    }
}

fn text_fits(recorded: &str, new: &str) -> bool {
    let pieces: Vec<_> = MARKER.split(recorded).collect();
    let [first, middle @ .., last] = &pieces[..] else { return recorded == new };
    let rest = new.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.iter().fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1)).is_some()
}

/// The longest stretch with no marker that the grader's text of `value` is sure to hold.
fn longest_kept(value: &Value) -> String {
    // Within a list or an object, the grader reads a text as JSON spells it.
    let spelt = |item: &Value| {
        let kept = longest_kept(item);
        let quoted = Value::from(&*kept).to_string();
        if item.is_string() { quoted[1..quoted.len() - 1].to_owned() } else { kept }
    };
    let stretches: Vec<String> = match value {
        Value::String(text) => MARKER.split(text).map(Into::into).collect(),
        Value::Array(items) => items.iter().map(spelt).collect(),
        Value::Object(fields) => fields.values().map(spelt).collect(),
        _ => Vec::new(),
    };
    stretches.into_iter().max_by_key(String::len).unwrap_or_default()
}
