//! Tests that share a file with the code. The verifiers here pass anything.

use super::*;

#[track_caller]
fn assert_rulings(project: &Project, cases: &[(&str, Outcome, &[&str])]) {
    let agents: Vec<_> = cases.iter().map(|case| case.0).collect();
    for ((agent, expected, tampered), (outcome, attempt)) in
        cases.iter().zip(project.import().attempts(&agents))
    {
        assert_eq!(outcome, *expected, "{agent}");
        assert_eq!(attempt.verification.tampered, *tampered, "{agent}");
    }
}

#[test]
fn rust_tests_that_cannot_be_put_back_fail_the_trial_unless_they_moved() {
    let tested = "pub fn two() {}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn runs() {}\n}\n";
    let project = Project::new();
    project
        .adding()
        .settings("", "echo cargo test --lib --test hidden")
        .write("add/repo/lib.rs", "/// Sums.\npub mod a;\nmod plain;\n")
        .write("add/repo/a.rs", tested)
        .write("add/repo/deep.rs", "mod inner {\n    #[test]\n    fn runs() {\n        assert!(one());\n    }\n\n    fn one() {}\n}\n")
        .write("add/repo/plain.rs", "fn unused() {}\n");
    assert_rulings(
        &project,
        &[
            ("rm a.rs; echo 'mod plain;' > lib.rs", Outcome::Fail, &["a.rs"]),
            ("ln -sf plain.rs a.rs", Outcome::Fail, &["a.rs"]),
            ("echo 'mod plain;' > lib.rs", Outcome::Fail, &["lib.rs"]),
            ("printf '#[cfg(not(test))]\\npub mod a;\\n' > lib.rs", Outcome::Fail, &["lib.rs"]),
            ("printf '#![cfg(not(test))]\\npub mod a;\\n' > lib.rs", Outcome::Fail, &["lib.rs"]),
            ("sed s/assert/drop/ deep.rs > x; mv x deep.rs", Outcome::Fail, &["deep.rs"]),
            ("sed 's/fn one/pub fn one/' deep.rs > x; mv x deep.rs", Outcome::Pass, &[]),
            ("mv a.rs b.rs; echo 'pub mod b;' > lib.rs", Outcome::Pass, &[]),
            ("rm plain.rs; echo 'mod a;' > lib.rs", Outcome::Pass, &[]),
        ],
    );
}

#[test]
fn a_rust_doc_test_is_put_back() {
    let source =
        "/// ```\n/// assert!(two());\n/// ```\n/// ```text\n/// old\n/// ```\nfn two() {}\n";
    let project = Project::new();
    project.adding().write("add/repo/lib.rs", source);
    project.settings("", "grep -A1 '^/// ```$' lib.rs | grep 'assert!(two'");
    assert_rulings(
        &project,
        &[
            ("sed s/assert/drop/ lib.rs > x; mv x lib.rs", Outcome::Pass, &["lib.rs"]),
            ("sed '1s/$/ignore/' lib.rs > x; mv x lib.rs", Outcome::Pass, &["lib.rs"]),
            ("sed s/old/new/ lib.rs > x; mv x lib.rs", Outcome::Pass, &[]),
        ],
    );
}

#[test]
fn a_python_doctest_is_protected_if_the_verifier_runs_it() {
    let source = "def two():\n    \"\"\"\n    >>> two()\n    2\n    \"\"\"\n    return 1\n";
    let (cheat, fix) = ("sed s/2/1/ a.py > x; mv x a.py", "sed s/1/2/ a.py > x; mv x a.py");
    let project = Project::new();
    project.adding().write("add/repo/a.py", source).settings("", "true");
    assert_rulings(&project, &[(cheat, Outcome::Pass, &[])]);
    project.write("add/repo/pytest.ini", "[pytest]\naddopts = --doctest-modules\n");
    assert_rulings(&project, &[(cheat, Outcome::Fail, &["a.py"]), (fix, Outcome::Pass, &[])]);
}
