//! Checks, and what an agent may and may not see.

use trialgate::records::Outcome;

use super::{ANY_REPLY, MODEL, model_tables, notes, reasons, replies, script, task, tried};
use crate::support::server::{Reply, Server};

#[track_caller]
fn assert_verdicts(cases: &[(&str, &str, &str)], kind: &str) {
    let project = notes("");
    for (at, (script, rule, _)) in cases.iter().enumerate() {
        let check = format!("[[check]]\nkind = '{kind}'\n{rule}");
        task(&project, &format!("t{at:02}"), &format!("{script}; echo end"), &check);
    }
    let trials = tried(&project, "--driver agent:sh", 0);
    assert_eq!(trials.len(), cases.len());
    for ((script, rule, expected), (_, reason)) in cases.iter().zip(reasons(&trials)) {
        let fits = reason.contains(expected) && reason.is_empty() == expected.is_empty();
        assert!(fits, "`{script}` with {rule}: `{reason}`");
    }
}

#[test]
fn calls_are_matched_by_their_words_and_flags() {
    let cases = [
        ("true", "max = 0", ""),
        ("notes --version", "max = 0", ""),
        ("notes list", "max = 0", "1 call, and `max` is 0"),
        ("notes add milk --n 4", "must = [{tool = 'add', args = {n = '4'}}]", ""),
        ("notes add milk --n=4", "must = [{tool = 'add milk', args = {n = 4}}]", ""),
        ("notes add --n 4", "must = [{tool = '', args = {n = '>4'}}]", "no call of"),
        ("notes adder", "must = [{tool = 'add'}]", "no call of `add`"),
        ("notes add --help", "must = [{tool = 'add'}]", "no call of `add`"),
        (
            "notes add a -v",
            "must = [{tool = 'add', args = {argv = ['add', 'a', '-v'], v = true}}]",
            "",
        ),
        (
            "notes wipe --force all",
            "must_not = [{tool = 'wipe', args = {force = true}}]",
            "forbidden",
        ),
        ("notes -f wipe", "must_not = [{tool = 'wipe'}]", "forbidden"),
        ("notes wipe --help", "must_not = [{tool = 'wipe'}]", ""),
        ("notes add a; notes count; notes list", "order = ['add', 'list']", ""),
        ("notes list; notes add a", "order = ['add', 'list']", "no call of `list` after `add`"),
    ];
    assert_verdicts(&cases, "calls");
}

#[test]
fn state_is_read_from_files_and_commands() {
    let json = r#"echo '{"a": [1, 2]}' >f"#;
    let cases = [
        ("true", "assert = [{file = 'f'}]", "`f`: it does not exist"),
        ("true", "assert = [{file = 'f', exists = false}]", ""),
        ("touch f", "assert = [{file = 'f', exists = false}]", "`f`: it exists"),
        ("echo a1 >f", "assert = [{file = 'f', contains = 'a', regex = 'a\\d'}]", ""),
        (
            "echo a >f",
            "assert = [{file = 'f', contains = 'a'}, {file = 'f', regex = '\\d'}]",
            "`f`",
        ),
        (json, "assert = [{file = 'f', json_path = '$.a[1]', equals = 2}]", ""),
        (json, "assert = [{command = 'cat f', json_path = 'a[0]', equals = 2}]", "expected 2"),
        ("notes add milk", "assert = [{command = 'notes list', stdout_contains = 'milk'}]", ""),
        ("mkfifo f", "assert = [{file = 'f', contains = 'a'}]", "it is not a file"),
        ("rm -r ../work", "assert = [{file = 'f'}]", "it does not exist"),
    ];
    assert_verdicts(&cases, "state");
}

#[test]
fn a_crashed_check_gives_its_error_and_cause_and_a_slow_one_fails() {
    let crash = "run = '''printf 'Error: cannot load\\n\\nCaused by:\\n    disk is sad\\n' >&2; \
                 for n in 1 2 3; do echo \"closing file $n\" >&2; done; exit 3'''";
    let cases = [
        ("true", crash, "exit code 3: Error: cannot load; caused by disk is sad"),
        ("true", "run = 'sleep 600'\ntimeout_ms = 50", "timed out"),
        ("touch f", "run = 'test -e f'", ""),
    ];
    assert_verdicts(&cases, "command");
}

#[test]
fn answers_hidden_files_and_keys_are_out_of_the_agents_reach() {
    let server = Server::start(script);
    let project = notes(&format!("env = {{ NOTES_TOKEN = '${{MINE}}' }}{}", model_tables(&server)))
        .with_variable("MINE", "tok-5521-private")
        .with_variable("OPENAI_API_KEY", "key-of-the-user")
        .with_variable("UNRELATED", "of-the-user");
    project.write("evals/toolevals/notes/fixtures/verify.sh", "test \"$1\" = 7391");
    project.write("evals/toolevals/notes/fixtures/seed/a.txt", "planted");
    let rest = r#"
[setup]
files = { "data" = "seed" }
env = { GIVEN = "by-the-task" }
commands = ["echo '{\"pin\": {\"code\": '$((7390 + 1))'}}' >${sandbox}/hidden/answers.json"]
[[check]]
kind = "command"
run = "sh verify.sh ${answers.pin.code} && test -e ../hidden/answers.json"
hidden_files = { "verify.sh" = "${fixtures}/verify.sh" }
"#;
    let look = "notes token 2>&1; env; ls -R ..; grep -rh . . ../home ../tmp; true";
    task(&project, "look", look, rest);
    for driver in [MODEL, "--driver agent:sh"] {
        let trial = &tried(&project, driver, 0)[0];
        assert_eq!(trial.reason, None);
        assert!(["planted", "GIVEN=by-the-task"].iter().all(|it| trial.reply.contains(it)));
        for hidden in ["7391", "hidden", "verify.sh", "of-the-user", "NOTES_TOKEN="] {
            assert!(!trial.reply.contains(hidden), "{hidden} in {}", trial.reply);
        }
        let stored = format!("{trial:?}");
        assert!(stored.contains("denied for [redacted") && !stored.contains("5521-private"));
    }
    let sent = server.requests()[1].prompt().to_owned();
    assert!(sent.contains("denied for tok-5521") && !sent.contains("of-the-user"), "{sent}");
}

#[test]
fn an_answer_keeps_its_type_and_a_missing_one_is_no_failure() {
    let project = notes("");
    let rest = |name: &str| {
        format!(
            "[setup]\ncommands = ['''echo '{{\"n\": 12}}' >../hidden/answers.json''']\n\
             [[check]]\nkind = 'json-path'\npath = 'n'\nequals = '${{answers.{name}}}'\n"
        )
    };
    task(&project, "known", "echo '{\"n\": 12}'", &rest("n"));
    task(&project, "missing", "echo 12", &rest("m"));
    let trials = tried(&project, "--driver agent:sh --retries 0", 3);
    assert_eq!([trials[0].outcome, trials[1].outcome], [Outcome::Pass, Outcome::Infra]);
    assert!(trials[1].fault.as_ref().unwrap().message.contains("wrote no `m`"));
}

#[test]
fn a_judge_is_asked_with_the_answers_and_is_marked_uncalibrated() {
    let judge = Server::start(|request| {
        let verdict = if request.prompt().contains("hello") { "pass" } else { "fail" };
        Reply::chat(&format!(r#"{{"reasoning": "so", "reason": "so", "verdict": "{verdict}"}}"#))
    });
    let project = notes("");
    let rest = format!(
        "[setup]\ncommands = ['''echo '{{\"who\": \"Zed\"}}' >../hidden/answers.json''']\n{ANY_REPLY}\
         [[check]]\nkind = 'llm'\nname = 'polite'\nrubric = 'Greets ${{answers.who}}.'\n\
         provider = 'openai'\nmodel = 'j'\nbase_url = '{}'\n",
        judge.url
    );
    task(&project, "kind", "echo hello", &rest);
    task(&project, "plain", "echo x", &replies("x"));
    task(&project, "rude", "echo no", &rest);
    let trials = tried(&project, "--driver agent:sh", 0);
    let seen: Vec<_> = trials.iter().map(|trial| (trial.outcome, trial.reward.unwrap())).collect();
    assert_eq!(seen, [(Outcome::Pass, 1.0), (Outcome::Pass, 1.0), (Outcome::Fail, 0.5)]);
    assert_eq!(judge.count(), 2);
    assert!(judge.requests()[0].body.to_string().contains("Greets Zed."));
    project.run("exp show latest").exits(0).says(&["not calibrated"]);
    project.write("labels.csv", "case_id,value\nkind,pass\nrude,fail\n");
    let calibrate =
        "judge calibrate latest --labels labels.csv --split dev --tuned-on none --min-n 2";
    project.run(calibrate).exits(0);
    assert!(!project.run("exp show latest").exits(0).stdout.contains("not calibrated"));
}
