//! Makes a copy of a repository as it was at a step. The repository itself is only read.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::Serialize;
use trialgate_agents::{copy_tree, inside, remove_inside, write_inside};
use trialgate_exec::Git;
use trialgate_records::{Error, Reason, Result};
use trialgate_trace::{Body, FileChange, FileOp, Replay, Session, Step, Trace, path_ends_in};

/// A file that a session's last step wrote may be this much younger than the step.
const SLACK_MS: i64 = 2_000;

/// The state of a copy.
#[derive(Clone, Debug, Serialize)]
pub struct Rewound {
    /// The commit that it starts from.
    pub commit: String,
    /// Whether that is known to be the session's; else it is the repository's `HEAD`.
    pub commit_recorded: bool,
    /// The files that were first created at the step or later, and so are not in it.
    pub absent: Vec<String>,
    /// The files whose text at the step the record is not enough to tell.
    pub unknown: Vec<String>,
}

pub(super) struct Rewind<'a> {
    pub root: &'a Path,
    session: &'a Session,
    commit: String,
    commit_recorded: bool,
    cut_ms: i64,
    /// The tool calls of the session and its subagents, on either side of the cut.
    before: Vec<Step<'a>>,
    after: Vec<Step<'a>>,
}

impl<'a> Rewind<'a> {
    /// `traces` are the session and its subagents. `cut` is a time, and a place in the first's events.
    pub fn new(traces: &'a [Trace], (cut_ms, place): (i64, usize)) -> Result<Self> {
        let Trace { session, events } = &traces[0];
        let repo = session.repo.as_ref();
        let root = repo.and_then(|repo| repo.root.as_deref()).map(Path::new);
        let found = root.and_then(|root| {
            let git = Git::new(root);
            let recorded = repo?.head.as_ref().and_then(|head| git.commit(head));
            Some((root, recorded.is_some(), recorded.or_else(|| git.commit("HEAD"))?))
        });
        let (root, commit_recorded, commit) = found.ok_or_else(|| {
            let message = format!("session `{}` has no git repository on this machine", session.id);
            Error::new(Reason::NotFound, message)
                .help("without `--run`, the call is only sent again")
        })?;
        let mut before = traces[0].steps();
        let earlier = events[..place].iter().filter(|it| matches!(it.body, Body::ToolStart(_)));
        let mut after = before.split_off(earlier.count());
        for step in traces[1..].iter().flat_map(Trace::steps) {
            if step.event.ts < cut_ms { &mut before } else { &mut after }.push(step);
        }
        [&mut before, &mut after].into_iter().for_each(|it| it.sort_by_key(|step| step.event.ts));
        Ok(Self { root, session, commit, commit_recorded, cut_ms, before, after })
    }

    /// Fills the empty folder `copy`: the commit, then the edits made before the step, then whatever
    /// the repository's own files can tell better.
    pub fn copy_to(&self, copy: &Path) -> Result<Rewound> {
        self.check_out(copy)?;
        let original = |path: &str| fs::read_to_string(inside(copy, path).ok()?).ok();
        let [earlier, later] = [&self.before, &self.after].map(|steps| {
            let mut replay = Replay::new(self.session, &original);
            steps.iter().for_each(|step| replay.apply(step));
            (replay.files, replay.unknown)
        });
        let ((files, mut unknown), later): (_, BTreeSet<_>) =
            (earlier, later.0.into_keys().chain(later.1).collect());
        for (path, text) in &files {
            put(copy, path, text.as_deref())?;
        }

        let listed = self.uncommitted()?;
        let untouched: BTreeSet<_> =
            listed.iter().chain(files.keys()).chain(&unknown).cloned().collect();
        for path in untouched.difference(&later).filter(|path| self.is_older(path, self.cut_ms)) {
            copy_tree(&self.root.join(path), &inside(copy, path)?)?;
            unknown.remove(path);
        }

        let mut absent = Vec::new();
        for path in later {
            let (exists, was_touched) =
                (copy.join(&path).exists(), files.contains_key(&path) || unknown.contains(&path));
            let is_created =
                self.edits_of(&path).next().is_some_and(|it| it.1.op == FileOp::Create);
            // To a shell, overwriting is creating; a recorded commit knows better.
            if is_created && !was_touched && !(exists && self.commit_recorded) {
                remove_inside(copy, &path)?;
                absent.push(path);
                continue;
            }
            let is_doubtful =
                !self.commit_recorded || unknown.contains(&path) || !(exists || was_touched);
            let is_as_left = self.is_older(&path, self.session.ended_at.saturating_add(SLACK_MS));
            match self.undone(&path).filter(|_| is_doubtful || is_as_left) {
                Some(text) => {
                    put(copy, &path, Some(&text))?;
                    unknown.remove(&path);
                }
                None if is_doubtful => _ = unknown.insert(path),
                None => {}
            }
        }
        let Self { commit, commit_recorded, .. } = self;
        Ok(Rewound {
            commit: commit.clone(),
            commit_recorded: *commit_recorded,
            absent,
            unknown: unknown.into_iter().collect(),
        })
    }

    /// A fetch, as a clone would hold the later commits, and with them perhaps the answer.
    fn check_out(&self, copy: &Path) -> Result<()> {
        let git = Git::scratch(copy);
        git.bytes(["init", "--quiet"])?;
        let root = self.root.to_string_lossy();
        git.bytes([
            "fetch",
            "--quiet",
            "--no-tags",
            "--update-shallow",
            "--",
            &root,
            &self.commit,
        ])?;
        git.bytes(["reset", "--quiet", "--hard", &self.commit]).map(drop)
    }

    /// The repository's files that are not as in the commit. Ignored ones are left out.
    fn uncommitted(&self) -> Result<Vec<String>> {
        let git = Git::new(self.root);
        let changed =
            git.text(["diff", "--name-only", "--no-renames", "-z", &self.commit, "--"])?;
        let untracked = git.text(["ls-files", "--others", "--exclude-standard", "-z"])?;
        Ok((changed + &untracked).split_terminator('\0').map(Into::into).collect())
    }

    /// Whether the repository has this file, and it was last written before a time.
    fn is_older(&self, path: &str, time_ms: i64) -> bool {
        let file = fs::symlink_metadata(self.root.join(path)).ok().filter(fs::Metadata::is_file);
        let written = file.and_then(|file| file.modified().ok()?.duration_since(UNIX_EPOCH).ok());
        written.is_some_and(|written| (written.as_millis() as i64) < time_ms)
    }

    fn edits_of(&self, path: &str) -> impl DoubleEndedIterator<Item = (&Step<'a>, &FileChange)> {
        let edits =
            self.after.iter().flat_map(|step| step.edits.iter().map(move |it| (step, &**it)));
        edits.filter(move |(_, edit)| match Path::new(&edit.path).strip_prefix(self.root) {
            Ok(own) => own == Path::new(path),
            Err(_) => path_ends_in(path, &edit.path),
        })
    }

    /// The repository's file with every later edit taken back, if each is one that can be.
    fn undone(&self, path: &str) -> Option<String> {
        self.edits_of(path).next()?;
        let text = fs::read_to_string(self.root.join(path)).ok()?;
        self.edits_of(path).rev().try_fold(text, |text, (step, _)| {
            let input = Some(&step.call.input).filter(|_| step.call.tool == "Edit")?;
            let (old, new) = input["old_string"].as_str().zip(input["new_string"].as_str())?;
            let is_whole = !old.contains("[redacted:") && !old.contains(" bytes left out]");
            (is_whole && text.matches(new).count() == 1).then(|| text.replacen(new, old, 1))
        })
    }
}

/// Writes or removes a file. One that is there keeps its mode.
fn put(copy: &Path, path: &str, text: Option<&str>) -> Result<()> {
    match (text, inside(copy, path)) {
        (Some(text), Ok(file)) if file.is_file() => {
            fs::write(&file, text).map_err(|cause| Error::unwritable(&file, cause))
        }
        (Some(text), _) => write_inside(copy, path, text.as_bytes()).map(drop),
        (None, _) => remove_inside(copy, path),
    }
}
