//! OpenAI's Responses API.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Api, Broken, Flow, OpenAiUsage, reply};
use crate::{ChatRequest, Message, ProviderSpec, Reply, Stop, Tool, ToolCall};

/// The last event of a stream repeats the whole reply, so deltas need not be read.
#[derive(Default)]
pub(crate) struct Responses {
    /// Finished items, for servers that leave them out of the last event.
    items: Vec<Item>,
    reply: Option<Reply>,
}

#[derive(Deserialize)]
struct Body {
    status: Option<String>,
    output: Option<Vec<Item>>,
    incomplete_details: Option<Incomplete>,
    usage: Option<OpenAiUsage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message {
        content: Vec<Part>,
        phase: Option<String>,
    },
    #[serde(alias = "custom_tool_call")]
    FunctionCall {
        call_id: String,
        name: String,
        #[serde(alias = "input")]
        arguments: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    OutputText {
        text: String,
    },
    Refusal {
        refusal: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "response.output_item.done")]
    Item { item: Item },
    #[serde(rename = "response.completed", alias = "response.incomplete")]
    End { response: Box<Body> },
    #[serde(rename = "error", alias = "response.failed")]
    Error,
    #[serde(other)]
    Other,
}

impl Api for Responses {
    fn request(spec: &ProviderSpec, request: &ChatRequest) -> Value {
        // Unlike the other two APIs, this one keeps every reply unless told not to.
        let mut body = json!({"store": false});
        if let Some(system) = &request.system {
            body["instructions"] = system.as_str().into();
        }
        body["input"] = request.messages.iter().flat_map(items).collect();
        if let Some(limit) = spec.max_tokens {
            body["max_output_tokens"] = limit.into();
        }
        if !request.tools.is_empty() {
            let tool = |tool: &Tool| {
                let Tool { name, description, parameters } = tool;
                json!({
                    "type": "function", "name": name, "description": description,
                    "parameters": parameters, "strict": false,
                })
            };
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(schema) = &request.schema {
            body["text"] = json!({"format": {"type": "json_schema", "name": "reply", "strict": true, "schema": schema}});
        }
        body
    }

    fn whole(body: &[u8]) -> Result<Reply, Broken> {
        read(serde_json::from_slice(body)?)
    }

    fn event(&mut self, data: &str) -> Result<Flow, Broken> {
        if data.starts_with("[DONE]") {
            return Ok(Flow::Done);
        }
        match serde_json::from_str(data).map_err(|_| super::unreadable(data))? {
            Event::Item { item } => self.items.push(item),
            Event::End { mut response } => {
                if response.output.as_ref().is_none_or(Vec::is_empty) {
                    response.output = Some(std::mem::take(&mut self.items));
                }
                self.reply = Some(read(*response)?);
                return Ok(Flow::Done);
            }
            Event::Error => return Err(Broken::Error),
            Event::Other => {}
        }
        Ok(Flow::More)
    }

    fn finish(self) -> Option<Reply> {
        self.reply
    }
}

fn read(body: Body) -> Result<Reply, Broken> {
    let reason = body.incomplete_details.and_then(|details| details.reason);
    let mut stop = match (body.status.as_deref(), reason.as_deref()) {
        _ if body.error.is_some() => return Err(Broken::Error),
        (None | Some("completed"), _) => Stop::Finished,
        (Some("incomplete"), Some("content_filter")) => Stop::Refused,
        (Some("incomplete"), _) => Stop::CutOff,
        _ => return Err(Broken::Error),
    };
    let (mut answer, mut commentary, mut calls) = (String::new(), String::new(), Vec::new());
    for item in body.output.ok_or(Broken::Shape)? {
        match item {
            Item::Message { content, phase } => {
                let text = if phase.as_deref() == Some("commentary") {
                    &mut commentary
                } else {
                    &mut answer
                };
                for part in content {
                    match part {
                        Part::OutputText { text: part } => text.push_str(&part),
                        Part::Refusal { refusal } => {
                            stop = Stop::Refused;
                            text.push_str(&refusal);
                        }
                        Part::Other => {}
                    }
                }
            }
            Item::FunctionCall { call_id, name, arguments } => {
                calls.push(ToolCall::parse(call_id, name, arguments))
            }
            Item::Other => {}
        }
    }
    // Remarks on the way to an answer would spoil an exact match or a schema.
    let text = if answer.is_empty() { commentary } else { answer };
    Ok(reply(text, calls, stop, body.usage.map(OpenAiUsage::bill).unwrap_or_default()))
}

fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Assistant { text, tool_calls } => {
            let said = (!text.is_empty())
                .then(|| json!({"type": "message", "role": "assistant", "content": text}));
            let calls = tool_calls.iter().map(|call| {
                let arguments = call.arguments_text();
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
            });
            said.into_iter().chain(calls).collect()
        }
        Message::ToolResult { call_id, content, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": content})]
        }
    }
}
