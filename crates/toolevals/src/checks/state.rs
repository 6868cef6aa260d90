//! `state`: what files hold, and what commands print, once the agent is done.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trialgate_exec::MAX_OUTPUT_BYTES;
use trialgate_experiments::run::Document;
use trialgate_graders::Setup;
use trialgate_records::{Fault, Grade, Result};

use super::{Verdict, grade, parsed, run};
use crate::stage::{Stage, never_ran};
use crate::suite::Scope;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Assertion {
    file: Option<String>,
    command: Option<String>,
    exists: Option<bool>,
    #[serde(alias = "stdout_contains")]
    contains: Option<Value>,
    regex: Option<String>,
    json_path: Option<String>,
    equals: Option<Value>,
}

impl Assertion {
    pub(super) fn read_all(check: &Document) -> Result<Vec<Self>> {
        check.allow_keys(&["assert"])?;
        let items = check.get("assert").map(|list| list.items()).unwrap_or_default();
        if items.is_empty() {
            return Err(check.error("the check asserts nothing").help("add `assert = [{…}]`"));
        }
        items.iter().map(Self::read).collect()
    }

    fn read(document: &Document) -> Result<Self> {
        let own: Self = document.parse()?;
        let has_rule = own.graders().next().is_some();
        let flaw = match &own {
            Self { file, command, .. } if file.is_some() == command.is_some() => {
                "exactly one of `file` and `command`"
            }
            Self { json_path, equals, .. } if json_path.is_some() != equals.is_some() => {
                "both `json_path` and `equals`, or neither"
            }
            Self { command: Some(_), exists: Some(_), .. } => "a `file` for `exists`",
            Self { exists: Some(false), .. } if has_rule => "nothing beside `exists = false`",
            _ => {
                for spec in own.graders().filter(|spec| !Scope::varies(&spec.to_string())) {
                    let built = parsed(spec).and_then(|spec| spec.build(&Setup::default()));
                    built.map_err(|error| document.blame(&[] as &[&str], error))?;
                }
                return Ok(own);
            }
        };
        Err(document.error(format!("an assertion needs {flaw}")).help("correct it"))
    }

    /// The code graders that its text must pass.
    fn graders(&self) -> impl Iterator<Item = Value> {
        let Self { contains, regex, json_path, equals, .. } = self;
        let specs = [
            contains.as_ref().map(|value| json!({ "kind": "contains", "value": value })),
            regex.as_ref().map(|pattern| json!({ "kind": "regex", "pattern": pattern })),
            json_path
                .as_ref()
                .map(|at| json!({ "kind": "json-path", "path": at, "equals": equals })),
        ];
        specs.into_iter().flatten()
    }

    /// The first that does not hold, or else the last, with the text that it looked at.
    pub(super) async fn test_all(all: &[Self], stage: &Stage) -> Result<(Verdict, String), Fault> {
        let mut last = (Ok(Grade::pass()), String::new());
        for written in all {
            last = stage.scope.filled(written).map_err(never_ran)?.test(stage).await?;
            if let Ok(Grade { pass: false, reason, .. }) = &mut last.0 {
                let subject = written.file.as_ref().or(written.command.as_ref());
                *reason = format!("`{}`: {reason}", subject.map_or("", String::as_str));
            }
            if !last.0.as_ref().is_ok_and(|grade| grade.pass) {
                break;
            }
        }
        Ok(last)
    }

    async fn test(&self, stage: &Stage) -> Result<(Verdict, String), Fault> {
        let fail = |reason: String| Ok((Ok(Grade::fail(reason)), String::new()));
        let text = if let Some(line) = &self.command {
            match run(stage, line, None).await? {
                (grade, ran) if grade.pass => ran.stdout,
                (grade, ran) => return Ok((Ok(grade), ran.stdout + &ran.stderr)),
            }
        } else {
            let path = stage.sandbox.work().join(self.file.as_deref().unwrap_or_default());
            match (path.symlink_metadata().is_ok(), self.exists.unwrap_or(true)) {
                (true, false) => return fail("it exists".into()),
                (false, true) => return fail("it does not exist".into()),
                _ if self.graders().next().is_none() => String::new(),
                _ => match read(&path) {
                    Ok(text) => text,
                    Err(cause) => return fail(cause.to_string()),
                },
            }
        };
        for spec in self.graders() {
            let verdict = grade(spec, &stage.sandbox.work(), "", &text, None).await;
            if !verdict.as_ref().is_ok_and(|grade| grade.pass) {
                return Ok((verdict, text));
            }
        }
        Ok((Ok(Grade::pass()), text))
    }
}

/// The agent chose what is at `path`, so it may be a pipe, or endless.
fn read(path: &Path) -> std::io::Result<String> {
    let about = path.metadata()?;
    if !about.is_file() || about.len() > MAX_OUTPUT_BYTES as u64 {
        let most = MAX_OUTPUT_BYTES >> 20;
        return Err(std::io::Error::other(format!("it is not a file of at most {most} MiB")));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
