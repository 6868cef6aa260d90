//! The client and the tap, on a scripted stdio server.

use std::time::Duration;

use serde_json::{Value, json};
use trialgate::mcp::{Class, Client, Ending, Host, InvalidKind, Outcome, Rewrite, Server};
use trialgate::records::FaultKind;

use super::{Trial, mcp, result, script};
use crate::support::wait_until;

/// Whether the process whose id is in `file` still runs. One that awaits its parent does not.
pub fn runs(trial: &Trial, file: &str) -> bool {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", trial.project.read(file).trim()));
    status.is_ok_and(|status| !status.contains("zombie"))
}

#[tokio::test]
async fn a_tools_error_a_protocol_error_and_an_exit_are_three_outcomes() {
    let trial = Trial::new();
    let client = trial.connect(&trial.scripted("")).await;

    assert_eq!(client.call("fail", json!({})).await, Outcome::ToolError("the disk is full".into()));
    let bug = Outcome::ProtocolError { code: -32603, message: "index out of range".into() };
    assert_eq!(client.call("bug", json!({})).await, bug);
    for tool in ["crash", "docs"] {
        let Outcome::Lost(fault) = client.call(tool, json!({})).await else { panic!("{tool}") };
        assert_eq!(fault.kind, FaultKind::Crash);
        assert!(fault.message.contains("exit code 3") && fault.message.contains("out of cheese"));
    }
    client.close().await.unwrap();

    let endings: Vec<_> = trial.calls().iter().map(|call| mcp(call).ending).collect();
    assert_eq!(endings, [Ending::ToolError, Ending::ProtocolError, Ending::Lost, Ending::Lost]);
    assert_eq!(trial.classes(), [Class::Failed; 4]);
}

#[tokio::test]
async fn the_tap_tells_bad_calls_from_good_ones() {
    let mut trial = Trial::new();
    trial.tap.doc_tools = vec!["docs".into()];
    let client = trial.connect(&trial.scripted("")).await;
    assert_eq!((client.version(), client.instructions()), ("2025-03-26", Some("Add up.")));
    assert_eq!(client.model_tools().len(), 10, "two pages, and no resources or prompts");

    assert_eq!(result(&client, "add", json!({ "a": 1, "b": 2 })).await, "3");
    client.call("add", json!({ "a": "one" })).await;
    client.call("subtract", json!({})).await;
    client.call("docs", Value::Null).await;
    client.close().await.unwrap();

    let calls = trial.calls();
    assert_eq!(trial.classes(), [Class::Ok, Class::Invalid, Class::Invalid, Class::Help]);
    assert_eq!((&calls[0].args, calls[0].input_bytes), (&json!({ "a": 1, "b": 2 }), 13));
    assert_eq!(calls[1].invalid_kind, Some(InvalidKind::SchemaViolation));
    let violations = mcp(&calls[1]).schema_violations.join("\n");
    assert!(
        violations.contains("/a: ") && violations.contains("\"b\" is a required"),
        "{violations}"
    );
    assert_eq!(calls[2].invalid_kind, Some(InvalidKind::UnknownTool));
    assert!(trial.project.read("heard").lines().last().unwrap().contains("progressToken"));
}

#[tokio::test]
async fn a_variant_rewrites_the_list_and_a_hidden_tool_cannot_be_called() {
    let mut trial = Trial::new();
    trial.tap.rewrite = Rewrite {
        descriptions: [("add".into(), "Sums a and b.".into())].into(),
        param_descriptions: [("add".into(), [("b".into(), "The second.".into())].into())].into(),
        hide_tools: vec!["crash".into()],
    };
    let client = trial.connect(&trial.scripted("")).await;

    let add = &client.tools()[0];
    assert_eq!(add.description, "Sums a and b.");
    assert_eq!(
        add.input_schema["properties"]["b"],
        json!({ "type": "number", "description": "The second." })
    );
    assert_eq!(add.listed["x-house"], "kept");
    assert!(client.tools().iter().all(|tool| tool.name != "crash"));
    let called = client.call("crash", json!({})).await;
    assert!(matches!(called, Outcome::ProtocolError { code: -32602, .. }), "{called:?}");
    client.close().await.unwrap();
    assert!(!trial.project.read("heard").contains("crash"));
    assert_eq!(trial.calls()[0].invalid_kind, Some(InvalidKind::UnknownTool));

    let plain = Client::connect(&trial.scripted(""), None, Host::default()).await.unwrap();
    let mut rewrite = trial.tap.rewrite;
    rewrite.check(plain.tools()).unwrap();
    rewrite.param_descriptions.get_mut("add").unwrap().insert("c".into(), String::new());
    assert!(rewrite.check(plain.tools()).unwrap_err().message.contains("no parameter named `c`"));
    rewrite.hide_tools.push("crsh".into());
    assert_eq!(rewrite.check(plain.tools()).unwrap_err().next.unwrap(), "did you mean `crash`?");
}

#[tokio::test]
async fn the_log_holds_no_secret_and_no_large_argument() {
    let trial = Trial::new();
    let mut command = trial.command(&["sh", &script("scripted.sh")]);
    command.env.push(("NOTES_TOKEN".into(), "open-sesame-42".into()));
    let client = trial.connect(&Server::Stdio(command)).await;

    let arguments =
        json!({ "body": "é".repeat(100_000), "password": "hunter2hunter2", "path": "a.txt" });
    assert_eq!(client.call("leak", arguments).await.text(), "bad key open-sesame-42");
    client.close().await.unwrap();

    let (log, call) = (trial.project.read("tap.jsonl"), &trial.calls()[0]);
    assert!(!log.contains("open-sesame") && !log.contains("hunter2"), "{log}");
    let call = call.clone().shortened();
    assert!(call.args.to_string().len() <= 4096 && call.input_bytes > 200_000);
    assert_eq!(call.args["path"], "a.txt");
}

#[tokio::test]
async fn an_answer_that_is_not_quite_json_does_not_hang_its_call() {
    let trial = Trial::new();
    let client = trial.connect(&trial.scripted("")).await;

    assert_eq!(result(&client, "emoji", json!({})).await, "cut \u{fffd}, whole 😀, text \\ud83d");
    let Outcome::Lost(fault) = client.call("nan", json!({})).await else { panic!() };
    assert_eq!(fault.kind, FaultKind::BadOutput);
    assert_eq!(result(&client, "add", json!({ "a": 1, "b": 2 })).await, "3");
}

#[tokio::test]
async fn a_ping_is_answered_and_what_we_do_not_offer_is_refused() {
    let trial = Trial::new();
    result(&trial.connect(&trial.scripted("")).await, "ask", json!({})).await;

    let replies = trial.project.read("replies");
    let replies: Vec<Value> = replies.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(replies[0]["result"], json!({}));
    assert_eq!([&replies[1]["error"]["code"], &replies[2]["error"]["code"]], [-32601, -32601]);
}

#[tokio::test]
async fn a_call_that_is_dropped_is_cancelled_and_recorded() {
    let trial = Trial::new();
    let client = trial.connect(&trial.scripted("")).await;

    let slow = client.call("slow", json!({}));
    tokio::select! {
        outcome = slow => panic!("{outcome:?}"),
        () = async {
            while !trial.project.read("heard").contains("slow") {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        } => {}
    }
    client.close().await.unwrap();

    assert!(trial.project.read("heard").contains("notifications/cancelled"));
    assert_eq!(mcp(&trial.calls()[0]).ending, Ending::Cancelled);
}

#[tokio::test]
async fn a_server_that_dies_of_the_probe_is_started_again_without_it() {
    let trial = Trial::new();
    let client = trial.connect(&trial.scripted("fragile")).await;
    assert_eq!(result(&client, "add", json!({ "a": 1, "b": 2 })).await, "3");
    client.close().await.unwrap();
}

#[tokio::test]
async fn a_server_that_cannot_be_made_ready_is_an_outage_with_its_cause() {
    let trial = Trial::new();
    for (server, cause) in [
        (trial.scripted("broken"), "cannot open notes.db"),
        (trial.scripted("endless"), "repeats a cursor"),
        (trial.stdio(&["./no-such-server"]), "there is no file"),
    ] {
        let fault = trial.refusal(&server).await;
        assert!(fault.kind.is_infra() && fault.message.contains(cause), "{fault:?}");
    }
}

#[tokio::test]
async fn stopping_closes_stdin_then_terminates_then_kills_the_whole_tree() {
    let trial = Trial::new();
    let client = trial.connect(&trial.scripted("stubborn")).await;
    wait_until(|| !trial.project.read("child").is_empty());
    client.close().await.unwrap();

    assert_eq!(
        [trial.project.read("stdin"), trial.project.read("signals")],
        ["closed\n", "TERM\n"]
    );
    wait_until(|| !runs(&trial, "pid") && !runs(&trial, "child"));
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_client_kills_the_whole_tree() {
    let trial = Trial::new();
    let client = trial.connect(&trial.scripted("stubborn")).await;
    wait_until(|| !trial.project.read("child").is_empty());
    drop(client);
    wait_until(|| !runs(&trial, "pid") && !runs(&trial, "child"));
}
