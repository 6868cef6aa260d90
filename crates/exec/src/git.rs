//! The `git` program.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use trialgate_records::{Error, Reason, Result};

/// Git sets these for its hooks. Left set, they would aim our commands at the user's repository.
const LOCATIONS: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// Runs git in one folder, blocking. It runs no hook, never prompts, and takes no optional lock,
/// so that reading a repository leaves it as it was.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Git {
    /// Git in `folder`, with the user's settings.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), env: Vec::new() }
    }

    /// Git in a scratch `folder`: it reads none of the user's settings, and can commit.
    pub fn scratch(folder: impl Into<PathBuf>) -> Self {
        let settings = [
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_AUTHOR_NAME", "trialgate"),
            ("GIT_AUTHOR_EMAIL", "trialgate@localhost"),
            ("GIT_COMMITTER_NAME", "trialgate"),
            ("GIT_COMMITTER_EMAIL", "trialgate@localhost"),
        ];
        settings.into_iter().fold(Self::new(folder), |git, (name, value)| git.env(name, value))
    }

    /// The top of the working tree that holds the absolute path `folder`, found without running git.
    pub fn root_of(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|folder| folder.join(".git").exists())
    }

    /// Sets a variable, such as `GIT_INDEX_FILE`.
    #[must_use]
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The process, for a caller that needs its exit code or its streams.
    pub fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.folder).arg("--no-optional-locks");
        for setting in ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false"]
        {
            git.args(["-c", setting]);
        }
        for name in LOCATIONS {
            git.env_remove(name);
        }
        git.env("GIT_TERMINAL_PROMPT", "0").envs(self.env.iter().cloned());
        git.args(arguments).stdin(Stdio::null());
        git
    }

    /// What git prints, given `stdin`.
    ///
    /// # Errors
    ///
    /// If git is not installed, or fails.
    pub fn feed(
        &self,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
        stdin: &[u8],
    ) -> Result<Vec<u8>> {
        let arguments: Vec<_> = arguments.into_iter().collect();
        let cannot = |cause| {
            Error::new(Reason::NotFound, format!("cannot run git: {cause}"))
                .help("install git, and put it on PATH")
        };
        let mut git = self.command(&arguments);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = git.spawn().map_err(cannot)?;
        let pipe = child.stdin.take().filter(|_| !stdin.is_empty());
        let output = std::thread::scope(|scope| {
            // If git stops reading, its exit code says why.
            _ = pipe.map(|mut pipe| scope.spawn(move || pipe.write_all(stdin)));
            child.wait_with_output().map_err(cannot)
        })?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let mut words = arguments.iter().map(|word| word.as_ref().to_string_lossy());
        let verb = words.find(|word| !word.starts_with('-') && !word.contains('='));
        let cause = String::from_utf8_lossy(&output.stderr);
        Err(Error::input(format!("`git {}` failed: {}", verb.unwrap_or_default(), cause.trim())))
    }

    /// What git prints.
    ///
    /// # Errors
    ///
    /// As for [`feed`](Self::feed).
    pub fn bytes(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>> {
        self.feed(arguments, &[])
    }

    /// What git prints, as text without the last line's end.
    ///
    /// # Errors
    ///
    /// As for [`feed`](Self::feed).
    pub fn text(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches(['\r', '\n']).into())
    }

    /// The full id of the commit that a user's `revision` names.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        self.text(["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]).ok()
    }
}
