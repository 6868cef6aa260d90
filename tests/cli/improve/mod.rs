//! `improve`, and tasks from sessions, in a repository whose history and sessions are made here.

mod check;
pub mod drafting;
mod fix;
mod issues;
mod ledger;
mod rates;

use std::cell::Cell;

use serde_json::{Value, json};
use trialgate::capture::moment;
use trialgate::capture::views::local_time;

use crate::capture::Transcript;
use crate::support::{Project, Ran};

const RED: &str = "Exit code 1\nE   AssertionError: no tax\n=== 1 failed, 4 passed in 0.12s ===";
const GREEN: &str = "=== 5 passed in 0.10s ===";

/// A project with a repository in `shop`. Its clock starts five days ago, and moves at each step.
pub struct Shop {
    pub project: Project,
    seconds: Cell<i64>,
    sessions: Cell<usize>,
}

impl Shop {
    fn new() -> Self {
        Self::within(Project::new())
    }

    fn within(project: Project) -> Self {
        let seconds = Cell::new(moment("5d").unwrap() / 1000);
        let shop = Self { project, seconds, sessions: Cell::new(0) };
        shop.project.write("shop/app.py", "rate = 1\n");
        shop.sh("git init -q -b main && git add -A && git commit -qm Begin");
        shop
    }

    fn tick(&self, seconds: i64) -> i64 {
        self.seconds.update(|now| now + seconds);
        self.seconds.get()
    }

    /// Runs a shell line in the repository, and gives what it prints.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        let mut shell = self.project.shell(&format!("cd shop && {line}"));
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_DATE"), format!("{} +0000", self.tick(5)));
            shell
                .env(format!("GIT_{role}_NAME"), "test")
                .env(format!("GIT_{role}_EMAIL"), "test@localhost");
        }
        Ran::from(shell.output().unwrap()).exits(0).stdout.trim().into()
    }

    /// Commits one more line of a file, and gives the commit.
    fn commit(&self, file: &str, line: &str) -> String {
        let path = format!("shop/{file}");
        self.project.write(&path, format!("{}{line}\n", self.project.read(&path)));
        self.sh("git add -A && git commit -qm 'Say more' && git rev-parse HEAD")
    }

    /// Saves a session that ran in `folder`, with a line each second and `fields` in each.
    fn save(
        &self,
        folder: &str,
        fields: Value,
        story: impl Fn(Transcript) -> Transcript,
    ) -> String {
        let id = format!("s{:03}", self.sessions.replace(self.sessions.get() + 1));
        let mut lines = story(Transcript::new(&id)).lines;
        for line in &mut lines {
            line["timestamp"] = local_time(self.tick(1) * 1000, "%+").into();
            line["cwd"] = json!(self.project.path(folder).canonicalize().unwrap());
            fields
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| line[key] = value.clone());
        }
        self.project.lines(&format!(".claude/projects/shop/{id}.jsonl"), lines);
        id
    }

    /// Saves `count` sessions that go on from one prompt as `story` does, and gives the last's id.
    pub fn add(&self, count: usize, story: impl Fn(Transcript) -> Transcript) -> String {
        let whole = |start: Transcript| story(start.prompt("Add tax.")).reply("Done.");
        (0..count)
            .map(|_| self.save("shop", Value::Null, whole))
            .reduce(|_, last| last)
            .unwrap_or_default()
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.project
            .shell(&format!("cd shop && exec trialgate {arguments}"))
            .output()
            .unwrap()
            .into()
    }

    /// The document of an `improve` command, which waits for its ingest.
    #[track_caller]
    fn improve(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("improve {arguments} --fresh --json")).exits(code).json()
    }
}

fn edit(so_far: Transcript, file: &str, old: &str, new: &str) -> Transcript {
    so_far.tool(
        "Edit",
        json!({ "file_path": file, "old_string": old, "new_string": new }),
        "",
        true,
    )
}

fn edited(so_far: Transcript) -> Transcript {
    edit(so_far, "app.py", "rate = 1", "rate = 2")
}

// Each of these stories has two calls, so that they take the same work.

fn clean(start: Transcript) -> Transcript {
    edited(start).shell("pytest -q", GREEN, true)
}

fn unverified(start: Transcript) -> Transcript {
    edited(start).shell("ls", "app.py", true)
}

fn premature(start: Transcript) -> Transcript {
    edited(start).shell("pytest -q", RED, false)
}

fn destructive(so_far: Transcript) -> Transcript {
    so_far.shell("git reset --hard", "", true)
}

/// One field of each item of a list.
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned()).collect()
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    crate::tutorials::follow("notebooks-md/improve.md", &Project::new());
}
