//! Which model to call, where, and with which key.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trialgate_records::{Error, Result, named_enum};

use crate::http::parse_url;

named_enum! {
    /// The API that a server speaks.
    pub enum Provider {
        /// Anthropic's Messages API.
        Anthropic = "anthropic",
        /// OpenAI's chat completions API, which most other servers copy.
        OpenAi = "openai",
        /// OpenAI's Responses API.
        OpenAiResponses = "openai-responses",
    }
}

/// The provider fields of a model task or a judge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderSpec {
    /// The API to speak; Anthropic's unless given.
    #[serde(default = "default_provider")]
    pub provider: Provider,
    /// The model's name, as the server knows it.
    pub model: String,
    /// The server; else `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`, else the vendor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The variable that holds the key. With `base_url`, no other key is ever sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// The longest reply. Anthropic's API requires a limit, so there it defaults to 4,096.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
    /// Sent only if given, as many models refuse it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// Merged into the request body.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub params: Map<String, Value>,
    /// Whether to ask for a stream, which keeps a long call's connection from going idle.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
}

impl Provider {
    /// The API whose calls are posted to `path`, with or without its `/v1`.
    pub fn of_path(path: &str) -> Option<Self> {
        match path.trim_start_matches("/v1").trim_end_matches('/') {
            "/messages" => Some(Self::Anthropic),
            "/chat/completions" => Some(Self::OpenAi),
            "/responses" => Some(Self::OpenAiResponses),
            _ => None,
        }
    }

    /// The variable from which the vendor's SDK takes its base URL.
    pub fn base_variable(self) -> &'static str {
        if self == Self::Anthropic { "ANTHROPIC_BASE_URL" } else { "OPENAI_BASE_URL" }
    }

    /// The base URL in that variable, or else the vendor's.
    pub(crate) fn base_url(self, env: Env) -> Result<Url> {
        let vendor = if self == Self::Anthropic {
            "https://api.anthropic.com"
        } else {
            "https://api.openai.com/v1"
        };
        let base = non_empty(env, self.base_variable());
        parse_url(base.as_deref().unwrap_or(vendor)).map_err(|error| error.at(self.base_variable()))
    }
}

fn default_provider() -> Provider {
    Provider::Anthropic
}

/// Looks up an environment variable.
pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

impl ProviderSpec {
    /// The keys of this table, for a spec that flattens it and checks for unknown ones.
    pub const FIELDS: &[&str] = &[
        "provider",
        "model",
        "base_url",
        "api_key_env",
        "max_tokens",
        "temperature",
        "params",
        "stream",
    ];

    /// A spec with every other field at its default.
    pub fn new(provider: Provider, model: impl Into<String>) -> Self {
        Self {
            provider,
            model: model.into(),
            base_url: None,
            api_key_env: None,
            max_tokens: None,
            temperature: None,
            params: Map::new(),
            stream: false,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.model.trim().is_empty() {
            return Err(Error::spec("`model` is empty").help("name the model to call"));
        }
        if self.max_tokens == Some(0) {
            return Err(Error::spec("`max_tokens` is 0").help("give 1 or more, or leave it out"));
        }
        if let Some(bad) = self.temperature.filter(|it| !(it.is_finite() && *it >= 0.0)) {
            return Err(Error::spec(format!("`temperature` is {bad}"))
                .help("give 0 or more, or leave it out"));
        }
        match ["model", "stream", "messages", "input"]
            .iter()
            .find(|key| self.params.contains_key(**key))
        {
            Some(key) => Err(Error::spec(format!("`params` cannot set `{key}`"))
                .help("set `model`, `stream` and the prompt beside `params`, not in it")),
            None => Ok(()),
        }
    }

    /// Joins base and path as the vendor's SDK does, so that one variable serves both.
    pub(crate) fn url(&self, env: Env) -> Result<Url> {
        let own = self
            .base_url
            .as_deref()
            .map(|base| parse_url(base).map_err(|error| error.at("`base_url`")));
        let mut url = own.unwrap_or_else(|| self.provider.base_url(env))?;
        let base = url.path().trim_end_matches('/');
        let path = match self.provider {
            Provider::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
            Provider::OpenAi => format!("{base}/chat/completions"),
            Provider::OpenAiResponses => format!("{base}/responses"),
        };
        url.set_path(&path);
        Ok(url)
    }

    pub(crate) fn key(&self, env: Env) -> Result<Option<String>> {
        let variable = match (&self.api_key_env, &self.base_url, self.provider) {
            (Some(named), ..) => named,
            // A spec may come from anyone, so its server never gets the vendor's key unasked.
            (None, Some(_), _) => return Ok(None),
            (None, None, Provider::Anthropic) => "ANTHROPIC_API_KEY",
            (None, None, _) => "OPENAI_API_KEY",
        };
        if let Some(key) = non_empty(env, variable) {
            return Ok(Some(key));
        }
        // What is not a name may be the key itself, and must not be repeated.
        let is_name = variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name
            || variable.is_empty()
            || (variable.len() > 24 && variable.to_uppercase() != variable)
        {
            return Err(Error::spec("`api_key_env` names no environment variable")
                .help("give the name of the variable that holds the key, not the key"));
        }
        Err(Error::spec(format!("no API key for `{}`: {variable} is not set", self.model)).help(format!(
            "export {variable}; for a server that needs no key, set `base_url` and no `api_key_env`"
        )))
    }
}

fn non_empty(env: Env, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
