//! Shows a tap's records to the `calls` grader, as the tool calls of a trace.

use serde_json::{Value, json};
use trialgate_mcp::{Class, Exchange, TapRecord};

use crate::suite::Cli;
use crate::tap::CommandLine;

/// The grader's spec as it applies to this target, and the trace to grade.
pub(super) fn as_trace(mut spec: Value, tap: &[TapRecord], cli: Option<&Cli>) -> (Value, String) {
    let wanted = cli.map(|cli| Wanted::of(&mut spec, &cli.bin)).unwrap_or_default();
    let event = |(at, record): (usize, &TapRecord)| {
        let (tool, input) = match &record.exchange {
            Exchange::Cli(call) => wanted.reading(&call.argv, record.class),
            Exchange::Mcp(_) => (record.tool.clone(), record.args.clone()),
        };
        let payload = json!({ "tool": tool, "call_id": at.to_string(), "input": input });
        json!({ "kind": "tool.start", "payload": payload })
    };
    let calls = tap.iter().filter(|record| record.class != Class::Meta);
    (spec, calls.enumerate().map(event).collect::<Value>().to_string())
}

/// What a check's matchers ask of a command line. Only the program knows whether the `x` of
/// `--force x` is the flag's value, so each call is read the way that the check means.
#[derive(Default)]
struct Wanted {
    tools: Vec<String>,
    bare_flags: Vec<String>,
}

impl Wanted {
    /// Also drops the program's name from each `tool`, and makes numbers text, as flags' values are.
    fn of(spec: &mut Value, bin: &str) -> Self {
        let mut wanted = Self::default();
        let lists = spec.as_object_mut().into_iter().flat_map(|fields| fields.values_mut());
        for item in lists.filter_map(Value::as_array_mut).flatten() {
            for (name, value) in
                item.get_mut("args").and_then(Value::as_object_mut).into_iter().flatten()
            {
                match value {
                    Value::Bool(true) => wanted.bare_flags.push(name.clone()),
                    Value::Number(number) => *value = number.to_string().into(),
                    _ => {}
                }
            }
            let tool = if item.is_object() { &mut item["tool"] } else { item };
            let mut words = tool.as_str().unwrap_or_default().split_whitespace().peekable();
            words.next_if_eq(&bin);
            let subcommand = words.collect::<Vec<_>>().join(" ");
            wanted.tools.push(subcommand.clone());
            *tool = subcommand.into();
        }
        wanted
    }

    fn reading(&self, argv: &[String], class: Class) -> (String, Value) {
        let mut line = CommandLine::of(argv);
        for name in
            line.maybe_bare.iter().filter(|name| self.bare_flags.iter().any(|it| it == *name))
        {
            line.flags.insert((*name).into(), true.into());
        }
        let fits = |words: &[&str]| {
            let is_start =
                |tool: &&String| words.starts_with(&Vec::from_iter(tool.split_whitespace()));
            self.tools.iter().filter(is_start).count()
        };
        let mut words =
            if fits(&line.non_flags) > fits(&line.words) { line.non_flags } else { line.words };
        // To read `delete --help` is not to delete.
        if class == Class::Help && words.first() != Some(&"help") {
            words.insert(0, "help");
        }
        line.flags.insert("argv".into(), argv.into());
        (words.join(" "), line.flags.into())
    }
}
