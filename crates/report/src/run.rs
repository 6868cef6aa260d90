//! What a run, a merge or a regrade gave, and what a run would do.

use serde::Serialize;
use trialgate_datasets::{EarlyStop, InfraStop, Status};
use trialgate_experiments::analysis::planning::Ranking;
use trialgate_experiments::analysis::{Comparison, Summarised};
use trialgate_experiments::research::{Delta, ReplayReport};
use trialgate_experiments::run::{Budget, Forecast, Halt, RegradeDiff, RunStatus};
use trialgate_records::{counted, shorten, some_of};

use crate::numbers::{dollars, duration};
use crate::planning::lay_out_ranking;
use crate::{Page, Table, Tone, View, arms, comparison, research, summary};

const CHANGES_SHOWN: usize = 120;
const FLIPS_SHOWN: usize = 30;

/// The result of `exp run`, `exp merge` and `exp import`.
#[derive(Debug, Default, Serialize)]
pub struct RunView {
    /// Each arm.
    pub experiments: Vec<Summarised>,
    /// Each arm after the first, against the first.
    pub comparisons: Vec<Comparison>,
    /// With three or more arms, all of them ranked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leaderboard: Option<Ranking>,
    /// The look at which a run that could stop early ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub early_stop: Option<EarlyStop>,
    /// How faithful a replay was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayReport>,
    /// The difference from the session's previous run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Delta>,
    /// The spend against its cap.
    pub budget: Option<Budget>,
    /// The outage that stopped the run.
    pub infra_stop: Option<InfraStop>,
    /// The command that carries the run on.
    pub resume: Option<String>,
    /// Where the run was published.
    pub published: Option<String>,
    /// Anything else that the user should know.
    pub notes: Vec<String>,
    /// The confidence level of the intervals.
    pub level: f64,
}

impl View for RunView {
    fn lay_out(&self, page: &mut Page) {
        self.ending(page);
        self.replay
            .iter()
            .for_each(|replay| research::lay_out_replay(replay, &self.experiments, page));
        if self.comparisons.is_empty() {
            self.experiments.iter().for_each(|run| summary::lay_out(run, self.level, page));
        } else {
            for run in self
                .experiments
                .iter()
                .filter(|run| run.summary.task_errors + run.summary.unknown > 0)
            {
                page.list(
                    &format!("Failures of {}", run.experiment.name),
                    summary::failures(&run.summary),
                );
            }
        }
        page.list("Notes", self.notes.iter().cloned());
        match &self.comparisons[..] {
            [only] => comparison::lay_out(only, page),
            several => arms::lay_out(several, page),
        }
        self.leaderboard.iter().for_each(|ranking| lay_out_ranking(ranking, page));
        self.session.iter().for_each(|delta| research::lay_out_delta(delta, page));
        if let Some(place) = &self.published {
            page.text(format!("Published to {place}."));
        }
        if let Some(command) = &self.resume {
            let cap = if self.budget.is_some_and(|budget| budget.reached) {
                " --max-cost MORE_USD"
            } else {
                ""
            };
            page.text(format!("To carry on: {command}{cap}"));
        }
    }
}

impl RunView {
    fn ending(&self, page: &mut Page) {
        let sum =
            |count: fn(&Summarised) -> usize| self.experiments.iter().map(count).sum::<usize>();
        let (trials, unknown, missing) = (
            sum(|run| run.summary.trials),
            sum(|run| run.summary.unknown),
            sum(|run| run.summary.missing),
        );
        let counts = format!("{} scored, {unknown} unknown, {missing} not run", trials - unknown);
        let has = |status| self.experiments.iter().any(|run| run.experiment.status == status);
        match (&self.infra_stop, self.budget.filter(|budget| budget.reached)) {
            (Some(stop), _) => page.headline(
                Tone::Bad,
                "STOPPED",
                format!("after {} unknown trials in a row: {counts}", stop.after),
            ),
            (_, Some(Budget { spent_usd, max_cost_usd, .. })) => {
                page.headline(
                    Tone::Doubtful,
                    "OVER BUDGET",
                    format!("spent {} of {}: {counts}", dollars(spent_usd), dollars(max_cost_usd)),
                );
            }
            _ if has(Status::Partial) => page.headline(Tone::Doubtful, "PARTIAL", counts),
            _ if has(Status::Incomplete) && unknown > 0 => {
                page.headline(Tone::Doubtful, "INCOMPLETE", counts)
            }
            _ if trials > 0 && sum(|run| run.summary.task_errors) == trials => {
                page.headline(Tone::Bad, "FAILED", "every trial ended in a task error")
            }
            _ => {}
        }
        unpriced(self.budget.map_or(0, |budget| budget.unpriced_trials), page);
        for run in &self.experiments {
            run.summary.shortfalls.iter().for_each(|short| {
                page.headline(Tone::Bad, "BELOW FLOOR", format!("{}: {short}", run.experiment.name))
            });
        }
    }
}

/// The result of `exp run --dry-run`.
#[derive(Debug, Serialize)]
pub struct ForecastView {
    /// What the run would do.
    pub dry_run: Forecast,
    /// Things in the spec that look like mistakes.
    pub notes: Vec<String>,
}

impl View for ForecastView {
    fn lay_out(&self, page: &mut Page) {
        let Forecast { unit, cases, trials, cost_usd, arms } = &self.dry_run;
        let cost = cost_usd.map_or(
            "their cost is unknown until a priced trial of each arm has run".into(),
            |cost| format!("they would cost about {}", dollars(cost)),
        );
        page.headline(
            Tone::Plain,
            "DRY RUN",
            format!("{} on {}; {cost}", counted(*trials, "trial"), unit.counted(*cases)),
        );
        let mut table = Table::new(&["experiment", ">trials", ">cost", "going by", "changes"]);
        for arm in arms {
            table.row([
                arm.name.clone(),
                arm.trials.to_string(),
                arm.cost_usd.map_or("unknown".into(), dollars),
                arm.based_on.clone().unwrap_or_default(),
                shorten(&arm.changes.join(", "), CHANGES_SHOWN).into(),
            ]);
        }
        page.table(table);
        page.list("Notes", self.notes.iter().cloned());
    }
}

/// The result of `exp regrade`.
#[derive(Debug, Serialize)]
pub struct RegradeView {
    /// The new experiment.
    pub experiment: Summarised,
    /// The experiment whose outputs were graded.
    pub original: Summarised,
    /// How they differ.
    pub diff: RegradeDiff,
    /// Why it ended with outputs left to grade.
    pub halt: Option<Halt>,
}

impl View for RegradeView {
    fn lay_out(&self, page: &mut Page) {
        let Self { experiment: new, original, diff, halt } = self;
        if let Some(halt) = halt {
            let cause = match halt {
                Halt::Budget => "it reached `--max-cost`",
                Halt::Outage => "too many outputs in a row could not be graded",
                _ => "it was interrupted",
            };
            page.headline(Tone::Doubtful, "ENDED EARLY", cause);
        }
        let [before, after] = [original, new].map(|run| summary::result(&run.summary));
        page.headline(
            Tone::Plain,
            &new.experiment.name,
            format!("passes {after}, against {before} before, on the same outputs"),
        );
        page.field("id", &new.experiment.id);
        page.field("status", new.experiment.status.as_str());
        let RegradeDiff { to_pass, to_fail, to_ungraded, from_ungraded, .. } = diff;
        page.field("flips", format!("{to_pass} to pass, {to_fail} to fail, {to_ungraded} to ungraded, {from_ungraded} from ungraded"));
        for grader in &diff.graders {
            let [before, after] =
                [&grader.before, &grader.after].map(|version| version.as_deref().unwrap_or("none"));
            page.field(&format!("grader {}", grader.name), format!("{before} -> {after}"));
        }
        page.field(
            "redacted, so ungraded",
            some_of(&diff.redacted.iter().cloned().collect::<Vec<_>>()),
        );
        let mut table = Table::new(&["case", ">trial", "before", "after"]);
        for flip in diff.flips.iter().take(FLIPS_SHOWN) {
            table.row([
                flip.case_id.clone(),
                flip.trial.to_string(),
                flip.before.to_string(),
                flip.after.to_string(),
            ]);
        }
        page.table(table);
        if diff.flips.len() > FLIPS_SHOWN {
            page.text(format!("`--json` lists all {} flips.", diff.flips.len()));
        }
        page.list("Commonest failures", summary::failures(&new.summary));
    }
}

impl View for RunStatus {
    fn lay_out(&self, page: &mut Page) {
        let progress = &self.progress;
        page.headline(
            Tone::Plain,
            &self.name,
            format!(
                "{}: {} of {} done",
                self.status,
                progress.done,
                counted(progress.total, "trial")
            ),
        );
        page.field("id", &self.id);
        page.field(
            "trials",
            format!(
                "{} passed, {} infra, {} ungraded",
                progress.passes, progress.infra, progress.ungraded
            ),
        );
        page.field("retries", progress.retries.to_string());
        page.field("cost", progress.cost_usd.map(dollars).unwrap_or_default());
        page.field(
            "time left",
            self.eta_ms.map(|eta| format!("about {}", duration(eta as f64))).unwrap_or_default(),
        );
        page.field("resume", self.resume.clone().unwrap_or_default());
    }
}

/// Warns of trials that a cap on cost could not count.
pub(crate) fn unpriced(trials: usize, page: &mut Page) {
    if trials > 0 {
        let trials = counted(trials, "trial");
        let text = format!("{trials} had no known cost, and counted as $0 against the cap");
        page.headline(Tone::Doubtful, "UNPRICED", text);
    }
}
