//! Makes a trace fit to store: redacted first, and only then shortened.

use std::borrow::Cow;

use serde_json::Value;
use trialgate_datasets::Rewrite;
use trialgate_records::{Error, Result};
use trialgate_redact::{Purged, Redactor, has_vendor_token};
use trialgate_trace::{Content, Event, Flag, Session, SpanFacts, Stats, Trace};

use crate::Settings;
use crate::settings::Mode;
use crate::store::Stored;

pub(crate) const EXPOSED: &str = "secret:exposed";
/// A longer text keeps half of this from each end.
const TEXT_BYTES: usize = 64 << 10;
/// Deeper JSON is kept as text: inside an event, it could pass the parser's limit of 128.
const MAX_DEPTH: usize = 100;
const TITLE_CHARS: usize = 200;

pub(crate) struct Scrubber {
    pub settings: Settings,
    purged: Purged,
    forgetter: Redactor,
}

impl Scrubber {
    pub fn new(settings: &Settings, purged: &Purged) -> Self {
        let forgetter = Redactor::blank().with_purged(purged.clone());
        Self { settings: settings.clone(), purged: purged.clone(), forgetter }
    }

    /// Redacts JSON of any shape, and shortens nothing.
    pub fn redact_json(&self, value: &mut Value) {
        if !self.purged.is_empty() {
            self.forgetter.redact_json(value);
        }
        self.settings.redactor.redact_json(value);
    }

    pub fn scrub_stored(&self, stored: &mut Stored) -> Result<()> {
        stored.spans.iter_mut().for_each(|span| self.scrub_span(span));
        self.scrub(&mut stored.trace)
    }

    pub fn scrub_span(&self, span: &mut SpanFacts) {
        if !self.purged.is_empty() {
            rewrite_span(span, &self.forgetter, &self.purged);
        }
        let (redactor, mut has_token) = (&self.settings.redactor, span.held_token);
        let is_bare = self.settings.mode == Mode::Metadata;
        span.visit_content(&mut |content| has_token |= clean(content, redactor, is_bare, shorten));
        span.names().for_each(|name| _ = redact(name, redactor));
        span.session.iter_mut().for_each(|id| _ = redact_id(id, redactor, &self.purged));
        span.held_token = has_token;
    }

    pub fn scrub(&self, trace: &mut Trace) -> Result<()> {
        // First, because another rule may hide part of a purged value and leave the rest.
        if !self.purged.is_empty() {
            rewrite(trace, &self.forgetter, &self.purged)?;
        }
        let (redactor, mut exposed) = (&self.settings.redactor, None);
        let is_bare = self.settings.mode == Mode::Metadata;
        for event in &mut trace.events {
            let mut has_token = false;
            // A request that was shortened could not be sent again.
            let fit = if event.is_proxied() { |_: &mut String| {} } else { shorten };
            event.visit_content(&mut |content| has_token |= clean(content, redactor, is_bare, fit));
            if has_token && exposed.is_none() {
                exposed = Some(exposure(event));
            }
        }
        let session = &mut trace.session;
        session.visit_content(&mut |content| _ = clean(content, redactor, false, shorten));
        let title = session.title.take().filter(|_| !is_bare);
        session.title = title.map(|title| trialgate_records::shorten(&title, TITLE_CHARS).into());
        if is_bare {
            session.stats.llm_errors.error = None;
            session.flags.iter_mut().for_each(|flag| flag.detail.clear());
        }
        if !session.flags.iter().any(|flag| flag.name == EXPOSED) {
            session.flags.extend(exposed);
        }
        let ids = (session.id.clone(), session.parent.clone());
        rename(trace, ids, redactor, &self.purged);
        Ok(())
    }

    /// Works out stats and flags again from events that are already redacted. If they are bare of
    /// their texts, only the usage and the counts that need none can be.
    pub fn analyze(&self, trace: &mut Trace, is_bare: bool) {
        let Session { mut flags, stats, .. } = trace.session.clone();
        self.settings.reader.analyze(trace);
        let session = &mut trace.session;
        if is_bare {
            let Stats { files_changed, tool_errors, skills, .. } = stats;
            session.stats = Stats { files_changed, tool_errors, skills, ..session.stats.clone() };
            flags.sort_by(|a, b| (a.at, &a.name).cmp(&(b.at, &b.name)));
            flags.dedup();
            session.flags = flags;
        } else {
            session.flags.extend(flags.into_iter().find(|flag| flag.name == EXPOSED));
        }
    }
}

/// The tag of a session that held a vendor's token.
pub(crate) fn exposure(event: &Event) -> Flag {
    let detail = "the transcript holds a vendor's token".into();
    Flag { name: EXPOSED.into(), at: event.ts, event_id: event.id.clone(), detail }
}

/// Returns whether it changed.
fn redact(text: &mut String, redactor: &Redactor) -> bool {
    let Cow::Owned(redacted) = redactor.redact(text) else { return false };
    *text = redacted;
    true
}

/// As [`redact`], but ids that differed still do.
fn redact_id(id: &mut String, redactor: &Redactor, salt: &Purged) -> bool {
    let Cow::Owned(redacted) = redactor.redact(id) else { return false };
    *id = salt.distinct(id, &redacted);
    true
}

/// Returns whether it held a vendor's token.
fn clean(
    content: Content<'_>,
    redactor: &Redactor,
    is_bare: bool,
    mut fit: fn(&mut String),
) -> bool {
    match content {
        Content::Text(text) => {
            let mut has_token = false;
            if let Cow::Owned(redacted) = redactor.redact(text) {
                has_token = has_vendor_token(text);
                *text = redacted;
            }
            if is_bare {
                text.clear()
            } else {
                fit(text)
            }
            has_token
        }
        Content::Json(value) => {
            let mut has_token = false;
            each_string(value, &mut |text| has_token |= has_vendor_token(text));
            if is_bare {
                *value = Value::Null;
            }
            redactor.redact_json(value);
            if depth(value) > MAX_DEPTH {
                *value = value.to_string().into();
            }
            each_string(value, &mut fit);
            has_token
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn shorten(text: &mut String) {
    // The margin spares a text that was shortened before.
    if text.len() > TEXT_BYTES + 64 {
        let start = text.floor_char_boundary(TEXT_BYTES / 2);
        let end = text.ceil_char_boundary(text.len() - TEXT_BYTES / 2);
        *text = format!("{}\n[{} bytes left out]\n{}", &text[..start], end - start, &text[end..]);
    }
}

pub(crate) fn each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|item| each_string(item, visit)),
        _ => {}
    }
}

/// Gives the session its `id` and `parent` as `redactor` leaves them, but still distinct.
fn rename(
    trace: &mut Trace,
    (id, parent): (String, Option<String>),
    redactor: &Redactor,
    salt: &Purged,
) {
    let distinct = |mut id: String| {
        redact_id(&mut id, redactor, salt);
        id
    };
    (trace.session.id, trace.session.parent) = (distinct(id), parent.map(distinct));
    trace.events.iter_mut().for_each(|event| event.session_id.clone_from(&trace.session.id));
}

/// Redacts every string of a trace, names and ids included. Returns whether any changed.
pub(crate) fn rewrite(trace: &mut Trace, redactor: &Redactor, salt: &Purged) -> Result<bool> {
    let json = serde_json::to_string(trace).map_err(Error::input)?;
    let Cow::Owned(json) = redactor.redact_document(&json) else { return Ok(false) };
    let needed = |_| Rewrite::needed("sessions".as_ref(), "a field");
    let old = std::mem::replace(trace, serde_json::from_str(&json).map_err(needed)?);
    // These are our own hashes.
    trace.events.iter_mut().zip(old.events).for_each(|(event, old)| event.id = old.id);
    rename(trace, (old.session.id, old.session.parent), redactor, salt);
    Ok(true)
}

/// As [`rewrite`], for a span.
pub(crate) fn rewrite_span(span: &mut SpanFacts, redactor: &Redactor, salt: &Purged) -> bool {
    let mut changed = false;
    span.visit_content(&mut |content| match content {
        Content::Text(text) => changed |= redact(text, redactor),
        Content::Json(value) => changed |= redactor.redact_json(value),
    });
    span.names().for_each(|name| changed |= redact(name, redactor));
    let ids = [&mut span.trace_id, &mut span.id, &mut span.parent_id];
    ids.into_iter()
        .chain(&mut span.session)
        .for_each(|id| changed |= redact_id(id, redactor, salt));
    changed
}
