//! What `ingest`, `sessions`, `show` and `purge` print.

mod changes;
mod list;
mod session;

use chrono::{DateTime, Local};
use serde::{Serialize, Serializer};
use serde_json::json;
use trialgate_trace::{Session, Usage};

pub use changes::{IngestView, PurgeView};
pub use list::{ExportView, ListView, short_id};
pub use session::{SessionView, gist, token_use};

/// A session in JSON: its flags are names, with the evidence beside them, and its tokens and cost
/// are among its stats.
#[derive(Debug)]
struct Summary(Session);

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut session = json!(self.0);
        session["evidence"] = std::mem::replace(&mut session["flags"], json!(flag_names(&self.0)));
        if let Some(stats) = session["stats"].as_object_mut() {
            let usage = stats.shift_remove("usage");
            stats.extend(
                usage
                    .iter()
                    .filter_map(|usage| usage.as_object())
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.clone())),
            );
            stats.insert("cost_usd".into(), json!(self.0.stats.usage.cost_usd));
        }
        session.serialize(serializer)
    }
}

/// Each name once, failures first.
pub(crate) fn flag_names(session: &Session) -> Vec<&str> {
    let mut flags: Vec<_> = session.flags.iter().map(|it| (!it.is_failure(), &*it.name)).collect();
    flags.sort_unstable();
    flags.dedup();
    flags.into_iter().map(|(_, name)| name).collect()
}

/// A time in the local zone, in `strftime`'s format; empty if it is unknown.
pub fn local_time(epoch_ms: i64, format: &str) -> String {
    let time = DateTime::from_timestamp_millis(epoch_ms).filter(|_| epoch_ms > 0);
    time.map(|time| time.with_timezone(&Local).format(format).to_string()).unwrap_or_default()
}

/// A cost, with `~` if it is estimated.
pub fn cost(usage: &Usage) -> String {
    let sign = if usage.cost_estimated { "~" } else { "" };
    match usage.cost_usd {
        Some(cost) if cost > 0.0 && cost < 0.01 => format!("{sign}${cost:.4}"),
        Some(cost) => format!("{sign}${cost:.2}"),
        None => "unknown".into(),
    }
}

/// A count of tokens, rounded if it is large.
pub fn tokens(count: u64) -> String {
    match count {
        ..10_000 => count.to_string(),
        10_000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// The first line of `text`, in at most `limit` characters.
pub fn line(text: &str, limit: usize) -> String {
    let first = text.trim().lines().next().unwrap_or_default().replace('\t', " ");
    trialgate_records::shorten(&first, limit).into()
}
