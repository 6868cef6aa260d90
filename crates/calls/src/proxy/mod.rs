//! Passes model calls through as they come, and stores each when it has ended.

mod record;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use trialgate_providers::{MAX_STREAM_BYTES, Provider, Upstream, refusal};

pub use record::{Recorded, Recorder};
use record::{Sent, Started};
pub(crate) use record::{answer_of, usage_of};

/// The largest request that is taken, which is also Anthropic's limit: 32 MiB.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// The requests that are held at a time, in KiB. Each counts for at least [`LEAST_KIB`].
const HELD_KIB: u32 = 256 << 10;
const LEAST_KIB: u32 = 256;

/// How long the end of an answer waits for the store, so that a call that has ended can be shown.
const STORE_WAIT: Duration = Duration::from_secs(2);

/// A recording proxy for the three model APIs. Clones share their connections and their store.
#[derive(Clone)]
pub struct Proxy {
    upstream: Upstream,
    recorder: Arc<Recorder>,
    room: Arc<Semaphore>,
}

impl Proxy {
    /// A proxy that sends calls to `upstream`.
    pub fn new(upstream: Upstream, recorder: Recorder) -> Self {
        let room = Arc::new(Semaphore::new(HELD_KIB as usize));
        Self { upstream, recorder: Arc::new(recorder), room }
    }

    /// Its routes, for a listener that guards them and bounds the size of a request.
    pub fn router(&self) -> Router {
        let pass = async |State(proxy): State<Self>, head: Parts, body: Bytes| {
            proxy.pass(head, body).await
        };
        Router::new().fallback(pass).layer(DefaultBodyLimit::disable()).with_state(self.clone())
    }

    /// Waits a little for the calls that have ended to be stored.
    pub async fn settle(&self) {
        _ = tokio::time::timeout(STORE_WAIT, self.room.acquire_many(HELD_KIB)).await;
    }

    pub(crate) async fn pass(&self, head: Parts, body: Bytes) -> Response {
        let whole = head.uri.path();
        let Some(rest) = whole.strip_prefix("/v1").filter(|rest| rest.starts_with('/')) else {
            let message = "no API has this path: an OpenAI client's base URL must end in /v1";
            return refusal(StatusCode::NOT_FOUND, message);
        };
        let recorded = Provider::of_path(rest).filter(|_| head.method == Method::POST);
        let is_anthropic =
            rest.starts_with("/messages") || head.headers.contains_key("anthropic-version");
        let api =
            recorded.unwrap_or(if is_anthropic { Provider::Anthropic } else { Provider::OpenAi });
        let kib = u32::try_from(body.len() >> 10).unwrap_or(HELD_KIB).clamp(LEAST_KIB, HELD_KIB);
        let Ok(room) = self.room.clone().try_acquire_many_owned(kib) else {
            return refusal(StatusCode::SERVICE_UNAVAILABLE, "the proxy holds too many calls");
        };
        let mut tap = Tap(recorded.map(|api| {
            let sent = Sent::new(api, self.upstream.origin(api), &head.headers, body.clone());
            (Started::new(sent), self.recorder.clone(), room)
        }));
        let path = if api == Provider::Anthropic { whole } else { rest };
        match self.upstream.forward(api, path, &head, body).await {
            Ok(answer) => {
                tap.note(|call| call.status = Some(answer.response.status().as_u16()));
                answer.response.map(|body| tapped(body, tap))
            }
            Err(fault) => {
                tap.note(|call| call.failure = Some(fault.message.clone()));
                tap.finish().await;
                refusal(StatusCode::BAD_GATEWAY, &fault.message)
            }
        }
    }
}

/// A call under way. It is stored even if it is dropped, as when the client hangs up.
struct Tap(Option<(Started, Arc<Recorder>, OwnedSemaphorePermit)>);

impl Tap {
    fn note(&mut self, change: impl FnOnce(&mut Started)) {
        if let Some((call, ..)) = &mut self.0 {
            change(call);
            call.took = call.began.elapsed();
        }
    }

    fn store(&mut self) -> Option<JoinHandle<()>> {
        let (call, recorder, room) = self.0.take()?;
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            recorder.record(call).await;
            drop(room);
        }))
    }

    async fn finish(mut self) {
        if let Some(storing) = self.store() {
            _ = tokio::time::timeout(STORE_WAIT, storing).await;
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.store();
    }
}

fn tapped(body: Body, tap: Tap) -> Body {
    Body::from_stream(stream::unfold(
        (body.into_data_stream(), tap),
        async |(mut pieces, mut tap)| {
            let Some(piece) = pieces.next().await else {
                tap.finish().await;
                return None;
            };
            tap.note(|call| match &piece {
                Ok(_) if call.failure.is_some() => {}
                Ok(piece) if call.answer.len() + piece.len() > MAX_STREAM_BYTES => {
                    call.failure = Some("the answer is too long to store".into());
                }
                Ok(piece) => call.answer.extend_from_slice(piece),
                Err(_) => {}
            });
            Some((piece, (pieces, tap)))
        },
    ))
}
