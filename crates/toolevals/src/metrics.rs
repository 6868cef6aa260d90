//! The numbers of one trial. They come from its events and its tap, never from what the agent says.

use std::collections::{BTreeMap, BTreeSet};

use globset::{Glob, GlobSet};
use trialgate_datasets::TaskMetric;
use trialgate_mcp::{Class, TapRecord};
use trialgate_providers::Prices;
use trialgate_records::{Trial, Usage, named_enum};
use trialgate_trace::{Body, Event, Step, Trace};

use crate::ToolTask;
use crate::driver::Driven;
use crate::suite::Target;

named_enum! {
    /// A number that a trial may have.
    pub enum TrialMetric {
        /// The agent's model calls.
        Turns = "turns",
        /// All tokens, cache reads included.
        Tokens = "tokens",
        /// What it cost.
        Cost = "cost_usd",
        /// What it would have cost with every prompt token at the input rate.
        FlatCost = "flat_cost_usd",
        /// The share of prompt tokens that were read from a cache.
        CacheReadShare = "cache_read_share",
        /// The driver's time, without setup, checks and waits for an outage.
        Wall = "wall_ms",
        /// The agent's calls of any tool.
        ToolCalls = "tool_calls",
        /// The tapped calls that are not housekeeping.
        TargetCalls = "target_calls",
        /// Those that were well formed, and did not succeed.
        FailedCalls = "failed_calls",
        /// The share that the target could not accept.
        InvalidRate = "invalid_rate",
        /// Looks at help pages, manuals and the target's docs.
        HelpLookups = "help_lookups",
        /// Calls of a tool or subcommand whose last call was invalid or failed.
        Retries = "retries",
        /// Of the tools that had such a call, the share that later succeeded.
        RecoveryRate = "recovery_rate",
        /// Whether the first call that was not for help succeeded.
        FirstCallCorrect = "first_call_correct",
        /// Target calls over the fewest that the task needs.
        Efficiency = "efficiency",
        /// The 95th percentile of the model calls' times.
        LlmP95 = "llm_p95_ms",
        /// The 95th percentile of the target calls' times.
        TargetP95 = "target_latency_p95_ms",
        /// The share of tool outputs that the cap cut.
        OutputCutRate = "output_cut_rate",
        /// Cuts that left JSON invalid.
        BrokenJsonCuts = "broken_json_cuts",
        /// Tapped calls over the shell commands that name the CLI, at most 1.
        TapCoverage = "tap_coverage",
    }
}

impl TrialMetric {
    /// The columns that a tool eval adds to its results. Every run has tokens and cost.
    pub(crate) fn columns() -> Vec<TaskMetric> {
        use TrialMetric::{
            CacheReadShare, Cost, FirstCallCorrect, RecoveryRate, TapCoverage, Tokens,
        };
        let gains = [CacheReadShare, RecoveryRate, FirstCallCorrect, TapCoverage];
        let column = |metric: &Self| TaskMetric {
            name: metric.to_string(),
            lower_is_better: !gains.contains(metric),
        };
        Self::ALL.iter().filter(|metric| ![Tokens, Cost].contains(*metric)).map(column).collect()
    }

    /// Those that a stored trial has. One that never ran has none, whatever it cost.
    pub(crate) fn of(trial: &Trial) -> BTreeMap<Self, f64> {
        let value = |metric: Self| match metric {
            Self::Tokens => trial.usage.map(|usage| usage.tokens() as f64),
            Self::Cost => trial.cost_usd,
            _ => trial.metrics.get(metric.as_str()).copied(),
        };
        let known = Self::ALL.iter().filter(|_| trial.fault.is_none());
        known.filter_map(|&metric| Some((metric, value(metric)?))).collect()
    }
}

/// What a trial's metrics are worked out from.
pub(crate) struct Measures<'a> {
    pub driven: &'a Driven,
    /// `None` if the shell was simulated.
    pub tap: Option<&'a [TapRecord]>,
    pub target: &'a Target,
    pub task: &'a ToolTask,
    pub prices: &'a Prices,
}

type Row = (TrialMetric, Option<f64>);

fn count<T>(items: impl Iterator<Item = T>) -> f64 {
    items.count() as f64
}

fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// By nearest rank.
fn p95(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() * 95).div_ceil(100).checked_sub(1)?).copied()
}

impl Measures<'_> {
    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let trace = Trace { events: self.driven.events.clone(), ..Trace::default() };
        let steps = trace.steps();
        let of_steps = (!trace.events.is_empty()).then(|| self.of_steps(&steps));
        let of_tap = self.tap.map(|tap| self.of_tap(tap, &steps));
        let rows = self.of_spend().into_iter().chain(of_steps.into_iter().chain(of_tap).flatten());
        rows.filter_map(|(metric, value)| Some((metric.to_string(), value?))).collect()
    }

    fn of_spend(&self) -> Vec<Row> {
        let Driven { events, usage, cost_usd, wall, is_cost_reported, .. } = self.driven;
        let calls = || events.iter().filter(|event| matches!(event.body, Body::LlmCall(_)));
        let turns = || self.driven.turns();
        let flat = |call: &Event| {
            let used = call.usage?;
            let (input_tokens, output_tokens) = (used.prompt_tokens(), used.output_tokens);
            let usage = Usage { input_tokens, output_tokens, ..Usage::default() };
            self.prices.cost_usd(call.model.as_deref()?, &usage)
        };
        let is_priced = cost_usd.is_some() && !is_cost_reported && calls().next().is_some();
        let read_share =
            |it: Usage| share(it.cache_read_tokens as f64, (it.tokens() - it.output_tokens) as f64);
        vec![
            (TrialMetric::Turns, Some(count(turns())).filter(|&turns| turns > 0.0)),
            (TrialMetric::FlatCost, calls().map(flat).sum::<Option<f64>>().filter(|_| is_priced)),
            (TrialMetric::CacheReadShare, usage.and_then(read_share)),
            (TrialMetric::Wall, Some(wall.as_micros() as f64 / 1e3)),
            (TrialMetric::LlmP95, p95(turns().filter_map(|call| Some(call.duration_ms? as f64)))),
        ]
    }

    fn of_steps(&self, steps: &[Step<'_>]) -> Vec<Row> {
        let cuts = || steps.iter().filter_map(|step| step.end?.cut.as_ref());
        let broken = count(cuts().filter(|cut| cut.was_json && !cut.valid_json));
        let (all, is_capped) = (count(steps.iter()), self.driven.is_capped);
        vec![
            (TrialMetric::ToolCalls, Some(all)),
            (TrialMetric::OutputCutRate, share(count(cuts()), all).filter(|_| is_capped)),
            (TrialMetric::BrokenJsonCuts, is_capped.then_some(broken)),
        ]
    }

    fn of_tap(&self, tap: &[TapRecord], steps: &[Step<'_>]) -> Vec<Row> {
        let calls = || tap.iter().filter(|record| record.class != Class::Meta);
        let of_class = |class| count(tap.iter().filter(move |record| record.class == class));
        let attempts = || calls().filter(|record| record.class != Class::Help);
        let (mut failing, mut failed, mut recovered) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut retries = 0.0;
        for TapRecord { tool, class, .. } in attempts() {
            retries += f64::from(failing.remove(tool));
            if class.is_error() {
                failing.insert(tool);
                failed.insert(tool);
            } else if failed.contains(tool) {
                recovered.insert(tool);
            }
        }
        let (all, fewest) = (count(calls()), self.task.expect.min_target_calls);
        let programs = steps.iter().filter(|step| step.ran()).flat_map(|step| step.programs());
        let named = self.target.cli().map(|cli| count(programs.filter(|it| *it == cli.bin)));
        let coverage = named.and_then(|named| share(count(tap.iter()).min(named), named));
        vec![
            (TrialMetric::TargetCalls, Some(all)),
            (TrialMetric::FailedCalls, Some(of_class(Class::Failed))),
            (TrialMetric::InvalidRate, share(of_class(Class::Invalid), all)),
            (TrialMetric::HelpLookups, Some(of_class(Class::Help) + self.reads_of_docs(steps))),
            (TrialMetric::Retries, Some(retries)),
            (TrialMetric::RecoveryRate, share(count(recovered.iter()), count(failed.iter()))),
            (
                TrialMetric::FirstCallCorrect,
                attempts().next().map(|it| f64::from(it.class == Class::Ok)),
            ),
            (TrialMetric::Efficiency, fewest.and_then(|fewest| share(all, fewest as f64))),
            (TrialMetric::TargetP95, p95(calls().map(|record| record.duration_ms))),
            (TrialMetric::TapCoverage, coverage),
        ]
    }

    /// The steps that read a manual, one of the target's `docs`, or one of its `docs_urls`.
    fn reads_of_docs(&self, steps: &[Step<'_>]) -> f64 {
        let Target { docs, docs_urls, .. } = self.target;
        let anywhere = docs.iter().flat_map(|glob| [glob.clone(), format!("**/{glob}")]);
        let docs = GlobSet::new(anywhere.flat_map(|glob| Glob::new(&glob))).unwrap_or_default();
        let is_lookup = |step: &&Step<'_>| {
            let (line, input) =
                (step.call.command().unwrap_or_default(), step.call.input.to_string());
            let words = line.split(|it: char| it.is_whitespace() || "'\";|&<>()".contains(it));
            let names_docs = words.chain(step.call.path()).any(|path| docs.is_match(path));
            step.programs().any(|program| ["man", "tldr"].contains(&program))
                || names_docs && step.edits.is_empty()
                || docs_urls.iter().any(|url| input.contains(url.trim_end_matches('*')))
        };
        count(steps.iter().filter(is_lookup))
    }
}
