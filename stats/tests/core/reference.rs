//! Every method agrees with an independent implementation.
//!
//! The reference files give a − b, so their `a` is passed as B.
//!
//! Two methods have no counterpart here. Dunnett's test is for independent groups, and our arms share
//! cases. Newcombe's paired interval would be a third way to do what `tango` does.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use trialgate_stats::*;

use crate::support::{Case, cases};

fn level(case: &Case) -> Level {
    Level::new(case.input("level")).unwrap()
}

#[track_caller]
fn check_interval(case: &Case, estimate: &Estimate) {
    let interval = estimate.interval.unwrap_or_else(|| panic!("{}: no interval", case.name));
    case.check("low", interval.low);
    case.check("high", interval.high);
}

#[test]
fn rate_intervals_match_statsmodels() {
    for case in cases("wilson") {
        check_interval(
            &case,
            &wilson(case.input("passes"), case.input("n"), level(&case)).unwrap(),
        );
    }
    for case in cases("clopper_pearson") {
        let rate = clopper_pearson(case.input("passes"), case.input("n"), level(&case));
        check_interval(&case, &rate.unwrap());
    }
}

#[test]
fn mcnemar_tests_match_statsmodels() {
    let tests =
        [("mcnemar_exact", mcnemar as fn(u64, u64) -> Estimate), ("mcnemar_midp", mcnemar_mid_p)];
    for (file, test) in tests {
        for case in cases(file) {
            case.check(
                "p_two_sided",
                test(case.input("a_only"), case.input("b_only")).p_value.unwrap(),
            );
        }
    }
}

#[test]
fn paired_rates_and_breakage_are_mcnemar_tests_at_one_trial() {
    for case in cases("mcnemar_exact") {
        let (lost, won): (usize, usize) = (case.input("a_only"), case.input("b_only"));
        if lost + won > 2_000_000 {
            continue;
        }
        let [fail, pass] = [0, 1].map(|passes| Tally { passes, trials: 1 });
        let a = [vec![pass; lost], vec![fail; won], vec![pass]].concat();
        let b = [vec![fail; lost], vec![pass; won], vec![pass]].concat();
        let delta = rate_difference(&a, &b, None, Settings::default()).unwrap();
        case.check("p_two_sided", delta.p_value.unwrap());
        let broken = breakage(&a, &b).unwrap();
        case.check("p_greater", broken.p_value.unwrap());
        assert!((broken.value - lost as f64 / (lost + 1) as f64).abs() < 1e-12);
    }
}

#[test]
fn tango_matches_propcis() {
    for case in cases("paired_difference_tango") {
        let [both, a_only, b_only, neither] =
            ["both", "a_only", "b_only", "neither"].map(|key| case.input::<u64>(key));
        let delta = tango(b_only, a_only, both + a_only + b_only + neither, level(&case)).unwrap();
        case.check("difference", delta.value);
        check_interval(&case, &delta);
    }
}

#[test]
fn the_default_difference_at_one_trial_is_bonett_and_prices_with_a_t_quantile() {
    for case in cases("paired_difference_bonett_price") {
        let counts = ["both", "a_only", "b_only", "neither"].map(|key| case.input::<usize>(key));
        let cases: usize = counts.iter().sum();
        if cases > 2_000_000 {
            continue;
        }
        let arm = |passes: [u32; 4]| -> Vec<Tally> {
            let runs = passes.into_iter().zip(counts);
            runs.flat_map(|(passes, count)| vec![Tally { passes, trials: 1 }; count]).collect()
        };
        // The level at which t, on the padded cases, equals the reference's z.
        let z = Normal::standard().inverse_cdf(level(&case).value().midpoint(1.0));
        let within = 2.0 * StudentsT::new(0.0, 1.0, cases as f64 + 1.0).unwrap().cdf(z) - 1.0;
        let settings = Settings { level: Level::new(within).unwrap(), ..Settings::default() };
        let delta =
            rate_difference(&arm([1, 0, 1, 0]), &arm([1, 1, 0, 0]), None, settings).unwrap();
        let interval = delta.interval.unwrap();
        case.check("difference", delta.value);
        case.check_against("low", interval.low, case.expected::<f64>("low").min(delta.value));
        case.check_against("high", interval.high, case.expected::<f64>("high").max(delta.value));
    }
}

#[test]
fn fisher_matches_scipy() {
    for case in cases("fisher_exact") {
        case.check("p_two_sided", fisher(case.input("table")).p_value.unwrap());
    }
}

#[test]
fn adjusted_p_values_match_statsmodels() {
    for case in cases("holm") {
        case.check_all("adjusted", &holm(&case.input::<Vec<f64>>("p")).unwrap());
    }
    for case in cases("benjamini_hochberg") {
        case.check_all("adjusted", &benjamini_hochberg(&case.input::<Vec<f64>>("p")).unwrap());
    }
}

#[test]
fn sign_flip_matches_scipy() {
    for case in cases("sign_flip_exact") {
        let differences: Vec<f64> = case.input("differences");
        let test = sign_flip(&differences, Resampling::default()).unwrap();
        case.check("statistic", test.value * differences.len() as f64);
        case.check("p_two_sided_absolute", test.p_value.unwrap());
    }
}

#[test]
fn bootstrap_matches_scipy() {
    for case in cases("paired_bootstrap") {
        let (a, b): (Vec<f64>, Vec<f64>) = (case.input("a"), case.input("b"));
        let differences: Vec<f64> = a.iter().zip(b).map(|(a, b)| a - b).collect();
        let settings = Settings { level: level(&case), ..Settings::default() };
        for (key, kind) in [("percentile", Bootstrap::Percentile), ("bca", Bootstrap::Bca)] {
            let estimate = bootstrap_mean(&differences, kind, settings).unwrap();
            case.check("mean", estimate.value);
            match estimate.interval {
                Some(interval) => case.check_all(key, &[interval.low, interval.high]),
                None => assert_eq!(case.expected::<Option<Vec<f64>>>(key), None, "{}", case.name),
            }
        }
    }
}

#[test]
fn pass_k_matches_exact_fractions() {
    for case in cases("pass_k") {
        let (passes, trials): (Vec<u32>, Vec<u32>) = (case.input("passes"), case.input("trials"));
        let tallies: Vec<_> = passes
            .into_iter()
            .zip(trials)
            .map(|(passes, trials)| Tally { passes, trials })
            .collect();
        match pass_k(&tallies, case.input("k")) {
            Some(found) => {
                case.check("pass_at_k", found.pass_at_k);
                case.check("pass_hat_k", found.pass_hat_k);
            }
            None => assert_eq!(case.expected::<Option<f64>>("pass_at_k"), None, "{}", case.name),
        }
    }
}

/// Where the reference's interval is undefined or has no width, ours must be absent, with a reason.
#[track_caller]
fn check_interval_or_caveat(case: &Case, estimate: &Estimate) {
    let bounds = case.expected::<Option<f64>>("low").zip(case.expected::<Option<f64>>("high"));
    if bounds.is_some_and(|(low, high)| high - low > 1e-12) {
        check_interval(case, estimate);
    } else {
        assert!(estimate.interval.is_none() && !estimate.caveats.is_empty(), "{}", case.name);
    }
}

#[test]
fn paired_t_matches_scipy() {
    for case in cases("paired_t") {
        let (a, b): (Vec<f64>, Vec<f64>) = (case.input("a"), case.input("b"));
        let delta = paired_t(&b, &a, level(&case)).unwrap();
        case.check("mean", delta.value);
        check_interval_or_caveat(&case, &delta);
        match delta.p_value {
            Some(p) => case.check("p_two_sided", p),
            None => assert_eq!(case.expected::<Option<f64>>("p_two_sided"), None, "{}", case.name),
        }
    }
}

#[test]
fn the_sandwich_interval_matches_statsmodels() {
    for case in cases("cluster_robust_mean") {
        let (scores, clusters): (Vec<f64>, Vec<u32>) = (case.input("score"), case.input("cluster"));
        let mean = cluster_robust_mean(&scores, &clusters, level(&case)).unwrap();
        case.check("mean", mean.value);
        case.check("clusters", mean.units as f64);
        check_interval_or_caveat(&case, &mean);
    }
}

#[test]
fn the_permutation_test_matches_scipy() {
    for case in cases("permutation_medians") {
        let (a, b): (Vec<f64>, Vec<f64>) = (case.input("a"), case.input("b"));
        let test = permutation_test(&b, &a, Centre::Median, Resampling::default()).unwrap();
        case.check("statistic", test.value);
        case.check("p_two_sided_absolute", test.p_value.unwrap());
    }
}

#[test]
fn classical_ppi_matches_ppi_py() {
    for case in cases("ppi_mean") {
        let [human, labelled, unlabelled] =
            ["y", "yhat", "yhat_unlabeled"].map(|key| case.input::<Vec<f64>>(key));
        let data =
            Judged { human: &human, judge_labelled: &labelled, judge_unlabelled: &unlabelled };
        let ppi = ppi_mean_classical(data, case.input("lambda"), level(&case)).unwrap();
        if case.expected::<Option<f64>>("lambda").is_none() {
            assert_eq!(
                (ppi.lambda, ppi.estimate.value),
                (0.0, 0.75),
                "a constant judge is ignored"
            );
            continue;
        }
        case.check("lambda", ppi.lambda);
        case.check("estimate", ppi.estimate.value);
        check_interval_or_caveat(&case, &ppi.estimate);
    }
}

fn level_from_alpha(case: &Case) -> Level {
    Level::new(1.0 - case.input::<f64>("alpha")).unwrap()
}

#[test]
fn mcnemar_power_and_size_match_exact2x2() {
    let flips =
        |case: &Case| Flips { a_only: case.input("p_a_only"), b_only: case.input("p_b_only") };
    for case in cases("mcnemar_power") {
        let power = mcnemar_power(flips(&case), case.input("n"), level_from_alpha(&case));
        case.check("power_exact", power.unwrap());
    }
    for case in cases("mcnemar_sample_size") {
        let cases =
            mcnemar_cases(flips(&case), case.input("target_power"), level_from_alpha(&case));
        case.check("n_exact", cases.unwrap() as f64);
    }
}

#[test]
fn paired_t_power_and_size_match_r() {
    for case in cases("paired_t_power") {
        let (effect, sd, level) = (case.input("delta"), case.input("sd"), level_from_alpha(&case));
        case.check("power", paired_t_power(effect, sd, case.input("n"), level).unwrap());
        let cases = paired_t_cases(effect, sd, case.input("target_power"), level).unwrap();
        case.check_against(
            "n_for_target",
            cases as f64,
            case.expected::<f64>("n_for_target").ceil(),
        );
    }
}

#[test]
fn newcombes_interval_for_independent_groups_matches_statsmodels() {
    for case in cases("independent_difference_newcombe") {
        check_interval(&case, &newcombe(case.input("b"), case.input("a"), level(&case)).unwrap());
    }
    assert!(newcombe([1, 0], [1, 2], Level::P95).is_err());
}
