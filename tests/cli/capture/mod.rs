//! `ingest`, `sessions`, `show` and `purge`, on transcripts that are written here.

mod ingest;
mod privacy;
mod purge;
mod queries;

use serde_json::{Value, json};
use trialgate::datasets::table::{Reader, Wanted};

use crate::support::Project;

/// A Claude Code transcript. Each line is a minute after the last.
#[derive(Clone)]
pub struct Transcript {
    id: String,
    day: &'static str,
    model: &'static str,
    pub cwd: String,
    pub lines: Vec<Value>,
}

impl Transcript {
    pub fn new(id: &str) -> Self {
        let (day, model) = ("2026-03-10", "claude-sonnet-4-5");
        Self { id: id.into(), day, model, cwd: "/no/such/shop".into(), lines: Vec::new() }
    }

    fn line(mut self, kind: &str, message: Value) -> Self {
        let nth = self.lines.len();
        self.lines.push(json!({
            "type": kind, "sessionId": self.id, "uuid": format!("{}-{nth}", self.id),
            "timestamp": format!("{}T{:02}:{:02}:00Z", self.day, 2 + nth / 60, nth % 60),
            "cwd": self.cwd, "gitBranch": "main", "entrypoint": "cli", "message": message,
        }));
        self
    }

    pub fn prompt(self, text: &str) -> Self {
        self.line("user", json!({ "role": "user", "content": text }))
    }

    /// One model call, of 1,000 tokens in and 100 out.
    fn call(self, block: Value) -> Self {
        let message = json!({
            "id": format!("msg_0123456789_{}_{}", self.id, self.lines.len()), "model": self.model,
            "content": [block], "usage": { "input_tokens": 1000, "output_tokens": 100 },
        });
        self.line("assistant", message)
    }

    pub fn reply(self, text: &str) -> Self {
        self.call(json!({ "type": "text", "text": text }))
    }

    pub fn tool(self, name: &str, input: Value, output: &str, ok: bool) -> Self {
        let id = format!("call-{}", self.lines.len());
        let result =
            json!({ "type": "tool_result", "tool_use_id": id, "content": output, "is_error": !ok });
        self.call(json!({ "type": "tool_use", "id": id, "name": name, "input": input }))
            .line("user", json!({ "role": "user", "content": [result] }))
    }

    pub fn shell(self, command: &str, output: &str, ok: bool) -> Self {
        self.tool("Bash", json!({ "command": command }), output, ok)
    }

    fn path(&self) -> String {
        format!(".claude/projects/shop/{}.jsonl", self.id)
    }

    pub fn save(&self, project: &Project) {
        project.lines(&self.path(), &self.lines);
    }
}

/// The ids that `sessions` lists.
#[track_caller]
fn ids(project: &Project, flags: &str) -> Vec<String> {
    let found = project.json(&format!("sessions {flags}"), 0);
    let sessions = found["sessions"].as_array().unwrap().iter();
    sessions.map(|session| session["id"].as_str().unwrap().into()).collect()
}

/// The bytes of every stored file, and every cell of those that are Parquet.
pub fn everything_stored(project: &Project) -> String {
    let mut all = String::new();
    for (path, bytes) in project.store() {
        all += &String::from_utf8_lossy(&bytes);
        if path.extension().is_some_and(|extension| extension == "parquet") {
            let table =
                Reader::new(&project.path(".trialgate").join(path), Wanted::ALL).read().unwrap();
            for column in &table.columns {
                all.extend((0..table.len()).filter_map(|row| column.get(row).text()));
            }
        }
    }
    all
}
