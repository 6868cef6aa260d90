//! A Streamable HTTP server: each message is a POST, answered by JSON or by a stream of events.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use trialgate_providers::{Endpoint, is_event_stream};
use trialgate_records::{Fault, FaultKind};
use trialgate_redact::is_secret_name;

use super::headers::{self, put};
use super::oauth::Login;
use super::{GRACE, Heard, Secrets, locked};
use crate::{HttpServer, rpc};

/// How long a message that needs no answer may hold up those after it.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(10);
const RECONNECT: Duration = Duration::from_secs(1);

pub struct Http {
    endpoint: Endpoint,
    /// `None` if the user gave an `Authorization` header.
    login: Option<Login>,
    secrets: Secrets,
    heard: UnboundedSender<Heard>,
    session: Mutex<Option<Session>>,
    session_began: Notify,
    renewing: tokio::sync::Mutex<()>,
    /// Each tool's `inputSchema`, which says what arguments go in headers too.
    schemas: Mutex<HashMap<String, Value>>,
}

/// What `initialize` agreed on.
#[derive(Clone)]
struct Session {
    id: Option<String>,
    version: String,
    initialize: Value,
}

impl Http {
    pub fn new(
        server: &HttpServer,
        secrets: &Secrets,
        heard: UnboundedSender<Heard>,
    ) -> Result<Self, Fault> {
        let endpoint = Endpoint::new(&server.url, server.headers.iter().cloned())
            .map_err(|error| Fault::new(FaultKind::Setup, error.at("the MCP server")))?;
        let mut has_credentials = endpoint.url().password().is_some();
        for (name, value) in &server.headers {
            has_credentials |= name.eq_ignore_ascii_case("authorization");
            if is_secret_name(name) {
                secrets.add(value.trim().rsplit(' ').next().unwrap_or(value));
            }
        }
        Ok(Self {
            login: (!has_credentials).then(|| Login::new(endpoint.url(), &server.oauth, secrets)),
            endpoint,
            secrets: secrets.clone(),
            heard,
            session: Mutex::default(),
            session_began: Notify::new(),
            renewing: tokio::sync::Mutex::default(),
            schemas: Mutex::default(),
        })
    }

    pub async fn carry(self, outgoing: UnboundedReceiver<Value>) {
        let http = Arc::new(self);
        tokio::select! {
            () = http.listen() => {}
            () = http.send_all(outgoing) => {}
        }
        if http.session_id().is_some() {
            let _ = timeout(GRACE, http.send(Method::DELETE, None)).await;
        }
    }

    async fn send_all(self: &Arc<Self>, mut outgoing: UnboundedReceiver<Value>) {
        let mut requests = JoinSet::new();
        let mut open: HashMap<String, AbortHandle> = HashMap::new();
        while let Some(message) = outgoing.recv().await {
            while requests.try_join_next().is_some() {}
            open.retain(|_, request| !request.is_finished());
            match (rpc::method(&message), rpc::key(&message["id"])) {
                // What follows needs the session.
                (Some("initialize"), _) => self.request(&message).await,
                (Some(_), Some(id)) => {
                    let http = Arc::clone(self);
                    open.insert(id, requests.spawn(async move { http.request(&message).await }));
                }
                (method, _) => {
                    if method == Some("notifications/cancelled") {
                        let id = rpc::key(&message["params"]["requestId"]);
                        id.and_then(|id| open.remove(&id)).inspect(|request| request.abort());
                        // With no session, hanging up is how a request is cancelled.
                        if locked(&self.session).is_none() {
                            continue;
                        }
                    }
                    let _ = timeout(ACKNOWLEDGEMENT, self.send(Method::POST, Some(&message))).await;
                }
            }
        }
        let _ = timeout(GRACE, async { while requests.join_next().await.is_some() {} }).await;
    }

    /// Sends a request, and sees that it gets exactly one answer.
    async fn request(&self, request: &Value) {
        let answer = self.answer_in_session(request).await;
        self.hear(answer.unwrap_or_else(|it| rpc::lost(&request["id"], &self.secrets.scrub(it))));
    }

    async fn answer_in_session(&self, request: &Value) -> Result<Value, Fault> {
        let session_id = self.session_id();
        let mut response = self.send(Method::POST, Some(request)).await?;
        if response.status() == StatusCode::NOT_FOUND && session_id.is_some() {
            self.renew(session_id).await?;
            response = self.send(Method::POST, Some(request)).await?;
        }
        self.answer(request, response).await
    }

    /// Starts a session in place of `expired`, unless another request has done so.
    async fn renew(&self, expired: Option<String>) -> Result<(), Fault> {
        let _alone = self.renewing.lock().await;
        let session = locked(&self.session).clone().filter(|session| session.id == expired);
        if let Some(Session { initialize, .. }) = session {
            self.answer(&initialize, self.send(Method::POST, Some(&initialize)).await?).await?;
            let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
            self.send(Method::POST, Some(&initialized)).await?;
        }
        Ok(())
    }

    /// Reads the answer to `request`, and passes on whatever comes before it.
    async fn answer(&self, request: &Value, response: Response) -> Result<Value, Fault> {
        if !response.status().is_success() {
            return self.refusal(request, response).await;
        }
        let session_id = header(&response, HEADER_SESSION_ID);
        let mut answer = None;
        let mut take = |text: &str| {
            let messages = rpc::parse(text).map_err(|error| {
                self.endpoint
                    .fault(FaultKind::BadOutput, format!("the answer is not JSON: {error}"))
            })?;
            for mut message in messages {
                let is_ours =
                    rpc::key(&message["id"]).is_none_or(|id| Some(id) == rpc::key(&request["id"]));
                if rpc::method(&message).is_none() && is_ours {
                    message["id"] = request["id"].clone();
                    answer = Some(message);
                } else {
                    self.hear(message);
                }
            }
            Ok(answer.is_some())
        };
        if is_event_stream(&response) {
            self.endpoint.read_events(response, &mut take).await?;
        } else {
            take(&String::from_utf8_lossy(&self.endpoint.read(response).await?))?;
        }
        let answer = answer.ok_or_else(|| {
            self.endpoint.fault(FaultKind::BadOutput, "the response ended before the answer")
        })?;
        self.learn(request, &answer["result"], session_id);
        Ok(answer)
    }

    fn learn(&self, request: &Value, result: &Value, session_id: Option<String>) {
        match (rpc::method(request), result["protocolVersion"].as_str()) {
            (Some("initialize"), Some(version)) => {
                let (version, initialize) = (version.to_owned(), request.clone());
                *locked(&self.session) = Some(Session { id: session_id, version, initialize });
                self.session_began.notify_one();
            }
            (Some("tools/list"), _) => {
                let tools = result["tools"].as_array().into_iter().flatten();
                locked(&self.schemas).extend(tools.filter_map(|tool| {
                    Some((tool["name"].as_str()?.to_owned(), tool["inputSchema"].clone()))
                }));
            }
            _ => {}
        }
    }

    /// A status other than 2xx is a protocol error if its body is one, and else a fault.
    async fn refusal(&self, request: &Value, response: Response) -> Result<Value, Fault> {
        let status = response.status();
        let (fault, body) = self.endpoint.refusal(response).await;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let is_about_request = fault.kind == FaultKind::Rejected
            || (status == StatusCode::INTERNAL_SERVER_ERROR && body["id"] == request["id"]);
        if is_about_request && body["jsonrpc"].is_string() && body["error"]["code"].is_i64() {
            return Ok(json!({ "jsonrpc": "2.0", "id": request["id"], "error": body["error"] }));
        }
        if fault.kind == FaultKind::Rejected
            && rpc::method(request) == Some("initialize")
            && let Ok(Ok(stream)) = timeout(GRACE, self.send(Method::GET, None)).await
            && is_event_stream(&stream)
        {
            let why = "unsupported-transport: the server speaks the old HTTP+SSE transport; \
                give its Streamable HTTP URL, which often ends in /mcp";
            return Err(self.endpoint.fault(FaultKind::Setup, why));
        }
        Err(fault)
    }

    /// Hears what each session's server says outside any request, such as `roots/list`.
    async fn listen(&self) {
        loop {
            self.session_began.notified().await;
            while let Ok(stream) = self.send(Method::GET, None).await
                && stream.status().is_success()
                && is_event_stream(&stream)
            {
                let hear = |data: &str| {
                    rpc::parse(data).into_iter().flatten().for_each(|message| self.hear(message));
                    Ok(false)
                };
                let _ = self.endpoint.read_events(stream, hear).await;
                sleep(RECONNECT).await;
            }
        }
    }

    /// One exchange; or two, if the first asks for a token.
    async fn send(&self, method: Method, message: Option<&Value>) -> Result<Response, Fault> {
        let attempt = |token: Option<&str>| {
            let body = message.map(|it| it.to_string().into_bytes()).unwrap_or_default();
            self.endpoint.exchange(method.clone(), self.headers(message, token), body)
        };
        let Some(login) = &self.login else { return attempt(None).await };
        let token = login.token().await;
        let response = attempt(token.as_deref()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let challenge = header(&response, WWW_AUTHENTICATE.as_str());
        let token = login.replace(token, challenge.as_deref()).await.map_err(|fault| {
            self.endpoint.fault(fault.kind, format!("HTTP 401, and OAuth failed: {fault}"))
        })?;
        attempt(Some(&token)).await
    }

    fn headers(&self, message: Option<&Value>, token: Option<&str>) -> HeaderMap {
        let stateless = message.and_then(|message| {
            let schemas = locked(&self.schemas);
            let schema = message["params"]["name"].as_str().and_then(|name| schemas.get(name));
            headers::of_stateless(message, schema)
        });
        let mut headers = stateless.unwrap_or_default();
        put(&mut headers, "accept", "application/json, text/event-stream");
        if message.and_then(rpc::method) != Some("initialize")
            && let Some(session) = &*locked(&self.session)
        {
            put(&mut headers, HEADER_MCP_PROTOCOL_VERSION, &session.version);
            session.id.iter().for_each(|id| put(&mut headers, HEADER_SESSION_ID, id));
        }
        if let Some(token) = token {
            put(&mut headers, "authorization", &format!("Bearer {token}"));
        }
        headers
    }

    fn session_id(&self) -> Option<String> {
        locked(&self.session).as_ref()?.id.clone()
    }

    fn hear(&self, message: Value) {
        let _ = self.heard.send(Heard::Message(message));
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}
