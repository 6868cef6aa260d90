//! Beside a segment, the spans that its sessions were worked out from, if they came to a server.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use trialgate_datasets::table::{Cell, Kind, Reader, Schema, Table, Wanted, Writer};
use trialgate_records::{Error, Result};
use trialgate_trace::SpanFacts;

use super::segments::{GROUP_BYTES, advised, copy_rows};

pub(super) const FOLDER: &str = "spans";
const COLUMNS: [&str; 2] = ["session_id", "span"];

/// The spans of each session, as JSON.
pub(super) type Rows = HashMap<String, Vec<String>>;

pub(super) fn path(folder: &Path, segment: &str) -> PathBuf {
    folder.join(FOLDER).join(format!("{segment}.parquet"))
}

fn create(folder: &Path, segment: &str) -> Result<Writer> {
    let own = folder.join(FOLDER);
    std::fs::create_dir_all(&own).map_err(|cause| Error::unwritable(&own, cause))?;
    Writer::create(&path(folder, segment), Schema(COLUMNS.map(|it| (it.into(), Kind::Text)).into()))
}

pub(super) fn write<'a>(
    folder: &Path,
    segment: &str,
    all: impl Iterator<Item = (&'a str, &'a Vec<SpanFacts>)>,
) -> Result<()> {
    let mut spans = all.flat_map(|(id, spans)| spans.iter().map(move |span| (id, span))).peekable();
    if spans.peek().is_none() {
        return Ok(());
    }
    let (mut writer, mut table) = (create(folder, segment)?, Table::with_columns(COLUMNS));
    let mut bytes = 0;
    for (session, span) in spans {
        if bytes >= GROUP_BYTES {
            writer.write(&table)?;
            table.clear();
            bytes = 0;
        }
        let json = serde_json::to_string(span).map_err(Error::input)?;
        bytes += json.len();
        table.push([Cell::Text(session), Cell::Text(&json)]);
    }
    writer.write(&table)?;
    writer.finish()
}

pub(super) fn copy(
    folder: &Path,
    from: &str,
    to: &str,
    keeps: impl Fn(&str) -> bool,
) -> Result<()> {
    copy_rows(&path(folder, from), create(folder, to)?, keeps)
}

pub(super) fn read(folder: &Path, segment: &str) -> Result<Rows> {
    let mut rows = Rows::default();
    let mut take = |table: &mut Table| {
        let columns = [table.require(COLUMNS[0])?, table.require(COLUMNS[1])?];
        for row in 0..table.len() {
            let [session, span] = columns.map(|it| it.get(row).text().unwrap_or_default().into());
            rows.entry(session).or_default().push(span);
        }
        Ok(())
    };
    Reader::new(&path(folder, segment), Wanted::ALL).each_batch(&mut take).map_err(advised)?;
    Ok(rows)
}
