use std::fmt::Write;

use rand::RngExt;
use trialgate::analysis::Analysis;
use trialgate::analysis::planning::{Assumed, PowerRequest, power_from_pilot, power_from_rates};
use trialgate::datasets::{Query, Results};

use super::simulation::{Random, finds_better, luck, read, seeded};
use super::with_runs;
use crate::support::{Project, assert_near};

#[test]
fn a_change_that_only_fixes_needs_the_cases_that_give_six_fixes() {
    // Six fixes and no break are the least that give p < 0.05, and Binomial(78, 0.1) is the first
    // to reach six 80% of the time.
    let project = Project::new();
    let plan = "exp power --rate 0.7 --flip 10% --effect 10% --cases 78 --trial-cost 0.5";
    let found = project.json(plan, 0);
    assert_eq!(found["needed"]["cases"], 78);
    assert_eq!(found["needed"]["cost_usd"], 78.0);
    assert_near(&found["given"]["power"], 0.8042, 1e-4);
    assert_near(&found["smallest_effect"], 0.1, 1e-3);
    project.run(plan).says(&["78 cases × 1 trial (156 trials in all, $78.00) to find 10.0 points"]);
    project.run("exp power --rate 0.7 --flip 0.1 --cases 5").exits(0).says(&["no difference"]);
}

#[test]
fn a_pilot_plans_as_its_flips_do_and_copies_of_its_trials_buy_nothing() {
    let project = with_runs(&[("a", &"1100110010".repeat(4)), ("b", &"1100110001".repeat(4))]);
    let cases = |from: &str| {
        project.json(&format!("exp power {from} --effect 5%"), 0)["needed"]["cases"].clone()
    };
    let table = project.read("runs.csv");
    project.write("copied.csv", table.clone() + &table.split_once('\n').unwrap().1.repeat(2));
    assert_eq!(cases("runs.csv"), cases("--rate 0.5 --flip 0.2"));
    assert_eq!(cases("runs.csv"), cases("copied.csv"));
}

#[test]
fn the_variance_splits_as_it_was_made() {
    // Each arm's trials lie 1 either side of its mean, and the cases' differences are 0, 4 and 8:
    // a variance of 16, of which (2 + 2) / 2 comes from the trials.
    let rows = (0..12).map(|row| {
        let (arm, case, trial) = (row / 6, row / 2 % 3, row % 2);
        format!("r{arm},{case},{},0.1", 4 * arm * case + 2 * trial)
    });
    let project = Project::new();
    project.lines("runs.csv", ["run,id,score,cost_usd".into()].into_iter().chain(rows));
    let found = project.json("exp power runs.csv --effect 1", 0);
    assert_near(&found["variance"]["between_cases"], 14.0, 1e-9);
    assert_near(&found["variance"]["between_trials"], 4.0, 1e-9);
    // Cohen's paired t test needs 128 cases for an effect of a quarter of a deviation.
    assert_eq!(found["needed"]["cases"], 128);
    assert_near(&found["needed"]["cost_usd"], 128.0 * 4.0 * 0.1, 1e-9);
    assert_eq!(found["variance"]["cheaper"], "cases");
    project.run("exp power runs.csv --effect 1 --case-cost 20").exits(0).says(&["more trials"]);
    project.run("exp power runs.csv --effect 5%").exits(2).says(&["only for a rate"]);
}

#[test]
fn what_cannot_be_planned_is_refused() {
    let project = with_runs(&[("a", "1010"), ("b", "1100"), ("c", "1???")]);
    for (flags, cause) in [
        ("", "a pilot or a pass rate"),
        ("--rate 0.7", "nothing to plan for"),
        ("--rate 0.7 --effect 5", "below 1"),
        ("--rate 0.7 --effect 0", "other than 0"),
        ("--rate 0.98 --effect 5%", "cannot change by"),
        ("--rate 0.9 --flip 0.5 --effect -5%", "at most 25.0%"),
        ("--rate 0.99 --flip 0.5 --cases 30", "differ on at most"),
        ("--rate 0.7 --effect 1e-9", "a billion cases"),
        ("--rate 0.7 --effect 5% --power 1", "below 1"),
        ("--rate 0.7 --effect 5% --trials 3", "pilot with repeats"),
        ("--rate 0.7 --cases 0", "from 1 to"),
        ("runs.csv", "holds 3"),
        ("runs.csv#a runs.csv#c", "needs 2"),
    ] {
        project.run(&format!("exp power {flags}")).exits(2).says(&[cause, "help:"]);
    }
    project.run("exp power --rate 0.7 --effect NaN").exits(2).says(&["write a number"]);
}

/// A kind of experiment in which B is truly better by a known amount.
#[derive(Clone, Copy, Debug)]
enum World {
    /// One trial; just one arm passes this share of the cases.
    Flips(f64),
    /// Each case has its own chance of passing, and its own response to B.
    Repeats,
    /// Skewed scores.
    Scores,
    /// Clusters of five cases share their response to B.
    Clusters,
}

impl World {
    fn draw(self, effect: f64, cases: u64, trials: u32, random: &mut Random) -> [Results; 2] {
        let metric = if matches!(self, Self::Scores) { "score" } else { "pass" };
        let (mut table, mut response) = (format!("run,id,cluster,{metric}\n"), 0.0);
        for case in 0..cases {
            let is_clustered = matches!(self, Self::Clusters);
            let cluster = if is_clustered { (case / 5).to_string() } else { String::new() };
            if !is_clustered || case % 5 == 0 {
                response = effect + if random.random() { 0.25 } else { -0.25 };
            }
            let chance = random.random_range(0.25..0.55);
            for _ in 0..trials {
                let (first, second): (f64, f64) = random.random();
                let [a, b] = match self {
                    Self::Flips(flip) => {
                        let a_only = (flip - effect) / 2.0;
                        [first < a_only, (a_only..flip).contains(&first)]
                            .map(|alone| f64::from(alone || first >= flip && second < 0.5))
                    }
                    Self::Scores => [chance + first.powi(3), chance + response + second.powi(3)],
                    _ => [first < chance, second < chance + response].map(f64::from),
                };
                writeln!(table, "a,{case},{cluster},{a}\nb,{case},{cluster},{b}").unwrap();
            }
        }
        read(&table, &Query::default()).try_into().unwrap()
    }
}

/// How often the planned cases find the effect, and their mean number. With `pilot` (its cases
/// and trials), every experiment is planned from a pilot of its own.
fn achieved(
    world: World,
    request: &PowerRequest,
    pilot: Option<(u64, u32)>,
    draws: usize,
) -> [f64; 2] {
    let (mut random, analysis, effect) = (seeded(3), Analysis::default(), request.effect.unwrap());
    let (mut found, mut cases) = (0, 0);
    for _ in 0..draws {
        let plan = match (pilot, world) {
            (Some((cases, trials)), _) => {
                let [a, b] = world.draw(effect, cases, trials, &mut random);
                power_from_pilot(&a, &b, request, &analysis)
            }
            (None, World::Flips(flip)) => {
                power_from_rates(Assumed { rate: 0.45, flip: Some(flip) }, request, &analysis)
            }
            _ => panic!("only flips can be planned for without a pilot"),
        };
        let needed = plan.unwrap().needed.unwrap();
        let [a, b] = world.draw(effect, needed.cases, needed.trials, &mut random);
        found += u64::from(finds_better(&a, &b));
        cases += needed.cases;
    }
    [found, cases].map(|total| total as f64 / draws as f64)
}

fn finding(effect: f64) -> PowerRequest {
    PowerRequest { effect: Some(effect), ..PowerRequest::default() }
}

#[test]
fn the_cases_asked_for_give_the_stated_power() {
    for (world, pilot) in [(World::Flips(0.3), None), (World::Repeats, Some((40, 2)))] {
        let [power, _] = achieved(world, &finding(0.2), pilot, 100);
        assert!((power - 0.8).abs() <= luck(0.8, 100), "{world:?}: {power}");
    }
}

#[test]
#[ignore = "the full simulation"]
fn the_cases_asked_for_give_the_stated_power_in_full() {
    let mut worst = 0f64;
    for (world, request, pilot) in [
        (World::Flips(0.1), finding(0.1), None),
        (World::Flips(0.15), finding(0.05), None),
        (World::Flips(0.3), PowerRequest { power: 0.9, ..finding(0.15) }, None),
        (World::Flips(0.2), finding(0.1), Some((100, 1))),
        (World::Repeats, finding(0.1), Some((100, 3))),
        (World::Repeats, PowerRequest { trials: Some(5), ..finding(0.15) }, Some((100, 2))),
        (World::Scores, finding(0.1), Some((100, 1))),
        (World::Clusters, finding(0.15), Some((150, 1))),
    ] {
        let [power, cases] = achieved(world, &request, pilot, 1000);
        let PowerRequest { effect, trials, power: stated, .. } = request;
        println!(
            "power, {world:?}, pilot {pilot:?}, effect {effect:?}, trials {trials:?}: \
             {cases:.0} cases give {power:.3} for {stated}"
        );
        worst = worst.max((power - stated).abs());
    }
    assert!(worst <= 0.05);
}
