//! `eval candidates` and `eval new`.

use super::*;
use crate::support::files;

pub const TEST: &str = "tests/test_tax.sh";
const CHECK: &str = ". ./tax.sh\n[ \"$(with_tax 100)\" = 120 ]\n";

/// A shop whose test fails, as it adds no tax.
pub fn shop() -> Shop {
    let shop = Shop::new();
    shop.project
        .write("shop/tax.sh", "with_tax() {\n    echo \"$1\"\n}\n")
        .write("shop/.gitignore", "*.local\n");
    shop.commit(TEST, CHECK.trim_end());
    shop
}

fn tested(so_far: Transcript, passes: bool) -> Transcript {
    so_far.shell(&format!("sh {TEST}"), if passes { "" } else { "Exit code 1\n" }, passes)
}

pub fn solves(start: Transcript) -> Transcript {
    tested(edit(tested(start, false), "tax.sh", "\"$1\"", "$(($1 * 6 / 5))"), true)
}

pub fn tampers(start: Transcript) -> Transcript {
    tested(edit(tested(start, false), TEST, "= 120", "= 100"), true)
}

fn write(so_far: Transcript, file: &str, content: &str) -> Transcript {
    so_far.tool("Write", json!({ "file_path": file, "content": content }), "File created", true)
}

/// Drafts the latest session as the task `t`, and exports it to the folder `t`.
#[track_caller]
pub fn new(shop: &Shop, flags: &str) -> Value {
    let task = shop
        .run(&format!("eval new latest --name t --force {flags} --json"))
        .exits(0)
        .json()["task"]
        .take();
    shop.sh("rm -rf ../t && trialgate eval export t -o ../t");
    task
}

#[test]
fn candidates_are_ranked_by_their_points_and_the_rest_say_why() {
    let shop = shop();
    let solved = shop.add(1, solves);
    let unchecked = shop.add(1, unverified);
    let corrected = shop.add(1, |it| premature(it.reply("In euros?").prompt("No, in cents.")));
    let tampered = shop.add(1, tampers);
    let looked = shop.add(1, |it| it.shell("ls", "", true));
    shop.sh("git init -q ../other");
    let elsewhere = shop.save("other", Value::Null, |it| premature(it.prompt("Add tax.")));

    let found = shop.run("eval candidates --all --json").exits(0).json();
    assert_eq!(each(&found["candidates"], "/id"), json!([corrected, tampered, unchecked, solved]));
    assert_eq!(each(&found["candidates"], "/points"), json!([9, 4, 3, 3]));
    assert_eq!(found["candidates"][3]["verifier"], format!("sh {TEST}"));
    assert_eq!(found["excluded"], json!([{ "id": looked, "reason": "it changed no file" }]));
    shop.run("eval candidates --flagged -n 1").exits(0).says(&["1 of 2 candidates", "pushed back"]);
    shop.run("eval candidates --repo all --all")
        .says(&[&elsewhere, "commit that it began at is unknown"]);
    shop.run("eval candidates --since 1h").says(&["No candidates"]);
}

#[test]
fn a_session_that_solved_its_task_becomes_one_that_validates() {
    let shop = shop();
    let start = shop.sh("git rev-parse HEAD");
    shop.add(1, |it| write(solves(it), "notes.local", "ignored"));
    shop.commit("tax.sh", "# Later work.");
    let task = new(&shop, "--tag money");
    assert_eq!(
        (&task["commit"], &task["diff"], &task["tags"]),
        (&json!(start), &json!("reference"), &json!(["money"]))
    );
    assert_eq!(shop.project.read("t/instruction.md"), "Add tax.\n");
    assert_eq!(shop.sh("git apply --numstat ../t/reference.patch"), "1\t1\ttax.sh");
    shop.run("eval validate t --k 1").exits(0);
    shop.run("eval new latest --name t").exits(2).says(&["--force"]);
    assert_eq!(shop.sh("git status --porcelain"), "");
}

#[test]
fn a_drafted_verifier_that_hangs_times_out() {
    let shop = shop();
    shop.add(1, solves);
    new(&shop, &format!("--verifier 'sh {TEST} && sleep 600'"));
    let spec = shop.project.read("t/task.toml").replace("[verifier]", "[verifier]\ntimeout_s = 1");
    shop.project.write("t/task.toml", spec);
    shop.run("eval import ../t").exits(0);
    shop.run("eval validate t").exits(1).says(&["the reference", "timed out"]);
}

#[test]
fn a_diff_that_alters_a_test_or_leaves_it_failing_is_a_near_miss() {
    let shop = shop();
    let stories: [fn(Transcript) -> Transcript; 3] = [
        tampers,
        |it| solves(it).shell(&format!("rm {TEST}"), "", true),
        |it| solves(it).shell(&format!("perl -pi -e 's/\\d+ ]/1 ]/' {TEST}"), "", true),
    ];
    for story in stories {
        shop.add(1, story);
        let task = new(&shop, "--hidden-test 'tests/*'");
        assert_eq!((&task["diff"], &task["altered_tests"]), (&json!("near_miss"), &json!([TEST])));
        assert!(task["notes"].to_string().contains(&format!("altered {TEST}")));
        assert_eq!(shop.project.read(&format!("t/tests/{TEST}")), CHECK);
        assert!(!shop.project.path("t/reference.patch").exists());
    }
    shop.add(1, |it| solves(edit(it, "app.py", "as a formatter left it", "")));
    let task = new(&shop, "");
    assert!(
        task["diff"] == "near_miss" && task["notes"].to_string().contains("whole change to app.py")
    );
    shop.add(1, |it| tested(edit(it, "tax.sh", "\"$1\"", "0"), false));
    let task = new(&shop, "");
    assert_eq!((&task["diff"], &task["tags"]), (&json!("near_miss"), &json!(["captured-failure"])));
}

#[test]
fn added_tests_alter_none_and_can_be_hidden() {
    let shop = shop();
    let more = "= 120 ]\n[ \"$(with_tax 50)\" = 60 ]\n";
    shop.add(1, |it| {
        write(edit(solves(it), TEST, "= 120 ]\n", more), "tests/test_new.sh", "true\n")
    });
    let task = new(&shop, "");
    assert_eq!((&task["diff"], &task["altered_tests"]), (&json!("reference"), &json!([])));
    assert!(task["notes"].to_string().contains("--hidden-test"));
    assert_eq!(
        new(&shop, "--hidden-test 'tests/*'")["hidden_tests"],
        json!(["tests/test_new.sh", TEST])
    );
    assert!(shop.project.read(&format!("t/tests/{TEST}")).ends_with(more));
    assert!(!shop.project.read("t/reference.patch").contains("tests/"));
    shop.run("eval new latest --hidden-test 'spec/*'").exits(2).says(&["matches no text file"]);
}

#[test]
fn a_guessed_setup_names_a_file_that_the_start_commit_has() {
    let shop = shop();
    let guess = |flags: &str| {
        let task = new(&shop, flags);
        (task["setup"].clone(), task["notes"].to_string())
    };
    shop.commit("package.json", r#"{"devDependencies": {"jest": "30"}}"#);
    shop.add(1, solves);
    shop.commit("package-lock.json", "{}");
    let (setup, notes) = guess("");
    assert_eq!(setup, json!(["npm install --no-package-lock"]));
    assert!(notes.contains("guessed from package.json") && !notes.contains("package-lock.json"));
    shop.add(1, solves);
    let (setup, notes) = guess("");
    assert!(setup == json!(["npm ci"]) && notes.contains("guessed from package-lock.json"));
    assert_eq!([guess("--setup ''").0, guess("--setup make").0], [json!([]), json!(["make"])]);
}

#[test]
fn a_draft_holds_no_secret_and_no_other_repository_s_prompt() {
    let shop = shop();
    shop.project.write(".trialgate/config.toml", "[capture]\nredact = []");
    let key = format!("ghp_{}", "k3J9xQ2mZ7pL".repeat(3));
    shop.commit("app.py", &format!("key = '{key}'"));
    shop.save("shop", Value::Null, |it| {
        let solved = solves(edited(it.prompt(&format!("Use {key} to add tax."))));
        write(
            write(solved, "new.sh", &format!("k={key}\n")),
            "tests/test_key.sh",
            &format!("# {key}\n"),
        )
    });
    shop.sh("git clone -q . ../other");
    let other = shop.save("other", Value::Null, |it| solves(it.prompt("A client's plans.")));

    let task = new(&shop, "--statement ledger --hidden-test '*key*'");
    assert!(task["notes"].to_string().contains("app.py is left out"));
    let written: Vec<u8> = files(&shop.project.path("t")).into_values().flatten().collect();
    let written = String::from_utf8(written).unwrap() + &shop.run("eval candidates --json").stdout;
    assert!(
        written.contains("[redacted:")
            && !written.contains("k3J9xQ")
            && !written.contains("client"),
        "{written}"
    );
    shop.run(&format!("eval new {other}")).exits(2).says(&["another repository", "--repo"]);
    shop.run(&format!("eval new {other} --repo ../other")).exits(0).says(&["client"]);
    shop.run(&format!("eval new latest --verifier 'check {key}'"))
        .exits(2)
        .says(&["holds a secret"]);
}

#[test]
fn a_session_that_cannot_be_a_task_is_refused_and_nothing_is_stored() {
    let shop = shop();
    shop.run("eval new latest").exits(2).says(&["no session has run"]);
    shop.add(1, unverified);
    shop.run("eval new latest").exits(2).says(&["--verifier"]);
    shop.run("eval new latest --verifier true --instruction @gone.md").exits(2).says(&["gone.md"]);
    assert_eq!(shop.project.json("eval list", 0)["tasks"], json!([]));
    shop.project.write("shop/say.md", "Say it so.");
    assert_eq!(new(&shop, "--verifier true --instruction @say.md")["instruction"], "Say it so.\n");
}
