//! A leaderboard of runs, with the ones that could be the best.

use std::collections::BTreeMap;

use serde::Serialize;
use trialgate_datasets::{Experiment, Results, column};
use trialgate_records::{Error, Reason, Result, counted, some_of};
use trialgate_stats::ndarray::Array2;
use trialgate_stats::{Caveat, Estimate, Method, Variant, compare_with_best, mean, pass_rate};

use super::grid::{Grid, is_rate, own_column};
use crate::analysis::totals::{Total, cluster_labels};
use crate::analysis::{Analysis, JudgeStanding, Metric, refused};

/// Every run is weighed against every other, so the work grows with the square of their number.
const MOST_RUNS: usize = 5_000;
/// A run has a cost only if this share of the ranked cases has one.
const LEAST_PRICED: f64 = 0.9;

/// Runs in order of merit, on the cases that all of them graded.
#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    /// The runs, best first.
    #[serde(rename = "ranking")]
    pub runs: Vec<Ranked>,
    /// What they were ranked by.
    pub metric: Metric,
    /// The level of the intervals, and the chance that the best set holds the true best.
    pub level: f64,
    /// The number of cases that every run graded.
    pub cases: usize,
    /// The number of clusters among them, if they have any.
    pub clusters: Option<usize>,
    /// The number of cases left out, because some run did not grade them or they changed.
    pub dropped: usize,
    /// How the best set was found.
    pub method: Method,
    /// What a reader should know before trusting it.
    pub caveats: Vec<Caveat>,
}

/// One run's line of a leaderboard.
#[derive(Clone, Debug, Serialize)]
pub struct Ranked {
    /// Its place, from 1. Runs that tie share one.
    pub rank: usize,
    /// Its name, or its id where two share a name.
    pub name: String,
    /// Its id.
    pub id: String,
    /// Its pass rate, or its mean if the metric is not a rate.
    pub rate: Estimate,
    /// Its rate less the leader's.
    pub gap: f64,
    /// Whether the data leave it a possible winner.
    pub in_best_set: bool,
    /// The one-sided p-value of "no other run is better".
    pub p_value: f64,
    /// The mean cost of one of its trials.
    pub cost_usd: Option<f64>,
    /// Whether no other run is as good for less, or better for the same. `None` without a cost.
    pub on_frontier: Option<bool>,
}

impl Ranking {
    /// The runs that the data cannot rule out as the best, best first.
    pub fn best_set(&self) -> impl Iterator<Item = &Ranked> {
        self.runs.iter().filter(|run| run.in_best_set)
    }
}

/// Ranks runs on the cases that all of them graded.
///
/// # Errors
///
/// If there are fewer than 2 runs or more than 5,000, or they share no metric or no graded case.
pub fn rank(runs: &[Results], analysis: &Analysis) -> Result<Ranking> {
    check_count(runs.len())?;
    let names = Experiment::labels(&runs.iter().map(|run| &run.experiment).collect::<Vec<_>>());
    let (metric, columns) = shared_metric(runs, analysis)?;
    let grid = Grid::of(runs);
    let shared = Shared::of(&grid, &columns, &names)?;
    let clusters = cluster_labels(grid.clusters(&shared.cases)?.into_iter());
    let (clusters, settings) = (clusters.as_deref(), analysis.settings);

    let sign = if metric.lower_is_better { -1.0 } else { 1.0 };
    let merits = Array2::from_shape_fn((shared.cases.len(), runs.len()), |(case, run)| {
        sign * shared.totals[run][case].mean()
    });
    let best = compare_with_best(merits.view(), clusters, Variant::Calibrated, settings)
        .map_err(refused)?;

    let line = |(run, name): (usize, &String)| {
        let totals = shared.totals[run].iter();
        let rate = if metric.is_rate {
            pass_rate(&totals.map(Total::tally).collect::<Vec<_>>(), clusters, settings.level)
        } else {
            mean(&totals.map(Total::mean).collect::<Vec<_>>(), clusters, settings)
        };
        Ok(Ranked {
            rank: 1,
            name: name.clone(),
            id: runs[run].experiment.id.clone(),
            rate: rate.map_err(refused)?,
            gap: 0.0,
            in_best_set: best.contenders[run].in_best_set,
            p_value: best.contenders[run].p_value,
            cost_usd: shared.cost(&grid, run),
            on_frontier: None,
        })
    };
    let mut lines: Vec<_> = names.iter().enumerate().map(line).collect::<Result<_>>()?;
    place(&mut lines, sign);
    if metric.name != column::COST {
        mark_frontier(&mut lines);
    }
    Ok(Ranking {
        runs: lines,
        metric,
        level: settings.level.value(),
        cases: shared.cases.len(),
        clusters: clusters.map(|_| best.units),
        dropped: grid.ids.len() - shared.cases.len(),
        method: best.method,
        caveats: [shared.caveats, doubts(runs, &names), of_judges(runs, analysis), best.caveats]
            .concat(),
    })
}

fn check_count(runs: usize) -> Result<()> {
    let cause = format!("a ranking takes 2 to {MOST_RUNS} runs, not {runs}");
    match runs {
        ..2 => Err(Error::usage(cause).help("name more results, or a file with a `run` column")),
        2..=MOST_RUNS => Ok(()),
        _ => Err(Error::usage(cause).help("check that `run` names a config, and not a trial")),
    }
}

/// The metric that was asked for; else `pass` where all have it; else `score`. With it, its column
/// in each run.
fn shared_metric<'a>(runs: &'a [Results], analysis: &Analysis) -> Result<(Metric, Vec<&'a str>)> {
    let own = |run: &'a Results| {
        own_column(run).ok_or_else(|| {
            let name = &run.experiment.name;
            Error::new(Reason::Incomplete, format!("`{name}` has no trial with a value to rank by"))
                .help("finish the run or leave it out, or choose another column with `--metric`")
        })
    };
    let mut columns: Vec<_> = runs.iter().map(own).collect::<Result<_>>()?;
    let are_rates = |columns: &[&str]| runs.iter().zip(columns).all(|(run, c)| is_rate(run, c));
    let goes_by_score = |Results { observations: run, .. }: &Results| {
        run.chosen_metric.is_none() && run.metric(column::SCORE).is_some()
    };
    if let Some(odd) = columns.iter().position(|name| *name != columns[0]) {
        if runs.iter().all(goes_by_score) {
            columns.fill(column::SCORE);
        } else if !are_rates(&columns) {
            let has =
                |run: usize| format!("`{}` has `{}`", runs[run].experiment.name, columns[run]);
            let cause = format!("{} and {}, which cannot be compared", has(0), has(odd));
            return Err(Error::input(cause).help("name a column that all have with `--metric`"));
        }
    }
    let graders = &runs[0].observations.graders;
    let grader = graders.iter().find(|grader| column::grader_score(grader) == columns[0]);
    let metric = Metric {
        name: grader.map_or(columns[0], String::as_str).into(),
        is_rate: are_rates(&columns),
        lower_is_better: analysis.lower_is_better
            || runs.iter().any(|run| run.experiment.design.is_expense(columns[0])),
        columns: [columns[0]; 2].map(Into::into),
    };
    Ok((metric, columns))
}

/// The cases that every run graded, and that are the same in all.
struct Shared {
    /// Their numbers in the grid, ascending.
    cases: Vec<usize>,
    /// Runs × those cases.
    totals: Vec<Vec<Total>>,
    caveats: Vec<Caveat>,
}

impl Shared {
    fn of(grid: &Grid<'_>, columns: &[&str], names: &[String]) -> Result<Self> {
        let graded = |(run, column): (usize, &&str)| grid.totals(run, column).collect();
        let graded: Vec<Vec<_>> = columns.iter().enumerate().map(graded).collect();
        let (all, changed) = (grid.ids.len(), grid.changed());
        let mut runs_of = vec![0; all];
        graded.iter().flatten().for_each(|&(case, _)| runs_of[case] += 1);
        let is_shared = |case: usize| runs_of[case] == names.len() && !changed[case];
        let cases: Vec<_> = (0..all).filter(|&case| is_shared(case)).collect();

        let mut short: Vec<_> =
            graded.iter().map(Vec::len).zip(names).filter(|&(cases, _)| cases < all).collect();
        short.sort_unstable();
        let short: Vec<_> = short.iter().map(|(n, name)| format!("{name} has {n}")).collect();
        let lacking = runs_of.iter().filter(|&&runs| runs < names.len()).count();
        let mut caveats = Vec::new();
        if lacking > 0 {
            let (lacking, short) = (counted(lacking, "case"), some_of(&short));
            let message = format!("left out {lacking} of {all} that not every run graded: {short}");
            caveats.push(Caveat::new("unshared_cases", message));
        }
        let changed: Vec<String> =
            (0..all).filter(|&case| changed[case]).map(|case| grid.ids[case].into()).collect();
        if !changed.is_empty() {
            let (count, ids) = (counted(changed.len(), "case"), some_of(&changed));
            let message =
                format!("left out {count} whose input or expected answer differs by run: {ids}");
            caveats.push(Caveat::new("changed_cases", message));
        }
        if cases.is_empty() {
            let why: String = caveats.iter().map(|why| format!("\n  {}", why.message)).collect();
            return Err(Error::input(format!("no case is graded in every run{why}"))
                .help("rank runs of the same version of one dataset"));
        }
        let in_order = |mut graded: Vec<(usize, Total)>| {
            graded.retain(|&(case, _)| is_shared(case));
            graded.sort_unstable_by_key(|&(case, _)| case);
            graded.into_iter().map(|(_, total)| total).collect()
        };
        Ok(Self { cases, totals: graded.into_iter().map(in_order).collect(), caveats })
    }

    fn cost(&self, grid: &Grid<'_>, run: usize) -> Option<f64> {
        let costs = grid.totals(run, column::COST);
        let shared = costs.filter(|(case, _)| self.cases.binary_search(case).is_ok());
        let costs = Total::of(shared.map(|(_, total)| total.mean()));
        (f64::from(costs.count) >= LEAST_PRICED * self.cases.len() as f64).then(|| costs.mean())
    }
}

/// Sorts the lines, and fills in their ranks and gaps.
fn place(lines: &mut [Ranked], sign: f64) {
    lines.sort_by(|a, b| (sign * b.rate.value).total_cmp(&(sign * a.rate.value)));
    let ties = |a: &Ranked, b: &Ranked| {
        (a.rate.value - b.rate.value).abs() <= 4.0 * f64::EPSILON * a.rate.value.abs()
    };
    let (leader, mut ahead) = (lines[0].rate.value, 0);
    for tied in lines.chunk_by_mut(ties) {
        let gap = tied[0].rate.value - leader;
        tied.sort_by(|a, b| a.name.cmp(&b.name));
        tied.iter_mut().for_each(|line| (line.rank, line.gap) = (ahead + 1, gap));
        ahead += tied.len();
    }
}

fn mark_frontier(lines: &mut [Ranked]) {
    if lines.iter().filter(|line| line.cost_usd.is_some()).count() < 2 {
        return;
    }
    let mut cheapest_ahead = f64::INFINITY;
    for tied in lines.chunk_by_mut(|a, b| a.rank == b.rank) {
        let cheapest = tied.iter().filter_map(|line| line.cost_usd).fold(cheapest_ahead, f64::min);
        for line in tied {
            line.on_frontier = line.cost_usd.map(|cost| cost == cheapest && cost < cheapest_ahead);
        }
        cheapest_ahead = cheapest;
    }
}

fn doubts(runs: &[Results], names: &[String]) -> Vec<Caveat> {
    let doubt = |code, why: &str, applies: &dyn Fn(&Results) -> bool| {
        let named = runs.iter().zip(names).filter(|(run, _)| applies(run));
        let names: Vec<_> = named.map(|(_, name)| name.clone()).collect();
        (!names.is_empty()).then(|| Caveat::new(code, format!("{why}: {}", some_of(&names))))
    };
    let selections = runs.iter().map(|run| &run.experiment.design.selection);
    let sources: Vec<_> = selections.flat_map(|it| it.failed_in()).collect();
    let chose_the_cases = |run: &Results| sources.iter().any(|id| *id == run.experiment.identity());
    let lost_trials = |run: &Results| {
        let known = own_column(run).and_then(|name| run.observations.metric(name));
        known.is_some_and(|known| known.known().count() < run.observations.trials())
    };
    let first_graders =
        runs.iter().map(|run| &run.experiment.design.graders).find(|it| !it.is_empty());
    let has_other_graders = |run: &Results| {
        let own = &run.experiment.design.graders;
        !own.is_empty() && Some(own) != first_graders
    };
    [
        doubt("partial", "not every planned trial has run in", &|run| {
            run.experiment.is_unfinished()
        }),
        doubt("unknown_trials", "trials with no value were left out of", &lost_trials),
        doubt(
            "regression_to_the_mean",
            "ranked too low, as the cases were chosen for failing there",
            &chose_the_cases,
        ),
        doubt("grader_changed", "not graded as the first run was", &has_other_graders),
    ]
    .into_iter()
    .flatten()
    .chain(runs.iter().zip(names).flat_map(|(run, name)| {
        run.observations
            .notices
            .iter()
            .map(move |notice| Caveat::new("source", format!("{name}: {notice}")))
    }))
    .collect()
}

/// A caveat for each judge that has not been shown to agree with people.
fn of_judges(runs: &[Results], analysis: &Analysis) -> Vec<Caveat> {
    let graders = runs.iter().flat_map(|run| &run.experiment.design.graders);
    let judges: BTreeMap<_, _> =
        graders.filter(|grader| grader.is_judge()).map(|judge| (&judge.version, judge)).collect();
    judges
        .values()
        .filter_map(|judge| JudgeStanding::of(judge, &analysis.calibrations).caveat())
        .collect()
}
