//! Known truths, put through the real runner, store and gate. The full sizes are ignored by
//! default: `cargo test --release --test cli steering::simulations -- --ignored --nocapture`.

use std::sync::Arc;

use trialgate::analysis::{Analysis, Decision, Gate, Margin, Policy, compare};
use trialgate::datasets::{Dataset, Query, Store};
use trialgate::graders::{GraderSpec, Setup, async_trait};
use trialgate::records::{Case, Fault, stable_hash};
use trialgate::run::{Answer, Call, Control, Plan, Run, Task};
use trialgate::steer::{
    Sweep, SweepDecision, SweepOptions, SweepResult, execute_with_looks, stop_rule,
};

fn uniform(parts: &[&str]) -> f64 {
    stable_hash(parts) as f64 / 2_f64.powi(64)
}

/// Passes a case with a chance that is arcsine-distributed over cases: most are nearly always or
/// nearly never solved. An effect moves every case the same share of the way to its limit.
struct Agent {
    world: String,
    name: String,
    effect: f64,
    /// Cases of the guard suite that it always fails, of every four.
    breaks: u64,
}

#[async_trait]
impl Task for Agent {
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        let base =
            (uniform(&[&self.world, call.case_id]) * std::f64::consts::FRAC_PI_2).sin().powi(2);
        let chance = match call.case_id.strip_prefix('g') {
            Some(number) if number.parse::<u64>().unwrap() % 4 < self.breaks => 0.0,
            Some(_) => 0.5 + base / 2.0,
            None => base + 2.0 * self.effect * if self.effect > 0.0 { 1.0 - base } else { base },
        };
        Ok((uniform(&[&self.world, &self.name, call.case_id, &call.trial.to_string()]) < chance)
            .to_string()
            .into())
    }
}

fn cases(name: &str, count: usize) -> Arc<Dataset> {
    Dataset::new(
        name,
        (0..count).map(|at| Case::new(format!("{}{at}", &name[..1]), at).expecting("true")),
    )
    .unwrap()
    .into()
}

fn plan(dataset: &Arc<Dataset>, world: u64, effects: &[f64], breaks: u64) -> Plan {
    let agent = |at: usize| Agent {
        world: world.to_string(),
        name: at.to_string(),
        effect: effects[at],
        breaks: if at == 0 { 0 } else { breaks },
    };
    let mut plan = (0..effects.len())
        .fold(Plan::new("sim", dataset.clone()), |plan, at| plan.arm(&at.to_string(), agent(at)));
    let exact: GraderSpec = serde_json::from_str(r#"{"kind": "exact"}"#).unwrap();
    plan.graders.push(exact.build(&Setup::default()).unwrap());
    plan.seed = Some(world);
    plan
}

/// Whether the gate shipped, and the share of the trials that ran.
async fn gated(mut plan: Plan, gate: &Gate, may_stop: bool) -> (bool, f64) {
    let folder = tempfile::tempdir().unwrap();
    let (store, query) = (Store::at(folder.path()), Query::default());
    let analysis = Analysis { gate: Some(gate.clone()), ..Analysis::default() };
    plan.stop_rule = may_stop.then(|| stop_rule(&query, &analysis));
    let mut run = Run::start(plan.schedule(&store).unwrap(), &store).unwrap();
    execute_with_looks(&mut run, &Control::default(), &mut |_| {}).await.unwrap();
    let share = run.progress().done as f64 / run.progress().total as f64;
    let arms: Vec<_> = run
        .finish()
        .unwrap()
        .experiments
        .iter()
        .map(|arm| store.results(arm, &query).unwrap())
        .collect();
    (
        compare(&arms[0], &arms[1], &analysis).unwrap().gate.unwrap().decision == Decision::Ship,
        share,
    )
}

/// The share of worlds that ship, and the mean share of trials.
async fn ships(effect: f64, gate: &Gate, may_stop: bool, worlds: u64) -> (f64, f64) {
    let (dataset, mut sums) = (cases("cases", 400), (0.0, 0.0));
    for world in 0..worlds {
        let (shipped, share) =
            gated(plan(&dataset, world, &[0.0, effect], 0).trials(3), gate, may_stop).await;
        sums = (sums.0 + f64::from(u8::from(shipped)), sums.1 + share);
    }
    (sums.0 / worlds as f64, sums.1 / worlds as f64)
}

async fn sweeps(size: usize, effects: &[f64], suite: Option<u64>, worlds: u64) -> Vec<SweepResult> {
    let (dataset, mut results) = (cases("cases", size), Vec::new());
    for world in 0..worlds {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path());
        suite.iter().for_each(|_| store.keep_dataset(&cases("guards", 50)).unwrap());
        let options = SweepOptions {
            guards: suite.iter().map(|_| "guards".into()).collect(),
            ..SweepOptions::default()
        };
        let sweep = Sweep::new(
            plan(&dataset, world, effects, suite.unwrap_or(0)),
            Query::default(),
            Analysis::default(),
            options,
            &store,
        );
        results.push(sweep.unwrap().run(&store, &Control::default(), &mut |_| {}).await.unwrap());
    }
    results
}

fn share(results: &[SweepResult], is_counted: impl Fn(&SweepResult) -> bool) -> f64 {
    results.iter().filter(|result| is_counted(result)).count() as f64 / results.len() as f64
}

fn one_better() -> [f64; 12] {
    std::array::from_fn(|at| if at == 11 { 0.1 } else { 0.0 })
}

#[tokio::test]
async fn a_large_gain_ships_early_and_a_loss_does_not_ship() {
    let gate = Gate::new(Policy::Better);
    let ((gain, gain_trials), (loss, loss_trials)) =
        (ships(0.15, &gate, true, 2).await, ships(-0.05, &gate, true, 2).await);
    assert!(gain == 1.0 && loss == 0.0 && gain_trials.max(loss_trials) <= 0.5);
}

#[tokio::test]
async fn a_far_better_config_wins_and_a_broken_suite_blocks_it() {
    let results = sweeps(200, &[0.0, 0.0, 0.3], Some(1), 2).await;
    assert_eq!(
        share(&results, |result| result.winner.as_deref() == Some("2")
            && result.blocked_by == ["guards"]),
        1.0
    );
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn early_stopping_halves_the_trials() {
    // Enough to measure a loss of power to about half a point.
    const WORLDS: u64 = 2_000;
    let (gate, mut trials, mut lost) = (Gate::new(Policy::Better), 0.0, 0.0_f64);
    for effect in [-0.05, 0.0, 0.03, 0.05, 0.1] {
        let ((early, share), (fixed, _)) =
            (ships(effect, &gate, true, WORLDS).await, ships(effect, &gate, false, WORLDS).await);
        println!(
            "better, effect {effect}: ships {early} against {fixed}, with {share:.3} of the trials"
        );
        (trials, lost) = (trials + share / 5.0, lost.max(fixed - early));
        assert!(effect > 0.0 || early <= 0.03);
    }
    println!("{trials:.3} of the trials; at most {lost:.3} of power lost");
    let no_worse = Gate { margin: Some(Margin::new(0.05)), ..Gate::new(Policy::NoWorse) };
    for (gate, effect) in [
        (&no_worse, -0.05),
        (&no_worse, 0.0),
        (&Gate::new(Policy::NoRegression), -0.06),
        (&Gate::new(Policy::NoRegression), 0.0),
    ] {
        let ((early, share), (fixed, _)) = (
            ships(effect, gate, true, WORLDS / 10).await,
            ships(effect, gate, false, WORLDS / 10).await,
        );
        println!(
            "{}, effect {effect}: ships {early} against {fixed}, with {share:.3} of the trials",
            gate.policy
        );
    }
    assert!(trials <= 0.5 && lost <= 0.05);
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn sweeps_find_the_best_and_adopt_no_equal() {
    let equal = share(&sweeps(1000, &[0.0; 12], None, 200).await, |result| {
        result.decision == SweepDecision::Adopt
    });
    let raced = sweeps(1000, &one_better(), None, 200).await;
    let (won, trials) = (
        share(&raced, |result| result.winner.as_deref() == Some("11")),
        raced[0].plan.most_trials as f64 / 12_000.0,
    );
    let is_blocked = |result: &SweepResult| !result.blocked_by.is_empty();
    let broken = share(&sweeps(100, &[0.0, 0.4], Some(1), 200).await, is_blocked);
    let unchanged = share(&sweeps(100, &[0.0, 0.4], Some(0), 400).await, is_blocked);
    println!(
        "adopts an equal {equal}; the best wins {won}, with {trials} of the trials; blocks {broken} of breakers and {unchanged} of others"
    );
    assert!(equal <= 0.05 && won >= 0.9 && trials <= 0.5 && broken >= 0.9 && unchanged <= 0.06);
}
