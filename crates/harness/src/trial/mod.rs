//! Trials of repository tasks.
//!
//! An agent works in one copy of the start tree. The verifier gets another, with the agent's
//! changes minus any that could rig it, and the hidden files.

mod bench;
mod doc_tests;
mod isolation;
mod judging;
mod plan;
mod record;
mod rust_tests;
mod scratch;
mod seed;
mod site;
mod source_tests;
mod tree;
mod workspace;

use tokio::runtime::{Handle, RuntimeFlavor};

pub use self::bench::Bench;
pub(crate) use self::bench::{Check, Obstacle};
pub(crate) use self::isolation::is_test;
pub use self::plan::{BundleArm, DATASET, plan};
pub use self::record::{Attempt, Isolation, Ran, Verification, each_attempt};
pub(crate) use self::scratch::{Scratch, Texts};
pub(crate) use self::site::Site;
pub(crate) use self::tree::FileDiff;
pub(crate) use self::workspace::Workspace;

/// How trials are run.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrialOptions {
    /// Run the verifier in the agent's own tree, with all its changes.
    pub no_isolation: bool,
    /// Leave each sandbox in the temporary folder.
    pub keep: bool,
}

/// Runs git or copies files, without holding up the runtime's other tasks.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}
