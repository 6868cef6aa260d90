//! `trialgate eval new`.

use trialgate::capture::{RepoScope, SessionStore};
use trialgate::harness::drafting::{Draft, DraftView, Request, draft, find_session};
use trialgate::harness::suite::{Author, named_model};
use trialgate::harness::task::Tasks;
use trialgate::{Error, Reason, Result};

use super::until_interrupted;
use crate::analysis::current_folder;
use crate::capture::current_sessions;
use crate::context::{Context, Exit};
use crate::judge::text_or_file;

#[derive(clap::Args)]
pub struct Args {
    /// The session's id, the start of its id, or `latest`
    session: String,
    /// A shell line that exits 0 when the task is solved [default: the session's last test command]
    #[arg(long, value_name = "CMD")]
    verifier: Option<String>,
    /// The task's name [default: from the prompt]
    #[arg(long)]
    name: Option<String>,
    /// What the agent is told, in place of a statement from the session
    #[arg(long, value_name = "TEXT|@FILE", conflicts_with = "statement")]
    instruction: Option<String>,
    /// How to state the task from the session
    #[arg(long, value_enum, default_value = "prompt")]
    statement: Statement,
    /// A model that merges the ledger: PROVIDER/MODEL, or a TOML or JSON file or inline JSON
    #[arg(long, value_name = "SPEC")]
    judge: Option<String>,
    /// A shell line that readies the tree; '' for none [default: guessed from lockfiles]
    #[arg(long, value_name = "CMD")]
    setup: Vec<String>,
    /// Files that only the verifier sees: as the session wrote them, else as the checkout has them
    #[arg(long, value_name = "GLOB")]
    hidden_test: Vec<String>,
    /// A tag; give it again for another
    #[arg(long)]
    tag: Vec<String>,
    /// The repository that the session ran in [default: this one]
    #[arg(long, value_name = "DIR|all")]
    repo: Option<String>,
    /// Replace a stored task of the same name
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Statement {
    /// The first prompt
    Prompt,
    /// One obligation for each of the user's turns and each proposal that they approved
    Ledger,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    if args.judge.is_some() && args.statement != Statement::Ledger {
        return Err(
            Error::usage("`--judge` has no ledger to merge").help("add `--statement ledger`")
        );
    }
    let judge = |spec: &String| {
        Author::new(named_model(spec, "--judge", &current_folder()?)?, &context.store)
    };
    let judge = args.judge.as_ref().map(judge).transpose()?;
    let request = Request {
        name: args.name,
        verifier: args.verifier,
        instruction: args.instruction.as_deref().map(text_or_file).transpose()?,
        setup: args.setup,
        hidden_tests: args.hidden_test,
        tags: args.tag,
    };
    SessionStore::discover().wait_for_import(super::init::import_wait())?;
    let (repo, sessions) = (RepoScope::new(args.repo.as_deref())?, current_sessions(context)?);
    let mut draft = draft(&sessions, find_session(&sessions, &args.session, &repo)?, &request)?;
    drop(sessions);
    let (tasks, id) = (Tasks::new(&context.store), draft.task.id());
    if !args.force && tasks.entries(None, None)?.iter().any(|stored| stored.id == id) {
        return Err(Error::new(Reason::Conflict, format!("there is a task `{id}` already"))
            .help("pass `--force` to replace it, or another `--name`"));
    }
    until_interrupted(async {
        if args.statement == Statement::Ledger {
            state_as_ledger(&mut draft, judge.as_ref()).await?;
        }
        let task = draft.as_reference().filter(|_| !draft.ended_red && !draft.is_partial);
        let (stored, _) = tasks.import(task.unwrap_or_else(|| draft.task.clone()))?;
        context.show(&DraftView::new(stored, draft))
    })
}

async fn state_as_ledger(draft: &mut Draft, judge: Option<&Author>) -> Result<()> {
    let diff = draft.diff().unwrap_or_default().to_vec();
    if let Some(judge) = judge {
        draft.ledger = draft.ledger.merged(judge, &diff).await?;
    }
    draft.notes.extend(draft.ledger.problems(&diff));
    draft.ledger.state(&mut draft.task);
    Ok(())
}
