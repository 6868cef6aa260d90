//! The user's repository and files stay as they are.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use super::*;
use crate::support::{signal, wait_until};

/// A repository in `code/` whose history holds the answer both before and after the start commit,
/// with work in progress. The task starts from it.
fn with_history(project: &Project, more: &str, verifier: &str) {
    project.adding().write("fixed.sh", FIXED).sh(
        "mv add/repo code; cd code; git init -q; cp add.sh ../broken.sh
        cp ../fixed.sh add.sh; git add .; git commit -qm right
        cp ../broken.sh add.sh; git commit -qam 'break the sum'; git tag start
        cp ../fixed.sh add.sh; git commit -qam 'fix the sum'; git gc -q
        echo staged > staged; git add staged; echo draft >> add.sh; echo loose > loose",
    );
    project
        .settings(&format!("start = {{ commit = 'start', repo = '../code' }}\n{more}"), verifier)
        .import();
}

/// Every file and folder of `code/`, with its content and time.
fn state(project: &Project) -> BTreeMap<PathBuf, (Option<Vec<u8>>, SystemTime)> {
    let entries = walkdir::WalkDir::new(project.path("code")).into_iter().flatten();
    let facts = |entry: walkdir::DirEntry| {
        let time = entry.metadata().unwrap().modified().unwrap();
        (entry.path().into(), (std::fs::read(entry.path()).ok(), time))
    };
    entries.map(facts).collect()
}

#[test]
fn the_agents_copy_has_no_other_commit_and_no_way_back() {
    let project = Project::new();
    with_history(&project, "", VERIFIER);
    let before = state(&project);
    let agent = "git cat-file --batch-all-objects --batch | tr -cd ' -~'; git remote -v; git log --all --reflog
        cat .git/config .git/objects/info/alternates; ls; git branch mine; git commit -qm mine --allow-empty";
    let (outcome, attempt) = project.attempt(agent);
    assert_eq!(outcome, Outcome::Fail);
    assert!(attempt.answer.contains("$1 - $2"), "{}", attempt.answer);
    for secret in ["$1 + $2", "fix the sum", "break the sum", "draft", "loose", "/code"] {
        assert!(!attempt.answer.contains(secret), "{secret} is in {}", attempt.answer);
    }
    assert_eq!(state(&project), before);
}

#[test]
fn a_check_started_from_a_git_hook_leaves_the_repository_alone() {
    let project = Project::new();
    let meddle = "git commit -qm mine --allow-empty; git tag mine";
    with_history(
        &project,
        &format!("setup = '{meddle}'"),
        "git tag theirs; sh check.sh # judge grade",
    );
    let before = state(&project);
    project.sh("cd code; GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index trialgate eval validate add -k 1");
    assert_eq!(state(&project), before);
}

#[test]
fn a_killed_command_leaves_the_repository_alone_and_an_interrupted_one_leaves_nothing() {
    for (name, command) in [
        ("KILL", "validate add"),
        ("INT", "validate add"),
        ("KILL", "crosscheck add --solver solver.toml -y --judge judge.toml"),
    ] {
        let project = Project::new();
        let scratch = project.path("scratch");
        let project = project.with_variable("TMPDIR", scratch.to_str().unwrap());
        let waiting = project.path("waiting");
        let wait = format!(": > {0}; while [ -e {0} ]; do sleep 0.05; done", waiting.display());
        with_history(&project, "", &wait);
        project.write("solver.toml", format!("command = '{wait}'")).sh("mkdir scratch");
        let _server = super::crosscheck::reviewer(&project);
        let (before, mut child) = (state(&project), project.start(&format!("eval {command}")));
        wait_until(|| waiting.exists() || child.try_wait().unwrap().is_some());
        signal(&child, name);
        let code = child.wait().unwrap().code();
        std::fs::remove_file(waiting).unwrap();
        assert_eq!(state(&project), before);
        if name == "INT" {
            assert_eq!((code, scratch.read_dir().unwrap().count()), (Some(130), 0));
        }
        assert_eq!(project.json("eval list", 0)["tasks"][0]["status"], "draft");
    }
}

#[test]
fn no_path_in_a_patch_or_a_task_writes_outside_its_tree() {
    let project = Project::new();
    let (outside, scratch) = (project.path("outside"), project.path("scratch"));
    let project = project.with_variable("TMPDIR", scratch.to_str().unwrap());
    project.adding().sh(&format!(
        "mkdir outside scratch; ln -s {0} add/repo/out; ln -s {0} add/repo/data",
        outside.display()
    ));
    for (at, path) in ["../../../outside/up", "out/through", ".git/hooks/x"].iter().enumerate() {
        project.write(&format!("add/near-misses/bad{at}.patch"), patch(path, "", "written\n"));
    }
    project.write("add/tests/data/hidden", "written\n").import();
    let problems = project.json("eval validate add -k 1", 1)["tasks"][0]["problems"].to_string();
    assert_eq!(problems.matches("does not apply").count(), 3, "{problems}");

    project.attempt(FIX);
    project.write("w.sh", "true");
    for path in ["../up", "$PWD/outside/absolute", "a/../../up", ".git/config"] {
        let audit =
            format!("eval audit add --experiment run --witness {path}=w.sh --witness-cmd true");
        project.run(&audit).exits(2).says(&["not a path inside"]);
    }
    project.sh("mkdir exported; ln -s ../outside exported/near-misses");
    project.run("eval export add -o exported --force").exits(2);
    project.settings("name = '../../outside/name'", VERIFIER).import();
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}
