//! What a trial stores, and how to read it back.
//!
//! The runner keeps a [`TrialRecord`] in the trial's `trace` column. Its `events` make that a trace
//! like any other, for graders, signals and reports. Its metrics are columns of their own.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_datasets::{Experiment, Store};
use trialgate_mcp::TapRecord;
use trialgate_records::{
    CaseKind, Error, Fault, Graded, Outcome, Result, Split, named_enum, text_of,
};
use trialgate_trace::Event;

use crate::checks::JUDGE;
use crate::{Checked, Surface, TaskSplit, TrialMetric};

named_enum! {
    /// A part of a task's budget.
    pub enum BudgetLimit {
        /// Model calls.
        Turns = "turns",
        /// Tokens, cache reads included.
        Tokens = "tokens",
        /// Time.
        Wall = "wall_ms",
        /// US dollars.
        Cost = "cost_usd",
    }
}

/// What a trial that ran did, and what its checks found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialRecord {
    /// What the driver did. Empty for a command that printed no trace.
    pub events: Vec<Event>,
    /// What went through the tap.
    pub tap: Vec<TapRecord>,
    /// What decides whether it passes.
    pub findings: Findings,
    /// How much its variant gives an agent to read.
    pub surface: Option<Surface>,
    /// Its sandbox, if that was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<PathBuf>,
}

/// How a trial fared against its task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    /// Each check but the judges, in order.
    pub checks: Vec<Checked>,
    /// How many judges the task has.
    pub judges: usize,
    /// The first limit that it went over.
    pub budget_exceeded: Option<BudgetLimit>,
    /// How the driver failed after its first turn.
    pub crash: Option<Checked>,
    /// The hidden answers, if a judge needs them.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub answers: Value,
    /// An expected reply that the instruction gives away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leak: Option<String>,
}

/// Which arm of a tool eval an experiment is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ArmLabel {
    /// The target's name.
    pub target: String,
    /// The variant's name.
    pub variant: String,
    /// The driver, as in `--driver`.
    pub driver: String,
    /// The model that invented its shell's results.
    pub shell_model: Option<String>,
}

impl ArmLabel {
    /// The label of `experiment`.
    ///
    /// # Errors
    ///
    /// If it is not an arm of a tool eval.
    pub fn of(experiment: &Experiment) -> Result<Self> {
        let part = |key: &str| experiment.config.get(key).cloned();
        match [part("target"), part("variant"), part("driver")] {
            [Some(target), Some(variant), Some(driver)] => {
                Ok(Self { target, variant, driver, shell_model: part("shell-model") })
            }
            _ => Err(Error::usage(format!("`{}` is not a tool eval", experiment.id))
                .help("name a run of `trialgate toolevals run`; `trialgate exp list` shows them")),
        }
    }

    pub(crate) fn config(&self) -> BTreeMap<String, String> {
        let Self { target, variant, driver, shell_model } = self.clone();
        let parts = [("target", target), ("variant", variant), ("driver", driver)];
        let parts = parts.into_iter().chain(shell_model.map(|model| ("shell-model", model)));
        parts.map(|(key, value)| (key.into(), value)).collect()
    }

    /// The driver, with any shell model.
    pub fn driver_key(&self) -> String {
        let shell = self.shell_model.as_ref().map(|model| format!("+shell:{model}"));
        self.driver.clone() + &shell.unwrap_or_default()
    }

    /// Whether `name` is `VARIANT@DRIVER`, or either part.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        name == self.name() || name == self.variant || name == self.driver_key()
    }

    /// `VARIANT@DRIVER`.
    pub fn name(&self) -> String {
        format!("{}@{}", self.variant, self.driver_key())
    }
}

/// A trial, as the store has it.
#[derive(Clone, Debug)]
pub struct StoredTrial {
    /// Its task's id.
    pub task: String,
    /// Which repeat of the task it is, from 0.
    pub trial: u32,
    /// Its task's split, when it ran.
    pub split: TaskSplit,
    /// Its task's kind.
    pub kind: Option<CaseKind>,
    /// Its task's instruction.
    pub instruction: String,
    /// How it ended. [`Outcome::Infra`] is a trial that never ran.
    pub outcome: Outcome,
    /// The share of its checks that passed; `None` if it has no verdict.
    pub reward: Option<f64>,
    /// The driver's last reply.
    pub reply: String,
    /// Why it did not pass, if it ran.
    pub reason: Option<String>,
    /// Why it never ran.
    pub fault: Option<Fault>,
    /// Those of its metrics that are known.
    pub metrics: BTreeMap<TrialMetric, f64>,
    /// The rest; empty if it never ran.
    pub record: TrialRecord,
}

/// Calls `visit` with each trial of one arm, by task and then by repeat.
///
/// # Errors
///
/// If the store cannot be read, or `visit` fails.
pub fn each_trial(
    store: &Store,
    arm: &Experiment,
    visit: &mut dyn FnMut(StoredTrial) -> Result<()>,
) -> Result<()> {
    ArmLabel::of(arm)?;
    let dataset = arm.dataset.as_ref().map(|dataset| store.dataset(dataset)).transpose()?;
    let cases = dataset.iter().flat_map(|dataset| dataset.cases());
    let cases: HashMap<_, _> = cases.map(|case| (case.id.clone(), case)).collect();
    store.each_trial(arm, &mut |graded| {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::input(format!("a trial of `{}` cannot be read: {cause}", graded.trial.case_id))
                .at(&arm.id)
                .help("run the arm again")
        };
        let case = cases.get(&graded.trial.case_id).ok_or_else(|| damaged(&"no such task"))?;
        let record = graded.trial.trace.as_deref().map(serde_json::from_str::<TrialRecord>);
        let record = record.transpose().map_err(|cause| damaged(&cause))?.unwrap_or_default();
        let complaint = |score: &trialgate_records::Score| match &score.result {
            Ok(grade) => (!grade.pass).then(|| grade.reason.clone()),
            Err(error) => Some(error.0.clone()),
        };
        visit(StoredTrial {
            split: if case.split == Split::Dev { TaskSplit::Dev } else { TaskSplit::Heldout },
            kind: case.kind,
            instruction: text_of(&case.input).into(),
            outcome: graded.outcome(),
            metrics: TrialMetric::of(&graded.trial),
            reward: reward(&graded, &record.findings),
            reason: graded.scores.iter().find_map(complaint),
            task: graded.trial.case_id,
            trial: graded.trial.trial,
            reply: graded.trial.output.unwrap_or_default(),
            fault: graded.trial.fault,
            record,
        })
    })
}

fn reward(graded: &Graded, findings: &Findings) -> Option<f64> {
    graded.outcome().passed()?;
    let judged = graded.scores.iter().find(|score| score.grader == JUDGE);
    let judged = judged.and_then(|score| score.result.as_ref().ok()).map_or(0.0, |it| it.score);
    let passed = findings.checks.iter().filter(|check| check.pass == Some(true)).count();
    let all = findings.checks.len() + findings.judges;
    Some((passed as f64 + judged * findings.judges as f64) / all.max(1) as f64)
}
