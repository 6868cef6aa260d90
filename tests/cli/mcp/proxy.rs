//! The tap as an agent meets it: a stdio server that is our own program.

use std::io::{Read, Write};

use serde_json::{Value, json};
use trialgate::mcp::{Class, Client, Ending, Host, Proxy, Server};

use super::stdio::runs;
use super::{Trial, mcp, result};
use crate::support::{PROGRAM, wait_until};

/// The proxy's command names the running program, which here is the test.
pub fn relayed(trial: &Trial, proxy: &Proxy) -> Server {
    let command = proxy.command();
    let mut relay = trial.command(&[PROGRAM, &command[1], &command[2]]);
    relay.inherit_env = false;
    Server::Stdio(relay)
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_sees_the_variant_and_its_calls_are_recorded() {
    let mut trial = Trial::new();
    trial.tap.rewrite.descriptions.insert("add".into(), "Sums.".into());
    let proxy = Proxy::start(trial.scripted(""), trial.tap.clone()).await.unwrap();
    let agent = Client::connect(&relayed(&trial, &proxy), None, Host::default()).await.unwrap();

    assert_eq!(agent.tools()[0].description, "Sums.");
    assert_eq!(result(&agent, "add", json!({ "a": 1, "b": 2 })).await, "3");
    agent.call("add", json!({})).await;
    assert!(agent.call("crash", json!({})).await.text().contains("out of cheese"));
    agent.close().await.unwrap();
    proxy.close().await.unwrap();

    assert_eq!(trial.classes(), [Class::Ok, Class::Invalid, Class::Failed]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_hangs_up_gets_its_answers_and_leaves_no_server() {
    let trial = Trial::new();
    let proxy = Proxy::start(trial.scripted(""), trial.tap.clone()).await.unwrap();
    let call = |id, name| json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": name } });
    trial.project.lines("input", [call(1, "slow"), call(2, "docs")]);

    let printed = trial.project.run(&format!("{} <input", proxy.command()[1..].join(" "))).exits(0);
    assert_eq!(printed.json()["result"]["content"][0]["text"], "Use add.");
    wait_until(|| !runs(&trial, "pid"));
    proxy.close().await.unwrap();

    let slow = trial.calls().into_iter().find(|call| call.tool == "slow").unwrap();
    assert_eq!(mcp(&slow).ending, Ending::Cancelled);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_never_started_is_an_outage() {
    let trial = Trial::new();
    let proxy = Proxy::start(trial.scripted("broken"), trial.tap.clone()).await.unwrap();
    assert!(Client::connect(&relayed(&trial, &proxy), None, Host::default()).await.is_err());

    let fault = proxy.close().await.unwrap_err();
    assert!(fault.kind.is_infra() && fault.message.contains("cannot open notes.db"), "{fault:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_server_starts_for_a_caller_without_the_key() {
    let trial = Trial::new();
    let proxy = Proxy::start(trial.scripted(""), trial.tap.clone()).await.unwrap();
    let ticket = proxy.command()[2].clone();
    let fields: Value = serde_json::from_slice(&std::fs::read(&ticket).unwrap()).unwrap();

    let mut stranger = std::net::TcpStream::connect(fields["address"].as_str().unwrap()).unwrap();
    stranger.write_all(&[b'x'; 32]).unwrap();
    assert_eq!(stranger.read(&mut [0]).unwrap(), 0);
    proxy.close().await.unwrap();

    assert_eq!(trial.project.read("pid"), "");
    trial.project.run(&format!("mcp-tap {ticket}")).exits(3).says(&["only inside a trial"]);
}
