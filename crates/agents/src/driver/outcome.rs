//! Reads what an agent did, and tells a run that failed from one that never was.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;
use trialgate_exec::Finished;
use trialgate_experiments::run::Answer;
use trialgate_records::{Fault, FaultKind, Usage, named_enum};
use trialgate_trace::{Body, Event, Reader, Trace};
use walkdir::WalkDir;

use super::{AgentKind, Assignment, Budget, claude, codex};

named_enum! {
    /// A part of a [`Budget`].
    pub enum Limit {
        /// Model calls.
        Turns = "turns",
        /// US dollars.
        Cost = "cost_usd",
        /// Time.
        Wall = "wall_ms",
    }
}

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    /// The agent was done.
    #[default]
    Finished,
    /// It went over its budget.
    Exceeded(Limit),
    /// It failed after its first turn, through no outage.
    Crashed(Fault),
}

/// What an agent did. Nothing in it is redacted.
#[derive(Clone, Debug, Default)]
pub struct AgentRun {
    /// Its last message.
    pub reply: String,
    /// All that it printed.
    pub stdout: String,
    /// Its session, then its subagents'. Empty for a command that printed no trace.
    pub traces: Vec<Trace>,
    /// Its tokens, with its subagents'.
    pub usage: Option<Usage>,
    /// What it cost, with its subagents; `None` is unknown.
    pub cost_usd: Option<f64>,
    /// The version of its program.
    pub version: Option<String>,
    /// The model that answered most of its calls.
    pub model: Option<String>,
    /// How it ended.
    pub ending: Ending,
}

impl AgentRun {
    /// The model calls of its main thread.
    pub fn turns(&self) -> u64 {
        self.traces.first().map_or(0, |main| main.session.stats.llm_calls)
    }

    /// The events of all its sessions, as a trial stores them and [`Reader`] reads them back.
    pub fn events(&self) -> Vec<Event> {
        let Some(main) = self.traces.first().map(|main| &main.session) else { return Vec::new() };
        let prefix = format!("{}:sub:", main.id);
        let mut events = Vec::new();
        for Trace { session, events: own } in &self.traces {
            let is_named = session.id == main.id || session.id.starts_with(&prefix);
            let id = if is_named { session.id.clone() } else { format!("{prefix}{}", session.id) };
            events.extend(own.iter().enumerate().map(|(nth, event)| Event {
                session_id: id.clone(),
                agent: event.agent.clone().or_else(|| (nth == 0).then(|| session.agent.clone())),
                ..event.clone()
            }));
        }
        events
    }

    /// The reply, events, tokens and cost, for the runner. It says nothing of the `ending`.
    pub fn answer(&self) -> Answer {
        let events = Some(self.events()).filter(|events| !events.is_empty());
        let trace = events.and_then(|events| serde_json::to_value(events).ok());
        Answer {
            output: self.reply.clone(),
            trace,
            usage: self.usage,
            cost_usd: self.cost_usd,
            ..Answer::default()
        }
    }

    fn main_events(&self) -> impl DoubleEndedIterator<Item = &Body> {
        self.traces.iter().take(1).flat_map(|main| &main.events).map(|event| &event.body)
    }

    fn took_a_turn(&self) -> bool {
        self.main_events().any(is_progress)
    }

    fn last_message(&self) -> Option<String> {
        self.main_events().rev().find_map(|body| match body {
            Body::AssistantMessage(message) => Some(message.text.clone()),
            _ => None,
        })
    }

    fn exceeded(&self, budget: Budget) -> Option<Limit> {
        let turns = budget.turns.is_some_and(|most| self.turns() > most);
        let cost = budget.cost_usd.zip(self.cost_usd).is_some_and(|(most, cost)| cost > most);
        turns.then_some(Limit::Turns).or(cost.then_some(Limit::Cost))
    }
}

fn is_progress(body: &Body) -> bool {
    matches!(body, Body::LlmCall(_) | Body::ToolStart(_) | Body::AssistantMessage(_))
}

/// What an agent's stream says of its run.
#[derive(Default)]
pub struct Said {
    pub reply: Option<String>,
    pub error: Option<String>,
    pub limit: Option<Limit>,
    pub cost_usd: Option<f64>,
}

pub fn read(
    kind: AgentKind,
    finished: Finished,
    cut: Option<Fault>,
    transcripts: Option<&Path>,
    work: Assignment<'_>,
    left_marks: impl FnOnce() -> bool,
) -> Result<AgentRun, Fault> {
    // A command may wrap either agent, so each stream is listened for.
    let mut said = Said::default();
    let stdout = &finished.stdout;
    for line in stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let hear = if line["session_id"].is_string() { claude::hear } else { codex::hear };
        hear(&mut said, &line);
    }
    let reader = Reader::new(work.prices.cloned().unwrap_or_default());
    let streamed = reader.read_text(stdout).map(|reading| reading.traces).unwrap_or_default();
    let failure = match (cut, said.error.take()) {
        // Agents retry an outage for minutes or for ever, so the clock may run out first.
        (Some(cut), _) => Some(streamed.first().and_then(outage_at_end).unwrap_or(cut)),
        _ if said.limit.is_some() => None,
        (None, error) => error.map(|it| diagnosed(it, FaultKind::Crash)).or(finished.fault()),
    };
    let files = transcript_files(transcripts);
    // Transcripts have what a stream lacks: times, prompts, and the tokens of each call.
    let readings = files.iter().filter_map(|file| reader.read(file).ok().flatten());
    let written: Vec<_> = readings.flat_map(|reading| reading.traces).collect();
    let mut run =
        add_up(if written.is_empty() { streamed } else { written }, said.cost_usd, work.run_id);
    run.version = version(stdout, &files);

    let is_command = kind == AgentKind::Command;
    let plain = (is_command && run.traces.is_empty()).then(|| stdout.trim().into());
    run.reply = said.reply.or(run.last_message()).or(plain).unwrap_or_default();
    let spoke = is_command && run.traces.is_empty() && !run.reply.is_empty();
    run.ending = match failure {
        None => said.limit.or(run.exceeded(work.budget)).map_or(Ending::Finished, Ending::Exceeded),
        Some(fault) if fault.kind.is_infra() => {
            return Err(Fault { cost_usd: run.cost_usd, ..fault });
        }
        Some(fault) if fault.kind == FaultKind::Timeout && (is_command || run.took_a_turn()) => {
            Ending::Exceeded(Limit::Wall)
        }
        Some(fault) if spoke || run.took_a_turn() || left_marks() => Ending::Crashed(fault),
        Some(fault) => {
            return Err(crate::setup_fault(format!("the agent took no turn: {fault}")));
        }
    };
    Ok(AgentRun { stdout: finished.stdout, ..run })
}

/// The failed model request that nothing followed.
fn outage_at_end(main: &Trace) -> Option<Fault> {
    let mut bodies = main.events.iter().map(|event| &event.body);
    let last = bodies.rfind(|body| is_progress(body) || matches!(body, Body::Error(_)));
    let Body::Error(error) = last? else { return None };
    let status = error.status.map(|status| format!(" (status {status})")).unwrap_or_default();
    let cause = format!("the agent was waiting for its model: {}{status}", error.message);
    Some(diagnosed(cause, FaultKind::Unavailable))
}

fn diagnosed(error: String, otherwise: FaultKind) -> Fault {
    Fault::new(error.lines().find_map(FaultKind::of_outage).unwrap_or(otherwise), error)
}

fn transcript_files(folder: Option<&Path>) -> Vec<PathBuf> {
    let entries = folder.into_iter().flat_map(|folder| WalkDir::new(folder).sort_by_file_name());
    let files = entries.flatten().map(walkdir::DirEntry::into_path);
    files.filter(|file| file.extension().is_some_and(|it| it == "jsonl")).collect()
}

fn add_up(mut traces: Vec<Trace>, reported_usd: Option<f64>, run_id: &str) -> AgentRun {
    traces.sort_by_key(|trace| (trace.session.parent.is_some(), trace.session.started_at));
    traces.iter_mut().for_each(|trace| trace.session.run_id = Some(run_id.into()));
    let stats = || traces.iter().map(|trace| &trace.session.stats);
    let used = || stats().filter(|it| it.llm_calls > 0 || it.usage.tokens() > 0).map(|it| it.usage);
    let usage = used().map(Usage::from).reduce(|sum, more| sum + more);
    let summed = usage.and_then(|_| used().map(|usage| usage.cost_usd).sum());
    AgentRun {
        usage: usage.filter(|usage| usage.tokens() > 0),
        cost_usd: reported_usd.or(summed),
        model: traces.first().and_then(|main| main.session.model.clone()),
        traces,
        ..AgentRun::default()
    }
}

/// The version that the start of a stream or transcript states.
fn version(stdout: &str, files: &[PathBuf]) -> Option<String> {
    const LINES: usize = 20;
    let written = files.iter().filter_map(|file| File::open(file).ok());
    let written =
        written.flat_map(|it| BufReader::new(it).lines().map_while(Result::ok).take(LINES));
    stdout.lines().take(LINES).map(String::from).chain(written).find_map(|line| {
        let record: Value = serde_json::from_str(&line).ok()?;
        let stated = record.get("claude_code_version").or(record.pointer("/payload/cli_version"));
        Some(stated?.as_str()?.into())
    })
}
