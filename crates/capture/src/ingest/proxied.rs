//! Lets proxied calls stand in for a transcript, until there is one.

use trialgate_trace::{Body, Event, PROXY, Trace};

use super::NO_SOURCE;

/// Derives a session's story from its proxied calls again. Whatever an agent recorded itself wins,
/// so no call counts twice. `sources` is kept in step with the events. Returns whether it has any
/// proxied call.
pub(crate) fn retell(trace: &mut Trace, sources: &mut Vec<i64>) -> bool {
    if !trace.events.iter().any(Event::is_proxied) {
        return false;
    }
    let mut all: Vec<_> = trace.events.drain(..).zip(sources.drain(..)).collect();
    all.retain(|(event, _)| event.agent.as_deref() != Some(PROXY));
    all.sort_by_key(|(event, _)| event.ts);
    let events = all.iter().map(|(event, _)| event);
    let is_call = |event: &Event| matches!(event.body, Body::LlmCall(_) | Body::Error(_));
    let has_steps = events.clone().any(Event::is_step);
    let has_calls = events.clone().any(|event| matches!(event.body, Body::LlmCall(_)));
    if !has_calls && let Some(told) = trialgate_trace::retell(&trace.session.id, events) {
        trace.session.title = trace.session.title.take().or(told.session.title);
        let missing = told.events.into_iter().filter(|event| is_call(event) || !has_steps);
        all.extend(missing.map(|event| (event, NO_SOURCE)));
        all.sort_by_key(|(event, _)| event.ts);
    }
    (trace.events, *sources) = all.into_iter().unzip();
    true
}
