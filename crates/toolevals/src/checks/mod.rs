//! Checks: what a trial must leave behind, say and do.
//!
//! All but the model judges run while the sandbox still exists, and the trial stores what they
//! found. The runner's graders then read that, and ask the judges.

mod calls;
mod graders;
mod state;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_exec::{Command, Finished};
use trialgate_experiments::run::Document;
use trialgate_graders::{GraderSpec, Setup, Subject};
use trialgate_mcp::TapRecord;
use trialgate_records::{
    Case, Error, Fault, FaultKind, Grade, GraderError, Meter, Result, last_lines,
};
use trialgate_redact::excerpt;

use crate::ToolTask;
use crate::stage::{Stage, never_ran, of_command};
use crate::suite::{Files, Scope};
pub(crate) use graders::{Checks, JUDGE, Judges};
use state::Assertion;

const DEFAULT_TIMEOUT_MS: u64 = 60_000;
const OUTPUT_LINES: usize = 12;
const LINE_CHARS: usize = 400;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Check {
    pub name: String,
    pub rule: Rule,
}

/// A grader's spec is kept as it was written, as each trial fills it in anew.
#[derive(Clone, Debug, Serialize)]
pub(crate) enum Rule {
    Command(Script),
    State(Vec<Assertion>),
    Calls(Value),
    Reply(Value),
    Judge(Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Script {
    run: String,
    timeout_ms: Option<u64>,
    #[serde(default)]
    hidden_files: Files,
}

/// What one check found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checked {
    /// The check's `name`, or else its kind.
    pub name: String,
    /// Whether it passed; `None` if it could not tell.
    pub pass: Option<bool>,
    /// Why not.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The last 12 lines of what it ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
}

/// What a trial gives its checks to look at.
pub(crate) struct Evidence<'a> {
    pub stage: &'a Stage,
    pub task: &'a ToolTask,
    pub reply: &'a str,
    /// Its events, as JSON.
    pub trace: &'a str,
    pub tap: &'a [TapRecord],
}

type Verdict = Result<Grade, GraderError>;

impl Checked {
    pub(crate) fn new(name: &str, verdict: Verdict, output: &str) -> Self {
        let (pass, reason) = match verdict {
            Ok(grade) => (Some(grade.pass), grade.reason),
            Err(GraderError(cause)) => (None, cause),
        };
        let last = last_lines(output.trim_end(), OUTPUT_LINES);
        let output = last.map(|line| excerpt(line, LINE_CHARS).into()).collect();
        Self { name: name.into(), pass, reason, output }
    }
}

impl Check {
    pub fn read(mut document: Document, task: &ToolTask) -> Result<Self> {
        let whole = document.clone();
        let kind = document.take("kind").map(|kind| kind.parse::<String>()).transpose()?;
        let kind = kind.ok_or_else(|| whole.error("the check has no `kind`").help("add one"))?;
        let name = document.take("name").map(|name| name.parse()).transpose()?;
        let blame = |error| whole.blame(&["kind"], error);
        let rule = match &*kind {
            // The code grader of this name has `command` where this has `run`.
            "command" if document.get("command").is_none() => {
                let script: Script = document.parse()?;
                script.hidden_files.check(&task.fixtures()).map_err(blame)?;
                Rule::Command(script)
            }
            "state" => Rule::State(Assertion::read_all(&document)?),
            _ => {
                let spec: GraderSpec = whole.parse()?;
                if spec.needs_expected() {
                    let error = Error::spec(format!("this `{kind}` check has no answer"));
                    return Err(blame(error.help("give it a `value` (`equals` for `json-path`)")));
                }
                if spec.is_judge() {
                    Rule::Judge(whole.value.clone())
                } else {
                    check_spec(&whole.value, task).map_err(blame)?;
                    let rule = if kind == "calls" { Rule::Calls } else { Rule::Reply };
                    rule(whole.value.clone())
                }
            }
        };
        Ok(Self { name: name.unwrap_or(kind), rule })
    }

    pub fn hidden_files(&self) -> Option<&Files> {
        if let Rule::Command(script) = &self.rule { Some(&script.hidden_files) } else { None }
    }

    pub fn judge(&self) -> Option<&Value> {
        if let Rule::Judge(spec) = &self.rule { Some(spec) } else { None }
    }

    /// What it finds; `None` for a judge. A fault leaves the trial unknown.
    pub async fn run(&self, evidence: &Evidence<'_>) -> Result<Option<Checked>, Fault> {
        let Evidence { stage, task, reply, trace, tap } = *evidence;
        let filled = |spec| stage.scope.filled(spec).map_err(never_ran);
        let (verdict, output) = match &self.rule {
            Rule::Judge(_) => return Ok(None),
            Rule::Command(script) => match script.hidden_files.copy(&stage.scope) {
                // Only what the agent left in the way can make this fail.
                Err(error) => (Ok(Grade::fail(error.message)), String::new()),
                Ok(()) => {
                    let (grade, ran) = run(stage, &script.run, script.timeout_ms).await?;
                    (Ok(grade), ran.stdout + &ran.stderr)
                }
            },
            Rule::State(assertions) => Assertion::test_all(assertions, stage).await?,
            Rule::Calls(spec) => {
                let (spec, calls) = calls::as_trace(filled(spec)?, tap, stage.target.cli());
                (grade(spec, &task.folder, "", "", Some(&calls)).await, String::new())
            }
            Rule::Reply(spec) => {
                let verdict =
                    grade(filled(spec)?, &task.folder, &task.instruction, reply, Some(trace));
                (verdict.await, reply.into())
            }
        };
        Ok(Some(Checked::new(&self.name, verdict, &output)))
    }
}

fn parsed(spec: Value) -> Result<GraderSpec> {
    serde_json::from_value(spec).map_err(Error::spec)
}

/// Builds a code grader now, so that a bad pattern is found before anything is spent.
fn check_spec(spec: &Value, task: &ToolTask) -> Result<()> {
    if Scope::varies(&spec.to_string()) {
        return Ok(());
    }
    let scope = Scope { fixtures: task.fixtures(), ..Scope::default() };
    let setup = Setup { folder: task.folder.clone(), ..Setup::default() };
    parsed(scope.filled(spec)?)?.build(&setup).map(drop)
}

/// What the code grader `spec` makes of `output`.
async fn grade(
    spec: Value,
    folder: &Path,
    input: &str,
    output: &str,
    trace: Option<&str>,
) -> Verdict {
    let setup = Setup { folder: folder.into(), ..Setup::default() };
    let grader = parsed(spec).and_then(|spec| spec.build(&setup));
    let grader = grader.map_err(|error| GraderError(error.message))?;
    let (case, meter) = (Case::new("", input), Meter::default());
    grader.grade(Subject { case: &case, output, trace, meter: &meter }).await
}

/// Runs a check's shell line, which passes if it exits 0.
async fn run(stage: &Stage, line: &str, limit_ms: Option<u64>) -> Result<(Grade, Finished), Fault> {
    let limit_ms = Some(limit_ms.unwrap_or(DEFAULT_TIMEOUT_MS)).filter(|&ms| ms > 0);
    let command = Command { timeout: limit_ms.map(Duration::from_millis), ..stage.shell(line)? };
    let (fault, finished) = match command.run(b"").await {
        Ok(finished) => (finished.fault(), finished),
        Err(fault) => (Some(fault), Finished::default()),
    };
    match fault {
        None => Ok((Grade::pass(), finished)),
        Some(fault) if fault.kind == FaultKind::Network => Err(of_command("check", line, fault)),
        Some(fault) => Ok((Grade::fail(fault.message), finished)),
    }
}
