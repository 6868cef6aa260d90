//! `trialgate toolevals validate`.

use std::num::NonZeroU32;
use std::sync::Arc;

use trialgate::datasets::Store;
use trialgate::run::{Halt, Limits, Run};
use trialgate::toolevals::views::ValidationView;
use trialgate::toolevals::{Project, Request, ToolPlan, Validation};
use trialgate::{Error, Reason, Result};

use crate::analysis::current_folder;
use crate::context::{Context, Exit};
use crate::exp::execute::{Limiting, attend, runtime};

#[derive(clap::Args)]
pub struct Args {
    /// A target of trialgate.toml [default: all]
    target: Option<String>,
    /// Test the tasks that have a kind on this old variant: bad ones must fail, and the others pass
    #[arg(long, value_name = "VARIANT", requires = "target")]
    against: Option<String>,
    /// The variant that the references must pass on [default: base]; with --against, a new one on which every task must pass
    #[arg(long, value_name = "NAME", requires = "target")]
    variant: Option<String>,
    /// Try the tasks with this driver, in place of their references
    #[arg(long = "driver", value_name = "DRIVER", requires = "against")]
    drivers: Vec<String>,
    /// Trials of each task [default: 1]
    #[arg(short = 'k', long, value_name = "N")]
    trials: Option<NonZeroU32>,
    /// Only ids that match: globs with * and ?, repeated or separated by commas
    #[arg(long = "task", value_name = "ID", requires = "target")]
    tasks: Vec<String>,
    /// Go on without asking, though a model's commands will run here or the cost is high or unknown
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    limiting: Limiting,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let Args { target, against, variant, drivers, trials, tasks, yes, limiting } = args;
    let limits = limiting.recipe()?.limits(Limits::default());
    let request = Request { drivers, trials, tasks, limits, ..Request::default() };
    let (validation, project) =
        (Validation { against, variant, request }, Project::find(&current_folder()?)?);
    let scratch = Validation::scratch()?;
    let store = &Store::at(scratch.work());
    let mut due = Vec::new();
    for name in target.map_or_else(|| project.targets.clone(), |name| vec![name]) {
        let suite = Arc::new(project.suite(&name)?);
        let ToolPlan { plan, arms } = validation.plan(&suite, store)?;
        let schedule = plan.schedule(store)?;
        let risk = arms.risk(&schedule.forecast(&context.store)?);
        risk.iter().try_for_each(|risk| context.confirm(risk, yes))?;
        due.push((suite, schedule));
    }
    let steps = runtime()?.block_on(attend(context, async |control, draw| {
        let mut steps = Vec::new();
        for (suite, schedule) in due {
            let mut run = Run::start(schedule, store)?;
            run.execute(control, draw).await?;
            let finished = run.finish()?;
            match finished.halt {
                None => steps.extend(validation.steps(&suite, &finished.experiments, store)?),
                Some(Halt::Interrupted) => return Ok(None),
                Some(_) => {
                    return Err(Error::new(
                        Reason::Incomplete,
                        "a limit ended the validation early",
                    )
                    .help("raise `--max-cost`"));
                }
            }
        }
        Ok(Some(steps))
    }))?;
    let Some(view) = steps.map(ValidationView::new) else { return Ok(Exit::Interrupted) };
    context.show(&view).and(Ok(if view.valid { Exit::Done } else { Exit::No }))
}
