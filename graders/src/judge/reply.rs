//! Finds the verdict in a judge's reply. Prose is never searched for a word.

use serde_json::{Map, Value, json};

/// The fields of a reply.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fields(Map<String, Value>);

impl Fields {
    pub fn of(value: &Value) -> Option<Self> {
        let fields = value.as_object()?.iter();
        Some(Self(fields.map(|(key, value)| (key.to_lowercase(), value.clone())).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// A field's text, in lower case.
    pub fn word(&self, key: &str) -> Option<String> {
        self.get(key).map(|value| trialgate_records::text_of(value).trim().to_lowercase())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.word(key)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn reason(&self) -> String {
        let said = ["reason", "reasoning", "explanation"].iter().find_map(|key| self.get(key));
        said.and_then(Value::as_str).unwrap_or_default().trim().into()
    }
}

/// What a judge concluded, and why.
pub(super) struct Said<T> {
    pub answer: T,
    pub reason: String,
}

/// The one verdict in `reply`: in a JSON object, or else alone on the first line. What the judge
/// copied from a graded output is not its verdict.
pub(super) fn verdict<T: PartialEq>(
    reply: &str,
    outputs: &[&str],
    read: impl Fn(&Fields) -> Option<T>,
) -> Result<Said<T>, &'static str> {
    let reply = match reply.trim_start().strip_prefix("<think>") {
        Some(thinking) => thinking.split_once("</think>").map_or("", |(_, rest)| rest),
        None => reply,
    };
    let said = |fields: &Fields| Some(Said { answer: read(fields)?, reason: fields.reason() });
    let mut found: Vec<_> = objects(reply, false).filter(|it| read(it).is_some()).collect();
    let is_copied = if found.is_empty() {
        let (line, fields) = first_line(reply).ok_or("holds no verdict")?;
        let has_line = |output: &&str| output.lines().any(|own| own.trim() == line);
        found.extend(Some(fields).filter(|_| !outputs.iter().any(has_line)));
        found.is_empty()
    } else {
        for quoted in outputs.iter().flat_map(|output| objects(output, true)) {
            found.retain(|fields| *fields != quoted);
        }
        found.is_empty()
    };
    let mut verdicts = found.iter().filter_map(said);
    match verdicts.next() {
        _ if is_copied => Err("only repeats the graded output"),
        None => Err("holds no verdict"),
        Some(first) if verdicts.all(|other| other.answer == first.answer) => Ok(first),
        Some(_) => Err("holds verdicts that differ"),
    }
}

/// The JSON objects in `text`; with `nested`, also those within them.
fn objects(text: &str, nested: bool) -> impl Iterator<Item = Fields> {
    let mut end = 0;
    text.match_indices('{').filter_map(move |(at, _)| {
        if at < end || !text[at + 1..].trim_start().starts_with('"') {
            return None;
        }
        let mut values = serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>();
        let fields = Fields::of(&values.next()?.ok()?);
        end = if nested { at } else { at + values.byte_offset() };
        fields
    })
}

/// A first line such as `PASS` or `Verdict: fail`, with the rest as its reason.
fn first_line(reply: &str) -> Option<(&str, Fields)> {
    let mut lines =
        reply.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("```"));
    let line = lines.next()?;
    let bare = line.replace(['*', '`', '"'], "").to_lowercase();
    let word = bare.trim_start_matches("verdict:").trim_end_matches('.').trim();
    let reason = lines.collect::<Vec<_>>().join("\n");
    Some((line, Fields::of(&json!({ "verdict": word, "reason": reason }))?))
}
