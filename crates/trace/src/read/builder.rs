//! Builds one session's events, the same way for every format.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde_json::Value;
use trialgate_records::stable_hash;

use super::edits;
use crate::shell::{self, Stage};
use crate::{
    Body, Event, FileChange, LlmCall, Message, Session, Subagent, TestResult, ToolEnd, ToolStart,
    Trace,
};

pub struct Builder {
    pub session: Session,
    pub events: Vec<Event>,
    /// The time of the events to come.
    pub now: i64,
    /// The subagent of the events to come.
    pub subagent: Option<String>,
    turns: u64,
    /// The calls with no id of their own that have not ended, oldest first.
    unnamed: VecDeque<String>,
    /// Where each tool call starts in `events`, and whether it has ended.
    tool_calls: HashMap<String, (usize, bool)>,
    llm_calls: HashMap<String, usize>,
}

impl Builder {
    pub fn new(id: String, agent: &str) -> Self {
        Self {
            session: Session { id, agent: agent.into(), ..Session::default() },
            events: Vec::new(),
            now: 0,
            subagent: None,
            unnamed: VecDeque::new(),
            turns: 0,
            tool_calls: HashMap::default(),
            llm_calls: HashMap::default(),
        }
    }

    /// Adds an event. `key` tells it from the others of its kind; if empty, its position does.
    pub fn push(&mut self, key: &str, body: Body) -> &mut Event {
        if self.events.is_empty() && !matches!(body, Body::SessionStart {}) {
            self.push("start", Body::SessionStart {});
        }
        let position = if key.is_empty() { self.events.len().to_string() } else { String::new() };
        let scope = match &body {
            // A short id is a test double's or a local server's, and need not be unique.
            Body::LlmCall(LlmCall { message_id: Some(id), .. }) if id.len() >= 16 => "",
            _ => &self.session.id,
        };
        self.events.push(Event {
            v: 0,
            id: format!("{:016x}", stable_hash(&[scope, body.kind(), key, &position])),
            session_id: self.session.id.clone(),
            ts: self.now,
            body,
            turn_id: (self.turns > 0).then(|| self.turns.to_string()),
            subagent_id: self.subagent.clone(),
            agent: None,
            model: None,
            duration_ms: None,
            usage: None,
        });
        self.events.last_mut().expect("an event was just added")
    }

    pub fn prompt(&mut self, key: &str, text: String) {
        if self.session.title.is_none() {
            self.session.title =
                text.lines().map(str::trim).find(|it| !it.is_empty()).map(Into::into);
        }
        self.turns += 1;
        self.push(key, Body::UserMessage(Message { text }));
    }

    pub fn reply(&mut self, key: &str, text: String) {
        if !text.trim().is_empty() {
            self.push(key, Body::AssistantMessage(Message { text }));
        }
    }

    /// The model call that gave the reply `message_id`, added if it is new.
    pub fn llm_call(&mut self, message_id: Option<&str>) -> &mut Event {
        let Some(id) = message_id else { return self.push("", Body::LlmCall(LlmCall::default())) };
        if let Some(&known) = self.llm_calls.get(id) {
            return &mut self.events[known];
        }
        self.push(id, Body::LlmCall(LlmCall { message_id: Some(id.into()), ..LlmCall::default() }));
        let added = self.events.len() - 1;
        self.llm_calls.insert(id.into(), added);
        &mut self.events[added]
    }

    pub fn call(&self, call_id: &str) -> Option<&ToolStart> {
        match &self.events[self.tool_calls.get(call_id)?.0].body {
            Body::ToolStart(call) => Some(call),
            _ => None,
        }
    }

    /// Starts a tool call. Some servers give calls no id, or the same id in every reply.
    pub fn tool_start(&mut self, call_id: &str, tool: &str, input: Value) {
        let (given, ended) = (call_id, self.tool_calls.get(call_id).map(|(_, ended)| *ended));
        if ended == Some(false) {
            return;
        }
        let numbered = format!("#{}", self.events.len());
        let call_id = if given.is_empty() { &numbered } else { given };
        self.unnamed.extend(given.is_empty().then(|| numbered.clone()));
        let call = ToolStart { tool: tool.into(), call_id: call_id.into(), input };
        let subagent = call.starts_subagent().then(|| Subagent {
            call_id: call_id.into(),
            description: call.input["description"].as_str().map(Into::into),
        });
        self.push(if ended.is_some() { "" } else { call_id }, Body::ToolStart(call));
        self.tool_calls.insert(call_id.into(), (self.events.len() - 1, false));
        if let Some(subagent) = subagent {
            self.push("", Body::SubagentStart(subagent));
        }
    }

    /// Ends a tool call, and adds what follows from it. `changes` are those the source lists; with
    /// none, the call's arguments tell.
    pub fn tool_end(&mut self, mut end: ToolEnd, mut changes: Vec<FileChange>) {
        if end.call_id.is_empty() {
            end.call_id = self.unnamed.pop_front().unwrap_or_default();
        }
        end.ok = end.ok.or(end.exit_code.map(|code| code == 0));
        let call_id = end.call_id.clone();
        let mut began = None;
        if let Some((start, ended)) = self.tool_calls.get_mut(&call_id) {
            if std::mem::replace(ended, true) {
                return;
            }
            began = Some(self.events[*start].ts);
        }
        let (mut tests, mut subagent) = (None, false);
        if let Some(call) = self.call(&call_id) {
            let stages = call.command().map(|line| shell::stages(&line)).unwrap_or_default();
            if call.follows_command() || stages.iter().any(Stage::runs_tests) {
                tests = shell::test_summary(&end.output);
            }
            subagent = call.starts_subagent();
            edits::drop_those_from_git(&mut changes, &stages);
            end.tool.clone_from(&call.tool);
            if changes.is_empty() && end.ok != Some(false) {
                changes = edits::of_call(call, &end.output);
            }
        }
        // A reused id must not give two events one key.
        let key = if call_id.len() < 16 { "" } else { &call_id };
        let took =
            began.filter(|&ts| ts > 0).and_then(|ts| self.now.saturating_sub(ts).try_into().ok());
        self.push(key, Body::ToolEnd(end)).duration_ms = took;
        for change in changes {
            let change = FileChange { call_id: call_id.clone(), ..change };
            self.push("", Body::FileChange(change));
        }
        if let Some(tests) = tests {
            self.push(key, Body::TestResult(TestResult { call_id: call_id.clone(), ..tests }));
        }
        if subagent {
            let ended = Subagent { call_id: call_id.clone(), description: None };
            self.push(key, Body::SubagentEnd(ended));
        }
    }

    pub fn finish(self) -> Option<Trace> {
        (!self.events.is_empty()).then_some(Trace { session: self.session, events: self.events })
    }
}
