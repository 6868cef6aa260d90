//! What a session's user asked for, as a list in which each item cites its turn.

use serde::{Deserialize, Serialize};
use serde_json::json;
use trialgate_trace::{Body, Trace};

use super::redactor;
use crate::pattern;
use crate::task::RepoTask;

/// One thing that the work must do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Obligation {
    /// Its name in the ledger.
    pub id: String,
    /// What must be done.
    pub text: String,
    /// The events that it rests on.
    pub cites: Vec<String>,
    /// The obligation that replaced it. Then the agent is not told of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
}

/// One message of the conversation.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Said {
    pub event: String,
    pub by: Speaker,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) enum Speaker {
    #[serde(rename = "user")]
    User,
    #[serde(rename = "assistant, approved by the user")]
    Approved,
    #[serde(rename = "assistant, not approved")]
    Assistant,
}

/// The obligations of a session, in order.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// The obligations.
    pub obligations: Vec<Obligation>,
    /// The user's turns, and the message that each answered.
    pub(super) conversation: Vec<Said>,
}

impl Ledger {
    /// One obligation for each turn of the user's that asks for something, and for each proposal
    /// that one approves.
    pub fn of(trace: &Trace) -> Self {
        let steps = trace.steps();
        let plans = steps.iter().filter(|step| {
            step.call.tool == "ExitPlanMode"
                && step.end.is_some()
                && !step.failed()
                && !step.interrupted()
        });
        let plans: Vec<_> = plans.map(|step| &step.event.id).collect();
        let (mut ledger, mut last) = (Self::default(), None);
        for event in trace.events.iter().filter(|event| event.subagent_id.is_none()) {
            let said =
                |by, text: &str| Said { event: event.id.clone(), by, text: text.trim().into() };
            match &event.body {
                Body::AssistantMessage(reply) => last = Some(said(Speaker::Assistant, &reply.text)),
                Body::UserMessage(prompt) => {
                    ledger.add_turn(last.take(), said(Speaker::User, &prompt.text))
                }
                Body::ToolStart(call) => {
                    last = None;
                    if let Some(plan) =
                        call.input["plan"].as_str().filter(|_| plans.contains(&&event.id))
                    {
                        ledger.add(format!("Agreed plan: {}", plan.trim()), &[&event.id]);
                        ledger.conversation.push(said(Speaker::Approved, plan));
                    }
                }
                _ => {}
            }
        }
        ledger
    }

    fn add_turn(&mut self, mut answered: Option<Said>, turn: Said) {
        let (approves, rest) = split_reply(&turn.text);
        if let Some(proposal) = answered.as_mut().filter(|it| approves && proposes(&it.text)) {
            proposal.by = Speaker::Approved;
            self.add(
                format!("Proposed, and agreed to: {}", proposal.text),
                &[&proposal.event, &turn.event],
            );
        }
        if !rest.is_empty() {
            self.add(rest.into(), &[&turn.event]);
        }
        self.conversation.extend(answered.into_iter().chain([turn]));
    }

    fn add(&mut self, text: String, cites: &[&String]) {
        let (id, cites) =
            (format!("O{}", self.obligations.len() + 1), cites.iter().copied().cloned().collect());
        self.obligations.push(Obligation { id, text, cites, superseded_by: None });
    }

    /// What the agent is told. It has no ids.
    pub fn statement(&self) -> String {
        let live = self.obligations.iter().filter(|it| it.superseded_by.is_none());
        let items = live.map(|it| format!("- {}\n", it.text.trim().replace('\n', "\n  ")));
        format!(
            "Do all of the following. Where two conflict, the later one holds.\n\n{}",
            items.collect::<String>()
        )
    }

    /// Makes it `task`'s instruction, and records it in `meta.obligations`.
    pub fn state(&self, task: &mut RepoTask) {
        let mut obligations = json!(self.obligations);
        redactor().redact_json(&mut obligations);
        task.spec.meta.other.insert("obligations".into(), obligations);
        task.instruction = redactor().redact(&self.statement()).into();
    }
}

/// Whether a reply begins with a yes, and what it says besides that and any thanks.
fn split_reply(reply: &str) -> (bool, &str) {
    let opening = pattern!(
        r"(?ix) ^ (?:
            (?<yes> y | yes | yep | yeah | ok | okay | sure | agreed | approved | lgtm | proceed | do\ (?:it|that|so)
              | please\ do | go\ ahead | go\ for\ it | (?:that\ )?(?:sounds|looks)\ (?:good|great|right) | let'?s\ do\ (?:it|that) )
          | thanks | thank\ you | thx | great | perfect | nice | cool | good | continue | go\ on | got\ it | please
        ) (?:\ please)? (?: \s*(?:[,!;:\n—]|\.+(?:\s|$)|-\s)+\s* | \s*$ | \s+(?:and|but)\s+ )"
    );
    let (mut approves, mut rest) = (false, reply);
    while let Some(found) = opening.captures(rest) {
        approves |= found.name("yes").is_some();
        rest = &rest[found.get_match().end()..];
    }
    let link = pattern!(r"(?i)^(?:and|but)\s+").find(rest).filter(|_| rest.len() < reply.len());
    (approves, &rest[link.map_or(0, |link| link.end())..])
}

fn proposes(message: &str) -> bool {
    pattern!(
        r"(?i)\?\W*$|\b(shall|should|can|may) I\b|\bI (propose|suggest|recommend|could|can|would|plan)\b|\b(want|like) me to\b|\b(my|the|a) (plan|proposal)\b"
    )
    .is_match(message)
}
