//! `eval audit`.

use serde_json::{Value, json};

use super::*;

/// Passes the verifier, which tries no negative number.
const SLOPPY: &str = r#"echo 'echo $((${1#-} + ${2#-}))' > add.sh"#;
const AUDIT: &str = "eval audit add --experiment run";
const WITNESS: &str = "--witness negative.sh --witness-cmd 'sh negative.sh'";

fn audited(agents: &[&str]) -> Project {
    let project = Project::new();
    project
        .adding()
        .import()
        .write("negative.sh", "[ \"$(sh add.sh -2 3)\" = 1 ]\n")
        .attempts(agents);
    project
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_pass_that_misses_a_requirement_is_refuted_and_no_agent_runs_again() {
    let project = Project::new();
    let calls = project.path("calls").display().to_string();
    // Its four runs are right, sloppy, right and idle.
    let mixed =
        format!("echo >> {calls}; case $(($(wc -l < {calls}))) in 1|3) {FIX};; 2) {SLOPPY};; esac");
    project.adding().import().write("negative.sh", "[ \"$(sh add.sh -2 3)\" = 1 ]\n");
    let mut plan = project.plan(bundles(&[&mixed]), TrialOptions::default()).trials(4);
    plan.limits.concurrency = std::num::NonZeroUsize::MIN;
    project.finish(plan);
    let audit = project.json(&format!("{AUDIT} {WITNESS} --requirement 'Negative numbers'"), 0);
    let bundle = &audit["bundles"][0];
    let figures = ["runs", "passes", "refuted", "rate", "audited_rate"]
        .map(|key| bundle[key].as_f64().unwrap());
    assert_eq!(figures, [4.0, 3.0, 1.0, 0.75, 0.5]);
    project.run(AUDIT).exits(0).says(&[
        "REFUTED",
        "75.0%",
        "50.0%",
        "(Negative numbers) refutes 1",
    ]);
    assert_eq!(project.read("calls").len(), 4);
}

#[test]
fn a_witness_that_fells_most_passes_counts_only_when_asked_to() {
    let project = audited(&[SLOPPY, &format!("{SLOPPY}; true"), FIX]);
    let audit = project.json(&format!("{AUDIT} {WITNESS}"), 0);
    assert_eq!(audit["witnesses"][0]["ambiguous"], true);
    assert_eq!(column(&audit["bundles"], "audited_rate"), json!([1.0, 1.0, 1.0]));
    let audit = project.json("eval audit add --experiment latest --count-ambiguous", 0);
    assert_eq!(column(&audit["bundles"], "audited_rate"), json!([0.0, 0.0, 1.0]));
}

#[test]
fn a_witness_that_the_reference_fails_is_refused_and_not_stored() {
    let project = audited(&[FIX]);
    project.run(AUDIT).exits(2).says(&["no stored witness"]);
    let (before, count) = (project.store(), project.path("count"));
    let flaky = format!("--witness-cmd 'echo >> {0}; [ $(wc -l < {0}) -lt 3 ]'", count.display());
    project.run(&format!("{AUDIT} {flaky}")).exits(2).says(&["on run 3 of 3"]);
    project
        .run(&format!("{AUDIT} --witness check.sh=negative.sh --witness-cmd true"))
        .exits(2)
        .says(&["hidden file"]);
    assert_eq!(project.store(), before);
}

#[test]
fn a_pass_is_refuted_only_if_it_replays_and_fails_twice() {
    let agents =
        [format!("{FIX}; echo b > data"), format!("{FIX}; : > stale"), format!("{FIX}; : > flaky")];
    let project = Project::new();
    project
        .adding()
        .write("add/repo/data", "a\n")
        .import()
        .attempts(&agents.each_ref().map(String::as_str));
    project.write("add/repo/data", "c\n").settings("", "sh check.sh && [ ! -e stale ]").import();
    let once =
        format!("[ ! -e flaky ] || [ -e {0} ] || ! touch {0}", project.path("once").display());
    let audit = project.json(&format!("{AUDIT} --witness-cmd '{once}'"), 0);
    assert_eq!(
        column(&audit["runs"], "finding"),
        json!(["unreplayable", "replay-mismatch", "clean"])
    );
    assert_eq!(audit["runs"][2]["flaky"], json!([audit["witnesses"][0]["id"]]));
    assert_eq!(column(&audit["bundles"], "unaudited"), json!([1, 1, 0]));
}

#[test]
fn a_promoted_witness_joins_the_verifier_and_outlives_importing_the_same_folder() {
    let project = audited(&[SLOPPY, FIX]);
    project.run("eval validate add -k 1").exits(0);
    project
        .run(&format!("{AUDIT} --witness more/n.sh=negative.sh --witness-cmd 'sh more/n.sh # why'"))
        .exits(0);
    assert_eq!(project.json("eval list", 0)["tasks"][0]["status"], "validated");
    project.run(&format!("{AUDIT} --promote")).exits(0);
    assert_eq!(project.import().json("eval list", 0)["tasks"][0]["status"], "draft");
    let outcomes: Vec<_> =
        project.attempts(&[SLOPPY, FIX, "true"]).into_iter().map(|it| it.0).collect();
    assert_eq!(outcomes, [Outcome::Fail, Outcome::Pass, Outcome::Fail]);
    project.run("eval validate add -k 1").exits(0);
}
