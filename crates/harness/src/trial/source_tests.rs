//! Protects the tests that share a file with the code that an agent has to change.

use super::isolation::{Ruling, weakens};
use super::{FileDiff, Workspace, doc_tests, rust_tests};
use crate::pattern;

const PYTEST_SETTINGS: [&str; 6] =
    ["pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"];
/// How many files are read to learn whether a module has tests.
const MAX_MODULE_FILES: usize = 1000;

pub(super) struct SourceTests<'a> {
    workspace: &'a Workspace,
    changes: &'a [FileDiff],
    /// The new text of each changed file. Tests may have moved there.
    new_texts: Vec<(&'a str, String)>,
    runs_rust: bool,
    runs_doctest: bool,
}

impl<'a> SourceTests<'a> {
    /// `how_run` is the text of the verifier, which `runs_all` tests unless it names some.
    pub fn new(
        workspace: &'a Workspace,
        changes: &'a [FileDiff],
        how_run: &str,
        runs_all: bool,
    ) -> Self {
        let new_text = |change: &'a FileDiff| {
            let is_source = pattern!(r"\.(rs|py)$").is_match(&change.path);
            let new = change.new.as_ref().filter(|_| is_source)?;
            Some((&*change.path, String::from_utf8_lossy(&new.bytes).into_owned()))
        };
        let asks = |text: &str| {
            pattern!(r"--doctest-(modules|glob)|-m\s+doctest|\bdoctest\.(test|Doc)").is_match(text)
        };
        let mut settings =
            PYTEST_SETTINGS.iter().filter_map(|name| workspace.read_before(changes, name));
        Self {
            workspace,
            changes,
            new_texts: changes.iter().filter_map(new_text).collect(),
            runs_rust: runs_all || pattern!(r"--(lib|doc|bins?)\b").is_match(how_run),
            runs_doctest: asks(how_run) || runs_all && settings.any(|text| asks(&text)),
        }
    }

    /// What to do with a change, and whether it weakens a test that the verifier runs.
    pub fn rule(&self, change: &FileDiff) -> (Ruling, bool) {
        let (path, [old, new]) = (&*change.path, change.texts());
        if path.ends_with(".rs") {
            return self.rule_rust(change, &old, &new);
        }
        if !self.runs_doctest || !pattern!(r"\.(py|rst|md|txt)$").is_match(path) {
            return (Ruling::Keep, false);
        }
        if path.ends_with(".py") {
            let is_lost = doc_tests::is_lost_from_python(&old, &self.texts(".py"));
            return (if is_lost { Ruling::Lost } else { Ruling::Keep }, is_lost);
        }
        let is_lost = doc_tests::is_lost_from_python(&old, &[&new]);
        (if is_lost { Ruling::Undo } else { Ruling::Keep }, is_lost)
    }

    fn rule_rust(&self, change: &FileDiff, old: &str, new: &str) -> (Ruling, bool) {
        let (path, (_, old_tests)) = (&*change.path, rust_tests::split(old));
        let lost_examples = doc_tests::lost_from_rust(old, &[new])
            .and_then(|_| doc_tests::lost_from_rust(old, &self.texts(".rs")));
        let is_gone = |tests: &str| {
            let all = |text: &&str| rust_tests::split(text).1 + &rust_tests::nested(text);
            let kept = || self.texts(".rs").iter().map(all).collect::<String>();
            !tests.is_empty() && weakens(path, tests, &kept())
        };
        if self.runs_rust && is_gone(&rust_tests::nested(old)) {
            return (Ruling::Lost, true);
        }
        if change.new.as_ref().is_none_or(|blob| blob.is_link()) {
            let is_lost = self.runs_rust
                && (lost_examples.is_some()
                    || is_gone(&old_tests)
                    || self.drops_a_tested_module(path, old));
            return (if is_lost { Ruling::Lost } else { Ruling::Keep }, is_lost);
        }
        let restored = rust_tests::restored(old, new);
        let text = restored.as_deref().unwrap_or(new);
        let is_switched_off = change.old.is_some()
            && rust_tests::off_switches(text) > rust_tests::off_switches(old)
            && self.has_tests(path, old);
        let code = rust_tests::split(old).0;
        if self.runs_rust && (is_switched_off || self.drops_a_tested_module(path, &code)) {
            return (Ruling::Lost, true);
        }
        if restored.is_none() && lost_examples.is_none() {
            return (Ruling::Keep, false);
        }
        let is_weakened =
            lost_examples.is_some() || weakens(path, &old_tests, &rust_tests::split(new).1);
        let text = format!("{text}{}", lost_examples.unwrap_or_default());
        (Ruling::Replace(text), self.runs_rust && is_weakened)
    }

    /// Whether a module of `old` has tests, keeps its file, and is no longer declared as it was.
    fn drops_a_tested_module(&self, path: &str, old: &str) -> bool {
        let mut modules = rust_tests::modules(old);
        for text in self.texts(".rs") {
            if modules.iter().any(|(name, _)| text.contains(&format!("mod {name};"))) {
                let declared = rust_tests::modules(text);
                modules.retain(|module| !declared.contains(module));
            }
        }
        let is_deleted =
            |file: &String| self.changes.iter().any(|it| it.path == *file && it.new.is_none());
        let files = modules.iter().filter_map(|(name, _)| self.module(path, name));
        files.filter(|(file, _)| !is_deleted(file)).any(|(file, text)| self.has_tests(&file, &text))
    }

    /// Whether a file of the start tree has tests, or a module below it does.
    fn has_tests(&self, path: &str, text: &str) -> bool {
        let mut files = vec![(path.to_owned(), text.to_owned())];
        for _ in 0..MAX_MODULE_FILES {
            let Some((path, text)) = files.pop() else { break };
            if pattern!(r"(?m)^\s*#\[(cfg\(test|([\w:]+::)?test\b)").is_match(&text)
                || doc_tests::is_in_rust(&text)
            {
                return true;
            }
            let modules = rust_tests::modules(&text);
            files.extend(modules.iter().filter_map(|(name, _)| self.module(&path, name)));
        }
        false
    }

    /// The path and the text at the start of a module that the file at `path` declares.
    fn module(&self, path: &str, name: &str) -> Option<(String, String)> {
        let read =
            |file: String| self.workspace.read_before(self.changes, &file).map(|text| (file, text));
        rust_tests::module_files(path, name).into_iter().find_map(read)
    }

    fn texts(&self, extension: &str) -> Vec<&str> {
        let texts = self.new_texts.iter().filter(|(path, _)| path.ends_with(extension));
        texts.map(|(_, text)| &**text).collect()
    }
}
