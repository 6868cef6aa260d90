//! The words that reports of a run use.

use serde::{Deserialize, Serialize};
use trialgate_records::{counted, named_enum};

named_enum! {
    /// What a run's cases are to its user.
    #[derive(Default)]
    pub enum Unit {
        /// The rows of a dataset.
        #[default]
        Case = "case",
        /// An agent's tasks.
        Task = "task",
        /// Prompts that should or should not trigger something.
        Prompt = "prompt",
    }
}

impl Unit {
    /// So many of it, as in `3 tasks`.
    pub fn counted(self, count: usize) -> String {
        counted(count, self.as_str())
    }
}

/// How to speak of a run that a command other than `exp run` made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wording {
    /// What its cases are called.
    pub unit: Unit,
    /// The command that carries it on, up to the run's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume: Option<String>,
    /// The command that runs some of its cases 4 times in each arm, up to their ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

impl Wording {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
