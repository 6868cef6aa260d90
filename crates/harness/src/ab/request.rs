//! What to run, in a form that is stored beside the run so that it can be resumed.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use trialgate_agents::Bundle;
use trialgate_datasets::{
    FORMAT, Picked, Status, StopRule, Store, Unit, Wording, read_manifest, write_manifest,
};
use trialgate_experiments::run::{Limits, Plan};
use trialgate_records::{Error, Reason, Result, counted};

use super::tampering::TestsIntact;
use crate::task::{RepoTask, TaskStatus, Tasks};
use crate::trial::{self, BundleArm, TrialOptions};

/// The tasks with these `ids` or any of these `tags`, or else every validated one. Also gives what
/// the user should know about the choice.
///
/// # Errors
///
/// If an id or tag matches nothing, or no task is validated.
pub fn choose_tasks(
    ids: &[String],
    tags: &[String],
    store: &Store,
) -> Result<(Vec<RepoTask>, Vec<String>)> {
    let (tasks, mut notes) = (Tasks::new(store), Vec::new());
    let entries = tasks.entries(None, None)?;
    let known = || entries.iter().flat_map(|entry| &entry.tags).map(String::as_str);
    if let Some(tag) = tags.iter().find(|tag| !known().any(|known| known == *tag)) {
        return Err(Error::unknown("tag", tag, std::collections::BTreeSet::from_iter(known())));
    }
    let is_default = ids.is_empty() && tags.is_empty();
    let wanted = entries.iter().filter(|entry| match entry.status {
        status if is_default => status == TaskStatus::Validated,
        TaskStatus::Rejected => false,
        _ => entry.tags.iter().any(|tag| tags.contains(tag)),
    });
    let ids = wanted.map(|entry| &entry.id).chain(ids);
    let mut chosen = ids.map(|id| tasks.find(id)).collect::<Result<Vec<_>>>()?;
    chosen.sort_by(|a, b| a.id.cmp(&b.id));
    chosen.dedup_by(|a, b| a.id == b.id);
    if chosen.is_empty() {
        let help = match entries.len() {
            0 => "load some with `trialgate eval import DIR`, and validate them",
            _ => "run `trialgate eval validate`, or name tasks with `--task`",
        };
        let cause = if is_default { "no task is validated" } else { "each such task is rejected" };
        return Err(Error::new(Reason::NotFound, cause).help(help));
    }
    let unproven = chosen.iter().filter(|task| task.status != TaskStatus::Validated).count();
    if unproven > 0 {
        let unproven = counted(unproven, "task");
        notes
            .push(format!("{unproven} without validation may pass wrong work, or fail right work"));
    }
    Ok((chosen.into_iter().map(|stored| stored.task).collect(), notes))
}

/// A run of two bundles on some tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    format: u32,
    /// The run's name.
    pub name: String,
    /// The name and id of each bundle.
    bundles: [(String, String); 2],
    /// The ids of the tasks.
    tasks: Vec<String>,
    /// Trials of each task.
    pub trials: u32,
    /// Whether the verifier runs in the agent's own tree.
    pub no_isolation: bool,
    /// The tasks that were picked from those.
    pub picked: Option<Picked>,
    /// The question to stop early on.
    pub stop_rule: Option<StopRule>,
    concurrency: NonZeroUsize,
    rpm: Option<NonZeroU32>,
    max_cost_usd: Option<f64>,
}

impl Request {
    /// A request to try each task once with each bundle.
    pub fn new(name: &str, bundles: &[Bundle; 2], tasks: &[RepoTask]) -> Self {
        let Limits { concurrency, rpm, max_cost_usd, .. } = Limits::default();
        Self {
            format: FORMAT,
            name: name.into(),
            bundles: bundles.each_ref().map(|bundle| (bundle.name.clone(), bundle.id())),
            tasks: tasks.iter().map(RepoTask::id).collect(),
            trials: 1,
            no_isolation: false,
            picked: None,
            stop_rule: None,
            concurrency,
            rpm,
            max_cost_usd,
        }
    }

    /// It as the resumption of `stored`, whose picks, stop rule and limits carry over.
    #[must_use]
    pub fn resuming(self, stored: Self) -> Self {
        let Self { bundles, tasks, trials, no_isolation, stop_rule, .. } = self;
        let stop_rule = stop_rule.or(stored.stop_rule.clone());
        Self { bundles, tasks, trials, no_isolation, stop_rule, ..stored }
    }

    /// The limits that bound its spend and pace. A resume keeps them unless it is given others.
    pub fn limits(&self) -> Limits {
        let Self { concurrency, rpm, max_cost_usd, .. } = *self;
        Limits { concurrency, rpm, max_cost_usd, ..Limits::default() }
    }

    /// Its plan.
    ///
    /// # Errors
    ///
    /// If a task cannot be prepared.
    pub fn plan(&self, bundles: &[Bundle; 2], tasks: Vec<RepoTask>, keep: bool) -> Result<Plan> {
        let arms = bundles.iter().map(|it| BundleArm::new(Some(&it.name), it.clone())).collect();
        let options = TrialOptions { no_isolation: self.no_isolation, keep };
        let mut plan = trial::plan(&self.name, tasks, arms, &options)?;
        (plan.trials, plan.stop_rule) = (self.trials, self.stop_rule.clone());
        let [(_, a), (_, b)] = &self.bundles;
        let isolation = if self.no_isolation { " --no-isolation" } else { "" };
        plan.wording = Wording {
            unit: Unit::Task,
            resume: Some("trialgate harness compare --resume".into()),
            rerun: Some(format!("trialgate harness compare {a} {b}{isolation} -k 4 --task")),
        };
        plan.selection.pick = self.picked.clone();
        // A look reads the stored grades, so there tampering must be among them.
        let is_gated = self.stop_rule.as_ref().is_some_and(|rule| rule.policy.is_some());
        Ok(if is_gated { plan.grader(TestsIntact) } else { plan })
    }

    /// Stores it as that of a run with these `limits`.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn save(&self, run_id: &str, limits: Limits, store: &Store) -> Result<()> {
        let Limits { concurrency, rpm, max_cost_usd, .. } = limits;
        store.create(&folder(store))?;
        let request = Self { concurrency, rpm, max_cost_usd, ..self.clone() };
        write_manifest(&file(run_id, store), &request)
    }

    pub(super) fn of(run_id: &str, store: &Store) -> Result<Self> {
        read_manifest(&file(run_id, store))?.ok_or_else(Self::not_one)
    }

    pub(super) fn not_one() -> Error {
        Error::usage("that experiment is not a run of `harness compare`")
            .help("compare any two runs with `trialgate compare A B`")
    }

    /// The id and request of the run that `reference` names, or else of the newest unfinished run
    /// that has the bundles and tasks of `like`.
    ///
    /// # Errors
    ///
    /// If `reference` names no comparison of bundles.
    pub fn find(
        reference: Option<&str>,
        like: Option<&Self>,
        store: &Store,
    ) -> Result<Option<(String, Self)>> {
        if let Some(reference) = reference {
            let id = store.find_experiments(reference)?.swap_remove(0).run_id;
            return Ok(Some((id.clone(), Self::of(&id, store)?)));
        }
        let fits = |found: &Self| {
            like.is_none_or(|like| {
                (&like.name, &like.bundles, &like.tasks, like.trials)
                    == (&found.name, &found.bundles, &found.tasks, found.trials)
            })
        };
        for arm in store.experiments()?.into_iter().filter(|it| it.status != Status::Complete) {
            if let Some(found) = read_manifest(&file(&arm.run_id, store))?.filter(fits) {
                return Ok(Some((arm.run_id, found)));
            }
        }
        Ok(None)
    }

    /// Its bundles as they were, and its tasks as they are.
    ///
    /// # Errors
    ///
    /// If one is no longer stored.
    pub fn load(&self, store: &Store) -> Result<([Bundle; 2], Vec<RepoTask>)> {
        Ok((self.bundles(store)?, choose_tasks(&self.tasks, &[], store)?.0))
    }

    pub(super) fn bundles(&self, store: &Store) -> Result<[Bundle; 2]> {
        let [a, b] = self.bundles.each_ref().map(|(name, id)| {
            Bundle::load(store, id).map(|bundle| Bundle { name: name.clone(), ..bundle })
        });
        Ok([a?, b?])
    }
}

fn folder(store: &Store) -> PathBuf {
    store.root().join("bundles").join("runs")
}

fn file(run_id: &str, store: &Store) -> PathBuf {
    folder(store).join(format!("{run_id}.json"))
}
