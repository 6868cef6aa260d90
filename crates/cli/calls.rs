//! `trialgate proxy`, `diff-calls` and `replay`.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use trialgate::agents::{self, Budget};
use trialgate::calls::views::{DiffView, ForkView};
use trialgate::calls::{
    Attempt, Call, Calls, Changes, Destination, Fork, MAX_REQUEST_BYTES, Proxy, Recorded, Recorder,
    RunOptions, Swap, base_url,
};
use trialgate::capture::views::{line, token_use};
use trialgate::capture::{SessionStore, Settings};
use trialgate::harness::suite;
use trialgate::providers::{Provider, Upstream};
use trialgate::report::printable;
use trialgate::run::environment_redactor;
use trialgate::trace::Body;
use trialgate::{Error, Result};

use crate::analysis::current_folder;
use crate::capture::current_sessions;
use crate::context::{Context, Exit};
use crate::exp::execute::{dollars, runtime, unless_interrupted};
use crate::listen::{ListenArgs, stop_signal};

const PORT: u16 = 4320;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Pass an agent's model calls through, and store them in its session
    Proxy(ProxyArgs),
    /// Say why a proxied call missed the prompt cache
    #[command(override_usage = "trialgate diff-calls [OPTIONS] [A] <B>")]
    DiffCalls {
        /// Calls A and B, as SESSION#N (`#-1` is the last) or by id; A defaults to the one before B
        #[arg(required = true, num_args = 1..=2, value_name = "CALL")]
        calls: Vec<String>,
    },
    /// Send the call behind a step again, perhaps changed, and see whether the model acts the same
    Replay(Box<ReplayArgs>),
}

#[derive(clap::Args)]
pub struct ProxyArgs {
    /// The server for all three APIs [default: ANTHROPIC_BASE_URL and OPENAI_BASE_URL, else the vendors']
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    #[command(flatten)]
    listen: ListenArgs,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// A session; or, with no `--step`, one of its calls as SESSION#N
    session: String,
    /// A prompt, reply or tool call, as `show` numbers them
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// Call the model again from there, with your API key
    #[arg(long, required = true)]
    fork: bool,
    /// How many times; 0 only saves the case
    #[arg(short = 'k', long = "trials", value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(..=1000))]
    count: u16,
    /// Add a case to this suite, which fails if the recorded action recurs
    #[arg(long, value_name = "SUITE")]
    save_case: Option<String>,
    /// The server [default: ANTHROPIC_BASE_URL or OPENAI_BASE_URL, else the vendor's]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the key; with `--base-url`, no other key is sent
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// The most that one call, run or check may take
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    changes: ChangeArgs,
    #[command(flatten)]
    running: RunArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Changes")]
struct ChangeArgs {
    /// Swap an instruction file, rule or skill for SRC [default: DEST as it is now]; `DEST=` drops it
    #[arg(long = "with", value_name = "DEST[=SRC]")]
    swaps: Vec<String>,
    /// Use a bundle's files and model: a name, `current`, `git:REV` or a .toml file
    #[arg(long, value_name = "BUNDLE")]
    harness: Option<String>,
    /// Use another model
    #[arg(long)]
    model: Option<String>,
    /// Use another system prompt
    #[arg(long, value_name = "TEXT|@FILE")]
    system: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Going on")]
struct RunArgs {
    /// Let Claude Code go on, in a copy of the repository as it was at the step
    #[arg(long)]
    run: bool,
    /// A shell line to run there afterwards; exit 1 if it fails
    #[arg(long, value_name = "CMD", requires = "run")]
    verify: Option<String>,
    /// Stop a run once it has cost this much
    #[arg(long, value_name = "USD", requires = "run", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Keep the copies
    #[arg(long, requires = "run")]
    keep: bool,
    /// Start the agent without asking
    #[arg(short, long)]
    yes: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Proxy(args) => runtime()?.block_on(proxy(args, context)),
            Self::DiffCalls { calls } => diff(&calls, context),
            Self::Replay(args) => replay(*args, context),
        }
    }
}

async fn proxy(args: ProxyArgs, context: &Context) -> Result<Exit> {
    const APIS: [Provider; 2] = [Provider::Anthropic, Provider::OpenAi];
    let upstream = Upstream::new(|variable| {
        let api = APIS.into_iter().find(|api| api.base_variable() == variable)?;
        args.upstream.as_ref().map(|url| base_url(url, api)).or(std::env::var(variable).ok())
    });
    let upstream = upstream.map_err(|error| match args.upstream {
        Some(_) => Error::usage("`--upstream` is not an HTTP or HTTPS URL")
            .or_help(error.next.unwrap_or_default()),
        None => error,
    })?;
    let settings = Settings::discover()?;
    let listener = args.listen.bind(PORT, MAX_REQUEST_BYTES, None).await?;
    let (address, [anthropic, openai]) = (listener.address(), APIS.map(|api| upstream.origin(api)));
    let hosts = [
        address.to_string(),
        format!("127.0.0.1:{}", address.port()),
        format!("localhost:{}", address.port()),
    ];
    if hosts.iter().any(|host| [&anthropic, &openai].contains(&&format!("http://{host}"))) {
        return Err(Error::usage("the upstream is the proxy itself").help(
            "set ANTHROPIC_BASE_URL and OPENAI_BASE_URL for the agent alone, or give `--upstream`",
        ));
    }
    let is_quiet = context.json;
    let recorder = Recorder::open(&SessionStore::discover(), &settings, move |call| {
        if !is_quiet || call.is_err() {
            _ = writeln!(std::io::stderr(), "{}", printable(&log_line(call)));
        }
    })?;
    let (url, session) = (format!("http://{address}"), recorder.session());
    let started = match context.json {
        true => json!({ "url": url, "session": session, "upstream": { "anthropic": anthropic, "openai": openai } }).to_string(),
        false => format!(
            "Listening on {url}. Start the agent with one of:\n  \
             ANTHROPIC_BASE_URL={url}     (goes to {anthropic})\n  \
             OPENAI_BASE_URL={url}/v1     (goes to {openai})\n\
             Calls that name no session are stored in {session}."
        ),
    };
    let proxy = Proxy::new(upstream, recorder);
    // In this order, so that we are listening for a signal by the time we say so.
    let stop = async {
        _ = tokio::join!(biased; stop_signal(), async { writeln!(std::io::stdout(), "{started}") })
    };
    listener.serve(proxy.router(), stop).await;
    proxy.settle().await;
    Ok(Exit::Done)
}

fn log_line(call: Result<Recorded>) -> String {
    let text = match call {
        Ok(Recorded { session, event }) => {
            let outcome = match &event.body {
                Body::Exchange(call) if let Some(error) = &call.error => line(&error.message, 200),
                _ => event.usage.as_ref().map(token_use).unwrap_or_default(),
            };
            format!("{session}  {}  {}  {outcome}", event.id, event.model.unwrap_or_default())
        }
        Err(error) => format!("not stored: {}", error.message),
    };
    environment_redactor().redact(&text).into()
}

fn diff(references: &[String], context: &Context) -> Result<Exit> {
    let sessions = current_sessions(context)?;
    let (calls, number) = Calls::with(&sessions, &references[references.len() - 1])?;
    let b = calls.get(number)?;
    let a = match references {
        [a, _] => Call::find(&sessions, a)?,
        _ if number > 1 => calls.get(number - 1)?,
        _ => {
            return Err(Error::usage(format!("{} is its session's first call", b.name()))
                .help("name the call to compare it with, before it"));
        }
    };
    drop(sessions);
    if a.id == b.id || a.ts > b.ts {
        return Err(Error::usage(format!("{} did not come before {}", a.name(), b.name()))
            .help("name the earlier call first"));
    }
    context.show(&DiffView::new(&a, &b))
}

impl ChangeArgs {
    fn read(self, context: &Context) -> Result<Changes> {
        let bundle = |reference: String| {
            let settings = agents::Settings::of_project(suite::project_root(&current_folder()?))?;
            settings.resolve(&context.store, &reference).map(|snapshot| snapshot.bundle)
        };
        let text = |text: String| match text.strip_prefix('@').map(Path::new) {
            Some(file) => std::fs::read_to_string(file).map_err(|it| Error::unreadable(file, it)),
            None => Ok(text),
        };
        Ok(Changes {
            harness: self.harness.map(bundle).transpose()?,
            swaps: self.swaps.iter().map(|it| Swap::read(it)).collect::<Result<_>>()?,
            model: self.model,
            system: self.system.map(text).transpose()?,
        })
    }
}

fn replay(args: ReplayArgs, context: &Context) -> Result<Exit> {
    let ReplayArgs { session, step, count, save_case, base_url, api_key_env, running, .. } = args;
    let (count, limit) = (usize::from(count), Duration::from_secs(args.timeout.into()));
    if count == 0 && save_case.is_none() {
        return Err(Error::usage("`-k 0` does nothing").help("give 1 or more, or `--save-case`"));
    }
    let (changes, sessions) = (args.changes.read(context)?, current_sessions(context)?);
    if step.is_none() && sessions.find(&session).is_ok() {
        return Err(Error::usage("there is no step to fork at")
            .help(format!("give `--step N`, as `trialgate show {session}` numbers them")));
    }
    if step.is_some() && session.contains('#') && sessions.find(&session).is_err() {
        return Err(Error::usage(format!(
            "`{session}` names a call, and `--step` needs a session"
        ))
        .help("give SESSION#N alone, or SESSION with `--step`"));
    }
    let fork =
        Fork::new(&sessions, (&session, step), changes, Destination { base_url, api_key_env })?;
    drop(sessions);

    let settings = Settings::discover()?;
    let client = (count > 0 && !running.run).then(|| fork.client(settings.prices())).transpose()?;
    let budget = Budget { wall: Some(limit), cost_usd: running.max_cost, turns: None };
    let options = RunOptions { verify: running.verify, budget, keep: running.keep };
    let continuation = running.run.then(|| fork.continuation(options)).transpose()?;
    if running.run {
        context.confirm(
            "Claude Code would run commands with your rights and spend money",
            running.yes,
        )?;
    }
    let saved = save_case.map(|name| save(&fork, &name)).transpose()?;

    let attempts = runtime()?.block_on(async {
        let work = async {
            let mut attempts: Vec<Attempt> = match &client {
                Some(client) => fork.send(client, count, limit).await,
                None => Vec::new(),
            };
            while let Some(continuation) = continuation.as_ref().filter(|_| attempts.len() < count)
                && attempts.iter().all(|it| it.run.is_some())
            {
                context.note(&format!("Run {} of {count}", attempts.len() + 1));
                attempts.push(continuation.run(&SessionStore::discover(), &settings).await?);
            }
            Result::<_>::Ok(attempts)
        };
        unless_interrupted(work).await
    });
    let Some(attempts) = attempts.transpose()? else { return Ok(Exit::Interrupted) };
    let key = client.as_ref().and_then(|client| client.api_key()).unwrap_or_default();
    let view =
        ForkView::new(&fork, attempts, count, saved, &environment_redactor().with_secret(key));
    context.show(&view)?;
    Ok(match () {
        () if view.has_failed() => Exit::No,
        () if !view.is_complete() => Exit::Unfinished,
        () => Exit::Done,
    })
}

fn save(fork: &Fork, name: &str) -> Result<String> {
    let ((task, grader, case), here) = (fork.as_case()?, current_folder()?);
    suite::add_case(suite::project_root(&here), name, &task, &[grader], &case)
        .map(|file| suite::shown(&file))
}
