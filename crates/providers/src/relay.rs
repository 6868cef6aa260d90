//! Passes a program's request on to a model API, and the answer back as it comes.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use reqwest::Url;
use serde_json::json;
use trialgate_records::{Fault, FaultKind, Result};

use crate::Provider;
use crate::http::{connect, is_event_stream};

/// Headers about one connection. Without `accept-encoding`, answers come as plain text.
const NOT_RELAYED: [&str; 8] = [
    "host",
    "connection",
    "keep-alive",
    "upgrade",
    "expect",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
];
const CREDENTIALS: [&str; 3] = ["authorization", "x-api-key", "api-key"];

/// Where the two kinds of API really are. Clones share their connections.
#[derive(Clone, Debug)]
pub struct Upstream(Arc<[(Url, reqwest::Client); 2]>);

/// An answer whose body is still to come.
#[derive(Debug)]
pub struct Relayed {
    /// The answer, as it is to be passed on.
    pub response: Response,
    /// The length that the server declared.
    pub length: Option<u64>,
    /// Whether it is server-sent events.
    pub is_stream: bool,
}

impl Upstream {
    /// The base URLs that an SDK would use, given these variables. It makes no call.
    ///
    /// # Errors
    ///
    /// If one is not a URL.
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let side = |provider: Provider| {
            let url = provider.base_url(&variable)?;
            connect::client(&url, HeaderMap::new()).map(|client| (url, client))
        };
        Ok(Self(Arc::new([side(Provider::Anthropic)?, side(Provider::OpenAi)?])))
    }

    fn side(&self, api: Provider) -> &(Url, reqwest::Client) {
        &self.0[usize::from(api != Provider::Anthropic)]
    }

    /// The scheme, host and port of an API's server, which hold no credential.
    pub fn origin(&self, api: Provider) -> String {
        self.side(api).0.origin().ascii_serialization()
    }

    /// Sends a request to `path`, which is what the API's SDK puts after its base URL.
    ///
    /// # Errors
    ///
    /// If no answer begins. One with any status is no error.
    pub async fn forward(
        &self,
        api: Provider,
        path: &str,
        head: &Parts,
        body: Bytes,
    ) -> Result<Relayed, Fault> {
        let (base, client) = self.side(api);
        let mut url = base.clone();
        let root = base.path().trim_end_matches('/');
        let root = if path.starts_with("/v1/") { root.trim_end_matches("/v1") } else { root };
        url.set_path(&format!("{root}{path}"));
        url.set_query(head.uri.query().or(base.query()));
        let request = client.request(head.method.clone(), url).headers(relayed(&head.headers));
        let answer = request.body(body).send().await.map_err(|cause| {
            let message = format!("cannot reach {}: {}", self.origin(api), cause.without_url());
            Fault::new(FaultKind::Network, message)
        })?;
        let (status, headers) = (answer.status(), relayed(answer.headers()));
        Ok(Relayed {
            is_stream: is_event_stream(&answer),
            length: answer.content_length(),
            response: (status, headers, Body::from_stream(answer.bytes_stream())).into_response(),
        })
    }
}

fn relayed(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    NOT_RELAYED.iter().for_each(|name| _ = headers.remove(*name));
    headers
}

/// The keys in a request's headers.
pub fn credentials(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let values = CREDENTIALS.iter().filter_map(|name| headers.get(*name)?.to_str().ok());
    values.filter_map(|value| value.split(' ').next_back())
}

/// A proxy's own answer, in the shape that the vendors' SDKs show to their users.
pub fn refusal(status: StatusCode, message: &str) -> Response {
    (status, axum::Json(json!({ "error": { "type": "trialgate_proxy", "message": message } })))
        .into_response()
}
