//! `trialgate exp power`.

use trialgate::analysis::planning::{Assumed, PowerRequest, power_from_pilot, power_from_rates};
use trialgate::datasets::Source;
use trialgate::records::Amount;
use trialgate::report::planning::PowerView;
use trialgate::{Error, Result};

use crate::analysis::{Certainty, Reading, share};
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A pilot: its baseline and candidate, or one file or run that holds both
    #[arg(num_args = 1..=2, conflicts_with_all = ["rate", "flip"])]
    pilot: Vec<String>,
    /// With no pilot, the baseline's pass rate
    #[arg(long, value_name = "SHARE", value_parser = share)]
    rate: Option<f64>,
    /// With no pilot, the share of cases that just one arm passes [default: as for unrelated arms]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    flip: Option<f64>,
    /// The difference to find, in the metric's unit; for a rate, as in 0.05 or 5%
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    effect: Option<Amount>,
    /// Give the smallest effect that this many cases find
    #[arg(long, value_name = "N")]
    cases: Option<u64>,
    /// How often the effect should be found
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.8")]
    power: f64,
    /// Trials of each case in each arm [default: as in the pilot]
    #[arg(short = 'k', long, value_name = "K")]
    trials: Option<u32>,
    /// The cost of one trial [default: as in the pilot]
    #[arg(long, value_name = "USD")]
    trial_cost: Option<f64>,
    /// The cost of writing one new case
    #[arg(long, value_name = "USD", default_value_t = 0.0)]
    case_cost: f64,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    certainty: Certainty,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let request = PowerRequest {
        effect: args.effect.map(|effect| effect.value),
        cases: args.cases,
        power: args.power,
        trials: args.trials,
        trial_cost_usd: args.trial_cost,
        case_cost_usd: args.case_cost,
    };
    let (store, query, analysis) =
        (&context.store, args.reading.query(), args.certainty.analysis());
    let power = if let Some(rate) = args.rate {
        power_from_rates(Assumed { rate, flip: args.flip }, &request, &analysis)?
    } else {
        let name = args.pilot.first().ok_or_else(|| {
            Error::usage("a plan needs a pilot or a pass rate")
                .help("name two runs, or pass `--rate 0.7 --flip 0.2 --effect 5%`")
        })?;
        let first = Source::find(name, store)?;
        let [a, b] = match args.pilot.get(1) {
            Some(b) => Source::read_pair([&first, &Source::find(b, store)?], store, &query)?,
            None => first.read(store, &query)?.try_into().map_err(|runs: Vec<_>| {
                let cause = format!("a pilot is two runs, and `{name}` holds {}", runs.len());
                Error::usage(cause)
                    .help("name the baseline and then the candidate, as in `FILE#A FILE#B`")
            })?,
        };
        power_from_pilot(&a, &b, &request, &analysis)?
    };
    if args.effect.is_some_and(|effect| effect.is_percentage) && !power.metric.is_rate {
        return Err(Error::usage("a percentage is an effect only for a rate")
            .help(format!("give the effect in the unit of `{}`", power.metric.name)));
    }
    context.show(&PowerView { power })
}
