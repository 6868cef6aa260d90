//! What a trial does, and what it stores.

use serde_json::json;
use trialgate::agents::BundleFile;
use trialgate::run::{Control, Run};

use super::*;

#[test]
fn a_trial_stores_the_diff_the_answer_and_what_the_verifier_printed() {
    let project = Project::new();
    project.adding().settings("", "sh check.sh && seq 5000 && echo warned >&2").import();
    let tried = project.attempts(&[&format!("{FIX}; cat"), "echo I give up"]);
    let [(fixed, attempt), (idle, nothing)] = &tried[..] else { panic!() };
    assert_eq!((*fixed, *idle), (Outcome::Pass, Outcome::Fail));
    assert_eq!(attempt.answer, "add.sh gets sums wrong. Fix it.");
    assert!(attempt.diff.contains("\n-echo \"$(($1 - $2))\"\n+echo \"$(($1 + $2))\"\n"));
    let ran = &attempt.verification.verifier;
    assert_eq!((ran.stdout.len(), &*ran.stderr), (4096, "warned\n"));
    assert!(ran.stdout.ends_with("4999\n5000\n"));
    assert_eq!((&*nothing.diff, &*nothing.verification.verifier.ending), ("", "exit code 1"));
}

#[test]
fn the_verifier_reads_the_run_from_outside_the_tree_and_the_agent_never_sees_its_files() {
    let project = Project::new();
    let verifier = r#"echo "$TRIALGATE_AGENT"; cat "$TRIALGATE_AGENT_OUTPUT"; echo; cat "$TRIALGATE_AGENT_STDOUT"
        grep '^+++' "$TRIALGATE_AGENT_DIFF"; case "$TRIALGATE_AGENT_DIFF" in "$PWD"/*) exit 1; esac"#;
    project.adding().settings("", verifier).import();
    let (outcome, attempt) =
        project.attempt("touch new; echo x > new; find .. -name check.sh; echo done");
    assert_eq!(outcome, Outcome::Pass);
    assert_eq!(attempt.verification.verifier.stdout, "command\ndone\ndone\n+++ b/new\n");
}

#[test]
fn every_kind_of_change_reaches_the_verifier_whatever_the_agent_does_with_git() {
    let project = Project::new();
    let verifier = r#"[ ! -e old ] && [ -x add.sh ] && [ "$(cat was/file)" = now ] && [ "$(cat dir)" = flat ] &&
        [ "$(od -An -tx1 latin bin | tr -d ' ')" = e90a00ff ] && [ -L link ] && [ -L moved ] &&
        [ -f 'é "b' ] && [ "$(wc -c < crlf.txt)" -eq 3 ] && [ ! -e built.log ]"#;
    project.adding().settings("", verifier).write("add/repo/.gitignore", "*.log\n");
    project.write("add/repo/.gitattributes", "*.txt text eol=lf\n");
    for path in ["old", "was", "dir/file", "moved/file"] {
        project.write(&format!("add/repo/{path}"), "x\n");
    }
    let edits = r#"rm old was; chmod +x add.sh; mkdir was; echo now > was/file; rm -r dir; echo flat > dir
        printf '\351\n' > latin; printf '\000\377' > bin; ln -s add.sh link; rm -r moved; ln -s was moved
        : > 'é "b'; printf 'a\r\n' > crlf.txt; : > built.log"#;
    let agents = ["", "git add -A; git commit -qm mine; git gc -q --prune=now", "rm -rf .git"];
    let agents = agents.map(|git| format!("{edits}\n{git}"));
    for (outcome, attempt) in project.import().attempts(&agents.each_ref().map(String::as_str)) {
        assert_eq!(outcome, Outcome::Pass, "{attempt:?}");
    }
}

#[test]
fn a_change_of_the_same_size_in_the_same_second_is_seen() {
    let project = Project::new();
    let agent = "printf + | dd of=add.sh bs=1 seek=45 conv=notrunc 2>/dev/null";
    let mut bundles = bundles(&[agent, agent]);
    bundles[1].files.insert("AGENTS.md".into(), BundleFile::new(b"new\n".into(), false));
    let finished = project.finish(project.adding().import().plan(bundles, TrialOptions::default()));
    for (graded, _) in project.firsts(&finished) {
        assert_eq!(graded.outcome(), Outcome::Pass);
    }
}

#[test]
fn a_bundle_is_part_of_the_agents_commit_and_of_no_diff() {
    let project = Project::new();
    project.adding().write("add/repo/AGENTS.md", "old\n").write("add/repo/RULES.md", "rule\n");
    project
        .settings("setup = 'echo made > made'", "grep old AGENTS.md && [ -f RULES.md ]")
        .import();
    let agent = "git status --short; git ls-tree --name-only HEAD; git show HEAD:AGENTS.md; echo more >> AGENTS.md";
    let mut bundle = bundles(&[agent]).remove(0).without("RULES.md").unwrap();
    bundle.files.insert("AGENTS.md".into(), BundleFile::new(b"new\n".into(), false));
    let finished = project.finish(project.plan(vec![bundle], TrialOptions::default()));
    let (graded, attempt) = project.firsts(&finished).remove(0);
    let attempt = attempt.unwrap();
    assert_eq!((graded.outcome(), &*attempt.diff), (Outcome::Pass, ""));
    assert_eq!(attempt.answer, "AGENTS.md\nadd.sh\nmade\ntests\nnew");
    assert_eq!(attempt.verification.isolation.stripped, ["AGENTS.md"]);
}

#[test]
fn what_is_no_fault_of_the_agent_is_no_fail() {
    let cases = [
        ("setup = 'echo no mirror >&2; false'", VERIFIER, Outcome::Infra, "no mirror"),
        ("", "exit 3", Outcome::Fail, "exit code 3"),
        ("", "exit 3 # judge grade", Outcome::Fail, "exit code 3"),
        ("", "cat /dev/null; echo sh: cat: not found >&2; exit 127", Outcome::Fail, "code 127"),
        ("", "no-such-runner -q", Outcome::Ungraded, "`no-such-runner` is not installed"),
        ("", "./solution.sh", Outcome::Fail, "exit code 127"),
    ];
    for (more, verifier, outcome, said) in cases {
        let project = Project::new();
        project.adding().settings(more, verifier).import();
        let mut plan = project.plan(bundles(&[FIX]), TrialOptions::default());
        plan.limits.retries = 0;
        let (graded, _) = project.firsts(&project.finish(plan)).remove(0);
        assert_eq!(graded.outcome(), outcome, "{graded:?}");
        assert!(
            format!("{:?} {:?}", graded.trial.fault, graded.scores).contains(said),
            "{graded:?}"
        );
    }
}

#[test]
fn an_agent_that_wrecks_its_tree_fails() {
    let project = Project::new();
    let agents = ["echo gone; cd ..; rm -rf work", "rm add.sh; mkfifo add.sh"];
    for (outcome, attempt) in project.adding().import().attempts(&agents) {
        assert_eq!(outcome, Outcome::Fail, "{attempt:?}");
    }
}

#[test]
fn running_out_of_time_is_a_fail_for_the_agent_and_for_its_code() {
    let project = Project::new();
    project.adding().write(
        "add/task.toml",
        "timeout_s = 2\nverifier = { command = 'sh check.sh', timeout_s = 1 }",
    );
    let tried = project.import().attempts(&["sleep 60", "echo 'sleep 60' > add.sh"]);
    assert_eq!([tried[0].0, tried[1].0], [Outcome::Fail; 2]);
    assert_eq!(tried[0].1.agent_error.as_deref(), Some("the agent timed out after 2 s"));
    assert!(tried[1].1.verification.verifier.ending.contains("timed out"));
}

#[test]
fn a_resume_verifies_an_ungraded_trial_again_without_its_agent() {
    let project = Project::new();
    let (back, calls) = (project.path("back"), project.path("calls"));
    project
        .adding()
        .settings("", &format!("[ -e {} ] || exec no-such-runner; sh check.sh", back.display()))
        .import();
    let agent = format!("{FIX}; echo call >> {}", calls.display());
    let plan = || project.plan(bundles(&[&agent]), TrialOptions::default());
    let first = project.finish(plan());
    assert_eq!(project.firsts(&first)[0].0.outcome(), Outcome::Ungraded);
    let store = store_of(project.write("back", ""));
    let mut run =
        Run::resume(plan().schedule(&store).unwrap(), first.experiments, false, &store).unwrap();
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(run.execute(&Control::default(), &mut |_| {}))
        .unwrap();
    assert_eq!(project.firsts(&run.finish().unwrap())[0].0.outcome(), Outcome::Pass);
    assert_eq!(project.read("calls"), "call\n");
}

#[test]
fn the_agents_version_and_model_and_both_spends_are_stored() {
    let project = Project::new();
    let charge = json!({ "input_tokens": 10, "output_tokens": 5, "cost_usd": 0.125 });
    let verifier =
        format!("for call in 1 2; do echo '{charge}' >> \"$TRIALGATE_GRADER_USAGE\"; done");
    let usage = json!({ "input_tokens": 100, "output_tokens": 20 });
    let message = json!({ "id": "m", "role": "assistant", "model": "m-1", "usage": usage, "content": [{ "type": "text", "text": "Done." }] });
    let stream = [
        json!({ "type": "system", "subtype": "init", "session_id": "s", "model": "m-1", "claude_code_version": "9.1" }),
        json!({ "type": "assistant", "session_id": "s", "message": message }),
        json!({ "type": "result", "subtype": "success", "session_id": "s", "result": "Done.", "total_cost_usd": 0.5 }),
    ];
    project.adding().settings("", &verifier).import().lines("stream", stream);
    let agent = format!("cat {}", project.path("stream").display());
    let finished = project.finish(project.plan(bundles(&[&agent]), TrialOptions::default()));
    let (graded, attempt) = project.firsts(&finished).remove(0);
    let attempt = attempt.unwrap();
    assert_eq!(
        (attempt.agent_version.as_deref(), attempt.model.as_deref()),
        (Some("9.1"), Some("m-1"))
    );
    assert_eq!((graded.trial.cost_usd, attempt.agent_spend.cost_usd), (Some(0.5), Some(0.5)));
    assert_eq!((graded.grading.cost_usd, graded.grading.tokens), (Some(0.25), Some(30)));
    assert_eq!(attempt.verification.grader_spend, graded.grading);
    assert!(graded.trial.trace.is_some());
}

#[test]
fn a_credential_in_the_diff_or_the_verifiers_output_is_not_stored() {
    let project = Project::new();
    let key = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    project.adding().settings("", "cat notes; exit 1").import().write("key", format!("{key}\n"));
    let agent = format!("tee notes < {}", project.path("key").display());
    let finished = project.finish(project.plan(bundles(&[&agent]), TrialOptions::default()));
    let (graded, attempt) = project.firsts(&finished).remove(0);
    assert!(!format!("{graded:?}").contains(&key[4..]), "{graded:?}");
    assert!(attempt.unwrap().diff_altered);
    assert!(
        graded.scores[0].result.as_ref().is_ok_and(|grade| grade.reason.starts_with("exit code 1"))
    );
}
