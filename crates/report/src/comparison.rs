//! A comparison: the verdict first, then the evidence, the doubts and the next step.

use serde::Serialize;
use trialgate_datasets::Experiment;
use trialgate_experiments::analysis::{
    Comparison, Correction, Decision, GroupRow, Metric, MetricRow, Policy, Verdict,
};
use trialgate_records::{counted, quoted, some_of};
use trialgate_stats::Estimate;

use crate::numbers::{
    bounds, dollars, error_bar, level, p_clause, p_value, percent, reach, signed,
};
use crate::{Page, Table, Tone, View, weighed};

/// The result of `exp compare`.
#[derive(Debug, Serialize)]
pub struct ComparisonView {
    /// The comparison.
    pub comparison: Comparison,
}

impl View for ComparisonView {
    fn lay_out(&self, page: &mut Page) {
        lay_out(&self.comparison, page);
    }
}

pub(crate) fn lay_out(comparison: &Comparison, page: &mut Page) {
    let names = Experiment::labels(&[&comparison.a.experiment, &comparison.b.experiment]);
    conclusions(comparison, &names, page);
    crate::figures::comparison(comparison, page);
    metrics(comparison, page);
    weighed::pairwise(comparison, page);
    groups("kind", &comparison.kinds, comparison, page);
    groups("group", &comparison.groups, comparison, page);
    page.field("A", &names[0]);
    page.field("B", &names[1]);
    cases(comparison, page);
    evidence(comparison, page);
    weighed::labels(comparison, page);
    comparison.signals.iter().for_each(|signals| crate::planning::lay_out_signals(signals, page));
    let reasons = comparison.gate.as_ref().map_or(&[][..], |gate| &gate.reasons);
    let wording = &comparison.b.experiment.design.wording;
    let complaints = comparison.guards.iter().filter_map(|guard| guard.complaint(wording));
    let caveats = complaints.chain(comparison.caveats.iter().map(|caveat| caveat.message.clone()));
    page.list("Caveats", caveats.filter(|caveat| !reasons.contains(caveat)));
    page.list("Next", next_steps(comparison));
    page.text(quotable(comparison, &names));
}

fn conclusions(comparison: &Comparison, names: &[String], page: &mut Page) {
    let Comparison { metric, verdict, .. } = comparison;
    let tone = verdict_tone(*verdict);
    let (metric, [a, b], by) = match comparison.correction() {
        Some((correction, _)) => {
            (&correction.metric, correction.means.unwrap_or_default(), ", corrected by the labels")
        }
        None => (metric, [comparison.mean_a, comparison.mean_b], ""),
    };
    let (a, b) = (metric.show(a), metric.show(b));
    let has = if comparison.metric.name == "pass" && metric.is_rate {
        format!("passes {b}")
    } else {
        format!("has {} {b}", metric.name)
    };
    page.headline(
        tone,
        &verdict.as_str().to_uppercase(),
        format!("{} {has}, against {a} for {}{by}", names[1], names[0]),
    );
    let Some(gate) = &comparison.gate else { return };
    let tone = decision_tone(gate.decision);
    for (at, reason) in gate.reasons.iter().enumerate() {
        match at {
            0 => page.headline(
                tone,
                &gate.decision.as_str().to_uppercase(),
                format!("gate `{}`: {reason}", gate.policy),
            ),
            _ => page.headline(tone, "", reason),
        }
    }
}

pub(crate) fn verdict_tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Better => Tone::Good,
        Verdict::Worse => Tone::Bad,
        Verdict::Inconclusive => Tone::Doubtful,
    }
}

pub(crate) fn decision_tone(decision: Decision) -> Tone {
    match decision {
        Decision::Ship => Tone::Good,
        Decision::Hold => Tone::Doubtful,
        Decision::Reject => Tone::Bad,
    }
}

pub(crate) fn cells(
    name: &str,
    metric: &Metric,
    [a, b]: [f64; 2],
    delta: &Estimate,
) -> Vec<String> {
    let signed = |value| signed(metric, value);
    vec![name.into(), metric.show(a), metric.show(b), signed(delta.value), bounds(delta, signed)]
}

fn metrics(comparison: &Comparison, page: &mut Page) {
    let Comparison { metric, delta, .. } = comparison;
    let interval = format!(">{} interval", level(comparison.level));
    let mut table = Table::new(&["", ">A", ">B", ">B - A", &interval, ">p", ""]);
    let main = cells(&metric.name, metric, [comparison.mean_a, comparison.mean_b], delta);
    let scale =
        comparison.correction().map_or(0.0, |(_, corrected)| reach(corrected)).max(reach(delta));
    table.row(
        main.into_iter()
            .chain([p_value(comparison.p_holm.or(delta.p_value)), error_bar(delta, scale)]),
    );
    let corrected = |name: &str, correction: &Correction, scale: Option<f64>| {
        let delta = correction.delta.as_ref()?;
        let bar = scale.map(|scale| error_bar(delta, scale)).unwrap_or_default();
        let cells =
            cells(&format!("{name}, corrected"), &correction.metric, correction.means?, delta);
        Some(cells.into_iter().chain([p_value(delta.p_value), bar]))
    };
    let main =
        comparison.corrected.iter().filter_map(|it| corrected(&metric.name, it, Some(scale)));
    main.for_each(|row| table.row(row));
    // A lone pass/fail grader only repeats the pass rate.
    let adds = |row: &&MetricRow| {
        let pass = comparison
            .others
            .iter()
            .find(|other| other.metric.name == "pass")
            .map_or(delta, |pass| &pass.delta);
        row.metric.name != metric.name && (comparison.graders.len() > 1 || row.delta != *pass)
    };
    for MetricRow { metric, a, b, delta, .. } in
        comparison.graders.iter().filter(adds).chain(&comparison.others)
    {
        table.row(
            cells(&metric.name, metric, [*a, *b], delta)
                .into_iter()
                .chain([p_value(delta.p_value), String::new()]),
        );
    }
    for correction in weighed::other_corrections(comparison) {
        corrected(&correction.metric.name, correction, None)
            .into_iter()
            .for_each(|row| table.row(row));
    }
    page.table(table);
}

fn groups(title: &str, rows: &[GroupRow], comparison: &Comparison, page: &mut Page) {
    let interval = format!(">{} interval", level(comparison.level));
    let units = format!(">{}s", comparison.unit());
    let mut table =
        Table::new(&[title, &units, ">A", ">B", ">B - A", &interval, ">Holm p", "", ""]);
    let scale = rows.iter().map(|row| reach(&row.delta)).fold(0.0, f64::max);
    for row in rows {
        let mut cells = cells(&row.group, &comparison.metric, [row.a, row.b], &row.delta);
        cells.insert(1, row.cases.to_string());
        let verdict = if row.verdict == Verdict::Inconclusive { "" } else { row.verdict.as_str() };
        table.row(cells.into_iter().chain([
            p_value(Some(row.p_holm)),
            error_bar(&row.delta, scale),
            verdict.into(),
        ]));
    }
    page.table(table);
}

pub(crate) fn cases(comparison: &Comparison, page: &mut Page) {
    let listed = |ids: &[String]| {
        if ids.is_empty() { String::new() } else { format!("{}: {}", ids.len(), some_of(ids)) }
    };
    if let Some(mcnemar) = &comparison.mcnemar {
        for (label, ids) in [("fixed", &mcnemar.fixed), ("broken", &mcnemar.broken)] {
            page.field(label, if ids.is_empty() { "none".into() } else { listed(ids) });
        }
        if comparison.metric.is_rate
            && comparison.b.experiment.design.early_stop.is_none()
            && p_value(mcnemar.p_value) != p_value(comparison.delta.p_value)
            && mcnemar.a_only + mcnemar.b_only > 0
        {
            page.field(
                "McNemar",
                format!(
                    "{} for fixed against broken, taking {}s as independent",
                    p_clause(mcnemar.p_value),
                    comparison.unit()
                ),
            );
        }
    }
    if let Some(coverage) = &comparison.coverage {
        page.field("only B ever passes", listed(&coverage.gained));
        page.field("only A ever passes", listed(&coverage.lost));
    }
    if let Some(kinds) = &comparison.case_kinds {
        page.field("bad, fixed", listed(&kinds.fixed));
        page.field("bad, still failing", listed(&kinds.still_failing));
        page.field("bad, but A passes", listed(&kinds.already_passing));
        page.field("regression", listed(&kinds.regression));
        page.field("overcorrection", listed(&kinds.overcorrection));
        page.field("unable to run", listed(&kinds.unable_to_run));
    }
    for guard in &comparison.guards {
        let (lost, allowed) = (percent(guard.breakage.value.max(0.0)), percent(guard.tau));
        page.field(
            &format!("{} breakage", guard.name),
            format!("{lost}, with {allowed} allowed: {}", guard.state),
        );
    }
}

fn evidence(comparison: &Comparison, page: &mut Page) {
    let unit = comparison.unit();
    let shared = unit.counted(comparison.cases);
    page.field(
        "evidence",
        match comparison.clusters {
            Some(clusters) => format!(
                "{shared} in {}; the answer is about new clusters like these",
                counted(clusters, "cluster")
            ),
            None => {
                format!(
                    "{shared}, taken as independent; the answer is about new {unit}s like these"
                )
            }
        },
    );
    if let Some(stop) = &comparison.b.experiment.design.early_stop {
        let cost = stop
            .cost_saved_usd
            .map(|cost| format!(" and about {}", dollars(cost)))
            .unwrap_or_default();
        let (look, looks, saved) =
            (stop.look, stop.looks.len(), counted(stop.trials_saved, "trial"));
        page.field(
            "early stop",
            format!("{} at look {look} of {looks}, which saved {saved}{cost}", stop.reason),
        );
    }
    let lost = comparison.unknown.iter().zip(["A", "B"]).filter(|(lost, _)| lost.total() > 0).map(
        |(lost, side)| {
            let parts =
                [(lost.infra, "infra"), (lost.ungraded, "ungraded"), (lost.missing, "not run")];
            let parts: Vec<_> = parts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, why)| format!("{count} {why}"))
                .collect();
            format!(
                "{side}: {} scored, {} unknown ({})",
                lost.scored,
                lost.total(),
                parts.join(", ")
            )
        },
    );
    page.field("trials", lost.collect::<Vec<_>>().join("; "));
    let [errors_a, errors_b] = [&comparison.a, &comparison.b].map(|side| side.summary.task_errors);
    if errors_a + errors_b > 0 {
        page.field("task errors", format!("{errors_a} in A and {errors_b} in B, counted as fails"));
    }
    if comparison.only_in_a + comparison.only_in_b > 0 {
        page.field(
            "not shared",
            format!(
                "{} only in A, {} only in B",
                unit.counted(comparison.only_in_a),
                comparison.only_in_b
            ),
        );
    }
    page.field(
        "power",
        match comparison.power.smallest_effect {
            Some(effect) => format!(
                "finds a difference of {} 80% of the time",
                comparison
                    .correction()
                    .map_or(&comparison.metric, |(it, _)| &it.metric)
                    .show_difference(effect)
            ),
            None => "too little evidence to find a difference of any size reliably".into(),
        },
    );
}

/// Whether a `no-worse` gate held for want of evidence, with no loss in sight.
fn needs_cases_for_margin(comparison: &Comparison) -> bool {
    let change = comparison.delta.value;
    let gain = if comparison.metric.lower_is_better { -change } else { change };
    let gate = comparison.gate.as_ref();
    gain >= 0.0 && gate.is_some_and(|gate| gate.policy == Policy::NoWorse && !gate.incomplete)
}

fn next_steps(comparison: &Comparison) -> Vec<String> {
    let mut steps = Vec::new();
    let is_settled = comparison.verdict != Verdict::Inconclusive
        || comparison.gate.as_ref().is_some_and(|gate| gate.decision != Decision::Hold);
    match comparison.power.cases_to_settle.filter(|&cases| cases > comparison.cases as u64) {
        _ if is_settled => {}
        _ if comparison.correction().is_some() => steps.push(
            "more labels would narrow the corrected interval: `trialgate judge label -n N`".into(),
        ),
        _ if needs_cases_for_margin(comparison) => steps.push(format!(
            "more {}s would narrow the interval; with few, `--gate=no-regression` asks only that no drop shows",
            comparison.unit()
        )),
        Some(cases) => steps.push(format!(
            "if the difference is real, about {cases} {}s in all would show it",
            comparison.unit()
        )),
        None if comparison.gate.is_none() => {
            steps.push("to show that B is no worse, pass `--gate=no-worse --margin D`".into())
        }
        None => {}
    }
    let (b, broken) = (
        &comparison.b.experiment,
        comparison.mcnemar.as_ref().and_then(|mcnemar| mcnemar.broken.first()),
    );
    if let Some(case) = broken.filter(|_| b.dataset.is_some()) {
        steps.push(format!(
            "see what broke: `trialgate exp show {} --case {}`",
            b.id,
            quoted(case)
        ));
    }
    steps
}

fn quotable(comparison: &Comparison, names: &[String]) -> String {
    let (metric, delta, by) = match comparison.correction() {
        Some((correction, delta)) => (
            &correction.metric,
            delta,
            format!(", corrected by {}", counted(correction.labels(), "labelled case")),
        ),
        None if comparison
            .a
            .summary
            .judges
            .iter()
            .chain(&comparison.b.summary.judges)
            .any(|it| !it.is_calibrated()) =>
        {
            (&comparison.metric, &comparison.delta, ", by an uncalibrated judge".into())
        }
        None => (&comparison.metric, &comparison.delta, String::new()),
    };
    let unit = if metric.is_rate { " points" } else { "" };
    let change = format!(
        "{} {}{unit}",
        if comparison.metric.name == "pass" && metric.is_rate { "pass rate" } else { &metric.name },
        signed(metric, delta.value)
    );
    let interval =
        format!("{} CI {}", level(comparison.level), bounds(delta, |value| signed(metric, value)));
    let p = format!(
        "{}{}",
        if comparison.p_holm.is_some() { "Holm " } else { "" },
        p_clause(comparison.p_holm.or(delta.p_value))
    );
    let clusters = comparison
        .clusters
        .map(|clusters| format!(" in {}", counted(clusters, "cluster")))
        .unwrap_or_default();
    let cases = comparison.unit().counted(comparison.cases);
    // Quoted alone, "inconclusive" would contradict the figures beside it.
    let looks_settled = delta.interval.is_some_and(|interval| !interval.contains(0.0))
        && comparison.p_holm.or(delta.p_value).is_some_and(|p| p < 1.0 - comparison.level);
    let verdict = match comparison.verdict {
        Verdict::Inconclusive if looks_settled => "no verdict (see the caveats)",
        verdict => verdict.as_str(),
    };
    format!(
        "{} vs {}: {verdict}; {change} ({interval}, {p}, {cases}{clusters}{by}).",
        names[1], names[0]
    )
}
