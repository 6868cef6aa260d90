//! Does a session's edits again, in memory. No command is run.

mod patch;
mod place;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub(crate) use place::Place;

use crate::flags::files;
use crate::shell::Stage;
use crate::{FileChange, FileOp, Session, Step};

/// A repository's files, as the steps so far have left them. Paths start from its top.
pub struct Replay<'a> {
    /// The text of each file that was touched; `None` if it is gone.
    pub files: BTreeMap<String, Option<String>>,
    /// The files with a change that the record is not enough to do again.
    pub unknown: BTreeSet<String>,
    original: &'a dyn Fn(&str) -> Option<String>,
    place: Place,
}

impl<'a> Replay<'a> {
    /// Starts where `session` did. `original` gives a file's text at that time, if it had one.
    pub fn new(session: &Session, original: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            files: BTreeMap::new(),
            unknown: BTreeSet::new(),
            original,
            place: Place::of(session),
        }
    }

    /// Does what `step` did to files.
    pub fn apply(&mut self, step: &Step) {
        self.place.begin(step);
        let (input, line) = (&step.call.input, step.call.command());
        let patch = input["input"].as_str().or(input["patch"].as_str()).or(line.as_deref());
        match (step.call.tool.as_str(), step.call.path()) {
            _ if step.edits.is_empty() => step.stages.iter().for_each(|it| self.place.follow(it)),
            ("Write", Some(path)) => self.set(path, input["content"].as_str().map(Into::into)),
            ("Edit", Some(path)) => self.replace(path, input),
            ("MultiEdit", Some(path)) => {
                let edits = input["edits"].as_array().into_iter().flatten();
                edits.for_each(|edit| self.replace(path, edit));
            }
            _ => match patch.filter(|patch| patch.contains("*** Begin Patch")) {
                Some(patch) => self.patch(patch, &step.stages),
                None => self.run(step),
            },
        }
    }

    fn text(&self, path: &str) -> Option<String> {
        let path = self.place.within(path)?;
        self.files.get(&path).cloned().unwrap_or_else(|| (self.original)(&path))
    }

    /// Gives a file a text that does not depend on what it had.
    fn set(&mut self, path: &str, text: Option<String>) {
        self.place.within(path).iter().for_each(|path| _ = self.unknown.remove(path));
        self.put(path, text);
    }

    fn put(&mut self, path: &str, text: Option<String>) {
        let is_cut =
            |text: &String| text.contains(" bytes left out]\n") || text.contains("[redacted:");
        if text.as_ref().is_some_and(is_cut) && !self.text(path).as_ref().is_some_and(is_cut) {
            self.unknown.extend(self.place.within(path));
        }
        self.files.extend(self.place.within(path).filter(|it| !it.is_empty()).map(|it| (it, text)));
    }

    /// `change` gives the new text, if it can.
    fn change(&mut self, path: &str, change: impl FnOnce(&str) -> Option<String>) {
        match change(&self.text(path).unwrap_or_default()) {
            Some(text) => self.put(path, Some(text)),
            None => self.unknown.extend(self.place.within(path)),
        }
    }

    fn replace(&mut self, path: &str, edit: &Value) {
        self.change(path, |text| {
            let [old, new] = ["old_string", "new_string"].map(|key| {
                let part = edit[key].as_str().unwrap_or_default();
                let needs_returns = text.contains("\r\n") && !part.contains('\r');
                if needs_returns { part.replace('\n', "\r\n") } else { part.into() }
            });
            let count = if edit["replace_all"] == true { usize::MAX } else { 1 };
            (text.contains(&old) && old.is_empty() == text.is_empty())
                .then(|| text.replacen(&old, &new, count))
        });
    }

    fn patch(&mut self, patch: &str, stages: &[Stage]) {
        stages.iter().for_each(|stage| self.place.follow(stage));
        for section in patch::sections(patch) {
            match section.verb {
                "Delete" => self.set(section.path, None),
                "Add" => self.set(section.path, section.apply("")),
                _ => self.change(section.path, |text| section.apply(text)),
            }
            section.moved_to.iter().for_each(|to| self.rename(section.path, to));
        }
    }

    fn rename(&mut self, from: &str, to: &str) {
        match self.text(from) {
            Some(text) => {
                self.put(to, Some(text));
                self.put(from, None);
            }
            None => self.unknown.extend(self.place.within(to)),
        }
    }

    fn run(&mut self, step: &Step) {
        let mut named = BTreeSet::new();
        for stage in &step.stages {
            self.place.follow(stage);
            let edits = stage.edits();
            named.extend(edits.iter().filter_map(|edit| self.place.within(&edit.path)));
            match (stage.git_verb().unwrap_or(stage.program()), &edits[..]) {
                ("mv", [from, to]) if !to.path.ends_with('/') => self.rename(&from.path, &to.path),
                ("mv", _) => {
                    self.unknown.extend(edits.iter().flat_map(|it| self.place.within(&it.path)))
                }
                _ => edits.iter().for_each(|edit| self.run_edit(stage, edit)),
            }
        }
        // What the agent's program saw change, though no word of the command names it.
        for edit in &step.edits {
            let is_recorded = !edit.call_id.is_empty();
            if is_recorded && self.place.within(&edit.path).is_some_and(|it| !named.contains(&it)) {
                match edit.op {
                    FileOp::Delete => self.set(&edit.path, None),
                    _ => self.unknown.extend(self.place.within(&edit.path)),
                }
            }
        }
    }

    fn run_edit(&mut self, stage: &Stage, edit: &FileChange) {
        let path = edit.path.as_str();
        let is_literal =
            |text: &str| !text.contains(['$', '`', '\\', '%']) && !text.starts_with('-');
        let args = stage.args().join(" ");
        let written = match stage.program() {
            "cat" | "tee" if !stage.heredoc.is_empty() => Some(stage.heredoc.clone()),
            "echo" if is_literal(&args) => Some(format!("{args}\n")),
            _ => None,
        };
        match (edit.op, written) {
            (FileOp::Create, Some(text)) => self.set(path, Some(text)),
            (FileOp::Edit, Some(more)) => self.change(path, |text| Some(format!("{text}{more}"))),
            (FileOp::Delete, _) if self.text(path).is_some() => self.set(path, None),
            (FileOp::Delete, _) if !stage.has_short('r') && !path.contains('*') => {}
            (FileOp::Edit, _) if stage.git_verb().is_some() => {
                let original = self.place.within(path).and_then(|path| (self.original)(&path));
                self.set(path, original);
            }
            // A program's log, or a folder that a build makes.
            _ if self.place.within(path).is_none_or(|it| !files::is_code(&it))
                && self.text(path).is_none() => {}
            _ => self.change(path, |text| substituted(stage, edit, text)),
        }
    }
}

/// The result of a `sed` script that replaces one literal text, which occurs once.
fn substituted(stage: &Stage, edit: &FileChange, text: &str) -> Option<String> {
    let script = stage.operands().next().filter(|_| stage.program() == "sed")?;
    let is_plain = script.starts_with('s') && !script.contains(['\\', '&', '[', '^', '$', ';']);
    let is_literal = !edit.removed.contains(['*', '\n']) && !stage.has_short('E');
    (is_plain && is_literal && !edit.removed.is_empty() && text.matches(&edit.removed).count() == 1)
        .then(|| text.replace(&edit.removed, &edit.added))
}
