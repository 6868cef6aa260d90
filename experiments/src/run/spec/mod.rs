//! Spec files, and the flags that override them.

mod arms;
mod document;
mod graders;
mod matrix;
mod planning;
mod recipe;
mod watch;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

pub use document::Document;
pub(super) use graders::GraderSet;
pub use recipe::Recipe;
use serde::Deserialize;
use serde::de::IgnoredAny;
use trialgate_records::{Price, Split};
pub use watch::Watched;

use super::LlmOptions;

/// A spec file. Its task, arms and graders are read from the [`Document`], which knows their lines.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    #[serde(rename = "$schema")]
    _schema: IgnoredAny,
    /// With `purpose`, it makes the spec a suite's.
    #[serde(rename = "type")]
    _type: IgnoredAny,
    purpose: IgnoredAny,
    name: Option<String>,
    dataset: Option<String>,
    split: Option<Split>,
    trials: Option<NonZeroU32>,
    concurrency: Option<NonZeroUsize>,
    retries: Option<u32>,
    rpm: Option<NonZeroU32>,
    watch: Vec<String>,
    prices: BTreeMap<String, Price>,
    llm: LlmOptions,
    task: IgnoredAny,
    arms: IgnoredAny,
    matrix: IgnoredAny,
    baseline: IgnoredAny,
    graders: IgnoredAny,
}
