use std::collections::HashSet;

use serde_json::json;

use super::{served, spec, with_outage};
use crate::support::Project;
use crate::support::server::{Reply, Server};

#[test]
fn the_best_config_wins_the_race_and_is_adopted_on_unseen_cases() {
    let (project, server) = served(300);
    let sweep = project
        .write("s.toml", spec(&server, &[40, 20, 80, 50, 30]))
        .json("exp sweep s.toml --seed 1", 0)["sweep"]
        .take();
    assert_eq!(
        [&sweep["decision"], &sweep["winner"], &sweep["blocked_by"]],
        [&json!("adopt"), &json!("s80"), &json!([])]
    );
    assert_eq!(
        sweep["rounds"]
            .as_array()
            .unwrap()
            .iter()
            .map(|round| &round["configs"])
            .collect::<Vec<_>>(),
        [5, 3, 2]
    );
    assert_eq!(
        (&sweep["trials"], &sweep["most_trials"]),
        (&json!(server.count()), &json!(server.count()))
    );
    let asked: HashSet<_> = server
        .requests()
        .iter()
        .map(|request| (request.path.clone(), request.body.to_string()))
        .collect();
    assert_eq!(asked.len(), server.count(), "no config sees a case twice");
    assert_eq!(server.requests().iter().filter(|request| request.path == "/80").count(), 300);
    assert!(project.read(".trialgate/adoptions.jsonl").contains(r#""config":"s80""#));
    project.run("compare s/holdout --gate").exits(0);
}

#[test]
fn ties_go_to_the_start_config() {
    let project = Project::new();
    let sweep = project
        .cases(20)
        .json("exp sweep -d cases.jsonl -g exact old=cat 'new=cat -' 'newer=cat -u'", 0)["sweep"]
        .take();
    assert_eq!([&sweep["decision"], &sweep["winner"]], ["keep", "old"]);
    assert_eq!(project.read(".trialgate/adoptions.jsonl"), "");
}

#[test]
fn a_budget_is_shared_evenly_by_the_rounds() {
    let (project, server) = served(500);
    project.write("s.toml", spec(&server, &[10, 20, 30, 40]));
    let plan = project.json("exp sweep s.toml --budget 240 --dry-run", 0)["dry_run"].take();
    // ⌊240 / (2 rounds × 4 configs)⌋, then ⌊240 / (2 × 2)⌋.
    assert_eq!([&plan["rounds"][0]["cases"], &plan["rounds"][1]["cases"]], [30, 60]);
    project.run("exp sweep s.toml --budget 7").exits(2).says(&["--budget 8"]);
    project.run("exp sweep s.toml --guard nope").exits(2).says(&["nope"]);
    project.run("exp sweep s.toml --held-out train").exits(2);
    assert!(server.count() == 0 && project.store().is_empty());
}

#[test]
fn a_winner_that_breaks_a_suite_is_refused_and_an_adoption_guards_the_next_sweep() {
    let (project, plain) = served(200);
    project
        .write("s.toml", spec(&plain, &[40, 100]))
        .run("dataset import cases.jsonl --name first")
        .exits(0);
    project.run("exp sweep s.toml -d first").exits(0).says(&["adopt s100"]);

    // The new config is better on the new cases, and breaks a quarter of the old ones.
    let server = Server::start(|request| {
        let (number, is_new) = (request.body.as_u64().unwrap(), request.path == "/2");
        Reply::new(
            200,
            if number < 200 { !is_new || number % 4 > 0 } else { is_new || number % 2 == 0 },
        )
    });
    project
        .lines("cases.jsonl", (200..400).map(super::case))
        .write("s.toml", spec(&server, &[1, 2]));
    let sweep = project.json("exp sweep s.toml --guard prior -c 16", 1)["sweep"].take();
    assert_eq!(
        [&sweep["decision"], &sweep["blocked_by"], &sweep["holdout"]["gate"]["decision"]],
        [&json!("keep"), &json!(["first"]), &json!("ship")]
    );
    assert_eq!(sweep["guards"][0]["breakage"]["value"], 0.25);
    assert_eq!(project.read(".trialgate/adoptions.jsonl").lines().count(), 1);
}

#[test]
fn a_sweep_resumes_without_paying_twice() {
    let (project, _) = served(200);
    let (server, is_down) = with_outage(220);
    project.write("s.toml", spec(&server, &[30, 50, 90]));
    let stopped = project.json("exp sweep s.toml --retries 0 -c 1", 3);
    let refused = server.count() - 220;
    is_down.store(false, super::Relaxed);
    assert_eq!(stopped["sweep"]["decision"], "keep");
    project.run("exp sweep s.toml --resume --trials 2").exits(2);
    assert!(project.shell(stopped["resume"].as_str().unwrap()).output().unwrap().status.success());
    let sweep = project.json("exp sweep s.toml --resume", 0)["sweep"].take();
    assert_eq!(
        (&sweep["decision"], &sweep["trials"]),
        (&json!("adopt"), &json!(server.count() - refused))
    );
    assert_eq!(project.read(".trialgate/adoptions.jsonl").lines().count(), 1);
}

#[test]
fn a_resumed_sweep_keeps_its_cap_and_its_own_name() {
    let project = Project::new();
    let task = json!({ "kind": "command", "envelope": true, "command": r#"echo '{"output": "", "cost_usd": 1}'"# });
    project.cases(20).write("a.json", task.to_string()).write("b.json", task.to_string());
    let sweep = "exp sweep a.json b.json -d cases.jsonl -g exact -c 1";
    project.run(&format!("{sweep} --name whole")).exits(0);
    let capped = project.run(&format!("{sweep} --name capped --max-cost 3")).exits(3);
    assert!(!capped.says(&["UNDECIDED", "--max-cost MORE_USD"]).stdout.contains("--max-cost 3"));
    let resumed = |flags, code| project.json(&format!("{sweep} --resume --name {flags}"), code);
    assert_eq!(resumed("capped", 3)["sweep"]["cost_usd"], 3.0);
    assert_eq!(resumed("capped --max-cost 5", 3)["sweep"]["cost_usd"], 5.0);
    assert_eq!(resumed("capped", 3)["sweep"]["max_cost_usd"], 5.0);
    project.run(&format!("{sweep} --resume --name other")).exits(2).says(&["named `other`"]);
    let unpriced = "exp sweep a=cat 'b=cat -' -d cases.jsonl -g exact --max-cost 1";
    project.run(unpriced).exits(0).says(&["UNPRICED"]);
}

#[test]
fn a_sweep_decides_nothing_on_what_an_outage_left_or_past_a_suite_that_checks_nothing() {
    let project = Project::new();
    let flaky = "'b=read -r id; case $id in *1) echo $id;; *) exit 75;; esac'";
    let sweep = "exp sweep -d cases.jsonl -g exact --retries 0 --stop-after-infra 0";
    project
        .cases(40)
        .run(&format!("{sweep} a=cat {flaky}"))
        .exits(3)
        .says(&["have a grade for every config", "exit code 75"]);
    project
        .write("suite.csv", "input,expected\nx,y\n")
        .run(&format!("{sweep} a=true b=cat --guard suite.csv"))
        .exits(3)
        .says(&["checks nothing"]);
}
