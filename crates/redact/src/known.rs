//! Secrets whose values we were given.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use serde_json::Value;

use crate::scan::{Edit, marker};

pub(crate) const MIN_CHARS: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Known {
    /// Each value with its kind.
    secrets: Vec<(String, &'static str)>,
    searcher: OnceLock<AhoCorasick>,
}

impl Known {
    pub fn add(&mut self, value: &str, kind: &'static str) {
        for form in spellings(value) {
            if self.secrets.iter().all(|(known, _)| *known != form) {
                self.secrets.push((form, kind));
                self.searcher = OnceLock::new();
            }
        }
    }

    /// Every occurrence, including those that overlap.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Edit> + 'a {
        let mut from = 0;
        std::iter::from_fn(move || {
            if self.secrets.is_empty() || text.len() < MIN_CHARS {
                return None;
            }
            let found = self.searcher().find(Input::new(text).range(from..))?;
            from = found.start() + 1;
            Some(Edit { at: found.range(), with: marker(self.secrets[found.pattern()].1) })
        })
    }

    /// Whether `text` holds a secret that is itself JSON, and so lies in no one string.
    pub fn has_document_in(&self, text: &str) -> bool {
        self.secrets
            .iter()
            .any(|(secret, _)| secret.starts_with(['{', '[', '"']) && text.contains(secret))
    }

    fn searcher(&self) -> &AhoCorasick {
        self.searcher.get_or_init(|| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .kind(Some(AhoCorasickKind::NoncontiguousNFA))
                .build(self.secrets.iter().map(|(secret, _)| secret))
                .expect("secrets of less than 2 GiB")
        })
    }
}

/// Logs and tracebacks show a value as it is written in a string or in a URL. A short value has
/// no spellings.
pub(crate) fn spellings(value: &str) -> Vec<String> {
    let value = value.trim();
    if value.chars().count() < MIN_CHARS {
        return Vec::new();
    }
    let quoted = Value::from(value).to_string();
    vec![value.into(), quoted[1..quoted.len() - 1].into(), percent_encoded(value)]
}

fn percent_encoded(value: &str) -> String {
    let mut encoded = String::with_capacity(value.len());
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}
