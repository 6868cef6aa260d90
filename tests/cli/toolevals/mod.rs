//! `trialgate toolevals`.
//!
//! A task's instruction is its script. The agent `sh` runs it. The scripted model makes one tool
//! call for each of its lines, and then replies with the last result.

mod cap;
mod checks;
mod compare;
mod mcp;
mod model;
mod run;
mod tap;
mod validate;

use serde_json::{Value, json};
use trialgate::datasets::Store;
use trialgate::toolevals::{StoredTrial, each_trial};

use crate::support::Project;
use crate::support::server::{Reply, Request, Server};

const NOTES: &str = r#"
[toolevals.drivers."agent:sh"]
command = "sh"

[toolevals.targets.notes]
kind = "cli"
command = ["sh", "notes.sh"]
"#;
const MODEL: &str = "--driver model:openai/scripted";
const ANY_REPLY: &str = "[[check]]\nkind = 'regex'\npattern = '^'\n";

/// A project whose target is `notes`. `more` goes on from the target's table.
fn notes(more: &str) -> Project {
    let project = Project::new();
    project.write("trialgate.toml", format!("{NOTES}{more}"));
    project.write("notes.sh", include_str!("notes.sh"));
    project
}

/// The tables of the scripted model, whose tokens cost a dollar a million.
fn model_tables(server: &Server) -> String {
    format!(
        "\n[toolevals.drivers.'model:openai/scripted']\nbase_url = '{}'\n\
         [prices.scripted]\ninput = 1\noutput = 1\n",
        server.url
    )
}

fn task(project: &Project, id: &str, instruction: &str, rest: &str) {
    let text = format!("instruction = '''{instruction}'''\n{rest}");
    project.write(&format!("evals/toolevals/notes/tasks/{id}.toml"), text);
}

fn variant(project: &Project, name: &str, text: &str) {
    project.write(&format!("evals/toolevals/notes/variants/{name}.toml"), text);
}

fn replies(value: &str) -> String {
    format!("[[check]]\nkind = 'contains'\nvalue = '{value}'\n")
}

/// Runs each task once, and gives the trials of the last arm.
#[track_caller]
fn tried(project: &Project, flags: &str, code: i32) -> Vec<StoredTrial> {
    project.run(&format!("toolevals run notes -k 1 --yes {flags}")).exits(code);
    let (store, mut trials) = (Store::at(project.path(".trialgate")), Vec::new());
    let arms = store.find_experiments("notes").unwrap();
    each_trial(&store, arms.last().unwrap(), &mut |trial| {
        trials.push(trial);
        Ok(())
    })
    .unwrap();
    trials
}

/// Each trial's task, with why it did not pass.
fn reasons(trials: &[StoredTrial]) -> Vec<(&str, &str)> {
    trials.iter().map(|it| (&*it.task, it.reason.as_deref().unwrap_or_default())).collect()
}

fn metrics(trial: &StoredTrial) -> Value {
    json!(trial.metrics)
}

fn calling(tool: &str, arguments: &str) -> Reply {
    let call = json!({ "id": "c", "type": "function", "function": { "name": tool, "arguments": arguments } });
    let choice = json!({ "message": { "tool_calls": [call] }, "finish_reason": "tool_calls" });
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5 });
    Reply::new(200, json!({ "choices": [choice], "usage": usage }))
}

/// A line `> TOOL JSON` calls that tool, and any other line goes to the shell.
fn script(request: &Request) -> Reply {
    let messages = request.body["messages"].as_array().unwrap();
    if request.body["tools"].is_null() {
        return Reply::chat(&format!("invented for {}", request.prompt()));
    }
    let turn = messages.iter().filter(|message| message["role"] == "assistant").count();
    let lines = messages[1]["content"].as_str().unwrap().rsplit("\n\n").next().unwrap();
    match lines.lines().nth(turn).map(|line| (line, line.strip_prefix("> "))) {
        None => Reply::chat(request.prompt()),
        Some((line, None)) => calling("shell", &json!({ "command": line }).to_string()),
        Some((_, Some(call))) => {
            let (tool, arguments) = call.split_once(' ').unwrap_or((call, "{}"));
            calling(tool, arguments)
        }
    }
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    crate::tutorials::follow("notebooks-md/toolevals.md", &Project::new());
}
