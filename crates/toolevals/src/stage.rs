//! A sandbox that is ready for a driver: its task is set up, and its target is in place.

use std::time::Duration;

use trialgate_agents::{Sandbox, setup_fault};
use trialgate_exec::Command;
use trialgate_experiments::run::expand_variables;
use trialgate_mcp::{HttpServer, Server, TapLog};
use trialgate_records::{Error, Fault, FaultKind, Result, shorten};

use crate::suite::{Interface, Scope, Target};
use crate::{Suite, ToolTask, tap};

const SETUP_TIMEOUT: Duration = Duration::from_secs(600);
const COMMAND_CHARS: usize = 60;

pub(crate) struct Stage {
    pub sandbox: Sandbox,
    pub scope: Scope,
    /// With its placeholders and variables filled in.
    pub target: Target,
}

/// A fault of a trial that never ran.
pub(crate) fn never_ran(error: Error) -> Fault {
    setup_fault(error.next.iter().fold(error.message, |cause, next| format!("{cause}; {next}")))
}

/// `fault`, said of the shell `line` that it came from.
pub(crate) fn of_command(what: &str, line: &str, fault: Fault) -> Fault {
    let line = shorten(line.trim().lines().next().unwrap_or_default(), COMMAND_CHARS);
    Fault { message: format!("{what} `{line}`: {fault}"), ..fault }
}

impl Target {
    /// The target with `scope` filled in, and then the user's variables. With no answers yet, the
    /// values that need one are left out.
    pub(crate) fn resolved(&self, scope: &Scope, has_answers: bool) -> Result<Self> {
        let mut target = self.clone();
        let (mut tables, mut url) = (vec![&mut target.env], None);
        if let Interface::Mcp(mcp) = &mut target.interface {
            tables.push(&mut mcp.headers);
            url = mcp.url.as_mut();
        }
        let is_ready = |text: &str| has_answers || !text.contains("${answers.");
        tables.iter_mut().for_each(|table| table.retain(|_, value| is_ready(value)));
        let values = tables.into_iter().flat_map(|table| table.values_mut()).chain(url);
        for text in values.filter(|text| is_ready(text)) {
            *text = expand_variables(&scope.text(text)?)?;
        }
        for word in target.command.iter_mut().filter(|word| is_ready(word)) {
            *word = scope.text(word)?;
        }
        Ok(target)
    }
}

impl Stage {
    /// Makes a sandbox, and runs the setup of `task` there.
    pub async fn set(
        suite: &Suite,
        target: &Target,
        task: Option<&ToolTask>,
        keep: bool,
    ) -> Result<Self, Fault> {
        let sandbox = Sandbox::new(keep)?;
        let scope = Scope {
            sandbox: sandbox.root().into(),
            fixtures: suite.fixtures(),
            ..Scope::default()
        };
        let early = target.resolved(&scope, false).map_err(never_ran)?;
        let mut stage = Self { sandbox, scope, target: early };
        if let Some(task) = task {
            stage.run_setup(task).await?;
        }
        let scope = Scope { fixtures: suite.fixtures(), ..stage.scope.clone() };
        stage.target = target.resolved(&scope, true).map_err(never_ran)?;
        if !stage.target.command.is_empty() {
            stage.tool(&[]).check()?;
        }
        Ok(stage)
    }

    async fn run_setup(&mut self, task: &ToolTask) -> Result<(), Fault> {
        self.scope.fixtures = task.fixtures();
        for (name, value) in &task.setup.env {
            self.sandbox.set_env(name, self.scope.text(value).map_err(never_ran)?);
        }
        task.setup.files.copy(&self.scope).map_err(never_ran)?;
        self.wire(false)?;
        self.read_answers()?;
        for line in &task.setup.commands {
            let command = Command { timeout: Some(SETUP_TIMEOUT), ..self.shell(line)? };
            if let Some(fault) = command.run(b"").await.map_or_else(Some, |done| done.fault()) {
                let kind = if fault.kind.is_infra() { fault.kind } else { FaultKind::Setup };
                return Err(of_command("setup", line, Fault { kind, ..fault }));
            }
            self.read_answers()?;
        }
        Ok(())
    }

    fn read_answers(&mut self) -> Result<(), Fault> {
        if let Ok(bytes) = std::fs::read(self.sandbox.hidden().join("answers.json")) {
            self.scope.answers = serde_json::from_slice(&bytes).map_err(|cause| {
                setup_fault(format!("hidden/answers.json is not JSON: {cause}"))
            })?;
        }
        Ok(())
    }

    /// A line for the sandbox's shell, with its placeholders filled in.
    pub fn shell(&self, line: &str) -> Result<Command, Fault> {
        Ok(self.sandbox.shell(&self.scope.text(line).map_err(never_ran)?))
    }

    /// The target's own program, past the tap.
    pub fn tool(&self, args: &[String]) -> Command {
        tap::real_tool(&self.target, &self.sandbox, args)
    }

    /// Puts a CLI target on the sandbox's `PATH`, with or without its tap.
    pub fn wire(&self, is_tapped: bool) -> Result<(), Fault> {
        let install = |cli| tap::install(cli, &self.target, &self.sandbox, is_tapped);
        self.target.cli().map_or(Ok(()), install).map_err(never_ran)
    }

    /// How to reach an MCP target.
    pub fn server(&self) -> Option<Server> {
        let Interface::Mcp(mcp) = self.target.interface.clone() else { return None };
        Some(match mcp.url {
            Some(url) => Server::Http(HttpServer {
                url,
                headers: mcp.headers.into_iter().collect(),
                oauth: mcp.oauth,
            }),
            None => Server::Stdio(self.tool(&[])),
        })
    }

    pub fn log(&self) -> TapLog {
        TapLog::new(self.sandbox.root().join("tap.jsonl"))
    }
}

impl Drop for Stage {
    /// A sandbox that is kept must not keep the tool's credentials.
    fn drop(&mut self) {
        _ = std::fs::remove_file(self.sandbox.root().join(tap::WIRING));
    }
}
