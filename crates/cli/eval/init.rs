//! `trialgate eval init`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trialgate::capture::SessionStore;
use trialgate::datasets::CaseColumns;
use trialgate::harness::drafting::Request;
use trialgate::harness::suite::{
    Author, FromCases, FromSessions, FromSkill, Init, Overwrite, Purpose, Selected, Source,
    Subject, named_model,
};
use trialgate::harness::trigger::Skill;
use trialgate::{Error, Result};

use super::candidates::FilterArgs;
use super::until_interrupted;
use crate::analysis::current_folder;
use crate::capture::current_sessions;
use crate::context::{Context, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The suite's name [default: the file's or skill's; `failures` for sessions]
    name: Option<String>,
    /// capability or regression [default: regression; capability for sessions]
    #[arg(long)]
    purpose: Option<Purpose>,
    /// Trials of each task [default: 3]
    #[arg(short = 'k', long, visible_alias = "k", value_name = "N")]
    trials: Option<NonZeroU32>,
    /// claude-code or codex, for a skill or sessions [default: as in harness.toml when it runs]
    #[arg(short, long, conflicts_with = "of_cases")]
    agent: Option<String>,
    /// Have a model write the missing cases or prompts: PROVIDER[/MODEL] or a SPEC
    #[arg(long, value_name = "PROVIDER", num_args = 0..=1, default_missing_value = "", conflicts_with = "of_sessions")]
    draft: Option<String>,
    /// Replace the suite, unless it holds files that were added or changed since
    #[arg(long)]
    force: bool,
    /// Replace the suite, and delete whatever is in it
    #[arg(long)]
    force_all: bool,
    #[command(flatten)]
    cases: CaseFlags,
    #[command(flatten)]
    skill: SkillFlags,
    #[command(flatten)]
    sessions: SessionFlags,
    #[command(flatten, next_help_heading = "From sessions")]
    filter: FilterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From cases")]
#[group(id = "of_cases", conflicts_with_all = ["of_skill", "of_sessions", "FilterArgs"])]
struct CaseFlags {
    /// A table of cases: CSV, TSV, JSON, JSONL, Parquet or xlsx
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// What the thing under test should do
    #[arg(long, value_name = "TEXT")]
    describe: Option<String>,
    /// The thing under test: a shell line that reads the input on stdin
    #[arg(long, value_name = "LINE", conflicts_with = "url")]
    command: Option<String>,
    /// The thing under test: an endpoint that the input is posted to
    #[arg(long)]
    url: Option<String>,
    /// The input's column; several make it an object [default: input, question or prompt]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', requires = "cases")]
    input: Vec<String>,
    /// The expected answer's column [default: expected, answer or target]
    #[arg(long, value_name = "COLUMN", requires = "cases")]
    expected: Option<String>,
    /// The id's column [default: id; else a hash of the input]
    #[arg(long, value_name = "COLUMN", requires = "cases")]
    id: Option<String>,
    /// The model that grades long answers, as for --draft [default: that of --draft]
    #[arg(long, value_name = "PROVIDER")]
    judge: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From a skill")]
#[group(id = "of_skill", conflicts_with_all = ["of_sessions", "FilterArgs"])]
struct SkillFlags {
    /// The folder that holds SKILL.md
    #[arg(long, value_name = "DIR")]
    skill: Option<PathBuf>,
    /// A prompt that should load it; give it again for another
    #[arg(long, value_name = "PROMPT", requires = "skill")]
    should: Vec<String>,
    /// A prompt that should not
    #[arg(long, value_name = "PROMPT", requires = "skill")]
    should_not: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From sessions")]
#[group(id = "of_sessions")]
struct SessionFlags {
    /// Make tasks of this repository's best flagged sessions
    #[arg(long)]
    sessions: bool,
    /// Make a task of this session; give it again for another
    #[arg(long, value_name = "ID|latest", conflicts_with_all = ["sessions", "query"])]
    session: Vec<String>,
    /// Make tasks of the best sessions that match, flagged or not
    #[arg(long = "where", value_name = "QUERY", allow_hyphen_values = true)]
    query: Option<String>,
    /// The command that exits 0 once a task is solved [default: a guess from each session]
    #[arg(long, value_name = "CMD")]
    verifier: Option<String>,
    /// Hide the files that match from the agent, and give them to the verifier
    #[arg(long, value_name = "GLOB")]
    hidden_test: Vec<String>,
    /// Make a diff that passes the task's reference, and validate the task
    #[arg(long)]
    validate: bool,
    /// Runs of the reference that must pass
    #[arg(long, value_name = "N", default_value = "1", requires = "validate")]
    validate_k: NonZeroU32,
}

pub fn run(mut args: Args, context: &Context) -> Result<Exit> {
    let here = current_folder()?;
    let is_asked = !args.has_source() && context.is_interactive();
    if is_asked {
        args.ask_source(context)?;
    }
    let source = args.source(&here, context)?;
    if is_asked && args.name.is_none() {
        args.name = answer(context, &format!("Name of the suite [{}]:", source.usual_name()))?;
    }
    let author = |text: &str| Author::new(named_model(text, "--draft", &here)?, &context.store);
    let init = Init {
        author: args.draft.as_deref().map(author).transpose()?,
        overwrite: match (args.force_all, args.force) {
            (true, _) => Overwrite::Everything,
            (false, true) => Overwrite::Untouched,
            (false, false) => Overwrite::Never,
        },
        here,
        name: args.name,
        purpose: args.purpose,
        trials: args.trials,
        agent: args.agent,
    };
    until_interrupted(async { context.show(&init.write(source, &context.store).await?) })
}

fn answer(context: &Context, question: &str) -> Result<Option<String>> {
    Ok(Some(context.ask(question)?).filter(|answer| !answer.is_empty()))
}

impl Args {
    fn has_source(&self) -> bool {
        self.is_of_sessions() || self.is_of_cases() || self.skill.skill.is_some()
    }

    fn is_of_cases(&self) -> bool {
        self.cases.cases.is_some() || self.cases.describe.is_some()
    }

    fn is_of_sessions(&self) -> bool {
        let SessionFlags { sessions, session, query, .. } = &self.sessions;
        *sessions || !session.is_empty() || query.is_some()
    }

    fn ask_source(&mut self, context: &Context) -> Result<()> {
        context.note("What do you want to test?");
        context.note("  1  a program or an endpoint, on a file of cases");
        context.note("  2  a program or an endpoint, from a description of its job");
        context.note("  3  whether a skill loads when it should");
        context.note("  4  a coding agent, on the sessions in which it failed");
        let each = |question| -> Result<Vec<_>> {
            std::iter::from_fn(|| answer(context, question).transpose()).collect()
        };
        match &*context.ask("Choose 1 to 4:")? {
            "1" => {
                self.cases.cases = answer(context, "File of cases:")?.map(Into::into);
                self.cases.expected = answer(context, "Column of the answers [found by name]:")?;
            }
            "2" => self.cases.describe = answer(context, "What should it do?")?,
            "3" => {
                self.skill.skill = answer(context, "Folder of the skill:")?.map(Into::into);
                self.skill.should = each("A prompt that should load it [no more]:")?;
                self.skill.should_not = each("A prompt that should not [no more]:")?;
            }
            "4" => self.sessions.sessions = true,
            _ => {}
        }
        if self.is_of_cases() && self.cases.command.is_none() && self.cases.url.is_none() {
            let subject =
                context.ask("Its shell line, which reads the input on stdin, or its URL:")?;
            let is_url = subject.starts_with("http://") || subject.starts_with("https://");
            *(if is_url { &mut self.cases.url } else { &mut self.cases.command }) = Some(subject);
        }
        Ok(())
    }

    fn source(&self, here: &Path, context: &Context) -> Result<Source> {
        if let SkillFlags { skill: Some(folder), should, should_not } = &self.skill {
            let (skill, should, should_not) =
                (Skill::read(folder)?, should.clone(), should_not.clone());
            Ok(Source::Skill(FromSkill { skill, should, should_not }))
        } else if self.is_of_cases() {
            self.of_cases(here).map(|source| Source::Cases(source.into()))
        } else if self.is_of_sessions() {
            self.of_sessions(context).map(|source| Source::Sessions(source.into()))
        } else {
            Err(Error::usage("there is nothing to make a suite from")
                .help("pass `--cases FILE`, `--describe TEXT`, `--skill DIR` or `--sessions`"))
        }
    }

    fn of_cases(&self, here: &Path) -> Result<FromCases> {
        let CaseFlags { cases, describe, command, url, input, expected, id, judge } = &self.cases;
        let subject = command.clone().map(Subject::Command).or(url.clone().map(Subject::Url));
        let judge = judge.as_deref().map(|it| (it, "--judge"));
        let (model, flag) = judge.unwrap_or((self.draft.as_deref().unwrap_or_default(), "--draft"));
        if describe.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(
                Error::usage("the description is empty").help("say what a good output does")
            );
        }
        Ok(FromCases {
            file: cases.clone(),
            columns: CaseColumns {
                input: input.clone(),
                expected: expected.clone(),
                id: id.clone(),
            },
            description: describe.clone(),
            subject: subject.ok_or_else(|| {
                Error::usage("there is nothing to test")
                    .help("pass `--command LINE` or `--url URL`")
            })?,
            judge: named_model(model, flag, here)?,
        })
    }

    fn of_sessions(&self, context: &Context) -> Result<FromSessions> {
        let SessionFlags { session, query, verifier, hidden_test, validate, validate_k, .. } =
            &self.sessions;
        let mut filter = self.filter.filter()?;
        filter.query = query.as_deref().map(str::parse).transpose()?;
        filter.flagged |= filter.query.is_none();
        SessionStore::discover().wait_for_import(import_wait())?;
        Ok(FromSessions {
            sessions: current_sessions(context)?,
            selected: match session.is_empty() {
                true => Selected::Best(self.filter.limit),
                false => Selected::Named(session.clone()),
            },
            filter,
            request: Request {
                verifier: verifier.clone(),
                hidden_tests: hidden_test.clone(),
                ..Request::default()
            },
            validate_k: validate.then_some(*validate_k),
        })
    }
}

pub(super) fn import_wait() -> Duration {
    let given = std::env::var("TRIALGATE_IMPORT_WAIT_MS").ok().and_then(|ms| ms.parse().ok());
    given.map_or(Duration::from_secs(30), Duration::from_millis)
}
