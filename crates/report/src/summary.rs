//! One run's summary.

use trialgate_datasets::{Status, Unit};
use trialgate_experiments::analysis::{JudgeStanding, Summarised, Summary, significant};
use trialgate_records::{counted, shorten, some_of};

use crate::judges::standing;
use crate::numbers::{bounds, dollars, duration, level, percent};
use crate::{Page, Table, Tone};

const FAILURES_SHOWN: usize = 5;

/// The run's rate or mean in a few characters, flagged if a judge behind it is not calibrated.
pub(crate) fn result(summary: &Summary) -> String {
    let mean = || summary.mean.as_ref().map(|mean| significant(mean.value));
    let flag = if summary.judges.iter().all(JudgeStanding::is_calibrated) {
        ""
    } else {
        " (uncalibrated judge)"
    };
    let result = summary.rate.as_ref().map(|rate| percent(rate.value)).or_else(mean);
    result.map_or("-".into(), |result| result + flag)
}

pub(crate) fn lay_out(run: &Summarised, confidence: f64, page: &mut Page) {
    let Summarised { experiment, summary } = run;
    let interval = format!("{} interval", level(confidence));
    let rate = summary.rate.as_ref().map(|rate| {
        format!("passes {} ({interval} {})", percent(rate.value), bounds(rate, percent))
    });
    let mean = summary.mean.as_ref().zip(summary.metric.as_ref());
    let mean = mean.map(|(mean, name)| {
        format!(
            "mean {name} {} ({interval} {})",
            significant(mean.value),
            bounds(mean, significant)
        )
    });
    let results: Vec<_> = rate.into_iter().chain(mean).collect();
    match experiment.status {
        Status::Stopped => page.headline(
            Tone::Doubtful,
            &experiment.name,
            "stopped by an outage, with no verdict on quality",
        ),
        _ if results.is_empty() => {
            page.headline(Tone::Doubtful, &experiment.name, "has no graded trial")
        }
        Status::Complete => page.headline(Tone::Plain, &experiment.name, results.join("; ")),
        status => page.headline(
            Tone::Doubtful,
            &experiment.name,
            format!("({status}) {}", results.join("; ")),
        ),
    }
    page.field("id", &experiment.id);
    page.field("dataset", experiment.dataset.as_ref().map(ToString::to_string).unwrap_or_default());
    page.field("shard", experiment.design.shard.map(|shard| shard.to_string()).unwrap_or_default());
    page.field(
        "missing shards",
        some_of(
            &experiment.design.missing_shards.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ),
    );
    if let Some(llm) = &experiment.design.llm {
        let replayed = experiment
            .design
            .replay_of
            .as_ref()
            .map(|of| format!(": {} replayed from {of}, {} live", llm.hits, llm.live));
        page.field(
            "model calls",
            format!("{} recorded{}", llm.calls, replayed.unwrap_or_default()),
        );
    }
    counts(summary, experiment.unit(), page);
    spend(summary, page);
    crate::figures::attempts(&experiment.name, summary, page);
    tables(summary, experiment.unit(), &interval, page);
    summary.sequential.iter().for_each(|seq| crate::research::lay_out_seq(seq, &interval, page));
    page.list("Commonest failures", failures(summary));
    let caveats = summary.rate.iter().chain(&summary.mean).flat_map(|estimate| &estimate.caveats);
    let of_judges = summary.judges.iter().filter_map(JudgeStanding::caveat);
    let caveats = caveats.cloned().chain(of_judges).map(|caveat| caveat.message);
    page.list("Caveats", summary.notices.iter().cloned().chain(caveats));
}

fn counts(summary: &Summary, unit: Unit, page: &mut Page) {
    let clusters = summary.clusters.map(|clusters| format!(" in {}", counted(clusters, "cluster")));
    page.field(&format!("{unit}s"), format!("{}{}", summary.cases, clusters.unwrap_or_default()));
    let scored = summary.trials - summary.unknown;
    let parts = [
        Some(format!("{scored} scored")),
        summary.rate.is_some().then(|| format!("{} passed", summary.passes)),
        (summary.task_errors > 0).then(|| counted(summary.task_errors, "task error")),
        (summary.unknown > 0)
            .then(|| format!("{} unknown ({} infra)", summary.unknown, summary.infra)),
        (summary.missing > 0).then(|| format!("{} not run", summary.missing)),
    ];
    let repeats =
        if summary.repeats_inferred { "; rows with the same id are taken as repeats" } else { "" };
    page.field("trials", parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + repeats);
    if !summary.flaky.is_empty() {
        page.field("flaky", format!("{}: {}", summary.flaky.len(), some_of(&summary.flaky)));
    }
}

/// Adds a run's latency, cost and tokens to `page`.
pub fn spend(summary: &Summary, page: &mut Page) {
    if let Some(latency) = summary.latency_ms {
        page.field(
            "latency",
            format!(
                "median {}, 95th percentile {}",
                duration(latency.p50.into()),
                duration(latency.p95.into())
            ),
        );
    }
    let tokens = [
        (summary.input_tokens, "in"),
        (summary.output_tokens, "out"),
        (summary.cache_read_tokens.filter(|&tokens| tokens > 0), "read from cache"),
        (summary.cache_write_tokens.filter(|&tokens| tokens > 0), "written to cache"),
    ];
    let tokens: Vec<_> =
        tokens.into_iter().filter_map(|(count, what)| Some(format!("{} {what}", count?))).collect();
    page.field(
        "cost",
        match (summary.cost_usd, summary.unpriced_trials) {
            (None, _) if tokens.is_empty() => String::new(),
            (None, _) => "unknown: there is no price for this model".into(),
            (Some(cost), 0) => dollars(cost),
            (Some(cost), unpriced) => {
                format!("{}, and {} of unknown cost", dollars(cost), counted(unpriced, "trial"))
            }
        },
    );
    page.field("tokens", tokens.join(", "));
    if let Some(tokens) = summary.grading_tokens {
        let cost = summary
            .grading_cost_usd
            .map_or("of unknown cost".into(), |cost| format!("for {}", dollars(cost)));
        page.field("grading", format!("{tokens} tokens {cost}"));
    }
}

fn tables(summary: &Summary, unit: Unit, interval: &str, page: &mut Page) {
    let mut repeats = Table::new(&[">k", ">pass@k", ">pass^k", &format!(">{unit}s")]);
    for row in summary.pass_k.iter().filter(|_| summary.pass_k.len() > 1) {
        repeats.row([
            row.k.to_string(),
            percent(row.pass_at_k),
            percent(row.pass_hat_k),
            row.cases.to_string(),
        ]);
    }
    page.table(repeats);
    let mut graders = Table::new(&["grader", ">passes", ">mean score", "judge"]);
    for grader in &summary.graders {
        let [rate, score] = [grader.pass_rate.map(percent), grader.mean_score.map(significant)]
            .map(|cell| cell.unwrap_or("-".into()));
        let judge = summary.judges.iter().find(|one| one.judge.name == grader.name);
        graders.row([grader.name.clone(), rate, score, judge.map(standing).unwrap_or_default()]);
    }
    page.table(graders);
    let mut kinds = Table::new(&["kind", ">passes", &format!(">{interval}")]);
    summary.kinds.iter().for_each(|(kind, rate)| {
        kinds.row([kind.to_string(), percent(rate.value), bounds(rate, percent)])
    });
    page.table(kinds);
}

pub(crate) fn failures(summary: &Summary) -> impl Iterator<Item = String> {
    summary.failures.iter().take(FAILURES_SHOWN).map(|(cause, failure)| {
        let reason = if failure.reason.is_empty() {
            String::new()
        } else {
            format!(": {}", shorten(&failure.reason, 120))
        };
        format!("{} × {cause} (as in {}{reason})", failure.trials, failure.case_id)
    })
}
