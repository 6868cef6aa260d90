use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Fault, LlmUse, Score, Seq, Spend, Usage, named_enum};

/// One try of one case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The case that was tried.
    pub case_id: String,
    /// Which repeat of the case this is, from 0.
    pub trial: u32,
    /// What the task answered.
    pub output: Option<String>,
    /// The steps that the task reported, as JSON.
    pub trace: Option<String>,
    /// Why there is no output.
    pub fault: Option<Fault>,
    /// How long the last attempt took.
    pub latency_ms: f64,
    /// Time spent waiting for rate limits and backoff.
    pub wait_ms: f64,
    /// How many attempts were made.
    pub attempts: u32,
    /// Tokens, if the task reported them.
    pub usage: Option<Usage>,
    /// What the task cost, with attempts that an outage ended; `None` when that is not known.
    pub cost_usd: Option<f64>,
    /// Whether a credential was removed from the output after it was graded.
    pub redacted: bool,
    /// Its attempts with feedback, of which it is the first. Its tokens and cost cover them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seq: Option<Seq>,
    /// Its model calls, if they were recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llm: Option<LlmUse>,
    /// Their answers, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    /// What its task measured, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, f64>,
}

impl Trial {
    /// Adds what attempts with no answer spent. An answer of unknown cost keeps the whole unknown.
    pub fn add_lost_cost(&mut self, lost_usd: Option<f64>) {
        if let Some(lost) = lost_usd.filter(|_| self.cost_usd.is_some() || self.fault.is_some()) {
            *self.cost_usd.get_or_insert(0.0) += lost;
        }
    }
}

/// A trial with its scores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graded {
    /// The trial.
    pub trial: Trial,
    /// One score for each grader that has seen it.
    pub scores: Vec<Score>,
    /// What its graders spent on model calls.
    pub grading: Spend,
}

named_enum! {
    /// How a trial ended.
    pub enum Outcome {
        /// Every grader passed it.
        Pass = "pass",
        /// A grader failed it.
        Fail = "fail",
        /// The task crashed, timed out or was refused. Counts as a fail.
        TaskError = "task_error",
        /// The surroundings failed. Unknown.
        Infra = "infra",
        /// No grader failed it, but one could not grade it. Unknown.
        Ungraded = "ungraded",
    }
}

impl Graded {
    /// A trial that no grader has seen.
    pub fn new(trial: Trial) -> Self {
        Self { trial, ..Self::default() }
    }

    /// Whether an outage or a grader left the trial, or its later attempts, with no verdict.
    pub fn is_unsettled(&self) -> bool {
        self.outcome().passed().is_none()
            || self.trial.seq.as_ref().is_some_and(|seq| seq.is_solved().is_none())
    }

    /// How the trial ended.
    pub fn outcome(&self) -> Outcome {
        let results = || self.scores.iter().map(|score| score.result.as_ref());
        match &self.trial.fault {
            Some(fault) if fault.kind.is_infra() => Outcome::Infra,
            Some(_) => Outcome::TaskError,
            None if results().flatten().any(|grade| !grade.pass) => Outcome::Fail,
            None if self.scores.is_empty() || results().any(|r| r.is_err()) => Outcome::Ungraded,
            None => Outcome::Pass,
        }
    }
}

impl Outcome {
    /// Whether it counts as a pass; `None` when that is unknown.
    pub fn passed(self) -> Option<bool> {
        match self {
            Self::Pass => Some(true),
            Self::Fail | Self::TaskError => Some(false),
            Self::Infra | Self::Ungraded => None,
        }
    }
}
