use std::collections::BTreeMap;

use serde::Serialize;
use trialgate_records::{CaseKind, Outcome, Seq};

use super::column;
use crate::Labels;

/// One run's results, in columns: what every analysis starts from.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    /// The ids of the cases. A case's number here is how the other fields refer to it.
    pub ids: Labels,
    /// What is known about each case.
    pub facts: Vec<CaseFacts>,
    /// The names of the clusters.
    pub clusters: Labels,
    /// The case of each trial.
    pub case: Vec<u32>,
    /// How each trial ended. Without a `pass` column, every trial is ungraded here.
    pub outcomes: Vec<Outcome>,
    /// Numbers for each trial, by the name of their column.
    pub metrics: BTreeMap<String, Series>,
    /// The column that [`Query::metric`](super::Query::metric) turned out to mean.
    pub chosen_metric: Option<String>,
    /// The names of the graders.
    pub graders: Vec<String>,
    /// The values of the [`Query::by`](super::Query::by) column.
    pub group_names: Labels,
    /// The group of each trial, if groups were asked for.
    pub group: Vec<u32>,
    /// The sequential attempts of the trials that have any, without their text, by trial.
    pub seqs: Vec<(usize, Seq)>,
    /// The failures, by their cause.
    pub failures: BTreeMap<String, Failure>,
    /// Whether the source numbers its trials. If not, the rows of a case are taken as its repeats.
    pub numbered: bool,
    /// What the user should know about how the source was read, such as a tool's own score where
    /// it differs from ours.
    pub notices: Vec<String>,
    /// The scorer or metric that another tool's log was read by.
    pub scored_by: Option<String>,
}

/// What holds for every trial of a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CaseFacts {
    /// The number of its cluster.
    pub cluster: Option<u32>,
    /// Its kind.
    pub kind: Option<CaseKind>,
    /// A hash of its input and expected answer.
    pub content: Option<std::num::NonZeroU64>,
}

/// Trials that failed or were lost for one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// How they ended.
    pub outcome: Outcome,
    /// How many there are.
    pub trials: usize,
    /// The first of their cases, by id.
    pub case_id: String,
    /// What a grader said of that case, if anything.
    pub reason: String,
}

/// A number for each trial, where it is known.
#[derive(Clone, Debug, Default)]
pub struct Series(pub(super) Vec<f64>);

impl Series {
    /// The number for one trial.
    #[inline]
    pub fn get(&self, trial: usize) -> Option<f64> {
        self.0.get(trial).copied().filter(|value| !value.is_nan())
    }

    /// The known numbers.
    pub fn known(&self) -> impl Iterator<Item = f64> {
        self.0.iter().copied().filter(|value| !value.is_nan())
    }

    /// Whether every known number is 0 or 1.
    pub fn is_binary(&self) -> bool {
        // Without a branch for each value, which a coin toss would mispredict.
        let is_binary =
            |all: bool, &value: &f64| all & ((value == 0.0) | (value == 1.0) | value.is_nan());
        self.0.chunks(256).all(|chunk| chunk.iter().fold(true, is_binary))
    }
}

impl Observations {
    /// The number of trials.
    pub fn trials(&self) -> usize {
        self.case.len()
    }

    /// The numbers of a column, if any are known.
    pub fn metric(&self, name: &str) -> Option<&Series> {
        self.metrics.get(name)
    }

    /// The metric that stands for the run: `pass`, else `score`, else the one that was asked for.
    pub fn main_metric(&self) -> Option<&str> {
        let names = [Some(column::PASS), Some(column::SCORE), self.chosen_metric.as_deref()];
        names.into_iter().flatten().find(|name| self.metrics.contains_key(*name))
    }

    /// What its tasks and graders cost, as far as that is known.
    pub fn spend_usd(&self) -> Option<f64> {
        let costs =
            [column::COST, column::GRADING_COST].into_iter().filter_map(|name| self.metric(name));
        costs.flat_map(Series::known).reduce(|sum, cost| sum + cost)
    }

    /// The name of a case's cluster.
    #[inline]
    pub fn cluster_of(&self, case: usize) -> Option<&str> {
        self.facts[case].cluster.map(|cluster| self.clusters.get(cluster as usize))
    }

    /// Makes a trial that passed count as a fail, with every score at 0.
    pub fn disqualify(&mut self, trial: usize) {
        self.outcomes[trial] = Outcome::Fail;
        let is_verdict = |name: &str| {
            [column::PASS, column::SCORE].contains(&name) || column::is_of_a_grader(name)
        };
        let verdicts = self.metrics.iter_mut().filter(|(name, _)| is_verdict(name));
        verdicts.filter_map(|(_, series)| series.0.get_mut(trial)).for_each(|value| *value = 0.0);
    }

    /// Drops the trials and keeps the cases, so that a long run can be read in flat memory.
    pub fn clear_trials(&mut self) {
        self.case.clear();
        self.outcomes.clear();
        self.group.clear();
        self.seqs.clear();
        self.metrics.values_mut().for_each(|series| series.0.clear());
    }
}
