//! Finds hidden tests that only a solution with the reference's own names can pass.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::pattern;
use crate::task::RepoTask;
use crate::trial::{FileDiff, Workspace};

/// The identifiers and files that the reference's `changes` add, the hidden tests name, and
/// neither the instruction nor the start tree does.
pub(super) fn find(task: &RepoTask, changes: &[FileDiff], tree: &Workspace) -> Vec<String> {
    let files = task.files_in("tests/").map(|(_, file)| String::from_utf8_lossy(&file.bytes));
    let tests =
        files.chain([task.spec.verifier.command.as_str().into()]).collect::<Vec<_>>().join("\n");
    let (in_tests, own): (HashSet<_>, HashSet<_>) =
        (words(&tests).collect(), definitions(&tests).collect());
    let told: HashSet<_> = words(&task.instruction).collect();
    let is_secret = |name: &str| {
        let is_in =
            |path: &String| tree.read(path).is_some_and(|text| words(&text).any(|it| it == name));
        in_tests.contains(name)
            && !told.contains(name)
            && !tree.files_with(&[name]).iter().any(is_in)
    };
    let mut names = BTreeSet::new();
    for change in
        changes.iter().filter(|it| !task.files.contains_key(&format!("tests/{}", it.path)))
    {
        let [_, new] = change.texts();
        let defined = definitions(&new).filter(|name| !own.contains(name) && is_secret(name));
        names.extend(defined.map(|name| format!("`{name}`")));
        let stem = Path::new(&change.path).file_stem().and_then(|stem| stem.to_str());
        if change.old.is_none() && stem.and_then(|stem| words(stem).last()).is_some_and(is_secret) {
            names.insert(change.path.clone());
        }
    }
    names.into_iter().collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|it| !it.is_empty())
}

/// The names of functions, types and constants. Local variables are no one else's business.
fn definitions(text: &str) -> impl Iterator<Item = &str> {
    let definition = pattern!(
        r"(?mx) \b(?:fn|def|class|struct|enum|trait|interface|type|function|func(?:\ \([^)]*\))?)\s+(\w+)
        | ^(?:export\ |pub\ )?(?:const|static|let|var)\s+(\w+) | ^(\w+)\s*(?:\(\)\s*\{|=[^=])"
    );
    definition.captures_iter(text).map(|found| found.extract::<1>().1[0])
}
