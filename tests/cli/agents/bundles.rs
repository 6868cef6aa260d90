use std::fs;
use std::os::unix::fs::symlink;

use trialgate::agents::{Agent, Bundle, BundleFile, Sandbox, Settings};

use crate::support::{Project, files};

fn settings(project: &Project) -> Settings {
    Settings::of_project(&project.path("repo")).unwrap()
}

fn snapshot(project: &Project) -> Bundle {
    settings(project).snapshot().unwrap().bundle
}

fn text(text: &str) -> BundleFile {
    BundleFile::new(text.into(), false)
}

/// A project with one of each thing that a snapshot must take, and must leave.
fn project() -> Project {
    let project = Project::new();
    let taken = "web/AGENTS.md docs/style.md .claude/settings.json .claude/rules/a.md run.sh";
    let left = "README.md src/lib.rs node_modules/x/AGENTS.md evals/s/tasks/t/repo/AGENTS.md \
                .claude/worktrees/w/CLAUDE.md .claude/history.jsonl";
    for path in taken.split(' ').chain(left.split_whitespace()) {
        project.write(&format!("repo/{path}"), "{}");
    }
    project.write("repo/AGENTS.md", "Follow @docs/style.md.");
    project.write("repo/skills/pdf/logo.png", [0xff, 0, 1]);
    project.write("repo/harness.toml", "command = 'sh run.sh README.md'");
    symlink("AGENTS.md", project.path("repo/CLAUDE.md")).unwrap();
    symlink("../skills", project.path("repo/.claude/skills")).unwrap();
    trialgate_exec::platform::make_executable(&project.path("repo/run.sh")).unwrap();
    project
}

#[test]
fn a_snapshot_takes_the_agents_files_and_puts_them_back_as_they_were() {
    let (project, sandbox) = (project(), Sandbox::new(false).unwrap());
    let bundle = snapshot(&project);
    let paths = Vec::from_iter(bundle.files.keys().map(String::as_str)).join(" ");
    let expected = ".claude/rules/a.md .claude/settings.json .claude/skills AGENTS.md CLAUDE.md \
                    docs/style.md run.sh skills/pdf/logo.png web/AGENTS.md";
    assert_eq!(paths, expected);
    bundle.apply(&sandbox).unwrap();
    assert_eq!(fs::read(sandbox.work().join(".claude/skills/pdf/logo.png")).unwrap(), [0xff, 0, 1]);
    let again = Settings { dir: Some(sandbox.work()), ..settings(&project) }.snapshot().unwrap();
    assert_eq!(again.bundle, bundle);
}

#[test]
fn a_skill_linked_in_from_outside_the_project_is_copied() {
    let project = Project::new();
    project.write("elsewhere/SKILL.md", "Read PDFs.").write("repo/.claude/skills/own/SKILL.md", "");
    symlink(project.path("elsewhere"), project.path("repo/.claude/skills/pdf")).unwrap();
    assert_eq!(snapshot(&project).files[".claude/skills/pdf/SKILL.md"], text("Read PDFs."));
}

#[test]
fn a_commit_has_the_id_that_its_folder_had() {
    let project = project();
    project.write("repo/.gitignore", "CLAUDE.local.md").write("repo/CLAUDE.local.md", "Mine.");
    let commit =
        "cd repo; git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm a";
    assert!(project.shell(commit).status().unwrap().success());
    let before = snapshot(&project);
    project.write("repo/README.md", "No part of it.");
    assert_eq!(snapshot(&project).id(), before.id());
    project.write("repo/docs/style.md", "Edited.").write("repo/src/AGENTS.md", "New.");
    assert_ne!(snapshot(&project).id(), before.id());
    assert_eq!(settings(&project).snapshot_at("HEAD").unwrap().bundle.id(), before.id());
}

#[test]
fn what_a_bundle_lacks_is_removed_from_the_tasks_own_tree() {
    let whole = snapshot(&project());
    let mut lacking = whole.clone();
    lacking.files.remove("AGENTS.md");
    for bundle in [whole.without("./AGENTS.md").unwrap(), lacking.beside(&whole)] {
        let sandbox = Sandbox::new(false).unwrap();
        fs::write(sandbox.work().join("AGENTS.md"), "The task's copy.").unwrap();
        bundle.apply(&sandbox).unwrap();
        assert!(["AGENTS.md", "CLAUDE.md"].iter().all(|it| !sandbox.work().join(it).exists()));
        assert!(sandbox.work().join("web/AGENTS.md").exists());
        let changed = Vec::from_iter(whole.diff(&bundle).into_iter().map(|change| change.name));
        assert_eq!(changed, ["AGENTS.md"]);
    }
}

#[test]
fn a_bundle_cannot_write_or_remove_outside_its_sandbox() {
    let (project, sandbox) = (Project::new(), Sandbox::new(false).unwrap());
    project.write("file", "theirs");
    symlink(project.path(""), sandbox.work().join("out")).unwrap();
    let (empty, before) = (Bundle::new("b", Agent::of_command("true")), files(&project.path("")));
    let absolute = project.path("file").display().to_string();
    for path in ["../bin/git", "~/../bin/git", "out/file", &absolute, &format!("~/{absolute}")] {
        let writing = Bundle { files: [(path.into(), text("ours"))].into(), ..empty.clone() };
        let removing = Bundle { removed: [path.into()].into(), ..empty.clone() };
        let link = BundleFile::Link { target: path.trim_start_matches("~/").into() };
        let linking = Bundle { files: [("link".into(), link)].into(), ..empty.clone() };
        for bundle in [writing, removing, linking] {
            assert!(bundle.apply(&sandbox).is_err(), "{bundle:?}");
        }
    }
    assert!(files(&project.path("")) == before && files(&sandbox.bin()).is_empty());
}
