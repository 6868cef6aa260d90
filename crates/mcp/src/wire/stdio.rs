//! A server that is our child, with a message on each line.

use std::pin::pin;
use std::time::Duration;

use serde_json::Value;
use tokio::io::BufReader;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;
use trialgate_exec::{Finished, Running};
use trialgate_records::{Fault, FaultKind};

use super::{GRACE, Heard};
use crate::rpc;

/// How long the last answers of a server that exited are awaited. Its children may hold the pipe.
const LINGER: Duration = Duration::from_millis(250);

pub async fn carry(
    (mut server, stdin, stdout): (Running, ChildStdin, ChildStdout),
    outgoing: UnboundedReceiver<Value>,
    heard: UnboundedSender<Heard>,
) {
    let mut reading = pin!(read(stdout, &heard));
    let fault = tokio::select! {
        () = rpc::write_lines(outgoing, stdin) => {
            let mut stopping = pin!(server.stop(GRACE));
            tokio::select! {
                _ = &mut reading => stopping.await,
                () = &mut stopping => drop(timeout(LINGER, reading).await),
            }
            return;
        }
        exit = server.wait() => {
            let _ = timeout(LINGER, reading).await;
            exited(exit)
        }
        read = &mut reading => match read {
            Err(fault) => fault,
            Ok(()) => timeout(GRACE, server.wait()).await.map_or_else(
                |_| Fault::new(FaultKind::Crash, "the MCP server closed its standard output"),
                exited,
            ),
        },
    };
    let _ = heard.send(Heard::Gone(fault));
}

async fn read(stdout: ChildStdout, heard: &UnboundedSender<Heard>) -> Result<(), Fault> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Fault::new(FaultKind::BadOutput, format!("cannot read the MCP server's message: {cause}"))
    };
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    while let Some(line) = rpc::read_line(&mut stdout).await.map_err(|error| unreadable(&error))? {
        match rpc::parse(&line) {
            Ok(messages) => messages.into_iter().for_each(|it| _ = heard.send(Heard::Message(it))),
            Err(error) if line.starts_with('{') && line.contains("\"jsonrpc\"") => {
                let _ = heard.send(Heard::Garbled(unreadable(&error)));
            }
            // Many servers print a banner or a log here.
            Err(_) => {}
        }
    }
    Ok(())
}

fn exited(exit: Result<Finished, Fault>) -> Fault {
    let fault = match exit {
        Ok(finished) => finished.fault().unwrap_or(Fault::new(FaultKind::Crash, "exit code 0")),
        Err(fault) => return fault,
    };
    Fault::new(fault.kind, format!("the MCP server exited: {fault}"))
}
