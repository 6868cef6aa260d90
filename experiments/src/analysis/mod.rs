//! Summaries, paired comparisons and gates. All of them start from [`Results`], wherever those
//! came from.
//!
//! [`Results`]: trialgate_datasets::Results

mod agreement;
mod casebook;
mod caveats;
mod changes;
mod compare;
mod correction;
mod evidence;
mod gate;
mod groups;
mod guards;
mod looks;
mod medians;
mod objections;
mod paired;
mod pairing;
mod pairwise;
pub mod planning;
mod seq;
mod summary;
mod totals;

pub use agreement::{Bar, Calibrated, Confusion, JudgeStanding};
pub use casebook::{Casebook, Entry, Excerpts, Reply, Side, Standing, TextLimits};
pub use changes::{CaseKinds, Coverage, McNemar};
pub use compare::{Comparison, Lost, MetricRow, compare, compare_arms, compare_with};
pub use correction::{Correction, Pairedness};
pub(crate) use evidence::AtLabels;
pub use evidence::{Evidence, Label, Labelled, Preference, Preferences, Winner};
pub use gate::{Decision, Gate, GateResult, Margin, Policy};
pub use groups::GroupRow;
pub use guards::{Guard, GuardState};
pub use medians::{MedianRow, compare_medians};
pub use paired::{Metric, Verdict, significant};
pub use pairwise::{JudgePair, Pairwise, PairwiseRow, Replication};
pub use seq::{FrontPoint, SeqRate, SeqSummary, Strategy};
pub use summary::{GraderSummary, Latency, Summarised, Summary};
use trialgate_datasets::Calibration;
use trialgate_records::{Error, some_of};
use trialgate_stats::Settings;

/// The choices of an analysis. Which columns it reads is up to the
/// [`Query`](trialgate_datasets::Query) that the results were read with.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The level of its intervals and tests, and its seed.
    pub settings: Settings,
    /// Whether a smaller value is an improvement. Implied for cost, latency and tokens.
    pub lower_is_better: bool,
    /// Guards every case, allowing this much breakage.
    pub tau: Option<f64>,
    /// Guards each group of cases that the results have.
    pub guard_groups: bool,
    /// The policy that turns a comparison into a decision.
    pub gate: Option<Gate>,
    /// Test whether these columns, and any flags, predict failure.
    pub signals: Option<Vec<String>>,
    /// The pass rate that each run must reach.
    pub min_rate: Option<f64>,
    /// The pass rate that each case must reach.
    pub min_case_rate: Option<f64>,
    /// What is known of judges. One that is not among these is flagged as not calibrated.
    pub calibrations: Vec<Calibration>,
}

fn refused(cause: trialgate_stats::Error) -> Error {
    Error::input(cause).help("check the values of the compared column")
}
