//! Compares two arms of a run: the shared comparison, with a tool's metrics and regressions.

use serde::Serialize;
use trialgate_datasets::{Experiment, Query, Results, Store};
use trialgate_experiments::analysis::{Analysis, Comparison, MedianRow, compare, compare_medians};
use trialgate_records::{Error, Result, some_of};

use crate::regressions::{ByTask, glance, regressions};
use crate::{ArmLabel, ArmSummary, Regression, TrialMetric};

/// The metrics that are tested, where both arms have them.
pub const COMPARED: [TrialMetric; 11] = [
    TrialMetric::Turns,
    TrialMetric::Tokens,
    TrialMetric::Cost,
    TrialMetric::FlatCost,
    TrialMetric::Wall,
    TrialMetric::InvalidRate,
    TrialMetric::HelpLookups,
    TrialMetric::LlmP95,
    TrialMetric::TargetP95,
    TrialMetric::OutputCutRate,
    TrialMetric::BrokenJsonCuts,
];

/// What two arms show about a change to a tool, or to its driver.
#[derive(Debug, Serialize)]
pub struct ToolComparison {
    /// The verdict on success.
    #[serde(flatten)]
    pub success: Comparison,
    /// The baseline and the candidate.
    pub arms: [ArmSummary; 2],
    /// Each metric, by its task medians.
    pub metrics: Vec<MedianRow>,
    /// The guards and controls that the candidate broke, a sentence for each kind.
    pub broken: Vec<String>,
    /// What got worse.
    pub regressions: Vec<Regression>,
    /// Anything else that a reader should know.
    pub notes: Vec<String>,
}

/// The two arms of the run that `reference` names. An arm is `VARIANT@DRIVER`, or either part if
/// that is enough. A run of two arms needs neither named. The baseline may also be the id of an
/// arm of another run, which is how a tool that was edited in place is compared with its past.
///
/// # Errors
///
/// If they are not two arms of it, or differ in both variant and driver, or in their shell.
pub fn find_arms(
    reference: &str,
    named: [Option<&str>; 2],
    store: &Store,
) -> Result<[Experiment; 2]> {
    let found = store.find_experiments(reference)?;
    let arms = store.arms(found.first().map_or(reference, |arm| &arm.run_id))?;
    let labels = arms.iter().map(ArmLabel::of).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = labels.iter().map(ArmLabel::name).collect();
    let choose = || format!("give `--baseline` and `--candidate`, from: {}", names.join(", "));
    let find = |name: &str| {
        let is_it = |at: &usize| labels[*at].is_called(name) || arms[*at].id == name;
        match (0..arms.len()).filter(is_it).collect::<Vec<_>>()[..] {
            [at] => Ok(at),
            [] => Err(Error::unknown("arm", name, names.iter().map(String::as_str))),
            _ => Err(Error::usage(format!("`{name}` is more than one arm")).help(choose())),
        }
    };
    let elsewhere = named[0].map(|id| store.experiment(id)).transpose()?.flatten();
    if let Some(baseline) = elsewhere.filter(|it| arms.iter().all(|arm| arm.id != it.id)) {
        let label = ArmLabel::of(&baseline)?;
        let twin = if let [only] = &names[..] { only.clone() } else { label.name() };
        let b = find(named[1].unwrap_or(&twin))?;
        return check_comparable([&label, &labels[b]]).map(|()| [baseline, arms[b].clone()]);
    }
    let [a, b] =
        match (named[0].map(find).transpose()?, named[1].map(find).transpose()?, arms.len()) {
            (_, _, ..2) => {
                return Err(Error::usage(format!(
                "`{reference}` has one arm, and a comparison needs two"
            ))
            .help(
                "run again with `--variant base,NAME`, or pass an earlier run's id as `--baseline`",
            ));
            }
            (Some(a), Some(b), _) if a != b => [a, b],
            (a, None, 2) => [a.unwrap_or(0), 1 - a.unwrap_or(0)],
            (None, Some(b @ 1..), _) => [0, b],
            (None, Some(0), 2) => [1, 0],
            _ => return Err(Error::usage("name two different arms").help(choose())),
        };
    check_comparable([&labels[a], &labels[b]])?;
    Ok([arms[a].clone(), arms[b].clone()])
}

fn check_comparable([a, b]: [&ArmLabel; 2]) -> Result<()> {
    let (how, help) = if a.target != b.target {
        ("their target", "compare two arms of one target")
    } else if a.shell_model != b.shell_model {
        ("their shell", "compare arms whose commands had the same source of results")
    } else if a.variant != b.variant && a.driver != b.driver {
        ("both variant and driver", "a difference could be due to either: keep one the same")
    } else {
        return Ok(());
    };
    Err(Error::usage(format!("`{}` and `{}` differ in {how}", a.name(), b.name())).help(help))
}

impl ToolComparison {
    /// Compares the results of two arms.
    ///
    /// # Errors
    ///
    /// If they cannot be compared, share no graded task, or the store cannot be read.
    pub fn of(
        runs: [&Results; 2],
        query: &Query,
        analysis: &Analysis,
        store: &Store,
    ) -> Result<Self> {
        let mut success = compare(runs[0], runs[1], analysis)?;
        // Cost and time are among the metrics below, with p-values that allow for each other.
        success.others.retain(|row| row.metric.is_rate);
        let mut tasks = [ByTask::new(), ByTask::new()];
        let mut read =
            |side: usize, arm| ArmSummary::of(arm, store, &mut |it| glance(it, &mut tasks[side]));
        let arms = [read(0, &success.a)?, read(1, &success.b)?];
        check_comparable([&arms[0].label, &arms[1].label])?;

        let mut notes: Vec<_> = arms.iter().flat_map(ArmSummary::warnings).collect();
        let [program_a, program_b] = arms.each_ref().map(|arm| program(&arm.label.driver));
        let mut names = Vec::from(COMPARED);
        if program_a != program_b {
            names.retain(|it| ![TrialMetric::LlmP95, TrialMetric::TargetP95].contains(it));
            notes.push(
                "latencies are not compared, as the two drivers measure them differently".into(),
            );
        }
        // With no cut there is nothing to test, and each row raises the others' p-values.
        let has_cuts = |arm: &ArmSummary| arm.metrics.get(&TrialMetric::OutputCutRate) > Some(&0.0);
        if !arms.iter().any(has_cuts) {
            names.retain(|it| {
                ![TrialMetric::OutputCutRate, TrialMetric::BrokenJsonCuts].contains(it)
            });
        }
        names.retain(|name| arms.iter().all(|arm| arm.metrics.contains_key(name)));
        let signals = names.iter().map(TrialMetric::to_string).collect();
        let query = Query { signals, trace_metrics: None, ..query.clone() };
        let [a, b] = runs.map(|run| store.results(&run.experiment, &query));
        let names: Vec<_> = names.into_iter().map(TrialMetric::as_str).collect();
        let metrics = compare_medians([&a?, &b?], &names, analysis)?;
        notes.extend(flat_flip(&metrics));
        success.changed.iter().for_each(|task| _ = tasks[0].remove(task));
        let regressions = regressions(&tasks, &metrics, [&arms[0].id, &arms[1].id]);
        Ok(Self { broken: broken(&success), success, arms, metrics, regressions, notes })
    }
}

/// What timed an arm's calls: our own loop, or one agent's program.
fn program(driver: &str) -> Option<&str> {
    driver.strip_prefix("agent:")?.split(':').next()
}

fn broken(success: &Comparison) -> Vec<String> {
    let kinds = success.case_kinds.iter();
    let lists = kinds.flat_map(|kinds| {
        [
            ("guards broken", &kinds.regression),
            ("overcorrection, controls broken", &kinds.overcorrection),
        ]
    });
    lists
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(what, ids)| format!("{what}: {}", some_of(ids)))
        .collect()
}

fn flat_flip(metrics: &[MedianRow]) -> Option<String> {
    let change = |metric: TrialMetric| {
        Some(metrics.iter().find(|row| row.metric.name == metric.as_str())?.delta.value)
    };
    let (billed, flat) = (change(TrialMetric::Cost)?, change(TrialMetric::FlatCost)?);
    let [cheaper, other] = if billed < 0.0 { ["B", "A"] } else { ["A", "B"] };
    (billed * flat < 0.0).then(|| {
        format!("{cheaper} is cheaper only through the prompt cache: at flat prices, {other} is")
    })
}
