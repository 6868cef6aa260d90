use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    /// Why an attempt gave no output. It decides whether the attempt is retried, and whether it
    /// counts against the task.
    pub enum FaultKind {
        /// The task exited with an error or was killed by a signal.
        Crash = "crash",
        /// The task ran past its time limit.
        Timeout = "timeout",
        /// The endpoint refused this request as malformed (most 4xx statuses).
        Rejected = "rejected",
        /// The task answered, but not in the agreed shape or size.
        BadOutput = "bad_output",
        /// HTTP 429, or a command that reported one.
        RateLimit = "rate_limit",
        /// HTTP 408 or 5xx, an overloaded service, or exit code 75.
        Unavailable = "unavailable",
        /// A connection failed or broke.
        Network = "network",
        /// HTTP 401 or 403, a missing key, or an agent that is logged out.
        Auth = "auth",
        /// HTTP 402, or a quota or billing error.
        Quota = "quota",
        /// The provider does not know the model.
        UnknownModel = "unknown_model",
        /// The program could not be found or executed.
        CommandNotFound = "command_not_found",
        /// Something failed before the task started.
        Setup = "setup",
    }
}

impl FaultKind {
    /// Whether the surroundings failed rather than the task, which leaves the trial unknown.
    pub fn is_infra(self) -> bool {
        !matches!(self, Self::Crash | Self::Timeout | Self::Rejected | Self::BadOutput)
    }

    /// How often such a fault is retried, when the user allows `budget` retries.
    pub fn retries(self, budget: u32) -> u32 {
        match self {
            Self::RateLimit | Self::Unavailable | Self::Network => budget,
            Self::Setup => budget.min(1),
            _ => 0,
        }
    }
}

/// An attempt that gave no output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// What kind of fault it was.
    pub kind: FaultKind,
    /// The cause, in a line or two.
    pub message: String,
    /// How long the service asked us to wait.
    #[serde(skip)]
    pub retry_after: Option<Duration>,
    /// What the attempt had spent by then. The runner adds it to the trial's cost.
    #[serde(skip)]
    pub cost_usd: Option<f64>,
}

impl Fault {
    /// A fault with no requested wait, and no known cost.
    pub fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), retry_after: None, cost_usd: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

// A cost is never NaN.
impl Eq for Fault {}
