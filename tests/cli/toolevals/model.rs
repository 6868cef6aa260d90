//! The model driver.

use serde_json::{Value, json};
use trialgate::records::Outcome;
use trialgate::trace::{Body, Reader};

use super::{
    ANY_REPLY, MODEL, metrics, model_tables, notes, reasons, replies, script, task, tried, variant,
};
use crate::support::assert_near;
use crate::support::server::{Reply, Request, Server};

#[test]
fn the_loop_runs_to_a_reply_and_counts_what_it_spent() {
    let server = Server::start(script);
    let project = notes(&format!("docs = ['*.md']{}", model_tables(&server)));
    project.write("evals/toolevals/notes/guide/AGENTS.md", "Use `add`.");
    variant(&project, "guided", "bundle = 'guide'");
    let lines = "cat AGENTS.md\nnotes put\n> other\nnotes add milk && notes list";
    task(&project, "t", lines, &replies("milk"));
    let trial = &tried(&project, &format!("{MODEL} --variant guided"), 0)[0];

    let requests = server.requests();
    let told: Vec<_> = requests[1..].iter().map(Request::prompt).collect();
    let unknown = "Unknown tool `other`. Use `shell`.";
    assert_eq!(told, ["Use `add`.", "no such thing\n[exit code 2]", unknown, "milk\n"]);
    let first = &requests[0].body;
    assert_eq!(
        (&first["stream"], &first["tools"][0]["function"]["name"]),
        (&json!(true), &json!("shell"))
    );
    assert!(first["messages"][0]["content"].as_str().unwrap().ends_with("Use `add`."));
    assert!(first["cache_control"].is_null());
    let metrics = metrics(trial);
    let names = ["turns", "tokens", "tool_calls", "target_calls", "help_lookups", "tap_coverage"];
    assert_eq!(names.map(|name| metrics[name].as_f64().unwrap()), [5.0, 75.0, 4.0, 3.0, 1.0, 1.0]);
    assert_near(&metrics["cost_usd"], 75e-6, 1e-12);
    assert_eq!(trial.outcome, Outcome::Pass);

    let reading = Reader::default().read_text(&json!(trial.record).to_string()).unwrap();
    assert_eq!((reading.gaps(), reading.traces[0].session.stats.tool_calls), (None, 4));
}

#[test]
fn a_call_past_the_tap_draws_a_warning() {
    let server = Server::start(script);
    let project = notes(&model_tables(&server));
    task(&project, "t", "notes list\necho true >notes; chmod +x notes; ./notes", ANY_REPLY);
    project
        .run(&format!("toolevals run notes {MODEL} -k 1 -y"))
        .exits(0)
        .says(&["the tap saw 50%"]);
}

#[test]
fn each_budget_stops_the_trial_and_is_named() {
    let server = Server::start(script);
    let project = notes(&model_tables(&server));
    let three = "true\ntrue\ntrue";
    for (id, lines, budget) in [
        ("cost", three, "cost_usd = 0.00002"),
        ("enough", three, "turns = 4\ntokens = 60"),
        ("last", three, "tokens = 59"),
        ("tokens", three, "tokens = 20"),
        ("turns", three, "turns = 3"),
        ("wall", "sleep 600", "wall_ms = 3000"),
    ] {
        task(&project, id, lines, &format!("[budget]\n{budget}\n{ANY_REPLY}"));
    }
    let trials = tried(&project, MODEL, 0);
    let seen: Vec<_> = trials
        .iter()
        .map(|it| json!([it.record.findings.budget_exceeded, metrics(it)["turns"]]))
        .collect();
    let expected = json!([
        ["cost_usd", 2.0],
        [null, 4.0],
        ["tokens", 4.0],
        ["tokens", 2.0],
        ["turns", 3.0],
        ["wall_ms", 1.0]
    ]);
    assert_eq!(json!(seen), expected);
    assert_eq!(trials.iter().filter(|trial| trial.outcome == Outcome::Pass).count(), 1);
}

#[test]
fn a_variants_cap_decides_what_the_model_gets() {
    let server = Server::start(script);
    let project = notes(&model_tables(&server));
    variant(&project, "prefix", "output_cap = {mode = 'prefix', max_bytes = 200}");
    variant(&project, "small", "output_cap = {max_bytes = 200}");
    let check = "[[check]]\nkind = 'json-path'\npath = 'next'\nequals = 'page 2'";
    task(&project, "t", "true\nnotes json", check);
    let [prefix, small] = ["prefix", "small"]
        .map(|it| tried(&project, &format!("{MODEL} --variant {it}"), 0).remove(0));
    assert_eq!([prefix.outcome, small.outcome], [Outcome::Fail, Outcome::Pass]);
    let cuts = |trial| {
        ["output_cut_rate", "broken_json_cuts"].map(|name| metrics(trial)[name].as_f64().unwrap())
    };
    assert_eq!([cuts(&prefix), cuts(&small)], [[0.5, 1.0], [0.5, 0.0]]);
    let events = json!(small.record.events);
    let end = events.as_array().unwrap().iter().rfind(|it| it["kind"] == "tool.end").unwrap();
    let cut =
        json!({ "mode": "structure", "was_json": true, "valid_json": true, "keys_delivered": 2 });
    assert_eq!(
        (&end["payload"]["cut"], &end["payload"]["delivered_bytes"]),
        (&cut, &json!(small.reply.len()))
    );
    assert!(end["payload"]["output_bytes"].as_u64() > Some(8000));
}

/// Anthropic's stream. With caching on, the last delta moves most of the prompt to the cache.
fn streamed(request: &Request) -> Reply {
    let last = match request.body["cache_control"] == json!({ "type": "ephemeral" }) {
        true => {
            json!({ "input_tokens": 100, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 100, "output_tokens": 10 })
        }
        false => json!({ "input_tokens": 900, "output_tokens": 10 }),
    };
    let events = [
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 1, "output_tokens": 1 } } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "hi" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": last }),
        json!({ "type": "message_stop" }),
    ];
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Reply { headers: vec![("content-type", "text/event-stream".into())], ..Reply::new(200, body) }
}

#[test]
fn the_prompt_cache_is_asked_for_and_priced_both_ways() {
    let server = Server::start(streamed);
    let project = notes(&format!(
        "[toolevals.drivers.'model:anthropic/c']\nbase_url = '{}'\n\
         [prices.c]\ninput = 10\noutput = 50\ncache_read = 1\ncache_write = 12.5\n",
        server.url
    ));
    variant(&project, "uncached", "prompt_cache = false");
    task(&project, "t", "greet", &replies("hi"));
    let trial = &tried(&project, "--driver model:anthropic/c --variant uncached,base", 0)[0];
    let metrics = metrics(trial);
    assert_near(&metrics["cost_usd"], (1000.0 + 800.0 + 1250.0 + 500.0) / 1e6, 1e-12);
    assert_near(&metrics["flat_cost_usd"], (10_000.0 + 500.0) / 1e6, 1e-12);
    assert_eq!((&metrics["cache_read_share"], &metrics["tokens"]), (&json!(0.8), &json!(1010.0)));
    let Body::LlmCall(call) = &trial.record.events[1].body else { panic!() };
    assert!(call.ttft_ms.is_some() && call.stop_reason.as_deref() == Some("finished"));
    project.run("toolevals compare notes").exits(0).says(&["at flat prices, A is"]);
}

#[test]
fn a_shell_model_invents_results_and_nothing_runs() {
    let server = Server::start(script);
    let project = notes(&model_tables(&server));
    let mark = project.path("ran");
    let lines = format!("{}touch {}", "true\n".repeat(21), mark.display());
    task(&project, "t", &lines, &replies("invented for touch"));
    let flags = format!("{MODEL} --shell-model openai/scripted");
    let trial = &tried(&project, &flags, 0)[0];
    assert!(!mark.exists() && trial.record.tap.is_empty() && trial.outcome == Outcome::Pass);
    let metrics = metrics(trial);
    assert_eq!((&metrics["turns"], &metrics["tokens"]), (&json!(23.0), &json!(45.0 * 15.0)));
    assert!(metrics["target_calls"].is_null());
    let last = server.requests().into_iter().rfind(|it| it.body["tools"].is_null()).unwrap().body;
    assert_eq!(last["messages"].as_array().unwrap().len(), 1 + 2 * 20 + 1);
    assert!(last["messages"][0]["content"].as_str().unwrap().contains("2026-01-15T09:30:00Z"));
    // It executes nothing, and its cost is now known to be small, so it needs no yes.
    let run = project.json(&format!("toolevals run notes -k 1 {flags}"), 0);
    assert_eq!(run["arms"][0]["name"], "base@model:openai/scripted+shell:openai/scripted");
}

#[test]
fn an_outage_is_retried_in_place_and_a_refusal_is_a_failure_only_after_a_turn() {
    let server = Server::start(|request| {
        let refusal = |message: &str| Reply::new(400, json!({ "error": { "message": message } }));
        match request.prompt() {
            "schema" => refusal("Invalid schema for function 'shell'"),
            "long\n" => refusal("the prompt is too long"),
            _ if request.number == 1 => Reply::new(503, "busy"),
            _ => script(request),
        }
    });
    let project = notes(&model_tables(&server));
    for (id, lines) in [("a", "echo fine"), ("b", "echo long"), ("c", "schema")] {
        task(&project, id, lines, ANY_REPLY);
    }
    let trials = tried(&project, &format!("{MODEL} -c 1"), 3);
    let outcomes: Vec<_> = trials.iter().map(|trial| trial.outcome).collect();
    assert_eq!(outcomes, [Outcome::Pass, Outcome::Fail, Outcome::Infra]);
    assert_eq!(server.requests().iter().filter(|it| it.prompt() == "echo fine").count(), 1);
    assert!(reasons(&trials)[1].1.contains("too long") && metrics(&trials[1])["tokens"] == 15.0);
    let run = project.json(&format!("toolevals run notes {MODEL} -y -k 1 --task c --retries 0"), 3);
    assert_eq!(
        (&run["arms"][0]["schema_rejected"], &run["arms"][0]["rate"]),
        (&json!(1), &Value::Null)
    );
}

#[test]
#[ignore = "needs TRIALGATE_TEST_SERVER"]
fn a_real_model_completes_trials_over_every_api() {
    let url = std::env::var("TRIALGATE_TEST_SERVER").unwrap();
    for provider in ["anthropic", "openai", "openai-responses"] {
        let project = notes(&format!(
            "[toolevals.drivers.'model:{provider}/small']\nbase_url = '{url}/v1'\n\
             max_output_tokens = 100\ntemperature = 0\n"
        ));
        let rest =
            format!("[setup]\ncommands = ['notes add milk']\n[budget]\nturns = 3\n{ANY_REPLY}");
        task(&project, "t", "Use the shell tool to run `notes list`, and tell me the note.", &rest);
        let trial = &tried(&project, &format!("--driver model:{provider}/small"), 0)[0];
        let metrics = metrics(trial);
        println!("{provider}: {:?} {:?} {metrics}", trial.outcome, trial.reply);
        assert!(metrics["turns"].as_f64() >= Some(1.0) && metrics["tokens"].as_f64() > Some(50.0));
    }
}
