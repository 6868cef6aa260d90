//! Says what goes wrong most in captured sessions, and whether a change of instructions helped.
//!
//! A [`Study`] of the sessions in a [`Scope`] ranks their [`Issue`]s, and judges each committed
//! change to the instruction files. [`Fix`] adds an issue's line. No model is called.

pub mod check;
mod fix;
mod history;
mod issues;
mod scope;
mod study;
pub mod views;

use std::sync::LazyLock;

use trialgate_records::single_spaced;
use trialgate_redact::{Personal, Redactor, environment_redactor, excerpt};

pub use fix::{Fix, FixOutcome};
pub use history::{Commit, FileStat, Reach};
pub use issues::{Band, CacheCost, Cause, Example, Issue, NotSeen, Remedy};
pub use scope::{Covered, Scope};
pub use study::{Checked, Ranked, Study};

/// A person's or a tool's text as it may be printed, whatever was redacted when it was stored.
fn redacted(text: &str) -> String {
    static REDACTOR: LazyLock<Redactor> =
        LazyLock::new(|| environment_redactor().with_personal([Personal::Email]));
    REDACTOR.redact(text).into_owned()
}

/// The start of that, on one line.
fn shown(text: &str) -> String {
    excerpt(&single_spaced(&redacted(text)), 160).into_owned()
}

/// As much of a commit's id as people read.
fn short(commit: &str) -> &str {
    commit.get(..8).unwrap_or(commit)
}
