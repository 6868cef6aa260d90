//! The action's script, run as GitHub's runner would run it.

use crate::support::repository;
use crate::support::{Project, Ran};

fn gate(project: &Project, inputs: &[(&str, &str)]) -> Ran {
    project.write("summary", "").write("outputs", "");
    let mut command = project.shell("exec bash \"$SCRIPT\"");
    command.env("SCRIPT", repository().join("ci/gate.sh")).env("RUNNER_TEMP", project.path(""));
    command.envs([("GITHUB_STEP_SUMMARY", "summary"), ("GITHUB_OUTPUT", "outputs")]);
    let empty = ["BASELINE", "CANDIDATE", "SPEC", "MARGIN", "ARGUMENTS"].map(|name| (name, ""));
    let action = std::fs::read_to_string(repository().join("action.yml")).unwrap();
    for (name, value) in
        [&empty, &[("PROGRAM", "trialgate"), ("POLICY", "better")][..], inputs].concat()
    {
        assert!(action.contains(&format!("GATE_{name}: ")));
        command.env(format!("GATE_{name}"), value);
    }
    command.output().unwrap().into()
}

#[test]
fn the_action_writes_the_summary_and_keeps_the_exit_code() {
    let (project, bad, good) = (Project::new(), "-bad one.csv", "$(touch ran) *.csv");
    project.results(bad, &"0".repeat(20)).results(good, &"1".repeat(20));
    for (a, b, code, summary) in
        [(bad, good, 0, "SHIP"), (good, bad, 1, "REJECT"), (good, "absent.csv", 2, "code 2")]
    {
        gate(&project, &[("BASELINE", a), ("CANDIDATE", b)]).exits(code);
        assert!(project.read("summary").contains(summary));
        assert!(project.read("outputs").contains(&format!("exit-code={code}\n")));
    }
    assert!(!project.path("ran").exists());
    gate(&project, &[]).exits(2).says(&["either"]);
}

#[test]
fn the_action_runs_a_spec_with_further_arguments() {
    let project = Project::new();
    let spec = repository().join("notebooks-md/router/router.toml");
    let arguments = "--alpha=0.1\n\n  --name\ntwo-words\n";
    let inputs = [("POLICY", "no-worse"), ("MARGIN", "2%"), ("ARGUMENTS", arguments)];
    gate(&project, &[&inputs[..], &[("SPEC", spec.to_str().unwrap())]].concat()).exits(0);
    super::assert_in_order(
        &project.read("summary"),
        &["two-words/new", "no-worse", "90% interval"],
    );
}
