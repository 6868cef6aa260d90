//! What got worse, with the trials that show it.

use std::collections::BTreeMap;

use serde::Serialize;
use trialgate_experiments::analysis::{MedianRow, Verdict};
use trialgate_mcp::{Class, Exchange, TapRecord};
use trialgate_records::{quoted, shorten};

use crate::{COMPARED, StoredTrial, TaskSplit, TrialMetric};

const CALL_CHARS: usize = 100;

/// A task that lost half its passes or more, or the task in which a worse metric rose most.
#[derive(Debug, Serialize)]
pub struct Regression {
    /// The task.
    pub task: String,
    /// `pass`, or the metric.
    pub metric: String,
    /// The baseline's pass share, or median.
    pub a: f64,
    /// The candidate's.
    pub b: f64,
    /// A trial of each arm that shows it.
    pub sessions: [SessionLink; 2],
    /// The first call in which those differ. It is withheld for a held-out task.
    pub divergence: Option<Divergence>,
}

/// Where to read one trial.
#[derive(Debug, Serialize)]
pub struct SessionLink {
    /// Its experiment's id.
    pub experiment: String,
    /// Which repeat of the task it is, from 0.
    pub trial: u32,
    /// The command that shows it.
    pub show: String,
}

/// Where two trials part.
#[derive(Debug, Serialize)]
pub struct Divergence {
    /// The number of the target call, from 1.
    pub call: usize,
    /// The baseline's call and its class; `None` if it made no more.
    pub a: Option<String>,
    /// The candidate's.
    pub b: Option<String>,
}

/// What a regression needs of a trial.
pub(crate) struct Glance {
    trial: u32,
    passed: bool,
    metrics: BTreeMap<TrialMetric, f64>,
    calls: Option<Vec<String>>,
}

pub(crate) type ByTask = BTreeMap<String, Vec<Glance>>;

pub(crate) fn glance(stored: StoredTrial, tasks: &mut ByTask) {
    let Some(passed) = stored.outcome.passed() else { return };
    let describe = |record: &TapRecord| {
        let call = match &record.exchange {
            Exchange::Cli(call) => Vec::from_iter(call.argv.iter().map(|it| quoted(it))).join(" "),
            Exchange::Mcp(_) => format!("{} {}", record.tool, record.args),
        };
        format!("`{call}` ({})", record.class)
    };
    let calls = stored.record.tap.iter().filter(|record| record.class != Class::Meta).map(describe);
    let calls = (stored.split == TaskSplit::Dev).then(|| calls.collect());
    let glance = Glance { trial: stored.trial, passed, metrics: stored.metrics, calls };
    tasks.entry(stored.task).or_default().push(glance);
}

pub(crate) fn regressions(
    tasks: &[ByTask; 2],
    metrics: &[MedianRow],
    ids: [&String; 2],
) -> Vec<Regression> {
    let shared = || tasks[0].iter().filter_map(|(task, a)| Some((task, [a, tasks[1].get(task)?])));
    let lost = shared().filter_map(|(task, [a, b])| {
        let share =
            |side: &[Glance]| side.iter().filter(|it| it.passed).count() as f64 / side.len() as f64;
        let repeats = a.len().min(b.len());
        let has_lost = (share(a) - share(b)) * repeats as f64 + 1e-9 >= repeats.div_ceil(2) as f64;
        let shown = [a.iter().find(|it| it.passed)?, b.iter().find(|it| !it.passed)?];
        has_lost.then(|| Regression::new(task, "pass", [share(a), share(b)], shown, ids))
    });
    let is_worse = |metric: &TrialMetric| {
        metrics
            .iter()
            .any(|row| row.metric.name == metric.as_str() && row.verdict == Verdict::Worse)
    };
    let worse = COMPARED.into_iter().filter(is_worse).filter(|it| *it != TrialMetric::FlatCost);
    let risen = worse.filter_map(|metric| {
        let medians = shared()
            .filter_map(|(task, [a, b])| Some((task, median(a, metric)?, median(b, metric)?)));
        let (task, a, b) = medians.max_by(|x, y| (x.2.0 - x.1.0).total_cmp(&(y.2.0 - y.1.0)))?;
        Some(Regression::new(task, metric.as_str(), [a.0, b.0], [a.1, b.1], ids))
    });
    lost.chain(risen).collect()
}

/// A task's median, with a trial in the middle.
fn median(trials: &[Glance], metric: TrialMetric) -> Option<(f64, &Glance)> {
    let mut known: Vec<_> =
        trials.iter().filter_map(|it| Some((*it.metrics.get(&metric)?, it))).collect();
    known.sort_by(|x, y| x.0.total_cmp(&y.0));
    let (upper, trial) = *known.get(known.len() / 2)?;
    Some((upper.midpoint(known[(known.len() - 1) / 2].0), trial))
}

impl Regression {
    fn new(
        task: &str,
        metric: &str,
        [a, b]: [f64; 2],
        shown: [&Glance; 2],
        ids: [&String; 2],
    ) -> Self {
        let sessions = [0, 1].map(|side| SessionLink {
            experiment: ids[side].clone(),
            trial: shown[side].trial,
            show: format!("trialgate exp show {} --case {}", ids[side], quoted(task)),
        });
        let divergence = shown[0].calls.as_ref().zip(shown[1].calls.as_ref()).and_then(|(a, b)| {
            let at = (0..a.len().max(b.len())).find(|&at| a.get(at) != b.get(at))?;
            let [a, b] = [a, b].map(|calls| calls.get(at).map(|it| shorten(it, CALL_CHARS).into()));
            Some(Divergence { call: at + 1, a, b })
        });
        Self { task: task.into(), metric: metric.into(), a, b, sessions, divergence }
    }
}
