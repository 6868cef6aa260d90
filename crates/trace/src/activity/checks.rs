//! The commands by which a session checked its work, as they would be typed at the repository's top.

use serde::{Deserialize, Serialize};
use trialgate_records::quoted;

use crate::pattern::found;
use crate::replay::Place;
use crate::shell::Stage;
use crate::{Session, Step};

const MAX_CHECKS: usize = 16;
const MAX_BYTES: usize = 200;

/// A command that tested, linted or built.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// One shell line, without the pipes and redirections that it had.
    pub command: String,
    /// Whether it runs tests.
    pub runs_tests: bool,
}

pub fn of(session: &Session, steps: &[Step]) -> Vec<Check> {
    let (mut checks, mut place) = (Vec::<Check>::new(), Place::of(session));
    for step in steps {
        place.begin(step);
        for stage in &step.stages {
            place.follow(stage);
            let is_check = stage.verifies() && step.invalid().is_none() && !step.interrupted();
            let Some(command) = is_check.then(|| typed(stage, &place)).flatten() else { continue };
            checks.retain(|it| it.command != command);
            checks.push(Check { command, runs_tests: stage.runs_tests() });
        }
    }
    checks.split_off(checks.len().saturating_sub(MAX_CHECKS))
}

/// `None` if it cannot be run again as it stands: it is outside the repository, or uses variables.
fn typed(stage: &Stage, place: &Place) -> Option<String> {
    let folder = place.within(".")?;
    let is_incidental = |word: &&String| {
        found!(
            r"^(if|then|else|elif|do|while|until|!|\{|time|timeout|nice|-.*|\d[\d.]*[smh]?)$",
            word
        )
    };
    let words = stage.wrappers.iter().skip_while(is_incidental).chain(&stage.words);
    let word = |word: &String| {
        let word = word.strip_prefix(&format!("{}/", place.folder())).unwrap_or(word);
        match word.split_once('=').filter(|(name, _)| found!(r"^[\w-]+$", name)) {
            Some((name, value)) => format!("{name}={}", quoted(value)),
            None if found!(r"^[\w./*:@,+-]+$", word) => word.into(),
            None => quoted(word).into(),
        }
    };
    let line = words.map(word).collect::<Vec<_>>().join(" ");
    let line = if folder.is_empty() { line } else { format!("cd {} && {line}", quoted(&folder)) };
    let is_plain = !line.contains(['$', '`', '\n']) && !line.contains("[redacted:");
    (is_plain && line.len() <= MAX_BYTES).then_some(line)
}
