//! Carries out a run at a terminal: with a progress bar, and an ear for Ctrl-C.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::runtime::Runtime;
use trialgate::run::{Control, Finished, Progress, Recipe, Run};
use trialgate::steer::execute_with_looks;
use trialgate::{Error, Reason, Result};
use trialgate_exec::platform::termination;

use crate::analysis::current_folder;
use crate::context::{Context, Exit};

// The flags that bound a run without changing its results.
#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limiting {
    /// Trials at a time [default: 4]
    #[arg(short, long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Retries of an attempt that an outage spoiled [default: 3]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// At most this many attempts a minute
    #[arg(long, value_name = "N")]
    rpm: Option<NonZeroU32>,
    /// Start no trial once the finished ones have cost this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Stop after this many unknown trials in a row; 0 never stops [default: 5]
    #[arg(long, value_name = "N")]
    stop_after_infra: Option<usize>,
}

impl Limiting {
    /// A recipe with only these limits, for the current folder.
    pub fn recipe(&self) -> Result<Recipe> {
        let Self { concurrency, retries, rpm, max_cost, stop_after_infra } = *self;
        Ok(Recipe {
            folder: current_folder()?,
            concurrency,
            retries,
            rpm,
            max_cost_usd: max_cost,
            stop_after_infra,
            ..Recipe::default()
        })
    }
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text
        .trim_start_matches('$')
        .parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
    amount.ok_or("write an amount such as 2.50")
}

pub fn runtime() -> Result<Runtime> {
    Runtime::new().map_err(|cause| Error::new(Reason::Io, format!("cannot start threads: {cause}")))
}

/// Ends at Ctrl-C or SIGTERM.
pub async fn interruption() {
    tokio::select! { _ = tokio::signal::ctrl_c() => {}, () = termination() => {} }
}

/// Runs `work` unless a signal comes first. Dropping it then kills its commands, and removes its
/// sandboxes.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! { biased; () = interruption() => None, done = work => Some(done) }
}

/// Has the next signal end the process at once.
pub fn exit_at_signal() {
    tokio::spawn(async {
        interruption().await;
        std::process::exit(Exit::Interrupted as i32)
    });
}

pub async fn execute(mut run: Run, context: &Context) -> Result<Finished> {
    let Progress { done, total, .. } = run.progress();
    context.note(&format!("Run {}: {} of {total} trials to do", run.id(), total - done));
    attend(context, async |control, draw| execute_with_looks(&mut run, control, draw).await)
        .await?;
    run.finish()
}

/// Runs `work`, which is given a way to hear of Ctrl-C and a way to show its progress.
pub async fn attend<T>(
    context: &Context,
    work: impl AsyncFnOnce(&Control, &mut (dyn FnMut(&Progress) + Send)) -> Result<T>,
) -> Result<T> {
    let (bar, control) = (Bar::new(context), Control::default());
    let mut draw = |progress: &Progress| bar.draw(progress);
    let interrupts = async {
        _ = tokio::signal::ctrl_c().await;
        control.stop();
        let invite = async {
            bar.0.suspend(|| {
                context.note("Finishing the trials in flight. Press Ctrl-C again to kill them.")
            })
        };
        // In this order, so that we are listening by the time we say so.
        _ = tokio::join!(biased; tokio::signal::ctrl_c(), invite);
    };
    let signals = async {
        tokio::select! { () = interrupts => {}, () = termination() => {} }
        control.kill();
        std::future::pending().await
    };
    let outcome = tokio::select! {
        biased;
        never = signals => never,
        outcome = work(&control, &mut draw) => outcome,
    };
    drop(bar);
    // Our handlers outlive the run. Compacting and publishing are safe to cut short.
    exit_at_signal();
    outcome
}

/// A progress bar on a terminal's stderr. It is cleared when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(context: &Context) -> Self {
        let bar = if context.json { ProgressBar::hidden() } else { ProgressBar::new(0) };
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  {eta} left  {msg}");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self(bar)
    }

    pub fn draw(&self, progress: &Progress) {
        let Some(bar) = Some(&self.0).filter(|bar| !bar.is_hidden()) else { return };
        let (done, total) = (progress.done as u64, progress.total as u64);
        let is_new = bar.length() != Some(total) || bar.position() > done;
        let cost = progress.cost_usd.map(|cost| format!(", ${cost:.2}")).unwrap_or_default();
        bar.set_length(total);
        bar.set_position(done);
        bar.set_message(format!(
            "{} passed, {} unknown{cost}",
            progress.passes,
            progress.infra + progress.ungraded
        ));
        if is_new {
            bar.reset_eta();
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
