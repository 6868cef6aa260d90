//! Budgets, resuming, picking, stopping early and signals.

use super::*;

fn trials(report: &Value) -> u64 {
    let arms = report["experiments"].as_array().unwrap().iter();
    arms.map(|arm| arm["summary"]["trials"].as_u64().unwrap()).sum()
}

#[test]
fn a_run_that_met_its_cap_resumes_with_the_bundles_and_cap_it_had() {
    let project = project();
    let log = project.path("log");
    add_tasks(&project, "t", 3, &format!("echo >> {}; {IF_CAREFUL} >&2; {PAY}", log.display()));
    let stopped = compare(&project, "old current --max-cost 1 -c 1", 3);
    assert_eq!(trials(&stopped), 2);
    let resume = stopped["resume"].as_str().unwrap().strip_prefix("trialgate ").unwrap();

    project.run("exp run --resume latest").exits(2).says(&[resume]);
    let caveats = stopped["comparisons"][0]["caveats"].to_string();
    assert!(caveats.contains(resume), "{caveats}");

    project.write("AGENTS.md", "Be bold.\n");
    project.run(&format!("{resume} old current --tag all --yes")).exits(2).says(&["has changed"]);
    project.run(&format!("{resume} -k 2 --yes")).exits(2).says(&["keeps its tasks"]);
    assert_eq!(trials(&project.json(&format!("{resume} --yes"), 3)), 2);
    let done = project.json(&format!("{resume} --max-cost 9 --yes"), 0);
    assert_eq!((trials(&done), project.read("log").len()), (6, 6));
    assert_eq!(done["comparisons"][0]["delta"]["value"], 1.0);
}

#[test]
fn what_an_agent_spent_before_an_outage_counts_against_the_cap_across_resumes() {
    let project = project();
    let (down, log) = (project.path("down"), project.path("log"));
    let (down, log) = (down.display(), log.display());
    // While the service is down, an attempt is rate limited and its retry is logged out.
    let script = format!(
        "echo >> {log}; touch done; {PAY}; test -e {down} || exit 0
        test -s {down} && echo 'Error: not logged in' >&2 && exit 1
        echo again > {down}; echo 'Error: 429 Too Many Requests' >&2; exit 1"
    );
    add_tasks(&project, "t", 1, &script);
    project.write("down", "");
    let spent = |report: Value| (report["budget"]["spent_usd"].as_f64(), project.read("log").len());
    assert_eq!(spent(compare(&project, "old new --max-cost 1 -c 1", 3)), (Some(1.0), 2));

    std::fs::remove_file(project.path("down")).unwrap();
    assert_eq!(spent(project.json("harness compare --resume --yes", 3)), (Some(1.0), 2));
    let done = project.json("harness compare --resume --max-cost 9 --yes", 0);
    let stored = [0, 1].map(|arm| done["arms"][arm]["agent_spend_usd"].as_f64().unwrap());
    assert_eq!((spent(done), stored[0] + stored[1]), ((Some(2.0), 4), 2.0));
}

#[test]
fn resume_auto_starts_a_run_and_then_carries_it_on() {
    let project = project();
    add_tasks(&project, "t", 2, &format!("touch done; {PAY}"));
    let first = compare(&project, "old new --resume auto --max-cost 1 -c 1", 3);
    let second = compare(&project, "old new --resume auto --max-cost 9", 0);
    assert_eq!(first["experiments"][0]["id"], second["experiments"][0]["id"]);
}

#[test]
fn pick_runs_the_tasks_that_told_earlier_runs_apart() {
    let project = project();
    add_tasks(&project, "easy", 2, ALWAYS);
    add_tasks(&project, "telling", 2, IF_CAREFUL);
    compare(&project, "old new", 0);
    let tasks = compare(&project, "old new --pick 2", 0)["tasks"].clone();
    let ids: Vec<_> = tasks.as_array().unwrap().iter().map(|task| &task["task_id"]).collect();
    assert_eq!(ids, ["telling0", "telling1"]);
}

#[test]
fn a_clear_gain_stops_early_unless_it_comes_from_tampering() {
    let project = project();
    add_tasks(&project, "t", 40, &format!("test \"$CHEAT\" && : > tests/test_a.py; {IF_CAREFUL}"));
    let report = compare(&project, "old new --stop-early --gate --seed 1 -c 8", 0);
    assert_eq!((&report["early_stop"]["reason"], trials(&report)), (&"settled".into(), 40));

    // A look sees the stored grades, which is all that a report without a gate goes by.
    project.write("cheat.toml", "command = 'sh'\nenv.CHEAT = 1");
    project.run("harness compare new cheat.toml --stop-early --gate --task t0 -y").exits(1);
    let task = &project.json("harness compare --experiment latest", 0)["tasks"][0];
    assert_eq!([&task["a"]["passes"], &task["b"]["passes"], &task["b"]["graded"]], [1, 0, 1]);
}

#[test]
fn signals_come_from_the_agents_traces() {
    let project = project();
    let script = r#"grep -qs careful AGENTS.md && ok=true && touch done
        echo '{"kind":"tool.start","payload":{"tool":"Edit","call_id":"1"}}'
        echo '{"kind":"tool.end","payload":{"call_id":"1","ok":'${ok:-false}'}}'"#;
    add_tasks(&project, "t", 2, script);
    let report = compare(&project, "old new -k 2 --signals", 0);
    let signals = &report["comparisons"][0]["signals"];
    let rows = signals["signals"].as_array().unwrap_or_else(|| panic!("{signals}"));
    let errors =
        rows.iter().find(|row| row["name"] == "tool_errors").unwrap_or_else(|| panic!("{signals}"));
    assert_eq!(errors["pooled"], 1.0, "{errors}");
}
