//! A sweep: the decision first, then the race and the holdout.

use serde::Serialize;
use trialgate_experiments::steer::{SweepDecision, SweepForecast, SweepResult};
use trialgate_records::counted;

use crate::numbers::{dollars, percent};
use crate::planning::lay_out_ranking;
use crate::{Page, Table, Tone, View, comparison};

/// The result of `exp sweep`.
#[derive(Debug, Serialize)]
pub struct SweepView {
    /// The sweep.
    pub sweep: SweepResult,
    /// The command that carries it on.
    pub resume: Option<String>,
}

/// The result of `exp sweep --dry-run`.
#[derive(Debug, Serialize)]
pub struct SweepForecastView {
    /// What it would do.
    pub dry_run: SweepForecast,
}

/// What a sweep's holdout can show, in a sentence.
pub fn holdout_reach(plan: &SweepForecast) -> String {
    let cases = counted(plan.held_out_cases, "held-out case");
    match plan.smallest_gain {
        Some(gain) => format!(
            "{cases} can confirm a gain of about {:.1} points or more, if a fifth of them differ by chance",
            gain * 100.0
        ),
        None => format!("{cases} are too few to confirm any gain reliably"),
    }
}

impl View for SweepForecastView {
    fn lay_out(&self, page: &mut Page) {
        let plan = &self.dry_run;
        page.headline(
            Tone::Plain,
            "DRY RUN",
            format!(
                "at most {}, against {} for every config on every case",
                counted(plan.most_trials, "trial"),
                plan.exhaustive_trials
            ),
        );
        page.list("Configs", plan.configs.iter().cloned());
        for (number, round) in plan.rounds.iter().enumerate() {
            page.field(
                &format!("round {}", number + 1),
                format!("{} configs on {}", round.configs, counted(round.cases, "case")),
            );
        }
        page.field("holdout", holdout_reach(plan));
        page.field("guards", plan.suites.join(", "));
    }
}

impl View for SweepView {
    fn lay_out(&self, page: &mut Page) {
        let sweep = &self.sweep;
        let (tone, config) = match (sweep.decision, &sweep.winner) {
            (SweepDecision::Adopt, Some(winner)) => (Tone::Good, winner),
            _ => {
                (if sweep.blocked_by.is_empty() { Tone::Doubtful } else { Tone::Bad }, &sweep.start)
            }
        };
        let decision = if sweep.unfinished {
            "UNDECIDED".into()
        } else {
            format!("{} {config}", sweep.decision)
        };
        page.headline(tone, &decision, sweep.reasons.join("; "));
        crate::run::unpriced(sweep.unpriced_trials, page);
        if let Some(metric) = &sweep.metric {
            let mut table = Table::new(&["round", "config", ">so far", ">behind", ""]);
            for (number, round) in sweep.plan.rounds.iter().enumerate() {
                for (place, standing) in round.standings.iter().enumerate() {
                    let title = if place == 0 {
                        format!("{} ({})", number + 1, counted(round.cases, "case"))
                    } else {
                        String::new()
                    };
                    let gap = if place == 0 {
                        String::new()
                    } else {
                        metric.show_difference(standing.gap)
                    };
                    table.row([
                        title,
                        standing.name.clone(),
                        metric.show(standing.score),
                        gap,
                        if standing.kept { "" } else { "dropped" }.into(),
                    ]);
                }
            }
            page.table(table);
            page.field("winner", sweep.winner.clone().unwrap_or_default());
            if let Some(((raced, held_out), gap)) =
                sweep.race_score.zip(sweep.held_out_score).zip(sweep.optimism_gap)
            {
                let [raced, held_out] = [raced, held_out].map(|score| metric.show(score));
                page.field(
                    "optimism gap",
                    format!(
                        "{}: {raced} in the race, {held_out} held out",
                        metric.show_difference(gap)
                    ),
                );
            }
        }
        for guard in &sweep.guards {
            page.field(
                &format!("guard {}", guard.name),
                format!(
                    "{} breakage, with {} allowed: {}",
                    percent(guard.breakage.value.max(0.0)),
                    percent(guard.tau),
                    guard.state
                ),
            );
        }
        page.field(
            "trials",
            format!(
                "{}, against {} for every config on every case",
                sweep.trials, sweep.plan.exhaustive_trials
            ),
        );
        let cap = sweep.max_cost_usd.map(|cap| format!(" of {}", dollars(cap))).unwrap_or_default();
        page.field("cost", sweep.cost_usd.map(|cost| dollars(cost) + &cap).unwrap_or_default());
        if let Some(holdout) = &sweep.holdout {
            page.text("On the holdout:");
            comparison::lay_out(holdout, page);
        }
        if let Some(ranking) = &sweep.leaderboard {
            page.text("On the first round's cases:");
            lay_out_ranking(ranking, page);
        }
        self.resume.iter().for_each(|command| page.text(format!("To carry on: {command}")));
    }
}
