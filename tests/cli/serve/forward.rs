//! `[serve.forward]`.

use std::sync::atomic::Ordering;

use super::sinks::Collector;
use super::*;
use crate::support::server::{Reply, Server};
use crate::support::wait_until;

fn forwarding(collector: &Collector, more: &str) -> Project {
    configured(&format!("[serve.forward]\nencoding = 'json'\n{more}"))
        .with_variable("TRIALGATE_FORWARD_URL", &collector.server.url)
}

fn ids(spans: &[Value]) -> Vec<Value> {
    spans.iter().map(|it| json!([it["traceId"], it["spanId"], it["parentSpanId"]])).collect()
}

fn plain(ids: std::ops::Range<u64>) -> Vec<Value> {
    ids.map(|id| span(1, id, 0, json!({}))).collect()
}

#[test]
fn spans_are_relayed_once_with_their_ids_and_no_text() {
    let (collector, spans) = (Collector::start(200), talkative(1, "s"));
    let project = forwarding(&collector, "project = 'till'");
    let server = Serving::start(&project, "");
    server.export(&spans[..3]);
    server.export(&spans);
    server.stop();
    let (relayed, taken) = (collector.spans(), collector.taken());
    assert_eq!(ids(&relayed), ids(&spans));
    assert!(!json!(taken).to_string().contains("PRIVATE"), "{taken:?}");
    assert_eq!(
        attribute(&taken[0]["resourceSpans"][0]["resource"], "trialgate.project").unwrap(),
        "till"
    );
    assert_eq!(relayed[2]["status"]["code"], 2);

    let far = Project::new();
    let server = Serving::start(&far, "");
    taken.iter().for_each(|body| _ = server.post("/v1/traces", body).is(200));
    assert_eq!(totals(&far.json("show s", 0)["session"]), totals_of(1));
}

#[test]
fn a_repeat_is_not_relayed_by_a_second_server_or_after_a_restart() {
    let collector = Collector::start(200);
    let project = forwarding(&collector, "");
    let servers = [Serving::start(&project, ""), Serving::start(&project, "")];
    servers.iter().for_each(|server| server.export(&plain(1..4)));
    servers.into_iter().for_each(Serving::stop);
    let server = Serving::start(&project, "");
    server.export(&plain(1..5));
    server.stop();
    assert_eq!(ids(&collector.spans()), ids(&plain(1..5)));
}

#[test]
fn a_repeat_of_what_a_crash_kept_from_being_relayed_is() {
    let collector = Collector::start(503);
    let project = forwarding(&collector, "");
    let server = Serving::start(&project, "");
    server.export(&plain(1..4));
    wait_until(|| server.metric("sink_failures_total{sink=\"forward\"}") > 0);
    drop(server);
    collector.status.store(200, Ordering::SeqCst);
    let server = Serving::start(&project, "");
    server.export(&plain(1..4));
    wait_until(|| server.metric("sink_sent_total{sink=\"forward\"}") == 3);
}

#[test]
fn spans_that_a_200_rejects_count_as_dropped() {
    let answer = json!({ "partialSuccess": { "rejectedSpans": "2", "errorMessage": "too old" } });
    let collector = Server::start(move |_| Reply::new(200, &answer));
    let project = configured("[serve.forward]\nencoding = 'json'")
        .with_variable("TRIALGATE_FORWARD_URL", &collector.url);
    let server = Serving::start(&project, "");
    server.export(&plain(1..4));
    wait_until(|| server.metric("sink_dropped_total{sink=\"forward\"}") == 2);
    assert_eq!((server.metric("sink_sent_total{sink=\"forward\"}"), collector.count()), (1, 1));
}

#[test]
fn full_spans_are_redacted_even_of_a_value_purged_while_they_waited() {
    let collector = Collector::start(503);
    let project =
        forwarding(&collector, "mode = 'full'").with_variable("SHOP_TOKEN", "open-sesame-42");
    let server = Serving::start(&project, "");
    let own = span(
        1,
        2,
        0,
        json!({ "db.password": "hunter2-hunter2", "llm.token_count.total": 123_456 }),
    );
    server.export(&[chat(1, 1, 0, None, "try open-sesame-42 or lavender-91"), own]);
    project.run("purge --rule 'lavender-\\d+'").exits(0);
    // A request that was made before the purge has ended by the time of the next.
    let tries = collector.server.count();
    wait_until(|| collector.server.count() > tries);
    collector.status.store(200, Ordering::SeqCst);
    server.stop();
    let spans = collector.spans();
    assert!(
        attribute(&spans[0], "gen_ai.input.messages")
            .unwrap()
            .contains("try [redacted:env] or [redacted:purged]")
    );
    assert_eq!(attribute(&spans[0], "gen_ai.usage.input_tokens").unwrap(), "1000");
    assert_eq!(attribute(&spans[1], "llm.token_count.total").unwrap(), "123456");
    assert!(!spans[1].to_string().contains("hunter2"));
}

#[test]
fn an_outage_drops_the_oldest_beyond_the_buffer_and_the_rest_go_in_thousands() {
    let collector = Collector::start(429);
    let project = forwarding(&collector, "max_buffer_spans = 1200");
    let server = Serving::start(&project, "");
    server.export(&plain(1..1301));
    wait_until(|| collector.server.count() > 0);
    assert_eq!(server.metric("sink_dropped_total{sink=\"forward\"}"), 100);
    collector.status.store(200, Ordering::SeqCst);
    wait_until(|| server.metric("sink_waiting{sink=\"forward\"}") == 0);
    assert_eq!(ids(&collector.spans()), ids(&plain(101..1301)));
    assert_eq!(
        collector.taken().iter().map(|it| spans_in(it).len()).collect::<Vec<_>>(),
        [1000, 200]
    );
}

#[test]
fn a_batch_that_is_refused_is_dropped_and_the_next_goes_through() {
    let collector = Collector::start(400);
    let project = forwarding(&collector, "");
    let server = Serving::start(&project, "");
    server.export(&plain(1..4));
    wait_until(|| server.metric("sink_dropped_total{sink=\"forward\"}") == 3);
    collector.status.store(200, Ordering::SeqCst);
    server.export(&plain(4..6));
    server.stop();
    assert_eq!((collector.server.count(), ids(&collector.spans())), (2, ids(&plain(4..6))));
}

#[test]
fn a_server_will_not_send_to_itself() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let project =
        Project::new().with_variable("TRIALGATE_FORWARD_URL", &format!("http://localhost:{port}"));
    let refused = project.run(&format!("serve --port {port}")).exits(2);
    // Another test may have taken the port meanwhile.
    assert!(
        ["is this server", "cannot listen"].iter().any(|it| refused.stderr.contains(it)),
        "{refused:?}"
    );
}
