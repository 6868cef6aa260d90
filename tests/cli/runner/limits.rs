//! Concurrency, rate limits, budgets, dry runs and floors.

use std::time::{Duration, Instant};

use serde_json::json;

use super::*;
use crate::support::assert_near;

#[test]
fn concurrency_is_reached_and_never_passed() {
    let script = "touch live/$input; ls live | wc -l >> peaks
while [ $(wc -l < peaks) -lt 3 ]; do sleep 0.01; done; rm live/$input";
    let project = script_project(9, script);
    std::fs::create_dir(project.path("live")).unwrap();
    project.run("exp run spec.toml -c 3").exits(0);
    let peak =
        project.read("peaks").lines().map(|count| count.trim().parse::<u32>().unwrap()).max();
    assert_eq!(peak, Some(3));
}

#[test]
fn rpm_spaces_the_requests_of_all_arms() {
    let server = echoing_model();
    let project = model_project(4, &server);
    let started = Instant::now();
    project.run("exp run spec.toml --arm a={} --arm b={} -c 8 --rpm 600").exits(0);
    assert!(started.elapsed() >= Duration::from_millis(700));
    assert_eq!(server.count(), 8);
}

#[test]
fn a_budget_stops_new_trials_and_counts_earlier_spend_on_a_resume() {
    let server = echoing_model();
    let project = model_project(20, &server);
    let run = project.json("exp run spec.toml -c 1 --max-cost 0.1", 3);
    assert_eq!((server.count(), &run["budget"]["reached"]), (4, &json!(true)));
    assert_near(&run["budget"]["spent_usd"], 0.1, 1e-9);
    assert_eq!(first(&run)["status"], "partial");

    project.run("exp run --resume").exits(3).says(&["OVER BUDGET", "--max-cost MORE_USD"]);
    assert_eq!(server.count(), 4);
    project.run("exp run --resume -c 4 --max-cost 0.25").exits(3);
    assert!((10..10 + 4).contains(&server.count()));
    assert_near(&project.json("exp status", 0)["cost_usd"], server.count() as f64 * CALL_USD, 1e-9);
    project.run("exp run --resume --max-cost 0.5").exits(0);
    assert_eq!(server.count(), 20);
}

#[test]
fn a_run_with_no_trial_passes_no_gate_or_floor() {
    let project = script_project(3, "echo $input");
    for flags in ["", "--min-rate 0", "--arm a={} --arm b={} --gate no-regression"] {
        project
            .run(&format!("exp run spec.toml --max-cost 0 {flags}"))
            .exits(3)
            .says(&["0 scored"]);
    }
    assert!(take_calls(&project).is_empty());
}

#[test]
fn the_command_to_carry_on_keeps_the_gate() {
    let project = script_project(3, "echo $input");
    let flags = "--arm a={} --arm b={} --gate no-worse --margin 0.02 --max-cost 0 --no-cluster";
    let resume = project.json(&format!("exp run spec.toml {flags}"), 3)["resume"].take();
    let line = resume.as_str().unwrap().strip_prefix("trialgate ").unwrap();
    project.run(&format!("{line} --max-cost 1")).exits(1).says(&["HOLD", "more cases would"]);
}

#[test]
fn an_unpriced_model_has_an_unknown_cost_and_not_a_zero() {
    let server = echoing_model();
    let project = project(3, &model_task(&server));
    let run = project.json("exp run spec.toml --max-cost 0.01", 0);
    assert!(summary(&run)["cost_usd"].is_null());
    assert_eq!([&summary(&run)["input_tokens"], &run["budget"]["unpriced_trials"]], [30, 3]);
    project.run("exp run spec.toml --dry-run").exits(0).says(&["cost is unknown"]);
}

#[test]
fn a_dry_run_calls_and_stores_nothing_and_goes_by_earlier_costs() {
    let server = echoing_model();
    let project = model_project(10, &server);
    let command = "exp run spec.toml --trials 3 --dry-run";
    let forecast = &project.json(command, 0)["dry_run"];
    assert_eq!((&forecast["trials"], &forecast["cost_usd"]), (&json!(30), &json!(null)));
    assert!(server.count() == 0 && project.store().is_empty());

    project.run("exp run spec.toml --first-n 2").exits(0);
    assert_near(&project.json(command, 0)["dry_run"]["cost_usd"], 30.0 * CALL_USD, 1e-9);
    assert_eq!(server.count(), 2);
}

#[test]
fn any_score_exits_0_unless_it_is_below_a_floor() {
    let project = script_project(4, "echo $input | grep -v c2 || true");
    project.run("exp run spec.toml").exits(0);
    project.run("exp run spec.toml --min-rate 0.75").exits(0);
    project.run("exp run spec.toml --min-rate 0.8").exits(1).says(&["BELOW FLOOR", "75"]);
    let run = project.json("exp run spec.toml --min-case-rate 0.5", 1);
    assert_eq!(summary(&run)["cases_below_floor"], json!(["c2"]));
}

#[test]
fn arms_run_back_to_back_in_a_seeded_order_and_end_in_a_gate() {
    let project = script_project(12, "");
    let order = |seed: u32| {
        let arms =
            "--arm 'old=echo $(cat) old >> log' --arm 'new=x=$(cat); echo $x new >> log; echo $x'";
        let command = format!("exp run spec.toml {arms} -c 1 --seed {seed} --gate better");
        let run = project.write("log", "").json(&command, 0);
        assert_eq!(
            column(run["experiments"].as_array().unwrap(), "name"),
            ["spec/old", "spec/new"]
        );
        assert_eq!(run["comparisons"][0]["delta"]["value"], 1.0);
        project.read("log")
    };
    let log = order(1);
    let calls: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
    assert!(calls.len() == 24 && calls.chunks(2).all(|pair| pair[0].0 == pair[1].0));
    assert!(["old", "new"].iter().all(|arm| calls.chunks(2).any(|pair| pair[0].1 == *arm)));
    assert_eq!(order(1), log);
    assert_ne!(order(2), log);
}
