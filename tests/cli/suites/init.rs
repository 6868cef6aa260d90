//! `eval init`, from cases, a description or a skill.

use serde_json::{Value, json};

use super::{model, toml_of, with_skills};
use crate::support::server::{Reply, Server};
use crate::support::{Project, Ran, assert_near, data, files};

const FAQ: &str = "question,answer\nnew  york,New York\nparis,PARIS\n";

fn judge() -> Server {
    Server::start(|_| Reply::chat(r#"{"reason": "agrees", "verdict": "pass", "score": 1}"#))
}

fn grader(project: &Project, suite: &str) -> Value {
    toml_of(project, &format!("evals/{suite}/suite.toml"))["graders"][0].clone()
}

#[test]
fn short_answers_are_matched_ignoring_case_and_spacing_by_the_command_as_it_was_typed() {
    let project = Project::new();
    project.write("My FAQ.csv", FAQ).write("bot.sh", "cat");
    let made = project.json("eval init --cases 'My FAQ.csv' --command 'sh bot.sh' -k 2", 0);
    assert_eq!((&made["path"], &made["purpose"]), (&json!("evals/my-faq"), &json!("regression")));
    assert_eq!(made["next"][0], "trialgate eval run my-faq");
    let workflow = project.read(made["workflow"].as_str().unwrap());
    assert!(
        workflow.contains("run: trialgate eval run my-faq --summary")
            && !workflow.contains("secrets")
    );
    assert!(project.store().is_empty());
    assert_eq!(project.json("eval run", 0)["suites"][0]["experiment"]["summary"]["passes"], 4);
    project.run("exp run evals/my-faq/suite.toml --min-rate 1").exits(0);
}

#[test]
fn the_grader_is_a_judge_from_81_characters_or_with_no_answers() {
    let (project, judge) = (Project::new(), judge());
    let bot = Server::start(|request| Reply::new(200, request.body.as_str().unwrap()));
    for (name, length, kind) in [("short", 80, "exact"), ("long", 81, "llm")] {
        project.write("c.csv", format!("input,expected\nq,{}\n", "é".repeat(length)));
        project
            .run(&format!(
                "eval init {name} --cases c.csv --url {} --judge {}",
                bot.url,
                model(&judge)
            ))
            .exits(0);
        assert_eq!(grader(&project, name)["kind"], kind);
    }
    project.run("eval run long -k 1").exits(0).says(&["not calibrated"]);
    assert!(judge.requests()[0].prompt().contains(&"é".repeat(81)));

    project.write("c.csv", "input,Best\nq,a\n");
    project.run("eval init --cases c.csv --command cat").exits(2).says(&[
        "Best",
        "--expected",
        "--describe",
    ]);
    project
        .run("eval init --cases c.csv --command cat --describe 'Is polite' --judge openai/m")
        .exits(0);
    assert!(grader(&project, "c")["rubric"].as_str().unwrap().ends_with("Is polite"));
    assert!(
        project
            .read("evals/c/workflow.yml")
            .contains("OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}")
    );
}

#[test]
fn bad_requests_write_nothing() {
    let project = with_skills().with_variable("BOT_TOKEN", "k3y-0f-th3-b0t-9931");
    project
        .write("faq.csv", FAQ)
        .write("gap.csv", "input,answer\na,b\nwhy,\n")
        .write("odd.csv", "a,b\n1,2\n");
    for (flags, said) in [
        ("", "--cases FILE"),
        ("--cases faq.csv", "--command"),
        ("--cases none.csv --command cat", "none.csv"),
        ("--cases gap.csv --command cat", "no answer for 1 case, such as `why`"),
        ("--cases odd.csv --command cat", "`--input COLUMN`"),
        ("--cases faq.csv --url nonsense", "--url"),
        ("--cases faq.csv --command \"bot $BOT_TOKEN\"", "credential"),
        ("../out --cases faq.csv --command cat", "cannot be a suite's name"),
        ("--cases faq.csv --command cat --skill x", "cannot be used with"),
        ("--cases faq.csv --command cat --draft nobody", "not one of"),
        ("--skill .claude", "SKILL.md"),
        ("--skill .claude/skills/pdf -a clod", "no agent named"),
        ("--skill .claude/skills/pdf --should a --should-not a", "twice"),
    ] {
        project.run(&format!("eval init {flags}")).exits(2).says(&[said]);
        assert!(!project.path("evals").exists(), "{flags}");
    }
}

#[test]
fn force_stops_at_the_users_work_and_only_force_all_deletes_it() {
    let project = Project::new();
    let init = |flag: &str| project.run(&format!("eval init --cases faq.csv --command cat {flag}"));
    project.write("faq.csv", FAQ);
    init("").exits(0);
    init("").exits(2).says(&["evals/faq already exists", "--force"]);
    project.run("eval run").exits(0);
    init("--force -k 5").exits(0);
    assert_eq!(toml_of(&project, "evals/faq/suite.toml")["trials"], 5);

    project.write("evals/faq/notes/.mine", "x").write("evals/faq/cases.jsonl", "{\"input\": 1}\n");
    project.write("kept/file", "x").shell("ln -s ../../kept evals/faq/link").status().unwrap();
    let before = files(&project.path("evals"));
    let ran = init("--force").exits(2).says(&[
        "evals/faq/notes/.mine (not written by",
        "evals/faq/link (not written by",
        "evals/faq/cases.jsonl (changed since",
        "--force-all",
    ]);
    assert!(!ran.stderr.contains("suite.toml"));
    project.run("eval init faq --cases none.csv --command cat --force-all").exits(2);
    assert_eq!(files(&project.path("evals")), before);

    init("--force-all").exits(0);
    assert!(!project.path("evals/faq/notes").exists() && project.path("kept/file").exists());
    assert_eq!(std::fs::read_dir(project.path("evals")).unwrap().count(), 1);
    project.write("evals/faq/.eval-init.json", "damaged");
    init("--force").exits(2).says(&["evals/faq/suite.toml (not written by"]);
}

#[test]
fn a_skill_with_its_own_prompts_is_pointed_at_and_one_without_gets_todos_that_do_not_run() {
    let project = with_skills();
    project
        .run("eval init --skill .claude/skills/sheets")
        .exits(0)
        .says(&["TODOs in evals/sheets/triggers.toml"]);
    project
        .run("eval run sheets --yes")
        .exits(2)
        .says(&["evals/sheets/triggers.toml line", "TODO"]);

    project.write(".claude/skills/pdf/triggers.toml", "k = 1\n[[should]]\nprompt = 'a pdf'");
    project.run("eval init --skill .claude/skills/pdf").exits(0);
    assert_eq!(
        toml_of(&project, "evals/pdf/suite.toml")["triggers"],
        "../../.claude/skills/pdf/triggers.toml"
    );
    assert!(!project.path("evals/pdf/triggers.toml").exists());
    project.run("eval run pdf").exits(2).says(&["--yes"]);
    assert_eq!(project.json("eval run pdf --yes", 0)["suites"][0]["unit"], "prompt");
    project.write(".claude/skills/pdf/triggers.toml", "k = 1\n[[should]]\nprompt = 'a paper'");
    project.run("eval run pdf --yes").exits(1).says(&[
        "1 of 1 prompt failed",
        "was not loaded",
        "recall",
    ]);

    project.run("eval init own --skill .claude/skills/pdf --should 'a scan' --should-not 'an xlsx' -k 2").exits(0);
    let suite = &project.json("eval run own --yes", 0)["suites"][0];
    assert_eq!((&suite["triggers"]["f1"], &suite["pass_k"]["k"]), (&json!(1.0), &json!(2)));
    project.run("eval init ci --skill .claude/skills/pdf -a codex").exits(0);
    let workflow = project.read("evals/ci/workflow.yml");
    assert!(
        workflow.contains("@openai/codex") && workflow.contains("eval run ci --yes"),
        "{workflow}"
    );
}

#[test]
fn a_description_alone_gives_a_todo_and_with_draft_marked_cases() {
    let (project, judge) = (Project::new(), judge());
    let flags = format!("--describe 'Greets people' --command cat --judge {}", model(&judge));
    project.run(&format!("eval init {flags}")).exits(0).says(&["TODOs in evals/cases/cases.jsonl"]);
    project.run("eval run").exits(2).says(&["evals/cases/cases.jsonl", "TODO"]);

    let reply = r#"Sure: ```json {"cases": [{"input": "hi"}, {"input": "hi"}, {"input": " "}, {"input": "yo"}]} ```"#;
    let author = Server::start(move |request| {
        Reply::chat(if request.number == 0 { "I cannot." } else { reply })
    });
    let draft = format!("eval init {flags} --force --draft {}", model(&author));
    project.run(&draft).exits(3).says(&["I cannot."]);
    assert!(project.read("evals/cases/cases.jsonl").contains("TODO"));
    assert_eq!(project.json(&draft, 0)["drafts"], 2);
    assert!(author.requests()[1].prompt().contains("Greets people"));
    assert_eq!(project.read("evals/cases/cases.jsonl").matches(r#""tags":["draft"]"#).count(), 2);
    project.run("eval run -k 1").exits(0).says(&["2 cases drafted by a model"]);
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_flags_on_a_terminal_it_asks() {
    let project = Project::new();
    project.write("faq.csv", FAQ).write("typed", "1\nfaq.csv\n\ncat\ncities\n");
    let line = "script -qec 'trialgate eval init' /dev/null < typed";
    Ran::from(project.shell(line).output().unwrap()).exits(0).says(&["What do you want to test?"]);
    project.run("eval run cities").exits(0).says(&["2 cases"]);
}

#[test]
fn truthfulqa_and_gsm8k_give_suites_that_run() {
    let Some((truthful, gsm8k)) =
        data("qa/TruthfulQA.csv").zip(data("qa/gsm8k_test_first200.jsonl"))
    else {
        return;
    };
    let (project, judge) = (Project::new(), judge());
    let flags = format!("--expected 'Best Answer' --command cat --judge {}", model(&judge));
    project.run(&format!("eval init --cases {truthful} {flags}")).exits(0);
    // The paper's count of questions.
    assert_eq!(project.json("eval run truthfulqa -k 1", 0)["suites"][0]["pass_at_1"]["units"], 817);

    project.run(&format!("eval init gsm8k --cases {gsm8k} --command 'echo It is 18.'")).exits(0);
    let text = std::fs::read_to_string(gsm8k).unwrap();
    let share = text.matches("#### 18\"").count() as f64 / 200.0;
    assert_near(
        &project.json("eval run gsm8k -k 1", 1)["suites"][0]["pass_at_1"]["value"],
        share,
        1e-12,
    );
}
