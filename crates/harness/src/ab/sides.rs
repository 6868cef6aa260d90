//! Which two bundles a user means.

use std::path::Path;

use trialgate_agents::{Bundle, Settings, Snapshot};
use trialgate_datasets::Store;
use trialgate_exec::Git;
use trialgate_records::{Error, Result};

use crate::task::RepoTask;

const CURRENT: &str = "current";

/// The two sides of a comparison, as a user names them.
#[derive(Clone, Debug, Default)]
pub struct Sides {
    /// The baseline; the current setup if `None`.
    pub a: Option<String>,
    /// The candidate; the current setup if `None`.
    pub b: Option<String>,
    /// If there are any, the candidate is the baseline minus these paths.
    pub without: Vec<String>,
    /// The agent of `current` and `git:REV`, which name only files.
    pub agent: Option<String>,
    /// The model of both sides.
    pub model: Option<String>,
}

fn names_only_files(reference: &str) -> bool {
    reference == CURRENT || reference.starts_with("git:")
}

impl Sides {
    /// The two bundles, ready to run on `tasks`, and what the user should know about them.
    ///
    /// # Errors
    ///
    /// If a bundle is not found, or a `without` path is in neither the baseline nor a task.
    pub fn resolve(
        &self,
        project: &Path,
        tasks: &[RepoTask],
        store: &Store,
    ) -> Result<([Bundle; 2], Vec<String>)> {
        let b = self.b.as_ref().or(self.a.as_ref().filter(|_| !self.without.is_empty()));
        let references = [self.a.as_ref(), b].map(|it| it.map_or(CURRENT, String::as_str));
        if self.agent.is_some() && !references.into_iter().any(names_only_files) {
            return Err(Error::usage("both bundles have an agent of their own")
                .help("drop `--agent`, which is for `current` and `git:REV`"));
        }
        let [a, b] = [references, [references[1], references[0]]]
            .map(|[own, other]| self.snapshot(own, other, project, store));
        let (Snapshot { bundle: a, mut notes }, Snapshot { bundle: mut b, notes: more }) = (a?, b?);
        notes.retain(|note| !more.contains(note));
        notes.extend(more);
        for path in &self.without {
            let lesser = b.without(path)?;
            let mut removed = lesser.removed.difference(&b.removed);
            if lesser.files == b.files && !removed.any(|it| tasks.iter().any(|task| has(task, it)))
            {
                return Err(Error::unknown(
                    "file of the bundle or its tasks",
                    path,
                    a.files.keys().map(String::as_str),
                ));
            }
            b = lesser;
        }
        if a.diff(&b).is_empty() {
            notes.push("the two bundles are the same, so any difference is noise".into());
        }
        if a.name == b.name {
            b.name.push_str(" again");
        }
        Ok(([a.beside(&b), b.beside(&a)], notes))
    }

    /// A side that names only files takes its agent from the flags, else from the project's
    /// settings file, else from the `other` side.
    fn snapshot(&self, own: &str, other: &str, project: &Path, store: &Store) -> Result<Snapshot> {
        let mut settings = match own.strip_prefix("git:") {
            Some(revision) => Settings::of_project_at(project, revision)?,
            None if own == CURRENT => Settings::of_project(project)?,
            None => Settings::default(),
        };
        let resolve = |settings: &Settings, reference: &str| {
            settings.resolve(store, reference).map_err(|error| {
                match Git::new(project).commit(reference) {
                    Some(_) => {
                        error.help(format!("for that commit's files, write `git:{reference}`"))
                    }
                    None => error,
                }
            })
        };
        let has_agent = self.agent.is_some() || project.join(Settings::FILE).is_file();
        if names_only_files(own) && !names_only_files(other) && !has_agent {
            let other = resolve(&settings, other)?.bundle;
            settings = settings.like(&other);
        }
        let mut snapshot = resolve(&settings.overridden(self.agent.as_deref(), None), own)?;
        let agent = &mut snapshot.bundle.agent;
        agent.model = self.model.clone().or(agent.model.take());
        Ok(snapshot)
    }
}

/// Whether a task's start tree has a file or folder at `path`.
fn has(task: &RepoTask, path: &str) -> bool {
    match &task.spec.start {
        Some(start) => {
            let object = format!("{}:{path}", start.commit);
            Git::new(&start.repo).text(["cat-file", "-e", &object]).is_ok()
        }
        None => task.files.keys().any(|own| Path::new(own).starts_with(format!("repo/{path}"))),
    }
}
