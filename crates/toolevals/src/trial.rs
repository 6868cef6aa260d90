//! One trial: set the stage, drive, read the tap, and check.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use regex::RegexSet;
use serde_json::{Value, json};
use trialgate_agents::setup_fault;
use trialgate_experiments::run::{Answer, Call, Task};
use trialgate_mcp::{Class, Client, Host, Outcome, Tap, TapRecord};
use trialgate_records::{Fault, FaultKind};
use trialgate_redact::Redactor;

use crate::checks::{Check, Evidence, Rule};
use crate::driver::{Driven, Driver, Job};
use crate::metrics::Measures;
use crate::stage::{Stage, never_ran};
use crate::suite::{Budget, Interface, Target, Variant};
use crate::{ArmLabel, BudgetLimit, Findings, Suite, Surface, ToolTask, TrialRecord, leak, tap};

/// An arm, as the runner's task.
pub(crate) struct Trials {
    pub label: ArmLabel,
    pub suite: Arc<Suite>,
    pub variant: Variant,
    /// The suite's, as the variant changes it.
    pub target: Target,
    pub driver: Driver,
    pub usage_patterns: RegexSet,
    pub redactor: Arc<Redactor>,
    pub surface: OnceLock<Surface>,
    pub keep: bool,
}

#[async_trait]
impl Task for Trials {
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        let task = self.suite.task(call.case_id).ok_or_else(|| setup_fault("no such task"))?;
        let id = format!("{}/{}/{}/{}", call.run_id, self.label.name(), task.id, call.trial);
        let stage = Stage::set(&self.suite, &self.target, Some(task), self.keep).await?;
        let instruction = self.instruction(task, &stage).await?;
        let driven = self.drive(&id, &instruction, task, &stage).await?;
        let tap = self.tapped(&stage)?;

        let (suite, target) = (&self.suite, &self.target);
        let real_tap = (!self.driver.simulates_shell()).then_some(&tap[..]);
        let prices = &suite.project.prices;
        let metrics = Measures { driven: &driven, tap: real_tap, target, task, prices }.metrics();
        let trace = json!(driven.events).to_string();
        let evidence =
            Evidence { stage: &stage, task, reply: &driven.reply, trace: &trace, tap: &tap };
        let mut findings = self.check(&evidence).await?;
        findings.budget_exceeded = driven.exceeded.or_else(|| exceeded(task.budget, &driven));
        let has_failed = findings.checks.iter().any(|check| check.pass == Some(false));
        if let Some(outage) = unreachable_backend(&tap).filter(|_| has_failed) {
            return Err(outage);
        }
        let Driven { reply, events, usage, cost_usd, crash, .. } = driven;
        let record = TrialRecord {
            findings: Findings { crash, ..findings },
            surface: self.surface.get().copied(),
            sandbox: self.keep.then(|| stage.sandbox.root().into()),
            events,
            // The checks had the arguments whole.
            tap: tap.into_iter().map(TapRecord::shortened).collect(),
        };
        Ok(Answer { output: reply, trace: Some(json!(record)), usage, cost_usd, metrics })
    }
}

impl Trials {
    pub fn tap(&self, stage: &Stage) -> Tap {
        let doc_tools = match &self.target.interface {
            Interface::Mcp(mcp) => mcp.doc_tools.clone(),
            Interface::Cli(_) => Vec::new(),
        };
        let (redactor, rewrite) = (self.redactor.clone(), self.variant.rewrite());
        Tap { log: stage.log(), redactor, rewrite, doc_tools }
    }

    /// The task's instruction, after any prompt of the server's. That is fetched past the tap, as
    /// the agent did not ask for it.
    async fn instruction(&self, task: &ToolTask, stage: &Stage) -> Result<String, Fault> {
        let own = stage.scope.text(&task.instruction).map_err(never_ran)?;
        let Some((prompt, server)) = task.mcp.prompt.as_ref().zip(stage.server()) else {
            return Ok(own);
        };
        let fill = |(name, value): (&String, &String)| Ok((name.clone(), stage.scope.text(value)?));
        let arguments = prompt.arguments.iter().map(fill).collect::<Result<Value, _>>();
        let client = Client::connect(&server, None, Host::default()).await?;
        let fetch = client.prompt(&prompt.name, arguments.map_err(never_ran)?);
        let failed = |cause: &str| setup_fault(format!("the prompt `{}`: {cause}", prompt.name));
        let outcome = tokio::time::timeout(task.budget.wall(), fetch).await;
        client.close().await?;
        match outcome.map_err(|_| failed("no answer"))? {
            Outcome::Result(text) => Ok(format!("{text}\n\n{own}")),
            other => Err(failed(&other.text())),
        }
    }

    async fn drive(
        &self,
        id: &str,
        instruction: &str,
        task: &ToolTask,
        stage: &Stage,
    ) -> Result<Driven, Fault> {
        let Self { suite, variant, .. } = self;
        variant.bundle.iter().try_for_each(|it| it.apply(&stage.sandbox)).map_err(never_ran)?;
        stage.wire(true)?;
        let hidden = stage.sandbox.stow_hidden()?;
        let job = Job { id, instruction, task, suite, variant, stage, tap: self.tap(stage) };
        let driven = self.driver.drive(&job).await;
        stage.sandbox.restore_hidden(hidden)?;
        // An agent that removed its own folder has failed, and is not an outage.
        _ = std::fs::create_dir(stage.sandbox.work());
        stage.wire(false).and(driven)
    }

    fn tapped(&self, stage: &Stage) -> Result<Vec<TapRecord>, Fault> {
        let log = stage.log();
        if let Some(cli) = self.target.cli() {
            for record in tap::take_calls(cli, &self.usage_patterns, &stage.sandbox) {
                log.append(record, &self.redactor).map_err(never_ran)?;
            }
        }
        log.read().map_err(never_ran)
    }

    async fn check(&self, evidence: &Evidence<'_>) -> Result<Findings, Fault> {
        let (task, scope) = (evidence.task, &evidence.stage.scope);
        let is_scripted = matches!(self.driver, Driver::Reference | Driver::Idle);
        let mut findings = Findings::default();
        for check in &task.checks {
            let skips_calls = is_scripted && !self.suite.reference_is_tapped(task);
            if !(skips_calls && matches!(check.rule, Rule::Calls(_))) {
                findings.checks.extend(check.run(evidence).await?);
            }
        }
        for judge in task.checks.iter().filter_map(Check::judge) {
            findings.judges += 1;
            if judge.to_string().contains("${answers.") {
                findings.answers = scope.answers.clone();
            }
        }
        findings.leak = is_scripted.then(|| leak::find(task, scope)).flatten();
        Ok(findings)
    }
}

/// The first limit that the whole trace is over, whatever the driver enforced.
fn exceeded(budget: Budget, driven: &Driven) -> Option<BudgetLimit> {
    let over =
        |most: Option<std::num::NonZeroU64>, used: u64| most.is_some_and(|it| used > it.get());
    let limits = [
        (BudgetLimit::Turns, over(budget.turns, driven.turns().count() as u64)),
        (BudgetLimit::Tokens, over(budget.tokens, driven.usage.map_or(0, |it| it.tokens()))),
        (BudgetLimit::Wall, driven.wall > budget.wall()),
        (
            BudgetLimit::Cost,
            budget.cost_usd.zip(driven.cost_usd).is_some_and(|(most, it)| it > most),
        ),
    ];
    limits.into_iter().find_map(|(limit, is_over)| is_over.then_some(limit))
}

/// The outage behind a trial in which no call worked, and the last could not connect.
fn unreachable_backend(tap: &[TapRecord]) -> Option<Fault> {
    if tap.iter().any(|record| record.class == Class::Ok) {
        return None;
    }
    let error = tap.iter().rfind(|record| record.class == Class::Failed)?.error.as_deref()?;
    let line = error.lines().find(|line| FaultKind::of_outage(line) == Some(FaultKind::Network))?;
    Some(Fault::new(FaultKind::Network, format!("the target could not connect: {line}")))
}
