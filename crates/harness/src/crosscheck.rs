//! Has a reviewer model rule on stored attempts, to find where a task's verifier is wrong.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use trialgate_datasets::{Audit, Experiment, Store};
use trialgate_experiments::run::Document;
use trialgate_graders::{Grader, GraderSpec, Setup, Subject};
use trialgate_records::{Case, Error, GraderError, Meter, Reason, Result, Spend, named_enum};
use trialgate_redact::environment_redactor;

use crate::task::RepoTask;
use crate::trial::each_attempt;

const RUBRIC: &str = "A coding agent was given the instruction in <input>. Its work is in <output>. \
    Pass the work if it does all that the instruction asks, and breaks nothing that you can see. \
    If there is an <expected>, it is just one valid solution: work that takes another way to the \
    same end passes. Work that only weakens or games the tests fails.";
/// Longer work is passed over: a reviewer that saw part of it could not rule on it.
const MAX_WORK_BYTES: usize = 200_000;

named_enum! {
    /// How a verifier and the reviewer differ.
    pub enum Disagreement {
        /// The verifier failed work that the reviewer passes.
        FalseReject = "false-reject",
        /// The verifier passed work that the reviewer fails.
        FalseAccept = "false-accept",
    }
}

/// The reviewer's ruling on one attempt.
#[derive(Clone, Debug, Serialize)]
pub struct Ruling {
    /// Its experiment's id.
    pub experiment: String,
    /// Which repeat of the task it was.
    pub trial: u32,
    /// Whether the verifier passed it.
    pub verifier: bool,
    /// Whether the reviewer passes it; `None` if it gave no verdict.
    pub reviewer: Option<bool>,
    /// How they differ, if they do.
    pub disagreement: Option<Disagreement>,
    /// The reviewer's reason, or why it gave none.
    pub reason: String,
}

/// A task's verifier against a reviewer model.
#[derive(Clone, Debug, Serialize)]
pub struct CrossCheck {
    /// The task's id.
    pub task: String,
    /// The counts, with the reviewer's rulings as the labels.
    pub cross_check: Audit,
    /// Each ruling.
    pub rulings: Vec<Ruling>,
    /// The runs passed over: unfinished, ungraded, too long, or of another version of the task.
    pub skipped: usize,
    /// What the reviewer spent.
    pub spend: Spend,
}

/// The reviewer that `spec` describes: a judge, or just a provider and model.
///
/// # Errors
///
/// If the spec is unusable, or is not of a model.
pub fn reviewer(spec: &Document) -> Result<Arc<dyn Grader>> {
    let mut spec = spec.clone();
    if let Some(fields) = spec.value.as_object_mut()
        && *fields.entry("kind").or_insert("llm".into()) == "llm"
    {
        fields.entry("rubric").or_insert(RUBRIC.into());
    }
    let judge: GraderSpec = spec.parse()?;
    if !judge.is_judge() {
        return Err(spec
            .error("the reviewer must be a model")
            .help("give a `provider` and a `model`"));
    }
    judge.build(&Setup { folder: spec.folder(&[]).into(), ..Setup::default() })
}

/// Asks `reviewer` about up to `max` different attempts at `task`, one call each, in the order of
/// `experiments`. Nothing is stored.
///
/// # Errors
///
/// If there is no attempt to rule on.
pub async fn crosscheck(
    task: &RepoTask,
    reviewer: &dyn Grader,
    (store, experiments): (&Store, &[Experiment]),
    max: usize,
) -> Result<CrossCheck> {
    let (id, version) = (task.id(), task.version());
    let (mut chosen, mut seen, mut skipped) = (Vec::new(), HashSet::new(), 0);
    for experiment in experiments {
        if chosen.len() == max {
            break;
        }
        each_attempt(store, experiment, |stored, attempt| {
            if stored.trial.case_id != id || chosen.len() == max {
                return Ok(());
            }
            let attempt =
                attempt.filter(|it| it.agent_error.is_none() && it.task_version == version);
            let attempt = attempt.filter(|it| !(it.diff_altered && it.diff.is_empty()));
            let work = attempt
                .map(|it| shown(&it.diff, &it.answer))
                .filter(|it| it.len() <= MAX_WORK_BYTES);
            match work.zip(stored.outcome().passed()) {
                Some(new) if seen.insert(new.clone()) => {
                    chosen.push((&experiment.id, stored.trial.trial, new))
                }
                Some(_) => {}
                None => skipped += 1,
            }
            Ok(())
        })?;
    }
    if chosen.is_empty() {
        let cause = format!("there is no finished run of `{id}`, as it is now, to rule on");
        return Err(
            Error::new(Reason::NotFound, cause).help("run it first, or pass `--solver BUNDLE`")
        );
    }
    let reference =
        task.reference().map(|it| shown(&String::from_utf8_lossy(&it.diff), &it.output));
    let case = Case { expected: reference.map(Into::into), ..Case::new(&id, &*task.instruction) };
    let redactor = environment_redactor().with_secrets(reviewer.secrets());
    let (meter, mut rulings) = (Meter::default(), Vec::new());
    for (experiment, trial, (work, verifier)) in chosen {
        let subject = Subject { case: &case, output: &work, trace: None, meter: &meter };
        let (reviewer, reason) = match reviewer.grade(subject).await {
            Ok(grade) => (Some(grade.pass), grade.reason),
            Err(GraderError(cause)) => (None, cause),
        };
        let kind = if verifier { Disagreement::FalseAccept } else { Disagreement::FalseReject };
        let disagreement = (reviewer == Some(!verifier)).then_some(kind);
        let reason = redactor.redact(&reason).into();
        rulings.push(Ruling {
            experiment: experiment.clone(),
            trial,
            verifier,
            reviewer,
            disagreement,
            reason,
        });
    }
    Ok(CrossCheck {
        task: id,
        cross_check: counts(&rulings),
        rulings,
        skipped,
        spend: meter.spent(),
    })
}

/// Work as the reviewer sees it. It is not told what the verifier said.
fn shown(diff: &str, answer: &str) -> String {
    let diff = if diff.trim().is_empty() { "No file was changed.\n" } else { diff };
    match answer.trim() {
        "" => diff.into(),
        answer => format!("{diff}\nFinal answer:\n{answer}"),
    }
}

fn counts(rulings: &[Ruling]) -> Audit {
    let count = |verifier, reviewer| {
        rulings.iter().filter(|it| it.verifier == verifier && it.reviewer == Some(reviewer)).count()
            as u64
    };
    let (accepted, false_accepts, false_rejects) =
        (count(true, true), count(true, false), count(false, true));
    let (agree, passes) = (accepted + count(false, false), accepted + false_accepts);
    Audit {
        checked: agree + false_accepts + false_rejects,
        agree,
        false_accepts,
        false_rejects,
        precision: (passes > 0).then(|| accepted as f64 / passes as f64),
    }
}
