//! Stores that released versions wrote, which every later one must open whole.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::capture::Transcript;
use crate::support::server::{Reply, Server};
use crate::support::{Project, Ran, files, repository};

const FIXTURES: &str = "tests/fixtures";

/// The JSON values that a shell line prints.
fn printed(project: &Project, line: &str) -> Value {
    let text = Ran::from(project.shell(line).output().unwrap()).exits(0).stdout;
    serde_json::Deserializer::from_str(&text).into_iter::<Value>().map(Result::unwrap).collect()
}

/// The places where `now` lacks something that `then` had. It may have more keys.
fn losses(place: String, then: &Value, now: &Value) -> Vec<String> {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .flat_map(|(key, it)| losses(format!("{place}.{key}"), it, &now[key]))
            .collect(),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let pairs = items.iter().zip(others).enumerate();
            pairs
                .flat_map(|(at, (it, other))| losses(format!("{place}[{at}]"), it, other))
                .collect()
        }
        _ if then == now => Vec::new(),
        _ => vec![format!("{place} was {then}, and is {now}")],
    }
}

fn open(fixture: &str) -> Project {
    let project = Project::new();
    for (path, bytes) in files(&repository().join(FIXTURES).join(fixture).join("store")) {
        project.write(&format!(".trialgate/{}", path.display()), bytes);
    }
    project
}

#[test]
fn every_released_store_gives_back_all_that_it_gave_its_own_version() {
    for format in 1..=trialgate::datasets::FORMAT {
        let fixture = format!("format-{format}");
        let readings = repository().join(FIXTURES).join(&fixture).join("readings.jsonl");
        let project = open(&fixture);
        for reading in fs::read_to_string(readings).unwrap().lines() {
            let (line, then): (String, Value) = serde_json::from_str(reading).unwrap();
            let lost = losses(line.clone(), &then, &printed(&project, &line));
            assert!(lost.is_empty(), "{fixture}: {lost:#?}");
        }
    }
}

#[test]
fn the_first_stores_experiments_still_compare_and_regrade() {
    let project = open("format-1");
    // The README's example: 28 and 42 of 50.
    let comparison = &project.json("compare router --gate", 0)["comparison"];
    assert_eq!(
        [&comparison["a"]["summary"]["passes"], &comparison["b"]["summary"]["passes"]],
        [28, 42]
    );
    project.run("exp regrade router/old --replace-graders -g contains").exits(0);
    assert_eq!(project.json("exp status killed", 0)["done"], 2);
    project.run("toolevals compare todo").exits(0);
    project.run("harness compare --experiment harness").exits(0).says(&["AGENTS.md"]);
    project.run("eval export port -o port").exits(0);
    assert!(project.read("port/instruction.md").contains("9090"));
}

/// Shell lines that print what is stored, and nothing that a change of method would move.
fn readings(project: &Project) -> Vec<String> {
    let each = |command, list: &str, key: &'static str| {
        let listed = project.json(command, 0)[list].as_array().cloned().unwrap();
        listed.into_iter().map(move |it| it[key].as_str().unwrap().to_owned())
    };
    let exported =
        each("exp list --limit 100", "experiments", "id").map(|id| format!("exp export {id}"));
    let versions = each("dataset show letters", "versions", "version");
    let exported =
        exported.chain(versions.map(|version| format!("dataset export letters@{version}")));
    let shown = each("sessions", "sessions", "id").map(|id| format!("show {id}"));
    let listed = [
        "dataset list",
        "score list",
        "score configs",
        "eval list",
        "harness list",
        "show proxied#1",
    ];
    exported
        .map(|command| format!("trialgate {command} -o rows.jsonl >/dev/null && cat rows.jsonl"))
        .chain(shown.chain(listed.map(Into::into)).map(|it| format!("trialgate {it} --json")))
        .collect()
}

#[test]
#[ignore = "writes the fixture of the current format, which is done once"]
fn write_the_fixture() {
    let fixture = format!("format-{}", trialgate::datasets::FORMAT);
    let folder = repository().join(FIXTURES).join(&fixture);
    assert!(!folder.exists(), "a released fixture is never written again");
    let server = Server::start(|request| {
        let is_judging = request.prompt().contains("<output>");
        Reply::chat(if is_judging { r#"{"reason": "Right.", "verdict": "pass"}"# } else { "Hi." })
    });
    let project = Project::new()
        .with_variable("OPENAI_BASE_URL", &server.url)
        .with_variable("ANTHROPIC_BASE_URL", &server.url)
        .with_variable("OPENAI_API_KEY", "stand-in-key");
    for (path, bytes) in files(&repository().join("notebooks-md")) {
        project.write(&path.display().to_string(), bytes);
    }
    let transcript = Transcript::new("transcript").prompt("Fix the test");
    let transcript = transcript.shell("pytest", "1 failed in 0.1s", false).reply("Done.");
    project.lines(".claude/projects/shop/transcript.jsonl", &transcript.lines);
    project.write("make.sh", fs::read(repository().join(FIXTURES).join("make-store.sh")).unwrap());
    Ran::from(project.shell("sh -x make.sh").output().unwrap()).exits(0);

    let is_data = |path: &Path| !path.ends_with(".gitignore") && !path.starts_with("locks");
    for (path, bytes) in project.store().iter().filter(|(path, _)| is_data(path)) {
        let path = folder.join("store").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let copy = open(&fixture);
    let reading = |line: String| format!("{}\n", json!([line, printed(&copy, &line)]));
    let lines: String = readings(&open(&fixture)).into_iter().map(reading).collect();
    fs::write(folder.join("readings.jsonl"), lines).unwrap();
}
