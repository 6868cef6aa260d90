//! `[[sinks]]`: each is sent what the session store has gained since its cursor.

use std::collections::BTreeMap;
use std::fs::File;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use serde::Deserialize;
use tokio::sync::watch;
use trialgate_capture::{Mode, SessionStore, Settings};
use trialgate_experiments::run::Document;
use trialgate_records::{Error, Fault, Result};

use super::cursor::Cursor;
use super::payload::{Kind, Payload};
use super::{Address, Notify, Outlet, REQUEST_TIME};
use crate::blocking;
use crate::otlp::Encoding;

/// How long a command that is no server waits for an answer: as long as OpenTelemetry's exporters.
const BRIEF_TIME: Duration = Duration::from_secs(10);
/// The most requests that are made ready at once. The store is not held while they are sent.
const MOST_BATCHES: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    kind: Kind,
    endpoint: String,
    name: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    mode: Option<Mode>,
    encoding: Option<Encoding>,
}

/// The user's sinks.
pub struct Sinks {
    all: Vec<Sink>,
    is_closed: watch::Sender<bool>,
}

struct Sink {
    outlet: Outlet,
    store: SessionStore,
    cursor: PathBuf,
    payload: Payload,
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}

/// Each sink with its name, which is its kind unless it has one.
fn specs(settings: &Settings) -> Result<Vec<(String, Spec, Document)>> {
    let mut all: Vec<(String, _, _)> = Vec::new();
    for section in settings.sinks.iter().flat_map(Document::items) {
        let spec: Spec = section.parse()?;
        let usual = (1..).map(|nth| match nth {
            1 => spec.kind.to_string(),
            _ => format!("{}-{nth}", spec.kind),
        });
        let is_free = |name: &String| {
            name != "forward" && !all.iter().any(|it| it.0.eq_ignore_ascii_case(name))
        };
        let name = spec.name.clone().or_else(|| usual.clone().find(is_free)).unwrap_or_default();
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let (key, cause, help) = if !is_plain || !(1..=64).contains(&name.len()) {
            ("name", "a sink's name is not valid", "use up to 64 letters, digits, `-` and `_`")
        } else if !is_free(&name) {
            ("name", "that name is taken", "give each sink its own, other than `forward`")
        } else if spec.kind == Kind::Http && spec.encoding == Some(Encoding::Protobuf) {
            ("encoding", "an `http` sink gets JSON", "remove `encoding`, or use `kind = \"otlp\"`")
        } else {
            all.push((name, spec, section));
            continue;
        };
        return Err(section.blame(&[key], Error::spec(cause).help(help)));
    }
    Ok(all)
}

/// The file of a sink's cursor, which starts at this moment if it is new.
fn cursor_file(store: &SessionStore, name: &str) -> Result<PathBuf> {
    let path = store.side_folder("sinks")?.join(format!("{name}.cursor"));
    if !path.exists() {
        Cursor::at(now()).save(&path)?;
    }
    Ok(path)
}

impl Sinks {
    /// Gives each new sink a cursor, so that it is owed whatever is stored from now on.
    ///
    /// # Errors
    ///
    /// If a sink is not valid, or the store cannot be written.
    pub fn register(store: &SessionStore, settings: &Settings) -> Result<()> {
        specs(settings)?.iter().try_for_each(|(name, ..)| cursor_file(store, name).map(drop))
    }

    /// The sinks, ready to send. `notify` is told when one fails or recovers.
    ///
    /// # Errors
    ///
    /// As [`register`](Self::register), or if a header's variable is not set.
    pub fn open(
        store: &SessionStore,
        settings: &Settings,
        notify: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::connect(store, settings, None, &(Arc::new(notify) as Notify))
    }

    pub(crate) fn connect(
        store: &SessionStore,
        settings: &Settings,
        own: Option<SocketAddr>,
        notify: &Notify,
    ) -> Result<Self> {
        let sink = |(name, spec, section): (String, Spec, Document)| {
            let Spec { kind, endpoint, headers, mode, encoding, .. } = &spec;
            let is_otlp = *kind == Kind::Otlp;
            let encoding = if is_otlp { encoding.unwrap_or_default() } else { Encoding::Json };
            let address = Address { section: &section, url: endpoint, headers, encoding, is_otlp };
            Ok(Sink {
                outlet: Outlet::new(&name, &address, own, notify)?,
                payload: Payload::new(*kind, mode.unwrap_or(Mode::Metadata), encoding),
                cursor: cursor_file(store, &name)?,
                store: store.clone(),
            })
        };
        let all = specs(settings)?.into_iter().map(sink).collect::<Result<_>>()?;
        Ok(Self { all, is_closed: watch::Sender::new(false) })
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Sends each sink what it is owed, until it fails or is slow. The rest is sent another time.
    pub async fn catch_up(&self) {
        join_all(self.all.iter().map(|sink| sink.catch_up(BRIEF_TIME, false))).await;
    }

    pub(crate) fn outlets(&self) -> impl Iterator<Item = &Outlet> {
        self.all.iter().map(|sink| &sink.outlet)
    }

    /// Ends [`keep_sending`](Self::keep_sending), after one more try.
    pub(crate) fn close(&self) {
        self.is_closed.send_replace(true);
        self.outlets().for_each(|outlet| outlet.retrier.stop());
    }

    /// Waits for [`close`](Self::close).
    pub(crate) async fn closed(&self) {
        _ = self.is_closed.subscribe().wait_for(|it| *it).await;
    }

    pub(crate) async fn keep_sending(&self, tick: Duration) {
        let keep_sending = async |sink: &Sink| {
            // The last write to the store that left nothing owed.
            let mut settled = None;
            while tokio::time::timeout(tick, self.closed()).await.is_err() {
                let written = sink.store.last_write();
                if settled != Some(written) {
                    let sent = sink.outlet.retrier.run(|| sink.catch_up(REQUEST_TIME, false)).await;
                    settled = (sent.result == Ok(true)).then_some(written);
                }
            }
            _ = sink.catch_up(REQUEST_TIME, true).await;
        };
        join_all(self.all.iter().map(keep_sending)).await;
    }
}

/// Whether a status refuses what was sent, rather than where or how. The store keeps the events, so
/// a wrong key, URL or encoding need lose none.
fn is_about_the_batch(status: u16) -> bool {
    matches!(status, 400 | 409..=414 | 416..=428 | 430..=499)
}

impl Sink {
    /// Sends all that is due, and returns whether nothing is left for later.
    async fn catch_up(&self, time: Duration, is_last: bool) -> Result<bool, Fault> {
        let failed = |error| self.outlet.hold_for(error);
        let Some(_turn) = self.turn().map_err(failed)? else { return Ok(false) };
        // Each round reads the whole index, but a sink that is down wastes all but one request.
        let mut most = 2;
        loop {
            let (path, store, payload) =
                (self.cursor.clone(), self.store.clone(), self.payload.clone());
            let read = blocking(move || {
                let mut cursor = Cursor::load(&path, now())?;
                let batches = cursor.batches(&store.read()?, payload, most, now(), is_last)?;
                cursor.save(&path).map(|()| (cursor, batches))
            });
            let (mut cursor, batches) = read.await.map_err(failed)?;
            let is_done = batches.len() < most;
            self.outlet.waiting.set(cursor.owed());
            for batch in batches {
                if batch.body.1 > 0 {
                    self.outlet.post(batch.body, time, is_about_the_batch).await?;
                }
                cursor.note_taken(&self.cursor, batch.marks).map_err(failed)?;
                self.outlet.waiting.set(cursor.owed());
            }
            if is_done || cursor.owed() == 0 {
                return Ok(cursor.owed() == 0);
            }
            most = MOST_BATCHES.min(most * 4);
        }
    }

    /// The lock on the cursor, unless another process is sending.
    fn turn(&self) -> Result<Option<File>> {
        let path = self.cursor.with_extension("lock");
        let file = File::options().create(true).append(true).open(&path);
        Ok(Some(file.map_err(|cause| Error::unwritable(&path, cause))?)
            .filter(|it| it.try_lock().is_ok()))
    }
}
