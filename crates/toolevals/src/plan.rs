//! Makes a suite's arms into a plan for the one runner.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use regex::RegexSet;
use serde_json::json;
use trialgate_datasets::{Dataset, Experiment, Status, Store, Unit, Wording};
use trialgate_exec::{Command, Program, files_run, is_script};
use trialgate_experiments::run::{Arm, Forecast, Limits, Plan, Secrets};
use trialgate_graders::Setup;
use trialgate_records::{Digest, Error, Reason, Result, counted, named_enum, quoted, some_of};

use crate::checks::{Checks, Judges, Rule};
use crate::driver::Driver;
use crate::suite::{Interface, Scope, Target, Variant};
use crate::trial::Trials;
use crate::{ArmLabel, BASE, Suite, TaskSplit, ToolTask, TrialMetric};

const DEFAULT_TRIALS: u32 = 3;
const SPLIT: &str = "tasks";

named_enum! {
    /// Which of a suite's tasks to run.
    pub enum Splits {
        /// Those to improve the tool on.
        Dev = "dev",
        /// Those to confirm a gain on.
        Heldout = "heldout",
        /// Both.
        All = "all",
    }
}

/// A run as the user asked for it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Each as `model:PROVIDER/MODEL` or `agent:NAME[:MODEL]`.
    pub drivers: Vec<String>,
    /// The baseline first; `base` if empty.
    pub variants: Vec<String>,
    /// Trials of each task; 3 if `None`.
    pub trials: Option<NonZeroU32>,
    /// `dev` if `None`.
    pub split: Option<Splits>,
    /// Only the ids that match these globs.
    pub tasks: Vec<String>,
    /// The model that invents the shell's results.
    pub shell_model: Option<String>,
    /// Whether to leave each trial's sandbox on disk.
    pub keep: bool,
    /// The seed of the trials' order.
    pub seed: Option<u64>,
    /// How fast and how far to go.
    pub limits: Limits,
}

/// A tool eval that has been checked. Nothing has run.
pub struct ToolPlan {
    /// For the runner.
    pub plan: Plan,
    /// Its arms, to ask about before they run.
    pub arms: Arms,
}

/// The arms of a [`ToolPlan`].
pub struct Arms(Vec<Arc<Trials>>);

/// One arm, before it has a plan.
pub(crate) struct Pairing {
    pub variant: Variant,
    pub key: String,
    pub driver: Driver,
}

impl Request {
    /// The arms of the run of `target` to resume: the one that `reference` names, or the newest
    /// that is unfinished.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn run_to_resume(
        target: &str,
        reference: Option<&str>,
        store: &Store,
    ) -> Result<Vec<Experiment>> {
        let all = reference.map_or_else(|| store.experiments(), |it| store.find_experiments(it))?;
        let fits = |arm: &&Experiment| {
            ArmLabel::of(arm).is_ok_and(|label| label.target == target)
                && (reference.is_some() || arm.status != Status::Complete)
        };
        let found = all.iter().find(fits).ok_or_else(|| {
            Error::new(Reason::NotFound, format!("there is no such run of `{target}` to resume"))
                .help("see `trialgate exp list`, or drop `--resume` to start one")
        })?;
        store.arms(&found.run_id)
    }

    /// The request of the stored `arms`, with whatever this one sets in place of their own.
    #[must_use]
    pub fn over(mut self, arms: &[Experiment]) -> Self {
        let labels: Vec<_> = arms.iter().flat_map(ArmLabel::of).collect();
        let distinct = |part: fn(&ArmLabel) -> &String| {
            let mut seen = BTreeSet::new();
            labels.iter().map(part).filter(|name| seen.insert(*name)).cloned().collect()
        };
        let Some((first, label)) = arms.first().zip(labels.first()) else { return self };
        let stored = [
            distinct(|it| &it.driver),
            distinct(|it| &it.variant),
            first.design.selection.cases.clone(),
        ];
        for (own, stored) in
            [&mut self.drivers, &mut self.variants, &mut self.tasks].into_iter().zip(stored)
        {
            if own.is_empty() {
                *own = stored;
            }
        }
        Self {
            trials: self.trials.or_else(|| first.config.get("trials")?.parse().ok()),
            split: self.split.or_else(|| first.config.get(SPLIT)?.parse().ok()),
            shell_model: self.shell_model.clone().or(label.shell_model.clone()),
            ..self
        }
    }

    /// Checks the drivers and variants, and plans each variant with each driver.
    ///
    /// # Errors
    ///
    /// If one is unknown or not valid, or no task is chosen.
    pub fn plan(&self, suite: &Arc<Suite>, store: &Store) -> Result<ToolPlan> {
        if self.drivers.is_empty() {
            return Err(Error::usage("there is no driver")
                .help("pass `--driver model:PROVIDER/MODEL` or `--driver agent:NAME`"));
        }
        let split = self.split.unwrap_or(Splits::Dev);
        if split != Splits::Dev {
            suite.project.check_heldout_dir()?;
        }
        let is_chosen = |task: &&ToolTask| match split {
            Splits::All => true,
            split => (split == Splits::Dev) == (task.split == TaskSplit::Dev),
        };
        let tasks: Vec<_> = suite.tasks.iter().filter(is_chosen).collect();
        if tasks.is_empty() {
            return Err(suite.no_task(&format!("task for `--split {split}`")));
        }
        let mut planned = self.assemble(suite, &tasks, self.pairings(suite)?, store)?;
        planned.plan.wording = self.wording(suite, split);
        for arm in &mut planned.plan.arms {
            arm.config.insert(SPLIT.into(), split.to_string());
        }
        Ok(planned)
    }

    /// So that other commands point back to this one, and not to `exp run`.
    fn wording(&self, suite: &Suite, split: Splits) -> Wording {
        let run = format!("trialgate toolevals run {}", quoted(&suite.name));
        let drivers = self.drivers.iter().map(|it| ("driver", it));
        let variants = self.variants.iter().map(|it| ("variant", it));
        let flags =
            drivers.chain(variants).chain(self.shell_model.iter().map(|it| ("shell-model", it)));
        let flags =
            Vec::from_iter(flags.map(|(flag, value)| format!("--{flag} {}", quoted(value))));
        Wording {
            unit: Unit::Task,
            resume: Some(format!("{run} --resume")),
            rerun: Some(format!("{run} {} --split {split} -k 4 --task", flags.join(" "))),
        }
    }

    pub(crate) fn pairings(&self, suite: &Suite) -> Result<Vec<Pairing>> {
        let base = [BASE.to_owned()];
        let names = if self.variants.is_empty() { &base[..] } else { &self.variants };
        let mut pairings = Vec::new();
        for key in &self.drivers {
            let driver =
                Driver::named(key, self.shell_model.as_deref(), suite, self.limits.retries)?;
            for name in names {
                let variant = suite.variant(name)?;
                if variant.is_for_models() && matches!(driver, Driver::Agent(_)) {
                    let cause = format!("`{key}` has no `output_cap` or `prompt_cache` to set");
                    let error = Error::usage(cause).help("use a `model:` driver");
                    return Err(error.at(format!("variant `{name}`")));
                }
                pairings.push(Pairing { variant, key: key.clone(), driver: driver.clone() });
            }
        }
        Ok(pairings)
    }

    pub(crate) fn assemble(
        &self,
        suite: &Arc<Suite>,
        tasks: &[&ToolTask],
        pairings: Vec<Pairing>,
        store: &Store,
    ) -> Result<ToolPlan> {
        let cases = tasks.iter().map(|task| task.case()).collect::<Result<Vec<_>>>()?;
        let dataset = Dataset::new(&format!("toolevals-{}", suite.name), cases)?;
        let trials = self.trials.map_or(DEFAULT_TRIALS, Into::into);
        let mut plan = Plan::new(&suite.name, dataset).trials(trials).grader(Checks);
        (plan.limits, plan.seed) = (self.limits, self.seed);
        plan.metrics = TrialMetric::columns();
        plan.selection.cases.clone_from(&self.tasks);
        let setup = Setup {
            folder: suite.project.root.clone(),
            prices: suite.project.prices.clone(),
            cache: Some(store.root().join("cache")),
            retries: self.limits.retries,
        };
        // With no driver this is a validation, which asks no model.
        let judged = if self.drivers.is_empty() { &[] } else { tasks };
        plan.graders.extend(Judges::of(suite, judged, setup)?.map(|it| Arc::new(it) as _));
        plan.graders.iter().flat_map(|it| it.secrets()).for_each(|it| plan.secrets.add(&it));
        for (name, value) in tasks.iter().flat_map(|task| &task.setup.env) {
            plan.secrets.note(name, value);
        }
        let target_of = |variant| suite.target.changed_by(variant, &suite.project.root);
        for Pairing { variant, driver, .. } in &pairings {
            driver.note_secrets(&mut plan.secrets);
            note_secrets(&target_of(variant), &mut plan.secrets).map_err(|error| {
                error.at(format!("`{}`, variant `{}`", suite.name, variant.name))
            })?;
        }
        let patterns = suite.target.cli().map(|cli| RegexSet::new(&cli.usage_patterns));
        let usage_patterns = patterns.transpose().map_err(Error::spec)?.unwrap_or_default();
        let (redactor, mut arms) = (Arc::new(plan.secrets.redactor()), Vec::new());
        for Pairing { variant, key, driver } in &pairings {
            let trials = Arc::new(Trials {
                label: ArmLabel {
                    target: suite.name.clone(),
                    variant: variant.name.clone(),
                    driver: key.clone(),
                    shell_model: self.shell_model.clone(),
                },
                suite: suite.clone(),
                target: target_of(variant),
                variant: variant.clone(),
                driver: driver.clone(),
                usage_patterns: usage_patterns.clone(),
                redactor: redactor.clone(),
                surface: OnceLock::new(),
                keep: self.keep,
            });
            plan.arms.push(arm(&trials));
            arms.push(trials);
        }
        plan.notes.extend(self.shell_model.as_ref().and_then(|_| beyond_replies(tasks)));
        Ok(ToolPlan { plan, arms: Arms(arms) })
    }
}

/// Also finds a variable that is not set.
fn note_secrets(target: &Target, secrets: &mut Secrets) -> Result<()> {
    let target = target.resolved(&Scope::default(), false)?;
    target.env.iter().for_each(|(name, value)| secrets.note(name, value));
    if let Interface::Mcp(mcp) = &target.interface {
        mcp.headers.iter().for_each(|(name, value)| secrets.note(name, value));
        mcp.url.iter().for_each(|url| secrets.note_query(url));
    }
    Ok(())
}

/// Its config tells a resume that the tool or the driver has changed.
fn arm(trials: &Arc<Trials>) -> Arm {
    let Trials { label, suite, target, variant, driver, .. } = &**trials;
    let scope = Scope { fixtures: suite.fixtures(), ..Scope::default() };
    let mut words = target.command.iter().flat_map(|word| scope.text(word));
    let program =
        Program::Direct { program: words.next().unwrap_or_default(), args: words.collect() };
    let code = files_run(&Command::new(program)).into_iter().filter(|file| is_script(file));
    let mut settings = json!([suite.target, variant, driver.settings()]);
    trials.redactor.redact_json(&mut settings);
    let digest =
        code.flat_map(std::fs::read).fold(Digest::default().add_json(&settings), Digest::add_bytes);
    let mut arm = Arm::new(Some(&label.name()), trials.clone());
    arm.config = label.config();
    arm.config.insert("task".into(), digest.add_bytes(label.name()).hex());
    arm
}

fn beyond_replies(tasks: &[&ToolTask]) -> Option<String> {
    let needs_a_shell = |task: &&&ToolTask| {
        task.checks.iter().any(|check| !matches!(check.rule, Rule::Reply(_) | Rule::Judge(_)))
    };
    let ids: Vec<_> = tasks.iter().filter(needs_a_shell).map(|task| task.id.clone()).collect();
    (!ids.is_empty()).then(|| {
        format!(
            "a shell model executes nothing, so checks of files and calls mean nothing in: {}",
            some_of(&ids)
        )
    })
}

impl Arms {
    /// Why the run needs a yes, as a clause.
    pub fn risk(&self, forecast: &Forecast) -> Option<String> {
        let has_model =
            |arm: &&Arc<Trials>| matches!(arm.driver, Driver::Model(_) | Driver::Agent(_));
        let limit = self.0.iter().find(has_model)?.suite.project.confirm_above_usd;
        let executes = self.0.iter().find(|arm| arm.driver.executes(&arm.suite)).map(|arm| {
            let driver = &arm.label.driver;
            format!("`{driver}` runs a model's commands on this machine, with your rights")
        });
        let trials = counted(forecast.trials, "trial");
        let costs = match forecast.cost_usd {
            None => Some(format!("the cost of {trials} is unknown")),
            Some(cost) if cost > limit => {
                Some(format!("{trials} may cost ${cost:.2}, over `confirm_above_usd`"))
            }
            Some(_) => None,
        };
        executes.into_iter().chain(costs).reduce(|first, second| format!("{first}, and {second}"))
    }

    /// Measures each variant's [`Surface`](crate::Surface), for its trials to store.
    ///
    /// # Errors
    ///
    /// If a variant describes or hides a tool that the server lacks.
    pub async fn prepare(&self) -> Result<()> {
        for arm in &self.0 {
            let twin = self.0.iter().find(|other| other.variant.name == arm.variant.name);
            let surface = match twin.and_then(|twin| twin.surface.get()) {
                Some(surface) => Some(*surface),
                None => arm.measure_surface().await?,
            };
            surface.into_iter().for_each(|surface| _ = arm.surface.set(surface));
        }
        Ok(())
    }
}
