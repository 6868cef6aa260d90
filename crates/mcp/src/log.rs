//! The file of a trial's tap records: a JSON document a line.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use trialgate_records::{Error, Result};
use trialgate_redact::Redactor;

use crate::TapRecord;

/// A tap's log. Any number of processes may append to it at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TapLog(PathBuf);

impl TapLog {
    /// The log at `path`, which the first record creates.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Redacts `record`, and adds it. Its arguments stay whole, for checks to match.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn append(&self, record: TapRecord, redactor: &Redactor) -> Result<()> {
        let write = || {
            let mut line = serde_json::to_vec(&record.redacted(redactor))?;
            line.push(b'\n');
            // One write in append mode, so that the lines of two processes never mix.
            OpenOptions::new().create(true).append(true).open(&self.0)?.write_all(&line)
        };
        write().map_err(|error| Error::unwritable(&self.0, error))
    }

    /// The records, in the order that the calls began. A log that was never written is empty.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or has a whole line that is not a record.
    pub fn read(&self) -> Result<Vec<TapRecord>> {
        let bytes = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.map_err(|error| Error::unreadable(&self.0, error))?,
        };
        // A line with no end is from a writer that was killed.
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
        let parse = |(index, line)| {
            serde_json::from_slice(line).map_err(|error| {
                Error::input(format!("not a tap record: {error}"))
                    .at(format!("{}:{}", self.0.display(), index + 1))
                    .help("only the tap may write to its log")
            })
        };
        let mut records: Vec<TapRecord> = lines.enumerate().map(parse).collect::<Result<_>>()?;
        records.sort_by_key(|record| record.started_at);
        Ok(records)
    }
}
