//! Sets a task up, and runs checks on work that was done on it.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trialgate_experiments::run::expand_variables;
use trialgate_records::{Error, Result, some_of};
use trialgate_redact::{Redactor, environment_redactor, is_secret_name};

use super::isolation::Shield;
use super::judging::Judging;
use super::seed::Seed;
use super::site::verdict;
use super::tree::TreeEdit;
use super::{FileDiff, Isolation, Ran, Site, TrialOptions, Verification, blocking};
use crate::task::{Files, RepoTask, Work};

const SETUP_LIMIT: Duration = Duration::from_secs(1800);
const VERIFIER_LIMIT_S: u64 = 600;

/// A start tree that is packed when a trial first needs it. Tasks can share one.
pub(super) type LazySeed = Arc<OnceLock<Result<Seed>>>;

/// A task that is ready to be tried.
pub struct Bench {
    pub(crate) task: RepoTask,
    pub(super) seed: LazySeed,
    pub(super) redactor: Redactor,
    env: Vec<(String, String)>,
    keep: bool,
}

/// A command to run on some work.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub command: String,
    /// Put in the tree last.
    pub files: Files,
    /// Whether the changes that could rig the verifier are dropped.
    pub is_isolated: bool,
}

impl Check {
    pub(super) fn verifier_of(task: &RepoTask) -> Self {
        let command = task.spec.verifier.command.clone();
        Self { command, files: task.hidden_files(), is_isolated: true }
    }
}

/// What came of a [`Check`].
pub(crate) struct Checked {
    pub verification: Verification,
    /// All that it printed, not redacted.
    pub printed: String,
}

/// Why a check was not reached.
#[derive(Debug)]
pub(crate) enum Obstacle {
    /// This line of setup failed.
    Setup(String, Box<Ran>),
    /// The work's patch does not apply, for this cause.
    Patch(String),
    Other(Error),
}

impl Bench {
    /// Checks `task`, and runs nothing yet.
    ///
    /// # Errors
    ///
    /// If it is unusable, its start commit is missing, or a variable that it needs is not set.
    pub fn new(task: RepoTask, options: &TrialOptions) -> Result<Self> {
        let variables = || {
            task.check()?;
            task.spec.start.iter().try_for_each(|start| start.pinned().map(drop))?;
            let env = task.spec.env.iter();
            env.map(|(name, value)| Ok((name.clone(), expand_variables(value)?))).collect()
        };
        let env: Result<Vec<_>> = variables();
        let env = env.map_err(|error| error.at(format!("task `{}`", task.spec.name)))?;
        let redactor = knowing(environment_redactor(), &env);
        Ok(Self { task, seed: LazySeed::default(), redactor, env, keep: options.keep })
    }

    /// Runs the isolated verifier on `work`, in a fresh copy of the tree after setup.
    ///
    /// # Errors
    ///
    /// If setup fails, or the work's patch does not apply.
    pub async fn verify(&self, work: &Work) -> Result<Verification> {
        self.try_check(work, &self.verifier()).await.map_err(Obstacle::into_error)
    }

    pub(crate) fn verifier(&self) -> Check {
        Check::verifier_of(&self.task)
    }

    /// Runs `check` on `work`, in a fresh copy of the tree after setup.
    pub(crate) async fn try_check(
        &self,
        work: &Work,
        check: &Check,
    ) -> Result<Verification, Obstacle> {
        Ok(self.check_at(&mut self.set_up().await?, work, check).await?.verification)
    }

    /// A fresh copy of the start tree, after setup.
    pub(crate) async fn set_up(&self) -> Result<Site, Obstacle> {
        let mut site = blocking(|| {
            let seed = self.seed.get_or_init(|| Seed::new(&self.task));
            Site::new(seed.as_ref().map_err(Clone::clone)?, self.keep)
        })?;
        for line in &self.task.spec.setup {
            let command = site.shell(line, &self.env, SETUP_LIMIT);
            let ran = verdict(line, &command.env, &command.run(b"").await, &self.redactor);
            if ran.passed != Some(true) {
                return Err(Obstacle::Setup(self.redactor.redact(line).into(), ran.into()));
            }
        }
        if !self.task.spec.setup.is_empty() {
            blocking(|| site.workspace.record())?;
        }
        Ok(site)
    }

    /// The files that `work` changes in a `site` that is fresh from setup, which stays so.
    pub(crate) fn changes(&self, site: &Site, work: &Work) -> Result<Vec<FileDiff>, Obstacle> {
        let workspace = &site.workspace;
        blocking(|| Ok(workspace.differences(workspace.tree(), &patched(site, work)?)?))
    }

    /// Runs `check` on `work`, at a `site` that is fresh from setup.
    pub(crate) async fn check_at(
        &self,
        site: &mut Site,
        work: &Work,
        check: &Check,
    ) -> Result<Checked, Obstacle> {
        let (start, changed) =
            (site.workspace.tree().to_owned(), blocking(|| patched(site, work))?);
        Ok(self.check_tree(site, [&start, &changed], work, check).await?)
    }

    /// Runs `check` on the changes from one git tree to another.
    pub(super) async fn check_tree(
        &self,
        site: &mut Site,
        [start, changed]: [&str; 2],
        work: &Work,
        check: &Check,
    ) -> Result<Checked> {
        let limit =
            Duration::from_secs(self.task.spec.verifier.timeout_s.unwrap_or(VERIFIER_LIMIT_S));
        let mut command = site.shell(&check.command, &self.env, limit);
        let mut keys = Vec::new();
        let (stripped, tampered, lost, is_judged) = blocking(|| {
            let workspace = &mut site.workspace;
            let changes = workspace.differences(start, changed)?;
            let screening = Shield::new(&self.task, workspace, &changes)?.screen(&changes);
            let judging = Judging::of(check, |path| workspace.read_before(&changes, path));
            let (mut edit, stripped, lost) = match check.is_isolated {
                true => (screening.undo, screening.stripped, screening.lost),
                false => (TreeEdit::default(), Vec::new(), Vec::new()),
            };
            check.files.iter().for_each(|(path, file)| edit.put(path.as_bytes(), file));
            workspace.check_out(workspace.edited(changed, &edit)?)?;
            site.present(work, &mut command)?;
            let is_judged = judging.is_some();
            let names = judging.iter().flat_map(|it| &it.variables);
            let names = names.filter(|name| !name.ends_with("_BASE_URL"));
            keys.extend(names.filter_map(|name| std::env::var(name).ok()));
            judging.map_or(Ok(()), |judging| site.allow_judges(judging, &mut command))?;
            Result::<_>::Ok((stripped, screening.tampered, lost, is_judged))
        })?;
        let outcome = command.run(b"").await;
        if let Ok(finished) = &outcome {
            finished.pause_if_terminated().await;
        }
        // A judge's key can have any name.
        let redactor = self.redactor.clone().with_secrets(&keys);
        let mut ran = verdict(&check.command, &command.env, &outcome, &redactor);
        if is_judged && outcome.as_ref().is_ok_and(|finished| site.judge_gave_up(finished)) {
            ran.passed = None;
        }
        if !lost.is_empty() && ran.passed != Some(false) {
            ran.passed = Some(false);
            ran.ending = format!("tests in {} were altered, removed or disabled", some_of(&lost));
        }
        let verification = Verification {
            verifier: ran,
            isolation: Isolation { enabled: check.is_isolated, stripped },
            tampered,
            grader_spend: site.grader_spend(),
        };
        let printed =
            outcome.map(|finished| finished.stdout + &finished.stderr).unwrap_or_default();
        Ok(Checked { verification, printed })
    }
}

fn patched(site: &Site, work: &Work) -> Result<String, Obstacle> {
    site.workspace.patched(&work.diff).map_err(|error| {
        let cause = error.message.split_once("error: ").map_or(&*error.message, |it| it.1);
        Obstacle::Patch(cause.replace("\nerror: ", "; ").replace('\n', "; "))
    })
}

/// `redactor`, told of the credentials in `env`.
pub(super) fn knowing(redactor: Redactor, env: &[(String, String)]) -> Redactor {
    let secrets = env.iter().filter(|(name, _)| is_secret_name(name));
    secrets.fold(redactor, |redactor, (_, value)| redactor.with_secret(value))
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setup(line, ran) => write!(f, "setup failed at `{line}`: {}", ran.summary()),
            Self::Patch(cause) => write!(f, "the patch does not apply after setup: {cause}"),
            Self::Other(error) => f.write_str(&error.message),
        }
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl Obstacle {
    pub fn into_error(self) -> Error {
        match self {
            Self::Other(error) => error,
            Self::Setup(..) => Error::input(self).help("correct the task's `setup`"),
            Self::Patch(_) => {
                Error::input(self).help("make it with `git diff`, at the tree's root")
            }
        }
    }
}
