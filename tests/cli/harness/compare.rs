use serde_json::json;

use super::*;
use crate::support::assert_near;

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
fn a_group_that_breaks_rejects_a_gain_on_the_rest() {
    let project = project();
    add_tasks(&project, "api", 12, IF_CAREFUL);
    add_tasks(&project, "docs", 2, UNLESS_CAREFUL);
    assert_eq!(
        compare(&project, "old new -k 2 -c 8 --gate", 0)["comparisons"][0]["verdict"],
        "better"
    );
    let report = project.json("harness compare --experiment latest --gate --by area:", 1);
    let comparison = &report["comparisons"][0];
    let groups = comparison["groups"].as_array().unwrap().iter();
    let groups: Vec<_> = groups.map(|it| json!([it["group"], it["delta"]["value"]])).collect();
    assert_eq!(groups, [json!(["area:api", 1.0]), json!(["area:docs", -1.0])]);
    assert_eq!(
        [&comparison["guards"][0]["name"], &comparison["gate"]["decision"]],
        ["area:docs", "reject"]
    );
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
