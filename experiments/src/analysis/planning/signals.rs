//! Whether something seen in a trial predicts its failure, beyond how hard its case is.

use serde::Serialize;
use trialgate_datasets::{Observations, Results, Unit, column};
use trialgate_records::{Error, Result, named_enum};
use trialgate_stats::{
    Caveat, Estimate, Resampling, Settings, Variant, WithinAuroc, auroc, auroc_within, holm,
};
use trialgate_trace::{Reader, failure_flags};

use super::grid::{Grid, is_rate, verdict_column};
use crate::analysis::totals::value;
use crate::analysis::{Analysis, refused};

const LEAST_PAIRS: u64 = 20;
const LEAST_CASES: usize = 8;
/// A pooled AUROC from here up looks like a finding.
const TEMPTING: f64 = 0.6;
const TURNS: &str = "turns";
const TOOL_ERRORS: &str = "tool_errors";

named_enum! {
    /// What a signal is worth.
    pub enum SignalVerdict {
        /// Too few cases have both a failed and a passed trial in one arm.
        TooFewPairs = "too-few-pairs",
        /// It is higher in the failed trials of the same case and arm.
        AddsRunSignal = "adds-run-signal",
        /// It is higher on hard cases, and shows no more than that.
        TracksDifficulty = "tracks-difficulty",
        /// Nothing shows that it predicts failure.
        NoSignal = "no-signal",
    }
}

/// How well each signal tells failed trials from passed ones.
#[derive(Clone, Debug, Serialize)]
pub struct Signals {
    /// What any signal should be read against: difficulty, the arm, turns and tokens.
    pub references: Vec<SignalRow>,
    /// The signals, in the order given.
    pub signals: Vec<SignalRow>,
    /// The confidence level of the intervals.
    pub level: f64,
    /// What the cases are called.
    #[serde(skip)]
    pub unit: Unit,
    /// What a reader should know before trusting the verdicts.
    pub caveats: Vec<Caveat>,
}

/// The AUROCs of one signal: the share of (failed, passed) pairs of trials in which the failed one
/// scores higher, ties counting half. Each is `None` where there is no such pair.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SignalRow {
    /// What it is.
    pub name: String,
    /// The trials that have it and a verdict, and are not alone in their case.
    pub trials: usize,
    /// Over all pairs.
    pub pooled: Option<f64>,
    /// Over pairs of the same case.
    pub within_task: Option<f64>,
    /// Over pairs of the same case and arm, with an interval from resampling the cases.
    pub within_task_arm: Option<Estimate>,
    /// The number of pairs of the same case and arm.
    pub pairs: u64,
    /// The number of cases that have such a pair.
    pub tasks: usize,
    /// The p-value of `within_task_arm`, Holm-adjusted over the signals with enough pairs.
    pub p_holm: Option<f64>,
    /// What it is worth. A reference has none.
    pub verdict: Option<SignalVerdict>,
}

/// What a trial's trace says: each failure flag as 0 or 1, its tool errors, and as `turns` the main
/// agent's model calls. Nothing, if it cannot be read whole.
///
/// Read the arms with this as their [`Query::trace_metrics`](trialgate_datasets::Query).
pub fn trace_metrics(trace: &str) -> Vec<(&'static str, f64)> {
    let Some(reading) = Reader::default().read_text(trace).filter(|it| it.gaps().is_none()) else {
        return Vec::new();
    };
    let sessions = || reading.traces.iter().map(|trace| &trace.session);
    let is_raised = |name| sessions().flat_map(|it| &it.flags).any(|flag| flag.name == name);
    let errors: u64 = sessions().map(|it| it.stats.tool_errors).sum();
    let turns: u64 = reading.roots().map(|it| it.session.stats.llm_calls).sum();
    (failure_flags().map(|name| (name, f64::from(is_raised(name)))))
        .chain([(TOOL_ERRORS, errors as f64)])
        .chain((turns > 0).then_some((TURNS, turns as f64)))
        .collect()
}

/// Tests the metrics called `names`, which the arms were read with, as predictors of failure; and
/// before them, the [`trace_metrics`] that some trial has above 0.
///
/// # Errors
///
/// If an arm has no passes or fails.
pub fn signals(runs: &[&Results], names: &[String], analysis: &Analysis) -> Result<Signals> {
    let (trials, settings) = (Trials::of(runs)?, analysis.settings);
    let of_column = |name: &str| {
        let series: Vec<_> = runs.iter().map(|run| run.observations.metric(name)).collect();
        trials.scored(|trial| series[trial.arm as usize]?.get(trial.number))
    };
    let mut rows: Vec<SignalRow> = Vec::new();
    let series = |name| runs.iter().filter_map(move |run| run.observations.metric(name));
    let of_traces = failure_flags()
        .chain([TOOL_ERRORS])
        .filter(|name| series(*name).flat_map(|it| it.known()).any(|value| value > 0.0));
    for name in of_traces.map(|name| name as &str).chain(names.iter().map(String::as_str)) {
        if rows.iter().all(|row| row.name != name) {
            rows.push(of_column(name).row(name, settings)?);
        }
    }
    let unit = runs.last().map(|run| run.experiment.unit()).unwrap_or_default();
    let mut caveats = judge(&mut rows, settings.level.alpha(), unit)?;
    if rows.is_empty() {
        let message = match series(TOOL_ERRORS).next() {
            Some(_) => "no trace has a failure flag or a tool error",
            None => {
                "no trial has a trace that can be read: report one, or name a column with `--signal`"
            }
        };
        caveats.push(Caveat::new("no_signals", message));
    }

    let mut references = trials.scored(|_| Some(0.0)).baselines(runs.len(), settings)?;
    let tokens =
        trials.scored(|trial| tokens(&runs[trial.arm as usize].observations, trial.number));
    for (name, scored) in [(TURNS, of_column(TURNS)), (column::TOKENS, tokens)] {
        if !scored.scores.is_empty() && names.iter().all(|signal| signal != name) {
            references.push(scored.row(name, settings)?);
        }
    }
    Ok(Signals { references, signals: rows, level: settings.level.value(), unit, caveats })
}

fn tokens(run: &Observations, trial: usize) -> Option<f64> {
    let parts = column::TOKEN_COLUMNS.iter().filter_map(|name| run.metric(name)?.get(trial));
    parts.reduce(|sum, part| sum + part)
}

/// Gives each row its verdict, and returns what the verdicts leave unsaid.
fn judge(rows: &mut [SignalRow], alpha: f64, unit: Unit) -> Result<Vec<Caveat>> {
    let mut tested = Vec::new();
    for row in rows.iter_mut() {
        row.verdict = Some(SignalVerdict::TooFewPairs);
        let has_enough = row.pairs >= LEAST_PAIRS && row.tasks >= LEAST_CASES;
        tested.extend(row.within_task_arm.clone().filter(|_| has_enough).map(|it| (it, row)));
    }
    let raw: Vec<_> = tested.iter().map(|(within, _)| within.p_value.unwrap_or(1.0)).collect();
    let mut caveats = Vec::new();
    for ((within, row), p) in tested.into_iter().zip(holm(&raw).map_err(refused)?) {
        let could_be_chance = within.interval.is_none_or(|interval| interval.contains(0.5));
        row.p_holm = Some(p);
        row.verdict = Some(if p < alpha && within.value > 0.5 {
            SignalVerdict::AddsRunSignal
        } else if could_be_chance && row.pooled >= Some(TEMPTING) {
            SignalVerdict::TracksDifficulty
        } else {
            SignalVerdict::NoSignal
        });
        if p < alpha && within.value < 0.5 {
            let message =
                format!("`{}` is lower in failed trials, so it predicts passing", row.name);
            caveats.push(Caveat::new("predicts_passing", message));
        }
    }
    if rows.iter().any(|row| row.verdict == Some(SignalVerdict::TooFewPairs)) {
        caveats.push(Caveat::new("too_few_pairs", format!(
            "a verdict needs {LEAST_PAIRS} pairs of a failed and a passed trial of one {unit} and arm, \
             from {LEAST_CASES} {unit}s: run more `--trials`"
        )));
    }
    Ok(caveats)
}

/// A trial with a verdict.
#[derive(Clone, Copy)]
struct Trial {
    arm: u32,
    /// Its number in its arm.
    number: usize,
    case: u32,
    failed: bool,
}

/// The graded trials of all arms, by case.
struct Trials(Vec<Trial>);

impl Trials {
    fn of(runs: &[&Results]) -> Result<Self> {
        let (grid, mut trials) = (Grid::of(runs.iter().copied()), Vec::new());
        for (arm, results) in runs.iter().enumerate() {
            let pass = Some(column::PASS).filter(|name| is_rate(results, name));
            let verdicts = pass.or(verdict_column(results)).ok_or_else(|| {
                let name = &results.experiment.name;
                Error::input(format!(
                    "signals predict failure, and `{name}` has no passes or fails"
                ))
                .help("add a `pass` column")
            })?;
            let (run, verdicts) = (&results.observations, results.observations.metric(verdicts));
            trials.extend((0..run.trials()).filter_map(|number| {
                let failed = value(run, verdicts, number)? == 0.0;
                let case = grid.number(arm, run.case[number]);
                Some(Trial { arm: arm as u32, number, case, failed })
            }));
        }
        trials.sort_by_key(|trial| trial.case);
        Ok(Self(trials))
    }

    /// The trials that have a score, and are not alone in their case.
    fn scored(&self, score: impl Fn(&Trial) -> Option<f64>) -> Scored {
        let mut scored = Scored::default();
        let known: Vec<_> = self.0.iter().filter_map(|it| Some((it, score(it)?))).collect();
        let cases = known.chunk_by(|(a, _), (b, _)| a.case == b.case);
        for &(trial, score) in cases.filter(|trials| trials.len() > 1).flatten() {
            scored.failed.push(trial.failed);
            scored.scores.push(score);
            scored.cases.push(trial.case);
            scored.arms.push(trial.arm);
        }
        scored
    }
}

#[derive(Clone, Default)]
struct Scored {
    failed: Vec<bool>,
    scores: Vec<f64>,
    cases: Vec<u32>,
    arms: Vec<u32>,
}

impl Scored {
    fn row(&self, name: &str, settings: Settings) -> Result<SignalRow> {
        let pooled = auroc(&self.failed, &self.scores, Variant::Textbook, settings.level);
        let mut row = SignalRow {
            name: name.into(),
            trials: self.scores.len(),
            pooled: if_any_pair(pooled)?.map(|pooled| pooled.estimate.value),
            within_task: self.within(None, hasty(settings))?.map(|within| within.estimate.value),
            ..SignalRow::default()
        };
        if let Some(within) = self.within(Some(&self.arms), settings)? {
            (row.pairs, row.tasks) = (within.pairs, within.clusters);
            row.within_task_arm = Some(within.estimate);
        }
        Ok(row)
    }

    fn within(&self, arms: Option<&[u32]>, settings: Settings) -> Result<Option<WithinAuroc>> {
        // The resamples only measure a spread, which a thousand give to 2%.
        let cases = self.cases.chunk_by(|a, b| a == b).count().max(1);
        let resamples = settings.resampling.resamples.min((20_000_000 / cases).max(1_000));
        let settings =
            Settings { resampling: Resampling { resamples, ..settings.resampling }, ..settings };
        if_any_pair(auroc_within(&self.failed, &self.scores, &self.cases, arms, settings))
    }

    /// The rows for knowing only a trial's case, and only its arm.
    ///
    /// A trial scores the fail share of the others in its group. Within a group, that alone would
    /// lose every pair; leaving out both trials of the pair ties them, so each is given its half.
    fn baselines(&self, arms: usize, settings: Settings) -> Result<Vec<SignalRow>> {
        let pairs = |groups: &[u32]| self.outcomes(groups).iter().map(|n| n[0] * n[1]).sum::<f64>();
        let all = pairs(&vec![0; self.failed.len()]);
        let row = |name, groups: &[u32]| {
            let counts = self.outcomes(groups);
            let others = |(&group, &failed): (&u32, &bool)| {
                let [passes, fails] = counts[group as usize];
                (fails - f64::from(failed)) / (passes + fails - 1.0).max(1.0)
            };
            let scores = groups.iter().zip(&self.failed).map(others).collect();
            let mut row = Self { scores, ..self.clone() }.row(name, hasty(settings))?;
            row.pooled = row.pooled.map(|area| area + 0.5 * pairs(groups) / all);
            if let Some(within) = &mut row.within_task_arm {
                (within.value, within.interval, within.p_value) = (0.5, None, None);
                within.method.resampling = None;
                within.caveats.clear();
            }
            Ok::<_, Error>(row)
        };
        let difficulty = row("difficulty(loo)", &self.cases)?;
        let within_task = difficulty.within_task.map(|_| 0.5);
        let mut rows = vec![SignalRow { within_task, ..difficulty }];
        if arms > 1 {
            let arm = row("arm(loo)", &self.arms)?;
            let tied = 0.5 * arm.pairs as f64 / pairs(&self.cases);
            rows.push(SignalRow { within_task: arm.within_task.map(|area| area + tied), ..arm });
        }
        Ok(rows)
    }

    /// The passes and fails of each group.
    fn outcomes(&self, groups: &[u32]) -> Vec<[f64; 2]> {
        let mut counts = vec![[0.0; 2]; groups.iter().max().map_or(0, |&last| last as usize + 1)];
        for (&group, &failed) in groups.iter().zip(&self.failed) {
            counts[group as usize][usize::from(failed)] += 1.0;
        }
        counts
    }
}

/// For an AUROC whose interval is not wanted.
fn hasty(settings: Settings) -> Settings {
    Settings { resampling: Resampling { resamples: 2, ..settings.resampling }, ..settings }
}

fn if_any_pair<T>(area: Result<T, trialgate_stats::Error>) -> Result<Option<T>> {
    match area {
        Err(trialgate_stats::Error::Insufficient(_)) => Ok(None),
        other => other.map(Some).map_err(refused),
    }
}
