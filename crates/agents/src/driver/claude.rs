//! Claude Code.

use serde_json::Value;
use trialgate_exec::Program;
use trialgate_records::Result;

use super::outcome::Said;
use super::{Agent, Budget, Launch, Limit, write_mcp_json};
use crate::environment::ours;
use crate::{Sandbox, write_inside};

pub const PROGRAM: &str = "claude";

const CREDENTIALS: &str =
    "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_CUSTOM_HEADERS";

/// It runs as root only if the user has set `IS_SANDBOX`.
const SETTINGS: &str = "ANTHROPIC_BASE_URL IS_SANDBOX";

const HEADLESS: &str =
    "-p --output-format stream-json --verbose --permission-mode bypassPermissions";

pub fn launch(agent: &Agent, sandbox: &Sandbox, budget: Budget) -> Result<Launch> {
    let mut args: Vec<String> = HEADLESS.split(' ').map(Into::into).collect();
    let options = [
        ("--model", agent.model.clone()),
        ("--max-turns", budget.turns.map(|turns| turns.to_string())),
        ("--max-budget-usd", budget.cost_usd.map(|usd| usd.to_string())),
    ];
    for (flag, value) in options {
        args.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
    }
    args.extend(["--mcp-config".into(), write_mcp_json(agent, sandbox)?]);
    let project = sandbox.work().join(".mcp.json");
    args.extend(project.is_file().then(|| project.display().to_string()));
    args.push("--strict-mcp-config".into());
    args.extend(agent.flags.iter().cloned());

    let config = sandbox.home().join(".claude");
    let mut env: Vec<_> = ours(CREDENTIALS).chain(ours(SETTINGS)).collect();
    // It runs this file before each of the model's commands.
    let prelude = format!("unset {CREDENTIALS}\n");
    let prelude = write_inside(&sandbox.home(), "prelude.sh", prelude.as_bytes())?;
    env.push(("CLAUDE_ENV_FILE".into(), prelude.display().to_string()));
    env.push(("CLAUDE_CONFIG_DIR".into(), config.display().to_string()));
    // An update in the middle of a run would change the agent under test, and the user's copy.
    env.push(("DISABLE_AUTOUPDATER".into(), "1".into()));
    let program = Program::Direct { program: PROGRAM.into(), args };
    Ok(Launch { program, env, transcripts: Some(config.join("projects")) })
}

/// Takes in one line of its stream.
pub fn hear(said: &mut Said, line: &Value) {
    let text = |value: &Value| value.as_str().map(String::from);
    if line["type"] != "result" {
        return;
    }
    said.limit = match line["subtype"].as_str() {
        Some("error_max_turns") => Some(Limit::Turns),
        Some("error_max_budget_usd") => Some(Limit::Cost),
        _ => None,
    };
    (said.reply, said.error) = match line["is_error"] == true {
        true => (None, text(&line["result"]).or(text(&line["errors"][0]))),
        false => (text(&line["result"]), None),
    };
    said.cost_usd = line["total_cost_usd"].as_f64();
}
