//! `trialgate harness compare`.

use std::num::{NonZeroU32, NonZeroUsize};

use trialgate::agents::Bundle;
use trialgate::analysis::Analysis;
use trialgate::analysis::planning::PickBy;
use trialgate::datasets::{Experiment, Query, Status};
use trialgate::harness::ab::{CompareView, DryRunView, Reading, Request, Sides, choose_tasks};
use trialgate::harness::task::RepoTask;
use trialgate::records::counted;
use trialgate::report::numbers::dollars;
use trialgate::report::{ForecastView, RunView};
use trialgate::run::{Budget, Halt, Run, Schedule};
use trialgate::stats::Bounds;
use trialgate::steer::{follow_rule, pick_cases, stop_rule};
use trialgate::{Error, Reason, Result};

use crate::analysis::Comparing;
use crate::context::{Context, Exit};
use crate::exp::conclude::{conclude_on, exit};
use crate::exp::execute::{Limiting, execute, runtime};

/// The flags that say what to run, rather than how to read it.
const CHOICES: [&str; 11] = [
    "a",
    "without",
    "agent",
    "model",
    "tasks",
    "tags",
    "trials",
    "name",
    "pick",
    "stop_early",
    "no_isolation",
];

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("choices").args(CHOICES).multiple(true),
    mut_arg("by", |by| by.value_name("PREFIX").help("Also compare, and guard, each group of tasks that share their first tag with this prefix")),
)]
pub struct Args {
    /// The baseline: a bundle's name or id, a .toml file, `git:REV` or `current`
    #[arg(required_unless_present_any = ["without", "experiment", "resume"])]
    a: Option<String>,
    /// The candidate [default: current]
    b: Option<String>,
    /// Make B from A by removing this file or folder, from the tasks' trees too
    #[arg(long, value_name = "PATH", conflicts_with = "b")]
    without: Vec<String>,
    /// The agent of `current` and `git:REV` [default: that of harness.toml, else the other side's, else claude-code]
    #[arg(id = "agent", short = 'a', long = "agent", value_name = "AGENT")]
    agent: Option<String>,
    /// Run both sides with this model
    #[arg(long)]
    model: Option<String>,
    /// Run these tasks [default: every validated task]
    #[arg(long = "task", value_name = "ID", num_args = 1.., value_delimiter = ',')]
    tasks: Vec<String>,
    /// Run the tasks with this tag, drafts included
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Trials of each task with each bundle [default: 1]
    #[arg(short = 'k', long, alias = "k", value_name = "N")]
    trials: Option<NonZeroU32>,
    /// The run's name [default: harness]
    #[arg(long)]
    name: Option<String>,
    /// Only the N tasks that best told earlier runs apart
    #[arg(long, value_name = "N")]
    pick: Option<NonZeroUsize>,
    /// How to judge that: irt or separation
    #[arg(long, value_name = "METHOD", default_value = "irt", requires = "pick")]
    pick_by: PickBy,
    /// The results to judge from [default: the stored runs of repo tasks]
    #[arg(long, value_name = "RESULTS", requires = "pick")]
    history: Vec<String>,
    /// Look at the arms up to ten times, and stop once the gate is settled or unlikely to ship
    #[arg(long, conflicts_with = "by")]
    stop_early: bool,
    /// Run the verifier in the agent's own tree
    #[arg(long)]
    no_isolation: bool,
    /// Keep each trial's sandbox
    #[arg(long)]
    keep: bool,
    /// Run nothing; report this stored run
    #[arg(long, value_name = "ID", conflicts_with_all = ["choices", "resume", "dry_run", "keep"])]
    experiment: Option<String>,
    /// Carry on run ID, or the newest unfinished run; `auto` starts one if there is none
    #[arg(long, value_name = "ID", num_args = 0..=1)]
    resume: Option<Option<String>>,
    /// Start no agent; print the number of trials, their likely cost and what B changes
    #[arg(long, conflicts_with = "resume")]
    dry_run: bool,
    /// Start the agents without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    comparing: Comparing,
}

/// A request, with all that it names.
struct Work {
    request: Request,
    bundles: [Bundle; 2],
    tasks: Vec<RepoTask>,
    notes: Vec<String>,
    /// The run that it carries on.
    resumed: Option<String>,
}

impl Args {
    /// What the flags ask for, but for picking; `None` if they name no bundle.
    fn asked(&self, analysis: &Analysis, context: &Context) -> Result<Option<Work>> {
        if self.a.is_none() && self.without.is_empty() {
            return Ok(None);
        }
        let (tasks, mut notes) = choose_tasks(&self.tasks, &self.tags, &context.store)?;
        let sides = Sides {
            a: self.a.clone(),
            b: self.b.clone(),
            without: self.without.clone(),
            agent: self.agent.clone(),
            model: self.model.clone(),
        };
        let (bundles, more) = sides.resolve(&super::project()?, &tasks, &context.store)?;
        notes.extend(more);
        let mut request = Request::new(self.name.as_deref().unwrap_or("harness"), &bundles, &tasks);
        request.trials = self.trials.map_or(1, NonZeroU32::get);
        request.no_isolation = self.no_isolation;
        request.stop_rule = self.stop_early.then(|| stop_rule(&self.comparing.query(), analysis));
        Ok(Some(Work { request, bundles, tasks, notes, resumed: None }))
    }

    fn work(&self, analysis: &Analysis, context: &Context) -> Result<Work> {
        let (store, asked) = (&context.store, self.asked(analysis, context)?);
        let reference = self.resume.as_ref().and_then(Option::as_deref);
        let is_auto = reference == Some("auto");
        let like = asked.as_ref().map(|work| &work.request);
        let found = match self.resume {
            Some(_) => Request::find(reference.filter(|_| !is_auto), like, store)?,
            None => None,
        };
        match (asked, found) {
            (Some(work), Some((id, stored))) => {
                Ok(Work { request: work.request.resuming(stored), resumed: Some(id), ..work })
            }
            (None, Some(_)) if self.changes_the_plan() => {
                Err(Error::usage("a resumed run keeps its tasks, trials and agent")
                    .help("give `--resume` only limits and the flags of the report"))
            }
            (None, Some((id, request))) => {
                let (bundles, tasks) = request.load(store)?;
                Ok(Work { request, bundles, tasks, notes: Vec::new(), resumed: Some(id) })
            }
            (Some(mut work), None) if self.resume.is_none() || is_auto => {
                if let Some(count) = self.pick {
                    let all = self.schedule(&work, context)?;
                    let (picked, notes) =
                        pick_cases(&all, count.get(), self.pick_by, &self.history, store)?;
                    work.request.picked = Some(picked);
                    work.notes.extend(notes);
                }
                Ok(work)
            }
            _ => Err(Error::new(Reason::NotFound, "there is no such unfinished comparison")
                .help("name the bundles, and drop `--resume` or use `--resume auto`")),
        }
    }

    fn changes_the_plan(&self) -> bool {
        let names = [&self.agent, &self.model, &self.name].iter().any(|it| it.is_some());
        let tasks = !self.tasks.is_empty() || !self.tags.is_empty() || self.pick.is_some();
        names || tasks || self.trials.is_some() || self.stop_early || self.no_isolation
    }

    fn schedule(&self, work: &Work, context: &Context) -> Result<Schedule> {
        let mut plan = work.request.plan(&work.bundles, work.tasks.clone(), self.keep)?;
        plan.limits = self.limiting.recipe()?.limits(work.request.limits());
        plan.seed = self.comparing.certainty.seed;
        plan.schedule(&context.store)
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Exit> {
    let (store, mut query) = (&context.store, args.comparing.query());
    let mut analysis = Analysis { guard_groups: true, ..args.comparing.analysis_of_run()? };
    if let Some(reference) = &args.experiment {
        let arms = store.arms(&store.find_experiments(reference)?[0].run_id)?;
        return report(&arms, None, Vec::new(), (&query, &analysis), context);
    }
    let work = args.work(&analysis, context)?;
    let schedule = args.schedule(&work, context)?;
    let plan = schedule.plan();
    plan.stop_rule.iter().try_for_each(|rule| follow_rule(rule, &mut query, &mut analysis))?;
    schedule.check_query(&Query { by: None, ..query.clone() })?;
    query.by.as_deref().map(|prefix| Reading::groups(&plan.dataset, prefix)).transpose()?;

    let Work { request, bundles, mut notes, resumed, .. } = work;
    let looks = Bounds::plan(schedule.cases().len(), analysis.settings.level);
    if plan.stop_rule.is_some() && looks.is_ok_and(|it| it.looks().len() < 2) {
        notes.push("these tasks are too few to stop early, so all will run".into());
    }
    let (forecast, limits) = (schedule.forecast(store)?, plan.limits);
    if args.dry_run {
        let forecast = ForecastView { dry_run: forecast, notes };
        return context.show(&DryRunView::new(forecast, &bundles));
    }

    notes.iter().for_each(|note| context.note(&format!("note: {note}")));
    let cost =
        forecast.cost_usd.map_or("an unknown cost".into(), |it| format!("about {}", dollars(it)));
    let trials = counted(forecast.trials, "trial");
    let risk = format!("this lets agents run any command as you, in up to {trials} at {cost}");
    context.confirm(&risk, args.yes)?;

    let run = match resumed {
        Some(id) => Run::resume(schedule, store.arms(&id)?, false, store)?,
        None => {
            bundles.iter().try_for_each(|bundle| bundle.keep(store))?;
            Run::start(schedule, store)?
        }
    };
    request.save(run.id(), limits, store)?;
    let finished = runtime()?.block_on(execute(run, context))?;
    let notes = if context.json { notes } else { Vec::new() };
    let exit = report(&finished.experiments, finished.budget, notes, (&query, &analysis), context)?;
    Ok(if finished.halt == Some(Halt::Interrupted) { Exit::Interrupted } else { exit })
}

fn report(
    arms: &[Experiment],
    budget: Option<Budget>,
    notes: Vec<String>,
    (query, analysis): (&Query, &Analysis),
    context: &Context,
) -> Result<Exit> {
    let reading = Reading::of(arms, query, analysis.gate.is_some(), &context.store)?;
    // Here `--by` names no column.
    let query = &Query { by: None, ..query.clone() };
    let unfinished = arms.iter().find(|arm| arm.status != Status::Complete);
    let mut run = RunView {
        budget,
        resume: unfinished.and_then(Experiment::own_resume_command),
        ..conclude_on(|| Ok(reading.results.to_vec()), arms, query, analysis, &context.store)?
    };
    run.notes.extend(notes);
    match run.comparisons.first() {
        Some(comparison) => context.report_pair(reading.results.each_ref(), comparison, query),
        None => context.report_arms(&run, query),
    }
    let view = CompareView::new(run, reading, analysis.settings.level)?;
    context.show(&view).and(Ok(exit(&view.run, analysis)))
}
