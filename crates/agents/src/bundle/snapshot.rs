//! Gathers a bundle from a project, as it is now or was at a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use trialgate_datasets::Store;
use trialgate_exec::Git;
use trialgate_experiments::run::Document;
use trialgate_records::{Error, Result, text_of};

use super::source::{Source, is_configuration};
use super::{Bundle, BundleFile, HOME, follow, is_under, normal};
use crate::{Agent, AgentKind, McpServer};

/// Instruction files, which count in any folder.
const INSTRUCTIONS: &str = "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md";

/// Files and folders that count at the top of a project.
const PROJECT: &str = ".mcp.json .cursorrules .cursor/rules .github/copilot-instructions.md";

/// Those that count there, and in the user's home.
pub(super) const CONFIGURATION: &str = ".agents/skills \
    .claude/CLAUDE.md .claude/settings.json .claude/settings.local.json .claude/rules \
    .claude/skills .claude/agents .claude/commands .claude/hooks .claude/output-styles \
    .codex/AGENTS.md .codex/config.toml .codex/hooks.json .codex/hooks .codex/rules \
    .codex/skills .codex/agents";

const MAX_BYTES: usize = 32 << 20;

/// What to take a snapshot of: the keys of a `harness.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The bundle's name; the agent's by default.
    pub name: Option<String>,
    /// `claude-code` (the default) or `codex`.
    pub agent: Option<String>,
    /// The shell line of any other agent.
    pub command: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// More arguments for the agent.
    pub flags: Vec<String>,
    /// Its variables.
    pub env: BTreeMap<String, Value>,
    /// Its MCP servers.
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// The project's folder.
    pub dir: Option<PathBuf>,
    /// More of the project's files and folders to take.
    pub files: Vec<String>,
    /// Whether to take the user's own instructions, skills and settings too.
    pub user: bool,
}

/// A bundle that was just gathered.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The bundle, with no credential in it.
    pub bundle: Bundle,
    /// What was taken out of it, for the user to read.
    pub notes: Vec<String>,
}

impl Settings {
    /// The file that holds a project's settings.
    pub const FILE: &str = "harness.toml";

    /// Reads a settings file. Its `dir` is from the file's folder, and is that folder by default.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or has a key that is not known.
    pub fn read(file: &Path) -> Result<Self> {
        let settings: Self =
            Document::load(&file.to_string_lossy(), "--file", "".as_ref())?.parse()?;
        let folder = file.parent().filter(|it| !it.as_os_str().is_empty());
        Ok(settings.in_folder(folder.unwrap_or(".".as_ref())))
    }

    /// Those in the `harness.toml` of `project`, or the defaults if it has none.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn of_project(project: &Path) -> Result<Self> {
        match project.join(Self::FILE) {
            file if file.is_file() => Self::read(&file),
            _ => Ok(Self { dir: Some(project.into()), ..Self::default() }),
        }
    }

    /// Those that `project` had at `revision`, or else those that it has now.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn of_project_at(project: &Path, revision: &str) -> Result<Self> {
        let (git, file) = (Git::new(project), Self::FILE);
        let read = |commit| git.text(["cat-file", "blob", &format!("{commit}:./{file}")]).ok();
        let Some(text) = git.commit(revision).and_then(read) else {
            return Self::of_project(project);
        };
        let settings: Self = toml::from_str(&text)
            .map_err(|cause| Error::spec(cause.message()).at(format!("{file} at {revision}")))?;
        Ok(settings.in_folder(project))
    }

    fn in_folder(self, folder: &Path) -> Self {
        let dir = self.dir.as_ref().map_or(folder.into(), |dir| folder.join(dir));
        Self { dir: Some(dir), ..self }
    }

    /// Them with the `--agent` and `--model` that the user gave.
    #[must_use]
    pub fn overridden(mut self, agent: Option<&str>, model: Option<&str>) -> Self {
        if let Some(agent) = agent.filter(|&agent| Some(agent) != self.agent.as_deref()) {
            // Another agent's command, model and flags mean nothing to this one.
            if self.command.is_some() || self.agent.is_some() || agent != "claude-code" {
                (self.command, self.model, self.flags, self.name) = Default::default();
            }
            self.agent = Some(agent.into());
        }
        Self { model: model.map(Into::into).or(self.model), ..self }
    }

    /// Them with the agent of `other`, and taking the same sorts of file.
    #[must_use]
    pub fn like(self, other: &Bundle) -> Self {
        let Agent { kind, command, model, flags, env, mcp_servers } = other.agent.clone();
        let paths = || other.files.keys();
        let extra = paths().filter(|it| !is_configuration(it) && self.folder().join(it).is_file());
        Self {
            agent: Some(kind.to_string()),
            env: env.into_iter().map(|(name, value)| (name, value.into())).collect(),
            files: extra.cloned().collect(),
            user: paths().any(|path| path.starts_with(HOME)),
            command,
            model,
            flags,
            mcp_servers,
            ..self
        }
    }

    /// The bundle of the project as it is now.
    ///
    /// # Errors
    ///
    /// If the agent is not known, a file cannot be read, or the files exceed 32 MiB.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let named = self.named_files()?;
        if let Some(missing) = named.iter().find(|file| !self.folder().join(file).exists()) {
            return Err(Error::unreadable(&self.folder().join(missing), "there is no such file"));
        }
        self.gather(&Source::folder(self.folder(), &named)?)
    }

    /// The bundle with the project's files as they were at `revision`. Files that git ignores, and
    /// the user's own, are in no commit, so they are taken as they are now.
    ///
    /// # Errors
    ///
    /// As [`snapshot`](Self::snapshot), or if there is no such commit.
    pub fn snapshot_at(&self, revision: &str) -> Result<Snapshot> {
        let named = Self { name: Some(format!("git:{revision}")), ..self.clone() };
        named.gather(&Source::commit(self.folder(), revision, &self.named_files()?)?)
    }

    /// The bundle that a user means by `reference`: `current`, `git:REV`, a settings file, or a
    /// stored bundle's name or id. The first two have these settings.
    ///
    /// # Errors
    ///
    /// If there is no such bundle.
    pub fn resolve(&self, store: &Store, reference: &str) -> Result<Snapshot> {
        if let Some(revision) = reference.strip_prefix("git:") {
            self.snapshot_at(revision)
        } else if reference == "current" {
            Self { name: Some(reference.into()), ..self.clone() }.snapshot()
        } else if let Some(stem) = reference.strip_suffix(".toml") {
            let settings = Self::read(reference.as_ref())?;
            Self { name: settings.name.clone().or(Some(stem.into())), ..settings }.snapshot()
        } else {
            Ok(Snapshot { bundle: Bundle::load(store, reference)?, notes: Vec::new() })
        }
    }

    fn folder(&self) -> &Path {
        self.dir.as_deref().unwrap_or(".".as_ref())
    }

    /// `files`, and the scripts of the project that the agent's command runs.
    fn named_files(&self) -> Result<Vec<String>> {
        let mut named = self.files.iter().map(|file| normal(file)).collect::<Result<Vec<_>>>()?;

        let words = self.command.iter().flat_map(|line| shlex::split(line).unwrap_or_default());
        let paths = words.chain(self.flags.clone()).filter_map(|word| normal(&word).ok());
        named.extend(paths.filter(|path| {
            let file = self.folder().join(path);
            file.is_file() && trialgate_exec::is_script(&file)
        }));
        Ok(named)
    }

    fn gather(&self, project: &Source) -> Result<Snapshot> {
        let name = self.agent.as_deref().unwrap_or(AgentKind::ClaudeCode.as_str());
        let agent = Agent {
            model: self.model.clone(),
            flags: self.flags.clone(),
            env: self.env.iter().map(|(name, it)| (name.clone(), text_of(it).into())).collect(),
            mcp_servers: self.mcp_servers.clone(),
            ..Agent::named(name, self.command.as_deref())?
        };
        let name = self.name.as_deref().or(self.agent.as_deref()).unwrap_or(agent.kind.as_str());
        let mut bundle = Bundle::new(name, agent.clone());
        let named = self.named_files()?;
        bundle.files = collect(project, |path| {
            is_instructions(path)
                || is_configuration(path)
                || PROJECT.split(' ').any(|top| is_under(path, top))
                || named.iter().any(|top| is_under(path, top))
        })?;
        if let Some(home) = std::env::home_dir().filter(|_| self.user) {
            let own = collect(&Source::home(&home), is_configuration)?;
            bundle.files.extend(own.into_iter().map(|(path, it)| (format!("{HOME}{path}"), it)));
        }
        // The agent itself fills in the `${NAME}`s of this file, if it is given them.
        if let Some(BundleFile::Text { text, .. }) = bundle.files.get(".mcp.json") {
            let names = text.split("${").skip(1).filter_map(|rest| rest.split_once('}'));
            let is_name = |it: &&str| it.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            let is_ours = |it: &&str| {
                !it.starts_with("CLAUDE_") && !["HOME", "PATH", "PWD", "TMPDIR"].contains(it)
            };
            for name in names.map(|(name, _)| name).filter(is_name).filter(is_ours) {
                bundle.agent.env.entry(name.into()).or_insert_with(|| format!("${{{name}}}"));
            }
        }
        Ok(bundle.without_secrets())
    }
}

fn is_instructions(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    INSTRUCTIONS.split(' ').any(|it| it == name) && !folder.split('/').any(|it| it.starts_with('.'))
}

/// The files that are `wanted`, with those that they link to or import.
fn collect(source: &Source, wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, BundleFile>> {
    let all: BTreeSet<&str> = source.paths().collect();
    let mut pending: Vec<&str> = all.iter().copied().filter(|path| wanted(path)).collect();
    let (mut files, mut bytes) = (BTreeMap::new(), 0);
    while let Some(path) = pending.pop() {
        if files.contains_key(path) {
            continue;
        }
        let Some(file) = source.read(path, MAX_BYTES.saturating_sub(bytes))? else { continue };
        match &file {
            BundleFile::Link { target } => {
                let Some(top) = follow(path, target).filter(|top| !top.is_empty()) else {
                    continue;
                };
                pending.extend(all.iter().filter(|path| is_under(path, &top)));
            }
            BundleFile::Text { text, .. } => {
                bytes += text.len();
                let words = text.split_whitespace().filter(|_| path.ends_with(".md"));
                let imports = words.filter_map(|word| word.strip_prefix('@'));
                let imports = imports.map(|it| it.trim_end_matches(['.', ',', ';', ')']));
                let imports = imports.filter(|it| it.ends_with(".md"));
                pending.extend(imports.filter_map(|it| all.get(follow(path, it)?.as_str())));
            }
            BundleFile::Binary { base64, .. } => bytes += base64.len() / 4 * 3,
        }
        files.insert(path.into(), file);
    }
    Ok(files)
}
