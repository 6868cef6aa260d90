use std::path::Path;
use std::sync::mpsc;
use std::{mem, panic, thread};

use trialgate_records::{Error, Result};

use super::input::{Form, Input};
use super::{Table, delimited, json, parquet, xlsx};

/// Takes a table's batches, in order.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&mut Table) -> Result<()>;

/// What a caller is looking for in a table.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Column names that tell the header from the titles above it.
    pub header: &'a [&'a str],
    /// Whether to load the cells of the column with this [key](super::key_of). The others are
    /// still listed, as nulls.
    pub load: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Wanted<'_> {
    /// Every column.
    pub const ALL: Wanted<'static> = Wanted { header: &[], load: &|_| true };
}

/// Reads a table from `FILE`, from `FILE#SHEET` of a workbook, or from stdin if the path is `-`.
/// The format is told from the content.
pub struct Reader<'a> {
    path: &'a Path,
    wanted: Wanted<'a>,
}

impl<'a> Reader<'a> {
    /// A reader of the wanted columns of `path`.
    pub fn new(path: &'a Path, wanted: Wanted<'a>) -> Self {
        Self { path, wanted }
    }

    /// Reads the whole table.
    ///
    /// # Errors
    ///
    /// As [`Reader::each_batch`].
    pub fn read(self) -> Result<Table> {
        Input::open(self.path)?.table(self.wanted)
    }

    /// Hands the table to `visit` in batches of bounded size, at least one.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened or is not a table, or `visit` fails.
    pub fn each_batch(self, visit: &mut dyn FnMut(&mut Table) -> Result<()>) -> Result<()> {
        Input::open(self.path)?.each_batch(self.wanted, visit)
    }
}

impl Input {
    pub fn table(&self, wanted: Wanted<'_>) -> Result<Table> {
        let mut whole = Table::default();
        self.each_batch(wanted, &mut |batch| {
            whole.append(batch);
            Ok(())
        })?;
        Ok(whole)
    }

    pub fn each_batch(&self, wanted: Wanted<'_>, visit: Visit<'_>) -> Result<()> {
        match self.form {
            Form::Parquet => {
                let file = parquet::ParquetFile::new(self.bytes()?, self.name.clone())?;
                (0..file.batches()).try_for_each(|at| visit(&mut file.batch(at, wanted.load)?))
            }
            Form::Zip => xlsx::read(self, wanted, visit),
            Form::Json | Form::JsonLines => json::read(self, wanted, visit),
            Form::Delimited => delimited::read(self, wanted, visit),
            Form::Xml => Err(Error::input(format!("{} is XML or HTML, not a table", self.name))
                .help("save it as CSV, TSV, JSON, JSONL, Parquet or xlsx")),
        }
    }
}

/// Parses on a thread of its own, one batch ahead of `visit`. Errors keep their order in the file.
pub(super) fn read_ahead(
    parse: impl FnOnce(Visit<'_>) -> Result<()> + Send,
    visit: Visit<'_>,
) -> Result<()> {
    thread::scope(|scope| {
        let (send_full, full) = mpsc::sync_channel(1);
        let (send_spare, spares) = mpsc::channel();
        let parser = scope.spawn(move || {
            parse(&mut |batch| {
                let spare = spares.try_recv().unwrap_or_else(|_| batch.with_no_rows());
                send_full.send(mem::replace(batch, spare)).map_err(Error::input)
            })
        });
        for mut batch in full {
            visit(&mut batch)?;
            _ = send_spare.send(batch);
        }
        parser.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}
