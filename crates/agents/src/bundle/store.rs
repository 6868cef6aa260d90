//! Bundles in the store: `bundles/ID.json`, and `bundles/names/NAME.json` for what a name means.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use trialgate_datasets::{FORMAT, Store, read_manifest, write_manifest};
use trialgate_records::{Error, Result};

use super::Bundle;

/// A bundle in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredBundle {
    format: u32,
    /// When it was last saved.
    pub saved_at: Timestamp,
    /// The bundle.
    pub bundle: Bundle,
}

#[derive(Serialize, Deserialize)]
struct Name {
    format: u32,
    id: String,
    saved_at: Timestamp,
}

fn contents(store: &Store) -> PathBuf {
    store.root().join("bundles")
}

fn names(store: &Store) -> PathBuf {
    contents(store).join("names")
}

fn stems(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".json")?.into())).collect()
}

fn read_id(store: &Store, id: &str) -> Result<StoredBundle> {
    let found = read_manifest(&contents(store).join(format!("{id}.json")))?;
    found.ok_or_else(|| Error::unknown("bundle", id, []).help("take its snapshot again"))
}

fn read_name(store: &Store, name: &str) -> Result<StoredBundle> {
    let found: Option<Name> = read_manifest(&names(store).join(format!("{name}.json")))?;
    let Name { id, saved_at, .. } = found.ok_or_else(|| Error::unknown("bundle", name, []))?;
    let stored = read_id(store, &id)?;
    let bundle = Bundle { name: name.into(), ..stored.bundle };
    Ok(StoredBundle { bundle, saved_at, format: stored.format })
}

impl Bundle {
    /// Stores it under its id alone, so that a run's report can show it later.
    ///
    /// # Errors
    ///
    /// If it cannot be written.
    pub fn keep(&self, store: &Store) -> Result<()> {
        store.create(&contents(store))?;
        let bundle = self.clone().without_secrets().bundle;
        let stored = StoredBundle { format: FORMAT, saved_at: Timestamp::now(), bundle };
        write_manifest(&contents(store).join(format!("{}.json", self.id())), &stored)
    }

    /// Stores it, and makes its name mean it. What the name meant before stays under its id.
    ///
    /// # Errors
    ///
    /// If the name could not be a file's or means something else to a comparison, or it cannot be written.
    pub fn save(&self, store: &Store) -> Result<()> {
        let name = &self.name;
        let is_plain = name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
        if !is_plain || !name.starts_with(char::is_alphanumeric) || name.len() > 100 {
            return Err(Error::usage(format!("`{name}` cannot name a bundle"))
                .help("use up to 100 letters, digits, `-`, `_` and `.`, starting with no mark"));
        }
        if name == "current" || name.ends_with(".toml") {
            return Err(Error::usage(format!("`{name}` cannot name a bundle"))
                .help("a comparison takes `current` and `FILE.toml` as the files now: pick another `--name`"));
        }
        self.keep(store)?;
        store.create(&names(store))?;
        let meaning = Name { format: FORMAT, id: self.id(), saved_at: Timestamp::now() };
        write_manifest(&names(store).join(format!("{name}.json")), &meaning)
    }

    /// The stored bundle with this name, id, or start of an id.
    ///
    /// # Errors
    ///
    /// If there is not exactly one.
    pub fn load(store: &Store, name: &str) -> Result<Self> {
        let known = stems(&names(store));
        if known.iter().any(|known| known == name) {
            return Ok(read_name(store, name)?.bundle);
        }
        let mut ids = stems(&contents(store));
        ids.retain(|id| name.len() >= 4 && id.starts_with(name));
        match ids.as_slice() {
            [id] => Ok(read_id(store, id)?.bundle),
            [] => Err(Error::unknown("bundle", name, known.iter().map(String::as_str))
                .or_help("store one with `trialgate harness snapshot`")),
            _ => Err(Error::usage(format!("`{name}` starts the ids of several bundles"))
                .help(format!("choose from: {}", ids.join(", ")))),
        }
    }

    /// The named bundles, newest first.
    ///
    /// # Errors
    ///
    /// If one cannot be read.
    pub fn list(store: &Store) -> Result<Vec<StoredBundle>> {
        let all = stems(&names(store)).into_iter().map(|name| read_name(store, &name));
        let mut all = all.collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|stored| std::cmp::Reverse(stored.saved_at));
        Ok(all)
    }
}
