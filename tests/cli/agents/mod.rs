//! Sandboxes, agent drivers and bundles, through the library.

mod bundles;
mod drivers;
mod model;
mod real;
mod sandbox;

use std::time::Duration;

use trialgate::agents::{Agent, AgentRun, Assignment, Budget, Sandbox};
use trialgate::records::Fault;

/// Runs `agent` on a fixed instruction, for a minute at most.
fn run(agent: &Agent, sandbox: &Sandbox, budget: Budget) -> Result<AgentRun, Fault> {
    let budget = Budget { wall: budget.wall.or(Some(Duration::from_secs(60))), ..budget };
    let work = Assignment { budget, ..Assignment::new("Do the thing.", "trial-7") };
    tokio::runtime::Runtime::new().unwrap().block_on(agent.run(sandbox, work))
}
