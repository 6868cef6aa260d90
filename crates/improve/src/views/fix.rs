//! `improve fix`.

use serde::Serialize;
use trialgate_report::{Page, Tone, View};

use super::Hints;
use crate::{Fix, FixOutcome, Remedy};

/// `improve fix`.
#[derive(Debug, Serialize)]
pub struct FixView {
    fix: Fix,
    next: Vec<String>,
    #[serde(skip)]
    purposes: Vec<&'static str>,
}

impl FixView {
    /// What was done, and how to test a line that was added.
    pub fn new(fix: Fix, hints: &Hints) -> Self {
        let tests = hints.tests(&fix.issue.agent).into_iter();
        let (purposes, next) = tests.filter(|_| fix.outcome == FixOutcome::Added).unzip();
        Self { fix, next, purposes }
    }
}

impl View for FixView {
    fn lay_out(&self, page: &mut Page) {
        let Fix { issue, outcome, file, appended } = &self.fix;
        let file = file.clone().unwrap_or_default();
        let file = file.display();
        let (tone, label, text) = match outcome {
            FixOutcome::Added => (Tone::Good, "Added", format!("to {file}, and not committed:")),
            FixOutcome::WouldAdd => (Tone::Plain, "Would add", format!("to {file}:")),
            FixOutcome::AlreadyThere => {
                let advice = "If the agent ignores it, reword it or move it up.";
                (Tone::Doubtful, "Unchanged", format!("{file} has this line already. {advice}"))
            }
            FixOutcome::NoLine => (Tone::Plain, "No line to add", issue.title.clone()),
        };
        page.headline(tone, label, text);
        match &issue.remedy {
            Remedy::Line(line) if appended.is_empty() => page.text(line),
            Remedy::Line(_) => page.text(appended.trim()),
            Remedy::Advice(advice) => {
                page.field("evidence", &issue.example.evidence);
                page.field("advice", advice);
            }
        }
        self.purposes
            .iter()
            .zip(&self.next)
            .for_each(|(purpose, command)| page.field(purpose, command));
    }
}
