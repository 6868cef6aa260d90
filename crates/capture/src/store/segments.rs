//! Parquet files of events, each with a few megabytes of whole sessions.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use trialgate_datasets::table::{Cell, Kind, Reader, Schema, Table, Wanted, Writer};
use trialgate_records::{Error, Reason, Result};
use trialgate_trace::{Body, Event, SpanFacts, Trace, Usage};

use super::Arrival;

pub(super) const FOLDER: &str = "events";

const COLUMNS: [(&str, Kind); 9] = [
    ("session_id", Kind::Text),
    ("id", Kind::Text),
    ("kind", Kind::Text),
    ("ts", Kind::Int),
    ("source", Kind::Int),
    ("stored_at", Kind::Int),
    ("event", Kind::Text),
    ("text", Kind::Text),
    ("input", Kind::Text),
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
    input: String,
}

impl Row {
    pub fn event(&self) -> serde_json::Result<Event> {
        let mut event = serde_json::from_str(&self.json)?;
        text_of(&mut event).into_iter().for_each(|text| text.clone_from(&self.text));
        if let Some(input) = input_of(&mut event) {
            *input = serde_json::from_str(&self.input)?;
        }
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

/// A tool's arguments have their own column, so that they can be searched without the rest.
fn input_of(event: &mut Event) -> Option<&mut serde_json::Value> {
    if let Body::ToolStart(call) = &mut event.body { Some(&mut call.input) } else { None }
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

pub(super) fn new_name() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::time::SystemTime::now()))
}

fn create(folder: &Path, name: &str) -> Result<Writer> {
    let schema = Schema(COLUMNS.map(|(name, kind)| (name.into(), kind)).into());
    Writer::create(&path(folder, name), schema)
}

/// Writes a new segment. The events are left without their texts and arguments.
pub(super) fn write<'a>(
    folder: &Path,
    name: &str,
    all: impl Iterator<Item = &'a mut Stored>,
    now: i64,
) -> Result<()> {
    let mut writer = create(folder, name)?;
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
            let input = input_of(event).map(|input| input.take().to_string());
            let mut json = Vec::with_capacity(1000);
            serde_json::to_writer(&mut json, event).map_err(Error::input)?;
            bytes += json.len() + text.iter().chain(&input).map(String::len).sum::<usize>();
            table.push([
                Cell::Text(&trace.session.id),
                Cell::Text(&event.id),
                Cell::Text(event.body.kind()),
                Cell::Int(event.ts),
                Cell::Int(*source),
                Cell::Int(history.stored_at.get(&event.id).copied().unwrap_or(now)),
                Cell::Text(str::from_utf8(&json).map_err(Error::input)?),
                text.as_deref().into(),
                input.as_deref().into(),
            ]);
        }
    }
    writer.write(&table)?;
    writer.finish()
}

/// Copies the sessions that `keeps` accepts to a new segment, and returns its name.
pub(super) fn copy(folder: &Path, segment: &str, keeps: impl Fn(&str) -> bool) -> Result<String> {
    let name = new_name();
    copy_rows(&path(folder, segment), create(folder, &name)?, keeps).map(|()| name)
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
        let columns =
            [sessions, table.require("event")?, table.require("text")?, table.require("input")?];
        let times = table.require("stored_at")?;
        for row in 0..table.len() {
            let [session, json, text, input] =
                columns.map(|it| it.get(row).text().unwrap_or_default().into());
            let [source, stored_at] =
                [sources, times].map(|it| integer(it.get(row)).unwrap_or_default());
            rows.entry(session).or_default().push(Row { source, stored_at, json, text, input });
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
    each_row(folder, segment, ["session_id", "id", "kind"], |[session, id, kind]| {
        visit(session, id, kind)
    })
}

/// Shows `visit` some of each event's text columns, and reads no others.
pub(super) fn each_row<const N: usize>(
    folder: &Path,
    segment: &str,
    names: [&str; N],
    mut visit: impl FnMut([&str; N]),
) -> Result<()> {
    let wanted = Wanted { header: &[], load: &|key| names.contains(&key) };
    each_batch(folder, segment, wanted, |table| {
        let columns = names.iter().map(|name| table.require(name)).collect::<Result<Vec<_>>>()?;
        for row in 0..table.len() {
            let texts: [_; N] = std::array::from_fn(|at| columns[at].get(row).text());
            visit(texts.each_ref().map(|text| text.as_deref().unwrap_or_default()));
        }
        Ok(())
    })
}

fn each_batch(
    folder: &Path,
    segment: &str,
    wanted: Wanted<'_>,
    mut visit: impl FnMut(&Table) -> Result<()>,
) -> Result<()> {
    Reader::new(&path(folder, segment), wanted).each_batch(&mut |it| visit(it)).map_err(advised)
}
