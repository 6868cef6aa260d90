//! The fixtures that a task copies into its sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trialgate_agents::{copy_tree, inside};
use trialgate_records::{Error, Result};
use walkdir::WalkDir;

use super::Scope;

/// Files or folders to copy: each place in `work/`, with its source in `fixtures/`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Files(BTreeMap<String, String>);

/// A place's path from the top of the sandbox.
fn from_root(place: &str) -> PathBuf {
    place.strip_prefix("${sandbox}/").map_or_else(|| Path::new("work").join(place), Into::into)
}

impl Files {
    /// Checks that each copy stays in the sandbox, and that each source exists.
    pub fn check(&self, fixtures: &Path) -> Result<()> {
        let nowhere = fixtures.join("${sandbox}");
        self.0.keys().try_for_each(|place| inside(&nowhere, from_root(place)).map(drop))?;
        match self.fixed_sources(fixtures)?.into_iter().find(|source| !source.exists()) {
            Some(source) => Err(Error::spec(format!("there is no {}", source.display()))
                .help("a source's path starts from the suite's fixtures/")),
            None => Ok(()),
        }
    }

    /// The sources that are the same in every trial.
    pub fn fixed_sources(&self, fixtures: &Path) -> Result<Vec<PathBuf>> {
        let scope = Scope { fixtures: fixtures.into(), ..Scope::default() };
        let fixed = self.0.values().filter(|source| !Scope::varies(source));
        fixed.map(|source| Ok(fixtures.join(scope.text(source)?))).collect()
    }

    pub fn copy(&self, scope: &Scope) -> Result<()> {
        self.0.iter().try_for_each(|(place, source)| {
            let place = inside(&scope.sandbox, from_root(place))?;
            copy_tree(&scope.fixtures.join(scope.text(source)?), &place)
        })
    }
}

/// The file `path`, or each file under that folder, in order.
pub(super) fn files_under(path: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let file = entry.map_err(|cause| Error::unreadable(path, cause))?.into_path();
        if file.is_file() {
            let bytes = std::fs::read(&file).map_err(|cause| Error::unreadable(&file, cause))?;
            files.push((file, bytes));
        }
    }
    Ok(files)
}
