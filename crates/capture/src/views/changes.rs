//! What an ingest or a purge changed.

use serde::Serialize;
use trialgate_records::{counted, some_of};
use trialgate_report::{Page, Tone, View};

use crate::{Ingested, Purged};

/// `ingest`.
#[derive(Debug, Serialize)]
pub struct IngestView {
    /// What it did.
    pub ingest: Ingested,
    /// Whether the agents' own folders were searched.
    #[serde(skip)]
    pub has_searched: bool,
}

impl View for IngestView {
    fn lay_out(&self, page: &mut Page) {
        let done = &self.ingest;
        let changes = format!(
            "{} added and {} updated, with {}",
            counted(done.added, "session"),
            done.updated,
            counted(done.events, "new event")
        );
        page.headline(Tone::Plain, "Ingested", changes);
        page.field("Files", format!("{} read, {} unchanged", done.files, done.unchanged));
        let notes = [
            ("Too old", done.too_old, "file", "; `--since all` reads them"),
            ("Recomputed", done.recomputed, "session", ", as the rules or settings changed"),
            ("Excluded", done.excluded, "session", ""),
            ("Skipped", done.skipped_lines, "line", ", torn or malformed"),
        ];
        for (label, count, noun, why) in notes.into_iter().filter(|note| note.1 > 0) {
            page.field(label, counted(count, noun) + why);
        }
        page.field("Unknown format", some_of(&done.unrecognised));
        page.list("Could not read", done.problems.iter().cloned());
        if self.has_searched && done.files + done.unchanged + done.too_old + done.events == 0 {
            page.text("Claude Code's and Codex's folders hold no transcript. Name some: `trialgate ingest PATH`.");
        }
    }
}

/// `purge`.
#[derive(Debug, Serialize)]
pub struct PurgeView {
    /// What it did.
    pub purge: Purged,
}

impl View for PurgeView {
    fn lay_out(&self, page: &mut Page) {
        let Purged { dry_run, values, sessions, files } = &self.purge;
        if *values == 0 {
            return page.headline(Tone::Plain, "No match", "nothing stored matches the rule");
        }
        let (values, count) = (counted(*values, "value"), counted(files.len(), "file"));
        let text = format!("{values}, found in {count} and {}", counted(*sessions, "session"));
        page.headline(Tone::Plain, if *dry_run { "Would purge" } else { "Purged" }, text);
        page.list("Files", files.iter().map(|file| file.display().to_string()));
        page.text(match dry_run {
            true => "Nothing was changed.",
            false => {
                "No later ingest will store them. The agents' own transcripts still hold them."
            }
        });
    }
}
