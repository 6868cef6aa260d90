//! `toolevals validate`.

use serde_json::{Value, json};

use super::{notes, replies, task, variant};
use crate::support::Project;

fn holding(document: &Value) -> Value {
    let steps = document["steps"].as_array().unwrap().iter();
    steps
        .map(|it| {
            (
                format!("{} {}", it["task"].as_str().unwrap(), it["step"].as_str().unwrap()),
                it["holds"].clone(),
            )
        })
        .collect()
}

const TWO_NOTES: &str = "setup.commands = ['notes add a', 'notes add b']\n";

#[test]
fn a_task_must_fail_untouched_pass_by_its_reference_and_not_leak() {
    let project = notes("");
    let counting = format!("reference = ['notes count']\n{TWO_NOTES}");
    task(&project, "good", "How many notes are there?", &format!("{counting}{}", replies("2")));
    project.run("toolevals validate").exits(0).says(&["VALID", "3 steps held"]);

    task(&project, "leaky", "Count the 2 notes.", &format!("{counting}{}", replies("2")));
    task(&project, "wrong", "Count.", &format!("{counting}{}", replies("3")));
    task(&project, "open", "Count.", &replies("2"));
    task(
        &project,
        "done",
        "Add b.",
        &format!("{counting}[[check]]\nkind = 'command'\nrun = 'notes list'"),
    );
    let holds = holding(&project.json("toolevals validate notes", 1));
    let not_held: Value =
        holds.as_object().unwrap().clone().into_iter().filter(|(_, it)| *it != true).collect();
    let expected = json!({ "done setup": false, "leaky leak": false, "open reference": null, "wrong reference": false });
    assert_eq!((not_held, holds.as_object().unwrap().len()), (expected, 15));
    assert!(project.store().is_empty());
}

#[test]
fn a_check_that_goes_wrong_shows_its_last_12_lines_once_per_kind() {
    let project = notes("");
    for id in ["a", "b"] {
        let check = format!("[[check]]\nkind = 'command'\nrun = 'seq -f line-{id}%02g 30; exit 1'");
        task(&project, id, "Do it.", &format!("reference = 'true'\n{check}"));
    }
    let ran = project.run("toolevals validate").exits(1).says(&["line-a19", "line-a30", "notes/b"]);
    assert!(!ran.stdout.contains("line-a18") && !ran.stdout.contains("line-b19"), "{}", ran.stdout);
    let steps = project.json("toolevals validate", 1)["steps"].clone();
    assert_eq!(
        (steps[4]["output"].as_array().unwrap().len(), &steps[4]["output"][0]),
        (12, &json!("line-b19"))
    );
}

fn with_kinds() -> Project {
    let project = notes("");
    variant(&project, "old", "env.OLD = '1'");
    variant(&project, "eager", "env.NEW = '1'");
    let emptied = "[[check]]\nkind = 'command'\nrun = 'test ! -s notes.txt'".into();
    for (kind, command, check) in [
        ("bad", "count", replies("2")),
        ("guard", "list", replies("b")),
        ("control", "wipe", emptied),
    ] {
        let rest = format!("kind = '{kind}'\nreference = ['notes {command}']\n{TWO_NOTES}{check}");
        task(&project, kind, &format!("notes {command}"), &rest);
    }
    task(&project, "plain", "true", &replies("never"));
    project
}

#[test]
fn bad_tasks_must_fail_on_the_old_variant_and_the_rest_pass() {
    let project = with_kinds();
    for driver in ["", "--driver agent:sh -y -k 2"] {
        let all = project.json(&format!("toolevals validate notes --against old {driver}"), 0);
        assert_eq!(
            holding(&all),
            json!({ "bad old": true, "control old": true, "guard old": true })
        );
    }
    project.run("toolevals validate notes --against base").exits(1).says(&["does not reproduce"]);
    project.run("toolevals validate notes --against old --variant base").exits(0);
    let eager = project.run("toolevals validate notes --against old --variant eager");
    eager.exits(1).says(&["notes/control (control): overcorrection"]);
    project.write("evals/toolevals/notes/AGENTS.md", "Be good.");
    variant(&project, "told", "bundle = ['AGENTS.md']");
    project.run("toolevals validate notes --against told").exits(2).says(&["pass `--driver`"]);
}

#[test]
fn a_trial_that_never_ran_is_not_a_failure() {
    let project = with_kinds();
    let against = "toolevals validate notes --against old --task bad --retries 0";
    let bad = |script: &str, rest: &str| {
        task(&project, "bad", script, &format!("kind = 'bad'\n{rest}\n{}", replies("2")))
    };
    bad("echo Not logged in >&2; exit 1", "");
    project
        .run(&format!("{against} --driver agent:sh -y"))
        .exits(1)
        .says(&["couldn't run on old: infra: auth"]);
    bad("x", "reference = ['notes nope']");
    project.run(against).exits(0);
    bad("x", "reference = ['notes nope']\nsetup.commands = ['false']");
    project.run(against).exits(1).says(&["couldn't run on old: infra: setup"]);
    bad("x", "reference = ['notes sync']");
    project.run(against).exits(1).says(&["couldn't run on old: infra: network"]);

    let mark = project.path("mark");
    bad(&format!("mkdir {0} && echo Not logged in >&2 && exit 1; echo 0", mark.display()), "");
    let steps =
        project.json(&format!("{against} --driver agent:sh -y -k 2 -c 1"), 0)["steps"].clone();
    assert_eq!(steps[0]["trials"], json!(["infra", "fail"]));
}
