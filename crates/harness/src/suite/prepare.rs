//! Turns a suite into a checked plan.

use std::num::NonZeroU32;
use std::path::Path;

use serde_json::json;
use trialgate_agents::{Settings, Snapshot};
use trialgate_datasets::{Dataset, Store};
use trialgate_experiments::run::{Limits, Plan, Recipe};
use trialgate_records::{Error, Result, counted};

use super::init::{DRAFT_TAG, PLACEHOLDER};
use super::paths::{CASES_FILE, SUITE_FILE, TASKS_FOLDER, as_name, project_root, shown};
use super::{DEFAULT_TRIALS, Suite, SuiteType};
use crate::task::{RepoTask, TaskStatus, Tasks};
use crate::trial::{self, BundleArm, TrialOptions};
use crate::trigger::{Prompts, Skill, TRIGGERS_FILE, TriggerTest};

/// Which agent to run. What is not given is as the project's `harness.toml` has it.
#[derive(Clone, Debug, Default)]
pub struct AgentChoice {
    /// `claude-code` or `codex`.
    pub agent: Option<String>,
    /// Its model.
    pub model: Option<String>,
    /// A bundle's name, `git:REV` or a settings file, in place of the project's current setup.
    pub harness: Option<String>,
}

impl AgentChoice {
    /// The bundle that it means in the project around `here`.
    ///
    /// # Errors
    ///
    /// If there is no such agent or bundle, or the bundle is of another agent.
    pub fn snapshot(&self, here: &Path, store: &Store) -> Result<Snapshot> {
        let (agent, model) = (self.agent.as_deref(), self.model.as_deref());
        let settings = Settings::of_project(project_root(here))?.overridden(agent, model);
        let mut snapshot = settings.resolve(store, self.harness.as_deref().unwrap_or("current"))?;
        let own = &mut snapshot.bundle.agent;
        if let Some(agent) =
            agent.filter(|&agent| self.harness.is_some() && agent != own.kind.as_str())
        {
            return Err(Error::usage(format!(
                "the bundle's agent is `{}`, not `{agent}`",
                own.kind
            ))
            .help("name either the agent or the bundle"));
        }
        own.model = self.model.clone().or(own.model.take());
        Ok(snapshot)
    }
}

/// The flags that override every suite's own settings.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Trials of each task.
    pub trials: Option<NonZeroU32>,
    /// The agent of tasks and triggers suites. Its model also applies to a `model` task.
    pub agent: AgentChoice,
    /// The current folder and the limits. Nothing else of it is read.
    pub limits: Recipe,
}

/// A suite that is ready to run. Nothing has been stored or spent on it.
pub struct Prepared {
    /// The suite.
    pub suite: Suite,
    /// How many times it starts an agent, before any rerun.
    pub agent_runs: usize,
    pub(super) plan: Plan,
    /// The positions in the plan's dataset of the cases that will run.
    pub(super) positions: Vec<usize>,
    pub(super) no_reference: Vec<String>,
    pub(super) triggers: Option<TriggerTest>,
    tasks: Vec<RepoTask>,
    snapshot: Option<Snapshot>,
}

impl Prepared {
    /// Reads and checks everything that `suite` names.
    ///
    /// # Errors
    ///
    /// If any of it is missing or unusable, or still holds a TODO.
    pub fn new(suite: Suite, options: &RunOptions, store: &Store) -> Result<Self> {
        let trials = options.trials.or(suite.settings.trials);
        let (mut tasks, mut triggers, mut snapshot) = (Vec::new(), None, None);
        let mut choose = || -> Result<_> {
            let chosen = suite.agent(&options.agent).snapshot(&options.limits.folder, store)?;
            Ok(snapshot.insert(chosen).bundle.clone())
        };
        let mut plan = match suite.kind() {
            SuiteType::Cases => suite.plan_cases(options, trials, store)?,
            SuiteType::Tasks => {
                tasks = suite.tasks()?;
                let arm = BundleArm::new(None, choose()?);
                let mut plan =
                    trial::plan(&suite.name, tasks.clone(), vec![arm], &TrialOptions::default())?;
                plan.trials = trials.map_or(DEFAULT_TRIALS, Into::into);
                plan.wording.unit = trialgate_datasets::Unit::Task;
                plan
            }
            SuiteType::Triggers => {
                let (skill, siblings, mut prompts) = suite.skill()?;
                prompts.k = trials.unwrap_or(prompts.k);
                let test =
                    TriggerTest { skill, candidate: None, siblings, prompts, setup: choose()? };
                triggers.insert(test).plan(&suite.name)?
            }
        };
        let concurrency = suite.settings.concurrency.unwrap_or(plan.limits.concurrency);
        plan.limits = options.limits.limits(Limits { concurrency, ..plan.limits });
        plan.notes
            .extend(snapshot.iter().filter(|_| triggers.is_none()).flat_map(|it| it.notes.clone()));
        let schedule = plan.clone().schedule(store)?;
        let positions = schedule.cases().to_vec();
        let agent_runs = if snapshot.is_some() { schedule.forecast(store)?.trials } else { 0 };
        let no_reference =
            tasks.iter().filter(|it| it.reference().is_none()).map(RepoTask::id).collect();
        Ok(Self { suite, agent_runs, plan, positions, no_reference, triggers, tasks, snapshot })
    }

    /// Stores its repository tasks and its bundle, for `harness compare` and `eval audit` to find.
    /// Returns a note on each task that failed validation, or was changed in the store.
    pub(super) fn keep(&self, store: &Store) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for task in &self.tasks {
            let (stored, _) = Tasks::new(store).import(task.clone())?;
            if stored.status == TaskStatus::Rejected {
                notes.push(format!("`{0}` failed validation, so its result may mean nothing; see `trialgate eval validate {0}`", stored.id));
            }
            if stored.task.version() != task.version() {
                notes.push(format!(
                    "`{}` ran as its folder has it, without what the store added, such as a promoted witness; `eval export` writes that out",
                    stored.id
                ));
            }
        }
        let mut of_tasks = self.snapshot.iter().filter(|_| !self.tasks.is_empty());
        of_tasks.try_for_each(|snapshot| snapshot.bundle.keep(store)).map(|()| notes)
    }
}

impl Suite {
    /// A flag that picks the agent sets aside all that the suite says of its own.
    fn agent(&self, flags: &AgentChoice) -> AgentChoice {
        let own = &self.settings;
        let is_same = flags.agent.is_none() || flags.agent == own.agent;
        if flags.harness.is_some() || !is_same {
            return flags.clone();
        }
        let from_here = |it: &String| {
            if it.ends_with(".toml") { shown(&self.folder.join(it)) } else { it.clone() }
        };
        AgentChoice {
            agent: own.agent.clone(),
            model: flags.model.clone().or(own.model.clone()),
            harness: own.harness.as_ref().map(from_here),
        }
    }

    fn plan_cases(
        &self,
        options: &RunOptions,
        trials: Option<NonZeroU32>,
        store: &Store,
    ) -> Result<Plan> {
        let file = shown(&self.folder.join(self.settings.dataset.as_deref().unwrap_or(CASES_FILE)));
        let AgentChoice { agent, model, harness } = &options.agent;
        let takes_model = self.document.value["task"]["kind"] == "model";
        let recipe = Recipe {
            spec: Some(shown(&self.folder.join(SUITE_FILE))),
            dataset: self.settings.dataset.is_none().then(|| file.clone()),
            task: model
                .as_ref()
                .filter(|_| takes_model)
                .map(|it| json!({ "model": it }).to_string()),
            name: Some(self.name.clone()),
            trials: trials.or(NonZeroU32::new(DEFAULT_TRIALS)),
            ..options.limits.clone()
        };
        let mut plan = recipe.plan(store)?;
        let mut cases: Vec<_> = plan.dataset.cases().collect();
        if cases.iter().any(|case| case.input == PLACEHOLDER) {
            return Err(Error::spec("a case is still a TODO")
                .at(file)
                .help("write real inputs in its place"));
        }
        let drafts =
            cases.iter().filter(|case| case.tags.iter().any(|tag| tag == DRAFT_TAG)).count();
        if drafts > 0 {
            let drafts = counted(drafts, "case");
            plan.notes.push(format!("{drafts} drafted by a model, and not yet checked: read them, and remove the tag `{DRAFT_TAG}`"));
        }
        let unused = [
            ("--agent", agent.is_some()),
            ("--harness", harness.is_some()),
            ("--model", model.is_some() && !takes_model),
        ];
        let unused = unused.into_iter().filter(|(_, is_unused)| *is_unused);
        plan.notes.extend(unused.map(|(flag, _)| {
            format!("`{flag}` does not apply to this suite's task, which ran as written")
        }));
        cases.iter_mut().for_each(|case| case.tags.push(tag(&self.name)));
        plan.dataset = Dataset::new(&format!("suite-{}", as_name(&self.name)), cases)?.into();
        Ok(plan)
    }

    fn tasks(&self) -> Result<Vec<RepoTask>> {
        let read = |folder: &std::path::PathBuf| {
            RepoTask::read(folder).map(|task| tagged(task, &self.name))
        };
        RepoTask::folders_in(shown(&self.folder.join(TASKS_FOLDER)).as_ref())?
            .iter()
            .map(read)
            .collect()
    }

    fn skill(&self) -> Result<(Skill, Vec<Skill>, Prompts)> {
        let missing = || {
            self.document
                .error("`skill` is missing")
                .help("give the skill's folder, from the suite's")
        };
        let skill =
            Skill::read(&self.folder.join(self.settings.skill.as_ref().ok_or_else(missing)?))
                .map_err(|error| self.document.blame(&["skill"], error))?;
        let file =
            self.folder.join(self.settings.triggers.as_deref().unwrap_or(TRIGGERS_FILE.as_ref()));
        let siblings =
            if self.settings.siblings == Some(false) { Vec::new() } else { skill.siblings()? };
        Ok((skill, siblings, Prompts::read(&file)?))
    }
}

fn tag(suite: &str) -> String {
    format!("suite:{suite}")
}

/// `task` as a member of a suite.
pub(super) fn tagged(mut task: RepoTask, suite: &str) -> RepoTask {
    if !task.spec.tags.contains(&tag(suite)) {
        task.spec.tags.push(tag(suite));
    }
    task
}
