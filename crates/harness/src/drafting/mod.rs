//! Turns captured sessions into repository tasks.
//!
//! [`candidates`] ranks the sessions that would make one, and [`draft`] makes it: from the commit
//! that the session began at, its prompts, and its edits done again on that commit.

mod candidates;
mod checks;
mod draft;
mod edits;
mod ledger;
mod merge;
mod setup;
mod views;

use std::sync::LazyLock;

use trialgate_redact::{Redactor, environment_redactor};

pub use candidates::{Candidate, Candidates, Excluded, Filter, candidates, find_session};
pub(crate) use draft::FAILURE_TAG;
pub use draft::{Draft, Request, draft};
pub use ledger::{Ledger, Obligation};
pub use views::{CandidatesView, DraftView};

/// A task is committed and shared, so it is redacted whatever was when its session was stored.
fn redactor() -> &'static Redactor {
    static REDACTOR: LazyLock<Redactor> = LazyLock::new(environment_redactor);
    &REDACTOR
}
