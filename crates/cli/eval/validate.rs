//! `trialgate eval validate`.

use std::collections::HashSet;
use std::num::{NonZeroU32, NonZeroUsize};

use trialgate::harness::task::{TaskStatus, Tasks};
use trialgate::harness::validate::{ValidateOptions, validate_all};
use trialgate::harness::views::ValidationView;
use trialgate::records::counted;
use trialgate::{Error, Reason, Result};

use super::until_interrupted;
use crate::context::{Context, Exit};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("chosen").required(true))]
pub struct Args {
    /// The tasks' ids or names
    #[arg(value_name = "TASK", group = "chosen")]
    tasks: Vec<String>,
    /// Every task with this tag
    #[arg(long, group = "chosen")]
    tag: Option<String>,
    /// Every draft
    #[arg(long, group = "chosen")]
    drafts: bool,
    /// How many times running the reference must pass
    #[arg(short, long, value_name = "N", default_value = "5")]
    k: NonZeroU32,
    /// Reject a task whose hidden tests name something that only the reference adds
    #[arg(long)]
    strict_coupling: bool,
    /// Keep the folders that the checks ran in
    #[arg(long)]
    keep: bool,
    /// Tasks at a time
    #[arg(short, long, value_name = "N", default_value = "4")]
    concurrency: NonZeroUsize,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let store = Tasks::new(&context.store);
    let chosen = match &args.tasks[..] {
        [] => store.select(args.drafts.then_some(TaskStatus::Draft), args.tag.as_deref())?,
        named => named.iter().map(|name| store.find(name)).collect::<Result<_>>()?,
    };
    let mut seen = HashSet::new();
    let tasks: Vec<_> =
        chosen.into_iter().filter(|it| seen.insert(it.id.clone())).map(|it| it.task).collect();
    if tasks.is_empty() {
        let which = args.tag.map_or("is a draft".into(), |tag| format!("has the tag `{tag}`"));
        return Err(Error::new(Reason::NotFound, format!("no task {which}"))
            .help("see `trialgate eval list`"));
    }
    let options =
        ValidateOptions { k: args.k.get(), strict_coupling: args.strict_coupling, keep: args.keep };
    context.note(&format!("Validating {}", counted(tasks.len(), "task")));
    until_interrupted(async {
        let mut view = ValidationView { tasks: Vec::new() };
        validate_all(&tasks, &options, args.concurrency, |validation| {
            // An outage says nothing of a task, so it keeps the status that it had.
            if validation.status != TaskStatus::Draft {
                store.settle(&tasks[view.tasks.len()], validation.status)?;
            }
            if tasks.len() > 1 {
                let (done, all) = (view.tasks.len() + 1, tasks.len());
                context
                    .note(&format!("{done} of {all}: {} is {}", validation.id, validation.status));
            }
            view.tasks.push(validation);
            Ok(())
        })
        .await?;
        let any = |status| view.tasks.iter().any(|task| task.status == status);
        let exit = match (any(TaskStatus::Rejected), any(TaskStatus::Draft)) {
            (true, _) => Exit::No,
            (false, true) => Exit::Unfinished,
            (false, false) => Exit::Done,
        };
        context.show(&view).and(Ok(exit))
    })
}
