//! The events in one of Claude Code's records.

use foldhash::HashSet;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::builder::Builder;
use super::claude_records::{Block, FileDiff, Line, Message, ShellResult, Tokens};
use super::edits;
use super::json::{self, TextOr};
use crate::{Body, Compact, FileChange, FileOp, ModelError, Notification, ToolEnd, Usage};

fn blocks(content: TextOr<Block>) -> Vec<Block> {
    match content {
        TextOr::Text(text) => vec![Block { text, ..Block::default() }],
        TextOr::Parts(blocks) => blocks,
        TextOr::Neither => Vec::new(),
    }
}

/// A message that the program wrote in the model's place, such as an error that it gave up on.
pub fn synthetic(thread: &mut Builder, key: &str, message: Message, line: &Line) {
    let text: String = blocks(message.content).into_iter().map(|block| block.text).collect();
    if message.stop_reason.as_deref() == Some("refusal") {
        let call = thread.events.iter_mut().rev().find_map(|event| match &mut event.body {
            Body::LlmCall(call) => Some(call),
            _ => None,
        });
        if let Some(call) = call {
            call.stop_reason = message.stop_reason;
            return;
        }
    }
    if line.is_api_error_message == Some(true) || text.starts_with("API Error") {
        let error = ModelError::saying(text);
        thread.push(
            key,
            Body::Error(ModelError { status: line.api_error_status.or(error.status), ..error }),
        );
    }
}

pub fn assistant(thread: &mut Builder, key: &str, message: Message) {
    let event = thread.llm_call(message.id.as_deref());
    event.model = message.model.as_deref().map(Into::into);
    event.usage = message.usage.map(Into::into).or(event.usage);
    if let (Body::LlmCall(call), Some(reason)) = (&mut event.body, message.stop_reason) {
        call.stop_reason = Some(reason);
    }
    for (nth, block) in blocks(message.content).into_iter().enumerate() {
        match &*block.kind {
            "tool_use" if thread.call(&block.id).is_some() => {}
            "tool_use" => thread.tool_start(&block.id, &block.name, block.input),
            _ => thread.reply(if nth == 0 { key } else { "" }, block.text),
        }
    }
}

pub fn user(thread: &mut Builder, key: &str, message: Message, line: &Line) {
    let mut texts = Vec::new();
    for block in blocks(message.content) {
        if &*block.kind == "tool_result" {
            tool_result(thread, block, line.tool_use_result);
        } else if !is_injected(&block.text) {
            texts.push(block.text);
        }
    }
    let Some(text) = texts.into_iter().reduce(|all, next| all + "\n" + &next) else { return };
    let note = if let Some(rest) = text.strip_prefix("Base directory for this skill: ") {
        Notification::Skill { path: rest.lines().next().unwrap_or_default().into() }
    } else if line.is_meta == Some(true) || line.is_compact_summary == Some(true) {
        return;
    } else if text.starts_with("[Request interrupted by user") {
        Notification::Interrupt
    } else if text.starts_with("<bash-input>") {
        Notification::Command { text: format!("!{}", tagged(&text, "bash-input")) }
    } else if let Some(command) = command(&text) {
        // A command that expands to a prompt has its message first; a built-in one, its name.
        if text.starts_with("<command-message>") {
            return thread.prompt(key, command);
        }
        Notification::Command { text: command }
    } else {
        return thread.prompt(key, text);
    };
    thread.push(key, Body::Notification(note));
}

/// Whether the program, not the user, put this text in a user's message.
fn is_injected(text: &str) -> bool {
    let tags =
        ["<local-command-", "<bash-std", "<ide_", "<system-reminder>", "<task-notification>"];
    text.is_empty() || tags.iter().any(|tag| text.starts_with(tag))
}

/// A slash command, with its arguments.
fn command(text: &str) -> Option<String> {
    let name = || tagged(text, "command-name").trim_start_matches('/');
    text.starts_with("<command-")
        .then(|| format!("/{} {}", name(), tagged(text, "command-args")).trim_end().into())
}

fn tagged<'a>(text: &'a str, tag: &str) -> &'a str {
    let inside = text
        .split_once(&format!("<{tag}>"))
        .and_then(|(_, rest)| rest.split_once(&format!("</{tag}>")));
    inside.map_or("", |(inside, _)| inside.trim())
}

fn tool_result(thread: &mut Builder, block: Block, details: Option<&RawValue>) {
    let (output, failed) = (block.content.into_text(), block.is_error == Some(true));
    let stops = ["The user doesn't want to", "[Request interrupted", "Interrupted by user"];
    let code = output.strip_prefix("Exit code ").and_then(|it| it.lines().next()?.parse().ok());
    let tool = thread.call(&block.tool_use_id).map(|call| call.tool.as_str());
    let changes = match (tool, details) {
        (Some("Write"), Some(details)) => json::parse(details.get())
            .filter(|it: &FileDiff| !it.hunks.is_empty())
            .iter()
            .map(change)
            .collect(),
        (Some("Bash"), Some(details)) if details.get().contains("bashEditDiff") => {
            shell_changes(details.get())
        }
        _ => Vec::new(),
    };
    let end = ToolEnd {
        call_id: block.tool_use_id,
        ok: Some(!failed),
        exit_code: code.filter(|_| failed),
        interrupted: failed
            && (stops.iter().any(|it| output.starts_with(it)) || output.contains(stops[1])),
        output,
        ..ToolEnd::default()
    };
    thread.tool_end(end, changes);
}

fn change(diff: &FileDiff) -> FileChange {
    let op = match diff {
        FileDiff { created: true, .. } => FileOp::Create,
        FileDiff { deleted: true, .. } => FileOp::Delete,
        _ => FileOp::Edit,
    };
    edits::of_diff(
        &diff.file_path,
        op,
        diff.hunks.iter().flat_map(|it| &it.lines).map(String::as_str),
    )
}

fn shell_changes(details: &str) -> Vec<FileChange> {
    let Some(ShellResult { bash_edit_diff: diff }) = json::parse(details) else {
        return Vec::new();
    };
    let listed: HashSet<_> = diff.files.iter().map(|file| &file.file_path).collect();
    let others = diff.changed_files.iter().filter(|path| !listed.contains(path));
    let others = others.map(|path| FileChange { path: path.clone(), ..FileChange::default() });
    diff.files.iter().map(change).chain(others).collect()
}

/// The last line of a stream. Its totals are right where those of the messages are provisional.
pub fn result(thread: &mut Builder, key: &str, record: &Value) {
    let tokens = Tokens::deserialize(&record["usage"]).map(Usage::from).unwrap_or_default();
    thread.push(key, Body::TurnEnd {});
    let end = thread.push(key, Body::SessionEnd {});
    end.usage = Some(Usage { cost_usd: record["total_cost_usd"].as_f64(), ..tokens });
    end.duration_ms = record["duration_ms"].as_u64();
}

pub fn system(thread: &mut Builder, key: &str, line: &Line, text: &str) {
    let record = || json::parse::<Value>(text).unwrap_or_default();
    match line.subtype.as_deref() {
        Some("compact_boundary") => {
            let record = record();
            let about = record.get("compactMetadata").unwrap_or(&record["compact_metadata"]);
            let tokens_before = about["preTokens"].as_u64().or(about["pre_tokens"].as_u64());
            thread.push(
                key,
                Body::Compact(Compact { manual: about["trigger"] == "manual", tokens_before }),
            );
        }
        Some("api_error" | "api_retry") => _ = thread.push(key, Body::Error(retried(&record()))),
        Some(kind @ ("model_fallback" | "model_refusal_fallback")) => {
            thread.push(
                key,
                Body::Notification(Notification::ModelFallback {
                    refusal: kind.contains("refusal"),
                }),
            );
        }
        Some("local_command") => {
            if let Some(text) = command(json::text(&record()["content"])) {
                thread.push(key, Body::Notification(Notification::Command { text }));
            }
        }
        Some("turn_duration") => {
            thread.push(key, Body::TurnEnd {}).duration_ms = record()["durationMs"].as_u64();
        }
        _ => {}
    }
}

fn retried(record: &Value) -> ModelError {
    let number = |keys: [&str; 2]| keys.iter().find_map(|key| record[key].as_f64());
    let error = &record["error"];
    let messages =
        [error, &error["message"], &error["error"]["message"], &error["error"]["error"]["message"]];
    let attempt = number(["retryAttempt", "attempt"]);
    ModelError {
        message: messages.into_iter().find_map(Value::as_str).unwrap_or("API error").into(),
        status: error["status"]
            .as_u64()
            .or(record["error_status"].as_u64())
            .and_then(|it| it.try_into().ok()),
        retry_ms: number(["retryInMs", "retry_delay_ms"]).map(|it| it as u64),
        exhausted: number(["maxRetries", "max_retries"]).is_some_and(|most| attempt >= Some(most)),
    }
}
