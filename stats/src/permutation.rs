//! The permutation test of two independent samples.

use rand::seq::SliceRandom;
use rand::{Rng, RngExt};
use rand_chacha::ChaCha8Rng;

use crate::blocks::fill_blocks;
use crate::numeric::search::quantile;
use crate::numeric::sums::{Moments, sum};
use crate::{Error, Estimate, Resampling, check};

/// Every split is counted if that takes no more than about this many steps.
const ENUMERATED_WORK: f64 = 1e7;

/// From this many values, [`Subsets`] is quicker than shuffling, unless one sample is a sliver.
const LARGE: usize = 256;

/// Which centre of two samples to compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Centre {
    /// The mean.
    Mean,
    /// The median, which a few huge values cannot move.
    Median,
}

/// Tests whether two independent samples come from one distribution. The value is B's centre minus
/// A's.
///
/// The p-value is the share of ways to split the pooled values into samples of these sizes whose
/// centres are at least as far apart. It is exact where there are few splits. Otherwise it is
/// (hits + 1) / (draws + 1), and `method.resampling` is set. Samples that differ only in spread can
/// also give a small p-value. For the same cases under two arms, use
/// [`mean_difference`](crate::mean_difference).
///
/// Pitman (1937), Supplement to the Journal of the Royal Statistical Society 4(1), 119-130.
///
/// # Errors
///
/// If a sample is empty, there are no resamples, or a value is not finite or beyond ±1e100.
///
/// # Example
///
/// ```
/// use trialgate_stats::{Centre, Resampling, permutation_test};
///
/// let test = permutation_test(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0], Centre::Mean, Resampling::default())?;
/// assert_eq!((test.value, test.p_value), (3.0, Some(2.0 / 20.0)));
/// # Ok::<(), trialgate_stats::Error>(())
/// ```
pub fn permutation_test(
    a: &[f64],
    b: &[f64],
    centre: Centre,
    resampling: Resampling,
) -> Result<Estimate, Error> {
    let extent = check::numbers(a, "values of A")?.join(check::numbers(b, "values of B")?);
    check::resamples(resampling)?;
    let (name, centre_of): (_, fn(&[f64]) -> f64) = match centre {
        Centre::Mean => ("permutation-means", |values| Moments::of(values).mean),
        Centre::Median => ("permutation-medians", |values| quantile(&mut values.to_vec(), 0.5)),
    };
    let mut estimate = Estimate::bare(name, centre_of(b) - centre_of(a), a.len() + b.len());
    // The slack keeps decimal ties tied.
    let threshold = estimate.value.abs() - 1e-13 * extent.magnitude();

    let mut sorted = [a, b].concat();
    sorted.sort_unstable_by(f64::total_cmp);
    let pool = Pool { total: sum(&sorted), sorted, centre };
    let (size, smaller) = (pool.sorted.len(), a.len().min(b.len()));
    let steps = smaller + size / 64;
    let splits: f64 = (0..smaller).map(|i| (size - i) as f64 / (i + 1) as f64).product();
    let p = if splits * steps as f64 <= ENUMERATED_WORK {
        let mut chosen: Vec<usize> = (0..smaller).collect();
        let mut hits = u32::from(pool.gap(&chosen) >= threshold);
        while next_choice(&mut chosen, size) {
            hits += u32::from(pool.gap(&chosen) >= threshold);
        }
        f64::from(hits) / splits.round()
    } else {
        estimate.method.resampling = Some(resampling);
        let is_large = centre == Centre::Mean && (LARGE..=16 * smaller).contains(&size);
        let subsets = is_large.then(|| Subsets::of(&pool.sorted));
        let mut extreme = vec![false; resampling.resamples];
        fill_blocks(
            &mut extreme,
            256,
            resampling.seed,
            resampling.resamples * steps,
            |rng, block| {
                if let Some(subsets) = &subsets {
                    let mut members = vec![0; size.div_ceil(64)];
                    return block.fill_with(|| {
                        subsets.draw(rng, smaller, &mut members);
                        pool.gap_of_means(subsets.sum(&members), smaller) >= threshold
                    });
                }
                let mut indexes: Vec<usize> = (0..size).collect();
                block.fill_with(|| pool.gap(indexes.partial_shuffle(rng, smaller).0) >= threshold);
            },
        );
        (extreme.iter().filter(|&&hit| hit).count() + 1) as f64 / (extreme.len() + 1) as f64
    };
    Ok(Estimate { p_value: Some(p), ..estimate })
}

/// Both samples together.
struct Pool {
    sorted: Vec<f64>,
    total: f64,
    centre: Centre,
}

impl Pool {
    /// How far the centre of the `chosen` values is from that of the rest.
    fn gap(&self, chosen: &[usize]) -> f64 {
        let (inside, outside) = (chosen.len(), self.sorted.len() - chosen.len());
        if self.centre == Centre::Mean {
            let sum: f64 = chosen.iter().map(|&index| self.sorted[index]).sum();
            return self.gap_of_means(sum, inside);
        }
        // The pool is in order, so a median is found by counting bits.
        let mut members = vec![0u64; self.sorted.len().div_ceil(64)];
        chosen.iter().for_each(|index| members[index / 64] |= 1 << (index % 64));
        let median = |invert: u64, len: usize| {
            let ranked =
                |rank| self.sorted[nth_bit(members.iter().map(|word| word ^ invert), rank)];
            ranked((len - 1) / 2).midpoint(ranked(len / 2))
        };
        (median(0, inside) - median(u64::MAX, outside)).abs()
    }

    /// How far the mean of `count` values with this `sum` is from that of the rest.
    fn gap_of_means(&self, sum: f64, count: usize) -> f64 {
        (sum / count as f64 - (self.total - sum) / (self.sorted.len() - count) as f64).abs()
    }
}

/// Subsets of some values, with a bit for each value.
struct Subsets {
    size: usize,
    /// For each four values, the sums of their 16 subsets.
    sums: Vec<[f64; 16]>,
}

impl Subsets {
    fn of(values: &[f64]) -> Self {
        let sums = |four: &[f64]| {
            std::array::from_fn(|bits| {
                four.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1).map(|it| it.1).sum()
            })
        };
        let mut sums: Vec<[f64; 16]> = values.chunks(4).map(sums).collect();
        sums.resize(16 * values.len().div_ceil(64), [0.0; 16]);
        Self { size: values.len(), sums }
    }

    /// Draws `count` members, which is at most half. Each value gets in by chance, and then random
    /// ones are added or removed. No step favours any value, so every subset is as likely.
    fn draw(&self, rng: &mut ChaCha8Rng, count: usize, members: &mut [u64]) {
        // The chance, in 64ths. Each of its binary digits takes a random word.
        let chance = (64 * count + self.size / 2) / self.size;
        members.fill_with(|| {
            (chance.trailing_zeros()..6).fold(0, |word, digit| match chance >> digit & 1 {
                1 => word | rng.next_u64(),
                _ => word & rng.next_u64(),
            })
        });
        let last = members.len() - 1;
        members[last] >>= 64 * members.len() - self.size;
        let drawn: usize = members.iter().map(|word| word.count_ones() as usize).sum();
        let (mut wrong, to_flip) = (drawn.abs_diff(count), u64::from(drawn > count));
        while wrong > 0 {
            let index = rng.random_range(0..self.size);
            let flips = u64::from(members[index / 64] >> (index % 64) & 1 == to_flip);
            members[index / 64] ^= flips << (index % 64);
            wrong -= flips as usize;
        }
    }

    fn sum(&self, members: &[u64]) -> f64 {
        let of_word = |(word, sums): (&u64, &[[f64; 16]; 16])| {
            (0..16).map(|at| sums[at][(word >> (4 * at) & 15) as usize]).sum::<f64>()
        };
        members.iter().zip(self.sums.as_chunks::<16>().0).map(of_word).sum()
    }
}

/// The position of the set bit that has `rank` others before it.
fn nth_bit(words: impl Iterator<Item = u64>, mut rank: usize) -> usize {
    let mut position = 0;
    for word in words {
        let ones = word.count_ones() as usize;
        if rank < ones {
            return position
                + (0..rank).fold(word, |word, _| word & (word - 1)).trailing_zeros() as usize;
        }
        (rank, position) = (rank - ones, position + 64);
    }
    position
}

/// Steps to the next ascending choice of indexes below `size`, if there is one.
fn next_choice(chosen: &mut [usize], size: usize) -> bool {
    let room = size - chosen.len();
    let Some(place) = (0..chosen.len()).rfind(|&place| chosen[place] < room + place) else {
        return false;
    };
    let next = chosen[place] + 1;
    chosen[place..].iter_mut().zip(next..).for_each(|(index, value)| *index = value);
    true
}
