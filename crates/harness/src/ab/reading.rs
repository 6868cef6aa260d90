//! Reads a stored comparison of bundles: its results, and what only attempts tell.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use trialgate_agents::{Bundle, Change};
use trialgate_datasets::{Dataset, Experiment, Query, Results, Store};
use trialgate_records::{Case, Error, Outcome, Reason, Result, text_of};

use super::Request;
use crate::trial::each_attempt;

/// The group of the tasks that have no tag with the prefix.
const UNTAGGED: &str = "untagged";

/// A stored run of two bundles.
#[derive(Debug)]
pub struct Reading {
    /// The results of the two arms, as they are to be compared.
    pub results: [Results; 2],
    pub(super) facts: [Facts; 2],
    pub(super) changes: Vec<Change>,
    pub(super) tasks: Vec<TaskRow>,
    pub(super) is_gated: bool,
}

/// What an arm's attempts say of it.
#[derive(Debug, Default, Serialize)]
pub(super) struct Facts {
    pub name: String,
    pub bundle_id: String,
    pub agent_versions: BTreeSet<String>,
    pub models: BTreeSet<String>,
    /// The task of each pass that tampered with tests.
    pub tampered_passes: Vec<String>,
}

/// One task, in both arms.
#[derive(Debug, Serialize)]
pub(super) struct TaskRow {
    pub task_id: String,
    pub name: String,
    pub a: Count,
    pub b: Count,
}

/// The trials of one task in one arm.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Count {
    pub passes: u64,
    pub graded: u64,
    pub unknown: u64,
}

impl Reading {
    /// Reads the run that has these `arms`.
    ///
    /// `query.by` is a prefix: a task's group is its first tag that has it. If `is_gated`, a pass
    /// that tampered with tests is a fail.
    ///
    /// # Errors
    ///
    /// If it is no comparison of bundles or cannot be read, or no tag has the prefix.
    pub fn of(arms: &[Experiment], query: &Query, is_gated: bool, store: &Store) -> Result<Self> {
        let [a, b] = arms else { return Err(Request::not_one()) };
        let bundles = Request::of(&a.run_id, store)?.bundles(store)?;
        let changes = bundles[0].diff(&bundles[1]);
        let dataset = store.dataset_of(a)?;
        let groups =
            query.by.as_deref().map(|prefix| Self::groups(&dataset, prefix)).transpose()?;
        let read = |arm: &Experiment, bundle: &Bundle| {
            let mut results = store.results(arm, &Query { by: None, ..query.clone() })?;
            let facts = read_attempts(&mut results, is_gated, store)?;
            let run = &mut results.observations;
            if let Some(groups) = &groups {
                let of_case = |id| run.group_names.intern(&groups[id]) as u32;
                let of_case: Vec<_> = run.ids.iter().map(of_case).collect();
                run.group = run.case.iter().map(|&case| of_case[case as usize]).collect();
            }
            Ok::<_, Error>((
                results,
                Facts { name: bundle.name.clone(), bundle_id: bundle.id(), ..facts },
            ))
        };
        let ((a, facts_a), (b, facts_b)) = (read(a, &bundles[0])?, read(b, &bundles[1])?);
        let results = [a, b];
        let tasks = task_rows(&dataset, &results);
        Ok(Self { results, facts: [facts_a, facts_b], changes, tasks, is_gated })
    }

    /// The group of each task: its first tag that starts with `prefix`.
    ///
    /// # Errors
    ///
    /// If no task has such a tag.
    pub fn groups(tasks: &Dataset, prefix: &str) -> Result<BTreeMap<String, String>> {
        let groups = tasks.cases().map(|task| {
            let tag = task.tags.into_iter().find(|tag| tag.starts_with(prefix));
            (task.id, tag.unwrap_or(UNTAGGED.into()))
        });
        let groups: BTreeMap<_, _> = groups.collect();
        if groups.values().all(|group| group == UNTAGGED) {
            return Err(Error::usage(format!("no task has a tag that starts with `{prefix}`"))
                .help("see the tags with `trialgate eval list`"));
        }
        Ok(groups)
    }
}

fn read_attempts(results: &mut Results, is_gated: bool, store: &Store) -> Result<Facts> {
    let Results { experiment, observations } = results;
    let (mut facts, mut row) = (Facts::default(), 0);
    each_attempt(store, experiment, |graded, attempt| {
        // Both come in the order of the plan, but a run in progress may have grown in between.
        let case = observations.case.get(row).map(|&case| observations.ids.get(case as usize));
        if case != Some(&graded.trial.case_id) {
            return Err(Error::new(Reason::Conflict, "the run is still going")
                .help("try again when it has ended"));
        }
        if let Some(attempt) = attempt {
            facts.agent_versions.extend(attempt.agent_version);
            facts.models.extend(attempt.model);
            let tests = attempt.verification;
            if tests.verifier.passed == Some(true) && !tests.tampered.is_empty() {
                facts.tampered_passes.push(graded.trial.case_id.clone());
                if is_gated && observations.outcomes[row] == Outcome::Pass {
                    observations.disqualify(row);
                }
            }
        }
        row += 1;
        Ok(())
    })?;
    Ok(facts)
}

fn task_rows(dataset: &Dataset, results: &[Results; 2]) -> Vec<TaskRow> {
    let mut counts = BTreeMap::<&str, [Count; 2]>::new();
    for (side, run) in results.iter().map(|it| &it.observations).enumerate() {
        for (&case, outcome) in run.case.iter().zip(&run.outcomes) {
            let count = &mut counts.entry(run.ids.get(case as usize)).or_default()[side];
            count.passes += u64::from(outcome.passed() == Some(true));
            count.graded += u64::from(outcome.passed().is_some());
            count.unknown += u64::from(outcome.passed().is_none());
        }
    }
    let row = |task: Case| {
        let &[a, b] = counts.get(&*task.id)?;
        let name = task.metadata.get("name").map_or(task.id.clone(), |name| text_of(name).into());
        Some(TaskRow { task_id: task.id, name, a, b })
    };
    dataset.cases().filter_map(row).collect()
}
