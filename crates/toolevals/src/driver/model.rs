//! A model as a driver's table sets it up, and one call to it.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use trialgate_experiments::run::{Document, Secrets};
use trialgate_mcp::{Sampled, Sampler, Sampling, SamplingMessage};
use trialgate_providers::{
    ChatRequest, Client, Message, Prices, Provider, ProviderSpec, Reply, Retrier,
};
use trialgate_records::{Error, Fault, FaultKind, Result};
use trialgate_trace::LlmCall;

use super::OutputCap;
use super::transcript::Transcript;
use crate::stage::never_ran;

/// How the error starts of a trial whose tools the provider would not take.
pub(crate) const SCHEMA_REJECTED: &str = "schema-rejected-by-provider";

/// The table of a `model:` driver.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub system: Option<String>,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub params: Map<String, Value>,
    pub output_cap: OutputCap,
    pub prompt_cache: Option<bool>,
    pub shell_date: Option<String>,
}

impl Settings {
    pub fn read(table: &Document) -> Result<Self> {
        let settings: Self = table.parse()?;
        settings.output_cap.check().map_err(|error| table.blame(&["output_cap"], error))?;
        Ok(settings)
    }
}

#[derive(Clone)]
pub(crate) struct Model {
    pub(super) spec: ProviderSpec,
    client: Client,
    prices: Prices,
    retries: u32,
}

impl Model {
    /// The model that `PROVIDER/MODEL` names.
    pub(super) fn new(
        name: &str,
        settings: &Settings,
        prices: &Prices,
        retries: u32,
    ) -> Result<Self> {
        let form = "write PROVIDER/MODEL, with `anthropic`, `openai` or `openai-responses`";
        let (provider, model) = name.split_once('/').unwrap_or((name, ""));
        let provider = provider.parse().map_err(|cause| Error::usage(cause).help(form))?;
        let Settings { base_url, api_key_env, max_output_tokens, temperature, params, .. } =
            settings.clone();
        let spec = ProviderSpec {
            base_url,
            api_key_env,
            max_tokens: max_output_tokens,
            temperature,
            params,
            stream: true,
            ..ProviderSpec::new(provider, model)
        };
        let client = Client::new(&spec, prices).map_err(|it| it.at(format!("`model:{name}`")))?;
        Ok(Self { spec, client, prices: prices.clone(), retries })
    }

    fn with_spec(&self, spec: ProviderSpec) -> Result<Self, Fault> {
        let client = Client::new(&spec, &self.prices).map_err(never_ran)?;
        Ok(Self { spec, client, ..self.clone() })
    }

    /// The model, asked to cache its prompts. Only Anthropic's API needs asking.
    pub(super) fn caching(&self, is_on: bool) -> Result<Self, Fault> {
        if !is_on || self.spec.provider != Provider::Anthropic {
            return Ok(self.clone());
        }
        let mut spec = self.spec.clone();
        spec.params.entry("cache_control").or_insert(json!({ "type": "ephemeral" }));
        self.with_spec(spec)
    }

    pub(super) fn note_secrets(&self, secrets: &mut Secrets) {
        self.client.api_key().into_iter().for_each(|key| secrets.add(key));
        self.spec.base_url.iter().for_each(|url| secrets.note_query(url));
    }

    /// One call, for a turn of the agent unless it has a `purpose`.
    ///
    /// An outage is retried here once the trial has spent something. Before that, the runner
    /// retries the whole trial, which costs no more.
    pub(super) async fn ask(
        &self,
        request: &ChatRequest,
        purpose: Option<&str>,
        transcript: &Transcript,
    ) -> Result<Reply, Fault> {
        let is_first = purpose.is_none() && request.messages.len() == 1;
        let attempt = || async {
            let answer = self.client.chat_timed(request).await;
            transcript.state().outage =
                answer.as_ref().err().filter(|it| it.kind.is_infra()).cloned();
            answer
        };
        let started = Instant::now();
        let attempted =
            Retrier::new(if is_first { 0 } else { self.retries }, None).run(attempt).await;
        transcript.state().waited += started.elapsed().saturating_sub(attempted.latency);
        let (reply, first_token) = attempted.result?;
        let call = LlmCall {
            stop_reason: Some(reply.stop.to_string()),
            ttft_ms: first_token.map(|wait| wait.as_millis() as u64),
            purpose: purpose.map(Into::into),
            ..LlmCall::default()
        };
        transcript.add_model_call(&self.spec.model, call, &reply, attempted.latency);
        Ok(reply)
    }
}

/// The driver's model, lent to an MCP server.
pub(super) struct Lent(pub Model, pub Arc<Transcript>);

#[async_trait]
impl Sampler for Lent {
    async fn sample(&self, request: Sampling) -> Result<Sampled, Fault> {
        let Self(model, transcript) = self;
        let max_tokens = Some(request.max_tokens.max(1));
        let model = model.with_spec(ProviderSpec { max_tokens, ..model.spec.clone() })?;
        let message = |SamplingMessage { from_user, text }| match from_user {
            true => Message::User(text),
            false => Message::Assistant { text, tool_calls: Vec::new() },
        };
        let messages = request.messages.into_iter().map(message).collect();
        let request = ChatRequest { system: request.system, messages, ..ChatRequest::default() };
        let reply = model.ask(&request, Some("mcp-sampling"), transcript).await?;
        Ok(Sampled { model: model.spec.model, text: reply.text })
    }
}

/// What it means that a provider refused a trial's first request: the trial never ran.
pub(super) fn refused_at_once(fault: Fault) -> Fault {
    let said = fault.message.to_lowercase();
    let is_schema = ["schema", "tools.", "tools[", "grammar"].iter().any(|it| said.contains(it));
    let cause = if is_schema { SCHEMA_REJECTED } else { "the model took no turn" };
    Fault::new(FaultKind::Setup, format!("{cause}: {fault}"))
}
