//! A sandbox with a start tree in it, and the commands that run there.

use std::fs;
use std::time::Duration;

use serde::Deserialize;
use trialgate_agents::{Sandbox, write_inside};
use trialgate_exec::{Command, Finished, Program, platform};
use trialgate_records::{Error, Fault, Reason, Result, Spend, Usage};
use trialgate_redact::Redactor;

use super::judging::Judging;
use super::seed::Seed;
use super::{Ran, Workspace};
use crate::shell;
use crate::task::Work;

const KEPT_CHARS: usize = 4096;
const NOT_FOUND: i32 = 127;
const USAGE_FILE: &str = "grader-usage.jsonl";
/// Where `trialgate judge grade` writes its exit code when it has no verdict.
const NO_VERDICT_FILE: &str = "no-verdict";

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

    /// Gives `command` this program, and those of the user's variables that its judges read.
    pub(super) fn allow_judges(&self, judging: Judging, command: &mut Command) -> Result<()> {
        let ours = judging.variables.into_iter();
        let ours = ours.filter_map(|name| std::env::var(&name).ok().map(|value| (name, value)));
        command.env.splice(..0, ours);
        let no_verdict = write_inside(&self.sandbox.hidden(), NO_VERDICT_FILE, &[][..])?;
        command.env.push(("TRIALGATE_NO_VERDICT".into(), no_verdict.display().to_string()));
        let program =
            std::env::current_exe().ok().filter(|it| it.file_stem() == Some("trialgate".as_ref()));
        if let Some(program) = program {
            // Where links are not allowed, PATH must find it.
            _ = platform::symlink(
                &program,
                &self.sandbox.bin().join(program.file_name().unwrap_or_default()),
            );
        }
        Ok(())
    }

    /// Whether a command ended as it did because `trialgate judge grade` had no verdict. The code
    /// alone does not tell: pytest exits 3 too, and so may the agent's own program.
    pub(super) fn judge_gave_up(&self, finished: &Finished) -> bool {
        let noted = fs::read_to_string(self.sandbox.hidden().join(NO_VERDICT_FILE));
        let noted = noted.ok().and_then(|code| code.parse::<i32>().ok());
        noted.is_some_and(|code| code != 0 && finished.code == Some(code))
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

/// What came of running the shell `line` with `env` as a check. Running out of time is a fail.
pub(super) fn verdict(
    line: &str,
    env: &[(String, String)],
    outcome: &Result<Finished, Fault>,
    redactor: &Redactor,
) -> Ran {
    let finished = match outcome {
        Ok(finished) => finished,
        Err(fault) => return Ran::silent((!fault.kind.is_infra()).then_some(false), fault),
    };
    let (passed, ending) = match (finished.code, missing_tool(line, env, finished)) {
        (_, Some(tool)) => (None, format!("`{tool}` is not installed")),
        (Some(code), _) => (Some(code == 0), format!("exit code {code}")),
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
fn missing_tool(line: &str, env: &[(String, String)], finished: &Finished) -> Option<String> {
    let is_missing = |tool: &String| {
        let said = |how: &str| finished.stderr.contains(&format!(": {tool}: {how}"));
        // The agent's code can print the shell's complaint too.
        let program = Program::Direct { program: tool.as_str().into(), args: Vec::new() };
        !tool.contains(['/', '.'])
            && (said("not found") || said("command not found"))
            && Command { env: env.to_vec(), ..Command::new(program) }.check().is_err()
    };
    shell::programs(line).into_iter().find(is_missing).filter(|_| finished.code == Some(NOT_FOUND))
}
