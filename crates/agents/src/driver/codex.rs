//! Codex.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use toml::Table;
use trialgate_exec::Program;
use trialgate_records::{Error, Result};

use super::outcome::Said;
use super::{Agent, Launch, McpServer};
use crate::Sandbox;

pub const PROGRAM: &str = "codex";

const HEADLESS: &str = "exec --json --skip-git-repo-check";
const CONFIG: &str = ".codex/config.toml";

pub fn launch(agent: &Agent, sandbox: &Sandbox) -> Result<Launch> {
    let variable = |name: &str| agent.env.get(name).cloned().or_else(|| std::env::var(name).ok());
    configure(agent, sandbox, variable("OPENAI_BASE_URL"))?;

    let mut args: Vec<String> = HEADLESS.split(' ').map(Into::into).collect();
    // Its commands may write to their home and to logs, as they can under any other agent.
    args.extend(["--add-dir".into(), sandbox.root().display().to_string()]);
    args.extend(agent.model.iter().flat_map(|model| ["--model".into(), model.clone()]));
    args.extend(agent.flags.iter().cloned());

    let home = sandbox.home().join(".codex");
    let key = variable("CODEX_API_KEY").or_else(|| variable("OPENAI_API_KEY"));
    let mut env = vec![("CODEX_HOME".into(), home.display().to_string())];
    env.extend(key.map(|key| ("CODEX_API_KEY".into(), key)));
    let program = Program::Direct { program: PROGRAM.into(), args };
    Ok(Launch { program, env, transcripts: Some(home.join("sessions")) })
}

/// Adds our settings to those that a bundle put in the sandbox's home. Unlike flags, they can be
/// overridden by the agent's own `flags`, and keep an MCP server's key out of the process list.
fn configure(agent: &Agent, sandbox: &Sandbox, base_url: Option<String>) -> Result<()> {
    let text = fs::read_to_string(sandbox.home().join(CONFIG)).unwrap_or_default();
    let mut config: Table = text.parse().map_err(|cause| Error::input(cause).at(CONFIG))?;
    let mut set = |path: &[&str], value: toml::Value| {
        let nested = path
            .iter()
            .rfold(value, |value, key| Table::from_iter([((*key).to_owned(), value)]).into());
        if let toml::Value::Table(nested) = nested {
            merge(&mut config, nested);
        }
    };
    set(&["sandbox_mode"], "workspace-write".into());
    set(&["approval_policy"], "never".into());
    // A login shell would put the system's PATH in place of the sandbox's.
    set(&["allow_login_shell"], false.into());
    set(&["shell_environment_policy", "exclude"], vec!["CODEX_API_KEY", "OPENAI_API_KEY"].into());
    // Otherwise it leaves out the project's own `.codex/`.
    set(&["projects", &sandbox.work().display().to_string(), "trust_level"], "trusted".into());
    base_url.into_iter().for_each(|url| set(&["openai_base_url"], url.into()));
    for (name, server) in &agent.mcp_servers {
        set(&["mcp_servers", name], server_table(server).into());
    }
    crate::write_inside(&sandbox.home(), CONFIG, config.to_string().as_bytes()).map(drop)
}

fn merge(into: &mut Table, from: Table) {
    for (key, value) in from {
        match (into.get_mut(&key), value) {
            (Some(toml::Value::Table(old)), toml::Value::Table(new)) => merge(old, new),
            (_, value) => _ = into.insert(key, value),
        }
    }
}

fn server_table(server: &McpServer) -> BTreeMap<&'static str, toml::Value> {
    let McpServer { command, args, env, url, headers } = server.clone();
    let mut table = match url {
        Some(url) => BTreeMap::from([("url", url.into()), ("http_headers", headers.into())]),
        None => BTreeMap::from([
            ("command", command.unwrap_or_default().into()),
            ("args", args.into()),
            ("env", env.into()),
        ]),
    };
    // Nobody is there to approve a call, and a trial without its server would measure nothing.
    table.extend([("default_tools_approval_mode", "approve".into()), ("required", true.into())]);
    table
}

/// Takes in one line of its stream.
pub fn hear(said: &mut Said, line: &Value) {
    let text = |value: &Value| value.as_str().map(String::from);
    match line["type"].as_str() {
        Some("item.completed") if line["item"]["type"] == "agent_message" => {
            said.reply = text(&line["item"]["text"]);
        }
        Some("turn.failed") => said.error = text(&line["error"]["message"]),
        _ => {}
    }
}
