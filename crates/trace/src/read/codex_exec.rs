//! What `codex exec --json` prints.

use serde::Deserialize;
use serde_json::{Value, json};

use super::builder::Builder;
use super::codex::Tokens;
use super::json::{self, text};
use crate::{Body, FileChange, FileOp, Launch, ModelError, ToolEnd, Trace};

pub fn read(records: &[&str]) -> (Vec<Trace>, usize) {
    let mut thread = Builder::new("codex".into(), "codex");
    thread.session.stats.launch = Some(Launch::Headless);
    let mut turn = 0;
    let skipped = json::each(records, |record| {
        let line: Value = json::parse(record)?;
        match line["type"].as_str()? {
            "thread.started" if thread.events.is_empty() => {
                thread.session.id = text(&line["thread_id"]).into()
            }
            "turn.started" => turn += 1,
            "turn.completed" => {
                thread.llm_call(None).usage =
                    Tokens::deserialize(&line["usage"]).ok().map(Into::into);
                thread.push("", Body::TurnEnd {});
            }
            "turn.failed" | "error" => {
                let message = text(&line.get("error").unwrap_or(&line)["message"]);
                thread.push("", Body::Error(ModelError::saying(message.into())));
            }
            "item.started" => item(&mut thread, turn, &line["item"], false)?,
            "item.completed" => item(&mut thread, turn, &line["item"], true)?,
            _ => {}
        }
        Some(())
    });
    (thread.finish().into_iter().collect(), skipped)
}

/// Adds an item. `None` for an unknown type, which may be a tool call.
fn item(thread: &mut Builder, turn: u32, item: &Value, is_complete: bool) -> Option<()> {
    // A resumed thread numbers its items from 0 again.
    let call_id = format!("{turn}.{}", text(&item["id"]));
    let (tool, input) = match item["type"].as_str()? {
        "agent_message" if is_complete => {
            thread.reply(&call_id, text(&item["text"]).into());
            return Some(());
        }
        "agent_message" | "reasoning" | "todo_list" | "error" => return Some(()),
        "command_execution" => ("shell".into(), json!({ "command": item["command"] })),
        "file_change" => ("apply_patch".into(), json!({ "changes": item["changes"] })),
        "web_search" => ("web_search".into(), json!({ "query": item["query"] })),
        "collab_tool_call" => (text(&item["tool"]).into(), json!({ "prompt": item["prompt"] })),
        "mcp_tool_call" => (
            format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"])),
            item["arguments"].clone(),
        ),
        _ => return None,
    };
    thread.tool_start(&call_id, &tool, input);
    if is_complete {
        let exit_code = item["exit_code"].as_i64().and_then(|code| code.try_into().ok());
        let ok = exit_code
            .map_or(!matches!(text(&item["status"]), "failed" | "declined"), |code| code == 0);
        let said = [
            &item["aggregated_output"],
            &item["error"]["message"],
            &item["result"]["content"][0]["text"],
        ];
        let output = said.into_iter().find_map(Value::as_str).unwrap_or_default().into();
        let changes =
            item["changes"].as_array().into_iter().flatten().filter(|_| ok).map(|change| {
                let op = match text(&change["kind"]) {
                    "add" => FileOp::Create,
                    "delete" => FileOp::Delete,
                    _ => FileOp::Edit,
                };
                FileChange { path: text(&change["path"]).into(), op, ..FileChange::default() }
            });
        let interrupted = item["status"] == "declined";
        thread.tool_end(
            ToolEnd {
                tool,
                call_id,
                output,
                ok: Some(ok),
                exit_code,
                interrupted,
                ..ToolEnd::default()
            },
            changes.collect(),
        );
    }
    Some(())
}
