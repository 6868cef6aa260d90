//! Git trees: how two differ, and how to make one from another.
//!
//! Files reach a work tree only by git checking such a tree out. Git follows no link on the way,
//! and refuses a path that leaves the tree.

use std::io::{BufRead, Read};

use trialgate_exec::Git;
use trialgate_records::{Error, Result};

use crate::task::TaskFile;

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// One path that differs between two trees.
pub(crate) struct FileDiff {
    /// As git has it.
    pub raw_path: Vec<u8>,
    pub path: String,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

pub(crate) struct Blob {
    pub mode: String,
    pub id: String,
    pub bytes: Vec<u8>,
}

impl Blob {
    pub fn is_link(&self) -> bool {
        self.mode == LINK
    }
}

impl FileDiff {
    /// Its text before and after; empty where there is no file.
    pub fn texts(&self) -> [String; 2] {
        [&self.old, &self.new].map(|side| {
            side.as_ref().map(|it| String::from_utf8_lossy(&it.bytes).into()).unwrap_or_default()
        })
    }
}

/// The fields of git's `-z` output.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// The paths that differ from the tree `old` to the tree `new`, with their contents.
pub(super) fn differences(git: &Git, old: &str, new: &str) -> Result<Vec<FileDiff>> {
    let listing = git.bytes(["diff-tree", "-r", "-z", "--raw", "--no-renames", old, new])?;
    let (mut fields, mut diffs) = (fields(&listing), Vec::new());
    while let Some((facts, path)) = fields.next().zip(fields.next()) {
        // `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`
        let facts = String::from_utf8_lossy(&facts[1..]);
        let facts: Vec<_> = facts.split(' ').collect();
        let side = |at: usize| {
            let (mode, id) = (*facts.get(at)?, *facts.get(at + 2)?);
            let blob = Blob { mode: mode.into(), id: id.into(), bytes: Vec::new() };
            (mode != "000000" && mode != SUBMODULE).then_some(blob)
        };
        let text = String::from_utf8_lossy(path).into();
        diffs.push(FileDiff { raw_path: path.into(), path: text, old: side(0), new: side(1) });
    }
    let mut blobs: Vec<_> =
        diffs.iter_mut().flat_map(|it| it.old.iter_mut().chain(&mut it.new)).collect();
    if !blobs.is_empty() {
        let ids: String = blobs.iter().map(|blob| format!("{}\n", blob.id)).collect();
        let contents = git.feed(["cat-file", "--batch=%(objectsize)"], ids.as_bytes())?;
        let mut contents = &contents[..];
        for blob in &mut blobs {
            blob.bytes = next_blob(&mut contents)
                .ok_or_else(|| Error::input(format!("git has lost the object {}", blob.id)))?;
        }
    }
    Ok(diffs)
}

fn next_blob(contents: &mut &[u8]) -> Option<Vec<u8>> {
    let mut size = String::new();
    contents.read_line(&mut size).ok()?;
    let mut bytes = vec![0; size.trim().parse::<usize>().ok()? + 1];
    contents.read_exact(&mut bytes).ok()?;
    bytes.pop().map(|_| bytes)
}

/// Changes to make to a tree, as commands for `git fast-import`. A later one wins.
#[derive(Default)]
pub(super) struct TreeEdit(Vec<u8>);

impl TreeEdit {
    pub fn put(&mut self, path: &[u8], file: &TaskFile) {
        self.put_bytes(path, file.mode.octal(), &file.bytes);
    }

    pub fn put_bytes(&mut self, path: &[u8], mode: &str, bytes: &[u8]) {
        self.0.extend(format!("M {mode} inline {}\ndata {}\n", quoted(path), bytes.len()).bytes());
        self.0.extend_from_slice(bytes);
        self.0.push(b'\n');
    }

    /// Makes `path` the stored `blob`, or else removes it.
    pub fn set(&mut self, path: &[u8], blob: Option<&Blob>) {
        let command = match blob {
            Some(Blob { mode, id, .. }) => format!("M {mode} {id} {}\n", quoted(path)),
            None => format!("D {}\n", quoted(path)),
        };
        self.0.extend(command.bytes());
    }

    /// The id of the tree that results, starting from `base` or else from nothing.
    pub fn apply(&self, git: &Git, base: Option<&str>) -> Result<String> {
        const REF: &str = "refs/trialgate/edit";
        let root = base.map(|tree| format!("M 040000 {tree} \"\"\n")).unwrap_or_default();
        let head = format!("commit {REF}\nmark :1\ncommitter trialgate <> 0 +0000\ndata 0\n{root}");
        // Resetting the branch leaves no reference behind.
        let tail = format!("\nget-mark :1\nreset {REF}\n");
        let script = [head.as_bytes(), &self.0, tail.as_bytes()].concat();
        let commit = git.feed(["fast-import", "--quiet", "--depth=0"], &script)?;
        git.text(["rev-parse", &format!("{}^{{tree}}", String::from_utf8_lossy(&commit).trim())])
    }
}

fn quoted(path: &[u8]) -> String {
    let escaped = path.iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
