//! What an agent did, read from the transcript or spans that it left.
//!
//! A [`Reader`] recognises a file's format and gives one [`Trace`] per session in it: the
//! [`Session`], with its [`Stats`] and [`Flag`]s, and its [`Event`]s.
//!
//! Nothing here is redacted or shortened, because cutting a text first could leave half a secret
//! that no pattern finds. Whoever stores a trace does both, through [`Trace::visit_content`].

mod activity;
mod event;
mod exchange;
mod flags;
mod pattern;
mod payload;
mod read;
mod replay;
mod session;
mod shell;
mod span;
mod stats;
mod step;

pub use activity::{Activity, COMPOUND, Check, Failure};
pub use event::*;
pub use exchange::{Answer, Exchange, PROXY, Part};
pub use flags::files::is_test as is_test_file;
pub use flags::{DERAILS, adds_skip, failure_flags};
pub use payload::*;
pub use read::{Format, RawSpan, Reader, Reading, retell};
pub use replay::Replay;
pub use session::*;
pub use span::SpanFacts;
pub use step::{Invalid, Step, path_ends_in};
pub use trialgate_providers::Prices;

/// Rises whenever a reader or rule would now say something else of the same file.
pub const RULES_VERSION: u32 = 3;

/// The JSON Schema (2020-12) of an [`Event`].
pub fn event_schema() -> serde_json::Value {
    schemars::schema_for!(Event).to_value()
}

/// The JSON Schema (2020-12) of a [`Session`].
pub fn session_schema() -> serde_json::Value {
    schemars::schema_for!(Session).to_value()
}
