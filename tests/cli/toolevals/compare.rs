//! `toolevals compare`.

use std::fmt::Write;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use trialgate::analysis::{Analysis, Verdict, compare, compare_medians};
use trialgate::datasets::{Query, Source, Store};
use trialgate::toolevals::COMPARED;

use super::{MODEL, model_tables, notes, replies, script, task, variant};
use crate::support::Project;
use crate::support::server::Server;

/// Ten tasks that `old` gets wrong, after a look at the help.
fn counting(more: &str) -> Project {
    let project = notes(more);
    variant(&project, "old", "env.OLD = '1'");
    let script = "n=$(notes count); [ $n = 1 ] || notes --help >/dev/null; echo $n";
    for at in 0..10 {
        task(
            &project,
            &format!("t{at}"),
            script,
            &format!("setup.commands = ['echo a >notes.txt']\n{}", replies("1")),
        );
    }
    project
}

#[test]
fn a_known_gain_is_better_and_its_reverse_is_worse_with_the_calls_that_differ() {
    let project = counting("");
    project.run("toolevals run notes --driver agent:sh --variant old,base -k 2 -y").exits(0);
    let gain = &project.json("toolevals compare notes --gate --report gain.html", 0)["comparison"];
    assert_eq!((&gain["verdict"], &gain["gate"]["decision"]), (&json!("better"), &json!("ship")));
    // Ten tasks, and not twenty trials, all changed the same way.
    assert_eq!(
        (&gain["delta"]["units"], &gain["delta"]["p_value"]),
        (&json!(10), &json!(2.0 / 1024.0))
    );
    let rows = gain["metrics"].as_array().unwrap();
    let help = rows.iter().find(|row| row["name"] == "help_lookups").unwrap();
    assert_eq!((&help["verdict"], &help["delta"]["value"]), (&json!("better"), &json!(-1.0)));
    assert!(help["p_holm"].as_f64() > help["delta"]["p_value"].as_f64());
    assert!(project.read("gain.html").contains("help_lookups"));
    assert_eq!(project.json("compare notes", 0)["comparison"]["delta"], gain["delta"]);
    project.run("exp export notes -o arms.csv").exits(0);
    assert_eq!(project.json("compare arms.csv", 0)["comparison"]["delta"], gain["delta"]);

    let reverse = "toolevals compare latest --baseline base --candidate old@agent:sh --gate";
    let loss = &project.json(reverse, 1)["comparison"];
    let regressions = loss["regressions"].as_array().unwrap();
    assert_eq!(regressions.iter().filter(|it| it["metric"] == "pass").count(), 10);
    assert!(regressions.iter().any(|it| it["metric"] == "help_lookups"));
    assert_eq!(
        regressions[0]["divergence"],
        json!({ "call": 2, "a": null, "b": "`--help` (help)" })
    );
    let show = regressions[0]["sessions"][1]["show"].as_str().unwrap().replace("trialgate ", "");
    project.run(&show).exits(0).says(&["t0"]);
}

#[test]
fn a_broken_guard_or_control_is_appended_to_the_verdict() {
    let project = counting("");
    variant(&project, "eager", "env.NEW = '1'");
    for kind in ["guard", "control"] {
        let rest = format!(
            "kind = '{kind}'\nsplit = 'heldout'\nsetup.commands = ['echo a >notes.txt']\n\
             [[check]]\nkind = 'command'\nrun = 'test ! -s notes.txt'"
        );
        task(&project, kind, "notes wipe; [ ! -s notes.txt ] || notes list", &rest);
    }
    let run = "toolevals run notes --driver agent:sh --variant old,eager -k 1 --split all -y";
    let arms = &project.json(run, 0)["arms"];
    assert_eq!(
        [0, 1].map(|arm| arms[arm]["kinds"]["guard"]["value"].as_f64().unwrap()),
        [1.0, 0.0]
    );
    let ran = project.run("toolevals compare notes --gate").exits(1);
    let verdict = ran.stdout.split("\n\n").next().unwrap();
    assert!(
        verdict.contains("guards broken: guard")
            && verdict.contains("overcorrection, controls broken: control")
    );
    let regressions = &project.json("toolevals compare notes", 0)["comparison"]["regressions"];
    assert!(
        regressions[0]["task"] == "control" && regressions[0]["divergence"].is_null(),
        "it is held out"
    );
}

#[test]
fn arms_must_differ_in_one_way_and_unlike_latencies_are_skipped() {
    let server = Server::start(script);
    let project = counting(&model_tables(&server));
    let run = format!(
        "toolevals run notes --driver agent:sh {MODEL} --variant old,base -k 1 --task t0,t1 -y"
    );
    project.run(&run).exits(0);
    let compare = |arms: &str| project.run(&format!("toolevals compare notes {arms}"));
    compare("").exits(2).says(&["name two different arms", "base@model:openai/scripted"]);
    compare("--baseline old --candidate base").exits(2).says(&["more than one arm"]);
    let both = compare("--baseline old@agent:sh --candidate base@model:openai/scripted");
    both.exits(2).says(&["differ in both variant and driver"]);
    let drivers =
        compare("--baseline base@agent:sh --candidate base@model:openai/scripted").exits(0);
    assert!(!drivers.says(&["latencies are not compared", "wall_ms"]).stdout.contains("p95"));
    let models =
        compare("--baseline old@model:openai/scripted --candidate base@model:openai/scripted");
    let models = models.exits(0).says(&["turns", "tokens", "cost_usd", "llm_p95_ms"]);
    assert!(!models.stdout.contains("output_cut_rate"), "nothing was cut");
}

#[test]
fn an_earlier_run_is_a_baseline_for_its_unchanged_tasks_unless_its_shell_differs() {
    let server = Server::start(script);
    let project = counting(&model_tables(&server));
    let run = format!("toolevals run notes {MODEL} -k 1 --task t0,t1 -y");
    let earlier = project.json(&run, 0)["arms"][0]["id"].as_str().unwrap().to_owned();
    let compare = format!("toolevals compare notes --baseline {earlier}");
    project.write("notes.sh", "echo broken");
    task(&project, "t1", "notes count", &replies("2"));
    project.run(&run).exits(0);
    let found = &project.json(&compare, 0)["comparison"];
    assert_eq!((&found["cases"], &found["changed"]), (&json!(1), &json!(["t1"])));
    assert_eq!(
        (&found["regressions"][0]["task"], found["regressions"].get(1)),
        (&json!("t0"), None)
    );

    project.run(&format!("{run} --shell-model openai/scripted")).exits(0);
    project.run(&compare).exits(2).says(&["differ in their shell"]);
}

/// The shares of `rounds` pairs of identical variants that differ in success, and in any metric.
/// Tasks differ in difficulty and size, and the metrics are skewed, tied and related, as real ones are.
fn false_alarms(tasks: usize, repeats: usize, rounds: usize) -> [f64; 2] {
    let (project, mut random) = (Project::new(), ChaCha8Rng::seed_from_u64(repeats as u64));
    let (names, analysis) = (COMPARED.map(|metric| metric.as_str()), Analysis::default());
    let (query, mut alarms) =
        (Query { signals: names.map(Into::into).into(), ..Query::default() }, [0, 0]);
    for _ in 0..rounds {
        let mut table = format!("run,case_id,pass,{}\n", names.join(","));
        for task in 0..tasks {
            let (ease, size) = (random.random::<f64>(), (3.0 * random.random::<f64>()).exp());
            for run in ["a", "b"].repeat(repeats) {
                let effort = size * -random.random::<f64>().ln();
                _ = write!(table, "{run},{task},{}", u8::from(random.random_bool(ease)));
                for at in 0..names.len() {
                    let value =
                        if at % 2 == 0 { effort } else { size } * -random.random::<f64>().ln();
                    _ = write!(table, ",{:.*}", if at % 3 == 0 { 0 } else { 2 }, value);
                }
                table.push('\n');
            }
        }
        let source =
            Source::File { path: project.write("null.csv", table).path("null.csv"), run: None };
        let runs = source.read(&Store::at(project.path("store")), &query).unwrap();
        let rows = compare_medians([&runs[0], &runs[1]], &names, &analysis).unwrap();
        assert_eq!(rows.len(), names.len());
        alarms[0] += usize::from(
            compare(&runs[0], &runs[1], &analysis).unwrap().verdict != Verdict::Inconclusive,
        );
        alarms[1] += usize::from(rows.iter().any(|row| row.verdict != Verdict::Inconclusive));
    }
    alarms.map(|count| count as f64 / rounds as f64)
}

fn assert_few_false_alarms(designs: &[(usize, usize)], rounds: usize) {
    for &(tasks, repeats) in designs {
        let rates = false_alarms(tasks, repeats, rounds);
        println!("{tasks} tasks × {repeats} trials: {rates:?}");
        assert!(rates.iter().all(|&rate| rate <= 0.06), "{tasks} × {repeats}: {rates:?}");
    }
}

#[test]
fn identical_variants_are_seldom_called_different() {
    assert_few_false_alarms(&[(12, 3), (12, 10)], 200);
}

#[test]
#[ignore = "takes minutes"]
fn identical_variants_are_seldom_called_different_over_many_designs() {
    assert_few_false_alarms(&[(12, 3), (12, 10), (30, 1), (30, 3), (30, 10)], 2000);
}

/// Ten tasks that `old` gets wrong. Where `notes count` says `count`, 1 or 2 more calls follow.
fn dawdling_at(count: u32) -> Project {
    let project = notes("");
    variant(&project, "old", "env.OLD = '1'");
    let rest = format!("setup.commands = ['echo a >notes.txt']\n{}", replies("1"));
    for at in 0..10 {
        let more = "notes list >/dev/null; ".repeat(1 + at % 2);
        let script = format!("n=$(notes count); if [ $n = {count} ]; then {more}fi; echo $n");
        task(&project, &format!("t{at}"), &script, &rest);
    }
    project
}

#[test]
fn metrics_are_columns_that_know_their_direction_in_the_store_and_in_an_export() {
    let (project, gate) = (dawdling_at(0), "--metric target_calls --gate");
    let run = format!("toolevals run notes --driver agent:sh --variant old,base -k 1 -y {gate}");
    project.run(&run).exits(0);
    project.run("exp export notes -o arms.csv").exits(0);
    for command in ["toolevals compare notes", "compare notes", "compare arms.csv"] {
        let found = &project.json(&format!("{command} {gate}"), 0)["comparison"];
        assert_eq!((&found["verdict"], &found["delta"]["value"]), (&json!("better"), &json!(-1.5)));
    }
}

#[test]
fn fewer_calls_do_not_ship_if_they_come_of_failing() {
    let run = "toolevals run notes --driver agent:sh --variant base,old -k 1 -y";
    let ran = dawdling_at(1).run(&format!("{run} --metric target_calls --gate"));
    ran.exits(1).says(&["pass rate fell"]);
}
