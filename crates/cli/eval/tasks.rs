//! `trialgate eval import`, `export` and `list`.

use std::collections::HashMap;
use std::path::PathBuf;

use trialgate::harness::task::{RepoTask, TaskStatus, Tasks};
use trialgate::harness::views::{ExportedTaskView, ImportedTask, ImportedTasksView, TaskListView};
use trialgate::{Error, Reason, Result};

use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct ImportArgs {
    /// A task's folder, or a folder with tasks below it
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// The task's id or name
    task: String,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write into a folder that is not empty, over files of the same names
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only tasks that are `draft`, `validated` or `rejected`
    #[arg(long)]
    status: Option<TaskStatus>,
    /// Only tasks with this tag
    #[arg(long)]
    tag: Option<String>,
}

pub fn import(args: ImportArgs, context: &Context) -> Result<Exit> {
    // Every folder is read before any is stored, so that a bad one changes nothing.
    let (mut read, mut places) = (Vec::new(), HashMap::new());
    for given in &args.folders {
        for folder in RepoTask::folders_in(given)? {
            let task = RepoTask::read(&folder)?;
            match places.insert(task.id(), folder.clone()) {
                None => read.push(task),
                Some(other) if other.canonicalize().ok() == folder.canonicalize().ok() => {}
                Some(other) => {
                    let (name, first, second) =
                        (&task.spec.name, other.display(), folder.display());
                    return Err(Error::input(format!(
                        "{first} and {second} are both named `{name}`"
                    ))
                    .help("set another `name` in one"));
                }
            }
        }
    }
    let tasks = Tasks::new(&context.store);
    let store = |task: RepoTask| {
        let warnings = task.warnings();
        let (stored, change) = tasks.import(task)?;
        Ok(ImportedTask {
            id: stored.id,
            name: stored.task.spec.name,
            status: stored.status,
            change,
            warnings,
        })
    };
    context.show(&ImportedTasksView { tasks: read.into_iter().map(store).collect::<Result<_>>()? })
}

pub fn export(args: ExportArgs, context: &Context) -> Result<Exit> {
    let (stored, folder) = (Tasks::new(&context.store).find(&args.task)?, &args.output);
    let is_taken = folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
    if folder.is_file() || is_taken && !args.force {
        return Err(Error::new(
            Reason::Conflict,
            format!("{} is not an empty folder", folder.display()),
        )
        .help("name another, or pass `--force` to write over files of the same names"));
    }
    let left = if is_taken { stored.task.strangers_in(folder)? } else { Vec::new() };
    stored.task.write(folder)?;
    context.show(&ExportedTaskView {
        task: stored.id,
        folder: folder.display().to_string().replace(std::path::MAIN_SEPARATOR, "/"),
        files: stored.task.files.len() + 2,
        left,
    })
}

pub fn list(args: ListArgs, context: &Context) -> Result<Exit> {
    let tasks = Tasks::new(&context.store).entries(args.status, args.tag.as_deref())?;
    context.show(&TaskListView { tasks })
}
