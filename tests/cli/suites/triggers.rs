//! `eval trigger`.

use serde_json::{Value, json};

use super::{each, skill, with_skills};
use crate::support::{Project, assert_near, files};

const TRIGGER: &str = "eval trigger .claude/skills/pdf --yes";
const FILE: &str = ".claude/skills/pdf/triggers.toml";

fn with_prompts(should: &[&str], should_not: &[&str]) -> Project {
    let project = with_skills();
    let entries =
        |texts: &[&str]| texts.iter().map(|it| json!({ "prompt": it })).collect::<Value>();
    let file = json!({ "k": 1, "should": entries(should), "should_not": entries(should_not) });
    project.write(FILE, toml::to_string(&file).unwrap());
    project
}

#[test]
fn the_scores_are_weighted_and_errored_runs_are_counted_apart() {
    let project = with_skills();
    project.write(
        FILE,
        "k = 2
        should = [{ prompt = 'a pdf' }, { prompt = 'a scan' }, { prompt = 'a paper', weight = 0.5 }]
        should_not = [
            { prompt = 'a virus scan' },
            { prompt = 'an xlsx', expect_skill = 'sheets' },
            { prompt = 'a table', expect_skill = 'sheets', weight = 0.5 },
        ]",
    );
    let before = files(&project.path(".claude"));
    let scores = &project.json(&format!("{TRIGGER} --min-f1 0.72"), 0)["arms"][0];
    // True positives 2, false negatives 0.5, false positives 1, true negatives 1.5.
    for (key, expected) in [
        ("/precision", 2.0 / 3.0),
        ("/recall/value", 0.8),
        ("/f1", 4.0 / 5.5),
        ("/accuracy", 0.7),
        ("/false_trigger_rate/value", 0.4),
    ] {
        assert_near(scores.pointer(key).unwrap(), expected, 1e-12);
    }
    assert_eq!(scores["recall"]["units"], 3);
    assert_eq!(
        (&scores["missed"], &scores["false_triggers"]),
        (&json!(["a paper"]), &json!(["a virus scan"]))
    );
    let ran = project.run(&format!("{TRIGGER} --min-f1 0.73")).exits(1);
    ran.says(&["F1 is 0.727", "missed prompt", "a table: `sheets` was loaded in 0 of 2"]);
    assert_eq!(files(&project.path(".claude")), before);

    let project = with_prompts(&["a pdf", "CRASH"], &["tea", "PLAIN"]);
    let scores = &project.json(&format!("{TRIGGER} --min-f1 0.5"), 3)["arms"][0];
    assert_eq!((&scores["errored"], &scores["f1"]), (&json!(2), &json!(1.0)));
    assert_eq!(scores["experiment"]["summary"]["unknown"], 2);
    assert!(scores["prompts"][3]["error"].as_str().unwrap().contains("no trace"));
    project.write(FILE, "k = 1\ntimeout_s = 1\nshould_not = [{ prompt = 'HANG' }]");
    project.run(TRIGGER).exits(3).says(&["timed out after 1 s"]);
}

#[test]
fn a_run_that_loads_the_skill_and_then_runs_out_of_time_has_loaded_it() {
    let project = with_skills();
    project.write(FILE, "k = 1\ntimeout_s = 4\nshould = [{ prompt = 'pdf HANG' }]");
    assert_eq!(project.json(TRIGGER, 0)["arms"][0]["recall"]["value"], 1.0);
}

#[test]
fn only_an_installed_skill_that_is_invoked_or_read_counts_as_loaded() {
    let calls = [
        (1, r#"Skill {"skill":"pdf"}"#),
        (1, r#"Read {"file_path":".claude/skills/pdf/SKILL.md"}"#),
        (1, r#"Bash {"command":"cat .claude/skills/pdf/SKILL.md"}"#),
        (0, r#"Read {"file_path":"skills/pdf/SKILL.md"}"#),
        (0, r#"Read {"file_path":".claude/skills/pdf/logo.png"}"#),
        (0, r#"Bash {"command":"cat <<EOF\ncat .claude/skills/pdf/SKILL.md\nEOF"}"#),
        (0, r#"Bash {"command":"echo more >> .claude/skills/pdf/SKILL.md"}"#),
        (0, r#"Write {"file_path":".claude/skills/pdf/SKILL.md","content":"new"}"#),
        (0, r#"Skill {"skill":"sheets"}"#),
    ];
    let prompts = calls.map(|(_, call)| format!("CALL {call}"));
    let project = with_prompts(&prompts.each_ref().map(String::as_str), &[]);
    let scores = &project.json(TRIGGER, 0)["arms"][0];
    assert_eq!(each(&scores["prompts"], "loaded"), json!(calls.map(|(loaded, _)| loaded)));
    assert_eq!((&scores["precision"], &scores["f1"]), (&json!(null), &json!(null)));
}

#[test]
fn the_agent_sees_the_skills_and_neither_the_prompts_nor_the_project() {
    let project = with_prompts(&["a pdf"], &[]);
    project
        .write("CLAUDE.md", "Always load pdf.")
        .write("drafts/pdf/SKILL.md", skill("pdf", "pdf"));
    let seen = |flags: &str| {
        let arm = &project.json(&format!("{TRIGGER} {flags}"), 0)["arms"][0];
        let (run, case) = (&arm["experiment"]["id"], &arm["prompts"][0]["id"]);
        project.json(&format!("exp show {run} --case {case}"), 0).to_string()
    };
    let (own, sibling) = ("./.claude/skills/pdf/SKILL.md", "./.claude/skills/sheets/SKILL.md");
    assert!(seen("").contains(&format!("\"{own} {sibling} ./agent.sh ")));
    assert!(seen("--no-siblings").contains(&format!("\"{own} ./agent.sh ")));
    project.write(".claude/skills/pdf-2/SKILL.md", skill("pdf", "pdf"));
    assert!(!seen("--candidate .claude/skills/pdf-2").contains("pdf-2/"));
}

#[test]
fn a_candidate_is_judged_per_prompt_and_only_a_sure_loss_fails() {
    let should = ["1", "2", "3", "4", "5", "6", "7"].map(|it| format!("pdf {it}"));
    let project =
        with_prompts(&[&should.each_ref().map(String::as_str)[..], &["scan"]].concat(), &["tea"]);
    let compare =
        |flags: &str, code| project.json(&format!("{TRIGGER} --fail-on regression {flags}"), code);
    let worse = compare("--description scan", 1);
    // Seven prompts all broke, which chance does twice in 2⁷ tries.
    assert_near(&worse["comparison"]["delta"]["p_value"], 2.0 / 128.0, 1e-12);
    assert_eq!(each(&worse["arms"], "description"), json!(["pdf scan", "scan"]));
    project.write("new.txt", "pdf\n");
    // Repeats of one prompt are not more evidence.
    assert_eq!(compare("--description @new.txt -k 2", 0)["comparison"]["verdict"], "inconclusive");

    project.write("v2/SKILL.md", skill("pdf", "pdf scan"));
    project.write(
        ".claude/skills/pdf/SKILL.md",
        "\u{feff}---\r\ndescription: >\r\n  Old,\r\n\r\n  long.\r\nname: pdf\r\n---\r\n",
    );
    let ran = project.run(&format!("{TRIGGER} --candidate v2 --min-f1 1")).exits(0);
    assert!(!ran.says(&["BETTER", "B loaded"]).stdout.contains("case"));
    assert_eq!(
        each(&compare("--description 'pdf: \"x\" y'", 0)["arms"], "description")[0],
        "Old, long."
    );
}

#[test]
fn mistakes_are_named_before_any_agent_starts() {
    let project = with_prompts(&["a pdf"], &[]);
    project.run("eval trigger .claude/skills/pdf").exits(2).says(&["1 time", "--yes"]);
    project.run("eval trigger .claude/skills/sheets").exits(2).says(&["triggers.toml", "--draft"]);
    for (flags, said) in [
        ("--min-f1 0.5", "both sides"),
        ("--fail-on regression", "nothing to compare"),
        ("--description @none", "none"),
        ("--harness none", "no bundle"),
    ] {
        project.run(&format!("{TRIGGER} {flags}")).exits(2).says(&[said]);
    }
    for (text, said) in [
        ("", "there is no prompt"),
        ("k = 0", "line 1"),
        ("[[shuld]]\nprompt = 'a'", "did you mean `should`"),
        ("[[should]]\nprompt = 'a'\nweight = 2", "line 3: `weight` is not 1 or 0.5"),
        ("[[should]]\nprompt = 'a'\nexpect_skill = 'sheets'", "is for `should_not`"),
        ("[[should_not]]\nprompt = 'a'\nexpect_skill = 'sheet'", "did you mean `sheets`"),
        (
            "[[should]]\nprompt = 'a'\n[[should_not]]\nprompt = 'a '",
            "line 4: the prompt is there twice",
        ),
    ] {
        project.write(FILE, text).run(TRIGGER).exits(2).says(&[said]);
    }
    assert!(project.store().is_empty());
}
