//! A run as the user asked for it.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_datasets::{Experiment, Selection, Shard, StopRule, Store};
use trialgate_graders::Setup;
use trialgate_providers::Prices;
use trialgate_records::Result;

use super::{Document, GraderSet};
use crate::run::secrets::holds_values;
use crate::run::{Limits, LlmOptions, SeqOptions};

/// A spec and the flags that override it. It is stored with the run, so that a resume needs only
/// the run's id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    /// The folder that the paths here start from.
    pub folder: PathBuf,
    /// The experiment's spec.
    pub spec: Option<String>,
    /// A dataset's name, or a file of cases.
    pub dataset: Option<String>,
    /// A task's spec, or a shell line.
    pub task: Option<String>,
    /// `NAME=SPEC` for each arm, the baseline first.
    pub arms: Vec<String>,
    /// The arms or cells to run beside the baseline; all if empty.
    pub cells: Vec<String>,
    /// See [`Plan::stop_rule`](crate::run::Plan::stop_rule).
    pub stop_rule: Option<StopRule>,
    /// Recording and replay.
    pub llm: LlmOptions,
    /// Sequential attempts.
    pub seq: Option<SeqOptions>,
    /// More graders: specs, or bare kinds.
    pub graders: Vec<String>,
    /// Whether to drop the spec's own graders.
    pub replace_graders: bool,
    /// The run's name.
    pub name: Option<String>,
    /// Trials of each case.
    pub trials: Option<NonZeroU32>,
    /// Which cases to run.
    pub selection: Selection,
    /// Which part of those.
    pub shard: Option<Shard>,
    /// The seed of the schedule.
    pub seed: Option<u64>,
    /// See [`Plan::trial_timeout`](crate::run::Plan::trial_timeout).
    pub trial_timeout: Option<Duration>,
    /// See [`Limits::concurrency`].
    pub concurrency: Option<NonZeroUsize>,
    /// See [`Limits::retries`].
    pub retries: Option<u32>,
    /// See [`Limits::rpm`].
    pub rpm: Option<NonZeroU32>,
    /// See [`Limits::max_cost_usd`].
    pub max_cost_usd: Option<f64>,
    /// See [`Limits::stop_after_infra`].
    pub stop_after_infra: Option<usize>,
    /// Whether inline specs were left out of the stored recipe, as they could hold a credential.
    pub withheld: bool,
}

impl Recipe {
    /// The recipe stored with an experiment; `None` if it was imported, merged, regraded or
    /// planned in code.
    pub fn of(experiment: &Experiment) -> Option<Self> {
        Self::deserialize(&experiment.recipe).ok()
    }

    /// Whether it says what to run, rather than only how.
    pub fn names_a_task(&self) -> bool {
        self.spec.is_some() || self.task.is_some() || !self.arms.is_empty()
    }

    /// The recipe `stored`, with whatever this one sets in place of its own.
    #[must_use]
    pub fn over(self, stored: Self) -> Self {
        let pick = |own: Vec<String>, stored| if own.is_empty() { stored } else { own };
        let (own, was) = (self.selection, stored.selection);
        let selection = Selection {
            split: own.split.or(was.split),
            failing: own.failing.or(was.failing),
            errors_from: own.errors_from.or(was.errors_from),
            cases: pick(own.cases, was.cases),
            sample: own.sample.or(was.sample),
            sample_seed: own.sample_seed.or(was.sample_seed),
            pick: own.pick.or(was.pick),
            stage: None,
            informed_by: Vec::new(),
            first_n: own.first_n.or(was.first_n),
        };
        Self {
            dataset: self.dataset.or(stored.dataset),
            graders: pick(self.graders, stored.graders),
            cells: pick(self.cells, stored.cells),
            llm: self.llm.over(stored.llm),
            seq: self.seq.or(stored.seq),
            stop_rule: self.stop_rule.or(stored.stop_rule),
            replace_graders: self.replace_graders || stored.replace_graders,
            trials: self.trials.or(stored.trials),
            selection,
            shard: self.shard.or(stored.shard),
            seed: self.seed.or(stored.seed),
            trial_timeout: self.trial_timeout.or(stored.trial_timeout),
            concurrency: self.concurrency.or(stored.concurrency),
            retries: self.retries.or(stored.retries),
            rpm: self.rpm.or(stored.rpm),
            max_cost_usd: self.max_cost_usd.or(stored.max_cost_usd),
            stop_after_infra: self.stop_after_infra.or(stored.stop_after_infra),
            ..stored
        }
    }

    pub(in crate::run) fn document(&self) -> Result<Option<Document>> {
        self.spec.as_deref().map(|spec| Document::load(spec, "SPEC", &self.folder)).transpose()
    }

    /// The `listed` graders, unless they are to be replaced, then those of the flags.
    pub(in crate::run) fn grader_set(
        &self,
        listed: Option<Vec<Document>>,
        spec: Option<&Document>,
        store: &Store,
    ) -> Result<GraderSet> {
        let own = |key| spec.and_then(|spec| spec.get(key));
        let prices = Prices::with_overrides(
            own("prices").map(|prices| prices.parse()).transpose()?.unwrap_or_default(),
        );
        let retries = self
            .retries
            .or(own("retries").map(|retries| retries.parse()).transpose()?)
            .unwrap_or(Limits::default().retries);
        let setup = Setup {
            folder: self.folder.clone(),
            prices,
            cache: Some(store.root().join("cache")),
            retries,
        };
        GraderSet::gather(
            listed.filter(|_| !self.replace_graders).unwrap_or_default(),
            &self.graders,
            setup,
        )
    }

    /// `defaults`, with the limits that it sets in their place.
    pub fn limits(&self, defaults: Limits) -> Limits {
        Limits {
            concurrency: self.concurrency.unwrap_or(defaults.concurrency),
            retries: self.retries.unwrap_or(defaults.retries),
            rpm: self.rpm.or(defaults.rpm),
            max_cost_usd: self.max_cost_usd.or(defaults.max_cost_usd),
            stop_after_infra: self.stop_after_infra.unwrap_or(defaults.stop_after_infra),
        }
    }

    pub(in crate::run) fn with_limits(self, limits: Limits) -> Self {
        let Limits { concurrency, retries, rpm, max_cost_usd, stop_after_infra } = limits;
        Self {
            concurrency: Some(concurrency),
            retries: Some(retries),
            rpm,
            max_cost_usd,
            stop_after_infra: Some(stop_after_infra),
            ..self
        }
    }

    /// What may be stored of it. `is_private` tells whether a text holds a credential.
    pub(in crate::run) fn storable(mut self, is_private: impl Fn(&str) -> bool) -> Value {
        let holds_values = |text: &String| is_private(text) || holds_values(text);
        let (critic, upstream) = (self.seq.iter().map(|seq| &seq.feedback), &self.llm.upstream);
        if self
            .spec
            .iter()
            .chain(&self.task)
            .chain(&self.arms)
            .chain(&self.graders)
            .chain(critic)
            .chain(&upstream.anthropic)
            .chain(&upstream.openai)
            .any(holds_values)
        {
            self = Self {
                spec: None,
                task: None,
                arms: Vec::new(),
                graders: Vec::new(),
                seq: None,
                llm: LlmOptions::default(),
                withheld: true,
                ..self
            };
        }
        serde_json::to_value(self).unwrap_or_default()
    }
}
