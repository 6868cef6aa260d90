//! `improve check`. The expected p-values are SciPy's: `fisher_exact`, and an exact
//! `permutation_test` of the distance between the means of ln(1 + x).

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use trialgate::capture::{Live, SessionStore, Settings};
use trialgate::run::Document;
use trialgate::trace::Trace;

use super::*;
use crate::support::{assert_near, signal, wait_until};

type Story = fn(Transcript) -> Transcript;

/// A shop with sessions before and after one new line.
fn shop(before: &[(usize, Story)], line: &str, after: &[(usize, Story)]) -> Shop {
    let shop = Shop::new();
    before.iter().for_each(|&(count, story)| _ = shop.add(count, story));
    shop.commit("AGENTS.md", line);
    after.iter().for_each(|&(count, story)| _ = shop.add(count, story));
    shop
}

#[track_caller]
fn change(shop: &Shop, verdict: &str) -> Value {
    let change = shop.improve("check", i32::from(verdict == "regressed"))["changes"][0].take();
    assert_eq!(change["verdict"], verdict, "{change:#}");
    change
}

#[test]
fn too_few_sessions_give_no_verdict() {
    change(&shop(&[(3, unverified)], "Be good.", &[]), "no_sessions_yet");
    change(&shop(&[], "Be good.", &[(3, unverified)]), "no_sessions_before");
    change(&shop(&[(9, clean)], "Be good.", &[(2, unverified)]), "too_early");
    let shop = shop(&[(3, clean)], "Be good.", &[(4, clean)]);
    change(&shop, "too_early");
    shop.add(1, clean);
    assert_eq!(change(&shop, "no_clear_change").get("work"), None);
}

#[test]
fn fewer_flagged_sessions_helped() {
    let shop = shop(&[(6, unverified), (2, clean)], "Be good.", &[(7, clean), (1, unverified)]);
    let change = change(&shop, "helped");
    assert_near(&change["flagged"]["p"], 0.040559440559440565, 1e-12);
    assert_eq!(each(&change["after"]["flagged_sessions"], "/flags"), json!([["no-verification"]]));
    assert_eq!(change["files"], json!([{ "path": "AGENTS.md", "added": 1, "removed": 0 }]));
    assert_eq!(
        (&change["subject"], &change["added_lines"]),
        (&json!("Say more"), &json!(["Be good."]))
    );
    shop.run("improve check --fresh").says(&[
        "Helped",
        "6 of 8 before, 1 of 8 after (p = 0.0406)",
        "observational",
        "harness compare git:",
        "s015",
    ]);
}

#[test]
fn more_flagged_sessions_regressed_and_only_that_exits_1() {
    let shop = shop(&[(1, unverified), (7, clean)], "Hurry.", &[(2, clean), (6, unverified)]);
    assert_near(&change(&shop, "regressed")["flagged"]["p"], 0.040559440559440565, 1e-12);
    let listed = |flags| {
        shop.run(&format!("improve check --fresh {flags}"))
            .exits(1)
            .stdout
            .matches("Add tax.")
            .count()
    };
    assert_eq!([listed(""), listed("--sessions")], [5, 6]);
    shop.run("improve --fresh").exits(0).says(&["Regressed"]);
    shop.run("improve check --help").says(&[
        "observational",
        "heuristics",
        "not evidence of no effect",
    ]);
}

#[test]
fn one_flag_that_falls_helped_unless_another_rises() {
    let before: &[(usize, Story)] =
        &[(4, |it| destructive(edited(it))), (2, unverified), (2, clean)];
    let after: &[(usize, Story)] = &[(4, |it| destructive(it).shell("ls", "", true)), (4, clean)];
    let helped = change(&shop(before, "Be good.", after), "helped");
    assert_near(&helped["flagged"]["p"], 0.6083916083916084, 1e-12);
    // Holm doubles the smaller of two.
    assert_near(&helped["flags"][0]["p"], 2.0 * 0.006993006993006993, 1e-12);

    let moved = shop(&[(6, unverified), (2, clean)], "Be good.", &[(6, premature), (2, clean)]);
    let reason = change(&moved, "no_clear_change")["reason"].to_string();
    assert!(reason.contains("moved from no-verification to premature-completion"), "{reason}");
}

#[test]
fn following_a_line_is_not_helped() {
    let lints: Story = |it| edited(it).shell("cd . && make  lint", "", true);
    let shop = shop(
        &[(1, lints), (5, clean)],
        "Run `make lint`.\nNever run `rm -rf`.\nBe good.",
        &[(6, lints)],
    );
    let adherence = &change(&shop, "followed")["adherence"];
    assert_eq!(each(adherence, "/before"), json!([1, 6]));
    assert_near(&adherence[0]["p"], 0.015151515151515154, 1e-12);
}

#[test]
fn more_work_for_no_fewer_failures_is_costlier() {
    let shop = Shop::new();
    let add = |calls: &[usize]| {
        for &count in calls {
            shop.add(1, |start| {
                (0..count).fold(start, |it, nth| it.shell(&format!("ls {nth}"), "", true))
            });
        }
    };
    let first = shop.commit("CLAUDE.md", "Be good.");
    add(&[2, 3, 3, 4, 9]);
    shop.commit("CLAUDE.md", "Look around.");
    add(&[4, 7, 8, 10, 12, 15]);
    let change = change(&shop, "costlier");
    let work = &change["work"];
    assert_eq!([&work["tool_calls"]["before"], &work["tool_calls"]["after"]], [3.0, 9.0]);
    assert_near(&work["tool_calls"]["p"], 0.030303030303030304, 1e-12);
    assert_near(&work["duration_ms"]["p"], 0.025974025974025976, 1e-12);
    assert!(change["next"].as_str().unwrap().contains(&format!("git:{}", &first[..8])));
}

#[test]
fn a_session_belongs_to_the_newest_change_that_its_commit_contains() {
    let shop = Shop::new();
    let first = shop.commit("web/.claude/rules/a.md", "One.");
    shop.add(1, clean);
    shop.project.write("shop/.claude/skills/pdf/SKILL.md", "Not committed yet.\n");
    shop.add(1, clean);
    let second =
        shop.sh("git branch old && git add -A && git commit -qm Two && git rev-parse HEAD");
    shop.commit("app.py", "# No instruction.");
    shop.add(1, clean);
    // Later in time, on a branch that lacks the second change; then with a change of its own.
    shop.sh("git checkout -q old");
    shop.commit("notes.txt", "Old.");
    shop.add(1, clean);
    shop.commit("GEMINI.md", "Never merged.");
    shop.add(1, clean);
    shop.sh("git checkout -q main && git branch -qD old && git clone -q . ../clone && git init -q ../other");
    shop.sh("cd ../other && git commit -q --allow-empty -m Other");
    for folder in ["clone", "other", "."] {
        shop.save(folder, Value::Null, |it| clean(it.prompt("Add tax.")));
    }
    shop.add(1, |it| it.tool("mcp__docs__find", json!({}), "", true));
    shop.add(1, |it| it);

    let changes = &shop.improve("check", 0)["changes"];
    assert_eq!(each(changes, "/commit"), json!([second, first]));
    assert_eq!(each(changes, "/before/sessions"), json!([3, 0]));
    assert_eq!(each(changes, "/after/sessions"), json!([2, 3]));
    assert_eq!(each(changes, "/after/idle"), json!([2, 0]));
    assert_eq!(shop.improve("check -n 1", 0)["more"], true);
    assert_eq!(shop.improve("check --since 1d", 0)["changes"], json!([]));
    assert_eq!(
        each(&shop.project.json("improve check --repo all --fresh", 0)["changes"], "/commit"),
        json!([second, first])
    );
}

#[test]
fn a_merged_change_counts_from_its_merge_and_a_new_model_is_named() {
    let shop = Shop::new();
    shop.sh("git checkout -qb rule");
    let commit = shop.commit("AGENTS.md", "Be good.");
    shop.sh("git checkout -q main");
    shop.commit("app.py", "# Meanwhile.");
    shop.add(3, clean);
    shop.sh("git merge -q --no-edit rule");
    shop.add(3, |start| {
        let mut all = clean(start);
        all.lines.iter_mut().for_each(|line| line["message"]["model"] = "claude-opus-4-5".into());
        all
    });
    let change = change(&shop, "too_early");
    assert_eq!((&change["commit"], &change["before"]["sessions"]), (&json!(commit), &json!(3)));
    assert_eq!(
        change["confounders"],
        json!(["the usual model changed from claude-sonnet-4-5 to claude-opus-4-5"])
    );

    shop.sh("git init -q ../unborn");
    assert_eq!(shop.improve("check --repo ../unborn", 0)["changes"], json!([]));
}

#[test]
fn watching_prints_each_move_and_is_provisional_until_the_bound_holds() {
    let shop = shop(&[(6, unverified), (2, clean)], "Be good.", &[(7, clean), (1, unverified)]);
    let mut watch =
        shop.project.shell("cd shop && exec trialgate improve check --watch --interval 0.05");
    let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next().unwrap();
    assert!(first.starts_with("Helped  (provisional)"), "{first}");
    shop.add(12, clean);
    let last = lines.find(|line| line.contains("1 of 20 after")).unwrap();
    assert!(last.starts_with("Helped  (holds at any look)"), "{last}");
    signal(&watch, "INT");
    assert_eq!((watch.wait().unwrap().code(), lines.count()), (Some(130), 0));
}

#[test]
fn watching_ends_when_nobody_reads() {
    let shop = shop(&[(1, clean)], "Be good.", &[(1, clean)]);
    let mut watch =
        shop.project.shell("cd shop && exec trialgate improve check --watch --interval 0.05");
    let mut watch = watch.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(watch.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    shop.add(1, clean);
    wait_until(|| watch.try_wait().unwrap().is_some());
    assert_eq!(watch.wait().unwrap().code(), Some(0));
}

#[test]
fn a_regression_beyond_the_limit_is_shown_and_exits_1_while_it_is_in_the_window() {
    let shop = shop(&[], "Be good.", &[(5, clean)]);
    let bad = shop.commit("AGENTS.md", "Hurry.");
    shop.add(5, unverified);
    shop.tick(3 * 86_400);
    let next = shop.commit("AGENTS.md", "Be brief.");
    let newest = shop.commit("AGENTS.md", "Be kind.");
    for flags in ["", "--repo all"] {
        let found = shop.improve(&format!("check -n 1 {flags}"), 1);
        assert_eq!(each(&found["changes"], "/commit"), json!([newest, bad]));
        assert_eq!(each(&found["changes"], "/verdict"), json!(["no_sessions_yet", "regressed"]));
        assert_eq!(found["more"], true);
    }
    // The version before the window's oldest change still has its own sessions.
    let found = shop.improve("check --since 3d", 0);
    assert_eq!(each(&found["changes"], "/previous"), json!([next, bad]));
    assert_eq!(each(&found["changes"], "/before/sessions"), json!([0, 5]));
    assert_eq!(found["more"], false);
}

#[test]
fn a_session_whose_agent_was_logged_out_is_idle_and_one_with_another_error_is_not() {
    let shop = shop(&[(1, clean)], "Be good.", &[]);
    for error in [
        "Not logged in · Please run /login",
        "Invalid API key · Fix external API key",
        r#"API Error: 401 {"error":{"type":"authentication_error","message":"Token expired."}}"#,
        "API Error: 529 Overloaded",
    ] {
        shop.save("shop", Value::Null, |start| {
            let mut all = unverified(start.prompt("Add tax.")).reply(error);
            let last = all.lines.last_mut().unwrap();
            last["isApiErrorMessage"] = true.into();
            last["message"]["model"] = "<synthetic>".into();
            all
        });
    }
    let after = &change(&shop, "too_early")["after"];
    assert_eq!([&after["sessions"], &after["idle"]], [1, 3]);
}

#[test]
fn subagents_and_trials_count_nowhere() {
    let shop = shop(&[(1, clean)], "Be good.", &[]);
    let parent = shop.add(1, clean);
    let child = json!({ "sessionId": parent, "isSidechain": true, "agentId": "x1" });
    shop.save("shop", child, |it| destructive(it.prompt("Tidy up.")));
    let trial = shop.add(1, unverified);
    assert_eq!(shop.project.json("sessions --subagents", 0)["total"], 4);
    let counts = || {
        let (listed, change) = (shop.improve("--headless", 0), change(&shop, "too_early"));
        json!([listed["scope"]["sessions"], listed["total"], change["after"]["sessions"]])
    };
    assert_eq!(counts(), json!([3, 1, 2]));

    // As the proxy marks the sessions of a run.
    let store = SessionStore::at(shop.project.path(".trialgate"));
    let mut session = store.read().unwrap().find(&trial).unwrap().session.clone();
    session.run_id = Some("run".into());
    let settings = Settings::of(&Document::inline(json!({}), "", ".".as_ref())).unwrap();
    let live = Live::open(&store, &settings).unwrap();
    live.append_trace(Trace { session, events: Vec::new() }).unwrap().sync().unwrap();
    assert_eq!(counts(), json!([2, 0, 1]));
    shop.run("eval candidates --all").exits(0).says(&["a trial of an eval"]);
}
