//! Tasks, faults, resume, secrets and shards.

mod crashes;
mod limits;
mod outages;
mod regrade;
mod resume;
mod secrets;
mod shards;
mod specs;
mod subsets;
mod tasks;

use std::process::Child;

use serde_json::Value;

use crate::support::server::{Reply, Server};
use crate::support::{Project, Ran};

/// What a [`Reply::chat`] costs in a [`model_project`]: 10 tokens at $1,000 a million, 5 at $3,000.
const CALL_USD: f64 = 0.025;

/// `count` cases, and a `spec.toml` that grades `task`, the body of its table, by exact match.
fn project(count: usize, task: &str) -> Project {
    let project = Project::new();
    let spec = format!("dataset = 'cases.jsonl'\n[[graders]]\nkind = 'exact'\n[task]\n{task}\n");
    project.cases(count).write("spec.toml", spec);
    project
}

/// The task is `task.sh`, which finds its case in `$input`, and logs that to `calls`.
fn script_project(count: usize, script: &str) -> Project {
    let project = project(count, "kind = 'command'\ncommand = 'sh'\nargs = ['task.sh']");
    project.write("task.sh", format!("read -r input\necho $input >> calls\n{script}\n"));
    project
}

fn http_project(count: usize, server: &Server, fields: &str) -> Project {
    project(count, &format!("kind = 'http'\nurl = '{}/answer'\n{fields}", server.url))
}

fn model_task(server: &Server) -> String {
    format!("kind = 'model'\nprovider = 'openai'\nmodel = 'mock'\nbase_url = '{}/v1'", server.url)
}

fn model_project(count: usize, server: &Server) -> Project {
    project(count, &format!("{}\n[prices.mock]\ninput = 1000\noutput = 3000", model_task(server)))
}

/// A model that is always right.
fn echoing_model() -> Server {
    Server::start(|request| Reply::chat(request.prompt()))
}

/// The cases that a [`script_project`] has been called on since this was last asked.
fn take_calls(project: &Project) -> Vec<String> {
    let mut calls: Vec<_> = project.read("calls").lines().map(String::from).collect();
    project.write("calls", "");
    calls.sort();
    calls
}

/// The exported trials of `results`.
fn rows(project: &Project, results: &str) -> Vec<Value> {
    project.run(&format!("exp export {results} -o rows.jsonl")).exits(0);
    project.read("rows.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column<'a>(rows: &'a [Value], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str().unwrap_or_default()).collect()
}

/// The first experiment in what a run printed.
fn first(run: &Value) -> &Value {
    &run["experiments"][0]
}

fn summary(run: &Value) -> &Value {
    &first(run)["summary"]
}

fn id(run: &Value) -> &str {
    first(run)["run_id"].as_str().unwrap()
}

fn ended(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// A zombie, which nobody in a container may ever reap, has ended too.
pub fn has_ended(pid: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    let probe =
        || std::process::Command::new("sh").args(["-c", &format!("kill -0 {pid}")]).output();
    stat.is_ok_and(|stat| stat.contains(") Z ")) || !probe().unwrap().status.success()
}
