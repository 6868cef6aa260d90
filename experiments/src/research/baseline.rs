//! Finds what to compare an experiment with: the same one, run where its branch began.

use trialgate_datasets::{Experiment, Status, Store};
use trialgate_exec::Git;
use trialgate_records::{Error, Reason, Result, quoted};

const DEFAULT_BRANCHES: [&str; 5] =
    ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

/// The commit that `revision` names in the current repository.
///
/// # Errors
///
/// If it names none.
pub fn resolve_commit(revision: &str) -> Result<String> {
    Git::new(".").commit(revision).ok_or_else(|| {
        Error::new(Reason::NotFound, format!("git knows no commit `{revision}` here"))
            .help("run this in the repository, after fetching it")
    })
}

/// The newest complete, clean, whole and unreplayed experiment of the same name as `candidate`, at
/// its merge base with `base`, or else with the default branch.
///
/// # Errors
///
/// If there is no merge base, or no such experiment.
pub fn baseline_from_git(
    candidate: &Experiment,
    base: Option<&str>,
    store: &Store,
) -> Result<Experiment> {
    let name = &candidate.name;
    let unplaced =
        |cause: &str| Error::usage(format!("cannot find a baseline for `{name}`: {cause}"));
    let own = candidate.git.as_ref().ok_or_else(|| {
        unplaced("it has no git commit").help("name the baseline and then the candidate")
    })?;
    let default = || {
        DEFAULT_BRANCHES.iter().find_map(|branch| resolve_commit(branch).ok()).ok_or_else(|| {
            unplaced("there is no `main` or `master` branch").help("name one with `--base`")
        })
    };
    let tip = base.map_or_else(default, resolve_commit)?;
    let commit = Git::new(".").text(["merge-base", &resolve_commit(&own.commit)?, &tip]);
    let commit = commit.map_err(|_| {
        unplaced("git finds no merge base").help("fetch the whole history, not a shallow clone")
    })?;
    let fits = |other: &Experiment| {
        let is_there = other.git.as_ref().is_some_and(|git| git.commit == commit && !git.dirty);
        // A split that the spec itself names is the whole of that experiment.
        let is_whole = (!other.is_subset()
            || other.design.selection == candidate.design.selection
                && other.design.selection.is_split_only())
            && other.design.shard.is_none();
        is_there
            && is_whole
            && other.name == *name
            && other.id != candidate.id
            && other.status == Status::Complete
            && other.design.replay_of.is_none()
    };
    store.experiments()?.into_iter().find(fits).ok_or_else(|| {
        let short = &commit[..commit.len().min(12)];
        Error::new(Reason::NotFound, format!("there is no other complete run of `{name}` from a clean checkout of the merge base, {short}")).help(format!(
            "check out {short} and run it there, or store its results with `trialgate exp import FILE --name {} --commit {short}`",
            quoted(name)
        ))
    })
}
