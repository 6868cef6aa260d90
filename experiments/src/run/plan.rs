//! What to run. An A/B test and a single task are both plans, for the same runner.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use trialgate_datasets::{Dataset, Selection, Shard, StopRule, Store, TaskMetric, Wording};
use trialgate_graders::Grader;
use trialgate_records::{Digest, Result};
use trialgate_redact::Redactor;

use super::replay::{Recordings, Snapshot};
use super::secrets::{HIDDEN_VALUE, Secrets, hide_values};
use super::spec::GraderSet;
use super::{Control, Finished, LlmOptions, Recipe, Run, Sequence, Task, Watched};

/// Tasks to try on a dataset, and graders for their answers.
#[derive(Clone)]
pub struct Plan {
    /// The run's name. With named arms, its experiments are called `NAME/ARM`.
    pub name: String,
    /// The cases to choose from.
    pub dataset: Arc<Dataset>,
    /// The tasks. With several, their trials are interleaved, and the first is the baseline.
    pub arms: Vec<Arm>,
    /// A trial passes if all of these pass it.
    pub graders: Vec<Arc<dyn Grader>>,
    /// Which of an answer's [`metrics`](super::Answer::metrics) are stored.
    pub metrics: Vec<TaskMetric>,
    /// Trials of each case. Guard and control cases get at least 4.
    pub trials: u32,
    /// Which cases to run.
    pub selection: Selection,
    /// Which part of those.
    pub shard: Option<Shard>,
    /// The seed of the order of cases and arms. Random if `None`.
    pub seed: Option<u64>,
    /// How long an attempt may take, if that is less than its task allows.
    pub trial_timeout: Option<Duration>,
    /// The question to stop early on, when run by [`execute_with_looks`](crate::steer::execute_with_looks).
    pub stop_rule: Option<StopRule>,
    /// Whether model calls are recorded, and how they are replayed.
    pub llm: LlmOptions,
    /// How failing trials are tried again.
    pub sequence: Option<Sequence>,
    /// The files that it was made from.
    pub watched: Watched,
    /// How fast and how far to go.
    pub limits: Limits,
    /// Things in the spec that are allowed, but look like mistakes.
    pub notes: Vec<String>,
    /// How reports speak of its run.
    pub wording: Wording,
    /// What is stored of the graders' specs, and the folders that their paths start from.
    pub(super) grader_specs: (Value, Vec<PathBuf>),
    /// The cases of a sweep's stage, which take the place of its selection.
    pub(super) stage_cases: Option<Vec<usize>>,
    /// Whether every case counts as a guard, as in a guard suite.
    pub(crate) is_all_guards: bool,
    /// The credentials that its tasks and graders hold, which are kept out of the store.
    pub secrets: Secrets,
    pub(super) recipe: Option<Recipe>,
}

/// One task of a plan.
#[derive(Clone)]
pub struct Arm {
    /// Its name, unless it is the plan's only task.
    pub name: Option<String>,
    /// The thing under test.
    pub task: Arc<dyn Task>,
    /// Trials of each case, if not the plan's.
    pub trials: Option<u32>,
    /// Whatever identifies the task, by part. A resume is refused if any of it has changed.
    pub config: BTreeMap<String, String>,
    pub(super) spec: Value,
    pub(super) snapshot: Snapshot,
    /// The folder that its task runs in.
    pub(super) cwd: Option<PathBuf>,
    /// What answers its model calls.
    pub(super) recordings: Option<Arc<Recordings>>,
    /// The folder of a control arm, which lasts as long as the arm.
    pub(super) mirror: Option<Arc<TempDir>>,
}

/// What bounds a run without changing its results. A resume may change any of it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Trials at a time.
    pub concurrency: NonZeroUsize,
    /// How often to retry an attempt that an outage spoiled.
    pub retries: u32,
    /// Attempts a minute, over all arms.
    pub rpm: Option<NonZeroU32>,
    /// No trial starts once the finished ones have cost this much.
    pub max_cost_usd: Option<f64>,
    /// No trial starts after this many unknown ones in a row in one arm; 0 for no limit.
    pub stop_after_infra: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let concurrency = NonZeroUsize::MIN.saturating_add(3);
        Self { concurrency, retries: 3, rpm: None, max_cost_usd: None, stop_after_infra: 5 }
    }
}

impl Arm {
    /// An arm with the plan's number of trials.
    pub fn new(name: Option<&str>, task: Arc<dyn Task>) -> Self {
        Self {
            name: name.map(Into::into),
            task,
            trials: None,
            config: BTreeMap::new(),
            spec: Value::Null,
            snapshot: Snapshot::default(),
            cwd: None,
            recordings: None,
            mirror: None,
        }
    }

    /// Each key of its spec that differs from the baseline's, with its own value.
    pub(super) fn changes_from(&self, baseline: &Self, redactor: &Redactor) -> Vec<String> {
        fn differing(path: &str, own: &Value, base: &Value) -> Vec<String> {
            match own.as_object().filter(|_| base.is_object()) {
                _ if own == base => Vec::new(),
                Some(fields) => fields
                    .iter()
                    .flat_map(|(key, value)| differing(&format!("{path}/{key}"), value, &base[key]))
                    .collect(),
                None if own.as_str().is_some_and(|text| text.starts_with(HIDDEN_VALUE)) => {
                    vec![path.into()]
                }
                None => vec![format!("{path} = {own}")],
            }
        }
        let mut spec = self.spec.clone();
        redactor.redact_json(&mut spec);
        let trials = self
            .trials
            .filter(|_| self.trials != baseline.trials)
            .map(|trials| format!("/trials = {trials}"));
        let changes = if self.spec == baseline.spec {
            Vec::new()
        } else {
            differing("/task", &spec, &baseline.spec)
        };
        changes.into_iter().chain(trials).collect()
    }

    /// Records the spec that its task was built from.
    pub(super) fn describe(&mut self, mut spec: Value) {
        hide_values(&mut spec);
        self.config.insert("task".into(), Digest::default().add_json(&spec).hex());
        self.spec = spec;
    }
}

impl Plan {
    /// A plan to try every case once, with no task or grader yet.
    pub fn new(name: &str, dataset: impl Into<Arc<Dataset>>) -> Self {
        Self {
            name: name.into(),
            dataset: dataset.into(),
            arms: Vec::new(),
            graders: Vec::new(),
            metrics: Vec::new(),
            trials: 1,
            selection: Selection::default(),
            shard: None,
            seed: None,
            trial_timeout: None,
            stop_rule: None,
            llm: LlmOptions::default(),
            sequence: None,
            watched: Watched::default(),
            stage_cases: None,
            is_all_guards: false,
            limits: Limits::default(),
            notes: Vec::new(),
            wording: Wording::default(),
            grader_specs: Default::default(),
            secrets: Secrets::default(),
            recipe: None,
        }
    }

    /// Adds an arm. The first is the baseline.
    #[must_use]
    pub fn arm(mut self, name: &str, task: impl Task + 'static) -> Self {
        self.arms.push(Arm::new(Some(name), Arc::new(task)));
        self
    }

    /// Adds a grader.
    #[must_use]
    pub fn grader(mut self, grader: impl Grader + 'static) -> Self {
        self.graders.push(Arc::new(grader));
        self
    }

    /// Sets the number of trials of each case.
    #[must_use]
    pub fn trials(self, trials: u32) -> Self {
        Self { trials, ..self }
    }

    /// Runs every trial and stores the results. [`Run`] gives progress, stopping and resuming.
    ///
    /// # Errors
    ///
    /// If the plan is unusable, or the store cannot be written.
    pub async fn run(self, store: &Store) -> Result<Finished> {
        let mut run = Run::start(self.schedule(store)?, store)?;
        run.execute(&Control::default(), &mut |_| {}).await?;
        run.finish()
    }

    /// The spec to store with an experiment of this `task`.
    pub(super) fn stored_spec(&self, task: &Value, redactor: &Redactor) -> Value {
        let (graders, folders) = &self.grader_specs;
        let folders: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let mut spec = json!({ "task": task, "graders": graders, "grader_folders": folders });
        redactor.redact_json(&mut spec);
        spec
    }

    pub(super) fn add_graders(&mut self, graders: GraderSet) {
        self.grader_specs =
            (serde_json::to_value(&graders.specs).unwrap_or_default(), graders.folders);
        hide_values(&mut self.grader_specs.0);
        self.graders.extend(graders.built);
        self.secrets.extend(graders.secrets);
    }
}
