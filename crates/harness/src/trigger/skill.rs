//! A skill's folder.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;
use trialgate_agents::BundleFile;
use trialgate_records::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::TRIGGERS_FILE;
use crate::suite::paths::{absolute, path_from, shown};

pub(super) const SKILL_FILE: &str = "SKILL.md";
const MAX_BYTES: u64 = 32 << 20;

/// A folder with a `SKILL.md`.
#[derive(Clone, Debug)]
pub struct Skill {
    /// The name of its folder.
    pub name: String,
    /// That folder.
    pub folder: PathBuf,
    /// The text of its `SKILL.md`.
    text: String,
}

impl Skill {
    /// Reads the skill in the folder `path`, or whose `SKILL.md` that is.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn read(path: &Path) -> Result<Self> {
        let mut folder = absolute(path);
        if folder.ends_with(SKILL_FILE) {
            folder.pop();
        }
        let file = folder.join(SKILL_FILE);
        let text = fs::read_to_string(&file).map_err(|cause| {
            Error::unreadable(shown(&file).as_ref(), cause)
                .help("name a folder that has a SKILL.md")
        })?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, folder, text })
    }

    /// The other skills in the folder above it, by name.
    ///
    /// # Errors
    ///
    /// If one cannot be read.
    pub fn siblings(&self) -> Result<Vec<Self>> {
        let entries = self.folder.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
        folders.retain(|folder| *folder != self.folder && folder.join(SKILL_FILE).is_file());
        folders.sort();
        folders.iter().map(|folder| Self::read(folder)).collect()
    }

    /// Whether an agent could mean it by `name`: its folder's, or the one in its front matter.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.field("name").is_some_and(|own| own == name)
    }

    /// What it says it is for.
    pub fn description(&self) -> String {
        self.field("description").unwrap_or_default()
    }

    /// It with another description.
    ///
    /// # Errors
    ///
    /// If that is empty, or its `SKILL.md` has no description to replace.
    pub fn described(&self, description: &str) -> Result<Self> {
        let description = description.trim_start_matches('\u{feff}').trim();
        if description.is_empty() {
            return Err(
                Error::usage("the new description is empty").help("give its text, or `@FILE`")
            );
        }
        let entry = self.entry("description").ok_or_else(|| {
            Error::input("there is no `description` in its front matter")
                .at(shown(&self.folder.join(SKILL_FILE)))
                .help(
                    "add one between two lines of `---`, or give a whole skill with `--candidate`",
                )
        })?;
        let mut text = self.text.clone();
        // A JSON string is a YAML string too.
        text.replace_range(entry, &format!("description: {}", Value::from(description)));
        Ok(Self { text, ..self.clone() })
    }

    /// Its files, by path from its folder. Its prompts would give the answers away.
    pub(super) fn files(&self) -> Result<BTreeMap<String, BundleFile>> {
        let is_left_out = |entry: &DirEntry| {
            let names = [TRIGGERS_FILE, ".git", ".trialgate", ".venv", "node_modules"];
            entry.depth() > 0 && names.iter().any(|name| entry.file_name() == *name)
        };
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        let walk = WalkDir::new(&self.folder).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| !is_left_out(entry)) {
            let unreadable = |cause| Error::unreadable(shown(&self.folder).as_ref(), cause);
            let entry = entry.map_err(unreadable)?;
            if !entry.file_type().is_file() {
                continue;
            }
            let (path, about) = (entry.path(), entry.metadata().map_err(unreadable)?);
            bytes += about.len();
            if bytes > MAX_BYTES {
                return Err(Error::input(format!("the skill is over {} MiB", MAX_BYTES >> 20))
                    .at(shown(&self.folder))
                    .help(
                        "test a copy without its large files; for a sibling, pass `--no-siblings`",
                    ));
            }
            let content = fs::read(path).map_err(|cause| Error::unreadable(path, cause))?;
            let file = BundleFile::new(content, trialgate_exec::platform::is_executable(&about));
            files.insert(path_from(&self.folder, path), file);
        }
        files.insert(SKILL_FILE.into(), BundleFile::new(self.text.clone().into(), false));
        Ok(files)
    }

    /// Where `key` and its value are in the front matter, with the indented lines that continue it.
    fn entry(&self, key: &str) -> Option<Range<usize>> {
        let offset = |part: &str| part.as_ptr().addr() - self.text.as_ptr().addr();
        let mut lines = self.text.trim_start_matches('\u{feff}').lines().map(str::trim_end);
        lines.next().filter(|first| *first == "---")?;
        let mut lines = lines.take_while(|line| *line != "---").filter(|line| !line.is_empty());
        let first = lines.find(|line| line.split_once(':').is_some_and(|(own, _)| own == key))?;
        let last = lines.take_while(|line| line.starts_with([' ', '\t'])).last().unwrap_or(first);
        Some(offset(first)..offset(last) + last.len())
    }

    fn field(&self, key: &str) -> Option<String> {
        let (_, value) = self.text[self.entry(key)?].split_once(':')?;
        let is_block_mark = |word: &&str| ["|", "|-", "|+", ">", ">-", ">+"].contains(word);
        let words: Vec<_> = value.split_whitespace().skip_while(is_block_mark).collect();
        Some(words.join(" ").trim_matches(['"', '\'']).into())
    }
}
