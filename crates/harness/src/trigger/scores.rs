//! Precision and recall, from a stored run.

use std::collections::HashMap;

use serde::Serialize;
use trialgate_datasets::{Experiment, Store};
use trialgate_records::Result;
use trialgate_redact::environment_redactor;
use trialgate_stats::{Estimate, Interval, Level, Method, Tally, pass_rate};

use super::plan::Sighting;
use super::{Prompt, Side, TriggerTest};
use crate::suite::reason;

/// The runs of one prompt in one arm.
#[derive(Clone, Debug, Serialize)]
pub struct PromptScore {
    /// Its id in the stored run.
    pub id: String,
    /// Its text.
    pub prompt: String,
    /// Whether it should load the skill.
    pub side: Side,
    /// Its weight.
    pub weight: f64,
    /// The runs that loaded the skill.
    pub loaded: u32,
    /// The runs that did not error.
    pub graded: u32,
    /// The runs that did.
    pub errored: u32,
    /// What one of them said.
    pub error: Option<String>,
    /// The sibling that it should load, if siblings were installed.
    pub expect_skill: Option<String>,
    /// The graded runs that loaded that sibling.
    pub expected_loaded: u32,
}

impl PromptScore {
    fn tally(&self) -> Tally {
        Tally { passes: self.loaded, trials: self.graded }
    }

    pub(super) fn is_wrong(&self) -> bool {
        if self.side == Side::Should { self.loaded < self.graded } else { self.loaded > 0 }
    }

    pub(super) fn is_misrouted(&self) -> bool {
        self.expect_skill.is_some() && self.expected_loaded < self.graded
    }
}

/// How well a skill loads. Each prompt counts by its weight, shared among its graded runs.
#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    /// Of the loads, the share that were wanted. It needs prompts on both sides, and a load.
    pub precision: Option<f64>,
    /// Of the `should` runs, the share that loaded it.
    pub recall: Option<Estimate>,
    /// The harmonic mean of those two. It needs prompts on both sides.
    pub f1: Option<f64>,
    /// The share of runs that did the right thing.
    pub accuracy: Option<f64>,
    /// Of the `should_not` runs, the share that loaded it.
    pub false_trigger_rate: Option<Estimate>,
    /// The runs that errored. They are in none of these figures.
    pub errored: u32,
    /// The `should` prompts with a run that did not load it.
    pub missed: Vec<String>,
    /// The `should_not` prompts with a run that did.
    pub false_triggers: Vec<String>,
    /// Each prompt.
    pub prompts: Vec<PromptScore>,
}

impl TriggerTest {
    /// The scores of one arm of its run.
    ///
    /// # Errors
    ///
    /// If the run cannot be read.
    pub fn scores(&self, arm: &Experiment, store: &Store) -> Result<Scores> {
        let redactor = environment_redactor();
        let unrun = |(side, prompt): (Side, &Prompt)| PromptScore {
            id: prompt.id(),
            prompt: redactor.redact(&prompt.prompt).into(),
            side,
            weight: prompt.weight,
            loaded: 0,
            graded: 0,
            errored: 0,
            error: None,
            expect_skill: prompt.expect_skill.clone().filter(|_| !self.siblings.is_empty()),
            expected_loaded: 0,
        };
        let mut prompts: Vec<_> = self.prompts.all().map(unrun).collect();
        let mut by_id: HashMap<_, _> = prompts.iter_mut().map(|it| (it.id.clone(), it)).collect();
        store.each_trial(arm, &mut |graded| {
            let Some(score) = by_id.get_mut(&graded.trial.case_id) else { return Ok(()) };
            let output = graded.trial.output.as_deref().unwrap_or_default();
            match serde_json::from_str(output) {
                Ok(Sighting { loaded, other_skills, error: None, .. }) => {
                    let name = score.expect_skill.as_deref().unwrap_or_default();
                    let expected = self.siblings.iter().find(|sibling| sibling.is_called(name));
                    let was_loaded =
                        |it: &super::Skill| other_skills.iter().any(|own| it.is_called(own));
                    score.expected_loaded += u32::from(expected.is_some_and(was_loaded));
                    score.loaded += u32::from(loaded);
                    score.graded += 1;
                }
                _ => {
                    score.errored += 1;
                    score.error.get_or_insert_with(|| reason(&graded));
                }
            }
            Ok(())
        })?;
        Ok(Scores::of(prompts))
    }
}

impl Scores {
    fn of(prompts: Vec<PromptScore>) -> Self {
        let side = |side: Side| -> Vec<_> {
            prompts.iter().filter(|it| it.side == side && it.graded > 0).collect()
        };
        let (should, should_not) = (side(Side::Should), side(Side::ShouldNot));
        let weight = |side: &[&PromptScore]| side.iter().map(|it| it.weight).sum::<f64>();
        let loads = |side: &[&PromptScore]| {
            side.iter().fold(0.0, |sum, it| sum + it.weight * it.tally().share())
        };
        let (wanted, unwanted) = (weight(&should), weight(&should_not));
        let (hits, false_loads) = (loads(&should), loads(&should_not));
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let has_both = wanted > 0.0 && unwanted > 0.0;
        let wrong = |side: &[&PromptScore]| {
            side.iter().filter(|it| it.is_wrong()).map(|it| it.prompt.clone()).collect()
        };
        let rate = |side: &[&PromptScore]| {
            weighted_rate(&side.iter().map(|it| (it.tally(), it.weight == 1.0)).collect::<Vec<_>>())
        };
        Self {
            precision: share(hits, hits + false_loads).filter(|_| has_both),
            recall: rate(&should),
            f1: share(2.0 * hits, hits + false_loads + wanted).filter(|_| has_both),
            accuracy: share(hits + unwanted - false_loads, wanted + unwanted),
            false_trigger_rate: rate(&should_not),
            errored: prompts.iter().map(|prompt| prompt.errored).sum(),
            missed: wrong(&should),
            false_triggers: wrong(&should_not),
            prompts,
        }
    }

    /// Whether every prompt has a graded run.
    pub fn is_whole(&self) -> bool {
        self.prompts.iter().all(|prompt| prompt.graded > 0)
    }
}

/// The rate over prompts, of which some weigh twice as much as others. Each weight's prompts have a
/// rate of their own, and its bounds are averaged as its value is. That errs on the wide side:
/// pooling the two, or adding their margins in quadrature, covers too seldom with so few prompts.
fn weighted_rate(prompts: &[(Tally, bool)]) -> Option<Estimate> {
    let group = |(is_double, each): (bool, f64)| {
        let tallies: Vec<_> =
            prompts.iter().filter(|it| it.1 == is_double).map(|it| it.0).collect();
        Some((each * tallies.len() as f64, pass_rate(&tallies, None, Level::P95).ok()?))
    };
    let mut groups: Vec<_> = [(true, 2.0), (false, 1.0)].into_iter().filter_map(group).collect();
    let [(a_weight, a), (b_weight, b)] = &groups[..] else {
        return groups.pop().map(|(_, rate)| rate);
    };
    let mean = |a: f64, b: f64| (a * a_weight + b * b_weight) / (a_weight + b_weight);
    let bounds = |(a, b): (Interval, Interval)| Interval {
        low: mean(a.low, b.low),
        high: mean(a.high, b.high),
    };
    Some(Estimate {
        value: mean(a.value, b.value),
        interval: a.interval.zip(b.interval).map(bounds),
        units: prompts.len(),
        method: Method { name: "wilson-by-weight", resampling: None },
        ..a.clone()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Exact, over every outcome of prompts that each always or never load the skill.
    #[test]
    fn the_interval_of_a_weighted_rate_holds_its_level() {
        for (size, doubles) in [(4, 1), (8, 4), (8, 7), (10, 2)] {
            for truth in [0.05_f64, 0.2, 0.5, 0.7, 0.9, 0.97] {
                let chance_if_covered = |loads: u32| {
                    let prompt = |at: u32| {
                        (Tally { passes: 3 * (loads >> at & 1), trials: 3 }, at < doubles)
                    };
                    let rate = weighted_rate(&(0..size).map(prompt).collect::<Vec<_>>()).unwrap();
                    let ones = loads.count_ones() as i32;
                    let chance = truth.powi(ones) * (1.0 - truth).powi(size as i32 - ones);
                    if rate.interval.unwrap().contains(truth) { chance } else { 0.0 }
                };
                let coverage: f64 = (0..1 << size).map(chance_if_covered).sum();
                assert!(
                    coverage >= 0.94,
                    "{size} prompts, {doubles} double, at {truth}: {coverage}"
                );
            }
        }
    }
}
