//! Lets an agent reach a tapped server as if it were a plain stdio one.
//!
//! The agent runs a relay, which only copies bytes to and from a loopback socket. The tap and the
//! server stay in our process, so the agent's files and environment hold none of the server's
//! credentials, and an agent that is killed leaves no server behind.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use trialgate_records::{Error, Fault, FaultKind, Reason, Result};

use crate::link::Link;
use crate::wire::GRACE;
use crate::{Server, Tap, rpc};

/// The subcommand by which the running program must offer [`relay`].
pub const RELAY_COMMAND: &str = "mcp-tap";

const KEY_WAIT: Duration = Duration::from_secs(30);

/// What a relay needs to be let in. Its file can be read by this user alone.
#[derive(Serialize, Deserialize)]
struct Ticket {
    address: SocketAddr,
    key: [u8; 32],
}

/// Gives each relay that connects a server of its own. Dropping it kills them all.
pub struct Proxy {
    program: String,
    ticket: NamedTempFile,
    stop: watch::Sender<()>,
    task: JoinSet<Result<(), Fault>>,
}

impl Proxy {
    /// Listens for relays. No server starts until one connects.
    ///
    /// # Errors
    ///
    /// If there is no loopback port or temporary file to be had.
    pub async fn start(server: Server, tap: Tap) -> Result<Self, Fault> {
        let start = async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let (address, key) = (listener.local_addr()?, rand::random());
            let mut ticket = NamedTempFile::with_prefix("trialgate-tap-")?;
            ticket.write_all(&serde_json::to_vec(&Ticket { address, key })?)?;
            let (stop, stopped) = watch::channel(());
            let mut task = JoinSet::new();
            task.spawn(Arc::new(Door { server, tap, key }).admit_all(listener, stopped));
            let program = std::env::current_exe()?.display().to_string();
            io::Result::Ok(Self { program, ticket, stop, task })
        };
        start.await.map_err(|error| broken(format!("cannot start the MCP tap: {error}")))
    }

    /// The program and arguments of the stdio server that an agent is to be given.
    pub fn command(&self) -> Vec<String> {
        vec![self.program.clone(), RELAY_COMMAND.into(), self.ticket.path().display().to_string()]
    }

    /// Stops the servers in order, and completes the log.
    ///
    /// # Errors
    ///
    /// If the server could not be started or reached, or the log could not be written. The trial
    /// then says nothing about the agent.
    pub async fn close(mut self) -> Result<(), Fault> {
        drop(self.stop);
        self.task.join_next().await.transpose().map_err(broken)?.unwrap_or(Ok(()))
    }
}

struct Door {
    server: Server,
    tap: Tap,
    key: [u8; 32],
}

impl Door {
    async fn admit_all(
        self: Arc<Self>,
        listener: TcpListener,
        mut stopped: watch::Receiver<()>,
    ) -> Result<(), Fault> {
        let mut relays = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => {
                    let (stream, _) = accepted.map_err(broken)?;
                    relays.spawn(Arc::clone(&self).admit(stream, stopped.clone()));
                }
                _ = stopped.changed() => return relays.join_all().await.into_iter().collect(),
            }
        }
    }

    async fn admit(
        self: Arc<Self>,
        mut stream: TcpStream,
        mut stopped: watch::Receiver<()>,
    ) -> Result<(), Fault> {
        let mut key = [0; 32];
        tokio::select! {
            _ = timeout(KEY_WAIT, stream.read_exact(&mut key)) => {}
            _ = stopped.changed() => {}
        }
        if key != self.key {
            return Ok(());
        }
        stream.set_nodelay(true).map_err(broken)?;
        let (reader, writer) = stream.into_split();
        let (to_client, answers) = mpsc::unbounded_channel();
        let link = Link::open(&self.server, Some(&self.tap), to_client)?;
        let mut writing = JoinSet::new();
        writing.spawn(rpc::write_lines(answers, writer));
        let reading = async {
            let mut reader = BufReader::with_capacity(64 << 10, reader);
            while let Ok(Some(line)) = rpc::read_line(&mut reader).await {
                rpc::parse(&line).into_iter().flatten().for_each(|it| _ = link.to_server.send(it));
            }
        };
        tokio::select! {
            biased;
            () = reading => {}
            _ = stopped.changed() => {}
        }
        let closed = link.close().await;
        let _ = timeout(GRACE, writing.join_next()).await;
        closed
    }
}

fn broken(cause: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Setup, cause)
}

/// Joins our standard input and output to the [`Proxy`] that wrote `ticket`, until it hangs up.
///
/// # Errors
///
/// If that proxy is no longer there.
pub fn relay(ticket: &Path) -> Result<()> {
    let connect = || {
        let Ticket { address, key } = serde_json::from_slice(&std::fs::read(ticket)?)?;
        let mut stream = std::net::TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.write_all(&key)?;
        io::Result::Ok((stream.try_clone()?, stream))
    };
    let (up, down) = connect().map_err(|error| {
        Error::new(Reason::Io, format!("cannot reach the MCP tap: {error}"))
            .at(ticket.display())
            .help("this command works only inside a trial of `toolevals run`")
    })?;
    std::thread::spawn(move || {
        pass(io::stdin(), &up);
        up.shutdown(Shutdown::Write)
    });
    pass(down, io::stdout());
    Ok(())
}

/// Unlike `io::copy`, holds nothing back in a buffer.
fn pass(mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..count]).and_then(|()| to.flush()).is_ok()
    {}
}
