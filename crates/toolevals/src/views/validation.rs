//! `toolevals validate`.

use std::collections::BTreeSet;

use serde::Serialize;
use trialgate_records::counted;
use trialgate_report::{Page, Tone, View};

use crate::ValidationStep;

/// The result of `toolevals validate`.
#[derive(Debug, Serialize)]
pub struct ValidationView {
    /// Whether no step went the wrong way.
    pub valid: bool,
    /// How many tasks were tested.
    pub tasks: usize,
    /// Everything that was tested.
    pub steps: Vec<ValidationStep>,
}

fn tasks<'a>(steps: impl Iterator<Item = &'a ValidationStep>) -> usize {
    steps.map(|step| (&step.target, &step.task)).collect::<BTreeSet<_>>().len()
}

impl ValidationView {
    /// The view of `steps`.
    pub fn new(steps: Vec<ValidationStep>) -> Self {
        let valid = steps.iter().all(|step| step.holds != Some(false));
        Self { valid, tasks: tasks(steps.iter()), steps }
    }
}

impl View for ValidationView {
    fn lay_out(&self, page: &mut Page) {
        let with = |holds| self.steps.iter().filter(move |step| step.holds == holds);
        let all = counted(self.tasks, "task");
        if self.valid {
            let held = counted(with(Some(true)).count(), "step");
            page.headline(Tone::Good, "VALID", format!("{all}; {held} held"));
        } else {
            page.headline(Tone::Bad, "INVALID", format!("{} of {all}", tasks(with(Some(false)))));
        }
        let line = |step: &ValidationStep| {
            let kind = step.kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
            format!("{}/{}{kind}: {}", step.target, step.task, step.message)
        };
        let mut said = BTreeSet::new();
        page.list("Faults", with(Some(false)).map(line).filter(|line| said.insert(line.clone())));
        page.list("Skipped", with(None).map(line));
        let mut shown = BTreeSet::new();
        for step in with(Some(false)).filter(|step| !step.output.is_empty()) {
            if shown.insert((step.step, step.kind)) {
                let title = format!("Last output of {}/{} ({})", step.target, step.task, step.step);
                page.list(&title, step.output.iter().cloned());
            }
        }
    }
}
