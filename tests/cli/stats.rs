//! `trialgate stats`. Expected values are from SciPy, scikit-learn, ppi_py, PropCIs and mirt.

use serde_json::{Value, json};

use crate::support::{Project, assert_near, data};
use crate::tutorials::follow;

fn project() -> Project {
    let project = Project::new();
    project.write("answers.csv", include_str!("../../notebooks-md/stats/answers.csv"));
    project.write("trials.csv", include_str!("../../notebooks-md/stats/trials.csv"));
    project
}

fn stats(project: &Project, arguments: &str) -> Value {
    project.json(&format!("stats {arguments}"), 0)
}

#[track_caller]
fn assert_interval(document: &Value, [low, high]: [f64; 2], tolerance: f64) {
    assert_near(&document["estimate"]["low"], low, tolerance);
    assert_near(&document["estimate"]["high"], high, tolerance);
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(key).cloned()).collect()
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    follow("notebooks-md/stats.md", &Project::new());
}

#[test]
fn each_interval_of_a_mean_matches_scipy() {
    let project = project();
    for (flags, bounds, tolerance) in [
        ("new", [0.650_354_92, 0.791_658_57], 1e-7),
        ("new --method wilson", [0.650_354_92, 0.791_658_57], 1e-7),
        ("new --method clopper-pearson", [0.647_978_23, 0.796_171_27], 1e-7),
        ("seconds --method t --level 90%", [3.184_252_64, 3.822_414_03], 1e-7),
        ("seconds --method percentile --resamples 100000", [3.1427, 3.896], 0.01),
        ("seconds --method bca --resamples 100000", [3.166, 3.9287], 0.01),
    ] {
        assert_interval(
            &stats(&project, &format!("mean answers.csv --value {flags}")),
            bounds,
            tolerance,
        );
    }
    assert!(project.store().is_empty());
}

#[test]
fn a_paired_change_is_b_minus_a_with_mcnemars_p() {
    let project = project();
    let paired =
        |method| stats(&project, &format!("paired answers.csv --a old --b new --method {method}"));
    for method in ["calibrated", "tango", "percentile", "bca"] {
        assert_near(&paired(method)["estimate"]["value"], 0.22, 1e-12);
        assert_near(&paired(method)["estimate"]["p_value"], 1.916_778_68e-5, 1e-12);
    }
    assert_interval(&paired("t"), [0.124_925_45, 0.315_074_55], 1e-7);
    assert_near(&paired("t")["estimate"]["p_value"], 1.006_097_19e-5, 1e-12);
    assert_eq!(
        paired("tango")["estimate"]["low"],
        stats(&project, "mcnemar 13 46 --cases 150")["estimate"]["low"]
    );
}

#[test]
fn tests_of_counts_match_their_references() {
    let project = Project::new();
    let p = |arguments| stats(&project, arguments)["estimate"]["p_value"].clone();
    assert_near(&p("mcnemar 2 12"), 212.0 / 16384.0, 1e-12);
    assert_near(&p("mcnemar 2 12 --method mid-p"), 121.0 / 16384.0, 1e-12);
    assert_near(&p("fisher 8 2 1 5"), 0.034_965_035, 1e-9);
    assert_interval(&stats(&project, "mcnemar 7 1 --cases 21"), [-0.517_232_3, -0.026_003], 1e-6);
    for (method, expected) in
        [("holm", [0.04, 0.09, 0.09, 0.5]), ("bh", [0.04, 0.16 / 3.0, 0.16 / 3.0, 0.5])]
    {
        let found = stats(&project, &format!("adjust 0.01 0.04 0.03 0.5 --method {method}"));
        (0..4).for_each(|at| assert_near(&found["adjusted"][at], expected[at], 1e-12));
        assert_eq!(found["rejected"], json!([true, false, false, false]));
    }
}

#[test]
fn the_permutation_test_reads_groups_from_rows_or_columns() {
    let project = Project::new();
    project
        .write("long.csv", "g,x\na,1\nb,5\na,2\nb,6\nc,0\na,3\n")
        .write("wide.csv", "a,b\n1,5\n2,6\n3,\n");
    for table in [
        "long.csv --value x --group g --a a --b b",
        "long.csv --value x --group g --where g!=c",
        "wide.csv --a a --b b",
    ] {
        // Only the observed one of the ten splits is as far apart.
        let found = stats(&project, &format!("permutation {table}"));
        assert_near(&found["estimate"]["value"], 3.5, 1e-12);
        assert_near(&found["estimate"]["p_value"], 0.1, 1e-12);
    }
}

#[test]
fn a_resampled_permutation_test_of_ones_and_zeros_has_the_hypergeometric_p_value() {
    let project = Project::new();
    for (groups, exact) in [([(120, 300), (140, 300)], 0.11743), ([(200, 500), (70, 150)], 0.15700)]
    {
        let rows = ["a", "b"].into_iter().zip(groups).flat_map(|(group, (ones, size))| {
            (0..size).map(move |nth| format!("{group},{}", u8::from(nth < ones)))
        });
        project.lines("long.csv", ["g,x".to_owned()].into_iter().chain(rows));
        let found = stats(&project, "permutation long.csv --value x --group g");
        // About three standard errors of 10,000 resamples.
        let p = found["estimate"]["p_value"].as_f64().unwrap();
        assert!((p - exact).abs() < 0.011, "{p} is not {exact}");
    }
}

#[test]
fn judges_are_measured_as_scikit_learn_and_ppi_py_do() {
    let project = project();
    let area = stats(&project, "auroc answers.csv --label new --score confidence");
    assert_near(&area["estimate"]["value"], 0.737_301_41, 1e-8);
    for (method, kappa) in
        [("unweighted", 0.192_897_5), ("linear", 0.489_603), ("quadratic", 0.724_689_2)]
    {
        let found =
            stats(&project, &format!("kappa answers.csv --a judge --b human --method {method}"));
        assert_near(&found["estimate"]["value"], kappa, 1e-6);
        assert_eq!(found["unknown"], 110);
    }
    for (method, bounds) in
        [("normal", [2.634_224_76, 3.069_509]), ("original", [2.618_545_33, 3.122_363_76])]
    {
        let found = stats(
            &project,
            &format!("ppi answers.csv --judge judge --human human --method {method}"),
        );
        assert_interval(&found, bounds, 1e-7);
    }
}

#[test]
fn ppi_sees_through_a_judge_that_favours_the_candidate() {
    let row = |at: usize| if at < 40 { format!("0,1,{0},{0}", at % 2) } else { "0,1,1,".into() };
    let project = Project::new();
    project.lines("t.csv", ["ja,jb,ha,hb".into()].into_iter().chain((0..200).map(row)));
    let found =
        stats(&project, "ppi t.csv --judge jb --human hb --baseline-judge ja --baseline-human ha");
    assert_eq!(
        (&found["estimate"]["value"], &found["judge_mean"], &found["unlabelled"]),
        (&json!(0.0), &json!(1.0), &json!(160))
    );
}

#[test]
fn a_score_that_only_knows_the_cluster_is_a_coin_within_it() {
    let project = Project::new();
    project.write("t.csv", "c,y,s\na,0,1\na,0,1\na,1,1\nb,0,2\nb,1,2\nb,1,2\n");
    let found = stats(&project, "auroc t.csv --label y --score s --cluster c");
    assert_near(&found["estimate"]["value"], 2.0 / 3.0, 1e-12);
    assert_eq!(found["within"]["estimate"]["value"], 0.5);
}

#[test]
fn ratings_are_numbers_however_written_or_words_in_a_given_order() {
    let project = Project::new();
    project.write("numbers.csv", "a,b\n1,yes\n0,0.0\ntrue,1.0\nNA,1\n");
    let found = stats(&project, "kappa numbers.csv --a a --b b");
    assert_eq!((&found["table"], &found["unknown"]), (&json!([[1, 0], [0, 2]]), &json!(1)));
    project.write("words.csv", "a,b\nnone,mild\nsevere,severe\nnone,none\n");
    let found =
        stats(&project, "kappa words.csv --a a --b b --method linear --order none,mild,severe");
    assert_eq!(found["table"], json!([[1, 1, 0], [0, 0, 0], [0, 0, 1]]));
    project.write("gap.csv", "a,b\n1,2\n4,4\n");
    assert_eq!(
        stats(&project, "kappa gap.csv --a a --b b --method linear")["categories"],
        json!(["1", "2", "3", "4"])
    );
}

#[test]
fn two_players_differ_by_the_log_of_their_odds() {
    let project = Project::new();
    project.write("t.csv", "w,l,tie\ny,x,\nx,y,\nx,y,no\nx,y,\ny,x,yes\n");
    let found = &stats(&project, "bradley-terry t.csv --winner w --loser l --tie tie")["strengths"];
    assert_eq!(each(found, "/name"), json!(["x", "y"]));
    assert_near(&found[0]["strength"], (3.5f64 / 1.5).ln() / 2.0, 1e-9);
}

#[test]
fn the_plain_rasch_fit_of_lsat6_matches_mirt() {
    let reference: Value =
        serde_json::from_str(include_str!("../../stats/tests/reference/irt_rasch.json")).unwrap();
    let (input, expected) = (&reference["cases"][0]["input"], &reference["cases"][0]["expected"]);
    let mut rows = vec!["run,case_id,pass".to_owned()];
    for (at, pattern) in input["responses"].as_array().unwrap().iter().enumerate() {
        for copy in 0..input["counts"][at].as_u64().unwrap() {
            let answers = pattern.as_str().unwrap().chars().enumerate();
            rows.extend(answers.map(|(case, pass)| format!("r{at}-{copy},c{case},{pass}")));
        }
    }
    let fit = stats(Project::new().lines("t.csv", rows), "irt t.csv --model rasch --no-prior");
    for case in 0..5 {
        assert_near(
            &fit["items"][case]["difficulty"],
            expected["difficulty"][case].as_f64().unwrap(),
            0.002,
        );
    }
    assert_near(&fit["runs"][0]["ability"], expected["eap"][0].as_f64().unwrap(), 0.002);
}

#[test]
fn irt_reads_stored_runs_and_selects_rows() {
    let project = project();
    let abilities = |arguments| each(&stats(&project, arguments)["runs"], "/ability");
    project.run("exp import trials.csv").exits(0);
    assert_eq!(abilities("irt tiny small medium large"), abilities("irt trials.csv"));
    let fits = stats(&project, "irt trials.csv --by trial --where run!=tiny --where case_id!=t1");
    assert_eq!(each(&fits["groups"], "/runs/0/name"), json!(["small", "small", "small"]));
    assert_eq!(each(&fits["groups"], "/runs/2/trials"), json!([11, 11, 11]));
}

#[test]
fn rows_are_filtered_and_grouped_from_stdin() {
    let project = project();
    let found = stats(
        &project,
        "mean - --value new --by Topic --where topic=returns --where topic=billing < answers.csv",
    );
    assert_eq!(each(&found["groups"], "/group"), json!(["billing", "returns"]));
    assert_eq!(each(&found["groups"], "/estimate/value"), json!([0.86, 0.62]));
    // A row that is dropped need not be readable.
    project.write("t.csv", "k,x\na,1\ntotal,n.a.\na,3\n");
    assert_eq!(stats(&project, "mean t.csv --value x --where k!=total")["estimate"]["value"], 2.0);
}

#[test]
fn a_column_may_first_appear_late_in_a_long_file() {
    let row = |at: u32| {
        if at < 20_000 { json!({ "k": at % 2 }) } else { json!({ "k": at % 2, "x": at }) }
    };
    let project = Project::new();
    let found =
        stats(project.lines("t.jsonl", (0..20_004).map(row)), "mean t.jsonl --value x --by k");
    assert_eq!(each(&found["groups"], "/estimate/value"), json!([20_001.0, 20_002.0]));
    assert_eq!(each(&found["groups"], "/unknown"), json!([10_000, 10_000]));
}

#[test]
fn one_refused_group_does_not_hide_the_rest() {
    let project = Project::new();
    project.write("t.csv", "g,y,s\na,0,1\na,1,2\nb,1,1\nb,1,2\n");
    let found = stats(&project, "auroc t.csv --label y --score s --by g");
    assert_eq!(each(&found["groups"], "/estimate/value"), json!([1.0, null]));
    project
        .run("stats auroc t.csv --label y --score s --by g")
        .exits(0)
        .says(&["b: AUROC needs both classes"]);
    project.run("stats auroc t.csv --label y --score s --by y").exits(2).says(&["every `y` fails"]);
}

#[test]
fn repeated_trials_are_flagged_until_they_are_clustered() {
    let project = project();
    let estimate = |flags| {
        stats(&project, &format!("mean trials.csv --value pass --where run=small {flags}"))["estimate"].clone()
    };
    assert_eq!(each(&estimate("")["caveats"], "/code"), json!(["repeated_cases"]));
    assert_eq!(
        (&estimate("--cluster case_id")["caveats"], &estimate("--cluster case_id")["units"]),
        (&json!([]), &json!(12))
    );
}

#[test]
fn the_seed_alone_decides_the_draws() {
    let low = |threads, seed| {
        let project = project().with_variable("RAYON_NUM_THREADS", threads);
        let flags = format!("--value seconds --method bca --resamples 500000 --seed {seed}");
        stats(&project, &format!("mean answers.csv {flags}"))["estimate"].clone()
    };
    assert_eq!(low("1", 5), low("3", 5));
    assert_eq!(low("1", 6)["method"]["seed"], 6);
}

#[test]
fn bad_input_exits_2_with_its_place_cause_and_way_out() {
    let project = project();
    project.write("t.csv", "k,x,w,l,none\na,1,p,q,\n,2,q,q,\n").write("empty.csv", "x\n");
    for (arguments, parts) in [
        ("mean answers.csv --value second", &["answers.csv line 1", "did you mean `seconds`?"][..]),
        ("mean answers.csv --value topic", &["line 2, column `topic`", "`billing` cannot be read"]),
        (
            "mean t.csv --value x --method wilson",
            &["line 3, column `x`", "neither a pass nor a fail"],
        ),
        ("mean t.csv --value x --cluster k", &["line 3, column `k`", "--where 'k!='"]),
        ("mean t.csv --value x --by kk", &["no column named `kk`"]),
        ("mean t.csv --value x --where k=a --where x=2", &["t.csv", "no row meets every"]),
        ("mean t.csv --value none", &["every row lacks a value"]),
        ("mean empty.csv --value x", &["empty.csv: there are no rows"]),
        ("mean answers.csv --value new --where topic=biling", &["did you mean `billing`?"]),
        ("mean answers.csv --value new --where topic", &["COLUMN=VALUE"]),
        ("mean answers.csv --value new --level 0.05", &["such as 0.95"]),
        ("paired t.csv --a x --b x --cluster k --method bca", &["needs independent rows"]),
        ("permutation answers.csv --value seconds --group topic", &["has 3", "`--a` and `--b`"]),
        ("kappa t.csv --a w --b l --method linear", &["`--order`"]),
        ("kappa t.csv --a w --b l --order p", &["`q` is not in"]),
        ("ppi t.csv --judge x --human none", &["no row has a human label"]),
        ("bradley-terry t.csv --winner w --loser l", &["line 3, column `l`", "same player"]),
        ("irt trials.csv --where run=tiny", &["not 1 run and 12 cases"]),
        ("irt trials.csv --metric trial", &["more than passes and fails"]),
        ("mcnemar 3 4 --cases 5", &["counts every case"]),
        ("adjust 0.1 5", &["from 0 to 1"]),
    ] {
        project.run(&format!("stats {arguments}")).exits(2).says(parts);
    }
}

#[test]
fn published_figures_reproduce_on_real_data() {
    let (Some(hanna), Some(llmbar)) =
        (data("judges/hanna.csv"), data("judges/llmbar_pairwise.csv"))
    else {
        return;
    };
    let project = Project::new();
    let systems = "--where system=Human --where system=GPT-2 --where system=HINT";
    let means = stats(
        &project,
        &format!("mean {hanna} --value judge --by system --where criterion=relevance {systems}"),
    );
    for (at, published) in [3.37, 2.57, 1.57].into_iter().enumerate() {
        assert_near(&means["groups"][at]["estimate"]["value"], published, 0.005);
    }
    let rows = "--where dataset=MT-Bench --where judge_model=GPT-4";
    let kappa = stats(&project, &format!("kappa {llmbar} --a judge --b human {rows}"));
    assert_near(&kappa["agreement"], 159.0 / 200.0, 1e-12);
}
