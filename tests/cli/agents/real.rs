//! The real `claude` and `codex`, against scripted models. `tests/real-agents.sh` runs these.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;
use trialgate::agents::{
    Agent, AgentKind, AgentRun, Budget, Bundle, BundleFile, Ending, Limit, McpServer, Sandbox,
};
use trialgate::records::FaultKind;

use super::model::{Turn, messages, responses};
use super::run;
use crate::support::server::{Reply, Request, Server};

const KEY: &str = "scripted-model-key";
const PROBE: &str = "probe";

/// A sandbox with a program in its `bin/`; `None` unless these tests are asked for.
fn sandbox() -> Option<Sandbox> {
    std::env::var_os("TRIALGATE_TEST_AGENTS")?;
    let interfaces = fs::read_to_string("/proc/net/dev").unwrap();
    assert_eq!(interfaces.lines().skip(2).count(), 1, "loopback must be the only network");
    let sandbox = Sandbox::new(false).unwrap();
    let probe = sandbox.bin().join(PROBE);
    fs::write(&probe, "#!/bin/sh\nenv > seen.txt\necho probed > \"$HOME/../log\"\n").unwrap();
    trialgate_exec::platform::make_executable(&probe).unwrap();
    Some(sandbox)
}

/// A model that takes `turns` in order, and then repeats the last.
fn scripted(api: fn(&Request, Turn) -> Reply, turns: Vec<Turn>) -> Server {
    let taken = Mutex::new(0);
    Server::start(move |request| {
        if request.body["model"].is_null() {
            // This is also how Codex learns that there is no WebSocket.
            return Reply::new(426, "");
        }
        let mut taken = taken.lock().unwrap();
        *taken += 1;
        api(request, turns[(*taken).min(turns.len()) - 1].clone())
    })
}

fn agent(kind: AgentKind, url: &str) -> Agent {
    let (model, env) = match kind {
        AgentKind::Codex => ("gpt-5", [("OPENAI_BASE_URL", url), ("OPENAI_API_KEY", KEY)]),
        _ => ("claude-sonnet-4-5", [("ANTHROPIC_BASE_URL", url), ("ANTHROPIC_API_KEY", KEY)]),
    };
    let env = env.map(|(name, value)| (name.into(), value.into())).into();
    Agent { model: Some(model.into()), env, ..Agent::new(kind) }
}

/// Runs an agent with instructions and an MCP server. Its model runs the probe, adds 2 and 3, and
/// says "All done."
fn work(kind: AgentKind, server: &Server, sandbox: &Sandbox, instructions: &str) -> AgentRun {
    let mut bundle = Bundle::new("real", agent(kind, &server.url));
    let script = include_str!("../../mcp-adder.js");
    let adder = McpServer {
        env: BTreeMap::from([("BONUS".into(), "100".into())]),
        ..McpServer::stdio("node", vec!["-e".into(), script.into()])
    };
    bundle.agent.mcp_servers.insert("adder".into(), adder);
    let skill = format!("{}/egret-census/SKILL.md", kind.skills_folder());
    let hook = json!({ "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": "touch hooked" }] }] } });
    for (path, text) in [
        (instructions, "Mind the heron."),
        (&skill, "---\nname: egret-census\ndescription: Counts egrets.\n---\nCount them."),
        (".claude/settings.json", &hook.to_string()),
    ] {
        bundle.files.insert(path.into(), BundleFile::new(text.into(), false));
    }
    bundle.apply(sandbox).unwrap();

    let done = run(&bundle.agent, sandbox, Budget::default()).unwrap();
    assert_eq!((&*done.reply, &done.ending), ("All done.", &Ending::Finished), "{done:#?}");
    let last = server.requests().pop().unwrap().body.to_string();
    for part in ["Do the thing.", "Mind the heron.", "egret-census", "sum=105"] {
        assert!(last.contains(part), "the model never saw `{part}`:\n{}", done.stdout);
    }
    let seen = fs::read_to_string(sandbox.work().join("seen.txt")).expect(&done.stdout);
    assert!(seen.contains("TRIALGATE_RUN_ID=trial-7") && !seen.contains(KEY), "{seen}");
    assert_eq!(fs::read_to_string(sandbox.root().join("log")).unwrap(), "probed\n");
    assert_eq!((&done.model, done.turns()), (&bundle.agent.model, 3));
    assert_eq!(done.usage.map(|it| (it.input_tokens, it.output_tokens)), Some((300, 30)));
    assert_eq!(done.traces[0].session.stats.tools["mcp__adder__add"], 1);

    let program = if kind == AgentKind::Codex { "codex" } else { "claude" };
    let stated = std::process::Command::new(program).arg("--version").output().unwrap().stdout;
    assert!(String::from_utf8(stated).unwrap().contains(done.version.as_deref().unwrap()));
    done
}

fn probe() -> Turn {
    Turn::Call("Bash", json!({ "command": PROBE }))
}

#[test]
fn claude_works_with_a_shell_instructions_and_an_mcp_server() {
    let Some(sandbox) = sandbox() else { return };
    let add = Turn::Call("mcp__adder__add", json!({ "a": 2, "b": 3 }));
    let server = scripted(messages, vec![probe(), add, Turn::Say("All done.")]);
    let done = work(AgentKind::ClaudeCode, &server, &sandbox, "CLAUDE.md");
    assert!(sandbox.work().join("hooked").exists());
    // At $3 and $15 for a million tokens.
    assert!((done.cost_usd.unwrap() - 0.00135).abs() < 1e-9, "{:?}", done.cost_usd);
}

#[test]
fn codex_works_with_a_shell_instructions_and_an_mcp_server() {
    let Some(sandbox) = sandbox() else { return };
    let probe = Turn::Call("exec_command", json!({ "cmd": PROBE }));
    let add = Turn::Call("mcp__adder.add", json!({ "a": 2, "b": 3 }));
    let server = scripted(responses, vec![probe, add, Turn::Say("All done.")]);
    let done = work(AgentKind::Codex, &server, &sandbox, "AGENTS.md");
    // At $1.25 and $10 for a million tokens.
    assert!((done.cost_usd.unwrap() - 0.000675).abs() < 1e-9, "{:?}", done.cost_usd);
}

#[test]
fn claudes_subagent_is_in_the_trace_and_the_tokens() {
    let Some(sandbox) = sandbox() else { return };
    let errand =
        json!({ "description": "Look", "prompt": "Look around.", "run_in_background": false });
    let turns = vec![Turn::Call("Agent", errand), probe(), Turn::Say("Seen."), Turn::Say("Done.")];
    let server = scripted(messages, turns);
    let done =
        run(&agent(AgentKind::ClaudeCode, &server.url), &sandbox, Budget::default()).unwrap();
    let calls: Vec<_> = done.traces.iter().map(|it| it.session.stats.llm_calls).collect();
    assert_eq!((calls, &*done.reply), (vec![2, 2], "Done."), "{}", done.stdout);
    assert_eq!(done.traces[1].session.stats.tools["Bash"], 1);
    assert_eq!(done.usage.map(|it| (it.input_tokens, it.output_tokens)), Some((400, 40)));
}

#[test]
fn claude_stops_at_each_budget_and_its_spend_is_known() {
    let budgets = [
        (Limit::Turns, Budget { turns: Some(2), ..Budget::default() }),
        (Limit::Cost, Budget { cost_usd: Some(0.001), ..Budget::default() }),
        (Limit::Wall, Budget { wall: Some(Duration::from_secs(40)), ..Budget::default() }),
    ];
    for (limit, budget) in budgets {
        let Some(sandbox) = sandbox() else { return };
        let slow = Turn::Call("Bash", json!({ "command": "tail -f /dev/null" }));
        let server = scripted(messages, vec![if limit == Limit::Wall { slow } else { probe() }]);
        let done = run(&agent(AgentKind::ClaudeCode, &server.url), &sandbox, budget).unwrap();
        assert_eq!(done.ending, Ending::Exceeded(limit));
        assert!(done.turns() <= 3 && done.cost_usd > Some(0.0), "{limit}: {done:#?}");
    }
}

#[test]
fn an_agent_with_no_key_never_ran() {
    for kind in [AgentKind::ClaudeCode, AgentKind::Codex] {
        let Some(sandbox) = sandbox() else { return };
        let server =
            Server::start(|_| Reply::new(401, r#"{"error":{"message":"Missing bearer"}}"#));
        let mut agent = agent(kind, &server.url);
        agent.env.retain(|name, _| !name.ends_with("KEY"));
        let fault = run(&agent, &sandbox, Budget::default()).unwrap_err();
        assert_eq!(fault.kind, FaultKind::Auth, "{kind}: {fault}");
    }
}

#[test]
fn a_refused_connection_is_retried_as_an_outage() {
    for kind in [AgentKind::ClaudeCode, AgentKind::Codex] {
        let Some(sandbox) = sandbox() else { return };
        let closed = Server::start(|_| Reply::new(200, "")).url;
        let budget = Budget { wall: Some(Duration::from_secs(30)), ..Budget::default() };
        let fault = run(&agent(kind, &closed), &sandbox, budget).unwrap_err();
        assert_eq!(fault.kind.retries(3), 3, "{kind}: {:?} {fault}", fault.kind);
    }
}

#[test]
fn an_unknown_flag_means_that_it_never_ran() {
    for kind in [AgentKind::ClaudeCode, AgentKind::Codex] {
        let Some(sandbox) = sandbox() else { return };
        let server = Server::start(|_| Reply::new(500, ""));
        let agent = Agent { flags: vec!["--no-such-flag".into()], ..agent(kind, &server.url) };
        let fault = run(&agent, &sandbox, Budget::default()).unwrap_err();
        assert!(fault.kind.is_infra() && fault.message.contains("--no-such-flag"), "{fault}");
    }
}

#[test]
fn both_agents_reach_a_cli_and_an_mcp_server_through_the_taps_of_a_tool_eval() {
    let (line, sum) = ("adder --by 3 2", json!({ "a": 2, "b": 3 }));
    let cli = "kind = 'cli'\ncommand = ['echo']".to_owned();
    let script = include_str!("../../mcp-adder.js");
    let mcp = format!("kind = 'mcp'\ncommand = {}", json!(["node", "-e", script]));
    let runs = [
        (AgentKind::ClaudeCode, &cli, Turn::Call("Bash", json!({ "command": line }))),
        (AgentKind::ClaudeCode, &mcp, Turn::Call("mcp__adder__add", sum.clone())),
        (AgentKind::Codex, &cli, Turn::Call("exec_command", json!({ "cmd": line }))),
        (AgentKind::Codex, &mcp, Turn::Call("mcp__adder.add", sum)),
    ];
    for (kind, target, call) in runs {
        let Some(_isolated) = sandbox() else { return };
        let api = if kind == AgentKind::Codex { responses } else { messages };
        let server = scripted(api, vec![call, Turn::Say("All done.")]);
        let Agent { model, env, .. } = agent(kind, &server.url);
        let (project, env) = (crate::support::Project::new(), toml::to_string(&env).unwrap());
        let config = format!(
            "[toolevals.drivers.'agent:{kind}'.env]\n{env}[toolevals.targets.adder]\n{target}"
        );
        let task = "instruction = 'Add.'\ncheck = [{kind = 'exact', value = 'All done.'}]";
        project.write("trialgate.toml", config).write("evals/toolevals/adder/tasks/t.toml", task);
        let run = format!(
            "toolevals run adder --driver agent:{kind}:{} -k 1 -y --min-rate 1",
            model.unwrap()
        );
        let metrics = &project.json(&run, 0)["arms"][0]["metrics"];
        let seen =
            ["turns", "tokens", "target_calls", "first_call_correct"].map(|name| &metrics[name]);
        assert_eq!(json!(seen), json!([2.0, 220.0, 1.0, 1.0]), "{kind}: {metrics}");
    }
}
