//! An episode as Markdown, for a person or an agent who is to improve the tool.

use std::fmt::Write;

use trialgate_records::text_of;
use trialgate_redact::{Redactor, excerpt};
use trialgate_trace::Body;

use super::{About, Episode};

const TEXT_CHARS: usize = 4000;

struct Story<'a> {
    text: String,
    redactor: &'a Redactor,
    has_secret: bool,
}

/// `None` if anything in it is still a secret.
pub(super) fn tell(episode: &Episode, redactor: &Redactor) -> Option<String> {
    let Episode { about, events, calls, .. } = episode;
    let mut story = Story {
        text: format!("# Trace {}: {}\n", about.id, about.outcome),
        redactor,
        has_secret: false,
    };
    story.quote(&facts(about));
    if !episode.complaints.is_empty() {
        story.heading("## What went wrong");
        episode.complaints.iter().for_each(|complaint| story.quote(complaint));
    }
    if !calls.is_empty() {
        story.heading("## Calls of the target");
    }
    for call in calls {
        story.part(
            &format!("{}{}", call.tool, if call.error().is_some() { ": error" } else { "" }),
            &call.args.to_string(),
        );
        call.error().into_iter().for_each(|error| story.quote(error));
    }
    story.heading("## Conversation");
    if !events.iter().any(|event| matches!(event.body, Body::UserMessage(_))) {
        story.part("User", &episode.instruction);
    }
    for event in events {
        match &event.body {
            Body::UserMessage(message) => story.part("User", &message.text),
            Body::AssistantMessage(message) => story.part("Agent", &message.text),
            Body::ToolStart(call) => {
                story.part(&format!("Call of {}", call.tool), &text_of(&call.input))
            }
            Body::ToolEnd(end) => {
                let ending = if end.ok == Some(false) { "Error" } else { "Result" };
                story.part(&format!("{ending} of {}", end.tool), &end.output);
            }
            _ => {}
        }
    }
    if !events.iter().any(|event| matches!(event.body, Body::AssistantMessage(_))) {
        story.part("Agent", &episode.reply);
    }
    (!story.has_secret).then_some(story.text)
}

fn facts(about: &About) -> String {
    let facts = [
        ("task", about.task.clone()),
        ("variant", about.variant.clone()),
        ("session", about.session.clone()),
        ("agent", Some(about.agent.clone())),
        ("reward", about.reward.map(|reward| format!("{reward:.2}"))),
    ];
    let lines = facts.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?)));
    lines.collect::<Vec<_>>().join("\n")
}

impl Story<'_> {
    fn heading(&mut self, heading: &str) {
        self.check(heading);
        _ = writeln!(self.text, "\n{}", heading.replace(char::is_control, " "));
    }

    fn part(&mut self, title: &str, text: &str) {
        if !text.trim().is_empty() {
            self.heading(&format!("### {title}"));
            self.quote(text);
        }
    }

    /// Indented, so that nothing in it can pass for a heading of ours.
    fn quote(&mut self, text: &str) {
        self.check(text);
        self.text.push('\n');
        let shown = excerpt(text, TEXT_CHARS);
        for line in shown.lines().flat_map(|line| line.split('\r')) {
            _ = writeln!(self.text, "    {line}");
        }
        if shown != text {
            _ = writeln!(self.text, "\nCut from {} bytes.", text.len());
        }
    }

    fn check(&mut self, text: &str) {
        self.has_secret |= self.redactor.redact(text) != text;
    }
}
