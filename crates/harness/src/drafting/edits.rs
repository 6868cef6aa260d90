//! A session's changes to its start commit.

use std::collections::BTreeSet;
use std::fs;

use globset::Glob;
use trialgate_exec::Git;
use trialgate_records::{Error, Result, some_of};
use trialgate_trace::{Replay, Trace};

use super::redactor;
use crate::task::{RepoTask, check_path};
use crate::trial::{Scratch, Texts, is_test};

pub struct Edits<'a> {
    scratch: &'a Scratch,
    texts: Texts,
    /// The files that were changed in a way that cannot be done again.
    pub unknown: BTreeSet<String>,
}

impl<'a> Edits<'a> {
    /// Does the edits of a session and its subagents again, in the order of their times.
    pub fn replay(traces: &[Trace], scratch: &'a Scratch, notes: &mut Vec<String>) -> Self {
        let original = |path: &str| scratch.workspace().read(path);
        let mut steps: Vec<_> = traces.iter().flat_map(Trace::steps).collect();
        if traces.len() > 1 {
            steps.sort_by_key(|step| step.event.ts);
        }
        let mut replay = Replay::new(&traces[0].session, &original);
        steps.iter().for_each(|step| replay.apply(step));
        let Replay { files: mut texts, mut unknown, .. } = replay;
        let ignored = scratch.ignored(texts.keys().chain(&unknown));
        let is_kept = |path: &String| !ignored.contains(path) && check_path(path).is_ok();
        texts.retain(|path, text| is_kept(path) && *text != original(path));
        unknown.retain(is_kept);
        if !unknown.is_empty() {
            let files = some_of(&Vec::from_iter(unknown.clone()));
            notes.push(format!(
                "the diff is partial: the transcript lacks the whole change to {files}"
            ));
        }
        Self { scratch, texts, unknown }
    }

    /// A test with an unknown change counts as altered.
    pub fn altered_tests(&self, task: &RepoTask) -> Result<Vec<String>> {
        let mut texts = self.texts.clone();
        texts.extend(
            self.unknown
                .iter()
                .filter(|path| is_test(path) || is_test(&format!("{path}/")))
                .map(|path| (path.clone(), None)),
        );
        self.scratch.weakened_tests(task, &texts)
    }

    /// Moves the files that `globs` match out of the diff, and among `task`'s hidden files.
    pub fn hide(
        &mut self,
        globs: &[String],
        altered: &[String],
        task: &mut RepoTask,
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let root = task.spec.start.as_ref().map(|start| start.repo.clone()).unwrap_or_default();
        for given in globs {
            let bad = |cause| Error::usage(cause).at("--hidden-test").help("correct the glob");
            let glob = Glob::new(given.trim_start_matches("./")).map_err(bad)?.compile_matcher();
            let written = self.texts.iter().filter(|(path, _)| glob.is_match(path));
            // An altered test would pass what it should fail: the verifier gets it as it began.
            let text = |(path, text): (&String, &Option<String>)| {
                let text = if altered.contains(path) {
                    self.scratch.workspace().read(path)
                } else {
                    text.clone()
                };
                Some((path.clone(), text?))
            };
            let mut found: Vec<_> = written.filter_map(text).collect();
            if found.is_empty() {
                let listing =
                    Git::new(&root).text(["ls-files", "-z", "-c", "-o", "--exclude-standard"])?;
                let paths = listing
                    .split('\0')
                    .filter(|it| glob.is_match(it) && !root.join(it).is_symlink());
                found.extend(
                    paths.filter_map(|it| {
                        Some((it.into(), fs::read_to_string(root.join(it)).ok()?))
                    }),
                );
                notes.push(format!(
                    "the session wrote no {given}, so that is taken from the checkout as it is now"
                ));
            }
            if found.is_empty() {
                return Err(Error::usage(format!("`--hidden-test {given}` matches no text file"))
                    .help("give a glob from the repository's top, of files that the session wrote or the checkout has"));
            }
            for (path, text) in found {
                task.add_file(&format!("tests/{path}"), redactor().redact(&text).into_owned());
            }
        }
        let hidden = task.hidden_files();
        self.texts.retain(|path, _| altered.contains(path) || !hidden.contains_key(path));
        let added = self
            .texts
            .iter()
            .filter(|(path, text)| text.is_some() && is_test(path) && !altered.contains(path));
        let added: Vec<_> = added.map(|(path, _)| path.clone()).collect();
        if !added.is_empty() {
            notes.push(format!(
                "the session wrote tests in {}; `--hidden-test` gives them to the verifier",
                some_of(&added)
            ));
        }
        Ok(())
    }

    /// The diff, without any file whose part of it quotes a secret: redacted, it would not apply.
    pub fn patch(&self, notes: &mut Vec<String>) -> Result<String> {
        let patch = self.scratch.patch(&self.texts)?;
        let lines: Vec<_> = patch.split_inclusive('\n').collect();
        let mut kept = String::new();
        for file in lines.chunk_by(|_, next| !next.starts_with("diff --git ")) {
            // The marks at the starts of lines would hide a secret that is known by its place.
            let bare: String =
                file.iter().map(|it| it.strip_prefix(['+', '-', ' ']).unwrap_or(it)).collect();
            match redactor().redact(&bare) == bare {
                true => kept.extend(file.iter().copied()),
                false => {
                    let name = file[0].trim_end().rsplit(" b/").next().unwrap_or_default();
                    notes.push(format!(
                        "{name} is left out of the diff, which would quote a secret in it"
                    ));
                }
            }
        }
        Ok(kept)
    }
}
