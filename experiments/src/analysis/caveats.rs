//! What a reader should know before trusting a comparison.

use std::collections::BTreeSet;

use trialgate_datasets::{Experiment, Results, Status};
use trialgate_records::counted;
use trialgate_stats::{Caveat, fisher};

use super::pairing::Pairing;
use super::{Comparison, JudgeStanding, Pairwise, some_of};

const FEW_CLUSTERS: usize = 10;
const UNEVEN_LOSS_P: f64 = 0.01;
const SIDES: [&str; 2] = ["A", "B"];

/// Why these runs can give no verdict, whatever their numbers.
pub(super) fn blocker(runs: [&Results; 2]) -> Option<Caveat> {
    let sides = runs.map(|run| &run.experiment);
    let selected = (0..2).find_map(|side| {
        let (chosen, [own, other]) = (&sides[side].design.selection, [sides[side], sides[1 - side]]);
        let picked_by = chosen.pick.iter().flat_map(|pick| &pick.history);
        let mut choosers = chosen.failed_in().chain(picked_by);
        let chooser = choosers.find(|run| other.sources().chain(own.sources()).any(|source| source == *run))?;
        let (name, other_name) = (SIDES[side], SIDES[1 - side]);
        let flag = if chosen.errors_from.is_some() { "--errors-from" } else { "--failing" };
        let message = match () {
            () if chooser != other.identity() => format!("the cases were chosen by the results of `{chooser}`, and a replay repeats its luck: drop `--replay`, or choose the cases another way"),
            () if chosen.failed_in().all(|run| run != chooser) => format!("{other_name}'s results helped to pick {name}'s cases: run both tasks as arms with `--pick`"),
            () => format!(
                "{name} ran only cases that {other_name} got wrong, and a plain rerun would fix some of those by luck: \
                 run {other_name}'s task again with `{flag} {}`, and compare with that run", other.id
            ),
        };
        Some(Caveat::new("regression_to_the_mean", message))
    });
    selected.or_else(|| {
        let side = SIDES[sides.iter().position(|run| run.status == Status::Stopped)?];
        Some(Caveat::new(
            "stopped",
            format!("{side} was stopped by an outage, so there is no verdict: resume it"),
        ))
    })
}

/// Whether the two ran at the same time, or share their outputs, so that drift cannot part them.
pub(super) fn are_interleaved([a, b]: [&Experiment; 2]) -> bool {
    a.design.interleaving.is_some() && a.design.interleaving == b.design.interleaving
        || a.identity() == b.identity()
}

pub(super) fn unfinished(sides: [&Experiment; 2]) -> impl Iterator<Item = String> {
    let lack = |run: &Experiment| {
        let missing: Vec<_> = run.design.missing_shards.iter().map(ToString::to_string).collect();
        match run.design.shard.filter(|shard| shard.count > 1) {
            Some(shard) => Some(format!(
                "only shard {shard} is here: join the shards with `trialgate exp merge`"
            )),
            None if !missing.is_empty() => {
                Some(format!("shard {} is missing: publish it, and merge again", some_of(&missing)))
            }
            None => run.is_unfinished().then(|| {
                let usual = || format!("trialgate exp run --resume {}", run.run_id);
                let command = run.own_resume_command().unwrap_or_else(usual);
                format!("not every trial has run: finish with `{command}`")
            }),
        }
    };
    let lacks = match sides.map(lack) {
        [Some(a), Some(b)] if a == b => [Some(a), None],
        [a, b] => [a.map(|lack| format!("in A, {lack}")), b.map(|lack| format!("in B, {lack}"))],
    };
    lacks.into_iter().flatten()
}

pub(super) fn ignored_edits(sides: [&Experiment; 2]) -> Option<String> {
    let parts: BTreeSet<_> = sides
        .iter()
        .filter_map(|run| run.design.llm.as_ref())
        .flat_map(|llm| &llm.ignored_edits)
        .map(|part| part.as_str())
        .collect();
    let parts = Some(Vec::from_iter(parts).join(", ")).filter(|parts| !parts.is_empty())?;
    Some(format!(
        "edits to {parts} never reached the model, as the replay ignored them: run without `--replay-ignore`"
    ))
}

pub(super) fn find(comparison: &Comparison, pairing: &Pairing<'_>) -> Vec<Caveat> {
    let (sides, unit) = (pairing.runs.map(|run| &run.experiment), comparison.unit());
    let mut found: Vec<_> =
        blocker(pairing.runs).into_iter().chain(comparison.delta.caveats.clone()).collect();
    let mut add = |code, message: String| {
        if found.iter().all(|known| known.code != code || code != "few_clusters") {
            found.push(Caveat::new(code, message));
        }
    };
    unfinished(sides).for_each(|message| add("partial", message));

    let [lost_a, lost_b] = comparison.unknown;
    let table = comparison.unknown.map(|lost| [lost.total() as u64, lost.scored as u64]);
    if lost_a.total() + lost_b.total() > 0
        && fisher(table).p_value.is_some_and(|p| p < UNEVEN_LOSS_P)
    {
        let (a, b) = (counted(lost_a.total(), "trial"), lost_b.total());
        add(
            "uneven_loss",
            format!(
                "A lost {a} and B lost {b}, too uneven for chance, so the rest may favour one side"
            ),
        );
    }
    for ((only, side), other) in pairing.only.iter().zip(SIDES).zip([sides[1], sides[0]]) {
        if !only.is_empty() && !other.is_subset() && !other.is_unfinished() {
            add(
                "unshared_cases",
                format!(
                    "left out {} that only {side} has: {}",
                    unit.counted(only.len()),
                    some_of(only)
                ),
            );
        }
    }
    if !pairing.changed.is_empty() {
        let (count, ids) = (unit.counted(pairing.changed.len()), some_of(&pairing.changed));
        add(
            "changed_cases",
            format!(
                "left out {count} whose input or expected answer differs between the sides: {ids}"
            ),
        );
    }
    if let Some(clusters) = comparison.clusters.filter(|&clusters| clusters < FEW_CLUSTERS) {
        add(
            "few_clusters",
            format!(
                "with {}, little can be said about new ones; `--no-cluster` asks about cases from these alone",
                counted(clusters, "cluster")
            ),
        );
    }
    if [&comparison.a, &comparison.b].iter().any(|side| side.summary.repeats_inferred) {
        add("repeats_inferred", "there is no `trial` column, so rows with the same id were taken as repeats of one case".into());
    }
    if sides.iter().any(|run| run.design.selection.pick.is_some()) {
        add(
            "picked",
            format!(
                "the {unit}s were picked for how well they tell runs apart, so the difference is theirs, not the dataset's"
            ),
        );
    }
    if pairing.looks.as_ref().is_some_and(|looks| looks.is_early()) {
        add("early_stop", "the run stopped early: the interval and p allow for that, but the estimate tends to overstate the difference".into());
    }
    for (run, side) in pairing.runs.iter().zip(SIDES) {
        run.observations
            .notices
            .iter()
            .for_each(|notice| add("source", format!("{side}: {notice}")));
    }
    if sides.iter().any(|run| run.design.replay_of.is_some()) {
        add("replayed", "replayed calls give both sides the same model answers, so the arms are correlated, and live runs would vary more".into());
    }
    ignored_edits(sides).into_iter().for_each(|message| add("ignored_edit", message));
    let left_out = sides[1].design.guards_left_out;
    if left_out > 0 {
        add(
            "guards_left_out",
            format!(
                "the selection left out {}, so a break there would not show",
                counted(left_out, "guard case")
            ),
        );
    }
    for (count, side) in
        pairing.absent_trials().into_iter().zip(SIDES).filter(|(count, _)| *count > 0)
    {
        add(
            "missing_trials",
            format!(
                "{side} lacks {} that its other {unit}s and the other side have; if those were crashes, its rate is too high",
                counted(count, "trial")
            ),
        );
    }
    if sides[0].id == sides[1].id {
        add("same_run", "A and B are the same run".into());
    } else if sides[0].identity() == sides[1].identity()
        && sides.iter().any(|run| run.design.regrade_of.is_some())
    {
        add(
            "regrade",
            "both sides have the same outputs, so the difference is the change of graders alone"
                .into(),
        );
    } else {
        grader_changes(sides).into_iter().for_each(|message| add("grader_changed", message));
    }
    if !are_interleaved(sides) {
        add("not_interleaved", "the runs were not interleaved, so anything else that changed between them is part of the difference".into());
    }
    of_judges(comparison, found)
}

/// Adds the doubts about judges and their labels, each once.
fn of_judges(comparison: &Comparison, mut found: Vec<Caveat>) -> Vec<Caveat> {
    let judges = [&comparison.a, &comparison.b].into_iter().flat_map(|side| &side.summary.judges);
    let corrections = comparison.graders.iter().flat_map(|row| &row.ppi);
    let of_labels =
        comparison.corrected.iter().chain(corrections).flat_map(|it| it.caveats.clone());
    let of_pairwise = comparison.pairwise.iter().flat_map(Pairwise::caveats);
    for caveat in judges.filter_map(JudgeStanding::caveat).chain(of_labels).chain(of_pairwise) {
        if !found.contains(&caveat) {
            found.push(caveat);
        }
    }
    found
}

fn grader_changes(sides: [&Experiment; 2]) -> Vec<String> {
    let graders = sides.map(|run| &run.design.graders);
    if graders.iter().any(|known| known.is_empty()) {
        return Vec::new();
    }
    let mut changes = Vec::new();
    for side in 0..2 {
        for grader in graders[side] {
            let change = match graders[1 - side].iter().find(|other| other.name == grader.name) {
                None => format!("ran only on {}", SIDES[side]),
                Some(other) if side == 0 && other != grader => "changed between the runs".into(),
                Some(_) => continue,
            };
            changes.push(format!(
                "grader `{}` {change}: grade both alike with `trialgate exp regrade`",
                grader.name
            ));
        }
    }
    changes
}
