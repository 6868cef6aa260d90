//! What each command prints. A [`View`] is the JSON document, and also lays itself out as a
//! [`Page`] for people, so the two cannot disagree.

mod arms;
mod comparison;
mod datasets;
mod document;
mod experiments;
mod figures;
mod html;
pub mod judges;
mod junit;
mod markdown;
pub mod numbers;
mod page;
pub mod planning;
mod research;
mod run;
pub mod scores;
pub mod stats;
mod summary;
mod sweep;
mod terminal;
mod weighed;

pub use comparison::ComparisonView;
pub use datasets::{DatasetListView, DatasetView, SavedDatasetView};
pub use document::{Ending, Medium, Report};
pub use experiments::{ExperimentListView, ExportView, ShowView, TrialsView};
pub use figures::Figure;
pub use page::{Block, Page, Table, Tone, View};
pub use research::{SessionSummaryView, SessionView, TurnView};
pub use run::{ForecastView, RegradeView, RunView};
pub use summary::spend as lay_out_spend;
pub use sweep::{SweepForecastView, SweepView, holdout_reach};
pub use terminal::{printable, terminal};
