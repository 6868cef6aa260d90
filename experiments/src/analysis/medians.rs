//! Several costs at once, each compared by its median within a case.

use serde::Serialize;
use trialgate_datasets::{Observations, Results};
use trialgate_records::Result;
use trialgate_stats::{Estimate, holm};

use super::paired::{Metric, Verdict};
use super::pairing::Pairing;
use super::totals::{Total, value};
use super::{Analysis, caveats, refused};

/// One cost on the cases that both sides have it for.
#[derive(Clone, Debug, Serialize)]
pub struct MedianRow {
    /// What it is.
    #[serde(flatten)]
    pub metric: Metric,
    /// The mean of A's medians.
    pub a: f64,
    /// The mean of B's medians.
    pub b: f64,
    /// B − A, with the p-value of the sign-flip test.
    pub delta: Estimate,
    /// That p-value, Holm-adjusted over the rows.
    pub p_holm: f64,
    /// What the data shows.
    pub verdict: Verdict,
}

/// Compares those of the metrics called `names` that both sides have. Less of each is better.
///
/// A case counts once, by the median of its trials, so one runaway trial decides nothing.
///
/// # Errors
///
/// If the runs share no case, or a value is too large to analyse.
pub fn compare_medians(
    runs: [&Results; 2],
    names: &[&str],
    analysis: &Analysis,
) -> Result<Vec<MedianRow>> {
    let (settings, pairing) = (analysis.settings, Pairing::new(runs, analysis.settings.level)?);
    let mut rows = Vec::new();
    for metric in names.iter().filter_map(|name| pairing.metric(name)) {
        let metric = Metric { is_rate: false, lower_is_better: true, ..metric };
        let [a, b] = pairing.observations().map(|run| medians(run, &metric.name));
        let shared =
            (0..a.len()).filter_map(|case| Some((case, [a[case], b[pairing.in_b(case)?]])));
        let paired = pairing.gather(&metric, shared);
        if !paired.is_empty() {
            let ([a, b], delta) = (paired.means(), paired.delta(settings)?);
            let (p_holm, verdict) = (delta.p_value.unwrap_or(1.0), Verdict::Inconclusive);
            rows.push(MedianRow { metric, a, b, delta, p_holm, verdict });
        }
    }
    let raw: Vec<_> = rows.iter().map(|row| row.p_holm).collect();
    let adjusted = if raw.is_empty() { raw } else { holm(&raw).map_err(refused)? };
    let can_conclude = caveats::blocker(runs).is_none();
    for (row, p_holm) in rows.iter_mut().zip(adjusted) {
        row.p_holm = p_holm;
        row.verdict =
            row.metric.verdict(&row.delta, can_conclude.then_some(p_holm), settings.level);
    }
    Ok(rows)
}

/// The middle one or two values of each case, whose mean is its median.
fn medians(run: &Observations, name: &str) -> Vec<Total> {
    let (series, mut cases) = (run.metric(name), vec![Vec::new(); run.ids.len()]);
    for (trial, &case) in run.case.iter().enumerate() {
        cases[case as usize].extend(value(run, series, trial));
    }
    let middle = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        let outer = values.len().saturating_sub(1) / 2;
        Total::of(values[outer..values.len() - outer].iter().copied())
    };
    cases.into_iter().map(middle).collect()
}
