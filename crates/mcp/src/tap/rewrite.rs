//! A variant's changes to what an agent reads of a server's tools.

use std::collections::BTreeMap;

use serde_json::Value;
use trialgate_records::{Error, Result};

use crate::Tool;

/// Changes to the answer to `tools/list`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rewrite {
    /// New descriptions, by tool.
    pub descriptions: BTreeMap<String, String>,
    /// New descriptions of parameters, by tool and then by parameter.
    pub param_descriptions: BTreeMap<String, BTreeMap<String, String>>,
    /// Tools that are left out of the list, and refused if they are called.
    pub hide_tools: Vec<String>,
}

impl Rewrite {
    /// Checks the names against the server's own `tools`. With a misspelt one, a variant would
    /// be the base under another name.
    ///
    /// # Errors
    ///
    /// At the first tool or parameter that the server does not have.
    pub fn check(&self, tools: &[Tool]) -> Result<()> {
        let find = |key: &str, name: &str| {
            tools.iter().find(|tool| tool.name == name).ok_or_else(|| {
                Error::unknown("tool", name, tools.iter().map(|tool| tool.name.as_str())).at(key)
            })
        };
        self.descriptions.keys().try_for_each(|name| find("descriptions", name).map(drop))?;
        self.hide_tools.iter().try_for_each(|name| find("hide_tools", name).map(drop))?;
        for (name, changes) in &self.param_descriptions {
            let known = find("param_descriptions", name)?.input_schema["properties"].as_object();
            let known = || known.into_iter().flat_map(|it| it.keys()).map(String::as_str);
            if let Some(stray) = changes.keys().find(|it| known().all(|known| known != *it)) {
                let error = Error::unknown("parameter", stray, known());
                return Err(error.at(format!("param_descriptions.{name}")));
            }
        }
        Ok(())
    }

    pub(super) fn hides(&self, tool: &str) -> bool {
        self.hide_tools.iter().any(|hidden| hidden == tool)
    }

    pub(super) fn apply(&self, tools: &mut Vec<Value>) {
        tools.retain(|tool| !tool["name"].as_str().is_some_and(|name| self.hides(name)));
        for tool in tools {
            let Some(name) = tool["name"].as_str().map(str::to_owned) else { continue };
            if let Some(text) = self.descriptions.get(&name) {
                describe(tool, text);
            }
            for (parameter, text) in self.param_descriptions.get(&name).into_iter().flatten() {
                let properties = tool.pointer_mut("/inputSchema/properties");
                if let Some(schema) = properties.and_then(|it| it.get_mut(parameter)) {
                    describe(schema, text);
                }
            }
        }
    }
}

fn describe(subject: &mut Value, text: &str) {
    if let Value::Object(fields) = subject {
        fields.insert("description".into(), text.into());
    }
}
