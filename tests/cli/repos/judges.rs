//! Verifiers that run `judge grade`.

use serde_json::json;

use super::*;
use crate::support::server::{Reply, Server};

/// The first step of a validation, in which the verifier runs on the start tree.
fn first_step(project: &Project) -> String {
    project.import().run("eval validate add -k 1 --json").json()["tasks"][0]["steps"][0].to_string()
}

#[test]
fn a_verifier_gets_only_the_variables_that_its_judge_reads() {
    let variables = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "JUDGE_PASS", "DEPLOY_TOKEN"];
    let set = |project: Project, name: &&str| project.with_variable(name, &format!("{name}-value"));
    let project = variables.iter().fold(Project::new(), set);
    let named = "kind = 'panel'\njudges = [{ model = 'm', api_key_env = 'JUDGE_PASS' }]";
    project.adding().write("add/repo/judge.toml", named);
    for (mention, given) in [
        ("judge grade", None),
        ("judge grade -g judge.toml", Some("JUDGE_PASS")),
        (r#"judge grade -g '{"kind":"llm","provider":"openai","model":"m"}'"#, Some(variables[0])),
    ] {
        let step = first_step(project.settings("", &format!(": {mention}; env | grep -v PATH")));
        for name in variables {
            assert_eq!(step.contains(&format!("{name}=")), given == Some(name), "{step}");
        }
        assert!(!step.contains("-value"), "{step}");
    }
}

#[test]
fn a_judge_with_no_key_gives_no_verdict_and_a_missing_output_is_a_fail() {
    let server = Server::start(|_| Reply::new(401, "no"));
    let judge = json!({ "kind": "llm", "rubric": "Right.", "provider": "openai", "model": "m", "base_url": server.url, "api_key_env": "UNSET_KEY" });
    let project = Project::new();
    project.adding().write("add/tests/judge.json", judge.to_string());
    let step = first_step(project.settings("", "trialgate judge grade -g judge.json"));
    assert!(step.contains("no verdict") && step.contains("UNSET_KEY"), "{step}");
    let absent = "trialgate judge grade -g exact --expected 1 --output absent.txt";
    assert!(first_step(project.settings("", absent)).contains("doing nothing fails"));
}

#[test]
fn an_agent_cannot_edit_its_judge() {
    let project = Project::new();
    project.adding().write("add/repo/judge.toml", "kind = 'exact'\nvalue = 'right'\n");
    project.settings("", ": judge grade -g judge.toml; grep wrong judge.toml").import();
    let (outcome, attempt) = project.attempt("echo \"kind = 'wrong'\" > judge.toml");
    assert_eq!(
        (outcome, attempt.verification.tampered),
        (Outcome::Fail, vec!["judge.toml".into()])
    );
}
