//! `trialgate ingest`, `sessions`, `show` and `purge`.

use std::path::PathBuf;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use trialgate::calls::Calls;
use trialgate::calls::views::CallView;
use trialgate::capture::views::{ExportView, IngestView, ListView, PurgeView, SessionView};
use trialgate::capture::{
    FACETS, Ingested, Key, Purge, Query, Search, SessionStore, Sessions, Settings, Sources, export,
    ingest, moment,
};
use trialgate::datasets::table::Format;
use trialgate::serve::Sinks;
use trialgate::{Error, Reason, Result};

use crate::context::{Context, Exit};
use crate::serve;

const LISTED: usize = 50;

const QUERY_HELP: &str = "\
A query is terms that must all hold. It may use OR, ( ), -term, a,b, * and quotes.
  Text     agent model repo branch title id run parent launch flag skill hook
  Numbers  turns tools tool.errors files tokens cost cache.breaks hook.tokens duration
  Dates    since until
  Facts    is:root|child|flagged|run  has:tests|cost|error
  Events   kind tool ok mcp error (in one group, they must hold of one event)
  Order    sort:[-]key limit:N
A bare word searches what was said and done.

  trialgate sessions --where 'is:flagged cost>1 since:7d sort:-cost'
  trialgate sessions --where 'tool:Bash ok:false' --facets model,flag";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Store Claude Code and Codex transcripts, or OTLP and Jaeger spans, as sessions
    Ingest(IngestArgs),
    /// List, count or export sessions
    #[command(after_help = QUERY_HELP)]
    Sessions(SessionsArgs),
    /// Show what happened in a session, or one of its proxied calls
    Show {
        /// Its id, the start of its id, or `latest`; or a call, as SESSION#N (`#-1` is the last) or by id
        session: String,
    },
    /// Remove a leaked value from every stored file
    Purge(PurgeArgs),
}

#[derive(clap::Args)]
pub struct IngestArgs {
    /// Files or folders to read, whatever their age [default: the agents' own folders]
    paths: Vec<PathBuf>,
    /// Only files changed since a date, a while ago, or `all`
    #[arg(long, value_name = "WHEN", default_value = "30d", value_parser = since, conflicts_with = "paths")]
    since: i64,
    /// Read no files: take in only what `serve` and `proxy` have received
    #[arg(long, conflicts_with_all = ["paths", "since"])]
    received: bool,
}

#[derive(clap::Args)]
pub struct SessionsArgs {
    /// Only those that match
    #[arg(long = "where", value_name = "QUERY", allow_hyphen_values = true)]
    query: Option<String>,
    /// Count sessions by agent, model, repo, launch, flag, skill, hook, tool or mcp
    #[arg(long, value_name = "KEY,KEY", value_delimiter = ',')]
    facets: Vec<String>,
    /// Write them as a results table: .parquet, .csv, .tsv, .jsonl or .json
    #[arg(long, value_name = "FILE", conflicts_with = "facets")]
    export: Option<PathBuf>,
    /// At most this many [default: 50; all with `--json` or `--export`]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Include subagents
    #[arg(long)]
    subagents: bool,
    /// Include the trials of experiments
    #[arg(long)]
    include_runs: bool,
    /// Include those with no turn, tool call or model call
    #[arg(long)]
    empty: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("values").args(["literal", "rule"]).required(true))]
pub struct PurgeArgs {
    /// A file of values, one to a line; `-` is stdin
    #[arg(long, value_name = "FILE")]
    literal: Option<PathBuf>,
    /// A regular expression whose every match is a value
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    rule: Option<String>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for other processes that use a store
    #[arg(long, value_name = "MS", env = "TRIALGATE_PURGE_WAIT_MS", default_value_t = 10_000)]
    wait_ms: u64,
}

pub fn since(text: &str) -> Result<i64, &'static str> {
    let since = if text == "all" { Some(0) } else { moment(text) };
    since.ok_or("write a date such as 2026-03-31, a while such as 7d, or `all`")
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Ingest(IngestArgs { paths, since, received }) => {
                let sources = match (received, paths.is_empty()) {
                    (true, _) => Sources::Live,
                    (false, true) => Sources::Agents(since),
                    (false, false) => Sources::Paths(paths),
                };
                let sinks = serve::sinks(context)?;
                let ingest = ingest_with_bar(&sources, context)?;
                serve::catch_up(&sinks)?;
                let exit = if ingest.problems.is_empty() { Exit::Done } else { Exit::Unfinished };
                context.show(&IngestView { ingest, has_searched: !received }).map(|_| exit)
            }
            Self::Sessions(args) => list(args, context),
            Self::Show { session } => show(&session, context),
            Self::Purge(args) => purge(args, context),
        }
    }
}

fn ingest_with_bar(sources: &Sources, context: &Context) -> Result<Ingested> {
    let style = ProgressStyle::with_template("{bar:30} {bytes} of {total_bytes}, {eta} left");
    let bar = if context.json { ProgressBar::hidden() } else { ProgressBar::no_length() };
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (store, settings) = (SessionStore::discover(), Settings::discover()?);
    Sinks::register(&store, &settings)?;
    let done = ingest(&store, &settings, sources, &|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    done
}

/// The stored sessions, with whatever the agents have written since the last ingest.
pub fn current_sessions(context: &Context) -> Result<Sessions> {
    let done = ingest_with_bar(&Sources::recent(), context)?;
    done.problems.iter().for_each(|problem| context.note(problem));
    SessionStore::discover().read()
}

fn show(reference: &str, context: &Context) -> Result<Exit> {
    let sessions = current_sessions(context)?;
    let missing = match SessionView::new(&sessions, reference) {
        Err(error) if error.reason == Reason::NotFound => error,
        view => {
            drop(sessions);
            return context.show(&view?);
        }
    };
    let found = Calls::with(&sessions, reference);
    let (calls, number) = found.map_err(|it| if reference.contains('#') { it } else { missing })?;
    drop(sessions);
    context.show(&CallView::new(calls.get(number)?))
}

fn list(args: SessionsArgs, context: &Context) -> Result<Exit> {
    let mut query: Query = args.query.unwrap_or_default().parse()?;
    let usual = (!context.json && args.export.is_none()).then_some(LISTED);
    query.limit = args.limit.or(query.limit).or(usual);
    let facet = |name: &String| {
        let key = name.parse().ok().filter(|key| FACETS.contains(key));
        key.ok_or_else(|| Error::unknown("facet", name, FACETS.map(Key::as_str)))
    };
    let facets = args.facets.iter().map(facet).collect::<Result<_>>()?;
    args.export.as_deref().map(Format::of).transpose()?;
    let search = Search {
        query,
        facets,
        subagents: args.subagents,
        runs: args.include_runs,
        empty: args.empty,
    };
    let sessions = current_sessions(context)?;
    let found = search.run(&sessions)?;
    if let Some(file) = args.export {
        export(&found.entries, &context.store, &file)?;
        return context.show(&ExportView { file, rows: found.entries.len() });
    }
    let view = ListView::new(found);
    // A pager must not keep an ingest waiting.
    sessions.abandon();
    context.show(&view)
}

fn purge(args: PurgeArgs, context: &Context) -> Result<Exit> {
    let read = |path: PathBuf| {
        let is_stdin = path.as_os_str() == "-";
        let text = if is_stdin {
            std::io::read_to_string(std::io::stdin())
        } else {
            std::fs::read_to_string(&path)
        };
        // The name is not shown: it may be the value, given in place of a file.
        text.map_err(|cause| {
            Error::input(format!("cannot read the file given to --literal: {cause}"))
                .help("put the values in a file, one to a line, or pipe them to `--literal -`")
        })
    };
    let purge = Purge {
        literals: args.literal.map(read).transpose()?,
        rule: args.rule,
        dry_run: args.dry_run,
        wait: Duration::from_millis(args.wait_ms),
    };
    match purge.run(&SessionStore::discover(), &context.store) {
        Err(busy) if busy.reason == Reason::Conflict => {
            context.fail(&busy);
            Ok(Exit::No)
        }
        done => context.show(&PurgeView { purge: done? }),
    }
}
