//! Which call is behind which step of a session.

use trialgate_records::{Error, Reason, Result, counted};
use trialgate_trace::{Answer, Body, Event, Exchange};

use crate::{Call, Calls};

/// A stored text may have lost its middle, so only this much of its start is compared.
const START_BYTES: usize = 200;

impl Calls {
    /// The number of the call behind a step, and the step's place among that call's tool calls.
    pub(super) fn behind_step(&self, step: usize) -> Result<(usize, Option<usize>)> {
        let (events, id) = (&self.0.events, &self.0.session.id);
        let mut steps = (0..events.len()).filter(|&at| events[at].is_step());
        let missing = |cause: String| {
            Error::new(Reason::NotFound, cause)
                .help(format!("`trialgate show {id}` numbers its steps and its proxied calls"))
        };
        let count = steps.clone().count();
        let first = step.checked_sub(1).and_then(|before| steps.nth(before)).ok_or_else(|| {
            missing(format!("no step {step}: the session has {}", counted(count, "step")))
        })?;
        // A prompt stands for the call that answered it.
        let mut from_there = [first].into_iter().chain(steps);
        let answer = from_there.find(|&at| !matches!(events[at].body, Body::UserMessage(_)));
        answer.and_then(|at| self.behind(at)).ok_or_else(|| {
            missing(format!("no answered call behind step {step} went through the proxy"))
        })
    }

    /// As [`behind_step`](Self::behind_step), for the reply or tool call at a place in the events.
    fn behind(&self, at: usize) -> Option<(usize, Option<usize>)> {
        let event = &self.0.events[at];
        let message_id = self.0.events[..at].iter().rev().find_map(|event| match &event.body {
            Body::LlmCall(call) => Some(call.message_id.as_ref()),
            _ => None,
        });
        let candidate = |((call, exchange), number): ((&Event, &Exchange), usize)| {
            let reply = exchange.reply.as_ref()?;
            let place = place_in(reply, &event.body)?;
            // A reply's words, unlike a tool call's id, may well be another reply's too.
            let ids = message_id.flatten().zip(reply.id.as_ref()).filter(|_| place.is_none());
            let ended = call.ts.saturating_add_unsigned(call.duration_ms.unwrap_or(0));
            ids.is_none_or(|(a, b)| a == b).then_some((ended.abs_diff(event.ts), number, place))
        };
        let (_, number, place) = self.exchanges().zip(1..).filter_map(candidate).min()?;
        Some((number, place))
    }

    /// The time and the place among the events of the first thing that came of `call`.
    pub(super) fn cut_at(&self, call: &Call) -> (i64, usize) {
        let events = &self.0.events;
        let is_result = |&at: &usize| {
            let is_like = |reply| place_in(reply, &events[at].body).is_some();
            call.exchange.reply.as_ref().is_some_and(is_like)
                && self.behind(at).is_some_and(|(number, _)| number == call.number)
        };
        let own = || events.iter().position(|event| event.id == call.id);
        let at = (0..events.len()).find(is_result).or_else(own).unwrap_or_default();
        (events[at].ts, at)
    }
}

/// `Some` if `reply` holds this step, with its place if it is a tool call.
fn place_in(reply: &Answer, step: &Body) -> Option<Option<usize>> {
    match step {
        Body::AssistantMessage(message) => {
            let text = message.text.trim();
            reply.text.contains(&text[..text.floor_char_boundary(START_BYTES)]).then_some(None)
        }
        Body::ToolStart(step) => {
            let place = reply.tool_calls.iter().position(|call| match call.call_id.is_empty() {
                true => call.tool == step.tool && call.input == step.input,
                false => call.call_id == step.call_id,
            });
            place.map(Some)
        }
        _ => None,
    }
}
