//! Parquet files of events, each with a few megabytes of whole sessions.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use trialgate_datasets::table::{Cell, Kind, Reader, Schema, Table, Wanted, Writer};
use trialgate_records::{Error, Reason, Result};
use trialgate_trace::{Body, Event, SpanFacts, Trace, Usage};

use super::Arrival;

pub(super) const FOLDER: &str = "events";

const COLUMNS: [(&str, Kind); 8] = [
    ("session_id", Kind::Text),
    ("id", Kind::Text),
    ("kind", Kind::Text),
    ("ts", Kind::Int),
    ("source", Kind::Int),
    ("stored_at", Kind::Int),
    ("event", Kind::Text),
    ("text", Kind::Text),
];

/// Row groups of this size are encoded within the processor's cache.
pub(super) const GROUP_BYTES: usize = 1 << 20;

/// The rows of each session.
pub(crate) type Rows = HashMap<String, Vec<Row>>;

#[derive(Debug)]
pub(crate) struct Row {
    pub source: i64,
    pub stored_at: i64,
    json: String,
    text: String,
}

impl Row {
    pub fn event(&self) -> serde_json::Result<Event> {
        let mut event = serde_json::from_str(&self.json)?;
        text_of(&mut event).into_iter().for_each(|text| text.clone_from(&self.text));
        Ok(event)
    }
}

/// Most of a store's bytes. They have their own column, which needs no escaping.
fn text_of(event: &mut Event) -> Option<&mut String> {
    match &mut event.body {
        Body::UserMessage(message) | Body::AssistantMessage(message) => Some(&mut message.text),
        Body::ToolEnd(end) => Some(&mut end.output),
        _ => None,
    }
}

/// A trace, with the file that each of its events came from.
#[derive(Debug)]
pub(crate) struct Stored {
    pub trace: Trace,
    pub sources: Vec<i64>,
    pub is_bare: bool,
    /// The spans that came to a server, from which their events are worked out.
    pub spans: Vec<SpanFacts>,
    pub arrival: Arrival,
    pub history: History,
}

/// What the store last held of a session, which tells what is new.
#[derive(Debug, Default)]
pub(crate) struct History {
    /// When each event was first stored.
    pub stored_at: HashMap<String, i64>,
    pub changed_at: i64,
    pub usage: Usage,
}

impl Stored {
    /// A session with no events.
    pub fn empty(is_bare: bool) -> Self {
        Self {
            trace: Trace::default(),
            sources: Vec::new(),
            is_bare,
            spans: Vec::new(),
            arrival: Arrival::Imported,
            history: History::default(),
        }
    }
}

pub(super) fn path(folder: &Path, segment: &str) -> PathBuf {
    folder.join(FOLDER).join(format!("{segment}.parquet"))
}

pub(super) fn integer(cell: Cell<'_>) -> Option<i64> {
    if let Cell::Int(number) = cell { Some(number) } else { None }
}

/// Gives a read error the way out that fits the store.
pub(super) fn advised(error: Error) -> Error {
    if error.reason == Reason::BadInput { error.help(super::REBUILD) } else { error }
}

fn create(folder: &Path) -> Result<(String, Writer)> {
    let name = format!("{:016x}", RandomState::new().hash_one(std::time::SystemTime::now()));
    let schema = Schema(COLUMNS.map(|(name, kind)| (name.into(), kind)).into());
    Writer::create(&path(folder, &name), schema).map(|writer| (name, writer))
}

/// Writes a new segment, and returns its name. The events are left without their texts.
pub(super) fn write<'a>(
    folder: &Path,
    all: impl Iterator<Item = &'a mut Stored>,
    now: i64,
) -> Result<String> {
    let (name, mut writer) = create(folder)?;
    let mut table = Table::with_columns(COLUMNS.map(|(name, _)| name));
    let mut bytes = 0;
    for Stored { trace, sources, history, .. } in all {
        for (event, source) in trace.events.iter_mut().zip(sources) {
            if bytes >= GROUP_BYTES {
                writer.write(&table)?;
                table.clear();
                bytes = 0;
            }
            let text = text_of(event).map(std::mem::take);
            let mut json = Vec::with_capacity(1000);
            serde_json::to_writer(&mut json, event).map_err(Error::input)?;
            bytes += json.len() + text.as_ref().map_or(0, String::len);
            table.push([
                Cell::Text(&trace.session.id),
                Cell::Text(&event.id),
                Cell::Text(event.body.kind()),
                Cell::Int(event.ts),
                Cell::Int(*source),
                Cell::Int(history.stored_at.get(&event.id).copied().unwrap_or(now)),
                Cell::Text(str::from_utf8(&json).map_err(Error::input)?),
                text.as_deref().into(),
            ]);
        }
    }
    writer.write(&table)?;
    writer.finish().map(|()| name)
}

/// Copies the sessions that `keeps` accepts to a new segment, and returns its name.
pub(super) fn copy(folder: &Path, segment: &str, keeps: impl Fn(&str) -> bool) -> Result<String> {
    let (name, writer) = create(folder)?;
    copy_rows(&path(folder, segment), writer, keeps).map(|()| name)
}

pub(super) fn copy_rows(
    from: &Path,
    mut writer: Writer,
    keeps: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut copy = |table: &mut Table| {
        let sessions = table.require("session_id")?;
        let is_kept = |&row: &usize| sessions.get(row).text().is_some_and(|id| keeps(&id));
        writer.write(&table.take(&(0..table.len()).filter(is_kept).collect::<Vec<_>>()))
    };
    Reader::new(from, Wanted::ALL).each_batch(&mut copy).map_err(advised)?;
    writer.finish()
}

pub(super) fn read(folder: &Path, segment: &str) -> Result<Rows> {
    let mut rows = Rows::default();
    each_batch(folder, segment, Wanted::ALL, |table| {
        let (sessions, sources) = (table.require("session_id")?, table.require("source")?);
        let columns = [sessions, table.require("event")?, table.require("text")?];
        let times = table.require("stored_at")?;
        for row in 0..table.len() {
            let [session, json, text] =
                columns.map(|it| it.get(row).text().unwrap_or_default().into());
            let [source, stored_at] =
                [sources, times].map(|it| integer(it.get(row)).unwrap_or_default());
            rows.entry(session).or_default().push(Row { source, stored_at, json, text });
        }
        Ok(())
    })?;
    Ok(rows)
}

/// Shows `visit` each event's session, id and kind.
pub(super) fn each_id(
    folder: &Path,
    segment: &str,
    mut visit: impl FnMut(&str, &str, &str),
) -> Result<()> {
    const NAMES: [&str; 3] = ["session_id", "id", "kind"];
    each_batch(
        folder,
        segment,
        Wanted { header: &[], load: &|key| NAMES.contains(&key) },
        |table| {
            let [sessions, ids, kinds] = NAMES.map(|name| table.require(name));
            let columns = [sessions?, ids?, kinds?];
            for row in 0..table.len() {
                let [session, id, kind] = columns.map(|it| it.get(row).text().unwrap_or_default());
                visit(&session, &id, &kind);
            }
            Ok(())
        },
    )
}

fn each_batch(
    folder: &Path,
    segment: &str,
    wanted: Wanted<'_>,
    mut visit: impl FnMut(&Table) -> Result<()>,
) -> Result<()> {
    Reader::new(&path(folder, segment), wanted).each_batch(&mut |it| visit(it)).map_err(advised)
}
