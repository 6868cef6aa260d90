//! One session as one task.

use serde_json::json;
use trialgate_capture::views::short_id;
use trialgate_capture::{Entry, Sessions};
use trialgate_records::{Error, Result, some_of};
use trialgate_trace::{Content, Trace};

use super::candidates::{failure_flags, guess_verifier, start_of};
use super::edits::Edits;
use super::{Ledger, redactor, setup};
use crate::task::{RepoTask, TaskSpec, Verifier};
use crate::trial::Scratch;

/// The tag of a task whose session had a failure flag.
pub const FAILURE_TAG: &str = "captured-failure";

const NEAR_MISS: &str = "near-misses/session.patch";

/// What the user says of a task. The rest comes from its session.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Its name, else the prompt's first words and a hash of the session's id.
    pub name: Option<String>,
    /// Its verifier, else the test command that the session ran last.
    pub verifier: Option<String>,
    /// Its instruction, else the first prompt.
    pub instruction: Option<String>,
    /// Its setup, else a guess from the start commit's lockfiles. An empty line means none.
    pub setup: Vec<String>,
    /// Globs of the files that only the verifier sees.
    pub hidden_tests: Vec<String>,
    /// Its tags.
    pub tags: Vec<String>,
}

/// A task that was made of a session.
#[derive(Clone, Debug)]
pub struct Draft {
    /// The task, with the session's diff as a near miss.
    pub task: RepoTask,
    /// The tests of its verifier that the session altered, removed or disabled.
    pub altered_tests: Vec<String>,
    /// What was guessed or left out.
    pub notes: Vec<String>,
    /// Whether the session's last test run failed.
    pub ended_red: bool,
    /// Whether the diff lacks a change that the transcript is not enough to do again.
    pub is_partial: bool,
    /// What its user asked for, turn by turn.
    pub ledger: Ledger,
}

/// Makes a task of a session. Nothing is stored, and none of the task's commands is run.
///
/// # Errors
///
/// If the session has no start commit or prompt, no verifier is known, or `request` is unusable.
pub fn draft(sessions: &Sessions, entry: &Entry, request: &Request) -> Result<Draft> {
    let (session, activity) = (&entry.session, entry.activity());
    let here = |error: Error| error.at(format!("session `{}`", short_id(&session.id)));
    let mut start = start_of(session, &activity).map_err(|cause| {
        here(Error::input(cause))
            .help("`trialgate eval candidates` lists those that can become tasks")
    })?;
    start.commit = start.pinned().map_err(here)?;
    let command =
        request.verifier.clone().or_else(|| guess_verifier(&activity)).ok_or_else(|| {
            here(Error::usage("it ran no tests, so its verifier is unknown"))
                .help("pass `--verifier COMMAND`")
        })?;
    if request.setup.iter().chain([&command]).any(|line| redactor().redact(line) != **line) {
        return Err(Error::usage("the verifier or the setup holds a secret")
            .help("name a variable there, and set it under `env` in the task's task.toml"));
    }
    let mut notes = Vec::new();
    if request.verifier.is_none() {
        notes.push(format!(
            "the verifier `{command}` is the last test command that the session ran"
        ));
    }

    let traces = traces(sessions, entry)?;
    let prompt = traces[0].prompts().next().unwrap_or_default();
    let mut spec = TaskSpec {
        name: request.name.clone().unwrap_or_else(|| name(prompt, &session.id)),
        tags: request.tags.clone(),
        setup: request.setup.iter().filter(|line| !line.trim().is_empty()).cloned().collect(),
        start: Some(start),
        verifier: Verifier { command, ..Verifier::default() },
        ..TaskSpec::default()
    };
    let is_tagged = spec.tags.iter().any(|tag| tag == FAILURE_TAG);
    spec.tags
        .extend((!is_tagged && !failure_flags(session).is_empty()).then(|| FAILURE_TAG.into()));
    spec.meta.other.insert("session".into(), json!(session.id));
    let instruction = request.instruction.as_deref().unwrap_or(prompt);
    let mut task = RepoTask::new(spec, format!("{}\n", redactor().redact(instruction.trim())));
    task.check()?;

    let scratch = Scratch::new(&task).map_err(here)?;
    for (line, source) in setup::guess(scratch.workspace()).filter(|_| request.setup.is_empty()) {
        notes.push(format!("the setup `{line}` is guessed from {source}"));
        task.spec.setup.push(line.into());
    }
    let mut edits = Edits::replay(&traces, &scratch, &mut notes);
    let altered_tests = edits.altered_tests(&task)?;
    if !altered_tests.is_empty() {
        let tests = some_of(&altered_tests);
        notes.push(format!(
            "the session altered {tests}, which the verifier runs, so its diff is a near miss"
        ));
    }
    edits.hide(&request.hidden_tests, &altered_tests, &mut task, &mut notes)?;
    match edits.patch(&mut notes)? {
        patch if patch.is_empty() => notes.push("the session left no diff".into()),
        patch => task.add_file(NEAR_MISS, patch),
    }
    let ended_red = session.stats.tests_passed == Some(false)
        || session.flags.iter().any(|flag| flag.name == "premature-completion");
    Ok(Draft {
        task,
        altered_tests,
        notes,
        ended_red,
        is_partial: !edits.unknown.is_empty(),
        ledger: Ledger::of(&traces[0]),
    })
}

impl Draft {
    /// The session's diff, unless it has none.
    pub fn diff(&self) -> Option<&[u8]> {
        self.task.files.get(NEAR_MISS).map(|file| &*file.bytes)
    }

    /// The task with the session's diff as its reference. `None` if there is no diff, or it alters
    /// a test that the verifier runs.
    pub fn as_reference(&self) -> Option<RepoTask> {
        let mut task = self.altered_tests.is_empty().then(|| self.task.clone())?;
        let diff = task.files.remove(NEAR_MISS)?;
        task.add_file("reference.patch", diff.bytes);
        Some(task)
    }
}

/// The session's trace and then its subagents', redacted.
fn traces(sessions: &Sessions, entry: &Entry) -> Result<Vec<Trace>> {
    let (mut family, mut traces) = (vec![entry], Vec::new());
    while let Some(&entry) = family.get(traces.len()) {
        let mut trace = Trace { session: entry.session.clone(), events: sessions.events(entry)? };
        trace.visit_content(&mut |content| match content {
            Content::Text(text) => *text = redactor().redact(text).into_owned(),
            Content::Json(value) => _ = redactor().redact_json(value),
        });
        traces.push(trace);
        // A forked conversation has a parent too, and is its own work.
        let children = sessions.children(&entry.session.id).into_iter();
        let is_delegated = |child: &&Entry| {
            child.session.started_at <= entry.session.ended_at
                && child.session.id != family[0].session.id
        };
        family.extend(children.filter(is_delegated).collect::<Vec<_>>());
    }
    Ok(traces)
}

fn name(prompt: &str, id: &str) -> String {
    let words = |text: &str| {
        let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
        words
            .filter(|word| (1..=16).contains(&word.len()))
            .map(str::to_lowercase)
            .collect::<Vec<_>>()
    };
    let first = words(prompt.split("[redacted:").next().unwrap_or_default()).into_iter().take(5);
    let hash = trialgate_records::Digest::default().add_bytes(id).hex();
    first.chain([hash[..6].into()]).collect::<Vec<_>>().join("-")
}
