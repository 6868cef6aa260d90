//! Follows a conversation, and matches each answer to its call.

use std::collections::HashMap;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use trialgate_records::{Fault, FaultKind};

use super::call::Call;
use super::catalog::Catalog;
use crate::Tap;
use crate::rpc::{self, INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR};
use crate::wire::{Heard, Secrets};

/// A server that logs without end must not fill the disk.
const MAX_META_RECORDS: usize = 1000;

pub struct Recorder {
    tap: Option<Tap>,
    secrets: Secrets,
    to_client: UnboundedSender<Value>,
    catalog: Catalog,
    /// The client's requests that await an answer, by the key of their id.
    open: HashMap<String, (Value, Open)>,
    /// The server's requests, likewise.
    asked: HashMap<String, Call>,
    /// Calls that go on as tasks, by task id.
    tasks: HashMap<String, Call>,
    /// Calls that the client will send again, with the input that the server asked for.
    awaiting_input: Vec<Call>,
    meta_records: usize,
    has_answered: bool,
    gone: Option<Fault>,
    /// The first fault that makes the records no evidence about the agent.
    outage: Option<Fault>,
    last_fault: Option<Fault>,
}

enum Open {
    Call(Call),
    /// A request about a task, which belongs to the call that made the task.
    AboutTask {
        task: String,
        reads_result: bool,
    },
}

impl Recorder {
    pub fn new(tap: Option<Tap>, secrets: Secrets, to_client: UnboundedSender<Value>) -> Self {
        Self {
            tap,
            secrets,
            to_client,
            catalog: Catalog::default(),
            open: HashMap::new(),
            asked: HashMap::new(),
            tasks: HashMap::new(),
            awaiting_input: Vec::new(),
            meta_records: 0,
            has_answered: false,
            gone: None,
            outage: None,
            last_fault: None,
        }
    }

    /// Returns the message if it is to go on to the server.
    pub fn client_said(&mut self, message: Value) -> Option<Value> {
        match (rpc::method(&message), rpc::key(&message["id"])) {
            (Some(_), Some(key)) => {
                let (id, open) = (&message["id"], self.begin(&message));
                let refusal = self.refusal(id, &open);
                self.open.insert(key, (id.clone(), open));
                if let Some(refusal) = refusal {
                    self.answered(refusal);
                    return None;
                }
            }
            (Some(method), None) => {
                if method == "notifications/cancelled"
                    && let Some(key) = rpc::key(&message["params"]["requestId"])
                    && let Some((_, Open::Call(call))) = self.open.remove(&key)
                {
                    self.record(call, None);
                }
                self.record_notification(&message);
            }
            (None, key) => {
                if let Some(call) = key.and_then(|key| self.asked.remove(&key)) {
                    self.record(call, Some(&message));
                }
            }
        }
        Some(message)
    }

    pub fn server_said(&mut self, heard: Heard) {
        let message = match heard {
            Heard::Message(message) => message,
            Heard::Garbled(fault) => return self.lose_open(&fault),
            Heard::Gone(fault) => {
                let fault = self.secrets.scrub(fault);
                self.lose_open(&fault);
                self.gone = Some(fault);
                return;
            }
        };
        match (rpc::method(&message), rpc::key(&message["id"])) {
            (None, _) => return self.answered(message),
            (Some(_), Some(key)) => _ = self.asked.insert(key, Call::begin(&message)),
            (Some("notifications/progress"), None) => self.count_progress(&message["params"]),
            (Some(_), None) => self.record_notification(&message),
        }
        let _ = self.to_client.send(message);
    }

    /// Records the calls that never ended.
    ///
    /// # Errors
    ///
    /// If the server never answered, a call met an outage, or the log could not be written.
    pub fn finish(mut self) -> Result<(), Fault> {
        self.record_unfinished();
        let never_started = self.last_fault.take().filter(|_| !self.has_answered).map(|fault| {
            if fault.kind.is_infra() { fault } else { Fault { kind: FaultKind::Setup, ..fault } }
        });
        self.outage.take().or(never_started).map_or(Ok(()), Err)
    }

    fn begin(&mut self, request: &Value) -> Open {
        let (mut call, params) = (Call::begin(request), &request["params"]);
        if let Some(task) = params["taskId"].as_str().filter(|it| self.tasks.contains_key(*it)) {
            let reads_result = call.method == "tasks/result";
            return Open::AboutTask { task: task.to_owned(), reads_result };
        }
        let brings_input =
            ["inputResponses", "requestState"].iter().any(|it| !params[it].is_null());
        let is_same = |first: &Call| first.tool == call.tool && first.args == call.args;
        if brings_input && let Some(index) = self.awaiting_input.iter().position(is_same) {
            let progress_token = call.progress_token;
            call = self.awaiting_input.remove(index);
            call.progress_token = progress_token;
        }
        Open::Call(call)
    }

    /// The answer to a request that is not to reach the server.
    fn refusal(&self, id: &Value, open: &Open) -> Option<Value> {
        match (open, &self.tap) {
            (Open::Call(call), Some(tap)) if call.calls_tool() && tap.rewrite.hides(&call.tool) => {
                Some(rpc::error(id, INVALID_PARAMS, &format!("Unknown tool: {}", call.tool)))
            }
            _ => self.gone.as_ref().map(|fault| rpc::lost(id, fault)),
        }
    }

    fn answered(&mut self, mut answer: Value) {
        // A server that cannot read a request cannot say which one it was.
        let is_unread =
            matches!(answer["error"]["code"].as_i64(), Some(PARSE_ERROR | INVALID_REQUEST));
        let only_open = || self.open.keys().next().filter(|_| is_unread && self.open.len() == 1);
        let key = rpc::key(&answer["id"]).or_else(|| only_open().cloned());
        let Some((id, open)) = key.and_then(|key| self.open.remove(&key)) else { return };
        answer["id"] = id;
        self.note_health(&open, &answer);
        match open {
            Open::Call(call) => self.call_answered(call, &mut answer),
            Open::AboutTask { task, reads_result } => {
                self.task_answered(&task, reads_result, &answer)
            }
        }
        let _ = self.to_client.send(answer);
    }

    fn note_health(&mut self, open: &Open, answer: &Value) {
        self.has_answered |= answer.get("result").is_some();
        let Some(fault) = rpc::fault_in(&answer["error"]["data"]) else { return };
        // A server may meet the probe for its version with any status.
        let is_probe = matches!(open, Open::Call(call) if call.method == "server/discover");
        if fault.kind.is_infra() && !is_probe {
            self.outage.get_or_insert_with(|| fault.clone());
        }
        self.last_fault = Some(fault);
    }

    fn call_answered(&mut self, mut call: Call, answer: &mut Value) {
        if call.method == "tools/list" {
            if let (Some(tap), Some(Value::Array(tools))) =
                (&self.tap, answer.pointer_mut("/result/tools"))
            {
                tap.rewrite.apply(tools);
            }
            if answer["result"].is_object() {
                self.catalog.add(&answer["result"]);
            }
        }
        let result = &answer["result"];
        if let Some(task) = rpc::task_made(result).filter(|_| call.calls_tool()) {
            call.is_task = true;
            self.tasks.insert(task.to_owned(), call);
        } else if result["resultType"] == "input_required" {
            self.awaiting_input.push(call);
        } else {
            self.record(call, Some(answer));
        }
    }

    fn task_answered(&mut self, task: &str, reads_result: bool, answer: &Value) {
        let state = &answer["result"];
        let last = if reads_result || state.is_null() {
            Some(answer)
        } else if state["result"].is_object() || state["error"].is_object() {
            Some(state)
        } else if state["status"] == "cancelled" {
            None
        } else {
            return;
        };
        if let Some(call) = self.tasks.remove(task) {
            self.record(call, last);
        }
    }

    fn count_progress(&mut self, params: &Value) {
        let token = rpc::key(&params["progressToken"]);
        let open = self.open.values_mut().filter_map(|(_, open)| match open {
            Open::Call(call) => Some(call),
            Open::AboutTask { .. } => None,
        });
        if let Some(call) =
            open.chain(self.tasks.values_mut()).find(|it| it.progress_token == token)
        {
            call.progress += 1;
        }
    }

    fn lose_open(&mut self, fault: &Fault) {
        let answers: Vec<_> = self.open.values().map(|(id, _)| rpc::lost(id, fault)).collect();
        answers.into_iter().for_each(|answer| self.answered(answer));
    }

    fn record_notification(&mut self, message: &Value) {
        self.record(Call::begin(message), Some(&json!({ "result": null })));
    }

    fn record_unfinished(&mut self) {
        let open =
            std::mem::take(&mut self.open).into_values().filter_map(|(_, open)| match open {
                Open::Call(call) => Some(call),
                Open::AboutTask { .. } => None,
            });
        let tasks = std::mem::take(&mut self.tasks).into_values();
        for call in open.chain(tasks).chain(std::mem::take(&mut self.awaiting_input)) {
            self.record(call, None);
        }
    }

    fn record(&mut self, call: Call, answer: Option<&Value>) {
        let Some(tap) = &self.tap else { return };
        self.meta_records += usize::from(call.is_meta());
        if call.is_meta() && self.meta_records > MAX_META_RECORDS {
            return;
        }
        let record = call.end(answer, &self.catalog, &tap.doc_tools);
        if let Err(error) = tap.log.append(record, &self.secrets.redactor()) {
            self.outage.get_or_insert(Fault::new(FaultKind::Setup, error.message));
        }
    }
}
