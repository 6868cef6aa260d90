//! Carries on a run that was interrupted, or lost trials.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use trialgate_datasets::{Experiment, Status, Store};
use trialgate_records::{Error, Graded, Outcome, Reason, Result};

use super::config::{differences, listed};
use super::ledger::{Ledger, Need};
use super::progress::run_name;
use super::runner::Work;
use super::worker::Worker;
use super::{Recipe, Run, Schedule};

/// The command that carries on a run, if it has something left to do and can be resumed.
pub(super) fn command(arms: &[Experiment]) -> Option<String> {
    let unfinished = arms.iter().find(|arm| arm.status != Status::Complete)?;
    let Some(recipe) = Recipe::of(unfinished) else { return unfinished.own_resume_command() };
    let flags = if recipe.withheld { " SAME_ARGUMENTS" } else { "" };
    Some(format!("trialgate exp run{flags} --resume {}", unfinished.run_id))
}

impl Recipe {
    /// Plans the resumption of the run that `reference` names, or else of the newest unfinished
    /// run that fits. A recipe that names no task stands for the stored one, with its own flags on top.
    /// With `retry_errors`, a finished run fits too.
    ///
    /// The run's arms are `None` if no `reference` is given and no run fits.
    ///
    /// # Errors
    ///
    /// If there is no such run, or its plan cannot be read.
    pub fn resumption(
        self,
        reference: Option<&str>,
        retry_errors: bool,
        store: &Store,
    ) -> Result<(Schedule, Option<Vec<Experiment>>)> {
        let named = reference.map(|reference| store.find_experiments(reference)).transpose()?;
        let mut candidates = match named {
            Some(named) => named,
            None => store.experiments()?,
        };
        if reference.is_none() {
            candidates.retain(|one| {
                (retry_errors || one.status != Status::Complete) && !one.recipe.is_null()
            });
        }
        if !self.names_a_task() {
            let none = || {
                Error::new(Reason::NotFound, "there is no unfinished run to resume")
                    .help("see `trialgate exp list`")
            };
            let newest = candidates.first().ok_or_else(none)?;
            let schedule = self.over(stored_recipe(newest)?).plan(store)?.schedule(store)?;
            return Ok((schedule, Some(store.arms(&newest.run_id)?)));
        }
        let schedule = self.plan(store)?.schedule(store)?;
        let fits = |one: &&Experiment| {
            reference.is_some()
                || one.arm < schedule.plan.arms.len() && one.config == schedule.config(one.arm)
        };
        for candidate in candidates.iter().filter(fits) {
            let arms = store.arms(&candidate.run_id)?;
            // A new name asks for new trials, so it must never be answered with a finished run's.
            let is_renamed = run_name(&arms) != Some(&schedule.plan.name)
                && (self.name.is_some() || arms.iter().all(|arm| arm.status == Status::Complete));
            if reference.is_some() || !is_renamed && schedule.changes_from(&arms).is_empty() {
                return Ok((schedule, Some(arms)));
            }
        }
        Ok((schedule, None))
    }
}

fn stored_recipe(experiment: &Experiment) -> Result<Recipe> {
    let id = &experiment.run_id;
    match Recipe::of(experiment) {
        Some(recipe) if recipe.withheld => Err(Error::usage(format!(
            "run `{id}` had an inline spec that could hold a credential, so it was not stored"
        ))
        .help(format!("repeat the run's command, adding `--resume {id}`"))),
        Some(recipe) => Ok(recipe),
        None => Err(not_resumable(experiment)),
    }
}

fn not_resumable(experiment: &Experiment) -> Error {
    if let Some(command) = experiment.own_resume_command() {
        return Error::usage(format!("`{}` is not a run of `exp run`", experiment.run_id))
            .help(format!("carry it on with `{command}`"));
    }
    Error::usage(format!(
        "`{}` was imported, merged, regraded, or run by a sweep or from code, so it cannot be resumed",
        experiment.run_id
    ))
    .help("repeat a sweep or a tool eval with `--resume`; else finish the run that it came from, and make it again")
}

impl Schedule {
    fn changes_from(&self, arms: &[Experiment]) -> BTreeSet<String> {
        let changes = |(at, arm): (usize, &Experiment)| differences(&arm.config, &self.config(at));
        let mut changes: BTreeSet<_> =
            arms.iter().take(self.plan.arms.len()).enumerate().flat_map(changes).collect();
        if changes.is_empty() && arms.len() != self.plan.arms.len() {
            changes.insert(format!("arms: {} -> {}", arms.len(), self.plan.arms.len()));
        }
        changes
    }

    /// Says why no stored run fits this schedule, going by the newest unfinished one of its name.
    pub fn nothing_to_resume(&self, store: &Store) -> Error {
        let is_namesake = |one: &Experiment| {
            one.status != Status::Complete
                && one.name.split('/').next() == self.plan.name.split('/').next()
        };
        let nearest = store
            .experiments()
            .ok()
            .and_then(|all| store.arms(&all.into_iter().find(is_namesake)?.run_id).ok());
        nearest.and_then(|arms| self.check_fits(&arms).err()).unwrap_or_else(|| {
            Error::new(Reason::NotFound, "no unfinished run has this plan")
                .help("drop `--resume` to start one, or use `--resume auto`")
        })
    }

    fn check_fits(&self, arms: &[Experiment]) -> Result<()> {
        let first = arms
            .first()
            .ok_or_else(|| Error::new(Reason::NotFound, "there is no run to resume"))?;
        if first.config.is_empty() {
            return Err(not_resumable(first));
        }
        let mut changes = self.changes_from(arms);
        changes.extend(
            self.plan
                .seed
                .zip(first.seed)
                .filter(|(new, old)| new != old)
                .map(|(new, old)| format!("seed: {old} -> {new}")),
        );
        if changes.is_empty() {
            return Ok(());
        }
        let cause = format!(
            "cannot resume run `{}`: its plan has changed{}",
            first.run_id,
            listed(&changes)
        );
        Err(Error::new(Reason::Conflict, cause)
            .help("undo the change, or drop `--resume` to start a new run"))
    }
}

impl Run {
    /// Takes up the stored run that has these `arms`. Its missing and infra trials will run, and its
    /// ungraded ones be graded. With `retry_errors`, its task errors run again too.
    ///
    /// # Errors
    ///
    /// If `schedule` differs from the run's, or another process is running it.
    pub fn resume(
        mut schedule: Schedule,
        arms: Vec<Experiment>,
        retry_errors: bool,
        store: &Store,
    ) -> Result<Self> {
        schedule.check_fits(&arms)?;
        let run_id = arms[0].run_id.clone();
        let (lock, worker) = (store.lock_run(&run_id)?, Worker::new(&schedule.plan, &run_id));
        schedule.seed = arms[0].seed.unwrap_or(schedule.seed);
        let need = |graded: &Graded| match graded.outcome() {
            Outcome::Infra => Need::Rerun,
            Outcome::TaskError if retry_errors => Need::Rerun,
            // What was stored is not what the task printed.
            Outcome::Ungraded if graded.trial.redacted => Need::Rerun,
            Outcome::Ungraded => Need::Grade,
            _ if graded.is_unsettled() => Need::Grade,
            _ => Need::Nothing,
        };
        let mut ledger = Ledger::new(schedule.plan.limits);
        for (arm, mut experiment) in arms.into_iter().enumerate() {
            let journal = store.open_journal(&experiment, |append| {
                let places: HashMap<_, _> = schedule
                    .cases
                    .iter()
                    .enumerate()
                    .map(|(at, &case)| (schedule.plan.dataset.id(case), at))
                    .collect();
                store.each_trial(&experiment, &mut |graded| {
                    let slot = places
                        .get(&*graded.trial.case_id)
                        .and_then(|&at| schedule.slots(arm, at).nth(graded.trial.trial as usize));
                    let stray = || {
                        Error::input(format!(
                            "`{}` holds a trial that is not in its plan",
                            experiment.id
                        ))
                        .help("start a new run")
                    };
                    append(slot.ok_or_else(stray)?, &graded)
                })
            })?;
            (experiment.design.planned_trials, experiment.design.early_stop) =
                (schedule.trials(arm), None);
            // The next resume, and the estimate of the time left, go by the latest limits.
            if let Some(recipe) = Recipe::of(&experiment) {
                experiment.recipe = recipe.with_limits(schedule.plan.limits).storable(|_| false);
            }
            ledger.open(store, experiment, journal, need)?;
        }
        Ok(Self {
            store: store.clone(),
            work: Work::Planned(Box::new(schedule)),
            worker: Arc::new(worker),
            ledger,
            _lock: lock,
        })
    }
}
