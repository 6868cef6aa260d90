//! A sandbox with a start tree in it, and the commands that run there.

use std::fs;
use std::time::Duration;

use serde::Deserialize;
use trialgate_agents::{Sandbox, write_inside};
use trialgate_exec::{Command, Finished, platform};
use trialgate_records::{Error, Fault, Reason, Result, Spend, Usage};
use trialgate_redact::Redactor;

use super::seed::Seed;
use super::{Ran, Workspace};
use crate::task::Work;
use crate::{pattern, shell};

const KEPT_CHARS: usize = 4096;
/// What `trialgate judge grade` exits with when it has no verdict.
const NO_VERDICT: i32 = 3;
const NOT_FOUND: i32 = 127;
const USAGE_FILE: &str = "grader-usage.jsonl";

pub(crate) struct Site {
    pub sandbox: Sandbox,
    pub workspace: Workspace,
}

impl Site {
    pub(super) fn new(seed: &Seed, keep: bool) -> Result<Self> {
        let mut sandbox = Sandbox::new(keep).map_err(|fault| Error::new(Reason::Io, fault))?;
        // Python trusts a compiled file whose source has the same size and second.
        sandbox.set_env("PYTHONDONTWRITEBYTECODE", 1);
        Ok(Self { workspace: Workspace::new(seed, &sandbox.work())?, sandbox })
    }

    /// A shell line at the tree's root, with a task's variables.
    pub(super) fn shell(&self, line: &str, env: &[(String, String)], limit: Duration) -> Command {
        let mut command = Command { timeout: Some(limit), ..self.sandbox.shell(line) };
        command.env.extend_from_slice(env);
        command
    }

    /// Tells `command` what the agent did, in files outside the tree.
    pub(super) fn present(&self, work: &Work, command: &mut Command) -> Result<()> {
        let files = [
            ("TRIALGATE_AGENT_OUTPUT", "output.md", work.output.as_bytes()),
            ("TRIALGATE_AGENT_STDOUT", "stdout.jsonl", work.stdout.as_bytes()),
            ("TRIALGATE_AGENT_DIFF", "diff.patch", &work.diff[..]),
            ("TRIALGATE_GRADER_USAGE", USAGE_FILE, &[][..]),
        ];
        for (variable, name, bytes) in files {
            let path = write_inside(&self.sandbox.hidden(), name, bytes)?;
            command.env.push((variable.into(), path.display().to_string()));
        }
        command.env.push(("TRIALGATE_AGENT".into(), work.agent.clone()));
        Ok(())
    }

    /// Gives `command` this program, and the user's variables: a judge's key can have any name.
    pub(super) fn allow_judges(&self, command: &mut Command) {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        // These would lead a command out of the sandbox, to the user's own files.
        let leads_out = pattern!("^(GIT_|XDG_|CARGO_(BUILD_)?TARGET_DIR$|PYTHONPATH$|(OLD)?PWD$)");
        let ours =
            std::env::vars_os().filter_map(text).filter(|(name, _)| !leads_out.is_match(name));
        command.env.splice(..0, ours);
        let program =
            std::env::current_exe().ok().filter(|it| it.file_stem() == Some("trialgate".as_ref()));
        if let Some(program) = program {
            // Where links are not allowed, PATH must find it.
            _ = platform::symlink(
                &program,
                &self.sandbox.bin().join(program.file_name().unwrap_or_default()),
            );
        }
    }

    /// What `trialgate judge grade` has spent here.
    pub(super) fn grader_spend(&self) -> Spend {
        #[derive(Deserialize)]
        struct Line {
            #[serde(flatten)]
            usage: Usage,
            cost_usd: Option<f64>,
        }
        let text = fs::read_to_string(self.sandbox.hidden().join(USAGE_FILE)).unwrap_or_default();
        let mut spend = Spend::default();
        for Line { usage, cost_usd } in text.lines().filter_map(|it| serde_json::from_str(it).ok())
        {
            spend += Spend { tokens: Some(usage.tokens()).filter(|&tokens| tokens > 0), cost_usd };
        }
        spend
    }
}

/// What came of running the shell `line` as a check. Running out of time is a fail.
pub(super) fn verdict(line: &str, outcome: &Result<Finished, Fault>, redactor: &Redactor) -> Ran {
    let finished = match outcome {
        Ok(finished) => finished,
        Err(fault) => return Ran::silent((!fault.kind.is_infra()).then_some(false), fault),
    };
    let (passed, ending) = match (finished.code, missing_tool(line, finished)) {
        (_, Some(tool)) => (None, format!("`{tool}` is not installed")),
        (Some(code), _) => ((code != NO_VERDICT).then_some(code == 0), format!("exit code {code}")),
        (None, _) => {
            (Some(false), format!("killed by signal {}", finished.signal.unwrap_or_default()))
        }
    };
    let [stdout, stderr] = [&finished.stdout, &finished.stderr].map(|text| {
        // Cutting first could leave half a credential.
        let text = redactor.redact(text);
        text[text.char_indices().nth_back(KEPT_CHARS - 1).map_or(0, |(at, _)| at)..].to_owned()
    });
    Ran { passed, ending, stdout, stderr }
}

/// A program of `line` that is not on PATH. That says nothing of the work being checked.
fn missing_tool(line: &str, finished: &Finished) -> Option<String> {
    let is_missing = |tool: &String| {
        let said = |how: &str| finished.stderr.contains(&format!(": {tool}: {how}"));
        !tool.contains(['/', '.']) && (said("not found") || said("command not found"))
    };
    shell::programs(line).into_iter().find(is_missing).filter(|_| finished.code == Some(NOT_FOUND))
}
