//! Adds an issue's line to an instruction file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use trialgate_records::{Error, Reason, Result, counted, named_enum, single_spaced};

use crate::{Issue, Remedy};

named_enum! {
    /// What came of a fix.
    pub enum FixOutcome {
        /// The line was added.
        Added = "added",
        /// It would be, but for the dry run.
        WouldAdd = "would_add",
        /// The file has it already.
        AlreadyThere = "already_there",
        /// The issue has advice, and no line.
        NoLine = "no_line",
    }
}

/// What was done about an issue.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    /// The issue.
    pub issue: Issue,
    /// What came of it.
    pub outcome: FixOutcome,
    /// The instruction file.
    pub file: Option<PathBuf>,
    /// The exact text that goes at its end.
    pub appended: String,
}

impl Issue {
    /// The one of `issues` that `reference` names, by its number or its id.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn find(mut issues: Vec<Self>, reference: &str) -> Result<Self> {
        let number = reference.parse::<usize>().ok();
        let is_meant = |it: &Self| {
            number == Some(it.number)
                || it.id == reference
                || it.id.strip_prefix("flag:") == Some(reference)
        };
        match issues.iter().position(is_meant) {
            Some(place) => Ok(issues.swap_remove(place)),
            None if number.is_none() && !issues.is_empty() => {
                Err(Error::unknown("issue", reference, issues.iter().map(|it| &*it.id)))
            }
            None => {
                let found = counted(issues.len(), "issue");
                Err(Error::new(Reason::NotFound, format!("no issue `{reference}`: the sessions have {found}"))
                    .help("give the same `--since`, `--repo`, `--agent` and `--headless` as to `trialgate improve`"))
            }
        }
    }
}

impl Fix {
    /// Appends the line of `issue` to `target`, else to the instruction file in `root` that its
    /// agent reads.
    ///
    /// # Errors
    ///
    /// If there is no file to write, or it cannot be read or written.
    pub fn apply(
        issue: Issue,
        target: Option<&Path>,
        root: Option<&Path>,
        dry_run: bool,
    ) -> Result<Self> {
        let Remedy::Line(line) = &issue.remedy else {
            return Ok(Self {
                issue,
                outcome: FixOutcome::NoLine,
                file: None,
                appended: String::new(),
            });
        };
        let file = target.map(Into::into).or(root.map(|root| usual_file(root, &issue.agent)));
        let file: PathBuf = file.ok_or_else(|| {
            Error::usage("this folder is in no git repository")
                .help("name the file with `--target`")
        })?;
        let bytes = match fs::read(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|cause| Error::unreadable(&file, cause))?,
        };
        if bytes.contains(&0) {
            let error = Error::input("it is not UTF-8 text").help("save it as UTF-8");
            return Err(error.at(file.display()));
        }
        let appended = addition(&String::from_utf8_lossy(&bytes), line).unwrap_or_default();
        let outcome = match () {
            () if appended.is_empty() => FixOutcome::AlreadyThere,
            () if dry_run => FixOutcome::WouldAdd,
            () => {
                // In place, so that a link from one instruction file to the other stays a link.
                (file.parent().map_or(Ok(()), fs::create_dir_all))
                    .and_then(|()| File::options().create(true).append(true).open(&file))
                    .and_then(|mut opened| opened.write_all(appended.as_bytes()))
                    .map_err(|cause| Error::unwritable(&file, cause))?;
                FixOutcome::Added
            }
        };
        Ok(Self { issue, outcome, file: Some(file), appended })
    }
}

fn usual_file(root: &Path, agent: &str) -> PathBuf {
    let names = if agent == "claude-code" {
        ["CLAUDE.md", "AGENTS.md"]
    } else {
        ["AGENTS.md", "CLAUDE.md"]
    };
    let [own, other] = names.map(|name| root.join(name));
    if other.exists() && !own.exists() { other } else { own }
}

/// What to append to `text`; `None` if it says that already, however it is wrapped.
fn addition(text: &str, line: &str) -> Option<String> {
    let is_dos = 2 * text.matches("\r\n").count() > text.matches('\n').count();
    let ending = if is_dos { "\r\n" } else { "\n" };
    let lead = if text.is_empty() || text.ends_with('\n') { "" } else { ending };
    (!single_spaced(text).contains(&single_spaced(line))).then(|| format!("{lead}- {line}{ending}"))
}
