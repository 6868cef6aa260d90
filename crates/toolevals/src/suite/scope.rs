//! `${sandbox}`, `${fixtures}` and `${answers.PATH}`.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trialgate_graders::JsonPath;
use trialgate_records::{Error, Result, text_of};

/// Under these keys, a text that is only a placeholder takes the type of its answer.
const TYPED_KEYS: [&str; 5] = ["value", "equals", "args", "arguments", "content"];

/// What the placeholders stand for in one trial.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub sandbox: PathBuf,
    pub fixtures: PathBuf,
    /// What the setup wrote to `hidden/answers.json`.
    pub answers: Value,
}

impl Scope {
    /// Whether `text` is filled in differently in each trial.
    pub fn varies(text: &str) -> bool {
        text.contains("${sandbox}") || text.contains("${answers.")
    }

    /// `text` with its placeholders filled in. Any other `${…}` is left for a shell.
    pub fn text(&self, text: &str) -> Result<String> {
        let mut parts = text.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}').unwrap_or_default();
            match self.look_up(name)? {
                Some(value) => filled.extend([&*text_of(&value), rest]),
                None => filled.extend(["${", part]),
            }
        }
        Ok(filled)
    }

    /// `spec` with every text in it filled in.
    pub fn filled<T: Serialize + DeserializeOwned>(&self, spec: &T) -> Result<T> {
        let mut value = serde_json::to_value(spec).map_err(Error::spec)?;
        self.fill(&mut value, false)?;
        serde_json::from_value(value).map_err(Error::spec)
    }

    fn fill(&self, value: &mut Value, is_typed: bool) -> Result<()> {
        match value {
            Value::String(text) => {
                let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
                let alone = name.filter(|name| is_typed && !name.contains('}'));
                *value = match self.look_up(alone.unwrap_or_default())? {
                    Some(answer) => answer,
                    None => self.text(text)?.into(),
                };
                Ok(())
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill(item, is_typed)),
            Value::Object(fields) => fields.iter_mut().try_for_each(|(key, field)| {
                self.fill(field, is_typed || TYPED_KEYS.contains(&key.as_str()))
            }),
            _ => Ok(()),
        }
    }

    fn look_up(&self, name: &str) -> Result<Option<Value>> {
        Ok(Some(match (name, name.strip_prefix("answers.")) {
            ("sandbox", _) => self.sandbox.to_string_lossy().into(),
            ("fixtures", _) => self.fixtures.to_string_lossy().into(),
            (_, Some(path)) => {
                let path: JsonPath = path.parse().map_err(Error::spec)?;
                path.get(&self.answers).cloned().ok_or_else(|| {
                    Error::spec(format!("the setup wrote no `{path}` to hidden/answers.json"))
                })?
            }
            _ => return Ok(None),
        }))
    }
}
