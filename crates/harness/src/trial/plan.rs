//! Makes a plan for the runner from tasks and bundles.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use trialgate_agents::{AgentRun, Assignment, Budget, Bundle, Ending, setup_fault};
use trialgate_datasets::Dataset;
use trialgate_experiments::run::{Answer, Arm, Call, Plan, Task, expand_variables};
use trialgate_graders::{Grader, Subject};
use trialgate_records::{Error, Fault, Grade, GraderError, Result, Spend, Usage, stable_hash};
use trialgate_redact::{Redactor, environment_redactor};

use super::bench::{LazySeed, knowing};
use super::tree::TreeEdit;
use super::{
    Attempt, Bench, Check, Isolation, Obstacle, Ran, Site, TrialOptions, Verification, blocking,
};
use crate::task::{RepoTask, Work};

/// The name of the dataset of every run of repository tasks.
pub const DATASET: &str = "repo-tasks";
const AGENT_LIMIT_S: u64 = 1800;
const MAX_DIFF_BYTES: usize = 8 << 20;

/// A bundle to try.
#[derive(Clone, Debug)]
pub struct BundleArm {
    /// The arm's name, unless it is the only one.
    pub name: Option<String>,
    /// The agent and its files.
    pub bundle: Bundle,
}

impl BundleArm {
    /// The arm of `bundle`.
    pub fn new(name: Option<&str>, bundle: Bundle) -> Self {
        Self { name: name.map(Into::into), bundle }
    }
}

/// A plan to try each bundle once on each task. The first arm is the baseline.
///
/// A trial's case is its task's [`case`](RepoTask::case), its output is an [`Attempt`], and its one
/// grader is `verifier`.
///
/// # Errors
///
/// If there is no task, two share a name, a task is unusable, or an agent cannot be started.
pub fn plan(
    name: &str,
    tasks: Vec<RepoTask>,
    arms: Vec<BundleArm>,
    options: &TrialOptions,
) -> Result<Plan> {
    if tasks.is_empty() {
        return Err(Error::usage("there is no task to run").help("see `trialgate eval list`"));
    }
    let mut plan = Plan::new(name, Dataset::new(DATASET, tasks.iter().map(RepoTask::case))?);
    let (mut benches, mut seeds) = (HashMap::new(), HashMap::<_, LazySeed>::new());
    for task in tasks {
        let mut bench = Bench::new(task, options)?;
        if let Some(start) = &bench.task.spec.start {
            bench.seed = seeds.entry(start.commit.clone()).or_default().clone();
        }
        benches.insert(bench.task.id(), bench);
    }
    let verifier =
        Arc::new(Verifier { benches, options: *options, just_ungraded: Mutex::default() });
    for BundleArm { name, bundle } in arms {
        bundle.agent.check().map_err(|error| error.at(format!("bundle `{}`", bundle.name)))?;
        let env = bundle
            .agent
            .env
            .iter()
            .map(|(name, value)| Ok((name.clone(), expand_variables(value)?)));
        let (id, redactor) =
            (bundle.id(), knowing(environment_redactor(), &env.collect::<Result<Vec<_>>>()?));
        let task = BundleTask { bundle, redactor, verifier: verifier.clone() };
        let mut arm = Arm::new(name.as_deref(), Arc::new(task));
        arm.config.insert("task".into(), id);
        plan.arms.push(arm);
    }
    plan.graders.push(verifier);
    Ok(plan)
}

/// Reports the verdict that an attempt holds.
struct Verifier {
    benches: HashMap<String, Bench>,
    options: TrialOptions,
    /// Hashes of the attempts that this run has just left ungraded. Any other that has no verdict
    /// comes from a resume, and is verified again without its agent.
    just_ungraded: Mutex<Vec<u64>>,
}

struct BundleTask {
    bundle: Bundle,
    redactor: Redactor,
    verifier: Arc<Verifier>,
}

/// The git trees of a site before its agent starts.
struct Before {
    set_up: String,
    with_bundle: String,
}

#[async_trait]
impl Task for BundleTask {
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        let bench =
            self.verifier.benches.get(call.case_id).ok_or_else(|| setup_fault("no such task"))?;
        let mut site = bench.set_up().await.map_err(setup_fault)?;
        let before =
            blocking(|| self.install(&mut site)).map_err(|error| setup_fault(error.message))?;
        let limit = bench.task.spec.timeout_s.unwrap_or(AGENT_LIMIT_S);
        let budget = Budget { wall: Some(Duration::from_secs(limit)), ..Budget::default() };
        let assignment =
            Assignment { budget, ..Assignment::new(&bench.task.instruction, call.run_id) };
        let mut run = self.bundle.agent.run(&site.sandbox, assignment).await?;

        // From here on nothing is a fault, which would lose the run or pay for it again.
        let agent_error = match &run.ending {
            Ending::Finished => None,
            Ending::Exceeded(_) => Some(format!("the agent timed out after {limit} s")),
            Ending::Crashed(fault) => Some(format!("the agent crashed: {fault}")),
        };
        let mut work = Work {
            diff: Vec::new(),
            output: run.reply.clone(),
            stdout: std::mem::take(&mut run.stdout),
            agent: self.bundle.agent.kind.to_string(),
        };
        let collected = blocking(|| collect(&mut site, &before, &mut work));
        let diff_altered = collected.is_err();
        // Were this ungraded, wrecking the tree would be a way out of a fail.
        let is_wrecked = collected.as_ref().is_err_and(|error| {
            let signs = crate::pattern!("Permission denied|[Ii]nvalid path|unsupported file type");
            !site.workspace.root.is_dir() || signs.is_match(&error.message)
        });
        let verified = match (collected, &agent_error) {
            (_, Some(error)) => Err(Error::input(error).into()),
            (Err(error), None) => Err(error.at("cannot read the agent's tree").into()),
            (Ok(collected), None) => self.verify(bench, site, &before, collected, &work).await,
        };
        let verification = verified.unwrap_or_else(|obstacle| Verification {
            verifier: Ran::silent((agent_error.is_some() || is_wrecked).then_some(false), obstacle),
            isolation: Isolation {
                enabled: !self.verifier.options.no_isolation,
                stripped: Vec::new(),
            },
            ..Verification::default()
        });
        Ok(self.answer(
            bench,
            &run,
            work,
            Attempt { diff_altered, agent_error, verification, ..Attempt::default() },
        ))
    }
}

impl BundleTask {
    /// Applies the bundle, so that to the agent's git it has always been there.
    fn install(&self, site: &mut Site) -> Result<Before> {
        let set_up = site.workspace.tree().to_owned();
        self.bundle.apply(&site.sandbox)?;
        let paths = self.bundle.files.keys().chain(&self.bundle.removed).map(String::as_str);
        site.workspace
            .record_only(&paths.filter(|it| !it.starts_with("~/")).collect::<Vec<_>>())?;
        site.workspace.commit()?;
        site.workspace.move_records(&site.sandbox.root().join("records"))?;
        Ok(Before { set_up, with_bundle: site.workspace.tree().into() })
    }

    async fn verify(
        &self,
        bench: &Bench,
        mut site: Site,
        before: &Before,
        (changed, left_out): (String, BTreeSet<String>),
        work: &Work,
    ) -> Result<Verification, Obstacle> {
        if self.verifier.options.no_isolation {
            let check = Check { is_isolated: false, ..bench.verifier() };
            return Ok(bench
                .check_tree(&mut site, [&before.set_up, &changed], work, &check)
                .await?
                .verification);
        }
        blocking(|| drop(site));
        let mut verification = bench.try_check(work, &bench.verifier()).await?;
        verification.isolation.stripped.extend(left_out);
        verification.isolation.stripped.sort();
        Ok(verification)
    }

    /// Redacts here, as the runner would withhold the verdict's reason if it had to.
    fn answer(&self, bench: &Bench, run: &AgentRun, work: Work, attempt: Attempt) -> Answer {
        let redact = |value: &mut serde_json::Value| {
            [&bench.redactor, &self.redactor].iter().for_each(|it| _ = it.redact_json(value));
        };
        let is_kept = !attempt.diff_altered && work.diff.len() <= MAX_DIFF_BYTES;
        let diff = if is_kept { String::from_utf8_lossy(&work.diff) } else { "".into() };
        let is_ungraded = attempt.verification.verifier.passed.is_none();
        let mut stored = serde_json::json!(Attempt {
            answer: work.output,
            diff: diff.to_string(),
            agent: work.agent,
            task_version: bench.task.version(),
            agent_version: run.version.clone(),
            model: run.model.clone(),
            agent_spend: Spend { tokens: run.usage.map(|it| it.tokens()), cost_usd: run.cost_usd },
            ..attempt
        });
        redact(&mut stored);
        stored["diff_altered"] = (!is_kept || stored["diff"] != *diff).into();
        let mut answer = Answer { output: stored.to_string(), ..run.answer() };
        answer.trace.iter_mut().for_each(redact);
        if is_ungraded {
            self.verifier.ungraded().push(stable_hash(&[&answer.output]));
        }
        answer
    }
}

/// Puts the agent's patch in `work`. Gives the tree that it leads to, and what it leaves out:
/// generated folders, and the bundle's own files, which the verifier's tree does not have.
fn collect(
    site: &mut Site,
    before: &Before,
    work: &mut Work,
) -> Result<(String, BTreeSet<String>)> {
    let workspace = &mut site.workspace;
    let (mut left_out, mut undo) = (workspace.record()?, TreeEdit::default());
    let own = workspace.differences(&before.set_up, &before.with_bundle)?;
    own.iter().for_each(|file| undo.set(&file.raw_path, file.old.as_ref()));
    if !own.is_empty() {
        let edited = workspace.differences(&before.with_bundle, workspace.tree())?;
        left_out.extend(
            edited
                .into_iter()
                .map(|it| it.path)
                .filter(|path| own.iter().any(|it| it.path == *path)),
        );
    }
    let changed = workspace.edited(workspace.tree(), &undo)?;
    work.diff = workspace.patch(&before.set_up, &changed)?.into();
    Ok((changed, left_out))
}

impl Verifier {
    fn take_ungraded(&self, output: &str) -> bool {
        let (mut hashes, hash) = (self.ungraded(), stable_hash(&[output]));
        hashes.iter().position(|it| *it == hash).map(|at| hashes.swap_remove(at)).is_some()
    }

    fn ungraded(&self) -> std::sync::MutexGuard<'_, Vec<u64>> {
        self.just_ungraded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Grader for Verifier {
    fn name(&self) -> &str {
        "verifier"
    }

    fn version(&self) -> &str {
        if self.options.no_isolation { "unisolated" } else { "isolated" }
    }

    async fn grade(&self, subject: Subject<'_>) -> Result<Grade, GraderError> {
        let attempt: Attempt = serde_json::from_str(subject.output)
            .map_err(|cause| GraderError(format!("the output is not an attempt: {cause}")))?;
        let is_resumed =
            attempt.verification.verifier.passed.is_none() && !self.take_ungraded(subject.output);
        let can_replay = !attempt.diff_altered && attempt.verification.isolation.enabled;
        let Verification { verifier: ran, grader_spend: Spend { tokens, cost_usd }, .. } =
            match self.benches.get(&subject.case.id).filter(|_| is_resumed) {
                Some(bench) if can_replay => {
                    let verified = bench.verify(&attempt.work(subject.trace)).await;
                    verified.map_err(|error| GraderError(error.message))?
                }
                Some(_) => Verification { grader_spend: Spend::default(), ..attempt.verification },
                None => attempt.verification,
            };
        subject.meter.charge(
            tokens.map(|input_tokens| Usage { input_tokens, ..Usage::default() }),
            cost_usd,
        );
        match ran.passed {
            Some(passed) => Ok(Grade::check(passed, || ran.summary())),
            None => Err(GraderError(format!("the verifier gave no verdict: {}", ran.summary()))),
        }
    }
}
