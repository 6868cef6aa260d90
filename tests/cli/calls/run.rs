use super::*;
use crate::support::files;

/// Stands in for Claude Code: makes two calls, and saves the first answer in its folder.
const AGENT: &str = r#"#!/bin/sh
prompt="{\"role\":\"user\",\"content\":\"$(cat)\"}"
ask() {
    curl -sS "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
        -d "{\"model\":\"m\",\"tools\":[{\"name\":\"Bash\"}],\"messages\":[$1]}"
}
ask "$prompt" >answer.json
ask "$prompt,{\"role\":\"assistant\",\"content\":\"Going on.\"},{\"role\":\"user\",\"content\":\"Next.\"}" >/dev/null
echo '{"type":"system","subtype":"init","session_id":"x"}'
echo '{"type":"assistant","session_id":"x","message":{"id":"m","model":"m","content":[{"type":"text","text":"Finished."}]}}'
echo '{"type":"result","subtype":"success","session_id":"x","result":"Finished.","total_cost_usd":0.5}'
"#;

/// A session in `shop/` whose steps 2 to 7 each change a file. All of that is committed since.
fn recorded(committed: &str) -> (Server, Project) {
    let project = Project::new();
    let root = project.path("shop").display().to_string();
    let write = |name: &str, content: &str| {
        ("Write", json!({ "file_path": format!("{root}/{name}"), "content": content }))
    };
    let edit = |name: &str, old: &str, new: &str| {
        (
            "Edit",
            json!({ "file_path": format!("{root}/{name}"), "old_string": old, "new_string": new }),
        )
    };
    let steps = [
        write("early.txt", "early\n"),
        edit("app.py", "one", "two"),
        write("at.txt", "at\n"),
        edit("app.py", "two", "three"),
        edit("notes.txt", "draft", "final"),
        ("Bash", json!({ "command": "echo late > late.txt" })),
    ];
    let mut messages = vec![user("Fix it.")];
    for ((tool, input), id) in steps.into_iter().zip(["a", "b", "c", "d", "e", "f"]) {
        messages.extend([assistant(tool_use(id, tool, input)), tool_result(id, "ok")]);
    }
    let (replies, own) = (messages.clone(), root.clone());
    let server = Server::start(move |request| {
        // Like a model, it works in the folder that its history names.
        let sent = &request.body["messages"];
        let folder = sent[1]["content"][0]["input"]["file_path"]
            .as_str()
            .and_then(|it| it.strip_suffix("/early.txt"));
        let reply = replies[sent.as_array().unwrap().len()]["content"][0].to_string();
        let reply = reply.replace(&own, folder.unwrap_or(&own));
        message(request.number, serde_json::from_str(&reply).unwrap(), (0, 0))
    });
    let proxy = Proxy::start(&project, &server.url, "");
    (0..6).for_each(|turn| proxy.call(&request("Rules", &messages[..=2 * turn])));
    write_transcript(&project, &root, "2026-03-10T02:00", &messages);

    project.write("bin/claude", AGENT).write("shop/app.py", "one\n");
    let script = format!(
        "chmod +x bin/claude && cd shop && git init -q && commit() {{ git add -A && git -c user.name=t -c user.email=t@t commit -qm \"$1\"; }} \
         && GIT_COMMITTER_DATE={committed}T00:00:00Z commit start \
         && echo three >app.py && echo final >notes.txt && for name in early at late; do echo $name >$name.txt; done && commit answer \
         && echo old >untracked.txt && touch -t 202601010000 untracked.txt && echo new >since.txt"
    );
    assert!(project.shell(&script).status().unwrap().success());
    let path = format!(
        "{}:{}:{}",
        project.path("bin").display(),
        std::path::Path::new(crate::support::PROGRAM).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let project =
        project.with_variable("PATH", &path).with_variable("ANTHROPIC_BASE_URL", &server.url);
    let tmp = project.path("").display().to_string();
    (
        server,
        project
            .with_variable("ANTHROPIC_API_KEY", "the-users-own-key")
            .with_variable("TMPDIR", &tmp),
    )
}

#[test]
fn the_copy_is_as_it_was_at_the_step_and_files_created_from_there_on_are_absent_not_unknown() {
    // Committed after the session began, the start is not known, and HEAD holds the later files.
    for (committed, is_recorded) in [("2026-03-01", true), ("2026-04-01", false)] {
        let (_server, project) = recorded(committed);
        let before = files(&project.path("shop"));
        let run =
            project.json("replay s --step 4 --fork --run --yes --keep", 0)["attempts"][0]["run"]
                .take();
        let rewound = &run["rewound"];
        assert_eq!(
            json!([rewound["commit_recorded"], rewound["absent"], rewound["unknown"]]),
            json!([is_recorded, ["at.txt", "late.txt"], []])
        );
        let copy = files(run["folder"].as_str().unwrap().as_ref()).into_iter();
        let copy =
            copy.filter(|(path, _)| !path.starts_with(".git") && !path.ends_with("answer.json"));
        let copy: Vec<_> = copy
            .map(|(path, text)| {
                format!("{}={}", path.display(), String::from_utf8_lossy(&text).trim())
            })
            .collect();
        assert_eq!(copy, ["app.py=two", "early.txt=early", "notes.txt=draft", "untracked.txt=old"]);
        assert!(files(&project.path("shop")) == before);
    }
}

#[test]
fn the_agent_goes_on_from_the_history_which_names_the_copy() {
    let (server, project) = recorded("2026-03-01");
    let attempt =
        project.json("replay s --step 4 --fork --run --yes --keep --system Other", 0)["attempts"]
            [0]
        .take();
    let (requests, run) = (server.requests(), &attempt["run"]);
    let history = requests[2].body["messages"].to_string();
    let history =
        history.replace(project.path("shop").to_str().unwrap(), run["folder"].as_str().unwrap());
    let mut history: Vec<Value> = serde_json::from_str(&history).unwrap();
    assert_eq!(
        (&requests[6].body["messages"], &requests[6].body["system"]),
        (&json!(history), &json!("Other"))
    );
    history.extend([json!({ "role": "assistant", "content": "Going on." }), user("Next.")]);
    assert_eq!(requests[7].body["messages"], json!(history));
    assert_eq!(
        json!([attempt["verdict"], run["reply"], run["calls"]]),
        json!(["same", "Finished.", 2])
    );
    project.run(&format!("show {}#2", run["session"].as_str().unwrap())).exits(0);
    assert_eq!(project.json("show latest", 0)["session"]["id"], "s");
}

#[test]
fn verify_decides_the_exit_code_and_nothing_starts_unasked() {
    let (server, project) = recorded("2026-03-01");
    let replay = |flags: &str| project.run(&format!("replay s --step 4 --fork --run {flags}"));
    replay("").exits(2).says(&["--yes"]);
    assert_eq!(server.count(), 6);
    project.write("new.md", "Ask first.");
    let check =
        "grep -q at.txt answer.json && grep -q Ask CLAUDE.md && ! git log --all | grep answer";
    replay(&format!("--yes -k 2 --with CLAUDE.md=new.md --verify '{check}'"))
        .exits(0)
        .says(&["VERIFIED", "2 of 2"]);
    replay(&format!("--yes --base-url {} --verify 'echo 3 failed; exit 1'", server.url))
        .exits(1)
        .says(&["FAILED", "3 failed"]);
    assert_eq!(server.requests().pop().unwrap().headers["x-api-key"], "none");
}
