//! Writes a new suite.

mod cases;
mod folder;
mod sessions;
mod skill;
mod view;
mod workflow;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

pub(super) use cases::{DRAFT_TAG, PLACEHOLDER};
pub use cases::{FromCases, Subject};
pub use folder::Overwrite;
use folder::{Staged, check_replaceable};
use serde::Serialize;
use serde_json::{Value, json};
pub use sessions::{FromSessions, Selected};
pub use skill::FromSkill;
use trialgate_agents::Agent;
use trialgate_datasets::{CaseColumns, Store};
use trialgate_records::{Error, Result};
pub use view::InitView;

use super::paths::{TASKS_FOLDER, absolute, as_name, project_root, shown, suite_folder};
use super::prepare::tagged;
use super::{Author, Purpose, SuiteType};
use crate::task::{RepoTask, TaskStatus, Tasks};

/// What a suite is made from.
pub enum Source {
    /// A table of cases, or a description.
    Cases(Box<FromCases>),
    /// A skill.
    Skill(FromSkill),
    /// Captured sessions.
    Sessions(Box<FromSessions>),
}

/// A request for a new suite.
pub struct Init {
    /// The current folder.
    pub here: PathBuf,
    /// Its name, if not the one that its source suggests.
    pub name: Option<String>,
    /// Its purpose, if not the usual one for its source.
    pub purpose: Option<Purpose>,
    /// Trials of each task.
    pub trials: Option<NonZeroU32>,
    /// The agent of a tasks or triggers suite.
    pub agent: Option<String>,
    /// The model that writes missing cases or prompts.
    pub author: Option<Author>,
    /// What may be done to a suite of that name.
    pub overwrite: Overwrite,
}

/// What a source gives a suite.
#[derive(Debug, Serialize)]
struct Content {
    #[serde(rename = "type")]
    kind: SuiteType,
    purpose: Purpose,
    /// Its cases, tasks or prompts, not counting TODOs.
    count: usize,
    /// Those of them that a model wrote.
    drafts: usize,
    /// The grader, in a phrase.
    grader: Option<String>,
    columns: Option<CaseColumns>,
    /// The tasks made from sessions.
    tasks: Vec<sessions::Made>,
    /// The candidate sessions that gave no task.
    left_out: usize,
    notes: Vec<String>,
    /// The file that the user must fill in.
    #[serde(skip)]
    todo: Option<&'static str>,
    #[serde(skip)]
    files: Vec<(&'static str, String)>,
    /// The variables that a CI job must set.
    #[serde(skip)]
    keys: Vec<String>,
    /// The npm package of the agent that a CI job must install.
    #[serde(skip)]
    package: Option<&'static str>,
}

impl Content {
    fn new(kind: SuiteType, purpose: Purpose) -> Self {
        Self {
            kind,
            purpose,
            count: 0,
            drafts: 0,
            grader: None,
            columns: None,
            tasks: Vec::new(),
            left_out: 0,
            notes: Vec::new(),
            todo: None,
            files: Vec::new(),
            keys: Vec::new(),
            package: None,
        }
    }
}

impl Source {
    /// The name of a suite that is given none.
    pub fn usual_name(&self) -> String {
        let name = match self {
            Self::Cases(source) => {
                source.file.as_deref().and_then(Path::file_stem).map(ToOwned::to_owned)
            }
            Self::Skill(source) => Some(source.skill.name.clone().into()),
            Self::Sessions(_) => Some("failures".into()),
        };
        let name = as_name(&name.unwrap_or_default().to_string_lossy().to_lowercase());
        if name.is_empty() { "cases".into() } else { name }
    }
}

impl Init {
    /// Writes the suite, whole or not at all. Tasks from sessions are also put in `store`.
    ///
    /// # Errors
    ///
    /// If `source` is unusable, or the suite exists and may not be replaced.
    pub async fn write(&self, source: Source, store: &Store) -> Result<InitView> {
        let name = self.name.clone().unwrap_or_else(|| source.usual_name());
        let place = suite_folder(project_root(&self.here), &name)?;
        check_replaceable(&place, self.overwrite)?;
        self.agent.iter().try_for_each(|agent| Agent::named(agent, None).map(drop))?;
        let content = match source {
            Source::Cases(source) => source.content(self, &place).await?,
            Source::Skill(source) if absolute(&source.skill.folder).starts_with(&place) => {
                return Err(Error::usage(format!(
                    "the skill is inside {}, which would be replaced",
                    shown(&place)
                ))
                .help("give the suite another name"));
            }
            Source::Skill(source) => source.content(self, &place).await?,
            Source::Sessions(source) => source.content(self).await?,
        };
        let staged = Staged::new(&place, self.overwrite)?;
        content.files.iter().try_for_each(|(file, text)| staged.write(file, text))?;
        for made in &content.tasks {
            made.task.check_credentials().map_err(|it| it.at(format!("task `{}`", made.id)))?;
            made.task.write(&staged.path().join(TASKS_FOLDER).join(&made.id))?;
        }
        let has_workflow = content.kind != SuiteType::Tasks;
        if has_workflow {
            staged.write(workflow::FILE, &workflow::text(&name, &content))?;
        }
        let files = staged.commit()?;
        for made in &content.tasks {
            // As `eval run` will read it, so that it keeps its status.
            let task = RepoTask::read(&place.join(TASKS_FOLDER).join(&made.id))?;
            Tasks::new(store).import(tagged(task, &name))?;
            if made.status != TaskStatus::Draft {
                Tasks::new(store).settle(&made.task, made.status)?;
            }
        }
        Ok(InitView::new(name, &place, &files, content))
    }

    /// The keys of a tasks or triggers suite's `suite.toml`, with `more`. Nulls are left out.
    fn agent_suite(
        &self,
        content: &Content,
        trials: Option<u32>,
        more: &[(&str, Value)],
    ) -> Result<String> {
        let mut suite = json!({ "type": content.kind, "purpose": content.purpose, "trials": trials, "agent": self.agent });
        more.iter().for_each(|(key, value)| suite[key] = value.clone());
        suite.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
        super::as_toml(&suite)
    }
}
