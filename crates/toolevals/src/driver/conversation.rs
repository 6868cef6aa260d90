//! `model:PROVIDER/MODEL`: the built-in loop of model calls and tool calls.

use std::sync::Arc;

use serde_json::{Value, json};
use trialgate_experiments::run::Secrets;
use trialgate_mcp::{Client, Host, Outcome};
use trialgate_providers::{ChatRequest, Message, Tool, ToolCall};
use trialgate_records::{Fault, Result};
use trialgate_trace::{Body, ToolEnd};

use super::model::{Lent, Model, Settings, refused_at_once};
use super::shell::{self, SHELL, Simulator, delivered};
use super::transcript::Transcript;
use super::{Driven, Job, OutputCap, crashed};
use crate::{BudgetLimit, Project};

/// A model that never stops must not run on for as long as it is paid.
const DEFAULT_TURNS: u64 = 50;
const SYSTEM: &str = "Do the user's task with the tools that you have. Nobody can answer \
    questions. When you are done, reply with the result and call no tool.";

#[derive(Clone)]
pub(crate) struct ModelDriver {
    model: Model,
    pub(super) simulator: Option<Model>,
    settings: Settings,
}

enum Tools<'a> {
    Shell,
    Simulated(Simulator<'a>),
    Mcp(&'a Client),
}

struct Conversation<'a> {
    job: &'a Job<'a>,
    model: Model,
    cap: OutputCap,
    tools: Tools<'a>,
    transcript: &'a Transcript,
    request: ChatRequest,
    reply: String,
}

impl ModelDriver {
    pub(super) fn new(
        name: &str,
        shell: Option<&str>,
        project: &Project,
        retries: u32,
    ) -> Result<Self> {
        let table = |name: &str| {
            project.driver_table(&format!("model:{name}")).map(|it| Settings::read(&it)).transpose()
        };
        let settings = table(name)?.unwrap_or_default();
        let simulator = shell.map(|shell| {
            let shell = shell.strip_prefix("model:").unwrap_or(shell);
            let mut beside = Settings::default();
            // With no table of its own, it is taken to be on the driver's server.
            if shell.split('/').next() == name.split('/').next() {
                beside.base_url.clone_from(&settings.base_url);
                beside.api_key_env.clone_from(&settings.api_key_env);
            }
            Model::new(shell, &table(shell)?.unwrap_or(beside), &project.prices, retries)
        });
        let model = Model::new(name, &settings, &project.prices, retries)?;
        Ok(Self { model, simulator: simulator.transpose()?, settings })
    }

    pub(super) fn settings(&self) -> Value {
        json!([self.settings, self.simulator.as_ref().map(|model| &model.spec)])
    }

    pub(super) fn note_secrets(&self, secrets: &mut Secrets) {
        self.simulator.iter().chain([&self.model]).for_each(|model| model.note_secrets(secrets));
    }

    pub(super) async fn drive(&self, job: &Job<'_>) -> Result<Driven, Fault> {
        let transcript = Arc::new(Transcript::new(job.id));
        let Some(server) = job.stage.server() else {
            let date = self.settings.shell_date.as_deref().unwrap_or(shell::DEFAULT_DATE);
            let simulator = self.simulator.as_ref().map(|model| Simulator::new(model, date));
            let tools = simulator.map_or(Tools::Shell, Tools::Simulated);
            return self.converse(job, tools, &transcript).await;
        };
        let lent = Lent(self.model.clone(), transcript.clone());
        let host = Host { sampler: Some(Arc::new(lent)), ..job.host()? };
        let client = Client::connect(&server, Some(job.tap.clone()), host).await?;
        // The server's start is no part of the agent's time.
        let connecting = transcript.elapsed();
        transcript.state().waited += connecting;
        let driven = self.converse(job, Tools::Mcp(&client), &transcript).await?;
        client.close().await.map(|()| driven)
    }

    async fn converse(
        &self,
        job: &Job<'_>,
        tools: Tools<'_>,
        transcript: &Transcript,
    ) -> Result<Driven, Fault> {
        let caches = job.variant.prompt_cache.or(self.settings.prompt_cache).unwrap_or(true);
        let mut talk = Conversation {
            model: self.model.caching(caches)?,
            cap: job.variant.output_cap.unwrap_or(self.settings.output_cap),
            request: self.opening(job, &tools),
            reply: String::new(),
            job,
            tools,
            transcript,
        };
        let deadline = async {
            // Each wait for an outage moves it.
            while let Some(left) = job.task.budget.wall().checked_sub(transcript.elapsed()) {
                tokio::time::sleep(left).await;
            }
            transcript.state().outage.clone().map_or(Ok(Some(BudgetLimit::Wall)), Err)
        };
        let ending = tokio::select! { ending = talk.run() => ending, ending = deadline => ending };
        let (exceeded, crash) = match ending {
            Ok(exceeded) => (exceeded, None),
            Err(fault) if fault.kind.is_infra() => return Err(fault),
            Err(fault) if talk.request.messages.len() == 1 => return Err(refused_at_once(fault)),
            Err(fault) => (None, Some(crashed("model", &fault, ""))),
        };
        Ok(Driven { reply: talk.reply, is_capped: true, exceeded, crash, ..transcript.finish() })
    }

    /// The first request. A model has no folder to read instructions from, so they are put here.
    fn opening(&self, job: &Job<'_>, tools: &Tools<'_>) -> ChatRequest {
        let own = self.settings.system.clone().unwrap_or_else(|| match job.stage.target.cli() {
            Some(cli) => format!("{SYSTEM} The `{}` command is installed.", cli.bin),
            None => SYSTEM.into(),
        });
        let (of_server, offered) = match tools {
            Tools::Mcp(client) => {
                let tool = |tool: trialgate_mcp::Tool| Tool {
                    name: tool.name,
                    description: tool.description,
                    parameters: tool.input_schema,
                };
                (client.instructions(), client.model_tools().into_iter().map(tool).collect())
            }
            _ => (None, vec![shell::tool()]),
        };
        let files = job.variant.bundle.iter().flat_map(|bundle| bundle.texts());
        let of_bundle = files.filter(|(path, _)| path.ends_with(".md") && !path.contains('/'));
        let parts = [&*own].into_iter().chain(of_server).chain(of_bundle.map(|(_, text)| text));
        let system = parts.collect::<Vec<_>>().join("\n\n");
        ChatRequest { tools: offered, ..ChatRequest::new(Some(system), job.instruction.into()) }
    }
}

fn message(text: &str) -> trialgate_trace::Message {
    trialgate_trace::Message { text: text.into() }
}

impl Conversation<'_> {
    /// Goes on until a reply with no tool call, or until a limit.
    async fn run(&mut self) -> Result<Option<BudgetLimit>, Fault> {
        let (budget, transcript) = (self.job.task.budget, self.transcript);
        transcript.add(Body::UserMessage(message(self.job.instruction)));
        for _ in 0..budget.turns.map_or(DEFAULT_TURNS, Into::into) {
            let reply = self.model.ask(&self.request, None, transcript).await?;
            if !reply.text.is_empty() {
                transcript.add(Body::AssistantMessage(message(&reply.text)));
            }
            if reply.tool_calls.is_empty() {
                transcript.add(Body::TurnEnd {});
                self.reply = reply.text;
                return Ok(None);
            }
            if let Some(limit) = self.overspent() {
                return Ok(Some(limit));
            }
            let tool_calls = reply.tool_calls.clone();
            self.request.messages.push(Message::Assistant { text: reply.text, tool_calls });
            for call in reply.tool_calls {
                let result = self.answer(call).await?;
                self.request.messages.push(result);
            }
        }
        Ok(Some(BudgetLimit::Turns))
    }

    fn overspent(&self) -> Option<BudgetLimit> {
        let (budget, state) = (self.job.task.budget, self.transcript.state());
        let tokens = state.usage.map_or(0, |usage| usage.tokens());
        let is_long = budget.tokens.is_some_and(|most| tokens > most.get());
        let is_dear = budget.cost_usd.is_some_and(|most| state.spent_usd > most);
        is_long.then_some(BudgetLimit::Tokens).or(is_dear.then_some(BudgetLimit::Cost))
    }

    async fn answer(&mut self, call: ToolCall) -> Result<Message, Fault> {
        let (job, cap, transcript) = (self.job, self.cap, self.transcript);
        let is_mcp = matches!(self.tools, Tools::Mcp(_));
        let tool = if is_mcp { job.mcp_name(&call.name) } else { call.name.clone() };
        let call_id = transcript.add_tool_start(&tool, call.arguments.clone());
        let started = transcript.elapsed();
        let end = match (&mut self.tools, call.arguments["command"].as_str()) {
            (Tools::Mcp(client), _) => {
                match client.call(&call.name, call.arguments.clone()).await {
                    Outcome::Lost(fault) if fault.kind.is_infra() => return Err(fault),
                    outcome => delivered(outcome.text().into(), outcome.is_ok(), cap),
                }
            }
            _ if call.name != SHELL => {
                delivered(format!("Unknown tool `{}`. Use `{SHELL}`.", call.name), false, cap)
            }
            (_, None) => delivered("Missing required parameter: `command`.".into(), false, cap),
            (Tools::Shell, Some(line)) => shell::run(line, &job.stage.sandbox, cap).await?,
            (Tools::Simulated(simulator), Some(line)) => {
                simulator.run(line, cap, transcript).await?
            }
        };
        // A server's sampling met an outage, so its answer says nothing about the agent.
        if let Some(outage) = transcript.state().outage.clone() {
            return Err(outage);
        }
        let (content, is_error) = (shell::or_nothing(&end.output), end.ok == Some(false));
        let took = transcript.elapsed().saturating_sub(started).as_millis() as u64;
        let end = Body::ToolEnd(ToolEnd { tool, call_id, ..end });
        transcript.add_with(end, |event| event.duration_ms = Some(took));
        Ok(Message::ToolResult { call_id: call.id, content, is_error })
    }
}
