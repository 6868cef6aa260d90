//! Carries messages to a server and back, unchanged.

mod headers;
mod http;
mod oauth;
mod stdio;

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use trialgate_records::Fault;
use trialgate_redact::{Redactor, is_secret_name};

use crate::Server;

/// How long each step of stopping may take.
pub const GRACE: Duration = Duration::from_secs(2);

/// What a wire has to tell.
pub enum Heard {
    /// A message. A request that failed on its own is answered by [`crate::rpc::lost`].
    Message(Value),
    /// A message could not be read, so any open request may have lost its answer.
    Garbled(Fault),
    /// The server will say no more.
    Gone(Fault),
}

/// Runs until there is nothing more to send and the server is stopped, or until the server goes.
pub type Wire = Pin<Box<dyn Future<Output = ()> + Send>>;

pub fn open(
    server: &Server,
    secrets: &Secrets,
    outgoing: UnboundedReceiver<Value>,
    heard: UnboundedSender<Heard>,
) -> Result<Wire, Fault> {
    Ok(match server {
        Server::Stdio(command) => {
            let named = command.env.iter().filter(|(name, _)| is_secret_name(name));
            named.for_each(|(_, value)| secrets.add(value));
            Box::pin(stdio::carry(command.start()?, outgoing, heard))
        }
        Server::Http(server) => Box::pin(http::Http::new(server, secrets, heard)?.carry(outgoing)),
    })
}

/// A redactor that learns each credential that a wire comes to hold.
#[derive(Clone)]
pub struct Secrets(Arc<Mutex<Redactor>>);

impl Secrets {
    pub fn new(redactor: Redactor) -> Self {
        Self(Arc::new(Mutex::new(redactor)))
    }

    pub fn redactor(&self) -> MutexGuard<'_, Redactor> {
        locked(&self.0)
    }

    pub fn scrub(&self, fault: Fault) -> Fault {
        Fault { message: self.redactor().redact(&fault.message).into_owned(), ..fault }
    }

    fn add(&self, secret: &str) {
        let mut redactor = self.redactor();
        *redactor = std::mem::take(&mut *redactor).with_secret(secret);
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
