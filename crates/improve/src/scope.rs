//! Which sessions are looked at.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use foldhash::HashSet;
use rayon::prelude::*;
use regex::bytes::Regex;
use serde::Serialize;
use trialgate_capture::{Entry, RepoScope};
use trialgate_trace::{Activity, Launch, Session};

/// Which sessions are looked at. Subagents, trials and empty sessions never are.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// When the window opens, in epoch milliseconds: of sessions for issues, of commits for a check.
    pub since: i64,
    /// Where they ran.
    pub repo: RepoScope,
    /// The agents that count; all, if there are none.
    pub agents: Vec<String>,
    /// Whether those that a program started count.
    pub headless: bool,
}

/// What an answer rests on.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Covered {
    /// How many sessions.
    pub sessions: usize,
    /// When the window opens.
    pub since: i64,
    /// The repository; `None` for all.
    pub repo: Option<PathBuf>,
    /// The sessions of each agent.
    pub agents: BTreeMap<String, usize>,
    /// Headless sessions that would otherwise have counted.
    pub headless_left_out: usize,
}

/// A session that counts.
pub(crate) struct Member<'a> {
    pub entry: &'a Entry,
    pub session: &'a Session,
    pub activity: Activity,
}

impl Scope {
    /// Those of `entries` that count, newest first, wherever and whenever they ran.
    pub(crate) fn members<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> (Vec<Member<'a>>, Covered) {
        let is_wanted = |Entry { session, .. }: &&Entry| {
            let is_named = |agent: &String| agent.eq_ignore_ascii_case(&session.agent);
            session.parent.is_none()
                && session.run_id.is_none()
                && !session.is_empty()
                && (self.agents.is_empty() || self.agents.iter().any(is_named))
        };
        let is_headless = |entry: &&Entry| entry.session.stats.launch == Some(Launch::Headless);
        let (left_out, mut kept): (Vec<_>, Vec<_>) =
            entries.filter(is_wanted).partition(|entry| !self.headless && is_headless(entry));
        kept.sort_unstable_by_key(|it| (std::cmp::Reverse(it.session.ended_at), &it.session.id));
        let member = |entry: &'a Entry| Member {
            entry,
            session: &entry.session,
            activity: entry.activity(),
        };
        let mut members: Vec<_> = kept.into_par_iter().map(member).collect();
        // A resumed session holds a copy of the one before it. They are one piece of evidence.
        let mut begun = HashSet::default();
        members.retain(|Member { session, activity, .. }| {
            activity.first_call.clone().is_none_or(|call| begun.insert((session.started_at, call)))
        });
        let mut agents = BTreeMap::<&str, usize>::new();
        members.iter().for_each(|it| *agents.entry(&it.session.agent).or_default() += 1);
        let covered = Covered {
            sessions: members.len(),
            since: self.since,
            repo: self.repo.root().map(Into::into),
            agents: agents.into_iter().map(|(agent, count)| (agent.into(), count)).collect(),
            headless_left_out: left_out.len(),
        };
        (members, covered)
    }
}

impl Member<'_> {
    /// Whether it says nothing of the instructions: it used no tool of its own, or was logged out.
    pub fn is_idle(&self) -> bool {
        static LOGGED_OUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?i-u)not logged in|/login|invalid (x-)?api.key|authentication_(error|failed)",
            )
            .expect("a valid pattern")
        });
        let stats = &self.session.stats;
        stats.tools.keys().all(|tool| tool.starts_with("mcp__"))
            || stats.llm_errors.error.as_ref().is_some_and(|it| LOGGED_OUT.is_match(it.as_bytes()))
    }

    /// Its failure flags.
    pub fn flags(&self) -> impl Iterator<Item = &trialgate_trace::Flag> {
        self.session.flags.iter().filter(|flag| flag.is_failure())
    }
}

/// The value that occurs most; of equals, the first in order.
pub(crate) fn commonest<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().rev().max_by_key(|(_, count)| *count).map(|(value, _)| value)
}
