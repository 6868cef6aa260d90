//! Drafts prompts from captured sessions, and with a model.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use trialgate_capture::{RepoScope, Sessions};
use trialgate_records::{Error, Reason, Result, counted, quoted, shorten};
use trialgate_redact::environment_redactor;
use trialgate_report::{Page, Tone, View};
use trialgate_trace::{Body, Trace};

use super::plan::loaded_in;
use super::{Prompt, Prompts, Side, Skill};
use crate::suite::Author;
use crate::suite::paths::{shown, write_text};

/// The prompts that a draft has on each side, unless told otherwise.
pub const DEFAULT_PROMPTS: usize = 8;

const PROMPT_CHARS: usize = 500;

impl Prompts {
    /// Adds the first prompt of each session in `repo` since a time that loaded `skill` or a
    /// sibling, newest first, until each side has `most`.
    ///
    /// # Errors
    ///
    /// If a session or a sibling cannot be read.
    pub fn add_from_sessions(
        &mut self,
        skill: &Skill,
        sessions: &Sessions,
        (repo, since): (&RepoScope, i64),
        most: usize,
    ) -> Result<()> {
        let (siblings, redactor) = (skill.siblings()?, environment_redactor());
        let is_known =
            |name: &str| skill.is_called(name) || siblings.iter().any(|it| it.is_called(name));
        let mut entries: Vec<_> = sessions.entries().iter().collect();
        entries.retain(|entry| {
            let session = &entry.session;
            session.parent.is_none()
                && session.run_id.is_none()
                && session.ended_at >= since
                && session.stats.skills.iter().any(|used| is_known(&used.name))
                && repo.contains(session)
        });
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.session.started_at));
        for entry in entries {
            let Some((text, loaded)) = first_turn(Trace {
                session: entry.session.clone(),
                events: sessions.events(entry)?,
            }) else {
                continue;
            };
            let was_loaded = |skill: &&Skill| loaded.iter().any(|name| skill.is_called(name));
            let (side, expect_skill) = match siblings.iter().find(was_loaded) {
                _ if was_loaded(&skill) => (Side::Should, None),
                Some(sibling) => (Side::ShouldNot, Some(sibling.name.clone())),
                None => continue,
            };
            let prompt = Prompt {
                expect_skill,
                source: Some(format!("session:{}", entry.session.id)),
                draft: true,
                // With room for the ellipsis.
                ..Prompt::new(&shorten(redactor.redact(&text).trim(), PROMPT_CHARS - 1))
            };
            self.offer(side, prompt, most);
        }
        Ok(())
    }

    /// Whether each side has `count` prompts.
    pub fn is_full(&self, count: usize) -> bool {
        Side::ALL.iter().all(|&side| self.side(side).len() >= count)
    }

    /// Has `author` write prompts until each side has `count`. It is shown the descriptions of
    /// `skill` and its siblings, and no prompt.
    ///
    /// # Errors
    ///
    /// If it gives none.
    pub async fn fill(&mut self, skill: &Skill, author: &Author, count: usize) -> Result<()> {
        #[derive(Deserialize)]
        struct Draft {
            should: Vec<String>,
            should_not: Vec<String>,
        }
        if self.is_full(count) {
            return Ok(());
        }
        let describe =
            |tag: &str, it: &Skill| format!("<{tag}>{}: {}</{tag}>\n", it.name, it.description());
        let others: String =
            skill.siblings()?.iter().map(|it| describe("other_skill", it)).collect();
        let request = format!(
            "A coding agent loads a skill when a user's request calls for it. Write requests as real \
            users would type them, varied in length and tone, and without naming the skill or copying \
            its description. Put {count} that call for this skill in \"should\". Put {count} near \
            misses in \"should_not\": they share its words or its field, but call for another skill \
            or for none.\n\n{}{others}",
            describe("skill", skill),
        );
        let list = json!({ "type": "array", "items": { "type": "string" } });
        let has_both = |draft: &Draft| !draft.should.is_empty() && !draft.should_not.is_empty();
        let Draft { should, should_not } =
            author.write(&request, json!({ "should": list, "should_not": list }), has_both).await?;
        for (side, texts) in [(Side::Should, should), (Side::ShouldNot, should_not)] {
            for text in texts {
                let prompt = Prompt {
                    source: Some(author.source()),
                    draft: true,
                    ..Prompt::new(text.trim())
                };
                self.offer(side, prompt, count);
            }
        }
        Ok(())
    }
}

/// A session's first prompt, and the skills that it loaded before the second. A later load says
/// nothing of the first prompt.
fn first_turn(mut trace: Trace) -> Option<(String, Vec<String>)> {
    let mut prompts = trace.events.iter().enumerate().filter_map(|(at, event)| match &event.body {
        Body::UserMessage(message) if event.subagent_id.is_none() => {
            Some((at, message.text.clone()))
        }
        _ => None,
    });
    let ((_, first), second) = (prompts.next()?, prompts.next());
    trace.events.truncate(second.map_or(usize::MAX, |(at, _)| at));
    trialgate_trace::Reader::default().analyze(&mut trace);
    Some((first, loaded_in(&trace)))
}

/// The result of `eval trigger --draft`.
#[derive(Debug, Serialize)]
pub struct Drafted {
    path: String,
    #[serde(flatten)]
    prompts: Prompts,
    next: String,
    notes: Vec<String>,
}

/// Saves the drafted `prompts` of `skill` as `file`.
///
/// # Errors
///
/// If there are none, or the file cannot be written.
pub fn draft_file(
    skill: &Skill,
    prompts: Prompts,
    file: &Path,
    notes: Vec<String>,
) -> Result<Drafted> {
    if prompts.all().next().is_none() {
        let cause = format!("no session began by loading `{}` or a sibling", skill.name);
        let cause = [cause].into_iter().chain(notes).collect::<Vec<_>>().join("\n  ");
        return Err(Error::new(Reason::NotFound, cause)
            .help("name a model with `--draft PROVIDER`, or widen `--since` or `--repo`"));
    }
    write_text(file, &prompts.text()?)?;
    let mut next = format!("trialgate eval trigger {}", quoted(&shown(&skill.folder)));
    if file != skill.folder.join(super::TRIGGERS_FILE) {
        next += &format!(" --triggers {}", quoted(&shown(file)));
    }
    Ok(Drafted { path: shown(file), prompts, next, notes })
}

impl View for Drafted {
    fn lay_out(&self, page: &mut Page) {
        page.headline(Tone::Plain, "Wrote", &self.path);
        for &side in Side::ALL {
            let all = self.prompts.side(side);
            let is_captured =
                |it: &&Prompt| it.source.as_ref().is_some_and(|it| it.starts_with("session:"));
            let captured = all.iter().filter(is_captured).count();
            let (size, written) = (counted(all.len(), "prompt"), all.len() - captured);
            page.field(
                side.as_str(),
                format!("{size}: {captured} from sessions, {written} by a model"),
            );
        }
        page.list("Notes", self.notes.iter().cloned());
        let check =
            "read the prompts: a session shows what the agent did, not what it should have done";
        page.list("Next", [check.into(), self.next.clone()]);
    }
}
