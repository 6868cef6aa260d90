//! What goes wrong, and what to fix first.

mod cache;
mod remedies;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Serialize;
use trialgate_capture::RepoScope;
use trialgate_records::named_enum;
use trialgate_trace::Failure;

pub use cache::{CacheCost, Cause};
pub use remedies::Remedy;

use crate::history::History;
use crate::scope::{Member, commonest};
use crate::{short, shown};

named_enum! {
    /// How severe an issue is.
    pub enum Band {
        /// A score under 40.
        Low = "low",
        /// From 40.
        High = "high",
        /// From 70.
        Critical = "critical",
    }
}

/// One thing that goes wrong.
#[derive(Clone, Debug, Serialize)]
pub struct Issue {
    /// Its place in the ranking, from 1.
    pub number: usize,
    /// `flag:NAME`, `command:NAME:HASH` or `cache`.
    pub id: String,
    /// What goes wrong.
    pub title: String,
    /// How many sessions had it.
    pub sessions: usize,
    /// How bad and how widespread it is, up to 100.
    pub score: u32,
    /// The score, in a word.
    pub band: Band,
    /// When it last happened, in epoch milliseconds.
    pub last_seen: i64,
    /// That time.
    pub example: Example,
    /// The agent that most of its sessions used.
    pub agent: String,
    /// Whether it is a test command that fails before the agent has changed anything.
    pub broken_setup: bool,
    /// Set if the current instructions have been used without it.
    pub not_seen: Option<NotSeen>,
    /// What to do.
    #[serde(flatten)]
    pub remedy: Remedy,
    /// The money, for `cache`.
    #[serde(flatten)]
    pub cache: Option<CacheCost>,
}

/// One time that an issue happened.
#[derive(Clone, Debug, Serialize)]
pub struct Example {
    /// The session's id.
    pub session: String,
    /// The start of its first prompt.
    pub prompt: Option<String>,
    /// The shell line that failed.
    pub command: Option<String>,
    /// The error line, or the flag's evidence.
    pub evidence: String,
}

/// The sessions on the current instructions, none of which had an issue.
#[derive(Clone, Debug, Serialize)]
pub struct NotSeen {
    /// The commit that last changed the instructions.
    pub commit: String,
    /// How many sessions have run on it.
    pub sessions: usize,
}

/// An issue in one session.
struct Hit<'a> {
    member: &'a Member<'a>,
    at: i64,
    command: Option<&'a str>,
    evidence: &'a str,
}

/// An issue before it is scored. It has a hit in at least one session, and at most one in each.
struct Found<'a> {
    id: String,
    title: String,
    weight: u32,
    remedy: Remedy,
    hits: Vec<Hit<'a>>,
    broken_setup: bool,
    cache: Option<CacheCost>,
}

/// The issues of `members`, worst first.
pub(crate) fn rank(
    members: &[Member],
    history: Option<&History>,
    home: Option<&RepoScope>,
) -> Vec<Issue> {
    let at_home = members.iter().filter(|it| home.is_some_and(|home| home.contains(it.session)));
    let checks = at_home.flat_map(|member| &member.activity.checks);
    // Of checks that are used as often, one that runs tests wins, and then the shortest.
    let check = commonest(checks.map(|it| (!it.runs_tests, it.command.len(), &it.command)));
    let check =
        check.map(|(.., command)| crate::redacted(command)).filter(|it| !it.contains("[redacted:"));

    let current = history.and_then(|history| Some((history, history.changes.first()?)));
    let is_current = |member: &Member| {
        current.is_some_and(|(history, change)| {
            history.version_of(member.session) == Some(history.sides(change)[1])
        })
    };
    let on_current = members.iter().filter(|it| is_current(it) && !it.is_idle()).count();
    let not_seen = current.filter(|_| on_current > 0);
    let not_seen =
        not_seen.map(|(_, it)| NotSeen { commit: it.commit.clone(), sessions: on_current });

    let found =
        flags(members, check.as_deref()).chain(failures(members)).chain(cache::find(members));
    let issue = |found: Found| {
        let is_gone = !found.hits.iter().any(|hit| is_current(hit.member));
        found.score(members.len(), not_seen.clone().filter(|_| is_gone))
    };
    let mut issues: Vec<_> = found.filter_map(issue).collect();
    let key = |it: &Issue| {
        (it.not_seen.is_some(), it.sessions < 2, Reverse((it.score, it.sessions, it.last_seen)))
    };
    issues.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.id.cmp(&b.id)));
    issues.iter_mut().zip(1..).for_each(|(issue, number)| issue.number = number);
    issues
}

fn flags<'a>(members: &'a [Member], check: Option<&'a str>) -> impl Iterator<Item = Found<'a>> {
    let mut by_name = BTreeMap::<&str, Vec<Hit>>::new();
    for (member, flag) in members.iter().flat_map(|it| it.flags().map(move |flag| (it, flag))) {
        let hits = by_name.entry(&flag.name).or_default();
        if hits.last().is_none_or(|last| last.member.session.id != member.session.id) {
            hits.push(Hit { member, at: flag.at, command: None, evidence: &flag.detail });
        }
    }
    by_name.into_iter().map(move |(name, hits)| {
        let (weight, title, remedy) = remedies::of_flag(name, check);
        let id = format!("flag:{name}");
        Found { id, title, weight, remedy, hits, broken_setup: false, cache: None }
    })
}

fn failures<'a>(members: &'a [Member]) -> impl Iterator<Item = Found<'a>> {
    let mut by_way = BTreeMap::<(&str, &str), Vec<(&Member, &Failure)>>::new();
    // A call that two sessions hold, as after a resume, failed once.
    let mut calls = HashSet::default();
    for member in members {
        for failure in &member.activity.failures {
            if failure.call.as_ref().is_none_or(|call| calls.insert((call, failure.at))) {
                by_way
                    .entry((&failure.name, &failure.signature))
                    .or_default()
                    .push((member, failure));
            }
        }
    }
    by_way.into_iter().filter(|(_, all)| all.len() >= 2).map(|((name, signature), all)| {
        let broken_setup = 2 * all.iter().filter(|it| it.1.predates_edits).count() >= all.len();
        let name = shown(name);
        let (weight, title, remedy) =
            remedies::of_failure(&name, all[0].1.line.is_some(), broken_setup);
        let hit = |(member, failure): (&'a Member, &'a Failure)| Hit {
            member,
            at: failure.at,
            command: failure.line.as_deref(),
            evidence: &failure.error,
        };
        let id = format!("command:{}:{signature}", name.replace(' ', "-"));
        let hits = all.into_iter().map(hit).collect();
        Found { id, title, weight, remedy, hits, broken_setup, cache: None }
    })
}

impl Found<'_> {
    fn score(self, in_scope: usize, not_seen: Option<NotSeen>) -> Option<Issue> {
        let Self { id, title, weight, remedy, hits, broken_setup, cache } = self;
        let Hit { member, at, command, evidence } = hits.iter().max_by_key(|hit| hit.at)?;
        // In whole numbers, so that a half rounds up on every machine.
        let score =
            ((weight as usize * (in_scope + hits.len()) + in_scope) / (2 * in_scope)) as u32;
        let gone = |NotSeen { commit, .. }: &NotSeen| {
            Remedy::Advice(format!(
                "`trialgate improve check` says whether {} is why.",
                short(commit)
            ))
        };
        let prompt = member.activity.prompt.as_ref().or(member.session.title.as_ref());
        Some(Issue {
            number: 0,
            sessions: hits.len(),
            band: match score {
                ..40 => Band::Low,
                40..70 => Band::High,
                _ => Band::Critical,
            },
            last_seen: *at,
            example: Example {
                session: member.session.id.clone(),
                prompt: prompt.map(|prompt| shown(prompt)),
                command: command.map(shown),
                evidence: shown(evidence),
            },
            agent: commonest(hits.iter().map(|hit| &hit.member.session.agent))?.clone(),
            remedy: not_seen.as_ref().map_or(remedy, gone),
            id,
            title,
            score,
            broken_setup,
            not_seen,
            cache,
        })
    }
}
