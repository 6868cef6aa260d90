//! `trialgate eval`.

mod audit;
pub mod candidates;
mod crosscheck;
mod init;
mod new;
mod run;
mod tasks;
mod trigger;
mod validate;

use trialgate::Result;

use crate::context::{Context, Exit};
use crate::exp::execute::{runtime, unless_interrupted};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a suite from cases, a description, a skill or captured sessions
    Init(Box<init::Args>),
    /// Run suites, and fail if a regression suite has regressed
    Run(run::Args),
    /// Measure whether an agent loads a skill when it should, and only then
    Trigger(Box<trigger::Args>),
    /// Rank the captured sessions that would make good tasks
    Candidates(candidates::Args),
    /// Draft a task from a captured session
    New(new::Args),
    /// Load or update repository tasks from their folders
    Import(tasks::ImportArgs),
    /// Write a stored task's folder
    Export(tasks::ExportArgs),
    /// List the stored tasks
    List(tasks::ListArgs),
    /// Check that tasks tell right from wrong
    Validate(validate::Args),
    /// Put a task's stored passes to a test that its verifier lacks
    Audit(audit::Args),
    /// Have a reviewer model rule on a task's stored attempts
    Crosscheck(crosscheck::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Init(args) => init::run(*args, context),
            Self::Run(args) => run::run(args, context),
            Self::Trigger(args) => trigger::run(*args, context),
            Self::Candidates(args) => candidates::run(args, context),
            Self::New(args) => new::run(args, context),
            Self::Import(args) => tasks::import(args, context),
            Self::Export(args) => tasks::export(args, context),
            Self::List(args) => tasks::list(args, context),
            Self::Validate(args) => validate::run(args, context),
            Self::Audit(args) => audit::run(args, context),
            Self::Crosscheck(args) => crosscheck::run(args, context),
        }
    }
}

fn until_interrupted(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    runtime()?.block_on(unless_interrupted(work)).unwrap_or(Ok(Exit::Interrupted))
}
