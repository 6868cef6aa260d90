//! OpenAI's chat messages and Responses items. Codex's rollouts hold the latter.

use serde::Deserialize;
use serde_json::{Value, json};

use super::builder::Builder;
use super::json::{self, Part, Str, TextOr};
use crate::pattern::{found, number, pattern};
use crate::{Body, Notification, ToolEnd, Trace};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Item<'a> {
    #[serde(rename = "type")]
    kind: Str<'a>,
    role: Str<'a>,
    content: TextOr<Part>,
    id: Option<String>,
    #[serde(alias = "tool_call_id")]
    call_id: Option<String>,
    name: Option<String>,
    namespace: Option<String>,
    #[serde(alias = "input", alias = "action")]
    arguments: Value,
    output: Value,
    tool_calls: Option<Vec<Item<'a>>>,
    #[serde(alias = "function_call", alias = "custom")]
    function: Option<Box<Item<'a>>>,
}

pub fn read(records: &[&str]) -> (Vec<Trace>, usize) {
    let id = format!("messages-{:016x}", trialgate_records::stable_hash(records));
    let (mut thread, mut was_model) = (Builder::new(id, "openai"), false);
    let skipped = json::each(records, |record| {
        let item: Item = json::parse(record)?;
        let is_model = &*item.role == "assistant"
            || item.kind.ends_with("_call")
            || &*item.kind == "reasoning";
        // A chat message is a whole reply; a Responses reply is a run of items.
        if is_model && (!was_model || item.kind.is_empty()) {
            thread.llm_call(None);
        }
        was_model = is_model;
        add(&mut thread, item)
    });
    (thread.finish().into_iter().collect(), skipped)
}

/// Adds what an item holds. `None` if it may hold a tool call that cannot be read.
pub fn add(thread: &mut Builder, mut item: Item) -> Option<()> {
    let has_foreign_call =
        matches!(&item.content, TextOr::Parts(parts) if parts.iter().any(Part::is_tool_call));
    let text = std::mem::take(&mut item.content).into_text();
    match (&*item.role, &*item.kind) {
        ("user", _) => prompt(thread, text),
        ("assistant", _) => {
            thread.reply("", text);
            item.tool_calls.take().into_iter().flatten().try_for_each(|it| call(thread, it))?;
            if item.function.is_some() {
                call(thread, Item { id: None, ..item })?;
            }
        }
        ("tool" | "function", _) => result(thread, item.call_id, text),
        (_, kind) if kind.ends_with("_call_output") => {
            let output = match item.output {
                Value::String(text) => text,
                other => TextOr::<Part>::deserialize(&other)
                    .ok()
                    .map(TextOr::into_text)
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| other.to_string()),
            };
            result(thread, item.call_id, output);
        }
        (_, kind) if kind.ends_with("_call") => call(thread, item)?,
        ("", "") => return None,
        _ => {}
    }
    (!has_foreign_call).then_some(())
}

fn prompt(thread: &mut Builder, text: String) {
    let skill = text
        .strip_prefix("<skill>")
        .and_then(|it| it.split_once("<path>")?.1.split_once("/SKILL.md"));
    if let Some((path, _)) = skill {
        thread.push("", Body::Notification(Notification::Skill { path: path.into() }));
    } else if !found!(
        r"^(# AGENTS\.md instructions|<(environment_context|user_instructions|turn_aborted|subagent_notification|user_shell_command|skill)>)",
        text
    ) {
        thread.prompt("", text);
    }
}

fn call(thread: &mut Builder, item: Item) -> Option<()> {
    let call_id = item.call_id.or(item.id).unwrap_or_default();
    let (name, arguments) = match item.function {
        Some(function) => (function.name, function.arguments),
        None => (item.name, item.arguments),
    };
    let name = name.or_else(|| {
        item.kind.strip_suffix("_call").filter(|it| *it != "function").map(Into::into)
    })?;
    let server = item.namespace.filter(|it| it.starts_with("mcp__"));
    let tool =
        server.map_or_else(|| name.clone(), |it| format!("{}__{name}", it.trim_end_matches('_')));
    let input = match arguments {
        Value::String(text) => json::parse(&text).unwrap_or_else(|| json!({ "input": text })),
        other => other,
    };
    thread.tool_start(&call_id, &tool, input);
    // The provider ran it, and no output follows.
    if &*item.kind == "web_search_call" {
        thread.tool_end(ToolEnd { call_id, ok: Some(true), ..ToolEnd::default() }, Vec::new());
    }
    Some(())
}

fn result(thread: &mut Builder, call_id: Option<String>, mut output: String) {
    let mut exit_code = None;
    if output.starts_with("{\"output\"")
        && let Some(mut wrapped) = json::parse::<Value>(&output)
        && let Some(code) = wrapped["metadata"]["exit_code"].as_i64()
        && let Value::String(said) = wrapped["output"].take()
    {
        (output, exit_code) = (said, code.try_into().ok());
    }
    // Codex's header differs at each call, and would hide that a result repeats.
    let has_header = found!(r"^(Command|Chunk ID|Exit code|Wall time): ", output);
    let header =
        output.find("\nOutput:\n").filter(|_| has_header).map(|at| at + "\nOutput:\n".len());
    let status = pattern!(
        r"(?im)^\[?(?:process exited with code|exit[ _](?:code|status):?) *(-?\d+)\]?\r?$"
    );
    let stated = status.captures(&output.as_bytes()[..header.unwrap_or(output.len())]);
    exit_code = exit_code.or(stated.and_then(|groups| number(&groups, 1)));
    output.drain(..header.unwrap_or(0));

    let interrupted = found!(r"^(aborted|(exec command |patch )?rejected by user)\b", output);
    let is_refused = found!(
        r"^(apply_patch verification failed|failed to parse function arguments|unsupported (custom tool )?call)",
        output
    );
    let ok = exit_code.map(|code| code == 0).or((is_refused || interrupted).then_some(false));
    let call_id = call_id.unwrap_or_default();
    thread.tool_end(
        ToolEnd { call_id, output, ok, exit_code, interrupted, ..ToolEnd::default() },
        Vec::new(),
    );
}
