//! `trialgate stats`: one method of the library on any table.

mod counts;
mod filter;
mod input;
mod irt;
mod judges;
mod kappa;
mod load;
mod means;
mod strengths;

use clap::builder::RangedU64ValueParser;
use clap::{Subcommand, ValueEnum};
use trialgate::report::stats::{Detail, Estimated, Finding, Scale, StatsView};
use trialgate::stats::{self, Estimate, Fitted, Level, Resampling, Settings};
use trialgate::{Error, Result};

use crate::analysis::share;
use crate::context::{Context, Exit};

/// Advice for rows that repeat a case, where `COLUMN` stands for the column of case ids.
const CLUSTER_BY_CASE: &str = "pass `--cluster COLUMN`, or split them with `--by` or `--where`";
const NARROW: &str = "keep one row a case with `--by` or `--where`";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The level of intervals
    #[arg(long, global = true, display_order = 800, value_name = "SHARE", default_value = "0.95", value_parser = level)]
    level: Level,
    /// The seed of every random draw
    #[arg(long, global = true, display_order = 801, default_value_t = Resampling::default().seed)]
    seed: u64,
    /// How many random draws to make, where a method makes any
    #[arg(long, global = true, display_order = 802, value_name = "N", default_value_t = Resampling::default().resamples)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000_000))]
    resamples: usize,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Estimate a mean or a rate
    Mean(means::MeanArgs),
    /// Estimate B − A from two columns of the same rows
    Paired(means::PairedArgs),
    /// Test whether two independent groups differ
    Permutation(means::PermutationArgs),
    /// Test two pass rates on the same cases, from the cases that changed
    Mcnemar(counts::McnemarArgs),
    /// Test two pass rates on different cases, from the table [[A, B], [C, D]]
    Fisher(counts::FisherArgs),
    /// Adjust p-values for their number
    Adjust(counts::AdjustArgs),
    /// Estimate how well a score predicts a label
    Auroc(judges::AurocArgs),
    /// Estimate how far two raters agree beyond chance (Cohen's κ)
    Kappa(kappa::KappaArgs),
    /// Estimate what humans would say of every row, from a judge and a few labels (PPI++)
    Ppi(judges::PpiArgs),
    /// Estimate each run's ability and each case's difficulty
    Irt(irt::IrtArgs),
    /// Estimate strengths from pairwise preferences
    BradleyTerry(strengths::StrengthsArgs),
}

pub fn run(Args { command, level, seed, resamples }: Args, context: &Context) -> Result<Exit> {
    let settings = Settings { level, resampling: Resampling { resamples, seed } };
    let (title, findings) = match &command {
        Command::Mean(args) => means::mean(args, settings),
        Command::Paired(args) => means::paired(args, settings),
        Command::Permutation(args) => means::permutation(args, settings),
        Command::Mcnemar(args) => counts::mcnemar(args, settings),
        Command::Fisher(args) => counts::fisher(args),
        Command::Adjust(args) => counts::adjust(args, settings),
        Command::Auroc(args) => judges::auroc(args, settings),
        Command::Kappa(args) => kappa::kappa(args, settings),
        Command::Ppi(args) => judges::ppi(args, settings),
        Command::Irt(args) => irt::irt(args, &context.store, settings),
        Command::BradleyTerry(args) => strengths::strengths(args, settings),
    }?;
    let shows_all = matches!(&command, Command::Irt(args) if args.all);
    context.show(&StatsView { title, findings, level, shows_all })
}

fn level(text: &str) -> Result<Level, &'static str> {
    // A level such as 0.05 is an α by mistake.
    let level =
        share(text).ok().filter(|&level| level >= 0.5).and_then(|level| Level::new(level).ok());
    level.ok_or("write a level of at least 0.5 and below 1, such as 0.95 or 95%")
}

fn estimated(estimate: Estimate, scale: Scale, unit: &'static str, detail: Detail) -> Finding {
    Finding::Estimated(Box::new(Estimated { estimate, detail, unknown: 0, scale, unit }))
}

fn refused(cause: stats::Error) -> Error {
    let help = match cause {
        stats::Error::Insufficient(_) => {
            "add rows, or check the columns and any `--where` or `--by`"
        }
        stats::Error::Invalid(_) => "check the values in the named columns",
    };
    Error::input(cause).help(help)
}

/// Refuses `--cluster` with a method that would have to ignore it.
fn without_clusters(cluster: Option<&str>, method: &impl ValueEnum) -> Result<()> {
    let Some(method) = cluster.and(method.to_possible_value()) else { return Ok(()) };
    Err(Error::usage(format!("`--method {}` needs independent rows", method.get_name()))
        .help("drop `--method`, as the default allows for `--cluster`"))
}

fn is_binary(values: &[f64]) -> bool {
    values.iter().all(|&value| value == 0.0 || value == 1.0)
}

fn average(values: &[f64]) -> f64 {
    stats::ndarray::aview1(values).sum() / values.len() as f64
}

fn bounds(fitted: &Fitted) -> Option<[f64; 2]> {
    fitted.estimate.interval.map(|interval| [interval.low, interval.high])
}
