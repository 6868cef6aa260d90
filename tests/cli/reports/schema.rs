//! Keeps the hand-written schema true to the program.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::repository;
use crate::support::{Project, files};

/// Too unlike any key for the program to suggest one, so it lists them all.
const STRANGE: &str = "0000";

fn schema() -> Value {
    Project::new().run("schema").exits(0).json()
}

fn spec_with(key: &str, value: Value) -> Value {
    let task = json!({ "kind": "command", "command": "cat" });
    let mut spec =
        json!({ "dataset": "cases.jsonl", "task": task, "graders": [{ "kind": "exact" }] });
    spec[key] = value;
    spec
}

/// What the program offers in place of [`STRANGE`], in a spec with `value` at `key`.
#[track_caller]
fn offered(key: &str, value: Value) -> BTreeSet<String> {
    let project = Project::new();
    project.cases(1).write("spec.json", spec_with(key, value).to_string());
    let refusal = project.run("exp run spec.json --dry-run").exits(2).stderr;
    let list = refusal.split_once("choose from: ").unwrap_or_else(|| panic!("{refusal}")).1;
    list.trim().split(", ").map(Into::into).collect()
}

#[test]
fn the_schema_has_the_keys_and_kinds_that_the_program_has() {
    let definitions = &schema()["definitions"];
    let keys = |name: &str| -> BTreeSet<_> {
        assert_eq!(definitions[name]["additionalProperties"], false, "{name}");
        definitions[name]["properties"].as_object().unwrap().keys().cloned().collect()
    };
    let strange = json!({ STRANGE: 1 });
    for (name, key, value) in [
        ("experiment", STRANGE, json!(1)),
        ("llm", "llm", strange.clone()),
        ("upstream", "llm", json!({ "upstream": strange })),
        ("price", "prices", json!({ "m": strange })),
        ("axis", "matrix", json!({ "m": strange })),
        ("normalize", "graders", json!([{ "kind": "exact", "normalize": strange }])),
        ("checklist-item", "graders", json!([{ "kind": "llm-checklist", "items": [strange] }])),
        ("panel-member", "graders", json!([{ "kind": "llm-panel", "members": [strange] }])),
    ] {
        assert_eq!(keys(name), offered(key, value), "{name}");
    }
    for (family, key) in [("task", "task"), ("grader", "graders")] {
        let kinds = definitions[family]["properties"]["kind"]["enum"].clone();
        let kinds: BTreeSet<String> = serde_json::from_value(kinds).unwrap();
        assert_eq!(kinds, offered(key, json!({ "kind": STRANGE })));
        for kind in kinds {
            let mut known = offered(key, json!({ "kind": kind, STRANGE: 1 }));
            known.insert("kind".into());
            assert_eq!(keys(&format!("{family}-{kind}")), known, "{family} {kind}");
        }
    }
}

#[test]
fn the_schema_accepts_every_spec_in_the_tutorials_and_the_docs() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    const OTHER_SETTINGS: [&str; 10] = [
        "capture",
        "drafting",
        "harness",
        "mcp",
        "repo-tasks",
        "sinks",
        "suites",
        "todo",
        "toolevals",
        "triggers",
    ];
    let mut checked = 0;
    for (path, bytes) in
        ["notebooks-md", "docs"].iter().flat_map(|it| files(&repository().join(it)))
    {
        let text = String::from_utf8_lossy(&bytes);
        let blocks = text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let whole = path.extension().filter(|end| *end == "toml").map(|_| &*text);
        let has_specs = !OTHER_SETTINGS.iter().any(|it| path.to_string_lossy().starts_with(it));
        for spec in blocks.chain(whole).filter(|_| has_specs) {
            let spec: Value = toml::from_str(spec).unwrap();
            let errors: Vec<_> = validator.iter_errors(&spec).map(|it| it.to_string()).collect();
            assert!(errors.is_empty(), "{}: {errors:?}", path.display());
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn the_schema_and_the_program_agree_on_mistakes() {
    let (validator, project) = (jsonschema::validator_for(&schema()).unwrap(), Project::new());
    project.cases(1);
    for (key, value, is_valid) in [
        ("$schema", json!("spec.schema.json"), true),
        ("arms", json!({ "old": {}, "new": { "env": { "N": 1 } } }), true),
        ("arms", json!({ "old": {}, "new": { "comand": "cat" } }), false),
        ("trials", json!(0), false),
        ("split", json!("holdout"), false),
        ("task", json!({ "kind": "command", "command": "cat", "model": "m" }), false),
        ("graders", json!([{ "kind": "regex" }]), false),
        ("graders", json!({ "kind": "contains", "mode": "any" }), true),
        ("graders", json!({ "kind": "contains", "mode": "batched" }), false),
    ] {
        let spec = spec_with(key, value);
        assert_eq!(validator.is_valid(&spec), is_valid, "{spec}");
        project.write("spec.json", spec.to_string());
        project.run("exp run spec.json --dry-run").exits(if is_valid { 0 } else { 2 });
    }
}
