//! `trialgate toolevals traces`.

use std::path::PathBuf;

use trialgate::Result;
use trialgate::toolevals::{Project, Traces};

use crate::analysis::current_folder;
use crate::capture::current_sessions;
use crate::context::{Context, Exit};
use crate::exp::execute::{runtime, unless_interrupted};

#[derive(clap::Args)]
pub struct Args {
    /// The target's name in trialgate.toml; for sessions alone, any name of an MCP server
    target: String,
    /// Read the dev trials of this run [default: the target's newest, unless sessions are read]
    #[arg(long, value_name = "EXP")]
    from: Option<String>,
    /// Only this arm: VARIANT@DRIVER, or either part
    #[arg(long)]
    arm: Option<String>,
    /// Read the captured sessions that match, as in `sessions --where`; '' is all
    #[arg(long, value_name = "QUERY", allow_hyphen_values = true)]
    sessions: Option<String>,
    /// What the sessions' agents call the server [default: the target's name]
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Write the traces, their index, each tool's health and the list of tools here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write at most this many traces
    #[arg(long, value_name = "N", default_value_t = 200, requires = "out")]
    max: usize,
    /// Do not start the server to list its tools
    #[arg(long)]
    no_tools: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let Args { target, from, arm, sessions, server, out, max, no_tools } = args;
    let suite = || Project::find(&current_folder()?)?.suite(&target);
    let reads_sessions = sessions.is_some() || server.is_some();
    let mut traces = Traces::new(&target, if out.is_some() { max } else { 0 });
    if !reads_sessions || from.is_some() || arm.is_some() {
        traces.add_trials(&context.store, &suite()?, from.as_deref(), arm.as_deref())?;
    }
    if reads_sessions {
        let query = sessions.unwrap_or_default().parse()?;
        let project =
            Project::find(&current_folder()?).ok().filter(|it| it.targets.contains(&target));
        let suite = project.map(|project| project.suite(&target)).transpose()?;
        let server = server.as_ref().unwrap_or(&target);
        traces.add_sessions(&current_sessions(context)?, query, server, suite.as_ref())?;
    }
    if out.is_some() && !no_tools {
        let suite =
            suite().map_err(|error| error.help("declare the target, or pass `--no-tools`"))?;
        let listed = runtime()?.block_on(unless_interrupted(traces.list_tools(&suite)));
        if listed.transpose()?.is_none() {
            return Ok(Exit::Interrupted);
        }
    }
    context.show(&traces.finish(out.as_deref())?)
}
