//! Which sessions would make good tasks.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use trialgate_capture::views::line;
use trialgate_capture::{Entry, Query, RepoScope, Search, Sessions, moment};
use trialgate_records::{Error, Reason, Result};
use trialgate_trace::{Activity, Session};

use super::redactor;
use crate::task::Start;

/// Which sessions to consider.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Those that ended from this time on, in epoch milliseconds.
    pub since: i64,
    /// Where they ran.
    pub repo: RepoScope,
    /// Only those with a failure flag.
    pub flagged: bool,
    /// Only those that match.
    pub query: Option<Query>,
}

/// The sessions that a filter lets through.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Candidates {
    /// Those that can become tasks, best first.
    pub ranked: Vec<Candidate>,
    /// Those that cannot, newest first.
    pub excluded: Vec<Excluded>,
}

/// A session that can become a task.
#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    /// Its id.
    pub id: String,
    /// The start of its first prompt.
    pub title: String,
    /// When it began, in epoch milliseconds.
    pub started_at: i64,
    /// How good a task it would make.
    pub points: u32,
    /// What earned them.
    pub reasons: Vec<String>,
    /// Its failure flags.
    pub flags: Vec<String>,
    /// The test command that it ran last.
    pub verifier: Option<String>,
}

/// A session that cannot.
#[derive(Clone, Debug, Serialize)]
pub struct Excluded {
    /// Its id.
    pub id: String,
    /// Why.
    pub reason: &'static str,
}

/// Ranks the sessions that `filter` lets through.
///
/// # Errors
///
/// If its query needs events that cannot be read.
pub fn candidates(sessions: &Sessions, filter: &Filter) -> Result<Candidates> {
    let query = filter.query.clone().map_or_else(|| "".parse(), Ok)?;
    let search = Search { query, subagents: true, runs: true, empty: false, facets: Vec::new() };
    let delegated = sessions.entries().iter().filter(|it| it.session.stats.files_changed > 0);
    let delegated: HashSet<_> = delegated.filter_map(|it| it.session.parent.as_ref()).collect();
    let (mut found, mut begun) = (Candidates::default(), HashSet::new());
    let mut entries = search.run(sessions)?.entries;
    entries.retain(|Entry { session, .. }| {
        session.ended_at >= filter.since
            && filter.repo.contains(session)
            && (!filter.flagged || !failure_flags(session).is_empty())
    });
    entries.sort_by_key(|entry| Reverse(entry.session.ended_at));
    for entry in entries {
        let (session, activity) = (&entry.session, entry.activity());
        let is_copied =
            activity.first_call.clone().is_some_and(|it| !begun.insert((session.started_at, it)));
        let has_edits = activity.edited || delegated.contains(&session.id);
        let obstacle = (start_of(session, &activity).err())
            .or((!has_edits).then_some("it changed no file"))
            .or(is_copied.then_some("a later session resumed it"));
        match obstacle {
            Some(reason) => found.excluded.push(Excluded { id: session.id.clone(), reason }),
            None => found.ranked.push(score(session, &activity)),
        }
    }
    found.ranked.sort_by_key(|candidate| Reverse((candidate.points, candidate.started_at)));
    Ok(found)
}

/// The session that `reference` names, which must have run in `repo`. `latest` is the newest there.
///
/// # Errors
///
/// If there is none, or it is another repository's.
pub fn find_session<'a>(
    sessions: &'a Sessions,
    reference: &str,
    repo: &RepoScope,
) -> Result<&'a Entry> {
    if reference == "latest" {
        let own = sessions.entries().iter().filter(|Entry { session, .. }| {
            session.parent.is_none()
                && session.run_id.is_none()
                && !session.is_empty()
                && repo.contains(session)
        });
        return own.max_by_key(|entry| entry.session.started_at).ok_or_else(|| {
            Error::new(Reason::NotFound, "no session has run in this repository")
                .help("`trialgate sessions` lists those of every folder")
        });
    }
    Some(sessions.find(reference)?).filter(|entry| repo.contains(&entry.session)).ok_or_else(|| {
        Error::usage(format!("session `{reference}` ran in another repository"))
            .help("pass `--repo DIR` or `--repo all` to copy its prompts here")
    })
}

/// Where a task that is made of `session` starts, or why none can be.
pub(super) fn start_of(session: &Session, activity: &Activity) -> Result<Start, &'static str> {
    let repo = session.repo.as_ref().and_then(|it| it.root.as_ref().zip(it.head.as_ref()));
    match repo {
        _ if session.parent.is_some() => Err("it is a subagent"),
        _ if session.run_id.is_some() => Err("it is a trial of an eval"),
        _ if activity.prompt.is_none() => Err("it has no prompt"),
        None => Err("the commit that it began at is unknown"),
        Some((root, _)) if !Path::new(root).join(".git").exists() => Err("its checkout is gone"),
        Some((root, head)) => Ok(Start { commit: head.clone(), repo: root.into() }),
    }
}

pub(super) fn failure_flags(session: &Session) -> Vec<String> {
    session.flags.iter().filter(|flag| flag.is_failure()).map(|flag| flag.name.clone()).collect()
}

pub(super) fn guess_verifier(activity: &Activity) -> Option<String> {
    let tests = activity.checks.iter().filter(|check| check.runs_tests);
    tests.map(|check| &check.command).rfind(|it| redactor().redact(it) == **it).cloned()
}

fn score(session: &Session, activity: &Activity) -> Candidate {
    let (flags, verifier) = (failure_flags(session), guess_verifier(activity));
    let flagged = format!("flagged {}", flags.join(" and "));
    let signs = [
        (2, !flags.is_empty(), &*flagged),
        (2, verifier.is_some(), "ran tests"),
        (2, activity.pushback, "the user pushed back"),
        (1, session.stats.tests_passed == Some(false), "tests still failed"),
        (1, moment("7d").is_some_and(|recent| session.ended_at >= recent), "in the last 7 days"),
        (1, activity.edited_failing_test, "edited a failing test"),
        (1, session.stats.turns > 1, "several turns"),
    ];
    let earned = signs.iter().filter(|(_, holds, _)| *holds);
    Candidate {
        id: session.id.clone(),
        title: line(&redactor().redact(activity.prompt.as_deref().unwrap_or_default()), 120),
        started_at: session.started_at,
        points: earned.clone().map(|(points, ..)| points).sum(),
        reasons: earned.map(|(.., reason)| (*reason).into()).collect(),
        flags,
        verifier,
    }
}
