//! Where suites are, and how their paths are written.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use trialgate_exec::Git;
use trialgate_records::{Error, Result};

pub(super) const EVALS: &str = "evals";
pub(super) const SUITE_FILE: &str = "suite.toml";
pub(super) const CASES_FILE: &str = "cases.jsonl";
pub(super) const TASKS_FOLDER: &str = "tasks";

const MAX_NAME_BYTES: usize = 64;

/// The folder that holds `evals/`: the root of the git repository around `here`, or else `here`.
pub fn project_root(here: &Path) -> &Path {
    Git::root_of(here).unwrap_or(here)
}

/// The folder of the suite called `name`.
pub(super) fn suite_folder(root: &Path, name: &str) -> Result<PathBuf> {
    if name.is_empty() || as_name(name) != name {
        return Err(Error::usage(format!("`{name}` cannot be a suite's name")).help(format!(
            "use up to {MAX_NAME_BYTES} letters, digits, `-` and `_`, with no `-` at either end"
        )));
    }
    Ok(root.join(EVALS).join(name))
}

/// The nearest thing to `text` that can name a suite. It may be empty.
pub(crate) fn as_name(text: &str) -> String {
    let plain = |letter: char| if letter.is_alphanumeric() || letter == '_' { letter } else { '-' };
    let name: String = text.chars().map(plain).collect();
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim_matches('-').into()
}

/// `path` from the current folder, with forward slashes on every system.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path_from(&here, &here.join(path))
}

/// The way from `folder` to `path`, both absolute, with forward slashes. A path that shares only
/// the root with it stays absolute.
pub(crate) fn path_from(folder: &Path, path: &Path) -> String {
    let (from, to) = (parts(folder), parts(path));
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    if shared < from.len() && !matches!(from[..shared].last(), Some(Component::Normal(_))) {
        return path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    }
    let up = from[shared..].iter().map(|_| "..".into());
    let steps: Vec<_> =
        up.chain(to[shared..].iter().map(|part| part.as_os_str().to_string_lossy())).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}

/// `path` from the root, with no `..`. Links stay as they are: a linked skill keeps its siblings.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    parts(&std::env::current_dir().unwrap_or_default().join(path)).into_iter().collect()
}

fn parts(path: &Path) -> Vec<Component<'_>> {
    path.components().fold(Vec::new(), |mut parts, part| {
        match (part, parts.last()) {
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
        parts
    })
}

/// Writes a file whole or not at all, and any folders above it.
pub(crate) fn write_text(path: &Path, text: &str) -> Result<()> {
    let write = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let mut file = AtomicWriteFile::open(path)?;
        file.write_all(text.as_bytes())?;
        file.commit()
    };
    write().map_err(|cause| Error::unwritable(shown(path).as_ref(), cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_joined_with_forward_slashes_whatever_the_system_uses() {
        let root = std::env::temp_dir().join("shop");
        let suite = root.join("evals").join("faq");
        assert_eq!(path_from(&root, &suite.join("suite.toml")), "evals/faq/suite.toml");
        assert_eq!(path_from(&suite, &root.join("skills").join("pdf")), "../../skills/pdf");
        assert_eq!(path_from(&root, &suite.join("..").join("..")), ".");
    }
}
