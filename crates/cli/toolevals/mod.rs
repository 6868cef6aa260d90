//! `trialgate toolevals`.

mod compare;
mod run;
mod traces;
mod validate;

use std::ffi::OsString;

use trialgate::Result;
use trialgate::toolevals::{SHIM_COMMAND, shim};

use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Have agents try a target's tasks, with each variant of it
    Run(run::Args),
    /// Compare two arms of a run: success, metrics and regressions
    Compare(compare::Args),
    /// Check that the tasks can fail, can pass, and do not give their answers away
    Validate(validate::Args),
    /// Show which tools agents struggle with, and export the traces
    Traces(traces::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Run(args) => run::run(args, context),
            Self::Compare(args) => compare::run(args, context),
            Self::Validate(args) => validate::run(args, context),
            Self::Traces(args) => traces::run(args, context),
        }
    }
}

/// Becomes a CLI's tap, if that is what we were started as. This comes before any parsing: it is
/// on the path of every tapped call, and the arguments are the tool's.
pub fn become_tap(mut arguments: impl Iterator<Item = OsString>) {
    if arguments.nth(1).is_some_and(|first| first == SHIM_COMMAND) {
        let wiring = arguments.next().unwrap_or_default();
        std::process::exit(shim(wiring.as_ref(), arguments.collect()));
    }
}
