//! `toolevals compare`.

use serde::Serialize;
use trialgate_experiments::analysis::{MedianRow, Verdict};
use trialgate_report::numbers::{bounds, level, p_value, percent};
use trialgate_report::{Block, ComparisonView, Page, Table, Tone, View};

use super::number;
use crate::{Regression, Surface, ToolComparison};

/// The result of `toolevals compare`.
#[derive(Debug, Serialize)]
pub struct ToolComparisonView {
    /// The comparison.
    pub comparison: ToolComparison,
}

impl View for ToolComparisonView {
    fn lay_out(&self, page: &mut Page) {
        let ToolComparison { success, arms, broken, regressions, notes, .. } = &self.comparison;
        let mut shared = Page::of(&ComparisonView { comparison: success.clone() }).blocks;
        let first_table = shared.iter().position(|block| matches!(block, Block::Table(_)));
        let rest = shared.split_off(first_table.map_or(0, |at| at + 1));
        if let Some(Block::Headlines(verdict)) = shared.first_mut() {
            verdict.extend(broken.iter().map(|what| (Tone::Bad, "BUT".into(), what.clone())));
        }
        page.blocks.extend(shared);
        page.table(self.metrics());
        page.list("Regressions", regressions.iter().map(regression));
        page.list("Notes", notes.iter().cloned());
        if arms.iter().any(|arm| arm.never_ran > 0) {
            let [a, b] = arms.each_ref().map(|arm| arm.never_ran);
            page.field("never ran", format!("{a} in A and {b} in B, left out of rates and pairs"));
        }
        page.blocks.extend(rest);
    }
}

fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(value + 0.0))
}

impl ToolComparisonView {
    fn metrics(&self) -> Table {
        let ToolComparison { success, arms, metrics, .. } = &self.comparison;
        let interval = format!(">{} interval", level(success.level));
        let mut table =
            Table::new(&["task medians", ">A", ">B", ">B - A", &interval, ">Holm p", ""]);
        for MedianRow { metric, a, b, delta, p_holm, verdict } in metrics {
            let verdict = if *verdict == Verdict::Inconclusive { "" } else { verdict.as_str() };
            let cells = [metric.name.clone(), number(*a), number(*b), signed(delta.value)];
            let tested = [bounds(delta, signed), p_value(Some(*p_holm)), verdict.into()];
            table.row(cells.into_iter().chain(tested));
        }
        if let Some((a, b)) = arms[0].surface.zip(arms[1].surface) {
            let sizes = |it: Surface| [it.surface_bytes as f64, it.description_bytes as f64];
            for (at, name) in ["surface_bytes", "description_bytes"].into_iter().enumerate() {
                let (a, b) = (sizes(a)[at], sizes(b)[at]);
                let cells = [name.into(), number(a), number(b), signed(b - a)];
                table.row(cells.into_iter().chain([const { String::new() }; 3]));
            }
        }
        table
    }
}

fn regression(Regression { task, metric, a, b, sessions, divergence }: &Regression) -> String {
    let show = if metric == "pass" { percent } else { number };
    let parting = divergence.as_ref().map(|parting| {
        let [a, b] = [&parting.a, &parting.b].map(|call| call.as_deref().unwrap_or("none"));
        format!(" Call {} is {a} in A, and {b} in B.", parting.call)
    });
    let [of_a, of_b] = sessions.each_ref().map(|it| format!("trial {} of `{}`", it.trial, it.show));
    let parting = parting.unwrap_or_default();
    format!(
        "{task}: {metric} went from {} to {}.{parting} See {of_a}, and {of_b}",
        show(*a),
        show(*b)
    )
}
