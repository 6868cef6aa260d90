//! `calls` and `next-action`: which tools were called, and how.

use std::path::Path;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trialgate_records::{Error, Grade, Result, counted, text_of};
use trialgate_trace::{Body, Reading, ToolStart};

use crate::JsonPath;
use crate::code::{Check, Halt, Rule, Sample, show};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Calls {
    must: Vec<Matcher>,
    must_not: Vec<Matcher>,
    max: Option<usize>,
    order: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a matcher, such as {\"tool\": \"Read\"}")]
struct Matcher {
    tool: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    args: Map<String, Value>,
}

/// A CLI's call is named by its subcommand words, of which the first few, or none, are enough.
fn is_tool(call: &ToolStart, name: &str) -> bool {
    let is_start = call.tool.strip_prefix(name).is_some_and(|rest| rest.starts_with(' '));
    call.tool == name || call.bare_tool() == name || is_start || name.is_empty()
}

impl Matcher {
    fn matches(&self, call: &ToolStart) -> bool {
        let given = |key: &str| {
            call.input.get(key).or_else(|| key.parse::<JsonPath>().ok()?.get(&call.input))
        };
        is_tool(call, &self.tool)
            && self.args.iter().all(|(key, wanted)| given(key).is_some_and(|it| fits(it, wanted)))
    }

    fn describe(&self) -> String {
        match self.args.is_empty() {
            true => format!("`{}`", self.tool),
            false => format!("`{}` with {}", self.tool, show(&self.args.clone().into())),
        }
    }
}

fn fits(given: &Value, wanted: &Value) -> bool {
    let rule = wanted.as_str().unwrap_or_default();
    if let Some(part) = rule.strip_prefix('~') {
        return text_of(given).contains(part);
    }
    let (sign, bound) = rule.split_at(rule.len() - rule.trim_start_matches(['<', '>', '=']).len());
    let number = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok());
    match (sign, number.zip(bound.trim().parse::<f64>().ok())) {
        ("<", Some((number, bound))) => number < bound,
        ("<=", Some((number, bound))) => number <= bound,
        (">", Some((number, bound))) => number > bound,
        (">=", Some((number, bound))) => number >= bound,
        _ => crate::json::equal(given, wanted, Default::default()),
    }
}

impl Calls {
    fn grade(&self, calls: &[ToolStart]) -> Result<Grade, Halt> {
        if let Some(missing) =
            self.must.iter().find(|it| !calls.iter().any(|call| it.matches(call)))
        {
            let nearest = calls.iter().find(|call| is_tool(call, &missing.tool));
            let instead = nearest.map(|call| format!("; its first call has {}", show(&call.input)));
            return Err(Halt::Fail(format!(
                "no call of {}{}",
                missing.describe(),
                instead.unwrap_or_default()
            )));
        }
        for forbidden in &self.must_not {
            if let Some(at) = calls.iter().position(|call| forbidden.matches(call)) {
                return Err(Halt::Fail(format!(
                    "call {} is a forbidden one of {}",
                    at + 1,
                    forbidden.describe()
                )));
            }
        }
        if let Some(max) = self.max.filter(|&max| calls.len() > max) {
            return Err(Halt::Fail(format!(
                "{}, and `max` is {max}",
                counted(calls.len(), "call")
            )));
        }
        let mut rest = calls.iter();
        match self.order.iter().position(|tool| !rest.any(|call| is_tool(call, tool))) {
            Some(0) => Err(Halt::Fail(format!("no call of `{}`", self.order[0]))),
            Some(at) => Err(Halt::Fail(format!(
                "no call of `{}` after `{}`",
                self.order[at],
                self.order[at - 1]
            ))),
            None => Ok(Grade::pass()),
        }
    }
}

/// The calls of the agent and its subagents, by time.
fn calls_in(reading: Reading) -> Vec<ToolStart> {
    let mut events: Vec<_> = reading.traces.into_iter().flat_map(|trace| trace.events).collect();
    events.sort_by_key(|event| event.ts);
    events
        .into_iter()
        .filter_map(|it| if let Body::ToolStart(call) = it.body { Some(call) } else { None })
        .collect()
}

impl Rule for Calls {
    fn compile(&self, _folder: &Path) -> Result<Box<dyn Check>> {
        if *self == Self::default() {
            return Err(Error::spec("it has no rule, so every trial would pass")
                .help("set `must`, `must_not`, `max` or `order`"));
        }
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Check for Calls {
    async fn check(&self, sample: Sample<'_>) -> Result<Grade, Halt> {
        self.grade(&calls_in(sample.subject.required_sessions()?))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NextAction {}

/// A reply that calls no tool.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`must_not_reply` is true or a text")]
enum Reply {
    Any(bool),
    Saying(String),
}

impl Rule for NextAction {
    fn compile(&self, _folder: &Path) -> Result<Box<dyn Check>> {
        Ok(Box::new(Self {}))
    }

    fn needs_expected(&self) -> bool {
        true
    }
}

#[async_trait]
impl Check for NextAction {
    async fn check(&self, sample: Sample<'_>) -> Result<Grade, Halt> {
        let unusable = |cause: &str| {
            Halt::Ungraded(format!(
                "`expected` must hold `must`, `must_not`, `max` or `order`: {cause}"
            ))
        };
        // A table's cell, or `--expected`, holds the rules as text.
        let expected =
            sample.subject.case.expected.as_ref().ok_or_else(|| unusable("there is none"))?;
        let unreadable = |cause: serde_json::Error| unusable(&cause.to_string());
        let mut rules: Map<_, _> = serde_json::from_str(&text_of(expected)).map_err(unreadable)?;
        let not_reply = rules.remove("must_not_reply").map(serde_json::from_value::<Reply>);
        let not_reply = not_reply.transpose().map_err(unreadable)?;
        let rules: Calls = serde_json::from_value(rules.into()).map_err(unreadable)?;
        if rules == Calls::default() && not_reply.is_none() {
            return Err(unusable("it is empty"));
        }
        let mut calls = Vec::new();
        proposed(&sample.json().unwrap_or_default(), &mut calls);
        if calls.is_empty() {
            calls = sample.subject.sessions()?.map(calls_in).unwrap_or_default();
        }
        let is_forbidden = not_reply.is_some_and(|reply| match reply {
            Reply::Any(is_on) => is_on,
            Reply::Saying(text) => text.split_whitespace().eq(sample.text.split_whitespace()),
        });
        if is_forbidden && calls.is_empty() {
            return Err(Halt::Fail("it gave a forbidden reply, and called no tool".into()));
        }
        rules.grade(&calls)
    }
}

/// Collects the tool calls in a reply, in any provider's shape.
fn proposed(reply: &Value, calls: &mut Vec<ToolStart>) {
    let field =
        |keys: &[&str]| keys.iter().find_map(|key| reply.get(key).filter(|it| !it.is_null()));
    if let Value::Array(parts) = reply {
        parts.iter().for_each(|part| proposed(part, calls));
    } else if let Some(inner) = field(&["tool_calls", "function", "content"]) {
        proposed(inner, calls);
    } else if let Some(Value::String(tool)) = field(&["name", "tool"]) {
        let input = field(&["arguments", "input", "args"]).cloned().unwrap_or_default();
        let parsed = input.as_str().and_then(|text| serde_json::from_str(text).ok());
        calls.push(ToolStart {
            tool: tool.clone(),
            input: parsed.unwrap_or(input),
            ..ToolStart::default()
        });
    }
}
