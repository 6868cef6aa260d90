//! A tool call with all that came of it.

use std::borrow::Cow;

use foldhash::HashMap;
use serde_json::Value;
use trialgate_records::named_enum;

use crate::pattern::found;
use crate::shell::{self, Stage};
use crate::{Body, Event, FileChange, TestResult, ToolEnd, ToolStart, Trace};

named_enum! {
    /// Why a call was refused before it ran.
    pub enum Invalid {
        /// Its arguments were bad.
        Schema = "schema",
        /// There is no such tool.
        UnknownTool = "unknown-tool",
        /// The file had not been read, or had changed since.
        Precondition = "precondition",
        /// The text to replace is not in the file, or is there twice.
        State = "state",
        /// The file or command does not exist.
        Missing = "missing",
        /// Permission was denied, or a hook blocked it.
        Denied = "denied",
        /// The agent's program refused it for another reason.
        Other = "other",
    }
}

/// A tool call with all that came of it.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    /// Its `tool.start`.
    pub event: &'a Event,
    /// The tool and its arguments.
    pub call: &'a ToolStart,
    /// The answer, if one came.
    pub end: Option<&'a ToolEnd>,
    /// The changes to files that were recorded, or else that its shell command names.
    pub edits: Vec<Cow<'a, FileChange>>,
    /// The summary of the tests that it ran.
    pub tests: Option<&'a TestResult>,
    /// Where `event` is in the trace.
    pub(crate) index: usize,
    pub(crate) ended_at: Option<i64>,
    pub(crate) stages: Vec<Stage>,
}

impl Trace {
    /// Its tool calls, in the order they began.
    pub fn steps(&self) -> Vec<Step<'_>> {
        steps(&self.events)
    }
}

pub(crate) fn steps(events: &[Event]) -> Vec<Step<'_>> {
    let (mut steps, mut known) = (Vec::<Step>::new(), HashMap::<&str, usize>::default());
    for (index, event) in events.iter().enumerate() {
        let call_id = match &event.body {
            Body::ToolStart(call) => {
                known.insert(&call.call_id, steps.len());
                let stages = call.command().map(|line| shell::stages(&line)).unwrap_or_default();
                let (end, ended_at, edits, tests) = (None, None, Vec::new(), None);
                steps.push(Step { event, call, end, edits, tests, index, ended_at, stages });
                continue;
            }
            Body::ToolEnd(ToolEnd { call_id, .. })
            | Body::FileChange(FileChange { call_id, .. })
            | Body::TestResult(TestResult { call_id, .. }) => call_id,
            _ => continue,
        };
        let Some(step) = known.get(call_id.as_str()).map(|&at| &mut steps[at]) else { continue };
        match &event.body {
            Body::ToolEnd(end) => (step.end, step.ended_at) = (Some(end), Some(event.ts)),
            Body::FileChange(change) => step.edits.push(Cow::Borrowed(change)),
            Body::TestResult(result) => step.tests = Some(result),
            _ => {}
        }
    }
    for step in steps.iter_mut().filter(|step| step.edits.is_empty()) {
        let named: Vec<_> = step.stages.iter().flat_map(Stage::edits).map(Cow::Owned).collect();
        if !named.is_empty() && step.ran() && !(step.failed() && step.stages.len() == 1) {
            step.edits = named;
        }
    }
    steps
}

impl ToolStart {
    /// The tool's name without an `mcp__server__` before it.
    pub fn bare_tool(&self) -> &str {
        let mcp = self.tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        mcp.map_or(&self.tool, |(_, name)| name)
    }

    /// The command line, if this is a call of a shell.
    pub fn command(&self) -> Option<Cow<'_, str>> {
        let is_shell = matches!(self.tool.as_str(), "Bash" | "exec_command")
            || (self.input.get("file_path").is_none()
                && found!(
                    r"(?i)bash|shell|terminal|command|^(sh|run|exec|execute|container\.exec)$",
                    self.bare_tool()
                ));
        match self.input.get("command").or(self.input.get("cmd")).filter(|_| is_shell)? {
            Value::String(line) => Some(line.into()),
            Value::Array(words) => {
                shlex::try_join(words.iter().filter_map(Value::as_str)).ok().map(Into::into)
            }
            _ => None,
        }
    }

    /// The file or folder that it reads, edits or writes.
    pub fn path(&self) -> Option<&str> {
        let keys = ["file_path", "notebook_path", "path", "filePath", "filename"];
        keys.iter().find_map(|key| self.input.get(key)?.as_str())
    }

    /// Whether it hands work to a subagent.
    pub fn starts_subagent(&self) -> bool {
        matches!(self.tool.as_str(), "Task" | "Agent" | "spawn_agent")
    }

    /// Whether it only fetches more of what an earlier command prints.
    pub(crate) fn follows_command(&self) -> bool {
        matches!(self.tool.as_str(), "BashOutput" | "TaskOutput" | "write_stdin")
    }
}

impl Step<'_> {
    /// What the tool said, without a line that only gives the exit code.
    pub fn output(&self) -> &str {
        let output = self.end.map_or("", |end| &end.output);
        match output.strip_prefix("Exit code ") {
            Some(rest) => rest.split_once('\n').map_or("", |(_, said)| said),
            None => output,
        }
    }

    /// Whether the user stopped or declined it.
    pub fn interrupted(&self) -> bool {
        self.end.is_some_and(|end| end.interrupted)
    }

    /// Whether it failed or was refused. An interrupt is no failure, nor is an exit code that is an
    /// answer, such as that of a `grep` that found nothing.
    pub fn failed(&self) -> bool {
        let Some(end) = self.end.filter(|end| end.ok == Some(false) && !end.interrupted) else {
            return false;
        };
        let is_silent = self.output().trim().is_empty();
        !self.stages.last().is_some_and(|last| match end.exit_code {
            Some(1) if last.compares() => {
                self.stages.iter().all(|it| it.compares() || it.only_reads())
            }
            Some(1) | None => last.answers_by_exit_code() && is_silent,
            Some(_) => false,
        })
    }

    /// Why it was refused before running, if it was.
    pub fn invalid(&self) -> Option<Invalid> {
        let end = self.end.filter(|end| end.ok != Some(true) && !end.interrupted)?;
        let mut said = &end.output[..end.output.floor_char_boundary(2048)];
        let (is_shell, is_refusal) = (!self.stages.is_empty(), said.contains("<tool_use_error>"));
        if is_shell
            && end.ok.is_some()
            && (end.exit_code == Some(127) || said.contains("command not found"))
        {
            return Some(Invalid::Missing);
        }
        if end.exit_code.is_some() && is_shell {
            return None;
        }
        // What follows may be a program's or a file's own words.
        if !is_refusal && (is_shell || end.ok.is_none()) {
            said = said.lines().next().unwrap_or_default();
        }
        let is_file_tool =
            !is_shell && (self.call.path().is_some() || self.call.tool == "apply_patch");
        Some(
            if found!(
                r"(?i)InputValidationError|validation error|missing (\d+ )?required|required (parameter|argument|property)|unexpected (keyword )?(parameter|argument)|invalid (json|arguments|param)|(failed|unable) to parse (\w+ )?(arguments|input)|could not be parsed",
                said
            ) {
                Invalid::Schema
            } else if found!(
                r"(?i)no such tool available|unknown tool|\btool (\S+ )?(was )?not found|^unsupported (custom tool )?call",
                said
            ) {
                Invalid::UnknownTool
            } else if found!(r"(?i)has not been read yet|modified since read", said) {
                Invalid::Precondition
            } else if found!(
                r"(?i)string to replace not found|found \d+ matches of|^(<tool_use_error>)?found \d+ matches|apply_patch verification failed",
                said
            ) && (end.ok.is_some() || is_file_tool)
            {
                Invalid::State
            } else if found!(r"(?i)file does not exist|command not found", said)
                || (is_file_tool && found!(r"(?i)no such file or directory", said))
            {
                Invalid::Missing
            } else if found!(
                r"(?i)requested permissions? to|permission to use .* denied|requires? approval|was blocked\. for security|PreToolUse.*hook|blocked by (\S+ ){0,2}hook|rejected by (the )?(user|policy)",
                said
            ) {
                Invalid::Denied
            } else {
                return is_refusal.then_some(Invalid::Other);
            },
        )
    }

    /// Whether a word of its shell command is `path`, or ends in it.
    pub fn names(&self, path: &str) -> bool {
        let written = self.stages.iter().flat_map(|it| &it.writes).map(|(to, _)| to);
        self.stages
            .iter()
            .flat_map(|it| &it.words)
            .chain(written)
            .any(|word| path_ends_in(word, path))
    }

    /// Whether it was neither refused nor declined. A missing command may follow ones that ran.
    pub fn ran(&self) -> bool {
        let in_part = |why| why == Invalid::Missing && self.stages.len() > 1;
        !self.interrupted() && self.invalid().is_none_or(in_part)
    }

    /// The name of each program that its shell line runs.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.stages.iter().map(Stage::program)
    }

    /// Whether the tests that it ran passed, if it ran any.
    pub(crate) fn tests_passed(&self) -> Option<bool> {
        if let Some(summary) = self.tests {
            return Some(summary.failed == 0);
        }
        // With no summary, only the last stage's exit code is known.
        self.end?.ok.filter(|_| self.stages.last().is_some_and(Stage::runs_tests) && self.ran())
    }

    pub(crate) fn only_reads(&self) -> bool {
        matches!(
            self.call.tool.as_str(),
            "Read" | "Grep" | "Glob" | "LS" | "WebFetch" | "WebSearch"
        ) || (!self.stages.is_empty() && self.stages.iter().all(Stage::only_reads))
            || ["read", "get", "list", "search", "fetch", "view"]
                .iter()
                .any(|it| self.call.bare_tool().starts_with(it))
    }

    /// Whether it polls, drives a browser, or waits on a subagent or the user: all repeat by nature.
    pub(crate) fn waits(&self) -> bool {
        self.call.follows_command()
            || self.call.starts_subagent()
            || self.stages.iter().any(Stage::polls)
            || found!(
                r"(?i)browser|playwright|puppeteer|chrome|computer|wait|sleep|poll|^(Monitor|TaskList|TaskGet|AskUserQuestion|ExitPlanMode|request_user_input)$",
                self.call.tool
            )
    }
}

/// Whether `path` is `end`, or ends in it at a folder's boundary.
pub fn path_ends_in(path: &str, end: &str) -> bool {
    let end = end.trim_start_matches("./");
    path.strip_suffix(end)
        .is_some_and(|rest| rest.is_empty() || end.starts_with('/') || rest.ends_with(['/', '\\']))
}
