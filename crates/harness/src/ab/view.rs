//! The report of `harness compare`: the ordinary one, then the arms, the tasks and what changed.

use std::collections::BTreeSet;

use serde::Serialize;
use trialgate_agents::{Bundle, Change, Part};
use trialgate_datasets::Unit;
use trialgate_experiments::analysis::{Comparison, Decision, Summarised, Summary, Verdict};
use trialgate_records::{Error, Result, counted, shorten, some_of};
use trialgate_report::numbers::{bounds, dollars, percent};
use trialgate_report::{Block, ForecastView, Page, RunView, Table, View};
use trialgate_stats::{Caveat, Level, newcombe};

use super::reading::{Count, Facts, Reading, TaskRow};

const TASKS_SHOWN: usize = 40;
const DIFF_LINES_SHOWN: usize = 12;

/// The result of `harness compare`.
#[derive(Debug, Serialize)]
pub struct CompareView {
    /// The run, with its comparison.
    #[serde(flatten)]
    pub run: RunView,
    unit: Unit,
    arms: Vec<ArmRow>,
    tasks: Vec<TaskRow>,
    bundle_diff: Vec<Change>,
}

#[derive(Debug, Serialize)]
struct ArmRow {
    #[serde(flatten)]
    facts: Facts,
    agent_spend_usd: Option<f64>,
    grader_spend_usd: Option<f64>,
    /// All that the agent spent, over the trials that passed.
    cost_per_solved_usd: Option<f64>,
}

impl CompareView {
    /// The view of `run`, which compares the results of `reading` at this `level`.
    ///
    /// # Errors
    ///
    /// If a lone task's counts are inconsistent.
    pub fn new(mut run: RunView, reading: Reading, level: Level) -> Result<Self> {
        let Reading { facts, changes, tasks, is_gated, .. } = reading;
        for comparison in &mut run.comparisons {
            on_one_task(comparison, &tasks, level)?;
            comparison.caveats.extend(caveats(&facts, is_gated));
        }
        let row = |(facts, arm): (Facts, &Summarised)| {
            let Summary { cost_usd, grading_cost_usd, passes, unpriced_trials, .. } = arm.summary;
            let whole = cost_usd.filter(|_| unpriced_trials == 0 && passes > 0);
            ArmRow {
                facts,
                agent_spend_usd: cost_usd,
                grader_spend_usd: grading_cost_usd,
                cost_per_solved_usd: whole.map(|cost| cost / passes as f64),
            }
        };
        let arms = facts.into_iter().zip(&run.experiments).map(row).collect();
        Ok(Self { run, unit: Unit::Task, arms, tasks, bundle_diff: changes })
    }

    fn arms(&self) -> Table {
        let mut table = Table::new(&["", ">A", ">B"]);
        let mut row = |label: &str, cell: &dyn Fn(&ArmRow, &Summary) -> Option<String>| {
            let arms = self.arms.iter().zip(&self.run.experiments);
            let cells: Vec<_> = arms.map(|(arm, run)| cell(arm, &run.summary)).collect();
            if cells.iter().any(Option::is_some) {
                let cells = cells.into_iter().map(|cell| cell.unwrap_or("-".into()));
                table.row([label.into()].into_iter().chain(cells));
            }
        };
        row("bundle", &|arm, _| Some(arm.facts.bundle_id.clone()));
        row("pass rate", &|_, run| {
            let rate = run.rate.as_ref()?;
            Some(format!("{} ({})", percent(rate.value), bounds(rate, percent)))
        });
        let shared_k = |arm: &Summarised| {
            let whole = arm.summary.pass_k.iter().filter(|it| it.cases == arm.summary.cases);
            whole.map(|it| it.k).max()
        };
        let k = self.run.experiments.iter().map(shared_k).min().flatten().filter(|&k| k > 1);
        if let Some(k) = k {
            let at_k = |run: &Summary| run.pass_k.iter().find(|it| it.k == k).copied();
            row(&format!("pass@{k}"), &|_, run| Some(percent(at_k(run)?.pass_at_k)));
            row(&format!("pass^{k}"), &|_, run| Some(percent(at_k(run)?.pass_hat_k)));
        }
        row("flaky tasks", &|_, run| (run.trials > run.cases).then(|| run.flaky.len().to_string()));
        row("cost per solved task", &|arm, _| arm.cost_per_solved_usd.map(dollars));
        row("agent spend", &|arm, run| match (arm.agent_spend_usd, run.unpriced_trials) {
            (None, _) => Some("unknown".into()),
            (Some(cost), 0) => Some(dollars(cost)),
            (Some(cost), _) => Some(format!("at least {}", dollars(cost))),
        });
        row("grader spend", &|arm, run| {
            arm.grader_spend_usd.map(dollars).or(run.grading_tokens.map(|_| "unknown".into()))
        });
        row("agent version", &|arm, _| listed(&arm.facts.agent_versions));
        row("model", &|arm, _| listed(&arm.facts.models));
        table
    }

    /// The tasks that differ most come first.
    fn lay_out_tasks(&self, page: &mut Page) {
        let share = |it: Count| (it.graded > 0).then(|| it.passes as f64 / it.graded as f64);
        let gain = |task: &TaskRow| share(task.a).zip(share(task.b)).map_or(0.0, |(a, b)| b - a);
        let cell = |Count { passes, graded, unknown }| match unknown {
            0 => format!("{passes}/{graded}"),
            _ => format!("{passes}/{graded}, {unknown} unknown"),
        };
        let mut tasks: Vec<_> = self.tasks.iter().collect();
        tasks.sort_by(|x, y| gain(y).abs().total_cmp(&gain(x).abs()).then(x.name.cmp(&y.name)));
        let mut table = Table::new(&["task", ">A", ">B", ""]);
        for task in tasks.iter().take(TASKS_SHOWN) {
            let trend = match gain(task) {
                0.0 => "",
                0.0.. => "up",
                _ => "down",
            };
            table.row([task.name.clone(), cell(task.a), cell(task.b), trend.into()]);
        }
        page.table(table);
        if let Some(more) = tasks.len().checked_sub(TASKS_SHOWN).filter(|&more| more > 0) {
            page.text(format!("`--json` lists {} more.", counted(more, "task")));
        }
    }
}

impl View for CompareView {
    fn lay_out(&self, page: &mut Page) {
        let mut blocks = Page::of(&self.run).blocks;
        // What to beware of and to do next, and the line to quote, stay last.
        let is_closing = |block: &Block| match block {
            Block::List(title, _) => title == "Caveats" || title == "Next",
            other => matches!(other, Block::Text(_)),
        };
        let end = blocks.iter().rposition(|block| !is_closing(block)).map_or(0, |at| at + 1);
        let closing = blocks.split_off(end);
        page.blocks.extend(blocks);
        page.is_gated = self.run.comparisons.iter().any(|it| it.gate.is_some());
        page.table(self.arms());
        self.lay_out_tasks(page);
        lay_out_changes(&self.bundle_diff, page);
        page.blocks.extend(closing);
    }
}

/// The result of `harness compare --dry-run`.
#[derive(Debug, Serialize)]
pub struct DryRunView {
    #[serde(flatten)]
    forecast: ForecastView,
    unit: Unit,
    bundle_diff: Vec<Change>,
}

impl DryRunView {
    /// The view of a run of these two bundles that is still to come.
    pub fn new(forecast: ForecastView, [a, b]: &[Bundle; 2]) -> Self {
        Self { forecast, unit: Unit::Task, bundle_diff: a.diff(b) }
    }
}

impl View for DryRunView {
    fn lay_out(&self, page: &mut Page) {
        self.forecast.lay_out(page);
        lay_out_changes(&self.bundle_diff, page);
    }
}

/// With one task, only its trials vary. They can be tested, but say nothing of any other task.
fn on_one_task(comparison: &mut Comparison, tasks: &[TaskRow], level: Level) -> Result<()> {
    let mut shared = tasks.iter().filter(|task| task.a.graded > 0 && task.b.graded > 0);
    let (Some(task), None, "pass") = (shared.next(), shared.next(), &*comparison.metric.name)
    else {
        return Ok(());
    };
    let [a, b] = [task.a, task.b].map(|count| [count.passes, count.graded]);
    comparison.delta = newcombe(a, b, level).map_err(Error::input)?;
    comparison.verdict = Verdict::Inconclusive;
    // The policy's reason, which comes first, goes by an interval that is no longer shown.
    let held = comparison.gate.as_mut().filter(|gate| gate.decision == Decision::Hold);
    if let Some(reason) = held.and_then(|gate| gate.reasons.first_mut()) {
        *reason = "one task says nothing of any other: add more".into();
    }
    // These compare across tasks.
    (comparison.mcnemar, comparison.coverage) = (None, None);
    comparison.graders.clear();
    comparison.caveats.retain(|caveat| caveat.code != "one_unit");
    comparison.caveats.push(Caveat::new(
        "one_task",
        "one task cannot show that a bundle is better or worse: the interval (Newcombe's) and p (Fisher's) are about this task alone",
    ));
    Ok(())
}

fn caveats([a, b]: &[Facts; 2], is_gated: bool) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    for (code, what, of_a, of_b) in [
        ("agent_version_differs", "agent's version", &a.agent_versions, &b.agent_versions),
        ("model_differs", "answering model", &a.models, &b.models),
    ] {
        if let Some((in_a, in_b)) = listed(of_a).zip(listed(of_b)).filter(|_| of_a != of_b) {
            let message = format!("the {what} is part of the difference: {in_a} in A, {in_b} in B");
            caveats.push(Caveat::new(code, message));
        }
    }
    for (side, passes) in [("A", &a.tampered_passes), ("B", &b.tampered_passes)] {
        let mut tasks = passes.clone();
        tasks.dedup();
        let counts = if is_gated { "the gate counts" } else { "`--gate` would count" };
        let (trials, tasks) = (counted(passes.len(), "passing trial"), some_of(&tasks));
        let message =
            format!("{side} tampered with tests in {trials}, which {counts} as failing: {tasks}");
        caveats.extend((!passes.is_empty()).then(|| Caveat::new("tampered", message)));
    }
    caveats
}

fn listed(all: &BTreeSet<String>) -> Option<String> {
    all.iter().cloned().reduce(|list, next| format!("{list}, {next}"))
}

fn lay_out_changes(changes: &[Change], page: &mut Page) {
    let mut table = Table::new(&["B changes", "", ""]);
    for Change { part, name, change, detail } in changes {
        let lines = detail.iter().flat_map(|detail| detail.lines());
        let lines: Vec<_> = lines.filter(|line| !line.starts_with(['@', ' '])).collect();
        let mut shown =
            lines.iter().take(DIFF_LINES_SHOWN).map(|line| shorten(line, 90).into_owned());
        let name = match part {
            Part::File | Part::Setting => name.clone(),
            part => format!("{} {name}", part.as_str().replace('_', " ")),
        };
        table.row([name, change.to_string(), shown.next().unwrap_or_default()]);
        let more = lines.len().checked_sub(DIFF_LINES_SHOWN).filter(|&more| more > 0);
        let rest = shown.chain(more.map(|more| format!("… and {} more", counted(more, "line"))));
        rest.for_each(|line| table.row([String::new(), String::new(), line]));
    }
    page.table(table);
}
