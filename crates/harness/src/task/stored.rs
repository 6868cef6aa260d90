//! Tasks in the store: `tasks/ID/entry.json`, beside a copy of the task's folder.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use trialgate_datasets::{FORMAT, Store, lock_by, read_manifest, write_manifest};
use trialgate_records::{CaseKind, Digest, Error, Reason, Result, named_enum};

use super::{Meta, RepoTask};

const ENTRY: &str = "entry.json";
const LOCK_WAIT: Duration = Duration::from_secs(60);

named_enum! {
    /// Whether a task is known to tell right from wrong.
    pub enum TaskStatus {
        /// It has not been validated since it last changed.
        Draft = "draft",
        /// It passed every check.
        Validated = "validated",
        /// It failed a check.
        Rejected = "rejected",
    }
}

named_enum! {
    /// What an import did.
    pub enum Change {
        /// There was no task of that name.
        Added = "added",
        /// It replaced the stored task.
        Updated = "updated",
        /// It is what was imported before.
        Unchanged = "unchanged",
    }
}

/// A task in the store.
#[derive(Clone, Debug)]
pub struct StoredTask {
    /// Its id.
    pub id: String,
    /// Its status.
    pub status: TaskStatus,
    /// The task.
    pub task: RepoTask,
}

/// What can be said of a stored task without reading its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskEntry {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Its status.
    pub status: TaskStatus,
    /// Its [version](RepoTask::version).
    pub version: String,
    /// Its tags.
    pub tags: Vec<String>,
    /// Its kind.
    pub kind: Option<CaseKind>,
    /// Its verifier's command.
    pub verifier: String,
    /// Whether it has a reference.
    pub has_reference: bool,
    /// How many near misses it has.
    pub near_misses: usize,
    /// How many witnesses it has.
    pub witnesses: usize,
    /// Its `[meta]` table.
    pub meta: Meta,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    #[serde(flatten)]
    entry: TaskEntry,
    /// The hash of all its files, which names their folder.
    content: String,
    /// The same hash when it was imported, but for its tags.
    imported: String,
    /// The hash of what its status depends on.
    validated_version: String,
}

/// The tasks of a store.
#[derive(Clone, Debug)]
pub struct Tasks {
    store: Store,
    folder: PathBuf,
}

impl Tasks {
    /// The tasks of `store`.
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), folder: store.root().join("tasks") }
    }

    /// Adds or replaces a task. It is a draft unless nothing that validation looks at has changed.
    ///
    /// Importing the same task again keeps what was done to it since, such as a promoted witness.
    /// Stored witnesses and `suite:` tags outlive any import.
    ///
    /// # Errors
    ///
    /// If the task fails its [check](RepoTask::check) or holds a credential, or the store cannot be written.
    pub fn import(&self, mut task: RepoTask) -> Result<(StoredTask, Change)> {
        task.check()?;
        let (_lock, imported) = (self.lock()?, content(&task, &[]));
        let Some(old) = self.manifest(&task.id())? else {
            return Ok((self.save(task, imported, None)?, Change::Added));
        };
        let mut tags = task.spec.tags.clone();
        let suites = old.entry.tags.iter().filter(|tag| tag.starts_with("suite:"));
        tags.extend(suites.filter(|tag| !task.spec.tags.contains(tag)).cloned());
        // A stored task whose files are damaged is simply replaced.
        match self.load(&old).ok().map(|stored| stored.task) {
            Some(stored) if old.imported == imported && stored.spec.start == task.spec.start => {
                task = stored
            }
            Some(stored) => {
                for (path, file) in stored.files_in("witnesses/") {
                    task.files.entry(format!("witnesses/{path}")).or_insert_with(|| file.clone());
                }
            }
            None => _ = fs::remove_dir_all(self.folder.join(task.id()).join(&old.content)),
        }
        let is_same = old.imported == imported && tags.iter().all(|it| old.entry.tags.contains(it));
        let is_same = is_same && tags.len() == old.entry.tags.len();
        task.spec.tags = if is_same { old.entry.tags.clone() } else { tags };
        let change = if is_same { Change::Unchanged } else { Change::Updated };
        Ok((self.save(task, imported, Some(old))?, change))
    }

    /// Changes a stored task. It becomes a draft if that bears on its validation.
    ///
    /// # Errors
    ///
    /// If there is no such task, `edit` fails, or the store cannot be written.
    pub fn update(
        &self,
        id: &str,
        edit: impl FnOnce(&mut RepoTask) -> Result<()>,
    ) -> Result<StoredTask> {
        let (_lock, old) = (self.lock()?, self.named(id)?);
        let mut task = self.load(&old)?.task;
        edit(&mut task)?;
        self.save(task, old.imported.clone(), Some(old))
    }

    /// Sets a task's status.
    ///
    /// # Errors
    ///
    /// If there is no such task, or the store cannot be written.
    pub fn set_status(&self, id: &str, status: TaskStatus) -> Result<()> {
        let (_lock, mut manifest) = (self.lock()?, self.named(id)?);
        manifest.entry.status = status;
        write_manifest(&self.folder.join(&manifest.entry.id).join(ENTRY), &manifest)
    }

    /// Sets the status that validating `task` gave, unless the stored task has changed since.
    ///
    /// # Errors
    ///
    /// As for [`set_status`](Self::set_status).
    pub fn settle(&self, task: &RepoTask, status: TaskStatus) -> Result<()> {
        let is_same = self.named(&task.id())?.validated_version == task.validated_version();
        if is_same { self.set_status(&task.id(), status) } else { Ok(()) }
    }

    /// The task with this id or name.
    ///
    /// # Errors
    ///
    /// If there is none, or its files cannot be read.
    pub fn find(&self, reference: &str) -> Result<StoredTask> {
        self.load(&self.named(reference)?)
    }

    /// The tasks with this status and tag, in order of id.
    ///
    /// # Errors
    ///
    /// If their files cannot be read.
    pub fn select(&self, status: Option<TaskStatus>, tag: Option<&str>) -> Result<Vec<StoredTask>> {
        self.manifests(status, tag)?.iter().map(|manifest| self.load(manifest)).collect()
    }

    /// As [`select`](Self::select), without their files.
    ///
    /// # Errors
    ///
    /// If an entry is damaged, or of a newer format.
    pub fn entries(&self, status: Option<TaskStatus>, tag: Option<&str>) -> Result<Vec<TaskEntry>> {
        Ok(self.manifests(status, tag)?.into_iter().map(|manifest| manifest.entry).collect())
    }

    fn manifests(&self, status: Option<TaskStatus>, tag: Option<&str>) -> Result<Vec<Manifest>> {
        let folders = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let read = folders.filter_map(|it| read_manifest(&it.path().join(ENTRY)).transpose());
        let mut manifests = read.collect::<Result<Vec<Manifest>>>()?;
        manifests.retain(|Manifest { entry, .. }| {
            status.is_none_or(|status| entry.status == status)
                && tag.is_none_or(|tag| entry.tags.iter().any(|own| own == tag))
        });
        manifests.sort_by(|a, b| a.entry.id.cmp(&b.entry.id));
        Ok(manifests)
    }

    fn manifest(&self, id: &str) -> Result<Option<Manifest>> {
        let is_id = id.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        if is_id { read_manifest(&self.folder.join(id).join(ENTRY)) } else { Ok(None) }
    }

    fn named(&self, reference: &str) -> Result<Manifest> {
        if let Some(manifest) = self.manifest(reference)? {
            return Ok(manifest);
        }
        let mut all = self.manifests(None, None)?;
        match all.iter().position(|manifest| manifest.entry.name == reference) {
            Some(at) => Ok(all.swap_remove(at)),
            None if std::path::Path::new(reference).is_dir() => {
                Err(Error::new(Reason::NotFound, format!("no task named `{reference}`")).help(
                    "load the folder with `trialgate eval import`, then give the task's name",
                ))
            }
            None => Err(Error::unknown("task", reference, all.iter().map(|it| &*it.entry.id))
                .or_help("load one with `trialgate eval import DIR`")),
        }
    }

    fn load(&self, Manifest { entry, content, .. }: &Manifest) -> Result<StoredTask> {
        let task =
            RepoTask::read_unpinned(&self.folder.join(&entry.id).join(content).join(&entry.id));
        let task = task.map_err(|error| error.help("import the task again"))?;
        Ok(StoredTask { id: entry.id.clone(), status: entry.status, task })
    }

    /// Writes the files and then the manifest, so that a crash leaves the old task whole.
    fn save(&self, task: RepoTask, imported: String, old: Option<Manifest>) -> Result<StoredTask> {
        let (id, validated_version) = (task.id(), task.validated_version());
        let still = old.as_ref().filter(|old| old.validated_version == validated_version);
        let status = still.map_or(TaskStatus::Draft, |old| old.entry.status);
        let spec = &task.spec;
        let repo = spec.start.as_ref().map(|start| start.repo.to_string_lossy().into_owned());
        let (folder, content) =
            (self.folder.join(&id), content(&task, &[&spec.tags[..], repo.as_slice()].concat()));
        let copy = folder.join(&content);
        if old.as_ref().is_none_or(|old| old.content != content) || !copy.exists() {
            task.check_credentials().map_err(|error| error.at(format!("task `{id}`")))?;
            _ = fs::remove_dir_all(&copy);
            task.write(&copy.join(&id))?;
        }
        let entry = TaskEntry {
            id: id.clone(),
            name: spec.name.clone(),
            status,
            version: task.version(),
            tags: spec.tags.clone(),
            kind: spec.kind,
            verifier: spec.verifier.command.clone(),
            has_reference: task.reference().is_some(),
            near_misses: task.near_misses().len(),
            witnesses: task.witnesses()?.len(),
            meta: spec.meta.clone(),
        };
        let manifest = Manifest { format: FORMAT, entry, content, imported, validated_version };
        write_manifest(&folder.join(ENTRY), &manifest)?;
        let others = fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path());
        others
            .filter(|path| *path != copy && path.is_dir())
            .for_each(|it| _ = fs::remove_dir_all(it));
        Ok(StoredTask { id, status, task })
    }

    fn lock(&self) -> Result<File> {
        self.store.create(&self.folder)?;
        let path = self.folder.join(".lock");
        let file = File::create(&path).map_err(|cause| Error::unwritable(&path, cause))?;
        lock_by(file, &path, Instant::now() + LOCK_WAIT)
    }
}

/// A hash of `extra`, and of all that a task holds but its tags and where its repository is.
fn content(task: &RepoTask, extra: &[String]) -> String {
    let settings = json!([task.version(), task.spec.name, task.spec.kind, task.spec.meta, extra]);
    let text = task.written.as_ref().map(|file| &file.bytes[..]).unwrap_or_default();
    task.add_files(Digest::default().add_json(&settings).add_bytes(text), &[""]).hex()
}
