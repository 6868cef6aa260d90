//! The MCP client and its tap, and `trialgate mcp`.

mod http;
mod oauth;
mod official;
mod proxy;
mod server;
mod stdio;
mod traces;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;
use trialgate::mcp::{
    Class, Client, Exchange, Host, HttpServer, McpCall, Outcome, Server, Tap, TapLog, TapRecord,
};
use trialgate::records::Fault;
use trialgate_exec::{Command, Program};

use crate::support::Project;

/// The path of a script in `servers/`.
pub fn script(name: &str) -> String {
    format!("{}/tests/cli/mcp/servers/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn http(url: &str) -> Server {
    Server::Http(HttpServer { url: url.into(), ..HttpServer::default() })
}

fn mcp(record: &TapRecord) -> &McpCall {
    let Exchange::Mcp(call) = &record.exchange else { panic!("not MCP: {record:?}") };
    call
}

/// A scratch folder with a tap's log.
struct Trial {
    project: Project,
    tap: Tap,
}

impl Trial {
    fn new() -> Self {
        let project = Project::new();
        Self { tap: Tap::new(TapLog::new(project.path("tap.jsonl"))), project }
    }

    fn command(&self, argv: &[&str]) -> Command {
        let args = argv[1..].iter().map(|&word| word.into()).collect();
        let program = Program::Direct { program: argv[0].into(), args };
        Command { cwd: Some(self.project.path("")), ..Command::new(program) }
    }

    fn stdio(&self, argv: &[&str]) -> Server {
        Server::Stdio(self.command(argv))
    }

    /// The server of `scripted.sh`, with one of its quirks.
    fn scripted(&self, quirk: &str) -> Server {
        self.stdio(&["sh", &script("scripted.sh"), quirk])
    }

    async fn connect(&self, server: &Server) -> Client {
        self.connect_as(server, Host::default()).await
    }

    async fn connect_as(&self, server: &Server, host: Host) -> Client {
        Client::connect(server, Some(self.tap.clone()), host).await.unwrap()
    }

    async fn refusal(&self, server: &Server) -> Fault {
        Client::connect(server, Some(self.tap.clone()), Host::default()).await.err().unwrap()
    }

    /// The records that are not housekeeping.
    fn calls(&self) -> Vec<TapRecord> {
        let mut records = self.tap.log.read().unwrap();
        records.retain(|record| record.class != Class::Meta);
        records
    }

    fn classes(&self) -> Vec<Class> {
        self.calls().iter().map(|record| record.class).collect()
    }
}

/// The text of a call that must succeed.
async fn result(client: &Client, tool: &str, arguments: Value) -> String {
    match client.call(tool, arguments).await {
        Outcome::Result(text) => text,
        other => panic!("{tool}: {other:?}"),
    }
}

/// A server that prints `port N` once it listens on loopback. Killed when dropped.
pub struct Listening {
    child: Child,
    pub origin: String,
}

impl Listening {
    pub fn start(argv: &[&str]) -> Self {
        let mut command = std::process::Command::new(argv[0]);
        command.args(&argv[1..]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| line.strip_prefix("port ").map(str::to_owned));
        std::thread::spawn(move || lines.count());
        Self { child, origin: format!("http://127.0.0.1:{}", port.expect("it never listened")) }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
