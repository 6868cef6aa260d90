use std::collections::BTreeMap;
use std::path::Path;

use ndarray::{Array2, arr2, s};
use proptest::prelude::*;
use rand::RngExt;
use trialgate_stats::{Error, Fitted, IrtFit, IrtModel, IrtOptions, Prior, Tally, irt};

use crate::common::{assert_sound, codes, logistic, matrix, normal, rng, seeded};
use crate::support::cases;

const MODELS: [IrtModel; 3] =
    [IrtModel::Rasch, IrtModel::RaschUnitVariance, IrtModel::TwoParameter];

fn options(model: IrtModel, prior: Prior) -> IrtOptions {
    IrtOptions { model, prior, ..IrtOptions::default() }
}

fn values<'a>(fitted: impl IntoIterator<Item = &'a Fitted>) -> Vec<f64> {
    fitted.into_iter().map(|fitted| fitted.estimate.value).collect()
}

fn difficulties(fit: &IrtFit) -> Vec<f64> {
    values(fit.items.iter().map(|item| &item.difficulty))
}

fn discriminations(fit: &IrtFit) -> Vec<f64> {
    values(fit.items.iter().map(|item| &item.discrimination))
}

fn once(passes: u32) -> Tally {
    Tally { passes, trials: 1 }
}

#[test]
fn plain_fits_match_mirt_and_tam() {
    for case in ["irt_rasch", "irt_2pl", "irt_rasch_wide"].into_iter().flat_map(cases) {
        let (mut rows, mut firsts) = (Vec::new(), Vec::new());
        let counts: Vec<usize> = case.input("counts");
        for (pattern, count) in case.input::<Vec<String>>("responses").iter().zip(counts) {
            let row = pattern.chars().map(|mark| mark.to_digit(2).map(once).unwrap_or_default());
            firsts.push(rows.len());
            rows.extend(std::iter::repeat_n(row.collect(), count));
        }
        let model = match case.input::<String>("model").as_str() {
            "rasch_free_variance" => IrtModel::Rasch,
            "rasch_unit_variance" => IrtModel::RaschUnitVariance,
            _ => IrtModel::TwoParameter,
        };
        let fit = irt(matrix(rows).view(), options(model, Prior::None)).unwrap();

        let abilities = || firsts.iter().map(|&row| &fit.abilities[row]);
        let errors: Vec<f64> = abilities().map(|a| a.standard_error.unwrap()).collect();
        case.check_all("difficulty", &difficulties(&fit));
        case.check_all("eap", &values(abilities()));
        case.check_all("eap_sd", &errors);
        case.check("log_likelihood", fit.log_likelihood);
        if case.expected::<Option<f64>>("ability_sd").is_some() {
            let slopes = discriminations(&fit);
            let intercepts = slopes.iter().zip(difficulties(&fit)).map(|(a, b)| -a * b);
            case.check("ability_sd", fit.ability_sd);
            case.check_all("discrimination", &slopes);
            case.check_all("intercept", &intercepts.collect::<Vec<_>>());
        }
    }
}

/// Asserts that errors against the truth are as large as the standard errors say, and no larger.
#[track_caller]
fn assert_recovered<'a>(fitted: impl IntoIterator<Item = &'a Fitted>, truth: &[f64], most: f64) {
    let (mut squares, mut covered) = (0.0, 0.0);
    for (fitted, &truth) in fitted.into_iter().zip(truth) {
        squares += (fitted.estimate.value - truth).powi(2);
        covered += f64::from(fitted.estimate.interval.unwrap().contains(truth));
    }
    let (error, coverage) = ((squares / truth.len() as f64).sqrt(), covered / truth.len() as f64);
    assert!(error < most && (0.93..0.975).contains(&coverage), "{error}, covering {coverage}");
}

#[test]
fn fits_of_2000_cases_recover_the_true_parameters() {
    for (model, log_slope_sd) in [(IrtModel::Rasch, 0.0), (IrtModel::TwoParameter, 0.3)] {
        let mut rng = rng(1);
        let mut draw = |count| (0..count).map(|_| normal(&mut rng)).collect::<Vec<f64>>();
        let (raw, difficulty) = (ndarray::Array1::from(draw(1000)), draw(2000));
        let ability = ((&raw - raw.mean().unwrap()) / raw.std(0.0)).to_vec();
        let slope: Vec<f64> = draw(2000).iter().map(|z| (z * log_slope_sd).exp()).collect();
        let table = Array2::from_shape_fn((1000, 2000), |(run, i)| {
            once(rng.random_bool(logistic(slope[i] * (ability[run] - difficulty[i]))).into())
        });
        let fit = irt(table.view(), options(model, Prior::Weak)).unwrap();

        assert_eq!(fit.caveats, []);
        assert_recovered(&fit.abilities, &ability, 0.06);
        assert_recovered(fit.items.iter().map(|item| &item.difficulty), &difficulty, 0.15);
        if model == IrtModel::TwoParameter {
            assert_recovered(fit.items.iter().map(|item| &item.discrimination), &slope, 0.12);
        }
    }
}

fn spearman(a: &[f64], b: &[f64]) -> f64 {
    let ranks = |values: &[f64]| -> ndarray::Array1<f64> {
        let side = |x: f64, y: f64| if (x - y).abs() < 1e-9 { 0.0 } else { (x - y).signum() };
        values.iter().map(|&x| values.iter().map(|&y| side(x, y)).sum()).collect()
    };
    let (a, b) = (ranks(a), ranks(b));
    a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()
}

#[test]
fn rasch_ranks_swe_bench_as_its_authors_do() {
    let Some(data) = std::env::var_os("TRIALGATE_TEST_DATA") else {
        return eprintln!("skipped: TRIALGATE_TEST_DATA does not name the data folder");
    };
    let read = |name: &str| -> Vec<Vec<String>> {
        let text = std::fs::read_to_string(Path::new(&data).join("swe-bench").join(name)).unwrap();
        text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
    };
    let published = |name| -> (BTreeMap<String, usize>, Vec<f64>) {
        let rows = read(name).into_iter().enumerate();
        rows.map(|(index, row)| ((row[0].clone(), index), row[1].parse::<f64>().unwrap())).unzip()
    };
    let (runs, ability) = published("verified_irt_1pl_abilities.csv");
    let (cases, difficulty) = published("verified_irt_1pl_items.csv");
    let mut table = Array2::default((runs.len(), cases.len()));
    for row in read("verified.csv") {
        table[[runs[&row[0]], cases[&row[1]]]] = once(row[3].parse().unwrap());
    }

    let fit = irt(table.view(), IrtOptions::default()).unwrap();
    assert_eq!((table.dim(), &fit.caveats[..]), ((134, 500), &[][..]));
    assert!(spearman(&values(&fit.abilities), &ability) >= 0.99);
    assert!(spearman(&difficulties(&fit), &difficulty) >= 0.99);
    assert_eq!(
        irt(table.view(), options(IrtModel::TwoParameter, Prior::Weak)).unwrap().caveats,
        []
    );
}

#[test]
fn repeated_trials_count_as_copies_of_the_case() {
    // With as many passes in each copy, the two tables have the same likelihood and optimum.
    let single =
        Array2::from_shape_fn((12, 9), |(run, i)| once(((run * 7 + i * 5) % 11 < run).into()));
    let doubled = single.mapv(|cell| Tally { passes: 2 * cell.passes, trials: 2 });
    let copied = ndarray::concatenate![ndarray::Axis(1), single, single];
    let [doubled, copied] = [doubled, copied]
        .map(|table| irt(table.view(), options(IrtModel::Rasch, Prior::None)).unwrap());
    assert!((doubled.log_likelihood - copied.log_likelihood).abs() < 1e-5);
    assert_close(&values(&doubled.abilities), &values(&copied.abilities));
}

#[test]
fn runs_that_each_skip_other_cases_are_integrated_as_by_brute_force() {
    let cell = |(run, case): (usize, usize)| match (run + 3 * case) % 23 {
        0..=2 => Tally::default(),
        _ => once(((run * 7 + case * 5) % 31 < run).into()),
    };
    let table = Array2::from_shape_fn((30, 40), cell);
    let fit = irt(table.view(), options(IrtModel::TwoParameter, Prior::Weak)).unwrap();
    let (slopes, places) = (discriminations(&fit), difficulties(&fit));
    let mean_ability = |row: ndarray::ArrayView1<Tally>| {
        let density = |ability: f64| {
            let tried = row.iter().enumerate().filter(|(_, cell)| cell.trials > 0);
            let chances = tried.map(|(i, cell)| {
                logistic((2.0 * cell.share() - 1.0) * slopes[i] * (ability - places[i]))
            });
            chances.product::<f64>() * (-ability * ability / 2.0).exp()
        };
        let grid = || (-600..=600).map(|step| f64::from(step) / 100.0);
        grid().map(|x| x * density(x)).sum::<f64>() / grid().map(density).sum::<f64>()
    };
    assert_close(
        &values(&fit.abilities),
        &table.outer_iter().map(mean_ability).collect::<Vec<_>>(),
    );
}

#[track_caller]
fn assert_close(a: &[f64], b: &[f64]) {
    assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() < 2e-3), "{a:?} against {b:?}");
}

#[test]
fn a_case_nobody_solves_is_finite_with_the_prior_and_refused_without() {
    let table = arr2(&[[1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]]).mapv(once);
    for model in MODELS {
        let fit = irt(table.view(), options(model, Prior::Weak)).unwrap();
        assert!(difficulties(&fit)[2] > difficulties(&fit)[0]);
        assert_eq!(codes(&fit.items[2].difficulty.estimate.caveats), ["set_by_prior"]);
        let error = irt(table.view(), options(model, Prior::None)).unwrap_err();
        assert!(error.to_string().contains("1 of 3 cases were never passed"), "{error}");
    }
}

#[test]
fn tables_that_say_nothing_are_refused() {
    let fit = |table: Array2<Tally>| irt(table.view(), IrtOptions::default());
    let one_run = arr2(&[[1, 0, 1]]).mapv(once);
    let uniform = [0, 1].map(|passes| Array2::from_elem((3, 3), once(passes)));
    let empty = [(0, 0), (3, 0), (3, 3)].map(Array2::default);
    for table in [one_run.t().to_owned(), one_run].into_iter().chain(uniform).chain(empty) {
        assert!(matches!(fit(table), Err(Error::Insufficient(_))));
    }
    assert!(matches!(fit(arr2(&[[1, 0], [0, 2]]).mapv(once)), Err(Error::Invalid(_))));
}

#[test]
fn runs_that_share_no_case_are_flagged() {
    let mut table = Array2::from_shape_fn((4, 6), |(run, i)| once(((run + i) % 3 > 0).into()));
    table.slice_mut(s![..2, 3..]).fill(Tally::default());
    let flagged = |table: &Array2<Tally>| {
        codes(&irt(table.view(), IrtOptions::default()).unwrap().caveats).contains(&"unlinked_runs")
    };
    assert!(!flagged(&table));
    table.slice_mut(s![2.., ..3]).fill(Tally::default());
    assert!(flagged(&table));
}

#[test]
fn perfectly_ordered_and_identical_runs_settle_with_the_prior() {
    let shapes: [fn(usize, usize) -> bool; 3] =
        [|run, case| run * 10 > case, |run, _| run % 2 == 0, |_, case| case % 3 == 0];
    for (passes, model) in shapes.into_iter().flat_map(|shape| MODELS.map(|model| (shape, model))) {
        let table = Array2::from_shape_fn((21, 200), |(run, case)| once(passes(run, case).into()));
        assert_eq!(irt(table.view(), options(model, Prior::Weak)).unwrap().caveats, []);
    }
}

fn tables() -> impl Strategy<Value = Array2<Tally>> {
    let cell = (0..4u32)
        .prop_flat_map(|trials| (0..=trials).prop_map(move |passes| Tally { passes, trials }));
    let rows = move |cases| prop::collection::vec(prop::collection::vec(cell.clone(), cases), 2..9);
    (2..12usize).prop_flat_map(rows).prop_map(matrix)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_table_gives_finite_estimates_or_an_error(table in tables()) {
        for (model, prior) in MODELS.into_iter().flat_map(|m| [(m, Prior::Weak), (m, Prior::None)]) {
            let Ok(fit) = irt(table.view(), options(model, prior)) else { continue };
            prop_assert!(!codes(&fit.caveats).contains(&"not_converged"));
            for fitted in fit.abilities.iter().chain(fit.items.iter().map(|item| &item.difficulty)) {
                assert_sound(&fitted.estimate, [f64::MIN, f64::MAX]);
                prop_assert!(fitted.standard_error.unwrap().is_normal());
            }
        }
    }

    #[test]
    fn order_changes_nothing_and_swapping_outcomes_negates_the_scale(table in tables()) {
        let swapped = table.slice(s![..;-1, ..;-1]).mapv(|c| Tally { passes: c.trials - c.passes, ..c });
        let mirror = |values: Vec<f64>| values.iter().rev().map(|value| -value).collect::<Vec<_>>();
        for model in MODELS {
            let Ok(fit) = irt(table.view(), options(model, Prior::Weak)) else { continue };
            let other = irt(swapped.view(), options(model, Prior::Weak)).unwrap();
            assert_close(&values(&fit.abilities), &mirror(values(&other.abilities)));
            assert_close(&difficulties(&fit), &mirror(difficulties(&other)));
        }
    }
}

#[test]
fn a_2pl_fit_settles_when_some_cases_are_graded_backwards() {
    let mut random = rng(5);
    let table = Array2::from_shape_fn((200, 60), |(run, case)| {
        let ability = run as f64 / 50.0 - 2.0;
        let sound = 3.0 * (ability - (case % 7) as f64 / 3.0 + 1.0);
        let log_odds = if case % 10 == 0 { -ability } else { sound };
        once(random.random_bool(logistic(log_odds)).into())
    });
    let fit = irt(table.view(), options(IrtModel::TwoParameter, Prior::Weak)).unwrap();
    assert_eq!(codes(&fit.caveats), [""; 0]);
    for (case, slope) in discriminations(&fit).into_iter().enumerate() {
        assert_eq!(slope < 1.0, case % 10 == 0, "case {case} has slope {slope}");
    }
}
