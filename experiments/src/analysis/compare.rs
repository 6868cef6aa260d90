//! The paired comparison of two runs.

use serde::Serialize;
use trialgate_datasets::{Results, Unit, column};
use trialgate_records::{Error, Outcome, Reason, Result};
use trialgate_stats::{Caveat, Estimate, Sensitivity, holm};

use super::changes::{CaseKinds, Coverage, McNemar};
use super::correction::{self, Correction};
use super::gate::{GateResult, Judge};
use super::groups::{self, GroupRow};
use super::guards::{self, Guard};
use super::paired::{Metric, Paired, Verdict};
use super::pairing::{Pairing, Reading};
use super::planning::{Signals, signals};
use super::totals::value;
use super::{Analysis, Evidence, Pairwise, Summarised, caveats, refused};

/// What two runs on the same cases show about a change. A is the baseline and B the candidate.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The baseline, on all its cases.
    pub a: Summarised,
    /// The candidate, on all its cases.
    pub b: Summarised,
    /// What was compared.
    pub metric: Metric,
    /// The confidence level of the intervals.
    pub level: f64,
    /// The number of cases graded on both sides.
    pub cases: usize,
    /// The number of clusters among them, if they have any.
    pub clusters: Option<usize>,
    /// The number of cases that B lacks.
    pub only_in_a: usize,
    /// The number of cases that A lacks.
    pub only_in_b: usize,
    /// The cases left out because their input or expected answer differs.
    pub changed: Vec<String>,
    /// A's mean on the shared cases.
    pub mean_a: f64,
    /// B's mean on the shared cases.
    pub mean_b: f64,
    /// B − A, with the p-value of the sign-flip test.
    pub delta: Estimate,
    /// That p-value, Holm-adjusted over the candidates of a run that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_holm: Option<f64>,
    /// B − A as human labels correct it, if the compared metric rests on a judge that has any.
    pub corrected: Option<Correction>,
    /// What the data shows: by the corrected B − A, where there is one.
    pub verdict: Verdict,
    /// The cases fixed and broken, where trials pass or fail.
    pub mcnemar: Option<McNemar>,
    /// What this design can find.
    pub power: Sensitivity,
    /// Each grader that both sides have.
    pub graders: Vec<MetricRow>,
    /// Cost and latency, and the pass rate if something else was compared.
    pub others: Vec<MetricRow>,
    /// The trials that A and B lost.
    pub unknown: [Lost; 2],
    /// With repeats, the cases that only one side ever passes.
    pub coverage: Option<Coverage>,
    /// What became of the cases that have a kind.
    pub case_kinds: Option<CaseKinds>,
    /// The comparison within each kind of case.
    pub kinds: Vec<GroupRow>,
    /// The comparison within each group that was asked for.
    pub groups: Vec<GroupRow>,
    /// The sets of cases that must not break.
    pub guards: Vec<Guard>,
    /// Whether trial-level signals predict failure, if that was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signals: Option<Signals>,
    /// What pairwise judges prefer.
    pub pairwise: Option<Pairwise>,
    /// What a reader should know before trusting the verdict.
    pub caveats: Vec<Caveat>,
    /// What to do, if a policy was given.
    pub gate: Option<GateResult>,
}

impl Comparison {
    /// What its cases are called.
    pub fn unit(&self) -> Unit {
        self.b.experiment.unit()
    }

    /// The correction that the verdict and the gate go by, with its B − A.
    pub fn correction(&self) -> Option<(&Correction, &Estimate)> {
        self.corrected
            .as_ref()
            .and_then(|correction| Some((correction, correction.delta.as_ref()?)))
    }
}

/// Another metric on the shared cases.
#[derive(Clone, Debug, Serialize)]
pub struct MetricRow {
    /// What it is.
    #[serde(flatten)]
    pub metric: Metric,
    /// A's mean.
    pub a: f64,
    /// B's mean.
    pub b: f64,
    /// B − A.
    pub delta: Estimate,
    /// For a judge with human labels, the correction that they give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ppi: Option<Correction>,
}

/// The trials of one side that have no value for the compared metric.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Lost {
    /// Lost to an outage or a broken setup.
    pub infra: usize,
    /// Run, but with no value.
    pub ungraded: usize,
    /// Planned, but not run.
    pub missing: usize,
    /// Trials that do have a value.
    pub scored: usize,
}

impl Lost {
    /// The number of trials lost.
    pub fn total(&self) -> usize {
        self.infra + self.ungraded + self.missing
    }

    fn of(results: &Results, metric: &str) -> Self {
        let (run, series) = (&results.observations, results.observations.metric(metric));
        let scored = (0..run.trials()).filter(|&trial| value(run, series, trial).is_some()).count();
        let infra = run.outcomes.iter().filter(|&&outcome| outcome == Outcome::Infra).count();
        let missing = results.experiment.design.planned_trials.saturating_sub(run.trials());
        Self { infra, ungraded: run.trials() - scored - infra, missing, scored }
    }
}

/// Compares a candidate with a baseline, case by case.
///
/// # Errors
///
/// If they share no graded case, or the gate's margin does not fit the metric.
pub fn compare(a: &Results, b: &Results, analysis: &Analysis) -> Result<Comparison> {
    compare_with(a, b, analysis, &Evidence::default())
}

/// As [`compare`], weighing human labels and pairwise judges too.
///
/// # Errors
///
/// As [`compare`], or if the labels do not fit the compared metric.
pub fn compare_with(
    a: &Results,
    b: &Results,
    analysis: &Analysis,
    evidence: &Evidence,
) -> Result<Comparison> {
    Measured::new([a, b], analysis)?.conclude(None, analysis, evidence)
}

/// Compares each candidate with the baseline. With several, p-values are Holm-adjusted over them.
///
/// # Errors
///
/// As [`compare`].
pub fn compare_arms(
    baseline: &Results,
    candidates: &[Results],
    analysis: &Analysis,
) -> Result<Vec<Comparison>> {
    let all: Vec<_> =
        candidates.iter().map(|b| Measured::new([baseline, b], analysis)).collect::<Result<_>>()?;
    let raw: Vec<_> = all.iter().map(|one| one.delta.p_value.unwrap_or(1.0)).collect();
    let adjusted = if all.len() > 1 { holm(&raw).map_err(refused)? } else { Vec::new() };
    all.into_iter()
        .enumerate()
        .map(|(at, one)| one.conclude(adjusted.get(at).copied(), analysis, &Evidence::default()))
        .collect()
}

/// A comparison as far as its p-value, which other comparisons may still adjust.
struct Measured<'a> {
    pairing: Pairing<'a>,
    metric: Metric,
    paired: Paired,
    delta: Estimate,
    summaries: [Summarised; 2],
}

impl<'a> Measured<'a> {
    fn new(runs: [&'a Results; 2], analysis: &Analysis) -> Result<Self> {
        let (measured, [a, b]) = side_by_side(
            runs,
            || Self::measure(runs, analysis),
            || runs.map(|run| Summarised::of(run, analysis)),
        );
        let (pairing, metric, paired, delta) = measured?;
        Ok(Self { pairing, metric, paired, delta, summaries: [a?, b?] })
    }

    fn measure(
        runs: [&'a Results; 2],
        analysis: &Analysis,
    ) -> Result<(Pairing<'a>, Metric, Paired, Estimate)> {
        let pairing = Pairing::new(runs, analysis.settings.level)?;
        let metric = pairing.main_metric(analysis)?;
        analysis.gate.iter().try_for_each(|gate| gate.check(metric.is_rate))?;
        let paired = pairing.sample(&metric, Reading::AsObserved);
        if paired.is_empty() {
            let ([a, b], unit) = (runs.map(|run| &run.experiment.name), runs[1].experiment.unit());
            return Err(Error::new(
                Reason::Incomplete,
                format!("no {unit} has a known `{}` in both `{a}` and `{b}`", metric.name),
            )
            .help("see what was lost with `trialgate exp show`, and finish the runs"));
        }
        let delta = pairing.delta(&paired, analysis.settings)?;
        Ok((pairing, metric, paired, delta))
    }

    fn conclude(
        self,
        p_holm: Option<f64>,
        analysis: &Analysis,
        evidence: &Evidence,
    ) -> Result<Comparison> {
        let Self { pairing, metric, paired, delta, summaries: [summary_a, summary_b] } = self;
        let (settings, [a, b]) = (analysis.settings, pairing.runs);
        let row = |metric: Metric| {
            let paired = Some(pairing.sample(&metric, Reading::AsObserved))
                .filter(|paired| !paired.is_empty())?;
            let [a, b] = paired.means();
            Some(pairing.delta(&paired, settings).map(|delta| MetricRow {
                metric,
                a,
                b,
                delta,
                ppi: None,
            }))
        };
        let rows = |columns: Vec<String>| -> Result<Vec<_>> {
            columns.iter().filter_map(|name| row(pairing.metric(name)?)).collect()
        };
        let others = [column::PASS]
            .into_iter()
            .chain(pairing.shared_seq().map(|_| column::SEQ_SOLVED))
            .chain([column::COST, column::LATENCY])
            .filter(|name| metric.columns[0] != *name && !pairing.is_unreal(name));

        // Fixed and broken go by the compared metric where that passes or fails, and else by `pass`.
        let by_pass = if metric.is_rate {
            pairing.looks.as_ref().map(|_| metric.clone())
        } else {
            pairing.metric(column::PASS)
        };
        let by_pass = by_pass.map(|pass| pairing.paired(&pass, Reading::AsObserved));
        let verdicts = by_pass.as_ref().or(metric.is_rate.then_some(&paired));
        let counts_failures = metric.is_rate && metric.lower_is_better;
        let passes = verdicts.filter(|_| !counts_failures);

        let (mcnemar, ([mean_a, mean_b], sensitivity)) = side_by_side(
            pairing.runs,
            || verdicts.map(|verdicts| McNemar::of(&pairing, verdicts, counts_failures)),
            || (paired.means(), paired.sensitivity(settings.level)),
        );
        let mut graders =
            rows(a.observations.graders.iter().map(|name| column::grader_score(name)).collect())?;
        let main = MetricRow {
            metric: metric.clone(),
            a: mean_a,
            b: mean_b,
            delta: delta.clone(),
            ppi: None,
        };
        let corrected = correction::apply(&mut graders, main, &pairing, evidence, settings)?;
        let by_labels = corrected.as_ref().filter(|correction| correction.delta.is_some());
        let deciding = by_labels.and_then(|it| it.delta.as_ref()).unwrap_or(&delta);
        let power = match by_labels {
            Some(correction) => correction.sensitivity(settings.level),
            None => sensitivity?,
        };
        let can_conclude = caveats::blocker(pairing.runs).is_none();
        let mut comparison = Comparison {
            a: summary_a,
            b: summary_b,
            level: settings.level.value(),
            cases: paired.len(),
            clusters: paired.clusters.is_some().then_some(delta.units),
            only_in_a: pairing.only[0].len(),
            only_in_b: pairing.only[1].len(),
            changed: pairing.changed.clone(),
            mean_a,
            mean_b,
            p_holm,
            verdict: metric.verdict(
                deciding,
                p_holm.or(deciding.p_value).filter(|_| can_conclude),
                settings.level,
            ),
            mcnemar,
            power,
            graders,
            others: rows(others.map(Into::into).collect())?,
            unknown: [Lost::of(a, &metric.columns[0]), Lost::of(b, &metric.columns[1])],
            coverage: passes.and_then(|passes| Coverage::of(&pairing, passes)),
            case_kinds: passes.and_then(|passes| CaseKinds::of(&pairing, passes)),
            kinds: groups::by_kind(&pairing, &metric, &paired, settings)?,
            groups: groups::by_column(&pairing, &metric, settings)?,
            guards: guards::check(&pairing, &metric, Reading::AsObserved, analysis)?,
            signals: analysis
                .signals
                .as_ref()
                .map(|names| signals(&pairing.runs, names, analysis))
                .transpose()?,
            pairwise: (!evidence.preferences.is_empty())
                .then(|| Pairwise::of(&evidence.preferences, &pairing, settings))
                .transpose()?,
            corrected,
            caveats: Vec::new(),
            gate: None,
            metric,
            delta,
        };
        comparison.caveats = caveats::find(&comparison, &pairing);
        comparison.caveats.extend(evidence.caveats.iter().cloned());
        if let Some(gate) = &analysis.gate {
            let judge = Judge { gate, analysis, pairing: &pairing, comparison: &comparison };
            comparison.gate = Some(judge.decide(paired)?);
        }
        Ok(comparison)
    }
}

/// Does both jobs, on two threads if the runs are large enough to repay starting them.
fn side_by_side<A: Send, B: Send>(
    runs: [&Results; 2],
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    const WORTH_A_THREAD: usize = 10_000;
    let is_large = runs.iter().any(|run| run.observations.trials() >= WORTH_A_THREAD);
    if is_large { rayon::join(first, second) } else { (first(), second()) }
}
