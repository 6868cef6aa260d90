//! CSV, TSV and their relatives.

use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord};
use trialgate_records::{Error, Result};

use super::grid::{Grid, Header};
use super::input::Input;
use super::limits::{MAX_ROW_BYTES, not_utf8, row_too_long};
use super::read::read_ahead;
use super::{Origin, Visit, Wanted};

/// Read after the file. An unclosed quote swallows it, which is the only sign of one.
const END_MARK: &str = "\n\u{1}end of file\u{1}\n";

pub(super) fn read(input: &Input, wanted: Wanted<'_>, visit: Visit<'_>) -> Result<()> {
    let (dialect, mut header) = Dialect::find(&input.head, wanted.header);
    let mut records = Records::new(input.text()?, dialect, &input.name);
    let mut header_line = 1;
    for _ in 0..=header.above {
        header_line = records.next(&mut header.cells)?.unwrap_or(header_line);
    }
    let origin = Origin {
        file: input.name.clone(),
        header_line: Some(header_line),
        counts_rows: false,
        semicolons: dialect.delimiter == b';',
    };
    let parse = move |visit: Visit<'_>| {
        let mut grid = Grid::new(header, origin, wanted, visit)?;
        let mut record = StringRecord::new();
        while let Some(line) = records.next(&mut record)? {
            grid.push(&record, line)?;
        }
        grid.finish()
    };
    read_ahead(parse, visit)
}

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    /// Whether spaces follow each separator, as people type them.
    is_spaced: bool,
    /// Whether a carriage return is data, as in a file that we wrote.
    keeps_returns: bool,
}

impl Dialect {
    /// The dialect under which the best header appears.
    fn find(head: &[u8], known: &[&str]) -> (Self, Header) {
        let header_with = |delimiter| {
            let rows = builder(delimiter).from_reader(head).into_byte_records().flatten();
            (delimiter, Header::find(rows.map(StringRecord::from_byte_record_lossy), known))
        };
        let better = |best: (u8, Header), other: (u8, Header)| {
            if other.1.fit > best.1.fit { other } else { best }
        };
        let (delimiter, header) =
            b"\t;|".map(header_with).into_iter().fold(header_with(b','), better);
        let mut later_names =
            header.cells.iter().skip(1).filter(|name| !name.is_empty()).peekable();
        let is_spaced =
            later_names.peek().is_some() && later_names.all(|name| name.starts_with(' '));
        let first_break = head.iter().find(|byte| b"\r\n".contains(byte));
        let keeps_returns = header.is_own() && first_break == Some(&b'\n');
        drop(later_names);
        (Self { delimiter, is_spaced, keeps_returns }, header)
    }
}

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(1 << 16);
    builder
}

/// The rows of a file, with the line each starts on.
struct Records<'a, R> {
    reader: csv::Reader<io::Chain<Tidied<R>, &'static [u8]>>,
    /// Whether the cells are padded to line up, as in Markdown.
    is_padded: bool,
    file: &'a str,
}

impl<'a, R: Read> Records<'a, R> {
    fn new(bytes: R, dialect: Dialect, file: &'a str) -> Self {
        let tidied =
            Tidied { bytes, dialect, room: 0, last: b'\n', in_quotes: false, at_cell: true };
        let reader = builder(dialect.delimiter).from_reader(tidied.chain(END_MARK.as_bytes()));
        Self { reader, is_padded: dialect.is_spaced && dialect.delimiter == b'|', file }
    }

    fn next(&mut self, record: &mut StringRecord) -> Result<Option<u64>> {
        self.reader.get_mut().get_mut().0.room = MAX_ROW_BYTES;
        let before = self.reader.position().line();
        let found = self.reader.read_record(record);
        let after = self.reader.position().line();
        // The reader passes over blank lines unseen, so count back from the row's end.
        let inside = || record.as_slice().matches('\n').count() as u64;
        let line = if after <= before + 1 { before } else { (after - 1 - inside()).max(before) };
        let error = match found {
            _ if self.reader.get_ref().get_ref().0.room == 0 => row_too_long(),
            Err(cause) if cause.is_io_error() => Error::input(cause),
            Err(_) => not_utf8(),
            Ok(true) if record.as_slice().ends_with(END_MARK) => {
                Error::input("a quote opens here and never closes")
                    .help("close it, and write a quote inside a cell as two quotes")
            }
            Ok(found) => {
                if self.is_padded {
                    record.trim();
                }
                return Ok((found && record.as_slice() != END_MARK.trim()).then_some(line));
            }
        };
        Err(error.at(format!("{} line {line}", self.file)))
    }
}

/// Turns every line ending into a line feed, so that lines are counted right and a cell of several
/// lines is the same text on every system. Drops the spaces before cells if the dialect has them.
struct Tidied<R> {
    bytes: R,
    dialect: Dialect,
    /// How much more memory the row being read may take.
    room: usize,
    last: u8,
    in_quotes: bool,
    /// Whether a cell is about to start.
    at_cell: bool,
}

impl<R: Read> Read for Tidied<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Dialect { delimiter, is_spaced, keeps_returns } = self.dialect;
        loop {
            let read = self.bytes.read(buffer)?;
            let cells = buffer[..read].iter().filter(|&&byte| byte == delimiter).count();
            self.room = self.room.saturating_sub(read + cells * size_of::<usize>());
            if self.room == 0 {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let has_returns = || self.last == b'\r' || buffer[..read].contains(&b'\r');
            if read == 0 || keeps_returns || !(is_spaced || has_returns()) {
                return Ok(read);
            }
            let mut kept = 0;
            for at in 0..read {
                if let Some(byte) = self.tidy(buffer[at]) {
                    buffer[kept] = byte;
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

impl<R> Tidied<R> {
    #[inline]
    fn tidy(&mut self, byte: u8) -> Option<u8> {
        let last = std::mem::replace(&mut self.last, byte);
        if self.dialect.is_spaced {
            if self.at_cell && byte == b' ' {
                return None;
            }
            self.in_quotes ^= byte == b'"' && (self.at_cell || self.in_quotes || last == b'"');
            self.at_cell =
                !self.in_quotes && [self.dialect.delimiter, b'\n', b'\r'].contains(&byte);
        }
        match byte {
            b'\r' => Some(b'\n'),
            b'\n' if last == b'\r' => None,
            _ => Some(byte),
        }
    }
}
