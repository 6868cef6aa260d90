//! Alters the values that tests expect. A verifier that still passes is not running them.

use std::ops::Range;

use crate::task::{FileMode, Files, TaskFile};
use crate::trial::{Check, Workspace};
use crate::{pattern, shell};

/// Which literal of an assertion is taken for the expected value.
#[derive(Clone, Copy)]
enum Guess {
    Last,
    /// The last one may be a message.
    LastButOne,
    First,
}

/// Versions of `verifier` with every assertion altered: those of the hidden files, or else those
/// of the scripts and tests that its command names.
pub(super) fn mutants(verifier: &Check, tree: &Workspace) -> Vec<Check> {
    let read = |word: &String| {
        let path = word.split("::").next()?.trim_start_matches("./");
        let is_test = pattern!(r"(?i)test|spec|check|verif|expected|golden").is_match(path);
        let text = tree.read(path).filter(|_| is_test && !verifier.files.contains_key(path))?;
        // It may be run as a program.
        Some((path.into(), TaskFile { bytes: text.into(), mode: FileMode::Executable }))
    };
    let mut variants = altered(&verifier.files);
    if variants.is_empty() {
        variants = altered(&shell::words(&verifier.command).iter().filter_map(read).collect());
    }
    let mutant = |files: Files| Check {
        files: verifier.files.clone().into_iter().chain(files).collect(),
        ..verifier.clone()
    };
    variants.into_iter().map(mutant).collect()
}

/// For each guess that makes a difference, the files that it alters.
fn altered(files: &Files) -> Vec<Files> {
    let is_data = pattern!(
        r"(?i)(expected|golden)[^/]*\.(txt|csv|tsv|json|md)$|(^|/)expected$|\.(out|golden|expected)$"
    );
    let mut variants = Vec::new();
    for guess in [Guess::Last, Guess::LastButOne, Guess::First] {
        let alter = |(path, file): (&String, &TaskFile)| {
            let old = str::from_utf8(&file.bytes).ok()?;
            let new: String = match is_data.is_match(path) {
                true => format!("1{old}"),
                false => old.split_inclusive('\n').map(|line| alter_line(line, guess)).collect(),
            };
            (new != old).then(|| (path.clone(), TaskFile { bytes: new.into(), mode: file.mode }))
        };
        let variant: Files = files.iter().filter_map(alter).collect();
        if !variant.is_empty() && !variants.contains(&variant) {
            variants.push(variant);
        }
    }
    variants
}

fn alter_line(line: &str, guess: Guess) -> String {
    let Some(span) = expected_value(line, guess) else { return line.into() };
    let altered = match &line[span.clone()] {
        "true" => "false".into(),
        "false" => "true".into(),
        "True" => "False".into(),
        "False" => "True".into(),
        text if text.starts_with(['"', '\'']) => format!("{}Q{}", &text[..1], &text[1..]),
        // Flipping the lowest bit keeps a number inside its type.
        word => word
            .parse::<i128>()
            .map_or_else(|_| format!("Q{word}"), |number| (number ^ 1).to_string()),
    };
    [&line[..span.start], &altered, &line[span.end..]].concat()
}

/// Where the expected value is, if `line` asserts that two things are equal.
fn expected_value(line: &str, guess: Guess) -> Option<Range<usize>> {
    if pattern!(r"^\s*(#|//|!)|(?i:assert\w*not|assert_ne|\.not\.|\bnot in\b)").is_match(line) {
        return None;
    }
    let in_shell = pattern!(
        r#"(?:^|[\s;])(?:\[\[?|test)\s.*?\s(?:==?|-eq)\s+("[^"$]*"|'[^']*'|[\w.-]+)\s*(?:\]|$|[;&|])"#
    );
    if let Some(value) = in_shell.captures(line).and_then(|it| it.get(1)) {
        let is_branch = line.trim_start().starts_with("if ") || line.contains("&& exit 1");
        return (!is_branch).then(|| value.range());
    }
    let equality = pattern!(
        r"(?x) (?i:assert\w*?_?eq | assert\.\w*equal | expect_eq | require\.equal) | \bassert\b.*==
        | \.(toBe|toEqual|toStrictEqual)\( | \bto(\.|\ )eq | \b(want|expected)\s*(:=|:|=)\s"
    );
    equality.find(line)?;
    let literal = pattern!(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\b(\d+|[tT]rue|[fF]alse)\b"#);
    let mut literals = literal.find_iter(line).map(|it| it.range()).collect::<Vec<_>>().into_iter();
    match guess {
        Guess::Last => literals.next_back(),
        Guess::LastButOne => literals.nth_back(1),
        Guess::First => literals.next(),
    }
}
