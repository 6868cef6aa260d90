//! `trialgate eval run`.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use trialgate::datasets::Query;
use trialgate::harness::suite::{
    AgentChoice, Prepared, RunOptions, Standing, Suite, SuitesView, run_suites,
};
use trialgate::records::counted;
use trialgate::report::{Medium, Page, Report};
use trialgate::{Error, Reason, Result};

use crate::context::{Context, Exit};
use crate::exp::execute::{Limiting, attend, runtime};

#[derive(clap::Args)]
pub struct Args {
    /// Names or folders of suites [default: all in evals/]
    #[arg(value_name = "SUITE")]
    suites: Vec<String>,
    /// Trials of each task [default: the suite's]
    #[arg(short = 'k', long, visible_alias = "k", value_name = "N")]
    trials: Option<NonZeroU32>,
    /// Append the report to this file, as Markdown
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    limiting: Limiting,
}

// The flags that choose an agent, and allow it to run.
#[derive(clap::Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentFlags {
    /// claude-code or codex [default: as in harness.toml, else claude-code]
    #[arg(short, long)]
    agent: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// A stored bundle, git:REV or a .toml file [default: the current setup]
    #[arg(long, value_name = "BUNDLE")]
    harness: Option<String>,
    /// Start agents without asking
    #[arg(short, long)]
    yes: bool,
}

impl AgentFlags {
    pub fn choice(&self) -> AgentChoice {
        let Self { agent, model, harness, .. } = self;
        AgentChoice { agent: agent.clone(), model: model.clone(), harness: harness.clone() }
    }

    pub fn confirm(&self, runs: usize, context: &Context) -> Result<()> {
        let risk = format!(
            "this starts an agent {}, which costs money and runs commands as you",
            counted(runs, "time")
        );
        context.confirm(&risk, self.yes || runs == 0)
    }
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let store = &context.store;
    let options = RunOptions {
        trials: args.trials,
        agent: args.agent.choice(),
        limits: args.limiting.recipe()?,
    };
    let suites = Suite::find(&args.suites, &options.limits.folder)?.into_iter();
    let suites: Vec<_> =
        suites.map(|suite| Prepared::new(suite, &options, store)).collect::<Result<_>>()?;
    args.agent.confirm(suites.iter().map(|suite| suite.agent_runs).sum(), context)?;
    let summary = args.summary.as_deref().map(Summary::open).transpose()?;
    let names: Vec<_> = suites.iter().map(|it| it.suite.name.as_str()).collect();
    context.note(&format!("Running {}", names.join(", ")));
    let view = runtime()?.block_on(attend(context, async |control, draw| {
        run_suites(&suites, store, control, draw).await
    }))?;
    let (query, runs) = (Query::default(), view.suites.iter().map(|it| &it.experiment.experiment));
    context.report_runs(|| runs.map(|run| store.results(run, &query)).collect(), &query);
    context.show(&view)?;
    // As with `--report`, a file that cannot be written never changes the verdict.
    if let Some(Err(error)) = summary.map(|summary| summary.append(&view)) {
        context.fail(&error);
    }
    Ok(exit(&view))
}

/// A confirmed regression stands, whatever else could not be finished.
fn exit(view: &SuitesView) -> Exit {
    let any = |standing| view.suites.iter().any(|suite| suite.status == standing);
    if view.interrupted {
        Exit::Interrupted
    } else if any(Standing::Regressed) {
        Exit::No
    } else if any(Standing::Unfinished) || !view.not_run.is_empty() {
        Exit::Unfinished
    } else {
        Exit::Done
    }
}

/// The `--summary` file. It is opened before anything is spent.
struct Summary<'a>(&'a Path, File);

impl<'a> Summary<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        let refuse = |cause| Error { reason: Reason::Usage, ..Error::unwritable(path, cause) };
        Ok(Self(path, file.map_err(refuse)?))
    }

    fn append(mut self, view: &SuitesView) -> Result<()> {
        let markdown = Report { page: Page::of(view), ..Report::default() }.draw(Medium::Markdown);
        write!(self.1, "\n{markdown}").map_err(|cause| Error::unwritable(self.0, cause))
    }
}
