//! Paths that come from a task, patch or bundle, and must stay in their folder.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use trialgate_records::{Error, Result};
use walkdir::WalkDir;

/// Joins an untrusted `relative` path to `folder`. Neither needs to exist.
///
/// # Errors
///
/// If the path is absolute, has a `..`, or passes through a symlink that leads out of `folder` or
/// to nothing.
///
/// ```
/// # use std::path::Path;
/// assert!(trialgate_agents::inside(Path::new("work"), "src/main.rs").is_ok());
/// assert!(trialgate_agents::inside(Path::new("work"), "src/../../home").is_err());
/// ```
pub fn inside(folder: &Path, relative: impl AsRef<Path>) -> Result<PathBuf> {
    let relative = relative.as_ref();
    let mut path = folder.to_owned();
    for component in relative.components() {
        match component {
            Component::Normal(name) => path.push(name),
            Component::CurDir => continue,
            Component::ParentDir => return Err(leaves(relative, "it has a `..`")),
            _ => return Err(leaves(relative, "it is absolute")),
        }
        let stays = || Some(path.canonicalize().ok()?.starts_with(folder.canonicalize().ok()?));
        if path.is_symlink() && stays() != Some(true) {
            return Err(leaves(relative, "a symlink on it leads elsewhere"));
        }
    }
    Ok(path)
}

fn leaves(relative: &Path, why: &str) -> Error {
    Error::input(format!("the path `{}` may leave its folder: {why}", relative.display()))
        .help("give a relative path with no `..`")
}

/// As [`inside`], for replacing or removing: a symlink at the end is not followed.
fn entry_inside(folder: &Path, relative: &Path) -> Result<PathBuf> {
    match relative.parent().zip(relative.file_name()) {
        Some((parent, name)) => match inside(folder, parent) {
            Ok(parent) => Ok(parent.join(name)),
            Err(error) => Err(inside(folder, relative).err().unwrap_or(error)),
        },
        None => inside(folder, relative).and(Err(leaves(relative, "it names no file"))),
    }
}

/// Clears the place of `relative` in `folder`, and makes the folders above it.
pub(crate) fn make_room(folder: &Path, relative: &Path) -> Result<PathBuf> {
    let path = entry_inside(folder, relative)?;
    let cleared = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| remove(&path));
    cleared.map_err(|cause| Error::unwritable(&path, cause))?;
    Ok(path)
}

/// Writes a file at an untrusted path in `folder`, and returns where. What was there is replaced,
/// never written through.
///
/// # Errors
///
/// If the path is not [`inside`] the folder, or cannot be written.
pub fn write_inside(folder: &Path, relative: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf> {
    let path = make_room(folder, relative.as_ref())?;
    fs::write(&path, bytes).map_err(|cause| Error::unwritable(&path, cause))?;
    Ok(path)
}

/// Removes the file, symlink or folder at an untrusted path in `folder`, if there is one.
///
/// # Errors
///
/// If the path is not [`inside`] the folder, or cannot be removed.
pub fn remove_inside(folder: &Path, relative: impl AsRef<Path>) -> Result<()> {
    let path = entry_inside(folder, relative.as_ref())?;
    remove(&path).map_err(|cause| Error::unwritable(&path, cause))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// Copies the file or folder `from` to `to`, over what is there.
///
/// Files keep their modes, and symlinks stay symlinks. A symlink under `to` is replaced, never
/// written through. Sockets and pipes are left out.
///
/// # Errors
///
/// If something cannot be read or written, or `to` is in `from`.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    if to.starts_with(from) {
        return Err(Error::input(format!("cannot copy {} into itself", from.display())));
    }
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent).map_err(|cause| Error::unwritable(parent, cause))?;
    }
    for entry in WalkDir::new(from) {
        let entry = entry.map_err(|cause| Error::unreadable(from, cause))?;
        let source = entry.path();
        let (target, kind) = match source.strip_prefix(from) {
            Ok(relative) if entry.depth() > 0 => (to.join(relative), entry.file_type()),
            // A link that the caller names is followed.
            _ => {
                let found = source.metadata().map_err(|cause| Error::unreadable(from, cause))?;
                (to.to_owned(), found.file_type())
            }
        };
        copy_entry(source, &target, kind).map_err(|cause| {
            Error::unwritable(&target, format!("{cause}, copying {}", source.display()))
        })?;
    }
    Ok(())
}

fn copy_entry(source: &Path, target: &Path, kind: fs::FileType) -> io::Result<()> {
    if kind.is_dir() && fs::symlink_metadata(target).is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    remove(target)?;
    if kind.is_dir() {
        fs::create_dir(target)
    } else if kind.is_symlink() {
        trialgate_exec::platform::symlink(&fs::read_link(source)?, target)
    } else if kind.is_file() {
        fs::copy(source, target).map(drop)
    } else {
        Ok(())
    }
}
