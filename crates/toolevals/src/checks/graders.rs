//! The runner's graders for a tool eval.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use trialgate_graders::{Grader, Setup, Subject};
use trialgate_records::{Digest, Grade, GraderError, JUDGE_VERSION_PREFIX, Result};

use super::{Check, Checked, Verdict, parsed};
use crate::suite::Scope;
use crate::{Findings, Suite, ToolTask};

/// The name of [`Judges`].
pub(crate) const JUDGE: &str = "judge";

fn findings(subject: Subject<'_>) -> Result<Findings, GraderError> {
    #[derive(Deserialize)]
    struct Stored {
        findings: Findings,
    }
    let stored = serde_json::from_str::<Stored>(subject.trace.unwrap_or_default());
    Ok(stored.map_err(|cause| GraderError(format!("not a tool eval's trial: {cause}")))?.findings)
}

/// Fails at the first failure, and scores the share of `checks` that passed.
fn verdict(checks: &[Checked], objection: Option<String>) -> Verdict {
    let first = |pass| checks.iter().find(|check| check.pass == pass);
    let say = |check: &Checked| format!("{}: {}", check.name, check.reason);
    let passed = checks.iter().filter(|check| check.pass == Some(true)).count();
    let score = if checks.is_empty() { 1.0 } else { passed as f64 / checks.len() as f64 };
    match (objection.or(first(Some(false)).map(say)), first(None)) {
        (Some(reason), _) => Ok(Grade { pass: false, score, reason }),
        (None, Some(undecided)) => Err(GraderError(say(undecided))),
        (None, None) => Ok(Grade::pass()),
    }
}

/// Passes a trial that kept its budget and passed the checks that ran in its sandbox.
pub(crate) struct Checks;

#[async_trait]
impl Grader for Checks {
    fn name(&self) -> &str {
        "checks"
    }

    async fn grade(&self, subject: Subject<'_>) -> Verdict {
        let Findings { checks, budget_exceeded, crash, .. } = findings(subject)?;
        let overspent = budget_exceeded.map(|limit| format!("budget_exceeded: {limit}"));
        verdict(&checks, overspent.or(crash.map(|crash| crash.reason)))
    }
}

/// Asks each task's model judges. It passes a task that has none.
pub(crate) struct Judges {
    suite: Arc<Suite>,
    setup: Setup,
    version: String,
    secrets: Vec<String>,
}

impl Judges {
    /// `None` if none of `tasks` has a judge. Each is built once now, to find a missing key early.
    pub fn of(suite: &Arc<Suite>, tasks: &[&ToolTask], setup: Setup) -> Result<Option<Self>> {
        let (mut versions, mut secrets) = (Vec::new(), Vec::new());
        for task in tasks {
            for spec in task.checks.iter().filter_map(Check::judge) {
                let judge = parsed(spec.clone()).and_then(|spec| spec.build(&setup));
                let judge = judge.map_err(|error| error.at(format!("task `{}`", task.id)))?;
                versions.push(judge.version().to_owned());
                secrets.extend(judge.secrets());
            }
        }
        versions.sort();
        versions.dedup();
        let version = match &versions[..] {
            [] => return Ok(None),
            // One judge keeps its own version, and so any calibration that it has.
            [only] => only.clone(),
            all => {
                JUDGE_VERSION_PREFIX.to_owned()
                    + &all.iter().fold(Digest::default(), Digest::add_bytes).hex()
            }
        };
        Ok(Some(Self { suite: suite.clone(), setup, version, secrets }))
    }

    async fn ask(&self, spec: &Value, scope: &Scope, subject: Subject<'_>) -> Verdict {
        let judge = scope.filled(spec).and_then(parsed).and_then(|spec| spec.build(&self.setup));
        // A task's `expected` is a hash, which must not be shown to a judge as the answer.
        let case = &trialgate_records::Case { expected: None, ..subject.case.clone() };
        judge.map_err(|error| GraderError(error.message))?.grade(Subject { case, ..subject }).await
    }
}

#[async_trait]
impl Grader for Judges {
    fn name(&self) -> &str {
        JUDGE
    }

    fn version(&self) -> &str {
        &self.version
    }

    fn secrets(&self) -> Vec<String> {
        self.secrets.clone()
    }

    async fn grade(&self, subject: Subject<'_>) -> Verdict {
        let scope = Scope { answers: findings(subject)?.answers, ..Scope::default() };
        let mut checked = Vec::new();
        for check in self.suite.task(&subject.case.id).into_iter().flat_map(|task| &task.checks) {
            if let Some(spec) = check.judge() {
                checked.push(Checked::new(&check.name, self.ask(spec, &scope, subject).await, ""));
            }
        }
        verdict(&checked, None)
    }
}
