//! `trialgate eval candidates`.

use trialgate::Result;
use trialgate::capture::RepoScope;
use trialgate::harness::drafting::{CandidatesView, Filter, candidates};

use crate::capture::{current_sessions, since};
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    /// Also say why each other session cannot become a task
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only sessions since a date, a while ago, or `all`
    #[arg(long, value_name = "WHEN", default_value = "14d", value_parser = since)]
    since: i64,
    /// At most this many sessions, best first
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    pub limit: usize,
    /// Whose sessions to read [default: this repository's]
    #[arg(long, value_name = "DIR|all")]
    repo: Option<String>,
    /// Only sessions with a failure flag
    #[arg(long)]
    flagged: bool,
}

impl FilterArgs {
    pub fn filter(&self) -> Result<Filter> {
        let repo = RepoScope::new(self.repo.as_deref())?;
        Ok(Filter { since: self.since, repo, flagged: self.flagged, query: None })
    }
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let filter = args.filter.filter()?;
    let found = candidates(&current_sessions(context)?, &filter)?;
    context.show(&CandidatesView::new(found, args.filter.limit, args.all))
}
