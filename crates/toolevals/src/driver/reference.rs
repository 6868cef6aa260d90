//! Runs a task's `reference` as if an agent had typed it. The last step's output is the reply.

use serde_json::json;
use trialgate_mcp::{Client, Outcome};
use trialgate_records::{Fault, FaultKind};
use trialgate_trace::{Body, ToolEnd};

use super::shell::SHELL;
use super::transcript::Transcript;
use super::{Driven, Job, crashed};
use crate::BudgetLimit;
use crate::stage::{never_ran, of_command};
use crate::suite::Step;

pub(super) async fn drive(job: &Job<'_>) -> Result<Driven, Fault> {
    let mut client = None;
    if let Some(server) = job.stage.server().filter(|_| job.task.reference_calls_tools()) {
        client = Some(Client::connect(&server, Some(job.tap.clone()), job.host()?).await?);
    }
    let transcript = Transcript::new(job.id);
    let steps = async {
        let mut reply = String::new();
        for step in &job.task.reference {
            let (output, fault) = take(step, job, client.as_ref(), &transcript).await?;
            match fault {
                Some(fault) if fault.kind.is_infra() => return Err(fault),
                Some(fault) => {
                    return Ok((String::new(), Some(crashed("reference", &fault, &output))));
                }
                None => reply = output.trim_end().into(),
            }
        }
        Ok((reply, None))
    };
    let driven = match tokio::time::timeout(job.task.budget.wall(), steps).await {
        Ok(ended) => ended.map(|(reply, crash)| Driven { reply, crash, ..transcript.finish() })?,
        Err(_) => Driven { exceeded: Some(BudgetLimit::Wall), ..transcript.finish() },
    };
    if let Some(client) = client {
        client.close().await?;
    }
    Ok(driven)
}

/// A step's output, and why it failed.
async fn take(
    step: &Step,
    job: &Job<'_>,
    client: Option<&Client>,
    transcript: &Transcript,
) -> Result<(String, Option<Fault>), Fault> {
    let filled = job.stage.scope.filled(step).map_err(never_ran)?;
    let (tool, input) = match &filled {
        Step::Shell(line) => (SHELL.into(), json!({ "command": line })),
        Step::Call { tool, arguments } => (job.mcp_name(tool), json!(arguments)),
    };
    let call_id = transcript.add_tool_start(&tool, input.clone());
    let (output, fault) = match (&filled, client) {
        (Step::Call { tool, .. }, Some(client)) => match client.call(tool, input).await {
            Outcome::Lost(fault) => (String::new(), Some(fault)),
            outcome => {
                let text = outcome.text().into_owned();
                let fault = (!outcome.is_ok()).then(|| Fault::new(FaultKind::Crash, &text));
                (text, fault)
            }
        },
        _ => {
            match job.stage.sandbox.shell(input["command"].as_str().unwrap_or("")).run(b"").await {
                Ok(ran) if ran.code == Some(0) => (ran.stdout, None),
                Ok(ran) => (format!("{}{}", ran.stdout, ran.stderr), ran.fault()),
                Err(fault) => (String::new(), Some(fault)),
            }
        }
    };
    let ok = Some(fault.is_none());
    transcript.add(Body::ToolEnd(ToolEnd {
        tool,
        call_id,
        output: output.clone(),
        ok,
        ..ToolEnd::default()
    }));
    let (Step::Shell(name) | Step::Call { tool: name, .. }) = step;
    Ok((output, fault.map(|fault| of_command("reference", name, fault))))
}
