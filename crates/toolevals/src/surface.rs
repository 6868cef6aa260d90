//! How much a variant gives an agent to read.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trialgate_exec::Command;
use trialgate_mcp::{Client, Host, Rewrite, Tap, Tool};
use trialgate_records::{Error, Fault, Reason, Result};

use crate::stage::Stage;
use crate::tap::is_name;
use crate::trial::Trials;
use crate::{Suite, TaskSplit};

const HELP_DEPTH: usize = 3;
const MAX_HELP_PAGES: usize = 200;
const HELP_TIMEOUT: Duration = Duration::from_secs(10);

/// The size of what describes a variant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Surface {
    /// The tool list as it is delivered, or the `--help` pages to depth 3.
    pub surface_bytes: u64,
    /// The descriptions of the tools and their parameters, or the first `--help` page.
    pub description_bytes: u64,
}

impl Trials {
    /// Measures the variant. If it cannot be started, its trials say why.
    ///
    /// # Errors
    ///
    /// If the variant describes or hides a tool that the server lacks.
    pub(crate) async fn measure_surface(&self) -> Result<Option<Surface>> {
        if self.target.cli().is_some() {
            let stage = Stage::set(&self.suite, &self.target, None, false).await;
            let Ok(stage) = stage else { return Ok(None) };
            return Ok(of_help(&stage).await);
        }
        let Some(stage) = self.any_stage().await else { return Ok(None) };
        let (Ok(own), tap) = (listed(&stage, None).await, self.tap(&stage)) else {
            return Ok(None);
        };
        tap.rewrite.check(&own).map_err(|it| it.at(format!("variant `{}`", self.variant.name)))?;
        let is_rewritten = tap.rewrite != Rewrite::default();
        let tools = if is_rewritten { listed(&stage, Some(tap)).await } else { Ok(own) };
        Ok(tools.ok().map(|tools| of_tools(&tools)))
    }

    /// The first setup that works: one broken task must not let a variant go unchecked.
    async fn any_stage(&self) -> Option<Stage> {
        for task in &self.suite.tasks {
            if let Ok(stage) = Stage::set(&self.suite, &self.target, Some(task), false).await {
                return Some(stage);
            }
        }
        None
    }
}

impl Suite {
    /// The tools of an MCP target as `variant` delivers them, on the setup of its first dev task.
    ///
    /// # Errors
    ///
    /// If there is no such variant, or the server cannot be started or reached.
    pub async fn list_tools(&self, variant: &str) -> Result<Vec<Tool>> {
        let variant = self.variant(variant)?;
        let target = self.target.changed_by(&variant, &self.project.root);
        let task = self.tasks.iter().find(|task| task.split == TaskSplit::Dev);
        let tools = async {
            let stage = Stage::set(self, &target, task, false).await?;
            listed(&stage, Some(Tap { rewrite: variant.rewrite(), ..Tap::new(stage.log()) })).await
        };
        tools.await.map_err(|fault| Error::new(Reason::Io, fault).at(format!("`{}`", self.name)))
    }
}

/// A CLI has none.
async fn listed(stage: &Stage, tap: Option<Tap>) -> Result<Vec<Tool>, Fault> {
    let Some(server) = stage.server() else { return Ok(Vec::new()) };
    let host = Host { roots: vec![stage.sandbox.work()], ..Host::default() };
    let client = Client::connect(&server, tap, host).await?;
    let tools = client.tools().to_vec();
    client.close().await.map(|()| tools)
}

fn of_tools(tools: &[Tool]) -> Surface {
    let described = |tool: &Tool| {
        let parameters = tool.input_schema["properties"].as_object().into_iter().flatten();
        let texts = parameters.filter_map(|(_, parameter)| parameter["description"].as_str());
        (tool.description.len() + texts.map(str::len).sum::<usize>()) as u64
    };
    let list: Value = tools.iter().map(|tool| tool.listed.clone()).collect();
    Surface {
        surface_bytes: list.to_string().len() as u64,
        description_bytes: tools.iter().map(described).sum(),
    }
}

async fn of_help(stage: &Stage) -> Option<Surface> {
    let (mut surface, mut seen) = (Surface::default(), HashSet::new());
    let mut due = VecDeque::from([Vec::<String>::new()]);
    for _ in 0..MAX_HELP_PAGES {
        let Some(path) = due.pop_front() else { break };
        let help = stage.tool(&[&path[..], &["--help".into()]].concat());
        let ran = Command { timeout: Some(HELP_TIMEOUT), ..help }.run(b"").await.ok()?;
        let page = ran.stdout + &ran.stderr;
        // Many programs print the same page whatever the subcommand.
        if !seen.insert(page.clone()) {
            continue;
        }
        surface.surface_bytes += page.len() as u64;
        if path.is_empty() {
            surface.description_bytes = page.len() as u64;
        }
        let deeper = subcommands(&page).filter(|_| path.len() + 1 < HELP_DEPTH);
        due.extend(deeper.map(|name| [&path[..], &[name.into()]].concat()));
    }
    Some(surface)
}

/// The first word of each indented line under a heading such as `Commands:`.
fn subcommands(page: &str) -> impl Iterator<Item = &str> {
    let (mut is_listing, mut indent) = (false, None);
    page.lines().filter_map(move |line| {
        let (text, depth) = (line.trim(), line.len() - line.trim_start().len());
        if depth == 0 && !text.is_empty() {
            let heading = text.trim_end_matches(':').to_lowercase();
            (is_listing, indent) = (heading.ends_with("commands"), None);
            return None;
        }
        let name = text.split([' ', '\t', ',']).next()?.trim_end_matches(':');
        // A deeper line carries on a description.
        (is_listing && is_name(name) && name != "help" && depth == *indent.get_or_insert(depth))
            .then_some(name)
    })
}
