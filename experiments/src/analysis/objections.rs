//! What keeps a change from shipping although its numbers pass the policy.

use trialgate_datasets::{Experiment, column};
use trialgate_records::{CaseKind, counted, some_of};
use trialgate_stats::{Level, mcnemar};

use super::pairing::Pairing;
use super::{Comparison, Gate, Policy, Verdict, caveats};

/// Each reason to hold.
pub(super) fn find(
    gate: &Gate,
    comparison: &Comparison,
    pairing: &Pairing<'_>,
    level: Level,
) -> Vec<String> {
    let sides = pairing.runs.map(|run| &run.experiment);
    let unit = comparison.unit();
    let is_picked = sides.iter().any(|side| side.design.selection.pick.is_some());
    let picked = (gate.policy != Policy::Better && is_picked).then(|| {
        format!("picked {unit}s say nothing of a drop on the others: run without `--pick`")
    });
    let changed = (!comparison.changed.is_empty() && !gate.shared_only).then(|| {
        format!("{} changed between the sides: run both on one version of the dataset, or pass `--shared-only`", unit.counted(comparison.changed.len()))
    });
    let objections = [
        picked,
        caveats::ignored_edits(sides),
        changed,
        unrun_guards(pairing).filter(|_| !gate.shared_only),
        easier_grading(sides, comparison),
        cheaper_by_failing(comparison, level),
        broken_control(sides[0], level),
    ];
    objections.into_iter().flatten().collect()
}

/// A planned subset may lack other cases, but not these.
fn unrun_guards(pairing: &Pairing<'_>) -> Option<String> {
    let is_lacked = |&case: &usize| {
        pairing.in_b(case).is_none() && pairing.kind(case).is_some_and(CaseKind::is_guarded)
    };
    let lacked = pairing.ids((0..pairing.observations()[0].ids.len()).filter(is_lacked));
    (!lacked.is_empty()).then(|| {
        format!(
            "B did not run {}: {}; run them, or pass `--shared-only`",
            counted(lacked.len(), "guard case"),
            some_of(&lacked)
        )
    })
}

/// A grader that only B has can only count against it.
fn easier_grading([a, b]: [&Experiment; 2], comparison: &Comparison) -> Option<String> {
    let metric = &comparison.metric.columns[0];
    let decides = |name: &str| {
        [column::PASS, column::SCORE, column::SEQ_SOLVED, &column::grader_score(name)]
            .contains(&metric.as_str())
    };
    let grader = a
        .design
        .graders
        .iter()
        .find(|grader| !b.design.graders.contains(grader) && decides(&grader.name))?;
    (!b.design.graders.is_empty() && a.identity() != b.identity()).then(|| {
        format!("B was not graded by A's `{}`, so a gain may be the grader's: grade both alike with `trialgate exp regrade`", grader.name)
    })
}

fn cheaper_by_failing(comparison: &Comparison, level: Level) -> Option<String> {
    let pass = comparison.others.iter().find(|row| row.metric.name == column::PASS)?;
    let has_fallen = pass.metric.verdict(&pass.delta, pass.delta.p_value, level) == Verdict::Worse;
    (comparison.b.experiment.design.is_expense(&comparison.metric.columns[0]) && has_fallen).then(|| {
        let [a, b] = [pass.a, pass.b].map(|rate| pass.metric.show(rate));
        format!("the pass rate fell from {a} to {b}: say how much of that is acceptable with `--gate=no-worse` on `pass`")
    })
}

/// A control that cannot run as it did makes any candidate look good.
fn broken_control(baseline: &Experiment, level: Level) -> Option<String> {
    let llm = baseline.design.llm.as_ref().filter(|llm| llm.newly_failed > llm.newly_passed)?;
    mcnemar(llm.newly_failed, llm.newly_passed).p_value.filter(|&p| p < level.alpha())?;
    Some(format!(
        "the control failed {} that passed when recorded, so it is not the recorded task: give both versions with `--arm`",
        counted(llm.newly_failed as usize, "trial")
    ))
}
