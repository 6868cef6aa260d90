//! The append-only file that a running experiment checkpoints each trial to.
//!
//! After a first line with the format version, each record is a checksum, a length, a slot and the
//! trial as JSON. A slot is a trial's place in its plan, and its last record wins. Reading stops at
//! the first record that is torn or fails its checksum.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trialgate_records::{Error, Graded, Result};

use super::{FORMAT, check_format};

const MAGIC: &str = "trialgate journal ";
const HEADER_BYTES: usize = 12;

/// An open journal.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    file: File,
    /// Where each slot's last record starts; 0 for a slot with none.
    offsets: Vec<u64>,
    /// Where the last whole record ends.
    end: u64,
}

/// Takes a trial and its slot.
pub(super) type Append<'a, T = Graded> = &'a mut dyn FnMut(usize, &T) -> Result<()>;

impl Journal {
    /// Writes a journal that holds what `fill` appends. It appears whole or not at all.
    pub(super) fn create<T: Serialize>(
        path: &Path,
        fill: impl FnOnce(Append<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let unwritable = |cause| Error::unwritable(path, cause);
        let mut out = BufWriter::new(AtomicWriteFile::open(path).map_err(unwritable)?);
        writeln!(out, "{MAGIC}{FORMAT}").map_err(unwritable)?;
        fill(&mut |slot, graded| {
            encode(slot, graded).and_then(|record| out.write_all(&record)).map_err(unwritable)
        })?;
        out.into_inner()
            .map_err(io::Error::from)
            .and_then(AtomicWriteFile::commit)
            .map_err(unwritable)
    }

    /// `None` if there is no such file. Opening to write drops a torn last record.
    pub(super) fn open(path: &Path, write: bool) -> Result<Option<Self>> {
        let unreadable = |cause| Error::unreadable(path, cause);
        let file = match File::options().read(true).append(write).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(unreadable)?,
        };
        let mut reader = BufReader::with_capacity(1 << 16, &file);
        let mut end = read_first_line(&mut reader, path)?;
        let (mut offsets, mut json) = (Vec::new(), Vec::new());
        while let Some(slot) = read_record(&mut reader, &mut json).map_err(unreadable)? {
            note(&mut offsets, slot, end);
            end += (HEADER_BYTES + json.len()) as u64;
        }
        if write {
            let file = File::options().write(true).open(path);
            file.and_then(|file| file.set_len(end))
                .map_err(|cause| Error::unwritable(path, cause))?;
        }
        Ok(Some(Self { path: path.into(), file, offsets, end }))
    }

    /// Records a trial. Once this returns, it survives the death of the process.
    ///
    /// # Errors
    ///
    /// If the disk refuses it. Nothing more may then be appended.
    pub fn append(&mut self, slot: usize, graded: &Graded) -> Result<()> {
        let written = encode(slot, graded)
            .and_then(|record| self.file.write_all(&record).map(|()| record.len()));
        let written = written.map_err(|cause| Error::unwritable(&self.path, cause))?;
        note(&mut self.offsets, slot, self.end);
        self.end += written as u64;
        Ok(())
    }

    /// A job that makes what has been appended survive a power cut. It may run on another thread.
    pub fn sync_job(&self) -> impl FnOnce() -> Result<()> + Send + use<> {
        let path = self.path.clone();
        move || {
            let file = File::options().append(true).open(&path);
            file.and_then(|file| file.sync_data()).map_err(|cause| Error::unwritable(&path, cause))
        }
    }

    /// The trial in `slot`.
    ///
    /// # Errors
    ///
    /// If the file has been damaged since it was opened.
    pub fn get(&self, slot: usize) -> Result<Option<Graded>> {
        let Some(&offset) = self.offsets.get(slot).filter(|&&offset| offset > 0) else {
            return Ok(None);
        };
        let read = || {
            let mut json = Vec::new();
            (&self.file).seek(SeekFrom::Start(offset))?;
            read_record(&mut BufReader::with_capacity(1024, &self.file), &mut json)?;
            Ok(serde_json::from_slice(&json)?)
        };
        read().map(Some).map_err(|cause: io::Error| Error::unreadable(&self.path, cause))
    }

    /// Every trial with its slot, in order.
    pub fn trials(&self) -> impl Iterator<Item = Result<(usize, Graded)>> {
        (0..self.offsets.len())
            .filter_map(|slot| Some(self.get(slot).transpose()?.map(|graded| (slot, graded))))
    }
}

/// A journal of any other records, which is read from start to end.
impl Journal {
    /// Writes a journal that holds `records`. It appears whole or not at all.
    ///
    /// # Errors
    ///
    /// If one of them is an error, or the disk refuses it.
    pub fn write_records<T: Serialize>(
        path: &Path,
        mut records: impl Iterator<Item = Result<T>>,
    ) -> Result<()> {
        Self::create(path, |append| records.try_for_each(|record| append(0, &record?)))
    }

    /// The bytes that add `record` to the end of a journal.
    ///
    /// # Errors
    ///
    /// If it is over 4 GiB as JSON.
    pub fn encode_record(record: &impl Serialize) -> Result<Vec<u8>> {
        encode(0, record).map_err(Error::input)
    }

    /// The records of a journal, up to the first that is torn.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is of a newer format.
    pub fn records<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<T>>> {
        let unreadable = move |cause| Error::unreadable(path, cause);
        let (mut reader, mut json) =
            (BufReader::new(File::open(path).map_err(unreadable)?), Vec::new());
        read_first_line(&mut reader, path)?;
        Ok(std::iter::from_fn(move || {
            let slot = read_record(&mut reader, &mut json).transpose()?;
            Some(slot.and_then(|_| Ok(serde_json::from_slice(&json)?)).map_err(unreadable))
        }))
    }
}

/// Checks the format, and returns the line's length.
fn read_first_line(reader: &mut impl BufRead, path: &Path) -> Result<u64> {
    let mut line = String::new();
    reader.take(64).read_line(&mut line).map_err(|cause| Error::unreadable(path, cause))?;
    let format = line.strip_prefix(MAGIC).and_then(|format| format.trim().parse().ok());
    let format = format.ok_or_else(|| Error::unreadable(path, "it is not a journal"))?;
    check_format(format, &path.display().to_string()).map(|()| line.len() as u64)
}

fn note(offsets: &mut Vec<u64>, slot: usize, offset: u64) {
    offsets.resize(offsets.len().max(slot + 1), 0);
    offsets[slot] = offset;
}

fn encode(slot: usize, value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut record = Vec::with_capacity(512);
    record.resize(HEADER_BYTES, 0);
    serde_json::to_writer(&mut record, value)?;
    let word =
        |number: usize| u32::try_from(number).map(u32::to_le_bytes).map_err(io::Error::other);
    let length = word(record.len() - HEADER_BYTES)?;
    record[4..HEADER_BYTES].copy_from_slice([length, word(slot)?].as_flattened());
    let checksum = crc32fast::hash(&record[4..]);
    record[..4].copy_from_slice(&checksum.to_le_bytes());
    Ok(record)
}

/// Reads the next record's JSON and returns its slot, or `None` if there is no whole record.
fn read_record(reader: &mut impl Read, json: &mut Vec<u8>) -> io::Result<Option<usize>> {
    let mut header = [[0; 4]; 3];
    match reader.read_exact(header.as_flattened_mut()) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let [checksum, length, slot] = header.map(u32::from_le_bytes);
    json.clear();
    reader.take(length.into()).read_to_end(json)?;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(header[1..].as_flattened());
    hasher.update(json);
    Ok((hasher.finalize() == checksum).then_some(slot as usize))
}
