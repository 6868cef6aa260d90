//! `show`.

use serde::Serialize;
use serde_json::Value;
use trialgate_records::{Result, counted, text_of};
use trialgate_report::{Page, Table, View};
use trialgate_trace::{Body, Event, Notification, Session, Stats, Usage};

use super::list::short_id;
use super::{Summary, cost, flag_names, line, local_time, tokens};
use crate::Sessions;

/// `show`.
#[derive(Debug, Serialize)]
pub struct SessionView {
    session: Summary,
    children: Vec<Summary>,
    events: Vec<Event>,
}

impl SessionView {
    /// The view of the session that `reference` names.
    ///
    /// # Errors
    ///
    /// As [`Sessions::find`] and [`Sessions::events`].
    pub fn new(sessions: &Sessions, reference: &str) -> Result<Self> {
        let entry = sessions.find(reference)?;
        let children = sessions.children(&entry.session.id);
        Ok(Self {
            session: Summary(entry.session.clone()),
            children: children.iter().map(|child| Summary(child.session.clone())).collect(),
            events: sessions.events(entry)?,
        })
    }
}

impl View for SessionView {
    fn lay_out(&self, page: &mut Page) {
        let session = &self.session.0;
        describe(session, page);
        let evidence = session.flags.iter().filter(|flag| !flag.detail.is_empty());
        page.list(
            "Evidence",
            evidence.map(|it| {
                format!("{} at event {}: {}", it.name, it.event_id, line(&it.detail, 200))
            }),
        );
        page.list(
            "Subagents, not counted above",
            self.children.iter().map(|Summary(child)| {
                let title = line(child.title.as_deref().unwrap_or_default(), 60);
                format!("{}  {}  {title}", short_id(&child.id), cost(&child.stats.usage))
            }),
        );
        // Only a proxied step can be forked, so only there does its number matter.
        let is_proxied = self.events.iter().any(Event::is_proxied);
        let mut table = Table::new(&["Time", ">Step", "Event", "What", ""]);
        let (mut steps, mut calls) = (0, 0);
        for event in &self.events {
            let Some((mut what, text)) = step(event) else { continue };
            if event.is_proxied() {
                calls += 1;
                what += &format!(" #{calls}");
            }
            steps += usize::from(event.is_step());
            let number = (is_proxied && event.is_step()).then(|| steps.to_string());
            let (time, id) = (local_time(event.ts, "%T"), event.id.clone());
            table.row([time, number.unwrap_or_default(), id, what, line(&text, 80)]);
        }
        page.table(table);
    }
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    let text = parts.collect::<Vec<_>>().join(", ");
    if text.is_empty() { "none".into() } else { text }
}

fn describe(session: &Session, page: &mut Page) {
    let Stats { usage, .. } = &session.stats;
    let (stats, repo) = (&session.stats, session.repo.clone().unwrap_or_default());
    let count = |count: u64, noun| counted(count as usize, noun);
    page.field("Session", &session.id);
    page.field("Title", line(session.title.as_deref().unwrap_or_default(), 100));
    let launch = stats.launch.map(|launch| format!(", {}", launch.as_str()));
    page.field("Agent", session.agent.clone() + &launch.unwrap_or_default());
    page.field("Parent", session.parent.clone().unwrap_or_default());
    page.field("Folder", session.cwd.clone().unwrap_or_default());
    page.field("Branch", repo.branch.unwrap_or_default());
    page.field("Commit", repo.head.unwrap_or_default());
    page.field("Started", local_time(session.started_at, "%F %T"));
    page.field("Ended", local_time(session.ended_at, "%F %T"));
    let calls =
        stats.models.iter().map(|(model, calls)| format!("{model} ({})", count(*calls, "call")));
    let switch =
        stats.model_switch.iter().map(|it| format!("switched from {} to {}", it.from, it.to));
    page.field("Models", joined(calls.chain(switch)));
    let (turns, calls) = (count(stats.turns, "turn"), count(stats.tool_calls, "tool call"));
    let files = count(stats.files_changed, "file");
    page.field("Work", format!("{turns}, {calls} ({} failed), {files} changed", stats.tool_errors));
    if let Some(passed) = stats.tests_passed {
        let last = if passed { "passed" } else { "failed" };
        page.field("Tests", format!("{}; the last {last}", count(stats.test_runs, "run")));
    }
    page.field("Tokens", token_use(usage));
    let breaks = stats.cache_breaks.len();
    let breaks = (breaks > 0).then(|| format!(", with {}", counted(breaks, "cache break")));
    page.field("Cost", cost(usage) + &breaks.unwrap_or_default());
    let used = |invoked| if invoked { "invoked" } else { "read" };
    page.field(
        "Skills",
        joined(stats.skills.iter().map(|it| format!("{} ({})", it.name, used(it.invoked)))),
    );
    page.field("Flags", joined(flag_names(session).into_iter().map(Into::into)));
}

/// Tokens by kind, in a phrase.
pub fn token_use(usage: &Usage) -> String {
    let [input, output, read, written] = [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
    ]
    .map(tokens);
    format!("{input} in, {output} out, {read} cache read, {written} cache write")
}

/// A label and a text for the events that tell the story.
fn step(event: &Event) -> Option<(String, String)> {
    let (what, text) = match &event.body {
        Body::UserMessage(message) => ("user", message.text.clone()),
        Body::AssistantMessage(message) => ("agent", message.text.clone()),
        Body::ToolStart(call) => (&*call.tool, gist(&call.input)),
        Body::Exchange(_) => {
            let facts = event.model.clone().into_iter().chain(event.usage.as_ref().map(token_use));
            ("call", facts.collect::<Vec<_>>().join(": "))
        }
        Body::ToolEnd(end) if end.interrupted => ("interrupted", end.tool.clone()),
        Body::ToolEnd(end) if end.ok == Some(false) => ("failed", end.output.clone()),
        Body::TestResult(it) => ("tests", format!("{} passed, {} failed", it.passed, it.failed)),
        Body::Compact(_) => ("compaction", String::new()),
        Body::Notification(Notification::Command { text }) => ("command", text.clone()),
        Body::Span(span) => ("span", span.name.clone()),
        Body::Error(error) => ("error", error.message.clone()),
        _ => return None,
    };
    Some((what.into(), text))
}

/// The argument that says most about a call.
pub fn gist(input: &Value) -> String {
    let names = ["command", "cmd", "file_path", "pattern", "query", "url", "description"];
    let main = names.iter().find_map(|name| input.get(name)).unwrap_or(input);
    if main.is_null() { String::new() } else { text_of(main).into() }
}
