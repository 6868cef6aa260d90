//! Finds the curves of highest marginal likelihood, by expectation-maximisation (EM).

use super::curves::{Curves, INTERCEPT_PRECISION, LOG_SLOPE_PRECISION};
use super::expectation::{Derivatives, Expectation, Integrator, Posterior};
use super::responses::Responses;
use super::{IrtModel, IrtOptions, Prior};
use crate::Error;

/// The fit stops once no parameter is likely to move further than this.
const TOLERANCE: f64 = 1e-4;
const MAX_CYCLES: usize = 300;
/// Without the prior, a slope beyond this is on its way to infinity.
const MAX_SLOPE: f64 = 50.0;

/// Some curves, and what the data say under them.
pub(super) struct Point {
    pub curves: Curves,
    pub expectation: Expectation,
}

pub(super) struct Solution {
    pub point: Point,
    pub converged: bool,
}

/// Takes two EM steps a cycle, then leaps along the path that they trace (SQUAREM: Varadhan and
/// Roland 2008). Short or thinly linked tables would otherwise take thousands of steps.
pub(super) fn maximise(responses: &Responses, options: IrtOptions) -> Result<Solution, Error> {
    let mut integrator = Integrator::new(responses, options.model);
    let mut visit = |curves: Curves| {
        require_finite_slopes(&curves, options)?;
        Ok::<_, Error>(Point { expectation: integrator.expect(&curves)?, curves })
    };
    let mut start = visit(Curves::first_guess(responses))?;
    let mut longest_leap = 2.0;
    for _ in 0..MAX_CYCLES {
        let middle = visit(start.improved(options))?;
        let end = middle.improved(options);
        let first = middle.curves.plus(-1.0, &start.curves);
        let second = end.plus(-1.0, &middle.curves);
        let bend = second.plus(-1.0, &first);
        // If steps shrink by a constant factor, this many of them are still to come.
        let steps_left = (first.norm() / bend.norm()).max(1.0);
        let largest = second.values().fold(0.0, |most, step| step.abs().max(most));
        if largest * steps_left.min(1e4) < TOLERANCE {
            return Ok(Solution { point: middle, converged: true });
        }
        let length = steps_left.min(longest_leap);
        let leap = start.curves.plus(2.0 * length, &first).plus(length * length, &bend);
        let allowed = options.prior == Prior::None || leap.slopes.iter().all(|&slope| slope > 0.0);
        // The slack allows for the error of integration.
        let floor = middle.objective(options.prior) - 1e-6 * responses.runs.len() as f64;
        let landed = allowed.then(|| visit(leap).ok()).flatten();
        (start, longest_leap) = match landed.filter(|point| point.objective(options.prior) >= floor)
        {
            Some(point) => (point, longest_leap.max(2.0 * length)),
            None => (visit(end)?, (length / 2.0).max(1.0)),
        };
    }
    Ok(Solution { point: start, converged: false })
}

fn require_finite_slopes(curves: &Curves, options: IrtOptions) -> Result<(), Error> {
    let limit = if options.prior == Prior::None { MAX_SLOPE } else { f64::MAX };
    if curves.steepest() < limit && curves.values().all(f64::is_finite) {
        return Ok(());
    }
    Err(Error::Insufficient(
        "a case splits the runs perfectly, so the plain fit grows without bound; use the prior"
            .into(),
    ))
}

impl Point {
    fn objective(&self, prior: Prior) -> f64 {
        let log_prior = if prior == Prior::Weak { self.curves.log_prior() } else { 0.0 };
        self.expectation.log_likelihood + log_prior
    }

    /// The derivatives of the expected log-likelihood plus the log prior.
    fn derivatives(&self, prior: Prior) -> Vec<Derivatives> {
        let mut cases = self.expectation.cases.clone();
        if prior == Prior::Weak {
            let Curves { slopes, intercepts } = &self.curves;
            let (intercept, log_slope) =
                (self.curves.typical_intercept(), self.curves.typical_log_slope());
            let shared_pull = log_slope / cases.len() as f64;
            for ((case, slope), own) in cases.iter_mut().zip(slopes).zip(intercepts) {
                case.intercept -= INTERCEPT_PRECISION * (own - intercept);
                case.slope -=
                    (LOG_SLOPE_PRECISION * (slope.ln() - log_slope) + shared_pull) / slope;
                case.information[0] += INTERCEPT_PRECISION;
                // The prior bends more sharply under its centre. Without this a step overshoots,
                // and a flat case swings to and fro for ever.
                case.information[2] +=
                    LOG_SLOPE_PRECISION * (log_slope - slope.ln()).max(0.0) / (slope * slope);
            }
        }
        cases
    }

    /// One EM step: a Newton step for each case, then a change of scale.
    fn improved(&self, options: IrtOptions) -> Curves {
        let IrtOptions { model, prior, .. } = options;
        let cases = self.derivatives(prior);
        let mut curves = self.curves.clone();
        let shared_step = (model == IrtModel::Rasch).then(|| {
            let (gradient, information) =
                cases.iter().map(profiled).fold((0.0, 0.0), |sum, (g, h)| (sum.0 + g, sum.1 + h));
            slope_step(curves.slopes[0], gradient, information, 1.0, prior)
        });
        for ((case, slope), intercept) in
            cases.iter().zip(&mut curves.slopes).zip(&mut curves.intercepts)
        {
            let step = if model == IrtModel::TwoParameter {
                let (gradient, information) = profiled(case);
                slope_step(*slope, gradient, information, LOG_SLOPE_PRECISION, prior)
            } else {
                shared_step.unwrap_or(0.0)
            };
            let [own, both, _] = case.information;
            *slope += step;
            *intercept += ((case.intercept - both * step) / own).clamp(-1.0, 1.0);
        }
        standardise(&mut curves, &self.expectation.posteriors, options);
        curves
    }
}

/// The gradient and information of a case's slope, if its intercept follows.
fn profiled(case: &Derivatives) -> (f64, f64) {
    let [intercept, both, slope] = case.information;
    (case.slope - both / intercept * case.intercept, slope - both * both / intercept)
}

/// A Newton step, kept short because a logistic likelihood is quadratic only nearby.
fn slope_step(slope: f64, gradient: f64, information: f64, precision: f64, prior: Prior) -> f64 {
    let (from_prior, limit) = match prior {
        Prior::Weak => (precision / (slope * slope), slope / 2.0),
        Prior::None => (0.0, slope.abs().max(1.0) / 2.0),
    };
    (gradient / (information + from_prior)).clamp(-limit, limit)
}

/// Moves the abilities' mean and deviation into the curves (parameter expansion: Liu, Rubin and
/// Wu 1998). With many cases the likelihood barely resists these two moves, so plain EM crawls.
fn standardise(curves: &mut Curves, posteriors: &[Posterior], options: IrtOptions) {
    let runs = posteriors.len() as f64;
    let (mut pull, mut stiffness) = (posteriors.iter().map(|run| run.mean).sum::<f64>(), runs);
    let mut log_slope = 0.0;
    if options.prior == Prior::Weak {
        let (slope, intercept) = (curves.slopes.mean().unwrap_or(1.0), curves.typical_intercept());
        for (own_slope, own_intercept) in curves.slopes.iter().zip(&curves.intercepts) {
            pull -= INTERCEPT_PRECISION * (own_slope - slope) * (own_intercept - intercept);
            stiffness += INTERCEPT_PRECISION * (own_slope - slope).powi(2);
        }
        log_slope = curves.typical_log_slope();
    }
    let shift = pull / stiffness;
    curves.intercepts.scaled_add(shift, &curves.slopes);
    if options.model != IrtModel::RaschUnitVariance {
        let squares: f64 = posteriors.iter().map(|p| (p.mean - shift).powi(2) + p.variance).sum();
        let log_scale = (squares - runs - log_slope) / (squares + runs + 1.0);
        curves.slopes *= log_scale.clamp(-1.0, 1.0).exp();
    }
}
