//! `eval trigger --draft`, and `eval init --skill --draft`.

use serde_json::{Value, json};

use super::{each, model, toml_of, with_skills};
use crate::capture::Transcript;
use crate::support::Project;
use crate::support::server::{Reply, Server};

const DRAFT: &str = "eval trigger .claude/skills/pdf --draft";
const FILE: &str = ".claude/skills/pdf/triggers.toml";

fn session(project: &Project, id: &str, repo: &str) -> Transcript {
    assert!(project.shell(&format!("git init -q {repo}")).output().unwrap().status.success());
    let mut transcript = Transcript::new(id);
    transcript.cwd = project.path(repo).canonicalize().unwrap().display().to_string();
    transcript
}

fn loading(transcript: Transcript, skill: &str) -> Transcript {
    transcript.tool("Skill", json!({ "skill": skill }), "ok", true)
}

fn author() -> Server {
    let reply =
        json!({ "should": ["pdf 1", "pdf 2", "pdf 3"], "should_not": ["pdf 1", "tea", "cake"] });
    Server::start(move |_| Reply::chat(&reply.to_string()))
}

fn prompts(project: &Project, side: &str) -> Value {
    each(&toml_of(project, FILE)[side], "prompt")
}

#[test]
fn prompts_come_from_this_repositorys_sessions_redacted_and_cut() {
    let (project, token) = (with_skills(), format!("ghp_{}", "a1B2".repeat(9)));
    let here = |id| session(&project, id, ".");
    // The cut would fall inside the token.
    let long = format!("{} {token} {}", "é".repeat(480), "x".repeat(100));
    loading(here("a").prompt(&long), "pdf").save(&project);
    loading(here("b").prompt("sum this table"), "sheets").save(&project);
    loading(here("c").prompt("hello").reply("hi").prompt("now the scan"), "pdf").save(&project);
    loading(here("d").prompt("unrelated"), "deploy").save(&project);
    here("e").prompt("edit it").shell("cat skills/pdf/SKILL.md", "", true).save(&project);
    loading(session(&project, "f", "other").prompt("private plans"), "pdf").save(&project);

    project.run(&format!("{DRAFT} --since 1s")).exits(2).says(&["no session", "ANTHROPIC_API_KEY"]);
    project
        .run(&format!("{DRAFT} --since all"))
        .exits(0)
        .says(&["1 from sessions", "no model filled"]);
    let file = toml_of(&project, FILE);
    assert_eq!(each(&file["should"], "source"), json!(["session:a"]));
    let text = file["should"][0]["prompt"].as_str().unwrap();
    assert!(text.chars().count() == 500 && !text.contains("a1B2"), "{text}");
    let sibling = json!({ "prompt": "sum this table", "expect_skill": "sheets", "source": "session:b", "draft": true });
    assert_eq!(file["should_not"], json!([sibling]));

    project.run(DRAFT).exits(2).says(&["already exists", "--force"]);
    project.run(&format!("{DRAFT} --since all --force --repo other")).exits(0);
    assert_eq!(prompts(&project, "should"), json!(["private plans"]));
    project.run(&format!("{DRAFT} --since all --force --repo all")).exits(0);
    assert_eq!(prompts(&project, "should").as_array().unwrap().len(), 2);
}

#[test]
fn a_model_fills_each_side_once_and_is_shown_no_session() {
    let (project, author) = (with_skills(), author());
    loading(session(&project, "a", ".").prompt("read my pdf"), "pdf").save(&project);
    for _ in 0..2 {
        project.run(&format!("{DRAFT} {} --n 2 --since all --force", model(&author))).exits(0);
    }
    assert_eq!(
        (prompts(&project, "should"), prompts(&project, "should_not")),
        (json!(["read my pdf", "pdf 1"]), json!(["tea", "cake"]))
    );
    assert_eq!(
        each(&toml_of(&project, FILE)["should"], "source"),
        json!(["session:a", "model:scripted"])
    );
    let [request] = &author.requests()[..] else { panic!("the reply was not cached") };
    assert!(request.prompt().contains("sheets: xlsx") && !request.prompt().contains("read my"));
    project
        .run("eval trigger .claude/skills/pdf -k 1 --yes --min-f1 1")
        .exits(0)
        .says(&["4 prompts drafted"]);
}

#[test]
fn init_with_draft_writes_prompts_of_its_own_beside_those_given() {
    let (project, author) = (with_skills(), author());
    project.write(FILE, "[[should]]\nprompt = 'kept'");
    let made = project.json(
        &format!("eval init --skill .claude/skills/pdf --should mine --draft {}", model(&author)),
        0,
    );
    assert_eq!((&made["count"], &made["drafts"]), (&json!(6), &json!(5)));
    assert_eq!(
        each(&toml_of(&project, "evals/pdf/triggers.toml")["should"], "draft"),
        json!([null, true, true, true])
    );
    assert_eq!(prompts(&project, "should"), json!(["kept"]));
}
