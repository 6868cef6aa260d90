//! Runs trials of prompts, models, tools and agents, and says whether a change helped.
//!
//! Compare two slices:
//!
//! ```
//! use trialgate::stats::{Settings, mean_difference};
//!
//! let (old, new) = ([0.61, 0.40, 0.75, 0.52, 0.33, 0.58], [0.70, 0.46, 0.79, 0.63, 0.41, 0.60]);
//! let gain = mean_difference(&old, &new, None, Settings::default())?;
//! // All six cases improved, which chance does twice in 2⁶ tries.
//! assert_eq!(gain.p_value, Some(2.0 / 64.0));
//! # Ok::<(), trialgate::stats::Error>(())
//! ```
//!
//! Run an experiment with closures as its tasks, and a grader of your own:
//!
//! ```
#![doc = include_str!("../examples/closure.rs")]
//! ```

pub use trialgate_agents as agents;
pub use trialgate_calls as calls;
pub use trialgate_capture as capture;
pub use trialgate_datasets as datasets;
pub use trialgate_experiments::{analysis, judging, research, run, steer};
pub use trialgate_graders as graders;
pub use trialgate_harness as harness;
pub use trialgate_improve as improve;
pub use trialgate_mcp as mcp;
pub use trialgate_providers as providers;
pub use trialgate_records as records;
pub use trialgate_records::{Error, Reason, Result};
pub use trialgate_report as report;
pub use trialgate_serve as serve;
pub use trialgate_stats as stats;
pub use trialgate_toolevals as toolevals;
pub use trialgate_trace as trace;
