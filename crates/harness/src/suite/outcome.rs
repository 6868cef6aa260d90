//! What a suite's run shows.

use std::collections::HashMap;

use serde::Serialize;
use trialgate_datasets::{Experiment, Query, Store};
use trialgate_experiments::analysis::{Analysis, Summarised};
use trialgate_experiments::run::Halt;
use trialgate_records::{Graded, GraderError, Result, named_enum, shorten, some_of, text_of};
use trialgate_redact::environment_redactor;
use trialgate_stats::{Estimate, PassK, Tally, pass_k};

use super::paths::shown;
use super::{Prepared, Purpose, SuiteType};
use crate::drafting::FAILURE_TAG;
use crate::trial::Attempt;
use crate::trigger::Scores;

pub(super) const SMALL: usize = 20;

const INPUT_CHARS: usize = 200;
const FAILED_RUNS_SHOWN: usize = 5;
const VERIFIER_LINES: usize = 8;

/// The trials of one task in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Count {
    /// Those that passed.
    pub passes: u32,
    /// Those that passed or failed.
    pub graded: u32,
    /// Those with no verdict.
    pub unknown: u32,
}

impl Count {
    fn add(&mut self, passed: Option<bool>) {
        self.passes += u32::from(passed == Some(true));
        self.graded += u32::from(passed.is_some());
        self.unknown += u32::from(passed.is_none());
    }

    pub(super) fn fails_most(self) -> bool {
        2 * self.passes < self.graded
    }

    pub(super) fn passes_most(self) -> bool {
        2 * self.passes > self.graded
    }
}

/// Why a trial did not pass.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// Which trial, from 0.
    pub trial: u32,
    /// What its grader or its error said.
    pub reason: String,
    #[serde(skip)]
    verifier_lines: Vec<String>,
}

/// One task, case or prompt of a suite.
#[derive(Clone, Debug, Serialize)]
pub struct Member {
    /// Its id in the stored run.
    pub id: String,
    /// The start of a case's input or of a prompt, or a task's name.
    pub title: String,
    /// Its trials.
    #[serde(flatten)]
    pub count: Count,
    /// The trials that it was given after failing most of those.
    pub rerun: Option<Count>,
    /// Its first failed trial.
    pub first_failure: Option<Failure>,
    /// Its first trial with no verdict.
    pub first_unknown: Option<Failure>,
    #[serde(skip)]
    is_captured_failure: bool,
    #[serde(skip)]
    has_tampered_pass: bool,
}

/// The members of a suite, in its order, with their trials in `run`.
pub(super) fn members(prepared: &Prepared, run: &Experiment, store: &Store) -> Result<Vec<Member>> {
    let redactor = environment_redactor();
    let member = |&position: &usize| {
        let case = prepared.plan.dataset.case(position);
        Member {
            title: match prepared.suite.kind() {
                SuiteType::Tasks => case.id.clone(),
                _ => shorten(&redactor.redact(&text_of(&case.input)), INPUT_CHARS).into(),
            },
            is_captured_failure: case.tags.iter().any(|tag| tag == FAILURE_TAG),
            has_tampered_pass: false,
            id: case.id,
            count: Count::default(),
            rerun: None,
            first_failure: None,
            first_unknown: None,
        }
    };
    let mut members: Vec<_> = prepared.positions.iter().map(member).collect();
    each_trial(&mut members, run, store, |member, graded| {
        let (passed, trial) = (graded.outcome().passed(), graded.trial.trial);
        member.count.add(passed);
        let attempt =
            || Attempt::of(&graded.trial).filter(|_| prepared.suite.kind() == SuiteType::Tasks);
        member.has_tampered_pass |= passed == Some(true)
            && attempt().is_some_and(|it| !it.verification.tampered.is_empty());
        let first = match passed {
            Some(true) => return,
            Some(false) => &mut member.first_failure,
            None => &mut member.first_unknown,
        };
        if first.as_ref().is_none_or(|first| trial < first.trial) {
            let attempt = attempt();
            let lines =
                attempt.iter().flat_map(|it| it.verification.verifier.last_lines(VERIFIER_LINES));
            let verifier_lines = lines.map(String::from).collect();
            *first = Some(Failure { trial, reason: reason(graded), verifier_lines });
        }
    })?;
    Ok(members)
}

impl Member {
    pub(super) fn add_reruns(all: &mut [Self], run: &Experiment, store: &Store) -> Result<()> {
        each_trial(all, run, store, |member, graded| {
            if member.count.fails_most() {
                member.rerun.get_or_insert_default().add(graded.outcome().passed());
            }
        })
    }

    fn graded_rerun(&self) -> Option<Count> {
        self.rerun.filter(|rerun| rerun.graded > 0)
    }

    pub(super) fn has_regressed(&self) -> bool {
        self.graded_rerun().is_some_and(Count::fails_most)
    }
}

fn each_trial(
    members: &mut [Member],
    run: &Experiment,
    store: &Store,
    mut visit: impl FnMut(&mut Member, &Graded),
) -> Result<()> {
    let mut by_id: HashMap<_, _> = members.iter_mut().map(|it| (it.id.clone(), it)).collect();
    store.each_trial(run, &mut |graded| {
        by_id.get_mut(&graded.trial.case_id).into_iter().for_each(|member| visit(member, &graded));
        Ok(())
    })
}

/// The fault, or else the first failing grade, or else the first grader's error.
pub(crate) fn reason(graded: &Graded) -> String {
    let results = || graded.scores.iter().map(|score| score.result.as_ref());
    let failed = || results().flatten().find(|grade| !grade.pass).map(|grade| &grade.reason);
    let errored = || results().find_map(Result::err).map(|GraderError(cause)| cause);
    let fault = graded.trial.fault.as_ref().map(|fault| &fault.message);
    fault.or_else(failed).or_else(errored).cloned().unwrap_or_default()
}

named_enum! {
    /// How a suite's run ended.
    pub enum Standing {
        /// A regression suite in which nothing regressed.
        Passed = "passed",
        /// A capability suite in which every task has a graded trial.
        Measured = "measured",
        /// It ended early, or a task has no graded trial.
        Unfinished = "unfinished",
        /// A task of a regression suite failed most of its trials, twice over.
        Regressed = "regressed",
    }
}

/// The end of what the verifier printed in a failed trial.
#[derive(Clone, Debug, Serialize)]
pub struct FailedRun {
    /// The task.
    pub id: String,
    /// Which trial, from 0.
    pub trial: u32,
    /// The last lines.
    pub lines: Vec<String>,
}

/// What one suite's run shows. Its figures leave out the reruns, which only failures are given.
#[derive(Clone, Debug, Serialize)]
pub struct SuiteResult {
    /// The suite's name.
    pub name: String,
    /// Its folder.
    pub path: String,
    /// What it holds.
    #[serde(rename = "type")]
    pub kind: SuiteType,
    /// What it is for.
    pub purpose: Purpose,
    /// `task`, `case` or `prompt`.
    pub unit: &'static str,
    /// How it ended.
    pub status: Standing,
    /// Why it ended early: `interrupted`, `budget` or `outage`.
    pub halt: Option<&'static str>,
    /// The mean over tasks of the share of trials that passed.
    pub pass_at_1: Option<Estimate>,
    /// pass@k and pass^k, where k is the fewest graded trials of a task, if that is 2 or more.
    pub pass_k: Option<PassK>,
    /// Whether it is a capability suite in which at least 90% of tasks pass every trial.
    pub saturated: bool,
    /// Whether it has under 20 tasks.
    pub small: bool,
    /// The tasks that both passed and failed.
    pub flaky: Vec<String>,
    /// Those that passed no graded trial, reruns included.
    pub never_passed: Vec<String>,
    /// Those that failed most of their trials, and most of their reruns.
    pub regressed: Vec<String>,
    /// Those that failed most of their trials, but not most of their reruns.
    pub recovered: Vec<String>,
    /// Those with no graded trial, or due a rerun and with no graded trial in it.
    pub unsettled: Vec<String>,
    /// The repository tasks with no reference solution.
    pub no_reference: Vec<String>,
    /// The tasks made from failed sessions that now pass most trials.
    pub captured_failures_fixed: Vec<String>,
    /// How many tasks were made from failed sessions.
    pub captured_failures: usize,
    /// What the verifier said in up to five failed trials, of different tasks.
    pub failed_runs: Vec<FailedRun>,
    /// How well a triggers suite's skill loads.
    pub triggers: Option<Scores>,
    /// Each task.
    pub tasks: Vec<Member>,
    /// The stored run.
    pub experiment: Summarised,
    /// The id of the stored rerun.
    pub rerun: Option<String>,
    /// What that cost, as far as is known.
    pub rerun_cost_usd: Option<f64>,
    /// Anything else that the user should know.
    pub notes: Vec<String>,
}

impl SuiteResult {
    pub(super) fn new(
        prepared: &Prepared,
        run: &Experiment,
        tasks: Vec<Member>,
        rerun: Option<Experiment>,
        halt: Option<Halt>,
        store: &Store,
    ) -> Result<Self> {
        let (suite, purpose) = (&prepared.suite, prepared.suite.settings.purpose);
        let ids = |is_listed: &dyn Fn(&Member) -> bool| -> Vec<String> {
            tasks.iter().filter(|task| is_listed(task)).map(|task| task.id.clone()).collect()
        };
        let experiment = Summarised::stored(store, run, &Query::default(), &Analysis::default())?;
        let graded = || tasks.iter().map(|task| task.count).filter(|count| count.graded > 0);
        let tallies: Vec<_> =
            graded().map(|count| Tally { passes: count.passes, trials: count.graded }).collect();
        let k = graded().map(|count| count.graded).min().filter(|&k| k >= 2);
        let always_passed = graded().filter(|count| count.passes == count.graded).count();
        let is_due = |task: &Member| purpose == Purpose::Regression && task.count.fails_most();
        let regressed = ids(&Member::has_regressed);
        let unsettled =
            ids(&|task| task.count.graded == 0 || is_due(task) && task.graded_rerun().is_none());
        let (mut notes, tampered) = (prepared.plan.notes.clone(), ids(&|it| it.has_tampered_pass));
        notes.extend((!tampered.is_empty()).then(|| {
            format!(
                "the agent altered, removed or disabled tests in {}; its passes there are against the original tests",
                some_of(&tampered)
            )
        }));
        let triggers = prepared.triggers.as_ref().map(|test| test.scores(run, store));
        let rerun_results = rerun.as_ref().map(|rerun| store.results(rerun, &Query::default()));
        Ok(Self {
            name: suite.name.clone(),
            path: shown(&suite.folder),
            kind: suite.kind(),
            purpose,
            unit: suite.kind().unit(),
            status: match purpose {
                _ if !regressed.is_empty() => Standing::Regressed,
                _ if halt.is_some() || !unsettled.is_empty() => Standing::Unfinished,
                Purpose::Regression => Standing::Passed,
                Purpose::Capability => Standing::Measured,
            },
            halt: halt.map(|halt| match halt {
                Halt::Interrupted => "interrupted",
                Halt::Budget => "budget",
                Halt::Outage => "outage",
            }),
            pass_at_1: experiment.summary.rate.clone(),
            pass_k: k.and_then(|k| pass_k(&tallies, k)),
            saturated: purpose == Purpose::Capability && 10 * always_passed >= 9 * tasks.len(),
            small: tasks.len() < SMALL,
            flaky: ids(&|task| (1..task.count.graded).contains(&task.count.passes)),
            never_passed: ids(&|Member { count, rerun, .. }| {
                count.graded > 0 && count.passes + rerun.map_or(0, |rerun| rerun.passes) == 0
            }),
            regressed,
            recovered: ids(&|task| task.graded_rerun().is_some_and(|rerun| !rerun.fails_most())),
            unsettled,
            no_reference: prepared.no_reference.clone(),
            captured_failures_fixed: ids(&|it| it.is_captured_failure && it.count.passes_most()),
            captured_failures: tasks.iter().filter(|task| task.is_captured_failure).count(),
            failed_runs: failed_runs(&tasks),
            triggers: triggers.transpose()?,
            tasks,
            experiment,
            rerun_cost_usd: rerun_results.transpose()?.and_then(|it| it.observations.spend_usd()),
            rerun: rerun.map(|rerun| rerun.id),
            notes,
        })
    }
}

fn failed_runs(tasks: &[Member]) -> Vec<FailedRun> {
    let failed_run = |task: &Member| {
        let failure = task.first_failure.as_ref().filter(|it| !it.verifier_lines.is_empty())?;
        Some(FailedRun {
            id: task.id.clone(),
            trial: failure.trial,
            lines: failure.verifier_lines.clone(),
        })
    };
    tasks.iter().filter_map(failed_run).take(FAILED_RUNS_SHOWN).collect()
}
