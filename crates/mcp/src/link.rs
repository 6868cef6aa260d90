//! One connection to a server, through the tap. Every request that enters it gets an answer.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::sleep;
use trialgate_records::{Fault, FaultKind};
use trialgate_redact::environment_redactor;

use crate::tap::Recorder;
use crate::wire::{self, GRACE, Heard, Secrets, Wire};
use crate::{Server, Tap};

/// Longer than an orderly stop takes. It ends one that a server stalls by not reading.
const STOP_LIMIT: Duration = GRACE.saturating_mul(3);

/// Dropping it kills the server.
pub struct Link {
    pub to_server: UnboundedSender<Value>,
    pub secrets: Secrets,
    stop: oneshot::Sender<()>,
    task: JoinSet<Result<(), Fault>>,
}

impl Link {
    /// Starts the server, if it is a program. What it says goes to `to_client`.
    pub fn open(
        server: &Server,
        tap: Option<&Tap>,
        to_client: UnboundedSender<Value>,
    ) -> Result<Self, Fault> {
        let secrets =
            Secrets::new(tap.map_or_else(environment_redactor, |tap| (*tap.redactor).clone()));
        let (to_server, from_client) = unbounded_channel();
        let (to_wire, outgoing) = unbounded_channel();
        let (tell, heard) = unbounded_channel();
        let (stop, stopped) = oneshot::channel();
        let wire = wire::open(server, &secrets, outgoing, tell)?;
        let recorder = Recorder::new(tap.cloned(), secrets.clone(), to_client);
        let mut task = JoinSet::new();
        task.spawn(Pump { recorder, wire: Some(wire), heard }.run(from_client, to_wire, stopped));
        Ok(Self { to_server, secrets, stop, task })
    }

    /// Stops the server in order, and completes the log. See [`Recorder::finish`] for the error.
    pub async fn close(mut self) -> Result<(), Fault> {
        drop(self.stop);
        let ended = self.task.join_next().await.transpose();
        ended.map_err(|error| Fault::new(FaultKind::Setup, error))?.unwrap_or(Ok(()))
    }
}

struct Pump {
    recorder: Recorder,
    wire: Option<Wire>,
    heard: UnboundedReceiver<Heard>,
}

impl Pump {
    async fn run(
        mut self,
        mut from_client: UnboundedReceiver<Value>,
        to_wire: UnboundedSender<Value>,
        mut stopped: oneshot::Receiver<()>,
    ) -> Result<(), Fault> {
        loop {
            tokio::select! {
                biased;
                Some(message) = from_client.recv() => {
                    if let Some(message) = self.recorder.client_said(message) {
                        let _ = to_wire.send(message);
                    }
                }
                _ = &mut stopped => break,
                Some(()) = self.step() => {}
            }
        }
        drop(to_wire);
        tokio::select! {
            () = async { while self.step().await.is_some() {} } => {}
            () = sleep(STOP_LIMIT) => {}
        }
        self.recorder.finish()
    }

    /// Runs the wire until it has something to tell; `None` once it has told all.
    async fn step(&mut self) -> Option<()> {
        let heard = match &mut self.wire {
            None => self.heard.try_recv().ok(),
            Some(wire) => tokio::select! {
                biased;
                Some(heard) = self.heard.recv() => Some(heard),
                () = wire => {
                    self.wire = None;
                    return Some(());
                }
            },
        };
        self.recorder.server_said(heard?);
        Some(())
    }
}
