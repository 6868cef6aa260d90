//! Finds the best of many configs by a race, and confirms it on cases that the race never saw.

mod adoptions;
mod execute;
mod race;
mod stages;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trialgate_datasets::{Dataset, Experiment, Query, Store, read_manifest};
use trialgate_records::{Digest, Error, Reason, Result, Split, named_enum, stable_hash};
use trialgate_stats::{Tally, rate_sensitivity};

use crate::analysis::planning::Ranking;
use crate::analysis::{Analysis, Comparison, Gate, Guard, Metric, Policy};
use crate::run::{GUARD_TRIALS, Halt, Plan, Schedule};
pub use race::{Round, Standing};

/// The `--guard` that stands for every dataset with an adoption.
const PRIOR: &str = "prior";
/// Before any trial has run, a holdout is sized as if one case in this many differed.
const ASSUMED_FLIP: usize = 5;

/// The choices of a sweep, beside its plan and its gate.
#[derive(Clone, Debug)]
pub struct SweepOptions {
    /// The most trials that the race may take.
    pub budget: Option<usize>,
    /// The splits that confirm the winner. Empty means all but the race's.
    pub held_out: Vec<Split>,
    /// Datasets that the winner must not break, or `prior`.
    pub guards: Vec<String>,
    /// The breakage allowed in each.
    pub guard_tau: f64,
}

impl Default for SweepOptions {
    fn default() -> Self {
        Self { budget: None, held_out: Vec::new(), guards: Vec::new(), guard_tau: 0.10 }
    }
}

/// A checked sweep, ready to run.
pub struct Sweep {
    id: String,
    /// Every config on every case. The stages are parts of it.
    whole: Schedule,
    seed: u64,
    query: Query,
    analysis: Analysis,
    options: SweepOptions,
    race_cases: Vec<usize>,
    held_out_cases: Vec<usize>,
    suites: Vec<Arc<Dataset>>,
    stored: Vec<Experiment>,
    max_cost_usd: Option<f64>,
}

/// What a resume must keep, beside the stages.
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    max_cost_usd: Option<f64>,
}

named_enum! {
    /// What to do after a sweep.
    pub enum SweepDecision {
        /// Use the winner.
        Adopt = "adopt",
        /// Keep the start config.
        Keep = "keep",
    }
}

/// What a sweep would do.
#[derive(Clone, Debug, Serialize)]
pub struct SweepForecast {
    /// The configs, the start first.
    pub configs: Vec<String>,
    /// The rounds of the race.
    pub rounds: Vec<Round>,
    /// The number of held-out cases.
    pub held_out_cases: usize,
    /// About the smallest gain in pass rate that they can confirm, if a fifth of them differ.
    pub smallest_gain: Option<f64>,
    /// The guard suites.
    pub suites: Vec<String>,
    /// The most trials that it can take.
    pub most_trials: usize,
    /// The trials of running every config on every case.
    pub exhaustive_trials: usize,
}

/// How a sweep ended.
#[derive(Clone, Debug, Serialize)]
pub struct SweepResult {
    /// What `--resume` calls it.
    pub id: String,
    /// What to do.
    pub decision: SweepDecision,
    /// Why.
    pub reasons: Vec<String>,
    /// The config that was to be beaten.
    pub start: String,
    /// The winner of the race, if that was finished.
    pub winner: Option<String>,
    /// What the configs were ranked by.
    pub metric: Option<Metric>,
    /// What was planned, with the standings of the rounds that ran.
    #[serde(flatten)]
    pub plan: SweepForecast,
    /// Every config on the first round's cases, if there are three or more.
    pub leaderboard: Option<Ranking>,
    /// The winner's result in the race.
    pub race_score: Option<f64>,
    /// Its result on the held-out cases.
    pub held_out_score: Option<f64>,
    /// How much winning the race flattered it.
    pub optimism_gap: Option<f64>,
    /// The winner against the start config on the held-out cases.
    pub holdout: Option<Comparison>,
    /// Each guard suite.
    pub guards: Vec<Guard>,
    /// The suites that the winner broke.
    pub blocked_by: Vec<String>,
    /// The trials that ran.
    pub trials: usize,
    /// What they cost, as far as that is known.
    pub cost_usd: Option<f64>,
    /// The cap on that.
    pub max_cost_usd: Option<f64>,
    /// Under a cap, the trials whose cost is not known, and so counted as nothing.
    pub unpriced_trials: usize,
    /// Whether trials that the decision needs were lost or never ran.
    pub unfinished: bool,
    /// What stopped it early.
    pub halt: Option<Halt>,
}

impl Sweep {
    /// Checks a sweep of the arms of `plan`, whose split is the race's (by default, train).
    /// Nothing is run or stored.
    ///
    /// # Errors
    ///
    /// If there are too few configs or cases, or a guard suite is unknown.
    pub fn new(
        mut plan: Plan,
        query: Query,
        mut analysis: Analysis,
        options: SweepOptions,
        store: &Store,
    ) -> Result<Self> {
        let race_split = plan.selection.split.take().unwrap_or(Split::Train);
        if plan.arms.len() < 2 {
            return Err(Error::usage("a sweep needs at least two configs")
                .help("name several tasks, or a spec with a `[matrix]`"));
        }
        if options.held_out.contains(&race_split) {
            return Err(Error::usage(format!(
                "the {race_split} split cannot be both raced on and held out"
            ))
            .help("change `--held-out`"));
        }
        analysis.gate.get_or_insert(Gate::new(Policy::Better));
        let (suites, whole) =
            (suites(&options.guards, &plan.dataset, store)?, plan.schedule(store)?);
        whole.check_query(&query)?;
        let dataset = &whole.plan().dataset;
        // Guard cases stay out of the race, so that all of them can vouch for its winner.
        let (race_cases, mut held_out_cases): (Vec<_>, Vec<_>) = whole
            .cases()
            .iter()
            .partition(|&&case| dataset.split(case) == race_split && !dataset.is_guarded(case));
        held_out_cases.retain(|&case| {
            dataset.is_guarded(case)
                || options.held_out.is_empty()
                || options.held_out.contains(&dataset.split(case))
        });
        if held_out_cases.is_empty() {
            return Err(Error::usage("no case is held out, so no winner could be confirmed")
                .help("give some cases the `dev` or `test` split"));
        }
        let mut sweep = Self {
            id: String::new(),
            seed: whole.seed(),
            max_cost_usd: whole.plan().limits.max_cost_usd,
            whole,
            query,
            analysis,
            options,
            race_cases,
            held_out_cases,
            suites,
            stored: Vec::new(),
        };
        sweep.id =
            format!("{}-{}", store.new_run_id(&sweep.whole.plan().name), sweep.fingerprint());
        sweep.forecast()?;
        for suite in &sweep.suites {
            sweep
                .suite_plan(suite, 1)
                .schedule(store)
                .map_err(|error| error.at(format!("guard suite `{}`", suite.reference().name)))?;
        }
        Ok(sweep)
    }

    /// Takes up the stored sweep with this `id`, or else the newest with the same name and plan.
    /// It keeps its cap on cost, unless the plan has one.
    ///
    /// # Errors
    ///
    /// If there is none, or it had another plan.
    pub fn resume(&mut self, id: Option<&str>, store: &Store) -> Result<()> {
        let (all, fingerprint) = (store.experiments()?, self.fingerprint());
        let name = &self.whole.plan().name;
        let named = all.iter().filter(|one| one.name.starts_with(&format!("{name}/")));
        let mut ids = named.filter_map(|one| one.config.get(stages::SWEEP)).peekable();
        let cause = match ids.peek() {
            Some(_) => format!("sweep `{name}` had other configs, cases, graders or `--budget`"),
            None => format!("no stored sweep is named `{name}`"),
        };
        let found = ids
            .find(|own| own.ends_with(&fingerprint) && id.is_none_or(|id| own.starts_with(id)))
            .ok_or_else(|| {
                Error::new(Reason::NotFound, cause)
                    .help("repeat its whole command, or drop `--resume` to start a new sweep")
            })?;
        self.id.clone_from(found);
        self.stored = all
            .iter()
            .filter(|one| one.config.get(stages::SWEEP) == Some(found))
            .cloned()
            .collect();
        self.seed = self.stored[0].seed.unwrap_or(self.seed);
        let kept = read_manifest::<Manifest>(&self.manifest_path(store))?;
        self.max_cost_usd = self.max_cost_usd.or(kept.and_then(|kept| kept.max_cost_usd));
        Ok(())
    }

    fn manifest_path(&self, store: &Store) -> PathBuf {
        store.root().join("sweeps").join(format!("{}.json", self.id))
    }

    /// What it would do.
    ///
    /// # Errors
    ///
    /// If the cases or the budget cannot fill every round.
    pub fn forecast(&self) -> Result<SweepForecast> {
        let plan = self.whole.plan();
        let trials =
            plan.arms.iter().map(|arm| arm.trials.unwrap_or(plan.trials)).max().unwrap_or(1)
                as usize;
        let rounds =
            race::rounds(plan.arms.len(), self.race_cases.len(), trials, self.options.budget)?;
        let held_out_cases = self.held_out_cases.len();
        let side = |own: usize| -> Vec<_> {
            (0..held_out_cases)
                .map(|case| Tally { passes: (case % (2 * ASSUMED_FLIP) == own).into(), trials: 1 })
                .collect()
        };
        let sensitivity = rate_sensitivity(&side(0), &side(1), None, self.analysis.settings.level)
            .map_err(Error::input)?;
        let raced: usize = rounds.iter().map(|round| round.cases * round.configs * trials).sum();
        let confirming =
            self.suites.iter().map(|suite| suite.size() * trials.max(GUARD_TRIALS as usize)).chain(
                self.held_out_cases
                    .iter()
                    .map(|&case| plan.trials_of(case, trials as u32) as usize),
            );
        Ok(SweepForecast {
            configs: plan.arms.iter().map(|arm| arm.name.clone().unwrap_or_default()).collect(),
            rounds,
            held_out_cases,
            smallest_gain: sensitivity.smallest_effect,
            suites: self.suites.iter().map(|suite| suite.reference().name.clone()).collect(),
            most_trials: raced + 2 * confirming.sum::<usize>(),
            exhaustive_trials: (0..plan.arms.len()).map(|arm| self.whole.trials(arm)).sum(),
        })
    }

    /// Everything that decides which trials run, but the seed.
    fn fingerprint(&self) -> String {
        let configs: Vec<_> =
            (0..self.whole.plan().arms.len()).map(|arm| self.whole.config(arm)).collect();
        let suites: Vec<_> = self.suites.iter().map(|suite| suite.reference()).collect();
        let ranked_by = (&self.query.metric, self.analysis.lower_is_better);
        let parts = serde_json::json!([
            configs,
            suites,
            ranked_by,
            self.options.budget,
            self.race_cases,
            self.held_out_cases
        ]);
        Digest::default().add_json(&parts).hex()[..8].into()
    }

    fn stage_plan(&self, stage: &str, arms: &[usize], cases: &[usize]) -> Plan {
        let mut plan = self.whole.stage(stage, arms, cases);
        (plan.seed, plan.limits.max_cost_usd) = (Some(self.seed), self.max_cost_usd);
        plan
    }

    fn suite_plan(&self, suite: &Arc<Dataset>, winner: usize) -> Plan {
        let cases: Vec<_> = (0..suite.size()).collect();
        let mut plan =
            self.stage_plan(&format!("guard-{}", suite.reference().name), &[0, winner], &cases);
        plan.dataset = suite.clone();
        plan.is_all_guards = true;
        plan
    }

    /// The race's cases in the order that the rounds take them.
    fn shuffled_race_cases(&self) -> Vec<usize> {
        let (mut cases, seed) = (self.race_cases.clone(), self.seed.to_string());
        cases.sort_by_cached_key(|&case| {
            stable_hash(&["race", &seed, self.whole.plan().dataset.id(case)])
        });
        cases
    }
}

fn suites(references: &[String], tuned: &Dataset, store: &Store) -> Result<Vec<Arc<Dataset>>> {
    let mut suites = BTreeMap::new();
    if references.iter().any(|reference| reference == PRIOR) {
        let latest: BTreeMap<_, _> = adoptions::all(store)?
            .into_iter()
            .map(|adoption| (adoption.dataset, adoption.version))
            .collect();
        for (name, version) in
            latest.into_iter().filter(|(name, _)| *name != tuned.reference().name)
        {
            suites.insert(name.clone(), store.find_dataset(&format!("{name}@{version}"))?.dataset);
        }
    }
    for reference in references.iter().filter(|reference| *reference != PRIOR) {
        let suite = store.find_dataset(reference).map_err(|error| error.at("--guard"))?.dataset;
        suites.insert(suite.reference().name.clone(), suite);
    }
    Ok(suites.into_values().map(Arc::new).collect())
}
