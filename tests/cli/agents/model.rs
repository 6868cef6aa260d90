//! Streamed replies of the two model APIs. Each uses 100 prompt tokens and 10 reply tokens.

use serde_json::{Value, json};

use crate::support::server::{Reply, Request};

/// What a model does in one turn.
#[derive(Clone)]
pub enum Turn {
    Say(&'static str),
    Call(&'static str, Value),
}

fn stream(events: &[Value]) -> Reply {
    let event = |it: &Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
    let headers = vec![("content-type", "text/event-stream".into())];
    Reply { headers, ..Reply::new(200, events.iter().map(event).collect::<String>()) }
}

/// Anthropic's Messages API.
pub fn messages(request: &Request, turn: Turn) -> Reply {
    let (block, delta, stop) = match turn {
        Turn::Say(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Turn::Call(name, input) => (
            json!({ "type": "tool_use", "id": format!("toolu_{}", request.number), "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
    };
    let message = json!({
        "id": format!("msg_{}", request.number), "type": "message", "role": "assistant",
        "model": request.body["model"], "content": [],
        "usage": { "input_tokens": 100, "output_tokens": 1 },
    });
    stream(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 10 } }),
        json!({ "type": "message_stop" }),
    ])
}

/// OpenAI's Responses API. A tool is called as `namespace.name` or `name`.
pub fn responses(request: &Request, turn: Turn) -> Reply {
    let id = format!("id_{}", request.number);
    let item = match turn {
        Turn::Say(text) => json!({
            "type": "message", "id": id, "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
        Turn::Call(tool, input) => {
            let (namespace, name) =
                tool.split_once('.').map_or((None, tool), |it| (Some(it.0), it.1));
            json!({
                "type": "function_call", "call_id": id, "namespace": namespace, "name": name,
                "arguments": input.to_string(),
            })
        }
    };
    let usage = json!({ "input_tokens": 100, "output_tokens": 10, "total_tokens": 110 });
    stream(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}
