//! `exp import` and `exp export`.

use serde_json::{Value, json};

use super::{comparison, counts, notices, rows, summary};
use crate::support::Project;

const FORMATS: [&str; 5] = ["csv", "tsv", "json", "jsonl", "parquet"];

fn numbers(comparison: Value) -> Value {
    json!([
        comparison["delta"],
        comparison["mcnemar"],
        comparison["a"]["summary"],
        comparison["b"]["summary"]
    ])
}

#[test]
fn exported_runs_compare_as_the_experiments_do() {
    let project = Project::new();
    project.cases(4).write(
        "spec.toml",
        r#"
        name = "echo"
        dataset = "cases.jsonl"
        trials = 5
        graders = [{ kind = "exact" }]
        task = { kind = "command" }
        arms = { old = { command = "grep -v c1" }, new = { command = "cat" } }
    "#,
    );
    project.run("exp run spec.toml").exits(0);
    assert_eq!(rows(&project, "echo/new").len(), 20);
    let stored = comparison(&project, "echo/old echo/new");
    assert_eq!([&stored["delta"]["units"], &stored["delta"]["value"]], [&json!(4), &json!(0.25)]);
    for format in FORMATS {
        project.run(&format!("exp export echo/old echo/new -o both.{format}")).exits(0);
        assert_eq!(
            numbers(comparison(&project, &format!("both.{format}"))),
            numbers(stored.clone()),
            "{format}"
        );
    }
}

#[test]
fn an_import_stores_each_run_with_its_columns_typed() {
    let project = Project::new();
    project.write("runs.csv", "Run,Task ID,Passed,repo,steps,zip,cost_usd\nold,a,no,x,3,007,\nold,b,,y,4,010,\nnew,a,yes,x,5,007,0.5\nnew,b,yes,y,6,010,1\n");
    project.run("exp import runs.csv --name may --cluster repo").exits(0);
    let expected = json!({
        "run": "may/new", "case_id": "a", "trial": 0, "outcome": "pass", "pass": true,
        "cluster": "x", "repo": "x", "steps": 5, "zip": "007", "cost_usd": 0.5,
    });
    project.run("exp export may/old may/new -o both.parquet").exits(0);
    assert_eq!(rows(&project, "both.parquet")[2], expected);
    assert_eq!(counts(&project, "may/old"), [2, 2, 0, 0, 1]);
    assert_eq!(comparison(&project, "may/old may/new --metric steps")["delta"]["value"], 2.0);
}

#[test]
fn a_run_with_only_scores_keeps_its_metric_and_notices() {
    let project = Project::new();
    project
        .write("bleu.csv", "id,bleu\na,10\nb,30\nMean,20\n")
        .run("exp import bleu.csv --metric bleu")
        .exits(0);
    assert_eq!(summary(&project, "bleu")["mean"]["value"], 20.0);
    assert!(notices(&project, "bleu").contains("`Mean`"));
}

#[test]
fn exported_text_is_never_a_formula_and_reads_back_unchanged() {
    let texts = [
        "=cmd()",
        "+1+1",
        "-2+3",
        "@SUM(A1)",
        "\t=1",
        " =1",
        "'=1",
        "''@x",
        "'plain",
        "-5",
        "a\r\nb\rc",
        "<script>alert(1)</script>",
        "| **bold** |",
        "\u{1b}[31mred",
        "\"quoted\", too",
        "Total",
    ];
    let project = Project::new();
    let row = |(at, text)| json!({ "case_id": format!("={at}"), "pass": true, "output": text, "=note": text });
    project.lines("in.jsonl", texts.iter().enumerate().map(row));
    let original = rows(&project, "in.jsonl");
    assert_eq!(
        original.iter().map(|row| row["output"].as_str().unwrap()).collect::<Vec<_>>(),
        texts
    );
    for format in FORMATS {
        project.run(&format!("exp export in.jsonl -o out.{format}")).exits(0);
        assert_eq!(rows(&project, &format!("out.{format}")), original, "{format}");
    }
    let csv = project.read("out.csv");
    let is_formula =
        |cell: &&str| cell.trim_start_matches(['"', ' ']).starts_with(['=', '+', '-', '@', '\t']);
    assert_eq!(csv.split([',', '\n']).filter(is_formula).collect::<Vec<_>>(), ["-5", "-5"]);
}

#[test]
fn a_credential_in_an_imported_output_is_not_stored() {
    let (project, key) = (Project::new(), format!("sk-ant-api03-{}", "a1B2".repeat(20)));
    project.lines(
        "in.jsonl",
        [json!({ "id": 1, "pass": 0, "output": format!("use {key}"), "error": key })],
    );
    project.run("exp import in.jsonl").exits(0);
    let row = rows(&project, "in")[0].to_string();
    assert!(row.contains("use [redacted") && !row.contains(&key), "{row}");
}

#[test]
fn an_import_does_not_store_the_value_of_a_secret_variable() {
    let project = Project::new().with_variable("DEPLOY_TOKEN", "open-sesame-4711");
    project.write("old.csv", "case_id,pass,output\na,1,I used open-sesame-4711 here\n");
    project.run("exp import old.csv").exits(0);
    project.run("exp export old -o out.csv").exits(0);
    assert!(project.read("out.csv").contains("I used [redacted:env] here"));
}

#[test]
fn an_empty_score_is_exported_as_a_number() {
    let project = Project::new();
    project.write("old.csv", "case_id,pass,score\na,1,\n").run("exp import old.csv").exits(0);
    project.write("new.csv", "case_id,pass,score\na,1,0.5\n");
    for old in ["old", "old.csv"] {
        project.run(&format!("exp export {old} -o old.parquet")).exits(0);
        project.run("exp export old.parquet new.csv -o both.jsonl").exits(0);
        assert!(project.read("both.jsonl").contains(r#""score":0.5"#));
    }
}
