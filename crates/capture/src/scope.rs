//! Which repository's sessions a command reads.

use std::path::{Path, PathBuf};

use trialgate_exec::Git;
use trialgate_records::{Error, Result};
use trialgate_trace::Session;

/// One repository with its linked worktrees, or every folder.
#[derive(Clone, Debug, Default)]
pub struct RepoScope {
    /// The one that was named comes first. There are none for every folder.
    checkouts: Vec<PathBuf>,
}

impl RepoScope {
    /// Every session, in a repository or not.
    pub fn all() -> Self {
        Self::default()
    }

    /// What `--repo DIR|all` means. Without it, the repository around the current folder.
    ///
    /// # Errors
    ///
    /// If the folder does not exist, or is in no git repository.
    pub fn new(flag: Option<&str>) -> Result<Self> {
        let named = match flag {
            Some("all") => return Ok(Self::all()),
            flag => Path::new(flag.unwrap_or(".")),
        };
        let folder = named.canonicalize().map_err(|cause| Error::unreadable(named, cause))?;
        let root = Git::root_of(&folder).ok_or_else(|| {
            Error::usage(format!("{} is in no git repository", folder.display()))
                .help("name one with `--repo DIR`, or pass `--repo all`")
        })?;
        let listed = Git::new(root).text(["worktree", "list", "--porcelain"])?;
        let others = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
        Ok(Self { checkouts: [root.into()].into_iter().chain(others.map(Into::into)).collect() })
    }

    /// The top of the checkout that was named; `None` for every folder.
    pub fn root(&self) -> Option<&Path> {
        self.checkouts.first().map(PathBuf::as_path)
    }

    /// Whether `session` ran there. A repository inside this one is another repository.
    pub fn contains(&self, session: &Session) -> bool {
        let root = session.repo.as_ref().and_then(|repo| repo.root.as_deref()).map(Path::new);
        let ran_in = |checkout: &PathBuf| match root {
            Some(root) => root == checkout,
            // Its folder was gone by the time that it was ingested.
            None => session.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(checkout)),
        };
        self.checkouts.is_empty() || self.checkouts.iter().any(ran_in)
    }
}
