//! What happened in a session, going by its proxied calls.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use trialgate_providers::{Provider, Stop};

use super::builder::Builder;
use super::claude_records::{Line, Message};
use super::messages::{self, Item};
use super::{claude_messages, json};
use crate::{Body, Event, LlmCall, PROXY, Trace};

/// The prompts, model calls, replies and tool calls that the `llm.exchange`s among a session's
/// `events` stand for, each with [`PROXY`] as its `agent`. `None` if there is no exchange.
pub fn retell<'a>(session: &str, events: impl Iterator<Item = &'a Event> + Clone) -> Option<Trace> {
    let part = |event: &'a Event| match &event.body {
        Body::Part(part) => Some((&*event.id, &part.content)),
        _ => None,
    };
    let parts: HashMap<_, _> = events.clone().filter_map(part).collect();
    // Under an id of their own, so that none has the id of a transcript's event.
    let (mut thread, mut unanswered) = (Builder::new(format!("{PROXY} {session}"), PROXY), None);
    for event in events {
        let Body::Exchange(exchange) = &event.body else { continue };
        thread.now = event.ts;
        // A retry says nothing new.
        if unanswered.take() != Some(&exchange.messages) {
            let newest = exchange.messages.iter().rev().filter_map(|id| parts.get(&**id));
            let new: Vec<_> = newest.take_while(|message| !is_from_model(message)).collect();
            new.into_iter().rev().for_each(|message| _ = hear(&mut thread, exchange.api, message));
        }
        let ended = event.ts.saturating_add_unsigned(event.duration_ms.unwrap_or(0));
        let Some(reply) = &exchange.reply else {
            thread.now = ended;
            thread.push(&event.id, Body::Error(exchange.error.clone().unwrap_or_default()));
            unanswered = Some(&exchange.messages);
            continue;
        };
        let stop = if reply.stop == Stop::Refused { "refusal" } else { reply.stop.as_str() };
        // With its message id, it would claim the call from the transcript of a subagent.
        let mut call = LlmCall::default();
        call.stop_reason.replace(stop.into());
        let call = thread.push(&event.id, Body::LlmCall(call));
        (call.model, call.usage) = (event.model.clone(), event.usage);
        call.duration_ms = event.duration_ms;
        thread.now = ended;
        thread.reply(&event.id, reply.text.clone());
        for call in &reply.tool_calls {
            thread.tool_start(&call.call_id, &call.tool, call.input.clone());
        }
    }
    let mut trace = thread.finish()?;
    for event in &mut trace.events {
        (event.session_id, event.agent) = (session.into(), Some(PROXY.into()));
    }
    Some(trace)
}

/// Whether a message of a request, in any of the three APIs, is one that the model wrote.
fn is_from_model(message: &Value) -> bool {
    let kind = json::text(&message["type"]);
    message["role"] == "assistant" || kind.ends_with("_call") || kind == "reasoning"
}

fn hear(thread: &mut Builder, api: Provider, message: &Value) -> Option<()> {
    if api != Provider::Anthropic {
        return messages::add(thread, Item::deserialize(message).ok()?);
    }
    let message = Message::deserialize(message).ok().filter(|_| message["role"] == "user")?;
    claude_messages::user(thread, "", message, &Line::default());
    Some(())
}
