//! Fills in what a transcript does not record about its repository.

use std::fs;
use std::path::Path;

use trialgate_exec::Git;
use trialgate_trace::Session;

pub(super) fn complete(session: &mut Session) {
    let cwd = session.cwd.as_deref().map(Path::new).filter(|cwd| cwd.is_absolute() && cwd.exists());
    let Some(root) = cwd.and_then(Git::root_of) else { return };
    let repo = session.repo.get_or_insert_default();
    repo.root.get_or_insert_with(|| root.to_string_lossy().into());
    repo.head = repo.head.take().or_else(|| head_at(root, session.started_at / 1000));
}

/// The commit that the reflog says was checked out at a time in epoch seconds.
fn head_at(root: &Path, time: i64) -> Option<String> {
    // In a linked worktree, `.git` is a file that names the real folder.
    let link = fs::read_to_string(root.join(".git")).unwrap_or_default();
    let git = root.join(link.strip_prefix("gitdir:").map_or(".git", str::trim));
    let log = fs::read(git.join("logs/HEAD")).ok()?;
    String::from_utf8_lossy(&log).lines().rev().find_map(|line| {
        let mut words = line.split('\t').next()?.split(' ');
        let (commit, moved) = (words.nth(1)?, words.nth_back(1)?.parse::<i64>().ok()?);
        (moved <= time).then(|| commit.into())
    })
}
