//! `trialgate toolevals run`.

use std::num::NonZeroU32;
use std::sync::Arc;

use trialgate::Result;
use trialgate::datasets::Experiment;
use trialgate::records::counted;
use trialgate::report::numbers::dollars;
use trialgate::report::{ForecastView, RunView};
use trialgate::run::{Halt, Limits, Run};
use trialgate::toolevals::views::ToolRunView;
use trialgate::toolevals::{Project, Request, Splits, ToolPlan};

use crate::analysis::current_folder;
use crate::context::{Context, Exit};
use crate::exp::conclude::{Judging, check_arms, conclude, exit};
use crate::exp::execute::{Limiting, execute, runtime, unless_interrupted};

#[derive(clap::Args)]
pub struct Args {
    /// A target of trialgate.toml
    target: String,
    /// What attempts the tasks: model:PROVIDER/MODEL or agent:NAME[:MODEL]; give it again for another
    #[arg(long = "driver", value_name = "DRIVER")]
    drivers: Vec<String>,
    /// A version of the target; give it again for another, the baseline first [default: base]
    #[arg(long = "variant", value_name = "NAME", value_delimiter = ',')]
    variants: Vec<String>,
    /// Trials of each task [default: 3]
    #[arg(short = 'k', long, value_name = "N")]
    trials: Option<NonZeroU32>,
    /// Which tasks: dev, heldout or all [default: dev]
    #[arg(long)]
    split: Option<Splits>,
    /// Only ids that match: globs with * and ?, repeated or separated by commas
    #[arg(long = "task", value_name = "ID")]
    tasks: Vec<String>,
    /// Execute nothing: have this model invent each shell result
    #[arg(long, value_name = "PROVIDER/MODEL")]
    shell_model: Option<String>,
    /// Leave each trial's sandbox on disk
    #[arg(long)]
    keep: bool,
    /// Go on without asking, though a model's commands will run here or the cost is high or unknown
    #[arg(short, long)]
    yes: bool,
    /// Make no call; print the number of trials and their likely cost
    #[arg(long, conflicts_with = "resume")]
    dry_run: bool,
    /// Carry on run ID, or the target's newest unfinished run
    #[arg(long, value_name = "ID", num_args = 0..=1)]
    resume: Option<Option<String>>,
    #[command(flatten)]
    limiting: Limiting,
    #[command(flatten)]
    judging: Judging,
}

impl Args {
    /// What the flags ask for, on top of the `resumed` arms' own request.
    fn request(&self, resumed: &[Experiment]) -> Result<Request> {
        let request = Request {
            drivers: self.drivers.clone(),
            variants: self.variants.clone(),
            trials: self.trials,
            split: self.split,
            tasks: self.tasks.clone(),
            shell_model: self.shell_model.clone(),
            keep: self.keep,
            seed: self.judging.comparing.certainty.seed,
            limits: Limits::default(),
        }
        .over(resumed);
        // One task whose setup is broken loses all its trials in a row, and that is no outage.
        let stop_after_infra = 2 * request.trials.map_or(0, |it| it.get() as usize).max(4) + 1;
        let limits = self.limiting.recipe()?.limits(Limits { stop_after_infra, ..request.limits });
        Ok(Request { limits, ..request })
    }
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (store, query, analysis) =
        (&context.store, args.judging.comparing.query(), args.judging.analysis()?);
    let suite = Arc::new(Project::find(&current_folder()?)?.suite(&args.target)?);
    let stored =
        args.resume.as_ref().map(|id| Request::run_to_resume(&suite.name, id.as_deref(), store));
    let stored = stored.transpose()?;
    let request = args.request(stored.as_deref().unwrap_or_default())?;
    let ToolPlan { plan, arms } = request.plan(&suite, store)?;
    check_arms(plan.arms.len(), &analysis)
        .map_err(|it| it.help("add a `--variant`, or use `--min-rate`"))?;
    let (notes, schedule) = (plan.notes.clone(), plan.schedule(store)?);
    schedule.check_query(&query)?;
    let forecast = schedule.forecast(store)?;
    if args.dry_run {
        return context.show(&ForecastView { dry_run: forecast, notes });
    }
    context.note(&format!(
        "{} of {} in {}; estimated cost: {}",
        counted(forecast.trials, "trial"),
        counted(forecast.cases, "task"),
        counted(forecast.arms.len(), "arm"),
        forecast.cost_usd.map_or("unknown".into(), dollars)
    ));
    arms.risk(&forecast).iter().try_for_each(|risk| context.confirm(risk, args.yes))?;

    let runtime = runtime()?;
    if runtime.block_on(unless_interrupted(arms.prepare())).transpose()?.is_none() {
        return Ok(Exit::Interrupted);
    }
    let run = match stored {
        Some(arms) => Run::resume(schedule, arms, false, store)?,
        None => Run::start(schedule, store)?,
    };
    let finished = runtime.block_on(execute(run, context))?;
    let mut view = RunView {
        budget: finished.budget,
        resume: finished.resume.clone(),
        ..conclude(&finished.experiments, &query, &analysis, store)?
    };
    view.notes.extend(notes);
    context.report_arms(&view, &query);
    let view = ToolRunView::new(view, store)?;
    context.show(&view)?;
    let is_interrupted = finished.halt == Some(Halt::Interrupted);
    Ok(if is_interrupted { Exit::Interrupted } else { exit(&view.run, &analysis) })
}
