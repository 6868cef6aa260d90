//! `trialgate exp rank`.

use trialgate::Result;
use trialgate::analysis::Analysis;
use trialgate::analysis::planning::rank;
use trialgate::report::planning::RankView;

use super::read_all;
use crate::analysis::{Certainty, Reading};
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Experiments' ids or names, FILE or FILE#RUN. A file or run with several gives them all
    #[arg(required = true)]
    results: Vec<String>,
    /// Show this many runs, and any on the cost frontier
    #[arg(
        short = 'n',
        long = "limit",
        visible_alias = "top",
        value_name = "N",
        default_value_t = 20
    )]
    top: usize,
    /// Show every run, as `--json` always does
    #[arg(long, conflicts_with = "top")]
    all: bool,
    /// A smaller value is better (implied for cost, latency and tokens)
    #[arg(long)]
    lower_is_better: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    certainty: Certainty,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let runs = read_all(&args.results, &context.store, &args.reading.query())?;
    let analysis = Analysis {
        lower_is_better: args.lower_is_better,
        calibrations: context.store.calibrations()?,
        ..args.certainty.analysis()
    };
    let top = if args.all { usize::MAX } else { args.top };
    context.show(&RankView { ranking: rank(&runs, &analysis)?, top })
}
