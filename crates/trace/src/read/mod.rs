//! Recognises a file's format and reads its sessions.

mod builder;
mod claude;
mod claude_hooks;
mod claude_messages;
mod claude_records;
mod codex;
mod codex_exec;
mod edits;
mod events;
mod exchanges;
mod json;
mod messages;
mod recognise;
mod span_fields;
mod span_records;
mod spans;

use std::path::Path;

use foldhash::HashSet;
use trialgate_records::{Error, Result, counted, named_enum};

pub use exchanges::retell;
pub use span_records::RawSpan;

use crate::{Body, Event, Prices, SpanFacts, Trace, flags, stats, step};

named_enum! {
    /// What wrote a file.
    pub enum Format {
        /// A Claude Code transcript, or its `--output-format stream-json`.
        ClaudeCode = "claude-code",
        /// A Codex rollout.
        Codex = "codex",
        /// The output of `codex exec --json`.
        CodexExec = "codex-exec",
        /// An array of OpenAI chat messages or Responses items.
        OpenAi = "openai",
        /// OpenTelemetry spans, as OTLP JSON.
        Otlp = "otlp",
        /// Spans as Jaeger exports them.
        Jaeger = "jaeger",
        /// [`Event`]s, one to a line.
        Events = "events",
    }
}

/// What one file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// What wrote it.
    pub format: Format,
    /// Its sessions, parents first.
    pub traces: Vec<Trace>,
    /// Lines or records that were torn or malformed, and are left out.
    pub skipped: usize,
}

impl Reading {
    /// The sessions that no other one here started.
    pub fn roots(&self) -> impl Iterator<Item = &Trace> {
        let ids: HashSet<_> = self.traces.iter().map(|trace| &trace.session.id).collect();
        self.traces
            .iter()
            .filter(move |it| it.session.parent.as_ref().is_none_or(|id| !ids.contains(id)))
    }

    /// What is known to be missing, in a phrase.
    pub fn gaps(&self) -> Option<String> {
        let orphans: usize =
            self.traces.iter().map(|it| it.events.iter().filter(is_orphan()).count()).sum();
        match (self.skipped, orphans) {
            (0, 0) => None,
            (0, _) => Some(format!("the call is missing for {}", counted(orphans, "tool result"))),
            (skipped, _) => Some(format!("{} cannot be read", counted(skipped, "record"))),
        }
    }

    /// Forgets what [`gaps`](Self::gaps) reports, and drops the results that have no call.
    pub fn drop_gaps(&mut self) {
        self.skipped = 0;
        for trace in &mut self.traces {
            let mut is_orphan = is_orphan();
            trace.events.retain(|event| !is_orphan(&event));
        }
    }
}

/// Tells, of a session's events in order, which are results with no call before them.
fn is_orphan() -> impl FnMut(&&Event) -> bool {
    let mut calls = HashSet::default();
    move |event| match &event.body {
        Body::ToolStart(call) => {
            calls.insert(call.call_id.clone());
            false
        }
        Body::ToolEnd(end) => !calls.contains(&end.call_id),
        _ => false,
    }
}

/// Reads transcripts and spans. One reader serves many threads.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    prices: Prices,
}

impl Reader {
    /// A reader that estimates unreported costs with `prices`.
    pub fn new(prices: Prices) -> Self {
        Self { prices }
    }

    /// The prices that it estimates with.
    pub fn prices(&self) -> &Prices {
        &self.prices
    }

    /// Reads a file whole, unpacking a `.zst`. `None` if it is in no known format.
    ///
    /// A Claude Code subagent's `.meta.json` is read with it.
    ///
    /// # Errors
    ///
    /// If the file cannot be read.
    pub fn read(&self, path: &Path) -> Result<Option<Reading>> {
        let mut bytes = std::fs::read(path);
        if path.extension().is_some_and(|it| it == "zst") {
            bytes = bytes.and_then(|packed| zstd::decode_all(packed.as_slice()));
        }
        let bytes = bytes.map_err(|cause| Error::unreadable(path, cause))?;
        // A file cut inside a character still has its other lines.
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
        Ok(self.parse(&text, Some(path)))
    }

    /// As [`read`](Self::read), for text that is in no file.
    pub fn read_text(&self, text: &str) -> Option<Reading> {
        self.parse(text, None)
    }

    /// The sessions of whole traces, each with its own spans, and not yet
    /// [analysed](Self::analyze). Of two spans with one id, the one that ends later is kept, else
    /// the later in the list.
    pub fn sessions_of(spans: Vec<SpanFacts>) -> Vec<(Trace, Vec<SpanFacts>)> {
        spans::sessions(spans)
    }

    /// Works out a session's costs, times, model, stats and flags again from its events.
    pub fn analyze(&self, trace: &mut Trace) {
        let Trace { session, events } = trace;
        stats::price(events, &self.prices);
        let steps = step::steps(events);
        stats::add_up(session, events, &steps, &self.prices);
        session.flags = flags::raise(session, events, &steps);
    }

    fn parse(&self, text: &str, path: Option<&Path>) -> Option<Reading> {
        let text = text.trim_start_matches('\u{feff}');
        // A trial's trace is stored as JSON, so a transcript is there as one string.
        if text.starts_with('"')
            && let Some(inner) = json::parse::<String>(text)
        {
            return self.parse(&inner, path);
        }
        let (format, records) = recognise::records(text)?;
        let (mut traces, skipped) = match format {
            Format::ClaudeCode => claude::read(&records, path),
            Format::Codex => codex::read(&records),
            Format::CodexExec => codex_exec::read(&records),
            Format::OpenAi => messages::read(&records),
            Format::Otlp => spans::read(&records, span_records::of_otlp),
            Format::Jaeger => spans::read(&records, span_records::of_jaeger),
            Format::Events => events::read(&records),
        };
        traces.iter_mut().for_each(|trace| self.analyze(trace));
        Some(Reading { format, traces, skipped })
    }
}
