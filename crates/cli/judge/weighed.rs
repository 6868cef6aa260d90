//! The flags that bring labels and pairwise judges to a comparison.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use indicatif::ProgressBar;
use trialgate::Result;
use trialgate::analysis::{Analysis, Comparison};
use trialgate::judging::{Judged, Weighing};

use crate::context::Context;
use crate::exp::execute::dollars;

#[derive(clap::Args)]
#[command(next_help_heading = "Judges and labels")]
pub struct Weighed {
    /// Human labels on a random sample of A's outputs, to correct a judge [default: those of `judge label`]
    #[arg(long, value_name = "FILE")]
    labels_a: Option<PathBuf>,
    /// The same for B
    #[arg(long, value_name = "FILE")]
    labels_b: Option<PathBuf>,
    /// Which of the labels to use [default: each judge's own criterion]
    #[arg(long, value_name = "NAME")]
    criterion: Option<String>,
    /// The fewest labelled cases that a correction takes [default: 20]
    #[arg(long, value_name = "N")]
    min_labels: Option<NonZeroUsize>,
    /// A judge that sees both outputs of each case, in both orders (repeatable)
    #[arg(long, value_name = "SPEC")]
    pairwise: Vec<String>,
    /// Ask the pairwise judges no more once they have cost this much
    #[arg(long, value_name = "USD", value_parser = dollars, requires = "pairwise")]
    max_cost: Option<f64>,
    /// Calibrate the pairwise judges on this table of `case_id` and `winner` (a, b or tie)
    #[arg(long, value_name = "FILE", requires = "pairwise")]
    labels: Option<PathBuf>,
}

impl Weighed {
    pub fn compare(
        self,
        runs: [&Judged<'_>; 2],
        analysis: &Analysis,
        context: &Context,
    ) -> Result<Comparison> {
        let weighing = Weighing {
            labels: [self.labels_a, self.labels_b],
            criterion: self.criterion,
            min_labels: self.min_labels.map(NonZeroUsize::get),
            pairwise: self.pairwise,
            max_cost_usd: self.max_cost,
            winners: self.labels,
        };
        let is_quiet = context.json || weighing.pairwise.is_empty();
        let bar = if is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        let comparison = weighing.compare(runs, analysis, &context.store, &|done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        });
        bar.finish_and_clear();
        comparison
    }
}
