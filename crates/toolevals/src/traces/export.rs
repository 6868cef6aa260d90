//! Chooses the traces to export, and writes the folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use trialgate_datasets::write_manifest;
use trialgate_mcp::Tool;
use trialgate_records::{Error, Reason, Result};
use trialgate_redact::Redactor;

use super::health::ToolHealth;
use super::{About, Episode, ID_CHARS, story};

/// A few passes show what right looks like; more would crowd out the failures.
const MAX_PASSES: usize = 3;

const TRACES: &str = "traces";
const INDEX: &str = "index.jsonl";
const HEALTH: &str = "tool-health.json";
const TOOLS: &str = "tools.json";

/// The first traces by id: failures, and then a few passes.
pub(super) struct Selection {
    max: usize,
    failures: BTreeMap<String, Told>,
    passes: BTreeMap<String, Told>,
    with_secrets: Vec<String>,
}

/// A line of the index, with its file's text.
#[derive(Serialize)]
struct Told {
    #[serde(flatten)]
    about: About,
    bytes: usize,
    #[serde(skip)]
    story: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Exported {
    pub folder: PathBuf,
    pub failures: usize,
    pub passes: usize,
    /// The tasks and sessions of the traces that were left out for holding a secret.
    pub skipped: Vec<String>,
}

impl Selection {
    pub fn new(max: usize) -> Self {
        Self { max, failures: BTreeMap::new(), passes: BTreeMap::new(), with_secrets: Vec::new() }
    }

    pub fn offer(&mut self, episode: Episode, redactor: &Redactor) {
        let (kept, room) = match episode.about.has_passed() {
            true => (&mut self.passes, self.max.min(MAX_PASSES)),
            false => (&mut self.failures, self.max),
        };
        if kept.len() >= room
            && kept.last_key_value().is_none_or(|(last, _)| *last < episode.about.id)
        {
            return;
        }
        let story = story::tell(&episode, redactor);
        let about = episode.about;
        match story {
            Some(story) => {
                _ = kept.insert(about.id.clone(), Told { about, bytes: story.len(), story })
            }
            None => self.with_secrets.extend(about.task.or(about.session)),
        }
        if kept.len() > room {
            kept.pop_last();
        }
    }

    pub fn write(
        self,
        folder: &Path,
        health: &[ToolHealth],
        tools: Option<&[Tool]>,
    ) -> Result<Exported> {
        clear(folder)?;
        // This one first: it marks the folder as an export, even if the rest is cut short.
        write_manifest(&folder.join(HEALTH), &json!({ "tools": health }))?;
        let write = |path: PathBuf, text: &str| {
            fs::write(&path, text).map_err(|cause| Error::unwritable(&path, cause))
        };
        let failures = self.failures.len();
        let chosen: Vec<_> =
            self.failures.values().chain(self.passes.values()).take(self.max).collect();
        for told in &chosen {
            write(folder.join(TRACES).join(format!("{}.md", told.about.id)), &told.story)?;
        }
        write(
            folder.join(INDEX),
            &chosen.iter().map(|it| format!("{}\n", json!(it))).collect::<String>(),
        )?;
        if let Some(tools) = tools {
            let listed: Vec<_> = tools.iter().map(|tool| &tool.listed).collect();
            write_manifest(&folder.join(TOOLS), &json!({ "tools": listed }))?;
        }
        let passes = chosen.len() - failures;
        Ok(Exported { folder: folder.into(), failures, passes, skipped: self.with_secrets })
    }
}

/// Removes an earlier export, whose tasks may have been held out since, and nothing else.
fn clear(folder: &Path) -> Result<()> {
    let clash = [TRACES, INDEX, TOOLS].into_iter().find(|name| folder.join(name).exists());
    if let Some(name) = clash.filter(|_| !folder.join(HEALTH).exists()) {
        return Err(Error::new(Reason::Conflict, format!("its `{name}` is not from an export"))
            .at(folder.display())
            .help("give `--out` a new folder"));
    }
    let is_trace = |path: &PathBuf| {
        let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".md"));
        id.is_some_and(|id| id.len() == ID_CHARS && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let clear = || {
        fs::create_dir_all(folder.join(TRACES))?;
        let traces =
            fs::read_dir(folder.join(TRACES))?.flatten().map(|it| it.path()).filter(is_trace);
        traces
            .chain([folder.join(TOOLS)])
            .filter(|path| path.exists())
            .try_for_each(fs::remove_file)
    };
    clear().map_err(|cause| Error::unwritable(folder, cause))
}
