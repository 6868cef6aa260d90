//! A repository's own test command, and the tests that its output names.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;

use crate::pattern;
use crate::trial::Workspace;

/// The command that runs the tree's tests and names each, if its files say what that is.
pub(super) fn command(tree: &Workspace) -> Option<&'static str> {
    let has = |path: &str| tree.root.join(path).is_file();
    let says = |path: &str, text: &str| tree.read(path).is_some_and(|file| file.contains(text));
    let package =
        tree.read("package.json").and_then(|text| serde_json::from_str::<Value>(&text).ok());
    let has_python_tests = |folder: &str| {
        let mut files = tree.root.join(folder).read_dir().into_iter().flatten().flatten();
        files.any(|file| pattern!(r"^test_.*\.py$").is_match(&file.file_name().to_string_lossy()))
    };
    let uses_pytest = ["", "tests"].into_iter().any(has_python_tests)
        || ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(has)
        || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(|path| says(path, "pytest"));
    let has_target = |makefile: String| pattern!(r"(?m)^test\s*:").is_match(&makefile);
    let found = [
        (has("Cargo.toml"), "cargo test --no-fail-fast"),
        (has("go.mod"), "go test -v ./..."),
        (uses_pytest, "python3 -m pytest -q -rA"),
        (package.is_some_and(|package| package["scripts"]["test"].is_string()), "npm test"),
        (tree.read("Makefile").is_some_and(has_target), "make test"),
    ];
    found.into_iter().find_map(|(is_found, command)| is_found.then_some(command))
}

/// The tests that passed and those that failed, in the output of cargo, pytest, Go or TAP.
pub(super) fn named(output: &str) -> (BTreeSet<String>, BTreeSet<String>) {
    let passed =
        pattern!(r"(?m)^\s*(?:test (.+) \.\.\. ok|PASSED (\S+)|--- PASS: (\S+)|ok \d+ - (.+))");
    let failed = pattern!(
        r"(?m)^\s*(?:test (.+) \.\.\. FAILED|(?:FAILED|ERROR) (\S+)|--- FAIL: (\S+)|not ok \d+ - (.+))"
    );
    let names = |lines: &Regex| {
        lines.captures_iter(output).map(|it| it.extract::<1>().1[0].trim().into()).collect()
    };
    (names(passed), names(failed))
}
