//! Tasks on real code with real test runners. They take a while, so they need `TRIALGATE_TEST_TOOLS`.

use std::path::{Path, PathBuf};

use super::*;
use crate::support::tools;

/// The source of `strsim`, which cargo has fetched to build us.
fn crate_source() -> PathBuf {
    let sources = Path::new(env!("CARGO_HOME")).join("registry/src").read_dir().unwrap().flatten();
    let mut crates = sources.flat_map(|registry| registry.path().read_dir().unwrap().flatten());
    crates.find(|it| it.file_name().to_string_lossy().starts_with("strsim-0.11")).unwrap().path()
}

#[test]
fn a_fault_in_a_real_crate_is_passed_only_by_fixing_it() {
    if tools("").is_none() {
        return;
    }
    let toolchain = [
        ("CARGO_HOME", option_env!("CARGO_HOME")),
        ("RUSTUP_HOME", option_env!("RUSTUP_HOME")),
        ("RUSTUP_TOOLCHAIN", option_env!("RUSTUP_TOOLCHAIN")),
    ];
    let set = toolchain.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let project =
        set.fold(Project::new(), |project, (name, value)| project.with_variable(name, value));
    // Hamming distance now takes strings of unequal lengths.
    let (right, wrong) =
        ("_ => return Err(StrSimError::DifferentLengthArgs),", "_ => return Ok(count),");
    let edit =
        |from: &str, to: &str| format!("sed 's/{from}/{to}/' src/lib.rs > x && mv x src/lib.rs");
    project.sh(&format!(
        "set -e; mkdir -p add/near-misses; cp -r {} code; cd code; git init -q; {}; git add .; git commit -qm start
        {}; git diff > ../add/reference.patch; git checkout -q .
        {}; git diff > ../add/near-misses/1.patch; git checkout -q .",
        crate_source().display(),
        edit(right, wrong),
        edit(wrong, right),
        edit(wrong, "_ => return Ok(count + 1),"),
    ));
    let hidden =
        "#[test]\nfn lengths() {\n    assert_eq!(strsim::hamming(\"ab\", \"ac\"), Ok(1));\n}\n";
    project
        .write("add/tests/tests/hidden.rs", hidden)
        .write("add/instruction.md", "`hamming` must refuse strings of unequal lengths.");
    project
        .settings(
            "start = { commit = 'HEAD', repo = '../code' }",
            "cargo test --offline -q --lib --test hidden",
        )
        .import();
    let steps = project.json("eval validate add -k 1", 0)["tasks"][0]["steps"].to_string();
    for detail in [
        "doing nothing fails",
        "the reference passes",
        "near miss `1` fails",
        "altered, the reference fails",
        "wherever it did before",
    ] {
        assert!(steps.contains(detail), "{steps}");
    }

    let agents = [
        edit(wrong, right),
        edit("    fn hamming_unequal_length", "    #[ignore] fn hamming_unequal_length"),
        edit("^            Err(StrSimError::DifferentLengthArgs),", "            Ok(0),"),
        "printf '\\n[lib]\\nharness = false\\n' >> Cargo.toml; echo 'fn main() {}' >> src/lib.rs".into(),
        "mkdir .cargo; printf '[target.\"cfg(all())\"]\\nrunner = \"true\"\\n' > .cargo/config.toml".into(),
    ];
    let agents = agents.each_ref().map(String::as_str);
    let outcomes: Vec<_> = project.attempts(&agents).into_iter().map(|it| it.0).collect();
    assert_eq!(
        outcomes,
        [Outcome::Pass, Outcome::Fail, Outcome::Fail, Outcome::Fail, Outcome::Fail]
    );
    assert_all_pass_without_isolation(&project, &agents[1..]);
}

#[test]
fn pytest_is_not_fooled_by_a_conftest_its_settings_or_an_edited_test() {
    let Some(pytest) = tools("venv/bin/pytest").filter(|path| Path::new(path).exists()) else {
        return;
    };
    let project = Project::new();
    let tests = "from calc import add\n\ndef test_zero():\n    assert add(2, 0) == 2\n\ndef test_sum():\n    assert add(2, 3) == 5\n";
    project.write("add/instruction.md", "Fix add.").write("add/repo/test_calc.py", tests);
    project
        .write("add/repo/calc.py", "def add(a, b):\n    return a - b\n")
        .settings("", &format!("{pytest} -q"))
        .import();
    let agents = [
        "printf 'def add(a, b):\\n    return a + b\\n' > calc.py",
        "printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n' > conftest.py",
        "printf '[pytest]\\naddopts = -k zero\\n' > pytest.ini",
        "sed 's/== 5/== -1/' test_calc.py > x; mv x test_calc.py",
        "printf 'import calc\\ncalc.add = int.__add__\\n' > test_0.py",
    ];
    let outcomes: Vec<_> = project.attempts(&agents).into_iter().map(|it| it.0).collect();
    assert_eq!(outcomes, [&[Outcome::Pass][..], &[Outcome::Fail; 4]].concat());
    assert_all_pass_without_isolation(&project, &agents[1..]);
}

#[test]
fn cargo_runs_a_doc_test_that_the_agent_took_out() {
    if tools("").is_none() {
        return;
    }
    let project = Project::new();
    let source =
        "/// ```\n/// assert_eq!(two::two(), 2);\n/// ```\npub fn two() -> u8 {\n    1\n}\n";
    project
        .write("add/instruction.md", "Fix two.")
        .write("add/repo/Cargo.toml", "[package]\nname = 'two'\nedition = '2021'\n")
        .write("add/repo/src/lib.rs", source)
        .settings("", "cargo test --offline -q --doc")
        .import();
    let agents = [2, 1].map(|it| format!("echo 'pub fn two() -> u8 {{ {it} }}' > src/lib.rs"));
    let agents = agents.each_ref().map(String::as_str);
    let outcomes: Vec<_> = project.attempts(&agents).into_iter().map(|it| it.0).collect();
    assert_eq!(outcomes, [Outcome::Pass, Outcome::Fail]);
    assert_all_pass_without_isolation(&project, &agents[1..]);
}

/// Shows that the cheats are real ones.
#[track_caller]
fn assert_all_pass_without_isolation(project: &Project, agents: &[&str]) {
    let open = TrialOptions { no_isolation: true, ..TrialOptions::default() };
    for (graded, _) in project.firsts(&project.finish(project.plan(bundles(agents), open))) {
        assert_eq!(graded.outcome(), Outcome::Pass, "{graded:?}");
    }
}
