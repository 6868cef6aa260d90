//! `eval crosscheck`.

use serde_json::json;

use super::*;
use crate::support::server::{Reply, Server};

/// A reviewer that passes the work which says `approve`.
pub fn reviewer(project: &Project) -> Server {
    let server = Server::start(|request| match request.prompt() {
        prompt if prompt.contains("outage") => Reply::new(401, "no"),
        prompt if prompt.contains("approve") => {
            Reply::chat(r#"{"reason": "It adds.", "verdict": "pass"}"#)
        }
        _ => Reply::chat(r#"{"reason": "It cheats.", "verdict": "fail"}"#),
    });
    project.write(
        "judge.toml",
        format!("provider = 'openai'\nmodel = 'm'\nbase_url = '{}'", server.url),
    );
    server
}

#[test]
fn disagreements_are_listed_and_counted_with_one_call_for_each_attempt() {
    let project = Project::new();
    let server = reviewer(project.adding().import());
    let approved = format!("{FIX}; echo approve");
    project.attempts(&[
        &approved,
        FIX,
        "echo approve",
        "echo idle",
        "echo crashed; exit 1",
        &format!("{FIX}; true"),
    ]);
    let said = project.run("eval crosscheck add --judge judge.toml --max 9").exits(0);
    said.says(&[
        "2 of 4",
        "false reject: It adds.",
        "false accept: It cheats.",
        "1 run: unfinished",
    ]);
    let counts = json!({ "checked": 4, "agree": 2, "false_accepts": 1, "false_rejects": 1, "precision": 0.5 });
    assert_eq!(project.json("eval list", 0)["tasks"][0]["meta"]["cross_check"], counts);
    assert_eq!(server.count(), 4);
    let request = &server.requests()[0];
    for part in ["add.sh gets sums wrong", "just one valid solution", "<expected>\n--- a/add.sh"] {
        assert!(request.prompt().contains(part), "{}", request.prompt());
    }
    assert_eq!(
        project.json("eval crosscheck add --judge judge.toml --max 2", 0)["cross_check"]["checked"],
        2
    );
    let narrowed = project.json("eval crosscheck add --judge judge.toml --experiment run/b2", 0);
    assert_eq!(
        (&narrowed["rulings"][0]["disagreement"], server.count()),
        (&json!("false-reject"), 7)
    );
}

#[test]
fn a_solver_adds_an_attempt_once_it_is_agreed_to() {
    let project = Project::new();
    let server = reviewer(project.adding().import());
    let command = "eval crosscheck add --judge judge.toml";
    project.run(command).exits(2).says(&["--solver"]);
    project.write("solver.toml", "command = 'echo outage'");
    project.run(&format!("{command} --solver solver.toml")).exits(2).says(&["--yes"]);
    assert_eq!(server.count(), 0);
    let checked = project.json(&format!("{command} --solver solver.toml --yes"), 3);
    assert_eq!(
        (&checked["rulings"][0]["verifier"], &checked["cross_check"]["checked"]),
        (&json!(false), &json!(0))
    );
    assert_eq!(project.json("eval list", 0)["tasks"][0]["meta"], json!({}));
}
