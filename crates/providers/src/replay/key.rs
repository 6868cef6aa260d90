//! What makes two model requests the same.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trialgate_records::{Digest, RequestPart};

/// Fields that do not change what the model answers.
const INCIDENTAL: [&str; 4] = ["stream", "stream_options", "metadata", "user"];
const CONVERSATIONS: [&str; 2] = ["messages", "input"];

/// The hashes of a request. Each part that may be overlooked has its own, and the request itself is
/// never kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Key {
    rest: String,
    system: String,
    tools: String,
    model: String,
}

impl Key {
    /// `places` are texts that differ from run to run, each with what stands for it.
    pub fn of(api: &str, mut request: Value, places: &[(String, &str)]) -> Self {
        normalise(&mut request, places);
        let mut fields = if let Value::Object(fields) = request {
            fields
        } else {
            Map::from_iter([("body".into(), request)])
        };
        fields.retain(|name, _| !INCIDENTAL.contains(&name.as_str()));
        let mut take = |name: &str| fields.remove(name).unwrap_or_default();
        let (mut system, tools, model) =
            (vec![take("system"), take("instructions")], take("tools"), take("model"));
        for name in CONVERSATIONS {
            if let Some(Value::Array(messages)) = fields.get_mut(name) {
                system.extend(messages.extract_if(.., |message| {
                    message["role"] == "system" || message["role"] == "developer"
                }));
            }
        }
        let hash = |value: Value| Digest::default().add_bytes(api).add_json(&value).hex();
        Self {
            rest: hash(fields.into()),
            system: hash(system.into()),
            tools: hash(tools),
            model: hash(model),
        }
    }

    /// The parts in which it differs from `other`; `None` if it differs elsewhere too.
    pub fn edits_from(&self, other: &Self) -> Option<Vec<RequestPart>> {
        let parts = [
            (RequestPart::System, self.system == other.system),
            (RequestPart::Tools, self.tools == other.tools),
            (RequestPart::Model, self.model == other.model),
        ];
        (self.rest == other.rest).then(|| {
            parts.into_iter().filter(|(_, is_same)| !is_same).map(|(part, _)| part).collect()
        })
    }
}

/// Takes out of a request what the model never sees: cache marks, and the list around a lone text.
pub fn canonicalise(request: &mut Value) {
    normalise(request, &[]);
}

fn normalise(value: &mut Value, places: &[(String, &str)]) {
    match value {
        Value::String(text) => {
            for (place, mark) in places.iter().filter(|(place, _)| place.len() > 1) {
                if text.contains(place) {
                    *text = text.replace(place, mark);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| normalise(item, places)),
        Value::Object(fields) => {
            fields.shift_remove("cache_control");
            for (name, value) in fields {
                normalise(value, places);
                if let Some(text) =
                    lone_text(value).filter(|_| name == "content" || name == "system")
                {
                    *value = text;
                }
            }
        }
        _ => {}
    }
}

/// The text of a list that is one plain text block.
fn lone_text(content: &Value) -> Option<Value> {
    let [block] = &content.as_array()?[..] else { return None };
    let is_text = ["text", "input_text", "output_text"].iter().any(|kind| block["type"] == *kind);
    (is_text && block.as_object()?.len() == 2).then(|| block.get("text").cloned())?
}
