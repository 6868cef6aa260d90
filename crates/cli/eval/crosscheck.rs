//! `trialgate eval crosscheck`.

use std::num::NonZeroUsize;

use trialgate::Result;
use trialgate::agents::Settings;
use trialgate::harness::crosscheck::{crosscheck, reviewer};
use trialgate::harness::suite::{named_model, project_root};
use trialgate::harness::task::Tasks;
use trialgate::harness::trial::{BundleArm, DATASET, TrialOptions, plan};
use trialgate::run::{Document, Halt, Run};

use super::until_interrupted;
use crate::analysis::current_folder;
use crate::context::{Context, Exit};
use crate::exp::execute::{execute, runtime};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// The reviewer: PROVIDER/MODEL, or a SPEC of a provider or of a whole judge
    #[arg(long, value_name = "SPEC")]
    judge: String,
    /// The most attempts to rule on, newest first
    #[arg(long, value_name = "N", default_value = "5")]
    max: NonZeroUsize,
    /// Only the attempts of this run: an id, a name or `latest`
    #[arg(long, value_name = "ID")]
    experiment: Option<String>,
    /// First have this bundle make a fresh attempt: a name, a harness.toml, `git:REV` or `current`
    #[arg(long, value_name = "BUNDLE")]
    solver: Option<String>,
    /// Start the solver without asking
    #[arg(short, long)]
    yes: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (store, folder) = (&context.store, current_folder()?);
    let tasks = Tasks::new(store);
    let task = tasks.find(&args.task)?.task;
    let reviewer = reviewer(&if Document::is_meant_by(&args.judge) {
        Document::load(&args.judge, "--judge", &folder)?
    } else {
        let named = named_model(&args.judge, "--judge", &folder)?;
        let spec = serde_json::json!({ "provider": named.provider, "model": named.model });
        Document::inline(spec, "--judge", &folder)
    })?;
    let mut experiments = match &args.experiment {
        Some(reference) => store.find_experiments(reference)?,
        None => store.experiments()?,
    };
    experiments.retain(|it| it.dataset.as_ref().is_some_and(|dataset| dataset.name == DATASET));
    if let Some(solver) = &args.solver {
        let settings = Settings::of_project(project_root(&folder))?;
        let arms = vec![BundleArm::new(None, settings.resolve(store, solver)?.bundle)];
        let schedule = plan("crosscheck", vec![task.clone()], arms, &TrialOptions::default())?
            .schedule(store)?;
        context.confirm("the solver is an agent, which runs commands on this machine", args.yes)?;
        let finished = runtime()?.block_on(execute(Run::start(schedule, store)?, context))?;
        if finished.halt == Some(Halt::Interrupted) {
            return Ok(Exit::Interrupted);
        }
        experiments.splice(..0, finished.experiments);
    }
    until_interrupted(async {
        let checked = crosscheck(&task, &*reviewer, (store, &experiments), args.max.get()).await?;
        if checked.cross_check.checked > 0 {
            tasks.update(&checked.task, |task| {
                task.spec.meta.cross_check = Some(checked.cross_check);
                Ok(())
            })?;
        }
        let is_whole = checked.rulings.iter().all(|ruling| ruling.reviewer.is_some());
        context.show(&checked).and(Ok(if is_whole { Exit::Done } else { Exit::Unfinished }))
    })
}
