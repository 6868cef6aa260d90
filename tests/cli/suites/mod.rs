//! `eval init`, `eval run` and `eval trigger`.

mod cases;
mod drafts;
mod init;
mod sessions;
mod tasks;
mod triggers;

use serde_json::{Value, json};

use crate::support::Project;
use crate::support::server::Server;

/// A project whose agent is `agent.sh`, with the skills `pdf` and `sheets`.
fn with_skills() -> Project {
    let project = Project::new();
    project.write("agent.sh", include_str!("agent.sh"));
    project.write("harness.toml", "command = 'sh agent.sh'");
    for (name, words) in [("pdf", "pdf scan"), ("sheets", "xlsx")] {
        project.write(&format!(".claude/skills/{name}/SKILL.md"), skill(name, words));
    }
    project
}

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nDo it well.\n")
}

fn toml_of(project: &Project, file: &str) -> Value {
    toml::from_str(&project.read(file)).unwrap()
}

/// A quoted spec of the model that `server` plays.
fn model(server: &Server) -> String {
    format!("'{}'", json!({ "provider": "openai", "model": "scripted", "base_url": server.url }))
}

/// The value of `key` in each item of `list`.
fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
