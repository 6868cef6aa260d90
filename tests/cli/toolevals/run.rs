//! `toolevals run`: what it asks first, what it stores, and how it carries on.

use std::io::{BufRead, BufReader};

use serde_json::json;
use trialgate::records::{FaultKind, Outcome};
use trialgate::toolevals::TaskSplit;

use super::{ANY_REPLY, MODEL, model_tables, notes, replies, script, task, tried, variant};
use crate::support::server::Server;
use crate::support::{signal, wait_until};

#[test]
fn running_a_models_commands_needs_a_yes_and_a_dry_run_does_not() {
    let server = Server::start(script);
    let project = notes(&model_tables(&server));
    task(&project, "t", "true", ANY_REPLY);
    let ran = project.run(&format!("toolevals run notes {MODEL}"));
    ran.exits(2).says(&["runs a model's commands", "cost of 3 trials is unknown", "--yes"]);
    assert_eq!(
        project.json(&format!("toolevals run notes {MODEL} --dry-run"), 0)["dry_run"]["trials"],
        3
    );
    assert!(server.count() == 0 && project.store().is_empty());

    let simulated = format!("toolevals run notes {MODEL} --shell-model openai/scripted");
    project.run(&format!("{simulated} --yes")).exits(0);
    let config =
        format!("[toolevals]\nconfirm_above_usd = 0.0001\n{}", project.read("trialgate.toml"));
    project
        .write("trialgate.toml", config)
        .run(&simulated)
        .exits(2)
        .says(&["over `confirm_above_usd`"]);
}

#[test]
fn held_out_tasks_run_only_when_asked_for() {
    let project = notes("");
    let config = format!("[toolevals]\nheldout_dir = 'vault'\n{}", project.read("trialgate.toml"));
    project.write("trialgate.toml", config);
    task(&project, "a", "true", ANY_REPLY);
    task(&project, "b", "true", &format!("split = 'heldout'\n{ANY_REPLY}"));
    project.write("vault/notes/fixtures/f", "kept apart");
    let far =
        format!("instruction = 'cat f'\nsetup.files = {{f = 'f'}}\n{}", replies("kept apart"));
    project.write("vault/notes/tasks/c.toml", far);
    let ran = |flags: &str| {
        let trials = tried(&project, &format!("--driver agent:sh {flags}"), 0);
        assert!(trials.iter().all(|trial| trial.outcome == Outcome::Pass));
        Vec::from_iter(trials.into_iter().map(|trial| (trial.task, trial.split)))
    };
    assert_eq!(ran(""), [("a".into(), TaskSplit::Dev)]);
    assert_eq!(ran("--split heldout"), ["b", "c"].map(|id| (id.into(), TaskSplit::Heldout)));
    assert_eq!(ran("--split all --task a,c").len(), 2);

    std::fs::remove_dir_all(project.path("vault")).unwrap();
    assert_eq!(ran("").len(), 1);
    let all = project.run("toolevals run notes --driver agent:sh --split all -y");
    all.exits(2).says(&["there is no folder", "heldout_dir"]);
}

#[test]
fn a_trial_that_never_ran_is_stored_with_its_error_and_no_rate_counts_it() {
    let project = notes("");
    for (id, script, setup) in [
        ("a-fine", "echo x", "true"),
        ("b-setup", "echo x", "echo Error: no disk >&2; exit 1"),
        ("c-logged-out", "echo Not logged in >&2; exit 1", "true"),
        ("d-missing", "no-such-agent", "true"),
        ("e-early", "exit 1", "true"),
        ("f-refused", "notes sync; echo sorry", "true"),
        ("g-crashed", "echo x; exit 1", "true"),
    ] {
        task(&project, id, script, &format!("setup.commands = ['{setup}']\n{}", replies("x")));
    }
    let trials = tried(&project, "--driver agent:sh --retries 1 -c 8", 3);
    let faults: Vec<_> =
        trials.iter().map(|it| it.fault.as_ref().map(|fault| fault.kind)).collect();
    use FaultKind::{Auth, CommandNotFound, Network, Setup};
    let kinds = [Setup, Auth, CommandNotFound, Setup, Network].map(Some);
    assert_eq!(faults, [&[None][..], &kinds, &[None]].concat());
    assert!(trials[1].fault.as_ref().unwrap().message.ends_with("exit code 1: Error: no disk"));
    let summary = &project.json("exp show latest", 0)["experiment"]["summary"];
    assert_eq!((&summary["unknown"], &summary["rate"]["value"]), (&json!(5), &json!(0.5)));
    project.run("exp export latest -o all.jsonl").exits(0);
    let refused = project.read("all.jsonl").lines().nth(5).map(str::to_owned).unwrap();
    assert!(refused.contains("\"attempts\":2") && refused.contains("ECONNREFUSED"), "{refused}");
}

#[test]
fn a_run_resumes_unless_its_tool_has_changed() {
    let project = notes("");
    let (log, gate) = (project.path("log"), project.path("open"));
    variant(&project, "old", "env.OLD = '1'");
    let script = format!("echo ran >>{}", log.display());
    task(&project, "a", &script, ANY_REPLY);
    task(
        &project,
        "b",
        &script,
        &format!("setup.commands = ['test -e {}']\n{ANY_REPLY}", gate.display()),
    );
    let first = "toolevals run notes --driver agent:sh --variant old,base -k 2 --retries 0 -y";
    let resume =
        project.json(first, 3)["resume"].as_str().unwrap().replace("trialgate ", "") + " -y";
    assert_eq!(project.read("log").lines().count(), 4);

    let elsewhere = resume.replace("toolevals run notes", "exp run").replace(" -y", "");
    project.run(&elsewhere).exits(2).says(&["trialgate toolevals run notes --resume"]);

    let tool = project.read("notes.sh");
    project.write("open", "").write("notes.sh", format!("{tool}# edited"));
    project.run(&resume).exits(2).says(&["its plan has changed"]);
    let run = project.write("notes.sh", tool).json(&resume, 0);
    assert_eq!(run["arms"][1]["name"], "base@agent:sh");
    assert_eq!(
        (project.read("log").lines().count(), &run["comparisons"][0]["cases"]),
        (8, &json!(2))
    );
    project.run("toolevals run notes --resume -y").exits(2).says(&["no such run"]);
}

#[test]
fn a_second_ctrl_c_kills_the_agent_and_removes_its_sandbox_and_the_run_resumes() {
    let project = notes("");
    let (tmp, pid) = (project.path("tmp"), project.path("pid"));
    let project = project.with_variable("TMPDIR", tmp.to_str().unwrap());
    std::fs::create_dir(&tmp).unwrap();
    let script =
        format!("[ -e {0} ] || {{ sleep 600 & echo $! >{0}; wait; }}; echo x", pid.display());
    task(&project, "t", &script, &replies("x"));
    let mut run = project.start("toolevals run notes --driver agent:sh -k 1 -y");
    wait_until(|| pid.metadata().is_ok_and(|file| file.len() > 0));
    signal(&run, "INT");
    let mut said = BufReader::new(run.stderr.as_mut().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("Ctrl-C again")));
    signal(&run, "INT");
    assert_eq!(run.wait_with_output().unwrap().status.code(), Some(130));
    wait_until(|| crate::runner::has_ended(project.read("pid").trim()));
    assert_eq!(tmp.read_dir().unwrap().count(), 0);
    let resumed = project.json("toolevals run notes --resume -y", 0);
    assert_eq!(resumed["arms"][0]["rate"]["value"], 1.0);
}

#[test]
fn a_resume_outlasts_one_broken_task_as_the_first_run_did() {
    let project = notes("");
    task(&project, "t", "true", &format!("setup.commands = ['false']\n{ANY_REPLY}"));
    for flags in ["--driver agent:sh -k 12", "--resume"] {
        let run = project.json(&format!("toolevals run notes {flags} -c 1 --retries 0 -y"), 3);
        assert_eq!(run["experiments"][0]["status"], "incomplete", "{flags}");
    }
}

#[test]
fn a_sandbox_is_removed_unless_it_is_kept() {
    let project = notes("env.NOTES_TOKEN = 'tok-1234-private'");
    let tmp = project.path("tmp");
    let project = project.with_variable("TMPDIR", tmp.to_str().unwrap());
    std::fs::create_dir(&tmp).unwrap();
    task(&project, "t", "notes add milk; notes token; true", ANY_REPLY);
    tried(&project, "--driver agent:sh", 0);
    assert_eq!(tmp.read_dir().unwrap().count(), 0);
    let kept = tried(&project, "--driver agent:sh --keep", 0).remove(0).record.sandbox.unwrap();
    let files = crate::support::files(&kept);
    assert_eq!(files[std::path::Path::new("work/notes.txt")], b"milk\n");
    assert!(files.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("1234-private")));
}

#[test]
fn bad_input_is_refused_with_its_place_before_anything_runs() {
    let state = "[[check]]\nkind = 'state'\nassert = ";
    let tasks = [
        (String::new(), "there is no check"),
        (format!("budgets = 1\n{ANY_REPLY}"), "t.toml line 2: unknown key `budgets`"),
        (format!("[budget]\nturns = 0\n{ANY_REPLY}"), "t.toml line 3"),
        (format!("target = 'other'\n{ANY_REPLY}"), "in the suite of `notes`"),
        (format!("setup.files = {{a = 'none'}}\n{ANY_REPLY}"), "fixtures/none"),
        (format!("setup.files = {{'../a' = '.'}}\n{ANY_REPLY}"), "may leave its folder"),
        (format!("setup.env.A = '${{answers.a}}'\n{ANY_REPLY}"), "the agent can read these"),
        ("[[check]]\nkind = 'exact'".into(), "has no answer"),
        ("[[check]]\nkind = 'regex'\npattern = '('".into(), "t.toml line 3"),
        ("[[check]]\nkind = 'calls'".into(), "every trial would pass"),
        (format!("{state}[{{contains = 'a'}}]"), "exactly one of `file` and `command`"),
        (format!("{state}[{{file = 'f', equals = 1}}]"), "both `json_path` and `equals`"),
    ];
    let project = notes("");
    let refused = |flags: &str, message: &str| {
        project.run(&format!("toolevals run {flags} -y")).exits(2).says(&[message, "help:"]);
        assert!(project.store().is_empty());
    };
    refused("notes --driver agent:sh", "has no task");
    for (rest, message) in tasks {
        task(&project, "t", "true", &rest);
        refused("notes --driver agent:sh", message);
    }
    task(&project, "t", "true", ANY_REPLY);
    variant(&project, "mcp", "hide_tools = ['a']");
    variant(&project, "capped", "output_cap.max_bytes = 200");
    variant(&project, "unset", "env.A = '${NOT_SET}'");
    for (flags, message) in [
        ("note --driver agent:sh", "did you mean `notes`?"),
        ("notes", "there is no driver"),
        ("notes --driver sh", "is not a driver"),
        ("notes --driver agent:other", "no agent named `other`"),
        ("notes --driver model:openai/m", "OPENAI_API_KEY is not set"),
        ("notes --driver agent:sh --shell-model openai/m", "needs a model driver"),
        ("notes --driver agent:sh --variant caped", "did you mean `capped`?"),
        ("notes --driver agent:sh --variant mcp", "mcp.toml line 1"),
        ("notes --driver agent:sh --variant capped", "has no `output_cap`"),
        ("notes --driver agent:sh --variant unset", "`NOT_SET` is not set"),
        ("notes --driver agent:sh --task u", "matches `u`"),
    ] {
        refused(flags, message);
    }
}
