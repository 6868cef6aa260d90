//! `[serve.forward]`: relays stored spans with their own ids, from a bounded buffer in memory.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use serde::Deserialize;
use serde_json::json;
use trialgate_capture::{Live, Mode, SessionStore, Settings};
use trialgate_exec::Git;
use trialgate_experiments::run::Document;
use trialgate_records::{Digest, Error, Fault, Result, counted};

use super::relayed::Relayed;
use super::{Address, BATCH_BYTES, BATCH_ITEMS, Notify, Outlet, REQUEST_TIME, privacy};
use crate::blocking;
use crate::otlp::Encoding;
use crate::otlp::values::from_object;

const URL_VARIABLE: &str = "TRIALGATE_FORWARD_URL";
const PROJECT: &str = "trialgate.project";
const BUFFER_SPANS: usize = 20_000;
const BUFFER_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    endpoint: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    mode: Option<Mode>,
    #[serde(default)]
    encoding: Encoding,
    max_buffer_spans: Option<NonZeroUsize>,
    project: Option<String>,
}

pub(crate) struct Forward {
    pub outlet: Outlet,
    mode: Mode,
    encoding: Encoding,
    project: String,
    max_spans: usize,
    relayed: Arc<Mutex<Relayed>>,
    buffer: Mutex<Buffer>,
    changed: tokio::sync::Notify,
}

/// A span in protobuf, which is its smallest form, and not yet redacted.
#[derive(Clone)]
pub(crate) struct Waiting {
    span: Arc<[u8]>,
    /// Its `ResourceSpans` and `ScopeSpans`, without what is in them.
    origin: [Arc<[u8]>; 2],
}

impl Waiting {
    fn bytes(&self) -> usize {
        self.span.len() + self.origin[0].len() + self.origin[1].len()
    }
}

#[derive(Default)]
struct Buffer {
    spans: VecDeque<Waiting>,
    bytes: usize,
    /// How many spans have left it.
    gone: usize,
    is_closed: bool,
}

impl Buffer {
    fn pop(&mut self) {
        self.bytes -= self.spans.pop_front().map_or(0, |span| span.bytes());
        self.gone += 1;
    }

    /// The oldest spans, and what `gone` will be once they have left.
    fn batch(&self) -> (Vec<Waiting>, usize) {
        let mut bytes = 0;
        let has_room = |span: &&Waiting| {
            let had_room = bytes < BATCH_BYTES;
            bytes += span.bytes();
            had_room
        };
        let batch =
            Vec::from_iter(self.spans.iter().take(BATCH_ITEMS).take_while(has_room).cloned());
        let end = self.gone + batch.len();
        (batch, end)
    }
}

impl Forward {
    /// `None` if there is no endpoint to relay to.
    pub fn of(
        store: &SessionStore,
        settings: &Settings,
        folder: &Path,
        own: SocketAddr,
        notify: &Notify,
    ) -> Result<Option<Self>> {
        settings.serve.iter().try_for_each(|serve| serve.allow_keys(&["forward"]))?;
        let from_variable = std::env::var(URL_VARIABLE).ok().filter(|url| !url.trim().is_empty());
        let section = match settings.serve.as_ref().and_then(|serve| serve.get("forward")) {
            Some(section) => section,
            None if from_variable.is_some() => Document::inline(json!({}), URL_VARIABLE, folder),
            None => return Ok(None),
        };
        let Spec { endpoint, headers, mode, encoding, max_buffer_spans, project } =
            section.parse()?;
        let missing = || {
            section.error("there is no `endpoint`").help(format!("add it, or set {URL_VARIABLE}"))
        };
        let url = &from_variable.or(endpoint).ok_or_else(missing)?;
        let address =
            Address { section: &section, url, headers: &headers, encoding, is_otlp: true };
        let root = Git::root_of(folder).unwrap_or(folder);
        let outlet = Outlet::new("forward", &address, Some(own), notify)?;
        // Another endpoint has not had what this one has.
        let url = outlet.endpoint.url();
        let name = Digest::default().add_bytes(url.origin().ascii_serialization());
        let name = format!("forward-{}.relayed", name.add_bytes(url.path()).hex());
        Ok(Some(Self {
            outlet,
            mode: mode.unwrap_or(Mode::Metadata),
            project: project
                .unwrap_or_else(|| root.file_name().unwrap_or_default().to_string_lossy().into()),
            max_spans: max_buffer_spans.map_or(BUFFER_SPANS, NonZeroUsize::get),
            relayed: Arc::new(Mutex::new(Relayed::at(store.side_folder("sinks")?.join(name)))),
            buffer: Mutex::default(),
            changed: tokio::sync::Notify::new(),
            encoding,
        }))
    }

    fn buffer(&self) -> MutexGuard<'_, Buffer> {
        self.buffer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A request's spans, as they are to wait.
    pub fn prepare(&self, request: ExportTraceServiceRequest) -> Vec<Waiting> {
        let (is_bare, mut all) = (self.mode == Mode::Metadata, Vec::new());
        for mut group in request.resource_spans {
            let resource = group.resource.get_or_insert_default();
            resource.entity_refs.clear();
            if is_bare {
                privacy::keep_metadata(&mut resource.attributes);
            }
            if !resource.attributes.iter().any(|pair| pair.key == PROJECT) {
                resource.attributes.extend(from_object(json!({ PROJECT: self.project })));
            }
            let scopes = std::mem::take(&mut group.scope_spans);
            let resource: Arc<[u8]> = group.encode_to_vec().into();
            for mut scope in scopes {
                let spans = std::mem::take(&mut scope.spans);
                if let Some(scope) = scope.scope.as_mut().filter(|_| is_bare) {
                    privacy::keep_metadata(&mut scope.attributes);
                }
                let origin = [resource.clone(), scope.encode_to_vec().into()];
                all.extend(spans.into_iter().map(|mut span| {
                    if is_bare {
                        privacy::clear_span(&mut span);
                    }
                    Waiting { span: span.encode_to_vec().into(), origin: origin.clone() }
                }));
            }
        }
        all
    }

    /// Adds spans, in place of the oldest if need be.
    pub fn push(&self, spans: Vec<Waiting>) {
        let mut buffer = self.buffer();
        buffer.bytes += spans.iter().map(Waiting::bytes).sum::<usize>();
        buffer.spans.extend(spans);
        while buffer.spans.len() > self.max_spans || buffer.bytes > BUFFER_BYTES {
            buffer.pop();
            self.outlet.dropped.add(1);
        }
        self.outlet.waiting.set(buffer.spans.len());
        self.changed.notify_one();
    }

    /// Ends [`relay`](Self::relay), once all is sent or a request fails.
    pub fn close(&self) {
        self.buffer().is_closed = true;
        self.outlet.retrier.stop();
        self.changed.notify_one();
    }

    pub fn report_unsent(&self) {
        let unsent = self.buffer().spans.len();
        if unsent > 0 {
            (self.outlet.notify)(&format!(
                "Stored, but not forwarded: {}.",
                counted(unsent, "span")
            ));
        }
    }

    pub async fn relay(&self, live: &Arc<Live>) {
        while !self.buffer().is_closed {
            self.changed.notified().await;
            self.outlet.retrier.run(|| self.drain(live)).await;
        }
        _ = self.drain(live).await;
    }

    /// Spans stay in the buffer until they are taken, so that overflow drops the very oldest.
    async fn drain(&self, live: &Arc<Live>) -> Result<(), Fault> {
        loop {
            let (batch, end) = self.buffer().batch();
            if batch.is_empty() {
                return Ok(());
            }
            let (live, relayed, encoding) = (live.clone(), self.relayed.clone(), self.encoding);
            let ready = blocking(move || {
                let mut relayed = relayed.lock().unwrap_or_else(PoisonError::into_inner);
                let (turn, mut hashes) = (relayed.turn()?, HashSet::new());
                let request = redacted(&batch, &live, |span| {
                    // Of the whole span, as one that has changed is news.
                    let hash = Digest::default().add_bytes(span.encode_to_vec()).number();
                    !relayed.has(hash) && hashes.insert(hash)
                })?;
                Ok((turn, encoding.encode(&request), Vec::from_iter(hashes)))
            });
            let (turn, body, hashes) = ready.await.map_err(|error| self.outlet.hold_for(error))?;
            let drops = |status| !matches!(status, 408 | 429 | 500..);
            if !hashes.is_empty()
                && self.outlet.post((body, hashes.len()), REQUEST_TIME, drops).await?
            {
                // At worst, a repeat of these is relayed too.
                _ = turn.end(&hashes);
            }
            let mut buffer = self.buffer();
            while buffer.gone < end {
                buffer.pop();
            }
            self.outlet.waiting.set(buffer.spans.len());
        }
    }
}

/// The spans that are new. Redacting only now also takes out the values that were purged while
/// they waited.
fn redacted(
    batch: &[Waiting],
    live: &Live,
    mut is_new: impl FnMut(&Span) -> bool,
) -> Result<ExportTraceServiceRequest> {
    let (redact, mut request) = (live.redactor()?, ExportTraceServiceRequest::default());
    for spans in batch.chunk_by(|a, b| a.origin == b.origin) {
        let mut group = ResourceSpans::decode(&*spans[0].origin[0]).map_err(Error::input)?;
        let mut scope = ScopeSpans::decode(&*spans[0].origin[1]).map_err(Error::input)?;
        let resource = group.resource.iter_mut().map(|it| &mut it.attributes);
        (resource.chain(scope.scope.iter_mut().map(|it| &mut it.attributes)))
            .for_each(|attributes| privacy::redact_attributes(attributes, &redact));
        for waiting in spans {
            let mut span = Span::decode(&*waiting.span).map_err(Error::input)?;
            privacy::redact_span(&mut span, &redact);
            scope.spans.extend(is_new(&span).then_some(span));
        }
        if !scope.spans.is_empty() {
            group.scope_spans.push(scope);
            request.resource_spans.push(group);
        }
    }
    Ok(request)
}
