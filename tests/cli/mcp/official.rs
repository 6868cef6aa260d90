//! The client on the protocol's own reference servers, and on its Python SDK.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use trialgate::mcp::{Class, Client, Host, Outcome, Proxy, Sampled, Sampler, Sampling, Server};
use trialgate::records::Fault;

use super::proxy::relayed;
use super::{Listening, Trial, http, mcp, result, script};
use crate::support::tools;

fn reference(name: &str) -> Option<String> {
    tools(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"))
}

fn on_loopback(everything: &str, transport: &str) -> Listening {
    Listening::start(&["node", "--require", &script("loopback.cjs"), everything, transport])
}

#[derive(Default)]
struct Model(Mutex<Vec<Sampling>>);

#[async_trait]
impl Sampler for Model {
    async fn sample(&self, request: Sampling) -> Result<Sampled, Fault> {
        self.0.lock().unwrap().push(request);
        Ok(Sampled { model: "scripted".into(), text: "forty-two".into() })
    }
}

/// Uses every feature of `server-everything`, as a client with `tap` or with none.
async fn use_everything(trial: &Trial, server: &Server, is_tapped: bool) {
    let model = Arc::new(Model::default());
    let rules = json!([
        { "match": "interpretations", "content": { "interpretation": "snake" } },
        { "match": "provide inputs", "content": { "name": "Tester" } },
    ]);
    let host = Host {
        roots: vec![trial.project.path("my work")],
        elicitation: serde_json::from_value(rules).unwrap(),
        sampler: Some(model.clone()),
    };
    let client = Client::connect(server, is_tapped.then(|| trial.tap.clone()), host).await.unwrap();
    assert_eq!(client.version(), "2025-11-25");

    for (tool, arguments, expected) in [
        ("get-sum", json!({ "a": 2, "b": 3 }), "The sum of 2 and 3 is 5."),
        ("get-structured-content", json!({ "location": "Chicago" }), "{\"temperature\":36,"),
        ("get-tiny-image", json!({}), "\n[image/png, "),
        ("list_mcp_resources", json!({}), "demo://resource/dynamic/blob/{resourceId}"),
        ("read_mcp_resource", json!({ "uri": "demo://resource/dynamic/text/1" }), "Resource 1"),
        (
            "get_mcp_prompt",
            json!({ "name": "args-prompt", "arguments": { "city": "Oslo" } }),
            "weather in Oslo",
        ),
        ("trigger-long-running-operation", json!({ "duration": 0.03, "steps": 3 }), "completed"),
        ("trigger-sampling-request", json!({ "prompt": "why?", "maxTokens": 99_999 }), "forty-two"),
        ("trigger-elicitation-request", json!({}), "Name: Tester"),
        ("get-roots-list", json!({}), "/my%20work"),
        (
            "simulate-research-query",
            json!({ "topic": "python", "ambiguous": true }),
            "python (snake)",
        ),
    ] {
        let text = result(&client, tool, arguments).await;
        assert!(text.contains(expected), "{tool}: {text}");
    }
    assert!(matches!(client.call("get-sum", json!({ "a": 2 })).await, Outcome::ToolError(_)));
    client.close().await.unwrap();

    let asked = &model.0.lock().unwrap()[0];
    assert_eq!(
        (asked.system.as_deref(), asked.max_tokens),
        (Some("You are a helpful test server."), 4096)
    );
    assert!(asked.messages[0].from_user && asked.messages[0].text.ends_with("why?"));
}

fn assert_everything_was_recorded(trial: &Trial) {
    assert_eq!(trial.classes(), [vec![Class::Ok; 10], vec![Class::Invalid]].concat());
    let records = trial.tap.log.read().unwrap();
    let find = |tool| records.iter().find(|record| record.tool == tool);
    assert_eq!(mcp(find("trigger-long-running-operation").unwrap()).progress, 3);
    assert!(mcp(find("simulate-research-query").unwrap()).task && find("tasks/get").is_none());
    assert_eq!(find("resources/read").unwrap().args["uri"], "demo://resource/dynamic/text/1");
    for request in ["sampling/createMessage", "elicitation/create", "roots/list"] {
        assert_eq!(find(request).unwrap().class, Class::Meta);
    }
}

#[tokio::test]
async fn everything_works_over_stdio() {
    let Some(everything) = reference("everything") else { return };
    let trial = Trial::new();
    use_everything(&trial, &trial.stdio(&["node", &everything, "stdio"]), true).await;
    assert_everything_was_recorded(&trial);
}

#[tokio::test]
async fn everything_works_over_http() {
    let Some(everything) = reference("everything") else { return };
    let (trial, server) = (Trial::new(), on_loopback(&everything, "streamableHttp"));
    use_everything(&trial, &http(&format!("{}/mcp", server.origin)), true).await;
    assert_everything_was_recorded(&trial);
}

#[tokio::test]
async fn everything_works_from_an_agents_stdio_to_an_http_server() {
    let Some(everything) = reference("everything") else { return };
    let (trial, server) = (Trial::new(), on_loopback(&everything, "streamableHttp"));
    let target = http(&format!("{}/mcp", server.origin));
    let proxy = Proxy::start(target, trial.tap.clone()).await.unwrap();
    use_everything(&trial, &relayed(&trial, &proxy), false).await;
    proxy.close().await.unwrap();
    assert_everything_was_recorded(&trial);
}

#[tokio::test]
async fn the_old_sse_transport_is_refused_by_name() {
    let Some(everything) = reference("everything") else { return };
    let server = on_loopback(&everything, "sse");
    let fault = Trial::new().refusal(&http(&format!("{}/sse", server.origin))).await;
    assert!(fault.message.starts_with("unsupported-transport"), "{fault}");
}

#[tokio::test]
async fn the_filesystem_server_writes_in_its_folder_alone() {
    let Some(filesystem) = reference("filesystem") else { return };
    let trial = Trial::new();
    trial.project.write("work/old.txt", "").write("private.txt", "mine");
    let client = trial.connect(&trial.stdio(&["node", &filesystem, "work"])).await;

    let path = |name| trial.project.path(name);
    result(&client, "write_file", json!({ "path": path("work/new.txt"), "content": "hello" }))
        .await;
    assert!(
        result(&client, "list_directory", json!({ "path": path("work") }))
            .await
            .contains("old.txt")
    );
    client.call("read_text_file", json!({ "path": path("private.txt") })).await;
    client.call("read_text_file", json!({ "file": "old.txt" })).await;
    client.close().await.unwrap();

    assert_eq!(trial.project.read("work/new.txt"), "hello");
    assert_eq!(trial.classes(), [Class::Ok, Class::Ok, Class::Failed, Class::Invalid]);
}

#[tokio::test]
async fn a_stateless_server_gets_its_input_within_one_call() {
    let Some(python) = tools("venv/bin/python") else { return };
    let listening = Listening::start(&[&python, &script("stateless.py"), "http"]);
    for url in [None, Some(format!("{}/mcp", listening.origin))] {
        let trial = Trial::new();
        let server = url.map_or(trial.stdio(&[&python, &script("stateless.py")]), |url| http(&url));
        let rules = serde_json::from_value(json!([{ "content": { "name": "Tester" } }])).unwrap();
        let client =
            trial.connect_as(&server, Host { elicitation: rules, ..Host::default() }).await;
        assert_eq!(client.version(), "2026-07-28");

        let greeting = result(&client, "greet", json!({ "greeting": "Hello" })).await;
        assert_eq!(serde_json::from_str::<Value>(&greeting).unwrap()["result"], "Hello, Tester");
        assert_eq!(
            result(&client, "read_mcp_resource", json!({ "uri": "notes://today" })).await,
            "buy milk"
        );
        client.close().await.unwrap();
        assert_eq!(trial.classes(), [Class::Ok, Class::Ok]);
    }
}

#[tokio::test]
async fn an_http_server_that_exits_mid_call_loses_the_call() {
    let Some(everything) = reference("everything") else { return };
    let (trial, server) = (Trial::new(), on_loopback(&everything, "streamableHttp"));
    let client = trial.connect(&http(&format!("{}/mcp", server.origin))).await;

    let endless = client.call("trigger-long-running-operation", json!({ "duration": 600 }));
    let (outcome, ()) = tokio::join!(endless, async {
        result(&client, "echo", json!({ "message": "still there" })).await;
        drop(server);
    });
    assert!(matches!(outcome, Outcome::Lost(_)), "{outcome:?}");
}
