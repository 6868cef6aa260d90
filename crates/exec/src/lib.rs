//! Runs child processes with bounded time and memory, and explains how they failed.
//!
//! ```
//! use trialgate_exec::{Command, Program};
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let finished = Command::new(Program::Shell("exit 75".into())).run(b"").await?;
//! assert!(finished.fault().is_some_and(|fault| fault.kind.is_infra()));
//! # Ok::<(), trialgate_records::Fault>(())
//! # }).unwrap();
//! ```

mod command;
mod crash;
mod files;
mod finished;
mod git;
mod pipes;
pub mod platform;
mod running;

pub use command::{Command, Program};
pub use files::{files_run, is_script};
pub use finished::Finished;
pub use git::Git;
pub use pipes::MAX_OUTPUT_BYTES;
pub use running::Running;
