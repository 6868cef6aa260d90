//! Counters, in Prometheus's text format.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number that many threads change.
#[derive(Debug, Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub fn add(&self, more: usize) {
        self.0.fetch_add(more as u64, Ordering::Relaxed);
    }

    /// Returns what it was.
    pub fn set(&self, value: usize) -> u64 {
        self.0.swap(value as u64, Ordering::Relaxed)
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a receiver has taken in.
#[derive(Debug, Default)]
pub(crate) struct Received {
    pub spans: Count,
    pub rejected_spans: Count,
    pub runs: Count,
    pub scores: Count,
}

/// The text of `/metrics`.
#[derive(Default)]
pub(crate) struct Exposition(pub String);

impl Exposition {
    /// Adds a metric, with a value for each set of labels. It is a counter if its name says so.
    pub fn add(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (String, u64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(self.0, "# HELP trialgate_{name} {help}\n# TYPE trialgate_{name} {kind}");
        for (labels, value) in values {
            _ = writeln!(self.0, "trialgate_{name}{labels} {value}");
        }
    }

    pub fn add_one(&mut self, name: &str, help: &str, count: &Count) {
        self.add(name, help, [(String::new(), count.get())]);
    }
}
