//! Compares the sessions after a change of instructions with those before it.

mod adherence;
mod measures;
mod verdict;

use rayon::prelude::*;
use serde::Serialize;
use trialgate_capture::Sessions;
use trialgate_records::Result;

pub use adherence::Adherence;
pub use measures::{Evidence, FlagShare, Observed, Share, Shift, Work};
pub use verdict::Verdict;

use crate::scope::{Member, commonest};
use crate::{Commit, short, shown};

/// A p-value at or under this is significant.
pub const ALPHA: f64 = 0.1;

/// A change of instructions, and what followed it.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The commit.
    #[serde(flatten)]
    pub commit: Commit,
    /// The verdict.
    pub verdict: Verdict,
    /// Why, in a sentence.
    pub reason: String,
    /// Whether it falls short of a bound that holds however often it is looked at.
    pub provisional: bool,
    /// Always true: sessions were not assigned to the sides at random.
    pub observational: bool,
    /// What else differs between the sides.
    pub confounders: Vec<String>,
    /// The sessions on the version before.
    pub before: Side,
    /// The sessions on this one.
    pub after: Side,
    /// The tests.
    #[serde(flatten)]
    pub evidence: Evidence,
    /// The A/B test that would settle it, unless no commit comes before it.
    pub next: Option<String>,
}

/// The sessions on one version of the instructions.
#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// How many count.
    pub sessions: usize,
    /// How many of those have a failure flag.
    pub flagged: usize,
    /// How many more were left out as idle.
    pub idle: usize,
    /// The flagged ones, newest first.
    pub flagged_sessions: Vec<FlaggedSession>,
}

/// A session with a failure flag.
#[derive(Clone, Debug, Serialize)]
pub struct FlaggedSession {
    /// Its id.
    pub id: String,
    /// When it began, in epoch milliseconds.
    pub at: i64,
    /// Its title.
    pub title: Option<String>,
    /// Its failure flags.
    pub flags: Vec<String>,
}

/// A change, with the sessions before and after it.
pub(crate) struct Comparison<'a> {
    commit: &'a Commit,
    sides: [Vec<&'a Member<'a>>; 2],
    /// How many were left out of each side.
    idle: [usize; 2],
}

impl<'a> Comparison<'a> {
    pub fn new(commit: &'a Commit, mut sides: [Vec<&'a Member<'a>>; 2]) -> Self {
        let idle = sides.each_mut().map(|side| side.extract_if(.., |it| it.is_idle()).count());
        Self { commit, sides, idle }
    }

    /// Whether its verdict will be Regressed, which takes only one quick test to know.
    pub fn is_regressed(&self) -> bool {
        let is_flagged = |member: &&&Member| member.flags().next().is_some();
        let flagged = self.sides.each_ref().map(|side| side.iter().filter(is_flagged).count());
        Share::new(flagged, self.sides.each_ref().map(Vec::len)).is_regression()
    }
}

pub(crate) fn judge(comparisons: &[Comparison], sessions: &Sessions) -> Result<Vec<Change>> {
    let adherence = adherence::measure(comparisons, sessions)?;
    comparisons.par_iter().zip(adherence).map(|(it, adherence)| change(it, adherence)).collect()
}

fn change(
    Comparison { commit, sides, idle }: &Comparison,
    adherence: Vec<Adherence>,
) -> Result<Change> {
    let [before, after] = [0, 1].map(|nth| side(&sides[nth], idle[nth]));
    let observed =
        sides.each_ref().map(|side| side.iter().map(|it| observe(it)).collect::<Vec<_>>());
    let evidence = Evidence::new(&observed[0], &observed[1], adherence)?;
    let verdict = evidence.verdict();
    let id = short(&commit.commit);
    let previous = commit.previous.as_deref().or(commit.parent.as_deref()).map(short);
    Ok(Change {
        commit: Commit::clone(commit),
        reason: evidence.reason(),
        provisional: !evidence.holds_at_any_time(),
        observational: true,
        confounders: confounders(sides),
        next: previous.map(|previous| format!("trialgate harness compare git:{previous} git:{id}")),
        verdict,
        before,
        after,
        evidence,
    })
}

fn observe<'a>(member: &'a Member) -> Observed<'a> {
    let session = member.session;
    Observed {
        flags: member.flags().map(|flag| flag.name.as_str()).collect(),
        tool_calls: session.stats.tool_calls as f64,
        duration_ms: session.ended_at.saturating_sub(session.started_at).max(0) as f64,
    }
}

fn side(members: &[&Member], idle: usize) -> Side {
    let listed = |member: &&Member| {
        let (session, flags) = (member.session, observe(member).flags);
        (!flags.is_empty()).then(|| FlaggedSession {
            id: session.id.clone(),
            at: session.started_at,
            title: session.title.as_deref().map(shown),
            flags: flags.into_iter().map(Into::into).collect(),
        })
    };
    let mut flagged_sessions: Vec<_> = members.iter().filter_map(listed).collect();
    flagged_sessions.sort_by_key(|session| std::cmp::Reverse(session.at));
    Side { sessions: members.len(), flagged: flagged_sessions.len(), idle, flagged_sessions }
}

fn confounders(sides: &[Vec<&Member>; 2]) -> Vec<String> {
    let agents = sides.each_ref().map(|side| commonest(side.iter().map(|it| &it.session.agent)));
    let models =
        sides.each_ref().map(|side| commonest(side.iter().flat_map(|it| &it.session.model)));
    let changed = |(what, usual): (&str, [Option<&String>; 2])| {
        let (before, after) = (usual[0]?, usual[1]?);
        (before != after).then(|| format!("the usual {what} changed from {before} to {after}"))
    };
    [("agent", agents), ("model", models)].into_iter().filter_map(changed).collect()
}
