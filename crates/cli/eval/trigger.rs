//! `trialgate eval trigger`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use trialgate::capture::RepoScope;
use trialgate::datasets::Query;
use trialgate::harness::suite::{Author, named_model, shown};
use trialgate::harness::trigger::{
    DEFAULT_PROMPTS, Floors, Prompts, Skill, TRIGGERS_FILE, TriggerTest, TriggerView, draft_file,
};
use trialgate::run::{Halt, Run};
use trialgate::{Error, Reason, Result};

use super::run::AgentFlags;
use crate::analysis::{current_folder, share};
use crate::capture::{current_sessions, since};
use crate::context::{Context, Exit};
use crate::exp::execute::{Limiting, execute, runtime};
use crate::judge::text_or_file;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds SKILL.md
    #[arg(value_name = "SKILL_DIR")]
    skill: PathBuf,
    /// The prompts [default: triggers.toml in SKILL_DIR]
    #[arg(long, value_name = "FILE")]
    triggers: Option<PathBuf>,
    /// Runs of each prompt [default: the file's]
    #[arg(short = 'k', long, visible_alias = "k", value_name = "N")]
    trials: Option<NonZeroU32>,
    /// Install the skill alone, without those beside it
    #[arg(long)]
    no_siblings: bool,
    /// Compare the skill with itself under this description
    #[arg(long, value_name = "TEXT|@FILE", conflicts_with = "candidate")]
    description: Option<String>,
    /// Compare the skill with this version of it
    #[arg(long, value_name = "DIR")]
    candidate: Option<PathBuf>,
    /// Exit 1 if F1 is below this; the candidate's, if there is one
    #[arg(long, value_name = "X", value_parser = share)]
    min_f1: Option<f64>,
    /// Exit 1 if the candidate is worse
    #[arg(long, value_name = "WHAT", value_parser = ["regression"])]
    fail_on: Option<String>,
    /// The seed of the order of prompts and arms [default: random]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    drafting: Drafting,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    limiting: Limiting,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Drafting")]
struct Drafting {
    /// Run nothing, but write the prompts from captured sessions and a model: PROVIDER[/MODEL] or a SPEC
    #[arg(long, value_name = "PROVIDER", num_args = 0..=1, default_missing_value = "",
        conflicts_with_all = ["description", "candidate", "min_f1", "fail_on"])]
    draft: Option<String>,
    /// Prompts on each side [default: 8]
    #[arg(long, short, value_name = "N", requires = "draft")]
    n: Option<NonZeroUsize>,
    /// Only sessions since a date, a while ago, or `all`
    #[arg(long, value_name = "WHEN", default_value = "90d", value_parser = since, requires = "draft")]
    since: i64,
    /// Whose sessions to read [default: this repository's]
    #[arg(long, value_name = "DIR|all", requires = "draft")]
    repo: Option<String>,
    /// Replace the file of prompts
    #[arg(long, requires = "draft")]
    force: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let (store, skill) = (&context.store, Skill::read(&args.skill)?);
    let file = args.triggers.clone().unwrap_or_else(|| skill.folder.join(TRIGGERS_FILE));
    if let Some(provider) = &args.drafting.draft {
        return args.drafting.write(provider, &skill, &file, context);
    }
    let (test, limits) = (args.test(skill, &file, context)?, args.limiting.recipe()?);
    let floors = Floors { min_f1: args.min_f1, on_regression: args.fail_on.is_some() };
    floors.check(&test)?;
    let mut plan = test.plan(&format!("trigger-{}", test.skill.name))?;
    (plan.limits, plan.seed) = (limits.limits(plan.limits), args.seed);
    let (notes, schedule) = (plan.notes.clone(), plan.schedule(store)?);
    args.agent.confirm(schedule.forecast(store)?.trials, context)?;
    let finished = runtime()?.block_on(execute(Run::start(schedule, store)?, context))?;
    let (view, query) =
        (TriggerView::new(&test, &finished, floors, notes, store)?, Query::default());
    let arms = finished.experiments.iter();
    context.report_runs(|| arms.map(|arm| store.results(arm, &query)).collect(), &query);
    context.show(&view)?;
    Ok(match finished.halt {
        Some(Halt::Interrupted) => Exit::Interrupted,
        _ if !view.shortfalls.is_empty() => Exit::No,
        _ if !view.complete => Exit::Unfinished,
        _ => Exit::Done,
    })
}

impl Args {
    fn test(&self, skill: Skill, file: &Path, context: &Context) -> Result<TriggerTest> {
        let mut prompts = Prompts::read(file)?;
        prompts.k = self.trials.unwrap_or(prompts.k);
        let candidate = match &self.description {
            Some(text) => Some(skill.described(&text_or_file(text)?)?),
            None => self.candidate.as_deref().map(Skill::read).transpose()?,
        };
        let mut siblings = if self.no_siblings { Vec::new() } else { skill.siblings()? };
        // A candidate that is kept beside the skill must not compete with it.
        siblings
            .retain(|it| candidate.as_ref().is_none_or(|candidate| candidate.folder != it.folder));
        let setup = self.agent.choice().snapshot(&current_folder()?, &context.store)?.bundle;
        Ok(TriggerTest { skill, candidate, siblings, prompts, setup })
    }
}

impl Drafting {
    fn write(&self, provider: &str, skill: &Skill, file: &Path, context: &Context) -> Result<Exit> {
        if file.exists() && !self.force {
            return Err(Error::new(Reason::Conflict, format!("{} already exists", shown(file)))
                .help("name another file with `--triggers`, or replace it with `--force`"));
        }
        let count = self.n.map_or(DEFAULT_PROMPTS, NonZeroUsize::get);
        let author = match Author::new(
            named_model(provider, "--draft", &current_folder()?)?,
            &context.store,
        ) {
            Err(error) if !provider.is_empty() => return Err(error),
            author => author,
        };
        let (repo, mut prompts) = (RepoScope::new(self.repo.as_deref())?, Prompts::default());
        prompts.add_from_sessions(
            skill,
            &current_sessions(context)?,
            (&repo, self.since),
            count,
        )?;
        let mut notes = Vec::new();
        match author {
            Ok(author) => runtime()?.block_on(prompts.fill(skill, &author, count))?,
            Err(_) if prompts.is_full(count) => {}
            Err(error) => {
                notes.push(format!("no model filled the sides to {count}: {}", error.message))
            }
        }
        context.show(&draft_file(skill, prompts, file, notes)?)
    }
}
