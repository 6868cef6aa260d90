//! The HTTP server under `serve` and `proxy`: who may call it, and how much they may make it hold.

mod access;
mod body;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use trialgate_records::{Error, Result};

/// Further clients wait to be accepted.
const MAX_CONNECTIONS: usize = 768;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// How long the requests under way may take once the server is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// Where to listen, and within what limits.
#[derive(Clone)]
pub struct ListenOptions {
    /// Port 0 is any free one.
    pub address: SocketAddr,
    /// What clients must send as `Authorization: Bearer` or `x-trialgate-token`.
    pub token: Option<String>,
    /// The largest body, before and after it is unzipped.
    pub max_body_bytes: usize,
    /// How long a client may send nothing. A whole body may take six times as long.
    pub read_timeout: Duration,
    /// A path that needs no token, for health checks.
    pub open_path: Option<&'static str>,
}

/// A bound port.
pub struct Listener {
    socket: TcpListener,
    gate: Gate,
}

struct Gate {
    options: ListenOptions,
    memory: body::Memory,
    answered: Arc<Answered>,
}

/// How many requests got each status.
#[derive(Default)]
pub(crate) struct Answered(Mutex<BTreeMap<u16, u64>>);

impl Answered {
    pub fn counts(&self) -> MutexGuard<'_, BTreeMap<u16, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A request that is not served, and why.
#[derive(Debug)]
pub(crate) struct Refusal(pub StatusCode, pub Error);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, Error { reason, message, next }) = self;
        let error =
            json!({ "status": "error", "reason": reason, "message": message, "next": next });
        let advice = match status {
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (status, advice, Json(error)).into_response()
    }
}

impl Listener {
    /// Takes the port.
    ///
    /// # Errors
    ///
    /// If it is taken, or other machines could reach it and there is no token.
    pub async fn bind(mut options: ListenOptions) -> Result<Self> {
        let address = options.address;
        options.check_token()?;
        let failed = |cause| {
            Error::usage(format!("cannot listen on {address}: {cause}"))
                .help("choose another `--port` or `--host`; port 0 takes any free one")
        };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        options.address = socket.local_addr().map_err(failed)?;
        let memory = body::Memory::new(options.max_body_bytes);
        Ok(Self { socket, gate: Gate { options, memory, answered: Arc::default() } })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.gate.options.address
    }

    pub(crate) fn answered(&self) -> Arc<Answered> {
        self.gate.answered.clone()
    }

    /// Serves until `stop`, and then lets the requests under way finish, for up to 10 seconds.
    ///
    /// A handler gets only requests that were admitted, with their whole, unzipped bodies and
    /// without the header that held the token.
    pub async fn serve(self, routes: Router, stop: impl Future<Output = ()>) {
        let Self { socket, gate } = self;
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(gate.options.read_timeout)
            .max_buf_size(MAX_HEAD_BYTES);
        let routes = routes
            .layer(DefaultBodyLimit::disable())
            .layer(from_fn_with_state(Arc::new(gate), admit));
        let (open, places) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let mut stop = pin!(stop);
        loop {
            let next = async { (places.clone().acquire_owned().await, socket.accept().await) };
            let (place, accepted) = tokio::select! { () = &mut stop => break, next = next => next };
            let Ok((stream, _)) = accepted else {
                // As when the process is out of file handles.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let service = TowerToHyperService::new(routes.clone());
            let connection = open.watch(http.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move { (connection.await.is_ok(), place) });
        }
        drop(socket);
        _ = tokio::time::timeout(GRACE, open.shutdown()).await;
    }
}

async fn admit(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (mut head, mut body) = request.into_parts();
    let read = async {
        gate.options.check_access(&mut head)?;
        body::read(&mut head.headers, &mut body, &gate).await
    };
    let response = match read.await {
        Ok(held) => {
            let body::Held { bytes, claim: _claim } = held;
            next.run(Request::from_parts(head, bytes.into())).await
        }
        Err(refusal) if refusal.0 == StatusCode::REQUEST_TIMEOUT => refusal.into_response(),
        Err(refusal) => {
            tokio::spawn(body::discard(body, gate.options.read_timeout));
            refusal.into_response()
        }
    };
    *gate.answered.counts().entry(response.status().as_u16()).or_default() += 1;
    response
}
