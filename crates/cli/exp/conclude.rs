//! How `exp run` and `exp merge` end: with summaries, comparisons and an exit code.

use trialgate::analysis::planning::rank;
use trialgate::analysis::{Analysis, Decision, Summarised, compare_arms};
use trialgate::datasets::{Experiment, Query, Results, Status, Store};
use trialgate::report::RunView;
use trialgate::{Error, Reason, Result};

use crate::analysis::{Comparing, share};
use crate::context::Exit;

#[derive(clap::Args)]
#[command(next_help_heading = "Floors")]
pub struct Judging {
    /// Exit 1 if an arm's pass rate is below this
    #[arg(long, value_name = "RATE", value_parser = share)]
    min_rate: Option<f64>,
    /// Exit 1 if any case's pass rate is below this
    #[arg(long, value_name = "RATE", value_parser = share)]
    min_case_rate: Option<f64>,
    #[command(flatten)]
    pub comparing: Comparing,
}

impl Judging {
    pub fn analysis(&self) -> Result<Analysis> {
        Ok(Analysis {
            min_rate: self.min_rate,
            min_case_rate: self.min_case_rate,
            ..self.comparing.analysis_of_run()?
        })
    }
}

pub fn check_arms(arms: usize, analysis: &Analysis) -> Result<()> {
    if analysis.gate.is_none() || arms > 1 {
        return Ok(());
    }
    Err(Error::usage("`--gate` compares arms, and this run has one")
        .help("add arms with `--arm`, set a floor with `--min-rate`, or gate on `trialgate exp compare A B`"))
}

/// Summarises the arms of a run, and compares each with the first.
pub fn conclude(
    arms: &[Experiment],
    query: &Query,
    analysis: &Analysis,
    store: &Store,
) -> Result<RunView> {
    let read = || arms.iter().map(|arm| store.results(arm, query)).collect();
    conclude_on(read, arms, query, analysis, store)
}

/// As [`conclude`], comparing the results that `read` gives.
pub fn conclude_on(
    read: impl FnOnce() -> Result<Vec<Results>>,
    arms: &[Experiment],
    query: &Query,
    analysis: &Analysis,
    store: &Store,
) -> Result<RunView> {
    let mut view = RunView {
        level: analysis.settings.level.value(),
        infra_stop: arms[0].infra_stop.clone(),
        early_stop: arms[0].design.early_stop.clone(),
        ..RunView::default()
    };
    let is_one_shard = arms[0].design.shard.is_some_and(|shard| shard.count > 1);
    if arms.len() > 1 && view.infra_stop.is_none() && !is_one_shard {
        let results = read()?;
        match compare_arms(&results[0], &results[1..], analysis) {
            Ok(comparisons) => view.comparisons = comparisons,
            Err(error) if error.reason == Reason::Incomplete => {
                view.notes.push(format!("there is no comparison: {}", error.message))
            }
            Err(error) => return Err(error),
        }
        // The arms may share no graded case, though each shares some with the baseline.
        view.leaderboard =
            (view.comparisons.len() > 1).then(|| rank(&results, analysis).ok()).flatten();
    }
    view.experiments = match view.comparisons.first() {
        Some(first) => [&first.a]
            .into_iter()
            .chain(view.comparisons.iter().map(|one| &one.b))
            .cloned()
            .collect(),
        None => arms
            .iter()
            .map(|arm| Summarised::stored(store, arm, query, analysis))
            .collect::<Result<_>>()?,
    };
    Ok(view)
}

/// A gate that ships or rejects has allowed for unknown trials. Anything else needs them all.
pub fn exit(view: &RunView, analysis: &Analysis) -> Exit {
    let runs = || view.experiments.iter();
    let is_whole = runs().all(|run| run.experiment.status == Status::Complete);
    let all_errored = runs().any(|run| run.summary.trials > 0)
        && runs().all(|run| run.summary.task_errors == run.summary.trials);
    let unless_unfinished = |exit: Exit| if is_whole { exit } else { Exit::Unfinished };
    let gates = view.comparisons.iter().filter_map(|comparison| comparison.gate.as_ref());
    let gated = gates
        .map(|gate| {
            if gate.decision == Decision::Hold {
                unless_unfinished(gate.into())
            } else {
                gate.into()
            }
        })
        .max();
    let floors =
        if runs().all(|run| run.summary.shortfalls.is_empty()) { Exit::Done } else { Exit::No };
    match gated {
        _ if all_errored => Exit::Unfinished,
        Some(gated) if analysis.min_rate.or(analysis.min_case_rate).is_none() => gated,
        None if analysis.gate.is_some() => Exit::Unfinished,
        gated => unless_unfinished(floors).max(gated.unwrap_or(Exit::Done)),
    }
}
