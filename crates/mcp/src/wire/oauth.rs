//! Gets a token from the authorization server that an MCP server names. No person takes part.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    ClientCredentialsConfig,
};
use serde::Deserialize;
use serde_json::json;
use trialgate_providers::Endpoint;
use trialgate_records::{Fault, FaultKind};

use super::{Secrets, locked};
use crate::{Grant, OAuth};

const CLIENT_NAME: &str = "trialgate";
/// Nothing listens here: the code is read from the redirect itself.
const REDIRECT_URI: &str = "http://127.0.0.1/callback";

type Token = Arc<tokio::sync::Mutex<Option<String>>>;

/// A run's trials share a token, because authorization servers limit registrations.
static TOKENS: Mutex<BTreeMap<(Url, OAuth), Token>> = Mutex::new(BTreeMap::new());

pub struct Login {
    resource: Url,
    settings: OAuth,
    secrets: Secrets,
    token: Token,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: String,
}

impl Login {
    pub fn new(resource: &Url, settings: &OAuth, secrets: &Secrets) -> Self {
        let (resource, settings) = (resource.clone(), settings.clone());
        let token =
            locked(&TOKENS).entry((resource.clone(), settings.clone())).or_default().clone();
        Self { resource, settings, secrets: secrets.clone(), token }
    }

    pub async fn token(&self) -> Option<String> {
        self.token.lock().await.clone().inspect(|token| self.secrets.add(token))
    }

    /// A token other than `refused`.
    pub async fn replace(
        &self,
        refused: Option<String>,
        challenge: Option<&str>,
    ) -> Result<String, Fault> {
        let mut shared = self.token.lock().await;
        let token = match shared.take().filter(|token| Some(token) != refused.as_ref()) {
            Some(newer) => newer,
            None => self.authorize(challenge).await.map_err(|fault| self.secrets.scrub(fault))?,
        };
        self.secrets.add(&token);
        Ok(shared.insert(token).clone())
    }

    async fn authorize(&self, challenge: Option<&str>) -> Result<String, Fault> {
        // A company's authorization server is often on its own network.
        let manager = AuthorizationManager::new_allowing_private_addresses(self.resource.clone());
        let mut manager = manager.await.map_err(fault)?;
        let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(fault)?;
        if !found.source.is_discovered() {
            return Err(denied("the server names no authorization server; set `headers`"));
        }
        let registration = found.metadata.registration_endpoint.clone();
        manager.set_metadata(found.metadata);
        let scopes = match &self.settings.scope {
            Some(scope) => scope.split_whitespace().map(str::to_owned).collect(),
            None => manager.select_initial_scopes(&[]).await,
        };
        let manager = match self.settings.grant {
            Grant::AuthorizationCode => self.by_code(manager, scopes).await?,
            Grant::ClientCredentials => self.by_credentials(manager, scopes, registration).await?,
        };
        manager.get_access_token().await.map_err(fault)
    }

    async fn by_code(
        &self,
        manager: AuthorizationManager,
        scopes: Vec<String>,
    ) -> Result<AuthorizationManager, Fault> {
        let mut request = AuthorizationRequest::new(REDIRECT_URI)
            .with_client_name(CLIENT_NAME)
            .with_scopes(scopes);
        request.client_id.clone_from(&self.settings.client_id);
        request.client_secret = self.client_secret()?;
        let session = AuthorizationSession::new(manager, request).await;
        let session = session.map_err(|(_, error)| fault(error))?;
        let page = Endpoint::new(&session.auth_url, []).map_err(denied)?;
        let response = page.exchange(Method::GET, HeaderMap::new(), Vec::new()).await?;
        if response.status().is_client_error() || response.status().is_server_error() {
            return Err(denied(page.refusal(response).await.0));
        }
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        let callback = location.filter(|url| url.starts_with(REDIRECT_URI)).ok_or_else(|| {
            denied(
                "the authorization server wants a person to log in; set `oauth.grant` to \
                `client_credentials`, or put a token in `headers`",
            )
        })?;
        session.handle_callback_url(callback).await.map_err(fault)?;
        Ok(session.auth_manager)
    }

    async fn by_credentials(
        &self,
        mut manager: AuthorizationManager,
        scopes: Vec<String>,
        registration: Option<String>,
    ) -> Result<AuthorizationManager, Fault> {
        let Registered { client_id, client_secret } =
            match (self.settings.client_id.clone(), self.client_secret()?, registration) {
                (Some(client_id), Some(client_secret), _) => {
                    Registered { client_id, client_secret }
                }
                (None, None, Some(url)) => register(&url).await?,
                _ => {
                    return Err(denied("set both `oauth.client_id` and `oauth.client_secret_env`"));
                }
            };
        self.secrets.add(&client_secret);
        let resource = Some(self.resource.to_string());
        let client =
            ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource };
        manager.configure_client_credentials(&client).map_err(fault)?;
        manager.exchange_client_credentials(&client).await.map_err(fault)?;
        Ok(manager)
    }

    fn client_secret(&self) -> Result<Option<String>, Fault> {
        let Some(name) = &self.settings.client_secret_env else { return Ok(None) };
        let secret = std::env::var(name).map_err(|_| {
            denied(format!("{name} is not set, and `oauth.client_secret_env` names it"))
        })?;
        self.secrets.add(&secret);
        Ok(Some(secret))
    }
}

/// rmcp registers only public clients, which have no secret to present.
async fn register(url: &str) -> Result<Registered, Fault> {
    let client = json!({
        "client_name": CLIENT_NAME,
        "grant_types": ["client_credentials"],
        "redirect_uris": [REDIRECT_URI],
        "token_endpoint_auth_method": "client_secret_post",
    });
    let endpoint = Endpoint::new(url, []).map_err(denied)?;
    let body = endpoint.post(client.to_string().into_bytes()).await.map_err(denied)?;
    serde_json::from_slice(&body).map_err(|_| {
        denied("registering gave no secret; set `oauth.client_id` and `oauth.client_secret_env`")
    })
}

fn denied(why: impl std::fmt::Display) -> Fault {
    Fault::new(FaultKind::Auth, why)
}

fn fault(error: AuthError) -> Fault {
    match error {
        AuthError::HttpError(_) | AuthError::DiscoveryRequestFailed { .. } => {
            Fault::new(FaultKind::Network, error)
        }
        _ => denied(error),
    }
}
