//! A task: what to ask, what to prepare, and how to tell that it was done.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use trialgate_experiments::run::Document;
use trialgate_mcp::Elicitation;
use trialgate_records::{Case, CaseKind, Digest, Error, Result, Split, named_enum};

use super::files::files_under;
use super::{Files, Suite};
use crate::checks::Check;

const DEFAULT_WALL: Duration = Duration::from_secs(600);

named_enum! {
    /// Whether a tool's author may learn from a task's trials.
    #[derive(Default)]
    pub enum TaskSplit {
        /// To improve the tool on.
        #[default]
        Dev = "dev",
        /// To confirm a gain on. Its traces are never exported.
        Heldout = "heldout",
    }
}

/// One task of a suite.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolTask {
    /// Unique in its suite; the file's name unless given.
    #[serde(default)]
    pub id: String,
    #[serde(default, skip_serializing)]
    target: Option<String>,
    /// What the agent is asked.
    pub instruction: String,
    /// Its split.
    #[serde(default)]
    pub split: TaskSplit,
    /// Free labels.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The role it plays in testing a fix.
    pub kind: Option<CaseKind>,
    #[serde(default)]
    pub(crate) reference: Vec<Step>,
    #[serde(default)]
    pub(crate) setup: Setup,
    #[serde(skip_deserializing)]
    pub(crate) checks: Vec<Check>,
    #[serde(default)]
    pub(crate) budget: Budget,
    #[serde(default)]
    pub(crate) expect: Expect,
    #[serde(default)]
    pub(crate) mcp: McpSetting,
    /// The folder that holds its `tasks` and `fixtures`.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

/// One step of a reference solution.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "a shell command, or an MCP call: {tool = NAME, arguments = {…}}")]
pub(crate) enum Step {
    Shell(String),
    Call {
        tool: String,
        #[serde(default)]
        arguments: Map<String, Value>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Setup {
    pub commands: Vec<String>,
    pub files: Files,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Budget {
    pub turns: Option<NonZeroU64>,
    pub tokens: Option<NonZeroU64>,
    pub wall_ms: Option<NonZeroU64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    pub min_target_calls: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct McpSetting {
    pub elicitation: Vec<Elicitation>,
    pub roots: Option<Vec<String>>,
    pub prompt: Option<Prompt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prompt {
    pub name: String,
    #[serde(default)]
    pub arguments: BTreeMap<String, String>,
}

impl Budget {
    pub fn wall(&self) -> Duration {
        self.wall_ms.map_or(DEFAULT_WALL, |ms| Duration::from_millis(ms.get()))
    }
}

impl ToolTask {
    pub(super) fn read(
        document: &Document,
        file: &Path,
        is_heldout: bool,
        suite: &Suite,
    ) -> Result<Self> {
        let refuse = |path: &[&str], cause: &str, help: &str| {
            Err(document.blame(path, Error::spec(cause).help(help)))
        };
        let mut fields = document.clone();
        let checks = fields.take("check").map(|checks| checks.items()).unwrap_or_default();
        if let Some(line @ Value::String(_)) = fields.value.get_mut("reference") {
            *line = json!([line.take()]);
        }
        if fields.value.get("checks").is_some() {
            return refuse(&["checks"], "unknown key `checks`", "did you mean `check`?");
        }
        let mut task: Self = fields.parse()?;
        task.folder = document.folder(&[]).parent().unwrap_or(&suite.project.root).into();
        if task.id.is_empty() {
            task.id = file.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        if is_heldout {
            task.split = TaskSplit::Heldout;
        }
        task.checks = checks.into_iter().map(|it| Check::read(it, &task)).collect::<Result<_>>()?;
        (task.setup.files.check(&task.fixtures()))
            .map_err(|error| document.blame(&["setup", "files"], error))?;
        let calls_tools = task.reference_calls_tools();
        let mcp_key = [("mcp", document.get("mcp").is_some()), ("reference", calls_tools)]
            .into_iter()
            .find(|(_, is_used)| *is_used && suite.target.cli().is_some());
        if let Some((key, _)) = mcp_key {
            refuse(&[key], "this is for an MCP server, and the target is a CLI", "remove it")
        } else if task.target.as_ref().is_some_and(|target| *target != suite.name) {
            let cause = format!("this task is in the suite of `{}`", suite.name);
            refuse(&["target"], &cause, "move the file, or correct `target`")
        } else if task.instruction.trim().is_empty() {
            refuse(&["instruction"], "the instruction is empty", "say what the agent is to do")
        } else if task.checks.is_empty() {
            refuse(&[], "there is no check, so every trial would pass", "add a `[[check]]`")
        } else if task.setup.env.values().any(|value| value.contains("${answers.")) {
            let help = "to give the tool an answer, use the target's `env`";
            refuse(&["setup", "env"], "the agent can read these, so no answer may be in them", help)
        } else if task.budget.cost_usd.is_some_and(|cost| cost <= 0.0) {
            refuse(&["budget", "cost_usd"], "the budget is not above 0", "raise it, or remove it")
        } else {
            Ok(task)
        }
    }

    pub(crate) fn reference_calls_tools(&self) -> bool {
        self.reference.iter().any(|step| matches!(step, Step::Call { .. }))
    }

    pub(crate) fn fixtures(&self) -> PathBuf {
        self.folder.join("fixtures")
    }

    /// The task as the runner knows it. Its `expected` changes whenever a trial of it could end
    /// another way, which keeps a resume or a comparison from mixing two versions of it.
    pub(crate) fn case(&self) -> Result<Case> {
        let Self { setup, checks, budget, mcp, .. } = self;
        let mut version = Digest::default().add_json(&json!([setup, checks, budget, mcp]));
        for files in checks.iter().filter_map(Check::hidden_files).chain([&setup.files]) {
            for source in files.fixed_sources(&self.fixtures())? {
                for (_, bytes) in files_under(&source)? {
                    version = version.add_bytes(bytes);
                }
            }
        }
        Ok(Case {
            split: if self.split == TaskSplit::Dev { Split::Dev } else { Split::Test },
            kind: self.kind,
            tags: self.tags.clone(),
            ..Case::new(&self.id, &*self.instruction).expecting(format!("checks {}", version.hex()))
        })
    }
}
