//! `improve`.

use serde::Serialize;
use trialgate_capture::views::{local_time, short_id};
use trialgate_records::counted;
use trialgate_report::numbers::{dollars, percent};
use trialgate_report::{Page, Tone, View};

use super::Hints;
use super::check::tone;
use crate::check::Change;
use crate::{Band, Covered, Issue, Ranked, Remedy, short};

/// `improve`.
#[derive(Debug, Serialize)]
pub struct IssuesView {
    scope: Covered,
    issues: Vec<Listed>,
    total: usize,
    changes: Vec<Change>,
}

#[derive(Debug, Serialize)]
struct Listed {
    #[serde(flatten)]
    issue: Issue,
    next: Vec<String>,
    /// What each of `next` does.
    #[serde(skip)]
    purposes: Vec<&'static str>,
}

impl IssuesView {
    /// The worst `limit` issues, and the latest changes.
    pub fn new(
        Ranked { scope, issues }: Ranked,
        limit: usize,
        changes: Vec<Change>,
        hints: &Hints,
    ) -> Self {
        let listed = |issue: Issue| {
            let Hints { scope_flags, window_flag, .. } = hints;
            let mut steps =
                vec![("read it", format!("trialgate show {}", short_id(&issue.example.session)))];
            if let Remedy::Line(_) = issue.remedy {
                steps.push((
                    "add the line",
                    format!("trialgate improve fix {}{window_flag}{scope_flags}", issue.number),
                ));
                steps.extend(hints.tests(&issue.agent));
            } else if issue.not_seen.is_some() {
                steps.push(("judge it", format!("trialgate improve check{scope_flags}")));
            }
            let (purposes, next) = steps.into_iter().unzip();
            Listed { issue, next, purposes }
        };
        Self {
            total: issues.len(),
            issues: issues.into_iter().take(limit).map(listed).collect(),
            scope,
            changes,
        }
    }
}

impl View for IssuesView {
    fn lay_out(&self, page: &mut Page) {
        page.text(self.scope.describe("since"));
        self.issues.iter().for_each(|listed| listed.lay_out(page, self.scope.sessions));
        match (self.scope.sessions, self.total, self.issues.len()) {
            (0, ..) => page.text("Nothing to read. `--since` and `--repo all` look further; `trialgate ingest` stores more."),
            (_, 0, _) => page.text("No issues."),
            (_, total, shown) if shown < total => page.text(format!("{shown} of {total} issues; `--limit` shows more.")),
            _ => {}
        }
        if !self.changes.is_empty() {
            page.text("Changes to the instructions (observational; `trialgate improve check` has the detail):");
        }
        for Change { commit, verdict, reason, confounders, .. } in &self.changes {
            let others: String = confounders.iter().map(|it| format!("; {it}")).collect();
            let text = format!("{} {} — {reason}{others}", short(&commit.commit), commit.subject);
            page.headline(tone(*verdict), verdict.label(), text);
        }
    }
}

impl Listed {
    fn lay_out(&self, page: &mut Page, in_scope: usize) {
        let Issue { number, title, sessions, band, score, example, not_seen, cache, .. } =
            &self.issue;
        let tone = match band {
            _ if not_seen.is_some() => Tone::Plain,
            Band::Critical => Tone::Bad,
            Band::High => Tone::Doubtful,
            Band::Low => Tone::Plain,
        };
        let spread = format!("{sessions} of {}", counted(in_scope, "session"));
        page.headline(tone, &format!("{number}."), format!("{title}: {spread}, {band} ({score})"));
        let gone = not_seen.as_ref().map(|it| {
            format!(". Not seen since {} ({})", short(&it.commit), counted(it.sessions, "session"))
        });
        page.field(
            "last seen",
            local_time(self.issue.last_seen, "%F %R") + &gone.unwrap_or_default(),
        );
        let prompt = example.prompt.as_ref().map(|prompt| format!(" \"{prompt}\""));
        page.field("example", short_id(&example.session) + &prompt.unwrap_or_default());
        page.field("command", example.command.clone().unwrap_or_default());
        page.field("evidence", &example.evidence);
        if let Some(cache) = cache {
            page.field(
                "cost",
                format!("{}, {} of the spend", dollars(cache.usd), percent(cache.share)),
            );
            for it in &cache.causes {
                page.field(
                    &it.cause,
                    format!("{} in {}. {}", dollars(it.usd), counted(it.breaks, "break"), it.fix),
                );
            }
        }
        match &self.issue.remedy {
            Remedy::Line(line) => page.field("line", line),
            Remedy::Advice(advice) if cache.is_none() && not_seen.is_none() => {
                page.field("advice", advice)
            }
            Remedy::Advice(_) => {}
        }
        self.purposes
            .iter()
            .zip(&self.next)
            .for_each(|(purpose, command)| page.field(purpose, command));
    }
}
