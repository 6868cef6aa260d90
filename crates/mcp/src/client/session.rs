//! rmcp's handshake and request loop, run over a [`Link`].

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientRequest, ClientResult, CustomRequest, CustomResult,
    DEFAULT_MRTR_MAX_ROUNDS, ErrorCode, Implementation, ProtocolVersion, RequestId,
    ServerJsonRpcMessage, ServerNotification, ServerPeerInfo, ServerRequest, ServerResult,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, PeerRequestOptions,
    RequestContext, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleClient, Service, ServiceError};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use trialgate_records::{Fault, FaultKind};

use super::{Host, Outcome};
use crate::link::Link;
use crate::{Server, Tap, rpc};

pub struct Session {
    pub server: Arc<ServerPeerInfo>,
    service: RunningService<RoleClient, Handler>,
    link: Link,
}

impl Session {
    pub async fn open(server: &Server, tap: Option<&Tap>, host: Host) -> Result<Self, Fault> {
        let probing = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        match Self::shake_hands(server, tap, host.clone(), probing).await {
            // Some older servers die of the probe, or answer it with nonsense.
            Err(fault) if fault.kind == FaultKind::Setup => {
                Self::shake_hands(server, tap, host, ClientLifecycleMode::Initialize).await
            }
            opened => opened,
        }
    }

    async fn shake_hands(
        server: &Server,
        tap: Option<&Tap>,
        host: Host,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Self, Fault> {
        let (to_client, from_server) = unbounded_channel();
        let link = Link::open(server, tap, to_client)?;
        let channel = Channel { to_server: link.to_server.clone(), from_server, is_ready: false };
        let service = serve_client_with_lifecycle(Handler(host), channel, lifecycle).await;
        let service = service.map_err(|error| link.secrets.scrub(handshake_fault(error)))?;
        let server = service.peer().peer_info().expect("a handshake sets the peer's info");
        Ok(Self { server, service, link })
    }

    pub fn host(&self) -> &Host {
        &self.service.service().0
    }

    pub fn scrub(&self, fault: Fault) -> Fault {
        self.link.secrets.scrub(fault)
    }

    /// The result of a request, which is sent again for as long as the server needs input.
    pub async fn ask(&self, method: &str, params: Value) -> Result<Value, ErrorData> {
        let mut sent = params.clone();
        for _ in 0..DEFAULT_MRTR_MAX_ROUNDS {
            let result = self.ask_once(method, sent).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            sent = params.clone();
            let requests = result["inputRequests"].as_object().cloned().unwrap_or_default();
            sent["inputResponses"] = self.host().answer_all(requests).await?.into();
            if let Some(state) = result.get("requestState") {
                sent["requestState"] = state.clone();
            }
        }
        let why = format!("the server still needs input after {DEFAULT_MRTR_MAX_ROUNDS} rounds");
        Err(ErrorData::internal_error(why, None))
    }

    async fn ask_once(&self, method: &str, params: Value) -> Result<Value, ErrorData> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let answer = async {
            let options = PeerRequestOptions::no_options();
            let sent = self.service.peer().send_request_with_option(request, options).await?;
            let mut cancel = CancelOnDrop(&self.link, Some(sent.id.clone()));
            let answer = sent.await_response().await;
            cancel.1 = None;
            answer
        };
        match answer.await {
            Ok(ServerResult::CustomResult(CustomResult(result))) => Ok(result),
            Ok(typed) => Ok(json!(typed)),
            Err(ServiceError::McpError(error)) => Err(error),
            Err(error) => Err(ErrorData::internal_error(error.to_string(), None)),
        }
    }

    pub async fn close(self) -> Result<(), Fault> {
        self.link.close().await
    }
}

/// A JSON-RPC error, however little of one the server sent.
pub fn error_data(error: &Value) -> ErrorData {
    let code = error["code"].as_i64().and_then(|code| code.try_into().ok());
    let message = error["message"].as_str().unwrap_or("the answer has no result and no message");
    let code = code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode);
    ErrorData::new(code, message.to_owned(), error.get("data").cloned())
}

fn handshake_fault(error: ClientInitializeError) -> Fault {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => handshake_fault(*fallback),
        ClientInitializeError::JsonRpcError(error) => Outcome::from(error).into_setup_fault(),
        error => Fault::new(FaultKind::Setup, format!("the MCP handshake failed: {error}")),
    }
}

struct CancelOnDrop<'a>(&'a Link, Option<RequestId>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.1.take() {
            let (method, params) = ("notifications/cancelled", json!({ "requestId": id }));
            let _ = self
                .0
                .to_server
                .send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
        }
    }
}

struct Handler(Host);

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        Ok(ClientResult::CustomResult(CustomResult(self.0.answer(&json!(request)).await?)))
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let offers = serde_json::from_value(self.0.capabilities()).expect("valid capabilities");
        ClientConfig::new(offers, Implementation::new("trialgate", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

/// Hands rmcp the handshake in its own types, and every later result as plain JSON.
struct Channel {
    to_server: UnboundedSender<Value>,
    from_server: UnboundedReceiver<Value>,
    /// Whether a request other than the handshake has been sent.
    is_ready: bool,
}

impl Channel {
    fn decode(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        // Notifications have no id, and matter only to the tap.
        let id: RequestId = serde_json::from_value(message["id"].clone()).ok()?;
        if rpc::method(&message).is_some() {
            return serde_json::from_value(message).ok();
        }
        if message.get("result").is_none() || !message["error"].is_null() {
            return Some(ServerJsonRpcMessage::error(error_data(&message["error"]), Some(id)));
        }
        let result = message["result"].take();
        let typed = (!self.is_ready).then(|| serde_json::from_value(result.clone()).ok()).flatten();
        let result = typed.unwrap_or(ServerResult::CustomResult(CustomResult(result)));
        Some(ServerJsonRpcMessage::response(result, id))
    }
}

impl Transport<RoleClient> for Channel {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        self.is_ready |= matches!(
            &message,
            ClientJsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CustomRequest(_))
        );
        let _ = self.to_server.send(json!(message));
        ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = self.from_server.recv().await?;
            if let Some(message) = self.decode(message) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
