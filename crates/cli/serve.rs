//! `trialgate serve`, and the sinks of `ingest`.

use trialgate::capture::{SessionStore, Settings};
use trialgate::serve::{MAX_BODY_BYTES, READY_PATH, Receiver, Sinks};
use trialgate::{Error, Reason, Result};
use trialgate_exec::{Command, Program};

use crate::analysis::current_folder;
use crate::context::{Context, Exit};
use crate::exp::execute::runtime;
use crate::listen::{ListenArgs, stop_signal};

const PORT: u16 = 4318;

pub const PATHS: &str = "\
Paths:
  POST      /v1/traces         OTLP spans, as protobuf or JSON
  POST      /v1/trials         the rows of a results table, stored as an experiment
  POST GET  /v1/scores         as `score add` and `score list`
  POST GET  /v1/score-configs  as `score config` and `score configs`
  GET       /readyz, /metrics  health, and Prometheus counters

Sinks and forwarding are set in the user's config.toml, under [[sinks]] and [serve.forward].";

pub fn run(args: ListenArgs, context: &Context) -> Result<Exit> {
    let own = std::env::current_exe().map_err(|cause| Error::new(Reason::Io, cause))?;
    let ingest = Command::new(Program::Direct {
        program: own.display().to_string(),
        args: vec!["ingest".into(), "--received".into()],
    });
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let listener = args.bind(PORT, MAX_BODY_BYTES, Some(READY_PATH)).await?;
        let receiver = Receiver::new(listener, context.store.clone(), &current_folder()?, ingest, notes(context))?;
        let announce = async { context.show(&receiver.listening()) };
        // Polled first, so that we hear of a signal by the time we say that we listen.
        let mut stop = std::pin::pin!(stop_signal());
        tokio::select! { biased; () = &mut stop => return Ok(Exit::Done), shown = announce => shown? };
        receiver.run(stop).await;
        Ok(Exit::Done)
    });
    // What is still under way may wait on another process, and is safe to cut short.
    runtime.shutdown_background();
    served
}

/// The sinks, checked before anything is stored.
pub fn sinks(context: &Context) -> Result<Sinks> {
    Sinks::open(&SessionStore::discover(), &Settings::discover()?, notes(context))
}

pub fn catch_up(sinks: &Sinks) -> Result<()> {
    if !sinks.is_empty() {
        runtime()?.block_on(sinks.catch_up());
    }
    Ok(())
}

fn notes(context: &Context) -> impl Fn(&str) + Send + Sync + 'static {
    let json = context.json;
    move |text| Context::new(json).note(text)
}
