//! Drivers: what attempts a task.

mod agent;
mod cap;
mod conversation;
mod model;
mod reference;
mod shell;
mod transcript;

use std::time::Duration;

use serde_json::{Value, json};
use trialgate_agents::Agent;
use trialgate_experiments::run::Secrets;
use trialgate_mcp::{Host, Tap};
use trialgate_records::{Error, Fault, Result, Usage};
use trialgate_trace::{Body, Event};

use crate::stage::{Stage, never_ran};
use crate::suite::Variant;
use crate::{BudgetLimit, Checked, Suite, ToolTask};
pub use cap::{CapMode, OutputCap};
use conversation::ModelDriver;
pub(crate) use model::SCHEMA_REJECTED;

#[derive(Clone)]
pub(crate) enum Driver {
    Model(Box<ModelDriver>),
    Agent(Agent),
    /// The task's own solution.
    Reference,
    /// Does nothing, to show that a task is not done before it starts.
    Idle,
}

/// What a driver is asked to do, and where.
pub(crate) struct Job<'a> {
    /// The trial's id.
    pub id: &'a str,
    pub instruction: &'a str,
    pub task: &'a ToolTask,
    pub suite: &'a Suite,
    pub variant: &'a Variant,
    pub stage: &'a Stage,
    /// For an MCP target.
    pub tap: Tap,
}

/// What a driver did.
#[derive(Default)]
pub(crate) struct Driven {
    pub reply: String,
    pub events: Vec<Event>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    pub is_cost_reported: bool,
    /// Whether we know how its tools' outputs were cut.
    pub is_capped: bool,
    pub wall: Duration,
    /// The limit that stopped it.
    pub exceeded: Option<BudgetLimit>,
    pub crash: Option<Checked>,
}

impl Driven {
    /// The agent's own model calls: not a subagent's, a server's or a shell model's.
    pub fn turns(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| {
            let is_main =
                event.session_id == self.events[0].session_id && event.subagent_id.is_none();
            is_main && matches!(&event.body, Body::LlmCall(call) if call.purpose.is_none())
        })
    }
}

impl Job<'_> {
    /// What the task gives an MCP server that asks.
    fn host(&self) -> Result<Host, Fault> {
        let (setting, work) = (self.stage.scope.filled(&self.task.mcp), self.stage.sandbox.work());
        let setting = setting.map_err(never_ran)?;
        let roots = setting.roots.map(|roots| roots.iter().map(|root| work.join(root)).collect());
        let roots = roots.unwrap_or_else(|| vec![work]);
        Ok(Host { roots, elicitation: setting.elicitation, sampler: None })
    }

    /// The name that agents give a tool of the target.
    fn mcp_name(&self, tool: &str) -> String {
        format!("mcp__{}__{tool}", self.suite.name)
    }
}

impl Driver {
    /// The driver that `--driver KEY` names.
    pub fn named(
        key: &str,
        shell_model: Option<&str>,
        suite: &Suite,
        retries: u32,
    ) -> Result<Self> {
        suite.project.check_driver_names()?;
        match (key.split_once(':'), shell_model) {
            (Some(("model", name)), _) if shell_model.is_none() || suite.target.cli().is_some() => {
                let driver = ModelDriver::new(name, shell_model, &suite.project, retries)?;
                Ok(Self::Model(driver.into()))
            }
            (Some(("agent", name)), None) => agent::named(name, &suite.project).map(Self::Agent),
            (Some(("model" | "agent", _)), Some(_)) => {
                Err(Error::usage("`--shell-model` needs a model driver and a CLI target")
                    .help("drop it"))
            }
            _ => Err(Error::usage(format!("`{key}` is not a driver"))
                .help("write `model:PROVIDER/MODEL`, or `agent:NAME[:MODEL]`")),
        }
    }

    /// Whatever decides how it behaves.
    pub fn settings(&self) -> Value {
        match self {
            Self::Model(model) => model.settings(),
            Self::Agent(agent) => json!(agent),
            Self::Reference | Self::Idle => Value::Null,
        }
    }

    pub fn note_secrets(&self, secrets: &mut Secrets) {
        match self {
            Self::Model(model) => model.note_secrets(secrets),
            Self::Agent(agent) => agent::note_secrets(agent, secrets),
            Self::Reference | Self::Idle => {}
        }
    }

    pub fn simulates_shell(&self) -> bool {
        matches!(self, Self::Model(model) if model.simulator.is_some())
    }

    /// Whether it runs, on this machine, commands that a model wrote.
    pub fn executes(&self, suite: &Suite) -> bool {
        match self {
            Self::Model(_) => suite.target.cli().is_some() && !self.simulates_shell(),
            Self::Agent(_) => true,
            Self::Reference | Self::Idle => false,
        }
    }

    /// Attempts the task. A fault is a trial that never ran, or that an outage ended.
    pub async fn drive(&self, job: &Job<'_>) -> Result<Driven, Fault> {
        match self {
            Self::Model(model) => model.drive(job).await,
            Self::Agent(agent) => agent::drive(agent, job).await,
            Self::Reference => reference::drive(job).await,
            Self::Idle => Ok(Driven::default()),
        }
    }
}

fn crashed(name: &str, fault: &Fault, output: &str) -> Checked {
    Checked::new(name, Ok(trialgate_records::Grade::fail(&fault.message)), output)
}
