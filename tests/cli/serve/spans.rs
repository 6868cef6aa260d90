//! What becomes of the spans that `serve` acknowledges.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::*;
use crate::capture::everything_stored;
use crate::support::wait_until;

#[test]
fn spans_that_come_apart_and_again_give_the_session_that_their_file_does() {
    let (live, filed, spans) = (Project::new(), Project::new(), talkative(7, "chat-1"));
    filed.write("spans.json", export(&spans).to_string()).run("ingest spans.json").exits(0);
    let server = Serving::start(&live, "");
    // As an SDK sends them: the root, which alone names the session, ends last.
    server.export(&spans[1..3]);
    assert_eq!(sessions(&live)[0]["id"], format!("{:032x}", 7));
    server.export(&spans[3..]);
    server.export(&spans[..1]);
    assert_eq!(live.json("show chat-1", 0), filed.json("show chat-1", 0));
    server.export(&spans);
    assert_eq!(live.json("ingest", 0)["ingest"]["events"], 0);
    let [session] = &sessions(&live)[..] else { panic!("{:?}", sessions(&live)) };
    assert_eq!((&session["agent"], totals(session)), (&json!("shop"), totals_of(1)));
    assert_eq!(live.json("show chat-1", 0), filed.json("show chat-1", 0));
}

#[test]
fn a_call_counts_once_though_its_wrapper_comes_after_an_ingest() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    for span in [chat(1, 3, 2, Some("s"), "hi"), chat(1, 2, 1, None, "hi"), agent(1, 1, "s")] {
        server.export(&[span]);
        assert_eq!(sessions(&project).iter().map(totals).collect::<Vec<_>>(), [totals_of(1)]);
    }
}

#[test]
fn a_bad_span_is_reported_and_costs_only_itself() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    let with = |key: &str, value: Value| {
        let mut span = chat(1, 9, 0, Some("s"), "hi");
        span[key] = value;
        span
    };
    let nested = format!("{}{}", "[".repeat(127), "]".repeat(127));
    let deep =
        json!({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": nested });
    let mut protobufs_own = with("traceId", json!("AAAAAAAAAAAAAAAAAAAAAQ=="));
    (protobufs_own["kind"], protobufs_own["status"]) = (json!("SPAN_KIND_CLIENT"), Value::Null);
    let good = [chat(1, 1, 0, Some("s"), "hi"), span(1, 2, 0, deep), protobufs_own];
    let long = chat(1, 3, 0, Some(&"s".repeat(513)), "hi");
    let bad = [
        with("spanId", json!("")),
        with("traceId", json!("xyz")),
        with("attributes", json!(3)),
        long,
    ];
    let answer = server.post("/v1/traces", export(&[&good[..], &bad[..]].concat())).is(200).json();
    assert_eq!(answer["partialSuccess"]["rejectedSpans"].to_string().trim_matches('"'), "4");
    assert_eq!(
        [server.metric("spans_stored_total"), server.metric("spans_rejected_total")],
        [3, 4]
    );
    assert_eq!(totals(&project.json("show s", 0)["session"]), totals_of(2));

    for body in ["{", "[1]", r#"{"resourceLogs":[]}"#, r#"{"resourceSpans":3}"#] {
        server.post("/v1/traces", body).is(400).says("not an OTLP trace export");
    }
    let protobuf = ["content-type: application/x-protobuf"];
    server
        .send("POST /v1/traces", &protobuf, [0x0a, 0x7f, 1])
        .is(400)
        .says("application/x-protobuf");
    server.send("POST /v1/traces", &protobuf, "").is(200);
    server.send("POST /v1/traces", &["content-type: text/plain"], "{}").is(415);
    server.post("/v1/logs", "{}").is(404);
}

#[test]
fn a_kill_under_load_loses_no_acknowledged_span() {
    let project = Project::new();
    let (server, done) = (Serving::start(&project, ""), AtomicUsize::new(0));
    let client = |number: u64| {
        let (session, mut acknowledged) = (format!("client-{number}"), 0);
        loop {
            let first = acknowledged + 1;
            let spans: Vec<_> =
                (first..first + 5).map(|id| chat(number, id, 0, Some(&session), "hi")).collect();
            match server.try_send("POST /v1/traces", &[], export(&spans).to_string().as_bytes()) {
                Some(answer) => _ = answer.is(200),
                None => return acknowledged,
            }
            acknowledged += 5;
            done.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    };
    let acknowledged = std::thread::scope(|threads| {
        let clients = [1, 2, 3].map(|number| threads.spawn(move || client(number)));
        wait_until(|| done.load(Ordering::Relaxed) >= 15);
        project.run("ingest").exits(0);
        let before = done.load(Ordering::Relaxed);
        wait_until(|| done.load(Ordering::Relaxed) >= before + 15);
        signal(&server.child, "KILL");
        clients.map(|client| client.join().unwrap())
    });
    let stored = sessions(&project);
    for (number, acknowledged) in (1..).zip(acknowledged) {
        let session = stored.iter().find(|it| it["id"] == format!("client-{number}"));
        let calls = session.map_or(0, |it| it["stats"]["llm_calls"].as_u64().unwrap());
        // The request under way is stored whole or not at all.
        assert!([acknowledged, acknowledged + 5].contains(&calls), "{calls} of {acknowledged}");
    }
}

#[test]
fn a_torn_record_and_a_journal_that_is_read_twice_change_nothing() {
    let project = Project::new();
    Serving::start(&project, "").export(&talkative(1, "s"));
    let is_journal = |path: &std::path::Path| path.extension().is_some_and(|it| it == "open");
    let (path, whole) = project.store().into_iter().find(|it| is_journal(&it.0)).unwrap();
    let records = whole.splitn(2, |&byte| byte == b'\n').nth(1).unwrap();
    for _ in 0..2 {
        let torn = [&whole[..], &records[..records.len() / 2]].concat();
        project.write(&format!(".trialgate/{}", path.display()), torn);
        assert_eq!(sessions(&project).iter().map(totals).collect::<Vec<_>>(), [totals_of(1)]);
    }
}

#[test]
fn a_backlog_is_joined_though_nothing_reads_the_store() {
    let project = Project::new();
    Serving::start(&project, "").export(&talkative(1, "s"));
    let is_journal = |path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "open");
    let journal =
        project.path(".trialgate").join(project.store().into_keys().find(is_journal).unwrap());
    // As a torn record would, this adds only to its size.
    std::fs::File::options().write(true).open(journal).unwrap().set_len(33 << 20).unwrap();
    let server = Serving::start(&project, "");
    wait_until(|| server.metric("journal_bytes") == 0);
    server.stop();
    let rest = project.run("ingest --received").exits(0).says(&["0 new events"]);
    assert!(!rest.stdout.contains("no transcript"));
    assert_eq!(totals(&sessions(&project)[0]), totals_of(1));
}

#[test]
fn two_servers_on_one_store_make_one_whole_session() {
    let project = Project::new();
    let servers = [Serving::start(&project, ""), Serving::start(&project, "")];
    std::thread::scope(|threads| {
        // Both get the spans from 11 to 20.
        for (server, ids) in servers.iter().zip([2..=20, 11..=31]) {
            threads.spawn(|| ids.for_each(|id| server.export(&[chat(1, id, 1, None, "hi")])));
        }
        project.run("ingest").exits(0);
    });
    servers[1].export(&[agent(1, 1, "shared")]);
    let [session] = &sessions(&project)[..] else { panic!("{:?}", sessions(&project)) };
    assert_eq!((&session["id"], totals(session)), (&json!("shared"), totals_of(30)));
}

#[test]
fn frequent_small_ingests_do_not_each_leave_a_file() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    for trace in 1..=4 {
        server.export(&[chat(trace, 1, 0, None, "hi")]);
        assert_eq!(sessions(&project).len() as u64, trace);
    }
    assert_eq!(
        project.store().keys().filter(|path| path.starts_with("sessions/events")).count(),
        1
    );
}

#[test]
fn secrets_never_reach_a_journal_and_metadata_mode_keeps_no_text() {
    let project = Project::new().with_variable("SHOP_TOKEN", "open-sesame-42");
    let server = Serving::start(&project, "");
    server.export(&[chat(1, 1, 0, Some("of-open-sesame-42"), "log in with open-sesame-42")]);
    let stored = everything_stored(&project);
    assert!(stored.contains("log in with [redacted:env]") && !stored.contains("sesame"));

    let project = configured("[capture]\nmode = 'metadata'");
    Serving::start(&project, "").export(&talkative(1, "s"));
    assert!(!everything_stored(&project).contains("PRIVATE"));
    assert_eq!(totals(&sessions(&project)[0]), totals_of(1));
    assert!(!everything_stored(&project).contains("PRIVATE"));
}

#[test]
fn purge_reaches_journals_and_kept_spans_and_a_running_server_learns_of_it() {
    let project = Project::new();
    let server = Serving::start(&project, "");
    let leak = |trace| {
        [chat(trace, 1, 0, Some("s"), "hi"), chat(trace, 2, 0, Some("s"), "it is lavender-91")]
    };
    // Only a trace's first prompt is an event, so the second is in the kept spans alone.
    server.export(&leak(1));
    project.run("ingest").exits(0);
    server.export(&leak(2));
    let before = project.store();
    let dry = project.json("purge --rule 'lavender-\\d+' --dry-run", 0);
    assert_eq!((dry["purge"]["files"].as_array().unwrap().len(), project.store()), (2, before));
    project.run("purge --rule 'lavender-\\d+'").exits(0);
    assert!(!everything_stored(&project).contains("lavender"));
    server.export(&leak(3));
    assert!(!everything_stored(&project).contains("lavender"));
    assert_eq!(totals(&sessions(&project)[0]), totals_of(6));
    assert!(!everything_stored(&project).contains("lavender"));
}

#[test]
fn a_store_that_cannot_be_written_gives_503_until_it_can() {
    let project = Project::new();
    let (server, spans) = (Serving::start(&project, ""), talkative(1, "s"));
    let (live, aside) = (project.path(".trialgate/sessions/live"), project.path("aside"));
    std::fs::rename(&live, &aside).unwrap();
    server.post("/v1/traces", export(&spans)).is(503).says("retry-after: 1");
    server.get("/readyz").is(503);
    std::fs::rename(&aside, &live).unwrap();
    server.get("/readyz").is(200);
    server.export(&spans);
    assert_eq!(server.metric("requests_total{status=\"503\"}"), 2);
    server.stop();
    assert_eq!(totals(&sessions(&project)[0]), totals_of(1));
}
