//! Runs each stage of a sweep as an ordinary run, or finds it already stored.

use trialgate_datasets::{Experiment, Query, Results, Status, Store};
use trialgate_records::Result;

use crate::run::{Control, Halt, Plan, Progress, Run};

/// The part of a stage's config that ties it to its sweep.
pub(super) const SWEEP: &str = "sweep";

pub(super) struct Stages<'a> {
    pub id: &'a str,
    pub store: &'a Store,
    pub query: Query,
    pub control: &'a Control,
    pub report: &'a mut (dyn FnMut(&Progress) + Send),
    /// The experiments of the sweep that is being resumed, newest first.
    pub stored: Vec<Experiment>,
    pub trials: usize,
    pub cost_usd: Option<f64>,
    pub unpriced_trials: usize,
    pub halt: Option<Halt>,
    /// What the last stage lost trials to.
    pub trouble: String,
}

impl Stages<'_> {
    /// The results of each arm; `None` if the stage could not finish.
    pub async fn run(&mut self, mut plan: Plan) -> Result<Option<Vec<Results>>> {
        plan.arms.iter_mut().for_each(|arm| _ = arm.config.insert(SWEEP.into(), self.id.into()));
        plan.limits.max_cost_usd =
            plan.limits.max_cost_usd.map(|cap| (cap - self.cost_usd.unwrap_or(0.0)).max(0.0));
        let found =
            self.stored.iter().find(|one| one.design.selection.stage == plan.selection.stage);
        let stored = found.map(|one| self.store.arms(&one.run_id)).transpose()?;
        // Once a later stage has been built on one, its unknown trials stay unknown.
        let is_last = |arms: &[Experiment]| arms[0].run_id == self.stored[0].run_id;
        let arms = match stored {
            Some(arms)
                if !is_last(&arms) || arms.iter().all(|arm| arm.status == Status::Complete) =>
            {
                arms
            }
            stored => {
                let schedule = plan.schedule(self.store)?;
                let mut run = match stored {
                    Some(arms) => Run::resume(schedule, arms, false, self.store)?,
                    None => Run::start(schedule, self.store)?,
                };
                run.execute(self.control, self.report).await?;
                let finished = run.finish()?;
                self.unpriced_trials += finished.budget.map_or(0, |it| it.unpriced_trials);
                self.halt = finished.halt;
                finished.experiments
            }
        };
        let results: Vec<_> =
            arms.iter().map(|arm| self.store.results(arm, &self.query)).collect::<Result<_>>()?;
        for run in results.iter().map(|results| &results.observations) {
            self.trials += run.trials();
            self.cost_usd =
                self.cost_usd.into_iter().chain(run.spend_usd()).reduce(|sum, cost| sum + cost);
        }
        self.trouble = trouble(&results);
        Ok(self.halt.is_none().then_some(results))
    }
}

/// The commonest cause of unknown trials, with its arm, to end a sentence; empty if there is none.
pub(super) fn trouble(arms: &[Results]) -> String {
    let failures = arms.iter().flat_map(|arm| {
        arm.observations.failures.iter().map(move |(cause, failure)| (arm, cause, failure))
    });
    let commonest = failures
        .filter(|(.., failure)| failure.outcome.passed().is_none())
        .max_by_key(|(.., failure)| failure.trials);
    commonest
        .map(|(arm, cause, _)| format!("; `{}` met: {cause}", arm.experiment.name))
        .unwrap_or_default()
}
