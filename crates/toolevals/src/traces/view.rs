//! What `toolevals traces` prints.

use serde::Serialize;
use trialgate_records::{counted, shorten, some_of};
use trialgate_report::numbers::percent;
use trialgate_report::{Page, Table, View};

use super::Counts;
use super::export::Exported;
use super::health::ToolHealth;

const ERROR_CHARS: usize = 100;

/// `toolevals traces`.
#[derive(Debug, Serialize)]
pub struct TracesView {
    pub(super) target: String,
    pub(super) sources: Vec<String>,
    pub(super) traces: Counts,
    pub(super) tools: Vec<ToolHealth>,
    pub(super) export: Option<Exported>,
}

impl View for TracesView {
    fn lay_out(&self, page: &mut Page) {
        let Counts { failed, passed, heldout, unknown } = self.traces;
        page.field("Target", &self.target);
        page.field("From", self.sources.join(", "));
        page.field("Traces", format!("{failed} failed, {passed} passed"));
        let left_out = [(heldout, "held out"), (unknown, "with no verdict")];
        let left_out = left_out.iter().filter(|(count, _)| *count > 0);
        let left_out = left_out.map(|(count, why)| format!("{} {why}", counted(*count, "trial")));
        page.field("Left out", left_out.collect::<Vec<_>>().join(", "));

        let (unused, used): (Vec<_>, Vec<_>) = self.tools.iter().partition(|it| it.never_called);
        let mut table = Table::new(&["Tool", ">Calls", ">Errors", ">Rate", ">Repeats", ">Retries"]);
        for health in &used {
            table.row([
                health.tool.clone(),
                health.calls.to_string(),
                health.errors.to_string(),
                health.error_rate.map(percent).unwrap_or_default(),
                health.repeated_identical_calls.to_string(),
                health.retried_after_error.to_string(),
            ]);
        }
        page.table(table);
        if used.is_empty() {
            page.text("No trace has a call of the target.");
        }
        page.list(
            "First errors",
            used.iter().filter_map(|health| {
                let line = health.sample_failures.first()?.error.lines().next()?;
                Some(format!("{}: {}", health.tool, shorten(line, ERROR_CHARS)))
            }),
        );
        page.field("Never called", Vec::from_iter(unused.iter().map(|it| &*it.tool)).join(", "));

        let Some(Exported { folder, failures, passes, skipped }) = &self.export else { return };
        page.field(
            "Exported",
            format!("{failures} failed and {passes} passed, to {}", folder.display()),
        );
        if !skipped.is_empty() {
            let count = counted(skipped.len(), "trace");
            page.field(
                "Skipped",
                format!("{count} with a secret: {}; see `trialgate purge`", some_of(skipped)),
            );
        }
    }
}
