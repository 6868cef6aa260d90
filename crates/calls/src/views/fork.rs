//! `replay --fork`.

use serde::Serialize;
use serde_json::Value;
use trialgate_capture::views::{cost, gist, line};
use trialgate_records::{counted, some_of};
use trialgate_redact::Redactor;
use trialgate_report::numbers::{bounds, percent};
use trialgate_report::{Page, Table, Tone, View};
use trialgate_stats::{Estimate, Level, wilson};
use trialgate_trace::{Answer, Usage};

use super::{Heading, action};
use crate::fork::fits;
use crate::{Action, Attempt, Continued, Fork, Likeness, Swapped};

/// `replay --fork`.
#[derive(Debug, Serialize)]
pub struct ForkView {
    call: Heading,
    step: Option<usize>,
    recorded: Action,
    model: String,
    system_replaced: bool,
    files: Vec<Swapped>,
    attempts: Vec<Attempt>,
    same: usize,
    different: usize,
    unknown: usize,
    /// The share of the known verdicts that are `same`.
    rate: Option<Estimate>,
    caveats: Vec<String>,
    saved_case: Option<String>,
}

impl ForkView {
    /// The view of the `attempts` that were made of the `wanted`, with their texts redacted.
    pub fn new(
        fork: &Fork,
        mut attempts: Vec<Attempt>,
        wanted: usize,
        saved_case: Option<String>,
        redactor: &Redactor,
    ) -> Self {
        attempts.iter_mut().for_each(|attempt| redact(attempt, redactor));
        let count = |verdict| attempts.iter().filter(|it| it.verdict == verdict).count();
        let (same, different) = (count(Likeness::Same), count(Likeness::Different));
        let mut caveats = fork.caveats();
        caveats.extend(
            attempts.iter().find_map(|it| it.run.as_ref()).map(rewind_caveats).unwrap_or_default(),
        );
        Self {
            call: Heading::of(&fork.call),
            step: fork.step,
            recorded: fork.recorded.clone(),
            model: fork.request.model().into(),
            system_replaced: fork.changes.system.is_some(),
            files: fork.swapped.clone(),
            rate: wilson(same as u64, (same + different) as u64, Level::P95).ok(),
            unknown: wanted.saturating_sub(same + different),
            attempts,
            same,
            different,
            caveats,
            saved_case,
        }
    }

    /// Whether every attempt has a verdict, and every run an end.
    pub fn is_complete(&self) -> bool {
        self.unknown == 0 && self.attempts.iter().all(|it| it.error.is_none())
    }

    /// Whether a check failed.
    pub fn has_failed(&self) -> bool {
        self.checks().any(|pass| !pass)
    }

    fn checks(&self) -> impl Iterator<Item = bool> {
        self.attempts.iter().filter_map(|it| Some(it.run.as_ref()?.verify.as_ref()?.pass))
    }

    /// What differs in a call of the recorded tool, which may look the same on one line.
    fn other_arguments(&self, reply: &Answer) -> Option<String> {
        let Action::Call { tool, input } = &self.recorded else { return None };
        let call = reply.tool_calls.iter().find(|call| call.tool == *tool)?;
        let names = input.keys().filter(|name| !fits(&input[*name], call.input.get(name)));
        Some(format!("another {}", some_of(&names.cloned().collect::<Vec<_>>())))
    }

    fn conclude(&self, page: &mut Page) {
        let (same, known) = (self.same, self.same + self.different);
        let (tone, label) = match (same, self.different) {
            (0, 0) => {
                return page.headline(Tone::Doubtful, "UNKNOWN", "no attempt could be judged");
            }
            (_, 0) => (Tone::Plain, "SAME"),
            (0, _) => (Tone::Plain, "DIFFERENT"),
            _ => (Tone::Doubtful, "MIXED"),
        };
        let interval =
            self.rate.as_ref().map(|rate| format!(" (95% interval {})", bounds(rate, percent)));
        let unknown = (self.unknown > 0).then(|| format!("; {} unknown", self.unknown));
        let text =
            format!("the recorded action recurred in {same} of {}", counted(known, "attempt"));
        page.headline(
            tone,
            label,
            text + &interval.unwrap_or_default() + &unknown.unwrap_or_default(),
        );
        let (passed, checks) = (self.checks().filter(|pass| *pass).count(), self.checks().count());
        if checks > 0 {
            let (tone, label) =
                if passed == checks { (Tone::Good, "VERIFIED") } else { (Tone::Bad, "FAILED") };
            page.headline(
                tone,
                label,
                format!("the check passed after {passed} of {}", counted(checks, "run")),
            );
        }
    }
}

fn redact(Attempt { reply, error, run, .. }: &mut Attempt, redactor: &Redactor) {
    let mut texts: Vec<_> = error.iter_mut().collect();
    if let Some(reply) = reply {
        texts.push(&mut reply.text);
        reply.tool_calls.iter_mut().for_each(|call| _ = redactor.redact_json(&mut call.input));
    }
    if let Some(Continued { reply, ending, verify, .. }) = run {
        texts.extend(
            [reply, ending].into_iter().chain(verify.iter_mut().flat_map(|it| &mut it.output)),
        );
    }
    texts.into_iter().for_each(|text| *text = redactor.redact(text).into());
}

fn rewind_caveats(Continued { rewound, .. }: &Continued) -> Vec<String> {
    let guessed = "the commit that the session began at is not known, so the copy starts from HEAD";
    let unknown =
        format!("these could not be put back as they were: {}", some_of(&rewound.unknown));
    let caveats =
        [(!rewound.commit_recorded, guessed.into()), (!rewound.unknown.is_empty(), unknown)];
    caveats.into_iter().filter(|it| it.0).map(|it| it.1).collect()
}

impl View for ForkView {
    fn lay_out(&self, page: &mut Page) {
        if !self.attempts.is_empty() {
            self.conclude(page);
        }
        let step = self.step.map(|step| format!(", behind step {step}"));
        page.field("Call", self.call.name() + &step.unwrap_or_default());
        let recorded = match &self.recorded {
            Action::Call { tool, input } => {
                format!("{tool} {}", line(&gist(&Value::from(input.clone())), 70))
            }
            Action::Stop { text } => {
                format!("no tool call, in any words; it said: {}", line(text, 70))
            }
            Action::Reply { text } => format!("reply: {}", line(text, 70)),
        };
        page.field("Recorded", recorded);
        let model = (self.model != self.call.model).then(|| format!("model {}", self.model));
        let system = self.system_replaced.then(|| "system prompt replaced".to_owned());
        let files = self.files.iter().map(|it| format!("{} {}", it.path, it.change));
        let changes = model.into_iter().chain(system).chain(files);
        page.field(
            "Changes",
            changes.reduce(|all, next| format!("{all}, {next}")).unwrap_or("none".into()),
        );
        page.field("Saved", self.saved_case.clone().unwrap_or_default());

        let mut table = Table::new(&[">#", "Verdict", "Next action", ">Cost"]);
        for (Attempt { verdict, reply, error, usage, run }, number) in self.attempts.iter().zip(1..)
        {
            let differs = reply.as_ref().filter(|_| *verdict == Likeness::Different);
            let differs = differs.and_then(|reply| self.other_arguments(reply));
            let said = reply.as_ref().map(action).into_iter().chain(differs).chain(error.clone());
            let whole =
                run.as_ref().map(|run| Usage { cost_usd: run.cost_usd, ..Usage::default() });
            let spent = whole.or(*usage).as_ref().map(cost).unwrap_or_default();
            table.row([
                format!("{number}"),
                verdict.to_string(),
                said.collect::<Vec<_>>().join("; "),
                spent,
            ]);
        }
        page.table(table);
        for (run, number) in
            self.attempts.iter().zip(1..).filter_map(|(it, n)| Some((it.run.as_ref()?, n)))
        {
            let calls = counted(run.calls, "call");
            let ended = format!("{} after {calls}: {}", run.ending, line(&run.reply, 70));
            let folder = run.folder.iter().map(|folder| format!("kept in {}", folder.display()));
            let failed = run.verify.iter().filter(|it| !it.pass).flat_map(|it| &it.output);
            let facts =
                [ended].into_iter().chain(folder).chain(failed.map(|it| format!("check: {it}")));
            page.list(&format!("Run {number}, session {}", run.session), facts);
        }
        page.list("Caveats", self.caveats.clone());
    }
}
