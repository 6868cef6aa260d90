//! Keeps the credentials in a spec out of the store.

use serde_json::Value;
use trialgate_records::{Digest, Error, Result, text_of};
use trialgate_redact::{Redactor, environment_redactor, is_secret_name};

/// The tables whose values are never stored.
const PRIVATE_TABLES: [&str; 2] = ["env", "headers"];

/// What the stand-in for such a value starts with.
pub(super) const HIDDEN_VALUE: &str = "hash:";

/// Credentials that a run knows of, beside those in its environment.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Keeps the value of a variable or header, if its name says that it is a credential.
    pub fn note(&mut self, name: &str, value: &str) {
        if is_credential(name) {
            // `Bearer TOKEN` is also a secret without its first word.
            self.0.extend(
                [Some(value), value.split_once(' ').map(|(_, token)| token)]
                    .into_iter()
                    .flatten()
                    .map(Into::into),
            );
        }
    }

    /// Keeps the credentials in a URL's query, as in `?key=…`.
    pub fn note_query(&mut self, url: &str) {
        let query = url.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        pairs
            .filter(|(_, value)| !value.contains("${"))
            .for_each(|(name, value)| self.note(name, value));
    }

    /// Keeps a value that is a credential.
    pub fn add(&mut self, value: &str) {
        self.0.push(value.into());
    }

    /// Keeps all of `other`.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// A redactor of these, and of those in the environment.
    pub fn redactor(&self) -> Redactor {
        environment_redactor().with_secrets(&self.0)
    }
}

pub(super) fn is_credential(name: &str) -> bool {
    is_secret_name(&name.replace('-', "_")) || name.to_lowercase().ends_with("authorization")
}

/// Replaces `${NAME}` with the value of that environment variable.
///
/// # Errors
///
/// If it is not set.
pub fn expand(text: &str) -> Result<String> {
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        match part.split_once('}').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => {
                let unset = |_| {
                    Error::spec(format!("the variable `{name}` is not set"))
                        .help("export it before running")
                };
                expanded.extend([&std::env::var(name).map_err(unset)?, rest]);
            }
            None => expanded.extend(["${", part]),
        }
    }
    Ok(expanded)
}

/// `spec` with a hash in place of each value in `env` and `headers`. Credentials are not even
/// hashed: a weak one could be guessed, and a run must resume after its key is replaced.
pub(super) fn hide_values(spec: &mut Value) {
    match spec {
        Value::Array(items) => items.iter_mut().for_each(hide_values),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| match value {
            Value::Object(table) if PRIVATE_TABLES.contains(&key.as_str()) => {
                table.iter_mut().for_each(|(name, value)| {
                    let text = if is_credential(name) {
                        name.clone()
                    } else {
                        expand(&text_of(value)).unwrap_or_default()
                    };
                    *value =
                        format!("{HIDDEN_VALUE}{}", Digest::default().add_bytes(text).hex()).into();
                })
            }
            other => hide_values(other),
        }),
        _ => {}
    }
}

/// Whether [`hide_values`] has taken anything from `spec`.
pub(super) fn has_hidden_values(spec: &Value) -> bool {
    let is_private = |(key, value): (&String, &Value)| {
        PRIVATE_TABLES.contains(&key.as_str())
            && value.as_object().is_some_and(|table| !table.is_empty())
            || has_hidden_values(value)
    };
    spec.as_object().is_some_and(|fields| fields.iter().any(is_private))
        || spec.as_str().is_some_and(|text| text.contains("[redacted:"))
}

/// Whether a flag's text is an inline spec with such values.
pub(crate) fn holds_values(text: &str) -> bool {
    PRIVATE_TABLES.iter().any(|table| text.contains(&format!("\"{table}\"")))
}
