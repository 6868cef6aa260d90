//! What a session ran and what failed, in few enough bytes to keep for every session.

mod blame;
mod checks;
mod message;

use serde::{Deserialize, Serialize};
use trialgate_records::Digest;

pub use checks::Check;

use crate::flags::files;
use crate::pattern::found;
use crate::{Body, Invalid, Notification, Step, Trace};

/// Stands for the command when no one part of a shell line can be charged with its failure.
pub const COMPOUND: &str = "compound command";

const MAX_FAILURES: usize = 64;

/// What a session ran, and what failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// Its first prompt.
    pub prompt: Option<String>,
    /// The id of its first tool call, which a resumed copy of it shares. `None` if that is too
    /// short to be unique.
    pub first_call: Option<String>,
    /// The first 64 ways in which a call failed.
    pub failures: Vec<Failure>,
    /// The commands that tested, linted or built, with the one that ran last at the end.
    pub checks: Vec<Check>,
    /// Whether it changed a file.
    pub edited: bool,
    /// Whether it changed a test while tests failed.
    pub edited_failing_test: bool,
    /// Whether the user stopped or corrected the agent.
    pub pushback: bool,
}

/// One way in which a command or tool failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The tool, the command (such as `cargo test`), or [`COMPOUND`].
    pub name: String,
    /// A hash of the error line, without its numbers, paths, ids and quotations.
    pub signature: String,
    /// The first error line, the last time.
    pub error: String,
    /// The whole shell line, the last time.
    pub line: Option<String>,
    /// The id of that call, unless it is too short to be unique.
    pub call: Option<String>,
    /// When that was.
    pub at: i64,
    /// Whether it runs tests, and failed so before the agent had changed a file.
    pub predates_edits: bool,
}

impl Activity {
    /// Shows `visit` each text that is only there to be read, and may be of any length.
    pub fn visit_excerpts(&mut self, visit: impl FnMut(&mut String)) {
        let failures = self.failures.iter_mut();
        let texts = failures.flat_map(|it| it.line.iter_mut().chain([&mut it.name, &mut it.error]));
        texts.chain(&mut self.prompt).for_each(visit);
    }

    fn add_failure(&mut self, step: &Step, is_untouched: bool) {
        let error = message::first_error(step);
        let culprit = blame::culprit(step, &error);
        let name = match &culprit {
            Some(culprit) => culprit.name.clone(),
            None if step.stages.is_empty() => step.call.tool.clone(),
            None => COMPOUND.into(),
        };
        let was_tried = step.invalid().is_none_or(|why| why == Invalid::Missing);
        let mut failure = Failure {
            signature: Digest::default().add_bytes(message::masked(&error)).hex()[..8].into(),
            line: step.call.command().map(Into::into),
            call: unique_id(step),
            at: step.event.ts,
            predates_edits: is_untouched && was_tried && culprit.is_some_and(|it| it.runs_tests),
            name,
            error,
        };
        let has_room = self.failures.len() < MAX_FAILURES;
        let is_same =
            |it: &&mut Failure| it.signature == failure.signature && it.name == failure.name;
        match self.failures.iter_mut().find(is_same) {
            Some(earlier) => {
                failure.predates_edits |= earlier.predates_edits;
                *earlier = failure;
            }
            None => self.failures.extend(has_room.then_some(failure)),
        }
    }
}

impl Trace {
    /// What it ran, and what failed.
    pub fn activity(&self) -> Activity {
        let steps = self.steps();
        let mut prompts = self.prompts();
        let mut activity = Activity {
            prompt: prompts.next().map(Into::into),
            first_call: steps.first().and_then(unique_id),
            checks: checks::of(&self.session, &steps),
            pushback: prompts.any(corrects)
                || steps.iter().any(Step::interrupted)
                || self
                    .events
                    .iter()
                    .any(|it| it.body == Body::Notification(Notification::Interrupt)),
            ..Activity::default()
        };
        let mut is_red = false;
        for step in &steps {
            // A command's log is no change to the project.
            let mut edits = step.edits.iter().filter(|edit| {
                step.stages.is_empty()
                    || files::is_code(&edit.path) && !files::is_temporary(&edit.path)
            });
            activity.edited |= edits.clone().next().is_some();
            activity.edited_failing_test |= is_red && edits.any(|it| files::is_test(&it.path));
            is_red = step.tests_passed().map_or(is_red, |passed| !passed);
            if step.failed() {
                activity.add_failure(step, !activity.edited);
            }
        }
        activity
    }

    /// What the user said, in order.
    pub fn prompts(&self) -> impl Iterator<Item = &str> {
        let own = self.events.iter().filter(|event| event.subagent_id.is_none());
        own.filter_map(|event| match &event.body {
            Body::UserMessage(prompt) => Some(prompt.text.trim()).filter(|it| !it.is_empty()),
            _ => None,
        })
    }
}

fn unique_id(step: &Step) -> Option<String> {
    (step.call.call_id.len() >= 16).then(|| step.call.call_id.clone())
}

fn corrects(prompt: &str) -> bool {
    found!(
        r"(?ix) ^(no|nope|wrong|stop|wait)\s*([,.!]|$) | ^(undo|revert)\b
        | \b(that|this|it)(\S{1,3}s|\ is)\ (still|wrong|not\ (what|right))\b
        | \bstill\ (fail|broken|not|doesn|wrong|crash) | \b(did|does)(n\S{1,3}t|\ not)\ work
        | \byou\ (broke|forgot|missed|didn|did\ not) | \bi\ (said|told\ you|asked)\b | \btry\ again\b",
        prompt[..prompt.floor_char_boundary(400)]
    )
}
