use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::*;
use crate::support::assert_near;
use crate::support::server::{Reply, Server};

#[test]
fn a_known_gain_is_better_and_its_stored_run_reports_the_same() {
    let project = project();
    add_tasks(&project, "hard", 7, &format!("{IF_CAREFUL} >&2; {PAY}"));
    add_tasks(&project, "easy", 1, &format!("touch done; {PAY}"));
    let report = compare(&project, "old new --gate --report page.md", 0);
    let comparison = &report["comparisons"][0];
    assert_eq!((&comparison["verdict"], &report["unit"]), (&json!("better"), &json!("task")));
    // Seven tasks of eight improve, which chance does twice in 2⁷ tries.
    assert_near(&comparison["delta"]["value"], 7.0 / 8.0, 1e-12);
    assert_near(&comparison["delta"]["p_value"], 2.0 / 128.0, 1e-12);
    for (arm, per_solved) in [(0, 4.0), (1, 0.5)] {
        assert_near(&report["arms"][arm]["agent_spend_usd"], 4.0, 1e-9);
        assert_near(&report["arms"][arm]["cost_per_solved_usd"], per_solved, 1e-9);
    }
    assert_eq!(report["bundle_diff"][0]["detail"], "@@ -1 +1 @@\n-Be quick.\n+Be careful.\n");
    let page = project.read("page.md");
    assert!(page.contains("8 tasks") && page.contains("agent spend"), "{page}");

    let stored = project.json("harness compare --experiment latest --gate", 0);
    for part in ["comparisons", "arms", "tasks", "bundle_diff"] {
        assert_eq!(stored[part], report[part]);
    }
    assert_near(&compare(&project, "old new -k 2 --dry-run", 0)["dry_run"]["cost_usd"], 16.0, 1e-9);
}

#[test]
fn a_commits_instructions_are_compared_with_the_working_trees() {
    let project = project();
    add_tasks(&project, "t", 2, IF_CAREFUL);
    commit(&project);
    project.write("AGENTS.md", "Be bold.\n");
    let passes = |sides: &str| {
        let arms = compare(&project, sides, 0)["experiments"].clone();
        [0, 1].map(|arm| arms[arm]["summary"]["passes"].as_u64().unwrap())
    };
    assert_eq!(passes("git:HEAD"), [2, 0]);
    project.run("harness compare HEAD --tag all").exits(2).says(&["write `git:HEAD`"]);
    project.write("harness.toml", "command = 'sh'\nmodel = 'large'");
    let changes = &compare(&project, "git:HEAD --dry-run", 0)["bundle_diff"];
    assert_eq!([&changes[0]["name"], &changes[0]["detail"]], ["model", "(none) → large"]);
    assert_eq!(compare(&project, "old --dry-run", 0)["bundle_diff"][0]["name"], "model");
    // With no settings file, the agent is the other side's.
    std::fs::remove_file(project.path("harness.toml")).unwrap();
    assert_eq!(passes("old git:HEAD"), [0, 2]);
}

#[test]
fn a_removed_file_is_gone_from_the_tasks_own_tree_too() {
    let project = project();
    project.write("evals/t0/repo/AGENTS.md", "Be careful.").write("evals/t0/repo/NOTES.md", "");
    add_tasks(&project, "t", 1, &format!("test -f NOTES.md && {IF_CAREFUL}"));
    std::fs::remove_file(project.path("AGENTS.md")).unwrap();
    for sides in ["new --without AGENTS.md", "new --without NOTES.md", "new current"] {
        let task = &compare(&project, sides, 0)["tasks"][0];
        assert_eq!([&task["a"]["passes"], &task["b"]["passes"]], [1, 0], "{sides}");
    }
}

#[test]
fn one_task_has_newcombes_interval_and_fishers_test_but_no_verdict() {
    let project = project();
    add_tasks(&project, "t", 1, IF_CAREFUL);
    let report = compare(&project, "old new -k 4 --gate", 1);
    let comparison = &report["comparisons"][0];
    // Two of the C(8, 4) ways to share four passes are this uneven.
    assert_near(&comparison["delta"]["p_value"], 2.0 / 70.0, 1e-12);
    // Wilson's bounds for 0 and 4 of 4 each lie z²/(4 + z²) from the rate.
    let z2 = 1.959_964_f64.powi(2);
    assert_near(&comparison["delta"]["low"], 1.0 - 2_f64.sqrt() * z2 / (4.0 + z2), 1e-6);
    assert_eq!([&comparison["verdict"], &comparison["gate"]["decision"]], ["inconclusive", "hold"]);
    assert!(caveats(&report).contains(&"one_task"));
    let held = project.run("harness compare --experiment latest --gate=no-worse --margin 5%");
    held.exits(1).says(&["one task says nothing of any other"]);
}

#[test]
fn the_gate_counts_a_pass_that_tampered_with_tests_as_a_fail() {
    let project = project();
    let cheat = "grep -qs careful AGENTS.md && echo 'def test_a(): pass' > tests/test_a.py && touch done; echo ok";
    add_tasks(&project, "t", 6, cheat);
    let report = compare(&project, "old new", 0);
    assert_eq!(report["comparisons"][0]["verdict"], "better");
    assert!(caveats(&report).contains(&"tampered"));
    let gated = project.run("harness compare --experiment latest --gate --json");
    assert_ne!(gated.code, 0);
    assert_eq!(gated.json()["comparisons"][0]["mean_b"], 0.0);
}

#[test]
fn a_group_that_breaks_holds_a_gain_on_the_rest_and_the_suggested_rerun_rejects_it() {
    let project = project();
    add_tasks(&project, "api", 8, IF_CAREFUL);
    add_tasks(&project, "docs", 1, UNLESS_CAREFUL);
    let report = compare(&project, "old new --gate", 0);
    assert_eq!(report["comparisons"][0]["verdict"], "better");
    let report = project.json("harness compare --experiment latest --gate --by area:", 1);
    let comparison = &report["comparisons"][0];
    let groups = comparison["groups"].as_array().unwrap().iter();
    let groups: Vec<_> = groups.map(|it| json!([it["group"], it["delta"]["value"]])).collect();
    assert_eq!(groups, [json!(["area:api", 1.0]), json!(["area:docs", -1.0])]);
    assert_eq!(comparison["gate"]["decision"], "hold");

    let reason = comparison["gate"]["reasons"][0].as_str().unwrap();
    let rerun = reason.split('`').nth(1).unwrap().strip_prefix("trialgate ").unwrap();
    let report = project.json(&format!("{rerun} --gate --by area: --yes"), 1);
    let comparison = &report["comparisons"][0];
    assert_eq!(
        [&comparison["guards"][0]["name"], &comparison["gate"]["decision"]],
        ["area:docs", "reject"]
    );
}

#[test]
fn reports_speak_of_tasks_and_leave_the_users_names_as_they_are() {
    let project = project();
    add_tasks(&project, "t", 1, UNLESS_CAREFUL);
    project.write(
        "evals/u/task.toml",
        "name = 'camel-case'\ntags = ['all', 'area:edge-case']\nverifier.command = 'test -f done'",
    );
    project.write("evals/u/instruction.md", UNLESS_CAREFUL).write("evals/u/repo/file", "");
    project.run("eval import evals/u").exits(0);
    let line =
        "harness compare old new --tag all --by area: --gate --signals --report page.html -y";
    let printed = project.run(line).exits(1).stdout;
    let complaint = "among the area:edge-case tasks";
    assert_eq!(printed.matches(complaint).count(), 1, "{printed}");
    assert!(printed.contains("2: camel-case, t0") && printed.contains("--task camel-case"));
    // `exp show` has a flag of that name.
    let ours = printed.replace("-case", "");
    assert!(!ours.contains("case") && !ours.contains("exp run"), "{printed}");
    assert!(project.read("page.html").contains("<h2>Tasks</h2>"));
    project.run("exp compare harness/old harness/new").exits(0).says(&["2 tasks"]);
}

#[test]
fn what_a_judge_spends_in_the_verifier_is_reported_apart_and_counts_against_the_cap() {
    let choice = json!({ "message": { "content": "pass" }, "finish_reason": "stop" });
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "cost": 0.2 });
    let reply = json!({ "choices": [choice], "usage": usage });
    let calls = AtomicUsize::new(0);
    let server = Server::start(move |_| match calls.fetch_add(1, Ordering::Relaxed) {
        0 | 1 => Reply::new(200, &reply),
        _ => Reply::chat("pass"),
    });
    let project = project();
    let judge = json!({
        "kind": "llm", "rubric": "Is it good?", "provider": "openai", "model": "stand-in",
        "base_url": server.url,
    });
    project.write("evals/t/tests/judge.json", judge.to_string()).write("evals/t/repo/file", "");
    project.write("evals/t/instruction.md", PAY);
    project.write(
        "evals/t/task.toml",
        "tags = ['all']\nverifier.command = 'trialgate judge grade -g judge.json'",
    );
    project.run("eval import evals/t").exits(0);
    // Two trials cost the agent $1, so it takes the judge's 20 cents a call to reach the cap.
    let report = compare(&project, "old new -k 2 -c 1 --max-cost 1.2", 3);
    assert_eq!(server.count(), 2);
    assert_near(&report["budget"]["spent_usd"], 1.4, 1e-9);
    for arm in report["arms"].as_array().unwrap() {
        assert_near(&arm["grader_spend_usd"], 0.2, 1e-9);
        assert_near(&arm["agent_spend_usd"], 0.5, 1e-9);
        assert_near(&arm["cost_per_solved_usd"], 0.5, 1e-9);
    }
    project.run("harness compare --experiment latest").says(&["grader spend", "$0.20"]);

    let unpriced = project.run("harness compare old new --tag all --yes").exits(0).stdout;
    let row = unpriced.lines().find(|line| line.contains("grader spend"));
    assert!(row.is_some_and(|row| row.ends_with("unknown")), "{unpriced}");
}

#[test]
fn another_agent_version_or_answering_model_is_a_caveat() {
    let project = project();
    let script = r#"it=$(tr -dc a-z < AGENTS.md); touch done
        echo '{"type":"system","subtype":"init","session_id":"s","claude_code_version":"'$it'"}'
        echo '{"type":"assistant","session_id":"s","message":{"model":"'$it'","content":"ok"}}'"#;
    add_tasks(&project, "t", 2, script);
    for (sides, differs) in [("old new", true), ("new new", false)] {
        let report = compare(&project, sides, 0);
        for code in ["agent_version_differs", "model_differs"] {
            assert_eq!(caveats(&report).contains(&code), differs, "{sides}: {code}");
        }
    }
}

#[test]
fn an_agent_that_is_logged_out_is_unknown_and_never_ships() {
    let project = project();
    let script =
        "grep -qs careful AGENTS.md || { echo 'Error: not logged in' >&2; exit 1; }; touch done";
    add_tasks(&project, "t", 3, script);
    let report = compare(&project, "old new --gate", 3);
    assert_eq!(report["tasks"][0]["a"], json!({ "passes": 0, "graded": 0, "unknown": 1 }));
    project.run("harness compare --experiment latest").exits(3).says(&["not logged in"]);
}
