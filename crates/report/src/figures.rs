//! What is worth plotting in each result, apart from how it is drawn.

use trialgate_experiments::analysis::planning::{Ranked, Ranking};
use trialgate_experiments::analysis::{Comparison, Metric, Summarised, Summary, Verdict};
use trialgate_stats::{Estimate, Interval};

use crate::numbers::{bounds, dollars, level, percent, signed};
use crate::{Page, Tone};

const MOST_ROWS: usize = 60;

/// A plot of numbers that the page also gives as text.
#[derive(Clone, Debug)]
pub struct Figure {
    pub(crate) caption: String,
    pub(crate) plot: Plot,
}

#[derive(Clone, Debug)]
pub(crate) enum Plot {
    /// Estimates on one axis, with upright lines at `marks`. The first of those is solid.
    Intervals { unit: Unit, rows: Vec<Row>, marks: Vec<f64> },
    /// Points on two axes, each with a title.
    Chart { x: (String, Unit), y: (String, Unit), series: Vec<Series> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Share,
    Points,
    Dollars,
    Count,
    Plain,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub label: String,
    pub value: f64,
    pub interval: Option<Interval>,
    pub tone: Tone,
    /// The numbers in words.
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Series {
    pub name: &'static str,
    pub join: Join,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Join {
    Apart,
    Straight,
    Steps,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
    pub interval: Option<Interval>,
    /// A few characters to print beside it.
    pub tag: String,
    /// The point in words.
    pub text: String,
}

fn name_of(metric: &Metric) -> &str {
    if metric.name == "pass" { "pass rate" } else { &metric.name }
}

fn row(label: &str, estimate: &Estimate, tone: Tone, show: impl Fn(f64) -> String) -> Row {
    let range = estimate.interval.map_or("no interval".into(), |_| bounds(estimate, &show));
    let text = format!("{} ({range})", show(estimate.value));
    Row { label: label.into(), value: estimate.value, interval: estimate.interval, tone, text }
}

fn difference(label: &str, metric: &Metric, delta: &Estimate, verdict: Verdict) -> Row {
    let tone = match verdict {
        Verdict::Better => Tone::Good,
        Verdict::Worse => Tone::Bad,
        Verdict::Inconclusive => Tone::Plain,
    };
    row(label, delta, tone, |value| signed(metric, value))
}

fn intervals(mut caption: String, unit: Unit, mut rows: Vec<Row>, marks: Vec<f64>) -> Figure {
    if rows.len() > MOST_ROWS {
        caption += &format!(" These are the first {MOST_ROWS} of {}.", rows.len());
        rows.truncate(MOST_ROWS);
    }
    Figure { caption, plot: Plot::Intervals { unit, rows, marks } }
}

fn differences(comparison: &Comparison, metric: &Metric, rows: Vec<Row>) -> Figure {
    let (unit, in_unit) =
        if metric.is_rate { (Unit::Points, ", in points") } else { (Unit::Plain, "") };
    let (side, worse) = if metric.lower_is_better { ("left", 1.0) } else { ("right", -1.0) };
    let margin = comparison.gate.as_ref().and_then(|gate| gate.margin).map(|loss| worse * loss);
    let caption = format!(
        "B − A in {}{in_unit}, with {} intervals. B is better to the {side} of zero.{}",
        name_of(metric),
        level(comparison.level),
        if margin.is_some() { " The dashed line is the gate's margin." } else { "" }
    );
    intervals(caption, unit, rows, [0.0].into_iter().chain(margin).collect())
}

/// The difference on all cases, and within each kind and group.
pub(crate) fn comparison(comparison: &Comparison, page: &mut Page) {
    let Comparison { metric, delta, verdict, kinds, groups, .. } = comparison;
    let parts = kinds.iter().chain(groups);
    let parts = parts.map(|part| difference(&part.group, metric, &part.delta, part.verdict));
    let (unit, mut rows) = match comparison.correction() {
        None => (
            metric,
            vec![difference(&format!("all {}s", comparison.unit()), metric, delta, *verdict)],
        ),
        Some((correction, corrected)) => {
            let deciding =
                difference("corrected by labels", &correction.metric, corrected, *verdict);
            let judged = difference("as judged", metric, delta, Verdict::Inconclusive);
            (&correction.metric, vec![deciding, judged])
        }
    };
    rows.extend(parts);
    // Labels may be on another scale than the judge's scores, and then share no axis with them.
    if unit.is_rate != metric.is_rate {
        rows.truncate(1);
    }
    page.is_gated |= comparison.gate.is_some();
    page.figure(differences(comparison, unit, rows));
    sequential([&comparison.a, &comparison.b], page);
}

/// Each candidate's difference from the baseline.
pub(crate) fn arms(comparisons: &[Comparison], page: &mut Page) {
    let Some(first) = comparisons.first() else { return };
    let arm =
        |one: &Comparison| difference(&one.b.experiment.name, &one.metric, &one.delta, one.verdict);
    page.is_gated |= first.gate.is_some();
    page.figure(differences(first, &first.metric, comparisons.iter().map(arm).collect()));
    sequential([&first.a].into_iter().chain(comparisons.iter().map(|one| &one.b)), page);
}

fn sequential<'a>(runs: impl IntoIterator<Item = &'a Summarised>, page: &mut Page) {
    let runs = runs.into_iter().filter(|run| run.summary.sequential.is_some());
    runs.for_each(|run| attempts(&run.experiment.name, &run.summary, page));
}

/// The `top` runs with their intervals, and every priced run against its cost.
pub(crate) fn ranking(ranking: &Ranking, top: usize, page: &mut Page) {
    let metric = &ranking.metric;
    let unit = if metric.is_rate { Unit::Share } else { Unit::Plain };
    let label = |run: &Ranked| format!("#{} {}", run.rank, run.name);
    let rows = ranking.runs.iter().take(top).map(|run| {
        let tone = if run.in_best_set { Tone::Good } else { Tone::Plain };
        let mut row = row(&label(run), &run.rate, tone, |value| metric.show(value));
        row.text.extend(run.in_best_set.then_some(" *"));
        row
    });
    let caption = format!(
        "Each run's {}, with its {} interval. Those marked * could be the best; that comes from \
         pairing the cases, not from whether intervals overlap.",
        name_of(metric),
        level(ranking.level)
    );
    page.figure(intervals(caption, unit, rows.collect(), Vec::new()));

    let priced = |on_frontier: bool| {
        let runs = ranking.runs.iter().filter(|run| run.on_frontier == Some(on_frontier));
        let point = |run: &Ranked| {
            let (x, y) = (run.cost_usd?, run.rate.value);
            let tag = if on_frontier { format!("#{}", run.rank) } else { String::new() };
            let text = format!("{}: {} at {}", label(run), metric.show(y), dollars(x));
            Some(Point { x, y, tag, text, interval: None })
        };
        let mut points: Vec<_> = runs.filter_map(point).collect();
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        points
    };
    let (frontier, others) = (priced(true), priced(false));
    let count = frontier.len() + others.len();
    if count > 1 {
        let caption = format!(
            "{count} of {} runs have a cost. On the frontier, no cheaper run scored as well.",
            ranking.runs.len()
        );
        let series = vec![
            Series { name: "cost frontier", join: Join::Steps, points: frontier },
            Series { name: "other runs", join: Join::Apart, points: others },
        ];
        let (x, y) = (("cost of a trial".into(), Unit::Dollars), (name_of(metric).into(), unit));
        page.figure(Figure { caption, plot: Plot::Chart { x, y, series } });
    }
}

/// What more attempts, or more tries, gain the run called `name`.
pub(crate) fn attempts(name: &str, summary: &Summary, page: &mut Page) {
    let curve = |name: &'static str, points: Vec<(u32, f64, Option<Interval>)>| {
        let point = |(k, y, interval): (u32, f64, _)| {
            let text = format!("{name} at k = {k}: {}", percent(y));
            Point { x: k.into(), y, interval, text, tag: String::new() }
        };
        Series { name, join: Join::Straight, points: points.into_iter().map(point).collect() }
    };
    let seq = summary.sequential.iter().flat_map(|attempts| &attempts.seq);
    let seq = seq.map(|row| (row.k, row.rate.value, row.rate.interval)).collect();
    let tries = || summary.pass_k.iter();
    let all = [
        (curve("seq@k", seq), "seq@k: solved within k attempts with feedback, with intervals."),
        (
            curve("pass@k", tries().map(|row| (row.k, row.pass_at_k, None)).collect()),
            "pass@k: any of k independent tries passes.",
        ),
        (
            curve("pass^k", tries().map(|row| (row.k, row.pass_hat_k, None)).collect()),
            "pass^k: all of them pass.",
        ),
    ];
    let (series, meanings): (Vec<_>, Vec<_>) =
        all.into_iter().filter(|(curve, _)| curve.points.len() > 1).unzip();
    if !series.is_empty() {
        let (x, y) = (("k".into(), Unit::Count), ("solved".into(), Unit::Share));
        let caption = format!("{name}. {}", meanings.join(" "));
        page.figure(Figure { caption, plot: Plot::Chart { x, y, series } });
    }
}
