//! Runs suites, and runs a regression suite's failures again.

use trialgate_datasets::{Experiment, Selection, Store};
use trialgate_experiments::run::{Control, Finished, Halt, Plan, Progress, Run};
use trialgate_records::Result;

use super::outcome::{Member, members};
use super::{Prepared, Purpose, SuiteResult, SuitesView};

/// Runs plans one after another, on one budget, until one is interrupted or spends the last of it.
struct Relay<'a> {
    store: &'a Store,
    control: &'a Control,
    report: &'a mut (dyn FnMut(&Progress) + Send),
    spent_usd: f64,
    halt: Option<Halt>,
}

impl Relay<'_> {
    async fn run(&mut self, mut plan: Plan) -> Result<(Experiment, Option<Halt>)> {
        let cap = &mut plan.limits.max_cost_usd;
        *cap = cap.map(|cap| (cap - self.spent_usd).max(0.0));
        let mut run = Run::start(plan.schedule(self.store)?, self.store)?;
        run.execute(self.control, self.report).await?;
        let Finished { mut experiments, halt, budget, .. } = run.finish()?;
        self.spent_usd += budget.map_or(0.0, |budget| budget.spent_usd);
        // The next suite may not need the service that is down.
        self.halt = halt.clone().filter(|halt| *halt != Halt::Outage);
        Ok((experiments.remove(0), halt))
    }

    async fn run_suite(&mut self, prepared: &Prepared) -> Result<SuiteResult> {
        let notes = prepared.keep(self.store)?;
        let (first, mut halt) = self.run(prepared.plan.clone()).await?;
        let mut members = members(prepared, &first, self.store)?;
        let suspects = members.iter().filter(|member| member.count.fails_most());
        let suspects: Vec<_> = suspects.map(|member| member.id.clone()).collect();
        let is_guarding = prepared.suite.settings.purpose == Purpose::Regression;
        let mut rerun = None;
        if is_guarding && halt.is_none() && !suspects.is_empty() {
            let mut plan = prepared.plan.clone();
            plan.name += "-rerun";
            plan.selection =
                Selection { failing: Some(first.id.clone()), cases: suspects, ..plan.selection };
            let second;
            (second, halt) = self.run(plan).await?;
            Member::add_reruns(&mut members, &second, self.store)?;
            rerun = Some(second);
        }
        let mut result = SuiteResult::new(prepared, &first, members, rerun, halt, self.store)?;
        result.notes.extend(notes);
        Ok(result)
    }
}

/// Runs `suites` in order. A cap on cost covers them all. `report` is told of each run's progress.
///
/// # Errors
///
/// If the store cannot be read or written.
pub async fn run_suites(
    suites: &[Prepared],
    store: &Store,
    control: &Control,
    report: &mut (dyn FnMut(&Progress) + Send),
) -> Result<SuitesView> {
    let mut relay = Relay { store, control, report, spent_usd: 0.0, halt: None };
    let mut view = SuitesView::default();
    for prepared in suites {
        match relay.halt {
            None => view.suites.push(relay.run_suite(prepared).await?),
            Some(_) => view.not_run.push(prepared.suite.name.clone()),
        }
    }
    view.interrupted = relay.halt == Some(Halt::Interrupted);
    Ok(view)
}
