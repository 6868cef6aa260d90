//! How often a change that does nothing is called Helped or Regressed. The figures in
//! docs/improve.md come from `cargo test --test cli false_verdicts_in_full -- --ignored --nocapture`.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trialgate::improve::check::{Evidence, Observed, Verdict};

/// Independent flags, each with its share of the chance of one.
const FLAGS: [(&str, f64); 4] = [
    ("no-verification", 0.5),
    ("premature-completion", 0.25),
    ("looping", 0.15),
    ("test-tamper", 0.1),
];

/// The shares of histories with Helped and with Regressed: at the last look, at any look, and at
/// any look without being provisional. Each has `size` sessions before, and a look after each of
/// as many after. `rates` are the flags that a session has on average, before and after.
fn verdicts(size: usize, rates: [f64; 2], histories: usize) -> [[f64; 2]; 3] {
    let (mut random, mut shares) = (ChaCha8Rng::seed_from_u64(size as u64), [[0.0; 2]; 3]);
    for _ in 0..histories {
        let [before, after] = rates.map(|rate| {
            let session = |_| {
                let raised = FLAGS.iter().filter(|(_, share)| random.random_bool(rate * share));
                Observed { flags: raised.map(|(flag, _)| *flag).collect(), ..Observed::default() }
            };
            (0..size).map(session).collect::<Vec<_>>()
        });
        let mut seen = [[false; 2]; 3];
        for look in 1..=size {
            let evidence = Evidence::new(&before, &after[..look], Vec::new()).unwrap();
            for (kind, verdict) in [Verdict::Helped, Verdict::Regressed].into_iter().enumerate() {
                seen[0][kind] = evidence.verdict() == verdict;
                seen[1][kind] |= seen[0][kind];
                seen[2][kind] |= seen[0][kind] && evidence.holds_at_any_time();
            }
        }
        for (share, seen) in shares.as_flattened_mut().iter_mut().zip(seen.as_flattened()) {
            *share += f64::from(*seen) / histories as f64;
        }
    }
    shares
}

#[test]
fn false_verdicts_stay_under_the_level_for_one_look_and_for_the_bound() {
    let [once, watched, firm] =
        verdicts(30, [0.6, 0.6], 300).map(|[helped, regressed]| helped + regressed);
    assert!(once <= 0.1 && firm <= 0.1 && watched > once, "{once} {watched} {firm}");
    assert!(verdicts(30, [1.2, 0.05], 20)[2][0] > 0.9);
}

#[test]
#[ignore = "takes a minute, and prints a table"]
fn false_verdicts_in_full() {
    for rates in [[0.2, 0.2], [0.6, 0.6], [0.6, 0.2]] {
        for size in [10, 30, 100] {
            let cells = verdicts(size, rates, 2000)
                .map(|it| format!("{:.1}% / {:.1}%", it[0] * 100.0, it[1] * 100.0));
            println!("| {rates:?} | {size} | {} |", cells.join(" | "));
        }
    }
}
