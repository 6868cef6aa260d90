//! Joins the stored sessions to their repositories' histories.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashSet;
use serde::Serialize;
use trialgate_capture::{Entry, RepoScope, Sessions};
use trialgate_records::Result;

use crate::check::{Change, Comparison, judge};
use crate::history::History;
use crate::issues::{self, Issue};
use crate::scope::{Covered, Member, Scope};

/// A question about the sessions in a scope.
#[derive(Debug)]
pub struct Study {
    scope: Scope,
    most_changes: usize,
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
    /// The sessions on either side of any of them, and the window of commits.
    pub scope: Covered,
    /// The changes.
    pub changes: Vec<Change>,
    /// Whether the window holds older ones, which were not judged.
    pub more: bool,
}

impl Study {
    /// Reads the repository's history, which needs no session: an ingest may run meanwhile. A check
    /// will judge at most `most_changes`.
    ///
    /// # Errors
    ///
    /// If git fails.
    pub fn begin(scope: Scope, most_changes: usize) -> Result<Self> {
        let read = |root| History::read(root, most_changes.saturating_add(1));
        Ok(Self { history: scope.repo.root().map(read).transpose()?, scope, most_changes })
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

    /// Judges the changes that were committed from `since` on.
    ///
    /// # Errors
    ///
    /// If git fails, or the sessions' events cannot be read.
    pub fn check(&mut self, sessions: &Sessions, since: i64) -> Result<Checked> {
        let mut others = Vec::new();
        let mut repos = Vec::new();
        match &mut self.history {
            // A session in any checkout counts, if this one has its commit.
            Some(history) => repos.push((history, sessions.entries().iter().collect())),
            None => others = each_repo(sessions, since, self.most_changes),
        }
        repos.extend(others.iter_mut().map(|(history, all)| (history, std::mem::take(all))));
        for (history, entries) in &mut repos {
            entries.retain(|_| history.changes.iter().any(|change| change.at >= since));
            history.include(entries.iter().map(|entry| &entry.session))?;
        }
        let mut listed: Vec<_> = (repos.iter())
            .flat_map(|repo| repo.0.changes.iter().map(move |commit| (commit, repo)))
            .collect();
        // Two clones of one repository have the same commits.
        let mut seen = HashSet::default();
        listed.retain(|(commit, _)| commit.at >= since && seen.insert(&commit.commit));
        listed.sort_by_key(|(commit, _)| std::cmp::Reverse(commit.at));
        let more = listed.len() > self.most_changes;
        listed.truncate(self.most_changes);

        let mut ids = HashSet::default();
        let on_a_side = listed.iter().flat_map(|(commit, (history, entries))| {
            let sides = history.sides(commit);
            let version = |entry: &Entry| history.version_of(&entry.session);
            entries.iter().filter(move |it| version(it).is_some_and(|it| sides.contains(&it)))
        });
        let (members, scope) =
            self.scope.members(on_a_side.copied().filter(|entry| ids.insert(&entry.session.id)));
        let comparisons = listed.iter().map(|(commit, (history, _))| {
            let side = |version| {
                let ran_on = |it: &&Member| history.version_of(it.session) == Some(version);
                members.iter().filter(ran_on).collect()
            };
            Comparison::new(commit, history.sides(commit).map(side))
        });
        Ok(Checked {
            changes: judge(&comparisons.collect::<Vec<_>>(), sessions)?,
            scope: Covered { since, ..scope },
            more,
        })
    }
}

/// Each repository that has had a session since then and can still be read, with all its sessions.
fn each_repo(sessions: &Sessions, since: i64, most: usize) -> Vec<(History, Vec<&Entry>)> {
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
        repos.extend(History::read(root, most.saturating_add(1)).ok().map(|it| (it, entries)));
    }
    repos
}
