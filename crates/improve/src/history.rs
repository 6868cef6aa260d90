//! The commits that changed the instruction files, and which of them each other commit contains.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use trialgate_exec::Git;
use trialgate_records::Result;
use trialgate_trace::Session;

use crate::shown;

/// Here `*` also matches slashes. Git is slower with `**/`, which would halve the list.
const INSTRUCTION_FILES: [&str; 13] = [
    "--",
    "AGENTS.md",
    "*/AGENTS.md",
    "CLAUDE.md",
    "*/CLAUDE.md",
    "GEMINI.md",
    "*/GEMINI.md",
    "SKILL.md",
    "*/SKILL.md",
    ".claude/rules",
    "*/.claude/rules/*",
    ".cursor/rules",
    "*/.cursor/rules/*",
];

/// Lists every commit, each before its parents.
const GRAPH: &str = "--topo-order";

/// A commit that changed the instruction files.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Commit {
    /// Its id.
    pub commit: String,
    /// The last such commit before it.
    pub previous: Option<String>,
    /// Its first parent, unless the history begins with it.
    #[serde(skip)]
    pub parent: Option<String>,
    /// Its repository.
    pub repo: PathBuf,
    /// When it was made, in epoch milliseconds.
    pub at: i64,
    /// Its message's first line.
    pub subject: String,
    /// The instruction files that it changed.
    pub files: Vec<FileStat>,
    /// The lines that it put in them, but for blank and moved ones.
    pub added_lines: Vec<String>,
}

/// How much of one file changed.
#[derive(Clone, Debug, Serialize)]
pub struct FileStat {
    /// The file.
    pub path: String,
    /// Lines put in.
    pub added: usize,
    /// Lines taken out.
    pub removed: usize,
}

/// A state of the instruction files, by its commit's time and place in the history. The default is
/// the state before any that was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Version(Option<(i64, usize)>);

/// Which changes of a history are read.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// This many of the newest.
    Newest(usize),
    /// All that were committed from this time on, in epoch milliseconds.
    Since(i64),
}

/// One repository's history. It takes a few git processes, however many sessions there are.
#[derive(Debug)]
pub(crate) struct History {
    git: Git,
    /// The newest on the branch that is checked out, newest first.
    pub changes: Vec<Commit>,
    versions: HashMap<String, Version>,
}

/// A line of `git rev-list --timestamp --parents`.
fn parse(line: &str) -> Option<(i64, &str, impl Iterator<Item = &str>)> {
    let mut words = line.split(' ');
    Some((words.next()?.parse().ok()?, words.next()?, words))
}

impl History {
    /// The history of the checkout at `root`.
    pub fn read(root: &Path, reach: Reach) -> Result<Self> {
        // A session's commit may be of another repository, and must not be fetched. Left to itself,
        // git writes to a pipe once for each commit.
        let git = Git::new(root).env("GIT_NO_LAZY_FETCH", "1").env("GIT_FLUSH", "0");
        let mut history = Self { git, changes: Vec::new(), versions: HashMap::default() };
        let bound = match reach {
            Reach::Newest(count) => format!("--max-count={count}"),
            Reach::Since(time) => format!("--max-age={}", time.max(0) / 1000),
        };
        let (listed, graph) = std::thread::scope(|scope| {
            let graph = scope.spawn(|| history.list("HEAD\n", &[GRAPH]));
            // With paths, a commit's parents are the nearest that changed those paths.
            let listed = history.list("HEAD\n", &[&[&*bound], &INSTRUCTION_FILES[..]].concat());
            (listed, graph.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)))
        });
        let listed = listed?;
        let commit = |(time, id, mut parents): (i64, &str, _)| Commit {
            commit: id.into(),
            previous: Iterator::next(&mut parents).map(str::to_owned),
            repo: root.into(),
            at: time.saturating_mul(1000),
            ..Commit::default()
        };
        let mut changes: Vec<_> = listed.lines().filter_map(parse).map(commit).collect();
        if !changes.is_empty() {
            history.describe(&mut changes)?;
            let marked = changes.iter().flat_map(|it| it.previous.iter().chain([&it.commit]));
            history.add_commits(&graph?, &marked.map(String::as_str).collect());
        }
        Ok(Self { changes, ..history })
    }

    /// Also takes in the commits that `sessions` began at on other branches, or on deleted ones.
    pub fn include<'a>(&mut self, sessions: impl Iterator<Item = &'a Session>) -> Result<()> {
        let is_id = |head: &&str| head.len() >= 40 && head.bytes().all(|it| it.is_ascii_hexdigit());
        let is_new = |head: &&str| !self.versions.contains_key(*head);
        let heads: BTreeSet<_> = sessions.filter_map(head).filter(is_new).filter(is_id).collect();
        if heads.is_empty() || self.changes.is_empty() {
            return Ok(());
        }
        let tips: String = heads.into_iter().chain(["^HEAD"]).flat_map(|it| [it, "\n"]).collect();
        let listed = self.list(&tips, &INSTRUCTION_FILES)?;
        let graph = self.list(&tips, &[GRAPH])?;
        self.add_commits(&graph, &listed.lines().filter_map(parse).map(|it| it.1).collect());
        Ok(())
    }

    /// The version that `session` ran on; `None` if its commit is unknown here.
    pub fn version_of(&self, session: &Session) -> Option<Version> {
        self.versions.get(head(session)?).copied()
    }

    /// The versions before and after `change`.
    pub fn sides(&self, change: &Commit) -> [Version; 2] {
        [change.previous.as_ref(), Some(&change.commit)]
            .map(|commit| commit.and_then(|it| self.versions.get(it).copied()).unwrap_or_default())
    }

    fn list(&self, tips: &str, options: &[&str]) -> Result<String> {
        let start = ["rev-list", "--timestamp", "--parents", "--ignore-missing", "--stdin"];
        let listed = self.git.feed(start.iter().chain(options), tips.as_bytes())?;
        Ok(String::from_utf8_lossy(&listed).into())
    }

    /// Gives each commit of `graph` the newest of the `marked` ones that it contains.
    fn add_commits(&mut self, graph: &str, marked: &HashSet<&str>) {
        for (time, id, parents) in graph.lines().rev().filter_map(parse) {
            let own = marked.contains(id).then_some(Version(Some((time, self.versions.len()))));
            let inherited = parents.filter_map(|parent| self.versions.get(parent).copied()).max();
            self.versions.insert(id.into(), own.or(inherited).unwrap_or_default());
        }
    }

    fn describe(&self, changes: &mut [Commit]) -> Result<()> {
        let options = "diff-tree --stdin --always --root --diff-merges=first-parent -p -U0 --format=%x00%P%n%s";
        let ids: String = changes.iter().flat_map(|it| [&it.commit, "\n"]).collect();
        let patches = self.git.feed(options.split(' ').chain(INSTRUCTION_FILES), ids.as_bytes())?;
        let patches = format!("\n{}", String::from_utf8_lossy(&patches));
        for (change, text) in changes.iter_mut().zip(patches.split("\n\0").skip(1)) {
            change.parent =
                text.split([' ', '\n']).next().filter(|it| !it.is_empty()).map(Into::into);
            change.subject = shown(text.lines().nth(1).unwrap_or_default());
            let (mut added, mut removed) = (Vec::new(), HashSet::default());
            for file in text.split("\ndiff --git ").skip(1) {
                let name = file.lines().next().and_then(|names| names.rsplit(" b/").next());
                let hunks = file.lines().skip_while(|line| !line.starts_with("@@"));
                let marked = |mark| hunks.clone().filter_map(move |line| line.strip_prefix(mark));
                change.files.push(FileStat {
                    path: name.unwrap_or_default().into(),
                    added: marked('+').count(),
                    removed: marked('-').count(),
                });
                added.extend(marked('+').map(str::trim));
                removed.extend(marked('-').map(str::trim));
            }
            added.retain(|line| !line.is_empty() && removed.insert(line));
            change.added_lines = added.into_iter().map(crate::redacted).collect();
        }
        Ok(())
    }
}

fn head(session: &Session) -> Option<&str> {
    session.repo.as_ref()?.head.as_deref()
}
