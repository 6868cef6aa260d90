//! `toolevals run`.

use serde::Serialize;
use trialgate_datasets::Store;
use trialgate_records::{CaseKind, Result};
use trialgate_report::numbers::{bounds, level, percent};
use trialgate_report::{Page, RunView, Table, View};

use super::number;
use crate::{ArmSummary, BudgetLimit, TrialMetric};

/// The result of `toolevals run`.
#[derive(Debug, Serialize)]
pub struct ToolRunView {
    /// What any run shows.
    #[serde(flatten)]
    pub run: RunView,
    /// Each arm's rates and metrics.
    pub arms: Vec<ArmSummary>,
}

impl ToolRunView {
    /// Adds the tool's metrics to the view of a `run`.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn new(mut run: RunView, store: &Store) -> Result<Self> {
        let arms = run.experiments.iter().map(|arm| ArmSummary::of(arm, store, &mut |_| {}));
        let arms = arms.collect::<Result<Vec<_>>>()?;
        run.notes.extend(arms.iter().flat_map(ArmSummary::warnings));
        // `toolevals compare` tests cost and time, beside the other metrics.
        run.comparisons.iter_mut().for_each(|it| it.others.retain(|row| row.metric.is_rate));
        Ok(Self { run, arms })
    }

    fn table(&self) -> Table {
        let is_one_driver =
            self.arms.iter().all(|arm| arm.label.driver == self.arms[0].label.driver);
        let title = |arm: &ArmSummary| {
            if is_one_driver { arm.label.variant.clone() } else { arm.name.clone() }
        };
        let mut table = Table::new(&[""]);
        table.columns.extend(self.arms.iter().map(|arm| (title(arm), true)));
        let mut row = |name: &str, cell: &dyn Fn(&ArmSummary) -> Option<String>| {
            if self.arms.iter().any(|arm| cell(arm).is_some()) {
                let cells = self.arms.iter().map(|arm| cell(arm).unwrap_or("-".into()));
                table.row([name.to_owned()].into_iter().chain(cells));
            }
        };
        // With no comparison, each arm's own summary has these.
        if !self.run.comparisons.is_empty() {
            row("pass rate", &|arm| Some(percent(arm.rate.as_ref()?.value)));
            let interval = format!("{} interval", level(self.run.level));
            row(&interval, &|arm| Some(bounds(arm.rate.as_ref()?, percent)));
            let all_cases =
                self.arms[0].pass_k.iter().filter(|it| it.cases == self.arms[0].pass_k[0].cases);
            if let Some(k @ 2..) = all_cases.map(|it| it.k).max() {
                let at_k = |arm: &ArmSummary| arm.pass_k.iter().find(|it| it.k == k).cloned();
                row(&format!("pass@{k}"), &|arm| Some(percent(at_k(arm)?.pass_at_k)));
                row(&format!("pass^{k}"), &|arm| Some(percent(at_k(arm)?.pass_hat_k)));
            }
            for kind in CaseKind::ALL {
                row(&format!("{kind} tasks"), &|arm| Some(percent(arm.kinds.get(kind)?.value)));
            }
        }
        let counted = |count: usize| (count > 0).then(|| count.to_string());
        row("never ran", &|arm| counted(arm.never_ran));
        row("schema rejected", &|arm| counted(arm.schema_rejected));
        for limit in BudgetLimit::ALL {
            row(&format!("over {limit}"), &|arm| counted(*arm.budget_exceeded.get(limit)?));
        }
        for metric in TrialMetric::ALL {
            row(metric.as_str(), &|arm| arm.metrics.get(metric).copied().map(number));
        }
        row("surface_bytes", &|arm| Some(arm.surface?.surface_bytes.to_string()));
        row("description_bytes", &|arm| Some(arm.surface?.description_bytes.to_string()));
        table
    }
}

impl View for ToolRunView {
    fn lay_out(&self, page: &mut Page) {
        self.run.lay_out(page);
        page.table(self.table());
        for arm in &self.arms {
            let kept =
                arm.sandboxes.iter().map(|(trial, path)| format!("{trial}: {}", path.display()));
            page.list(&format!("Sandboxes of {}", arm.name), kept);
        }
        if let [first, _, ..] = &self.run.experiments[..] {
            let id = &first.experiment.run_id;
            page.text(format!("Metrics are means. To test them: trialgate toolevals compare {id}"));
        }
    }
}
