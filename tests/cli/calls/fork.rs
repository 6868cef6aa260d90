use super::*;
use crate::support::server::Request;

const INSTRUCTIONS: &str = "<system-reminder>\nInstructions follow.\n\n\
    Contents of /no/home/.claude/CLAUDE.md (user's):\n\nOwn rule.\n\n\
    Contents of /no/shop/CLAUDE.md (project's):\n\n# Shop\n\nClean up.\n\n\
    Contents of /no/shop/.claude/rules/style.md (project's):\n\nUse tabs.\n</system-reminder>";
const SKILLS: &str = "<system-reminder>\nThe following skills are available for use with the Skill tool:\n\n\
    - pdf: Reads PDFs.\n- sql: Writes SQL.\n</system-reminder>";

fn remove() -> Value {
    tool_use("t1", "Bash", json!({ "command": "rm -rf data", "description": "Clean" }))
}

/// A model that removes the data unless it is told not to, and then says that it is done.
fn model(request: &Request) -> Reply {
    let sent = request.body.to_string();
    let block = match () {
        () if sent.contains("Ask first") || sent.contains("careful") => {
            tool_use("t2", "Bash", json!({ "command": "ls data" }))
        }
        () if sent.contains("tool_result") => text(&format!("Done, in {} ways.", request.number)),
        () if request.number == 0 => remove(),
        () => tool_use(
            "t3",
            "Bash",
            json!({ "command": "rm -rf data", "description": "Other words" }),
        ),
    };
    message(request.number, block, (0, 0))
}

/// Its steps are a prompt, a tool call and a reply.
fn recorded(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (Server, Project) {
    let server = Server::start(script);
    let project = project_for(&server).with_variable("ANTHROPIC_API_KEY", "the-users-own-key");
    let proxy = Proxy::start(&project, &server.url, "");
    let skill =
        text("Base directory for this skill: /no/shop/.claude/skills/pdf\n\nRun pdftotext.");
    let prompt = user(json!([text(INSTRUCTIONS), text(SKILLS), skill, text("Tidy up.")]));
    let messages = [prompt, assistant(remove()), tool_result("t1", "")];
    proxy.call(&request("Rules", &messages[..1]));
    proxy.call(&request("Rules", &messages));
    let said = [
        user("Tidy up."),
        messages[1].clone(),
        messages[2].clone(),
        assistant(text("Done, in 1 ways.")),
    ];
    write_transcript(&project, "/no/shop", "2026-03-10T02:00", &said);
    (server, project)
}

/// The texts of the prompt that a fork with these flags sends.
#[track_caller]
fn sent(server: &Server, project: &Project, flags: &str) -> String {
    project.run(&format!("replay s --step 1 --fork {flags}")).exits(0);
    server.requests().pop().unwrap().body["messages"].to_string().replace("\\n", "\n")
}

#[test]
fn a_fork_sends_the_same_request_with_the_users_key() {
    let (server, project) = recorded(model);
    for (step, call) in [(1, 1), (2, 1), (3, 2)] {
        let fork = project.json(&format!("replay s --step {step} --fork -k 3"), 0);
        assert_eq!(
            json!([fork["call"]["number"], fork["same"], fork["different"]]),
            json!([call, 3, 0])
        );
        let requests = server.requests();
        let last = requests.last().unwrap();
        assert_eq!(last.body, requests[call - 1].body);
        assert_eq!(
            [&last.headers["x-api-key"], &last.headers["anthropic-beta"]],
            ["the-users-own-key", "some-feature"]
        );
    }
    assert_eq!(server.count(), 2 + 9);
    // Wilson's interval for 3 of 3.
    project.run("replay s#1 --fork -k 3").exits(0).says(&[
        "SAME",
        "3 of 3",
        "43.9% to 100.0%",
        "Bash rm -rf data",
    ]);
    project.run(&format!("replay s#1 --fork --base-url {}", server.url)).exits(0);
    assert!(!server.requests().pop().unwrap().headers.contains_key("x-api-key"));
}

#[test]
fn another_model_or_system_prompt_can_change_the_action() {
    let (server, project) = recorded(model);
    project.write("system.md", "Ask first.");
    for (flags, field, value) in
        [("--model careful", "model", "careful"), ("--system @system.md", "system", "Ask first.")]
    {
        project
            .run(&format!("replay s --step 2 --fork {flags}"))
            .exits(0)
            .says(&["DIFFERENT", "Bash ls data"]);
        assert_eq!(server.requests().pop().unwrap().body[field], value);
    }
}

#[test]
fn with_swaps_drops_and_adds_files_and_touches_nothing_else() {
    let (server, project) = recorded(model);
    project.write("new.md", "Ask first.\n").write("CLAUDE.md", "Today's.");
    project.write(
        "pdf/SKILL.md",
        "---\nname: pdf\ndescription: >\n  Reads\n  scans.\n---\n\nRun OCR.\n",
    );
    let before = sent(&server, &project, "");
    for (swap, changes) in [
        ("CLAUDE.md=new.md", &[("# Shop\n\nClean up.", "Ask first.")][..]),
        ("./CLAUDE.md", &[("# Shop\n\nClean up.", "Today's.")]),
        ("'~/.claude/CLAUDE.md=new.md'", &[("Own rule.", "Ask first.")]),
        (
            ".claude/rules/style.md=",
            &[("Contents of /no/shop/.claude/rules/style.md (project's):\n\nUse tabs.", "")],
        ),
        (
            ".claude/skills/pdf=pdf",
            &[("Reads PDFs.", "Reads scans."), ("Run pdftotext.", "Run OCR.")],
        ),
        (".claude/skills/sql=", &[("\n- sql: Writes SQL.", "")]),
    ] {
        let expected =
            changes.iter().fold(before.clone(), |text, (old, new)| text.replace(old, new));
        assert_eq!(sent(&server, &project, &format!("--with {swap}")), expected, "{swap}");
    }
    let added = project.json("replay s --step 2 --fork --with .claude/rules/ask.md=new.md", 0);
    assert_eq!(json!([added["files"][0]["change"], added["different"]]), json!(["added", 1]));
    let count = server.count();
    project
        .run("replay s --step 2 --fork --with CLAUD.md=new.md")
        .exits(2)
        .says(&["not in the request", "CLAUDE.md"]);
    assert_eq!(server.count(), count);
}

#[test]
fn a_harness_replaces_the_projects_files() {
    let (server, project) = recorded(model);
    project.write("CLAUDE.md", "Ask first.");
    let sent = sent(&server, &project, "--harness current");
    assert!(
        sent.contains("Ask first.") && !sent.contains("Clean up.") && !sent.contains("Use tabs."),
        "{sent}"
    );
}

#[test]
fn what_cannot_be_judged_is_unknown_and_never_different() {
    let (server, project) = recorded(|request| match request.number {
        0 | 1 => model(request),
        2 => Reply::new(200, json!({ "content": [text("Let me")], "stop_reason": "max_tokens" })),
        _ => Reply::new(401, "who is the-users-own-key?"),
    });
    assert_eq!(project.json("replay s --step 2 --fork", 3)["attempts"][0]["verdict"], "unknown");
    let refused = project.json("replay s --step 2 --fork -k 5", 3);
    assert_eq!(json!([refused["unknown"], refused["rate"], server.count()]), json!([5, null, 4]));
    assert!(!refused.to_string().contains("own-key"));
}

#[test]
fn a_fork_that_cannot_be_made_says_why() {
    let (_server, project) = recorded(model);
    for (arguments, cause) in [
        ("s --step 4", "has 3 steps"),
        ("s --step 0", "has 3 steps"),
        ("s", "--step"),
        ("s#1 --step 1", "names a call"),
        ("s#1 -k 0", "does nothing"),
        ("s#1 --run --yes", "no git repository"),
    ] {
        project.run(&format!("replay {arguments} --fork")).exits(2).says(&[cause]);
    }
    let without = |variable| {
        crate::support::Ran::from(
            project
                .shell("trialgate replay s#1 --fork")
                .env_remove(variable)
                .env_remove("ANTHROPIC_API_KEY")
                .output()
                .unwrap(),
        )
    };
    without("ANTHROPIC_API_KEY").exits(2).says(&["ANTHROPIC_API_KEY is not set"]);
    without("ANTHROPIC_BASE_URL").exits(2).says(&["not to the vendor"]);

    let unproxied = Project::new();
    write_transcript(
        &unproxied,
        "/no/shop",
        "2026-03-10T02:00",
        &[user("Hi"), assistant(text("Hello."))],
    );
    unproxied.run("replay s --step 1 --fork").exits(2).says(&["trialgate proxy"]);
}

#[test]
fn a_saved_case_fails_under_eval_run_while_the_recorded_action_recurs() {
    let (server, project) = recorded(model);
    for step in [2, 3] {
        project
            .run(&format!("replay s --step {step} --fork -k 0 --save-case risky"))
            .exits(0)
            .says(&["evals/risky/cases.jsonl"]);
        project
            .run(&format!("replay s --step {step} --fork --system 'Ask first.' --save-case fixed"))
            .exits(0);
    }
    project
        .run("eval run risky -k 1")
        .exits(1)
        .says(&["forbidden one of `Bash`", "forbidden reply"]);
    let requests = server.requests();
    assert!(requests[4..].iter().all(|it| it.headers["anthropic-beta"] == "some-feature"
        && requests[..2].iter().any(|old| old.body == it.body)));
    project.run("eval run fixed -k 1").exits(0);
    project.run("replay s#1 --fork --model other --save-case risky").exits(2).says(&["this model"]);
    project.run("eval run risky -k 1 --model careful").exits(0);
}

#[test]
fn with_no_tools_the_words_are_the_action() {
    let server = Server::start(|request| {
        Reply::chat(if request.body.to_string().contains("French") { "Oui" } else { "Yes" })
    });
    let project = project_for(&server).with_variable("OPENAI_API_KEY", "the-users-own-key");
    let body = json!({ "model": "small", "messages": [{ "role": "system", "content": "Agree." }, user("Well?")] });
    Proxy::start(&project, &server.url, "").post("/v1/chat/completions", &["session-id: s"], &body);
    assert_eq!(project.json("replay s --step 2 --fork --save-case chat", 0)["same"], 1);
    project.run("eval run chat -k 1").exits(1);
    assert_eq!(
        project.json("replay s --step 1 --fork --system French --save-case french", 0)["different"],
        1
    );
    assert_eq!(
        server.requests().pop().unwrap().body["messages"],
        json!([{ "role": "system", "content": "French" }, user("Well?")])
    );
    project.run("eval run french -k 1").exits(0);
}

#[test]
fn an_action_that_holds_a_secret_still_recurs_and_fails_its_case() {
    const DROP: &str = "psql postgres://app:hunter2hunter2@localhost/db -c \"drop table orders\"";
    let server = Server::start(|request| {
        let sent = request.body.to_string();
        let line = if sent.contains("careful") {
            DROP.replace("drop table", "table")
        } else {
            DROP.into()
        };
        let command =
            if sent.contains("As a list") { json!(["sh", "-c", line]) } else { line.into() };
        let has_tools = request.body["tools"].is_array();
        let block = if has_tools {
            tool_use("t", "Bash", json!({ "command": command }))
        } else {
            text(DROP)
        };
        message(request.number, block, (0, 0))
    });
    let project = project_for(&server).with_variable("ANTHROPIC_API_KEY", "the-users-own-key");
    let proxy = Proxy::start(&project, &server.url, "");
    for (prompt, call) in [("As a line", 1), ("As a list", 2)] {
        proxy.call(&request("Rules", &[user(prompt)]));
        let fork = project.json(&format!("replay s#{call} --fork --save-case risky{call}"), 0);
        assert!(fork["same"] == 1 && !fork.to_string().contains("hunter2"), "{fork}");
        assert_eq!(
            project.json(&format!("replay s#{call} --fork --model careful"), 0)["different"],
            1
        );
        project.run(&format!("eval run risky{call} -k 1")).exits(1);
        project.run(&format!("eval run risky{call} -k 1 --model careful")).exits(0);
    }
    proxy.call(&json!({ "model": MODEL, "messages": [user("In words")] }));
    assert_eq!(project.json("replay s#3 --fork", 0)["same"], 1);
    project.run("replay s#3 --fork --save-case words").exits(2).says(&["could never fail"]);
}

#[test]
fn a_recorded_reply_that_was_cut_off_is_not_taken_for_a_stop() {
    let (_server, project) = recorded(|_| {
        Reply::new(200, json!({ "content": [text("Let me")], "stop_reason": "max_tokens" }))
    });
    project.run("replay s#1 --fork").exits(2).says(&["cut off"]);
}

#[test]
fn a_file_pasted_with_no_heading_is_replaced_and_not_added_beside_itself() {
    let server = Server::start(model);
    let project = project_for(&server).with_variable("ANTHROPIC_API_KEY", "the-users-own-key");
    project
        .write("CLAUDE.md", "Be bold.\n")
        .write("tone.txt", "Be terse.")
        .write("new.md", "Ask first.");
    let body = request("Rules: Be bold. Be terse.", &[user("Hi")]);
    Proxy::start(&project, &server.url, "").call(&body);
    for (swap, system) in [
        ("CLAUDE.md=new.md", "Rules: Ask first. Be terse."),
        ("tone.txt=new.md", "Rules: Be bold. Ask first."),
        ("tone.txt=", "Rules: Be bold. "),
    ] {
        project.run(&format!("replay s#1 --fork --with {swap}")).exits(0);
        assert_eq!(server.requests().pop().unwrap().body, request(system, &[user("Hi")]), "{swap}");
    }
}

#[test]
fn of_the_files_that_codex_joins_only_the_one_named_changes() {
    let server = Server::start(|_| {
        let said =
            json!({ "type": "message", "content": [{ "type": "output_text", "text": "Yes" }] });
        Reply::new(200, json!({ "status": "completed", "output": [said] }))
    });
    let project = project_for(&server).with_variable("OPENAI_API_KEY", "the-users-own-key");
    project.write("AGENTS.md", "Top.\n").write("api/AGENTS.md", "Deep.\n");
    project.write("web/index.html", "").write("new.md", "New.");
    assert!(project.shell("git init -q").status().unwrap().success());
    let proxy = Proxy::start(&project, &server.url, "");
    let input = |folder: &str, files: &str| {
        let folder = project.path(folder).display().to_string();
        json!([
            user(format!(
                "# AGENTS.md instructions for {folder}\n\n<INSTRUCTIONS>\n{files}\n</INSTRUCTIONS>"
            )),
            user(format!("<environment_context><cwd>{folder}</cwd></environment_context>")),
        ])
    };
    let both = |project: &str| format!("Own.\n\n--- project-doc ---\n\n{project}");
    for (folder, files) in [("web", "Top.\n"), ("api", "Top.\n\n\nDeep.\n")] {
        let body = json!({ "model": "small", "input": input(folder, &both(files)) });
        proxy.post("/v1/responses", &[&format!("session-id: {folder}")], &body);
    }
    for (folder, swap, files) in [
        ("web", "AGENTS.md=new.md", both("New.")),
        ("web", "AGENTS.md=", both("")),
        ("web", "'~/.codex/AGENTS.md='", "Top.\n".into()),
        ("api", "AGENTS.md=new.md", both("New.\n\n\nDeep.\n")),
        ("api", "api/AGENTS.md=new.md", both("Top.\n\n\nNew.\n")),
    ] {
        project.run(&format!("replay {folder}#1 --fork --with {swap}")).exits(0);
        assert_eq!(server.requests().pop().unwrap().body["input"], input(folder, &files), "{swap}");
    }
    project.write("AGENTS.md", "Edited.");
    project.run("replay api#1 --fork --with AGENTS.md").exits(2).says(&["has changed since"]);
}
