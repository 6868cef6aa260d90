//! Turns a comparison into a decision. The verdict says what the data shows; the policy says what
//! to do.

mod judged;

use std::str::FromStr;

use serde::Serialize;
use trialgate_datasets::column;
use trialgate_records::{Amount, Error, Result, counted, named_enum};
use trialgate_stats::Estimate;

use super::guards::{self, Guard, GuardState};
use super::paired::{Paired, Verdict};
use super::pairing::{Pairing, Reading};
use super::totals::Total;
use super::{Analysis, Comparison, caveats, objections};

named_enum! {
    /// What a change must show to ship.
    pub enum Policy {
        /// It is better.
        Better = "better",
        /// It is worse by less than the margin, if at all.
        NoWorse = "no-worse",
        /// It is not shown to be worse, by a design that could have shown it.
        NoRegression = "no-regression",
    }
}

named_enum! {
    /// What to do with a change, from best to worst.
    pub enum Decision {
        /// Adopt it.
        Ship = "ship",
        /// There is not enough evidence.
        Hold = "hold",
        /// The evidence is against it.
        Reject = "reject",
    }
}

/// A policy with its settings.
#[derive(Clone, Debug)]
pub struct Gate {
    /// What the change must show.
    pub policy: Policy,
    /// The loss that is tolerated. [`Policy::NoWorse`] requires one.
    pub margin: Option<Margin>,
    /// Judge on the shared cases alone, though B lacks some or some have changed.
    pub shared_only: bool,
    /// A's task errors were real, and not an outage.
    pub count_errors: bool,
}

/// A tolerated loss: a number in the metric's unit, or for a rate a percentage such as `2%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Margin(Amount);

impl Margin {
    /// A margin in the metric's unit.
    pub fn new(value: f64) -> Self {
        Self(Amount { value, is_percentage: false })
    }

    /// Its size in the metric's unit.
    pub fn value(self) -> f64 {
        self.0.value
    }
}

impl FromStr for Margin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = text.parse().ok().filter(|amount: &Amount| amount.value >= 0.0);
        Ok(Self(amount.ok_or("write a number that is not negative, such as 0.02 or 2%")?))
    }
}

/// A gate's decision, with every reason for it.
#[derive(Clone, Debug, Serialize)]
pub struct GateResult {
    /// The policy that was applied.
    pub policy: Policy,
    /// What to do.
    pub decision: Decision,
    /// Why.
    pub reasons: Vec<String>,
    /// The tolerated loss.
    pub margin: Option<f64>,
    /// Under [`Policy::NoRegression`], the smallest drop that would be caught 80% of the time.
    pub smallest_drop: Option<f64>,
    /// Whether it holds because trials were lost or never ran, so that finishing them may settle it.
    pub incomplete: bool,
}

impl Gate {
    /// A gate with this policy and no margin.
    pub fn new(policy: Policy) -> Self {
        Self { policy, margin: None, shared_only: false, count_errors: false }
    }

    /// Checks that the margin fits the policy and the metric.
    ///
    /// # Errors
    ///
    /// If it is missing, has no use, or is not in the metric's unit.
    pub fn check(&self, is_rate: bool) -> Result<()> {
        match (self.policy, self.margin) {
            (Policy::NoWorse, None) => Err(Error::usage("`--gate=no-worse` needs a margin")
                .help("say how much worse is acceptable, as in `--margin 2%`")),
            (Policy::Better, Some(_)) => Err(Error::usage("`--gate=better` takes no margin")
                .help("use `--gate=no-worse` or `--gate=no-regression`, or drop `--margin`")),
            (_, Some(Margin(Amount { value, .. }))) if is_rate && value >= 1.0 => {
                Err(Error::usage(format!(
                    "a margin of {value} would let a rate fall by {} points",
                    value * 100.0
                ))
                .help("write two points as `0.02` or `2%`"))
            }
            (_, Some(Margin(Amount { is_percentage: true, .. }))) if !is_rate => {
                Err(Error::usage("a percentage is a margin only for a rate")
                    .help("give the margin in the metric's own unit"))
            }
            _ => Ok(()),
        }
    }
}

pub(super) struct Judge<'a> {
    pub gate: &'a Gate,
    pub analysis: &'a Analysis,
    pub pairing: &'a Pairing<'a>,
    pub comparison: &'a Comparison,
}

impl GateResult {
    /// The reasons to ship give way to any reason not to.
    fn object(&mut self, decision: Decision, reason: String) {
        if self.decision == Decision::Ship {
            self.reasons.clear();
        }
        self.decision = self.decision.max(decision);
        self.reasons.push(reason);
    }

    fn hold_as_incomplete(&mut self, reason: String) {
        self.object(Decision::Hold, reason);
        self.incomplete = self.decision == Decision::Hold;
    }
}

impl Judge<'_> {
    pub fn decide(&self, observed: Paired) -> Result<GateResult> {
        let Self { gate, pairing, comparison, .. } = *self;
        let sides = pairing.runs.map(|run| &run.experiment);
        self.check_unit()?;
        let mut result = self.apply(observed, &comparison.delta, &comparison.guards)?;
        let would_ship = result.decision == Decision::Ship;
        if let Some(blocker) = caveats::blocker(pairing.runs) {
            (result.decision, result.reasons) = (Decision::Hold, vec![blocker.message]);
        }
        caveats::unfinished(sides).for_each(|reason| result.hold_as_incomplete(reason));
        let summaries = [&comparison.a.summary, &comparison.b.summary];
        // Later attempts may pass where no first one does.
        let is_seq = comparison.metric.columns[0] == column::SEQ_SOLVED
            && comparison.mean_a + comparison.mean_b > 0.0;
        let counts_passes = !is_seq && pairing.verdicts(&comparison.metric).is_some();
        if counts_passes && summaries.iter().all(|side| side.rate.is_some() && side.passes == 0) {
            result.hold_as_incomplete(
                "neither arm passed anything: check the task and the graders".into(),
            );
        }
        if !would_ship {
            return Ok(result);
        }

        let lacked =
            if gate.shared_only || sides[1].is_subset() { 0 } else { comparison.only_in_a };
        let lost = comparison
            .unknown
            .iter()
            .map(|lost| lost.infra + lost.ungraded)
            .sum::<usize>()
            .max(summaries[0].unknown + summaries[1].unknown);
        let absent: usize = if gate.shared_only { 0 } else { pairing.absent_trials().iter().sum() };
        let lost = lost + absent;
        if lost + lacked > 0 && !self.ships(Reading::WorstForB { absent: !gate.shared_only })? {
            let trials = (lost > 0).then(|| counted(lost, "unknown trial"));
            let cases =
                (lacked > 0).then(|| format!("{} that B lacks", comparison.unit().counted(lacked)));
            let doubt = trials.into_iter().chain(cases).collect::<Vec<_>>().join(" and ");
            let way_out = if lacked + absent > 0 {
                "run them, or pass `--shared-only`"
            } else {
                "run them again"
            };
            result.hold_as_incomplete(format!(
                "it would not ship if the {doubt} went against B: {way_out}"
            ));
        }
        let errors = summaries[0].task_errors;
        if errors > 0
            && !gate.count_errors
            && (!caveats::are_interleaved(sides) || sides[0].design.replay_of.is_some())
            && !self.ships(Reading::WithoutErrorsOfA)?
        {
            result.object(
                Decision::Hold,
                format!(
                    "it would not ship without A's {}, which an outage may have caused: \
                 interleave the arms, or pass `--count-errors` if they were real",
                    counted(errors, "task error")
                ),
            );
        }
        let objections = objections::find(gate, comparison, pairing, self.analysis.settings.level);
        objections.into_iter().for_each(|reason| result.object(Decision::Hold, reason));
        self.consult_judges(&mut result);
        Ok(result)
    }

    fn ships(&self, reading: Reading) -> Result<bool> {
        let metric = &self.comparison.metric;
        let paired = self.pairing.sample(metric, reading);
        if paired.is_empty() {
            return Ok(false);
        }
        let delta = self.pairing.delta(&paired, self.analysis.settings)?;
        let guards = guards::check(self.pairing, metric, reading, self.analysis)?;
        Ok(self.apply(paired, &delta, &guards)?.decision == Decision::Ship)
    }

    /// The policy and the guards, on one reading of the data.
    fn apply(&self, paired: Paired, delta: &Estimate, guards: &[Guard]) -> Result<GateResult> {
        let (policy, margin) = (self.gate.policy, self.gate.margin.map(Margin::value));
        let (delta, mut smallest_drop) = (&self.deciding(delta), None);
        let is_corrected = self.comparison.correction().is_some();
        let (decision, reason) = match (policy, self.verdict(delta)) {
            (Policy::Better, Verdict::Better) => (Decision::Ship, "B is better".into()),
            (Policy::Better, Verdict::Inconclusive) => {
                (Decision::Hold, "B is not shown to be better".into())
            }
            (Policy::Better | Policy::NoRegression, Verdict::Worse) => {
                (Decision::Reject, "B is worse".into())
            }
            (Policy::NoWorse, _) => self.no_worse(delta, margin.unwrap_or_default()),
            (Policy::NoRegression, _) if is_corrected => {
                smallest_drop = self.comparison.power.smallest_effect;
                self.would_catch(smallest_drop, margin, "labels")
            }
            (Policy::NoRegression, _) => {
                self.no_regression(paired, delta, margin, &mut smallest_drop)?
            }
        };
        let reason =
            if is_corrected { format!("corrected by the labels, {reason}") } else { reason };
        let mut result = GateResult {
            policy,
            decision,
            reasons: vec![reason],
            margin,
            smallest_drop,
            incomplete: false,
        };
        let wording = &self.comparison.b.experiment.design.wording;
        for (guard, complaint) in
            guards.iter().filter_map(|guard| Some((guard, guard.complaint(wording)?)))
        {
            result.object(
                if guard.state == GuardState::Broken { Decision::Reject } else { Decision::Hold },
                complaint,
            );
        }
        Ok(result)
    }

    /// Another reading of the data bears the same adjustment for multiple arms as the first.
    fn verdict(&self, delta: &Estimate) -> Verdict {
        let Comparison { metric, p_holm, delta: observed, .. } = self.comparison;
        let factor =
            p_holm.zip(observed.p_value).map_or(1.0, |(adjusted, raw)| (adjusted / raw).max(1.0));
        metric.verdict(delta, delta.p_value.map(|p| p * factor), self.analysis.settings.level)
    }

    fn no_worse(&self, delta: &Estimate, margin: f64) -> (Decision, String) {
        let metric = &self.comparison.metric;
        let [allowed, by] = [margin, metric.improvement(delta).map_or(0.0, |(low, _)| -low)]
            .map(|loss| metric.show_difference(loss));
        // No interval can speak for a kind of cluster that is not among so few.
        let few = self.comparison.clusters.filter(|&clusters| clusters < 100);
        let scope = few
            .map(|clusters| {
                format!(", unless it breaks a kind of cluster that is not among these {clusters}")
            })
            .unwrap_or_default();
        match metric.improvement(delta) {
            Some((low, _)) if low > -margin => {
                (Decision::Ship, format!("B is not worse by {allowed} or more{scope}"))
            }
            Some((_, high)) if high < -margin => {
                (Decision::Reject, format!("B is worse by more than {allowed}"))
            }
            Some(_) => (
                Decision::Hold,
                format!("B may be worse by as much as {by}, and the margin is {allowed}"),
            ),
            None => (Decision::Hold, "there is no interval to set against the margin".into()),
        }
    }

    fn no_regression(
        &self,
        mut paired: Paired,
        delta: &Estimate,
        margin: Option<f64>,
        smallest_drop: &mut Option<f64>,
    ) -> Result<(Decision, String)> {
        let (metric, settings) = (&self.comparison.metric, self.analysis.settings);
        let units = format!("{}s", self.comparison.unit());
        *smallest_drop = paired.sensitivity(settings.level)?.smallest_effect;
        if paired.clusters.take().is_some() {
            if self.verdict(&self.pairing.delta(&paired, settings)?) == Verdict::Worse {
                return Ok((
                    Decision::Reject,
                    format!(
                        "B is worse on these {units}, though their clusters are too few to say so of others"
                    ),
                ));
            }
            let unclustered = paired.sensitivity(settings.level)?.smallest_effect;
            *smallest_drop = smallest_drop.iter().copied().chain(unclustered).reduce(f64::min);
        }
        let early = self.pairing.looks.as_ref().filter(|looks| looks.is_early());
        if let Some(looks) = early {
            paired = looks.extrapolated(&paired);
            *smallest_drop = paired.sensitivity(settings.level)?.smallest_effect;
        }
        let is_ruled_out = |drop: f64| {
            early.is_none() || metric.improvement(delta).is_some_and(|(low, _)| low > -drop)
        };
        if metric.is_rate {
            // Where A passes few cases, not even losing them all would show.
            let (worst, _) = self.pairing.extremes(metric);
            paired.sides[1]
                .iter_mut()
                .for_each(|total| *total = Total::default().filled(total.count, worst));
            if self.verdict(&paired.delta(settings)?) != Verdict::Worse {
                *smallest_drop = None;
            }
        }
        Ok(match (self.would_catch(*smallest_drop, margin, &units), *smallest_drop) {
            ((Decision::Ship, _), Some(drop)) if !is_ruled_out(drop) => (
                Decision::Hold,
                format!(
                    "the run stopped before it could rule out a drop of {}",
                    metric.show_difference(drop)
                ),
            ),
            (decision, _) => decision,
        })
    }

    /// Whether finding no drop means anything. `units` is what more precision would take.
    fn would_catch(
        &self,
        drop: Option<f64>,
        margin: Option<f64>,
        units: &str,
    ) -> (Decision, String) {
        let show = |size| self.comparison.metric.show_difference(size);
        match (drop, margin) {
            (None, _) => {
                (Decision::Hold, format!("these {units} are too few to show any drop: add more"))
            }
            (Some(drop), Some(margin)) if drop > margin => (
                Decision::Hold,
                format!(
                    "the smallest drop that these {units} would catch is {}, and the margin is {}: add {units}",
                    show(drop),
                    show(margin)
                ),
            ),
            (Some(drop), _) => (
                Decision::Ship,
                format!("no drop was found; one of {} would be caught 80% of the time", show(drop)),
            ),
        }
    }
}
