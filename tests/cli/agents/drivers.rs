//! How runs end, with commands that play an agent.

use std::time::Duration;

use serde_json::{Value, json};
use trialgate::agents::{Agent, AgentRun, Budget, Ending, Limit, McpServer, Sandbox};
use trialgate::records::{Fault, FaultKind, quoted};
use trialgate::trace::Reader;

fn run_with(line: &str, budget: Budget) -> Result<AgentRun, Fault> {
    super::run(&Agent::of_command(line), &Sandbox::new(false).unwrap(), budget)
}

fn run(line: &str) -> Result<AgentRun, Fault> {
    run_with(line, Budget::default())
}

fn printing(records: &[Value]) -> String {
    let words: Vec<_> = records.iter().map(|it| quoted(&it.to_string()).into_owned()).collect();
    format!("printf '%s\\n' {}", words.join(" "))
}

/// A line of Claude Code's stream, in which the model uses 100 and 10 tokens.
fn turn(id: &str, parent: Option<&str>) -> Value {
    let message = json!({
        "id": id, "model": "claude-sonnet-4-5", "content": [{ "type": "text", "text": id }],
        "usage": { "input_tokens": 100, "output_tokens": 10 },
    });
    json!({ "type": "assistant", "session_id": "s", "parent_tool_use_id": parent, "message": message })
}

fn failure(text: &str) -> Value {
    json!({ "type": "result", "session_id": "s", "is_error": true, "result": text })
}

#[test]
fn a_command_gets_the_instruction_and_its_settings() {
    let line = r#"cat; echo " $TRIALGATE_RUN_ID $TRIALGATE_MODEL $MOOD"; grep -o '"url":"[^"]*"' "$TRIALGATE_MCP_CONFIG"; printf %s"#;
    let agent = Agent {
        model: Some("small".into()),
        flags: vec!["two $words".into()],
        env: [("MOOD".into(), "calm".into())].into(),
        mcp_servers: [("notes".into(), McpServer::http("http://127.0.0.1:1/mcp"))].into(),
        ..Agent::of_command(line)
    };
    let done = super::run(&agent, &Sandbox::new(false).unwrap(), Budget::default()).unwrap();
    let expected =
        "Do the thing. trial-7 small calm\n\"url\":\"http://127.0.0.1:1/mcp\"\ntwo $words";
    assert_eq!((&*done.reply, done.cost_usd, done.ending), (expected, None, Ending::Finished));
}

#[test]
fn an_agent_that_never_worked_is_an_infra_fault_with_its_cause() {
    let logged_out = printing(&[failure("Not logged in · Please run /login")]) + "; exit 1";
    let cut_off = printing(&[turn("a", None), failure("API Error: 529 Overloaded")]) + "; exit 1";
    for (line, kind, cause) in [
        ("no-such-agent-program", FaultKind::CommandNotFound, "no-such-agent-program"),
        ("echo 'error: bad flag' >&2; exit 2", FaultKind::Setup, "bad flag"),
        ("touch ~/.cache; exit 1", FaultKind::Setup, "took no turn"),
        ("echo 'Error: connect ECONNREFUSED' >&2; exit 1", FaultKind::Network, "ECONNREFUSED"),
        (&logged_out, FaultKind::Auth, "Not logged in"),
        (&cut_off, FaultKind::Unavailable, "529"),
    ] {
        let fault = run(line).unwrap_err();
        assert!(fault.kind == kind && fault.message.contains(cause), "{line}: {fault:?}");
    }
}

#[test]
fn an_agent_that_worked_and_then_failed_has_a_run() {
    let streamed = printing(&[turn("a", None), failure("Prompt is too long")]);
    for line in ["echo thinking; exit 1", "touch half-done; exit 1", &streamed] {
        assert!(matches!(run(line).unwrap().ending, Ending::Crashed(_)), "{line}");
    }
}

#[test]
fn running_out_of_time_while_waiting_for_the_model_is_an_outage() {
    let retry =
        json!({ "type": "system", "subtype": "api_retry", "session_id": "s", "error_status": 429 });
    let budget = Budget { wall: Some(Duration::from_secs(2)), ..Budget::default() };
    let hanging = |records: &[Value]| run_with(&(printing(records) + "; sleep 600"), budget);
    std::thread::scope(|scope| {
        let recovered = scope.spawn(|| hanging(&[retry.clone(), turn("a", None)]).unwrap());
        assert_eq!(
            hanging(&[turn("a", None), retry.clone()]).unwrap_err().kind,
            FaultKind::RateLimit
        );
        let recovered = recovered.join().unwrap();
        assert!(recovered.ending == Ending::Exceeded(Limit::Wall) && recovered.cost_usd.is_some());
    });
}

#[test]
fn a_reply_that_speaks_of_an_outage_is_just_a_reply() {
    let done = run("echo 'Error: connection refused, not logged in'").unwrap();
    assert_eq!(done.ending, Ending::Finished);
}

#[test]
fn a_stream_gives_its_reply_version_and_spend_with_its_subagents() {
    let start = json!({ "type": "system", "subtype": "init", "session_id": "s", "claude_code_version": "9.1.0" });
    let line = printing(&[start, turn("a", None), turn("b", Some("call")), turn("c", None)]);
    let done = run(&line).unwrap();
    assert_eq!((&*done.reply, done.turns(), done.usage.unwrap().tokens()), ("c", 2, 330));
    assert_eq!(
        (done.version.as_deref(), done.model.as_deref()),
        (Some("9.1.0"), Some("claude-sonnet-4-5"))
    );
    // At $3 and $15 for a million tokens.
    assert!((done.cost_usd.unwrap() - 0.00135).abs() < 1e-9);
    let stored = Reader::default().read_text(&done.answer().trace.unwrap().to_string()).unwrap();
    assert_eq!((stored.traces.len(), stored.roots().count(), stored.gaps()), (2, 1, None));
}

#[test]
fn budgets_are_checked_against_the_trace_and_the_clock() {
    let two_turns = printing(&[turn("a", None), turn("b", None)]);
    let none = Budget::default();
    for (line, budget, limit) in [
        (&*two_turns, Budget { turns: Some(2), cost_usd: Some(0.001), ..none }, None),
        (&two_turns, Budget { turns: Some(1), ..none }, Some(Limit::Turns)),
        (&two_turns, Budget { cost_usd: Some(0.0008), ..none }, Some(Limit::Cost)),
        ("sleep 600", Budget { wall: Some(Duration::from_millis(50)), ..none }, Some(Limit::Wall)),
    ] {
        let ending = limit.map_or(Ending::Finished, Ending::Exceeded);
        assert_eq!(run_with(line, budget).unwrap().ending, ending);
    }
}
