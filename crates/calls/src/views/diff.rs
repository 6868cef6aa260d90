//! `diff-calls`.

use serde::Serialize;
use trialgate_capture::views::{line, local_time, token_use, tokens};
use trialgate_records::some_of;
use trialgate_report::numbers::{duration, percent};
use trialgate_report::{Page, Tone, View};

use super::Heading;
use crate::{CacheUse, Call, Cause, Diff, Pair, SystemChange, ToolChanges};

/// Above this share of the system prompt lost, moving what changes is worth advising.
const WASTEFUL: f64 = 0.2;

/// `diff-calls`.
#[derive(Debug, Serialize)]
pub struct DiffView {
    a: Heading,
    b: Heading,
    #[serde(flatten)]
    diff: Diff,
    advice: Option<String>,
}

impl DiffView {
    /// The view of how `b` differs from the earlier call `a`.
    pub fn new(a: &Call, b: &Call) -> Self {
        let diff = Diff::new(a, b);
        let advice = match diff.cause {
            Cause::System
                if diff.system.as_ref().is_some_and(|it| it.wasted_prefix_frac > WASTEFUL) =>
            {
                "Move text that changes to the end of the system prompt, or into the last message."
            }
            Cause::Model => {
                "If one of them is a side call, name the earlier call of B's model as A."
            }
            Cause::Tools => "Send the same tools, in the same order, with every call.",
            Cause::Overlap => "Let one call answer before sending others with the same start.",
            Cause::Idle => "Ask for a longer cache lifetime if such gaps are common.",
            Cause::Uncached => {
                "A prompt is cached only from about 1,024 tokens, and by Anthropic only up to a `cache_control` mark."
            }
            _ => "",
        };
        let advice = (!advice.is_empty()).then(|| advice.into());
        Self { a: Heading::of(a), b: Heading::of(b), diff, advice }
    }

    fn reason(&self) -> String {
        let Diff { cause, gap_ms, settings, system, messages, .. } = &self.diff;
        match (cause, system, messages) {
            (Cause::Model, ..) => "the model changed, and each has its own cache".into(),
            (Cause::Settings, ..) => {
                let names = settings.iter().filter(|it| it.affects_cache).map(|it| it.name.clone());
                format!("a setting changed: {}", some_of(&names.collect::<Vec<_>>()))
            }
            (Cause::Tools, ..) => "the tools changed".into(),
            (Cause::System, Some(change), _) => system_change(change),
            (Cause::Messages, _, Some(change)) => {
                format!("message {} changed", change.first_change)
            }
            (Cause::Idle, ..) => {
                format!(
                    "the prompt's start is the same, but {} passed, and the cache expired",
                    duration(*gap_ms as f64)
                )
            }
            (Cause::Overlap, ..) => {
                "the prompt's start is the same, but B began before A had ended".into()
            }
            (Cause::None, ..) => "B read all that A had left in the cache".into(),
            (Cause::Eviction, ..) => {
                "the prompt's start is the same and in time, so the provider presumably evicted it"
                    .into()
            }
            (Cause::Uncached, ..) => {
                "the prompt's start is the same, but A was never cached".into()
            }
            _ => "the prompt's start is the same".into(),
        }
    }
}

fn system_change(change: &SystemChange) -> String {
    let what =
        if change.timestamp { "a timestamp in the system prompt" } else { "the system prompt" };
    let (line, lost) = (change.first_change_line, percent(change.wasted_prefix_frac));
    format!("{what} changed at line {line}, and {lost} of that prompt comes after it")
}

fn tool_changes(ToolChanges { added, removed, changed }: &ToolChanges) -> String {
    let kinds = [("added", added), ("removed", removed), ("changed", changed)];
    let named = kinds
        .iter()
        .filter(|it| !it.1.is_empty())
        .map(|(how, it)| format!("{how} {}", some_of(it)));
    named.reduce(|all, next| format!("{all}; {next}")).unwrap_or("in another order".into())
}

impl View for DiffView {
    fn lay_out(&self, page: &mut Page) {
        let Diff { cache, model, settings, tools, system, messages, .. } = &self.diff;
        let (tone, label) = match cache {
            Some(CacheUse { hit: true, .. }) => (Tone::Good, "CACHE HIT"),
            Some(CacheUse { read_tokens: 0, .. }) => (Tone::Bad, "CACHE MISS"),
            Some(_) => (Tone::Bad, "PARTIAL MISS"),
            None => (Tone::Doubtful, "NO TOKEN COUNTS"),
        };
        page.headline(tone, label, self.reason());
        for (label, call) in [("A", &self.a), ("B", &self.b)] {
            let usage = call.usage.as_ref().map(token_use).unwrap_or_default();
            page.field(label, format!("{}  {}  {usage}", call.name(), local_time(call.ts, "%T")));
        }
        if let Some(CacheUse { available_tokens, read_tokens, .. }) = *cache {
            let [available, read] = [available_tokens, read_tokens].map(tokens);
            page.field("Cache", format!("B read {read} tokens; A had left {available}"));
        }
        let same = || "same".to_owned();
        page.field("Model", model.as_ref().map_or_else(same, |it| format!("{} -> {}", it.a, it.b)));
        let settings = settings.iter().map(|it| {
            let [a, b] = [&it.values.a, &it.values.b].map(|it| line(&it.to_string(), 40));
            let note = if it.affects_cache { "" } else { " (no part of the prompt)" };
            format!("{} {a} -> {b}{note}", it.name)
        });
        page.field(
            "Settings",
            settings.reduce(|all, next| format!("{all}; {next}")).unwrap_or_else(same),
        );
        page.field("Tools", tools.as_ref().map_or_else(same, tool_changes));
        let mut parting = |label, place: Option<(String, &Pair<String>)>| {
            page.field(label, place.as_ref().map_or_else(same, |it| it.0.clone()));
            if let Some((_, Pair { a, b })) = place {
                page.field("", format!("A: {a}"));
                page.field("", format!("B: {b}"));
            }
        };
        parting(
            "System",
            system
                .as_ref()
                .map(|it| (format!("differs from line {}", it.first_change_line), &it.text)),
        );
        parting(
            "Messages",
            messages
                .as_ref()
                .map(|it| (format!("differ from message {}", it.first_change), &it.text)),
        );
        self.advice.iter().for_each(|advice| page.text(advice));
    }
}
