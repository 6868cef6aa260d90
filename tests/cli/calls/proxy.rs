use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::mpsc;

use super::*;
use crate::capture::everything_stored;
use crate::support::{assert_near, signal, wait_until};

fn hello() -> Server {
    Server::start(|request| message(request.number, text("Hello."), (2000, 0)))
}

#[test]
fn a_call_passes_unchanged_and_show_prints_it() {
    let server = hello();
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "");
    let sent = request("Be brief.\nBe kind.", &[user("Hi")]);
    proxy.call(&sent);
    let got = &server.requests()[0];
    assert_eq!(
        (&*got.path, &got.body, got.headers["x-api-key"].to_str().unwrap()),
        ("/v1/messages", &sent, KEY)
    );

    let call = project.json("show s#1", 0)["call"].take();
    assert_eq!(call["system"], sent["system"]);
    assert_eq!((&call["tools"], &call["messages"]), (&sent["tools"], &sent["messages"]));
    assert_eq!(call["settings"], json!({ "max_tokens": 100 }));
    // Sonnet 4.5's list prices: $3 in, $15 out and $0.30 for a cache read, per million.
    assert_near(&call["usage"]["cost_usd"], (10.0 * 3.0 + 5.0 * 15.0 + 2000.0 * 0.3) / 1e6, 1e-12);
    for reference in ["s#-1", "latest#1", call["id"].as_str().unwrap(), &message_id(0)] {
        assert_eq!(project.json(&format!("show {reference}"), 0)["call"], call);
    }
    project.run("show s#1").exits(0).says(&[
        "2  Be kind.",
        "Runs a command.",
        "max_tokens: 100",
        "99.5% of the prompt",
    ]);
    project.run("show s").exits(0).says(&["call #1", "Hello.", "Step"]);
    for missing in ["s#0", "s#2", "s#-2", "s#-0", "s#x"] {
        project.run(&format!("show {missing}")).exits(2).says(&["the session has 1 call"]);
    }
}

#[test]
fn streams_of_all_three_apis_are_read() {
    let server = Server::start(|request| match &*request.path {
        "/v1/messages" => events(&[
            json!({ "type": "message_start", "message": { "id": "m", "usage": { "input_tokens": 7 } } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": text("Hel") }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "lo" } }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 2 } }),
            json!({ "type": "message_stop" }),
        ]),
        "/v1/chat/completions" => events(&[
            json!({ "id": "m", "choices": [{ "delta": { "content": "Hello" }, "finish_reason": "stop" }] }),
            json!({ "choices": [], "usage": { "prompt_tokens": 7, "completion_tokens": 2 } }),
        ]),
        _ => events(&[json!({ "type": "response.completed", "response": {
            "id": "m", "usage": { "input_tokens": 7, "output_tokens": 2 },
            "output": [{ "type": "message", "content": [{ "type": "output_text", "text": "Hello" }] }],
        } })]),
    });
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "");
    let system = json!({ "role": "system", "content": "Rules" });
    for (path, header, body) in [
        (
            "/v1/messages",
            "x-claude-code-session-id",
            json!({ "system": [text("Rules")], "messages": [user("Hi")] }),
        ),
        (
            "/v1/chat/completions",
            "x-trialgate-session",
            json!({ "messages": [system, user("Hi")] }),
        ),
        ("/v1/responses", "session-id", json!({ "instructions": "Rules", "input": "Hi" })),
    ] {
        assert_eq!(proxy.post(path, &[&format!("{header}: {header}")], &body).0, 200);
        let call = project.json(&format!("show {header}#1"), 0)["call"].take();
        let read =
            json!([call["system"], call["messages"], call["reply"]["id"], call["reply"]["text"]]);
        assert_eq!(read, json!(["Rules", [user("Hi")], "m", "Hello"]), "{path}");
        let session = project.json(&format!("show {header}"), 0)["session"].take();
        let stats = &session["stats"];
        assert_eq!(
            json!([session["title"], stats["input_tokens"], stats["output_tokens"]]),
            json!(["Hi", 7, 2])
        );
    }
}

#[test]
fn a_piece_is_passed_on_before_the_next_has_come_and_a_broken_stream_is_no_reply() {
    let (upstream, (heard, hears)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let project = Project::new();
    let proxy = Proxy::start(&project, &format!("http://{}", upstream.local_addr().unwrap()), "");
    let server = std::thread::spawn(move || {
        let (mut stream, _) = upstream.accept().unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {{\"type\":\"ping\"}}\n\n").unwrap();
        hears.recv().unwrap()
    });
    let mut lines = BufReader::new(proxy.open("/v1/messages", &[], br#"{"messages":[]}"#)).lines();
    assert!(lines.any(|line| line.unwrap().contains("ping")));
    heard.send(()).unwrap();
    server.join().unwrap();
    let show = format!("show {}#1 --json", proxy.session);
    wait_until(|| project.run(&show).code == 0);
    let call = project.run(&show).json()["call"].take();
    assert_eq!(
        json!([call["reply"], call["error"]["message"]]),
        json!([null, "the answer ended before the reply did"])
    );
}

#[test]
fn failures_reach_the_client_and_the_session_and_other_paths_only_pass() {
    let server = Server::start(|_| Reply::new(429, json!({ "error": { "message": "slow down" } })));
    let project = project_for(&server);
    let (proxy, body) = (Proxy::start(&project, &server.url, ""), request("", &[user("Hi")]));
    let post = |path, body| proxy.post(path, &["x-trialgate-session: s"], body);
    assert_eq!(post("/v1/messages", &body), (429, r#"{"error":{"message":"slow down"}}"#.into()));
    let no_request = json!([1]);
    assert_eq!(
        [post("/v1/messages/count_tokens", &body).0, post("/v1/messages", &no_request).0],
        [429; 2]
    );
    assert_eq!((post("/elsewhere", &body).0, server.count()), (404, 3));
    drop(server);
    assert_eq!(post("/v1/messages", &body).0, 502);

    let stats = project.json("show s", 0)["session"]["stats"].take();
    assert_eq!(
        json!([stats["turns"], stats["llm_calls"], stats["llm_errors"]["count"]]),
        json!([1, 0, 2])
    );
    project.run("show s#1").exits(0).says(&["HTTP 429: slow down"]);
    project.run("replay s#1 --fork").exits(2).says(&["got no answer"]);
}

#[test]
fn no_key_or_secret_is_stored_and_purge_reaches_the_rest() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let halves = [&token[..20], &token[20..]]
        .map(|half| json!({ "choices": [{ "delta": { "content": half } }] }));
    let server = Server::start(move |request| match request.number {
        0 => Reply::new(401, format!("bad key {KEY}")),
        _ => events(&[
            halves[0].clone(),
            halves[1].clone(),
            json!({ "choices": [{ "finish_reason": "stop" }] }),
        ]),
    });
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "");
    let body = json!({ "messages": [user(format!("{token} {KEY} codename-bluebird"))] });
    let headers = [
        "x-trialgate-session: s",
        &format!("authorization: Bearer {KEY}"),
        "cookie: a=crumbs-of-state",
    ];
    let send = || proxy.post("/v1/chat/completions", &headers, &body).0;
    assert_eq!([send(), send()], [401, 200]);
    for _ in ["in the journal", "in the segments"] {
        let stored = everything_stored(&project);
        assert!(stored.contains("codename-bluebird"));
        assert!(
            [KEY, &token[20..], "crumbs-of-state"].iter().all(|secret| !stored.contains(secret))
        );
        project.run("ingest").exits(0);
    }
    proxy.post(
        "/v1/chat/completions",
        &headers,
        &json!({ "messages": [user("codename-bluebird")] }),
    );
    project.write("values", "codename-bluebird").run("purge --literal values").exits(0);
    proxy.post(
        "/v1/chat/completions",
        &headers,
        &json!({ "messages": [user("Again, codename-bluebird")] }),
    );
    assert!(!everything_stored(&project).contains("codename-bluebird"));
    project.run("show s#2 --json").exits(0).says(&["[redacted:purged]"]);
}

#[test]
fn a_history_is_stored_once_and_whole_and_outlives_a_kill() {
    let server = hello();
    let project = project_for(&server);
    let (proxy, long) = (Proxy::start(&project, &server.url, ""), "word ".repeat(40_000));
    let mut messages = vec![user(&*long)];
    for turn in 0..10 {
        proxy.call(&request("", &messages));
        messages.extend([assistant(text("Hello.")), user(format!("Turn {turn}"))]);
    }
    signal(&proxy.child, "KILL");
    assert!(project.store().values().map(Vec::len).sum::<usize>() < 2 * long.len());
    assert_eq!(project.json("show s#10", 0)["call"]["messages"], json!(messages[..19]));
    assert_eq!(project.json("show s", 0)["session"]["stats"]["turns"], 10);
}

#[test]
fn a_transcripts_usage_wins_over_its_proxied_copy_whichever_comes_first() {
    for is_transcript_first in [true, false] {
        let server = hello();
        let project = project_for(&server);
        let transcribe = || {
            write_transcript(
                &project,
                "/no/shop",
                "2026-03-10T02:00",
                &[user("Hi"), assistant(text("Hello."))],
            )
        };
        is_transcript_first.then(transcribe);
        project.run("ingest").exits(0);
        Proxy::start(&project, &server.url, "").call(&request("", &[user("Hi")]));
        project.run("ingest").exits(0);
        (!is_transcript_first).then(transcribe);

        let session = project.json("show s", 0)["session"].take();
        let counts = ["turns", "llm_calls", "input_tokens", "cache_read_tokens"]
            .map(|it| &session["stats"][it]);
        assert_eq!(json!([session["agent"], counts]), json!(["claude-code", [1, 1, 1000, 0]]));
        assert_eq!(project.json("show s#1", 0)["call"]["usage"]["input_tokens"], 10);
    }
}

#[test]
fn the_capture_settings_hold_for_calls() {
    let server = hello();
    let project = project_for(&server);
    project.write(
        ".trialgate/config.toml",
        "[capture]\nmode = \"metadata\"\nexclude = [\"/no/private\"]",
    );
    let proxy = Proxy::start(&project, &server.url, "");
    proxy.call(&request("Working directory: /no/shop\nPrivate rules", &[user("Private words")]));
    for system in ["Working directory: /no/private/app\n", "A side call"] {
        proxy.post("/v1/messages", &["session-id: hidden"], &request(system, &[user("Hi")]));
    }
    // Claude Code may ask for a title before its first call that names the folder.
    for (session, folder) in [("early", "/no/private"), ("open", "/no/shop")] {
        for system in ["A title", &format!("Working directory: {folder}\n"), "A side call"] {
            let header = format!("x-claude-code-session-id: {session}");
            proxy.post("/v1/messages", &[&header], &request(system, &[user("Hi")]));
        }
    }
    project.run("show early").exits(2);
    assert_eq!(project.json("show open", 0)["session"]["stats"]["llm_calls"], 2);
    assert_eq!(project.json("show s", 0)["session"]["stats"]["input_tokens"], 10);
    project.run("show s#1").exits(2).says(&["metadata"]);
    project.run("show hidden").exits(2);
    let stored = everything_stored(&project);
    assert!(!stored.contains("Private") && !stored.contains("Hello."));
}

#[test]
fn a_subagents_calls_join_its_own_transcript_and_not_its_parents() {
    let server = hello();
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "");
    let headers = ["x-claude-code-session-id: s", "x-claude-code-agent-id: a1"];
    proxy.post("/v1/messages", &headers[..1], &request("Main", &[user("Hi")]));
    proxy.post("/v1/messages", &headers, &request("Helper", &[user("Look")]));
    let check = |agent: &str, input_tokens: u64| {
        let session = project.json("show s:sub:a1", 0)["session"].take();
        assert_eq!(
            json!([session["parent"], session["agent"], session["stats"]["input_tokens"]]),
            json!(["s", agent, input_tokens])
        );
        assert_eq!(project.json("show s#-1", 0)["call"]["system"], "Main");
        assert_eq!(project.json("show s:sub:a1#1", 0)["call"]["system"], "Helper");
    };
    check("proxy", 10);

    let said = [user("Look"), assistant(text("Hello."))];
    write_transcript(&project, "/no/shop", "2026-03-10T02:00", &said);
    let own = project.read(".claude/projects/shop/s.jsonl").replace(&message_id(0), &message_id(1));
    let own = own.replace(r#""uuid":"u"#, r#""isSidechain":true,"agentId":"a1","uuid":"v"#);
    project.write(".claude/projects/shop/s/subagents/agent-a1.jsonl", own);
    check("claude-code", 1000);
}
