//! Chooses the cases that best tell runs apart, from how earlier runs did on them.

use std::collections::BTreeSet;

use serde::Serialize;
use trialgate_datasets::{Results, Unit};
use trialgate_records::{Error, Result, named_enum, some_of, stable_hash};
use trialgate_stats::ndarray::{Array2, ArrayView1, Axis};
use trialgate_stats::{Caveat, IrtFit, IrtModel, IrtOptions, Tally, irt};

use super::grid::{Grid, own_column, verdict_column};
use super::separation::Separation;

/// With fewer runs than this, a case's outcomes say nothing about whom it separates.
const LEAST_RUNS: usize = 3;
/// From this many runs, each case gets its own discrimination.
const RUNS_FOR_2PL: usize = 20;
/// The most runs × cases to hold.
const MOST_CELLS: usize = 100_000_000;

named_enum! {
    /// How to judge a case.
    pub enum PickBy {
        /// By its information under an item response model.
        Irt = "irt",
        /// By how surely passing it goes with passing the others.
        Separation = "separation",
    }
}

named_enum! {
    /// The method that the history allowed.
    pub enum PickMethod {
        /// Item response theory, with one discrimination for all cases.
        Rasch = "rasch",
        /// Item response theory, with a discrimination for each case.
        TwoParameter = "2pl",
        /// See [`PickBy::Separation`].
        Separation = "separation",
    }
}

named_enum! {
    /// What the history says of a case, from most useful to least.
    pub enum Tier {
        /// It has been passed and failed, and the method has scored it.
        Ranked = "ranked",
        /// It has been passed and failed, in too few runs to score.
        Mixed = "mixed",
        /// No run has graded it.
        Unseen = "unseen",
        /// Every run passed it, or every run failed it.
        Saturated = "saturated",
    }
}

/// What to pick.
#[derive(Clone, Debug)]
pub struct PickRequest {
    /// How many cases.
    pub count: usize,
    /// How to judge them.
    pub by: PickBy,
    /// The id or name of the run, in the history, that the next ones will be like.
    pub baseline: Option<String>,
    /// The ids to choose from; by default, those in the history.
    pub candidates: Option<Vec<String>>,
}

/// The cases worth running.
#[derive(Clone, Debug, Serialize)]
pub struct Picks {
    /// The cases, best first.
    #[serde(rename = "pick")]
    pub cases: Vec<Pick>,
    /// How they were judged.
    pub method: PickMethod,
    /// The number of cases that they were chosen from.
    pub candidates: usize,
    /// The ids of the runs that chose them, which must not be a side of a comparison on them.
    pub history: Vec<String>,
    /// The run at whose ability information was measured; `None` for the median run.
    pub baseline: Option<String>,
    /// That ability, under an item response model.
    pub ability: Option<f64>,
    /// Where the request could not be followed, and what else a reader should know.
    pub caveats: Vec<Caveat>,
}

/// One case, and why it was picked.
#[derive(Clone, Debug, Serialize)]
pub struct Pick {
    /// Its id.
    pub case_id: String,
    /// What the history says of it.
    pub tier: Tier,
    /// a²·p(1 − p), for its discrimination a and the chance p that the baseline passes it. Under
    /// separation, a is 1 and p is `pass_rate`.
    pub information: Option<f64>,
    /// The ability at which a run passes it half the time.
    pub difficulty: Option<f64>,
    /// How fast the log-odds of passing it rise with ability.
    pub discrimination: Option<f64>,
    /// A low bound on the correlation between passing it and passing the other cases.
    pub separation: Option<f64>,
    /// Its mean pass rate over the runs that graded it.
    pub pass_rate: Option<f64>,
    /// The number of those runs.
    pub runs: usize,
}

/// Picks the most informative cases. With no history, all are unseen and the order is arbitrary.
///
/// # Errors
///
/// If the count is 0, there is nothing to choose from, the history has scores but no verdicts, or
/// its runs × cases pass 100 million.
pub fn pick(history: &[Results], request: &PickRequest) -> Result<Picks> {
    if request.count == 0 {
        return Err(Error::usage("cannot pick 0 cases").help("ask for 1 or more"));
    }
    let unit = history.first().map(|run| run.experiment.unit()).unwrap_or_default();
    let mut caveats = Vec::new();
    let runs = with_verdicts(history, &mut caveats)?;
    let grid = Grid::of(runs.iter().map(|&(run, _)| run));
    let (runs, table) = tabulate(&runs, &grid)?;
    let ids: BTreeSet<&str> = match &request.candidates {
        Some(ids) => ids.iter().map(String::as_str).collect(),
        None => grid.ids.iter().copied().collect(),
    };
    if ids.is_empty() {
        return Err(Error::input("there is no case to pick from")
            .help("name results in which trials passed or failed"));
    }

    let fitted = (request.by == PickBy::Irt).then(|| fit(&table, &mut caveats)).flatten();
    let baseline = request.baseline.as_deref().and_then(|name| find(&runs, name));
    let (method, judge) = match fitted {
        Some((method, fit)) => (method, Judge::Irt { ability: ability(&fit, baseline), fit }),
        None => (PickMethod::Separation, Judge::Separation(Separation::of(table.view()))),
    };
    let ability = if let Judge::Irt { ability, .. } = judge { Some(ability) } else { None };
    if let (Some(name), None, Some(_)) = (&request.baseline, baseline, ability) {
        let message = format!("`{name}` is not in the history, so the {unit}s suit its median run");
        caveats.push(Caveat::new("unknown_baseline", message));
    }

    let judged = |id: &&str| {
        let case = grid.ids.binary_search(id).ok().map(|case| (case, table.column(case)));
        // Ids often sort by topic, so a hash breaks ties more evenly.
        (judge.weigh(id, case), stable_hash(&[id]))
    };
    let mut judged: Vec<_> = ids.iter().map(judged).collect();
    judged.sort_by(|((a, merit_a), hash_a), ((b, merit_b), hash_b)| {
        let merit = |part: usize| merit_b[part].total_cmp(&merit_a[part]);
        a.tier.cmp(&b.tier).then(merit(0)).then(merit(1)).then(hash_a.cmp(hash_b))
    });
    let cases: Vec<_> = judged.into_iter().take(request.count).map(|((pick, _), _)| pick).collect();
    caveats.extend(shortfalls(&cases, request.count, unit));
    Ok(Picks {
        cases,
        method,
        candidates: ids.len(),
        history: runs.iter().map(|run| run.experiment.id.clone()).collect(),
        baseline: ability.and(baseline).map(|run| runs[run].experiment.name.clone()),
        ability,
        caveats,
    })
}

/// The runs whose trials pass or fail, each with the column that says which.
fn with_verdicts<'a>(
    history: &'a [Results],
    caveats: &mut Vec<Caveat>,
) -> Result<Vec<(&'a Results, &'a str)>> {
    let (mut runs, mut others) = (Vec::new(), Vec::new());
    for run in history {
        match verdict_column(run) {
            Some(column) => runs.push((run, column)),
            None => others.push(run.experiment.name.clone()),
        }
    }
    if let Some(column) = history.iter().find_map(own_column).filter(|_| runs.is_empty()) {
        return Err(Error::input(format!(
            "picking needs passes and fails, and `{column}` has other values"
        ))
        .help("add a `pass` column, or name a column of 1s and 0s with `--metric`"));
    }
    if !others.is_empty() {
        let message = format!("left out for having no passes or fails: {}", some_of(&others));
        caveats.push(Caveat::new("unusable_runs", message));
    }
    Ok(runs)
}

/// Runs × cases, with the runs in an order that depends on their outcomes alone.
fn tabulate<'a>(
    runs: &[(&'a Results, &str)],
    grid: &Grid<'_>,
) -> Result<(Vec<&'a Results>, Array2<Tally>)> {
    let (count, cases) = (runs.len(), grid.ids.len());
    if count.saturating_mul(cases) > MOST_CELLS {
        return Err(Error::input(format!(
            "{count} runs × {cases} cases is more than {MOST_CELLS}"
        ))
        .help("pick from fewer runs, all of one dataset"));
    }
    let mut table = Array2::from_elem((count, cases), Tally::default());
    for (run, (mut row, (_, column))) in table.outer_iter_mut().zip(runs).enumerate() {
        grid.totals(run, column).for_each(|(case, total)| row[case] = total.tally());
    }
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|&run| table.row(run).to_slice());
    Ok((order.iter().map(|&run| runs[run].0).collect(), table.select(Axis(0), &order)))
}

fn fit(table: &Array2<Tally>, caveats: &mut Vec<Caveat>) -> Option<(PickMethod, IrtFit)> {
    let (method, model) = match table.nrows() {
        RUNS_FOR_2PL.. => (PickMethod::TwoParameter, IrtModel::TwoParameter),
        _ => (PickMethod::Rasch, IrtModel::Rasch),
    };
    let fit = match table.nrows() {
        runs @ ..LEAST_RUNS => {
            Err(format!("IRT needs {LEAST_RUNS} runs and the history has {runs}"))
        }
        _ => irt(table.view(), IrtOptions { model, ..IrtOptions::default() })
            .map_err(|cause| cause.to_string()),
    };
    match &fit {
        // No interval of the fit is shown, so their width is no concern.
        Ok(fit) => {
            caveats.extend(fit.caveats.iter().filter(|it| it.code != "small_table").cloned())
        }
        Err(why) => caveats.push(Caveat::new("no_irt", format!("picked by separation: {why}"))),
    }
    Some((method, fit.ok()?))
}

/// The newest run with this id or name.
fn find(runs: &[&Results], name: &str) -> Option<usize> {
    let named = runs.iter().map(|run| &run.experiment).enumerate();
    let named = named.filter(|(_, run)| run.id == name || run.name == name);
    named.max_by_key(|(_, run)| run.created).map(|(run, _)| run)
}

fn ability(fit: &IrtFit, baseline: Option<usize>) -> f64 {
    let mut all: Vec<_> = fit.abilities.iter().map(|ability| ability.estimate.value).collect();
    if let Some(run) = baseline {
        return all[run];
    }
    all.sort_by(f64::total_cmp);
    all[(all.len() - 1) / 2].midpoint(all[all.len() / 2])
}

enum Judge {
    Irt { fit: IrtFit, ability: f64 },
    Separation(Separation),
}

impl Judge {
    /// A case, given its number and its outcome in each run, with the two keys that order it within
    /// its tier.
    fn weigh(&self, id: &str, case: Option<(usize, ArrayView1<'_, Tally>)>) -> (Pick, [f64; 2]) {
        let tallies = case.iter().flat_map(|(_, tallies)| tallies).filter(|tally| tally.trials > 0);
        let (runs, sum) = tallies.fold((0, 0.0), |(runs, sum), it| (runs + 1, sum + it.share()));
        let mut pick = Pick {
            case_id: id.into(),
            tier: Tier::Unseen,
            information: None,
            difficulty: None,
            discrimination: None,
            separation: None,
            pass_rate: None,
            runs,
        };
        let Some((case, tallies)) = case.filter(|_| runs > 0) else { return (pick, [0.0; 2]) };
        let rate = sum / runs as f64;
        let spread = rate * (1.0 - rate);
        (pick.pass_rate, pick.information) = (Some(rate), Some(spread));
        pick.tier = if spread > 0.0 { Tier::Ranked } else { Tier::Saturated };
        let merit = match self {
            Self::Irt { fit, ability } => {
                let (item, information) = (&fit.items[case], fit.items[case].information(*ability));
                pick.difficulty = Some(item.difficulty.estimate.value);
                pick.discrimination = Some(item.discrimination.estimate.value);
                pick.information = Some(information);
                [information, 0.0]
            }
            // The fewer the runs that agree, the likelier the next one is to differ.
            Self::Separation(_) if spread == 0.0 => [-(runs as f64), 0.0],
            Self::Separation(_) if runs < LEAST_RUNS => {
                pick.tier = Tier::Mixed;
                [spread, 0.0]
            }
            Self::Separation(separation) => {
                let [low, observed] = separation.correlation(tallies);
                pick.separation = Some(low);
                [low, observed]
            }
        };
        (pick, merit)
    }
}

fn shortfalls(cases: &[Pick], wanted: usize, unit: Unit) -> impl Iterator<Item = Caveat> {
    let count = |tier| cases.iter().filter(|pick| pick.tier == tier).count();
    let (unseen, saturated) = (count(Tier::Unseen), count(Tier::Saturated));
    let all = (cases.len() < wanted).then(|| {
        let all = unit.counted(cases.len());
        Caveat::new("all_cases", format!("asked for {wanted}, and took all {all}"))
    });
    let filled = (unseen + saturated > 0).then(|| {
        let parts = [(unseen, "with no history"), (saturated, "on which all runs agree")];
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts.map(|(count, what)| format!("{count} {what}")).collect();
        let (telling, rest) = (unit.counted(cases.len() - unseen - saturated), parts.join(" and "));
        Caveat::new(
            "few_informative",
            format!("the history has {telling} both passed and failed; the rest are {rest}"),
        )
    });
    all.into_iter().chain(filled)
}
