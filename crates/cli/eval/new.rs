//! `trialgate eval new`.

use trialgate::capture::RepoScope;
use trialgate::harness::drafting::{DraftView, Request, draft, find_session};
use trialgate::harness::task::Tasks;
use trialgate::{Error, Reason, Result};

use super::until_interrupted;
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
    let request = Request {
        name: args.name,
        verifier: args.verifier,
        instruction: args.instruction.as_deref().map(text_or_file).transpose()?,
        setup: args.setup,
        hidden_tests: args.hidden_test,
        tags: args.tag,
    };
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
            draft.ledger.state(&mut draft.task);
        }
        let task = draft.as_reference().filter(|_| !draft.ended_red);
        let (stored, _) = tasks.import(task.unwrap_or_else(|| draft.task.clone()))?;
        context.show(&DraftView::new(stored, draft))
    })
}
