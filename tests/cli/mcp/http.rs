//! The client on scripted HTTP servers, of both eras of the protocol.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};
use trialgate::mcp::{Class, Host, HttpServer, Outcome, Server as Target};
use trialgate::records::FaultKind;

use super::{Trial, http, mcp, result};
use crate::support::server::{Reply, Request, Server};

/// The scripted server has a runtime of its own, which cannot be started or dropped in another.
fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(work)
}

fn method(request: &Request) -> &str {
    request.body["method"].as_str().unwrap_or_default()
}

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

fn answer(request: &Request, result: Value) -> Reply {
    Reply::new(200, json!({ "jsonrpc": "2.0", "id": request.body["id"], "result": result }))
}

fn text(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn events(body: String) -> Reply {
    Reply { headers: vec![("content-type", "text/event-stream".into())], ..Reply::new(200, body) }
}

/// A server with sessions, named `s1`, `s2`…, that answers tool calls with `call`.
fn with_sessions(call: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
    let sessions = AtomicUsize::new(0);
    Server::start(move |request| match method(request) {
        "server/discover" => Reply::new(400, "no session"),
        "initialize" => {
            let server = json!({ "name": "scripted", "version": "1" });
            let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": server });
            let id = format!("s{}", sessions.fetch_add(1, SeqCst) + 1);
            Reply { headers: vec![("mcp-session-id", id)], ..answer(request, hello) }
        }
        "tools/list" => answer(request, json!({ "tools": [] })),
        "tools/call" => call(request),
        _ => Reply::new(202, ""),
    })
}

#[test]
fn an_expired_session_is_renewed_once_and_the_last_one_is_deleted() {
    let server = with_sessions(|request| {
        match (header(request, "mcp-session-id"), &request.body["params"]["name"]) {
            ("s2", name) if name == "hello" => {
                events(format!("id: 0\ndata:\n\ndata: {}\n\n", answer(request, text("hi")).body))
            }
            _ => Reply::new(404, ""),
        }
    });
    block_on(async {
        let client = Trial::new().connect(&http(&server.url)).await;
        assert_eq!(result(&client, "hello", json!({})).await, "hi");
        assert!(matches!(client.call("gone", json!({})).await, Outcome::Lost(_)));
        let _ = client.close().await;
    });

    let requests = server.requests();
    let calls = requests.iter().filter(|request| method(request) == "tools/call");
    assert_eq!(
        Vec::from_iter(calls.map(|it| header(it, "mcp-session-id"))),
        ["s1", "s2", "s2", "s3"]
    );
    let delete = requests.iter().rfind(|request| request.method == "DELETE").unwrap();
    assert_eq!(
        [header(delete, "mcp-session-id"), header(delete, "mcp-protocol-version")],
        ["s3", "2025-06-18"]
    );
}

#[test]
fn an_outage_is_told_from_a_servers_own_error_and_shows_no_credential() {
    let server = with_sessions(|request| {
        let error =
            json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32602, "message": "no" } });
        match request.body["params"]["name"].as_str().unwrap() {
            "refused" => Reply::new(400, error),
            "cut" => events(": still thinking\n\n".into()),
            "page" => Reply::new(200, "<html>"),
            _ => Reply::new(503, format!("no room for {}", header(request, "x-api-key"))),
        }
    });
    let headers = vec![("X-Api-Key".into(), "open-sesame-42".into())];
    let target =
        Target::Http(HttpServer { url: server.url.clone(), headers, ..Default::default() });
    let trial = Trial::new();
    block_on(async {
        let client = trial.connect(&target).await;
        let refused = Outcome::ProtocolError { code: -32602, message: "no".into() };
        assert_eq!(client.call("refused", json!({})).await, refused);
        for (tool, kind) in [
            ("cut", FaultKind::BadOutput),
            ("page", FaultKind::BadOutput),
            ("busy", FaultKind::Unavailable),
        ] {
            let outcome = client.call(tool, json!({})).await;
            assert!(matches!(&outcome, Outcome::Lost(fault) if fault.kind == kind), "{outcome:?}");
        }
        assert_eq!(client.close().await.unwrap_err().kind, FaultKind::Unavailable);
    });
    let log = trial.project.read("tap.jsonl");
    assert!(log.contains("no room for") && !log.contains("open-sesame"), "{log}");
}

#[test]
fn a_server_that_cannot_be_used_says_why() {
    let old = Server::start(|request| match request.method.as_str() {
        "GET" => events("event: endpoint\ndata: /messages\n\n".into()),
        _ => Reply::new(405, ""),
    });
    let fault = block_on(Trial::new().refusal(&http(&old.url)));
    assert!(fault.message.starts_with("unsupported-transport"), "{fault}");

    let locked = Server::start(|it| Reply::new(if it.path == "/mcp" { 401 } else { 404 }, ""));
    let fault = block_on(Trial::new().refusal(&http(&format!("{}/mcp", locked.url))));
    assert_eq!(fault.kind, FaultKind::Auth, "{fault}");

    // A port that is ours, and that nothing listens on.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let fault =
        block_on(Trial::new().refusal(&http(&format!("http://{}", socket.local_addr().unwrap()))));
    assert_eq!(fault.kind, FaultKind::Network, "{fault}");
}

#[test]
fn a_stateless_task_with_a_question_is_one_call_with_routing_headers() {
    let updates = AtomicUsize::new(0);
    let server = Server::start(move |request| {
        let region = json!({ "region": { "type": "string", "x-mcp-header": "Region" } });
        let question =
            json!({ "method": "elicitation/create", "params": { "message": "Deploy now?" } });
        let result = match method(request) {
            "server/discover" => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private",
            }),
            "tools/list" => {
                json!({ "tools": [{ "name": "deploy", "inputSchema": { "properties": region } }] })
            }
            "tools/call" => {
                json!({ "resultType": "task", "taskId": "t1", "status": "working", "pollIntervalMs": 1 })
            }
            "tasks/update" => json!({ "updates": updates.fetch_add(1, SeqCst) }),
            _ if updates.load(SeqCst) == 0 => {
                json!({ "status": "input_required", "inputRequests": { "q": question } })
            }
            _ => json!({ "status": "completed", "result": text("deployed") }),
        };
        answer(request, result)
    });
    let rules = json!([{ "match": "Delete", "action": "cancel" }, { "match": "Deploy", "content": { "sure": true } }]);
    let host = Host { elicitation: serde_json::from_value(rules).unwrap(), ..Host::default() };
    let trial = Trial::new();
    block_on(async {
        let client = trial.connect_as(&http(&server.url), host).await;
        assert_eq!(result(&client, "deploy", json!({ "region": "zürich" })).await, "deployed");
        client.close().await.unwrap();
    });

    let requests = server.requests();
    let sent = |name| requests.iter().find(|request| method(request) == name).unwrap();
    let routing = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-region"];
    assert_eq!(
        routing.map(|name| header(sent("tools/call"), name)),
        ["2026-07-28", "tools/call", "deploy", "=?base64?esO8cmljaA==?="]
    );
    let given = json!({ "q": { "action": "accept", "content": { "sure": true } } });
    assert_eq!(sent("tasks/update").body["params"]["inputResponses"], given);
    let records = trial.tap.log.read().unwrap();
    assert_eq!(
        Vec::from_iter(records.iter().map(|it| &it.tool)),
        ["server/discover", "tools/list", "deploy"]
    );
    assert!(records[2].class == Class::Ok && mcp(&records[2]).task);
}
