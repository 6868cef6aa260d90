//! The ingest that each command starts with, and does not wait long for.

use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use trialgate::capture::{Ingested, SessionStore, Sessions, Settings, Sources, ingest};
use trialgate::{Error, Reason, Result};

use crate::context::Context;

const PATIENCE: Duration = Duration::from_millis(1500);

/// An ingest, and then a reading of the store, on another thread.
pub struct Ingest {
    done: Receiver<Result<Ingested>>,
    read: JoinHandle<Result<Sessions>>,
    deadline: Option<Instant>,
}

impl Ingest {
    pub fn start(waits: bool) -> Self {
        let (sender, done) = mpsc::channel();
        let read = std::thread::spawn(move || {
            let store = SessionStore::discover();
            let run = |settings| ingest(&store, &settings, &Sources::recent(), &|_, _| {});
            _ = sender.send(Settings::discover().and_then(run));
            store.read()
        });
        Self { done, read, deadline: (!waits).then(|| Instant::now() + PATIENCE) }
    }

    /// What `question` makes of the sessions: of those already stored, if the ingest is slow.
    pub fn answer<T>(
        self,
        context: &Context,
        mut question: impl FnMut(&Sessions) -> Result<T>,
    ) -> Result<T> {
        let store = SessionStore::discover();
        let left =
            self.deadline.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()));
        let in_time = self.done.recv_timeout(left).ok();
        if in_time.is_none() {
            // An empty store has no answer, and the ingest may remove events while they are read.
            let stored = store.read_without_waiting().ok().filter(|it| !it.entries().is_empty());
            if let Some(Ok(answer)) = stored.as_ref().map(&mut question) {
                context.note("New transcripts are still being ingested, and are left out. `--fresh` waits for them.");
                ingest_in_background();
                return Ok(answer);
            }
            context.note("Ingesting transcripts…");
        }
        let done = in_time.map_or_else(|| self.done.recv(), Ok);
        let stopped = || Error::new(Reason::Io, "the ingest stopped");
        let done = done.map_err(|_| stopped())??;
        done.problems.iter().for_each(|problem| context.note(problem));
        let sessions = self.read.join().map_err(|_| stopped())??;
        let answer = question(&sessions);
        // Freeing a large index takes a while, which the answer need not wait for.
        std::thread::spawn(move || drop(sessions));
        answer
    }
}

/// Our own ingest dies with us, having changed nothing. This one outlives us, which no child of
/// `trialgate_exec` may; if it cannot start, the next command ingests.
fn ingest_in_background() {
    _ = std::env::current_exe().and_then(|program| {
        let mut ingest = Command::new(program);
        ingest
            .arg("ingest")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    });
}
