//! `toolevals traces`: how each of a target's tools fares, and the traces that show it.
//!
//! Whoever reads an export will change the tool to suit it. So nothing of a held-out trial is in
//! it, not even its calls in the counts.

mod export;
mod health;
mod sessions;
mod story;
mod trials;
mod view;

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use trialgate_mcp::{InvalidKind, Tool};
use trialgate_records::{Digest, Result, named_enum};
use trialgate_redact::{Redactor, environment_redactor};
use trialgate_trace::Event;

use crate::{BASE, Suite};
use export::{Exported, Selection};
use health::Health;
pub use view::TracesView;

const ID_CHARS: usize = 12;

named_enum! {
    /// Where a trace comes from.
    pub enum Source {
        /// A dev trial of a tool eval.
        Trial = "trial",
        /// A captured session.
        Session = "session",
    }
}

/// One trial or session, whichever it was.
struct Episode {
    about: About,
    /// The first prompt and the last reply, for a trace whose events lack them.
    instruction: String,
    reply: String,
    /// Why it counts as failed.
    complaints: Vec<String>,
    events: Vec<Event>,
    calls: Vec<Call>,
}

/// What the index says of an episode.
#[derive(Debug, Serialize)]
struct About {
    id: String,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<String>,
    agent: String,
    outcome: trialgate_records::Outcome,
    reward: Option<f64>,
    calls: usize,
    errors: usize,
}

/// One call of the target.
struct Call {
    tool: String,
    /// `Null` if they were not kept.
    args: Value,
    input_bytes: u64,
    /// `None` if no result came.
    output_bytes: Option<u64>,
    ending: Ending,
}

enum Ending {
    Succeeded,
    Failed {
        invalid: Option<InvalidKind>,
        error: String,
    },
    /// The source does not say.
    Unknown,
}

impl Call {
    fn error(&self) -> Option<&str> {
        if let Ending::Failed { error, .. } = &self.ending { Some(error) } else { None }
    }
}

/// The same at every export. Its order favours no task, so the first few are a fair sample.
fn trace_id(parts: &[&str]) -> String {
    parts.iter().fold(Digest::default(), Digest::add_bytes).hex()[..ID_CHARS].to_owned()
}

/// How many episodes there were of each kind.
#[derive(Clone, Copy, Debug, Default, Serialize)]
struct Counts {
    failed: usize,
    passed: usize,
    heldout: usize,
    /// Trials that never ran, or were not graded.
    unknown: usize,
}

/// Gathers a target's trials and sessions. Its memory holds only the traces that it will export.
pub struct Traces {
    target: String,
    /// The arms and servers that were read.
    sources: Vec<String>,
    variants: Vec<String>,
    counts: Counts,
    health: Health,
    selection: Selection,
    tools: Option<Vec<Tool>>,
    redactor: Redactor,
}

impl Traces {
    /// Nothing yet of `target`. At most `max` traces will be kept for an export.
    pub fn new(target: &str, max: usize) -> Self {
        Self {
            target: target.into(),
            sources: Vec::new(),
            variants: Vec::new(),
            counts: Counts::default(),
            health: Health::default(),
            selection: Selection::new(max),
            tools: None,
            redactor: environment_redactor(),
        }
    }

    /// Starts an MCP target and lists its tools: those of the variant that the trials used, if
    /// they all used one.
    ///
    /// # Errors
    ///
    /// If the server cannot be started or reached.
    pub async fn list_tools(&mut self, suite: &Suite) -> Result<()> {
        if suite.target.cli().is_some() {
            return Ok(());
        }
        let shared =
            self.variants.first().filter(|first| self.variants.iter().all(|it| it == *first));
        let tools = suite.list_tools(shared.map_or(BASE, String::as_str)).await;
        self.tools = Some(tools.map_err(|it| it.help("pass `--no-tools` to export without them"))?);
        Ok(())
    }

    /// The report, after writing an export to `out` if one is wanted.
    ///
    /// # Errors
    ///
    /// If `out` cannot be written, or holds files of an export's names that are not from one.
    pub fn finish(self, out: Option<&Path>) -> Result<TracesView> {
        let tools = self.health.finish(self.tools.as_deref());
        let write = |folder| self.selection.write(folder, &tools, self.tools.as_deref());
        let export: Option<Exported> = out.map(write).transpose()?;
        let Self { target, sources, counts, .. } = self;
        Ok(TracesView { target, sources, traces: counts, tools, export })
    }

    fn add(&mut self, mut episode: Episode) {
        let Episode { about, calls, .. } = &mut episode;
        about.calls = calls.len();
        about.errors = calls.iter().filter_map(Call::error).count();
        *if about.has_passed() { &mut self.counts.passed } else { &mut self.counts.failed } += 1;
        self.health.add(&about.id, calls, &self.redactor);
        self.selection.offer(episode, &self.redactor);
    }
}

impl About {
    fn has_passed(&self) -> bool {
        self.outcome.passed() == Some(true)
    }
}
