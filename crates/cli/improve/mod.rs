//! `trialgate improve`, `improve fix` and `improve check`.

mod fresh;
mod scope;

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use trialgate::Result;
use trialgate::capture::{RepoScope, moment};
use trialgate::improve::check::Verdict;
use trialgate::improve::views::{CheckView, FixView, IssuesView, MoveView};
use trialgate::improve::{Checked, Fix, Issue, Reach, Study};

use crate::context::{Context, Exit};
use crate::exp::execute::runtime;
use fresh::Ingest;
use scope::ScopeArgs;

const SESSIONS_WINDOW: &str = "14d";
const CHANGES_WINDOW: &str = "30d";
const LIMIT: usize = 5;
const CHANGES_BELOW_ISSUES: usize = 3;

const CHECK_HELP: &str = "\
A session belongs to the newest commit of an instruction file that its starting commit contains.
The exit code is 1 if any change in the window is Regressed.

Limits:
  The comparison is observational: harder tasks or a new model look like a regression.
  Flags are heuristics, and some are wrong.
  \"No clear change\" is not evidence of no effect.";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// At most this many issues [default: 5]
    #[arg(short = 'n', long, value_name = "N", value_parser = at_least_one)]
    limit: Option<usize>,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Append an issue's line to the instruction file; nothing is committed
    Fix {
        /// Its number in the list, or its id
        issue: String,
        /// The file [default: the CLAUDE.md or AGENTS.md that the issue's agent reads]
        #[arg(long, value_name = "FILE")]
        target: Option<PathBuf>,
        /// Show the change, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Judge committed changes to the instructions by the sessions before and after each
    #[command(after_help = CHECK_HELP)]
    Check(CheckArgs),
}

#[derive(clap::Args)]
struct CheckArgs {
    /// Show this many of the newest changes, and any older one that is Regressed [default: 5]
    #[arg(short = 'n', long, value_name = "N", value_parser = at_least_one)]
    limit: Option<usize>,
    /// List every session that is still flagged
    #[arg(long)]
    sessions: bool,
    /// Keep looking, and print a line when a verdict or its counts move
    #[arg(long, conflicts_with = "sessions")]
    watch: bool,
    /// The time between looks
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, requires = "watch")]
    interval: Duration,
}

fn at_least_one(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&it| it > 0).ok_or("give a whole number from 1")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|it| (0.05..=86_400.0).contains(it));
    seconds.map(Duration::from_secs_f64).ok_or("give from 0.05 to 86400 seconds")
}

pub fn run(Args { command, scope, limit }: Args, context: &Context) -> Result<Exit> {
    match command {
        None => list(&scope, limit.unwrap_or(LIMIT), context),
        Some(Command::Fix { issue, target, dry_run }) => {
            let wanted = scope.scope(SESSIONS_WINDOW)?;
            let (home, ingest) = (home(&wanted.repo), Ingest::start(scope.fresh));
            let mut study = Study::begin(wanted, Reach::Newest(1))?;
            let ranked =
                ingest.answer(context, |sessions| study.issues(sessions, home.as_ref()))?;
            let root = home.as_ref().and_then(RepoScope::root);
            let fix =
                Fix::apply(Issue::find(ranked.issues, &issue)?, target.as_deref(), root, dry_run)?;
            context.show(&FixView::new(fix, &scope.hints()))
        }
        Some(Command::Check(args)) => {
            let limit = args.limit.or(limit).unwrap_or(LIMIT);
            if args.watch {
                return watch(&scope, limit, args.interval, context);
            }
            let checked = check(&scope, limit, scope.fresh, context)?;
            let regressed = checked.changes.iter().any(|it| it.verdict == Verdict::Regressed);
            context.show(&CheckView { checked, all_sessions: args.sessions })?;
            Ok(if regressed { Exit::No } else { Exit::Done })
        }
    }
}

/// The repository that a line is for: the scope's, else the one around the current folder.
fn home(repo: &RepoScope) -> Option<RepoScope> {
    repo.root().map(|_| repo.clone()).or_else(|| RepoScope::new(None).ok())
}

fn list(scope: &ScopeArgs, limit: usize, context: &Context) -> Result<Exit> {
    let wanted = scope.scope(SESSIONS_WINDOW)?;
    let (home, ingest) = (home(&wanted.repo), Ingest::start(scope.fresh));
    let mut study = Study::begin(wanted, Reach::Newest(CHANGES_BELOW_ISSUES))?;
    let since = moment(CHANGES_WINDOW).unwrap_or_default();
    let (ranked, checked) = ingest.answer(context, |sessions| {
        let ranked = study.issues(sessions, home.as_ref())?;
        Ok((ranked, study.check(sessions, since, CHANGES_BELOW_ISSUES)?))
    })?;
    context.show(&IssuesView::new(ranked, limit, checked.changes, &scope.hints()))
}

fn check(scope: &ScopeArgs, limit: usize, fresh: bool, context: &Context) -> Result<Checked> {
    let wanted = scope.scope(CHANGES_WINDOW)?;
    let (since, ingest) = (wanted.since, Ingest::start(fresh));
    let mut study = Study::begin(wanted, Reach::Since(since))?;
    ingest.answer(context, |sessions| study.check(sessions, since, limit))
}

/// Runs until it is interrupted, or a line finds nobody to read it.
fn watch(scope: &ScopeArgs, limit: usize, interval: Duration, context: &Context) -> Result<Exit> {
    let runtime = runtime()?;
    let mut interrupted = runtime.spawn(tokio::signal::ctrl_c());
    let mut printed = HashMap::new();
    context.note("Watching the changes to the instructions. Ctrl-C stops.");
    loop {
        for change in check(scope, limit, true, context)?.changes.iter().rev() {
            let counts = [&change.before, &change.after].map(|it| (it.sessions, it.flagged));
            let state = (change.verdict, change.provisional, counts);
            let has_moved = printed.insert(change.commit.commit.clone(), state) != Some(state);
            if has_moved && !context.show_if_read(&MoveView { change })? {
                return Ok(Exit::Done);
            }
        }
        if runtime
            .block_on(async { tokio::time::timeout(interval, &mut interrupted).await })
            .is_ok()
        {
            return Ok(Exit::Interrupted);
        }
    }
}
