//! The paths that `serve` answers.

mod results;
mod traces;

use std::sync::Arc;

use axum::Router;
use axum::extract::State as Shared;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use trialgate_records::{Error, Reason};

use crate::listener::Refusal;
use crate::metrics::{Count, Exposition};
use crate::outlets::Outlet;
use crate::receiver::State;
use crate::{READY_PATH, blocking};

type Served = Shared<Arc<State>>;

pub(crate) fn all(state: Arc<State>) -> Router {
    let unknown = async || {
        let help = "use /v1/traces, /v1/trials, /v1/scores, /v1/score-configs, /readyz or /metrics";
        Refusal::from(Error::new(Reason::NotFound, "there is no such path").help(help))
    };
    Router::new()
        .route("/v1/traces", post(traces::export))
        .route("/v1/trials", post(results::add_trials))
        .route("/v1/scores", post(results::add_score).get(results::scores))
        .route("/v1/score-configs", post(results::add_config).get(results::configs))
        .route(READY_PATH, get(ready))
        .route("/metrics", get(metrics))
        .fallback(unknown)
        .with_state(state)
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.reason {
            Reason::NotFound => StatusCode::NOT_FOUND,
            Reason::Conflict => StatusCode::CONFLICT,
            Reason::Io => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self(status, error)
    }
}

/// Anyone may ask, so the answer names no path.
async fn ready(Shared(state): Served) -> Result<&'static str, Refusal> {
    let live = state.live.clone();
    if state.is_failing.get() > 0 {
        // A server that is not ready gets no spans, so it must find out for itself.
        let written = blocking(move || live.append_spans(Vec::new())?.sync()).await;
        state.note_write(written.as_ref().err());
        written
    } else {
        blocking(move || live.check()).await
    }
    .map(|()| "ready\n")
    .map_err(|_| Error::new(Reason::Io, "the store cannot be written").into())
}

async fn metrics(Shared(state): Served) -> impl IntoResponse {
    let (mut text, received) = (Exposition::default(), &state.received);
    let answered = state.answered.counts().clone().into_iter();
    let by_status = answered.map(|(status, count)| (format!("{{status=\"{status}\"}}"), count));
    text.add("requests_total", "Requests answered.", by_status);
    text.add_one("spans_stored_total", "Spans acknowledged, repeats included.", &received.spans);
    text.add_one("spans_rejected_total", "Spans refused as not valid.", &received.rejected_spans);
    text.add_one("runs_stored_total", "Runs stored from /v1/trials.", &received.runs);
    text.add_one("scores_stored_total", "Scores added or replaced.", &received.scores);
    let backlog = [(String::new(), state.sessions.received_bytes())];
    text.add("journal_bytes", "What is stored, and not yet joined to the sessions.", backlog);
    let mut each = |name, help, count: fn(&Outlet) -> &Count| {
        let value = |it: &Outlet| (format!("{{sink=\"{}\"}}", it.name), count(it).get());
        text.add(name, help, state.outlets().map(value));
    };
    each("sink_sent_total", "Spans or events that a sink accepted.", |it| &it.sent);
    each("sink_dropped_total", "Those that it refused, or that overflowed.", |it| &it.dropped);
    each("sink_failures_total", "Requests to a sink that failed.", |it| &it.failures);
    each("sink_down", "1 if the last request to a sink failed.", |it| &it.is_down);
    each("sink_waiting", "Sessions that a sink is behind on; spans for `forward`.", |it| {
        &it.waiting
    });
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0)
}
