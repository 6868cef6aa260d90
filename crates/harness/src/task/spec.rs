//! What `task.toml` says.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use trialgate_datasets::Audit;
use trialgate_records::CaseKind;

/// A task's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskSpec {
    /// Fixes the id. A file that leaves it out gets its folder's name.
    #[serde(default)]
    pub name: String,
    /// Free labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The role it plays in testing a fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<CaseKind>,
    /// Shell lines that make the start tree ready to work in.
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// Variables for setup and the verifier. `${NAME}` is read from our environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// How long the agent may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_s: Option<u64>,
    /// Where the agent starts, if not from the task's `repo/` folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    /// What decides whether it is solved.
    pub verifier: Verifier,
    /// Anything else about it.
    #[serde(default, skip_serializing_if = "Meta::is_empty")]
    pub meta: Meta,
}

/// A commit to start from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// Any revision in a file; the full id once read.
    pub commit: String,
    /// The repository. In a file it starts from the task's folder, and defaults to the one around
    /// that; once read it is absolute.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub repo: PathBuf,
}

/// The command that grades an attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verifier {
    /// A shell line, run at the tree's root. Exit 0 is solved.
    pub command: String,
    /// How long it may take before that counts as a fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_s: Option<u64>,
}

/// The `[meta]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    /// Globs of the paths whose changes reach the verifier even though they could rig it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verifier_allow: Vec<String>,
    /// Globs of the files in its folder that may hold what looks like a credential.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials_allow: Vec<String>,
    /// The verifier's verdicts against a reviewer model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cross_check: Option<Audit>,
    /// Keys that trials do not read, such as `obligations`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Meta {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

fn is_unset(path: &std::path::Path) -> bool {
    path.as_os_str().is_empty()
}

fn one_or_more<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a shell line, or a list of them")]
    enum Lines {
        One(String),
        More(Vec<String>),
    }
    Ok(match Lines::deserialize(from)? {
        Lines::One(line) => vec![line],
        Lines::More(lines) => lines,
    })
}
