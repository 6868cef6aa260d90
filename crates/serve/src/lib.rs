//! Receives OTLP spans, trials and scores over HTTP, and passes sessions on to sinks.
//!
//! A [`Receiver`] answers on a [`Listener`]. It journals spans, and may relay them as they came.
//! [`Sinks`] send what the session store gains, wherever that came from.

mod listener;
mod metrics;
mod otlp;
mod outlets;
mod receiver;
mod routes;

pub use listener::{ListenOptions, Listener};
pub use outlets::Sinks;
pub use receiver::{Listening, MAX_BODY_BYTES, READY_PATH, Receiver};

/// Runs work that blocks, off the threads that serve connections.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> trialgate_records::Result<T> + Send + 'static,
) -> trialgate_records::Result<T> {
    let failed = |cause| trialgate_records::Error::new(trialgate_records::Reason::Io, cause);
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
