//! A task that is one chat call to a model.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use trialgate_providers::{ChatRequest, Client, Played, ProviderSpec, ToolCall};
use trialgate_records::{Case, Error, Fault, Result};

use super::template::Template;
use super::{Answer, Built, Call, Setting, Task, envelope};
use crate::run::Document;
use crate::run::secrets::Secrets;

const KEYS: [&str; 5] = ["system", "prompt", "raw", "headers", "timeout_ms"];

struct ModelTask {
    client: Client,
    system: Option<Template>,
    prompt: Template,
    /// Whether each input is a whole request body.
    is_raw: bool,
    timeout: Option<Duration>,
}

pub(super) fn build(mut document: Document, setting: Setting<'_>) -> Result<Built> {
    document.allow_keys(&[ProviderSpec::FIELDS, &KEYS].concat())?;
    let is_raw = document.take("raw").map(|raw| raw.parse()).transpose()?.unwrap_or(false);
    let unused =
        ["system", "prompt", "max_tokens"].into_iter().find(|key| document.get(key).is_some());
    if let Some(key) = unused.filter(|_| is_raw) {
        let error = Error::spec(format!("`{key}` has no effect with `raw`"));
        return Err(document.blame(&[key], error.help("set it in each case's request")));
    }
    if is_raw && setting.is_sequential {
        return Err(document
            .error("`--seq` has no place for feedback in a `raw` request")
            .help("use `prompt`"));
    }
    let mut secrets = Secrets::default();
    let headers: Option<BTreeMap<_, _>> =
        document.get("headers").map(|it| it.parse()).transpose()?;
    let headers =
        super::expanded(&headers.unwrap_or_default(), "headers", &document, &mut secrets)?;
    document.take("headers");
    let mut template =
        |key| {
            let text = document.take(key)?;
            Some(text.parse::<String>().and_then(|source| {
                Template::new(&source).map_err(|error| text.blame(&[key], error))
            }))
        };
    let (system, prompt) =
        (template("system").transpose()?, template("prompt").unwrap_or(Ok(Template::Input))?);
    let timeout = super::timeout(document.take("timeout_ms").map(|ms| ms.parse()).transpose()?);
    let provider: ProviderSpec = document.parse()?;
    let variable = |name: &str| setting.llm.upstream_of(name).or_else(|| std::env::var(name).ok());
    let client = Client::with_headers(&provider, setting.prices, variable, headers)
        .map_err(|error| document.blame(&["model"], error))?;
    provider.base_url.iter().for_each(|url| secrets.note_query(url));
    client.api_key().into_iter().for_each(|key| secrets.add(key));
    let is_fixed = [Some(&prompt), system.as_ref()]
        .into_iter()
        .flatten()
        .all(|text| matches!(text, Template::Literal(_)));
    let note =
        is_fixed.then(|| "the prompt has no `{{input}}`, so every case gets the same one".into());
    Ok(Built { note, ..Built::new(ModelTask { client, system, prompt, is_raw, timeout }, secrets) })
}

impl ModelTask {
    /// The body to send.
    fn request(&self, call: Call<'_>) -> Result<Value, Fault> {
        if self.is_raw {
            return Ok(call.input.clone());
        }
        let system = self.system.as_ref().map(|system| system.render(call)).transpose()?;
        let history = call.revision.map(|revision| revision.postscript()).unwrap_or_default();
        Ok(self
            .client
            .request_body(&ChatRequest::new(system, self.prompt.render(call)? + &history)))
    }

    async fn ask(&self, request: &Value) -> Result<Answer, Fault> {
        let reply = self.client.resend(request.as_object().cloned().unwrap_or_default()).await?;
        // As a chat message, which trace graders read.
        let call = |call: &ToolCall| json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": call.arguments.to_string() } });
        let calls: Vec<_> = reply.tool_calls.iter().map(call).collect();
        let trace = (!calls.is_empty())
            .then(|| json!([{ "role": "assistant", "content": reply.text, "tool_calls": calls }]));
        let output = match reply.text.trim().is_empty() && !reply.tool_calls.is_empty() {
            true => serde_json::to_string(&reply.tool_calls).unwrap_or_default(),
            false => reply.text,
        };
        Ok(Answer {
            output,
            trace,
            usage: reply.usage,
            cost_usd: reply.cost_usd,
            ..Answer::default()
        })
    }
}

#[async_trait]
impl Task for ModelTask {
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        let request = self.request(call)?;
        let Some(tape) = call.taping.map(|taping| taping.tape) else {
            return self.ask(&request).await;
        };
        let mut body = self.client.with_settings(request.clone());
        // Only the answer is kept, so it does not matter how that arrived.
        body["stream"] = false.into();
        match tape.play("model task", body) {
            Played::Hit(recording) => {
                Ok(Answer { cost_usd: Some(0.0), ..envelope::answer(recording.body)? })
            }
            Played::Live(number) => {
                let answer =
                    self.ask(&request).await.inspect_err(|fault| tape.fail(fault.clone()))?;
                let kept = json!({ "output": answer.output, "trace": answer.trace }).to_string();
                tape.write(number, "application/json", kept.as_bytes(), |_| true);
                Ok(answer)
            }
        }
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn check(&self, cases: &mut dyn Iterator<Item = Case>) -> Result<()> {
        if self.is_raw {
            let mut cases = cases;
            let Some(case) = Iterator::find(&mut cases, |case| !case.input.is_object()) else {
                return Ok(());
            };
            return Err(Error::input(format!("the input of case `{}` is no request", case.id))
                .help("with `raw`, give each case a JSON object in the API's own form"));
        }
        Template::check(self.system.iter().chain([&self.prompt]), cases)
    }
}
