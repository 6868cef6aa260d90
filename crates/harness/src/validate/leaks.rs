//! Looks for a task's answer where its agent can read it.
//!
//! There is no history to search: a trial's repository has one commit.

use std::collections::{BTreeSet, HashSet};

use similar::{ChangeTag, TextDiff};

use crate::task::{RepoTask, Work};
use crate::trial::{FileDiff, Workspace};

/// A text that holds this share of some lines holds them.
const SHARE: f64 = 0.8;
/// Less than this much code, spaces aside, can be in any text by chance.
const MIN_CHARS: usize = 16;
/// A short answer in words may be a name or a number, which the tree is meant to hold.
const MIN_ANSWER_CHARS: usize = 80;
const MAX_SEARCHED_LINES: usize = 50;

/// Where the `reference`, which makes `changes`, can be read.
pub(super) fn find(
    task: &RepoTask,
    reference: &Work,
    changes: &[FileDiff],
    tree: &Workspace,
) -> Option<String> {
    let (mut added, mut context) = (BTreeSet::new(), BTreeSet::new());
    let texts: Vec<_> = changes.iter().map(FileDiff::texts).collect();
    // Code that only moves is no secret.
    let known: HashSet<_> = texts.iter().flat_map(|[old, _]| old.lines()).map(str::trim).collect();
    for [old, new] in &texts {
        let diff = TextDiff::from_lines(old.as_str(), new.as_str());
        for change in diff.grouped_ops(2).iter().flatten().flat_map(|op| diff.iter_changes(op)) {
            match (change.tag(), change.value().trim()) {
                (_, line) if !line.contains(char::is_alphanumeric) => {}
                (ChangeTag::Insert, line) if !known.contains(line) => _ = added.insert(line),
                (ChangeTag::Equal, line) => _ = context.insert(line),
                _ => {}
            }
        }
    }
    if changes.is_empty() && reference.output.len() >= MIN_ANSWER_CHARS {
        added.extend(reference.output.lines().map(str::trim).filter(|line| !line.is_empty()));
    }
    let size =
        |lines: &BTreeSet<&str>| lines.iter().map(|line| squeezed(line).len()).sum::<usize>();
    // Where a file holds just some text, the instruction has to say which.
    let is_code =
        changes.is_empty() || added.iter().any(|line| line.contains(['(', '=', '{', '$']));
    if is_code && size(&added) >= MIN_CHARS && holds(&task.instruction, &added) {
        return Some("the instruction holds the reference's answer".into());
    }
    if size(&added) + size(&context) < MIN_CHARS {
        return None;
    }
    let mut longest: Vec<_> = added.iter().copied().collect();
    longest.sort_by_key(|line| std::cmp::Reverse(line.len()));
    longest.truncate(MAX_SEARCHED_LINES);
    // Tests may well spell out the text that they expect, but not the code around it.
    let leaks = |path: &String| {
        changes.iter().all(|change| change.path != *path)
            && tree.read(path).is_some_and(|text| holds(&text, &added) && holds(&text, &context))
    };
    let path = tree.files_with(&longest).into_iter().find(leaks)?;
    Some(format!("{path} in the start tree holds the reference's answer"))
}

fn holds(text: &str, lines: &BTreeSet<&str>) -> bool {
    let text = squeezed(text);
    let found = lines.iter().filter(|line| text.contains(&squeezed(line))).count();
    found as f64 >= SHARE * lines.len() as f64
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}
