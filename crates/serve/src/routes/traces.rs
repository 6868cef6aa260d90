//! `POST /v1/traces`.

use axum::body::{Body, Bytes};
use axum::extract::State as Shared;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use trialgate_records::{Error, Reason};

use super::Served;
use crate::listener::Refusal;
use crate::otlp::{Encoding, Export};
use crate::receiver::State;

pub(super) async fn export(Shared(state): Served, headers: HeaderMap, body: Bytes) -> Response {
    let media = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let Some(encoding) = media.and_then(Encoding::of_media_type) else {
        let error = Error::input("the content type is not OTLP's")
            .help("send application/x-protobuf or application/json; gRPC is not served");
        return Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, error).into_response();
    };
    let turn = state.decoders.clone().acquire_owned().await;
    // One job, so that spans which are stored are relayed even if their client has gone.
    let stored = tokio::task::spawn_blocking(move || {
        let mut export = Export::decode(&body, encoding)?;
        let spans = export.keep_valid();
        let (count, answer) = (spans.len(), export.answer(encoding));
        let written = (count > 0).then(|| state.live.append_spans(spans)).transpose();
        let relayed = state.forward.as_ref().map(|it| (it, it.prepare(export.request)));
        drop(turn);
        let synced = written.and_then(|written| written.map(|it| it.sync()).transpose());
        if !matches!(synced, Ok(None)) {
            state.note_write(synced.as_ref().err());
        }
        synced.map_err(|error| Refusal(StatusCode::SERVICE_UNAVAILABLE, error))?;
        state.received.spans.add(count);
        state.received.rejected_spans.add(export.rejected);
        relayed.into_iter().for_each(|(forward, spans)| forward.push(spans));
        Ok::<_, Refusal>(answer)
    });
    let media = [(header::CONTENT_TYPE, encoding.media_type())];
    match stored.await.unwrap_or_else(|cause| Err(Error::new(Reason::Io, cause).into())) {
        Ok(answer) => (media, answer).into_response(),
        Err(refusal) if encoding == Encoding::Json => refusal.into_response(),
        Err(refusal) => {
            let status = crate::otlp::status(&refusal.1);
            (media, refusal.into_response().map(|_| Body::from(status))).into_response()
        }
    }
}

impl State {
    /// Says so when writing begins to fail, and when it works again.
    pub(super) fn note_write(&self, error: Option<&Error>) {
        match (self.is_failing.set(error.is_some().into()), error) {
            (0, Some(error)) => (self.notify)(&format!("Refusing spans: {}", error.message)),
            (1, None) => (self.notify)("Storing spans again."),
            _ => {}
        }
    }
}
