//! `trialgate exp run`.

use std::num::NonZeroUsize;

use trialgate::analysis::planning::PickBy;
use trialgate::datasets::Experiment;
use trialgate::report::{ForecastView, RunView};
use trialgate::research::{ReplayReport, Session};
use trialgate::run::{Depot, Document, Halt, Recipe, Run, Schedule, parse_shard};
use trialgate::steer::{follow_rule, pick_cases, stop_rule};
use trialgate::{Error, Result};

use super::conclude::{Judging, check_arms, conclude, exit};
use super::execute::{execute, runtime};
use super::recipe::{AUTO, Planning};
use super::watch::Watch;
use crate::analysis::current_folder;
use crate::context::{Context, Exit};
use crate::retyping::{command_words, flag, split_off};

#[derive(clap::Args)]
pub struct Args {
    /// A TOML or JSON file, or inline JSON. Flags override it
    spec: Option<String>,
    /// The task: a SPEC, or a shell line that reads the input on stdin
    #[arg(long, value_name = "SPEC")]
    task: Option<String>,
    /// An arm, as for --task. Give it twice: the baseline, then the candidate
    #[arg(long = "arm", value_name = "NAME=SPEC")]
    arms: Vec<String>,
    /// Resume, and also run the task errors again
    #[arg(long, conflicts_with = "dry_run")]
    retry_errors: bool,
    /// Look at the arms up to ten times, and stop once the gate is settled or unlikely to ship
    #[arg(long)]
    stop_early: bool,
    /// Run again whenever the spec, the task's files or a grader changes
    #[arg(long, conflicts_with_all = ["resume", "retry_errors", "arms", "dry_run", "shard", "publish", "gate", "stop_early"])]
    watch: bool,
    /// Also watch the files that match this glob
    #[arg(long, value_name = "GLOB", requires = "watch")]
    watch_path: Vec<String>,
    /// Do not join the experiment session
    #[arg(long)]
    no_session: bool,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    narrowing: Narrowing,
    #[command(flatten)]
    judging: Judging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing cases")]
struct Narrowing {
    /// Only the N cases that best told earlier runs apart
    #[arg(long, value_name = "N")]
    pick: Option<NonZeroUsize>,
    /// How to judge that: irt or separation
    #[arg(long, value_name = "METHOD", default_value = "irt", requires = "pick")]
    pick_by: PickBy,
    /// The results to judge from [default: the stored runs of the dataset]
    #[arg(long, value_name = "RESULTS", requires = "pick")]
    history: Vec<String>,
    /// Only shard I of N; `auto` in a Slurm array, `auto/N` in a Kubernetes indexed Job
    #[arg(long, value_name = "I/N", conflicts_with_all = ["gate", "min_rate"])]
    shard: Option<String>,
    /// Copy the finished run to a folder or s3://BUCKET/PREFIX, for `exp merge`
    #[arg(long, value_name = "PLACE")]
    publish: Option<String>,
}

impl Args {
    fn recipe(&self, context: &Context) -> Result<Recipe> {
        let Narrowing { pick, pick_by, history, shard, .. } = &self.narrowing;
        let (store, comparing) = (&context.store, &self.judging.comparing);
        let mut recipe = Recipe {
            spec: self.spec.clone(),
            task: self.task.clone(),
            arms: self.arms.clone(),
            shard: shard
                .as_deref()
                .map(|shard| parse_shard(shard, |name| std::env::var(name).ok()))
                .transpose()?,
            stop_rule: match self.stop_early {
                true => Some(stop_rule(&comparing.query(), &comparing.analysis()?)),
                false => None,
            },
            ..self.planning.recipe(comparing.certainty.seed)?
        };
        if let Some(count) = pick.filter(|_| recipe.names_a_task()) {
            let candidates =
                Recipe { shard: None, ..recipe.clone() }.plan(store)?.schedule(store)?;
            let (picked, notes) = pick_cases(&candidates, count.get(), *pick_by, history, store)?;
            notes.iter().for_each(|note| context.note(&format!("note: {note}")));
            recipe.selection.pick = Some(picked);
        }
        Ok(recipe)
    }

    /// The schedule, and the stored run that it carries on, if any.
    fn schedule(&self, context: &Context) -> Result<(Schedule, Option<Vec<Experiment>>)> {
        let (store, recipe) = (&context.store, self.recipe(context)?);
        if self.planning.resume.is_none() && !self.retry_errors {
            return Ok((recipe.plan(store)?.schedule(store)?, None));
        }
        let reference = self.planning.resume.as_ref().and_then(Option::as_deref);
        let is_auto = reference == Some(AUTO);
        match recipe.resumption(
            reference.filter(|_| !is_auto),
            self.retry_errors || is_auto,
            store,
        )? {
            (schedule, None) if !is_auto => Err(schedule.nothing_to_resume(store)),
            found => Ok(found),
        }
    }
}

pub fn run(mut args: Args, context: &Context) -> Result<Exit> {
    // In `--resume router.toml`, the flag has taken the spec for its ID.
    if let (None, Some(id)) = (&args.spec, &mut args.planning.resume) {
        args.spec = id.take_if(|id| Document::is_meant_by(id));
    }
    let (store, mut query, mut analysis) =
        (&context.store, args.judging.comparing.query(), args.judging.analysis()?);
    let session =
        (!args.no_session).then(|| Session::find(&current_folder()?, store)).transpose()?.flatten();
    if args.watch {
        let recipe =
            Some(args.recipe(context)?).filter(|recipe| recipe.names_a_task() && !context.json);
        let recipe = recipe.ok_or_else(|| {
            Error::usage("`--watch` needs a spec or a task, and cannot print JSON")
                .help("name one, and drop `--json`")
        })?;
        return runtime()?.block_on(
            Watch { context, recipe, query, analysis, session, last: None }.run(&args.watch_path),
        );
    }
    let depot = args.narrowing.publish.as_deref().map(Depot::new).transpose()?;
    let (schedule, stored) = args.schedule(context)?;
    schedule
        .plan()
        .stop_rule
        .iter()
        .try_for_each(|rule| follow_rule(rule, &mut query, &mut analysis))?;
    check_arms(schedule.plan().arms.len(), &analysis)?;
    schedule.check_query(&query)?;
    let notes = schedule.plan().notes.clone();
    if args.planning.dry_run {
        return context.show(&ForecastView { dry_run: schedule.forecast(store)?, notes });
    }
    notes.iter().for_each(|note| context.note(&format!("note: {note}")));
    let runtime = runtime()?;
    depot.iter().try_for_each(|depot| runtime.block_on(depot.check()))?;
    let run = match stored {
        Some(arms) => Run::resume(schedule, arms, args.retry_errors, store)?,
        None => Run::start(schedule, store)?,
    };
    let finished = runtime.block_on(execute(run, context))?;
    let depot = depot.filter(|_| finished.halt.is_none());
    depot
        .iter()
        .try_for_each(|depot| runtime.block_on(depot.publish(&finished.experiments, store)))?;

    let is_stored = |error: Error| {
        error.at(format!(
            "run `{}` is stored, but cannot be analysed so",
            finished.experiments[0].run_id
        ))
    };
    // These are not stored, and a resume without its gate would exit 0 at any verdict.
    let unstored = clap::Command::new("").args(["publish", "report"].map(flag));
    let [again, _] = split_off(&<Judging as clap::Args>::augment_args(unstored));
    let mut view = RunView {
        budget: finished.budget,
        resume: finished.resume.clone().map(|command| [vec![command], again].concat().join(" ")),
        published: depot.and(args.narrowing.publish),
        ..conclude(&finished.experiments, &query, &analysis, store).map_err(is_stored)?
    };
    view.replay = ReplayReport::of(&finished.experiments, analysis.settings.level, store)?;
    if let Some((session, last)) = session.zip(view.experiments.last()) {
        view.session = session.join(
            last,
            &command_words(),
            view.comparisons.len(),
            (&query, &analysis),
            store,
        )?;
    }
    view.notes.extend(notes.into_iter().filter(|_| context.json));
    context.report_arms(&view, &query);
    context.show(&view)?;
    Ok(if finished.halt == Some(Halt::Interrupted) {
        Exit::Interrupted
    } else {
        exit(&view, &analysis)
    })
}
