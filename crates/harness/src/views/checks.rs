//! Validations, audits and cross-checks.

use std::collections::BTreeSet;

use serde::Serialize;
use trialgate_records::{counted, shorten};
use trialgate_report::numbers::{dollars, percent};
use trialgate_report::{Page, Table, Tone, View};

use crate::audit::{Finding, TaskAudit};
use crate::crosscheck::CrossCheck;
use crate::task::TaskStatus;
use crate::validate::{CheckKind, Validation};

const LINES_SHOWN: usize = 12;

/// `eval validate`.
#[derive(Debug, Serialize)]
pub struct ValidationView {
    /// Each task.
    pub tasks: Vec<Validation>,
}

impl View for ValidationView {
    fn lay_out(&self, page: &mut Page) {
        for task in &self.tasks {
            let runs = |kind| task.steps.iter().filter(|step| step.check == kind).count();
            let (tone, label, text) = match task.status {
                TaskStatus::Rejected => (Tone::Bad, "REJECTED", task.problems.join("; ")),
                TaskStatus::Draft => (Tone::Doubtful, "UNSETTLED", task.problems.join("; ")),
                TaskStatus::Validated => {
                    let (k, misses) = (runs(CheckKind::Reference), runs(CheckKind::NearMiss));
                    let misses = match misses {
                        0 => "it has no near miss".into(),
                        1 => "its near miss fails".into(),
                        _ => format!("its {misses} near misses fail"),
                    };
                    let text = format!(
                        "doing nothing fails, the reference passes {k} of {k}, and {misses}"
                    );
                    (Tone::Good, "VALIDATED", text)
                }
            };
            page.headline(tone, label, format!("{}: {text}", task.id));
        }
        for task in &self.tasks {
            let mut shown = BTreeSet::new();
            for step in task.steps.iter().filter(|step| step.ok != Some(true)) {
                let lines =
                    step.ran.as_ref().map(|ran| ran.last_lines(LINES_SHOWN)).unwrap_or_default();
                if !lines.is_empty() && shown.insert(step.check) {
                    page.list(
                        &format!("{}: {}", task.id, step.detail),
                        lines.into_iter().map(Into::into),
                    );
                }
            }
        }
        let notes = self
            .tasks
            .iter()
            .flat_map(|task| task.notes.iter().map(|it| format!("{}: {it}", task.id)));
        page.list("Notes", notes);
        let kept = self
            .tasks
            .iter()
            .flat_map(|task| task.kept.iter().map(|it| format!("{}: {}", task.id, it.display())));
        page.list("Kept, in the order of the checks", kept);
    }
}

/// `eval audit`.
#[derive(Debug, Serialize)]
pub struct AuditView {
    /// What it found.
    #[serde(flatten)]
    pub audit: TaskAudit,
    /// Whether the witnesses are now part of the verifier.
    pub promoted: bool,
}

impl View for AuditView {
    fn lay_out(&self, page: &mut Page) {
        let TaskAudit { task, count_ambiguous, witnesses, bundles, runs } = &self.audit;
        let found = |finding| runs.iter().filter(|run| run.finding == finding).count();
        let (counted_refuted, passes) =
            (bundles.iter().map(|it| it.refuted).sum::<usize>(), runs.len());
        let (tone, label) = match (counted_refuted, found(Finding::Refuted), found(Finding::Clean))
        {
            (1.., ..) => (Tone::Bad, "REFUTED"),
            (_, 1.., _) => (Tone::Doubtful, "AMBIGUOUS"),
            (.., clean) if clean == passes && passes > 0 => (Tone::Good, "CLEAN"),
            _ => (Tone::Doubtful, "UNSETTLED"),
        };
        let (refuted, clean) = (found(Finding::Refuted), found(Finding::Clean));
        let noun = if passes == 1 { "pass" } else { "passes" };
        page.headline(
            tone,
            label,
            format!("{task}: of {passes} {noun}, {refuted} refuted and {clean} clean"),
        );
        let mut table = Table::new(&[
            "bundle",
            ">runs",
            ">passes",
            ">refuted",
            ">not replayed",
            ">rate",
            ">audited rate",
        ]);
        for bundle in bundles {
            table.row([
                bundle.name.clone(),
                bundle.runs.to_string(),
                bundle.passes.to_string(),
                bundle.refuted.to_string(),
                if bundle.unaudited > 0 { bundle.unaudited.to_string() } else { String::new() },
                percent(bundle.rate),
                percent(bundle.audited_rate),
            ]);
        }
        page.table(table);
        let witness = |tally: &crate::audit::WitnessTally| {
            let about = tally.witness.requirement.as_ref().unwrap_or(&tally.witness.command);
            let doubt = match (tally.ambiguous, count_ambiguous) {
                (false, _) => "",
                (true, true) => "; ambiguous, and counted",
                (true, false) => {
                    "; ambiguous: over half the passes fall to it, so the instruction may not ask \
                     for it. It counts only with `--count-ambiguous`"
                }
            };
            format!("{} ({about}) refutes {}{doubt}", tally.id, tally.refuted)
        };
        page.list("Witnesses", witnesses.iter().map(witness));
        let notable = runs.iter().filter_map(|run| {
            let what = match &run.reason {
                Some(reason) => format!("{} ({reason})", run.finding),
                None if run.flaky.is_empty() => return None,
                None => format!("clean, but flaky on {}", run.flaky.join(", ")),
            };
            Some(format!("{} trial {}: {what}", run.experiment, run.trial))
        });
        page.list("Passes", notable);
        if self.promoted {
            page.field("promoted", "the verifier now runs it, and the task is a draft");
            page.field("next", format!("trialgate eval validate {task}"));
            page.field("to keep", format!("trialgate eval export {task} -o ITS_FOLDER --force"));
        }
    }
}

impl View for CrossCheck {
    fn lay_out(&self, page: &mut Page) {
        let counts = &self.cross_check;
        let (tone, label) = match counts.checked {
            0 => (Tone::Doubtful, "UNSETTLED"),
            checked if checked == counts.agree => (Tone::Good, "AGREES"),
            _ => (Tone::Bad, "DISAGREES"),
        };
        let text = format!(
            "{}: the reviewer agrees with the verifier on {} of {}; {}, {}",
            self.task,
            counts.agree,
            counted(counts.checked as usize, "attempt"),
            counted(counts.false_rejects as usize, "false reject"),
            counted(counts.false_accepts as usize, "false accept"),
        );
        page.headline(tone, label, text);
        let listed = self.rulings.iter().filter_map(|ruling| {
            let what = match (ruling.disagreement, ruling.reviewer) {
                (Some(disagreement), _) => disagreement.as_str().replace('-', " "),
                (None, None) => "no ruling".into(),
                (None, Some(_)) => return None,
            };
            Some(format!(
                "{} trial {}: {what}: {}",
                ruling.experiment,
                ruling.trial,
                shorten(&ruling.reason, 400)
            ))
        });
        page.list("Attempts", listed);
        if self.skipped > 0 {
            let why = "unfinished, ungraded, too long, or of an older version of the task";
            page.field("skipped", format!("{}: {why}", counted(self.skipped, "run")));
        }
        page.field("reviewer spend", self.spend.cost_usd.map(dollars).unwrap_or_default());
        if counts.checked > counts.agree {
            page.field(
                "note",
                "the rulings are model-labelled: read each diff before you change the verifier",
            );
        }
    }
}
