//! `sessions`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use trialgate_records::counted;
use trialgate_report::{Page, Table, Tone, View};

use super::{Summary, cost, line, local_time, tokens};
use crate::{Facet, Found, Key};

/// `sessions`.
#[derive(Debug, Serialize)]
pub struct ListView {
    sessions: Vec<Summary>,
    total: usize,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    facets: BTreeMap<Key, Vec<Facet>>,
}

impl ListView {
    /// The view of what a search found.
    pub fn new(Found { entries, total, facets }: Found<'_>) -> Self {
        let sessions = entries.iter().map(|entry| Summary(entry.session.clone())).collect();
        Self { sessions, total, facets }
    }
}

/// As much of an id as `show` is likely to need. Codex's ids start with the time.
pub fn short_id(id: &str) -> String {
    let short = |part: &str| {
        let hash = part.bytes().rev().take_while(|it| it.is_ascii_hexdigit() || *it == b'-');
        let start = part.len() - hash.count().min(36);
        let length = if part[start..].get(13..15) == Some("-7") { 13 } else { 8 };
        if part.len() - start >= 32 { &part[..start + length] } else { part }.to_owned()
    };
    id.split(":sub:").map(short).collect::<Vec<_>>().join(":sub:")
}

impl View for ListView {
    fn lay_out(&self, page: &mut Page) {
        let mut table = Table::new(&[
            "Session", "Started", "Agent", "Model", ">Turns", ">Tools", ">Tokens", ">Cost",
            "Flags", "Title",
        ]);
        for Summary(session) in &self.sessions {
            let stats = &session.stats;
            let mut flags = super::flag_names(session);
            flags.retain(|name| !name.starts_with("skill:") && !name.starts_with("hook:"));
            table.row([
                short_id(&session.id),
                local_time(session.started_at, "%F %R"),
                session.agent.clone(),
                session.model.clone().unwrap_or_default(),
                stats.turns.to_string(),
                stats.tool_calls.to_string(),
                tokens(stats.usage.tokens()),
                cost(&stats.usage),
                flags.join(" "),
                line(session.title.as_deref().unwrap_or_default(), 40),
            ]);
        }
        page.table(table);
        for (key, facets) in &self.facets {
            let counts = facets.iter().map(|facet| format!("{} ({})", facet.value, facet.count));
            let counts = counts.collect::<Vec<_>>().join(", ");
            page.field(key.as_str(), if counts.is_empty() { "none".into() } else { counts });
        }
        page.text(match (self.total, self.sessions.len()) {
            (0, _) => "No sessions. `trialgate ingest` stores more; `--subagents` and `--empty` show more.".into(),
            (total, shown) if shown < total => format!("{shown} of {total} sessions; `--limit` shows more."),
            (total, _) => format!("{}.", counted(total, "session")),
        });
    }
}

/// `sessions --export`.
#[derive(Debug, Serialize)]
pub struct ExportView {
    /// The file that was written.
    pub file: PathBuf,
    /// How many sessions it holds.
    pub rows: usize,
}

impl View for ExportView {
    fn lay_out(&self, page: &mut Page) {
        let text = format!("{} to {}", counted(self.rows, "session"), self.file.display());
        page.headline(Tone::Plain, "Exported", text);
    }
}
