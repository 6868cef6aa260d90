//! Plans trials and runs them.
//!
//! A [`Recipe`] (a spec and flags), or code, makes a [`Plan`]. Checking that gives a [`Schedule`],
//! and a [`Run`] carries it out.

mod config;
mod dispatch;
mod git;
mod ledger;
mod plan;
mod progress;
mod regrade;
mod replay;
mod resume;
mod runner;
mod schedule;
mod secrets;
mod select;
mod seq;
mod shards;
mod spec;
mod task;
mod worker;

pub(crate) use config::CONTROL;
pub use dispatch::Control;
pub use ledger::Halt;
pub use plan::{Arm, Limits, Plan};
pub use progress::{Progress, RunStatus};
pub use regrade::{Flip, GraderChange, RegradeDiff};
pub use replay::{LlmOptions, Taping, UpstreamOptions};
pub use runner::{Budget, Finished, Run};
pub(crate) use schedule::GUARD_TRIALS;
pub use schedule::{ArmForecast, Forecast, Schedule};
pub(crate) use secrets::holds_values;
pub use secrets::{Secrets, expand as expand_variables};
pub use seq::{Revision, SeqOptions, Sequence};
pub use shards::{Depot, Shards, parse_shard};
pub use spec::Watched;
pub use spec::{Document, Recipe};
pub use task::{Answer, Call, Task};
pub use trialgate_redact::environment_redactor;
