//! What the `toolevals` commands print.

mod comparison;
mod run;
mod validation;

pub use comparison::ToolComparisonView;
pub use run::ToolRunView;
pub use validation::ValidationView;

use trialgate_experiments::analysis::significant;

/// A count as a count, and anything else to three digits.
fn number(value: f64) -> String {
    if value.fract() == 0.0 { format!("{value:.0}") } else { significant(value) }
}
