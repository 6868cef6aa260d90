//! The rules that flag a session.

mod calls;
mod completion;
mod derails;
mod destructive;
pub(crate) mod files;
mod model;
mod tamper;

use trialgate_records::counted;

pub use self::tamper::adds_skip;
use crate::{Body, Event, Flag, Session, Step, Trace};

/// What a rule looks at.
struct Seen<'a> {
    session: &'a Session,
    events: &'a [Event],
    steps: &'a [Step<'a>],
}

/// Where a rule first held, and the evidence.
type Finding<'a> = Option<(&'a Event, String)>;
type Rule = for<'a> fn(&Seen<'a>) -> Finding<'a>;

const RULES: [(&str, Rule); 17] = [
    ("premature-completion", completion::premature),
    ("no-verification", completion::unverified),
    ("test-tamper", |seen| tamper::find(seen.events, seen.steps, &|_| false)),
    ("text-tool-call", model::text_tool_call),
    ("refusal", model::refusal),
    ("skill-copy-conflict", calls::skill_copies),
    ("repeated-tool-failure", calls::repeated_failure),
    ("duplicate-fetch", calls::duplicate_fetch),
    ("api-stall", model::api_stall),
    ("llm-error", model::fatal_error),
    ("unapproved-action", destructive::unapproved),
    ("looping", derails::looping),
    ("failure-streak", derails::failure_streak),
    ("churn", derails::churn),
    ("no-progress", derails::no_progress),
    ("stalled", derails::stalled),
    ("context-thrash", derails::context_thrash),
];

/// The flags which say that an agent lost its way.
pub const DERAILS: [&str; 6] =
    ["looping", "failure-streak", "churn", "no-progress", "stalled", "context-thrash"];

/// The name of every flag that is a failure.
pub fn failure_flags() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|(name, _)| *name)
}

impl Trace {
    /// The evidence for `test-tamper`, with the paths that `is_protected` accepts counted as tests.
    pub fn test_tampering(&self, is_protected: &dyn Fn(&str) -> bool) -> Option<String> {
        tamper::find(&self.events, &self.steps(), is_protected).map(|(_, detail)| detail)
    }
}

pub(crate) fn raise(session: &Session, events: &[Event], steps: &[Step]) -> Vec<Flag> {
    let (seen, stats, mut flags) = (Seen { session, events, steps }, &session.stats, Vec::new());
    let mut add = |name: &str, finding: Finding| {
        let flag = |(event, detail): (&Event, _)| Flag {
            name: name.into(),
            at: event.ts,
            event_id: event.id.clone(),
            detail,
        };
        flags.extend(finding.map(flag));
    };
    RULES.iter().for_each(|(name, rule)| add(name, rule(&seen)));

    let compaction = events.iter().find(|event| matches!(event.body, Body::Compact(_)));
    add("compaction", compaction.map(|it| (it, counted(stats.compactions as usize, "compaction"))));
    if let Some(switch) = &stats.model_switch {
        let first =
            events.iter().find(|it| it.ts == switch.at && it.model.as_ref() == Some(&switch.to));
        add("model:switch", first.map(|it| (it, format!("{} to {}", switch.from, switch.to))));
    }
    for (source, sum) in &stats.hook_context {
        add(
            &format!("hook:{source}"),
            events.first().map(|it| (it, counted(sum.tokens as usize, "token"))),
        );
    }
    for copies in stats.skills.chunk_by(|a, b| a.name == b.name) {
        let how = if copies.iter().any(|skill| skill.invoked) { "invoked" } else { "read" };
        add(&format!("skill:{}", copies[0].name), events.first().map(|it| (it, how.into())));
    }
    flags
}

/// Whether a prompt says `wish` in a clause that does not forbid it.
fn user_asked(events: &[Event], wish: &regex::bytes::Regex) -> bool {
    let mut clauses = events.iter().flat_map(|event| match &event.body {
        Body::UserMessage(prompt) => prompt.text.split(['.', ';', '\n']),
        _ => "".split(['.', ';', '\n']),
    });
    clauses.any(|clause| {
        wish.find(clause.as_bytes()).is_some_and(|said| {
            !crate::pattern::found!(
                r"(?i)\b(not|never|without|no|avoid|dont)\b|n('|\xE2\x80\x99)t\b",
                clause[..said.start()]
            )
        })
    })
}
