//! `improve`.

use std::fs::File;

use serde_json::{Value, json};

use super::*;
use crate::support::{assert_near, data, wait_until};

fn ids(shop: &Shop, flags: &str) -> Vec<String> {
    let ids = each(&shop.improve(&format!("-n 99 {flags}"), 0)["issues"], "/id");
    let without_hash =
        |id: &Value| id.as_str().unwrap().split(':').take(2).collect::<Vec<_>>().join(":");
    ids.as_array().unwrap().iter().map(without_hash).collect()
}

#[test]
fn issues_are_ranked_by_spread_and_severity_and_the_same_each_time() {
    let shop = Shop::new();
    shop.add(2, clean);
    shop.add(1, |it| destructive(clean(it)));
    let newest = shop.add(5, unverified);
    shop.add(2, premature);
    let found = shop.improve("", 0);
    let issues = &found["issues"];
    // 70 × (½ + ½ × 2/10), 40 × (½ + ½ × 5/10), 40 × (½ + ½ × 2/10), and the lone 100 × (½ + ½ × 1/10).
    assert_eq!(each(issues, "/score"), json!([42, 30, 24, 55]));
    assert_eq!(each(issues, "/band"), json!(["high", "low", "low", "high"]));
    let expected = [
        "flag:premature-completion",
        "flag:no-verification",
        "command:pytest",
        "flag:unapproved-action",
    ];
    assert_eq!(ids(&shop, ""), expected);
    assert_eq!(issues[1]["example"]["session"], newest);
    assert!(issues[1]["line"].as_str().unwrap().contains("run `pytest -q`"));
    assert_eq!(shop.improve("", 0)["issues"], *issues);
    let said = shop.run("improve -n 2 --fresh").exits(0).says(&[
        "10 sessions (10 claude-code)",
        "5 of 10 sessions",
        "\"Add tax.\"",
        "improve fix 2",
        "2 of 4 issues",
    ]);
    assert!(!said.stdout.contains("harness compare"));
}

#[test]
fn the_scope_leaves_out_other_repositories_headless_old_and_empty_sessions() {
    let shop = Shop::within(Project::new().with_variable("ANTHROPIC_API_KEY", "not-a-real-key"));
    let story = |it: Transcript| unverified(it.prompt("Add tax."));
    shop.sh("git init -q inner && git worktree add -q ../twin && mkdir deep");
    for folder in ["shop/deep", "twin", "shop/inner"] {
        shop.save(folder, Value::Null, story);
    }
    shop.save("shop", json!({ "entrypoint": "sdk-cli" }), story);
    shop.save("shop", json!({ "entrypoint": null }), story);
    shop.save("shop", json!({ "isMeta": true }), |it| it.prompt("A caveat."));
    shop.tick(-20 * 86_400);
    shop.save("shop", Value::Null, story);
    for (flags, sessions, headless) in [
        ("", 3, 1),
        ("--headless", 4, 0),
        ("--repo all", 4, 1),
        ("--repo inner", 1, 0),
        ("--since 30d", 4, 1),
        ("-a codex", 0, 0),
        ("-a codex,claude-code", 3, 1),
    ] {
        let scope = &shop.improve(flags, 0)["scope"];
        assert_eq!(
            [&scope["sessions"], &scope["headless_left_out"]],
            [sessions, headless],
            "{flags}"
        );
    }
    shop.run("improve --since 30d --fresh").says(&[
        "1 headless left out",
        "fix 1 --since 30d",
        "harness compare git:HEAD",
    ]);
    shop.project.run("improve").exits(2).says(&["no git repository", "--repo all"]);
    shop.run("improve --since soon").exits(2).says(&["not a time"]);
}

#[test]
fn a_test_command_that_fails_before_any_edit_is_a_broken_setup_and_a_log_is_not() {
    let shop = Shop::new();
    shop.add(2, |it| {
        it.shell("cd . && npm test", "Exit code 127\nsh: 1: jest: not found", false)
            .reply("I could not run them.")
    });
    shop.add(2, |it| it.shell("cat run.log; exit 1", RED, false));
    shop.add(2, |it| it.shell("grep tax app.py", "Exit code 1\n", false));
    shop.add(1, |it| {
        it.shell("./gen", "Exit code 2\nerror: a", false).shell(
            "./gen",
            "Exit code 2\nerror: a",
            false,
        )
    });
    let issues = &shop.improve("", 0)["issues"];
    assert_eq!(each(issues, "/broken_setup"), json!([true, false]));
    assert!(issues[0]["id"].as_str().unwrap().starts_with("command:npm-test:"));
    assert_eq!(issues[0]["line"], Value::Null);
    shop.run("improve fix 1 --fresh").exits(0).says(&["No line to add", "Repair the command"]);
    assert_eq!(shop.sh("git status --porcelain"), "");
}

#[test]
fn an_admitted_failure_a_tag_and_a_resumed_copy_make_no_issue() {
    let shop = Shop::new();
    let id = shop.save("shop", Value::Null, |it| {
        premature(it.prompt("Add tax.")).reply("One test still fails.")
    });
    shop.add(1, |it| it.tool("Skill", json!({ "skill": "pdf" }), "", true));
    let path = format!(".claude/projects/shop/{id}.jsonl");
    let text = shop.project.read(&path).replace("call-", "toolu_0123456789abcdef");
    shop.project
        .write(&path, &text)
        .write(".claude/projects/shop/copy.jsonl", text.replace(&format!("\"{id}\""), "\"copy\""));
    assert_eq!(shop.project.json("sessions", 0)["total"], 3);
    let found = shop.improve("", 0);
    assert_eq!((&found["scope"]["sessions"], &found["issues"]), (&json!(2), &json!([])));
}

#[test]
fn an_issue_that_the_current_instructions_have_not_had_goes_last_with_no_line() {
    let shop = Shop::new();
    shop.add(3, |it| destructive(clean(it)));
    let commit = shop.commit("AGENTS.md", "Ask first.");
    assert_eq!(shop.improve("", 0)["issues"][0]["not_seen"], Value::Null);
    shop.add(2, unverified);
    let found = shop.improve("", 0);
    assert_eq!(
        each(&found["issues"], "/id"),
        json!(["flag:no-verification", "flag:unapproved-action"])
    );
    assert_eq!(found["issues"][1]["not_seen"], json!({ "commit": commit, "sessions": 2 }));
    assert_eq!(found["issues"][1]["line"], Value::Null);
    assert_eq!(each(&found["changes"], "/verdict"), json!(["too_early"]));
    shop.run("improve --fresh").says(&[&format!("Not seen since {} (2 sessions)", &commit[..8])]);
}

#[test]
fn cache_breaks_are_an_issue_from_a_dollar_over_two_sessions() {
    let shop = Shop::new();
    shop.project.write(
        ".trialgate/config.toml",
        "[prices.claude-sonnet-4-5]\ninput = 3\noutput = 0\ncache_read = 1\ncache_write = 4",
    );
    let rewrites = |start: Transcript| {
        let mut all = start.prompt("Add tax.").reply("Looking.").reply("Done.");
        let usage = json!({ "cache_creation_input_tokens": 400_000, "output_tokens": 1 });
        all.lines[1..].iter_mut().for_each(|line| line["message"]["usage"] = usage.clone());
        all
    };
    shop.save("shop", Value::Null, rewrites);
    assert_eq!(ids(&shop, ""), [""; 0]);
    shop.save("shop", Value::Null, rewrites);
    let issue = &shop.improve("", 0)["issues"][0];
    // Each session writes 0.4M tokens twice at $4, and the second time it could have read them at $1.
    assert_near(&issue["usd"], 2.4, 1e-9);
    assert_near(&issue["share"], 2.4 / 6.4, 1e-9);
    assert_eq!((&issue["score"], &issue["causes"][0]["breaks"]), (&json!(70), &json!(2)));
}

#[test]
fn secrets_and_emails_are_not_shown_whatever_was_stored() {
    let shop = Shop::within(Project::new().with_variable("SHOP_TOKEN", "open-sesame-42"));
    shop.project.write(".trialgate/config.toml", "[capture]\nredact = []");
    let key = format!("ghp_{}", "k3J9xQ2mZ7pL".repeat(3));
    let private = format!("{key} ada@corp.io open-sesame-42");
    let story = |it: Transcript| {
        let failure = format!("Exit code 1\nerror: {private}");
        edited(it.prompt(&format!("Use {private}"))).shell(
            &format!("./push {private}"),
            &failure,
            false,
        )
    };
    shop.save("shop", Value::Null, story);
    shop.commit("CLAUDE.md", &format!("Use {private}"));
    shop.save("shop", Value::Null, story);
    shop.run("show latest").says(&[&key]);
    for command in ["", "--json", "check", "check --json", "fix 1 --dry-run --json", "fix 1"] {
        let said =
            shop.run(&format!("improve {command} --fresh")).exits(0).says(&["[redacted:"]).stdout;
        assert!(["k3J9xQ", "corp.io", "sesame"].iter().all(|it| !said.contains(it)), "{said}");
    }
}

#[test]
fn a_slow_ingest_is_left_to_finish_after_the_answer() {
    let shop = Shop::new();
    shop.add(1, unverified);
    shop.run("ingest").exits(0);
    shop.add(1, unverified);
    let writer = File::open(shop.project.path(".trialgate/sessions/lock")).unwrap();
    writer.lock().unwrap();
    shop.run("improve").exits(0).says(&["1 of 1 session", "--fresh"]);
    let index = || std::fs::read(shop.project.path(".trialgate/sessions/index.parquet")).unwrap();
    let before = index();
    writer.unlock().unwrap();
    wait_until(|| index() != before);
    assert_eq!(shop.improve("", 0)["scope"]["sessions"], 2);
}

#[test]
fn the_real_transcripts_have_the_issues_that_are_in_them() {
    let Some(folder) = data("transcripts") else { return };
    let project = Project::new();
    project.run(&format!("ingest {folder}")).exits(0);
    let found = project.json("improve --repo all --since all --headless --fresh", 0);
    let evidence = each(&found["issues"], "/example/evidence");
    assert_eq!(evidence[1], "String to replace not found in file.");
    assert_eq!(each(&found["issues"], "/sessions"), json!([8, 2, 1, 1]));
}
