//! `trialgate eval audit`.

use std::fs;
use std::path::Path;

use trialgate::harness::audit::audit;
use trialgate::harness::task::{FileMode, TaskFile, Tasks, Witness};
use trialgate::harness::views::AuditView;
use trialgate::{Error, Result};
use trialgate_exec::platform::is_executable;

use super::until_interrupted;
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// The run whose passes to audit: an id, a name or `latest`
    #[arg(long, value_name = "ID")]
    experiment: String,
    /// A file of the witness, put at the tree's root or at PATH (repeatable)
    #[arg(long, value_name = "FILE|PATH=FILE", requires = "witness_cmd")]
    witness: Vec<String>,
    /// The witness's shell line; exit 0 means the requirement is met [default: the stored witnesses]
    #[arg(long, value_name = "CMD")]
    witness_cmd: Option<String>,
    /// The part of the instruction that the witness tests
    #[arg(long, value_name = "TEXT", requires = "witness_cmd")]
    requirement: Option<String>,
    /// Count a witness even if over half the passes fall to it
    #[arg(long)]
    count_ambiguous: bool,
    /// Add the witness to the verifier, and make the task a draft again
    #[arg(long)]
    promote: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let tasks = Tasks::new(&context.store);
    let mut task = tasks.find(&args.task)?.task;
    let mut experiments = context.store.find_experiments(&args.experiment)?;
    if let ("latest", [newest]) = (&*args.experiment, &experiments[..]) {
        experiments = context.store.arms(&newest.run_id)?;
    }
    let witnesses = match args.witness_cmd {
        None => task.witnesses()?,
        Some(command) => {
            let files =
                args.witness.iter().map(|given| witness_file(given)).collect::<Result<_>>()?;
            let witness = Witness::new(command, args.requirement, files)?;
            task.add_witness(&witness)?;
            vec![witness]
        }
    };
    if witnesses.is_empty() {
        return Err(Error::usage(format!("task `{}` has no stored witness", task.id()))
            .help("pass `--witness FILE --witness-cmd CMD`"));
    }
    until_interrupted(async {
        let audit =
            audit(&task, &witnesses, (&context.store, &experiments), args.count_ambiguous).await?;
        tasks.update(&audit.task, |task| {
            witnesses.iter().try_for_each(|it| {
                if args.promote { task.promote(it) } else { task.add_witness(it) }
            })
        })?;
        context.show(&AuditView { audit, promoted: args.promote })
    })
}

fn witness_file(given: &str) -> Result<(String, TaskFile)> {
    let (path, file) = match given.split_once('=').filter(|_| !Path::new(given).is_file()) {
        Some((path, file)) => (path.trim_start_matches("./").into(), Path::new(file)),
        None => (
            Path::new(given).file_name().unwrap_or_default().to_string_lossy().into(),
            Path::new(given),
        ),
    };
    let read = fs::read(file).and_then(|bytes| Ok((bytes, fs::metadata(file)?)));
    let (bytes, facts) = read.map_err(|cause| Error::unreadable(file, cause))?;
    let mode = if is_executable(&facts) { FileMode::Executable } else { FileMode::Plain };
    Ok((path, TaskFile { bytes, mode }))
}
