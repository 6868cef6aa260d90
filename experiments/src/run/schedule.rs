//! A checked plan: which trials there are, where each is stored, and in what order they run.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use trialgate_datasets::table::key_of;
use trialgate_datasets::{
    Design, Experiment, GraderVersion, Query, Selection, Store, Unit, column,
};
use trialgate_records::{Digest, Error, Result};
use trialgate_redact::Redactor;

use super::select::{is_in, pin_runs, select};
use super::{Arm, Plan, git};

pub(crate) const GUARD_TRIALS: u32 = 4;
pub(super) const MAX_ARMS: usize = 256;
const MAX_TRIALS: u64 = 100_000_000;

/// A plan that has been checked, with its cases chosen.
pub struct Schedule {
    pub(super) plan: Plan,
    /// The positions of its cases in the dataset, in order.
    pub(super) cases: Vec<usize>,
    pub(super) selection: Selection,
    /// A hash of the cases that another run's results chose, since those results can change.
    pub(super) chosen: Option<String>,
    pub(super) seed: u64,
    /// For each arm, the first slot of each case, and then the number of slots.
    slots: Vec<Vec<u32>>,
}

/// One trial of one arm.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub arm: usize,
    /// Its place in the arm's journal.
    pub slot: usize,
    /// The position of its case in the dataset.
    pub case: usize,
    pub trial: u32,
}

/// What a run would do.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    /// What the cases are called.
    #[serde(skip)]
    pub unit: Unit,
    /// The number of cases.
    pub cases: usize,
    /// The number of trials, over all arms.
    pub trials: usize,
    /// What they would cost, if that is known for every arm.
    pub cost_usd: Option<f64>,
    /// The same for each arm.
    pub arms: Vec<ArmForecast>,
}

/// What one arm of a run would do.
#[derive(Clone, Debug, Serialize)]
pub struct ArmForecast {
    /// The name its experiment would have.
    pub name: String,
    /// The number of trials.
    pub trials: usize,
    /// What they would cost, going by the newest priced run of the same task.
    pub cost_usd: Option<f64>,
    /// The id of that run.
    pub based_on: Option<String>,
    /// How its task differs from the baseline's.
    pub changes: Vec<String>,
}

impl Plan {
    /// Checks the plan and chooses its cases. Nothing is run or stored.
    ///
    /// # Errors
    ///
    /// If it lacks a task or a grader, selects no case, or a template does not fit a case.
    pub fn schedule(mut self, store: &Store) -> Result<Schedule> {
        self.check_names()?;
        if self.stop_rule.is_some() && (self.arms.len() < 2 || self.shard.is_some()) {
            return Err(Error::usage("stopping early needs at least two arms, in one process")
                .help("add arms, and drop `--shard`"));
        }
        let (mut cases, selection) = match &self.stage_cases {
            Some(cases) => (cases.clone(), self.selection.clone()),
            None => {
                pin_runs(&mut self.selection, store)?;
                select(&self.dataset, &self.selection, store)?
            }
        };
        let ids = cases.iter().map(|&case| self.dataset.id(case));
        let chosen = (selection.failing.is_some() || selection.errors_from.is_some())
            .then(|| ids.fold(Digest::default(), Digest::add_bytes).hex());
        cases.retain(|&case| self.shard.is_none_or(|shard| is_in(shard, self.dataset.id(case))));
        let mut slots = Vec::new();
        for arm in &self.arms {
            arm.task.check(&mut cases.iter().map(|&case| self.dataset.case(case)))?;
            let counts =
                cases.iter().map(|&case| self.trials_of(case, arm.trials.unwrap_or(self.trials)));
            if counts.clone().map(u64::from).sum::<u64>() * self.arms.len() as u64 > MAX_TRIALS {
                return Err(Error::spec(format!("one process runs at most {MAX_TRIALS} trials"))
                    .help("divide the run with `--shard`"));
            }
            let ends = counts.scan(0, |end, count| {
                *end += count;
                Some(*end)
            });
            slots.push([0].into_iter().chain(ends).collect());
        }
        // Kept small enough for any JSON reader, and for people to retype.
        let seed =
            self.seed.unwrap_or_else(|| RandomState::new().hash_one(jiff::Timestamp::now()) >> 32);
        Ok(Schedule { plan: self, cases, selection, chosen, seed, slots })
    }

    /// The trials of the case at `position`, in an arm that asks for so many.
    pub(crate) fn trials_of(&self, position: usize, asked: u32) -> u32 {
        let is_guarded = self.is_all_guards || self.dataset.is_guarded(position);
        asked.max(if is_guarded { GUARD_TRIALS } else { 1 })
    }

    fn check_names(&self) -> Result<()> {
        if self.graders.is_empty() || !(1..=MAX_ARMS).contains(&self.arms.len()) {
            return Err(Error::spec(format!(
                "a plan needs a grader, and from 1 to {MAX_ARMS} arms"
            )));
        }
        let mut names = HashSet::new();
        if let Some(arm) = self.arms.iter().find(|arm| !names.insert(&arm.name)) {
            return Err(Error::spec(format!("two arms are named `{}`", self.name_of(arm)))
                .help("rename one"));
        }
        if self
            .arms
            .iter()
            .filter_map(|arm| arm.name.as_ref())
            .chain([&self.name])
            .any(|name| name.trim().is_empty())
        {
            return Err(Error::spec("a run or arm has an empty name").help("give it one"));
        }
        self.check_graders()
    }

    pub(super) fn check_graders(&self) -> Result<()> {
        let mut columns = HashSet::new();
        for name in self.graders.iter().map(|grader| grader.name()) {
            let own = [column::grader_score, column::grader_pass, column::grader_reason]
                .map(|of| key_of(&of(name)));
            if !own.into_iter().all(|column| columns.insert(column)) {
                return Err(Error::spec(format!(
                    "grader `{name}` would share a column with another"
                ))
                .help("rename it"));
            }
        }
        Ok(())
    }

    fn name_of(&self, arm: &Arm) -> String {
        arm.name.as_ref().map_or(self.name.clone(), |arm| format!("{}/{arm}", self.name))
    }

    pub(super) fn grader_versions(&self) -> Vec<GraderVersion> {
        self.graders
            .iter()
            .map(|grader| GraderVersion {
                name: grader.name().into(),
                version: grader.version().into(),
            })
            .collect()
    }
}

impl Schedule {
    /// The plan behind it.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The positions of its cases in the dataset, in order.
    pub fn cases(&self) -> &[usize] {
        &self.cases
    }

    /// The seed of its order.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// A plan for some of its arms on some cases, as one stage of something larger.
    pub(crate) fn stage(&self, name: &str, arms: &[usize], cases: &[usize]) -> Plan {
        let mut cases = cases.to_vec();
        cases.sort_unstable();
        Plan {
            name: format!("{}/{name}", self.plan.name),
            arms: arms.iter().map(|&arm| self.plan.arms[arm].clone()).collect(),
            selection: Selection { stage: Some(name.into()), ..self.selection.clone() },
            stage_cases: Some(cases),
            recipe: None,
            ..self.plan.clone()
        }
    }

    /// Checks, before anything is spent, that its results will have the columns that `query` names.
    ///
    /// # Errors
    ///
    /// If one is not a standard column, a grader or a key of the cases' metadata.
    pub fn check_query(&self, query: &Query) -> Result<()> {
        let (graders, metrics) = (self.plan.grader_versions(), self.plan.metrics.clone());
        query.check_for_run(&Design { graders, metrics, ..Design::default() }, &self.plan.dataset)
    }

    /// Counts its trials, and estimates their cost from earlier runs.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn forecast(&self, store: &Store) -> Result<Forecast> {
        let (stored, mut arms) = (store.experiments()?, Vec::new());
        for (at, arm) in self.plan.arms.iter().enumerate() {
            let mut forecast = ArmForecast {
                name: self.plan.name_of(arm),
                trials: self.trials(at),
                cost_usd: None,
                based_on: None,
                changes: arm.changes_from(&self.plan.arms[0], &self.plan.secrets.redactor()),
            };
            let task = arm.config.get("task");
            for earlier in
                stored.iter().filter(|earlier| task.is_some() && earlier.config.get("task") == task)
            {
                let run = store.results(earlier, &Query::default())?.observations;
                if let Some(costs) = run.metric(column::COST) {
                    let mean = costs.known().sum::<f64>() / costs.known().count() as f64;
                    (forecast.cost_usd, forecast.based_on) =
                        (Some(mean * forecast.trials as f64), Some(earlier.id.clone()));
                    break;
                }
            }
            arms.push(forecast);
        }
        let (trials, cost_usd) =
            (arms.iter().map(|arm| arm.trials).sum(), arms.iter().map(|arm| arm.cost_usd).sum());
        Ok(Forecast {
            unit: self.plan.wording.unit,
            cases: self.cases.len(),
            trials,
            cost_usd,
            arms,
        })
    }

    pub(crate) fn trials(&self, arm: usize) -> usize {
        self.slots[arm][self.cases.len()] as usize
    }

    /// The slots of one arm's trials of the `at`th case.
    pub(super) fn slots(&self, arm: usize, at: usize) -> Range<usize> {
        self.slots[arm][at] as usize..self.slots[arm][at + 1] as usize
    }

    /// Every trial, in the order to start them. With arms, the cases are shuffled, and each trial
    /// runs in all arms back to back, in random order, so that drift favours none.
    pub(super) fn jobs(&self) -> impl Iterator<Item = Job> + Send {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mut order: Vec<_> = (0..self.cases.len() as u32).collect();
        let mut arms: Vec<_> = (0..self.slots.len()).collect();
        if arms.len() > 1 {
            order.shuffle(&mut random);
        }
        let rounds = order.into_iter().map(|at| at as usize).flat_map(move |at| {
            let most = (0..self.slots.len()).map(|arm| self.slots(arm, at).len()).max();
            (0..most.unwrap_or(0)).map(move |trial| (at, trial))
        });
        rounds.flat_map(move |(at, trial)| {
            arms.shuffle(&mut random);
            let job = move |arm| {
                Some(Job {
                    arm,
                    slot: self.slots(arm, at).nth(trial)?,
                    case: self.cases[at],
                    trial: trial as u32,
                })
            };
            arms.clone().into_iter().filter_map(job)
        })
    }

    /// The manifests of a new run.
    pub(super) fn experiments(&self, run_id: &str, redactor: &Redactor) -> Vec<Experiment> {
        let (plan, git) = (&self.plan, git::state());
        let is_guarded = |case: &usize| plan.dataset.is_guarded(*case);
        let is_elsewhere = plan.shard.is_some() || plan.stage_cases.is_some();
        let is_left_out = |case: &usize| !is_elsewhere && self.cases.binary_search(case).is_err();
        let guards_left_out =
            (0..plan.dataset.size()).filter(is_guarded).filter(is_left_out).count();
        let mut recipe = plan.recipe.clone();
        if let Some(recipe) = &mut recipe {
            // A name may mean something else by the time the run resumes.
            (recipe.dataset, recipe.selection) =
                (Some(plan.dataset.reference().to_string()), plan.selection.clone());
        }
        let recipe = recipe
            .map(|recipe| recipe.storable(|text| redactor.redact(text) != text))
            .unwrap_or_default();
        let experiment = |(at, arm): (usize, &Arm)| {
            let mut spec = plan.stored_spec(&arm.spec, redactor);
            if plan.llm.is_on() {
                spec["snapshot"] = serde_json::to_value(&arm.snapshot).unwrap_or_default();
            }
            let design = Design {
                planned_trials: self.trials(at),
                interleaving: (plan.arms.len() > 1).then(|| run_id.into()),
                selection: self.selection.clone(),
                shard: plan.shard,
                replay_lineage: arm
                    .recordings
                    .iter()
                    .flat_map(|recordings| recordings.lineage.clone())
                    .collect(),
                guards_left_out,
                seq: plan.sequence.as_ref().map(|sequence| sequence.terms),
                llm: plan.llm.is_on().then(Default::default),
                replay_of: arm.recordings.as_ref().map(|recordings| recordings.of.clone()),
                graders: plan.grader_versions(),
                metrics: plan.metrics.clone(),
                wording: plan.wording.clone(),
                ..Design::default()
            };
            Experiment {
                dataset: Some(plan.dataset.reference().clone()),
                git: git.clone(),
                seed: Some(self.seed),
                design,
                config: self.config(at),
                spec,
                recipe: recipe.clone(),
                ..Experiment::of_run(run_id, at, plan.arms.len(), &plan.name_of(arm))
            }
        };
        plan.arms.iter().enumerate().map(experiment).collect()
    }
}
