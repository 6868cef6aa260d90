//! Tasks: the thing under test.

mod command;
mod envelope;
mod http;
mod model;
mod template;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value};
use trialgate_providers::Prices;
use trialgate_records::{Case, Fault, Result, Usage, text_of};

use super::secrets::{Secrets, expand};
use super::{Document, LlmOptions, Revision, Taping};

const DEFAULT_TIMEOUT_MS: u64 = 600_000;

/// What a task is told about a trial. The expected answer is not part of it.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The case's id.
    pub case_id: &'a str,
    /// The case's input.
    pub input: &'a Value,
    /// The case's metadata.
    pub metadata: &'a Map<String, Value>,
    /// Which repeat of the case this is, from 0.
    pub trial: u32,
    /// The id of the run.
    pub run_id: &'a str,
    /// The earlier attempts, in a run of sequential ones.
    pub revision: Option<Revision<'a>>,
    /// Where model calls go, in a run that records them.
    pub taping: Option<Taping<'a>>,
}

impl<'a> Call<'a> {
    pub(super) fn new(case: &'a Case, trial: u32, run_id: &'a str) -> Self {
        Self {
            case_id: &case.id,
            input: &case.input,
            metadata: &case.metadata,
            trial,
            run_id,
            revision: None,
            taping: None,
        }
    }
}

/// What a task answered.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// What the graders see.
    pub output: String,
    /// The steps it took.
    pub trace: Option<Value>,
    /// The tokens it used.
    pub usage: Option<Usage>,
    /// What it cost, if that is known.
    pub cost_usd: Option<f64>,
    /// What else it measured, by the names in [`Plan::metrics`](super::Plan::metrics).
    pub metrics: BTreeMap<String, f64>,
}

impl From<String> for Answer {
    fn from(output: String) -> Self {
        Self { output, ..Self::default() }
    }
}

/// The thing under test. The runner times it, retries it and grades its answers.
///
/// An async closure from the input to an answer is a task too.
#[async_trait]
pub trait Task: Send + Sync {
    /// Makes one attempt. The future is dropped if it runs out of time.
    ///
    /// # Errors
    ///
    /// If there is no answer. The kind of fault decides whether that is a fail or is retried.
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault>;

    /// How long an attempt may take.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Checks, before anything is spent, that it can be called on each of `cases`.
    ///
    /// # Errors
    ///
    /// If a case lacks something that it needs.
    fn check(&self, _cases: &mut dyn Iterator<Item = Case>) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl<F, Attempt, Output> Task for F
where
    F: Fn(Value) -> Attempt + Send + Sync,
    Attempt: Future<Output = Result<Output, Fault>> + Send,
    Output: Into<Answer>,
{
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        self(call.input.clone()).await.map(Into::into)
    }
}

/// A built-in task, with what the runner must know about it.
pub(super) struct Built {
    pub task: Arc<dyn Task>,
    /// The scripts that it runs, each with a name that is the same on every machine.
    pub files: Vec<(String, PathBuf)>,
    pub secrets: Secrets,
    pub note: Option<String>,
    pub cwd: Option<PathBuf>,
}

impl Built {
    fn new(task: impl Task + 'static, secrets: Secrets) -> Self {
        Self { task: Arc::new(task), files: Vec::new(), secrets, note: None, cwd: None }
    }
}

/// What a task must know about the run that it is for.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub prices: &'a Prices,
    pub llm: &'a LlmOptions,
    pub is_sequential: bool,
}

pub(super) fn build(document: &Document, setting: Setting<'_>) -> Result<Built> {
    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Kind {
        Command,
        Http,
        Model,
    }
    let mut fields = document.clone();
    let kind = fields.take("kind");
    let kind = kind.ok_or_else(|| {
        document.error("the task has no `kind`").help("set it to `command`, `http` or `model`")
    })?;
    match kind.parse()? {
        Kind::Command | Kind::Http if setting.is_sequential && fields.value["envelope"] != true => {
            Err(document
                .error("`--seq` has no way to give this task its feedback")
                .help("set `envelope = true`, and read `history`"))
        }
        Kind::Http if setting.llm.is_on() => Err(document
            .error("the model calls behind an `http` task cannot be recorded")
            .help("record a `command` or `model` task")),
        Kind::Command => command::build(&fields, setting.llm),
        Kind::Http => http::build(&fields),
        Kind::Model => model::build(fields, setting),
    }
}

/// `file` with its path from `folder`.
pub(super) fn named(file: PathBuf, folder: &Path) -> (String, PathBuf) {
    let name = file.strip_prefix(folder).ok().or(file.file_name().map(Path::new)).unwrap_or(&file);
    (name.display().to_string(), file)
}

/// `timeout_ms = 0` means none.
fn timeout(ms: Option<u64>) -> Option<Duration> {
    Some(ms.unwrap_or(DEFAULT_TIMEOUT_MS)).filter(|&ms| ms > 0).map(Duration::from_millis)
}

/// The variables or headers under `key`, with `${NAME}` filled in.
fn expanded(
    table: &BTreeMap<String, Value>,
    key: &str,
    document: &Document,
    secrets: &mut Secrets,
) -> Result<Vec<(String, String)>> {
    let entry = |(name, value): (&String, &Value)| {
        let value = expand(&text_of(value)).map_err(|error| document.blame(&[key, name], error))?;
        secrets.note(name, &value);
        Ok((name.clone(), value))
    };
    table.iter().map(entry).collect()
}
