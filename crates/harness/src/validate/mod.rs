//! Checks that a task tells right from wrong, before an agent is paid to try it.

mod checks;
mod coupling;
mod leaks;
mod mutation;
mod own_tests;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use futures_util::StreamExt;
use serde::Serialize;
use trialgate_records::{Result, named_enum};

use self::checks::Validator;
use crate::task::{RepoTask, TaskStatus};
use crate::trial::{Bench, Ran, TrialOptions};

/// How strictly to validate.
#[derive(Clone, Copy, Debug)]
pub struct ValidateOptions {
    /// How many times running the reference must pass.
    pub k: u32,
    /// Whether it is a fault for hidden tests to name something that only the reference adds.
    pub strict_coupling: bool,
    /// Leave each sandbox in the temporary folder.
    pub keep: bool,
}

impl Default for ValidateOptions {
    fn default() -> Self {
        Self { k: 5, strict_coupling: false, keep: false }
    }
}

named_enum! {
    /// What a [`Step`] checks.
    pub enum CheckKind {
        /// Setup succeeds.
        Setup = "setup",
        /// Doing nothing fails.
        NoOp = "no-op",
        /// The reference passes.
        Reference = "reference",
        /// The reference leaves the verifier's tests alone.
        Tampering = "tampering",
        /// A wrong attempt fails.
        NearMiss = "near-miss",
        /// The reference fails once an expected value is altered.
        Mutation = "mutation",
        /// The repository's own tests pass wherever they did before.
        OwnTests = "own-tests",
        /// The agent cannot read the answer.
        Leak = "leak",
        /// The hidden tests need no name that the agent cannot know.
        Coupling = "coupling",
    }
}

/// One check of a task.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// What it checks.
    pub check: CheckKind,
    /// Whether it went the right way; `None` if there was no verdict.
    pub ok: Option<bool>,
    /// What happened.
    pub detail: String,
    /// How its command ended, if it ran one.
    pub ran: Option<Ran>,
}

/// What validating a task found.
#[derive(Clone, Debug, Serialize)]
pub struct Validation {
    /// The task's id.
    pub id: String,
    /// `draft` if nothing went wrong, but some check had no verdict.
    pub status: TaskStatus,
    /// What each step that did not go the right way found.
    pub problems: Vec<String>,
    /// What is doubtful, or could not be checked.
    pub notes: Vec<String>,
    /// Every check, in order.
    pub steps: Vec<Step>,
    /// The trees that were kept.
    pub kept: Vec<PathBuf>,
}

/// Validates a task. Nothing is stored: see [`Tasks::settle`](crate::task::Tasks::settle).
///
/// # Errors
///
/// If the task is unusable, or its start tree cannot be copied.
pub async fn validate(task: &RepoTask, options: &ValidateOptions) -> Result<Validation> {
    let trial_options = TrialOptions { keep: options.keep, ..TrialOptions::default() };
    let bench = &Bench::new(task.clone(), &trial_options)?;
    let mut validator =
        Validator { bench, options, steps: Vec::new(), notes: task.warnings(), kept: Vec::new() };
    validator.run().await?;
    let Validator { steps, notes, kept, .. } = validator;
    let any = |ok| steps.iter().any(|step| step.ok == ok);
    let status = match (any(Some(false)), any(None)) {
        (true, _) => TaskStatus::Rejected,
        (false, true) => TaskStatus::Draft,
        (false, false) => TaskStatus::Validated,
    };
    let problems = steps.iter().filter(|step| step.ok != Some(true)).map(|it| it.detail.clone());
    Ok(Validation { id: task.id(), status, problems: problems.collect(), notes, steps, kept })
}

/// Validates `tasks`, some at a time, and hands each result to `finished`, in order.
///
/// # Errors
///
/// As for [`validate`], or if `finished` fails.
pub async fn validate_all(
    tasks: &[RepoTask],
    options: &ValidateOptions,
    concurrency: NonZeroUsize,
    mut finished: impl FnMut(Validation) -> Result<()>,
) -> Result<()> {
    let check = |task: &RepoTask| Bench::new(task.clone(), &TrialOptions::default()).map(drop);
    tasks.iter().try_for_each(check)?;
    let started = futures_util::stream::iter(tasks).map(|task| validate(task, options));
    let mut results = started.buffered(concurrency.get());
    while let Some(validation) = results.next().await {
        finished(validation?)?;
    }
    Ok(())
}
