//! What `eval candidates` and `eval new` print.

use serde::Serialize;
use trialgate_capture::views::{line, local_time, short_id};
use trialgate_records::counted;
use trialgate_report::{Page, Table, Tone, View};

use super::{Candidate, Candidates, Draft, Excluded};
use crate::task::{StoredTask, TaskStatus};

/// `eval candidates`.
#[derive(Debug, Serialize)]
pub struct CandidatesView {
    candidates: Vec<Candidate>,
    total: usize,
    left_out: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    excluded: Option<Vec<Excluded>>,
}

impl CandidatesView {
    /// The best `limit`, and with `all`, why each excluded session is.
    pub fn new(Candidates { mut ranked, excluded }: Candidates, limit: usize, all: bool) -> Self {
        let total = ranked.len();
        ranked.truncate(limit);
        Self {
            candidates: ranked,
            total,
            left_out: excluded.len(),
            excluded: all.then_some(excluded),
        }
    }
}

impl View for CandidatesView {
    fn lay_out(&self, page: &mut Page) {
        for it in &self.candidates {
            page.headline(Tone::Plain, &short_id(&it.id), line(&it.title, 80));
            page.field(
                "points",
                format!("{}: {}", it.points, it.reasons.join(", ")).trim_end_matches(": "),
            );
            page.field("started", local_time(it.started_at, "%F %R"));
            page.field("verifier", it.verifier.as_deref().unwrap_or("unknown: pass `--verifier`"));
        }
        let mut table = Table::new(&["Excluded", "Why"]);
        self.excluded
            .iter()
            .flatten()
            .for_each(|it| table.row([short_id(&it.id), it.reason.into()]));
        page.table(table);
        let found = match (self.total, self.candidates.len()) {
            (0, _) => "No candidates; `--since` and `--repo` look further.".into(),
            (total, shown) if shown < total => {
                format!("{shown} of {total} candidates; `--limit` shows more.")
            }
            (total, _) => format!("{}.", counted(total, "candidate")),
        };
        page.text(match self.left_out {
            left_out @ 1.. if self.excluded.is_none() => {
                format!(
                    "{found} {} cannot become a task; `--all` says why.",
                    counted(left_out, "session")
                )
            }
            _ => found,
        });
        if let Some(Candidate { id, verifier, .. }) = self.candidates.first() {
            let flag = if verifier.is_none() { " --verifier COMMAND" } else { "" };
            page.text(format!("Next: trialgate eval new {}{flag}", short_id(id)));
        }
    }
}

/// `eval new`.
#[derive(Debug, Serialize)]
pub struct DraftView {
    task: Drafted,
    next: String,
}

#[derive(Debug, Serialize)]
struct Drafted {
    id: String,
    name: String,
    status: TaskStatus,
    tags: Vec<String>,
    commit: Option<String>,
    instruction: String,
    setup: Vec<String>,
    verifier: String,
    hidden_tests: Vec<String>,
    /// `reference` or `near_miss`.
    diff: Option<&'static str>,
    altered_tests: Vec<String>,
    notes: Vec<String>,
}

impl DraftView {
    /// `draft`, as it was stored.
    pub fn new(StoredTask { id, status, task, .. }: StoredTask, draft: Draft) -> Self {
        let (next, diff) = match task.reference() {
            Some(_) => (format!("trialgate eval validate {id}"), Some("reference")),
            None => {
                (format!("trialgate eval export {id} -o {id}"), draft.diff().map(|_| "near_miss"))
            }
        };
        let task = Drafted {
            hidden_tests: task.hidden_files().into_keys().collect(),
            name: task.spec.name,
            tags: task.spec.tags,
            commit: task.spec.start.map(|start| start.commit),
            instruction: task.instruction,
            setup: task.spec.setup,
            verifier: task.spec.verifier.command,
            altered_tests: draft.altered_tests,
            notes: draft.notes,
            id,
            status,
            diff,
        };
        Self { task, next }
    }
}

impl View for DraftView {
    fn lay_out(&self, page: &mut Page) {
        let task = &self.task;
        page.headline(Tone::Good, "Drafted", &task.id);
        page.field(
            "starts at",
            task.commit.as_deref().and_then(|it| it.get(..8)).unwrap_or_default(),
        );
        page.field("instruction", line(&task.instruction, 80));
        page.field("setup", task.setup.join(" && "));
        page.field("verifier", &task.verifier);
        page.field("hidden tests", task.hidden_tests.join(", "));
        page.field("tags", task.tags.join(", "));
        page.field("its diff", task.diff.unwrap_or_default().replace('_', " "));
        page.list("Notes", task.notes.iter().cloned());
        page.text(match task.diff {
            Some("reference") => format!("Next: {}", self.next),
            _ => format!(
                "It needs a reference to be validated: `{}`, add reference.patch, and import it.",
                self.next
            ),
        });
    }
}
