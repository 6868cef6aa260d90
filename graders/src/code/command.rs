use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trialgate_exec::{Command, Finished, Program, files_run};
use trialgate_records::{Error, Grade, Result};

use super::{Check, Halt, Rule, Sample, quote, require_share};
use crate::json;

/// A program that grades.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct External {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default = "default_timeout_ms")]
    timeout_ms: u64,
    #[serde(default = "default_pass_threshold")]
    pass_threshold: f64,
}

fn default_timeout_ms() -> u64 {
    60_000
}

fn default_pass_threshold() -> f64 {
    0.5
}

impl External {
    fn cwd(&self, folder: &Path) -> PathBuf {
        self.cwd.as_ref().map_or_else(|| folder.to_owned(), |cwd| folder.join(cwd))
    }

    fn command(&self, folder: &Path) -> Command {
        Command {
            program: Program::Direct { program: self.command.clone(), args: self.args.clone() },
            cwd: Some(self.cwd(folder)),
            env: self.env(),
            inherit_env: true,
            timeout: (self.timeout_ms > 0).then(|| Duration::from_millis(self.timeout_ms)),
        }
    }

    /// The script that a well-known interpreter is told to run.
    fn script(&self) -> Option<&str> {
        let program = Path::new(&self.command).file_stem()?.to_str()?;
        let interprets = matches!(program, "python" | "python3" | "node" | "bash" | "sh" | "ruby");
        let first = self.args.first()?;
        (interprets && !first.starts_with('-') && first.contains('.')).then_some(first)
    }
}

impl Rule for External {
    fn compile(&self, folder: &Path) -> Result<Box<dyn Check>> {
        require_share("pass_threshold", self.pass_threshold)?;
        let command = self.command(folder);
        command.check().map_err(|fault| {
            Error::spec(fault)
                .help("`command` is one program, with no shell; its arguments go in `args`")
        })?;
        let script = self.script().map(|script| self.cwd(folder).join(script));
        if let Some(script) = script.filter(|script| !script.exists()) {
            return Err(Error::spec(format!("there is no script {}", script.display()))
                .help("paths start from the spec's folder, or from `cwd`"));
        }
        Ok(Box::new(Runner { command, pass_threshold: self.pass_threshold }))
    }

    fn files(&self, folder: &Path) -> Vec<PathBuf> {
        files_run(&self.command(folder))
    }

    fn env(&self) -> Vec<(String, String)> {
        self.env.clone().into_iter().collect()
    }
}

struct Runner {
    command: Command,
    pass_threshold: f64,
}

/// What the program reads on stdin.
#[derive(Serialize)]
struct Context<'a> {
    input: &'a Value,
    output: &'a str,
    expected: Option<&'a Value>,
    metadata: &'a Map<String, Value>,
    case_id: &'a str,
    trace: Option<Value>,
}

/// What the program may print.
#[derive(Default, Deserialize)]
struct Verdict {
    pass: Option<bool>,
    score: Option<f64>,
    reason: Option<String>,
}

#[async_trait]
impl Check for Runner {
    async fn check(&self, sample: Sample<'_>) -> Result<Grade, Halt> {
        let case = sample.subject.case;
        let context = Context {
            input: &case.input,
            output: sample.text,
            expected: case.expected.as_ref(),
            metadata: &case.metadata,
            case_id: &case.id,
            trace: sample
                .subject
                .trace
                .map(|it| serde_json::from_str(it).unwrap_or_else(|_| it.into())),
        };
        let stdin = serde_json::to_vec(&context).map_err(|it| Halt::Ungraded(it.to_string()))?;
        let finished = self.command.run(&stdin).await.map_err(|it| Halt::Ungraded(it.message))?;
        match finished.fault() {
            None => Ok(self.grade(read_verdict(&finished.stdout)?.unwrap_or_default())),
            Some(fault) if finished.code == Some(1) && !finished.raised() => {
                Ok(refusal(&finished, fault.message))
            }
            Some(fault) => Err(Halt::Ungraded(format!("the grader crashed: {fault}"))),
        }
    }
}

impl Runner {
    fn grade(&self, verdict: Verdict) -> Grade {
        let score = verdict.score.map(|score| score.clamp(0.0, 1.0));
        let reached = score.is_none_or(|score| score >= self.pass_threshold);
        let pass = verdict.pass.unwrap_or(reached);
        let reason = verdict.reason.unwrap_or_else(|| match score {
            _ if pass => String::new(),
            Some(score) if !reached => format!("score {score} is under {}", self.pass_threshold),
            _ => "the grader said no".to_owned(),
        });
        Grade { pass, score: score.unwrap_or(f64::from(pass)), reason }
    }
}

/// The fail that exit 1 means, with whatever explanation the program printed.
fn refusal(finished: &Finished, ending: String) -> Grade {
    let verdict = read_verdict(&finished.stdout).ok().flatten().unwrap_or_default();
    let printed = finished.stdout.trim().lines().next_back().filter(|_| finished.stderr.is_empty());
    Grade {
        pass: false,
        score: verdict.score.map_or(0.0, |score| score.clamp(0.0, 1.0)),
        reason: verdict.reason.or(printed.map(str::to_owned)).unwrap_or(ending),
    }
}

/// The grade on the last line of stdout, or else in its last JSON object. A garbled grade is an
/// error, because no grade at all would mean a pass.
fn read_verdict(stdout: &str) -> Result<Option<Verdict>, Halt> {
    let stdout = stdout.trim();
    let last = stdout.lines().next_back().unwrap_or_default().trim();
    let garbled = |text: &str| {
        Halt::Ungraded(format!(
            "cannot read the grade {}; print true, false, a number or JSON with `pass` or `score`",
            quote(text)
        ))
    };
    let said = |pass| Ok(Some(Verdict { pass: Some(pass), ..Verdict::default() }));
    match (last.to_ascii_lowercase().as_str(), last.parse::<f64>()) {
        ("true" | "pass", _) => return said(true),
        ("false" | "fail", _) => return said(false),
        ("none" | "null" | "undefined", _) => return Err(garbled(last)),
        (_, Ok(score)) if score.is_nan() => return Err(garbled(last)),
        (_, Ok(score)) => return Ok(Some(Verdict { score: Some(score), ..Verdict::default() })),
        _ => {}
    }
    let starts = stdout.rmatch_indices('{').map(|(at, _)| at);
    for text in starts.filter(|&at| at == 0 || stdout[..at].ends_with('\n')).map(|at| &stdout[at..])
    {
        let object = json::read_start(text);
        match object.as_ref().map(Verdict::deserialize) {
            Some(Ok(it)) if it.pass.is_some() || it.score.is_some() => return Ok(Some(it)),
            _ if looks_like_a_grade(object.as_ref(), text) => return Err(garbled(text)),
            _ => {}
        }
    }
    Ok(None)
}

/// Tells `{"passed": false}` and Python's `{'pass': False}` from a line of a JSON log.
fn looks_like_a_grade(object: Option<&Value>, text: &str) -> bool {
    const KEYS: [&str; 7] = ["pass", "score", "passed", "success", "correct", "verdict", "grade"];
    match object {
        Some(object) => KEYS.iter().any(|key| object.get(key).is_some()),
        None => text.split(|c: char| !c.is_alphabetic()).any(|word| KEYS.contains(&word)),
    }
}
