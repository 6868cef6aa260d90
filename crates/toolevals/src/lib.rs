//! Measures how well agents use a CLI or an MCP server.
//!
//! A [`Suite`] is a *target* and its tasks. A [`Request`] pairs *variants* of the target with
//! *drivers* that attempt the tasks, and each pair is an arm of an ordinary plan for the runner.
//!
//! ```text
//! setup ─► driver ─► tap ─► target        hidden/ is off the disk while the driver runs
//!             │       │
//!             └───────┴─► events and tap records ─► checks and metrics ─► the store
//! ```
//!
//! A CLI's tap is the running program itself, which must offer [`shim`] as [`SHIM_COMMAND`].

mod checks;
mod compare;
mod driver;
mod leak;
mod metrics;
mod plan;
mod regressions;
mod stage;
mod stored;
mod suite;
mod summary;
mod surface;
mod tap;
mod traces;
mod trial;
mod validate;
pub mod views;

pub use checks::Checked;
pub use compare::{COMPARED, ToolComparison, find_arms};
pub use driver::{CapMode, OutputCap};
pub use metrics::TrialMetric;
pub use plan::{Arms, Request, Splits, ToolPlan};
pub use regressions::{Divergence, Regression, SessionLink};
pub use stored::{ArmLabel, BudgetLimit, Findings, StoredTrial, TrialRecord, each_trial};
pub(crate) use suite::BASE;
pub use suite::{Project, Suite, TaskSplit, ToolTask};
pub use summary::ArmSummary;
pub use surface::Surface;
pub use tap::{SHIM_COMMAND, shim};
pub use traces::{Traces, TracesView};
pub use validate::{StepKind, Validation, ValidationStep};
