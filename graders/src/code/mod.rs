//! The graders that need no model.

mod command;
mod numeric;
mod objective;
mod pattern;
mod similarity;
mod structured;
mod text;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;
use trialgate_records::{Case, Error, Grade, GraderError, Result};
use trialgate_redact::excerpt;

pub(crate) use self::command::External;
pub(crate) use self::numeric::Numeric;
pub(crate) use self::objective::Objective;
pub(crate) use self::pattern::{Extract, Pattern};
pub(crate) use self::similarity::Similarity;
pub(crate) use self::structured::{AtPath, Schema};
pub(crate) use self::text::{Contains, Exact};
use crate::{Grader, Subject};

const QUOTE_CHARS: usize = 100;
const REASON_CHARS: usize = 1000;

/// One kind's settings, as written.
pub(crate) trait Rule {
    /// Validates the settings and does whatever need only be done once.
    fn compile(&self, folder: &Path) -> Result<Box<dyn Check>>;

    fn needs_expected(&self) -> bool {
        false
    }

    fn files(&self, _folder: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    fn env(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// One kind's test of an output.
#[async_trait]
pub(crate) trait Check: Send + Sync {
    async fn check(&self, sample: Sample<'_>) -> Result<Grade, Halt>;
}

/// A subject, and the part of its output that is graded.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub subject: Subject<'a>,
    pub text: &'a str,
    extract: &'a Extract,
}

impl Sample<'_> {
    /// The graded text as JSON.
    pub fn json(&self) -> Result<Value, Halt> {
        serde_json::from_str(self.text)
            .map_err(|error| Halt::Fail(format!("not JSON ({error}): {}", quote(self.text))))
    }
}

/// Why a check ended early.
pub(crate) enum Halt {
    /// The output is to blame.
    Fail(String),
    /// The case or the grader is to blame.
    Ungraded(String),
}

impl From<GraderError> for Halt {
    fn from(error: GraderError) -> Self {
        Self::Ungraded(error.0)
    }
}

pub(crate) struct CodeGrader {
    pub name: String,
    pub version: String,
    pub extract: Extract,
    pub check: Box<dyn Check>,
}

#[async_trait]
impl Grader for CodeGrader {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> &str {
        &self.version
    }

    async fn grade(&self, subject: Subject<'_>) -> Result<Grade, GraderError> {
        let extract = &self.extract;
        let result = match extract.apply(subject.output) {
            Some(text) => self.check.check(Sample { subject, text, extract }).await,
            None => {
                Err(Halt::Fail(format!("`extract` matches nothing in {}", quote(subject.output))))
            }
        };
        let bounded = |reason: &str| excerpt(reason, REASON_CHARS).into_owned();
        match result {
            Ok(grade) => Ok(Grade { reason: bounded(&grade.reason), ..grade }),
            Err(Halt::Fail(reason)) => Ok(Grade::fail(bounded(&reason))),
            Err(Halt::Ungraded(reason)) => Err(GraderError(bounded(&reason))),
        }
    }
}

/// The grader's own `value`, or else the case's `expected`.
fn answer<'a>(value: Option<&'a Value>, case: &'a Case) -> Result<&'a Value, Halt> {
    value.or(case.expected.as_ref()).ok_or_else(|| {
        Halt::Ungraded("no answer to compare with: the case has no `expected`".to_owned())
    })
}

/// Text for a reason: short, quoted and on one line.
pub(crate) fn quote(text: &str) -> String {
    match excerpt(text, QUOTE_CHARS) {
        start if start == "…" => format!("{} bytes of unbroken text", text.len()),
        start => Value::from(start).to_string(),
    }
}

/// A JSON value for a reason.
pub(crate) fn show(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        other => excerpt(&other.to_string(), QUOTE_CHARS).into_owned(),
    }
}

/// Refuses a setting that is not `valid`.
pub(crate) fn require(valid: bool, key: &str, value: impl Display, wanted: &str) -> Result<()> {
    if valid {
        return Ok(());
    }
    Err(Error::spec(format!("`{key}` cannot be {value}")).help(format!("set it to {wanted}")))
}

pub(crate) fn require_share(key: &str, value: f64) -> Result<()> {
    require((0.0..=1.0).contains(&value), key, value, "a number from 0 to 1")
}
