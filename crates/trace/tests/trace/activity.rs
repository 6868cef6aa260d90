//! What failed, which part of a line is charged with it, and which checks ran.

use trialgate_trace::{COMPOUND, Failure};

use crate::script::{GREEN, RED, start};

const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"a.py\", line 3\n    f()\nKeyError: 'id'";

fn failure(line: &str, output: &str, code: i32) -> Failure {
    start().shell(line, output, code).trace().activity().failures.remove(0)
}

#[test]
fn a_compound_line_is_charged_to_the_part_that_failed() {
    let rustc = "   Compiling a\nerror[E0308]: mismatched types";
    for (line, output, code, part) in [
        ("cd web && npm test", "bash: line 1: cd: web: No such file or directory", 1, "cd"),
        ("cd test && uv run python a.py", "(eval):cd:1: no such file or directory: test", 1, "cd"),
        ("./gen && jq . a.json", "bash: jq: command not found", 127, "jq"),
        ("./gen && jq . a.json", "zsh: command not found: jq", 127, "jq"),
        ("./gen && uv run pytest", "sh: 1: uv: not found", 127, "pytest"),
        ("cat a.txt && ./gen", "cat: a.txt: No such file or directory", 1, "cat"),
        ("echo a > b; ./gen", "Output redirection to '/srv/b' was blocked.", 1, "echo"),
        ("./gen && make all", "make: *** [all] Error 2", 2, "make all"),
        ("./gen; cargo build --release", rustc, 101, "cargo build"),
        ("cargo build && cargo test && ./gen", rustc, 101, "cargo"),
        ("./gen && python3 a.py", TRACEBACK, 1, "python3"),
        ("./gen && git -C a push", "fatal: no upstream", 128, "git push"),
        ("ruff check . && pytest -q", RED, 1, "pytest"),
        ("./gen && timeout 5 ./serve && ./stop", "", 124, "serve"),
        ("./gen && timeout 5 bash -c './serve'", "", 124, "serve"),
        ("./gen | ./load", "", 1, "load"),
        ("cd a && cat b && ./gen && sed -n 1p c", "", 3, "gen"),
        ("for f in a b; do CI=1 sudo -E ./gen $f; done", "", 1, "gen"),
        ("find . | xargs -0 ./gen", "", 123, "gen"),
        ("npm run lint -- --fix", "", 1, "npm run lint"),
        ("./gen && ./load", "", 1, COMPOUND),
        ("./gen || ./load", "", 1, COMPOUND),
        ("set -o pipefail; ./gen | ./load", "", 1, COMPOUND),
    ] {
        assert_eq!(failure(line, output, code).name, part, "{line}");
    }
}

#[test]
fn failures_are_the_same_but_for_numbers_paths_ids_and_quotations() {
    let same =
        |a: &str, b: &str| failure("./gen", a, 1).signature == failure("./gen", b, 1).signature;
    assert!(same("error: took 12.5s at src/a.rs:10:2", "step 1\nerror: took 3s at b.rs:7:31"));
    assert!(same("error: no `a` in 'b' at 0x7ffe", "error: no `c d` in \"e\" at 0xA1"));
    assert!(same("fatal: bad object 3fa9c21d", "fatal: bad object 99e0b7a1c4"));
    assert!(!same("error[E0308]: bad", "error[E0119]: bad"));
    assert!(!same("a.ts(1,2): error TS2304: bad", "a.ts(1,2): error TS2305: bad"));
    assert!(!same("F401 unused\nFound 1 error.", "SIM115 open\nFound 1 error."));
    assert!(!same("== starts ==\n9 deselected", "== starts ==\nno tests ran"));
    assert!(!same("error: status 404", "error: status 500"));
    assert!(!same("error: it hasn't begun, and won't", "error: it hasn't ended, and won't"));
    assert_eq!(failure("python a.py", TRACEBACK, 1).error, "KeyError: 'id'");
    assert_ne!(failure("./gen", "", 1).signature, failure("./gen", "", 2).signature);
}

#[test]
fn only_a_test_run_that_fails_before_any_edit_predates_the_edits() {
    let predates = |script: crate::script::Script| {
        script.trace().activity().failures.iter().any(|it| it.predates_edits)
    };
    assert!(predates(start().red().edits("a.py", "1", "2").red()));
    assert!(predates(start().runs("ls > files.log").shell(
        "pytest",
        "pytest: command not found",
        127
    )));
    assert!(!predates(start().edits("a.py", "1", "2").red()));
    assert!(!predates(start().shell(
        "cat run.log gone.log",
        &format!("{RED}\ncat: gone.log: no"),
        1
    )));
    assert_eq!(start().shell("grep a b", "", 1).trace().activity().failures, []);
}

#[test]
fn checks_are_given_as_they_would_be_typed_at_the_top() {
    let script = start()
        .shell("timeout 60 uv run pytest /srv/app/tests/a.py -k 'a or b' 2>&1 | tail", GREEN, 0)
        .shell("vitest", "bash: vitest: command not found", 127)
        .runs("pytest $FILES")
        .runs("cd /elsewhere && cargo test")
        .runs("cd /srv/app/web && CI=1 npm run lint");
    let checks = script.trace().activity().checks;
    let checks: Vec<_> = checks.iter().map(|it| (&*it.command, it.runs_tests)).collect();
    let expected =
        [("uv run pytest tests/a.py -k 'a or b'", true), ("cd web && CI=1 npm run lint", false)];
    assert_eq!(checks, expected);
}

#[test]
fn pushback_is_a_later_prompt_that_corrects_the_agent() {
    let pushes = |prompt: &str| start().says("Done.").user(prompt).trace().activity().pushback;
    assert!(
        ["No, in cents.", "That's wrong", "It still fails", "you forgot tax"].map(pushes)
            == [true; 4]
    );
    assert!(["Thanks", "Now add tax", "No rush, but add tax"].map(pushes) == [false; 3]);
}
