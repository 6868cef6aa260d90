//! Adds up a session's events.

mod cache;
mod models;
mod skills;

use foldhash::HashSet;

use crate::{Body, Event, Notification, Prices, Session, Stats, Step, Usage};

/// Estimates the cost of each call that reported none.
pub fn price(events: &mut [Event], prices: &Prices) {
    for event in events {
        if let (Body::LlmCall(_) | Body::Exchange(_), Some(usage)) = (&event.body, &mut event.usage)
            && (usage.cost_usd.is_none() || usage.cost_estimated)
        {
            let model = event.model.as_deref();
            usage.cost_usd = model.and_then(|model| prices.cost_usd(model, &(*usage).into()));
            usage.cost_estimated = usage.cost_usd.is_some();
        }
    }
}

/// Fills in the session's times, model and counts.
pub fn add_up(session: &mut Session, events: &[Event], steps: &[Step], prices: &Prices) {
    let mut stats = Stats {
        launch: session.stats.launch,
        tool_errors: steps.iter().filter(|step| step.failed()).count() as u64,
        model_switch: models::switch(events),
        cache_breaks: cache::breaks(events, prices),
        skills: skills::used(events, steps, session.cwd.as_deref()),
        ..Stats::default()
    };
    let (mut files, mut turn_ends) = (HashSet::default(), 0);
    let (mut cost, mut reported) = (Some(0.0), None);
    for event in events {
        match &event.body {
            Body::UserMessage(_) if event.subagent_id.is_none() => stats.turns += 1,
            Body::LlmCall(_) => {
                stats.llm_calls += 1;
                let usage = event.usage.unwrap_or_default();
                add(&mut stats.usage, &usage);
                cost = cost.zip(usage.cost_usd).map(|(sum, more)| sum + more);
                let Some(model) = &event.model else { continue };
                *stats.models.entry(model.clone()).or_default() += 1;
            }
            Body::TurnEnd {} => turn_ends += 1,
            Body::SessionEnd {} => reported = event.usage.or(reported),
            Body::ToolStart(call) => {
                stats.tool_calls += 1;
                *stats.tools.entry(call.tool.clone()).or_default() += 1;
            }
            Body::FileChange(change) => _ = files.insert(&change.path),
            Body::TestResult(result) => {
                stats.test_runs += 1;
                stats.tests_passed = Some(result.failed == 0);
            }
            Body::SubagentStart(_) => stats.subagents += 1,
            Body::Compact(_) => stats.compactions += 1,
            Body::Notification(Notification::HookContext {
                hook_source, chars, tokens, ..
            }) => {
                let sum = stats.hook_context.entry(hook_source.clone()).or_default();
                sum.count += 1;
                sum.chars = sum.chars.saturating_add(*chars);
                sum.tokens = sum.tokens.saturating_add(*tokens);
            }
            Body::Error(error) => {
                let sum = &mut stats.llm_errors;
                sum.count += 1;
                sum.retry_wait_ms = sum.retry_wait_ms.saturating_add(error.retry_ms.unwrap_or(0));
                sum.error = Some(error.message.clone());
            }
            _ => {}
        }
    }
    // A headless stream leaves out its prompts.
    if stats.turns == 0 {
        stats.turns = turn_ends;
    }
    stats.files_changed = files.len() as u64;
    stats.usage.cost_usd = cost.filter(|_| stats.llm_calls > 0);
    match reported {
        Some(total) if total.tokens() > 0 && total.cost_usd.is_some() => stats.usage = total,
        Some(Usage { cost_usd: Some(cost), .. }) => {
            stats.usage = Usage { cost_usd: Some(cost), cost_estimated: false, ..stats.usage };
        }
        _ => stats.usage.cost_estimated &= stats.usage.cost_usd.is_some(),
    }
    let times = || events.iter().map(|event| event.ts).filter(|&ts| ts > 0);
    (session.started_at, session.ended_at) =
        (times().min().unwrap_or(0), times().max().unwrap_or(0));
    session.model = models::most_called(events);
    session.stats = stats;
}

fn add(sum: &mut Usage, more: &Usage) {
    sum.input_tokens = sum.input_tokens.saturating_add(more.input_tokens);
    sum.output_tokens = sum.output_tokens.saturating_add(more.output_tokens);
    sum.cache_read_tokens = sum.cache_read_tokens.saturating_add(more.cache_read_tokens);
    sum.cache_write_tokens = sum.cache_write_tokens.saturating_add(more.cache_write_tokens);
    sum.cache_write_1h_tokens =
        sum.cache_write_1h_tokens.saturating_add(more.cache_write_1h_tokens);
    sum.cost_estimated |= more.cost_estimated;
}
