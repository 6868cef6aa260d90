//! One trial: attempt the task, grade its answer, and remove credentials.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use trialgate_datasets::Dataset;
use trialgate_graders::{Grader, Subject};
use trialgate_providers::{Recording, Retrier, Tape};
use trialgate_records::{
    Case, Fault, FaultKind, Grade, Graded, GraderError, Meter, Outcome, Score, SeqAttempt, Trial,
};
use trialgate_redact::Redactor;

use super::replay::Recorder;
use super::schedule::Job;
use super::{Answer, Arm, CONTROL, Call, Plan, Sequence, Task};

const WITHHELD: &str = "withheld, as the output holds a credential";

/// What the trials of a run share.
pub(super) struct Worker {
    pub retrier: Retrier,
    pub redactor: Redactor,
    run_id: String,
    dataset: Arc<Dataset>,
    arms: Vec<Arm>,
    recorder: Option<Recorder>,
    sequence: Option<Sequence>,
    graders: Vec<Arc<dyn Grader>>,
    trial_timeout: Option<Duration>,
}

impl Worker {
    pub fn new(plan: &Plan, run_id: &str) -> Self {
        Self {
            retrier: Retrier::new(plan.limits.retries, plan.limits.rpm),
            redactor: plan.secrets.redactor(),
            run_id: run_id.into(),
            dataset: plan.dataset.clone(),
            arms: plan.arms.clone(),
            recorder: Recorder::new(&plan.llm),
            sequence: plan.sequence.clone(),
            graders: plan.graders.clone(),
            trial_timeout: plan.trial_timeout,
        }
    }

    /// Runs and grades a trial, or only finishes grading a `stored` one. `None` if the run stopped
    /// before the task was called.
    pub async fn work(&self, job: Job, stored: Option<Graded>) -> Option<Graded> {
        let case = self.dataset.case(job.case);
        let tape = match self.tape(&case, job).transpose() {
            Ok(tape) => tape,
            Err(fault) => {
                return Some(Graded::new(Trial {
                    case_id: case.id,
                    trial: job.trial,
                    fault: Some(fault),
                    ..Trial::default()
                }));
            }
        };
        let taping =
            self.recorder.as_ref().zip(tape.as_ref()).map(|(recorder, tape)| recorder.taping(tape));
        let revision = self.sequence.as_ref().map(|sequence| sequence.revision(&[]));
        let call = Call { taping, revision, ..Call::new(&case, job.trial, &self.run_id) };
        let mut graded = match stored {
            Some(stored) => stored,
            None => Graded::new(self.try_task(call, job).await?),
        };
        self.grade(&case, &mut graded).await;
        if let Some(sequence) = &self.sequence {
            self.revise(sequence, &case, call, job, &mut graded).await;
        }
        tape.into_iter().for_each(|tape| self.keep_calls(&tape, job, &mut graded));
        self.redact(&mut graded);
        Some(graded)
    }

    /// Adds the calls on `tape` to any that the trial made before it was resumed.
    fn keep_calls(&self, tape: &Tape, job: Job, graded: &mut Graded) {
        let (arm, passed, trial) =
            (&self.arms[job.arm], graded.outcome().passed(), &mut graded.trial);
        let (new, recordings) = tape.finish(&self.redactor);
        let earlier: Vec<Recording> = trial
            .recording
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        trial.recording = serde_json::to_string(&[earlier, recordings].concat()).ok();
        let llm = match &mut trial.llm {
            Some(llm) => {
                llm.add(&new);
                llm
            }
            none => none.insert(new),
        };
        let control = arm.recordings.as_ref().filter(|_| arm.config.contains_key(CONTROL));
        let change =
            control.and_then(|recorded| recorded.passed(&trial.case_id, trial.trial)).zip(passed);
        (llm.newly_failed, llm.newly_passed) =
            (u64::from(change == Some((true, false))), u64::from(change == Some((false, true))));
    }

    fn tape(&self, case: &Case, job: Job) -> Option<Result<Arc<Tape>, Fault>> {
        let (recorder, arm) = (self.recorder.as_ref()?, &self.arms[job.arm]);
        let recorded =
            arm.recordings.as_ref().map_or(Ok(Vec::new()), |all| all.of_trial(&case.id, job.trial));
        Some(recorded.map(|recorded| recorder.tape(recorded, &self.run_id, arm.cwd.as_deref())))
    }

    /// Tries again with feedback until an attempt passes, none is left, or one has no verdict. A
    /// resume carries on from there: starting over would give only failing trials a second first try.
    async fn revise(
        &self,
        sequence: &Sequence,
        case: &Case,
        call: Call<'_>,
        job: Job,
        first: &mut Graded,
    ) {
        let mut seq = first.trial.seq.take().unwrap_or_else(|| sequence.begin());
        if seq.attempts.is_empty() && !first.is_unsettled() {
            let critique = sequence.add(&mut seq, case, first).await;
            first.grading += critique;
        }
        while !seq.attempts.is_empty() && seq.is_solved().is_none() {
            let call = Call { revision: Some(sequence.revision(&seq.attempts)), ..call };
            let Some(mut next) = self.try_task(call, job).await.map(Graded::new) else { break };
            self.grade(case, &mut next).await;
            let (total, own) = (&mut first.trial, &next.trial);
            total.usage = total.usage.into_iter().chain(own.usage).reduce(|sum, usage| sum + usage);
            total.cost_usd =
                total.cost_usd.into_iter().chain(own.cost_usd).reduce(|sum, cost| sum + cost);
            first.grading += next.grading;
            if matches!(next.outcome(), Outcome::Infra | Outcome::Ungraded) {
                break;
            }
            first.grading += sequence.add(&mut seq, case, &next).await;
        }
        first.trial.seq = Some(seq);
    }

    async fn try_task(&self, call: Call<'_>, job: Job) -> Option<Trial> {
        let task = &*self.arms[job.arm].task;
        let limit = task.timeout().into_iter().chain(self.trial_timeout).min();
        let rewind = call.taping.map(|taping| taping.tape.checkpoint());
        let lost = Meter::default();
        let charge = |fault: &Fault| lost.charge(None, fault.cost_usd);
        let afresh = || {
            rewind.iter().for_each(|rewind| rewind());
            attempt(task, call, limit).inspect_err(charge)
        };
        let attempted = self.retrier.run(afresh).await;
        let mut trial = Trial {
            case_id: call.case_id.into(),
            trial: job.trial,
            latency_ms: milliseconds(attempted.latency),
            wait_ms: milliseconds(attempted.waited),
            attempts: Some(attempted.attempts).filter(|&attempts| attempts > 0)?,
            ..Trial::default()
        };
        match attempted.result {
            Ok(Answer { output, mut trace, usage, cost_usd, metrics }) => {
                trial.metrics = metrics;
                trace.iter_mut().for_each(|trace| _ = self.redactor.redact_json(trace));
                trial.trace = trace.map(|trace| trace.to_string());
                (trial.output, trial.usage, trial.cost_usd) = (Some(output), usage, cost_usd);
            }
            Err(fault) => trial.fault = Some(fault),
        }
        trial.add_lost_cost(lost.spent().cost_usd);
        Some(trial)
    }

    /// Asks each grader that has not graded the output yet.
    async fn grade(&self, case: &Case, graded: &mut Graded) {
        let Some(output) = &graded.trial.output else { return };
        graded.scores.retain(|score| score.result.is_ok());
        let meter = Meter::new(graded.grading);
        let subject = Subject { case, output, trace: graded.trial.trace.as_deref(), meter: &meter };
        for grader in &self.graders {
            if graded.scores.iter().all(|score| score.grader != grader.name()) {
                let result = AssertUnwindSafe(grader.grade(subject)).catch_unwind().await;
                let result =
                    result.unwrap_or_else(|_| Err(GraderError("the grader panicked".into())));
                let checked = |grade: Grade| match grade.score.is_finite() {
                    true => Ok(grade),
                    false => Err(GraderError("the score is not a number".into())),
                };
                graded
                    .scores
                    .push(Score { grader: grader.name().into(), result: result.and_then(checked) });
            }
        }
        graded.grading = meter.spent();
    }

    fn redact(&self, graded: &mut Graded) {
        let clean = |text: &mut String| match self.redactor.redact(text) {
            Cow::Owned(cleaned) => std::mem::replace(text, cleaned) != *text,
            Cow::Borrowed(_) => false,
        };
        let trial = &mut graded.trial;
        trial.redacted |= trial.output.as_mut().is_some_and(clean);
        trial.fault.iter_mut().for_each(|fault| _ = clean(&mut fault.message));
        for SeqAttempt { output, error, feedback, .. } in
            trial.seq.iter_mut().flat_map(|seq| &mut seq.attempts)
        {
            if output.as_mut().is_some_and(clean) && feedback.is_some() {
                *feedback = Some(WITHHELD.into());
            }
            error.iter_mut().chain(feedback).for_each(|text| _ = clean(text));
        }
        for score in &mut graded.scores {
            let (Ok(Grade { reason, .. }) | Err(GraderError(reason))) = &mut score.result;
            // A reason may quote part of a credential, cut or reshaped past recognition.
            if trial.redacted && !reason.is_empty() {
                *reason = WITHHELD.into();
            }
            clean(reason);
        }
    }
}

async fn attempt(
    task: &dyn Task,
    call: Call<'_>,
    limit: Option<Duration>,
) -> Result<Answer, Fault> {
    let caught = AssertUnwindSafe(task.attempt(call)).catch_unwind();
    let answer = match limit {
        None => caught.await,
        Some(limit) => {
            let late = |_| {
                Fault::new(FaultKind::Timeout, format!("timed out after {} s", limit.as_secs_f64()))
            };
            tokio::time::timeout(limit, caught).await.map_err(late)?
        }
    };
    let answer = answer.unwrap_or_else(|_| Err(Fault::new(FaultKind::Crash, "the task panicked")));
    // The tape saw the outage behind a crash, whatever the task printed of it.
    let outage =
        call.taping.and_then(|taping| taping.tape.failure()).filter(|fault| fault.kind.is_infra());
    answer.map_err(|fault| outage.filter(|_| !fault.kind.is_infra()).unwrap_or(fault))
}

/// To the microsecond: finer digits are noise, and compress badly.
fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}
