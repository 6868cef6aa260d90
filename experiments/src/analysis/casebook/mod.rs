//! Every case of a run, or of two runs side by side, with those that need a look first.

mod texts;

use std::collections::HashSet;

use trialgate_datasets::{Experiment, Observations, Results, Unit, column};
use trialgate_records::{Result, named_enum};
use trialgate_stats::{Level, Tally};

pub use self::texts::{Excerpts, Reply, TextLimits};
use super::pairing::Pairing;
use super::totals::{Total, add_by_case, value};
use super::{Comparison, Metric};

named_enum! {
    /// What became of a case, in the order that a reader should see them.
    pub enum Standing {
        /// A passes it and B fails it.
        Broken = "broken",
        /// B does worse on it, short of breaking it.
        Worse = "worse",
        /// B passes it and A fails it.
        Fixed = "fixed",
        /// B does better on it, short of fixing it.
        Better = "better",
        /// A run has no known result for it.
        Unknown = "unknown",
        /// Only one run has it, or its input or expected answer differs.
        Unpaired = "not compared",
        /// No trial passed.
        Failing = "failing",
        /// Some trials passed.
        Flaky = "flaky",
        /// Every trial passed.
        Passing = "passing",
        /// It has a value, and no pass or fail.
        Scored = "scored",
    }
}

/// The cases of one run, or of a baseline and a candidate.
#[derive(Clone, Debug)]
pub struct Casebook {
    /// What the runs are called, the baseline first.
    pub runs: Vec<String>,
    /// The name of the metric behind [`Side::value`].
    pub metric: String,
    /// What the cases are called.
    pub unit: Unit,
    /// The cases, by standing and then by id.
    pub cases: Vec<Entry>,
    /// What a reader should know about the texts.
    pub notes: Vec<String>,
}

/// One case.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its id.
    pub id: String,
    /// What became of it.
    pub standing: Standing,
    /// Its result in each run that has it.
    pub sides: Vec<Option<Side>>,
    /// Its texts, if they were read.
    pub excerpts: Option<Box<Excerpts>>,
}

/// One run's result on one case.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    /// Its trials that have a verdict, if any do.
    pub verdicts: Option<Tally>,
    /// Its mean, where the metric is not a rate.
    pub value: Option<f64>,
    /// The number of its trials.
    pub trials: u32,
    /// The number of those with no result.
    pub unknown: u32,
    /// The mean of the metric, negated if lower is better.
    merit: Option<f64>,
    /// The trial that is nearest to that mean, and so stands for the case.
    typical: usize,
}

impl Side {
    /// Whether most of its trials passed, if any has a verdict.
    pub fn passes(&self) -> Option<bool> {
        self.verdicts.map(|tally| 2 * tally.passes > tally.trials)
    }

    fn standing(&self) -> Standing {
        match self.verdicts {
            _ if self.merit.is_none() => Standing::Unknown,
            None => Standing::Scored,
            Some(Tally { passes: 0, .. }) => Standing::Failing,
            Some(Tally { passes, trials }) if passes < trials => Standing::Flaky,
            Some(_) => Standing::Passing,
        }
    }
}

impl Casebook {
    /// The cases of one run.
    pub fn of(results: &Results) -> Self {
        let run = &results.observations;
        let name = run.chosen_metric.as_deref().or(run.main_metric()).unwrap_or(column::PASS);
        let is_binary = run.metric(name).is_none_or(|series| series.is_binary());
        let metric = Metric {
            name: name.into(),
            is_rate: is_binary && !results.experiment.design.is_expense(name),
            lower_is_better: results.experiment.design.is_expense(name),
            columns: [name.into(), name.into()],
        };
        let entries = run.ids.iter().zip(sides(run, &metric, 0));
        let cases = entries.map(|(id, side)| entry(id, side.standing(), vec![Some(side)]));
        Self::sorted(&[&results.experiment], &metric, cases.collect())
    }

    /// The cases of the runs behind `comparison`. Fixed and broken are as it has them.
    ///
    /// # Errors
    ///
    /// If the runs share no case.
    pub fn paired(runs: [&Results; 2], comparison: &Comparison) -> Result<Self> {
        let (pairing, metric) = (Pairing::new(runs, Level::P95)?, &comparison.metric);
        let [a, b] = pairing.observations();
        let (of_a, of_b) = (sides(a, metric, 0), sides(b, metric, 1));
        let flips = || comparison.mcnemar.iter();
        let broken: HashSet<&str> = flips().flat_map(|it| &it.broken).map(|id| &**id).collect();
        let fixed: HashSet<&str> = flips().flat_map(|it| &it.fixed).map(|id| &**id).collect();
        let in_a = a.ids.iter().zip(of_a).enumerate().map(|(case, (id, before))| {
            let after = b.ids.find(id).map(|other| of_b[other]);
            let same_case = after.filter(|_| pairing.in_b(case).is_some());
            let standing = match same_case.map(|after| (after, before.merit.zip(after.merit))) {
                _ if broken.contains(id) => Standing::Broken,
                _ if fixed.contains(id) => Standing::Fixed,
                None => Standing::Unpaired,
                Some((_, None)) => Standing::Unknown,
                Some((_, Some((a, b)))) if b < a => Standing::Worse,
                Some((_, Some((a, b)))) if b > a => Standing::Better,
                Some((after, _)) => after.standing(),
            };
            entry(id, standing, vec![Some(before), after])
        });
        let only_in_b = b.ids.iter().zip(&of_b).filter(|(id, _)| a.ids.find(id).is_none());
        let only_in_b =
            only_in_b.map(|(id, &side)| entry(id, Standing::Unpaired, vec![None, Some(side)]));
        Ok(Self::sorted(&runs.map(|run| &run.experiment), metric, in_a.chain(only_in_b).collect()))
    }

    /// The cases of each standing that has any.
    pub fn groups(&self) -> impl Iterator<Item = &[Entry]> {
        self.cases.chunk_by(|one, next| one.standing == next.standing)
    }

    fn sorted(runs: &[&Experiment], metric: &Metric, mut cases: Vec<Entry>) -> Self {
        cases.sort_unstable_by(|a, b| (a.standing, &a.id).cmp(&(b.standing, &b.id)));
        let unit = runs.last().map(|run| run.unit()).unwrap_or_default();
        Self {
            runs: Experiment::labels(runs),
            metric: metric.name.clone(),
            unit,
            cases,
            notes: Vec::new(),
        }
    }
}

fn entry(id: &str, standing: Standing, sides: Vec<Option<Side>>) -> Entry {
    Entry { id: id.into(), standing, sides, excerpts: None }
}

/// The result on each case of the run on this `side` of the metric.
fn sides(run: &Observations, metric: &Metric, side: usize) -> Vec<Side> {
    let name = &*metric.columns[side];
    let [values, passes] = [name, if metric.is_rate { name } else { column::PASS }].map(|name| {
        let mut totals = Vec::new();
        add_by_case(&mut totals, run, name, |_| true);
        totals
    });
    let verdicts = |total: Total| match total.tally() {
        Tally { passes, trials } if metric.is_rate && metric.lower_is_better => {
            Tally { passes: trials - passes, trials }
        }
        tally => tally,
    };
    let blank = |(value, passes): (&Total, Total)| {
        let mean = value.is_known().then(|| value.mean());
        Side {
            verdicts: passes.is_known().then(|| verdicts(passes)),
            value: mean.filter(|_| !metric.is_rate),
            trials: 0,
            unknown: 0,
            merit: mean.map(|mean| if metric.lower_is_better { -mean } else { mean }),
            typical: 0,
        }
    };
    let mut sides: Vec<_> = values.iter().zip(passes).map(blank).collect();
    let (series, mut nearest) = (run.metric(name), vec![None; sides.len()]);
    for (trial, &case) in run.case.iter().enumerate() {
        let (case, value) = (case as usize, value(run, series, trial));
        sides[case].trials += 1;
        sides[case].unknown += u32::from(value.is_none());
        // Of two that are as near, the worse one says more.
        let distance = value.map_or((f64::INFINITY, 0.0), |value| {
            let merit = if metric.lower_is_better { -value } else { value };
            ((value - values[case].mean()).abs(), merit)
        });
        if nearest[case].is_none_or(|nearest| distance < nearest) {
            (nearest[case], sides[case].typical) = (Some(distance), trial);
        }
    }
    sides
}
