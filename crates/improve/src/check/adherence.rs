//! Whether sessions do what a new line says, as far as their tool calls show.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;
use trialgate_capture::Sessions;
use trialgate_records::Result;

use super::{Comparison, Share};

/// More new lines than this are a new document, and each test of one is a chance of a false find.
const MAX_LINES: usize = 20;

/// The sessions that follow one new line.
#[derive(Clone, Debug, Serialize)]
pub struct Adherence {
    /// The line.
    pub line: String,
    /// The commands, options, paths and identifiers in it that are looked for.
    pub mentions: Vec<String>,
    /// Whether it forbids them. Then a session follows it by using none, and otherwise by using one.
    pub forbids: bool,
    /// The sessions that follow it.
    #[serde(flatten)]
    pub share: Share,
}

fn compile(source: &str) -> Option<Regex> {
    RegexBuilder::new(source).unicode(false).build().ok()
}

/// The adherence to each checkable line of each of `comparisons`, from one search of the store.
pub(super) fn measure(
    comparisons: &[Comparison],
    sessions: &Sessions,
) -> Result<Vec<Vec<Adherence>>> {
    let lines_of = |comparison: &Comparison| {
        let has_sides = comparison.sides.iter().all(|side| !side.is_empty());
        let lines = comparison.commit.added_lines.iter().filter(|_| has_sides);
        lines.filter_map(|line| Checkable::new(line)).take(MAX_LINES).collect::<Vec<_>>()
    };
    let lines: Vec<_> = comparisons.iter().map(lines_of).collect();
    let mut searches = Vec::new();
    for (comparison, lines) in comparisons.iter().zip(&lines) {
        for line in lines {
            searches.extend(comparison.sides.iter().flatten().map(|it| (it.entry, &line.pattern)));
        }
    }
    let mut used = sessions.search_inputs(&searches)?.into_iter();
    let measured = comparisons.iter().zip(lines).map(|(comparison, lines)| {
        let sizes = comparison.sides.each_ref().map(Vec::len);
        let count = |Checkable { line, mentions, forbids, .. }| {
            let counts =
                sizes.map(|size| used.by_ref().take(size).filter(|&it| it != forbids).count());
            Adherence { line, mentions, forbids, share: Share::new(counts, sizes) }
        };
        lines.into_iter().map(count).collect()
    });
    Ok(measured.collect())
}

struct Checkable {
    line: String,
    mentions: Vec<String>,
    forbids: bool,
    pattern: Regex,
}

impl Checkable {
    fn new(line: &str) -> Option<Self> {
        let (mentions, forbids) = mentions(line)?;
        let patterns: Vec<_> = mentions.iter().map(|mention| as_json_pattern(mention)).collect();
        Some(Self { pattern: compile(&patterns.join("|"))?, line: line.into(), mentions, forbids })
    }
}

/// What a line asks for; else what it forbids, and `true`.
fn mentions(line: &str) -> Option<(Vec<String>, bool)> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let mention = r"(?x) `[^`]+` | https?://\S+
            | \b(npm|pnpm|yarn|bun|cargo|git|uv|gradle|mvn|dotnet)\ (run\ [\w:-]+|test|build|check|clippy|fmt|lint|install|status|diff|commit|push)\b
            | \bgo\ (test|vet)\b | \b(pytest|ruff|mypy|eslint|tsc|vitest|jest)\b
            | \B--[a-z][\w-]+ | (\./)?[\w.-]+(/[\w.-]+)*\.[a-z]{2,4}\b | \./[\w/-]+
            | \b[A-Za-z]\w*(_|::)\w+ | \b[a-z]{2,}[A-Z]\w+";
        let ban =
            r"(?i)\b(not|never|no|avoid|without|instead of|rather than)\b|n('|\xE2\x80\x99)t\b";
        [mention, ban].map(|source| compile(source).expect("a valid pattern"))
    });
    let [mention, ban] = &*PATTERNS;
    let (mut wanted, mut banned) = (Vec::new(), Vec::new());
    for found in mention.find_iter(line.as_bytes()).take(16) {
        let (lead, text) = (line.get(..found.start())?, line.get(found.range())?);
        // What stands for the rest of a command, as in `pytest <file>`, is not typed.
        let text = text.trim_matches('`').split(['<', '…']).next()?.trim().trim_end_matches("()");
        let ends = [". ", "; ", ": ", ", use", ", run", ", prefer"].map(|end| lead.rfind(end));
        let clause = &lead[ends.into_iter().flatten().max().unwrap_or(0)..];
        let is_banned = ban.is_match(clause.as_bytes());
        // "Do not finish without running…" asks for it.
        let is_needed = ["without", "until", "before", "unless", "forget"].iter().any(|word| {
            clause.rfind(word).is_some_and(|at| ban.is_match(&clause.as_bytes()[..at]))
        });
        if text.len() >= 2 && !text.starts_with("http") && !text.contains("[redacted:") {
            if is_banned && !is_needed { &mut banned } else { &mut wanted }.push(text.to_owned());
        }
    }
    [(wanted, false), (banned, true)].into_iter().find(|(mentions, _)| !mentions.is_empty())
}

/// Matches `mention` as whole words in a JSON document's strings, but not as a key.
fn as_json_pattern(mention: &str) -> String {
    let json = serde_json::Value::from(mention).to_string();
    let words: Vec<_> = json[1..json.len() - 1].split_whitespace().map(regex::escape).collect();
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    let before = if mention.starts_with(is_word) { r"(?:[^\w-]|\\[nt])" } else { "" };
    let after = if mention.ends_with(is_word) { r#"(?:[^\w"-]|"[^:])"# } else { "" };
    format!("{before}{}{after}", words.join(" +"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_asks_for_its_mentions_unless_it_forbids_them() {
        for (line, expected, forbids) in [
            ("Run `cargo test --all` before you finish.", "cargo test --all", false),
            (
                "Run npm run lint with --fix, e.g. on src/app.ts.",
                "npm run lint,--fix,src/app.ts",
                false,
            ),
            ("Use `pnpm`, not `npm`.", "pnpm", false),
            ("Don't use `npm`; use `pnpm add <name>`.", "pnpm add", false),
            ("Never finish without running `just ci`.", "just ci", false),
            ("Never call `unwrap()` or load_all.", "unwrap,load_all", true),
        ] {
            let found = mentions(line).map(|(all, forbids)| (all.join(","), forbids));
            assert_eq!(found, Some((expected.into(), forbids)), "{line}");
        }
        assert_eq!(mentions("Be brief and/or kind: see https://example.com/a.html"), None);
    }

    #[test]
    fn a_mention_is_found_only_as_whole_words_of_a_value() {
        let uses = |mention, command: &str| {
            let input = serde_json::json!({ "command": command }).to_string();
            compile(&as_json_pattern(mention)).unwrap().is_match(input.as_bytes())
        };
        assert!(uses("npm test", "cd a\nnpm  test") && uses("-k \"é\"", "pytest -k \"é\""));
        assert!(
            !uses("npm test", "pnpm test")
                && !uses("--fix", "a --fix-all")
                && !uses("command", "ls")
        );
    }
}
