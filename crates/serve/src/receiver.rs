//! `trialgate serve`: the routes, and the work that goes on beside them.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{join_all, maybe_done, pending};
use serde::Serialize;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use trialgate_capture::{Live, SessionStore, Settings, Sources, ingest};
use trialgate_datasets::Store;
use trialgate_exec::Command;
use trialgate_records::{Error, Reason, Result};
use trialgate_report::{Page, View};

use crate::listener::Answered;
use crate::metrics::{Count, Received};
use crate::outlets::{Forward, Notify, Outlet};
use crate::{Listener, Sinks, blocking, routes};

/// The largest body, before and after it is unzipped.
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// The path of the health check, which needs no token.
pub const READY_PATH: &str = "/readyz";

/// A decoded request is many times the size of its body, so only this many are at once.
const DECODERS: usize = 3;
const TICK: Duration = Duration::from_secs(1);
/// Journals past this size are joined to the sessions unasked, so that no reader has long to wait.
const BACKLOG_BYTES: u64 = 32 << 20;
/// How long sinks and the forward get to catch up once the server has stopped.
const LAST_CALL: Duration = Duration::from_secs(5);

/// Takes spans, trials and scores into the stores.
pub struct Receiver {
    listener: Listener,
    state: Arc<State>,
    ingest: Command,
}

pub(crate) struct State {
    pub experiments: Store,
    pub sessions: SessionStore,
    pub live: Arc<Live>,
    pub forward: Option<Forward>,
    pub sinks: Sinks,
    pub decoders: Arc<Semaphore>,
    /// The turns of the other routes, which may wait for a store and must not hold up spans.
    pub readers: Arc<Semaphore>,
    pub received: Received,
    pub answered: Arc<Answered>,
    /// 1 if the last write of spans failed.
    pub is_failing: Count,
    pub notify: Notify,
}

/// What `serve` prints once it listens.
#[derive(Debug, Serialize)]
pub struct Listening {
    /// Where it listens.
    pub url: String,
    /// The names of the sinks.
    pub sinks: Vec<String>,
    /// Whether spans are relayed.
    pub forward: bool,
}

impl View for Listening {
    fn lay_out(&self, page: &mut Page) {
        page.text(format!("Listening on {}. Press Ctrl-C to stop.", self.url));
        page.field("Send spans", format!("OTEL_EXPORTER_OTLP_ENDPOINT={}", self.url));
        page.field("See them", "trialgate sessions");
        let forward = self.forward.then(|| "[serve.forward]".into());
        let outlets: Vec<_> = self.sinks.iter().cloned().chain(forward).collect();
        if !outlets.is_empty() {
            page.field("Passed on to", outlets.join(", "));
        }
    }
}

impl Receiver {
    /// Checks the settings and opens the session store. Relayed spans are said to be of the project
    /// in `folder`, and `notify` is told whenever a sink or the store fails or recovers. `ingest`
    /// is a program that ingests [`Sources::Live`].
    ///
    /// # Errors
    ///
    /// If a sink or the forward is not valid, or the store cannot be written.
    pub fn new(
        listener: Listener,
        experiments: Store,
        folder: &Path,
        ingest: Command,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (sessions, settings) = (SessionStore::discover(), Settings::discover()?);
        let notify: Notify = Arc::new(notify);
        let forward = Forward::of(&sessions, &settings, folder, listener.address(), &notify)?;
        let sinks = Sinks::connect(&sessions, &settings, Some(listener.address()), &notify)?;
        let state = State {
            live: Arc::new(Live::open(&sessions, &settings)?),
            decoders: Arc::new(Semaphore::new(DECODERS)),
            readers: Arc::new(Semaphore::new(1)),
            answered: listener.answered(),
            received: Received::default(),
            is_failing: Count::default(),
            experiments,
            sessions,
            forward,
            sinks,
            notify,
        };
        Ok(Self { listener, state: Arc::new(state), ingest })
    }

    /// Where it listens, and where it passes things on to.
    pub fn listening(&self) -> Listening {
        Listening {
            url: format!("http://{}", self.listener.address()),
            sinks: self.state.sinks.outlets().map(|outlet| outlet.name.clone()).collect(),
            forward: self.state.forward.is_some(),
        }
    }

    /// Serves until `stop`.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { listener, state, ingest } = self;
        let relay = || join_all(state.forward.iter().map(|it| it.relay(&state.live)));
        let ingesting = async {
            tokio::select! { () = state.keep_ingesting(&ingest) => {}, () = state.sinks.closed() => {} }
        };
        let beside = async { tokio::join!(ingesting, state.sinks.keep_sending(TICK), relay()) };
        let mut beside = pin!(maybe_done(beside));
        tokio::select! {
            () = listener.serve(routes::all(state.clone()), stop) => {},
            () = beside.as_mut().then(|()| pending()) => {},
        }
        state.forward.iter().for_each(Forward::close);
        let close_sinks = async {
            if !state.sinks.is_empty() {
                _ = state.ingest().await;
            }
            state.sinks.close();
        };
        _ = timeout(LAST_CALL, async { tokio::join!(close_sinks, beside) }).await;
        state.forward.iter().for_each(Forward::report_unsent);
    }
}

impl State {
    pub fn outlets(&self) -> impl Iterator<Item = &Outlet> {
        self.sinks.outlets().chain(self.forward.as_ref().map(|forward| &forward.outlet))
    }

    /// Joins the journals to the sessions, with the settings as they are now: those that the server
    /// began with would undo any other command's, and have every session worked out again.
    pub fn ingest_now(sessions: &SessionStore) -> Result<()> {
        if sessions.has_received() {
            ingest(sessions, &Settings::discover()?, &Sources::Live, &|_, _| ())?;
        }
        Ok(())
    }

    async fn ingest(&self) -> Result<()> {
        let sessions = self.sessions.clone();
        blocking(move || Self::ingest_now(&sessions)).await
    }

    /// Sinks read the store, so it is kept up to date for them. With none, only a backlog is joined,
    /// and by `program`, as the index of sessions would make this process grow with the store.
    async fn keep_ingesting(&self, program: &Command) {
        let (is_behind, mut last_error) = (|| self.sessions.received_bytes() > BACKLOG_BYTES, None);
        loop {
            let started = Instant::now();
            let error = if !self.sinks.is_empty() {
                self.ingest().await.err()
            } else if is_behind() {
                let fault = program.run(b"").await.map_or_else(Some, |ended| ended.fault());
                fault.map(|fault| Error::new(Reason::Io, fault.message))
            } else {
                None
            };
            if let Some(Error { message, .. }) = error.as_ref().filter(|_| error != last_error) {
                (self.notify)(&format!("Spans are stored, but not yet in sessions: {message}"));
            }
            // It rests for half of the time, unless that would let the backlog grow.
            let hurries = error.is_none() && is_behind();
            tokio::time::sleep(if hurries { TICK } else { started.elapsed().max(TICK) }).await;
            last_error = error;
        }
    }
}
