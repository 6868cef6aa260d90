//! Stores agents' transcripts as redacted sessions, and finds, shows and purges them.
//!
//! [`ingest`] fills the [`SessionStore`], a [`Query`] searches it, and [`Purge`] takes values out
//! of it and of the experiment store. Servers write to it through [`Live`].

mod export;
mod ingest;
mod live;
mod purge;
mod query;
mod scope;
mod scoring;
mod scrub;
mod search;
mod settings;
mod store;
mod subject;
pub mod views;

pub use export::export;
pub use ingest::{Ingested, Sources, ingest};
pub use live::{Live, Unsynced};
pub use purge::{Purge, Purged};
pub use query::{Key, Query, moment};
pub use scope::RepoScope;
pub use scoring::{NewScore, ScoreQuery};
pub use search::{FACETS, Facet, Found, Search};
pub use settings::{Mode, Settings};
pub use store::{Arrival, Entry, SessionStore, Sessions};
