//! A comparison leaves the user's files, repository and agent configuration as they were.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{commit, compare};
use crate::support::{Project, files, signal, wait_until};

/// Plays `claude` or `codex`: it changes all that it is handed, notes its environment in `$SPY`,
/// and lingers while `$SPY/linger` exists.
const AGENT: &str = r#"#!/bin/sh
echo changed > AGENTS.md; echo new > done; rm kept.txt
mkdir -p "${CLAUDE_CONFIG_DIR:-$CODEX_HOME}"; echo changed > "${CLAUDE_CONFIG_DIR:-$CODEX_HOME}/settings.json"
git config --global user.name agent; git config --global user.email a@b; git config core.editor agent
git checkout -qb agent; git add -A; git commit -qm agent; git tag agent; git gc -q --prune=now
env > "$SPY/env.$$"; mv "$SPY/env.$$" "$SPY/env"
while test -e "$SPY/linger"; do sleep 0.05; done
"#;

/// A repository with uncommitted work and a task at its last commit; and a folder outside it.
fn repository() -> (Project, Project) {
    let outside = Project::new();
    for name in ["claude", "codex"] {
        outside.write(name, AGENT);
        trialgate_exec::platform::make_executable(&outside.path(name)).unwrap();
    }
    let place = outside.path("").display().to_string();
    let program = std::path::Path::new(crate::support::PROGRAM).parent().unwrap().display();
    let path = format!("{place}:{program}:{}", std::env::var("PATH").unwrap());
    let project = Project::new().with_variable("PATH", &path).with_variable("TMPDIR", &place);
    project.write("AGENTS.md", "Be quick.").write("kept.txt", "kept");
    project.write(".claude/settings.json", "{}").write(".codex/config.toml", "model = 'mine'");
    project.write("harness.toml", format!("env.SPY = '{place}'"));
    commit(&project);
    let task = format!(
        "tags = ['all']\nstart.commit = 'HEAD'\nsetup = 'env > {place}/setup'\n\
         verifier.command = 'env > {place}/verifier; test -f done'"
    );
    project.write("evals/t/task.toml", task).write("evals/t/instruction.md", "Work.");
    project.write("AGENTS.md", "Be careful.").write("untracked.txt", "mine");
    project.run("eval import evals/t").exits(0);
    (project, outside)
}

/// The working tree, `.git` and the home folder, which are all in the project.
fn all_but_the_store(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = files(&project.path(""));
    all.retain(|path, _| !path.starts_with(".trialgate"));
    all
}

#[test]
fn nothing_of_the_users_changes_whether_a_run_ends_or_is_killed() {
    let (project, outside) = repository();
    // As in a git hook, and for a user who has moved the agent's configuration.
    let [git, config] = [".git", ".claude"].map(|it| project.path(it).display().to_string());
    let project =
        project.with_variable("GIT_DIR", &git).with_variable("CLAUDE_CONFIG_DIR", &config);
    let before = all_but_the_store(&project);
    assert_eq!(compare(&project, "git:HEAD", 0)["tasks"][0]["b"]["passes"], 1);
    assert!(all_but_the_store(&project) == before);

    for name in ["TERM", "KILL"] {
        std::fs::remove_file(outside.path("env")).unwrap();
        outside.write("linger", "");
        let mut child = project.start("harness compare --without AGENTS.md --tag all --yes");
        wait_until(|| outside.path("env").exists());
        signal(&child, name);
        let code = child.wait().unwrap().code();
        if name == "TERM" {
            let mut left = outside.path("").read_dir().unwrap().flatten();
            assert_eq!(
                (code, left.find(|it| it.path().is_dir()).map(|it| it.path())),
                (Some(130), None)
            );
        }
        std::fs::remove_file(outside.path("linger")).unwrap();
        assert!(all_but_the_store(&project) == before, "after SIG{name}");
    }
    let resumed = project.json("harness compare --resume --yes", 0);
    assert_eq!(resumed["tasks"][0]["b"]["passes"], 1);
}

#[test]
fn an_agent_gets_its_own_key_alone_and_setup_and_the_verifier_get_none() {
    let (mut project, outside) = repository();
    let keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GITHUB_TOKEN", "DATABASE_URL"];
    for name in keys {
        project = project.with_variable(name, &format!("value-of-{name}"));
    }
    project = project.with_variable("HTTPS_PROXY", "http://user:value-of-proxy@127.0.0.1:1");
    let seen = |file: &str| {
        let env = outside.read(file);
        assert!(env.contains("HOME="), "{file}");
        Vec::from_iter(keys.into_iter().filter(|name| env.contains(&format!("value-of-{name}"))))
    };
    for (agent, own) in [("claude-code", keys[0]), ("codex", keys[1])] {
        compare(&project, &format!("git:HEAD -a {agent}"), 0);
        assert_eq!([seen("env"), seen("setup"), seen("verifier")], [vec![own], vec![], vec![]]);
        assert!(!outside.read("setup").contains("value-of-proxy"));
    }
}
