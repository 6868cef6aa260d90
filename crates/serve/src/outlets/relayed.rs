//! The spans that a forward's endpoint has taken, so that a client's repeat is not relayed again,
//! even after a restart or by another server on the store.
//!
//! The file is little-endian words: the format, how many hashes were ever added, and a ring of the
//! newest. A span is added only once it is taken, so a crash can repeat one but never hide one.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use trialgate_datasets::FORMAT;
use trialgate_records::{Error, Result};

/// At least this many of the newest spans are known again.
const REMEMBERED: u64 = 200_000;
const HEAD_WORDS: u64 = 2;

/// What this process has read of the file.
pub(super) struct Relayed {
    path: PathBuf,
    count: u64,
    /// The newest hashes, and those before them.
    known: [HashSet<u64>; 2],
}

/// The right to relay, which one server has at a time.
pub(super) struct Turn {
    file: File,
    count: u64,
}

impl Relayed {
    pub fn at(path: PathBuf) -> Self {
        Self { path, count: 0, known: Default::default() }
    }

    /// Waits for any other server's request to end, and learns what has been relayed meanwhile.
    pub fn turn(&mut self) -> Result<Turn> {
        self.try_turn().map_err(|cause| Error::unwritable(&self.path, cause))
    }

    fn try_turn(&mut self) -> io::Result<Turn> {
        let file =
            File::options().create(true).truncate(false).read(true).write(true).open(&self.path)?;
        file.lock()?;
        file.set_len(8 * (HEAD_WORDS + REMEMBERED))?;
        let head = read(&file, 0, HEAD_WORDS)?;
        let count = if head[0] == u64::from(FORMAT) { head[1] } else { 0 };
        for (place, run) in runs(self.count.clamp(count.saturating_sub(REMEMBERED), count)..count) {
            for hash in read(&file, place, run.end - run.start)? {
                if self.known[0].len() as u64 >= REMEMBERED {
                    self.known.swap(0, 1);
                    self.known[0].clear();
                }
                self.known[0].insert(hash);
            }
        }
        self.count = count;
        Ok(Turn { file, count })
    }

    pub fn has(&self, hash: u64) -> bool {
        self.known.iter().any(|known| known.contains(&hash))
    }
}

impl Turn {
    /// Ends the turn, in which the spans with these hashes were relayed.
    pub fn end(self, hashes: &[u64]) -> io::Result<()> {
        let Self { file, count } = self;
        let end = count.saturating_add(hashes.len() as u64);
        for (place, run) in runs(count..end) {
            write(&file, place, &hashes[(run.start - count) as usize..(run.end - count) as usize])?;
        }
        write(&file, 0, &[FORMAT.into(), end])
    }
}

/// The numbers before and after the ring wraps, each with the word at which they start.
fn runs(numbers: Range<u64>) -> [(u64, Range<u64>); 2] {
    let Range { start, end } = numbers;
    let wrap = start.saturating_add(REMEMBERED - start % REMEMBERED).min(end);
    [start..wrap, wrap..end].map(|run| (HEAD_WORDS + run.start % REMEMBERED, run))
}

fn read(mut file: &File, place: u64, words: u64) -> io::Result<Vec<u64>> {
    let mut bytes = vec![[0; 8]; words as usize];
    file.seek(SeekFrom::Start(8 * place))?;
    file.read_exact(bytes.as_flattened_mut())?;
    Ok(bytes.into_iter().map(u64::from_le_bytes).collect())
}

fn write(mut file: &File, place: u64, words: &[u64]) -> io::Result<()> {
    file.seek(SeekFrom::Start(8 * place))?;
    file.write_all(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_knows_just_the_newest_after_the_ring_has_wrapped() {
        let folder = tempfile::tempdir().unwrap();
        let [mut old, mut new] = [(); 2].map(|()| Relayed::at(folder.path().join("ring")));
        for start in [0, 90_000, 180_000] {
            old.turn().unwrap().end(&Vec::from_iter(start..start + 90_000)).unwrap();
        }
        for relayed in [&mut old, &mut new] {
            relayed.turn().unwrap();
            assert!((70_000..270_000).all(|hash| relayed.has(hash)) && !relayed.has(270_000));
        }
        assert!(!new.has(69_999));
    }
}
