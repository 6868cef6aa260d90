//! Finds, names and locks stored experiments.

use std::cmp::Reverse;
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use trialgate_records::{Digest, Error, Reason, Result};

use super::{Experiment, Status, Store, read_manifest, write_manifest};

const MANIFEST: &str = "experiment.json";

/// Keeps other processes from writing to a run, until it is dropped or the process dies.
#[derive(Debug)]
pub struct RunLock(#[expect(dead_code, reason = "closing the file releases the lock")] File);

impl Store {
    /// Every experiment, newest first.
    ///
    /// # Errors
    ///
    /// If a manifest is damaged, or of a newer format.
    pub fn experiments(&self) -> Result<Vec<Experiment>> {
        let ids = self.entries("experiments");
        let mut all: Vec<_> =
            ids.iter().filter_map(|id| self.experiment(id).transpose()).collect::<Result<_>>()?;
        all.sort_by_key(|experiment| Reverse((experiment.created, experiment.arm)));
        Ok(all)
    }

    /// The experiment with this id.
    ///
    /// # Errors
    ///
    /// As [`Store::experiments`].
    pub fn experiment(&self, id: &str) -> Result<Option<Experiment>> {
        if !is_id(id) {
            return Ok(None);
        }
        // Checked first: a journal outlives the last manifest of a run, never the other way round.
        let has_journal = self.journal_file(id).exists();
        let manifest: Option<Experiment> =
            read_manifest(&self.experiment_folder(id).join(MANIFEST))?;
        let status = |stored| if has_journal { Status::Partial } else { stored };
        Ok(manifest.map(|stored| Experiment {
            id: id.into(),
            status: status(stored.status),
            ..stored
        }))
    }

    /// The experiment that `reference` names: by id, by name with the newest winning, or `latest`.
    /// The id or name of a run with several arms gives them all, in order.
    ///
    /// # Errors
    ///
    /// If nothing has that id or name.
    pub fn find_experiments(&self, reference: &str) -> Result<Vec<Experiment>> {
        if let Some(experiment) = self.experiment(reference)? {
            return Ok(vec![experiment]);
        }
        let all = self.experiments()?;
        let is_itself = |one: &Experiment| one.name == reference || reference == "latest";
        let is_its_run = |one: &Experiment| {
            one.run_id == reference
                || one.name.strip_prefix(reference).is_some_and(|arm| arm.starts_with('/'))
        };
        match all.iter().find(|one| is_itself(one) || is_its_run(one)) {
            Some(found) if is_itself(found) => Ok(vec![found.clone()]),
            Some(found) => self.arms(&found.run_id),
            None => {
                let mut names: Vec<_> = all.iter().map(|one| &*one.name).collect();
                names.sort_unstable();
                names.dedup();
                Err(Error::unknown("experiment or file", reference, names)
                    .or_help("run one with `trialgate exp run`, or give a file of results"))
            }
        }
    }

    /// The experiments of one run, in order.
    ///
    /// # Errors
    ///
    /// As [`Store::experiments`].
    pub fn arms(&self, run_id: &str) -> Result<Vec<Experiment>> {
        let ids = self.entries("experiments").into_iter().filter(|id| id.starts_with(run_id));
        let mut arms: Vec<_> =
            ids.filter_map(|id| self.experiment(&id).transpose()).collect::<Result<_>>()?;
        arms.retain(|arm| arm.run_id == run_id);
        arms.sort_by_key(|arm| arm.arm);
        Ok(arms)
    }

    /// Writes an experiment's manifest, which is what makes it appear in the store.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn save(&self, experiment: &Experiment) -> Result<()> {
        write_manifest(&self.create_folder(experiment)?.join(MANIFEST), experiment)
    }

    /// Removes an experiment.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn remove(&self, experiment: &Experiment) -> Result<()> {
        let folder = self.experiment_folder(checked_id(&experiment.id)?);
        let removed = std::fs::remove_file(folder.join(MANIFEST))
            .and_then(|()| std::fs::remove_dir_all(&folder));
        removed.map_err(|cause| Error::unwritable(&folder, cause))
    }

    /// A new id for a run called `name`, such as `triage-7f3a91c2`.
    pub fn new_run_id(&self, name: &str) -> String {
        let slug = slug(name);
        loop {
            let id = format!(
                "{slug}-{:08x}",
                RandomState::new().hash_one(jiff::Timestamp::now()) as u32
            );
            if ![id.clone(), format!("{id}-1")].iter().any(|id| self.experiment_folder(id).exists())
            {
                return id;
            }
        }
    }

    /// The id of the run called `name` whose content has this digest, and a lock that keeps any
    /// other such run from being written.
    pub(crate) fn claim_run_id(&self, name: &str, content: Digest) -> Result<(String, File)> {
        let lock = self.lock_file("@imports")?;
        lock.lock().map_err(|cause| Error::unwritable(&self.root, cause))?;
        Ok((format!("{}-{}", slug(name), &content.add_bytes(name).hex()[..12]), lock))
    }

    /// Claims a run for this process.
    ///
    /// # Errors
    ///
    /// If another process is running it.
    pub fn lock_run(&self, run_id: &str) -> Result<RunLock> {
        let file = self.lock_file(checked_id(run_id)?)?;
        // `is_running` holds the lock for an instant.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(RunLock(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(cause)) => {
                    return Err(Error::unwritable(&self.root, cause));
                }
            }
        }
        Err(Error::new(Reason::Conflict, format!("run `{run_id}` is running in another process"))
            .help(format!(
                "follow it with `trialgate exp status {run_id}`, or stop that process first"
            )))
    }

    /// Whether a live process has claimed this run.
    pub fn is_running(&self, run_id: &str) -> bool {
        let file = File::open(self.root.join("locks").join(run_id));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The files of a finished experiment, with its manifest last.
    pub fn experiment_files(&self, id: &str) -> [PathBuf; 3] {
        ["trials.parquet", "scores.parquet", MANIFEST]
            .map(|name| self.experiment_folder(id).join(name))
    }

    pub(super) fn create_folder(&self, experiment: &Experiment) -> Result<PathBuf> {
        let folder = self.experiment_folder(checked_id(&experiment.id)?);
        self.create(&folder).map(|()| folder)
    }

    pub(super) fn journal_file(&self, id: &str) -> PathBuf {
        self.experiment_folder(id).join("journal")
    }

    pub(super) fn experiment_folder(&self, id: &str) -> PathBuf {
        self.root.join("experiments").join(id)
    }
}

fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    if slug.is_empty() { "run" } else { slug[..slug.len().min(32)].trim_end_matches('-') }.into()
}

fn is_id(text: &str) -> bool {
    (1..=100).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn checked_id(id: &str) -> Result<&str> {
    let bad =
        || Error::input(format!("`{id}` cannot be an id")).help("use letters, digits and `-`");
    is_id(id).then_some(id).ok_or_else(bad)
}
