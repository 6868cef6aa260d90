//! `harness snapshot`, `list` and `compare`. The agent is `sh`, so an instruction is a script.

mod compare;
mod safety;
mod snapshots;
mod steering;

use serde_json::Value;

use crate::support::Project;

/// Solves a task if the instructions say to be careful.
const IF_CAREFUL: &str = "grep -qs careful AGENTS.md && touch done; echo ok";
const UNLESS_CAREFUL: &str = "grep -qs careful AGENTS.md || touch done; echo ok";
const ALWAYS: &str = "touch done; echo ok";

/// Prints a model call that cost 50 cents.
const PAY: &str =
    r#"echo '{"kind":"llm.call","payload":{},"usage":{"input_tokens":9,"cost_usd":0.5}}'"#;

/// A project with the bundles `old` and `new`. Only `new` says to be careful.
fn project() -> Project {
    let project = Project::new();
    project.write("harness.toml", "command = 'sh'");
    for (name, rule) in [("old", "Be quick.\n"), ("new", "Be careful.\n")] {
        project.write("AGENTS.md", rule).run(&format!("harness snapshot --name {name}")).exits(0);
    }
    project
}

/// Imports `count` tasks, `GROUP0`, `GROUP1`…, with the tags `all` and `area:GROUP`.
fn add_tasks(project: &Project, group: &str, count: usize, script: &str) {
    for at in 0..count {
        let spec = format!("tags = ['all', 'area:{group}']\nverifier.command = 'test -f done'");
        project.write(&format!("evals/{group}{at}/task.toml"), spec);
        project.write(&format!("evals/{group}{at}/instruction.md"), script);
        project.write(
            &format!("evals/{group}{at}/repo/tests/test_a.py"),
            "def test_a():\n    assert 1 == 2\n",
        );
    }
    project.run("eval import evals/*").exits(0);
}

/// Compares on every task, drafts included.
#[track_caller]
fn compare(project: &Project, arguments: &str, code: i32) -> Value {
    project.json(&format!("harness compare {arguments} --tag all --yes"), code)
}

fn commit(project: &Project) {
    let line = "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm change";
    assert!(project.shell(line).status().unwrap().success());
}

fn caveats(report: &Value) -> Vec<&str> {
    let all = report["comparisons"][0]["caveats"].as_array().unwrap();
    all.iter().map(|caveat| caveat["code"].as_str().unwrap()).collect()
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    crate::tutorials::follow("notebooks-md/harness.md", &Project::new());
}
