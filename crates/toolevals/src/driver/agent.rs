//! `agent:NAME[:MODEL]`: a coding agent's own program, headless.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Deserialize;
use trialgate_agents::{Agent, Assignment, Budget, Ending, Limit, McpServer};
use trialgate_experiments::run::{Secrets, expand_variables};
use trialgate_mcp::Proxy;
use trialgate_records::{Fault, Result, quoted};

use super::{Driven, Job, crashed};
use crate::stage::never_ran;
use crate::suite::anchored;
use crate::{BudgetLimit, Project};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    command: Option<CommandLine>,
    flags: Vec<String>,
    env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a shell line, or a list of a program and its arguments")]
enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

pub(super) fn named(key: &str, project: &Project) -> Result<Agent> {
    let (name, model) =
        key.split_once(':').map_or((key, None), |(name, model)| (name, Some(model)));
    let table = [key, name].iter().find_map(|key| project.driver_table(&format!("agent:{key}")));
    let Settings { command, flags, env } =
        table.map(|it| it.parse()).transpose()?.unwrap_or_default();
    let line = command.map(|command| match command {
        CommandLine::Shell(line) => line,
        CommandLine::Words(words) => {
            let words = anchored(words, &project.root);
            words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
        }
    });
    let agent = Agent::named(name, line.as_deref())?;
    let agent = Agent { model: model.map(Into::into), flags, env, ..agent };
    agent.check().map(|()| agent)
}

pub(super) fn note_secrets(agent: &Agent, secrets: &mut Secrets) {
    for (name, value) in &agent.env {
        secrets.note(name, &expand_variables(value).unwrap_or_default());
    }
}

pub(super) async fn drive(agent: &Agent, job: &Job<'_>) -> Result<Driven, Fault> {
    let (mut agent, mut proxy) = (agent.clone(), None);
    for text in agent.command.iter_mut().chain(&mut agent.flags) {
        *text = job.stage.scope.text(text).map_err(never_ran)?;
    }
    if let Some(server) = job.stage.server() {
        let mut argv = proxy.insert(Proxy::start(server, job.tap.clone()).await?).command();
        let program = argv.remove(0);
        agent.mcp_servers.insert(job.suite.name.clone(), McpServer::stdio(&program, argv));
    }
    let own = job.task.budget;
    let turns = own.turns.map(Into::into);
    let assignment = Assignment {
        budget: Budget { turns, cost_usd: own.cost_usd, wall: Some(own.wall()) },
        prices: Some(&job.suite.project.prices),
        ..Assignment::new(job.instruction, job.id)
    };
    let started = Instant::now();
    let (run, wall) = (agent.run(&job.stage.sandbox, assignment).await, started.elapsed());
    if let Some(proxy) = proxy {
        proxy.close().await?;
    }
    let run = run?;
    let estimates = run.traces.iter().map(|trace| trace.session.stats.usage);
    let estimate: Option<f64> = estimates.map(|it| it.cost_usd.filter(|_| it.cost_estimated)).sum();
    let (exceeded, crash) = match &run.ending {
        Ending::Finished => (None, None),
        Ending::Exceeded(Limit::Turns) => (Some(BudgetLimit::Turns), None),
        Ending::Exceeded(Limit::Cost) => (Some(BudgetLimit::Cost), None),
        Ending::Exceeded(Limit::Wall) => (Some(BudgetLimit::Wall), None),
        Ending::Crashed(fault) => (None, Some(crashed("agent", fault, &run.reply))),
    };
    Ok(Driven {
        events: run.events(),
        is_cost_reported: estimate != run.cost_usd,
        reply: run.reply,
        usage: run.usage,
        cost_usd: run.cost_usd,
        is_capped: false,
        wall,
        exceeded,
        crash,
    })
}
