//! Times calls to an instant MCP server: bare, through the tap, and through the tap and its relay.
//!
//! Usage: `tap_speed PATH_OF_TRIALGATE`

use std::error::Error;
use std::io::{BufRead, stdin};
use std::time::Instant;

use serde_json::{Value, json};
use trialgate_exec::{Command, Program};
use trialgate_mcp::{Client, Host, Proxy, Server, Tap, TapLog};

const CALLS: usize = 2000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Some(trialgate) = std::env::args().nth(1) else { return echo() };
    let folder = tempfile::tempdir()?;
    let tap = Tap::new(TapLog::new(folder.path().join("tap.jsonl")));
    let server = stdio(std::env::current_exe()?.display().to_string(), &[]);
    let proxy = Proxy::start(server.clone(), tap.clone()).await?;
    let relay = stdio(trialgate, &proxy.command()[1..]);

    let bare = time(&server, None).await?;
    println!("no tap: {:.3} ms a call, median of {CALLS}", bare[0]);
    for (name, server, tap) in
        [("in process", &server, Some(tap)), ("through the relay", &relay, None)]
    {
        let [median, p99] = time(server, tap).await?;
        let [added, added_p99] = [median - bare[0], p99 - bare[1]];
        println!("{name}: adds {added:.3} ms, and {added_p99:.3} ms at p99 (target: under 5 ms)");
    }
    Ok(proxy.close().await?)
}

fn stdio(program: String, args: &[String]) -> Server {
    Server::Stdio(Command::new(Program::Direct { program, args: args.to_vec() }))
}

/// The median and the 99th percentile of a call with 1 KB each way, in milliseconds.
async fn time(server: &Server, tap: Option<Tap>) -> Result<[f64; 2], Box<dyn Error>> {
    let client = Client::connect(server, tap, Host::default()).await?;
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let start = Instant::now();
        let outcome = client.call("echo", json!({ "text": "some words ".repeat(93) })).await;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        assert!(outcome.is_ok(), "{outcome:?}");
    }
    client.close().await?;
    times.sort_by(f64::total_cmp);
    Ok([times[CALLS / 2], times[CALLS * 99 / 100]])
}

fn echo() -> Result<(), Box<dyn Error>> {
    for line in stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let schema =
            json!({ "properties": { "text": { "type": "string" } }, "required": ["text"] });
        let result = match request["method"].as_str().unwrap_or_default() {
            "server/discover" => json!({
                "resultType": "complete", "supportedVersions": ["2026-07-28"],
                "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private",
            }),
            "tools/list" => json!({ "tools": [{ "name": "echo", "inputSchema": schema }] }),
            _ => {
                json!({ "content": [{ "type": "text", "text": request["params"]["arguments"]["text"] }] })
            }
        };
        println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }
    Ok(())
}
