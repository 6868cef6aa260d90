//! The course of a sweep: race, holdout, guards, decision.

use jiff::Timestamp;
use trialgate_datasets::{FORMAT, Query, Status, Store, Wording, write_manifest};
use trialgate_records::{Error, Reason, Result};

use super::adoptions::{self, Adoption};
use super::stages::{Stages, trouble};
use super::{Manifest, Standing, Sweep, SweepDecision, SweepResult};
use crate::analysis::planning::rank;
use crate::analysis::{Analysis, Decision, Guard, GuardState, compare};
use crate::run::{Control, Halt, Progress};

/// The cases that an outage spares are not a fair sample, so a round may lose only a few.
const LEAST_SHARE_GRADED: f64 = 0.9;

impl Sweep {
    /// Runs the stages that are not stored yet, and decides.
    ///
    /// # Errors
    ///
    /// If the store cannot be read or written.
    pub async fn run(
        self,
        store: &Store,
        control: &Control,
        report: &mut (dyn FnMut(&Progress) + Send),
    ) -> Result<SweepResult> {
        let (plan, max_cost_usd) = (self.forecast()?, self.max_cost_usd);
        if max_cost_usd.is_some() {
            let path = self.manifest_path(store);
            store.create(&path.with_file_name(""))?;
            write_manifest(&path, &Manifest { format: FORMAT, max_cost_usd })?;
        }
        let mut result = SweepResult {
            id: self.id.clone(),
            decision: SweepDecision::Keep,
            reasons: Vec::new(),
            start: plan.configs[0].clone(),
            winner: None,
            metric: None,
            plan,
            leaderboard: None,
            race_score: None,
            held_out_score: None,
            optimism_gap: None,
            holdout: None,
            guards: Vec::new(),
            blocked_by: Vec::new(),
            trials: 0,
            cost_usd: None,
            max_cost_usd,
            unpriced_trials: 0,
            unfinished: false,
            halt: None,
        };
        let (id, query, stored) = (&*self.id, self.query.clone(), self.stored.clone());
        let mut stages = Stages {
            id,
            store,
            query,
            control,
            report,
            stored,
            trials: 0,
            cost_usd: None,
            unpriced_trials: 0,
            halt: None,
            trouble: String::new(),
        };
        let unfinished = match self.decide(&mut stages, &mut result).await {
            Ok(Some(())) => None,
            Ok(None) => Some(match stages.halt {
                Some(Halt::Budget) => "the sweep reached `--max-cost`".into(),
                Some(Halt::Interrupted) => "the sweep was interrupted".into(),
                _ => format!("the sweep did not finish{}", stages.trouble),
            }),
            Err(error) if error.reason == Reason::Incomplete => Some(error.message),
            Err(error) => return Err(error),
        };
        if let Some(reason) = unfinished {
            (result.decision, result.reasons, result.unfinished) =
                (SweepDecision::Keep, vec![reason], true);
        }
        if let Some(config) =
            result.winner.clone().filter(|_| result.decision == SweepDecision::Adopt)
        {
            let dataset = self.whole.plan().dataset.reference().clone();
            adoptions::record(
                &Adoption {
                    dataset: dataset.name,
                    version: dataset.version,
                    config,
                    time: Timestamp::now(),
                    sweep: self.id.clone(),
                },
                store,
            )?;
        }
        Ok(SweepResult {
            trials: stages.trials,
            cost_usd: stages.cost_usd,
            unpriced_trials: stages.unpriced_trials,
            halt: stages.halt,
            ..result
        })
    }

    /// `None` if a stage could not finish.
    async fn decide(
        &self,
        stages: &mut Stages<'_>,
        result: &mut SweepResult,
    ) -> Result<Option<()>> {
        let Some(winner) = self.race(stages, result).await? else { return Ok(None) };
        if winner == 0 {
            result.reasons.push("it won the race".into());
            return Ok(Some(()));
        }
        let Some(arms) =
            stages.run(self.stage_plan("holdout", &[0, winner], &self.held_out_cases)).await?
        else {
            return Ok(None);
        };
        let holdout = compare(&arms[0], &arms[1], &self.analysis)?;
        let direction = if holdout.metric.lower_is_better { -1.0 } else { 1.0 };
        result.held_out_score = Some(holdout.mean_b);
        result.optimism_gap = result.race_score.map(|raced| direction * (raced - holdout.mean_b));
        if let Some(gate) = &holdout.gate {
            result.reasons =
                gate.reasons.iter().map(|reason| format!("on the holdout, {reason}")).collect();
            result.unfinished = gate.incomplete;
            result.decision = if gate.decision == Decision::Ship {
                SweepDecision::Adopt
            } else {
                SweepDecision::Keep
            };
        }
        result.holdout = Some(holdout);
        self.check_guards(winner, stages, result).await
    }

    async fn race(
        &self,
        stages: &mut Stages<'_>,
        result: &mut SweepResult,
    ) -> Result<Option<usize>> {
        let analysis = Analysis { gate: None, ..self.analysis.clone() };
        let (mut field, cases): (Vec<_>, _) =
            ((0..result.plan.configs.len()).collect(), self.shuffled_race_cases());
        let (mut unused, mut sums, mut counted) = (&cases[..], vec![0.0; field.len()], 0);
        for (number, round) in result.plan.rounds.iter_mut().enumerate() {
            let (own, rest) = unused.split_at(round.cases);
            unused = rest;
            field.sort_unstable();
            let Some(mut arms) =
                stages.run(self.stage_plan(&format!("round-{}", number + 1), &field, own)).await?
            else {
                return Ok(None);
            };
            arms.iter_mut().zip(&field).for_each(|(arm, &config)| {
                arm.experiment.name.clone_from(&result.plan.configs[config])
            });
            // Only the cases that every config has a grade for count.
            let ranking = rank(&arms, &analysis)?;
            if (ranking.cases as f64) < LEAST_SHARE_GRADED * own.len() as f64 {
                let cause = format!(
                    "only {} of round {}'s {} cases have a grade for every config",
                    ranking.cases,
                    number + 1,
                    own.len()
                );
                return Err(Error::new(Reason::Incomplete, cause + &trouble(&arms)));
            }
            round.cases = ranking.cases;
            for &config in &field {
                let ranked =
                    ranking.runs.iter().find(|run| run.name == result.plan.configs[config]);
                sums[config] += ranked.map_or(0.0, |run| run.rate.value) * ranking.cases as f64;
            }
            counted += ranking.cases;
            let direction = if ranking.metric.lower_is_better { -1.0 } else { 1.0 };
            // Rounded, so that a tie is a tie and goes to the earlier config.
            let merit = |config: usize| (direction * sums[config] / counted as f64 * 1e12).round();
            field.sort_by(|&a, &b| merit(b).total_cmp(&merit(a)).then(a.cmp(&b)));
            let (kept, score) =
                (field.len().div_ceil(2), |config: usize| sums[config] / counted as f64);
            let standing = |(place, &config): (usize, &usize)| Standing {
                name: result.plan.configs[config].clone(),
                score: score(config),
                gap: (score(field[0]) - score(config)).abs(),
                kept: place < kept,
            };
            round.standings = field.iter().enumerate().map(standing).collect();
            result.metric = Some(ranking.metric.clone());
            if number == 0 && field.len() > 2 {
                result.leaderboard = Some(ranking);
            }
            field.truncate(kept);
        }
        result.race_score = Some(sums[field[0]] / counted as f64);
        result.winner = Some(result.plan.configs[field[0]].clone());
        Ok(Some(field[0]))
    }

    async fn check_guards(
        &self,
        winner: usize,
        stages: &mut Stages<'_>,
        result: &mut SweepResult,
    ) -> Result<Option<()>> {
        let analysis = Analysis {
            settings: self.analysis.settings,
            tau: Some(self.options.guard_tau),
            ..Analysis::default()
        };
        // A suite has its own columns, and only its verdicts matter.
        stages.query = Query::default();
        for suite in &self.suites {
            let Some(arms) = stages.run(self.suite_plan(suite, winner)).await? else {
                return Ok(None);
            };
            if arms.iter().any(|arm| arm.experiment.status != Status::Complete) {
                return Ok(None);
            }
            let comparison = compare(&arms[0], &arms[1], &analysis)?;
            if comparison.a.summary.passes + comparison.b.summary.passes == 0 {
                let cause = format!(
                    "neither config passes a case of guard suite `{}`, so it checks nothing: see that the sweep's graders fit it",
                    suite.reference().name
                );
                return Err(Error::new(Reason::Incomplete, cause));
            }
            let whole = comparison.guards.into_iter().find(|guard| guard.name == Guard::ALL);
            result
                .guards
                .extend(whole.map(|guard| Guard { name: suite.reference().name.clone(), ..guard }));
        }
        Guard::settle(&mut result.guards, analysis.settings.level.alpha())?;
        let held_out = result.holdout.iter().flat_map(|holdout| &holdout.guards);
        let broken = || {
            result
                .guards
                .iter()
                .chain(held_out.clone())
                .filter(|guard| guard.state == GuardState::Broken)
        };
        if broken().next().is_some() {
            result.blocked_by = broken().map(|guard| guard.name.clone()).collect();
            result.reasons =
                broken().filter_map(|guard| guard.complaint(&Wording::default())).collect();
            (result.decision, result.unfinished) = (SweepDecision::Keep, false);
        }
        Ok(Some(()))
    }
}
