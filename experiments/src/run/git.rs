//! The state of the git repository that a run starts in.

use trialgate_datasets::Git;

/// `None` outside a repository, before its first commit, or without git.
pub(super) fn state() -> Option<Git> {
    let folder = std::env::current_dir().ok()?;
    let git = trialgate_exec::Git::new(trialgate_exec::Git::root_of(&folder)?);
    let arguments =
        ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
    let status = git.text(arguments).ok()?;
    let commit = status
        .lines()
        .find_map(|line| line.strip_prefix("# branch.oid "))
        .filter(|commit| *commit != "(initial)")?;
    Some(Git { commit: commit.into(), dirty: status.lines().any(|line| !line.starts_with('#')) })
}
