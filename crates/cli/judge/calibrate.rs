//! `trialgate judge calibrate`.

use std::path::PathBuf;

use trialgate::Result;
use trialgate::analysis::Bar;
use trialgate::judging::{Calibrating, Drawing, Sample, Splits, calibrate};
use trialgate::report::judges::{CalibrationView, PassesView};

use super::Subject;
use crate::analysis::{Certainty, share};
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// A table of `case_id` and `value` (pass, fail or skip), which overrides stored labels
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The cases to measure on, or `all` [default: test; for a code grader, all]
    #[arg(long, value_name = "SPLITS")]
    split: Option<Splits>,
    /// The splits that the judge was tuned on, or `none` [default: its `tuned_on`]
    #[arg(long, value_name = "SPLITS")]
    tuned_on: Option<Splits>,
    /// The fewest labelled verdicts; for a code grader, labelled passes
    #[arg(long, visible_alias = "min-labels", value_name = "N", default_value_t = Bar::default().min_n)]
    min_n: u64,
    /// The least κ of a calibrated judge
    #[arg(long, value_name = "K", value_parser = share, default_value_t = Bar::default().threshold)]
    threshold: f64,
    /// Only list this many passes that have no label yet
    #[arg(long, value_name = "N", conflicts_with = "labels")]
    sample_passes: Option<usize>,
    #[command(flatten)]
    certainty: Certainty,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (query, settings) = (args.subject.query(), args.certainty.analysis().settings);
    let (arms, rater) = args.subject.read(&query, context)?;
    if let Some(cases) = args.sample_passes {
        let seed = settings.resampling.seed;
        let drawing = Drawing { cases, seed, splits: args.split, unlabelled_passes: true };
        let mut passes = Sample::draw(&arms, &rater, &drawing, &context.store)?.items;
        passes.truncate(cases);
        return context.show(&PassesView { passes });
    }
    let choices = Calibrating {
        labels: args.labels,
        splits: args.split,
        tuned_on: args.tuned_on,
        bar: Bar { min_n: args.min_n, threshold: args.threshold },
        level: settings.level,
    };
    let report = calibrate(&arms, &rater, &choices, &context.store)?;
    let exit = if report.succeeded() { Exit::Done } else { Exit::No };
    context.show(&CalibrationView::from(report)).and(Ok(exit))
}
