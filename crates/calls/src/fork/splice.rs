//! Puts a recorded history in place of the prompt that an agent was started with.

use std::path::Path;

use serde_json::Value;
use trialgate_providers::canonicalise;

use crate::Request;
use crate::request::texts;

pub(super) struct Splice {
    /// The agent's whole prompt, which no model is ever sent.
    pub marker: String,
    history: Vec<Value>,
    /// A system prompt in place of the agent's own.
    system: Option<Value>,
}

impl Splice {
    /// The history names the files of the repository at `root`. Left so, it would lead the agent to
    /// change those, and not their `copy`.
    pub fn new(
        marker: String,
        request: &Request,
        own_system: bool,
        root: &Path,
        copy: &Path,
    ) -> Self {
        let mut history = request.messages.clone();
        for message in &mut history {
            // The agent sets its own cache marks, and the API allows only four.
            canonicalise(message);
            relocate(message, root, copy);
        }
        Self { marker, history, system: own_system.then(|| request.system().into()) }
    }

    /// The body to send in place of `body`, if that is of the conversation that the marker began.
    pub fn apply(&self, body: &[u8]) -> Option<Vec<u8>> {
        let mut body: Value = serde_json::from_slice(body).ok()?;
        // A side call, as for a title, may quote the prompt, but has no tools.
        body["tools"].as_array().filter(|tools| !tools.is_empty())?;
        let messages = body.get_mut("messages")?.as_array_mut()?;
        let opening = messages.iter().take_while(|it| it["role"] != "assistant").count();
        let mut said = messages[..opening].iter().flat_map(|it| texts(&it["content"]));
        said.any(|text| text.contains(&self.marker)).then_some(())?;
        drop(said);
        messages.splice(..opening, self.history.iter().cloned());
        self.system.iter().for_each(|system| body["system"] = system.clone());
        serde_json::to_vec(&body).ok()
    }
}

/// Makes the paths under `root` in `value` lead under `copy`.
pub(super) fn relocate(value: &mut Value, root: &Path, copy: &Path) {
    match value {
        Value::String(text) => {
            let (root, copy) = (&*root.to_string_lossy(), &*copy.to_string_lossy());
            let is_name = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
            let (mut moved, mut done) = (String::new(), 0);
            for (at, _) in text.match_indices(root) {
                let end = at + root.len();
                let next = text[end..].trim_start_matches('.');
                if !text[..at].ends_with(is_name) && !next.starts_with(is_name) {
                    moved.extend([&text[done..at], copy]);
                    done = end;
                }
            }
            *text = moved + &text[done..];
        }
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, root, copy)),
        // Signed thinking is refused if it is changed.
        Value::Object(fields) if !fields.contains_key("signature") => {
            fields.values_mut().for_each(|item| relocate(item, root, copy));
        }
        _ => {}
    }
}
