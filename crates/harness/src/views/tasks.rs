//! Stored tasks.

use serde::Serialize;
use trialgate_records::{counted, shorten, some_of};
use trialgate_report::{Page, Table, Tone, View};

use crate::task::{Change, TaskEntry, TaskStatus};

/// One task of an import.
#[derive(Debug, Serialize)]
pub struct ImportedTask {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its status now.
    pub status: TaskStatus,
    /// What the import did.
    pub change: Change,
    /// What looks like a mistake in it.
    pub warnings: Vec<String>,
}

/// `eval import`.
#[derive(Debug, Serialize)]
pub struct ImportedTasksView {
    /// Each task.
    pub tasks: Vec<ImportedTask>,
}

impl View for ImportedTasksView {
    fn lay_out(&self, page: &mut Page) {
        let mut table = Table::new(&["task", "import", "status"]);
        for task in &self.tasks {
            table.row([task.id.clone(), task.change.to_string(), task.status.to_string()]);
        }
        page.table(table);
        let warnings = self
            .tasks
            .iter()
            .flat_map(|task| task.warnings.iter().map(|warning| format!("{}: {warning}", task.id)));
        page.list("Warnings", warnings);
        let drafts = self.tasks.iter().filter(|task| task.status == TaskStatus::Draft);
        match &drafts.map(|task| &*task.id).collect::<Vec<_>>()[..] {
            [] => {}
            ids @ ([_] | [_, _] | [_, _, _]) => {
                page.field("next", format!("trialgate eval validate {}", ids.join(" ")))
            }
            _ => page.field("next", "trialgate eval validate --drafts"),
        }
    }
}

/// `eval list`.
#[derive(Debug, Serialize)]
pub struct TaskListView {
    /// Each task.
    pub tasks: Vec<TaskEntry>,
}

impl View for TaskListView {
    fn lay_out(&self, page: &mut Page) {
        if self.tasks.is_empty() {
            page.text("No such task is stored. Load tasks with `trialgate eval import DIR`.");
        }
        let mut table = Table::new(&[
            "task",
            "status",
            "kind",
            "tags",
            "reference",
            ">near misses",
            "verifier",
        ]);
        for task in &self.tasks {
            table.row([
                task.id.clone(),
                task.status.to_string(),
                task.kind.map(|kind| kind.to_string()).unwrap_or_default(),
                task.tags.join(", "),
                if task.has_reference { "yes" } else { "no" }.into(),
                task.near_misses.to_string(),
                shorten(&task.verifier.replace('\n', " "), 40).into(),
            ]);
        }
        page.table(table);
    }
}

/// `eval export`.
#[derive(Debug, Serialize)]
pub struct ExportedTaskView {
    /// The task's id.
    pub task: String,
    /// Where it went.
    pub folder: String,
    /// How many files it has.
    pub files: usize,
    /// The files there that are not the task's.
    pub left: Vec<String>,
}

impl View for ExportedTaskView {
    fn lay_out(&self, page: &mut Page) {
        page.headline(
            Tone::Plain,
            &self.task,
            format!("wrote {} to {}", counted(self.files, "file"), self.folder),
        );
        if !self.left.is_empty() {
            page.field("note", format!("not the task's, and left there: {}", some_of(&self.left)));
        }
    }
}
