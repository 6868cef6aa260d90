//! Stands between a client and a server: records each call, and rewrites the list of tools.

mod call;
mod catalog;
mod recorder;
mod rewrite;

use std::sync::Arc;

use trialgate_redact::{Redactor, environment_redactor};

pub(crate) use recorder::Recorder;
pub use rewrite::Rewrite;

use crate::TapLog;

/// What to record of an MCP server's calls, and what to change of its tools.
#[derive(Clone)]
pub struct Tap {
    /// Where the records go.
    pub log: TapLog,
    /// Applied to each record. The server's own credentials are added to it.
    pub redactor: Arc<Redactor>,
    /// A variant's changes.
    pub rewrite: Rewrite,
    /// The tools that serve documentation, whose calls are [`Class::Help`](crate::Class::Help).
    pub doc_tools: Vec<String>,
}

impl Tap {
    /// A tap that changes nothing, and redacts the credentials of our environment.
    pub fn new(log: TapLog) -> Self {
        let redactor = Arc::new(environment_redactor());
        Self { log, redactor, rewrite: Rewrite::default(), doc_tools: Vec::new() }
    }
}
