//! Any other agent: a shell line.

use trialgate_exec::Program;
use trialgate_records::{Digest, Error, Result, quoted};
use walkdir::WalkDir;

use super::{Agent, Launch, write_mcp_json};
use crate::Sandbox;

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

/// Changes when a file in the sandbox does, which is how a silent command shows that it ran. The
/// home and temporary folders are left out: a program writes there just by starting.
pub fn footprint(sandbox: &Sandbox) -> u64 {
    let left_out = [sandbox.home(), sandbox.tmp()];
    let entries = WalkDir::new(sandbox.root()).into_iter();
    let entries = entries.filter_entry(|entry| left_out.iter().all(|it| it != entry.path()));
    let stamp = |entry: walkdir::DirEntry| {
        let about = entry.metadata().ok().map(|about| (about.len(), about.modified().ok()));
        Digest::default().add_bytes(format!("{:?} {about:?}", entry.path())).number()
    };
    entries.flatten().map(stamp).fold(0, u64::wrapping_add)
}
