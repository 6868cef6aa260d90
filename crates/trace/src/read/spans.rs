//! Turns spans into sessions. A model call that several layers report counts once.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::builder::Builder;
use super::json;
use super::span_records::RawSpan;
use crate::span::{Role, SpanFacts};
use crate::{Body, LlmCall, ModelError, Subagent, ToolEnd, Trace};

/// Bounds the walk to a span's root, as parents may form a loop.
const MAX_DEPTH: usize = 256;

pub fn read(records: &[&str], flatten: fn(Value, &mut Vec<RawSpan>)) -> (Vec<Trace>, usize) {
    let mut spans = Vec::new();
    let torn = json::each(records, |record| json::parse(record).map(|it| flatten(it, &mut spans)));
    let nameless =
        spans.extract_if(.., |span| span.trace_id.is_empty() || span.id.is_empty()).count();
    let sessions = sessions(spans.into_iter().map(Into::into).collect());
    (sessions.into_iter().map(|(trace, _)| trace).collect(), torn + nameless)
}

pub fn sessions(mut all: Vec<SpanFacts>) -> Vec<(Trace, Vec<SpanFacts>)> {
    let mut newest = HashMap::default();
    for (at, span) in all.iter().enumerate() {
        let kept = newest.entry((&span.trace_id, &span.id)).or_insert(at);
        *kept = if span.end_ms >= all[*kept].end_ms { at } else { *kept };
    }
    let mut kept: Vec<_> = newest.into_values().collect();
    kept.sort_unstable_by_key(|&at| (all[at].start_ms, std::cmp::Reverse(all[at].end_ms), at));
    let mut spans: Vec<_> = kept.into_iter().map(|at| std::mem::take(&mut all[at])).collect();
    drop(all);

    let tree = Tree::of(&spans);
    let named: HashMap<_, _> =
        spans.iter().rev().filter_map(|it| Some((&it.trace_id, it.session.as_ref()?))).collect();
    let mut sessions = BTreeMap::<&str, Vec<usize>>::new();
    for (at, span) in spans.iter().enumerate() {
        let own = [at].into_iter().chain(tree.above(at)).find_map(|it| spans[it].session.as_ref());
        sessions
            .entry(own.or(named.get(&span.trace_id).copied()).unwrap_or(&span.trace_id))
            .or_default()
            .push(at);
    }
    let built = |(id, members): (_, Vec<_>)| Some((tree.session(id, &members)?, members));
    let traces: Vec<_> = sessions.into_iter().filter_map(built).collect();
    let mut take = |at: usize| std::mem::take(&mut spans[at]);
    traces
        .into_iter()
        .map(|(trace, own)| (trace, own.into_iter().map(&mut take).collect()))
        .collect()
}

struct Tree<'a> {
    spans: &'a [SpanFacts],
    parents: Vec<Option<usize>>,
    roles: Vec<Role>,
    /// Whether a span is the one that stands for a model call.
    is_call: Vec<bool>,
}

impl<'a> Tree<'a> {
    fn of(spans: &'a [SpanFacts]) -> Self {
        let places: HashMap<_, _> =
            spans.iter().enumerate().map(|(at, it)| ((&it.trace_id, &it.id), at)).collect();
        let parents =
            spans.iter().map(|it| places.get(&(&it.trace_id, &it.parent_id)).copied()).collect();
        let mut tree = Self {
            spans,
            parents,
            roles: spans.iter().map(|span| span.role).collect(),
            is_call: Vec::new(),
        };
        let has_usage: Vec<_> = spans.iter().map(|span| span.usage.is_some()).collect();
        let counts = |at: usize| {
            tree.roles[at] == Role::Model || (tree.roles[at] == Role::Agent && has_usage[at])
        };
        let mut is_call: Vec<_> = (0..spans.len()).map(counts).collect();
        // Of the layers around one call, the innermost that has usage stands for it.
        for inner in (0..spans.len()).filter(|&at| counts(at)) {
            let mut is_same_call = tree.roles[inner] == Role::Model;
            for outer in tree.above(inner) {
                is_same_call &= matches!(tree.roles[outer], Role::Model | Role::Other);
                if is_same_call && has_usage[outer] && !has_usage[inner] {
                    is_call[inner] = spans[inner].error.is_some();
                } else if is_same_call || (has_usage[inner] && tree.roles[outer] == Role::Agent) {
                    is_call[outer] = false;
                }
            }
        }
        tree.is_call = is_call;
        tree
    }

    fn above(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parents[at], |&it| self.parents[it]).take(MAX_DEPTH)
    }

    /// The agent span that `at` is or is in, unless that is the outermost agent.
    fn subagent(&self, at: usize) -> Option<usize> {
        let mut agents =
            [at].into_iter().chain(self.above(at)).filter(|&it| self.roles[it] == Role::Agent);
        let (inner, outer) = (agents.next()?, agents.last()?);
        (self.spans[inner].agent_key() != self.spans[outer].agent_key()).then_some(inner)
    }

    fn session(&self, id: &str, members: &[usize]) -> Option<Trace> {
        let lead = &self.spans[*members.iter().find(|&&at| self.is_call[at]).or(members.first())?];
        let mut thread = Builder::new(
            id.into(),
            if lead.service.is_empty() { "unknown" } else { &lead.service },
        );
        let starts = members.iter().map(|&at| (self.spans[at].start_ms, at, false));
        let ends = members
            .iter()
            .map(|&at| (self.spans[at].end_ms.max(self.spans[at].start_ms), at, true));
        let mut moments: Vec<_> = starts.chain(ends).collect();
        moments.sort_unstable();
        let mut prompted = HashSet::default();
        for (now, at, is_end) in moments {
            let (span, subagent) = (&self.spans[at], self.subagent(at));
            let key = format!("{}/{}", span.trace_id, span.id);
            (thread.now, thread.subagent) = (now, subagent.map(|it| self.spans[it].id.clone()));
            if is_end {
                self.end(&mut thread, at, key);
                continue;
            }
            if subagent.is_none()
                && matches!(self.roles[at], Role::Model | Role::Agent)
                && !prompted.contains(&span.trace_id)
                && let Some(prompt) = span.prompt.clone()
            {
                prompted.insert(&span.trace_id);
                thread.prompt(&key, prompt);
            }
            self.start(&mut thread, at, key);
        }
        thread.finish()
    }

    fn start(&self, thread: &mut Builder, at: usize, key: String) {
        let span = &self.spans[at];
        let event = if self.roles[at] == Role::Tool {
            let tool = span.tool.as_deref().unwrap_or_default();
            return thread.tool_start(&key, tool, span.input.clone());
        } else if self.is_call[at] && (span.error.is_none() || span.usage.is_some()) {
            let event = thread.push(
                &key,
                Body::LlmCall(LlmCall {
                    stop_reason: span.stop_reason.clone(),
                    reasoning_tokens: span.reasoning_tokens,
                    ..LlmCall::default()
                }),
            );
            let model = [at]
                .into_iter()
                .chain(self.above(at))
                .find_map(|it| self.spans[it].model.as_deref());
            (event.model, event.usage) = (model.map(Into::into), span.usage);
            event
        } else if self.subagent(at) == Some(at) {
            let description = span.agent.clone();
            thread
                .push(&key, Body::SubagentStart(Subagent { call_id: span.id.clone(), description }))
        } else {
            thread.push(
                &key,
                Body::Span(crate::Span { name: span.name.clone(), failed: span.error.is_some() }),
            )
        };
        event.duration_ms = span.end_ms.saturating_sub(span.start_ms).try_into().ok();
    }

    fn end(&self, thread: &mut Builder, at: usize, key: String) {
        let span = &self.spans[at];
        if self.roles[at] == Role::Tool {
            let output = span.reply.clone().or(span.error.clone()).unwrap_or_default();
            let ok = span.error.is_none() && !span.has_error_type;
            thread.tool_end(
                ToolEnd { call_id: key, output, ok: Some(ok), ..ToolEnd::default() },
                Vec::new(),
            );
        } else if let Some(message) = span.error.clone().filter(|_| self.is_call[at]) {
            let mut error = ModelError::saying(message);
            error.status = span.status.or(error.status);
            thread.push(&key, Body::Error(error));
        } else if span.reported.is_some() {
            thread.push(&key, Body::SessionEnd {}).usage = span.reported;
        } else if self.is_call[at] {
            thread.reply(&key, span.reply.clone().unwrap_or_default());
        } else if self.subagent(at) == Some(at) {
            thread.push(
                &key,
                Body::SubagentEnd(Subagent { call_id: span.id.clone(), description: None }),
            );
        }
    }
}
