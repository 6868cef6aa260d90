//! What the client answers when a server asks for roots, a person's input or a model's reply.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use regex::Regex;
use reqwest::Url;
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, TASKS_EXTENSION_ID};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use trialgate_records::{Fault, named_enum};

use super::text_of_blocks;

/// The most tokens that a server may have a model write for it.
pub const MAX_SAMPLING_TOKENS: u32 = 4096;

/// The client's side of a server's requests.
#[derive(Clone, Default)]
pub struct Host {
    /// The folders that the server may work in, by absolute path.
    pub roots: Vec<PathBuf>,
    /// Answers to questions for a person. The first that matches is given; with none, we decline.
    pub elicitation: Vec<Elicitation>,
    /// The model that the server may borrow. Without one, sampling is not offered.
    pub sampler: Option<Arc<dyn Sampler>>,
}

/// A prepared answer to a server's question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Elicitation {
    /// A regular expression to find in the question. Without one, any question matches.
    #[serde(rename = "match", default, deserialize_with = "checked_pattern")]
    pub pattern: String,
    /// What the person does.
    #[serde(default)]
    pub action: ElicitationAction,
    /// The form's fields, if it is accepted.
    #[serde(default)]
    pub content: Map<String, Value>,
}

named_enum! {
    /// What a person does with a server's question.
    #[derive(Default)]
    pub enum ElicitationAction {
        /// Fills in the form.
        #[default]
        Accept = "accept",
        /// Says no.
        Decline = "decline",
        /// Dismisses it.
        Cancel = "cancel",
    }
}

/// Calls a model for a server.
#[async_trait]
pub trait Sampler: Send + Sync {
    /// Makes one call, with no tools. A fault reaches the server as an error.
    async fn sample(&self, request: Sampling) -> Result<Sampled, Fault>;
}

/// A server's request for a model's reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// The system prompt.
    pub system: Option<String>,
    /// The conversation so far.
    pub messages: Vec<SamplingMessage>,
    /// At most [`MAX_SAMPLING_TOKENS`].
    pub max_tokens: u32,
}

/// One message of a [`Sampling`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SamplingMessage {
    /// Whether it is the user's, rather than the model's.
    pub from_user: bool,
    /// Its text, with a placeholder for an image or a sound.
    pub text: String,
}

/// A model's reply to a [`Sampling`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sampled {
    /// The model's name.
    pub model: String,
    /// What it wrote.
    pub text: String,
}

impl Host {
    pub(super) fn capabilities(&self) -> Value {
        let mut offers = json!({
            "elicitation": { "form": {} },
            "extensions": { TASKS_EXTENSION_ID: {} },
        });
        if !self.roots.is_empty() {
            offers["roots"] = json!({});
        }
        if self.sampler.is_some() {
            offers["sampling"] = json!({});
        }
        offers
    }

    pub(super) async fn answer(&self, request: &Value) -> Result<Value, ErrorData> {
        let params = &request["params"];
        match (request["method"].as_str().unwrap_or_default(), &self.sampler) {
            ("ping", _) => Ok(json!({})),
            ("roots/list", _) => Ok(self.list_roots()),
            ("elicitation/create", _) => {
                Ok(self.elicit(params["message"].as_str().unwrap_or_default()))
            }
            ("sampling/createMessage", Some(sampler)) => sample(sampler.as_ref(), params).await,
            (method, _) => {
                let why = format!("Method not found: {method}");
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None))
            }
        }
    }

    /// Answers each of the `inputRequests` that a stateless server puts in a result.
    pub(super) async fn answer_all(
        &self,
        requests: impl IntoIterator<Item = (String, Value)>,
    ) -> Result<Map<String, Value>, ErrorData> {
        let mut answers = Map::new();
        for (key, request) in requests {
            answers.insert(key, self.answer(&request).await?);
        }
        Ok(answers)
    }

    fn list_roots(&self) -> Value {
        let uris = self.roots.iter().filter_map(|root| Url::from_file_path(root).ok());
        json!({ "roots": uris.map(|uri| json!({ "uri": uri.as_str() })).collect::<Vec<_>>() })
    }

    fn elicit(&self, question: &str) -> Value {
        let fits =
            |it: &&Elicitation| Regex::new(&it.pattern).is_ok_and(|it| it.is_match(question));
        match self.elicitation.iter().find(fits) {
            Some(Elicitation { action: ElicitationAction::Accept, content, .. }) => {
                json!({ "action": ElicitationAction::Accept, "content": content })
            }
            other => json!({ "action": other.map_or(ElicitationAction::Decline, |it| it.action) }),
        }
    }
}

async fn sample(sampler: &dyn Sampler, params: &Value) -> Result<Value, ErrorData> {
    if !params["tools"].is_null() {
        return Err(ErrorData::invalid_params("this client samples without tools", None));
    }
    let message = |it: &Value| SamplingMessage {
        from_user: it["role"] != "assistant",
        text: text_of_blocks(&it["content"]),
    };
    let asked = params["maxTokens"].as_u64().unwrap_or(u64::MAX);
    let request = Sampling {
        system: params["systemPrompt"].as_str().map(str::to_owned),
        messages: params["messages"].as_array().into_iter().flatten().map(message).collect(),
        max_tokens: asked.clamp(1, MAX_SAMPLING_TOKENS.into()) as u32,
    };
    let reply = sampler.sample(request).await;
    let Sampled { model, text } =
        reply.map_err(|it| ErrorData::internal_error(it.message, None))?;
    Ok(json!({ "role": "assistant", "model": model, "content": { "type": "text", "text": text } }))
}

fn checked_pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let pattern = String::deserialize(deserializer)?;
    Regex::new(&pattern).map_err(serde::de::Error::custom)?;
    Ok(pattern)
}
