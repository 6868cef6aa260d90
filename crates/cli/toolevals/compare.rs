//! `trialgate toolevals compare`.

use trialgate::Result;
use trialgate::toolevals::views::ToolComparisonView;
use trialgate::toolevals::{ToolComparison, find_arms};

use crate::analysis::Comparing;
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// A run of `toolevals run`: its id, its target's name for the newest, or `latest`
    #[arg(value_name = "EXP")]
    run: String,
    /// The arm to compare with: VARIANT@DRIVER, either part if that is enough, or the id of an earlier run's arm [default: the first]
    #[arg(long, value_name = "ARM")]
    baseline: Option<String>,
    /// The arm to judge [default: the other, of two]
    #[arg(long, value_name = "ARM")]
    candidate: Option<String>,
    #[command(flatten)]
    comparing: Comparing,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (store, query, analysis) =
        (&context.store, args.comparing.query(), args.comparing.analysis()?);
    let arms = find_arms(&args.run, [args.baseline.as_deref(), args.candidate.as_deref()], store)?;
    let [a, b] = arms.map(|arm| store.results(&arm, &query));
    let (a, b) = (a?, b?);
    let comparison = ToolComparison::of([&a, &b], &query, &analysis, store)?;
    context.report_pair([&a, &b], &comparison.success, &query);
    let exit = comparison.success.gate.as_ref().map_or(Exit::Done, Exit::from);
    context.show(&ToolComparisonView { comparison }).and(Ok(exit))
}
