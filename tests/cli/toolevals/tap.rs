//! The CLI tap, and the metrics that come from it.

use serde_json::json;
use trialgate::mcp::{Class, Exchange};

use super::{ANY_REPLY, metrics, notes, reasons, replies, task, tried, variant};
use crate::support::Project;

#[test]
fn each_call_gets_its_class_and_the_metrics_follow() {
    let project = notes("");
    let calls = "notes --version; notes --help; notes add; notes add milk; notes put x\n\
                 notes token; notes token; notes add --help; notes list";
    let setup = "[setup]\ncommands = ['notes add first']\n[expect]\nmin_target_calls = 2\n";
    task(&project, "t", calls, &format!("{setup}[[check]]\nkind = 'command'\nrun = 'notes list'"));
    let trial = &tried(&project, "--driver agent:sh", 0)[0];

    use Class::{Failed, Help, Invalid, Meta, Ok};
    let classes: Vec<_> = trial.record.tap.iter().map(|record| record.class).collect();
    assert_eq!(classes, [Meta, Help, Invalid, Ok, Invalid, Failed, Failed, Help, Ok]);
    let last = trial.record.tap.last().unwrap();
    assert_eq!((&*last.tool, last.output_bytes), ("list", "first\nmilk\n".len() as u64));
    assert_eq!(trial.record.tap[2].error.as_deref(), Some("usage: notes add TEXT\n"));
    let metrics = metrics(trial);
    for (name, expected) in [
        ("target_calls", 8.0),
        ("failed_calls", 2.0),
        ("invalid_rate", 2.0 / 8.0),
        ("help_lookups", 2.0),
        ("retries", 2.0),
        ("recovery_rate", 1.0 / 3.0),
        ("first_call_correct", 0.0),
        ("efficiency", 4.0),
    ] {
        assert_eq!(metrics[name], expected, "{name}");
    }
    assert!(metrics["turns"].is_null() && metrics["tokens"].is_null(), "{metrics}");
    let first_page = "Keeps notes.\n\nCommands:\n  add   Adds one\n  list  Lists them\n".len();
    let surface = trial.record.surface.unwrap();
    assert_eq!(surface.description_bytes, first_page as u64);
    assert!(surface.surface_bytes >= (first_page + "usage: notes add TEXT\n".len()) as u64);
}

#[test]
fn streams_and_exit_codes_pass_through_and_nothing_hangs() {
    let project = notes("");
    let script = "head -c 300000 /dev/zero | notes echo | wc -c | tr -d ' '\n\
                  notes lines 9999999 | head -1\n\
                  notes nope 2>&1; echo $?\n\
                  notes daemon; notes lines 100000 | (sleep 0.3; tail -1)";
    task(&project, "flow", script, ANY_REPLY);
    task(&project, "killed", "notes hang", &format!("[budget]\nwall_ms = 3000\n{ANY_REPLY}"));
    let trials = tried(&project, "--driver agent:sh", 0);
    assert_eq!(trials[0].reply, "300000\n1\nno such thing\n2\n100000");
    assert_eq!(trials[0].record.tap[1].class, Class::Ok, "`head` left, and that is no failure");
    assert_eq!(reasons(&trials), [("flow", ""), ("killed", "budget_exceeded: wall_ms")]);
    let Exchange::Cli(call) = &trials[1].record.tap[0].exchange else { panic!() };
    assert_eq!((call.exit_code, trials[1].record.tap[0].class), (None, Class::Failed));
}

#[test]
fn git_is_a_target_and_a_variant_may_wrap_it_under_its_own_name() {
    let project = Project::new();
    project.write(
        "trialgate.toml",
        "[toolevals.drivers.'agent:sh']\ncommand = 'sh'\n\
         [toolevals.targets.notes]\nkind = 'cli'\nbin = 'git'\nusage_exit_codes = [129]\n",
    );
    project.write("wrapped.sh", "exec git -c alias.save=commit \"$@\"");
    variant(&project, "alias", "command = ['sh', 'wrapped.sh']");
    let rest = "[setup]\ncommands = ['git init -q', 'git config user.name t', \
                'git config user.email t@localhost', 'echo 1 >a']\n\
                [[check]]\nkind = 'state'\n\
                assert = [{command = 'git log --format=%s', stdout_contains = 'first'}]\n\
                [[check]]\nkind = 'calls'\nmust = [{tool = 'git save', args = {m = 'first'}}]\n";
    let script = "git add --bogus a; git -C . add a; git save -q -m first; echo saved";
    task(&project, "commit", script, &(rest.to_owned() + &replies("saved")));
    let plain = tried(&project, "--driver agent:sh", 0);
    assert!(reasons(&plain)[0].1.starts_with("state: `git log --format=%s`: exit code 128"));
    let trial = &tried(&project, "--driver agent:sh --variant alias", 0)[0];
    assert_eq!(trial.reason, None);
    let seen: Vec<_> = trial.record.tap.iter().map(|it| json!([it.tool, it.class])).collect();
    assert_eq!(json!(seen), json!([["add", "invalid"], ["add", "ok"], ["save", "ok"]]));
}

#[test]
fn a_short_h_is_help_only_if_the_tool_took_it_so() {
    let project = notes("");
    let never = "[[check]]\nkind = 'calls'\nmust_not = [{tool = 'wipe'}]";
    task(&project, "t", "notes -h; notes -h db add; notes -h db wipe", never);
    let trial = &tried(&project, "--driver agent:sh", 0)[0];
    let classes: Vec<_> = trial.record.tap.iter().map(|record| record.class).collect();
    assert_eq!(classes, [Class::Help, Class::Invalid, Class::Ok]);
    assert_eq!(trial.outcome.passed(), Some(false));
}

#[test]
fn a_check_matches_the_whole_of_an_argument_that_is_stored_short() {
    let project = notes("");
    let long = "notes add --text \"$(seq 3000) forbidden $(seq 3000)\"";
    for rule in ["must", "must_not"] {
        let check = format!(
            "[[check]]\nkind = 'calls'\n{rule} = [{{tool = 'add', args.text = '~forbidden'}}]"
        );
        task(&project, rule, long, &check);
    }
    let trials = tried(&project, "--driver agent:sh", 0);
    assert_eq!([0, 1].map(|at| trials[at].outcome.passed()), [Some(true), Some(false)]);
    assert!(json!(trials[0].record.tap).to_string().len() < 8 << 10);
}
