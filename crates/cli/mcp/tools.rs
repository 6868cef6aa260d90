//! The tools of `trialgate mcp`, and the command line that each call becomes.

use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};
use trialgate::records::text_of;
use trialgate::{Error, Result};

use Kind::{Count, Number, OneOf, Scalar, Switch, Text};

pub struct Tool {
    pub name: &'static str,
    about: &'static str,
    command: &'static [&'static str],
    parameters: &'static [Parameter],
    writes: bool,
}

struct Parameter {
    /// That of its flag, with `_` for `-`.
    name: &'static str,
    kind: Kind,
    place: Place,
    about: &'static str,
}

enum Kind {
    Text,
    OneOf(&'static [&'static str]),
    Count { default: u64 },
    Number,
    Switch,
    Scalar,
}

#[derive(PartialEq)]
enum Place {
    Flag,
    Required,
    Optional,
}

const fn flag(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, place: Place::Flag, about }
}

const fn required(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, place: Place::Required, about }
}

const fn limit(default: u64) -> Parameter {
    flag("limit", Count { default }, "How many to list")
}

const TARGET: &str = "`case:ID`, `trial:EXPERIMENT:CASE:NUMBER`, `event:ID` or a session's id";

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "exp_list",
        about: "Lists the stored experiments, newest first, each with its pass rate and interval.",
        command: &["exp", "list"],
        parameters: &[limit(20)],
        writes: false,
    },
    Tool {
        name: "exp_compare",
        about: "Compares two runs case by case. Gives B - A with its interval, a verdict, caveats, \
            and the decision of a gate.",
        command: &["exp", "compare"],
        parameters: &[
            required(
                "a",
                Text,
                "The baseline: an experiment's id or name, `latest`, or a results file",
            ),
            Parameter {
                name: "b",
                kind: Text,
                place: Place::Optional,
                about: "The candidate. Leave it out if `a` holds both sides",
            },
            flag(
                "metric",
                Text,
                "A grader, `score`, `cost`, `latency`, `tokens` or a numeric column",
            ),
            flag("lower_is_better", Switch, "A smaller value of `metric` is an improvement"),
            flag("by", Text, "Also compare within each value of this column or metadata key"),
            flag("cluster", Text, "The column or metadata key that groups related cases"),
            flag(
                "gate",
                OneOf(&["better", "no-worse", "no-regression"]),
                "What B must be, to ship",
            ),
            flag("margin", Number, "The loss that the gate tolerates; 0.02 is 2 points of a rate"),
        ],
        writes: false,
    },
    Tool {
        name: "session_list",
        about: "Lists captured agent sessions, newest first, with their flags, tokens and cost.",
        command: &["sessions"],
        parameters: &[
            flag(
                "where",
                Text,
                "Terms that must all hold, such as `is:flagged cost>1 since:7d sort:-cost`. Keys: \
                agent model repo branch title flag skill turns tools tool.errors tokens cost \
                duration since until tool mcp. A bare word searches the text",
            ),
            flag("subagents", Switch, "Include subagents"),
            flag("include_runs", Switch, "Include the trials of experiments"),
            limit(20),
        ],
        writes: false,
    },
    Tool {
        name: "session_get",
        about: "Gives one session with its events.",
        command: &["show"],
        parameters: &[required("session", Text, "Its id, the start of its id, or `latest`")],
        writes: false,
    },
    Tool {
        name: "eval_candidates",
        about: "Ranks the captured sessions that would make good eval tasks.",
        command: &["eval", "candidates"],
        parameters: &[
            flag("since", Text, "A date, a while ago such as `7d`, or `all`; by default `14d`"),
            flag("repo", Text, "A repository's folder, or `all`; by default this one"),
            flag("flagged", Switch, "Only sessions with a failure flag"),
            limit(10),
        ],
        writes: false,
    },
    Tool {
        name: "score_add",
        about: "Gives a case, trial, event or session a named value. It replaces the score of that \
            name which the same author gave through this tool.",
        // What an agent says must never pass for a human label, by which judges are calibrated.
        command: &["score", "add", "--source=api"],
        parameters: &[
            required("target", Text, TARGET),
            required("name", Text, "What the score measures"),
            required("value", Scalar, "A number, true or false, a category or text"),
            flag(
                "type",
                OneOf(&["numeric", "boolean", "categorical", "text"]),
                "Its type; by default that of the name's config, else how the value looks",
            ),
            flag("comment", Text, "Why it is given"),
            flag("author", Text, "Who gives it"),
        ],
        writes: true,
    },
    Tool {
        name: "score_list",
        about: "Lists scores, newest first.",
        command: &["score", "list"],
        parameters: &[
            flag("target", Text, TARGET),
            flag("name", Text, "Only those of this name"),
            flag(
                "source",
                OneOf(&["human", "judge", "code", "api"]),
                "Only those from this source",
            ),
            flag("session", Text, "Only those of this session"),
            flag("since", Text, "Only those since a date, or a while ago such as `2h` or `7d`"),
            limit(50),
        ],
        writes: false,
    },
];

impl Tool {
    pub fn listed(&self) -> rmcp::model::Tool {
        let properties = self.parameters.iter().map(|it| (it.name.to_owned(), it.schema()));
        let required = self.parameters.iter().filter(|it| it.place == Place::Required);
        let schema = Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), Map::from_iter(properties).into()),
            ("required".into(), required.map(|it| it.name).collect()),
            ("additionalProperties".into(), false.into()),
        ]);
        let hints =
            ToolAnnotations::new().read_only(!self.writes).idempotent(true).open_world(false);
        rmcp::model::Tool::new(self.name, self.about, schema).with_annotations(hints)
    }

    /// Each value is joined to its flag or stands after `--`, so none can be taken as a flag.
    pub fn argv(&self, arguments: &Map<String, Value>) -> Result<Vec<String>> {
        let names = || self.parameters.iter().map(|it| it.name);
        if let Some(stray) = arguments.keys().find(|key| names().all(|name| name != *key)) {
            return Err(Error::unknown("argument", stray, names()));
        }
        let mut flags: Vec<String> = self.command.iter().map(|&word| word.into()).collect();
        let mut rest = vec!["--json".into(), "--".into()];
        for parameter in self.parameters {
            let Some(value) = parameter.value(arguments)? else { continue };
            let flag = format!("--{}", parameter.name.replace('_', "-"));
            match (&parameter.place, &parameter.kind) {
                (Place::Flag, Switch) => flags.extend((value == true).then_some(flag)),
                (Place::Flag, _) => flags.push(format!("{flag}={}", text_of(&value))),
                _ => rest.push(text_of(&value).into_owned()),
            }
        }
        Ok([flags, rest].concat())
    }
}

impl Parameter {
    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            Text => json!({ "type": "string" }),
            OneOf(choices) => json!({ "type": "string", "enum": choices }),
            Count { default } => json!({ "type": "integer", "minimum": 1, "default": default }),
            Number => json!({ "type": "number" }),
            Switch => json!({ "type": "boolean" }),
            Scalar => {
                json!({ "anyOf": [{ "type": "number" }, { "type": "boolean" }, { "type": "string" }] })
            }
        };
        schema["description"] = self.about.into();
        schema
    }

    /// The command checks a value's text; only what has no text is refused here.
    fn value(&self, arguments: &Map<String, Value>) -> Result<Option<Value>> {
        let wrong = |what| Err(Error::usage(format!("`{}` {what}", self.name)).help(self.about));
        match (arguments.get(self.name).unwrap_or(&Value::Null), &self.kind) {
            (Value::Null, _) if self.place == Place::Required => wrong("is missing"),
            (Value::Null, Count { default }) => Ok(Some((*default).into())),
            (Value::Null, _) => Ok(None),
            (value, Switch) if !value.is_boolean() => wrong("must be true or false"),
            (Value::Array(_) | Value::Object(_), _) => wrong("must be one plain value"),
            (Value::String(text), _) if text.contains('\0') => wrong("holds a NUL character"),
            (value, _) => Ok(Some(value.clone())),
        }
    }
}
