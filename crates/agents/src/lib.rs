//! Runs coding agents headless in scratch folders, and reads what they did.
//!
//! A trial makes a [`Sandbox`], perhaps applies a [`Bundle`] to it, and runs an [`Agent`] there.
//!
//! ```
//! use trialgate_agents::{Agent, Assignment, Sandbox};
//!
//! # tokio::runtime::Runtime::new().unwrap().block_on(async {
//! let sandbox = Sandbox::new(false)?;
//! let run = Agent::of_command("sort").run(&sandbox, Assignment::new("hello", "run-1")).await?;
//! assert_eq!(run.reply, "hello");
//! # Ok::<(), trialgate_records::Fault>(())
//! # }).unwrap();
//! ```

mod bundle;
mod driver;
mod environment;
mod paths;
mod sandbox;

pub use bundle::{Bundle, BundleFile, Change, ChangeKind, Part, Settings, Snapshot, StoredBundle};
pub use driver::{Agent, AgentKind, AgentRun, Assignment, Budget, Ending, Limit, McpServer};
pub use paths::{copy_tree, inside, remove_inside, write_inside};
pub use sandbox::{Sandbox, Stowed, setup_fault};
