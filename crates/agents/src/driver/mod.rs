//! Runs an agent's program headless.

mod claude;
mod codex;
mod command;
mod outcome;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trialgate_exec::{Command, Program};
use trialgate_experiments::run::expand_variables;
use trialgate_providers::Prices;
use trialgate_records::{Error, Fault, FaultKind, Result, named_enum};

pub use outcome::{AgentRun, Ending, Limit};

use crate::{Sandbox, environment, setup_fault};

named_enum! {
    /// Which program an [`Agent`] is.
    pub enum AgentKind {
        /// `claude -p`.
        ClaudeCode = "claude-code",
        /// `codex exec`.
        Codex = "codex",
        /// Any shell line: the instruction is its stdin, and the reply or a trace its stdout.
        Command = "command",
    }
}

impl AgentKind {
    /// Where it looks for a project's skills.
    pub fn skills_folder(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".claude/skills",
            Self::Codex | Self::Command => ".agents/skills",
        }
    }
}

/// An agent and its settings. `${NAME}` in `env` and `mcp_servers` is read from our environment
/// when it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    /// Which program it is.
    pub kind: AgentKind,
    /// The shell line of an [`AgentKind::Command`].
    pub command: Option<String>,
    /// The model; the program's own choice if `None`.
    pub model: Option<String>,
    /// Arguments that follow ours.
    pub flags: Vec<String>,
    /// Variables beside the sandbox's, and the agent's own credential and base URL.
    pub env: BTreeMap<String, String>,
    /// The MCP servers to give it, by name.
    pub mcp_servers: BTreeMap<String, McpServer>,
}

/// An MCP server: a `command` to talk to over stdio, or a `url`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its variables.
    pub env: BTreeMap<String, String>,
    /// The address of a streamable HTTP server.
    pub url: Option<String>,
    /// The headers to send there.
    pub headers: BTreeMap<String, String>,
}

/// What one run may use. Claude Code enforces all three; for other agents only `wall` stops the
/// run, and the rest is checked afterwards.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    /// Model calls of the main thread.
    pub turns: Option<u64>,
    /// US dollars.
    pub cost_usd: Option<f64>,
    /// Time. Prefer this to the runner's timeout, which loses what the run spent.
    pub wall: Option<Duration>,
}

/// What an agent is asked to do.
#[derive(Clone, Copy, Debug)]
pub struct Assignment<'a> {
    /// The prompt.
    pub instruction: &'a str,
    /// Its `TRIALGATE_RUN_ID`.
    pub run_id: &'a str,
    /// What it may use.
    pub budget: Budget,
    /// For costs that it does not report; the built-in prices if `None`.
    pub prices: Option<&'a Prices>,
}

impl<'a> Assignment<'a> {
    /// An assignment with no budget.
    pub fn new(instruction: &'a str, run_id: &'a str) -> Self {
        Self { instruction, run_id, budget: Budget::default(), prices: None }
    }
}

/// How one kind of agent is started.
struct Launch {
    program: Program,
    env: Vec<(String, String)>,
    /// The folder in which it leaves transcripts.
    transcripts: Option<PathBuf>,
}

impl Agent {
    /// An agent with no settings.
    pub fn new(kind: AgentKind) -> Self {
        let (env, mcp_servers) = Default::default();
        Self { kind, command: None, model: None, flags: Vec::new(), env, mcp_servers }
    }

    /// The agent that a shell line is.
    pub fn of_command(line: &str) -> Self {
        Self { command: Some(line.into()), ..Self::new(AgentKind::Command) }
    }

    /// The agent that a user calls `name`, or else their `command`, whatever they call it.
    ///
    /// # Errors
    ///
    /// If there is no command, and the name is not `claude-code` or `codex`.
    pub fn named(name: &str, command: Option<&str>) -> Result<Self> {
        match (command, name.parse()) {
            (Some(line), _) => Ok(Self::of_command(line)),
            (None, Ok(kind @ (AgentKind::ClaudeCode | AgentKind::Codex))) => Ok(Self::new(kind)),
            (None, _) => Err(Error::unknown("agent", name, [])
                .help("choose `claude-code` or `codex`, or give any other agent's `command`")),
        }
    }

    /// Checks, before anything is spent, that its program is installed and its variables are set.
    ///
    /// # Errors
    ///
    /// If not.
    pub fn check(&self) -> Result<()> {
        let agent = self.expanded()?;
        let program = match self.kind {
            AgentKind::ClaudeCode => claude::PROGRAM,
            AgentKind::Codex => codex::PROGRAM,
            AgentKind::Command => return command::line(self).map(drop),
        };
        let program = Program::Direct { program: program.into(), args: Vec::new() };
        let command = Command { env: agent.env.into_iter().collect(), ..Command::new(program) };
        command
            .check()
            .map_err(|fault| Error::spec(fault).help("install it, or pick another agent"))
    }

    /// Runs it in the sandbox's `work/`, with its configuration in the sandbox's `home/`.
    ///
    /// An agent that started and then crashed or ran out of budget has a run all the same: see
    /// [`AgentRun::ending`].
    ///
    /// # Errors
    ///
    /// An [infrastructure](FaultKind::is_infra) fault, if it never ran (it is logged out, cannot be
    /// started, or exited non-zero before its first turn) or an outage ended it.
    pub async fn run(&self, sandbox: &Sandbox, work: Assignment<'_>) -> Result<AgentRun, Fault> {
        let agent = self.expanded().map_err(setup_fault)?;
        let launch = match self.kind {
            AgentKind::ClaudeCode => claude::launch(&agent, sandbox, work.budget),
            AgentKind::Codex => codex::launch(&agent, sandbox),
            AgentKind::Command => command::launch(&agent, sandbox),
        };
        let Launch { program, env, transcripts } = launch.map_err(setup_fault)?;
        let mut process = Command { timeout: work.budget.wall, ..sandbox.command(program) };
        if self.kind != AgentKind::Command {
            process.env.extend(environment::ours(environment::ROUTES));
        }
        process.env.extend(env.into_iter().chain(agent.env));
        process.env.push(("TRIALGATE_RUN_ID".into(), work.run_id.into()));

        let start = match self.kind {
            AgentKind::Command => command::next_tick(sandbox).await,
            _ => None,
        };
        let (finished, cut) = process.run_or_cut(work.instruction.as_bytes()).await?;
        finished.pause_if_terminated().await;
        let left_marks = || start.is_some_and(|start| command::has_changed_since(sandbox, start));
        outcome::read(self.kind, finished, cut, transcripts.as_deref(), work, left_marks)
            .map_err(|fault| self.with_advice(fault))
    }

    /// A login lives in the user's own configuration, which a trial does not see.
    fn with_advice(&self, fault: Fault) -> Fault {
        let advice = match (fault.kind, self.kind) {
            (FaultKind::Auth, AgentKind::ClaudeCode) => {
                "set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`"
            }
            (FaultKind::Auth, AgentKind::Codex) => "set CODEX_API_KEY or OPENAI_API_KEY",
            (FaultKind::Auth, AgentKind::Command) => "name its key in `env`, as `KEY = \"${KEY}\"`",
            _ => return fault,
        };
        Fault { message: format!("{fault}; a trial has a home of its own, so {advice}"), ..fault }
    }

    fn expanded(&self) -> Result<Self> {
        let mut agent = self.clone();
        for (name, server) in &self.mcp_servers {
            if server.command.is_some() == server.url.is_some() {
                return Err(Error::spec(format!(
                    "the MCP server `{name}` has no one way to start"
                ))
                .help("give it either a `command` or a `url`"));
            }
        }
        let servers = agent.mcp_servers.values_mut().flat_map(McpServer::texts);
        for text in agent.env.values_mut().chain(servers) {
            *text = expand_variables(text)?;
        }
        Ok(agent)
    }
}

impl McpServer {
    /// A server to start, and talk to over stdio.
    pub fn stdio(command: &str, args: Vec<String>) -> Self {
        Self { command: Some(command.into()), args, ..Self::default() }
    }

    /// A streamable HTTP server.
    pub fn http(url: &str) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let tables = self.env.values_mut().chain(self.headers.values_mut());
        self.command.iter_mut().chain(&mut self.args).chain(&mut self.url).chain(tables)
    }
}

/// Writes the agent's servers as an `mcpServers` file, and returns its path.
fn write_mcp_json(agent: &Agent, sandbox: &Sandbox) -> Result<String> {
    use serde_json::{Map, Value, json};
    let entry = |(name, server): (&String, &McpServer)| {
        let McpServer { command, args, env, url, headers } = server;
        let server = match url {
            Some(url) => json!({ "type": "http", "url": url, "headers": headers }),
            None => json!({ "type": "stdio", "command": command, "args": args, "env": env }),
        };
        (name.clone(), server)
    };
    let servers: Map<String, Value> = agent.mcp_servers.iter().map(entry).collect();
    let text = json!({ "mcpServers": servers }).to_string();
    Ok(crate::write_inside(&sandbox.home(), "mcp.json", text.as_bytes())?.display().to_string())
}
