//! MCP targets: a scripted server, and the protocol's own from npm.

use serde_json::json;
use trialgate::mcp::{Class, Exchange};
use trialgate::records::Outcome;
use trialgate::toolevals::StoredTrial;

use super::{
    ANY_REPLY, MODEL, metrics, model_tables, reasons, replies, script, task, tried, variant,
};
use crate::mcp::{Listening, script as server_script};
use crate::support::server::Server;
use crate::support::{Project, tools};

fn served(target: &str, model: &Server) -> Project {
    let project = Project::new();
    let tables = model_tables(model);
    project.write(
        "trialgate.toml",
        format!("[toolevals.targets.notes]\nkind = 'mcp'\n{target}{tables}"),
    );
    project
}

fn scripted(model: &Server) -> Project {
    let command = json!(["sh", server_script("scripted.sh")]);
    served(&format!("command = {command}\ndoc_tools = ['docs']"), model)
}

fn classes(trial: &StoredTrial) -> Vec<Class> {
    trial.record.tap.iter().map(|it| it.class).filter(|class| *class != Class::Meta).collect()
}

#[test]
fn a_tool_error_a_protocol_error_and_an_exit_are_three_outcomes() {
    let model = Server::start(script);
    let project = scripted(&model);
    for tool in ["bug", "crash", "fail"] {
        task(&project, tool, &format!("> {tool}"), &replies("fine"));
    }
    task(&project, "slow", "> slow", &format!("[budget]\nwall_ms = 3000\n{ANY_REPLY}"));
    let trials = tried(&project, MODEL, 0);
    let ending = |trial: &StoredTrial| {
        let record = trial.record.tap.iter().find(|it| it.tool == trial.task).unwrap();
        let Exchange::Mcp(call) = &record.exchange else { panic!() };
        call.ending.as_str()
    };
    let endings: Vec<_> = trials.iter().map(ending).collect();
    assert_eq!(endings, ["protocol_error", "lost", "tool_error", "cancelled"]);
    assert!(trials.iter().all(|trial| trial.outcome == Outcome::Fail));
    assert!(trials[1].reply.contains("out of cheese"), "{}", trials[1].reply);
}

#[test]
fn a_variant_rewrites_what_the_model_reads() {
    let model = Server::start(script);
    let project = scripted(&model);
    let rewrite = "hide_tools = ['fail', 'bug']\n[descriptions]\nadd = 'Adds a and b.'\n\
                   [param_descriptions.add]\na = 'One.'";
    variant(&project, "clear", rewrite);
    let calls = "[[check]]\nkind = 'calls'\nmust = [{tool = 'add', args = {b = 2}}]\nmax = 3\n";
    let lines = "> docs\n> add {\"a\":\"x\"}\n> add {\"a\":1,\"b\":2}";
    task(&project, "t", lines, &(replies("3") + calls));
    let trial = &tried(&project, &format!("{MODEL} --variant base,clear"), 0)[0];
    assert_eq!(
        (&trial.reason, classes(trial)),
        (&None, vec![Class::Help, Class::Invalid, Class::Ok])
    );
    let sent: Vec<_> = model.requests().iter().map(|it| it.body.to_string()).collect();
    assert!(sent.iter().all(
        |it| it.contains("Add up.") && it.contains("Adds a and b.") != it.contains("\"fail\"")
    ));
    let compared = project.json("toolevals compare notes", 0);
    let sizes =
        [0, 1].map(|side| compared["comparison"]["arms"][side]["description_bytes"].clone());
    assert_eq!(sizes, ["Adds.".len(), "Adds a and b.One.".len()]);

    variant(&project, "typo", "hide_tools = ['fial']");
    task(&project, "a-broken", "> docs", &format!("setup.commands = ['false']\n{ANY_REPLY}"));
    let before = project.store();
    let ran = project.run(&format!("toolevals run notes {MODEL} -y --variant typo"));
    ran.exits(2).says(&["variant `typo`", "did you mean `fail`?"]);
    assert!(project.store() == before);
}

#[test]
fn a_reference_calls_tools_and_a_server_that_cannot_start_never_ran() {
    let model = Server::start(script);
    let project = scripted(&model);
    let reference = "kind = 'guard'\nreference = [{tool = 'add', arguments = {a = 1, b = 2}}]\n";
    task(&project, "t", "Add.", &format!("{reference}{}", replies("3")));
    project.run("toolevals validate").exits(0);
    variant(
        &project,
        "broken",
        &format!("command = {}", json!(["sh", server_script("scripted.sh"), "broken"])),
    );
    let ran = project.run("toolevals validate notes --against broken --retries 0");
    ran.exits(1).says(&["couldn't run on broken", "cannot open notes.db"]);
}

fn npm(name: &str) -> Option<String> {
    tools(&format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js"))
}

#[test]
fn the_filesystem_server_is_driven_by_a_model_and_through_an_agents_proxy() {
    let Some((server, sdk)) =
        npm("filesystem").zip(tools("node_modules/@modelcontextprotocol/sdk"))
    else {
        return;
    };
    let model = Server::start(script);
    let agent =
        json!(["node", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/toolevals/agent.cjs"), sdk]);
    let command = json!(["node", server, "${sandbox}/work"]);
    let project = served(
        &format!("command = {command}\n[toolevals.drivers.'agent:sdk']\ncommand = {agent}"),
        &model,
    );
    let lines = r#"> write_file {"file": "a.txt"}
> read_text_file {"path": "${sandbox}/work/none.txt"}
> write_file {"path": "${sandbox}/work/a.txt", "content": "hello"}"#;
    task(
        &project,
        "t",
        lines,
        "[[check]]\nkind = 'state'\nassert = [{file = 'a.txt', contains = 'hello'}]",
    );
    for driver in [MODEL, "--driver agent:sdk"] {
        let trial = &tried(&project, driver, 0)[0];
        assert_eq!(
            (&trial.reason, classes(trial)),
            (&None, vec![Class::Invalid, Class::Failed, Class::Ok])
        );
        assert!(trial.record.surface.unwrap().surface_bytes > 5000);
    }
}

fn use_everything(target: &str) {
    let model = Server::start(script);
    let project = served(target, &model);
    let tasks = [
        ("elicitation", "> trigger-elicitation-request", "Name: Tester"),
        (
            "progress",
            r#"> trigger-long-running-operation {"duration": 0.03, "steps": 3}"#,
            "completed",
        ),
        ("prompt", r#"> get_mcp_prompt {"name": "simple-prompt"}"#, "simple prompt"),
        (
            "resource",
            r#"> read_mcp_resource {"uri": "demo://resource/dynamic/text/1"}"#,
            "Resource 1",
        ),
        ("roots", "> get-roots-list", "${sandbox}/work/data"),
        ("sampling", r#"> trigger-sampling-request {"prompt": "why?"}"#, "invented for"),
        ("task", r#"> simulate-research-query {"topic": "owls"}"#, "Research Report: owls"),
    ];
    let lines: Vec<_> = tasks.iter().map(|task| task.1).collect();
    let setting = "[mcp]\nroots = ['data']\nprompt = {name = 'args-prompt', arguments = {city = 'Oslo'}}\n\
                   [[mcp.elicitation]]\nmatch = 'inputs'\naction = 'accept'\ncontent = {name = 'Tester'}\n";
    task(&project, "all", &lines.join("\n"), &format!("{setting}{ANY_REPLY}"));
    let trial = &tried(&project, MODEL, 0)[0];
    assert_eq!(
        (reasons(std::slice::from_ref(trial))[0].1, classes(trial)),
        ("", vec![Class::Ok; 7])
    );
    let last = model.requests().pop().unwrap().body;
    let messages = last["messages"].as_array().unwrap();
    assert!(messages[1]["content"].as_str().unwrap().starts_with("What's weather in Oslo"));
    for ((feature, _, expected), result) in
        tasks.iter().zip(messages.iter().filter(|it| it["role"] == "tool"))
    {
        let expected = expected.trim_start_matches("${sandbox}");
        assert!(result["content"].as_str().unwrap().contains(expected), "{feature}: {result}");
    }
    // The sampled call is paid for, and is no turn.
    let metrics = metrics(trial);
    assert_eq!((&metrics["turns"], &metrics["tokens"]), (&json!(8.0), &json!(9.0 * 15.0)));
}

#[test]
fn every_feature_of_server_everything_works_over_stdio() {
    let Some(server) = npm("everything") else { return };
    use_everything(&format!("command = {}", json!(["node", server, "stdio"])));
}

#[test]
fn every_feature_of_server_everything_works_over_http() {
    let Some(server) = npm("everything") else { return };
    let on_loopback = server_script("loopback.cjs");
    let server = Listening::start(&["node", "--require", &on_loopback, &server, "streamableHttp"]);
    use_everything(&format!("transport = 'http'\nurl = '{}/mcp'", server.origin));
}

#[test]
fn a_server_behind_oauth_is_reached() {
    let Some(sdk) = tools("node_modules/@modelcontextprotocol/sdk") else { return };
    let (server, model) =
        (Listening::start(&["node", &server_script("guarded.cjs"), &sdk]), Server::start(script));
    let project = served(&format!("url = '{}/mcp'", server.origin), &model);
    task(&project, "t", "> whoami", ANY_REPLY);
    assert_eq!(classes(&tried(&project, MODEL, 0)[0]), [Class::Ok]);
}
