//! Joins the stored sessions to their repositories' histories.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use trialgate_capture::{Entry, RepoScope, Sessions};
use trialgate_records::Result;

use crate::check::{Change, Comparison, judge};
use crate::history::{History, Reach};
use crate::issues::{self, Issue};
use crate::scope::{Covered, Member, Scope};

/// A question about the sessions in a scope.
#[derive(Debug)]
pub struct Study {
    scope: Scope,
    reach: Reach,
    /// That of the scope's repository, if it has just one.
    history: Option<History>,
}

/// The issues, worst first.
#[derive(Debug, Serialize)]
pub struct Ranked {
    /// What they were found in.
    pub scope: Covered,
    /// The issues.
    pub issues: Vec<Issue>,
}

/// The verdicts on the changes, newest first.
#[derive(Debug, Serialize)]
pub struct Checked {
    /// The sessions on either side of any change that was judged, and the window of commits.
    pub scope: Covered,
    /// The newest changes, and every older one that is Regressed.
    pub changes: Vec<Change>,
    /// Whether the window holds other changes.
    pub more: bool,
}

impl Study {
    /// Reads the repository's history, which needs no session: an ingest may run meanwhile. A check
    /// will judge the changes within `reach`.
    ///
    /// # Errors
    ///
    /// If git fails.
    pub fn begin(scope: Scope, reach: Reach) -> Result<Self> {
        let history = scope.repo.root().map(|root| History::read(root, reach)).transpose()?;
        Ok(Self { scope, reach, history })
    }

    /// What goes wrong in the sessions. A line names the check that is usual in `home`.
    ///
    /// # Errors
    ///
    /// If git fails.
    pub fn issues(&mut self, sessions: &Sessions, home: Option<&RepoScope>) -> Result<Ranked> {
        let Scope { since, repo, .. } = &self.scope;
        let entries = sessions.entries().iter();
        let entries =
            entries.filter(|it| it.session.ended_at >= *since && repo.contains(&it.session));
        let (members, scope) = self.scope.members(entries);
        if let Some(history) = &mut self.history {
            history.include(members.iter().map(|member| member.session))?;
        }
        Ok(Ranked { issues: issues::rank(&members, self.history.as_ref(), home), scope })
    }

    /// Judges the changes that were committed from `since` on, and gives the newest `limit`.
    ///
    /// # Errors
    ///
    /// If git fails, or the sessions' events cannot be read.
    pub fn check(&mut self, sessions: &Sessions, since: i64, limit: usize) -> Result<Checked> {
        let mut others = Vec::new();
        let mut repos = Vec::new();
        match &mut self.history {
            // A session in any checkout counts, if this one has its commit.
            Some(history) => repos.push((history, sessions.entries().iter().collect())),
            None => others = each_repo(sessions, since, self.reach),
        }
        repos.extend(others.iter_mut().map(|(history, all)| (history, std::mem::take(all))));
        for (history, entries) in &mut repos {
            entries.retain(|_| history.changes.iter().any(|change| change.at >= since));
            history.include(entries.iter().map(|entry| &entry.session))?;
        }
        let mut listed = Vec::new();
        for (nth, (history, _)) in repos.iter().enumerate() {
            let sides = |commit| history.sides(commit).map(|version| (nth, version));
            listed.extend(history.changes.iter().map(|commit| (commit, sides(commit))));
        }
        // Two clones of one repository have the same commits.
        let mut seen = HashSet::default();
        listed.retain(|(commit, _)| commit.at >= since && seen.insert(&commit.commit));
        listed.sort_by_key(|(commit, _)| std::cmp::Reverse(commit.at));
        if let Reach::Newest(count) = self.reach {
            listed.truncate(count);
        }

        // A side is a repository, by its place, and one of its versions.
        let mut sides: HashMap<_, Vec<&Member>> =
            listed.iter().flat_map(|it| it.1).map(|side| (side, Vec::new())).collect();
        let (mut on_a_side, mut side_of) = (Vec::new(), HashMap::default());
        for (nth, (history, entries)) in repos.iter().enumerate() {
            for &entry in entries {
                let side = history.version_of(&entry.session).map(|version| (nth, version));
                if let Some(side) = side.filter(|side| sides.contains_key(side)) {
                    side_of.insert(&entry.session.id, side);
                    on_a_side.push(entry);
                }
            }
        }
        let (members, scope) = self.scope.members(on_a_side.into_iter());
        for member in &members {
            sides.entry(side_of[&member.session.id]).or_default().push(member);
        }
        let comparisons = (listed.iter())
            .map(|(commit, keys)| Comparison::new(commit, keys.map(|key| sides[&key].clone())));
        let is_given = |(nth, it): &(usize, Comparison)| *nth < limit || it.is_regressed();
        let given: Vec<_> = comparisons.enumerate().filter(is_given).map(|it| it.1).collect();
        Ok(Checked {
            changes: judge(&given, sessions)?,
            scope: Covered { since, ..scope },
            more: given.len() < listed.len(),
        })
    }
}

/// Each repository that has had a session since then and can still be read, with all its sessions.
fn each_repo(sessions: &Sessions, since: i64, reach: Reach) -> Vec<(History, Vec<&Entry>)> {
    let mut by_root = BTreeMap::<&Path, Vec<&Entry>>::new();
    for entry in sessions.entries().iter().filter(|entry| entry.session.run_id.is_none()) {
        let root = entry.session.repo.as_ref().and_then(|repo| repo.root.as_deref());
        root.into_iter().for_each(|root| by_root.entry(Path::new(root)).or_default().push(entry));
    }
    let mut repos = Vec::new();
    while let Some((root, mut entries)) = by_root.pop_first() {
        let is_live =
            entries.iter().any(|it| it.session.ended_at >= since) && root.join(".git").exists();
        let Some(Ok(repo)) = is_live.then(|| RepoScope::new(root.to_str())) else { continue };
        let worktrees = by_root.extract_if(.., |_, others| repo.contains(&others[0].session));
        entries.extend(worktrees.flat_map(|(_, others)| others));
        repos.extend(History::read(root, reach).ok().map(|it| (it, entries)));
    }
    repos
}
