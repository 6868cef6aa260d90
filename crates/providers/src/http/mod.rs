//! A JSON POST, and the fault that each way of failing is.

pub(crate) mod connect;
mod failure;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response, StatusCode, Url};
use sse_stream::SseByteStream;
use trialgate_records::{Fault, FaultKind, Result};
use trialgate_redact::{Redactor, excerpt};

pub(crate) use connect::parse_url;
pub(crate) use failure::Complaint;
use failure::retry_after;

/// The largest response body that is read: 16 MiB.
pub const MAX_RESPONSE_BYTES: usize = 16 << 20;

/// The longest stream that is read: 128 MiB, as each token comes in some 300 bytes of framing.
pub const MAX_STREAM_BYTES: usize = 128 << 20;

const ERROR_BODY_BYTES: usize = 64 << 10;
const MESSAGE_CHARS: usize = 400;

/// How long the end of a finished stream is awaited, so that its connection can be used again.
const DRAIN: Duration = Duration::from_millis(100);

/// A URL that takes JSON by POST. Clones share their connections.
#[derive(Clone)]
pub struct Endpoint {
    client: reqwest::Client,
    url: Url,
    /// Knows what we send, since servers quote requests in their errors.
    redactor: Arc<Redactor>,
    serves_models: bool,
}

impl Endpoint {
    /// An endpoint that gets `headers` with every request. It makes no call.
    ///
    /// # Errors
    ///
    /// If `url` is not an HTTP or HTTPS URL, or a header cannot be sent.
    pub fn new(url: &str, headers: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let url = parse_url(url)?;
        let headers = connect::header_map(headers)?;
        let client = connect::client(&url, headers.clone())?;
        let redactor = Arc::new(connect::redactor(&client, &url, &headers));
        Ok(Self { client, url, redactor, serves_models: false })
    }

    pub(crate) fn of_model(self) -> Self {
        Self { serves_models: true, ..self }
    }

    /// Makes one attempt, with no retry and no time limit, and returns the body of a 2xx response.
    ///
    /// # Errors
    ///
    /// On any other status, a failed connection, or a body over [`MAX_RESPONSE_BYTES`]. The
    /// message holds neither the URL's credentials or query, nor a header's value.
    pub async fn post(&self, body: Vec<u8>) -> Result<Vec<u8>, Fault> {
        self.read(self.send(body).await?).await
    }

    /// A 2xx response, with its body unread.
    pub(crate) async fn send(&self, body: Vec<u8>) -> Result<Response, Fault> {
        let response = self.exchange(Method::POST, HeaderMap::new(), body).await?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refusal(response).await.0)
        }
    }

    /// Where it posts.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Sends one request with more `headers`, and returns a response of any status, unread.
    ///
    /// # Errors
    ///
    /// If the connection fails.
    pub async fn exchange(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response, Fault> {
        let request = self.client.request(method, self.url.clone()).headers(headers).body(body);
        request.send().await.map_err(|error| self.network(error))
    }

    /// The fault that a response other than 2xx stands for, and the start of its body.
    pub async fn refusal(&self, mut response: Response) -> (Fault, Vec<u8>) {
        let status = response.status();
        if status.is_redirection() {
            let advice = "only a 307 or 308 within one origin is followed, so give the final URL";
            let fault = self.fault(FaultKind::Setup, format!("HTTP {}: {advice}", status.as_u16()));
            return (fault, Vec::new());
        }
        let retry_after = retry_after(response.headers());
        // The status says enough if the body breaks off.
        let mut body = Vec::new();
        while body.len() < ERROR_BODY_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        let complaint = Complaint::read(&body);
        let kind = match complaint.kind(Some(status.as_u16())) {
            // Whether the name or the path is wrong, no model was asked.
            FaultKind::Rejected if self.serves_models && status == StatusCode::NOT_FOUND => {
                FaultKind::UnknownModel
            }
            kind => kind,
        };
        let detail = match complaint.message.as_str() {
            "" => status.canonical_reason().unwrap_or("no reason given"),
            message => message,
        };
        // Alone, a body that is JSON is redacted as JSON.
        let detail = self.scrub(detail);
        let fault = self.fault(kind, format!("HTTP {}: {detail}", status.as_u16()));
        (Fault { retry_after, ..fault }, body)
    }

    /// The body of `response`.
    ///
    /// # Errors
    ///
    /// If it breaks off, or is over [`MAX_RESPONSE_BYTES`].
    pub async fn read(&self, mut response: Response) -> Result<Vec<u8>, Fault> {
        let declared = response.content_length().unwrap_or(0);
        if declared > MAX_RESPONSE_BYTES as u64 {
            return Err(self.too_large(MAX_RESPONSE_BYTES));
        }
        let mut body = Vec::with_capacity(declared as usize);
        while let Some(chunk) = response.chunk().await.map_err(|error| self.network(error))? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(self.too_large(MAX_RESPONSE_BYTES));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// Hands each event's data to `is_last`, until that returns true or the stream ends.
    ///
    /// # Errors
    ///
    /// If `is_last` fails, or the stream breaks off, is garbled or is over [`MAX_STREAM_BYTES`].
    pub async fn read_events(
        &self,
        response: Response,
        mut is_last: impl FnMut(&str) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        let mut bytes = 0;
        let chunks = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(|error| self.network(error))?;
            bytes += chunk.len();
            if bytes > MAX_STREAM_BYTES { Err(self.too_large(MAX_STREAM_BYTES)) } else { Ok(chunk) }
        });
        let mut events = std::pin::pin!(SseByteStream::new(chunks));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| match error {
                sse_stream::Error::Body(ref cause)
                    if let Some(fault) = cause.downcast_ref::<Fault>() =>
                {
                    fault.clone()
                }
                error => {
                    self.fault(FaultKind::Unavailable, format!("the stream is garbled: {error}"))
                }
            })?;
            if let Some(data) = event.data.filter(|data| !data.trim().is_empty())
                && is_last(&data)?
            {
                tokio::time::timeout(DRAIN, events.count()).await.ok();
                break;
            }
        }
        Ok(())
    }

    /// The fault for an error that came with a 2xx status, as one in a stream does.
    pub(crate) fn reported(&self, body: &[u8]) -> Fault {
        let complaint = Complaint::read(body);
        self.fault(
            complaint.kind(None),
            format!("the server reported an error: {}", complaint.message),
        )
    }

    /// A fault that names this endpoint, on one line and with no credentials.
    pub fn fault(&self, kind: FaultKind, detail: impl Display) -> Fault {
        let detail = self.scrub(&detail.to_string());
        let words = detail
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty());
        let line = words.take(MESSAGE_CHARS).collect::<Vec<_>>().join(" ");
        Fault::new(kind, format!("{} (POST {})", excerpt(&line, MESSAGE_CHARS), self.shown()))
    }

    fn scrub(&self, text: &str) -> String {
        match self.url.query().filter(|query| !query.is_empty()) {
            Some(query) => {
                self.redactor.redact(&text.replace(&format!("?{query}"), "")).into_owned()
            }
            None => self.redactor.redact(text).into_owned(),
        }
    }

    fn network(&self, error: reqwest::Error) -> Fault {
        let what = if error.is_connect() { "cannot connect" } else { "the connection broke" };
        let error = error.without_url();
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        self.fault(FaultKind::Network, format!("{what}: {}", causes.last().unwrap_or(&error)))
    }

    fn too_large(&self, limit: usize) -> Fault {
        self.fault(FaultKind::BadOutput, format!("the response is larger than {} MiB", limit >> 20))
    }

    fn shown(&self) -> String {
        self.scrub(&format!("{}{}", self.url.origin().ascii_serialization(), self.url.path()))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint").field(&self.shown()).finish()
    }
}

/// Whether `response` is a stream of server-sent events.
pub fn is_event_stream(response: &Response) -> bool {
    let media = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media.is_some_and(|media| media.to_ascii_lowercase().starts_with("text/event-stream"))
}

/// The kind of fault that a status alone stands for.
pub(crate) fn failure_kind(status: u16) -> FaultKind {
    Complaint::read(b"").kind(Some(status))
}
