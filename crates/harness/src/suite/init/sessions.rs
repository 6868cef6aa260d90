//! A new suite of tasks from captured sessions.

use std::num::NonZeroU32;

use serde::Serialize;
use trialgate_capture::Sessions;
use trialgate_capture::views::short_id;
use trialgate_records::{Error, Reason, Result};

use super::{Content, Init};
use crate::drafting::{Candidates, Draft, Filter, Request, candidates, draft, find_session};
use crate::suite::paths::SUITE_FILE;
use crate::suite::{DEFAULT_TRIALS, Purpose, SuiteType};
use crate::task::{RepoTask, TaskStatus};
use crate::trial::{Bench, TrialOptions};
use crate::validate::{ValidateOptions, validate};

const REASONS_SHOWN: usize = 10;

/// Which sessions become tasks.
#[derive(Clone, Debug)]
pub enum Selected {
    /// Up to so many of those that the filter lets through, best first.
    Best(usize),
    /// These, each by its id or as `latest`.
    Named(Vec<String>),
}

/// What a tasks suite is made from.
#[derive(Debug)]
pub struct FromSessions {
    /// The captured sessions.
    pub sessions: Sessions,
    /// Which to take.
    pub selected: Selected,
    /// Which to consider. Of named ones, only the repository is checked.
    pub filter: Filter,
    /// The verifier and hidden tests of every task.
    pub request: Request,
    /// How often a reference must pass, if the tasks are to be validated.
    pub validate_k: Option<NonZeroU32>,
}

/// A task that was made of a session.
#[derive(Debug, Serialize)]
pub(super) struct Made {
    pub id: String,
    pub session: String,
    pub status: TaskStatus,
    /// What the session's diff became: `reference`, `near_miss` or `none`.
    pub diff: &'static str,
    pub verifier: String,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub task: RepoTask,
}

impl FromSessions {
    pub(super) async fn content(self, init: &Init) -> Result<Content> {
        let mut content =
            Content::new(SuiteType::Tasks, init.purpose.unwrap_or(Purpose::Capability));
        let drafts = match &self.selected {
            Selected::Best(limit) => self.best(*limit, &mut content)?,
            Selected::Named(references) => self.named(references)?,
        };
        // Verifiers can take minutes, and an import must not wait for them.
        drop(self.sessions);
        for (session, draft) in drafts {
            let mut made = Made::new(session, &draft);
            if let Some((k, task)) = self.validate_k.zip(draft.as_reference()) {
                made.try_reference(task, k).await?;
            }
            content.tasks.push(made);
        }
        content.count = content.tasks.len();
        let trials = init.trials.map_or(DEFAULT_TRIALS, Into::into);
        content.files.push((SUITE_FILE, init.agent_suite(&content, Some(trials), &[])?));
        Ok(content)
    }

    fn named(&self, references: &[String]) -> Result<Vec<(String, Draft)>> {
        let mut drafts = Vec::new();
        for reference in references {
            let entry = find_session(&self.sessions, reference, &self.filter.repo)?;
            if drafts.iter().all(|(id, _)| *id != entry.session.id) {
                drafts
                    .push((entry.session.id.clone(), draft(&self.sessions, entry, &self.request)?));
            }
        }
        Ok(drafts)
    }

    /// One session that cannot become a task is no reason to lose the others.
    fn best(&self, limit: usize, content: &mut Content) -> Result<Vec<(String, Draft)>> {
        let Candidates { ranked, excluded } = candidates(&self.sessions, &self.filter)?;
        let (mut drafts, mut reasons, mut tried) = (Vec::new(), Vec::new(), 0);
        let because = |id: &str, reason: &str| format!("session `{}`: {reason}", short_id(id));
        for candidate in &ranked {
            if candidate.verifier.is_none() && self.request.verifier.is_none() {
                reasons.push(because(&candidate.id, "it ran no tests, so it needs `--verifier`"));
            } else if tried < limit {
                tried += 1;
                match draft(&self.sessions, self.sessions.find(&candidate.id)?, &self.request) {
                    Ok(draft) => drafts.push((candidate.id.clone(), draft)),
                    Err(error) if error.message.starts_with("session ") => {
                        reasons.push(error.message)
                    }
                    Err(error) => reasons.push(because(&candidate.id, &error.message)),
                }
            } else {
                reasons.push(because(&candidate.id, "it is past `--limit`"));
            }
        }
        reasons.extend(excluded.iter().map(|it| because(&it.id, it.reason)));
        content.left_out = reasons.len();
        reasons.truncate(REASONS_SHOWN);
        if drafts.is_empty() {
            let kind = if self.filter.flagged { "flagged" } else { "matching" };
            let reasons: String = reasons.iter().flat_map(|reason| ["\n  ", reason]).collect();
            return Err(Error::new(Reason::NotFound, format!("no {kind} session can become a task{reasons}"))
                .help("see `trialgate eval candidates --all`; widen `--since`, or name one with `--session`"));
        }
        content.notes.extend(reasons.iter().map(|reason| format!("left out {reason}")));
        Ok(drafts)
    }
}

impl Made {
    fn new(session: String, draft: &Draft) -> Self {
        Self {
            id: draft.task.id(),
            session,
            status: TaskStatus::Draft,
            diff: if draft.diff().is_some() { "near_miss" } else { "none" },
            verifier: draft.task.spec.verifier.command.clone(),
            notes: draft.notes.clone(),
            task: draft.task.clone(),
        }
    }

    /// Becomes `task`, whose reference is the session's diff, if that passes.
    async fn try_reference(&mut self, task: RepoTask, k: NonZeroU32) -> Result<()> {
        let bench = Bench::new(task.clone(), &TrialOptions::default())?;
        let ending = match bench.verify(&task.reference().unwrap_or_default()).await {
            Ok(checked) if checked.verifier.passed == Some(true) => {
                let options = ValidateOptions { k: k.get(), ..ValidateOptions::default() };
                let validation = validate(&task, &options).await?;
                self.notes.extend(validation.problems);
                (self.status, self.diff, self.task) = (validation.status, "reference", task);
                return Ok(());
            }
            Ok(checked) => checked.verifier.ending,
            Err(error) => error.message,
        };
        self.notes
            .push(format!("the session's diff does not pass ({ending}), so it is a near miss"));
        Ok(())
    }
}
