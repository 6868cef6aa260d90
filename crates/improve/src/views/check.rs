//! `improve check`.

use serde::Serialize;
use trialgate_capture::views::{line, local_time, short_id};
use trialgate_report::{Page, Table, Tone, View};

use crate::check::{Change, Verdict};
use crate::{Checked, short};

const LISTED: usize = 5;

/// `improve check`.
#[derive(Debug, Serialize)]
pub struct CheckView {
    /// The verdicts.
    #[serde(flatten)]
    pub checked: Checked,
    /// Whether to list every session that is still flagged.
    #[serde(skip)]
    pub all_sessions: bool,
}

/// One line of `improve check --watch`.
#[derive(Debug, Serialize)]
pub struct MoveView<'a> {
    /// The change whose verdict or counts moved.
    pub change: &'a Change,
}

pub(super) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Helped => Tone::Good,
        Verdict::Regressed => Tone::Bad,
        Verdict::Costlier | Verdict::Followed | Verdict::TooEarly => Tone::Doubtful,
        Verdict::NoSessionsYet | Verdict::NoSessionsBefore | Verdict::NoClearChange => Tone::Plain,
    }
}

impl View for CheckView {
    fn lay_out(&self, page: &mut Page) {
        let Checked { scope, changes, more } = &self.checked;
        page.text(scope.describe("around the changes since"));
        changes.iter().for_each(|change| self.lay_out_change(change, page));
        if changes.is_empty() {
            page.text("No commit changed the instruction files in that time. An edit counts once it is committed.");
        }
        if *more {
            page.text("No other change in that time is Regressed; `--limit` shows more.");
        }
    }
}

impl CheckView {
    fn lay_out_change(&self, change: &Change, page: &mut Page) {
        let Change { commit, verdict, before, after, evidence, .. } = change;
        page.headline(tone(*verdict), verdict.label(), &change.reason);
        let date = local_time(commit.at, "%F %R");
        page.field("commit", format!("{} {date} {}", short(&commit.commit), commit.subject));
        if self.checked.scope.repo.is_none() {
            page.field("repository", commit.repo.display().to_string());
        }
        let files =
            commit.files.iter().map(|it| format!("{} +{} -{}", it.path, it.added, it.removed));
        page.field("files", files.collect::<Vec<_>>().join(", "));
        commit
            .added_lines
            .iter()
            .take(2 * LISTED)
            .for_each(|added| page.field("added", line(added, 200)));
        if let unlisted @ 1.. = commit.added_lines.len().saturating_sub(2 * LISTED) {
            page.field("added", format!("… and {unlisted} more"));
        }
        if before.sessions > 0 && after.sessions > 0 {
            evidence.flags.iter().for_each(|it| page.field(&it.flag, it.share.describe()));
        }
        for it in &evidence.adherence {
            let label = if it.forbids { "avoided" } else { "used" };
            page.field(label, format!("`{}`: {}", it.mentions.join("`, `"), it.share.describe()));
        }
        evidence
            .work
            .iter()
            .for_each(|work| page.field("work", work.describe(|_| true).join("; ")));
        if before.idle + after.idle > 0 {
            page.field(
                "idle",
                format!("{} before and {} after, left out", before.idle, after.idle),
            );
        }
        change.confounders.iter().for_each(|other| page.field("also changed", other));
        let purpose = match verdict {
            Verdict::Costlier | Verdict::Followed => "to see whether the change can go",
            _ => "to settle it",
        };
        change
            .next
            .iter()
            .for_each(|next| page.field("observational", format!("{purpose}: {next}")));

        let listed = if self.all_sessions { usize::MAX } else { LISTED };
        let mut table = Table::new(&["Still flagged", "Started", "Flags", "Title"]);
        for session in after.flagged_sessions.iter().take(listed) {
            let title = line(session.title.as_deref().unwrap_or_default(), 60);
            table.row([
                short_id(&session.id),
                local_time(session.at, "%F %R"),
                session.flags.join(" "),
                title,
            ]);
        }
        page.table(table);
        if after.flagged > listed {
            page.text(format!(
                "{listed} of {} flagged sessions; `--sessions` lists all.",
                after.flagged
            ));
        }
    }
}

impl View for MoveView<'_> {
    fn lay_out(&self, page: &mut Page) {
        let Change { commit, verdict, reason, provisional, confounders, next, .. } = self.change;
        let standing = if *provisional { "provisional" } else { "holds at any look" };
        let others: String = confounders.iter().map(|it| format!("; {it}")).collect();
        let next: String = next.iter().map(|next| format!("; A/B: {next}")).collect();
        let text = format!(
            "({standing}) {}: {reason}{others}. Observational{next}",
            short(&commit.commit)
        );
        page.headline(tone(*verdict), verdict.label(), text);
    }
}
