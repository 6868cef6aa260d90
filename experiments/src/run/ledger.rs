//! The record of a run in progress: each arm's journal, and what is left to do.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use trialgate_datasets::{EarlyStop, Experiment, InfraStop, Journal, Status, Store};
use trialgate_records::{FaultKind, Graded, Result, Trial};

use super::schedule::Job;
use super::{Limits, Progress};

/// What a trial still needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// It has never ended.
    Run,
    /// It ended with an error that is to be tried again.
    Rerun,
    /// It has an output, but not every grade, or not all its later attempts.
    Grade,
    Nothing,
}

/// Why a run ended with trials left to start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    /// It was asked to stop.
    Interrupted,
    /// It spent its budget.
    Budget,
    /// Too many trials in a row were unknown.
    Outage,
}

pub(super) struct Ledger {
    pub progress: Progress,
    pub halt: Option<Halt>,
    pub limits: Limits,
    arms: Vec<ArmLedger>,
    infra_stop: Option<InfraStop>,
}

struct ArmLedger {
    experiment: Experiment,
    journal: Journal,
    needs: Vec<Need>,
    /// The number of slots that hold a trial.
    stored: usize,
    /// Whether each slot holds an unknown trial.
    is_unknown: Vec<bool>,
    /// The faults of the unknown trials since the last known one; `None` for an ungraded one.
    streak: Vec<Option<FaultKind>>,
    /// What the faulted trial in a slot spent. The trial that replaces it takes that over.
    lost_usd: HashMap<usize, f64>,
}

impl Ledger {
    pub fn new(limits: Limits) -> Self {
        Self {
            progress: Progress::default(),
            halt: None,
            limits,
            arms: Vec::new(),
            infra_stop: None,
        }
    }

    /// Takes on an arm, and makes it appear in the store. `need` judges the trials it already has.
    pub fn open(
        &mut self,
        store: &Store,
        mut experiment: Experiment,
        journal: Journal,
        need: impl Fn(&Graded) -> Need,
    ) -> Result<()> {
        let planned = experiment.design.planned_trials;
        let (mut needs, mut is_unknown, mut stored) =
            (vec![Need::Run; planned], vec![false; planned], 0);
        experiment.design.llm = experiment.design.llm.map(|_| Default::default());
        let mut lost_usd = HashMap::new();
        for trial in journal.trials() {
            let (slot, graded) = trial?;
            if slot < planned {
                (needs[slot], is_unknown[slot]) = (need(&graded), graded.is_unsettled());
                stored += 1;
                if needs[slot] == Need::Nothing {
                    self.progress.count(&graded);
                    count_calls(&mut experiment, &graded);
                } else if let Trial { fault: Some(_), cost_usd: Some(cost), .. } = graded.trial {
                    *self.progress.cost_usd.get_or_insert(0.0) += cost;
                    lost_usd.insert(slot, cost);
                }
            }
        }
        self.progress.total += planned;
        let experiment = Experiment { status: Status::Partial, infra_stop: None, ..experiment };
        store.save(&experiment)?;
        self.arms.push(ArmLedger {
            experiment,
            journal,
            needs,
            stored,
            is_unknown,
            streak: Vec::new(),
            lost_usd,
        });
        Ok(())
    }

    pub fn experiments(&self) -> impl Iterator<Item = &Experiment> {
        self.arms.iter().map(|arm| &arm.experiment)
    }

    pub fn need(&self, job: Job) -> Need {
        self.arms[job.arm].needs[job.slot]
    }

    /// What is stored of a trial, if it only needs grading.
    pub fn to_grade(&self, job: Job) -> Result<Option<Graded>> {
        let arm = &self.arms[job.arm];
        if arm.needs[job.slot] == Need::Grade { arm.journal.get(job.slot) } else { Ok(None) }
    }

    /// Whether another trial may start. If the budget says no, the run halts.
    pub fn may_start(&mut self) -> bool {
        // Costs that add up to the cap, but for rounding, have reached it.
        let is_spent = |cap: f64| self.progress.cost_usd.unwrap_or(0.0) >= cap * (1.0 - 1e-9);
        if self.limits.max_cost_usd.is_some_and(is_spent) {
            self.halt.get_or_insert(Halt::Budget);
        }
        self.halt.is_none()
    }

    pub fn record(&mut self, job: Job, graded: &Graded) -> Result<()> {
        let arm = &mut self.arms[job.arm];
        let with_lost = arm.lost_usd.remove(&job.slot).map(|lost| {
            let mut graded = graded.clone();
            graded.trial.add_lost_cost(Some(lost));
            graded
        });
        arm.journal.append(job.slot, with_lost.as_ref().unwrap_or(graded))?;
        arm.stored +=
            usize::from(std::mem::replace(&mut arm.needs[job.slot], Need::Nothing) == Need::Run);
        self.progress.count(graded);
        count_calls(&mut arm.experiment, graded);
        arm.is_unknown[job.slot] = graded.is_unsettled();
        if !arm.is_unknown[job.slot] {
            arm.streak.clear();
        } else if self.halt.is_none() && self.limits.stop_after_infra > 0 {
            arm.streak.push(graded.trial.fault.as_ref().map(|fault| fault.kind));
            if arm.streak.len() >= self.limits.stop_after_infra {
                let kinds: BTreeSet<_> = arm.streak.iter().flatten().copied().collect();
                self.infra_stop =
                    Some(InfraStop { after: arm.streak.len(), kinds: kinds.into_iter().collect() });
                self.halt = Some(Halt::Outage);
            }
        }
        Ok(())
    }

    /// Makes the trials so far the whole run.
    pub fn end_at(&mut self, stop: &EarlyStop) {
        for arm in &mut self.arms {
            (arm.experiment.design.planned_trials, arm.experiment.design.early_stop) =
                (arm.stored, Some(stop.clone()));
        }
    }

    /// A job that makes every recorded trial survive a power cut.
    pub fn sync_job(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        let jobs: Vec<_> = self.arms.iter().map(|arm| arm.journal.sync_job()).collect();
        move || jobs.into_iter().try_for_each(|job| job())
    }

    /// Compacts each arm to Parquet, with its final status.
    pub fn close(self, store: &Store) -> Result<Vec<Experiment>> {
        let close = |mut arm: ArmLedger| {
            arm.experiment.infra_stop.clone_from(&self.infra_stop);
            arm.experiment.status = match () {
                () if self.infra_stop.is_some() => Status::Stopped,
                () if arm.stored < arm.experiment.design.planned_trials => Status::Partial,
                () if arm.is_unknown.contains(&true)
                    || !arm.experiment.design.missing_shards.is_empty() =>
                {
                    Status::Incomplete
                }
                () => Status::Complete,
            };
            store.compact(&arm.experiment, arm.journal).map(|()| arm.experiment)
        };
        self.arms.into_iter().map(close).collect()
    }
}

fn count_calls(experiment: &mut Experiment, graded: &Graded) {
    if let Some((total, own)) = experiment.design.llm.as_mut().zip(graded.trial.llm.as_ref()) {
        total.add(own);
    }
}
