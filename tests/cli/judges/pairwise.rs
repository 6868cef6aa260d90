//! Judges that see both outputs of a case.

use serde_json::{Value, json};

use super::{codes, judge, number, says, tagged};
use crate::support::server::{Reply, Server};
use crate::support::{Project, assert_near};

/// Two files of 30 cases, on which B passes more.
fn runs() -> Project {
    let project = Project::new();
    for (file, style, passes) in [("a.csv", "old", 10), ("b.csv", "new", 30)] {
        let rows = (0..30).map(|at| format!("c{at},{},question {at},{style} {at}", at < passes));
        project.lines(file, ["case_id,pass,input,output".into()].into_iter().chain(rows));
    }
    project
}

/// A judge that prefers the `old` or the `new` output, by the number of the case.
fn preferring(style: fn(usize) -> &'static str) -> Server {
    Server::start(move |request| {
        let first = tagged(request, "output_1");
        says(if first.starts_with(style(number(first))) { "first" } else { "second" })
    })
}

fn compare(project: &Project, servers: &[&Server], flags: &str, code: i32) -> Value {
    let mut line = format!("compare a.csv b.csv {flags}");
    for (at, server) in servers.iter().enumerate() {
        let spec = judge(server, json!({ "kind": "pairwise", "name": format!("j{at}") }));
        project.write(&format!("j{at}.json"), spec.to_string());
        line += &format!(" --pairwise j{at}.json");
    }
    project.json(&line, code)["comparison"].take()
}

#[test]
fn a_judge_that_always_picks_the_first_output_gives_only_ties() {
    let (project, server) = (runs(), Server::start(|_| says("first")));
    let row = &compare(&project, &[&server], "--gate", 0)["pairwise"]["judges"][0];
    assert_eq!([&row["a_wins"], &row["ties"], &row["b_wins"]], [0, 30, 0]);
    assert_eq!([&row["win_rate"]["value"], &row["order_changed"]], [0.5, 1.0]);
    assert_eq!((&row["verdict"], server.count()), (&json!("inconclusive"), 60));
    assert!(tagged(&server.requests()[0], "input").starts_with("question"));
    compare(&project, &[&server], "", 0);
    assert_eq!(server.count(), 60);
}

#[test]
fn two_judges_that_disagree_hold_the_gate() {
    let (project, for_b, for_a) = (runs(), preferring(|_| "new"), preferring(|_| "old"));
    let found = compare(&project, &[&for_b, &for_a], "--gate", 1);
    assert_eq!([&found["verdict"], &found["gate"]["decision"]], ["better", "hold"]);
    assert_eq!(found["pairwise"]["replication"], "judges-disagree");
    assert!(codes(&found).contains(&"judges_agree_little"));
    compare(&project, &[&for_a], "--gate=no-regression", 1);
}

#[test]
fn a_ship_needs_every_judge_and_no_judge_makes_one() {
    let (project, always, mostly) =
        (runs(), preferring(|_| "new"), preferring(|at| if at < 6 { "old" } else { "new" }));
    let found = compare(&project, &[&always, &mostly], "--gate", 0)["pairwise"].take();
    assert_eq!(found["replication"], "replicated-better");
    assert_near(&found["judges"][1]["win_rate"]["value"], 0.8, 1e-12);
    // The sign test of 24 against 6.
    assert_near(&found["judges"][1]["win_rate"]["p_value"], 0.001_430_906, 1e-8);
    assert_near(&found["pairs"][0]["agreement"], 0.8, 1e-12);

    let torn = Server::start(|_| says("tie"));
    compare(&project, &[&always, &torn], "--gate", 1);
    compare(&project, &[&always, &torn], "--gate=no-worse --margin 2%", 0);
    project.write("a.csv", project.read("a.csv").replace("false", "true"));
    compare(&project, &[&always, &mostly], "--gate", 1);
}

#[test]
fn labels_screen_out_a_judge_that_disagrees_with_them() {
    let truth = |at| if at < 6 { "old" } else { "new" };
    let (project, right, wrong) = (runs(), preferring(truth), Server::start(|_| says("first")));
    let rows = (0..30).map(|at| format!("c{at},{}", if truth(at) == "old" { "A" } else { "b" }));
    project.lines("winners.csv", ["case_id,winner".into()].into_iter().chain(rows));
    for flags in ["--gate --labels winners.csv", "--gate"] {
        let judges = &compare(&project, &[&right, &wrong], flags, 0)["pairwise"]["judges"];
        assert_eq!([&judges[0]["status"], &judges[1]["status"]], ["calibrated", "uncalibrated"]);
        assert_eq!(judges[1]["screened_out"], true);
    }
}

#[test]
fn a_judge_that_is_down_holds_the_gate_as_unfinished() {
    let (project, down) = (runs(), Server::start(|_| Reply::new(401, "no such key")));
    let found = compare(&project, &[&down], "--gate", 3);
    assert_eq!(found["pairwise"]["judges"][0]["errors"], 30);
    assert!(codes(&found).contains(&"judge_errors") && down.count() < 30);
}

#[test]
fn a_cost_cap_stops_the_judges_and_a_rerun_pays_only_for_the_rest() {
    let project = runs();
    let server = Server::start(|request| {
        let verdict =
            if tagged(request, "output_1").starts_with("new") { "first" } else { "second" };
        let mut body: Value = serde_json::from_str(&says(verdict).body).unwrap();
        body["usage"]["cost"] = 0.5.into();
        Reply::new(200, body)
    });
    compare(&project, &[&server], "--gate --max-cost 2", 3);
    // Two cases reach the cap, and three more may be in flight.
    assert!((4..=10).contains(&server.count()), "{}", server.count());
    compare(&project, &[&server], "--gate", 0);
    assert_eq!(server.count(), 60);
}

#[test]
fn stored_arms_are_judged_and_a_crash_loses_unasked() {
    let (project, server) = (Project::new(), preferring(|_| "new"));
    let arms = json!({
        "old": { "command": "echo old $(cat)" },
        "new": { "command": "id=$(cat); case $id in c0) exit 9;; c1) echo old $id;; *) echo new $id;; esac" },
    });
    let spec = json!({
        "name": "run", "dataset": "cases.jsonl", "task": { "kind": "command" }, "arms": arms,
        "graders": [{ "kind": "contains" }],
    });
    project.cases(8).write("run.json", spec.to_string()).run("exp run run.json").exits(0);
    project.write("j.json", judge(&server, json!({ "kind": null })).to_string());
    let found = project.json("compare run --pairwise j.json", 0);
    let row = &found["comparison"]["pairwise"]["judges"][0];
    assert_eq!([&row["a_wins"], &row["ties"], &row["b_wins"]], [1, 1, 6]);
    assert!(server.count() == 12 && tagged(&server.requests()[0], "expected").starts_with('c'));

    project
        .run("compare run --pairwise j.json --pairwise j.json")
        .exits(2)
        .says(&["give each once"]);
    project
        .results("bare.csv", "10")
        .run("compare bare.csv bare.csv --pairwise j.json")
        .exits(2)
        .says(&["no outputs"]);
}
