//! Tests the tasks themselves, on the same runner as any other trials.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::Serialize;
use trialgate_agents::Sandbox;
use trialgate_datasets::{Dataset, Experiment, Store};
use trialgate_records::{Case, CaseKind, Error, Outcome, Reason, Result, counted, named_enum};

use crate::driver::Driver;
use crate::plan::Pairing;
use crate::{ArmLabel, BASE, Request, StoredTrial, Suite, ToolPlan, ToolTask, each_trial};

const IDLE: &str = "setup";
const REFERENCE: &str = "reference";

named_enum! {
    /// What a validation tests of a task.
    pub enum StepKind {
        /// Its checks fail after the setup alone.
        Setup = "setup",
        /// They pass after its reference.
        Reference = "reference",
        /// Its instruction does not give the answer away.
        Leak = "leak",
        /// It fails on the old variant if it is `bad`, and passes otherwise.
        Old = "old",
        /// It passes on the new variant.
        New = "new",
    }
}

/// A validation as the user asked for it.
#[derive(Clone, Debug, Default)]
pub struct Validation {
    /// The old variant, to test the tasks that have a kind against.
    pub against: Option<String>,
    /// The variant that the references must pass on. With `against`, the new one to test too.
    pub variant: Option<String>,
    /// Its drivers, trials, tasks and limits.
    pub request: Request,
}

/// One thing that was tested of one task.
#[derive(Clone, Debug, Serialize)]
pub struct ValidationStep {
    /// The target.
    pub target: String,
    /// The task.
    pub task: String,
    /// The task's kind.
    pub kind: Option<CaseKind>,
    /// What was tested.
    pub step: StepKind,
    /// The arm that it ran in.
    pub arm: String,
    /// Whether it held; `None` if it could not be tested, and need not be.
    pub holds: Option<bool>,
    /// What happened.
    pub message: String,
    /// How each trial ended.
    pub trials: Vec<Outcome>,
    /// The last 12 lines of what went the wrong way.
    pub output: Vec<String>,
}

impl Validation {
    /// A folder for a store of its trials, which are not worth keeping.
    ///
    /// # Errors
    ///
    /// If there is no temporary folder.
    pub fn scratch() -> Result<Sandbox> {
        Sandbox::new(false).map_err(|fault| Error::new(Reason::Io, fault))
    }

    /// Plans the trials.
    ///
    /// # Errors
    ///
    /// If there is no task to test, or a variant needs a driver and there is none.
    pub fn plan(&self, suite: &Arc<Suite>, store: &Store) -> Result<ToolPlan> {
        let is_due = |task: &&ToolTask| self.against.is_none() || task.kind.is_some();
        let tasks: Vec<_> = suite.tasks.iter().filter(is_due).collect();
        if tasks.is_empty() {
            return Err(suite.no_task(if self.against.is_some() {
                "task with a `kind`"
            } else {
                "task"
            }));
        }
        let mut request = Request {
            variants: self.against.iter().chain(&self.variant).cloned().collect(),
            trials: self.request.trials.or(Some(NonZeroU32::MIN)),
            ..self.request.clone()
        };
        request.limits.stop_after_infra = 0;
        let scripted = |name: &str, key: &str, driver| {
            Ok::<_, Error>(Pairing { variant: suite.variant(name)?, key: key.into(), driver })
        };
        let pairings = if self.against.is_none() {
            let name = self.variant.as_deref().unwrap_or(BASE);
            vec![scripted(name, IDLE, Driver::Idle)?, scripted(name, REFERENCE, Driver::Reference)?]
        } else if request.drivers.is_empty() {
            let pairings =
                request.variants.iter().map(|it| scripted(it, REFERENCE, Driver::Reference));
            let pairings = pairings.collect::<Result<Vec<_>>>()?;
            if let Some(unmet) = pairings.iter().find(|it| it.variant.is_only_read()) {
                let name = &unmet.variant.name;
                return Err(Error::usage(format!(
                    "`{name}` only changes what an agent reads, and a reference reads nothing"
                ))
                .help("pass `--driver`"));
            }
            pairings
        } else {
            request.pairings(suite)?
        };
        let mut planned = request.assemble(suite, &tasks, pairings, store)?;
        // A run gives guards four trials, to measure breakage. A validation wants only `-k`.
        let dataset = &planned.plan.dataset;
        let cases = dataset.cases().map(|case| Case { kind: None, ..case });
        planned.plan.dataset = Dataset::new(&dataset.reference().name, cases)?.into();
        Ok(planned)
    }

    /// What the finished `arms` of its plan show, by task.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn steps(
        &self,
        suite: &Suite,
        arms: &[Experiment],
        store: &Store,
    ) -> Result<Vec<ValidationStep>> {
        let mut steps = Vec::new();
        for arm in arms {
            let (label, mut by_task) = (ArmLabel::of(arm)?, BTreeMap::<_, Vec<_>>::new());
            each_trial(store, arm, &mut |trial| {
                by_task.entry(trial.task.clone()).or_default().push(trial);
                Ok(())
            })?;
            let step = match &self.against {
                None if label.driver == IDLE => StepKind::Setup,
                None => StepKind::Reference,
                Some(old) if *old == label.variant => StepKind::Old,
                Some(_) => StepKind::New,
            };
            for (task, trials) in by_task.iter().filter_map(|(id, it)| Some((suite.task(id)?, it)))
            {
                let blank = |step| ValidationStep {
                    target: suite.name.clone(),
                    task: task.id.clone(),
                    kind: task.kind,
                    step,
                    arm: label.name(),
                    holds: None,
                    message: String::new(),
                    trials: trials.iter().map(|trial| trial.outcome).collect(),
                    output: Vec::new(),
                };
                steps.push(blank(step).judged(task, suite, &label, trials));
                let ran = trials.iter().find(|it| step == StepKind::Setup && it.fault.is_none());
                steps.extend(ran.map(|trial| {
                    match &trial.record.findings.leak {
                        Some(answer) => blank(StepKind::Leak)
                            .saying(Some(false), format!("the instruction gives away `{answer}`")),
                        None => blank(StepKind::Leak).saying(Some(true), "no answer is given away"),
                    }
                }));
            }
        }
        steps.sort_by(|a, b| (&a.task, a.step).cmp(&(&b.task, b.step)));
        Ok(steps)
    }
}

impl ValidationStep {
    fn saying(self, holds: Option<bool>, message: impl Into<String>) -> Self {
        Self { holds, message: message.into(), ..self }
    }

    fn judged(
        self,
        task: &ToolTask,
        suite: &Suite,
        label: &ArmLabel,
        trials: &[StoredTrial],
    ) -> Self {
        let (variant, is_plain) = (&label.variant, self.step <= StepKind::Reference);
        let is_scripted = [IDLE, REFERENCE].contains(&label.driver.as_str());
        let cannot = |cause: &str| format!("couldn't run on {variant}: {cause}");
        let known: Vec<_> = trials.iter().filter(|it| it.outcome.passed().is_some()).collect();
        let Some(first) = known.first() else {
            let fault = trials.iter().find_map(|trial| trial.fault.as_ref());
            let cause = fault.map(|fault| format!("infra: {}: {fault}", fault.kind));
            let cause = cause.or_else(|| trials.iter().find_map(|trial| trial.reason.clone()));
            return self.saying(Some(false), cannot(&cause.unwrap_or_default()));
        };
        let should_pass = match self.step {
            StepKind::Old => task.kind != Some(CaseKind::Bad),
            step => step != StepKind::Setup,
        };
        let wrong: Vec<_> =
            known.iter().filter(|it| it.outcome.passed() != Some(should_pass)).collect();
        let is_partial = is_scripted && first.record.findings.checks.len() < task.checks.len();
        let lacks = match () {
            () if !is_scripted => None,
            () if self.step != StepKind::Setup && task.reference.is_empty() => {
                Some("it has no `reference`")
            }
            () if !is_plain && !suite.reference_is_tapped(task) => {
                Some("its `reference` calls no tool")
            }
            () if is_partial && !should_pass && !wrong.is_empty() => {
                Some("it rests on a judge or on calls")
            }
            () => None,
        };
        let when = match self.step {
            StepKind::Setup => "after the setup alone".into(),
            StepKind::Reference => "after the reference".into(),
            _ if known.len() == 1 => format!("on {variant}"),
            _ => {
                let count = if wrong.is_empty() { known.len() } else { wrong.len() };
                format!("on {variant} in {count} of {}", counted(known.len(), "trial"))
            }
        };
        match (lacks, wrong.first()) {
            (Some(lack), _) if is_plain => self.saying(None, format!("not tested: {lack}")),
            (Some(lack), _) => {
                self.saying(Some(false), cannot(&format!("{lack}; pass `--driver`")))
            }
            (None, None) => self.saying(
                Some(true),
                format!("{} {when}", if should_pass { "passes" } else { "fails" }),
            ),
            (None, Some(trial)) => {
                let findings = &trial.record.findings;
                let mut checks = findings.crash.iter().chain(&findings.checks);
                let shown = checks.find(|it| it.pass != Some(should_pass) && !it.output.is_empty());
                let reason = trial.reason.as_deref().unwrap_or_default();
                let message = match (self.step, task.kind) {
                    (StepKind::Setup, _) => format!("passes {when}, so doing nothing solves it"),
                    _ if !should_pass => {
                        format!("passes {when}, so it does not reproduce the fault")
                    }
                    (StepKind::New, Some(CaseKind::Control)) => {
                        format!("overcorrection: fails {when}: {reason}")
                    }
                    _ => format!("fails {when}: {reason}"),
                };
                let output = shown.map(|check| check.output.clone()).unwrap_or_default();
                Self { output, ..self.saying(Some(false), message) }
            }
        }
    }
}
