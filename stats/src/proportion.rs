//! Intervals for a pass rate.

use crate::clusters::{Clusters, few_clusters};
use crate::numeric::distributions::{incomplete_beta, t_critical, z_critical};
use crate::numeric::search::least;
use crate::tallies::{self, Shares};
use crate::{Error, Estimate, Interval, Level, Tally, check};

/// Estimates a pass rate, with Wilson's score interval.
///
/// Cases must be independent. For repeated trials of a case, use [`pass_rate`]: pooling them makes
/// this interval too narrow.
///
/// Wilson (1927), JASA 22(158), 209-212.
///
/// # Errors
///
/// If `cases` is zero or less than `passes`.
///
/// # Example
///
/// Ten straight failures still leave room for a 27% pass rate:
///
/// ```
/// use trialgate_stats::{Level, wilson};
///
/// let rate = wilson(0, 10, Level::P95)?;
/// assert!((rate.interval.unwrap().high - 0.2775).abs() < 1e-4);
/// # Ok::<(), trialgate_stats::Error>(())
/// ```
pub fn wilson(passes: u64, cases: u64, level: Level) -> Result<Estimate, Error> {
    check::passes(passes, cases, "cases")?;
    let estimate = Estimate::bare("wilson", passes as f64 / cases as f64, cases as usize);
    Ok(score_interval(estimate, z_critical(level).powi(2) / cases as f64))
}

/// Estimates B − A for the pass rates of two independent groups of trials, each given as
/// `[passes, trials]`, with Newcombe's hybrid score interval and Fisher's exact p-value.
///
/// For runs on the same cases, use [`rate_difference`](crate::rate_difference()).
///
/// It is the `newcomb` method of statsmodels' `confint_proportions_2indep`.
///
/// # Errors
///
/// If a group has no trial, or more passes than trials.
pub fn newcombe(a: [u64; 2], b: [u64; 2], level: Level) -> Result<Estimate, Error> {
    let reach = |[passes, trials]: [u64; 2]| {
        let Estimate { value, interval, .. } = wilson(passes, trials, level)?;
        let Interval { low, high } = interval.unwrap_or(Interval { low: value, high: value });
        Ok::<_, Error>((value - low, high - value))
    };
    let ((a_below, a_above), (b_below, b_above)) = (reach(a)?, reach(b)?);
    let Estimate { value, p_value, units, .. } =
        crate::fisher([a, b].map(|[passes, trials]| [passes, trials - passes]));
    let estimate = Estimate { p_value, ..Estimate::bare("newcombe", value, units) };
    Ok(estimate.between(value - b_below.hypot(a_above), value + b_above.hypot(a_below)))
}

/// Adds the rates r for which (value − r)² ≤ `slack` · r(1 − r). Wilson's slack is z²/n.
pub(crate) fn score_interval(estimate: Estimate, slack: f64) -> Estimate {
    let rate = estimate.value;
    estimate.between(score_low(rate, slack), 1.0 - score_low(1.0 - rate, slack))
}

fn score_low(rate: f64, slack: f64) -> f64 {
    // Written as a quotient so that the bound of a rate of 0 is exactly 0.
    let root = (slack * (rate * (1.0 - rate) + slack / 4.0)).sqrt();
    rate * rate / (rate + slack / 2.0 + root)
}

/// Wilson's bounds on a rate that is worth these numbers of trials, below and above.
///
/// With a few passes, or a few failures, Wilson's bound is too tight. There it moves out to the
/// exact one-sided bound, as Brown, Cai and DasGupta (2001) advise, so no side misses more than α.
pub(crate) fn guarded_bounds(rate: f64, trials: [f64; 2], critical: f64, level: Level) -> Interval {
    let low = |rate: f64, trials: f64| {
        let (score, hits) = (score_low(rate, critical * critical / trials), rate * trials);
        let likely =
            |r: f64| incomplete_beta(hits, trials - hits + 1.0, r, 1.0 - r) >= level.alpha();
        if score > 0.0 && likely(score) { least(0.0, score, likely) } else { score }
    };
    Interval { low: low(rate, trials[0]), high: 1.0 - low(1.0 - rate, trials[1]) }
}

/// Estimates a pass rate, with Clopper and Pearson's exact interval.
///
/// It never covers less than its level, and so is wider than [`wilson`]. Cases must be independent.
///
/// Clopper and Pearson (1934), Biometrika 26(4), 404-413.
///
/// # Errors
///
/// If `cases` is zero or less than `passes`.
///
/// # Example
///
/// ```
/// use trialgate_stats::{Level, clopper_pearson};
///
/// let rate = clopper_pearson(0, 10, Level::P95)?;
/// assert!((rate.interval.unwrap().high - 0.3085).abs() < 1e-4);
/// # Ok::<(), trialgate_stats::Error>(())
/// ```
pub fn clopper_pearson(passes: u64, cases: u64, level: Level) -> Result<Estimate, Error> {
    check::passes(passes, cases, "cases")?;
    let (hits, misses, tail) = (passes as f64, (cases - passes) as f64, level.alpha() / 2.0);
    let rate = hits / cases as f64;
    let low = least(0.0, rate, |r| incomplete_beta(hits, misses + 1.0, r, 1.0 - r) >= tail);
    let high = least(rate, 1.0, |r| incomplete_beta(misses, hits + 1.0, 1.0 - r, r) <= tail);
    Ok(Estimate::bare("clopper-pearson", rate, cases as usize).between(low, high))
}

/// Estimates a pass rate from any number of trials a case: the mean of the cases' pass shares.
///
/// At one trial a case this is [`wilson`]. With repeats it is Wilson's interval with a t quantile,
/// on the number of independent trials that the data is worth, a little wider where few pass or few
/// fail. With `clusters` (any label, one for each case) that number comes from the CR2 variance,
/// and the interval is never narrower than without them. It assumes that cases, or clusters, are an
/// independent sample.
///
/// Korn and Graubard (1998), Survey Methodology 24(2), 193-201; Bell and McCaffrey (2002), Survey
/// Methodology 28(2), 169-181.
///
/// # Errors
///
/// If there are no cases, a case has no trials or more passes than trials, or `clusters` has
/// another length.
///
/// # Example
///
/// Five trials that always agree are worth no more than one:
///
/// ```
/// use trialgate_stats::{Level, Tally, pass_rate, wilson};
///
/// let cases = [5, 5, 5, 5, 5, 5, 0, 0].map(|passes| Tally { passes, trials: 5 });
/// let rate = pass_rate(&cases, None, Level::P95)?;
/// assert_eq!((rate.value, rate.units), (0.75, 8));
/// assert!(rate.interval.unwrap().low <= wilson(6, 8, Level::P95)?.interval.unwrap().low);
/// # Ok::<(), trialgate_stats::Error>(())
/// ```
pub fn pass_rate(
    cases: &[Tally],
    clusters: Option<&[u32]>,
    level: Level,
) -> Result<Estimate, Error> {
    let counts = tallies::distinct(cases)?;
    let Shares { moments, sides, .. } = Shares::of(&counts);
    let rate = moments.mean;
    let (name, plain) = if counts.iter().all(|(tally, _)| tally.trials == 1) {
        let slack = z_critical(level).powi(2) / moments.count;
        (
            "wilson",
            Interval { low: score_low(rate, slack), high: 1.0 - score_low(1.0 - rate, slack) },
        )
    } else {
        let (trials, t) =
            (sides.map(|side| moments.count / side), t_critical(level, moments.count - 1.0));
        ("wilson-effective-size", guarded_bounds(rate, trials, t, level))
    };
    let Some(clusters) = Clusters::of(clusters, cases.iter().map(|case| case.share()), &moments)?
    else {
        return Ok(Estimate::bare(name, rate, cases.len()).between(plain.low, plain.high));
    };

    let mut estimate = Estimate::bare("wilson-cr2", rate, clusters.count());
    estimate.caveats.extend(few_clusters(clusters.count()));
    if clusters.count() < 2 {
        return Ok(estimate);
    }
    // Clusters that each pass or fail whole are the most that a rate can vary.
    let most = t_critical(level, clusters.count() as f64 - 1.0).powi(2) * clusters.concentration();
    let spread = (rate * (1.0 - rate)).max(f64::MIN_POSITIVE);
    let seen = (t_critical(level, clusters.df()).powi(2) * clusters.variance() / spread).min(most);
    let slack = (seen + clusters.doubt() * (most - seen)).max(f64::MIN_POSITIVE);
    let (low, high) = (score_low(rate, slack), 1.0 - score_low(1.0 - rate, slack));
    Ok(estimate.between(low.min(plain.low), high.max(plain.high)))
}
