//! Matches the cases of two runs.

use std::collections::HashSet;

use trialgate_datasets::{CaseFacts, Labels, Observations, Results, column};
use trialgate_records::{CaseKind, Error, Outcome, Reason, Result};
use trialgate_stats::{Estimate, Level, Settings};

use super::looks::Looks;
use super::paired::{Metric, Paired};
use super::totals::{Total, add_by_case, cluster_labels};
use super::{Analysis, some_of};

/// The cases of two runs, set side by side. Cases go by their number in A.
pub(super) struct Pairing<'a> {
    pub runs: [&'a Results; 2],
    /// The looks of a run that could stop early.
    pub looks: Option<Looks<'a>>,
    matches: Vec<Match>,
    /// Empty, as `kinds` is, if nothing is known about any case.
    clusters: Vec<Option<u32>>,
    kinds: Vec<Option<CaseKind>>,
    /// The ids of the cases that only A has, and only B.
    pub only: [Vec<String>; 2],
    /// The ids of the cases whose input or expected answer differs.
    pub changed: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    /// The case's number in B.
    Same(u32),
    Changed,
    Absent,
}

/// What to make of trials that leave room for doubt.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// Unknown trials are left out.
    AsObserved,
    /// Unknown trials, and with `absent` the cases and rows that a side lacks, go against B.
    WorstForB { absent: bool },
    /// A's task errors are left out, as an outage may have caused them.
    WithoutErrorsOfA,
}

impl<'a> Pairing<'a> {
    pub fn new(runs: [&'a Results; 2], level: Level) -> Result<Self> {
        let [a, b] = runs.map(|run| &run.observations);
        let mut pairing = Self {
            runs,
            looks: Looks::of(runs, level)?,
            matches: Vec::new(),
            clusters: Vec::new(),
            kinds: Vec::new(),
            only: Default::default(),
            changed: Vec::new(),
        };
        let (mut cluster_names, mut is_in_a) = (Labels::default(), vec![false; b.ids.len()]);
        let are_described =
            [a, b].iter().any(|run| run.facts.iter().any(|facts| *facts != CaseFacts::default()));
        pairing.matches.reserve_exact(a.ids.len());
        for (case, (id, in_b)) in a.ids.iter().zip(b.ids.find_all(&a.ids)).enumerate() {
            let in_b = in_b.map(|other| other as usize);
            in_b.into_iter().for_each(|other| is_in_a[other] = true);
            if let Some(other) = in_b.filter(|_| !are_described) {
                pairing.matches.push(Match::Same(other as u32));
                continue;
            }
            let differs = |other: usize| {
                a.facts[case].content.zip(b.facts[other].content).is_some_and(|(a, b)| a != b)
            };
            let found = match in_b {
                None => Match::Absent,
                Some(other) if differs(other) => Match::Changed,
                Some(other) => Match::Same(other as u32),
            };
            let cluster =
                match (found, a.cluster_of(case), in_b.and_then(|other| b.cluster_of(other))) {
                    (Match::Same(_), Some(in_a), Some(in_b)) if in_a != in_b => {
                        return Err(Error::input(format!(
                            "case `{id}` is in cluster `{in_a}` in A, and `{in_b}` in B"
                        ))
                        .help("make the two agree, or pass `--no-cluster`"));
                    }
                    (_, in_a, in_b) => in_a.or(in_b),
                };
            match found {
                Match::Absent => pairing.only[0].push(id.into()),
                Match::Changed => pairing.changed.push(id.into()),
                Match::Same(_) => {}
            }
            pairing.matches.push(found);
            if are_described {
                // B's word counts first, as it is usually the newer.
                let in_b = in_b.filter(|_| found != Match::Changed);
                pairing
                    .kinds
                    .push(in_b.and_then(|other| b.facts[other].kind).or(a.facts[case].kind));
                pairing.clusters.push(cluster.map(|name| cluster_names.intern(name) as u32));
            }
        }
        pairing.only[1] = b
            .ids
            .iter()
            .zip(is_in_a)
            .filter(|(_, shared)| !shared)
            .map(|(id, _)| id.into())
            .collect();
        pairing.only.iter_mut().chain([&mut pairing.changed]).for_each(|ids| ids.sort_unstable());
        pairing.check_shared().map(|()| pairing)
    }

    fn check_shared(&self) -> Result<()> {
        let [a, b] = self.runs.map(|run| &run.experiment.name);
        if let Some(empty) = self.runs.iter().find(|run| run.observations.trials() == 0) {
            return Err(nothing_graded(empty, "trial"));
        }
        if self.matches.iter().any(|found| matches!(found, Match::Same(_))) {
            Ok(())
        } else if self.changed.is_empty() {
            let [in_a, in_b] = self.only.each_ref().map(|ids| some_of(ids));
            Err(Error::input(format!("`{a}` and `{b}` share no case: A has {in_a}; B has {in_b}"))
                .help("run both on the same cases, or name the id column with `--case-column`"))
        } else {
            Err(Error::input(format!(
                "every case that `{a}` and `{b}` share has another input or expected answer"
            ))
            .help("run both on the same version of the dataset; for logs whose prompts differ, `--case-column case_id` pairs by id alone"))
        }
    }

    pub fn observations(&self) -> [&'a Observations; 2] {
        self.runs.map(|run| &run.observations)
    }

    /// The metric that was asked for; else `pass` where both sides have it; else `score`.
    pub fn main_metric(&self, analysis: &Analysis) -> Result<Metric> {
        let [a, b] = self.observations();
        let own = |run: &'a Results| match run.observations.chosen_metric.as_deref() {
            Some(chosen) if run.observations.metric(chosen).is_some() => Ok(chosen),
            Some(chosen) => Err(nothing_graded(run, &format!("known `{chosen}`"))),
            None => {
                run.observations.main_metric().ok_or_else(|| nothing_graded(run, "graded trial"))
            }
        };
        let columns = [own(self.runs[0])?, own(self.runs[1])?];
        if self.is_unreal(columns[0]) {
            return Err(Error::usage(format!(
                "replayed calls are instant and free, so `{}` cannot be compared",
                columns[0]
            ))
            .help("run both sides live"));
        }
        if columns[0] == column::SEQ_SOLVED && self.shared_seq().is_none() {
            return Err(Error::usage(
                "the two runs differ in their number of attempts or kind of feedback",
            )
            .help("run both with the same `--seq` and `--feedback`"));
        }
        let metric = self.metric_of(columns);
        let in_both = |name| {
            self.metric(name).filter(|_| a.chosen_metric.is_none() && b.chosen_metric.is_none())
        };
        let metric = match columns {
            [a, b] if a == b => metric,
            // One file may call its verdicts `score`.
            _ => in_both(column::SCORE).or(metric.is_rate.then_some(metric)).ok_or_else(|| {
                Error::input(format!(
                    "A has `{}` and B has `{}`, which cannot be compared",
                    columns[0], columns[1]
                ))
                .help("name a column that both have with `--metric`")
            })?,
        };
        Ok(Metric { lower_is_better: metric.lower_is_better || analysis.lower_is_better, ..metric })
    }

    /// The number of sequential attempts, if both sides have the same, with the same kind of feedback.
    pub fn shared_seq(&self) -> Option<u32> {
        let [a, b] = self
            .observations()
            .map(|run| run.seqs.first().map(|(_, seq)| (seq.terms.k, seq.terms.feedback)));
        a.filter(|_| a == b).map(|(k, _)| k)
    }

    /// Whether this column counts something spent, which a replay did not spend.
    pub fn is_unreal(&self, name: &str) -> bool {
        let has_hits =
            |run: &&Results| run.experiment.design.llm.as_ref().is_some_and(|llm| llm.hits > 0);
        column::is_expense(name) && self.runs.iter().any(has_hits)
    }

    /// The metric in this column, if both sides have it.
    pub fn metric(&self, name: &str) -> Option<Metric> {
        self.observations()
            .iter()
            .all(|run| run.metric(name).is_some())
            .then(|| self.metric_of([name; 2]))
    }

    fn metric_of(&self, columns: [&str; 2]) -> Metric {
        let runs = self.observations();
        let is_binary =
            |side: usize| runs[side].metric(columns[side]).is_none_or(|series| series.is_binary());
        let seq = self
            .shared_seq()
            .filter(|_| columns[0] == column::SEQ_SOLVED)
            .map(|k| format!("seq@{k}"));
        let is_expense = self.runs.iter().any(|run| run.experiment.design.is_expense(columns[0]));
        let grader =
            runs[0].graders.iter().find(|grader| column::grader_score(grader) == columns[0]);
        Metric {
            name: seq.or(grader.cloned()).unwrap_or(columns[0].into()),
            is_rate: !is_expense && is_binary(0) && is_binary(1),
            lower_is_better: is_expense,
            columns: columns.map(Into::into),
        }
    }

    /// Whether trials passed: `pass` if both sides have it, else `main` if that is a pass rate.
    pub fn verdicts(&self, main: &Metric) -> Option<Metric> {
        self.metric(column::PASS)
            .or_else(|| (main.is_rate && !main.lower_is_better).then(|| main.clone()))
    }

    pub fn id(&self, case: usize) -> &'a str {
        self.runs[0].observations.ids.get(case)
    }

    /// The ids of these cases, in order.
    pub fn ids(&self, cases: impl Iterator<Item = usize>) -> Vec<String> {
        // An id's first bytes, kept beside it, settle most comparisons without a look at its text.
        let start = |id: &str| {
            u128::from_be_bytes(std::array::from_fn(|at| {
                id.as_bytes().get(at).copied().unwrap_or(0)
            }))
        };
        let mut ids: Vec<_> = cases.map(|case| self.id(case)).map(|id| (start(id), id)).collect();
        ids.sort_unstable();
        ids.into_iter().map(|(_, id)| id.into()).collect()
    }

    /// The number in B of each of A's cases, where it is the same case.
    pub fn in_b(&self, case: usize) -> Option<usize> {
        if let Match::Same(other) = self.matches[case] { Some(other as usize) } else { None }
    }

    pub fn kind(&self, case: usize) -> Option<CaseKind> {
        *self.kinds.get(case)?
    }

    /// The cases that stand for the dataset: not the guards that ran ahead of their turn, which
    /// would outweigh the rest at an early look.
    pub fn sample(&self, metric: &Metric, reading: Reading) -> Paired {
        let all = self.paired(metric, reading);
        let extra: HashSet<_> = self
            .looks
            .iter()
            .flat_map(|looks| &looks.stop.extra_guards)
            .map(String::as_str)
            .collect();
        if extra.is_empty() {
            all
        } else {
            self.gather(metric, all.iter().filter(|&(case, _)| !extra.contains(self.id(case))))
        }
    }

    /// B − A, allowing for any looks.
    pub fn delta(&self, sample: &Paired, settings: Settings) -> Result<Estimate> {
        self.looks
            .as_ref()
            .map_or_else(|| sample.delta(settings), |looks| looks.delta(sample, settings))
    }

    /// The cases on which both sides have a value.
    pub fn paired(&self, metric: &Metric, reading: Reading) -> Paired {
        let runs = self.observations();
        let [a, b] = [0, 1].map(|side| {
            let (run, mut totals) = (runs[side], Vec::new());
            let drops_errors = side == 0 && reading == Reading::WithoutErrorsOfA;
            add_by_case(&mut totals, run, &metric.columns[side], |trial| {
                !drops_errors || run.outcomes[trial] != Outcome::TaskError
            });
            totals
        });
        let Reading::WorstForB { absent } = reading else {
            return self.gather(
                metric,
                (0..a.len()).filter_map(|case| Some((case, [a[case], b[self.in_b(case)?]]))),
            );
        };
        let (worst, best) = self.extremes(metric);
        let [trials_a, trials_b] = self.trials(absent);
        let filled = |case: usize| {
            let in_b = match self.matches[case] {
                Match::Same(other) => b[other as usize].filled(trials_b[other as usize], worst),
                Match::Absent if absent && !self.runs[1].experiment.is_subset() => {
                    Total::default().filled(trials_a[case], worst)
                }
                _ => return None,
            };
            Some((case, [a[case].filled(trials_a[case], best), in_b]))
        };
        self.gather(metric, (0..a.len()).filter_map(filled))
    }

    /// The number of trials of each case of each side. `with_absent` adds the rows that a file
    /// seems to lack: where a case has fewer than both its other cases and the other side.
    fn trials(&self, with_absent: bool) -> [Vec<u32>; 2] {
        let mut trials = self.observations().map(|run| {
            let mut trials = vec![0; run.ids.len()];
            run.case.iter().for_each(|&case| trials[case as usize] += 1);
            trials
        });
        // Guards have their own number of trials.
        let class = |case| usize::from(self.kind(case).is_some_and(CaseKind::is_guarded));
        let shared = || {
            (0..self.matches.len()).filter_map(|case| Some(([case, self.in_b(case)?], class(case))))
        };
        for side in (0..2)
            .filter(|&side| with_absent && self.runs[side].experiment.design.planned_trials == 0)
        {
            let mut most = [0; 2];
            shared()
                .for_each(|(case, class)| most[class] = most[class].max(trials[side][case[side]]));
            for (case, class) in shared() {
                let expected = most[class].min(trials[1 - side][case[1 - side]]);
                trials[side][case[side]] = trials[side][case[side]].max(expected);
            }
        }
        trials
    }

    /// How many rows each side seems to lack.
    pub fn absent_trials(&self) -> [usize; 2] {
        let runs = self.observations();
        if runs.iter().all(|run| run.trials() == run.ids.len()) {
            return [0; 2];
        }
        let trials = self.trials(true);
        [0, 1].map(|side| {
            trials[side].iter().map(|&count| count as usize).sum::<usize>() - runs[side].trials()
        })
    }

    /// Those of `cases` that have a value on both sides, with their clusters.
    pub fn gather(
        &self,
        metric: &Metric,
        cases: impl Iterator<Item = (usize, [Total; 2])>,
    ) -> Paired {
        let most = cases.size_hint().1.unwrap_or(0);
        let sides = [(); 2].map(|()| Vec::with_capacity(most));
        let mut paired = Paired { is_rate: metric.is_rate, sides, ..Paired::default() };
        for (case, [a, b]) in cases.filter(|(_, totals)| totals.iter().all(Total::is_known)) {
            paired.cases.push(case as u32);
            paired.sides[0].push(a);
            paired.sides[1].push(b);
        }
        paired.clusters =
            cluster_labels(paired.cases.iter().map(|&case| *self.clusters.get(case as usize)?));
        paired
    }

    /// The worst and best value: possible ones for a rate, and otherwise those seen.
    pub fn extremes(&self, metric: &Metric) -> (f64, f64) {
        let series = self
            .observations()
            .into_iter()
            .zip(&metric.columns)
            .filter_map(|(run, name)| run.metric(name));
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let (low, high) = match metric.is_rate {
            true => (0.0, 1.0),
            false => series
                .flat_map(|series| series.known())
                .fold((f64::INFINITY, f64::NEG_INFINITY), widen),
        };
        if metric.lower_is_better { (high, low) } else { (low, high) }
    }
}

fn nothing_graded(run: &Results, what: &str) -> Error {
    let Results { experiment, observations } = run;
    let commonest = observations.failures.iter().max_by_key(|(_, failure)| failure.trials);
    let cause = commonest.map(|(cause, _)| format!(" ({cause})")).unwrap_or_default();
    Error::new(Reason::Incomplete, format!("`{}` has no {what}{cause}", experiment.name))
        .help("fix the cause and finish the run, or choose another column with `--metric`")
}
