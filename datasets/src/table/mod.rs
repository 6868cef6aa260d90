//! The one table reader and writer: CSV, TSV, JSON, JSONL, Parquet and xlsx.

mod archive;
mod cell;
mod column;
mod delimited;
mod formula;
mod grid;
mod input;
mod json;
pub(crate) mod json_text;
pub(crate) mod limits;
mod number;
pub(crate) mod parquet;
mod read;
mod write;
mod xlsx;

use std::fmt::Display;
use std::sync::Arc;

use trialgate_records::{Error, Result, shorten};

pub(crate) use archive::Archive;
pub use cell::Cell;
pub use column::{Column, Kind};
pub(crate) use input::{Form, Input};
pub(crate) use number::is_verdict;
pub(crate) use read::Visit;
pub use read::{Reader, Wanted};
pub use write::{Format, Schema, Writer};

/// A batch is full at this many rows or [`BATCH_BYTES`] of text, which bounds memory.
const BATCH_ROWS: usize = 16_384;
const BATCH_BYTES: usize = 4 << 20;

/// Rows of a file, in columns. It remembers where each row came from, for error messages.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// The columns. One that is shorter than the table ends in nulls.
    pub columns: Vec<Column>,
    /// What the reader passed over or chose, for the user to know.
    pub notices: Vec<String>,
    /// The line or row number of each row in its file.
    lines: Vec<u64>,
    origin: Arc<Origin>,
}

/// What is known about the file behind a table.
#[derive(Debug, Default)]
struct Origin {
    file: String,
    /// The line of the header, in a delimited file or a sheet.
    header_line: Option<u64>,
    /// Whether rows are counted rather than lines, as in Parquet.
    counts_rows: bool,
    /// Whether cells are separated by semicolons, which implies decimal commas.
    semicolons: bool,
}

impl Origin {
    fn place(&self, line: u64) -> String {
        format!("{} {} {line}", self.file, if self.counts_rows { "row" } else { "line" })
    }
}

/// A column's name as it is matched: in any letter case, with spaces or hyphens for underscores.
pub fn key_of(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

impl Table {
    /// An empty table with these columns.
    pub fn with_columns(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: names.into_iter().map(Column::new).collect(), ..Self::default() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Whether it has reached the size at which a batch is handed on.
    pub fn is_full(&self) -> bool {
        self.len() >= BATCH_ROWS
            || self.columns.iter().map(Column::text_bytes).sum::<usize>() >= BATCH_BYTES
    }

    /// If the batch is full, hands it to `visit` and starts the next.
    #[inline]
    fn hand_on_if_full(&mut self, visit: Visit<'_>) -> Result<()> {
        if self.is_full() {
            let own = self.columns.len();
            visit(self)?;
            self.columns.truncate(own);
            self.clear();
        }
        Ok(())
    }

    /// Adds a row, given in the order of the columns.
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        let row = self.len();
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.set(row, cell));
        self.lines.push(row as u64 + 1);
    }

    /// Removes every row.
    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(Column::clear);
        self.lines.clear();
        self.notices.clear();
    }

    /// The column called `name`: exactly, or else as [`key_of`] matches it.
    pub fn column(&self, name: &str) -> Option<&Column> {
        let key = key_of(name);
        let exact = self.columns.iter().find(|column| column.name() == name);
        exact.or_else(|| self.columns.iter().find(|column| column.key() == key))
    }

    /// The first of `names` that is a column.
    pub fn first_of(&self, names: &[&str]) -> Option<&Column> {
        names.iter().find_map(|name| self.column(name))
    }

    /// The column called `name`.
    ///
    /// # Errors
    ///
    /// If there is none; the error suggests the nearest.
    pub fn require(&self, name: &str) -> Result<&Column> {
        let unknown = || Error::unknown("column", name, self.names()).at(self.header_place());
        self.column(name).ok_or_else(unknown)
    }

    /// The names of the columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(Column::name)
    }

    /// The names of the columns, for a sentence.
    pub(crate) fn listed_names(&self) -> String {
        shorten(&self.names().collect::<Vec<_>>().join(", "), 500).into_owned()
    }

    /// The file and line of a row.
    pub fn place(&self, row: usize) -> String {
        self.origin.place(self.lines[row])
    }

    /// The file, with the line of its header if it has one.
    pub fn header_place(&self) -> String {
        self.origin.header_line.map_or_else(|| self.origin.file.clone(), |n| self.origin.place(n))
    }

    /// The line or row number of a row in its file.
    pub fn line(&self, row: usize) -> u64 {
        self.lines[row]
    }

    /// A line or row number, in the words that fit the file.
    pub(crate) fn line_name(&self, line: u64) -> String {
        format!("{} {line}", if self.origin.counts_rows { "row" } else { "line" })
    }

    /// An error about one cell.
    pub fn bad_cell(&self, row: usize, column: &Column, cause: impl Display) -> Error {
        Error::input(cause).at(format!("{}, column `{}`", self.place(row), column.name()))
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[usize]) -> Self {
        Self {
            columns: self.columns.iter().map(|c| c.take(rows.iter().copied().map(Some))).collect(),
            lines: rows.iter().map(|&row| self.lines[row]).collect(),
            origin: self.origin.clone(),
            notices: Vec::new(),
        }
    }

    /// The same rows, to be given other columns.
    pub(crate) fn with_no_columns(&self) -> Self {
        Self { lines: self.lines.clone(), origin: self.origin.clone(), ..Self::default() }
    }

    /// The same columns, to be given other rows.
    fn with_no_rows(&self) -> Self {
        Self { origin: self.origin.clone(), ..Self::with_columns(self.names()) }
    }

    /// Names the table in error messages, in place of its file.
    pub(crate) fn set_name(&mut self, name: String) {
        self.origin = Arc::new(Origin { file: name, counts_rows: true, ..Origin::default() });
    }

    /// Adds a column, in place of any of the same name.
    pub fn put(&mut self, column: Column) {
        match self.columns.iter_mut().find(|old| old.key() == column.key()) {
            Some(old) => *old = column,
            None => self.columns.push(column),
        }
    }

    /// Adds the rows of `other`, matching columns by name.
    pub fn append(&mut self, other: &Self) {
        let start = self.len();
        for column in &other.columns {
            let at = self.position_or_new(column.name());
            (0..other.len()).for_each(|row| self.columns[at].set(start + row, column.get(row)));
        }
        self.lines.extend(&other.lines);
        self.notices.extend_from_slice(&other.notices);
        self.origin = other.origin.clone();
    }

    fn position_or_new(&mut self, name: &str) -> usize {
        self.columns.iter().position(|column| column.name() == name).unwrap_or_else(|| {
            self.columns.push(Column::new(name));
            self.columns.len() - 1
        })
    }

    /// The name and narrowest type of each column.
    pub fn schema(&self) -> Schema {
        Schema(self.columns.iter().map(|column| (column.name().into(), column.kind())).collect())
    }
}
