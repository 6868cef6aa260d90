//! Captured sessions that called an MCP server, as episodes.

use std::collections::{BTreeSet, HashMap, HashSet};

use trialgate_capture::{Entry, Query, Search, Sessions};
use trialgate_mcp::InvalidKind;
use trialgate_records::{Error, Outcome, Result};
use trialgate_trace::{Body, Event, Invalid, Step, Trace};

use super::{About, Call, Ending, Episode, Source, Traces, trace_id};
use crate::{Suite, TaskSplit};

impl Traces {
    /// Adds the sessions and subagents that match `query` and called the MCP server that the agent
    /// knew as `server`. Whatever the query, trials are left out, and so is any session that was
    /// given a held-out task of `suite`: a trial's transcript can be ingested like any other.
    ///
    /// # Errors
    ///
    /// If no such session called that server, or the sessions cannot be read.
    pub fn add_sessions(
        &mut self,
        sessions: &Sessions,
        query: Query,
        server: &str,
        suite: Option<&Suite>,
    ) -> Result<()> {
        let search =
            Search { query, subagents: true, runs: false, empty: false, facets: Vec::new() };
        let found = search.run(sessions)?;
        let found: HashSet<_> = found.entries.iter().map(|entry| &entry.session.id).collect();
        let by_id: HashMap<_, _> = sessions.all().iter().map(|it| (&it.session.id, it)).collect();
        let with_ancestors = |entry| {
            let parent = |it: &&Entry| by_id.get(it.session.parent.as_ref()?).copied();
            std::iter::successors(Some(entry), parent).take(by_id.len())
        };
        let tasks = suite.iter().flat_map(|suite| &suite.tasks);
        let heldout: Vec<_> = tasks.filter(|task| task.split == TaskSplit::Heldout).collect();
        let (prefix, mut servers, mut is_used) =
            (format!("mcp__{server}__"), BTreeSet::new(), false);
        // In the store's order, each segment is read once.
        for entry in sessions.all() {
            let session = &entry.session;
            if !found.contains(&session.id)
                || with_ancestors(entry).any(|it| it.session.run_id.is_some())
            {
                continue;
            }
            let tools = || session.stats.tools.keys();
            servers.extend(tools().filter_map(|it| it.strip_prefix("mcp__")?.split("__").next()));
            if !tools().any(|tool| tool.starts_with(&prefix)) {
                continue;
            }
            is_used = true;
            let mut is_heldout = false;
            for entry in with_ancestors(entry).filter(|_| !heldout.is_empty()) {
                let events = sessions.events(entry)?;
                is_heldout |= heldout.iter().any(|task| was_given(&task.instruction, &events));
            }
            if is_heldout {
                self.counts.heldout += 1;
            } else {
                self.add(episode(
                    Trace { session: session.clone(), events: sessions.events(entry)? },
                    &prefix,
                ));
            }
        }
        if !is_used {
            let others = Vec::from_iter(servers).join(", ");
            let help = if others.is_empty() {
                "they called none: widen `--sessions`, or `trialgate ingest` more".into()
            } else {
                format!("give `--server` one that they called: {others}")
            };
            return Err(Error::usage(format!("no such session called the MCP server `{server}`"))
                .help(help));
        }
        self.sources.push(format!("sessions that called `{server}`"));
        Ok(())
    }
}

/// Whether a prompt holds `instruction`, whatever its placeholders stood for.
fn was_given(instruction: &str, events: &[Event]) -> bool {
    let mut parts = instruction.split("${");
    let first = parts.next();
    let rest = parts.map(|part| part.split_once('}').map_or(part, |(_, text)| text));
    let parts: Vec<_> = first.into_iter().chain(rest).map(str::trim).collect();
    events.iter().any(|event| {
        matches!(&event.body, Body::UserMessage(it) if parts.iter().all(|part| it.text.contains(part)))
    })
}

fn episode(trace: Trace, prefix: &str) -> Episode {
    let calls: Vec<_> = trace.steps().iter().filter_map(|step| call(step, prefix)).collect();
    let Trace { session, events } = trace;
    let flags = session.flags.iter().filter(|flag| flag.is_failure());
    let complaints: Vec<_> = flags.map(|flag| format!("{}: {}", flag.name, flag.detail)).collect();
    let has_failed = !complaints.is_empty() || calls.iter().any(|call| call.error().is_some());
    let about = About {
        id: trace_id(&[&session.id]),
        source: Source::Session,
        task: None,
        variant: None,
        session: Some(session.id),
        agent: session.agent,
        outcome: if has_failed { Outcome::Fail } else { Outcome::Pass },
        reward: None,
        calls: 0,
        errors: 0,
    };
    Episode { about, instruction: String::new(), reply: String::new(), complaints, events, calls }
}

/// `None` for another tool's call, or one that the user or the agent's own program stopped.
fn call(step: &Step<'_>, prefix: &str) -> Option<Call> {
    let tool = step.call.tool.strip_prefix(prefix)?;
    let output = step.end.map_or("", |end| &end.output);
    let is_withheld = step.invalid() == Some(Invalid::Denied) && output.contains(&step.call.tool);
    if is_withheld || step.end.is_some_and(|end| end.interrupted) {
        return None;
    }
    let ending = match step.end.and_then(|end| end.ok) {
        Some(true) => Ending::Succeeded,
        Some(false) => {
            let invalid = match step.invalid() {
                Some(Invalid::Schema) => Some(InvalidKind::SchemaViolation),
                Some(Invalid::UnknownTool) => Some(InvalidKind::UnknownTool),
                _ => output.contains("-32602").then_some(InvalidKind::Refused),
            };
            Ending::Failed { invalid, error: output.into() }
        }
        None => Ending::Unknown,
    };
    let has_result = !matches!(ending, Ending::Failed { .. }) && !output.is_empty();
    Some(Call {
        tool: tool.into(),
        args: step.call.input.clone(),
        input_bytes: 0,
        output_bytes: has_result.then_some(output.len() as u64),
        ending,
    })
}
