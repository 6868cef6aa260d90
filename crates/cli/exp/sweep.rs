//! `trialgate exp sweep`.

use std::path::Path;

use trialgate::records::Split;
use trialgate::report::{SweepForecastView, SweepView, holdout_reach};
use trialgate::run::{Halt, LlmOptions, Recipe};
use trialgate::steer::{Sweep, SweepOptions};
use trialgate::{Error, Reason, Result};

use super::execute::{attend, runtime};
use super::recipe::{AUTO, Planning};
use crate::analysis::{Comparing, share};
use crate::context::{Context, Exit};
use crate::retyping::{flag, split_off};

#[derive(clap::Args)]
pub struct Args {
    /// Tasks as for `exp run --task`, the start config first; or one spec with a matrix or arms
    #[arg(required = true, value_name = "[NAME=]SPEC")]
    configs: Vec<String>,
    /// The most trials for the race; the holdout runs on top [default: enough to use each case once]
    #[arg(long, value_name = "TRIALS", value_parser = trial_count)]
    budget: Option<usize>,
    /// The splits that confirm the winner [default: all but --split, which is train]
    #[arg(long, value_name = "SPLIT", value_delimiter = ',')]
    held_out: Vec<Split>,
    /// A dataset that the winner must not break; `prior` is every one with an adoption
    #[arg(long = "guard", value_name = "DATASET")]
    guards: Vec<String>,
    /// The share of what the start config solves that the winner may lose in a guard suite
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.1")]
    guard_tau: f64,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    comparing: Comparing,
}

/// `NAME=SPEC`, with the file's name, or else a number, for a missing name.
fn named(at: usize, config: &str) -> String {
    let is_word = |text: &str| !text.is_empty() && !text.contains(['{', ' ']);
    let stem =
        Path::new(config).file_stem().and_then(|stem| stem.to_str()).filter(|_| is_word(config));
    match config.split_once('=') {
        Some((name, _)) if is_word(name) => config.into(),
        _ => format!("{}={config}", stem.map_or(format!("config-{}", at + 1), Into::into)),
    }
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let Args { configs, budget, held_out, guards, guard_tau, planning, comparing } = args;
    let (store, recipe) = (&context.store, planning.recipe(comparing.certainty.seed)?);
    let recipe = match &configs[..] {
        [spec] => Recipe { spec: Some(spec.clone()), ..recipe },
        _ => Recipe {
            arms: configs.iter().enumerate().map(|(at, config)| named(at, config)).collect(),
            ..recipe
        },
    };
    let recipe = Recipe { llm: LlmOptions { no_control: true, ..recipe.llm }, ..recipe };
    let (plan, analysis) = (recipe.plan(store)?, comparing.analysis_of_run()?);
    plan.notes.iter().for_each(|note| context.note(&format!("note: {note}")));
    let mut sweep = Sweep::new(
        plan,
        comparing.query(),
        analysis,
        SweepOptions { budget, held_out, guards, guard_tau },
        store,
    )?;
    if planning.dry_run {
        return context.show(&SweepForecastView { dry_run: sweep.forecast()? });
    }
    match planning.resume.as_ref().map(Option::as_deref) {
        Some(Some(AUTO)) => sweep.resume(None, store).or_else(|error: Error| {
            if error.reason == Reason::NotFound { Ok(()) } else { Err(error) }
        })?,
        Some(id) => sweep.resume(id, store)?,
        None => {}
    }
    context.note(&format!("The {}.", holdout_reach(&sweep.forecast()?)));
    let sweep = runtime()?
        .block_on(attend(context, async |control, draw| sweep.run(store, control, draw).await))?;
    let exit = match &sweep {
        sweep if sweep.halt == Some(Halt::Interrupted) => Exit::Interrupted,
        sweep if sweep.unfinished => Exit::Unfinished,
        sweep if sweep.blocked_by.is_empty() => Exit::Done,
        _ => Exit::No,
    };
    let resume = sweep.unfinished.then(|| {
        // The cap is stored, so it is given again only to raise it.
        let [_, mut words] = split_off(&clap::Command::new("").arg(flag("max-cost")));
        words.extend(planning.resume.is_none().then(|| format!("--resume {}", sweep.id)));
        words.extend((sweep.halt == Some(Halt::Budget)).then(|| "--max-cost MORE_USD".into()));
        words.join(" ")
    });
    context.show(&SweepView { sweep, resume }).and(Ok(exit))
}

fn trial_count(text: &str) -> Result<usize, &'static str> {
    text.parse().map_err(|_| "this counts trials; for dollars, use `--max-cost`")
}
