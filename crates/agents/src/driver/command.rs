//! Any other agent: a shell line.

use std::time::{Duration, SystemTime};

use trialgate_exec::Program;
use trialgate_records::{Error, Result, quoted};
use walkdir::WalkDir;

use super::{Agent, Launch, write_mcp_json};
use crate::Sandbox;

/// In milliseconds. FAT has the coarsest clock, of 2 s.
const TICK_WAITS: u32 = 2500;

/// Its command, with its flags.
pub fn line(agent: &Agent) -> Result<String> {
    let line = agent.command.as_deref().map(str::trim).filter(|line| !line.is_empty());
    let line = line.ok_or_else(|| {
        Error::spec("the agent's `command` is empty").help("give the shell line that runs it")
    })?;
    Ok(agent.flags.iter().fold(line.into(), |line, flag| format!("{line} {}", quoted(flag))))
}

pub fn launch(agent: &Agent, sandbox: &Sandbox) -> Result<Launch> {
    let mut env = Vec::from_iter(agent.model.clone().map(|it| ("TRIALGATE_MODEL".into(), it)));
    if !agent.mcp_servers.is_empty() {
        env.push(("TRIALGATE_MCP_CONFIG".into(), write_mcp_json(agent, sandbox)?));
    }
    Ok(Launch { program: Program::Shell(line(agent)?), env, transcripts: None })
}

/// A time by the file system's clock that is later than that of every file in the sandbox. That
/// clock is coarse, so this waits for its next tick.
pub async fn next_tick(sandbox: &Sandbox) -> Option<SystemTime> {
    let now = || tempfile::tempfile_in(sandbox.tmp()).ok()?.metadata().ok()?.modified().ok();
    let first = now()?;
    for _ in 0..TICK_WAITS {
        tokio::time::sleep(Duration::from_millis(1)).await;
        match now()? {
            time if time > first => return Some(time),
            _ => {}
        }
    }
    None
}

/// Whether a file in the sandbox has changed from `start` on, which is how a silent command shows
/// that it ran. The home and temporary folders are left out: a program writes there just by starting.
pub fn has_changed_since(sandbox: &Sandbox, start: SystemTime) -> bool {
    let (left_out, span) = ([sandbox.home(), sandbox.tmp()], start..=SystemTime::now());
    let entries = WalkDir::new(sandbox.root()).into_iter();
    let entries = entries.filter_entry(|entry| left_out.iter().all(|it| it != entry.path()));
    let mut times = entries.flatten().filter_map(|entry| entry.metadata().ok()?.modified().ok());
    times.any(|time| span.contains(&time))
}
