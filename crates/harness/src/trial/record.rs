//! What is stored of a trial: its output is an [`Attempt`], as JSON.

use serde::{Deserialize, Serialize};
use trialgate_datasets::{Experiment, Store};
use trialgate_records::{Graded, Result, Spend, Trial, shorten};

use crate::task::Work;

/// What an agent did with a task, and what the verifier made of it. Credentials are redacted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The agent's final answer.
    pub answer: String,
    /// Its changes to the tree after setup, as a patch. Stripped changes are in it too.
    pub diff: String,
    /// Whether `diff` is not what was verified: it lost a credential, or was over 8 MiB and is empty.
    pub diff_altered: bool,
    /// Why the agent did not finish, if it crashed or ran out of time. That is a fail, and the
    /// verifier is not run.
    pub agent_error: Option<String>,
    /// The kind of agent.
    pub agent: String,
    /// The [version](crate::task::RepoTask::version) of the task.
    pub task_version: String,
    /// The version of the agent's program, if it said.
    pub agent_version: Option<String>,
    /// The model that answered, if the agent said.
    pub model: Option<String>,
    /// What the agent spent.
    pub agent_spend: Spend,
    /// The verifier's part.
    #[serde(flatten)]
    pub verification: Verification,
}

/// One run of the verifier on some changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// What the verifier said.
    pub verifier: Ran,
    /// What was kept from it.
    pub isolation: Isolation,
    /// The files in which tests were altered, removed or disabled. Added tests do not count.
    pub tampered: Vec<String>,
    /// What `trialgate judge grade` spent inside it.
    pub grader_spend: Spend,
}

/// How a check's command ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    /// `None` if it gave no verdict.
    pub passed: Option<bool>,
    /// How it ended, in a phrase such as `exit code 1`.
    pub ending: String,
    /// The last 4096 characters of its stdout.
    pub stdout: String,
    /// The last 4096 characters of its stderr.
    pub stderr: String,
}

/// How the verifier was shielded from the agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Isolation {
    /// False if it ran in the agent's own tree.
    pub enabled: bool,
    /// The paths whose changes were dropped, whole or in part.
    pub stripped: Vec<String>,
}

impl Attempt {
    /// The attempt that `trial` holds. `None` if it ended in a fault, or was not of a repo task.
    pub fn of(trial: &Trial) -> Option<Self> {
        serde_json::from_str(trial.output.as_deref()?).ok()
    }

    /// Its work, to verify again. The stored `trace` stands for what the agent printed.
    pub fn work(&self, trace: Option<&str>) -> Work {
        Work {
            diff: self.diff.clone().into(),
            output: self.answer.clone(),
            stdout: trace.unwrap_or(&self.answer).into(),
            agent: self.agent.clone(),
        }
    }
}

impl Ran {
    /// Something that ended before any command could speak.
    pub(crate) fn silent(passed: Option<bool>, ending: impl ToString) -> Self {
        Self { passed, ending: ending.to_string(), ..Self::default() }
    }

    /// How it ended, with the last line that it printed.
    pub fn summary(&self) -> String {
        match self.last_lines(1).first() {
            Some(last) => format!("{}: {}", self.ending, shorten(last.trim(), 200)),
            None => self.ending.clone(),
        }
    }

    /// The last `count` lines that it printed, blank ones aside. Each stream gets a fair share.
    pub fn last_lines(&self, count: usize) -> Vec<&str> {
        let [out, err] = [&self.stdout, &self.stderr]
            .map(|text| text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>());
        let of_err = err.len().min((count / 2).max(count.saturating_sub(out.len())));
        let of_out = out.len().min(count - of_err);
        [&out[out.len() - of_out..], &err[err.len() - of_err..]].concat()
    }
}

/// Calls `visit` with each stored trial of `experiment`, and the attempt in it if there is one.
///
/// # Errors
///
/// If the experiment cannot be read, or `visit` fails.
pub fn each_attempt(
    store: &Store,
    experiment: &Experiment,
    mut visit: impl FnMut(&Graded, Option<Attempt>) -> Result<()>,
) -> Result<()> {
    store.each_trial(experiment, &mut |graded| visit(&graded, Attempt::of(&graded.trial)))
}
