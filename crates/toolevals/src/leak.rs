//! Finds an instruction that gives its answer away.

use std::collections::HashSet;

use serde_json::Value;
use trialgate_records::{shorten, text_of};

use crate::ToolTask;
use crate::checks::Rule;
use crate::suite::Scope;

const GRAM: usize = 3;
/// An instruction has to name these to ask for them.
const SIGNALS: [&str; 6] = ["yes", "no", "true", "false", "ok", "done"];

/// The first expected reply of which the instruction holds half the word n-grams or more.
pub(crate) fn find(task: &ToolTask, scope: &Scope) -> Option<String> {
    let instruction = words(&scope.text(&task.instruction).ok()?);
    let specs = task.checks.iter().filter_map(|check| match &check.rule {
        Rule::Reply(spec) if spec["negate"] != true => scope.filled(spec).ok(),
        _ => None,
    });
    let answers = specs.flat_map(|spec| match spec.get("value").or(spec.get("equals")) {
        Some(Value::Array(several)) => several.clone(),
        one => Vec::from_iter(one.cloned()),
    });
    let mut answers = answers.map(|answer| text_of(&answer).into_owned());
    answers.find(|answer| overlaps(&words(answer), &instruction)).map(|it| shorten(&it, 80).into())
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn overlaps(answer: &[String], instruction: &[String]) -> bool {
    if answer.iter().all(|word| SIGNALS.contains(&word.as_str())) {
        return false;
    }
    let size = answer.len().min(GRAM);
    let given: HashSet<_> = instruction.windows(size).collect();
    2 * answer.windows(size).filter(|gram| given.contains(gram)).count()
        >= answer.windows(size).len()
}
