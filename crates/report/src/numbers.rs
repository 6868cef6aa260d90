//! Numbers as people read them.

use trialgate_experiments::analysis::{Metric, significant};
use trialgate_stats::Estimate;

const BAR_WIDTH: usize = 21;

/// `12.5%`.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// `$1.50`, or `$0.00123`.
pub fn dollars(amount: f64) -> String {
    if amount >= 1.0 || amount == 0.0 {
        format!("${amount:.2}")
    } else {
        format!("${}", significant(amount))
    }
}

/// Milliseconds, in the unit that suits them.
pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..1e3 => format!("{} ms", significant(milliseconds)),
        ..1.2e5 => format!("{} s", significant(milliseconds / 1e3)),
        ..7.2e6 => format!("{:.0} min", milliseconds / 6e4),
        _ => format!("{:.1} h", milliseconds / 3.6e6),
    }
}

/// A p-value; empty if there is none.
pub fn p_value(p: Option<f64>) -> String {
    match p {
        None => String::new(),
        Some(..1e-99) => "<1e-99".into(),
        Some(p @ ..1e-3) => format!("{p:.1e}"),
        Some(p @ ..0.1) => format!("{p:.4}"),
        Some(p) => format!("{p:.2}"),
    }
}

/// `p = 0.013`.
pub fn p_clause(p: Option<f64>) -> String {
    format!("p = {}", p_value(p)).replace("= <", "< ")
}

/// `95%`, or `99.9%`.
pub fn level(level: f64) -> String {
    format!("{}%", (level * 1e6).round() / 1e4)
}

/// A difference with its sign: in points for a rate.
pub fn signed(metric: &Metric, value: f64) -> String {
    change(value, metric.is_rate)
}

/// As [`signed`], without a metric.
pub fn change(value: f64, is_rate: bool) -> String {
    let points = value.abs() * 100.0;
    let size = match is_rate {
        true if points > 0.0 && points < 0.05 => format!("{points:.3}"),
        true => format!("{points:.1}"),
        false => significant(value.abs()),
    };
    format!(
        "{}{size}",
        if value < 0.0 {
            "-"
        } else if value > 0.0 {
            "+"
        } else {
            ""
        }
    )
}

/// The bounds of `estimate`, each as `show` has it.
pub fn bounds(estimate: &Estimate, show: impl Fn(f64) -> String) -> String {
    estimate.interval.map_or("none".into(), |interval| {
        format!("{} to {}", show(interval.low), show(interval.high))
    })
}

/// How far from zero `estimate` reaches.
pub fn reach(estimate: &Estimate) -> f64 {
    estimate
        .interval
        .map_or(estimate.value.abs(), |interval| interval.low.abs().max(interval.high.abs()))
}

/// The interval and estimate against zero, which is in the middle, on a scale of ±`scale`.
pub fn error_bar(estimate: &Estimate, scale: f64) -> String {
    let middle = BAR_WIDTH / 2;
    // Rounding away from the middle keeps a bound on its own side of zero.
    let place = |value: f64| {
        let steps = ((value.abs() / scale * middle as f64).round() as usize)
            .clamp(usize::from(value != 0.0), middle);
        if value < 0.0 { middle - steps } else { middle + steps }
    };
    let mut bar = [' '; BAR_WIDTH];
    if let Some(interval) = estimate.interval {
        let (low, high) = (place(interval.low), place(interval.high));
        bar[low..=high].fill('─');
        (bar[low], bar[high]) = ('├', '┤');
    }
    bar[middle] = '0';
    bar[place(estimate.value)] = '●';
    bar.iter().collect()
}
