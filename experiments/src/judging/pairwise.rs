//! Shows pairwise judges both outputs of each shared case, in both orders.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use trialgate_datasets::{GraderVersion, Store};
use trialgate_graders::{GraderSpec, PairwiseJudge, Position, Setup};
use trialgate_records::{Case, Error, GraderError, Meter, Outcome, Result, Spend, Split, shorten};
use trialgate_stats::Level;

use super::Judged;
use crate::analysis::{Bar, Confusion, JudgeStanding, Preference, Preferences, Winner};
use crate::run::{Document, environment_redactor};

/// A judge that fails this often in a row is down, and is asked no more.
const MOST_ERRORS_IN_A_ROW: usize = 10;
const ERROR_CHARS: usize = 500;

pub(super) struct Panelist {
    pub judge: PairwiseJudge,
    tuned_on: Vec<Split>,
}

/// The two outputs of a case. One is `None` if its task ended in an error.
pub(super) struct Contest {
    /// The case's number in A.
    number: usize,
    case: Case,
    split: Option<Split>,
    outputs: [Option<String>; 2],
}

/// Builds the judges of `specs`, each a file or inline JSON.
pub(super) fn load(specs: &[String], setup: &Setup) -> Result<Vec<Panelist>> {
    let mut all: Vec<Panelist> = Vec::new();
    for spec in specs {
        let mut document = Document::load(spec, "--pairwise", Path::new(""))?;
        if let Some(fields) = document.value.as_object_mut() {
            fields.entry("kind").or_insert("pairwise".into());
            if !all.is_empty() {
                fields.entry("name").or_insert(format!("pairwise-{}", all.len() + 1).into());
            }
        }
        let spec: GraderSpec = document.parse()?;
        let judge = spec.build_pairwise(setup).map_err(|error| document.blame(&["kind"], error))?;
        let mut earlier = all.iter().map(|other| &other.judge);
        if let Some(twin) = earlier.find(|it| it.name == judge.name || it.version == judge.version)
        {
            let cause = format!("this judge has the name or the settings of `{}`", twin.name);
            return Err(document
                .error(cause)
                .help("a judge cannot bear itself out: give each once"));
        }
        all.push(Panelist { judge, tuned_on: spec.tuned_on().into() });
    }
    Ok(all)
}

/// Each shared case's first trial that ran, on either side. `changed` cases are left out.
pub(super) fn contests(runs: [&Judged<'_>; 2], changed: &[String]) -> Result<Vec<Contest>> {
    let (rows, trials) = (runs.map(Judged::rows_by_case), [runs[0].trials()?, runs[1].trials()?]);
    let first = |side: usize, case: usize| {
        let ran = rows[side][case]
            .iter()
            .filter(|&&row| runs[side].run().outcomes[row] != Outcome::Infra);
        ran.copied().min_by_key(|&row| trials[side].numbers[row])
    };
    let changed: BTreeSet<_> = changed.iter().map(String::as_str).collect();
    let pair =
        |(number, id)| Some((number, [first(0, number)?, first(1, runs[1].run().ids.find(id)?)?]));
    let cases = runs[0].run().ids.iter().enumerate().filter(|(_, id)| !changed.contains(id));
    let pairs: Vec<_> = cases.filter_map(pair).collect();
    let [a, b] =
        [0, 1].map(|side| runs[side].shown(&pairs.iter().map(|(_, rows)| rows[side]).collect()));
    let (mut a, mut b) = (a?, b?);
    let contest = |(number, rows): (usize, [usize; 2])| {
        let (a, b) = (a.remove(&rows[0])?, b.remove(&rows[1])?);
        let case = if a.case.input == "" { b.case } else { a.case };
        Some(Contest {
            number,
            case,
            split: trials[0].splits[number],
            outputs: [a.output, b.output],
        })
    };
    Ok(pairs.into_iter().filter_map(contest).collect())
}

impl Contest {
    /// Whether a judge would see the outputs without knowing what was asked.
    pub fn lacks_input(&self) -> bool {
        self.case.input == ""
    }

    pub fn id(&self) -> &str {
        &self.case.id
    }
}

impl Panelist {
    /// Calls `tick` after each case. No call starts once it has spent `cap_usd`.
    pub async fn judge_all(
        &self,
        contests: &[Contest],
        cap_usd: Option<f64>,
        tick: &dyn Fn(),
    ) -> (Vec<Preference>, Option<f64>) {
        let redactor = environment_redactor().with_secrets(self.judge.secrets());
        let (spent, streak) = (&Cell::new(Spend::default()), &Cell::new(0));
        let judge_one = async |contest: &Contest| {
            let (orders, asked) = match &contest.outputs {
                [a, b] if a == b => (Ok([Winner::Tie; 2]), false),
                [_, None] => (Ok([Winner::A; 2]), false),
                [None, _] => (Ok([Winner::B; 2]), false),
                _ if streak.get() >= MOST_ERRORS_IN_A_ROW => {
                    (Err(format!("not asked, after {MOST_ERRORS_IN_A_ROW} errors in a row")), true)
                }
                _ if cap_usd.is_some_and(|cap| spent.get().cost_usd.unwrap_or(0.0) >= cap) => {
                    (Err("not asked, as `--max-cost` was reached".into()), true)
                }
                [Some(a), Some(b)] => {
                    let meter = Meter::default();
                    let orders = self.both_orders(&contest.case, a, b, &meter).await;
                    spent.update(|mut total| {
                        total += meter.spent();
                        total
                    });
                    streak.set(if orders.is_ok() { 0 } else { streak.get() + 1 });
                    (
                        orders.map_err(|it| shorten(&redactor.redact(&it.0), ERROR_CHARS).into()),
                        true,
                    )
                }
            };
            tick();
            Preference { case: contest.number, orders, asked }
        };
        let mut cases: Vec<_> = stream::iter(contests)
            .map(judge_one)
            .buffer_unordered(self.judge.concurrency)
            .collect()
            .await;
        cases.sort_unstable_by_key(|one| one.case);
        (cases, spent.get().cost_usd)
    }

    async fn both_orders(
        &self,
        case: &Case,
        a: &str,
        b: &str,
        meter: &Meter,
    ) -> Result<[Winner; 2], GraderError> {
        let prefer = |outputs| self.judge.prefer(case, outputs, meter);
        let (forward, backward) = join(prefer([a, b]), prefer([b, a])).await;
        let winner = |position, [first, second]: [Winner; 2]| match position {
            Position::First => first,
            Position::Second => second,
            Position::Tie => Winner::Tie,
        };
        Ok([winner(forward?, [Winner::A, Winner::B]), winner(backward?, [Winner::B, Winner::A])])
    }

    /// Calibrates the judge on the labelled cases that it was not tuned on, and stores the result.
    pub fn conclude(
        &self,
        (cases, cost_usd): (Vec<Preference>, Option<f64>),
        contests: &[Contest],
        winners: Option<&HashMap<String, Winner>>,
        level: Level,
        store: &Store,
    ) -> Result<Preferences> {
        let judge =
            GraderVersion { name: self.judge.name.clone(), version: self.judge.version.clone() };
        let calibration = winners.map(|winners| {
            let is_fresh =
                |contest: &Contest| contest.split.is_none_or(|it| !self.tuned_on.contains(&it));
            let pair = |(one, contest): (&Preference, &Contest)| {
                let label =
                    *winners.get(contest.id()).filter(|_| one.asked && is_fresh(contest))?;
                Some((one.winner().map(|winner| winner as usize), label as usize))
            };
            let pairs = cases.iter().zip(contests).filter_map(pair);
            Confusion::of(Winner::ALL.len(), pairs).calibrate(false, Bar::default(), level)
        });
        calibration
            .iter()
            .try_for_each(|found| store.save_calibration(&found.record(judge.clone())))?;
        let standing = JudgeStanding::of(&judge, &store.calibrations()?);
        Ok(Preferences { standing, calibration, cases, cost_usd })
    }
}

pub(super) fn unmatched_winners(path: &Path) -> Error {
    Error::input(format!("no label in {} is about a shared case", path.display()))
        .help("give each case's id and its `winner`: a, b or tie")
}
