//! `eval run`, on suites of repository tasks.

use serde_json::json;

use super::each;
use crate::support::{Project, files};

/// The agent writes its instruction to a file, and the verifier wants `right` there.
fn suite(purpose: &str, instructions: &[&str]) -> Project {
    let project = Project::new();
    project.write("harness.toml", "command = 'cat > answer; echo done'");
    project
        .write("evals/s/suite.toml", format!("type = 'tasks'\npurpose = '{purpose}'\ntrials = 1"));
    for (at, instruction) in instructions.iter().enumerate() {
        let verifier = "[verifier]\ncommand = 'seq 101 120; grep -q right answer'";
        let tags = if at < 2 { "tags = ['captured-failure']" } else { "" };
        project.write(
            &format!("evals/s/tasks/t{at}/task.toml"),
            format!("name = 't{at}'\n{tags}\n{verifier}"),
        );
        project.write(&format!("evals/s/tasks/t{at}/instruction.md"), instruction);
        project.write(&format!("evals/s/tasks/t{at}/repo/README"), "");
    }
    project
}

#[test]
fn a_capability_suite_shows_its_verifiers_and_which_captured_failures_now_pass() {
    let project = suite("capability", &[&["right"][..], &["wrong"; 6]].concat());
    project.write("evals/s/tasks/t0/reference/output.md", "done");
    project.run("eval run").exits(2).says(&["7 times", "--yes"]);
    assert!(project.store().is_empty());

    let before = files(&project.path("evals"));
    let suite = &project.json("eval run --yes", 0)["suites"][0];
    assert_eq!(
        (&suite["unit"], &suite["captured_failures_fixed"]),
        (&json!("task"), &json!(["t0"]))
    );
    assert_eq!(suite["no_reference"], json!(["t1", "t2", "t3", "t4", "t5", "t6"]));
    assert_eq!(each(&suite["failed_runs"], "id"), json!(["t1", "t2", "t3", "t4", "t5"]));
    assert_eq!(
        suite["failed_runs"][0]["lines"],
        json!(Vec::from_iter((113..=120).map(|it| it.to_string())))
    );
    assert_eq!(project.json("eval list --tag suite:s", 0)["tasks"].as_array().unwrap().len(), 7);
    assert_eq!(files(&project.path("evals")), before);
}

#[test]
fn a_regression_suite_reruns_a_failing_task_and_takes_its_bundle_from_the_flag_or_its_file() {
    let project = suite("regression", &["right", "wrong"]);
    project.run("eval run --yes").exits(1).says(&[
        "1 of 2 tasks failed",
        "Verifier of t1",
        "1 of 2 now pass",
    ]);
    project.write("bundles/told.toml", "command = 'echo $TRIALGATE_MODEL > answer; echo done'");
    project.run("eval run --yes --harness bundles/told.toml --model right").exits(0);
    project
        .run("eval run --yes --harness bundles/told.toml -a codex")
        .exits(2)
        .says(&["not `codex`"]);
    project.write(
        "evals/s/suite.toml",
        project.read("evals/s/suite.toml")
            + "\nharness = '../../bundles/told.toml'\nmodel = 'right'",
    );
    project.run("eval run --yes").exits(0);
}
