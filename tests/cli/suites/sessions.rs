//! `eval init`, from captured sessions.

use std::fs::File;

use serde_json::{Value, json};

use super::each;
use crate::improve::Shop;
use crate::improve::drafting::{TEST, shop, solves, tampers};
use crate::support::Ran;

/// A session that runs the test, breaks the code, and says that it is done.
fn add_failure(shop: &Shop) -> String {
    let edit = json!({ "file_path": "tax.sh", "old_string": "\"$1\"", "new_string": "0" });
    shop.add(1, |it| {
        it.tool("Edit", edit.clone(), "", true).shell(&format!("sh {TEST}"), "Exit code 1\n", false)
    })
}

fn init(shop: &Shop, flags: &str) -> Value {
    shop.run(&format!("eval init {flags} --json")).exits(0).json()
}

#[test]
fn flagged_sessions_become_a_capability_suite_that_says_what_was_left_out() {
    let shop = shop();
    shop.run("eval init --sessions").exits(2).says(&["no flagged session", "eval candidates"]);
    let solved = shop.add(1, solves);
    let [_, newest] = [(); 2].map(|()| add_failure(&shop));
    let made = init(&shop, "--sessions --limit 1 -k 1");
    assert_eq!((&made["path"], &made["purpose"]), (&json!("evals/failures"), &json!("capability")));
    assert_eq!((each(&made["tasks"], "session"), &made["left_out"]), (json!([newest]), &json!(1)));
    assert_eq!(
        (each(&made["tasks"], "diff"), &made["workflow"]),
        (json!(["near_miss"]), &json!(null))
    );

    shop.project
        .write("shop/harness.toml", "command = '''echo 'with_tax() { echo 120; }' > tax.sh'''");
    let suite = &shop.run("eval run --yes --json").exits(0).json()["suites"][0];
    assert_eq!(suite["captured_failures_fixed"], each(&made["tasks"], "id"));
    assert_eq!(shop.sh("git status --porcelain"), "?? evals/\n?? harness.toml");

    assert_eq!(each(&init(&shop, "calm --where -is:flagged")["tasks"], "session"), json!([solved]));
    shop.run("eval init more --sessions --hidden-test 'spec/*'")
        .exits(2)
        .says(&["matches no text file"]);
    assert!(!shop.project.path("shop/evals/more").exists());
}

#[test]
fn with_validate_only_a_passing_diff_that_left_the_tests_alone_becomes_the_reference() {
    let shop = shop();
    let ids = [shop.add(1, solves), shop.add(1, tampers), add_failure(&shop)];
    let made = init(
        &shop,
        &format!("-k 1 --validate --session {} --session latest", ids.join(" --session ")),
    );
    assert_eq!(each(&made["tasks"], "diff"), json!(["reference", "near_miss", "near_miss"]));
    assert_eq!(each(&made["tasks"], "status"), json!(["validated", "draft", "draft"]));
    assert!(made["tasks"][1]["notes"].to_string().contains(&format!("altered {TEST}")));

    shop.project.write("shop/harness.toml", "command = 'echo nothing'");
    let suite = &shop.run("eval run --yes --json").exits(0).json()["suites"][0];
    assert_eq!(suite["no_reference"].as_array().unwrap().len(), 2);
    let validated =
        shop.run("eval list --status validated --tag suite:failures --json").exits(0).json();
    assert_eq!(each(&validated["tasks"], "id"), json!([made["tasks"][0]["id"]]));

    // A verifier that passes anything cannot tell the reference from doing nothing.
    let made =
        init(&shop, &format!("--force -k 1 --validate --verifier true --session {}", ids[0]));
    assert_eq!(each(&made["tasks"], "status"), json!(["rejected"]));
    shop.run("eval run --yes").exits(0).says(&["failed validation"]);
}

#[test]
fn a_session_that_has_just_ended_is_found_after_a_bounded_wait_for_a_running_import() {
    let shop = shop();
    shop.add(1, solves);
    shop.run("ingest").exits(0);
    let fresh = add_failure(&shop);
    let import = File::open(shop.project.path(".trialgate/sessions/lock")).unwrap();
    import.lock().unwrap();
    let line = |wait| {
        format!(
            "cd shop && TRIALGATE_IMPORT_WAIT_MS={wait} trialgate eval init --session latest --json"
        )
    };
    Ran::from(shop.project.shell(&line(20)).output().unwrap())
        .exits(2)
        .says(&["still being imported"]);

    let waiting = std::thread::scope(|scope| {
        let mut command = shop.project.shell(&line(120_000));
        let waiting = scope.spawn(move || command.output().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert!(!waiting.is_finished());
        import.unlock().unwrap();
        waiting.join().unwrap()
    });
    assert_eq!(each(&Ran::from(waiting).exits(0).json()["tasks"], "session"), json!([fresh]));
}
