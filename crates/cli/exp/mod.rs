//! `trialgate exp`.

pub mod compare;
pub mod conclude;
pub mod execute;
mod merge;
mod planning;
mod recipe;
mod regrade;
mod run;
mod session;
mod show;
mod sweep;
mod transfer;
mod watch;

use trialgate::Result;

use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run trials of one task, or of several arms and compare them
    Run(Box<run::Args>),
    /// Compare two runs case by case, and gate on the verdict
    Compare(compare::Args),
    /// Race many configs, and confirm the winner on held-out cases
    Sweep(Box<sweep::Args>),
    #[command(flatten)]
    Planning(planning::Command),
    /// List the stored experiments, newest first
    List(show::ListArgs),
    /// Summarise a run, or show the trials of one case
    Show(show::Args),
    /// Say how far a run has got
    Status(show::StatusArgs),
    /// Keep the runs and notes of one line of work together
    #[command(subcommand)]
    Session(session::Command),
    /// Grade stored outputs again, with no task call
    Regrade(regrade::Args),
    /// Join published shards into one experiment for each arm
    Merge(merge::Args),
    /// Store the runs of a results file as experiments
    Import(transfer::ImportArgs),
    /// Write results as one flat table
    Export(transfer::ExportArgs),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Run(args) => run::run(*args, context),
            Self::Compare(args) => compare::run(args, context),
            Self::Sweep(args) => sweep::run(*args, context),
            Self::Planning(command) => command.run(context),
            Self::List(args) => show::list(args, context),
            Self::Show(args) => show::run(args, context),
            Self::Status(args) => show::status(args, context),
            Self::Session(command) => command.run(context),
            Self::Regrade(args) => regrade::run(args, context),
            Self::Merge(args) => merge::run(args, context),
            Self::Import(args) => transfer::import(args, context),
            Self::Export(args) => transfer::export(args, context),
        }
    }
}
