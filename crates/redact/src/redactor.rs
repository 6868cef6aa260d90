use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::json::{self, Field};
use crate::known::Known;
use crate::names::is_secret_name;
use crate::scan::{self, Edit};
use crate::{Personal, Purged, personal};

/// JSON in a string in JSON is followed this deep, and then read as plain text.
const MAX_NESTING: usize = 8;

type Finder = Arc<dyn Fn(&str) -> Vec<Range<usize>> + Send + Sync>;

/// Replaces the secrets it was told of, and whatever has the shape of a credential.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Known,
    ignores_shapes: bool,
    personal: Vec<Personal>,
    finders: Vec<(&'static str, Finder)>,
    purged: Option<Purged>,
}

/// A redactor that knows the credentials in this process's environment.
pub fn environment_redactor() -> Redactor {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    Redactor::new(variables)
}

impl Redactor {
    /// Knows the values in `env` that have a [secret name](is_secret_name), unless they are
    /// shorter than 8 characters or are existing paths.
    pub fn new(env: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut known = Known::default();
        for (name, value) in env {
            if is_secret_name(&name) && !Path::new(&value).exists() {
                known.add(&value, "env");
            }
        }
        Self { known, ..Self::default() }
    }

    /// Replaces nothing until it is told what to.
    pub fn blank() -> Self {
        Self::default().without_shapes()
    }

    /// Leaves alone what only has the shape of a credential, or stands under a secret's name.
    #[must_use]
    pub fn without_shapes(self) -> Self {
        Self { ignores_shapes: true, ..self }
    }

    /// Also replaces these kinds of personal data.
    #[must_use]
    pub fn with_personal(mut self, kinds: impl IntoIterator<Item = Personal>) -> Self {
        self.personal.extend(kinds);
        self
    }

    /// Also replaces what `find` finds. In JSON it is given each string, decoded.
    #[must_use]
    pub fn with_finder(
        mut self,
        kind: &'static str,
        find: impl Fn(&str) -> Vec<Range<usize>> + Send + Sync + 'static,
    ) -> Self {
        self.finders.push((kind, Arc::new(find)));
        self
    }

    /// Also replaces the values that were purged.
    #[must_use]
    pub fn with_purged(self, purged: Purged) -> Self {
        Self { purged: Some(purged), ..self }
    }

    /// Also replaces `value`, unless it is shorter than 8 characters: a stand-in key such as
    /// `none` would otherwise be cut out of ordinary text.
    #[must_use]
    pub fn with_secret(mut self, value: &str) -> Self {
        self.known.add(value, "secret");
        self
    }

    /// As [`with_secret`](Self::with_secret), for each of `values`.
    #[must_use]
    pub fn with_secrets(self, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        values.into_iter().fold(self, |all, value| all.with_secret(value.as_ref()))
    }

    /// `text` without its credentials; borrowed if it has none.
    ///
    /// JSON is redacted string by string, so it stays JSON, and its other bytes stay as they are.
    /// The time taken is linear in the length.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        apply(text, &self.edits(text, None, 0))
    }

    /// As [`Redactor::redact`], for a text that is known to be JSON and must stay so.
    pub fn redact_document<'a>(&self, json: &'a str) -> Cow<'a, str> {
        apply(json, &merge(self.document_edits(json, 0)))
    }

    /// Redacts every string and key in `value`, and the fields with names such as `password`.
    /// Returns whether anything changed.
    pub fn redact_json(&self, value: &mut Value) -> bool {
        self.redact_value(value, None)
    }

    fn redact_value(&self, value: &mut Value, field: Option<Field>) -> bool {
        let redacted = match value {
            Value::String(text) => owned(apply(text, &self.edits(text, field, 0))),
            Value::Number(number) => self.redact_number(&number.to_string(), field),
            Value::Array(items) => {
                let field = field.map(Field::item);
                return items
                    .iter_mut()
                    .fold(false, |changed, item| self.redact_value(item, field) | changed);
            }
            Value::Object(fields) => return self.redact_object(fields),
            Value::Null | Value::Bool(_) => None,
        };
        redacted.map(|text| *value = Value::String(text)).is_some()
    }

    fn redact_object(&self, fields: &mut Map<String, Value>) -> bool {
        let (mut changed, mut secret_keys) = (false, false);
        for (key, value) in fields.iter_mut() {
            changed |= self.redact_value(value, Field::named(key));
            secret_keys |= owned(self.redact(key)).is_some();
        }
        if secret_keys {
            for (place, (key, value)) in std::mem::take(fields).into_iter().enumerate() {
                let mut key = owned(self.redact(&key)).unwrap_or(key);
                // Two secrets may get one marker, and neither value may be lost.
                while fields.contains_key(&key) {
                    key = format!("{key}#{place}");
                }
                fields.insert(key, value);
            }
        }
        changed | secret_keys
    }

    /// The string to put in place of a JSON number that is a secret.
    pub(crate) fn redact_number(&self, digits: &str, field: Option<Field>) -> Option<String> {
        if !self.ignores_shapes && field.is_some_and(|field| field.hides_number(digits)) {
            return Some(scan::marker("secret"));
        }
        let mut edits: Vec<_> = self.known.find(digits).collect();
        personal::find(&self.personal, digits, &mut edits);
        edits.extend(self.find_purged(digits).filter(|edit| edit.at.len() == digits.len()));
        edits.into_iter().next().map(|edit| edit.with)
    }

    /// The replacements for `text`, in order and apart. `field` is the JSON field that holds it.
    pub(crate) fn edits(&self, text: &str, field: Option<Field>, depth: usize) -> Vec<Edit> {
        let mut edits = Vec::new();
        if depth < MAX_NESTING && json::is_document(text) && !self.spans_strings(text) {
            edits = self.document_edits(text, depth);
        } else {
            edits.extend(self.known.find(text));
            if !self.ignores_shapes {
                scan::find(text, &mut edits);
            }
            personal::find(&self.personal, text, &mut edits);
            for (kind, find) in &self.finders {
                let found = find(text).into_iter().filter(|at| !at.is_empty());
                edits.extend(found.map(|at| Edit::hide(at, kind)));
            }
            edits.extend(self.find_purged(text));
        }
        edits.extend(field.filter(|_| !self.ignores_shapes).and_then(|it| it.secret_in(text)));
        merge(edits)
    }

    fn document_edits(&self, json: &str, depth: usize) -> Vec<Edit> {
        let known = self.known.find(json).chain(self.find_purged(json)).map(|edit| edit.at.start);
        let mut hints: Vec<_> = scan::clues(json).chain(known).collect();
        hints.sort_unstable();
        json::edits(self, json, &hints, depth)
    }

    /// Whether it looks for things that leave no hint in a raw JSON text.
    pub(crate) fn reads_every_string(&self) -> bool {
        !self.personal.is_empty() || !self.finders.is_empty()
    }

    /// Whether a JSON text holds a known value that lies in no one string.
    fn spans_strings(&self, json: &str) -> bool {
        let has_quote = |edit: Edit| json[edit.at].replace("\\\"", "").contains('"');
        self.known.has_document_in(json) || self.find_purged(json).any(has_quote)
    }

    fn find_purged(&self, text: &str) -> impl Iterator<Item = Edit> {
        let found = self.purged.as_ref().map(|purged| purged.find(text)).unwrap_or_default();
        found.into_iter().map(|at| Edit::hide(at, "purged"))
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// Joins edits that overlap, so that no part of either secret is left.
fn merge(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by_key(|edit| edit.at.start);
    edits.dedup_by(|later, earlier| {
        let overlaps = later.at.start < earlier.at.end;
        if overlaps {
            earlier.at.end = earlier.at.end.max(later.at.end);
        }
        overlaps
    });
    edits
}

fn apply<'a>(text: &'a str, edits: &[Edit]) -> Cow<'a, str> {
    if edits.is_empty() {
        return Cow::Borrowed(text);
    }
    let (mut redacted, mut copied) = (String::with_capacity(text.len()), 0);
    for edit in edits {
        redacted.extend([&text[copied..edit.at.start], &edit.with]);
        copied = edit.at.end;
    }
    redacted.push_str(&text[copied..]);
    if redacted == text { Cow::Borrowed(text) } else { Cow::Owned(redacted) }
}

fn owned(text: Cow<str>) -> Option<String> {
    match text {
        Cow::Owned(text) => Some(text),
        Cow::Borrowed(_) => None,
    }
}
