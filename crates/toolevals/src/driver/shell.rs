//! The model driver's `shell` tool: a real shell in the sandbox, or a model that pretends to be one.

use std::time::Duration;

use serde_json::json;
use trialgate_agents::Sandbox;
use trialgate_exec::Command;
use trialgate_providers::{ChatRequest, Message, Tool};
use trialgate_records::{Fault, FaultKind};
use trialgate_trace::ToolEnd;

use super::OutputCap;
use super::model::Model;
use super::transcript::Transcript;

pub(super) const SHELL: &str = "shell";
pub(super) const DEFAULT_DATE: &str = "2026-01-15T09:30:00Z";
/// One command that hangs should cost a turn, and not the trial.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const REMEMBERED_COMMANDS: usize = 20;

pub(super) fn tool() -> Tool {
    let command = json!({ "type": "string", "description": "The command line to run." });
    Tool {
        name: SHELL.into(),
        description:
            "Runs a command in a new shell, in the working folder, and returns its output.".into(),
        parameters: json!({ "type": "object", "properties": { "command": command }, "required": ["command"] }),
    }
}

/// A tool's answer, as the model gets it.
pub(super) fn delivered(output: String, ok: bool, cap: OutputCap) -> ToolEnd {
    let end = ToolEnd { ok: Some(ok), ..ToolEnd::default() };
    match cap.apply(&output) {
        None => ToolEnd { output, ..end },
        Some((kept, cut)) => ToolEnd {
            output_bytes: Some(output.len() as u64),
            delivered_bytes: Some(kept.len() as u64),
            cut: Some(cut.into()),
            output: kept,
            ..end
        },
    }
}

/// Runs `line`. Its streams are capped apart, so that a warning does not make JSON into text.
pub(super) async fn run(line: &str, sandbox: &Sandbox, cap: OutputCap) -> Result<ToolEnd, Fault> {
    let ran =
        match (Command { timeout: Some(COMMAND_TIMEOUT), ..sandbox.shell(line) }).run(b"").await {
            Ok(ran) => ran,
            Err(fault) if fault.kind == FaultKind::Setup && sandbox.work().is_dir() => {
                return Err(fault);
            }
            Err(fault) => return Ok(delivered(fault.message, false, cap)),
        };
    let (ok, whole) = (ran.code == Some(0), ran.stdout.len() + ran.stderr.len());
    let for_stderr = cap.max_bytes.saturating_sub(ran.stdout.len()).max(cap.max_bytes / 4);
    let stderr = delivered(ran.stderr, ok, OutputCap { max_bytes: for_stderr, ..cap });
    let max_bytes = cap.max_bytes.saturating_sub(stderr.output.len());
    let mut end = delivered(ran.stdout, ok, OutputCap { max_bytes, ..cap });
    end.cut = end.cut.or(stderr.cut);
    if end.cut.is_some() {
        end.output_bytes = Some(whole as u64);
        end.delivered_bytes = Some((end.output.len() + stderr.output.len()) as u64);
    }
    let code = ran.code.unwrap_or(128 + ran.signal.unwrap_or(0));
    let status = if ok { String::new() } else { format!("[exit code {code}]") };
    for part in [stderr.output, status].into_iter().filter(|part| !part.is_empty()) {
        let is_mid_line = !end.output.is_empty() && !end.output.ends_with('\n');
        end.output.extend([if is_mid_line { "\n" } else { "" }, &part]);
    }
    Ok(ToolEnd { exit_code: Some(code), ..end })
}

/// A model that invents what commands print.
pub(super) struct Simulator<'a> {
    model: &'a Model,
    request: ChatRequest,
}

impl<'a> Simulator<'a> {
    pub fn new(model: &'a Model, date: &str) -> Self {
        let system = format!(
            "You are a Linux host, and the time is {date}. Each message is a shell command. Reply \
             with only what it would print, with no comment and no code fence. Keep to what \
             earlier commands showed."
        );
        Self { model, request: ChatRequest { system: Some(system), ..ChatRequest::default() } }
    }

    pub async fn run(
        &mut self,
        line: &str,
        cap: OutputCap,
        transcript: &Transcript,
    ) -> Result<ToolEnd, Fault> {
        let history = &mut self.request.messages;
        history.drain(..history.len().saturating_sub(2 * REMEMBERED_COMMANDS));
        history.push(Message::User(line.into()));
        let reply = self.model.ask(&self.request, Some("shell-simulator"), transcript).await;
        // Whatever the simulator's trouble is, it is not the agent's failure.
        let reply = reply.map_err(|fault| {
            let kind = if fault.kind.is_infra() { fault.kind } else { FaultKind::Setup };
            Fault::new(kind, format!("the shell model failed: {fault}"))
        })?;
        let end = delivered(reply.text, true, cap);
        let text = or_nothing(&end.output);
        self.request.messages.push(Message::Assistant { text, tool_calls: Vec::new() });
        Ok(end)
    }
}

/// Some APIs refuse an empty message.
pub(super) fn or_nothing(output: &str) -> String {
    if output.trim().is_empty() { "(no output)" } else { output }.into()
}
