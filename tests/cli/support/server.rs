//! A scripted HTTP server on loopback.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Response, Uri};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// A request that the server got.
#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Request {
    /// The text of a chat request's last message.
    pub fn prompt(&self) -> &str {
        self.body["messages"]
            .as_array()
            .and_then(|all| all.last()?["content"].as_str())
            .unwrap_or_default()
    }
}

/// What the server answers.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    pub delay: Duration,
}

impl Reply {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string(), delay: Duration::ZERO }
    }

    /// An OpenAI chat completion that used 10 prompt tokens and 5 reply tokens.
    pub fn chat(text: &str) -> Self {
        let choice = json!({ "index": 0, "message": { "role": "assistant", "content": text }, "finish_reason": "stop" });
        Self::new(
            200,
            json!({ "choices": [choice], "usage": { "prompt_tokens": 10, "completion_tokens": 5 } }),
        )
    }
}

/// Stops when dropped.
pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: Runtime,
}

impl Server {
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let (runtime, requests) = (Runtime::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (seen, script) = (requests.clone(), Arc::new(script));
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut seen = seen.lock().unwrap();
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let request =
                Request { number: seen.len(), method, path: uri.path().into(), headers, body };
            let reply = script(&request);
            seen.push(request);
            async move {
                tokio::time::sleep(reply.delay).await;
                let response = Response::builder().status(reply.status);
                reply
                    .headers
                    .iter()
                    .fold(response, |response, (name, value)| response.header(*name, value))
                    .body(reply.body)
                    .unwrap()
            }
        };
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        Self { url, requests, _runtime: runtime }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}
