//! `toolevals traces`.

use serde_json::{Value, json};
use trialgate::capture::{Live, SessionStore, Settings};
use trialgate::run::Document;
use trialgate::trace::Trace;

use super::script;
use crate::support::{PROGRAM, Project, files};

/// Takes each line of its instruction as a tool and its arguments, and makes those calls.
const AGENT: &str = r#"
id=0
ask() { id=$((id + 1)); printf '{"jsonrpc":"2.0","id":%s,"method":"%s","params":%s}\n' $id "$1" "$2"; }
{
  ask tools/list '{}'
  ask tools/list '{"cursor":"more"}'
  while read -r tool arguments || [ -n "$tool" ]; do ask tools/call "{\"name\":\"$tool\",\"arguments\":$arguments}"; done
} >requests
{ cat requests; until [ -e answered ]; do sleep 0.01; done; } |
  "$1" mcp-tap "$(grep -o '[^"]*trialgate-tap-[^"]*' "$TRIALGATE_MCP_CONFIG")" |
  { head -n "$(wc -l <requests)" >answers; touch answered; }
echo finished
"#;

fn suite() -> Project {
    let project = Project::new();
    let config = format!(
        "[toolevals.targets.sums]\nkind = 'mcp'\ncommand = ['sh', '{}']\n\
        [toolevals.drivers.'agent:script']\ncommand = ['sh', 'agent.sh', '{PROGRAM}']\n",
        script("scripted.sh")
    );
    project.write("trialgate.toml", config).write("agent.sh", AGENT);
    project
}

fn task(project: &Project, id: &str, split: &str, calls: &[&str], checks: &[&str]) {
    let checks = checks.iter().map(|run| format!("[[check]]\nkind = 'command'\nrun = '{run}'\n"));
    let (calls, checks) = (calls.join("\n"), checks.collect::<String>());
    let text = format!("split = '{split}'\ninstruction = '''{calls}'''\n{checks}");
    project.write(&format!("evals/toolevals/sums/tasks/{id}.toml"), text);
}

fn run(project: &Project, flags: &str) {
    project.run(&format!("toolevals run sums --driver agent:script --yes {flags}")).exits(0);
}

fn index(project: &Project) -> Vec<Value> {
    project
        .read("out/index.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn exported_text(project: &Project) -> String {
    String::from_utf8(files(&project.path("out")).into_values().flatten().collect()).unwrap()
}

fn row<'a>(document: &'a Value, tool: &str) -> &'a Value {
    document["tools"].as_array().unwrap().iter().find(|row| row["tool"] == tool).unwrap()
}

fn counts(row: &Value) -> [u64; 4] {
    ["calls", "errors", "repeated_identical_calls", "retried_after_error"]
        .map(|key| row[key].as_u64().unwrap())
}

#[test]
fn trials_give_each_tools_health_and_an_export_with_failures_first() {
    let project = suite();
    let (good, bad) = (r#"add {"a":1,"b":2}"#, r#"add {"a":"one"}"#);
    task(&project, "quick", "dev", &[bad, bad, good], &["true"]);
    task(
        &project,
        "late",
        "dev",
        &[bad, "docs {}", "docs {}", "fail {}", good],
        &["true", "echo no sum; false"],
    );
    project.write(
        "evals/toolevals/sums/variants/worded.toml",
        "descriptions.add = 'Sums two numbers.'",
    );
    run(&project, "--variant base --variant worded -k 4");

    let document = project.json("toolevals traces sums --arm worded --out out", 0);
    assert_eq!(document["traces"], json!({ "failed": 4, "passed": 4, "heldout": 0, "unknown": 0 }));
    let add = &document["tools"][0];
    assert_eq!((&add["tool"], counts(add)), (&json!("add"), [20, 12, 4, 4]));
    assert_eq!(
        (&add["error_rate"], &add["invalid_kinds"]),
        (&json!(0.6), &json!({ "schema_violation": 12 }))
    );
    assert_eq!(
        add["median_result_bytes"],
        r#"{"content":[{"type":"text","text":"3"}],"isError":false}"#.len()
    );
    assert_eq!(add["sample_failures"][0]["args"], json!({ "a": "one" }));
    assert_eq!(
        (counts(row(&document, "docs")), &row(&document, "bug")["never_called"]),
        ([8, 0, 4, 0], &json!(true))
    );

    let lines = index(&project);
    assert_eq!(
        Vec::from_iter(lines.iter().map(|it| &it["reward"])),
        [0.5, 0.5, 0.5, 0.5, 1.0, 1.0, 1.0]
    );
    assert!(lines[..4].is_sorted_by_key(|line| line["id"].as_str()));
    let story = project.read(&format!("out/traces/{}.md", lines[0]["id"].as_str().unwrap()));
    assert_eq!([&lines[0]["bytes"], &lines[0]["calls"], &lines[0]["errors"]], [story.len(), 5, 2]);
    assert!(
        ["no sum", "the disk is full", "finished"].iter().all(|part| story.contains(part)),
        "{story}"
    );
    assert!(project.read("out/tools.json").contains("Sums two numbers."));

    let first = files(&project.path("out"));
    project
        .run("toolevals traces sums --arm worded --out out")
        .exits(0)
        .says(&["60", "Never called"]);
    assert_eq!(files(&project.path("out")), first);

    project.write("out/traces/notes.md", "mine");
    let pooled = project.json("toolevals traces sums --out out --max 2 --no-tools", 0);
    assert_eq!((counts(&pooled["tools"][0])[0], index(&project).len()), (40, 2));
    assert_eq!(
        files(&project.path("out")).len(),
        5,
        "two traces, the index, the health and my notes"
    );
    project.run("toolevals traces sums --arm wordy").exits(2).says(&["worded@agent:script"]);
}

#[test]
fn held_out_trials_are_counted_and_never_exported() {
    let project = suite();
    task(&project, "open", "dev", &["docs {}"], &["false"]);
    task(&project, "moved", "dev", &[r#"bug {"word":"sealed-later"}"#], &["false"]);
    task(&project, "closed", "heldout", &[r#"fail {"word":"sealed-first"}"#], &["false"]);
    run(&project, "--split all -k 1");

    project.run("toolevals traces sums --out out --no-tools").exits(0).says(&["1 trial held out"]);
    let text = exported_text(&project);
    assert!(
        text.contains("sealed-later")
            && !text.contains("sealed-first")
            && !text.contains("disk is full")
    );

    task(&project, "moved", "heldout", &["docs {}"], &["false"]);
    task(&project, "closed", "dev", &["docs {}"], &["false"]);
    let document = project.json("toolevals traces sums --out out --no-tools", 0);
    assert_eq!(
        (&document["traces"]["heldout"], document["tools"].as_array().unwrap().len()),
        (&json!(2), 1)
    );
    assert!(!exported_text(&project).contains("sealed"));

    run(&project, "--split heldout -k 1");
    project.run("toolevals traces sums --out none").exits(2).says(&["only held-out trials"]);
    assert!(!project.path("none").exists());
}

/// Ingests a Claude Code session whose calls are `(tool, output, is_error)`.
fn capture(project: &Project, id: &str, calls: &[(&str, &str, bool)]) {
    let mut messages = vec![("user", json!({ "role": "user", "content": "Triage the issues" }))];
    for (at, (tool, output, is_error)) in calls.iter().enumerate() {
        let call = json!({ "type": "tool_use", "id": format!("t{at}"), "name": tool, "input": { "page": 1 } });
        let result = json!({ "type": "tool_result", "tool_use_id": format!("t{at}"), "content": output, "is_error": is_error });
        messages.push(("assistant", json!({ "role": "assistant", "id": format!("{id}{at}"), "model": "m", "content": [call] })));
        messages.push(("user", json!({ "role": "user", "content": [result] })));
    }
    let lines = messages.into_iter().enumerate().map(|(at, (kind, message))| {
        let time = format!("2026-01-15T09:30:{at:02}Z");
        json!({ "type": kind, "uuid": format!("{id}-{at}"), "sessionId": id, "timestamp": time, "message": message })
    });
    project.lines(&format!("{id}.jsonl"), lines).run(&format!("ingest {id}.jsonl")).exits(0);
}

#[test]
fn captured_sessions_need_no_suite_and_one_with_a_secret_is_skipped() {
    let project = Project::new();
    let search = "mcp__tracker__search";
    let withheld =
        "Claude requested permissions to use mcp__tracker__close, but you haven't granted it yet.";
    capture(
        &project,
        "rough",
        &[
            (search, "MCP error -32602: no query", true),
            ("mcp__wiki__search", "down", true),
            ("mcp__tracker__close", withheld, true),
            (search, "12345", false),
        ],
    );
    capture(&project, "smooth", &[(search, "1", false)]);
    capture(&project, "leaky", &[("mcp__tracker__login", "open-sesame-42 has expired", true)]);
    capture(&project, "other", &[("Bash", "", false)]);
    // This was no known secret when it was stored.
    let project = project.with_variable("TRACKER_TOKEN", "open-sesame-42");

    let document = project.json("toolevals traces tracker --sessions '' --out out --no-tools", 0);
    assert_eq!([&document["traces"]["failed"], &document["traces"]["passed"]], [2, 1]);
    assert_eq!(document["tools"].as_array().unwrap().len(), 2);
    let row = row(&document, "search");
    assert_eq!((counts(row), &row["median_result_bytes"]), ([3, 1, 1, 1], &json!(3)));
    assert_eq!(row["invalid_kinds"], json!({ "refused": 1 }));
    assert_eq!(
        Vec::from_iter(index(&project).iter().map(|it| &it["session"])),
        ["rough", "smooth"]
    );
    assert_eq!(document["export"]["skipped"], json!(["leaky"]));
    assert!(!exported_text(&project).contains("open-sesame"));

    let narrowed = project.json("toolevals traces any --server tracker --sessions id:smooth", 0);
    assert_eq!(counts(&narrowed["tools"][0]), [1, 0, 0, 0]);
    project.run("toolevals traces trackr --sessions ''").exits(2).says(&["tracker, wiki"]);
    project.run("toolevals traces tracker --sessions '' --out more").exits(2).says(&["--no-tools"]);
    project.write("mine/index.jsonl", "mine");
    project
        .run("toolevals traces tracker --sessions '' --out mine --no-tools")
        .exits(2)
        .says(&["new folder"]);
    assert_eq!(project.read("mine/index.jsonl"), "mine");
}

#[test]
fn a_clis_tools_are_its_subcommands() {
    let project = Project::new();
    let config = "[toolevals.targets.sums]\nkind = 'cli'\ncommand = ['sh', 'sums.sh']\n\
        [toolevals.drivers.'agent:script']\ncommand = 'sh'\n";
    project.write("trialgate.toml", config);
    project.write("sums.sh", r#"[ "$2" = --all ] || { echo "unknown option $2" >&2; exit 2; }"#);
    task(&project, "list", "dev", &["sums list --every", "sums list --all"], &["true"]);
    project.run("toolevals traces sums").exits(2).says(&["no stored run"]);
    run(&project, "-k 1");

    let document = project.json("toolevals traces sums --out out", 0);
    assert_eq!(counts(row(&document, "list")), [2, 1, 0, 1]);
    assert_eq!(document["tools"][0]["sample_failures"][0]["error"], "unknown option --every");
    assert!(!project.path("out/tools.json").exists());
}

#[test]
fn a_session_that_was_given_a_held_out_task_is_not_exported() {
    let project = suite();
    capture(&project, "kept", &[("mcp__sums__add", "sealed", true)]);
    task(&project, "triage", "heldout", &["Triage ${answers.which} issues"], &["true"]);

    let document = project.json("toolevals traces sums --sessions '' --out out --no-tools", 0);
    assert_eq!((&document["traces"]["heldout"], &document["tools"]), (&json!(1), &json!([])));
    assert!(!exported_text(&project).contains("sealed"));
}

#[test]
fn a_trials_session_and_its_subagents_are_never_read() {
    let project = Project::new();
    capture(&project, "real", &[("mcp__tracker__search", "1", false)]);
    let store = SessionStore::at(project.path(".trialgate"));
    let sessions = store.read().unwrap();
    let real = sessions.find("real").unwrap();
    let (session, events) = (real.session.clone(), sessions.events(real).unwrap());
    drop(sessions);
    let settings = Settings::of(&Document::inline(json!({}), "", &project.path(""))).unwrap();
    let live = Live::open(&store, &settings).unwrap();
    for (id, run_id, parent) in [("trial", Some("run"), None), ("helper", None, Some("trial"))] {
        let mut copy = Trace { session: session.clone(), events: events.clone() };
        copy.session.id = id.into();
        (copy.session.run_id, copy.session.parent) =
            (run_id.map(Into::into), parent.map(Into::into));
        for event in &mut copy.events {
            (event.id, event.session_id) = (format!("{id}{}", event.id), id.into());
        }
        drop(live.append_trace(copy).unwrap());
    }
    drop(live);
    let all = project.json("sessions --subagents --include-runs --where mcp:tracker", 0);
    assert_eq!(all["sessions"].as_array().unwrap().len(), 3);

    let document = project.json("toolevals traces tracker --sessions ''", 0);
    assert_eq!(counts(row(&document, "search")), [1, 0, 0, 0]);
    for query in ["is:run", "id:helper"] {
        project
            .run(&format!("toolevals traces tracker --sessions {query}"))
            .exits(2)
            .says(&["no such session"]);
    }
}
