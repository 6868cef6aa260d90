//! A request in its API's own form, read the same way for all three.

use serde_json::{Map, Value, json};
use trialgate_providers::Provider;

/// The fields, besides the messages, that are large and seldom change.
pub(crate) const LARGE_FIELDS: [&str; 3] = ["system", "instructions", "tools"];

/// The field that holds an API's messages.
pub(crate) fn messages_field(api: Provider) -> &'static str {
    if api == Provider::OpenAiResponses { "input" } else { "messages" }
}

/// A request's body. Fields that we do not know are kept, so that it can be sent again as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The API that it is for.
    pub api: Provider,
    /// All but the messages.
    pub fields: Map<String, Value>,
    /// The messages, with any that hold the system prompt.
    pub messages: Vec<Value>,
}

impl Request {
    /// The model that it names.
    pub fn model(&self) -> &str {
        self.fields.get("model").and_then(Value::as_str).unwrap_or_default()
    }

    /// The system prompt, its pieces joined by line breaks.
    pub fn system(&self) -> String {
        let fields = ["system", "instructions"].into_iter().filter_map(|it| self.fields.get(it));
        let messages = self.messages[..self.system_messages()].iter().map(|it| &it["content"]);
        fields.chain(messages).flat_map(texts).collect::<Vec<_>>().join("\n")
    }

    /// Replaces the whole system prompt. An empty text leaves none.
    pub fn set_system(&mut self, text: &str) {
        self.messages.drain(..self.system_messages());
        self.fields.retain(|name, _| name != "system" && name != "instructions");
        match self.api {
            _ if text.is_empty() => {}
            Provider::Anthropic => _ = self.fields.insert("system".into(), text.into()),
            Provider::OpenAiResponses => _ = self.fields.insert("instructions".into(), text.into()),
            Provider::OpenAi => {
                self.messages.insert(0, json!({ "role": "system", "content": text }))
            }
        }
    }

    fn system_messages(&self) -> usize {
        let is_system = |it: &&Value| it["role"] == "system" || it["role"] == "developer";
        self.messages.iter().take_while(is_system).count()
    }

    /// The messages after the system prompt.
    pub fn conversation(&self) -> &[Value] {
        &self.messages[self.system_messages()..]
    }

    /// The tools on offer, each with its name.
    pub fn tools(&self) -> impl Iterator<Item = (&str, &Value)> {
        let tools = self.fields.get("tools").and_then(Value::as_array).into_iter().flatten();
        tools.map(|tool| (about(tool, "name").or(tool["type"].as_str()).unwrap_or_default(), tool))
    }

    /// All but the model, system prompt, tools and messages.
    pub fn settings(&self) -> Map<String, Value> {
        let is_setting = |name: &str| name != "model" && !LARGE_FIELDS.contains(&name);
        let settings = self.fields.iter().filter(|(name, _)| is_setting(name));
        settings.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The body to send.
    pub fn body(&self) -> Map<String, Value> {
        let mut body = self.fields.clone();
        body.insert(messages_field(self.api).into(), self.messages.clone().into());
        body
    }

    /// Shows `visit` each text of the system prompt and of the messages that the model did not
    /// write. Tools' results are left out: they are what happened, whatever they quote.
    pub(crate) fn visit_texts(&mut self, mut visit: impl FnMut(&mut String)) {
        let is_system = |name: &str| name == "system" || name == "instructions";
        let fields = self.fields.iter_mut().filter(|it| is_system(it.0)).map(|it| it.1);
        let is_told = |it: &&mut Value| {
            ["system", "developer", "user"].iter().any(|role| it["role"] == *role)
        };
        let messages = self.messages.iter_mut().filter(is_told);
        for content in fields.chain(messages.filter_map(|it| it.get_mut("content"))) {
            let texts = match content {
                Value::Array(blocks) => {
                    blocks.iter_mut().filter_map(|it| it.get_mut("text")).collect()
                }
                text => vec![text],
            };
            for text in texts {
                if let Value::String(text) = text {
                    visit(text);
                }
            }
        }
    }
}

/// A tool's `name` or `description`, which chat completions keep a level down.
pub(crate) fn about<'a>(tool: &'a Value, key: &str) -> Option<&'a str> {
    [tool, &tool["function"], &tool["custom"]].into_iter().find_map(|it| it[key].as_str())
}

/// The texts of a string, or of a list of blocks.
pub(crate) fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let blocks = content.as_array().into_iter().flatten();
    content.as_str().into_iter().chain(blocks.filter_map(|block| block["text"].as_str()))
}
