//! `eval run`, on suites of cases.

use serde_json::json;
use trialgate::harness::suite::add_case;
use trialgate::records::Case;

use super::each;
use crate::support::server::{Reply, Server};
use crate::support::{Project, Ran, assert_near, signal, wait_until};

/// Each letter of the input is one trial, in order: `1` passes, `0` fails and `?` is an outage.
const SCRIPTED: &str = r#"
read -r name script
echo >> "$name.calls"
case $(echo "$script" | cut -c "$(wc -l < "$name.calls" | tr -d ' ')") in
    1) echo yes ;;
    0) echo no ;;
    *) exit 75 ;;
esac"#;

fn add_suite(project: &Project, name: &str, purpose: &str, scripts: &[&str]) {
    let head = format!("type = 'cases'\npurpose = '{purpose}'\nconcurrency = 1\nretries = 0\n");
    let rest = "[task]\nkind = 'command'\ncommand = 'sh task.sh'\n[[graders]]\nkind = 'exact'";
    let case = |(at, script)| json!({ "id": format!("c{at}"), "input": format!("c{at} {script}"), "expected": "yes" });
    project.write(&format!("evals/{name}/suite.toml"), head + rest);
    project.write(&format!("evals/{name}/task.sh"), SCRIPTED);
    project.lines(&format!("evals/{name}/cases.jsonl"), scripts.iter().enumerate().map(case));
}

fn suite(purpose: &str, scripts: &[&str]) -> Project {
    let project = Project::new();
    add_suite(&project, "s", purpose, scripts);
    project
}

#[test]
fn the_figures_follow_their_definitions() {
    let project = suite("capability", &["111", "100", "000", "1?0"]);
    let suite = &project.json("eval run", 0)["suites"][0];
    assert_near(&suite["pass_at_1"]["value"], (1.0 + 1.0 / 3.0 + 0.5) / 4.0, 1e-12);
    // The last case has two graded trials, so k is 2. Of the pairs of `100`, two in three pass.
    assert_eq!(suite["pass_k"]["k"], 2);
    assert_near(&suite["pass_k"]["pass_at_k"], (1.0 + 2.0 / 3.0 + 1.0) / 4.0, 1e-12);
    assert_near(&suite["pass_k"]["pass_hat_k"], 0.25, 1e-12);
    assert_eq!((&suite["flaky"], &suite["never_passed"]), (&json!(["c1", "c3"]), &json!(["c2"])));
    assert_eq!((&suite["small"], &suite["saturated"]), (&json!(true), &json!(false)));
    assert_eq!((&suite["unit"], &suite["rerun"]), (&json!("case"), &json!(null)));
    assert_eq!(suite["tasks"][1]["first_failure"]["trial"], 1);
    assert_eq!(project.json("dataset show suite-s", 0).to_string().matches("suite:s").count(), 4);
}

#[test]
fn a_capability_suite_is_saturated_from_nine_in_ten_and_small_under_twenty() {
    for (passing, failing, saturated, small) in [(18, 2, true, false), (17, 2, false, true)] {
        let project = suite("capability", &[vec!["1"; passing], vec!["0"; failing]].concat());
        let suite = &project.json("eval run -k 1", 0)["suites"][0];
        assert_eq!((&suite["saturated"], &suite["small"]), (&json!(saturated), &json!(small)));
        assert_eq!(suite["pass_k"], json!(null));
    }
}

#[test]
fn a_flake_is_run_again_and_does_not_fail_a_regression_suite() {
    let project = suite("regression", &["111", "110", "001110"]);
    let suite = &project.json("eval run", 0)["suites"][0];
    assert_eq!((&suite["status"], &suite["recovered"]), (&json!("passed"), &json!(["c2"])));
    let calls = ["c0", "c1", "c2"].map(|id| project.read(&format!("evals/s/{id}.calls")).len());
    assert_eq!(calls, [3, 3, 6]);
    // Only failures get a second chance, so counting it would flatter the rate.
    assert_near(&suite["pass_at_1"]["value"], 6.0 / 9.0, 1e-12);
}

#[test]
fn a_case_that_fails_most_of_its_rerun_too_exits_1_and_the_summary_is_appended() {
    let project = suite("regression", &["111", "001010"]);
    project.write("summary.md", "earlier\n");
    let ran = project.run("eval run s --summary summary.md --report r.xml").exits(1);
    let ran = ran.says(&["REGRESSED", "1 of 2 cases", "evals/s", "expected"]);
    assert!(!ran.stdout.contains("task"), "{}", ran.stdout);
    let summary = project.read("summary.md");
    assert!(summary.starts_with("earlier\n") && summary.contains("**REGRESSED**"), "{summary}");
    assert!(project.read("r.xml").contains("<failure"));
}

#[test]
fn half_is_not_most() {
    assert_eq!(
        suite("regression", &["01"]).json("eval run -k 2", 0)["suites"][0]["rerun"],
        json!(null)
    );
}

#[test]
fn a_case_with_no_verdict_exits_3_unless_another_regressed() {
    for (purpose, scripts, code) in [
        ("capability", ["111", "???"], 3),
        ("regression", ["111", "000???"], 3),
        ("regression", ["000000", "???"], 1),
    ] {
        assert_eq!(
            suite(purpose, &scripts).json("eval run", code)["suites"][0]["unsettled"],
            json!(["c1"])
        );
    }
}

#[test]
fn every_suite_runs_by_default_and_from_any_folder_of_the_repository() {
    let project = suite("regression", &["111111111"]);
    add_suite(&project, "hard", "capability", &["000"]);
    project.write(".git/HEAD", "").write("src/deep/file", "");
    let ran: Ran =
        project.shell("cd src/deep && trialgate eval run --json").output().unwrap().into();
    assert_eq!(
        each(&ran.exits(0).json()["suites"], "path"),
        json!(["../../evals/hard", "../../evals/s"])
    );
    assert_eq!(
        each(&project.json("eval run evals/s/suite.toml s", 0)["suites"], "name"),
        json!(["s"])
    );
    project.run("exp run evals/s/suite.toml -d evals/s/cases.jsonl").exits(0);
}

#[test]
fn a_mistake_in_any_suite_stops_all_of_them_before_they_run() {
    Project::new().run("eval run").exits(2).says(&["no suite in evals", "eval init"]);
    let project = suite("regression", &["111"]);
    project.run("eval run x").exits(2).says(&["no suite named `x`"]);
    project.run("eval run --summary no/such.md").exits(2).says(&["no/such.md"]);
    let good = project.read("evals/s/suite.toml");
    for (from, to, said) in [
        ("retries", "retrys", "evals/z/suite.toml line 4: unknown key `retrys`"),
        ("retries = 0", "agent = 'codex'", "unknown key `agent`"),
        ("'regression'", "'regresion'", "did you mean `regression`"),
        ("type = 'cases'", "", "`type` is missing"),
        ("retries", "trials", "line 4"),
        ("", "", "evals/z/cases.jsonl"),
    ] {
        project.write("evals/z/suite.toml", good.replace(from, to));
        project.run("eval run").exits(2).says(&[said]);
    }
    assert!(project.store().is_empty() && project.read("evals/s/c0.calls").is_empty());
}

#[test]
fn one_budget_covers_every_suite_and_rerun() {
    let project = Project::new();
    project.write("paid.sh", r#"echo >> calls; echo '{"output": "no", "cost_usd": 1}'"#);
    let task =
        json!({ "kind": "command", "command": "sh paid.sh", "cwd": "../..", "envelope": true });
    for name in ["a", "b"] {
        let case = Case::new("c", "?").expecting("yes");
        add_case(&project.path(""), name, &task, &[json!({ "kind": "exact" })], &case).unwrap();
    }
    let all = project.json("eval run -c 1 --max-cost 3", 3);
    assert_eq!((&all["suites"][0]["halt"], &all["not_run"]), (&json!("budget"), &json!(["b"])));
    assert_eq!(project.read("calls").len(), 3);
}

#[test]
fn an_added_case_joins_or_replaces_and_never_lands_in_a_suite_that_would_misgrade_it() {
    let project = Project::new();
    let (root, task) = (project.path(""), json!({ "kind": "command", "command": "cat" }));
    let add = |id: &str, input: &str, grader: &str| {
        add_case(
            &root,
            "s",
            &task,
            &[json!({ "kind": grader })],
            &Case::new(id, input).expecting("a"),
        )
    };
    let token = format!("ghp_{}", "a1B2".repeat(9));
    for (id, input) in [("one", token.as_str()), ("two", "a")] {
        add(id, input, "exact").unwrap();
    }
    assert!(!project.read("evals/s/cases.jsonl").contains(&token));
    assert_eq!(project.json("eval run", 1)["suites"][0]["regressed"], json!(["one"]));
    add("one", "a", "exact").unwrap();
    assert!(
        add("three", "b", "next-action").unwrap_err().message.contains("another kind of grader")
    );
    assert_eq!(project.json("eval run", 0)["suites"][0]["tasks"].as_array().unwrap().len(), 2);
}

#[test]
fn the_model_flag_changes_a_model_task_and_is_said_not_to_change_any_other() {
    let (project, server) = (suite("regression", &["1"]), Server::start(|_| Reply::chat("a")));
    let task =
        json!({ "kind": "model", "provider": "openai", "model": "old", "base_url": server.url });
    let case = Case::new("c", "?").expecting("a");
    add_case(&project.path(""), "m", &task, &[json!({ "kind": "exact" })], &case).unwrap();
    project.run("eval run -k 1 --model new").exits(0).says(&["`--model` does not apply"]);
    assert_eq!(server.requests()[0].body["model"], "new");
}

#[test]
fn ctrl_c_in_a_later_suite_keeps_the_earlier_report_and_starts_no_other() {
    let project = suite("regression", &["1"]);
    for name in ["t", "u"] {
        add_suite(&project, name, "regression", &["1"; 50]);
    }
    project.write("evals/t/task.sh", "echo > started; sleep 0.3; echo yes");
    let child = project.start("eval run -k 1 --json");
    wait_until(|| project.path("evals/t/started").exists());
    signal(&child, "INT");
    let all = Ran::from(child.wait_with_output().unwrap()).exits(130).json();
    assert_eq!(
        (each(&all["suites"], "status"), &all["not_run"]),
        (json!(["passed", "unfinished"]), &json!(["u"]))
    );
}
