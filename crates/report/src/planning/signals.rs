//! The table of signals, under the references to read them against.

use trialgate_experiments::analysis::planning::Signals;

use super::{decimals, list_caveats};
use crate::numbers::{bounds, level, p_value};
use crate::{Page, Table};

/// Adds the table of signals to `page`.
pub fn lay_out_signals(signals: &Signals, page: &mut Page) {
    page.text("Signals: how often a failed trial scores higher than a passed one (0.50 is chance)");
    let interval = format!(">{} interval", level(signals.level));
    let mut table = Table::new(&[
        "",
        ">pooled",
        &format!(">same {}", signals.unit),
        ">and arm",
        &interval,
        ">pairs",
        &format!(">{}s", signals.unit),
        ">Holm p",
        "verdict",
    ]);
    for row in signals.references.iter().chain(&signals.signals) {
        let within = row.within_task_arm.as_ref();
        let interval = within.filter(|within| within.interval.is_some());
        table.row([
            row.name.clone(),
            decimals(row.pooled, 2),
            decimals(row.within_task, 2),
            decimals(within.map(|within| within.value), 2),
            interval.map(|it| bounds(it, |bound| format!("{bound:.2}"))).unwrap_or_default(),
            row.pairs.to_string(),
            row.tasks.to_string(),
            p_value(row.p_holm),
            row.verdict.map_or("(reference)", |verdict| verdict.as_str()).into(),
        ]);
    }
    page.table(table);
    list_caveats(&signals.caveats, page);
}
