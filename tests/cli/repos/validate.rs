//! `eval validate`.

use serde_json::{Value, json};

use super::*;
use crate::support::server::{Reply, Server};

/// The checks that go the wrong way, once `spoil` has changed a sound task.
#[track_caller]
fn wrong_checks(flags: &str, spoil: impl FnOnce(&Project)) -> (Vec<String>, String) {
    let project = Project::new();
    spoil(project.adding());
    let task = &project.import().json(&format!("eval validate add {flags}"), 1)["tasks"][0];
    assert_eq!(project.json("eval list", 0)["tasks"][0]["status"], "rejected");
    let wrong = task["steps"].as_array().unwrap().iter().filter(|step| step["ok"] != true);
    (
        wrong.map(|step| step["check"].as_str().unwrap().into()).collect(),
        task["problems"].to_string(),
    )
}

#[track_caller]
fn rejects(check: &str, said: &str, spoil: impl FnOnce(&Project)) {
    let (checks, problems) = wrong_checks("-k 1", spoil);
    assert!(checks == [check] && problems.contains(said), "{checks:?}: {problems}");
}

#[test]
fn a_sound_task_is_validated_by_every_check() {
    let project = Project::new();
    project.adding().settings("tags = ['math']", VERIFIER).import();
    let task = &project.json("eval validate --tag math", 0)["tasks"][0];
    let checks: Vec<_> =
        task["steps"].as_array().unwrap().iter().map(|it| it["check"].as_str().unwrap()).collect();
    let expected = "no-op reference reference reference reference reference tampering leak coupling mutation near-miss";
    assert_eq!((checks.join(" "), &task["notes"]), (expected.into(), &json!([])));
    assert_eq!(project.json("eval list", 0)["tasks"][0]["status"], "validated");
    assert_eq!(project.run("eval validate add -k 1").exits(0).stdout.trim().lines().count(), 1);
    project.run("eval validate --tag other").exits(2).says(&["no task has the tag"]);
}

#[test]
fn a_verifier_that_cannot_tell_right_from_wrong_is_rejected() {
    rejects("near-miss", "near miss `1` passes", |project| {
        _ = project.settings("", "sh tests/add_test.sh").sh("rm add/tests/*")
    });
    rejects("reference", "the reference fails", |project| {
        _ = project.write("add/reference.patch", patch("add.sh", BROKEN, "echo 0\n"))
    });
    rejects("reference", "no reference", |project| _ = project.sh("rm add/reference.patch"));
    rejects("mutation", "altered, the reference passes", |project| {
        _ = project.settings("", "sh check.sh; grep -q + add.sh")
    });
    rejects("setup", "setup fails at `false`", |project| {
        _ = project.settings("setup = ['true', 'false']", VERIFIER)
    });
    rejects("no-op", "doing nothing passes", |project| {
        _ = project.settings("", "cmp -s \"$TRIALGATE_AGENT_DIFF\" /dev/null || sh check.sh")
    });
}

#[test]
fn a_reference_that_no_agent_could_match_is_rejected() {
    rejects("reference", "adds sum.log", |project| {
        let reference = patch("add.sh", BROKEN, FIXED) + &patch("sum.log", "", "17\n");
        project.write("add/repo/.gitignore", "*.log\n").write("add/reference.patch", reference);
    });
}

#[test]
fn a_reference_that_passes_only_sometimes_is_rejected() {
    let (checks, problems) = wrong_checks("", |project| {
        let count = project.path("count");
        project.settings(
            "",
            &format!("sh check.sh && echo >> {0} && [ $(wc -l < {0}) -ne 4 ]", count.display()),
        );
    });
    assert!(
        checks == ["reference"] && problems.contains("run 4 of the reference fails"),
        "{problems}"
    );
}

#[test]
fn an_answer_that_the_agent_can_read_is_rejected() {
    rejects("leak", "add.sh.orig in the start tree", |project| {
        _ = project.write("add/repo/add.sh.orig", FIXED)
    });
    rejects("leak", "evals/reference.patch", |project| {
        _ = project.write("add/repo/evals/reference.patch", project.read("add/reference.patch"))
    });
    rejects("leak", "the instruction", |project| {
        _ = project.write("add/instruction.md", format!("Write this:\n{FIXED}"))
    });
}

#[test]
fn a_reference_may_add_to_the_verifiers_tests_and_not_weaken_them() {
    let test = "[ \"$(sh add.sh 2 3)\" = 5 ]\n";
    let reference =
        |new: &str| patch("add.sh", BROKEN, FIXED) + &patch("tests/add_test.sh", test, new);
    for weaker in ["true\n", ""] {
        rejects("tampering", "tests/add_test.sh", |project| {
            _ = project.write("add/reference.patch", reference(weaker))
        });
    }
    let project = Project::new();
    project
        .adding()
        .write("add/reference.patch", reference(&format!("{test}sh add.sh 1 1\n")))
        .import();
    project.run("eval validate add -k 1").exits(0);
}

#[test]
fn a_reference_that_breaks_a_test_of_the_repositorys_own_is_rejected() {
    // One test fails before and after, so the exit code alone would say nothing.
    let tests = "echo 'not ok 1 - old'\ngrep -q -- - add.sh && echo 'ok 2 - minus' || echo 'not ok 2 - minus'\nexit 1\n";
    rejects("own-tests", "breaks minus in `make test`", |project| {
        project.write("add/repo/Makefile", "test:\n\t@sh all.sh\n").write("add/repo/all.sh", tests);
    });
}

#[test]
fn a_name_that_only_the_reference_knows_is_noted_or_rejected() {
    let couple = |project: &Project| {
        let reference =
            patch("add.sh", BROKEN, FIXED) + &patch("helpers.sh", "", "sum_of() { echo 17; }\n");
        project.write("add/reference.patch", reference);
        project.write("add/tests/check.sh", ". ./helpers.sh\n[ \"$(sum_of 10 7)\" = 17 ]\n");
    };
    let (checks, problems) = wrong_checks("-k 1 --strict-coupling", couple);
    assert!(checks == ["coupling"] && problems.contains("`sum_of`, helpers.sh"), "{problems}");
    let project = Project::new();
    couple(project.adding());
    project
        .import()
        .run("eval validate add -k 1")
        .exits(0)
        .says(&["coupling: the hidden tests name"]);
    project.write("add/instruction.md", "Put a function sum_of in helpers.sh.").import();
    project.run("eval validate add -k 1 --strict-coupling").exits(0);
}

#[test]
fn a_patch_that_applies_only_after_setup_is_applied_after_setup() {
    let project = Project::new();
    project
        .adding()
        .settings("setup = 'cp add.in add.sh'", VERIFIER)
        .sh("mv add/repo/add.sh add/repo/add.in");
    project.import().run("eval validate add -k 1").exits(0);
    assert_eq!(project.attempt(FIX).0, Outcome::Pass);
}

#[test]
fn a_wrong_check_shows_its_last_twelve_lines_once_for_each_kind() {
    let project = Project::new();
    project
        .adding()
        .settings("", "seq 101 130")
        .write("add/near-misses/2.patch", patch("add.sh", BROKEN, "echo 17\n"));
    let text = project.import().run("eval validate add -k 1").exits(1).stdout;
    // Doing nothing, the near misses and the mutation all go the wrong way.
    assert_eq!(
        ["118\n", "119\n", "130\n"].map(|line| text.matches(line).count()),
        [0, 3, 3],
        "{text}"
    );
    let steps = project.json("eval validate add -k 1", 1)["tasks"][0]["steps"].clone();
    let is_whole = |step: &&Value| {
        step["check"] == "near-miss" && step["ran"]["stdout"].as_str().unwrap().starts_with("101\n")
    };
    assert_eq!(steps.as_array().unwrap().iter().filter(is_whole).count(), 2);
}

#[test]
fn recorded_runs_are_judged_and_an_outage_rejects_nothing() {
    let server = Server::start(|request| match request.prompt() {
        prompt if prompt.contains("outage") => Reply::new(401, "no"),
        prompt if prompt.contains("subtracts") => {
            Reply::chat(r#"{"reason": "Right.", "verdict": "pass"}"#)
        }
        _ => Reply::chat(r#"{"reason": "Wrong.", "verdict": "fail"}"#),
    });
    let project = Project::new().with_variable("MY_JUDGE_KEY", "judge-key-1234");
    let judge = json!({ "kind": "llm", "rubric": "Names the fault.", "provider": "openai", "model": "m", "base_url": server.url, "api_key_env": "MY_JUDGE_KEY" });
    project
        .adding()
        .settings("", "trialgate judge grade -g judge.json")
        .sh("rm -r add/reference.patch add/near-misses add/tests");
    project
        .write("add/tests/judge.json", judge.to_string())
        .write("add/reference/output.md", "It subtracts.");
    project.write("add/near-misses/vague/output.md", "It is wrong.").import();
    project.run("eval validate add -k 1").exits(0);
    assert_eq!(server.requests()[0].headers["authorization"], "Bearer judge-key-1234");
    project.write("add/near-misses/vague/output.md", "outage").import();
    project.run("eval validate add -k 1").exits(3).says(&["UNSETTLED", "no verdict"]);
    assert_eq!(project.json("eval list", 0)["tasks"][0]["status"], "draft");
}

#[test]
fn a_verifier_gets_only_the_variables_that_its_task_names_and_keep_keeps_its_tree() {
    let project =
        Project::new().with_variable("DATABASE", "local").with_variable("MY_TOKEN", "secret-123");
    let scratch = project.path("").display().to_string();
    let project = project.with_variable("TMPDIR", &scratch);
    project
        .adding()
        .settings("env.DB = '${DATABASE}'", "echo \"$DB:$MY_TOKEN\" > seen; sh check.sh")
        .import();
    let kept = project.json("eval validate add -k 1 --keep", 0)["tasks"][0]["kept"][0].clone();
    assert_eq!(project.read(&format!("{}/seen", kept.as_str().unwrap())), "local:\n");
}
