//! What `eval init` prints.

use std::path::Path;

use serde::Serialize;
use trialgate_capture::views::short_id;
use trialgate_records::{counted, quoted};
use trialgate_report::{Page, Table, Tone, View};

use super::{Content, workflow};
use crate::suite::paths::{CASES_FILE, shown};
use crate::suite::{SuiteType, one_line};
use crate::task::TaskStatus;
use crate::trigger::TRIGGERS_FILE;

/// The result of `eval init`.
#[derive(Debug, Serialize)]
pub struct InitView {
    name: String,
    path: String,
    unit: &'static str,
    #[serde(flatten)]
    content: Content,
    files: Vec<String>,
    workflow: Option<String>,
    next: Vec<String>,
}

impl InitView {
    pub(super) fn new(name: String, place: &Path, files: &[String], content: Content) -> Self {
        let in_suite = |file: &str| shown(&place.join(file));
        let workflow = files.iter().find(|file| *file == workflow::FILE).map(|file| in_suite(file));
        let drafted = if content.kind == SuiteType::Cases { CASES_FILE } else { TRIGGERS_FILE };
        let has_unvalidated = content.tasks.iter().any(|task| task.status != TaskStatus::Validated);
        let workflows = place.ancestors().nth(2).unwrap_or(place).join(".github/workflows");
        let copy = |file: &String| {
            let copy = shown(&workflows.join(format!("eval-{name}.yml")));
            format!("for CI, copy {file} to {copy}")
        };
        let next = [
            content.todo.map(|file| format!("replace the TODOs in {}", in_suite(file))),
            (content.drafts > 0).then(|| format!("check the drafts in {}", in_suite(drafted))),
            has_unvalidated.then(|| {
                format!("give each task that lacks one a reference.patch (`--validate` tries the session's diff), then: trialgate eval import {} && trialgate eval validate --tag suite:{name}", quoted(&in_suite("tasks")))
            }),
            Some(format!("trialgate eval run {name}")),
            workflow.as_ref().map(copy),
        ];
        Self {
            path: shown(place),
            unit: content.kind.unit(),
            files: files.iter().map(|file| in_suite(file)).collect(),
            next: next.into_iter().flatten().collect(),
            name,
            content,
            workflow,
        }
    }
}

impl View for InitView {
    fn lay_out(&self, page: &mut Page) {
        let Content { purpose, count, drafts, grader, columns, tasks, left_out, notes, .. } =
            &self.content;
        let size =
            if *count == 0 { format!("no {} yet", self.unit) } else { counted(*count, self.unit) };
        page.headline(
            Tone::Plain,
            "Wrote",
            format!("{}, a {purpose} suite with {size}", self.path),
        );
        if let Some(columns) = columns {
            page.field("input", columns.input.join(", "));
            page.field("answer", columns.expected.clone().unwrap_or_default());
        }
        page.field("grader", grader.clone().unwrap_or_default());
        if *drafts > 0 {
            page.field("drafts", format!("{drafts}, written by a model"));
        }
        if *left_out > 0 {
            page.field("left out", counted(*left_out, "session"));
        }
        let mut table = Table::new(&["task", "status", "its diff is", "verifier", "session"]);
        for made in tasks {
            let verifier = one_line(&made.verifier, 40);
            table.row([
                made.id.clone(),
                made.status.to_string(),
                made.diff.replace('_', " "),
                verifier,
                short_id(&made.session),
            ]);
        }
        page.table(table);
        tasks.iter().for_each(|made| page.list(&made.id, made.notes.clone()));
        page.list("Notes", notes.iter().cloned());
        page.list("Next", self.next.iter().cloned());
    }
}
