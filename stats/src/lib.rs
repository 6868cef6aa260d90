//! Calibrated, fast statistics for paired experiments.
//!
//! The usual 95% intervals can cover less than half the time on small, repeated or clustered
//! evaluations. The defaults here were chosen by simulating such data, and the textbook forms are
//! kept for matching other software.
//!
//! # Example
//!
//! Two agents each try eight cases five times. The unit of evidence is the case, not the trial, so
//! a gain of 20 points is not yet clear:
//!
//! ```
//! use trialgate_stats::{Settings, Tally, rate_difference};
//!
//! let arm = |passes: [u32; 8]| passes.map(|passes| Tally { passes, trials: 5 });
//! let (a, b) = (arm([5, 0, 2, 0, 5, 3, 0, 1]), arm([5, 5, 3, 0, 5, 2, 3, 1]));
//! let delta = rate_difference(&a, &b, None, Settings::default())?;
//! assert!((delta.value - 0.2).abs() < 1e-12);
//! assert!(delta.interval.unwrap().contains(0.0));
//! assert_eq!(delta.units, 8);
//! # Ok::<(), trialgate_stats::Error>(())
//! ```
//!
//! # Which function
//!
//! | Question | Default | Others |
//! |---|---|---|
//! | What is the pass rate? | [`pass_rate`], [`pass_k()`] | [`wilson`], [`clopper_pearson`] |
//! | Does B pass more than A? | [`rate_difference()`] | [`tango`], [`mcnemar`], [`fisher`] |
//! | What is the mean score or cost? | [`mean`] | [`bootstrap_mean`], [`cluster_robust_mean`] |
//! | Does B score more than A? | [`mean_difference`] | [`paired_t`], [`sign_flip()`], [`permutation_test`] |
//! | Did B break what A solves? | [`breakage()`] | |
//! | What would humans say of a judge's cases? | [`ppi_mean`], [`ppi_difference`] | [`ppi_mean_classical`] |
//! | What could this comparison have found? | [`rate_sensitivity`], [`mean_sensitivity`] | |
//! | How many cases do I need? | [`mcnemar_cases`], [`paired_t_cases`] | |
//! | May the run stop early? | [`Bounds`] | |
//! | Which of many tests stand? | [`holm`] | [`benjamini_hochberg`] |
//! | Which configs could be the best? | [`compare_with_best`] | |
//! | Does a signal predict failure? | [`auroc`], [`auroc_within`] | [`auroc_clustered`] |
//! | Do two raters agree? | [`cohen_kappa`] | |
//! | How able is each run, how hard each case? | [`irt`] | [`bradley_terry`] |
//!
//! # Conventions
//!
//! - A difference is B − A, and a p-value is two-sided unless its function says otherwise.
//! - Results are [`Estimate`]s. None holds a NaN or an interval of no width: where the data cannot
//!   support an interval there is none, and a [`Caveat`] says why. Unusable input is an [`Error`].
//! - One seed gives one answer, on any number of threads and for any order of the cases.

mod adjust;
mod blocks;
mod bootstrap;
mod breakage;
mod check;
mod classical;
mod clusters;
mod error;
mod estimate;
mod exact_tests;
mod means;
mod models;
mod numeric;
mod pass_k;
mod permutation;
mod power;
mod ppi;
mod proportion;
mod rate_difference;
mod sensitivity;
mod sequential;
mod sign_flip;
mod tallies;

pub use adjust::{benjamini_hochberg, holm};
pub use bootstrap::{Bootstrap, bootstrap_mean};
pub use breakage::breakage;
pub use classical::{cluster_robust_mean, paired_t};
pub use error::Error;
pub use estimate::{Caveat, Estimate, Interval, Level, Method, Resampling, Settings, Tally};
pub use exact_tests::{fisher, mcnemar, mcnemar_mid_p};
pub use means::{mean, mean_difference};
pub use models::*;
pub use pass_k::{PassK, pass_k};
pub use permutation::{Centre, permutation_test};
pub use power::{Flips, mcnemar_cases, mcnemar_power, paired_t_cases, paired_t_power};
pub use ppi::{Judged, Ppi, ppi_difference, ppi_difference_unpaired, ppi_mean, ppi_mean_classical};
pub use proportion::{clopper_pearson, newcombe, pass_rate, wilson};
pub use rate_difference::{rate_difference, tango};
pub use sensitivity::{Sensitivity, mean_sensitivity, rate_sensitivity};
pub use sequential::{Bounds, Goal, Look, Stopping};
pub use sign_flip::sign_flip;
