//! Sends a recorded call again, perhaps changed, and says whether the model acts as it did.

mod action;
mod instructions;
mod rewind;
mod run;
mod sections;
mod splice;
mod step;

use std::path::PathBuf;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};
use trialgate_agents::Bundle;
use trialgate_capture::Sessions;
use trialgate_providers::{Client, Prices, ProviderSpec, Retrier, Stop, Upstream};
use trialgate_records::{Case, Error, Fault, FaultKind, Result, counted};
use trialgate_trace::{Answer, Trace, Usage};

pub(crate) use action::fits;
pub use action::{Action, Likeness};
pub use instructions::{Swap, SwapKind, Swapped};
pub use rewind::Rewound;
pub use run::{Continuation, Continued, RunOptions, Verified};

use crate::proxy::{answer_of, usage_of};
use crate::{Call, Calls, Request};

const AT_A_TIME: usize = 4;
const RETRIES: u32 = 3;

/// What to change in the request.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// A bundle whose files and model replace the request's.
    pub harness: Option<Bundle>,
    /// Files to swap, after the bundle's.
    pub swaps: Vec<Swap>,
    /// Another model.
    pub model: Option<String>,
    /// Another system prompt.
    pub system: Option<String>,
}

/// Where a fork is sent. As for a model task, a `base_url` gets no key that was not named.
#[derive(Clone, Debug, Default)]
pub struct Destination {
    /// The server; else `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`, else the vendor's.
    pub base_url: Option<String>,
    /// The variable that holds the key.
    pub api_key_env: Option<String>,
}

/// A recorded call, ready to be sent again.
#[derive(Clone, Debug)]
pub struct Fork {
    /// The call as it was.
    pub call: Call,
    /// The step that it is behind, if it was named by one.
    pub step: Option<usize>,
    /// What the model did.
    pub recorded: Action,
    /// The request as it will be sent.
    pub request: Request,
    /// What was done to its instruction files.
    pub swapped: Vec<Swapped>,
    pub(crate) changes: Changes,
    spec: ProviderSpec,
    /// The session, and then its subagents.
    traces: Vec<Trace>,
    /// The time and place in the session of the first thing that came of the call.
    cut: (i64, usize),
}

/// One sending of a fork.
#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    /// Whether the model did as it had.
    pub verdict: Likeness,
    /// Its answer, if one came.
    pub reply: Option<Answer>,
    /// Why the verdict is unknown, or the agent's run is.
    pub error: Option<String>,
    /// Its tokens and cost.
    pub usage: Option<Usage>,
    /// How the agent went on from there.
    pub run: Option<Continued>,
}

impl Fork {
    /// The fork at `step` of the session that `reference` names; with no step, at the call it names.
    ///
    /// # Errors
    ///
    /// If there is no such call, it has no whole answer, a file to swap is not in it, or it would go to a
    /// vendor that it did not go to before.
    pub fn new(
        sessions: &Sessions,
        (reference, step): (&str, Option<usize>),
        changes: Changes,
        destination: Destination,
    ) -> Result<Self> {
        let (calls, number, tool_call) = match step {
            Some(step) => {
                let calls = Calls::of(sessions, reference)?;
                let (number, tool_call) = calls.behind_step(step)?;
                (calls, number, tool_call)
            }
            None => Calls::with(sessions, reference).map(|(calls, it)| (calls, it, None))?,
        };
        let call = calls.get(number)?;
        let reply = call.exchange.reply.as_ref().ok_or_else(|| {
            Error::input(format!("{} got no answer to compare with", call.name()))
                .help("fork the call that retried it")
        })?;
        let has_tools = call.request.tools().next().is_some();
        let is_last = tool_call.unwrap_or(0) + 1 >= reply.tool_calls.len();
        if reply.stop == Stop::CutOff && has_tools && is_last {
            let cause =
                format!("{} was cut off before it showed what the model would do", call.name());
            return Err(Error::input(cause).help("fork the call after it"));
        }
        let recorded = Action::of(reply, tool_call, has_tools);
        let cut = calls.cut_at(&call);
        let traces = family(sessions, calls.0)?;

        let mut request = call.request.clone();
        changes.system.iter().for_each(|text| request.set_system(text));
        let swapped = instructions::apply(&mut request, root_of(&traces[0]), &changes)?;
        let bundled = changes.harness.as_ref().and_then(|bundle| bundle.agent.model.clone());
        let model = changes.model.clone().or(bundled).unwrap_or_else(|| request.model().into());
        request.fields.insert("model".into(), model.as_str().into());
        let spec = destination.spec(&call, model)?;
        Ok(Self { call, step, recorded, request, swapped, changes, spec, traces, cut })
    }

    /// What makes the fork differ from the call in ways that were not asked for.
    pub fn caveats(&self) -> Vec<String> {
        let hidden = Value::from(self.request.body()).to_string().matches("[redacted:").count();
        let redacted =
            format!("the model is sent a marker for {}", counted(hidden, "redacted value"));
        let is_chained =
            self.request.fields.get("previous_response_id").is_some_and(Value::is_string);
        let chained = "the history is with the provider, under `previous_response_id`".into();
        [(hidden > 0, redacted), (is_chained, chained)]
            .into_iter()
            .filter(|it| it.0)
            .map(|it| it.1)
            .collect()
    }

    /// A client that can send it. It makes no call.
    ///
    /// # Errors
    ///
    /// If the URL is not valid, or the key's variable is not set.
    pub fn client(&self, prices: &Prices) -> Result<Client> {
        let headers = self.call.exchange.headers.clone().into_iter().collect();
        Client::with_headers(&self.spec, prices, |name| std::env::var(name).ok(), headers).map_err(
            |error| {
                let is_key = error.message.starts_with("no API key");
                if is_key {
                    error.help("export it, or give `--base-url` for a server that needs no key")
                } else {
                    error
                }
            },
        )
    }

    /// Sends it `count` times. The first goes alone, so that the others can read it from the cache.
    pub async fn send(&self, client: &Client, count: usize, limit: Duration) -> Vec<Attempt> {
        let retrier = Retrier::new(RETRIES, None);
        let once = async || {
            let late = || Fault::new(FaultKind::Timeout, format!("timed out after {limit:?}"));
            let sent = tokio::time::timeout(limit, client.resend(self.request.body())).await;
            sent.unwrap_or_else(|_| Err(late()))
        };
        let attempt = async |_| {
            let reply = retrier.run(once).await.result;
            let usage = reply.as_ref().ok().and_then(usage_of);
            self.attempt(reply.map(|it| answer_of(None, it)).map_err(|it| it.message), usage)
        };
        let mut attempts: Vec<_> = stream::iter(0..count.min(1)).then(attempt).collect().await;
        // What stopped the first, after its retries, would stop the rest.
        if attempts.iter().all(|first| first.reply.is_some()) {
            let rest = stream::iter(1..count).map(attempt).buffered(AT_A_TIME);
            attempts.extend(rest.collect::<Vec<_>>().await);
        }
        attempts
    }

    fn attempt(&self, reply: Result<Answer, String>, usage: Option<Usage>) -> Attempt {
        let verdict = reply.as_ref().map_or(Likeness::Unknown, |it| self.recorded.likeness(it));
        let cut_off = || "the reply was cut off before it showed what the model would do".into();
        let error = reply.as_ref().err().cloned().or((verdict == Likeness::Unknown).then(cut_off));
        Attempt { verdict, reply: reply.ok(), error, usage, run: None }
    }

    /// The task, the grader and the case of a suite that fails if the recorded action recurs.
    ///
    /// # Errors
    ///
    /// If no rule could tell that it had.
    pub fn as_case(&self) -> Result<(Value, Value, Case)> {
        let mut task = json!({ "kind": "model", "raw": true });
        if let (Some(task), Value::Object(spec)) = (task.as_object_mut(), json!(self.spec)) {
            task.extend(spec);
        }
        if !self.call.exchange.headers.is_empty() {
            task["headers"] = json!(self.call.exchange.headers);
        }
        let id = self
            .step
            .map_or_else(|| self.call.name(), |step| format!("{}-step-{step}", self.call.session));
        let mut body = self.request.body();
        // These name the user and their machine, and a suite is shared.
        body.retain(|name, _| !["metadata", "client_metadata", "user"].contains(&name.as_str()));
        let case = Case::new(id, body).expecting(self.recorded.rule_against()?);
        Ok((task, json!({ "kind": "next-action" }), case))
    }
}

impl Destination {
    fn spec(self, call: &Call, model: String) -> Result<ProviderSpec> {
        let (api, recorded) = (call.request.api, &call.exchange.upstream);
        let is_named = std::env::var(api.base_variable()).is_ok_and(|url| !url.trim().is_empty());
        // The stored address is never used unasked either: a session may come from anyone.
        if self.base_url.is_none() && !is_named && Upstream::new(|_| None)?.origin(api) != *recorded
        {
            return Err(Error::usage(format!(
                "{} went to {recorded}, not to the vendor",
                call.name()
            ))
            .help(format!("say where to send it, with `--base-url` or {}", api.base_variable())));
        }
        let Self { base_url, api_key_env } = self;
        let base_url = base_url.map(|url| crate::base_url(&url, api));
        Ok(ProviderSpec { base_url, api_key_env, ..ProviderSpec::new(api, model) })
    }
}

fn family(sessions: &Sessions, main: Trace) -> Result<Vec<Trace>> {
    let (mut traces, mut next) = (vec![main], 0);
    while let Some(parent) = traces.get(next).map(|it| it.session.id.clone()) {
        for child in sessions.children(&parent) {
            if traces.iter().all(|it| it.session.id != child.session.id) {
                traces.push(Trace {
                    session: child.session.clone(),
                    events: sessions.events(child)?,
                });
            }
        }
        next += 1;
    }
    Ok(traces)
}

/// The top of the session's repository, else the folder that it began in.
fn root_of(Trace { session, .. }: &Trace) -> Option<PathBuf> {
    let root = session.repo.as_ref().and_then(|repo| repo.root.as_ref());
    root.or(session.cwd.as_ref()).map(Into::into)
}
