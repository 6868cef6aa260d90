//! What makes a ledger unfit to be a task's instruction.

use std::collections::{HashMap, HashSet};

use super::ledger::Speaker;
use super::{Ledger, Obligation};
use crate::pattern;

const RUN_TOKENS: usize = 8;
const MOST_COPIED: f64 = 0.3;

impl Ledger {
    /// Each thing that is wrong with it, given the `diff` that solves its task.
    pub fn problems(&self, diff: &[u8]) -> Vec<String> {
        let speakers: HashMap<_, _> =
            self.conversation.iter().map(|it| (&it.event, it.by)).collect();
        let by_id: HashMap<_, _> = self.obligations.iter().map(|it| (&it.id, it)).collect();
        let (mut problems, mut ids) = (Vec::new(), HashSet::new());
        for obligation @ Obligation { id, text, cites, .. } in &self.obligations {
            let mut check = |holds: bool, problem: &str| {
                problems.extend((!holds).then(|| format!("`{id}` {problem}")))
            };
            check(ids.insert(id), "is the id of two obligations");
            check(!text.trim().is_empty(), "has no text");
            check(!cites.is_empty(), "cites no event");
            for event in cites {
                let speaker = speakers.get(event);
                check(
                    speaker.is_some(),
                    &format!("cites `{event}`, which is no event of the conversation"),
                );
                check(
                    speaker != Some(&Speaker::Assistant),
                    &format!("rests on `{event}`, which the user did not approve"),
                );
            }
            check(
                !speakers.keys().any(|event| text.contains(*event)),
                "has an event's id in its text",
            );
            let heirs = std::iter::successors(Some(obligation), |it| {
                by_id.get(it.superseded_by.as_ref()?).copied()
            });
            let is_resolved = heirs.take(by_id.len() + 1).any(|it| it.superseded_by.is_none());
            check(is_resolved, "has a `superseded_by` that leads to no obligation in force");
        }
        problems.extend(self.obligations.is_empty().then(|| "there is no obligation".into()));
        let copied = share_copied(&String::from_utf8_lossy(diff), &self.statement());
        if copied >= MOST_COPIED {
            problems
                .push(format!("the texts give away {:.0}% of the solution's code", copied * 100.0));
        }
        problems
    }
}

/// The share of the runs of tokens that `diff` adds which recur in `statement`.
fn share_copied(diff: &str, statement: &str) -> f64 {
    fn tokens(text: &str) -> impl Iterator<Item = &str> {
        pattern!(r"\w+|\S").find_iter(text).map(|token| token.as_str())
    }
    let added =
        diff.lines().filter(|line| !line.starts_with("+++ ")).filter_map(|it| it.strip_prefix('+'));
    let (added, said): (Vec<_>, Vec<_>) =
        (added.flat_map(tokens).collect(), tokens(statement).collect());
    let [added, said] = [&added, &said].map(|all| all.windows(RUN_TOKENS).collect::<HashSet<_>>());
    added.intersection(&said).count() as f64 / added.len().max(1) as f64
}
