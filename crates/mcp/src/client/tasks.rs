//! A tool call, followed to its end if the server runs it as a task.

use std::collections::HashSet;
use std::time::Duration;

use rmcp::ErrorData;
use serde_json::{Value, json};

use super::Tool;
use super::session::{Session, error_data};
use crate::rpc;

/// The result of `tools/call`.
pub async fn call(
    session: &Session,
    tool: Option<&Tool>,
    mut params: Value,
) -> Result<Value, ErrorData> {
    let offered = session.server.capabilities.extra.get("tasks");
    let offered = offered.and_then(|tasks| tasks.pointer("/requests/tools/call")).is_some();
    let support = tool.and_then(|tool| tool.listed["execution"]["taskSupport"].as_str());
    if support == Some("required") || (support == Some("optional") && offered) {
        params["task"] = json!({});
    }
    let result = session.ask("tools/call", params).await?;
    match rpc::task_made(&result).map(|id| json!({ "taskId": id })) {
        None => Ok(result),
        Some(task) if result["resultType"] == "task" => follow(session, task, result).await,
        Some(task) => {
            let mut state = result["task"].clone();
            while state["status"] == "working" {
                state = poll(session, &task, &state["pollInterval"]).await?;
            }
            // This also brings the questions of a task that needs input, and waits out the rest.
            session.ask("tasks/result", task).await
        }
    }
}

/// Follows a stateless server's task, whose state holds its questions and its result.
async fn follow(session: &Session, task: Value, mut state: Value) -> Result<Value, ErrorData> {
    let mut answered = HashSet::new();
    loop {
        state = poll(session, &task, &state["pollIntervalMs"]).await?;
        match state["status"].as_str() {
            Some("working") => {}
            Some("input_required") => {
                let mut requests = state["inputRequests"].as_object().cloned().unwrap_or_default();
                requests.retain(|key, _| answered.insert(key.clone()));
                if !requests.is_empty() {
                    let mut update = task.clone();
                    update["inputResponses"] = session.host().answer_all(requests).await?.into();
                    session.ask("tasks/update", update).await?;
                }
            }
            Some("completed") => return Ok(state["result"].clone()),
            Some("failed") => return Err(error_data(&state["error"])),
            _ => {
                let why = format!("the task ended with status {}", state["status"]);
                return Err(ErrorData::internal_error(why, None));
            }
        }
    }
}

async fn poll(session: &Session, task: &Value, interval_ms: &Value) -> Result<Value, ErrorData> {
    let interval_ms = interval_ms.as_u64().unwrap_or(100).clamp(20, 1000);
    tokio::time::sleep(Duration::from_millis(interval_ms)).await;
    session.ask("tasks/get", task.clone()).await
}
