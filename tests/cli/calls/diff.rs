use trialgate::calls::{Call, Cause, Diff};
use trialgate::capture::SessionStore;

use super::*;
use crate::support::assert_near;

/// Proxies `requests` to a server that reads its cache only for the one numbered `hit`.
fn proxied(requests: &[Value], hit: usize) -> Project {
    let cache = move |number| if number == hit { (5000, 20) } else { (0, 5000) };
    let server = Server::start(move |it| message(it.number, text("Hello."), cache(it.number)));
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "");
    requests.iter().for_each(|request| proxy.call(request));
    project
}

#[test]
fn a_timestamp_in_the_system_prompt_is_named_with_its_line_and_the_share_lost() {
    // 25 characters come before the digit that changes, and 75 from it on.
    let early = |time| format!("Be brief.\nIt is now: {time}\n{}", "é".repeat(73));
    let late = |time| format!("{}\nIt is now {time}", "x".repeat(200));
    let systems = [early("09:11"), early("09:12"), late("09:11"), late("09:12")];
    let project = proxied(&systems.map(|system| request(&system, &[user("Hi")])), usize::MAX);

    let diff = project.json("diff-calls s#2", 0);
    let system = &diff["system"];
    assert_eq!(
        json!([diff["cause"], system["first_change_line"], system["timestamp"]]),
        json!(["system", 2, true])
    );
    assert_near(&system["wasted_prefix_frac"], 0.75, 1e-12);
    project.run("diff-calls s#1 s#2").exits(0).says(&[
        "CACHE MISS",
        "a timestamp",
        "line 2",
        "75.0%",
        "Move text that changes",
    ]);
    assert_eq!(project.json("diff-calls s#-1", 0)["advice"], Value::Null);
    assert_eq!(project.json("diff-calls s#3", 0)["system"]["timestamp"], false);
    project.run("diff-calls s#1").exits(2).says(&["first call"]);
    for calls in ["s#1 s#1", "s#4 s#1"] {
        project.run(&format!("diff-calls {calls}")).exits(2).says(&["earlier call first"]);
    }
}

#[test]
fn the_first_change_in_the_order_of_the_prompt_is_blamed() {
    let mut requests = vec![request("Rules", &[user("Hi")])];
    let changes = [
        ("temperature", json!(0.5), "eviction"),
        ("messages", json!([user("Ho")]), "messages"),
        ("system", json!("Other rules"), "system"),
        ("tools", json!([{ "name": "Read" }]), "tools"),
        ("thinking", json!({ "type": "adaptive" }), "settings"),
        ("model", json!("claude-opus-4-5"), "model"),
    ];
    for (field, value, _) in &changes {
        let mut next = requests[requests.len() - 1].clone();
        next[field] = value.clone();
        requests.push(next);
    }
    let project = proxied(&requests, usize::MAX);
    for ((.., cause), number) in changes.iter().zip(2..) {
        assert_eq!(project.json(&format!("diff-calls s#1 s#{number}"), 0)["cause"], *cause);
    }
    project.run("diff-calls s#5").exits(0).says(&["added Read; removed Bash"]);
}

#[test]
fn a_moved_cache_mark_and_new_messages_are_no_change_and_a_gap_or_eviction_explains_the_rest() {
    let marked = |said| {
        user(json!([{ "type": "text", "text": said, "cache_control": { "type": "ephemeral" } }]))
    };
    let later = request("Rules", &[user("Hi"), assistant(text("Hello.")), marked("More")]);
    let project = proxied(&[request("Rules", &[marked("Hi")]), later.clone(), later], 1);
    project.run("diff-calls s#2").exits(0).says(&["CACHE HIT"]);
    assert_eq!(project.json("diff-calls s#2", 0)["cause"], "none");

    let sessions = SessionStore::at(project.path(".trialgate")).read().unwrap();
    let [mut a, b] = ["s#1", "s#3"].map(|name| Call::find(&sessions, name).unwrap());
    let after = |a: &Call, gap| Diff::new(a, &Call { ts: a.ts + gap, ..b.clone() }).cause;
    assert_eq!([after(&a, 300_000), after(&a, 300_001)], [Cause::Eviction, Cause::Idle]);
    a.duration_ms = Some(900);
    assert_eq!([after(&a, 899), after(&a, 900)], [Cause::Overlap, Cause::Eviction]);
    a.request.messages[0]["content"][0]["cache_control"]["ttl"] = "1h".into();
    assert_eq!([after(&a, 300_001), after(&a, 3_600_001)], [Cause::Eviction, Cause::Idle]);
    a.usage.as_mut().unwrap().cache_write_tokens = 0;
    assert_eq!(after(&a, 0), Cause::Uncached);
}

#[test]
fn reading_only_the_start_from_a_server_that_caches_every_token_is_no_hit() {
    // What llama.cpp counted for these three prompts.
    let server = Server::start(|request| {
        let cached = json!({ "cached_tokens": ([0, 13, 54][request.number]) });
        let usage =
            json!({ "prompt_tokens": 55, "completion_tokens": 5, "prompt_tokens_details": cached });
        Reply::new(200, json!({ "choices": [{ "message": {} }], "usage": usage }))
    });
    let project = project_for(&server);
    let proxy = Proxy::start(&project, &server.url, "");
    for time in ["09:11", "09:12", "09:12"] {
        let body = json!({ "messages": [{ "role": "system", "content": time }, user("Hi")] });
        proxy.post("/v1/chat/completions", &["session-id: s"], &body);
    }
    project.run("diff-calls s#2").exits(0).says(&["PARTIAL MISS", "a timestamp"]);
    project.run("diff-calls s#3").exits(0).says(&["CACHE HIT"]);
}

#[test]
fn a_change_that_cost_no_cache_read_is_listed_and_not_blamed() {
    let requests = ["09:11", "09:12"].map(|time| request(&format!("{time}\nRules"), &[user("Hi")]));
    let diff = proxied(&requests, 1).json("diff-calls s#2", 0);
    assert_eq!(
        json!([diff["cause"], diff["advice"], diff["system"]["timestamp"]]),
        json!(["none", null, true])
    );
}
