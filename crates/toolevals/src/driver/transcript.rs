//! The events of a trial that we drive ourselves.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use trialgate_providers::Reply;
use trialgate_records::{Fault, Usage};
use trialgate_trace::{Body, Event, LlmCall, ToolStart};

use super::Driven;

/// A trial's events and spend so far. An MCP server's sampling adds to it during a tool call.
pub(super) struct Transcript {
    id: String,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    events: Vec<Event>,
    pub usage: Option<Usage>,
    /// The sum of the costs that are known.
    pub spent_usd: f64,
    is_unpriced: bool,
    is_cost_reported: bool,
    /// Time lost to outages, which no budget counts.
    pub waited: Duration,
    /// The outage that a model call has not got past.
    pub outage: Option<Fault>,
}

impl Transcript {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), started: Instant::now(), state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed().saturating_sub(self.state().waited)
    }

    pub fn add(&self, body: Body) {
        self.add_with(body, |_| {});
    }

    pub fn add_with(&self, body: Body, complete: impl FnOnce(&mut Event)) {
        let events = &mut self.state().events;
        let mut event = Event {
            v: 0,
            id: format!("{}#{}", self.id, events.len()),
            session_id: self.id.clone(),
            ts: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64,
            body,
            turn_id: None,
            subagent_id: None,
            agent: events.is_empty().then(|| "trialgate".into()),
            model: None,
            duration_ms: None,
            usage: None,
        };
        complete(&mut event);
        events.push(event);
    }

    /// Starts a tool call, and gives its id. A provider's own ids need not be unique.
    pub fn add_tool_start(&self, tool: &str, input: Value) -> String {
        let call_id = format!("call-{}", self.state().events.len());
        self.add(Body::ToolStart(ToolStart { tool: tool.into(), call_id: call_id.clone(), input }));
        call_id
    }

    pub fn add_model_call(&self, model: &str, call: LlmCall, reply: &Reply, took: Duration) {
        let usage = reply.usage.map(|used| trialgate_trace::Usage {
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            cache_read_tokens: used.cache_read_tokens,
            cache_write_tokens: used.cache_write_tokens.saturating_add(used.cache_write_1h_tokens),
            cache_write_1h_tokens: used.cache_write_1h_tokens,
            cost_usd: reply.cost_usd,
            cost_estimated: reply.cost_usd.is_some() && !reply.cost_reported,
        });
        self.add_with(Body::LlmCall(call), |event| {
            (event.model, event.usage) = (Some(model.into()), usage);
            event.duration_ms = Some(took.as_millis() as u64);
        });
        let mut state = self.state();
        state.usage = state.usage.into_iter().chain(reply.usage).reduce(|sum, more| sum + more);
        state.spent_usd += reply.cost_usd.unwrap_or(0.0);
        state.is_unpriced |= reply.cost_usd.is_none();
        state.is_cost_reported |= reply.cost_reported;
    }

    /// What happened, short of how it ended.
    pub fn finish(&self) -> Driven {
        let wall = self.elapsed();
        let State { events, usage, spent_usd, is_unpriced, is_cost_reported, .. } =
            std::mem::take(&mut *self.state());
        let cost_usd = (!is_unpriced).then_some(spent_usd);
        Driven { events, usage, cost_usd, is_cost_reported, wall, ..Driven::default() }
    }
}
