//! What one arm shows, beside the summary that every experiment has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use trialgate_datasets::Store;
use trialgate_experiments::analysis::Summarised;
use trialgate_records::{CaseKind, Result};
use trialgate_stats::{Estimate, PassK};

use crate::{ArmLabel, BudgetLimit, StoredTrial, Surface, TrialMetric, each_trial};

/// An arm's rates and metrics.
#[derive(Clone, Debug, Serialize)]
pub struct ArmSummary {
    /// `VARIANT@DRIVER`.
    pub name: String,
    /// Its experiment's id.
    pub id: String,
    /// What it is.
    #[serde(flatten)]
    pub label: ArmLabel,
    /// Its pass rate.
    pub rate: Option<Estimate>,
    /// pass@k and pass^k.
    pub pass_k: Vec<PassK>,
    /// The pass rate of each kind of task.
    pub kinds: BTreeMap<CaseKind, Estimate>,
    /// The mean of each metric over the trials that have it, with every task weighing the same.
    pub metrics: BTreeMap<TrialMetric, f64>,
    /// How much its variant gives an agent to read.
    #[serde(flatten)]
    pub surface: Option<Surface>,
    /// The trials that never ran, which no rate counts.
    pub never_ran: usize,
    /// Those of them whose tool schemas the provider refused.
    pub schema_rejected: usize,
    /// The trials that went over each limit.
    pub budget_exceeded: BTreeMap<BudgetLimit, usize>,
    /// The sandboxes that were kept, by `TASK/TRIAL`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sandboxes: BTreeMap<String, PathBuf>,
}

impl ArmSummary {
    /// Reads the trials of `arm`, showing each to `visit` too.
    ///
    /// # Errors
    ///
    /// If it is no tool eval, or the store cannot be read.
    pub fn of(arm: &Summarised, store: &Store, visit: &mut dyn FnMut(StoredTrial)) -> Result<Self> {
        let (label, summary) = (ArmLabel::of(&arm.experiment)?, arm.summary.clone());
        let mut own = Self {
            name: label.name(),
            id: arm.experiment.id.clone(),
            label,
            rate: summary.rate,
            pass_k: summary.pass_k,
            kinds: summary.kinds,
            metrics: BTreeMap::new(),
            surface: None,
            never_ran: summary.infra,
            schema_rejected: 0,
            budget_exceeded: BTreeMap::new(),
            sandboxes: BTreeMap::new(),
        };
        let mut values = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        each_trial(store, &arm.experiment, &mut |trial| {
            for (&metric, &value) in &trial.metrics {
                values
                    .entry(metric)
                    .or_default()
                    .entry(trial.task.clone())
                    .or_default()
                    .push(value);
            }
            own.add(&trial);
            visit(trial);
            Ok(())
        })?;
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        for (metric, tasks) in values {
            own.metrics.insert(metric, mean(tasks.into_values().map(mean).collect()));
        }
        Ok(own)
    }

    fn add(&mut self, StoredTrial { task, trial, fault, record, .. }: &StoredTrial) {
        self.surface = self.surface.or(record.surface);
        self.sandboxes.extend(record.sandbox.clone().map(|it| (format!("{task}/{trial}"), it)));
        if let Some(limit) = record.findings.budget_exceeded {
            *self.budget_exceeded.entry(limit).or_default() += 1;
        }
        let is_rejected =
            fault.as_ref().is_some_and(|it| it.message.starts_with(crate::driver::SCHEMA_REJECTED));
        self.schema_rejected += usize::from(is_rejected);
    }

    /// What a reader should know before trusting its metrics.
    pub fn warnings(&self) -> Vec<String> {
        let coverage = self.metrics.get(&TrialMetric::TapCoverage).filter(|&&share| share < 1.0);
        let bypassed = coverage.map(|share| {
            format!(
                "the tap saw {:.0}% of the commands that name the tool in {}: the rest ran it by \
                 its path or did not run, and no call metric counts them",
                (share * 100.0).floor(),
                self.name
            )
        });
        Vec::from_iter(bypassed)
    }
}
