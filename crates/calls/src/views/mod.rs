//! What `show SESSION#N`, `diff-calls` and `replay` print.

mod call;
mod diff;
mod fork;

use serde::Serialize;
use trialgate_capture::views::{gist, line};
use trialgate_trace::{Answer, Usage};

pub use call::CallView;
pub use diff::DiffView;
pub use fork::ForkView;

use crate::Call;

/// What tells one call from another.
#[derive(Debug, Serialize)]
struct Heading {
    id: String,
    session: String,
    number: usize,
    ts: i64,
    duration_ms: Option<u64>,
    model: String,
    usage: Option<Usage>,
}

impl Heading {
    fn of(call: &Call) -> Self {
        let Call { number, ts, duration_ms, usage, .. } = *call;
        let (id, session, model) =
            (call.id.clone(), call.session.clone(), call.request.model().into());
        Self { id, session, number, ts, duration_ms, model, usage }
    }

    fn name(&self) -> String {
        format!("{}#{}", self.session, self.number)
    }
}

/// The tools that a reply called, or else its words, on one line.
fn action(reply: &Answer) -> String {
    let calls =
        reply.tool_calls.iter().map(|it| format!("{} {}", it.tool, line(&gist(&it.input), 70)));
    let calls = calls.collect::<Vec<_>>().join("; ");
    if calls.is_empty() { format!("reply: {}", line(&reply.text, 70)) } else { calls }
}
