//! An experiment's manifest: everything about it but its trials.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_records::{FaultKind, JUDGE_VERSION_PREFIX, LlmUse, SeqTerms, Split, named_enum};

use super::{EarlyStop, FORMAT, Picked, Unit, Wording};
use crate::DatasetRef;

named_enum! {
    /// How far an experiment got.
    pub enum Status {
        /// Every trial has a verdict.
        Complete = "complete",
        /// Some trials have not run: it is running, was interrupted or spent its budget.
        Partial = "partial",
        /// It ran to the end, but some trials are unknown or a shard is missing.
        Incomplete = "incomplete",
        /// It gave up after too many unknown trials in a row.
        Stopped = "stopped",
    }
}

/// One task tried on one list of cases. Each arm of a run is an experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// The version of the store's format that wrote it.
    pub format: u32,
    /// Unique in a store.
    pub id: String,
    /// `NAME`, or `NAME/ARM`.
    pub name: String,
    /// How far it got.
    pub status: Status,
    /// The id that the arms of one run share.
    pub run_id: String,
    /// Its place among the arms, from 0.
    pub arm: usize,
    /// When it was started or imported.
    pub created: Option<Timestamp>,
    /// Its cases, unless it was imported.
    pub dataset: Option<DatasetRef>,
    /// The state of the repository it was run in.
    pub git: Option<Git>,
    /// The seed of its schedule.
    pub seed: Option<u64>,
    /// The column it was imported by, if it has neither `pass` nor `score`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    /// What a comparison must know about how it was run.
    #[serde(rename = "metadata")]
    pub design: Design,
    /// Each part that a resume or another shard must share with it, as a value or a hash.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config: BTreeMap<String, String>,
    /// Its task and graders, with the values of `env` and `headers` replaced by hashes.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub spec: Value,
    /// How the runner can plan it again.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub recipe: Value,
    /// Why it stopped, if its status is [`Status::Stopped`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub infra_stop: Option<InfraStop>,
}

/// How an experiment was run, as far as it bears on what its results can show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Design {
    /// The number of trials it set out to run; 0 if that is not known.
    pub planned_trials: usize,
    /// Experiments that share this had their trials interleaved.
    pub interleaving: Option<String>,
    /// How its cases were chosen from the dataset.
    pub selection: Selection,
    /// The part of those cases that it ran.
    pub shard: Option<Shard>,
    /// The shards that a merge did not find.
    pub missing_shards: Vec<u32>,
    /// Its graders.
    pub graders: Vec<GraderVersion>,
    /// What its task measures in each trial. Each is a column of its results.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<TaskMetric>,
    /// The experiment whose outputs it graded again.
    pub regrade_of: Option<String>,
    /// Where its outputs first came from, if not from this experiment.
    pub origin: Option<String>,
    /// The terms on which its failing trials were tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<SeqTerms>,
    /// Its model calls, if they were recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm: Option<LlmUse>,
    /// The experiment whose recordings answered those calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// That experiment, and those that it replayed in turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replay_lineage: Vec<String>,
    /// The dataset's guard and control cases that its selection left out.
    pub guards_left_out: usize,
    /// The looks at which it could have stopped, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early_stop: Option<EarlyStop>,
    /// How reports speak of it.
    #[serde(skip_serializing_if = "Wording::is_default")]
    pub wording: Wording,
}

impl Design {
    /// Whether this column counts something spent, so that less is better.
    pub fn is_expense(&self, name: &str) -> bool {
        crate::column::is_expense(name)
            || self.metrics.iter().any(|metric| metric.name == name && metric.lower_is_better)
    }
}

/// A number that a task measures, beside its tokens, cost and time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskMetric {
    /// Its column's name, which no standard column has.
    pub name: String,
    /// Whether it counts something spent.
    pub lower_is_better: bool,
}

/// The filters that chose an experiment's cases, in the order they apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Only this split.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<Split>,
    /// Only cases that failed in this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing: Option<String>,
    /// Only cases that had an error in this run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors_from: Option<String>,
    /// The runs whose results lie behind those two, through earlier selections and replays.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub informed_by: Vec<String>,
    /// Only ids that match one of these globs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<String>,
    /// A random sample: a count, or a share such as `0.1` or `10%`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
    /// The seed of that sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample_seed: Option<u64>,
    /// Only the most informative.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pick: Option<Picked>,
    /// Only those of this stage of a sweep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// Only the first so many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_n: Option<usize>,
}

impl Selection {
    /// The runs whose failures chose its cases, at any remove.
    pub fn failed_in(&self) -> impl Iterator<Item = &String> {
        self.failing.iter().chain(&self.errors_from).chain(&self.informed_by)
    }

    /// Whether it takes every case, or every case of one split.
    pub fn is_split_only(&self) -> bool {
        *self == Self { split: self.split, ..Self::default() }
    }
}

/// One of several parts that a run's cases are divided into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Which part, from 1.
    pub index: u32,
    /// How many parts there are.
    pub count: u32,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// A grader's name, with the hash of its spec and files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraderVersion {
    /// Its name in reports.
    pub name: String,
    /// Changes whenever its verdicts could.
    pub version: String,
}

impl GraderVersion {
    /// Whether it asks a model.
    pub fn is_judge(&self) -> bool {
        self.version.starts_with(JUDGE_VERSION_PREFIX)
    }
}

/// The state of a git repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Git {
    /// The commit that was checked out.
    pub commit: String,
    /// Whether tracked files had uncommitted changes.
    pub dirty: bool,
}

/// The streak of unknown trials that stopped a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InfraStop {
    /// Its length.
    pub after: usize,
    /// The kinds of fault in it; empty if only graders failed.
    pub kinds: Vec<FaultKind>,
}

impl Experiment {
    /// What its cases are called.
    pub fn unit(&self) -> Unit {
        self.design.wording.unit
    }

    /// The command that carries its run on, if that is not `exp run`. A copy of a run has none.
    pub fn own_resume_command(&self) -> Option<String> {
        let command = self.design.wording.resume.as_ref().filter(|_| self.design.origin.is_none());
        Some(format!("{} {}", command?, self.run_id))
    }

    /// An experiment about which nothing else is known.
    pub fn new(id: String, name: &str) -> Self {
        Self {
            format: FORMAT,
            run_id: id.clone(),
            id,
            name: name.into(),
            status: Status::Partial,
            arm: 0,
            created: None,
            dataset: None,
            git: None,
            seed: None,
            metric: None,
            design: Design::default(),
            config: BTreeMap::new(),
            spec: Value::Null,
            recipe: Value::Null,
            infra_stop: None,
        }
    }

    /// One of the `arms` experiments of a run that starts now.
    pub fn of_run(run_id: &str, arm: usize, arms: usize, name: &str) -> Self {
        let id = if arms == 1 { run_id.into() } else { format!("{run_id}-{}", arm + 1) };
        Self { run_id: run_id.into(), arm, created: Some(Timestamp::now()), ..Self::new(id, name) }
    }

    /// Names its outputs: the same through export, import and regrade.
    pub fn identity(&self) -> &str {
        self.design.origin.as_deref().unwrap_or(&self.id)
    }

    /// The runs whose luck its results share: itself, and those that it replays.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.design.replay_lineage.iter().map(String::as_str).chain([self.identity()])
    }

    /// Whether trials that it planned have not run.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.status, Status::Partial | Status::Stopped)
            || !self.design.missing_shards.is_empty()
    }

    /// Whether it ran only some of its dataset's cases, on purpose.
    pub fn is_subset(&self) -> bool {
        self.design.selection != Selection::default() || self.design.early_stop.is_some()
    }

    /// What to call each of `all`: its name, or its id where two share a name.
    pub fn labels(all: &[&Self]) -> Vec<String> {
        let mut uses = HashMap::new();
        all.iter().for_each(|one| *uses.entry(&one.name).or_insert(0) += 1);
        all.iter()
            .map(|one| if uses[&one.name] > 1 { &one.id } else { &one.name })
            .cloned()
            .collect()
    }
}
