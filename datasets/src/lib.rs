//! Reads tables of cases and results, and keeps trialgate's Parquet store.
//!
//! Every file, whatever its format, is read as a [`table::Table`]. Cases become a [`Dataset`].
//! Results, from a file or from the [`Store`], become [`Observations`].

mod cases;
mod labels;
mod logs;
mod results;
mod store;
pub mod table;

pub use cases::{CaseColumns, Dataset, DatasetRef, ImportedCases, NewCase};
pub use labels::Labels;
pub use results::{
    CaseFacts, Clustering, Failure, Observations, Query, Results, Series, Source, TraceMetrics,
    column, export,
};
pub use store::{
    Agreement, Audit, Calibration, DatasetVersion, Design, Experiment, Git, GraderVersion,
    InfraStop, Journal, RunLock, Saved, ScoreConfig, ScoreFilter, ScoreSource, ScoreType,
    ScoreValue, Selection, Shard, Status, Store, Target, TaskMetric, Trust, TypedScore, Typing,
};
pub use store::{EarlyStop, LookBound, Picked, StopReason, StopRule, Unit, Wording};
pub use store::{FORMAT, Rewrite, lock_by, read_manifest, write_manifest};
