//! The tests of one side against the other.

use std::collections::BTreeSet;

use serde::Serialize;
use statrs::function::beta::ln_beta;
use statrs::statistics::{Data, Median};
use trialgate_records::{Error, Result};
use trialgate_stats::{Centre, Resampling, fisher, holm, permutation_test};

use super::{ALPHA, Adherence};

const SHUFFLES: Resampling = Resampling { resamples: 2_000, seed: 0 };
const LEAST_FOR_WORK: usize = 5;
const COSTLIER: f64 = 1.25;

/// What is measured of one session.
#[derive(Clone, Debug, Default)]
pub struct Observed<'a> {
    /// Its failure flags.
    pub flags: BTreeSet<&'a str>,
    /// Its tool calls.
    pub tool_calls: f64,
    /// Its wall time.
    pub duration_ms: f64,
}

/// Everything that a verdict rests on.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    /// Sessions with any failure flag.
    pub flagged: Share,
    /// Sessions with each flag that either side has.
    pub flags: Vec<FlagShare>,
    /// Sessions that follow each new line that can be checked.
    pub adherence: Vec<Adherence>,
    /// Given only if it was tested, and a median differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
}

/// How many sessions on each side have something.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Share {
    /// How many before.
    pub before: usize,
    /// How many after.
    pub after: usize,
    /// Fisher's, two-sided. For one flag, it is Holm-adjusted.
    pub p: f64,
    #[serde(skip)]
    pub(crate) sizes: [usize; 2],
}

/// The sessions with one flag.
#[derive(Clone, Debug, Serialize)]
pub struct FlagShare {
    /// The flag.
    pub flag: String,
    /// Its counts.
    #[serde(flatten)]
    pub share: Share,
}

/// How much a session takes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Work {
    /// Its tool calls.
    pub tool_calls: Shift,
    /// Its wall time.
    pub duration_ms: Shift,
}

/// One measure of work on each side.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Shift {
    /// The median before.
    pub before: f64,
    /// The median after.
    pub after: f64,
    /// That of the permutation test on the mean of ln(1 + x).
    pub p: f64,
    /// Whether the median rose by a quarter, and the test finds a rise too.
    pub costlier: bool,
}

impl Share {
    /// `counts` of `sizes` sessions, before and after.
    pub(crate) fn new(counts: [usize; 2], sizes: [usize; 2]) -> Self {
        let table =
            [0, 1].map(|side| [counts[side], sizes[side] - counts[side]].map(|it| it as u64));
        Self { before: counts[0], after: counts[1], p: fisher(table).p_value.unwrap_or(1.0), sizes }
    }

    pub(crate) fn is_higher(&self) -> bool {
        self.after * self.sizes[0] > self.before * self.sizes[1]
    }

    pub(crate) fn rose(&self) -> bool {
        self.p <= ALPHA && self.is_higher()
    }

    pub(crate) fn fell(&self) -> bool {
        self.p <= ALPHA && self.after * self.sizes[0] < self.before * self.sizes[1]
    }

    /// Whether the shares differ, by a test that may be repeated after every session and is one of
    /// `family` such tests.
    ///
    /// The ratio is of the likelihood of two rates, each averaged over a uniform prior, to that of
    /// the best single rate. With no difference it is at most a martingale of mean 1, so by Ville's
    /// inequality it ever reaches 1/α with a chance of at most α.
    pub(crate) fn differs_at_any_time(&self, family: usize) -> bool {
        let averaged =
            |hits: usize, size: usize| ln_beta(hits as f64 + 1.0, (size - hits) as f64 + 1.0);
        let (hits, size) = (self.before + self.after, self.sizes[0] + self.sizes[1]);
        let fitted = |count: usize| count as f64 * (count.max(1) as f64 / size as f64).ln();
        let ratio = averaged(self.before, self.sizes[0]) + averaged(self.after, self.sizes[1])
            - (fitted(hits) + fitted(size - hits));
        ratio >= (family as f64 / ALPHA).ln()
    }
}

impl Evidence {
    /// Tests `after` against `before`.
    ///
    /// # Errors
    ///
    /// If a measure of work is negative or not finite.
    pub fn new(before: &[Observed], after: &[Observed], adherence: Vec<Adherence>) -> Result<Self> {
        let sides = [before, after];
        let share = |has: &dyn Fn(&Observed) -> bool| {
            Share::new(
                sides.map(|side| side.iter().filter(|it| has(it)).count()),
                sides.map(<[_]>::len),
            )
        };
        let names: BTreeSet<_> = before.iter().chain(after).flat_map(|it| &it.flags).collect();
        let of_flag = |&&flag: &&&str| FlagShare {
            flag: flag.into(),
            share: share(&|it| it.flags.contains(flag)),
        };
        let mut flags: Vec<_> = names.iter().map(of_flag).collect();
        let adjusted =
            holm(&flags.iter().map(|it| it.share.p).collect::<Vec<_>>()).map_err(Error::input)?;
        flags.iter_mut().zip(adjusted).for_each(|(flag, p)| flag.share.p = p);
        Ok(Self {
            flagged: share(&|it| !it.flags.is_empty()),
            flags,
            adherence,
            work: work(sides)?,
        })
    }
}

fn work(sides: [&[Observed]; 2]) -> Result<Option<Work>> {
    if sides.iter().any(|side| side.len() < LEAST_FOR_WORK) {
        return Ok(None);
    }
    let values =
        |of: fn(&Observed) -> f64| sides.map(|side| side.iter().map(of).collect::<Vec<_>>());
    let medians = |values: &[Vec<f64>; 2]| values.clone().map(|side| Data::new(side).median());
    let shift = |values: &[Vec<f64>; 2]| {
        let [before, after] = medians(values);
        let logs =
            values.each_ref().map(|side| side.iter().map(|it| it.ln_1p()).collect::<Vec<_>>());
        let test =
            permutation_test(&logs[0], &logs[1], Centre::Mean, SHUFFLES).map_err(Error::input)?;
        let p = test.p_value.unwrap_or(1.0);
        let costlier =
            after > before && after >= COSTLIER * before && test.value > 0.0 && p <= ALPHA;
        Result::<_>::Ok(Shift { before, after, p, costlier })
    };
    let (calls, times) = (values(|it| it.tool_calls), values(|it| it.duration_ms));
    if [&calls, &times].map(medians).iter().all(|[before, after]| before == after) {
        return Ok(None);
    }
    Ok(Some(Work { tool_calls: shift(&calls)?, duration_ms: shift(&times)? }))
}
