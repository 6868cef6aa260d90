//! One call to a model.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use trialgate_records::{Fault, FaultKind, Result};

use crate::api::{Api, Broken, Completions, Flow, Messages, Responses};
use crate::http::is_event_stream;
use crate::prices::Tariff;
use crate::{ChatRequest, Endpoint, Prices, Provider, ProviderSpec, Reply, Stop};

type Timed = (Reply, Option<Duration>);

/// A model behind one of the three APIs. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    spec: ProviderSpec,
    endpoint: Endpoint,
    key: Option<String>,
    tariff: Option<Tariff>,
}

impl Client {
    /// Checks `spec`, and reads its key and base URL from the environment. It makes no call.
    ///
    /// # Errors
    ///
    /// If a field, the URL or the model's price is invalid, or the key's variable is not set.
    pub fn new(spec: &ProviderSpec, prices: &Prices) -> Result<Self> {
        Self::with_env(spec, prices, |name| std::env::var(name).ok())
    }

    /// As [`Client::new`], with `env` in place of the process's environment.
    pub fn with_env(
        spec: &ProviderSpec,
        prices: &Prices,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        Self::with_headers(spec, prices, env, Vec::new())
    }

    /// As [`Client::with_env`], with `more` headers, which replace the usual ones of their names.
    pub fn with_headers(
        spec: &ProviderSpec,
        prices: &Prices,
        env: impl Fn(&str) -> Option<String>,
        more: Vec<(String, String)>,
    ) -> Result<Self> {
        spec.check()?;
        let (url, key) = (spec.url(&env)?, spec.key(&env)?);
        let headers = match spec.provider {
            Provider::Anthropic => {
                vec![("anthropic-version", Some("2023-06-01".into())), ("x-api-key", key.clone())]
            }
            _ => vec![("authorization", key.as_ref().map(|key| format!("Bearer {key}")))],
        };
        let headers =
            headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let endpoint = Endpoint::new(url.as_str(), headers.chain(more))?.of_model();
        let tariff = prices.tariff(&spec.model);
        tariff.as_ref().map_or(Ok(()), |tariff| tariff.check(&spec.model))?;
        Ok(Self { spec: spec.clone(), endpoint, key, tariff })
    }

    /// The key that is sent, for the caller to redact from whatever it stores.
    pub fn api_key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// Makes one attempt, with no retry and no time limit.
    ///
    /// # Errors
    ///
    /// As [`Endpoint::post`]. A reply that is garbled, ends early or carries an error is a fault
    /// too, and never a short answer.
    pub async fn chat(&self, request: &ChatRequest) -> Result<Reply, Fault> {
        self.chat_timed(request).await.map(|(reply, _)| reply)
    }

    /// As [`Client::chat`], with the wait for the first token if the reply was streamed.
    ///
    /// # Errors
    ///
    /// As [`Client::chat`].
    pub async fn chat_timed(&self, request: &ChatRequest) -> Result<Timed, Fault> {
        self.post(&self.request_body(request)).await
    }

    /// As [`Client::chat`], for a body that is already in the API's own form. The spec's model and
    /// its other settings replace the body's.
    ///
    /// # Errors
    ///
    /// As [`Client::chat`].
    pub async fn resend(&self, body: Map<String, Value>) -> Result<Reply, Fault> {
        self.post(&self.with_settings(body.into())).await.map(|(reply, _)| reply)
    }

    async fn post(&self, request: &Value) -> Result<Timed, Fault> {
        let (mut reply, first_token) = match self.spec.provider {
            Provider::Anthropic => self.call::<Messages>(request).await,
            Provider::OpenAi => self.call::<Completions>(request).await,
            Provider::OpenAiResponses => self.call::<Responses>(request).await,
        }?;
        reply.cost_usd = reply.cost_usd.or_else(|| Some(self.tariff?.cost_usd(&reply.usage?)));
        if reply.stop == Stop::Finished && self.hides_cut_off(&reply) {
            reply.stop = Stop::CutOff;
        }
        Ok((reply, first_token))
    }

    /// The JSON that [`Client::chat`] would send.
    pub fn request_body(&self, request: &ChatRequest) -> Value {
        self.with_settings(match self.spec.provider {
            Provider::Anthropic => Messages::request(&self.spec, request),
            Provider::OpenAi => Completions::request(&self.spec, request),
            Provider::OpenAiResponses => Responses::request(&self.spec, request),
        })
    }

    /// llama.cpp calls every Responses reply complete, so only the count shows that one is not.
    fn hides_cut_off(&self, reply: &Reply) -> bool {
        let counts = reply.usage.zip(self.spec.max_tokens);
        self.spec.provider == Provider::OpenAiResponses
            && counts.is_some_and(|(usage, limit)| usage.output_tokens == u64::from(limit))
    }

    async fn call<A: Api>(&self, request: &Value) -> Result<Timed, Fault> {
        let (started, mut first_token) = (Instant::now(), None);
        let body = serde_json::to_vec(request).expect("a JSON value serializes");
        let response = self.endpoint.send(body).await?;
        // Some servers answer in one piece although asked for a stream.
        if !is_event_stream(&response) {
            let body = self.endpoint.read(response).await?;
            return Ok((A::whole(&body).map_err(|broken| self.explain(broken, &body))?, None));
        }
        let mut partial = A::default();
        let on_event = |data: &str| match partial.event(data) {
            Ok(flow) => {
                // In every API, the events that carry tokens are deltas.
                if first_token.is_none() && data.contains("delta\"") {
                    first_token = Some(started.elapsed());
                }
                Ok(flow == Flow::Done)
            }
            Err(broken) => Err(self.explain(broken, data.as_bytes())),
        };
        self.endpoint.read_events(response, on_event).await?;
        partial.finish().map(|reply| (reply, first_token)).ok_or_else(|| {
            self.endpoint.fault(FaultKind::Network, "the stream ended before the reply did")
        })
    }

    /// `body`, which must be an object, with the spec's model and other settings.
    pub fn with_settings(&self, mut body: Value) -> Value {
        body["model"] = self.spec.model.as_str().into();
        if let Some(temperature) = self.spec.temperature {
            body["temperature"] = temperature.into();
        }
        if self.spec.stream {
            body["stream"] = true.into();
        }
        if let Value::Object(fields) = &mut body {
            merge(fields, &self.spec.params);
        }
        body
    }

    fn explain(&self, broken: Broken, body: &[u8]) -> Fault {
        match broken {
            Broken::Error => self.endpoint.reported(body),
            // The model did not write this, so it must not count against the model.
            Broken::Shape => {
                let what = format!("not a reply of the `{}` API", self.spec.provider);
                self.endpoint.fault(
                    FaultKind::Unavailable,
                    format!("{what}: {}", String::from_utf8_lossy(body)),
                )
            }
        }
    }
}

/// Tables merge, so that `output_config.effort` keeps a schema. A null removes its key.
fn merge(body: &mut Map<String, Value>, params: &Map<String, Value>) {
    for (key, value) in params {
        match (body.get_mut(key), value) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => merge(ours, theirs),
            (_, Value::Null) => drop(body.shift_remove(key)),
            _ => drop(body.insert(key.clone(), value.clone())),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("model", &self.spec.model)
            .field("endpoint", &self.endpoint)
            .finish()
    }
}
