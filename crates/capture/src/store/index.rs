//! One row for each session, with all that most queries need.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use trialgate_datasets::table::{Cell, Kind, Reader, Schema, Table, Wanted, Writer};
use trialgate_records::{Digest, Error, Result, named_enum};
use trialgate_redact::{Redactor, excerpt};
use trialgate_trace::{Activity, Body, Event, Session};

use super::{Stored, damaged};

pub(super) const FILE: &str = "index.parquet";

/// Small row groups are read through the same few pages of memory.
const GROUP_ROWS: usize = 512;

const EXCERPT_CHARS: usize = 200;

const COLUMNS: [(&str, Kind); 10] = [
    ("id", Kind::Text),
    ("session", Kind::Text),
    ("segment", Kind::Text),
    ("shapes", Kind::Text),
    ("prompt_id", Kind::Text),
    ("metadata_only", Kind::Bool),
    ("changed_at", Kind::Int),
    ("arrival", Kind::Text),
    ("traces", Kind::Text),
    ("activity", Kind::Text),
];

named_enum! {
    /// How a session's newest events came.
    pub enum Arrival {
        /// From a file.
        Imported = "imported",
        /// From a server, so more may follow at any moment.
        Live = "live",
        /// As spans that name no session and whose root, which may name one, has not come.
        Unplaced = "unplaced",
    }
}

/// A stored session, without its events.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The session.
    pub session: Session,
    /// A hash of its first prompt, which sessions that were given the same task share.
    pub prompt_id: Option<String>,
    /// When it last gained an event or its totals changed, in epoch milliseconds. Each write to the
    /// store has a later time than the one before.
    pub changed_at: i64,
    /// How its newest events came.
    pub arrival: Arrival,
    /// The traces of the spans that it keeps, apart by spaces.
    pub(crate) traces: String,
    pub(crate) segment: String,
    /// Its events' distinct [`Shape`]s, as JSON: few queries need them parsed.
    shapes: String,
    /// Its [`Activity`], as JSON.
    activity: String,
    /// Whether its texts were left out, so that its flags cannot be worked out again.
    pub(crate) is_bare: bool,
}

/// An event's kind, tool and success.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Shape<'a>(pub &'a str, #[serde(borrow)] pub Cow<'a, str>, pub Option<bool>);

impl<'a> Shape<'a> {
    pub fn of(event: &'a Event) -> Self {
        let (tool, ok) = match &event.body {
            Body::ToolStart(call) => (&*call.tool, None),
            Body::ToolEnd(end) => (&*end.tool, end.ok.filter(|_| !end.interrupted)),
            Body::TestResult(result) => ("", Some(result.failed == 0)),
            Body::Span(span) => ("", Some(!span.failed)),
            Body::Error(_) => ("", Some(false)),
            _ => ("", None),
        };
        Self(event.body.kind(), tool.into(), ok)
    }
}

impl Entry {
    /// An entry that has no segment yet, for a write at the time `now`.
    pub(super) fn new(stored: &Stored, now: i64) -> Self {
        let Stored { trace, is_bare, history, .. } = stored;
        let is_same = history.usage == trace.session.stats.usage
            && trace.events.iter().all(|event| history.stored_at.contains_key(&event.id));
        let traces: BTreeSet<_> = stored.spans.iter().map(|span| &*span.trace_id).collect();
        let shapes: BTreeSet<_> = trace.events.iter().map(Shape::of).collect();
        let prompt = trace.events.iter().find_map(|event| match &event.body {
            Body::UserMessage(message) => Some(message.text.trim()),
            _ => None,
        });
        let hash = |prompt| format!("prompt-{}", Digest::default().add_bytes(prompt).hex());
        Self {
            shapes: serde_json::to_string(&shapes).unwrap_or_default(),
            activity: activity_of(stored),
            prompt_id: prompt.filter(|prompt| !prompt.is_empty()).map(hash),
            changed_at: if is_same { history.changed_at } else { now },
            arrival: stored.arrival,
            traces: Vec::from_iter(traces).join(" "),
            segment: String::new(),
            session: trace.session.clone(),
            is_bare: *is_bare,
        }
    }

    /// What it ran and what failed, with each text cut short. It is parsed at each call.
    pub fn activity(&self) -> Activity {
        serde_json::from_str(&self.activity).unwrap_or_default()
    }

    /// Whether it is also the entry of `stored`.
    pub(crate) fn describes(&self, stored: &Stored) -> bool {
        self.session == stored.trace.session && self.activity == activity_of(stored)
    }

    pub(crate) fn shapes(&self) -> Vec<Shape<'_>> {
        serde_json::from_str(&self.shapes).unwrap_or_default()
    }
}

fn activity_of(Stored { trace, is_bare, .. }: &Stored) -> String {
    static SECRETS: LazyLock<Redactor> = LazyLock::new(Redactor::default);
    let mut activity = if *is_bare { Activity::default() } else { trace.activity() };
    activity.visit_excerpts(|text| {
        // Whatever the settings: a secret that is cut could not be recognised when it is shown.
        let start = excerpt(text, 20 * EXCERPT_CHARS);
        *text = excerpt(&SECRETS.redact(&start), EXCERPT_CHARS).into_owned();
    });
    serde_json::to_string(&activity).unwrap_or_default()
}

pub(super) fn read(folder: &Path) -> Result<Vec<Entry>> {
    let (path, mut entries) = (folder.join(FILE), Vec::new());
    if !path.exists() {
        return Ok(entries);
    }
    let mut take = |table: &mut Table| {
        let [
            _,
            session,
            segment,
            shapes,
            prompt_id,
            is_bare,
            changed_at,
            arrival,
            traces,
            activity,
        ] = COLUMNS.map(|(name, _)| table.require(name));
        let (session, segment, shapes) = (session?, segment?, shapes?);
        let (prompt_id, is_bare, activity) = (prompt_id?, is_bare?, activity?);
        let (changed_at, arrival, traces) = (changed_at?, arrival?, traces?);
        let entry = |row| {
            Ok(Entry {
                session: serde_json::from_str(&session.get(row).text().unwrap_or_default())
                    .map_err(|cause| damaged(&path, cause))?,
                segment: segment.get(row).text().unwrap_or_default().into(),
                shapes: shapes.get(row).text().unwrap_or_default().into(),
                activity: activity.get(row).text().unwrap_or_default().into(),
                prompt_id: prompt_id.get(row).text().map(Into::into),
                is_bare: is_bare.get(row) == Cell::Bool(true),
                changed_at: super::segments::integer(changed_at.get(row)).unwrap_or_default(),
                arrival: (arrival.get(row).text().unwrap_or_default().parse())
                    .map_err(|cause| damaged(&path, cause))?,
                traces: traces.get(row).text().unwrap_or_default().into(),
            })
        };
        entries.extend((0..table.len()).into_par_iter().map(entry).collect::<Result<Vec<_>>>()?);
        Ok(())
    };
    let read = Reader::new(&path, Wanted::ALL).each_batch(&mut take);
    read.map_err(super::segments::advised).map(|()| entries)
}

pub(super) fn write(folder: &Path, entries: &[Entry]) -> Result<()> {
    let schema = Schema(COLUMNS.map(|(name, kind)| (name.into(), kind)).into());
    let mut writer = Writer::create(&folder.join(FILE), schema)?;
    let mut table = Table::with_columns(COLUMNS.map(|(name, _)| name));
    for entry in entries {
        let session = serde_json::to_string(&entry.session).map_err(Error::input)?;
        table.push([
            Cell::Text(&entry.session.id),
            Cell::Text(&session),
            Cell::Text(&entry.segment),
            Cell::Text(&entry.shapes),
            entry.prompt_id.as_deref().into(),
            entry.is_bare.into(),
            Cell::Int(entry.changed_at),
            Cell::Text(entry.arrival.as_str()),
            Cell::Text(&entry.traces),
            Cell::Text(&entry.activity),
        ]);
        if table.len() >= GROUP_ROWS {
            writer.write(&table)?;
            table.clear();
        }
    }
    writer.write(&table)?;
    writer.finish()
}
