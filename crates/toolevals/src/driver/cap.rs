//! Cuts a tool's output down to what a model is given.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use trialgate_records::{Error, Result, named_enum};
use trialgate_trace::Cut;

/// Room for the longest note of what was left out.
const MIN_BYTES: usize = 128;

named_enum! {
    /// How an output is cut.
    #[derive(Default)]
    pub enum CapMode {
        /// JSON stays valid and keeps its keys. Text keeps whole lines from both ends.
        #[default]
        Structure = "structure",
        /// Only the start is kept.
        Prefix = "prefix",
        /// Nothing is cut.
        None = "none",
    }
}

/// The most of one tool call's output that a model is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputCap {
    /// How to cut.
    pub mode: CapMode,
    /// The size to cut to; at least 128.
    pub max_bytes: usize,
}

impl Default for OutputCap {
    fn default() -> Self {
        Self { mode: CapMode::Structure, max_bytes: 16 << 10 }
    }
}

impl OutputCap {
    pub(crate) fn check(&self) -> Result<()> {
        if self.max_bytes >= MIN_BYTES {
            return Ok(());
        }
        Err(Error::spec(format!("`max_bytes` is {}", self.max_bytes))
            .help(format!("give at least {MIN_BYTES}, or set `mode = \"none\"`")))
    }

    /// What is delivered of `output`, and how it was cut. `None` if it goes untouched.
    ///
    /// ```
    /// use trialgate_toolevals::{CapMode, OutputCap};
    ///
    /// let output = serde_json::json!({"rows": vec!["a row"; 99], "next": "page 2"}).to_string();
    /// let cap = OutputCap { mode: CapMode::Structure, max_bytes: 128 };
    /// let (delivered, _) = cap.apply(&output).unwrap();
    /// // The keys and `next` take 25 bytes, the brackets and note 20, and each row 8.
    /// assert!(delivered.ends_with(r#""…89 more items"],"next":"page 2"}"#));
    /// ```
    pub fn apply(&self, output: &str) -> Option<(String, Cut)> {
        let limit = self.max_bytes.max(MIN_BYTES);
        if self.mode == CapMode::None || output.len() <= limit {
            return None;
        }
        let (was_json, document) = (is_json(output), serde_json::from_str::<Value>(output).ok());
        let keys = || document.iter().filter_map(Value::as_object).flat_map(Map::keys);
        let (delivered, keys_delivered) = match self.mode {
            CapMode::Structure if was_json => {
                match document.as_ref().filter(|document| least(document) <= limit) {
                    Some(document) => (fit(document, limit).to_string(), keys().count()),
                    None => (last_resort(keys(), output.len(), limit), 0),
                }
            }
            CapMode::Structure => (head_and_tail(output, limit), 0),
            _ => {
                let kept = &output[..output.floor_char_boundary(limit)];
                let note = format!("\n[truncated {} bytes]", output.len() - kept.len());
                (kept.to_owned() + &note, keys_in_prefix(kept).min(keys().count()))
            }
        };
        let (mode, valid_json) = (self.mode.to_string(), is_json(&delivered));
        Some((delivered, Cut { mode, was_json, valid_json, keys_delivered: keys_delivered as u64 }))
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

fn cut_text(start: &str, whole: &str) -> Value {
    format!("{start}…[{} chars]", whole.chars().count()).into()
}

fn more_items(count: usize) -> Value {
    format!("…{count} more items").into()
}

/// The size of an object's braces, keys, colons and commas.
fn frame(fields: &Map<String, Value>) -> usize {
    fields.keys().map(|key| size(&key.as_str().into()) + 2).sum::<usize>().max(1) + 1
}

/// The smallest size that `value` can be cut to.
fn least(value: &Value) -> usize {
    match value {
        Value::String(text) => size(value).min(size(&cut_text("", text))),
        Value::Array(items) => size(value).min(size(&more_items(items.len())) + 2),
        Value::Object(fields) => frame(fields) + fields.values().map(least).sum::<usize>(),
        _ => size(value),
    }
}

/// `value` in at most `budget` bytes, which is no less than its [`least`].
fn fit(value: &Value, budget: usize) -> Value {
    match value {
        _ if size(value) <= budget => value.clone(),
        Value::String(text) => {
            let mut room = budget - size(&cut_text("", text));
            let overflows = |(_, letter): &(usize, char)| {
                let left = room.checked_sub(size(&letter.to_string().into()) - 2);
                left.map(|left| room = left).is_none()
            };
            cut_text(&text[..text.char_indices().find(overflows).map_or(0, |(at, _)| at)], text)
        }
        Value::Array(items) => fit_items(items, budget),
        Value::Object(fields) => fit_fields(fields, budget),
        _ => value.clone(),
    }
}

fn fit_items(items: &[Value], budget: usize) -> Value {
    // Each kept item is followed by a comma, and the last by the note, if there is one.
    let note = |left: usize| if left == 0 { 0 } else { size(&more_items(left)) + 1 };
    let (mut kept, mut used) = (Vec::new(), 1);
    for (at, item) in items.iter().enumerate() {
        let room = budget.saturating_sub(used + 1 + note(items.len() - at - 1));
        let is_whole = size(item) <= room;
        // A part of the first item still shows what the items look like.
        if is_whole || at == 0 && least(item) <= room {
            kept.push(fit(item, room));
            used += size(&kept[at]) + 1;
        }
        if !is_whole {
            break;
        }
    }
    let left = items.len() - kept.len();
    kept.extend((left > 0).then(|| more_items(left)));
    kept.into()
}

/// Each field gets an equal share of the spare bytes. What a small one leaves goes to the larger.
fn fit_fields(fields: &Map<String, Value>, budget: usize) -> Value {
    let mut parts: Vec<_> = fields.iter().map(|(key, value)| (key, value, least(value))).collect();
    let mut spare = budget - frame(fields) - parts.iter().map(|part| part.2).sum::<usize>();
    parts.sort_by_cached_key(|&(_, value, least)| size(value) - least);
    let mut fitted: Map<_, _> = fields.keys().map(|key| (key.clone(), Value::Null)).collect();
    for (done, &(key, value, least)) in parts.iter().enumerate() {
        fitted[key] = fit(value, least + spare / (parts.len() - done));
        spare = spare + least - size(&fitted[key]);
    }
    fitted.into()
}

fn last_resort<'a>(keys: impl Iterator<Item = &'a String>, bytes: usize, limit: usize) -> String {
    let mut note = json!({ "_truncated": true, "keys": [], "original_bytes": bytes });
    let room = limit - size(&note) + 2;
    note["keys"] = fit(&keys.cloned().collect(), room);
    note.to_string()
}

/// The number of an object's own keys in the start of its text.
fn keys_in_prefix(start: &str) -> usize {
    let (mut depth, mut is_quoted, mut is_escaped, mut keys) = (0_i64, false, false, 0);
    for byte in start.bytes() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b':' if depth == 1 => keys += 1,
            _ => {}
        }
    }
    keys
}

/// Whole lines from both ends. An end whose first line is too long gets a part of that line.
fn head_and_tail(text: &str, limit: usize) -> String {
    let lines = text.lines().count();
    let note = |omitted: usize| format!("[… omitted {omitted} of {lines} lines …]\n");
    let room = limit - note(lines).len() - 1;
    let start = &text[..text.floor_char_boundary(room * 3 / 5)];
    let head = start.rfind('\n').map_or(start, |end| &start[..=end]);
    let from = text.ceil_char_boundary(text.len() - (room - head.len()));
    let end = text[from..].strip_suffix('\n').unwrap_or(&text[from..]);
    let tail = match end.find('\n') {
        Some(at) if !text[..from].ends_with('\n') => &text[from + at + 1..],
        _ => &text[from..],
    };
    // A line of which any part is missing counts as omitted.
    let omitted = text[head.len()..text.len() - tail.len()].lines().count();
    format!("{head}{}{}{tail}", if head.ends_with('\n') { "" } else { "\n" }, note(omitted))
}
