//! Sets the cases of any number of runs side by side.

use trialgate_datasets::{Labels, Observations, Results};
use trialgate_records::{Error, Result};

use crate::analysis::totals::{Total, add_by_case};

/// Every case that some run has, numbered in the order of the ids, so that the order of rows and
/// runs cannot show in a result.
pub(super) struct Grid<'a> {
    pub ids: Vec<&'a str>,
    /// For each run, the number here of each of its cases.
    numbers: Vec<Vec<u32>>,
    runs: Vec<&'a Observations>,
}

impl<'a> Grid<'a> {
    pub fn of(runs: impl IntoIterator<Item = &'a Results>) -> Self {
        let runs: Vec<_> = runs.into_iter().map(|run| &run.observations).collect();
        let (mut seen, mut ids) = (Labels::default(), Vec::<&str>::new());
        let mut number = |(case, id): (usize, &'a str)| {
            // Runs of one dataset usually list their cases in the same order.
            let number = if ids.get(case) == Some(&id) { case } else { seen.intern(id) };
            ids.extend((number == ids.len()).then_some(id));
            number as u32
        };
        let mut numbers: Vec<Vec<u32>> =
            runs.iter().map(|run| run.ids.iter().enumerate().map(&mut number).collect()).collect();

        let mut order: Vec<_> = (0..ids.len()).collect();
        order.sort_unstable_by_key(|&case| ids[case]);
        let mut places = vec![0; ids.len()];
        order.iter().zip(0..).for_each(|(&case, place)| places[case] = place);
        numbers.iter_mut().flatten().for_each(|number| *number = places[*number as usize]);
        Self { ids: order.iter().map(|&case| ids[case]).collect(), numbers, runs }
    }

    /// The number here of a run's own case.
    pub fn number(&self, run: usize, case: u32) -> u32 {
        self.numbers[run][case as usize]
    }

    /// The cases for which a run has a value in `column`, with their totals.
    pub fn totals(&self, run: usize, column: &str) -> impl Iterator<Item = (usize, Total)> {
        let mut totals = Vec::new();
        add_by_case(&mut totals, self.runs[run], column, |_| true);
        let cases = self.numbers[run].iter().map(|&number| number as usize);
        cases.zip(totals).filter(|(_, total)| total.is_known())
    }

    /// Whether each case's input or expected answer differs between runs.
    pub fn changed(&self) -> Vec<bool> {
        let (mut first, mut changed) = (vec![None; self.ids.len()], vec![false; self.ids.len()]);
        for (run, numbers) in self.runs.iter().zip(&self.numbers) {
            for (facts, &case) in run.facts.iter().zip(numbers) {
                let Some(content) = facts.content else { continue };
                changed[case as usize] |= *first[case as usize].get_or_insert(content) != content;
            }
        }
        changed
    }

    /// The cluster of each of `cases`, on which the runs must agree.
    pub fn clusters(&self, cases: &[usize]) -> Result<Vec<Option<u32>>> {
        let (mut names, mut clusters) = (Labels::default(), vec![None; self.ids.len()]);
        for (run, numbers) in self.runs.iter().zip(&self.numbers) {
            let labels: Vec<_> = run.clusters.iter().map(|name| names.intern(name)).collect();
            for (facts, &case) in run.facts.iter().zip(numbers) {
                let Some(own) = facts.cluster.map(|own| labels[own as usize]) else { continue };
                let first = *clusters[case as usize].get_or_insert(own);
                if first != own && cases.binary_search(&(case as usize)).is_ok() {
                    let (id, first, own) =
                        (self.ids[case as usize], names.get(first), names.get(own));
                    return Err(Error::input(format!(
                        "case `{id}` is in cluster `{first}` in one run, and `{own}` in another"
                    ))
                    .help("make the runs agree, or pass `--no-cluster`"));
                }
            }
        }
        Ok(cases.iter().map(|&case| clusters[case].map(|cluster| cluster as u32)).collect())
    }
}

/// The column that a run is judged by, if it has any value there.
pub(super) fn own_column(run: &Results) -> Option<&str> {
    let run = &run.observations;
    run.chosen_metric.as_deref().or(run.main_metric()).filter(|name| run.metric(name).is_some())
}

/// That column, if it says whether trials passed.
pub(super) fn verdict_column(run: &Results) -> Option<&str> {
    own_column(run).filter(|name| is_rate(run, name))
}

pub(super) fn is_rate(run: &Results, column: &str) -> bool {
    !run.experiment.design.is_expense(column)
        && run.observations.metric(column).is_some_and(|series| series.is_binary())
}
