//! `eval import`, `export` and `list`.

use serde_json::json;

use super::*;
use crate::support::files;

#[test]
fn an_export_is_the_folder_that_was_imported() {
    let project = Project::new();
    let more = "# Why this matters.\nname = 'add'\ntags = ['math']\n[meta]\nfrom = { ticket = 7 }";
    project.adding().settings(more, VERIFIER).write("add/repo/logo.bin", [0, 255, 13, 10]);
    project.write("add/near-misses/talk/output.md", "Done.").write("add/NOTES.md", "mine");
    project.sh("chmod +x add/repo/add.sh && ln -s add.sh add/repo/sum.sh");
    project.import().run("eval export add -o out").exits(0);
    assert_eq!(files(&project.path("out")), files(&project.path("add")));
    project.sh("[ -x out/repo/add.sh ] && [ ! -x out/NOTES.md ] && [ $(readlink out/repo/sum.sh) = add.sh ]");
    assert_eq!(project.json("eval import out", 0)["tasks"][0]["change"], "unchanged");
}

#[test]
fn an_export_finds_its_repository_from_its_new_place() {
    let project = Project::new();
    project
        .adding()
        .sh("mv add/repo code && cd code && git init -q && git add . && git commit -qm one");
    project.settings("# Why.\nstart = { commit = 'HEAD', repo = '../code' }", VERIFIER);
    project.run("eval import add").exits(0).says(&["`HEAD` moves with each commit"]);
    let version = project.json("eval list", 0)["tasks"][0]["version"].clone();
    project.sh("cd code && git commit -qm two --allow-empty");
    for folder in ["deep/down/other", "code/evals/add"] {
        project.run(&format!("eval export add -o {folder}")).exits(0);
        project.run(&format!("eval import {folder}")).exits(0);
        assert_eq!(
            project.json("eval list", 0)["tasks"]
                .as_array()
                .map(|it| (it.len(), &it[0]["version"])),
            Some((1, &version))
        );
    }
    assert!(project.read("deep/down/other/task.toml").contains("\"../../../code\""));
    assert!(project.read("code/evals/add/task.toml").contains("# Why.\nstart = { commit"));
}

#[test]
fn an_export_needs_force_to_write_over_files_and_deletes_none() {
    let project = Project::new();
    project.adding().import().write("out/instruction.md", "old").write("out/mine.txt", "mine");
    project.run("eval export add -o out").exits(2).says(&["--force"]);
    assert_eq!(project.read("out/instruction.md"), "old");
    project.run("eval export add -o out --force").exits(0).says(&["left there: mine.txt"]);
    assert_eq!(project.read("out/instruction.md"), project.read("add/instruction.md"));
    assert_eq!(project.read("out/mine.txt"), "mine");
}

#[test]
fn a_name_fixes_the_id_and_only_a_change_that_matters_makes_a_draft() {
    let project = Project::new();
    project.adding().settings("name = 'Add: two numbers'", VERIFIER).import();
    project.run("eval validate 'Add: two numbers' -k 1").exits(0);
    let import = |folder: &str| {
        let task = &project.json(&format!("eval import {folder}"), 0)["tasks"][0];
        json!([task["change"], task["status"]])
    };
    assert_eq!(import("add"), json!(["unchanged", "validated"]));
    project.settings("name = 'Add: two numbers'\ntags = ['math']", VERIFIER).sh("mv add moved");
    assert_eq!(import("moved"), json!(["updated", "validated"]));
    let count = |flags: &str| {
        project.json(&format!("eval list {flags}"), 0)["tasks"].as_array().unwrap().len()
    };
    assert_eq!(
        ["--status validated", "--status draft", "--tag math", "--tag no"].map(count),
        [1, 0, 1, 0]
    );
    project.write("moved/near-misses/2.patch", patch("add.sh", BROKEN, "echo 17\n"));
    assert_eq!(import("."), json!(["updated", "draft"]));
    assert_eq!(count(""), 1);
}

#[test]
fn a_hidden_file_that_the_verifier_would_not_find_gets_a_warning() {
    let project = Project::new();
    project.adding().settings("", "sh tests/check.sh");
    project.run("eval import add").exits(0).says(&["names tests/check.sh", "lands at check.sh"]);
    project.sh("mkdir add/tests/tests && mv add/tests/check.sh add/tests/tests/");
    assert_eq!(project.json("eval import add", 0)["tasks"][0]["warnings"], json!([]));
}

#[test]
fn one_bad_folder_stops_an_import_and_stores_nothing() {
    let faults = [
        ("rm bad/instruction.md", "there is no instruction.md"),
        (": > bad/instruction.md", "instruction.md is empty"),
        ("echo 'setpu = []' | cat - add/task.toml > bad/task.toml", "setup"),
        ("echo 'setup = 3' | cat - add/task.toml > bad/task.toml", "a shell line"),
        ("echo 'name = \"add\"' | cat - add/task.toml > bad/task.toml", "both named `add`"),
        ("echo '{}' > bad/task.json", "both a task.toml and a task.json"),
        ("printf '[meta]\\nverifier_allow = [\"[\"]' >> bad/task.toml", "verifier_allow"),
        (
            "printf '[start]\\ncommit = \"HEAD\"\\nrepo = \".\"' >> bad/task.toml",
            "both `start` and files",
        ),
        (
            "rm -r bad/repo; git init -q; printf '[start]\\ncommit = \"abc123\"' >> bad/task.toml",
            "has no commit `abc123`",
        ),
        ("mkfifo bad/tests/pipe", "it is not a file"),
        ("rm bad/task.toml", "there is no task in bad"),
    ];
    for (fault, said) in faults {
        let project = Project::new();
        project.adding().sh(&format!("cp -r add bad; {fault}"));
        project.run("eval import add bad").exits(2).says(&[said, "help:"]);
        assert!(project.store().is_empty(), "{fault}");
    }
}

#[test]
fn a_credential_is_refused_and_a_stand_in_is_not() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n", "a1B2c3D4".repeat(8));
    let settings = "verifier.command = 'true'\nenv.DB_PASSWORD = 'k8Qw2zLp9x'";
    for (path, text, place) in [
        ("repo/deploy.sh", &*format!("set -e\nlogin {token}\n"), "repo/deploy.sh, line 2,"),
        ("instruction.md", "Log in with open-sesame.", "instruction.md, line 1,"),
        ("tests/id", &*pem, "tests/id holds"),
        ("repo/.env", "API_KEY=k8Qw2zLp9xT4\n", "repo/.env"),
        ("task.toml", settings, "task.toml, line 2,"),
    ] {
        let project = Project::new().with_variable("MY_TOKEN", "open-sesame");
        project.adding().write(&format!("add/{path}"), text);
        project.run("eval import add").exits(2).says(&[place, "credential"]);
        assert!(!project.path(".trialgate/tasks").exists());
        project.settings(&format!("meta.credentials_allow = ['{path}']"), VERIFIER).import();
    }
    let project = Project::new();
    project.adding().write("add/repo/login_test.py", "password = 'k8Qw2zLp9x'\n");
    project.settings("env.API_KEY = '${API_KEY}'", VERIFIER).import();
}
