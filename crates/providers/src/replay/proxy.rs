//! A loopback server between a program and the model APIs. Each trial has its own address on it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use tokio::task::JoinHandle;
use trialgate_records::{Fault, FaultKind, Result};

use super::{Played, Tape};
use crate::http::failure_kind;
use crate::{MAX_STREAM_BYTES, Provider, Relayed, Upstream, credentials, refusal};

const LAST_EVENTS: [&str; 4] =
    ["[DONE]", "message_stop", "response.completed", "response.incomplete"];

type Routes = Arc<Mutex<HashMap<String, (Arc<Tape>, Upstream)>>>;

/// Serves until it is dropped.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    routes: Routes,
    server: JoinHandle<()>,
}

/// One trial's address on a [`Proxy`]. It closes when dropped.
#[derive(Debug)]
pub struct Line {
    base: String,
    token: String,
    routes: Routes,
}

impl Proxy {
    /// Listens on a free port of 127.0.0.1.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub async fn start() -> Result<Self, Fault> {
        let failed = |cause| {
            Fault::new(FaultKind::Setup, format!("cannot start the recording proxy: {cause}"))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
        let (address, routes) = (listener.local_addr().map_err(failed)?, Routes::default());
        let serving = axum::serve(
            listener.tap_io(|stream| _ = stream.set_nodelay(true)),
            Router::new().fallback(serve).with_state(routes.clone()),
        );
        Ok(Self { address, routes, server: tokio::spawn(async { _ = serving.await }) })
    }

    /// An address whose calls go on `tape`. It cannot be guessed by another user of the machine.
    pub fn open(&self, tape: Arc<Tape>, upstream: Upstream) -> Line {
        let token =
            [0, 1].map(|part| format!("{:016x}", RandomState::new().hash_one(part))).concat();
        lock(&self.routes).insert(token.clone(), (tape, upstream));
        Line {
            base: format!("http://{}/{token}", self.address),
            token,
            routes: self.routes.clone(),
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Line {
    /// The variables that point the vendors' SDKs at it.
    pub fn variables(&self) -> [(String, String); 2] {
        [(Provider::Anthropic, "anthropic"), (Provider::OpenAi, "openai/v1")]
            .map(|(api, path)| (api.base_variable().into(), format!("{}/{path}", self.base)))
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        lock(&self.routes).remove(&self.token);
    }
}

fn lock(routes: &Routes) -> MutexGuard<'_, HashMap<String, (Arc<Tape>, Upstream)>> {
    routes.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn serve(State(routes): State<Routes>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let route =
        head.uri.path().get(1..).and_then(|path| path.split_once('/')).and_then(|(token, path)| {
            let anthropic = path.strip_prefix("anthropic").map(|rest| (Provider::Anthropic, rest));
            let openai = path.strip_prefix("openai/v1").map(|rest| (Provider::OpenAi, rest));
            lock(&routes).get(token).cloned().zip(anthropic.or(openai))
        });
    let Some(((tape, upstream), (side, rest))) = route else {
        return refusal(StatusCode::NOT_FOUND, "no running trial has this address");
    };
    let Ok(body) = to_bytes(body, MAX_STREAM_BYTES).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the request is too large to record");
    };

    let api = rest.trim_start_matches("/v1").trim_end_matches('/');
    let recorded = (head.method == Method::POST && Provider::of_path(rest).is_some())
        .then(|| serde_json::from_slice(&body).ok())
        .flatten();
    let call = match recorded.map(|request| tape.play(api, request)) {
        Some(Played::Hit(recording)) => {
            return ([(header::CONTENT_TYPE, recording.content_type)], recording.body)
                .into_response();
        }
        Some(Played::Live(call)) => Some(call),
        None => None,
    };
    credentials(&head.headers).for_each(|secret| tape.hide(secret));
    match upstream.forward(side, rest, &head, body).await {
        Ok(answer) => relay(answer, call.map(|call| (tape, call))),
        Err(fault) => {
            call.iter().for_each(|_| tape.fail(fault.clone()));
            refusal(StatusCode::BAD_GATEWAY, &fault.message)
        }
    }
}

/// Passes each piece on as it comes. It goes on the tape first, so the tape has all that the task saw.
fn relay(answer: Relayed, mut taped: Option<(Arc<Tape>, usize)>) -> Response {
    let Relayed { response, length, is_stream } = answer;
    let (status, headers) = (response.status(), response.headers());
    if let Some((tape, _)) = taped.take_if(|_| !status.is_success()) {
        tape.fail(Fault::new(
            failure_kind(status.as_u16()),
            format!("a live call to the model got HTTP {}", status.as_u16()),
        ));
    }
    let content_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or("application/json")
        .to_owned();
    let is_whole = move |bytes: &[u8]| match (is_stream, length) {
        (true, _) => ends_stream(bytes),
        (false, Some(length)) => bytes.len() as u64 == length,
        (false, None) => {
            bytes.trim_ascii_end().ends_with(b"}")
                && serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok()
        }
    };
    let record = move |piece: &Result<Bytes, axum::Error>| match (&taped, piece) {
        (Some((tape, call)), Ok(piece)) => tape.write(*call, &content_type, piece, is_whole),
        (Some((tape, _)), Err(_)) => {
            tape.fail(Fault::new(FaultKind::Network, "a live call to the model broke off"))
        }
        (None, _) => {}
    };
    response.map(|body| Body::from_stream(body.into_data_stream().inspect(record)))
}

/// Whether the last event so far is whole, and is one that ends a reply.
fn ends_stream(bytes: &[u8]) -> bool {
    if !bytes.ends_with(b"\n") {
        return false;
    }
    let line = String::from_utf8_lossy(
        bytes.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default(),
    );
    let data = line.strip_prefix("data:").unwrap_or_default().trim();
    let event = serde_json::from_str::<serde_json::Value>(data).unwrap_or_default();
    LAST_EVENTS.contains(&event["type"].as_str().unwrap_or(data))
        || event["choices"][0]["finish_reason"].is_string()
}
