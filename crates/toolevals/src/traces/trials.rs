//! A tool eval's dev trials, as episodes.

use std::collections::HashSet;

use trialgate_datasets::{Experiment, Store};
use trialgate_mcp::{Class, Ending as McpEnding, Exchange, TapRecord};
use trialgate_records::{Error, Outcome, Reason, Result, quoted};

use super::{About, Call, Ending, Episode, Source, Traces, trace_id};
use crate::{ArmLabel, StoredTrial, Suite, TaskSplit, each_trial};

impl Traces {
    /// Adds the dev trials of `run`, or else of the target's newest run: of every arm, or of those
    /// that `arm` names by `VARIANT@DRIVER` or by either part.
    ///
    /// A task is held out if it was when it ran, or if it is in `suite` now.
    ///
    /// # Errors
    ///
    /// If there is no such run or arm of this target, or an arm has only held-out trials.
    pub fn add_trials(
        &mut self,
        store: &Store,
        suite: &Suite,
        run: Option<&str>,
        arm: Option<&str>,
    ) -> Result<()> {
        let heldout = suite.tasks.iter().filter(|task| task.split == TaskSplit::Heldout);
        let heldout: HashSet<_> = heldout.map(|task| &task.id).collect();
        for (experiment, label) in self.arms(store, run, arm)? {
            let (mut hidden, mut dev) = (0, 0);
            each_trial(store, &experiment, &mut |trial| {
                if trial.split == TaskSplit::Heldout || heldout.contains(&trial.task) {
                    hidden += 1;
                    return Ok(());
                }
                dev += 1;
                match trial.outcome.passed() {
                    Some(_) => self.add(episode(trial, &experiment, &label)),
                    None => self.counts.unknown += 1,
                }
                Ok(())
            })?;
            if hidden > 0 && dev == 0 {
                let cause = format!(
                    "`{}` has only held-out trials, which are never exported",
                    label.name()
                );
                return Err(Error::usage(cause).at(&experiment.id).help(self.how_to_run()));
            }
            self.counts.heldout += hidden;
            self.sources.push(format!("{} ({})", label.name(), experiment.id));
            self.variants.push(label.variant);
        }
        Ok(())
    }

    fn arms(
        &self,
        store: &Store,
        run: Option<&str>,
        arm: Option<&str>,
    ) -> Result<Vec<(Experiment, ArmLabel)>> {
        let found = match run.filter(|run| *run != "latest") {
            Some(run) => store.find_experiments(run)?,
            None => {
                let is_ours =
                    |it: &Experiment| ArmLabel::of(it).is_ok_and(|it| it.target == self.target);
                let newest = store.experiments()?.into_iter().find(is_ours).ok_or_else(|| {
                    Error::new(Reason::NotFound, format!("`{}` has no stored run", self.target))
                        .help(format!(
                            "{}; or read captured sessions with `--sessions ''`",
                            self.how_to_run()
                        ))
                })?;
                store.arms(&newest.run_id)?
            }
        };
        let mut arms = Vec::new();
        for experiment in found {
            let label = ArmLabel::of(&experiment)?;
            if label.target != self.target {
                let cause = format!("it is a run of `{}`, not of `{}`", label.target, self.target);
                return Err(Error::usage(cause)
                    .at(&experiment.id)
                    .help("name that target, or another run"));
            }
            arms.push((experiment, label));
        }
        let Some(arm) = arm else { return Ok(arms) };
        let names: Vec<_> = arms.iter().map(|(_, label)| label.name()).collect();
        arms.retain(|(experiment, label)| label.is_called(arm) || experiment.id == arm);
        if arms.is_empty() {
            return Err(Error::unknown("arm", arm, names.iter().map(String::as_str)));
        }
        Ok(arms)
    }

    fn how_to_run(&self) -> String {
        format!(
            "run its dev tasks with `trialgate toolevals run {} --driver DRIVER`",
            quoted(&self.target)
        )
    }
}

fn episode(trial: StoredTrial, experiment: &Experiment, label: &ArmLabel) -> Episode {
    let StoredTrial { task, outcome, reward, record, reason, fault, .. } = trial;
    let failed = record.findings.checks.into_iter().filter(|check| check.pass == Some(false));
    let mut complaints: Vec<_> = failed
        .map(|check| {
            [vec![format!("{}: {}", check.name, check.reason)], check.output].concat().join("\n")
        })
        .collect();
    // A budget, a crash or a judge can fail a trial whose checks all passed.
    if complaints.is_empty() {
        complaints.extend(reason.or(fault.map(|fault| fault.message)));
    }
    let about = About {
        id: trace_id(&[experiment.identity(), &task, &trial.trial.to_string()]),
        source: Source::Trial,
        task: Some(task),
        variant: Some(label.variant.clone()),
        session: None,
        agent: label.driver_key(),
        outcome: if outcome == Outcome::Pass { outcome } else { Outcome::Fail },
        reward,
        calls: 0,
        errors: 0,
    };
    let calls = record.tap.into_iter().filter(|it| it.class != Class::Meta).map(call).collect();
    let (instruction, reply, events) = (trial.instruction, trial.reply, record.events);
    Episode { about, instruction, reply, complaints, events, calls }
}

fn call(record: TapRecord) -> Call {
    let TapRecord { tool, class, input_bytes, output_bytes, invalid_kind, .. } = record;
    let (args, said, has_succeeded) = match record.exchange {
        Exchange::Cli(run) => {
            let said = run.exit_code.map_or("killed".into(), |code| format!("exit code {code}"));
            (run.argv.into(), said, run.exit_code == Some(0))
        }
        Exchange::Mcp(call) if call.schema_violations.is_empty() => {
            (record.args, call.ending.to_string(), call.ending == McpEnding::Result)
        }
        Exchange::Mcp(call) => (record.args, call.schema_violations.join("; "), false),
    };
    let ending = if class.is_error() {
        let error = record.error.filter(|text| !text.trim().is_empty()).unwrap_or(said);
        Ending::Failed { invalid: invalid_kind, error }
    } else if class == Class::Ok {
        Ending::Succeeded
    } else {
        // Reading a tool's help after an error is not yet a recovery.
        Ending::Unknown
    };
    Call { tool, args, input_bytes, output_bytes: has_succeeded.then_some(output_bytes), ending }
}
