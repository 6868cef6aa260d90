//! The flags that every analysis shares.

use trialgate::analysis::planning::trace_metrics;
use trialgate::analysis::{Analysis, Gate, Margin, Policy};
use trialgate::datasets::{Clustering, Query, Store, column};
use trialgate::records::Amount;
use trialgate::stats::{Level, Resampling, Settings};
use trialgate::{Error, Result};

// How to read results.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading results")]
pub struct Reading {
    /// Analyse a grader, `score`, `cost`, `latency`, `tokens` or any numeric column [default: pass, else score]
    #[arg(long, value_name = "NAME")]
    pub metric: Option<String>,
    /// The column that identifies a case, if it has an unusual name
    #[arg(long, value_name = "COLUMN")]
    case_column: Option<String>,
    /// The column or metadata key that groups related cases [default: cluster, if there is one]
    #[arg(long, value_name = "KEY")]
    cluster: Option<String>,
    /// Take the cases as independent, ignoring `cluster`
    #[arg(long, conflicts_with = "cluster")]
    no_cluster: bool,
}

impl Reading {
    pub fn query(&self) -> Query {
        let unnamed = if self.no_cluster { Clustering::Off } else { Clustering::Auto };
        let clustering = self.cluster.clone().map_or(unnamed, Clustering::Column);
        Query {
            case_column: self.case_column.clone(),
            metric: self.metric.clone(),
            clustering,
            ..Query::default()
        }
    }
}

// How sure to be.
#[derive(clap::Args)]
#[command(next_help_heading = "Statistics")]
pub struct Certainty {
    /// The false-alarm rate of tests; intervals are at 1 - ALPHA
    #[arg(long, default_value = "0.05", value_parser = alpha)]
    alpha: Level,
    /// The seed of every random draw [default: 0; for a run's order, random]
    #[arg(long)]
    pub seed: Option<u64>,
}

impl Certainty {
    pub fn analysis(&self) -> Analysis {
        let resampling = Resampling { seed: self.seed.unwrap_or(0), ..Resampling::default() };
        Analysis { settings: Settings { level: self.alpha, resampling }, ..Analysis::default() }
    }
}

// How to compare runs, and gate on the result.
#[derive(clap::Args)]
#[command(next_help_heading = "Comparing and gating")]
pub struct Comparing {
    /// Exit 1 unless B may ship: `better` (the default), `no-worse` or `no-regression`
    #[arg(long, value_name = "POLICY", num_args = 0..=1, require_equals = true, default_missing_value = "better")]
    gate: Option<Policy>,
    /// The loss to tolerate, in the metric's unit; for a rate, as in 0.02 or 2%
    #[arg(long, value_name = "D", requires = "gate", allow_negative_numbers = true)]
    margin: Option<Margin>,
    /// A smaller value is an improvement (implied for cost, latency and tokens)
    #[arg(long)]
    lower_is_better: bool,
    /// What the verdict is about: the first attempt, or seq@K
    #[arg(long, value_name = "ROW", value_parser = ["pass", "seq"], conflicts_with = "metric")]
    verdict: Option<String>,
    /// Also compare within each value of this column or metadata key
    #[arg(long, value_name = "KEY")]
    by: Option<String>,
    /// Guard every case: reject if B loses more than this share of what A solves
    #[arg(long, value_name = "SHARE", value_parser = share)]
    tau: Option<f64>,
    /// Gate on the shared cases alone, though B lacks some or some have changed
    #[arg(long)]
    shared_only: bool,
    /// A's task errors were real, and not an outage
    #[arg(long)]
    count_errors: bool,
    /// Test whether the failure flags and tool errors in the trials' traces predict failure, beyond the case's difficulty
    #[arg(long)]
    signals: bool,
    /// Test this numeric column in the same way
    #[arg(long, value_name = "COLUMN")]
    signal: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    pub certainty: Certainty,
}

impl Comparing {
    pub fn query(&self) -> Query {
        let (query, is_seq) = (self.reading.query(), self.verdict.as_deref() == Some("seq"));
        let metric = if is_seq { Some(column::SEQ_SOLVED.into()) } else { query.metric };
        let trace_metrics = self.signals.then_some(trace_metrics as _);
        Query { metric, by: self.by.clone(), signals: self.signal.clone(), trace_metrics, ..query }
    }

    /// Checks the gate as far as it can be before any result is read.
    pub fn analysis(&self) -> Result<Analysis> {
        let Self { margin, shared_only, count_errors, lower_is_better, tau, .. } = *self;
        let gate = self.gate.map(|policy| Gate { policy, margin, shared_only, count_errors });
        gate.iter().try_for_each(|gate| gate.check(true).or_else(|_| gate.check(false)))?;
        let signals = (self.signals || !self.signal.is_empty()).then(|| self.signal.clone());
        let calibrations = Store::discover().calibrations()?;
        Ok(Analysis {
            gate,
            lower_is_better,
            tau,
            signals,
            calibrations,
            ..self.certainty.analysis()
        })
    }

    /// The analysis of trials that are yet to run. Those always have a pass rate.
    pub fn analysis_of_run(&self) -> Result<Analysis> {
        let analysis = self.analysis()?;
        analysis
            .gate
            .iter()
            .filter(|_| self.reading.metric.is_none())
            .try_for_each(|gate| gate.check(true))?;
        Ok(analysis)
    }
}

/// Reads `0.8` or `80%`.
pub fn share(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .map(|amount: Amount| amount.value)
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("write a share from 0 to 1, or a percentage such as 80%".into())
}

fn alpha(text: &str) -> Result<Level, String> {
    let level = share(text)
        .ok()
        .filter(|&alpha| alpha <= 0.5)
        .and_then(|alpha| Level::new(1.0 - alpha).ok());
    level.ok_or("write a rate above 0 and at most 0.5, such as 0.05".into())
}

/// The folder that the user's relative paths start from.
pub fn current_folder() -> Result<std::path::PathBuf> {
    std::env::current_dir().map_err(|cause| Error::unreadable(".".as_ref(), cause))
}
