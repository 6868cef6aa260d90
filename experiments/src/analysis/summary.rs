//! What one run shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use trialgate_datasets::{Experiment, Failure, Observations, Query, Results, Store, column};
use trialgate_records::{CaseKind, Outcome, Result};
use trialgate_stats::{Estimate, PassK, Tally, mean, pass_k, pass_rate};

use super::seq::{SeqSummary, SeqTallies};
use super::totals::{Total, add_by_case, cluster_labels, value};
use super::{Analysis, JudgeStanding, refused, some_of};

const COMMONEST_FAILURES: usize = 10;

/// An experiment with its summary.
#[derive(Clone, Debug, Serialize)]
pub struct Summarised {
    /// What it is.
    #[serde(flatten)]
    pub experiment: Experiment,
    /// What it shows.
    pub summary: Summary,
}

/// The totals and rates of one run. Rates and means weigh every case the same.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// Cases with at least one trial.
    pub cases: usize,
    /// Trials, the unknown ones included.
    pub trials: usize,
    /// Trials that passed.
    pub passes: usize,
    /// Trials in which the task crashed, timed out or was refused. They count as fails.
    pub task_errors: usize,
    /// Trials with no verdict. They are left out of every rate.
    pub unknown: usize,
    /// The unknown trials that an outage or a broken setup caused.
    pub infra: usize,
    /// Planned trials that have not run.
    pub missing: usize,
    /// What the user should know about how its source was read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// Whether the rows of a case were taken as its repeats, for want of a `trial` column.
    pub repeats_inferred: bool,
    /// The number of clusters, if the cases have any.
    pub clusters: Option<usize>,
    /// The pass rate, if the run has verdicts.
    pub rate: Option<Estimate>,
    /// The mean of the metric that was asked for, or of the scores of a run with no verdicts.
    pub mean: Option<Estimate>,
    /// The column behind `mean`.
    pub metric: Option<String>,
    /// pass@k and pass^k.
    pub pass_k: Vec<PassK>,
    /// What sequential attempts gained.
    #[serde(flatten)]
    pub sequential: Option<SeqSummary>,
    /// Cases that both passed and failed.
    pub flaky: Vec<String>,
    /// Each grader's results.
    pub graders: Vec<GraderSummary>,
    /// The graders that ask a model, and how far each can be trusted.
    pub judges: Vec<JudgeStanding>,
    /// The pass rate of each kind of case.
    pub kinds: BTreeMap<CaseKind, Estimate>,
    /// How long trials took.
    pub latency_ms: Option<Latency>,
    /// The sum of the known costs.
    pub cost_usd: Option<f64>,
    /// Trials that ran and whose cost is not known.
    pub unpriced_trials: usize,
    /// What the graders cost, beside `cost_usd`.
    pub grading_cost_usd: Option<f64>,
    /// The graders' tokens.
    pub grading_tokens: Option<u64>,
    /// Uncached prompt tokens.
    pub input_tokens: Option<u64>,
    /// Reply tokens.
    pub output_tokens: Option<u64>,
    /// Prompt tokens read from a cache.
    pub cache_read_tokens: Option<u64>,
    /// Prompt tokens written to a cache.
    pub cache_write_tokens: Option<u64>,
    /// The commonest causes of failure, commonest first.
    #[serde(serialize_with = "with_causes")]
    pub failures: Vec<(String, Failure)>,
    /// How the run falls short of [`Analysis::min_rate`] and [`Analysis::min_case_rate`].
    pub shortfalls: Vec<String>,
    /// The cases below [`Analysis::min_case_rate`].
    pub cases_below_floor: Vec<String>,
}

/// One grader's results in one run.
#[derive(Clone, Debug, Serialize)]
pub struct GraderSummary {
    /// Its name.
    pub name: String,
    /// The share that it passed.
    pub pass_rate: Option<f64>,
    /// Its mean score.
    pub mean_score: Option<f64>,
}

/// Latencies in milliseconds, without waits for rate limits and retries.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Latency {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub p50: f32,
    /// The 95th percentile.
    pub p95: f32,
}

fn with_causes<S: serde::Serializer>(
    failures: &[(String, Failure)],
    out: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Caused<'a> {
        cause: &'a str,
        #[serde(flatten)]
        failure: &'a Failure,
    }
    out.collect_seq(failures.iter().map(|(cause, failure)| Caused { cause, failure }))
}

impl Summarised {
    /// Summarises results that have been read.
    ///
    /// # Errors
    ///
    /// If a value is too large to analyse.
    pub fn of(results: &Results, analysis: &Analysis) -> Result<Self> {
        let mut tallies = Tallies::default();
        tallies.add(&results.observations);
        tallies.finish(results, analysis)
    }

    /// Summarises a stored experiment, without holding its trials in memory.
    ///
    /// # Errors
    ///
    /// If it cannot be read.
    pub fn stored(
        store: &Store,
        experiment: &Experiment,
        query: &Query,
        analysis: &Analysis,
    ) -> Result<Self> {
        let mut tallies = Tallies::default();
        let results = store.scan_results(experiment, query, &mut |batch| {
            tallies.add(batch);
            batch.clear_trials();
        })?;
        tallies
            .finish(&results, &Analysis { calibrations: store.calibrations()?, ..analysis.clone() })
    }
}

/// What is kept of each batch of trials.
#[derive(Default)]
struct Tallies {
    counts: Summary,
    by_case: BTreeMap<String, Vec<Total>>,
    /// Metrics with a value other than 0 and 1.
    continuous: BTreeSet<String>,
    spent: BTreeMap<&'static str, Total>,
    latencies: Vec<f32>,
    seq: SeqTallies,
}

impl Tallies {
    fn add(&mut self, run: &Observations) {
        let count = |outcome| run.outcomes.iter().filter(|&&other| other == outcome).count();
        self.seq.add(run);
        self.counts.trials += run.trials();
        self.counts.task_errors += count(Outcome::TaskError);
        self.counts.infra += count(Outcome::Infra);

        let own = [run.main_metric(), run.chosen_metric.as_deref()]
            .into_iter()
            .flatten()
            .map(String::from);
        let of_graders = run
            .graders
            .iter()
            .flat_map(|name| [column::grader_pass(name), column::grader_score(name)]);
        for name in own.chain(of_graders).collect::<BTreeSet<_>>() {
            if run.metric(&name).is_some_and(|series| !series.is_binary()) {
                self.continuous.insert(name.clone());
            }
            add_by_case(self.by_case.entry(name.clone()).or_default(), run, &name, |_| true);
        }
        for name in column::TOKEN_COLUMNS.into_iter().chain([
            column::COST,
            column::GRADING_COST,
            column::GRADING_TOKENS,
        ]) {
            let total = self.spent.entry(name).or_default();
            run.metric(name)
                .into_iter()
                .flat_map(|series| series.known())
                .for_each(|spent| total.add(spent));
        }
        let [cost, latency] = [column::COST, column::LATENCY].map(|name| run.metric(name));
        for trial in (0..run.trials()).filter(|&trial| run.outcomes[trial] != Outcome::Infra) {
            self.counts.unpriced_trials += usize::from(value(run, cost, trial).is_none());
            self.latencies.extend(value(run, latency, trial).map(|latency| latency as f32));
        }
    }

    fn finish(mut self, results: &Results, analysis: &Analysis) -> Result<Summarised> {
        let (run, experiment) = (&results.observations, results.experiment.clone());
        let counts = std::mem::take(&mut self.counts);
        let sum = |name| self.spent.get(name).filter(|total| total.is_known()).map(Total::sum);
        let tokens = |name| sum(name).map(|tokens| tokens as u64);
        let main = run.main_metric().unwrap_or(column::PASS);
        let known: usize = self.cases(main).map(|(_, total)| total.count as usize).sum();
        let mut failures: Vec<_> = run.failures.clone().into_iter().collect();
        failures.sort_by_key(|(_, failure)| Reverse(failure.trials));
        failures.truncate(COMMONEST_FAILURES);
        let mean_of = |name: String| {
            Some(Total::of(self.cases(&name).map(|(_, total)| total.mean())))
                .filter(Total::is_known)
                .map(|all| all.mean())
        };
        let grader = |name: &String| GraderSummary {
            name: name.clone(),
            pass_rate: mean_of(column::grader_pass(name)),
            mean_score: mean_of(column::grader_score(name)),
        };
        let mut summary = Summary {
            cases: run.ids.len(),
            notices: run.notices.clone(),
            unknown: counts.trials - known,
            missing: experiment.design.planned_trials.saturating_sub(counts.trials),
            repeats_inferred: !run.numbered && counts.trials > run.ids.len(),
            clusters: Some(run.clusters.len()).filter(|&clusters| clusters > 0),
            graders: run.graders.iter().map(grader).collect(),
            judges: (experiment.design.graders.iter().filter(|grader| grader.is_judge()))
                .map(|judge| JudgeStanding::of(judge, &analysis.calibrations))
                .collect(),
            cost_usd: sum(column::COST),
            grading_cost_usd: sum(column::GRADING_COST),
            grading_tokens: tokens(column::GRADING_TOKENS),
            input_tokens: tokens(column::INPUT_TOKENS),
            output_tokens: tokens(column::OUTPUT_TOKENS),
            cache_read_tokens: tokens(column::CACHE_READ_TOKENS),
            cache_write_tokens: tokens(column::CACHE_WRITE_TOKENS)
                .map(|written| written + tokens(column::CACHE_WRITE_1H_TOKENS).unwrap_or(0)),
            failures,
            ..counts
        };
        let has_verdicts = known > 0
            && !self.continuous.contains(main)
            && !results.experiment.design.is_expense(main);
        if has_verdicts {
            self.add_rates(&mut summary, run, main, analysis)?;
        }
        let measured = run.chosen_metric.as_deref().unwrap_or(main);
        if (measured != main || !has_verdicts) && self.cases(measured).next().is_some() {
            let values: Vec<_> = self.cases(measured).map(|(_, total)| total.mean()).collect();
            let clusters =
                cluster_labels(self.cases(measured).map(|(case, _)| run.facts[case].cluster));
            summary.mean =
                Some(mean(&values, clusters.as_deref(), analysis.settings).map_err(refused)?);
            summary.metric = Some(measured.into());
        }
        summary.sequential = self.seq.finish(run, &summary.pass_k, analysis.settings.level)?;
        summary.latency_ms = latency(&mut self.latencies);
        summary.shortfalls = shortfalls(&summary, analysis);
        Ok(Summarised { experiment, summary })
    }

    fn add_rates(
        &self,
        summary: &mut Summary,
        run: &Observations,
        metric: &str,
        analysis: &Analysis,
    ) -> Result<()> {
        let cases = || self.cases(metric).map(|(case, total)| (case, total.tally()));
        let rate = |kind: Option<CaseKind>| {
            let cases =
                cases().filter(move |&(case, _)| kind.is_none() || run.facts[case].kind == kind);
            let clusters = cluster_labels(cases.clone().map(|(case, _)| run.facts[case].cluster));
            let tallies: Vec<_> = cases.map(|(_, tally)| tally).collect();
            pass_rate(&tallies, clusters.as_deref(), analysis.settings.level).map_err(refused)
        };
        let ids = |is_listed: &dyn Fn(Tally) -> bool| {
            let listed = cases().filter(|&(_, tally)| is_listed(tally));
            let mut ids: Vec<_> = listed.map(|(case, _)| run.ids.get(case).to_owned()).collect();
            ids.sort_unstable();
            ids
        };
        summary.rate = Some(rate(None)?);
        for kind in cases().filter_map(|(case, _)| run.facts[case].kind).collect::<BTreeSet<_>>() {
            summary.kinds.insert(kind, rate(Some(kind))?);
        }
        let tallies: Vec<_> = cases().map(|(_, tally)| tally).collect();
        summary.passes = tallies.iter().map(|tally| tally.passes as usize).sum();
        let most = tallies.iter().map(|tally| tally.trials).max().unwrap_or(0);
        let is_listed = |k: &u32| *k <= 10 || [16, 20, 32, 50, 64, 100, most].contains(k);
        summary.pass_k = (1..=most).filter(is_listed).filter_map(|k| pass_k(&tallies, k)).collect();
        summary.flaky = ids(&|tally| (1..tally.trials).contains(&tally.passes));
        if let Some(floor) = analysis.min_case_rate {
            summary.cases_below_floor = ids(&|tally| is_below(tally.share(), floor));
        }
        Ok(())
    }

    /// The cases with a known value, by number.
    fn cases(&self, metric: &str) -> impl Iterator<Item = (usize, &Total)> + Clone + use<'_> {
        let totals = self.by_case.get(metric).map_or(&[][..], Vec::as_slice);
        totals.iter().enumerate().filter(|(_, total)| total.is_known())
    }
}

/// A rate that is the floor, but for rounding, reaches it.
fn is_below(rate: f64, floor: f64) -> bool {
    rate < floor - 1e-12
}

fn shortfalls(summary: &Summary, analysis: &Analysis) -> Vec<String> {
    let percent = |share: f64| format!("{}%", (share * 1e4).round() / 1e2);
    let mut found = Vec::new();
    match (analysis.min_rate, &summary.rate) {
        (Some(floor), Some(rate)) if is_below(rate.value, floor) => {
            found.push(format!(
                "the pass rate, {}, is below {}",
                percent(rate.value),
                percent(floor)
            ));
        }
        (floor, None) if floor.or(analysis.min_case_rate).is_some() => {
            found.push("there is no pass rate".into())
        }
        _ => {}
    }
    if let Some(floor) = analysis.min_case_rate.filter(|_| !summary.cases_below_floor.is_empty()) {
        found.push(format!(
            "cases that pass under {} of their trials: {}",
            percent(floor),
            some_of(&summary.cases_below_floor)
        ));
    }
    found
}

fn latency(all: &mut [f32]) -> Option<Latency> {
    let total = Some(Total::of(all.iter().copied().map(f64::from))).filter(Total::is_known)?;
    let mut percentile = |percent: usize| {
        *all.select_nth_unstable_by((all.len() * percent).div_ceil(100) - 1, f32::total_cmp).1
    };
    Some(Latency { mean: total.mean(), p50: percentile(50), p95: percentile(95) })
}
