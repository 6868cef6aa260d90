//! `trialgate mcp`.

use serde_json::{Value, json};
use trialgate::mcp::{Client, Host, Outcome, Server};

use super::{Trial, result};
use crate::support::{PROGRAM, Ran, tools};

const TOOLS: [&str; 7] = [
    "exp_list",
    "exp_compare",
    "session_list",
    "session_get",
    "eval_candidates",
    "score_add",
    "score_list",
];

/// A project with two runs and one session.
fn stocked() -> Trial {
    let trial = Trial::new();
    trial.project.results("old.csv", "0000000011").results("--new.csv", "1111111111");
    let message = json!({ "role": "user", "content": "Fix the parser" });
    let line = json!({ "type": "user", "uuid": "u1", "sessionId": "s1", "timestamp": "2026-01-15T09:30:00Z", "message": message });
    trial.project.lines("s1.jsonl", [line]).run("ingest s1.jsonl").exits(0);
    trial.project.run("exp import old.csv").exits(0);
    trial
}

async fn connect(trial: &Trial) -> Client {
    let mut command = trial.command(&[PROGRAM, "mcp"]);
    command.inherit_env = false;
    let path = |name| trial.project.path(name).display().to_string();
    command.env = vec![("HOME".into(), path("")), ("TRIALGATE_HOME".into(), path(".trialgate"))];
    Client::connect(&Server::Stdio(command), None, Host::default()).await.unwrap()
}

async fn document(client: &Client, tool: &str, arguments: Value) -> Value {
    serde_json::from_str(&result(client, tool, arguments).await).unwrap()
}

#[tokio::test]
async fn each_tool_returns_its_commands_document() {
    let trial = stocked();
    let client = connect(&trial).await;
    assert_eq!(Vec::from_iter(client.tools().iter().map(|tool| &tool.name)), TOOLS);

    let added =
        json!({ "target": "s1", "name": "tone", "value": -1.5, "comment": "--source=human" });
    let score = &document(&client, "score_add", added).await["score"];
    assert_eq!(
        [&score["value"], &score["source"], &score["comment"]],
        [&json!(-1.5), &json!("api"), &json!("--source=human")]
    );

    let held = json!({ "a": "--new.csv", "b": "old.csv", "gate": "no-worse", "margin": 0.02, "lower_is_better": false });
    for (tool, arguments, command) in [
        ("exp_list", json!({}), "exp list --json"),
        (
            "exp_compare",
            held,
            "exp compare --json --gate=no-worse --margin 0.02 -- --new.csv old.csv",
        ),
        ("session_list", json!({ "where": "-is:flagged", "subagents": true }), "sessions --json"),
        ("session_get", json!({ "session": "latest" }), "show --json latest"),
        (
            "eval_candidates",
            json!({ "repo": "all", "since": "all", "flagged": true }),
            "eval candidates --json --repo all --since all --flagged",
        ),
        ("score_list", json!({ "name": "tone", "limit": 1 }), "score list --json"),
    ] {
        assert_eq!(
            document(&client, tool, arguments).await,
            trial.project.run(command).json(),
            "{tool}"
        );
    }
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_bad_call_is_an_error_that_the_agent_can_act_on() {
    let trial = stocked();
    let client = connect(&trial).await;
    for (tool, arguments, expected) in [
        ("exp_compare", json!({ "a": "--report=out.md", "b": "old.csv" }), "--report=out.md"),
        ("exp_compare", json!({ "a": "--gate", "b": "better" }), "`--gate`"),
        ("exp_compare", json!({ "a": "old.csv", "metrc": "cost" }), "did you mean `metric`?"),
        ("exp_compare", json!({ "b": "old.csv" }), "`a` is missing"),
        ("session_get", json!({ "session": "--help" }), "--help"),
        ("session_get", json!({ "session": ["s1"] }), "must be one plain value"),
        ("session_list", json!({ "subagents": "yes" }), "must be true or false"),
        ("exp_list", json!({ "limit": -1 }), "invalid value"),
    ] {
        let Outcome::ToolError(text) = client.call(tool, arguments).await else {
            panic!("{expected}")
        };
        let error: Value = serde_json::from_str(&text).unwrap();
        assert!(error["status"] == "error" && text.contains(expected), "{text}");
    }
    assert!(!trial.project.path("out.md").exists());
    assert!(matches!(
        client.call("exp_run", json!({})).await,
        Outcome::ProtocolError { code: -32602, .. }
    ));
    trial.project.run("mcp").exits(0);
}

#[test]
fn the_official_clients_list_and_call_the_tools() {
    let Some(root) = tools("") else { return };
    let (trial, here) = (stocked(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp"));
    for client in [
        format!("node '{here}/sdk_client.cjs' '{root}node_modules/@modelcontextprotocol/sdk'"),
        format!("'{root}venv/bin/python' '{here}/sdk_client.py'"),
    ] {
        let line =
            format!(r#"{client} exp_compare '{{"a": "old.csv", "b": "--new.csv"}}' trialgate mcp"#);
        let printed = Ran::from(trial.project.shell(&line).output().unwrap()).exits(0).json();
        assert_eq!(printed["tools"], json!(TOOLS));
        assert_eq!(printed["document"]["comparison"]["verdict"], "better");
    }
}
