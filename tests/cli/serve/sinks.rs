//! `[[sinks]]`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use super::*;
use crate::support::server::{Reply, Server};
use crate::support::wait_until;

/// A collector whose status can be changed, and that keeps what it answered with 200.
pub(super) struct Collector {
    pub server: Server,
    pub status: Arc<AtomicU16>,
    taken: Arc<std::sync::Mutex<Vec<Value>>>,
}

impl Collector {
    pub fn start(status: u16) -> Self {
        let (status, taken) =
            (Arc::new(AtomicU16::new(status)), Arc::<std::sync::Mutex<Vec<_>>>::default());
        let (given, kept) = (status.clone(), taken.clone());
        let server = Server::start(move |request| {
            let status = given.load(Ordering::SeqCst);
            kept.lock().unwrap().extend((status == 200).then(|| request.body.clone()));
            Reply::new(status, "{}")
        });
        Self { server, status, taken }
    }

    fn sink(&self, kind: &str, more: &str) -> String {
        format!(
            "[[sinks]]\nkind = '{kind}'\nendpoint = '{}'\nencoding = 'json'\n{more}\n",
            self.server.url
        )
    }

    pub fn taken(&self) -> Vec<Value> {
        self.taken.lock().unwrap().clone()
    }

    pub fn spans(&self) -> Vec<Value> {
        self.taken().iter().flat_map(spans_in).collect()
    }

    fn spans_of(&self, operation: &str) -> Vec<Value> {
        let is_meant = |span: &Value| {
            attribute(span, "gen_ai.operation.name").is_some_and(|it| it == operation)
        };
        self.spans().into_iter().filter(is_meant).collect()
    }

    /// The id and the prompt tokens of each `invoke_agent` span.
    fn roots(&self) -> Vec<(Value, String)> {
        let root = |span: &Value| {
            (span["spanId"].clone(), attribute(span, "gen_ai.usage.input_tokens").unwrap())
        };
        self.spans_of("invoke_agent").iter().map(root).collect()
    }

    fn event_ids(&self) -> Vec<String> {
        let events =
            self.taken().into_iter().flat_map(|body| body["events"].as_array().unwrap().clone());
        let mut ids: Vec<_> = events.map(|event| event["id"].to_string()).collect();
        ids.sort();
        ids
    }
}

#[track_caller]
fn import(project: &Project, spans: &[Value]) -> Ran {
    project.write("spans.json", export(spans).to_string()).run("ingest spans.json").exits(0)
}

fn calls(count: u64) -> Vec<Value> {
    (1..=count).map(|id| chat(1, id, 0, Some("s"), "hi")).collect()
}

fn stored_ids(project: &Project, session: &str) -> Vec<String> {
    let shown = project.json(&format!("show {session}"), 0);
    let mut ids: Vec<_> =
        shown["events"].as_array().unwrap().iter().map(|it| it["id"].to_string()).collect();
    ids.sort();
    ids
}

#[test]
fn metadata_is_the_default_and_holds_no_prompt_output_or_error_text() {
    let collectors = [(); 4].map(|()| Collector::start(200));
    let full = "mode = 'full'\nheaders = { x-key = 'Key ${SINK_KEY}' }";
    let kinds = [("otlp", ""), ("http", ""), ("otlp", full), ("http", full)];
    let sinks = collectors.iter().zip(kinds).map(|(it, (kind, more))| it.sink(kind, more));
    import(
        &configured(&sinks.collect::<String>()).with_variable("SINK_KEY", "k1"),
        &talkative(1, "s"),
    );
    let [otlp, http, full_otlp, full_http] =
        collectors.each_ref().map(|it| json!(it.taken()).to_string());
    for bare in [otlp, http] {
        assert!(bare.contains("lookup") && !bare.contains("PRIVATE"), "{bare}");
    }
    for part in ["prompt", "reply", "argument", "output", "error"].map(|it| format!("PRIVATE {it}"))
    {
        assert!(full_otlp.contains(&part) && full_http.contains(&part), "{part}");
    }
    let errors = &collectors[1].taken()[0]["sessions"][0]["stats"]["llm_errors"];
    assert_eq!((&errors["count"], &errors["error"]), (&json!(1), &Value::Null));
    let request = &collectors[2].server.requests()[0];
    assert_eq!(
        (&*request.path, request.headers["x-key"].to_str().unwrap()),
        ("/v1/traces", "Key k1")
    );
    let call =
        &collectors[0].spans_of("chat").into_iter().find(|it| it["name"] == "chat m").unwrap();
    let counts = ["gen_ai.usage.input_tokens", "trialgate.usage.uncached_input_tokens"];
    assert_eq!(counts.map(|key| attribute(call, key).unwrap()), ["1000", "300"]);
}

#[test]
fn an_import_sends_only_new_events_and_the_root_again_with_new_totals() {
    let (project, otlp, http) = (Project::new(), Collector::start(200), Collector::start(200));
    project
        .write("old.json", export(&talkative(9, "old")).to_string())
        .run("ingest old.json")
        .exits(0);
    project.write(".trialgate/config.toml", otlp.sink("otlp", "") + &http.sink("http", ""));
    for count in [2, 2, 3] {
        import(&project, &calls(count));
    }
    // Neither a change of settings nor a purge makes an event new.
    project.write(
        ".trialgate/config.toml",
        project.read(".trialgate/config.toml") + "[capture]\nredact = []",
    );
    project.run("purge --rule 'PRIVATE reply'").exits(0);
    project.run("ingest").exits(0);
    assert_eq!((otlp.spans_of("chat").len(), http.event_ids()), (3, stored_ids(&project, "s")));
    let roots = otlp.roots();
    assert_eq!(roots, [(roots[0].0.clone(), "2000".into()), (roots[0].0.clone(), "3000".into())]);
}

#[test]
fn events_whose_commit_failed_go_with_the_retry() {
    let http = Collector::start(200);
    let project = configured(&http.sink("http", ""));
    project.run("ingest").exits(0);
    let (events, aside) = (project.path(".trialgate/sessions/events"), project.path("aside"));
    std::fs::rename(&events, &aside).unwrap();
    project.write("spans.json", export(&calls(2)).to_string()).run("ingest spans.json").exits(3);
    assert_eq!(http.server.count(), 0);
    std::fs::rename(&aside, &events).unwrap();
    import(&project, &calls(2));
    assert_eq!(http.event_ids(), stored_ids(&project, "s"));
}

#[test]
fn a_long_session_goes_on_from_the_batch_that_failed() {
    let server =
        Server::start(|request| Reply::new(if request.number == 1 { 503 } else { 200 }, "{}"));
    let project = configured(&format!("[[sinks]]\nkind = 'http'\nendpoint = '{}'", server.url));
    import(&project, &calls(600)).says(&["Sink `http` is behind", "HTTP 503"]);
    project.run("ingest").exits(0);
    let events = |at: usize| server.requests()[at].body["events"].as_array().unwrap().clone();
    let mut ids: Vec<_> =
        [events(0), events(2)].concat().iter().map(|it| it["id"].to_string()).collect();
    ids.sort();
    assert_eq!((server.count(), events(0).len(), ids), (3, 1000, stored_ids(&project, "s")));
}

#[test]
fn a_kill_repeats_only_the_request_that_was_under_way() {
    let server = Server::start(|request| Reply {
        delay: std::time::Duration::from_secs(if request.number == 1 { 60 } else { 0 }),
        ..Reply::new(200, "{}")
    });
    let project = configured(&format!("[[sinks]]\nkind = 'http'\nendpoint = '{}'", server.url));
    let serving = Serving::start(&project, "");
    serving.export(&calls(600));
    wait_until(|| server.count() == 2);
    drop(serving);
    project.run("ingest").exits(0);
    let events = |at: usize| server.requests()[at].body["events"].clone();
    assert!(server.count() == 3 && events(2) == events(1));
}

#[test]
fn a_wrong_path_or_encoding_loses_nothing_but_a_bad_batch_is_dropped() {
    let http = Collector::start(400);
    let project = configured(&http.sink("http", ""));
    import(&project, &talkative(2, "t")).says(&["dropped"]);
    for status in [404, 405, 415] {
        http.status.store(status, Ordering::SeqCst);
        import(&project, &calls(2)).says(&["is behind"]);
    }
    http.status.store(200, Ordering::SeqCst);
    project.run("ingest").exits(0);
    assert_eq!(http.event_ids(), stored_ids(&project, "s"));
}

#[test]
fn reasoning_tokens_of_spans_and_rollouts_are_sent() {
    let (otlp, key) = (Collector::start(200), "gen_ai.usage.reasoning.output_tokens");
    let project = configured(&otlp.sink("otlp", ""));
    let call = |id| span(1, id, 0, json!({ "gen_ai.usage.output_tokens": 50, key: 20 }));
    import(&project, &[call(1), call(2)]);
    let tokens = json!({ "input_tokens": 9, "output_tokens": 8, "reasoning_output_tokens": 7 });
    let info = json!({ "total_token_usage": tokens, "last_token_usage": tokens });
    let lines = [
        ("session_meta", json!({ "id": "r" })),
        ("event_msg", json!({ "type": "token_count", "info": info })),
    ]
    .map(|(kind, it)| json!({ "timestamp": "2026-05-01T10:00:00Z", "type": kind, "payload": it }));
    project.lines("rollout.jsonl", lines).run("ingest rollout.jsonl").exits(0);
    let sent = |kind| Vec::from_iter(otlp.spans_of(kind).iter().flat_map(|it| attribute(it, key)));
    assert_eq!(sent("chat"), ["20", "20", "7"]);
    assert_eq!(sent("invoke_agent"), ["40", "7"]);
}

#[test]
fn a_sink_that_is_down_holds_up_nothing_and_catches_up_after_a_restart() {
    let (down, locked, up) = (Collector::start(503), Collector::start(401), Collector::start(200));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let hung =
        format!("[[sinks]]\nkind = 'otlp'\nendpoint = 'http://{}'", silent.local_addr().unwrap());
    let sinks = [&down, &locked, &up].map(|it| it.sink("http", "")).concat();
    let project = configured(&(sinks + &hung));
    let server = Serving::start(&project, "");
    server.export(&talkative(1, "s"));
    wait_until(|| server.metric("sink_sent_total{sink=\"http-3\"}") > 0 && down.server.count() > 0);
    // A repeat adds nothing downstream.
    server.export(&talkative(1, "s"));
    server.export(&[chat(1, 9, 1, None, "more")]);
    let stored = stored_ids(&project, "s");
    wait_until(|| {
        up.event_ids().len() >= stored.len() && server.metric("sink_down{sink=\"http\"}") == 1
    });
    assert_eq!(up.event_ids(), stored);
    drop(server);

    let _server = Serving::start(&project, "");
    for collector in [&down, &locked] {
        collector.status.store(200, Ordering::SeqCst);
        wait_until(|| collector.event_ids().len() >= stored.len());
        assert_eq!(collector.event_ids(), stored);
    }
}

#[test]
fn an_open_sessions_root_is_sent_again_once_it_is_quiet() {
    let otlp = Collector::start(200);
    let project = configured(&otlp.sink("otlp", ""));
    let server = Serving::start(&project, "");
    // This one waits for its root, which names its session.
    server.export(&[chat(2, 2, 1, None, "hi")]);
    server.export(&calls(1));
    wait_until(|| otlp.roots().len() == 1);
    let extended = std::time::Instant::now();
    server.export(&calls(2));
    wait_until(|| otlp.roots().len() == 2);
    assert!(extended.elapsed().as_millis() >= 9_900);
    let roots = otlp.roots();
    assert_eq!((&roots[1], otlp.spans_of("chat").len()), (&(roots[0].0.clone(), "2000".into()), 2));
    server.export(&[agent(2, 1, "late")]);
    server.stop();
    let session = |span: &Value| attribute(span, "gen_ai.conversation.id").unwrap();
    assert_eq!(otlp.spans_of("chat").iter().map(session).collect::<Vec<_>>(), ["s", "s", "late"]);
}

#[test]
fn a_round_trip_keeps_tokens_and_cost() {
    let far = Project::new();
    let server = Serving::start(&far, "");
    let near = configured(&format!("[[sinks]]\nkind = 'otlp'\nendpoint = '{}'", server.url()));
    for count in [2, 3] {
        import(&near, &[calls(count), talkative(2, "t")].concat());
    }
    assert_eq!(sessions(&far).iter().map(totals).collect::<Vec<_>>(), [totals_of(3), totals_of(1)]);

    // The agent's own total is more than its calls add up to.
    let usage = json!({ "input_tokens": 70, "output_tokens": 7 });
    let message =
        json!({ "id": "m1", "model": "claude-sonnet-4-5", "content": [], "usage": usage });
    let lines = [
        json!({ "type": "assistant", "session_id": "u", "message": message }),
        json!({ "type": "result", "session_id": "u", "total_cost_usd": 1.5, "usage": usage }),
    ];
    near.lines("stream.jsonl", lines).run("ingest stream.jsonl").exits(0);
    assert_eq!(totals(&sessions(&far)[2]), [1.0, 70.0, 0.0, 0.0, 7.0, 1.5]);

    if let Some(transcripts) = crate::support::data("transcripts") {
        near.run(&format!("ingest {transcripts}"));
        wait_until(|| !near.run("ingest").stderr.contains("behind"));
        let all = |project: &Project| {
            let listed = project.json("sessions --subagents --include-runs --empty", 0);
            let rounded = |it: &Value| (it["id"].to_string(), format!("{:.9?}", totals(it)));
            listed["sessions"]
                .as_array()
                .unwrap()
                .iter()
                .map(rounded)
                .collect::<std::collections::BTreeMap<_, _>>()
        };
        assert!(all(&near).len() > 10);
        assert_eq!(all(&far), all(&near));
    }
}

#[test]
fn only_the_user_may_add_a_sink_and_a_bad_one_is_named() {
    let collector = Collector::start(200);
    let sink = &*collector.sink("otlp", "");
    for section in [sink, "[serve.forward]\nmode = 'full'"] {
        let project = Project::new();
        project
            .write("trialgate.toml", section)
            .run("serve --port 0")
            .exits(2)
            .says(&["the user's to set"]);
    }
    for (more, said) in [
        ("mdoe = 'full'", "did you mean `mode`"),
        ("name = '../x'", "name is not valid"),
        ("name = 'forward'", "is taken"),
        ("headers = { key = '${UNSET}' }", "`UNSET` is not set"),
    ] {
        let project = configured(&format!("{sink}{more}"));
        project.run("serve --port 0").exits(2).says(&["config.toml", said]);
    }
}
