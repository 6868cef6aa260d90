//! Audits a task's stored passes with witnesses: tests of what its verifier misses. No model is
//! asked anything.

use serde::Serialize;
use trialgate_datasets::{Experiment, Store};
use trialgate_records::{Error, Reason, Result, named_enum};

use crate::task::{RepoTask, Witness, Work};
use crate::trial::{Bench, Check, Obstacle, TrialOptions, each_attempt};

const REFERENCE_RUNS: u32 = 3;

named_enum! {
    /// What became of a pass.
    pub enum Finding {
        /// Its diff was not stored as it was, or no longer applies.
        Unreplayable = "unreplayable",
        /// The verifier does not pass it now.
        ReplayMismatch = "replay-mismatch",
        /// A witness failed it twice running.
        Refuted = "refuted",
        /// Every witness passed it.
        Clean = "clean",
    }
}

/// One pass, audited.
#[derive(Clone, Debug, Serialize)]
pub struct AuditedRun {
    /// Its experiment's id.
    pub experiment: String,
    /// Which repeat of the task it was.
    pub trial: u32,
    /// What became of it.
    pub finding: Finding,
    /// The ids of the witnesses that refute it.
    pub refuted_by: Vec<String>,
    /// The ids of those that failed it and then passed it.
    pub flaky: Vec<String>,
    /// Why, unless it is clean.
    pub reason: Option<String>,
}

/// What one witness found.
#[derive(Clone, Debug, Serialize)]
pub struct WitnessTally {
    /// Its id.
    pub id: String,
    /// Its command and requirement.
    #[serde(flatten)]
    pub witness: Witness,
    /// The passes that it refutes.
    pub refuted: usize,
    /// Whether that is over half of them, which suggests that the instruction allows their reading.
    pub ambiguous: bool,
}

/// One bundle's runs of the task.
#[derive(Clone, Debug, Serialize)]
pub struct AuditedBundle {
    /// Its experiment's id.
    pub experiment: String,
    /// Its experiment's name.
    pub name: String,
    /// The runs that have a verdict.
    pub runs: usize,
    /// Those that passed.
    pub passes: usize,
    /// The passes that a counted witness refutes.
    pub refuted: usize,
    /// The passes that could not be put to the witnesses. They stay passes.
    pub unaudited: usize,
    /// `passes` over `runs`.
    pub rate: f64,
    /// `passes` less `refuted`, over `runs`.
    pub audited_rate: f64,
}

/// The audit of one task.
#[derive(Clone, Debug, Serialize)]
pub struct TaskAudit {
    /// The task's id.
    pub task: String,
    /// Whether ambiguous witnesses count.
    pub count_ambiguous: bool,
    /// Each witness.
    pub witnesses: Vec<WitnessTally>,
    /// Each bundle that has a graded run of the task.
    pub bundles: Vec<AuditedBundle>,
    /// Each pass.
    pub runs: Vec<AuditedRun>,
}

/// Rebuilds each pass of `task` in `experiments`, and puts it to `witnesses`. Nothing is stored.
///
/// # Errors
///
/// If the reference fails a witness, no experiment has a graded run of the task, or setup fails.
pub async fn audit(
    task: &RepoTask,
    witnesses: &[Witness],
    (store, experiments): (&Store, &[Experiment]),
    count_ambiguous: bool,
) -> Result<TaskAudit> {
    let (id, bench) = (task.id(), Bench::new(task.clone(), &TrialOptions::default())?);
    let (mut graded, mut passes) = (Vec::new(), Vec::new());
    for experiment in experiments {
        let mut runs = 0;
        each_attempt(store, experiment, |stored, attempt| {
            let passed = stored.outcome().passed().filter(|_| stored.trial.case_id == id);
            runs += usize::from(passed.is_some());
            if passed == Some(true) {
                let attempt = attempt.filter(|attempt| !attempt.diff_altered);
                let work = attempt.map(|attempt| attempt.work(stored.trial.trace.as_deref()));
                passes.push((&experiment.id, stored.trial.trial, work));
            }
            Ok(())
        })?;
        graded.extend((runs > 0).then_some((experiment, runs)));
    }
    if graded.is_empty() {
        return Err(Error::new(
            Reason::NotFound,
            format!("that experiment has no graded run of `{id}`"),
        )
        .help("see `trialgate exp list`"));
    }
    for witness in witnesses {
        check_witness(&bench, witness).await?;
    }
    let mut runs = Vec::new();
    for (experiment, trial, work) in passes {
        let (refuted_by, flaky) = Default::default();
        let finding = Finding::Clean;
        let mut run = AuditedRun {
            experiment: experiment.clone(),
            trial,
            finding,
            refuted_by,
            flaky,
            reason: None,
        };
        examine(&bench, witnesses, work.as_ref(), &mut run).await?;
        runs.push(run);
    }
    let witnesses: Vec<_> = witnesses.iter().map(|witness| tally(witness, &runs)).collect();
    let counts =
        |id: &String| count_ambiguous || witnesses.iter().any(|it| it.id == *id && !it.ambiguous);
    let bundle = |(experiment, graded): (&Experiment, usize)| {
        let own = || runs.iter().filter(|run| run.experiment == experiment.id);
        let (passes, refuted) =
            (own().count(), own().filter(|run| run.refuted_by.iter().any(counts)).count());
        AuditedBundle {
            experiment: experiment.id.clone(),
            name: experiment.name.clone(),
            runs: graded,
            passes,
            refuted,
            unaudited: own().filter(|run| run.finding < Finding::Refuted).count(),
            rate: passes as f64 / graded as f64,
            audited_rate: (passes - refuted) as f64 / graded as f64,
        }
    };
    let bundles = graded.into_iter().map(bundle).collect();
    Ok(TaskAudit { task: id, count_ambiguous, witnesses, bundles, runs })
}

fn tally(witness: &Witness, runs: &[AuditedRun]) -> WitnessTally {
    let refuted = runs.iter().filter(|run| run.refuted_by.contains(&witness.id)).count();
    let ambiguous = refuted * 2 > runs.len();
    WitnessTally { id: witness.id.clone(), witness: witness.clone(), refuted, ambiguous }
}

fn check_of(bench: &Bench, witness: &Witness) -> Check {
    let mut check = Check { command: witness.command.clone(), ..bench.verifier() };
    check.files.extend(witness.files.clone());
    check
}

async fn check_witness(bench: &Bench, witness: &Witness) -> Result<()> {
    let reference = bench.task.reference().ok_or_else(|| {
        Error::input("the task has no reference to check a witness with")
            .help("add reference.patch")
    })?;
    for run in 1..=REFERENCE_RUNS {
        let ran = bench
            .try_check(&reference, &check_of(bench, witness))
            .await
            .map_err(Obstacle::into_error)?
            .verifier;
        if ran.passed != Some(true) {
            let lines: String =
                ran.last_lines(12).into_iter().flat_map(|line| ["\n  ", line]).collect();
            return Err(Error::input(format!(
                "the reference fails the witness `{}` on run {run} of {REFERENCE_RUNS} ({}){lines}",
                witness.command, ran.ending
            ))
            .help("a right solution must pass a witness: correct it, or the reference"));
        }
    }
    Ok(())
}

async fn examine(
    bench: &Bench,
    witnesses: &[Witness],
    work: Option<&Work>,
    run: &mut AuditedRun,
) -> Result<()> {
    let replayed = match work {
        Some(work) => bench.try_check(work, &bench.verifier()).await.map(|it| (work, it.verifier)),
        None => Err(Obstacle::Patch("it was not stored as the agent left it".into())),
    };
    let work = match replayed {
        Ok((work, ran)) if ran.passed == Some(true) => work,
        Ok((_, ran)) => {
            (run.finding, run.reason) = (Finding::ReplayMismatch, Some(ran.summary()));
            return Ok(());
        }
        Err(Obstacle::Patch(cause)) => {
            (run.finding, run.reason) = (Finding::Unreplayable, Some(cause));
            return Ok(());
        }
        Err(other) => return Err(other.into_error()),
    };
    for witness in witnesses {
        let check = check_of(bench, witness);
        let verdict = async || {
            let ran = bench.try_check(work, &check).await.map_err(Obstacle::into_error)?.verifier;
            let silent = || {
                let cause = format!(
                    "the witness `{}` gave no verdict ({})",
                    witness.command,
                    ran.summary()
                );
                Error::new(Reason::Incomplete, cause).help("audit again once it can")
            };
            Result::<_>::Ok((ran.passed.ok_or_else(silent)?, ran.summary()))
        };
        if verdict().await?.0 {
            continue;
        }
        match verdict().await? {
            (true, _) => run.flaky.push(witness.id.clone()),
            (false, summary) => {
                run.refuted_by.push(witness.id.clone());
                (run.finding, run.reason) = (Finding::Refuted, Some(summary));
            }
        }
    }
    Ok(())
}
