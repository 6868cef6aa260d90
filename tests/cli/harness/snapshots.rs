use serde_json::json;

use super::{ALWAYS, add_tasks, compare, project};
use crate::support::Project;

#[test]
fn an_id_follows_the_content_and_outlives_its_name() {
    let project = project();
    let id =
        |flags: &str| project.json(&format!("harness snapshot {flags}"), 0)["bundle"]["id"].clone();
    let first = id("--name mine");
    assert_eq!(id("--name other"), first);
    assert_ne!(id("--name small --model small"), first);
    project.write(".claude/skills/pdf/SKILL.md", "Read PDFs.");
    let saved = project.json("harness snapshot --name mine", 0);
    assert_eq!(saved["bundle"]["files"], json!([".claude/skills/pdf/SKILL.md", "AGENTS.md"]));
    assert_eq!(saved["replaced"], first);
    let listed = project.json("harness list", 0);
    assert_eq!(
        (&listed["bundles"][0]["name"], listed["bundles"].as_array().unwrap().len()),
        (&json!("mine"), 5)
    );

    add_tasks(&project, "t", 1, ALWAYS);
    let report = compare(&project, &format!("{} mine --dry-run", &first.as_str().unwrap()[..6]), 0);
    assert_eq!(report["bundle_diff"][0]["name"], ".claude/skills/pdf/SKILL.md");
}

#[test]
fn the_users_own_files_are_taken_only_when_asked_for_and_never_a_login() {
    let project = Project::new();
    project.write(".claude/CLAUDE.md", "Mine.").write(".claude/.credentials.json", "{}");
    project.write(".codex/auth.json", "{}").write("repo/AGENTS.md", "Ours.");
    let files = |flags: &str| {
        project.json(&format!("harness snapshot --dir repo {flags}"), 0)["bundle"]["files"].clone()
    };
    assert_eq!(files(""), json!(["AGENTS.md"]));
    assert_eq!(files("--user"), json!(["AGENTS.md", "~/.claude/CLAUDE.md"]));
}

#[test]
fn no_credential_is_stored_and_no_variables_value_is_shown() {
    let (written, exported) = ("written-secret-1234", "exported-secret-5678");
    let project = project().with_variable("DEPLOY_TOKEN", exported);
    let settings = format!(
        "command = 'sh'\nenv = {{ DEPLOY_TOKEN = '{written}', MOOD = 'cheerful' }}\n\
         mcp_servers.notes = {{ command = 'notes', args = ['--key', '{exported}'] }}"
    );
    project.write("keyed.toml", settings);
    project.write(
        ".claude/settings.json",
        json!({ "env": { "API_KEY": written, "TONE": "gentle" } }).to_string(),
    );
    project
        .run("harness snapshot --file keyed.toml --name keyed")
        .exits(0)
        .says(&["set DEPLOY_TOKEN"]);
    add_tasks(
        &project,
        "t",
        1,
        r#"test "${DEPLOY_TOKEN%%-*}" = exported && touch done; echo "$DEPLOY_TOKEN""#,
    );

    let ran = project.run("harness compare new keyed --tag all --yes --json").exits(0);
    assert_eq!(ran.json()["tasks"][0]["b"]["passes"], 1);
    assert!(
        ran.stdout.contains("MOOD")
            && !["cheerful", "gentle"].iter().any(|it| ran.stdout.contains(it))
    );
    project.run("exp export harness -o trials.jsonl").exits(0);
    let stored =
        project.store().into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for text in stored.chain([ran.stdout, project.read("trials.jsonl")]) {
        assert!(!text.contains(written) && !text.contains(exported));
    }
}

#[test]
fn bad_input_names_its_cause_and_stores_nothing() {
    let project = project();
    add_tasks(&project, "t", 1, ALWAYS);
    project.write("typo.toml", "modle = 'x'").write("out.toml", "files = ['../x']");
    project.write("unset.toml", "command = 'sh'\nenv.A = '${UNSET_HERE}'");
    let before = project.store();
    for (arguments, says) in [
        ("snapshot --file typo.toml", "model"),
        ("snapshot --file out.toml", "no `..`"),
        ("snapshot -a gemini", "`claude-code` or `codex`"),
        ("snapshot --name ../up", "cannot name a bundle"),
        ("snapshot --name current", "cannot name a bundle"),
        ("snapshot --name mine.toml", "cannot name a bundle"),
        ("snapshot --dir nowhere", "nowhere"),
        ("compare old new --yes", "no task is validated"),
        ("compare old new --tag all", "--yes"),
        ("compare old new --tag al --yes", "did you mean `all`"),
        ("compare old neww --tag all --yes", "did you mean `new`"),
        ("compare old unset.toml --tag all --yes", "UNSET_HERE"),
        ("compare git:nowhere --tag all --yes", "no commit `nowhere`"),
        ("compare old new -a codex --tag all --yes", "an agent of their own"),
        ("compare new --without AGENT.md --tag all --yes", "did you mean `AGENTS.md`"),
        ("compare new --without ../x --tag all --yes", "no `..`"),
        ("compare old new --by team: --tag all --yes", "`team:`"),
        ("compare old new --pick 1 --tag all --yes", "earlier runs"),
        ("compare --resume --yes", "no such unfinished"),
    ] {
        project.run(&format!("harness {arguments}")).exits(2).says(&[says]);
    }
    assert!(project.store() == before);
}
