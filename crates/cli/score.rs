//! `trialgate score`.

use trialgate::Result;
use trialgate::capture::{NewScore, ScoreQuery, SessionStore};
use trialgate::datasets::{ScoreConfig, ScoreSource, ScoreType};
use trialgate::report::scores::{ConfigView, ScoreListView, ScoreView};
use trialgate::run::environment_redactor;

use crate::capture::current_sessions;
use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Give a case, trial or session a named value
    Add(AddArgs),
    /// List scores, newest first
    List(ListArgs),
    /// Set the type and limits of the scores of a name
    Config(ConfigArgs),
    /// List the configs
    Configs,
}

#[derive(clap::Args)]
pub struct Author {
    /// Who gives it [default: the user's login name]
    #[arg(long, value_name = "NAME", env = "TRIALGATE_AUTHOR")]
    author: Option<String>,
}

impl Author {
    pub fn name(&self) -> String {
        let login = || ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        self.author.clone().or_else(login).unwrap_or("unknown".into())
    }
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// `case:ID`, `trial:EXPERIMENT:CASE:NUMBER`, `event:ID` or a session's id
    target: String,
    /// What the score measures; for a label, the judge's criterion
    name: String,
    /// A number, true or false, a category or text
    #[arg(allow_negative_numbers = true)]
    value: String,
    /// numeric, boolean, categorical or text [default: the config's, else how the value looks]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<ScoreType>,
    /// Why it is given
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
    /// human, judge, code or api
    #[arg(long, default_value = "human")]
    source: ScoreSource,
    /// The config to follow [default: the newest of this name]
    #[arg(long, value_name = "ID")]
    config: Option<String>,
    /// The session that it belongs to
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The version of the judge that gives it
    #[arg(long, value_name = "VERSION")]
    judge_version: Option<String>,
    /// Its id, which decides what it replaces [default: from the target, name, source and author]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    author: Author,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only those about this
    #[arg(long)]
    target: Option<String>,
    /// Only those of this name
    #[arg(long)]
    name: Option<String>,
    /// Only those from human, judge, code or api
    #[arg(long)]
    source: Option<ScoreSource>,
    /// Only those of this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only those since a local date or time, or a while ago such as `2h` or `7d`
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// How many to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// The name of the scores
    name: String,
    /// numeric, boolean, categorical or text
    #[arg(long = "type", value_name = "TYPE")]
    kind: ScoreType,
    /// The least number allowed
    #[arg(long, allow_negative_numbers = true)]
    min: Option<f64>,
    /// The greatest number allowed
    #[arg(long, allow_negative_numbers = true)]
    max: Option<f64>,
    /// The categories allowed
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categories: Vec<String>,
    /// What the scores mean
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Its id, which decides what it replaces [default: the name]
    #[arg(long)]
    id: Option<String>,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Add(args) => add(args, context),
            Self::List(args) => list(args, context),
            Self::Config(args) => config(args, context),
            Self::Configs => context.show(&ConfigView::Configs(context.store.score_configs()?)),
        }
    }
}

fn add(args: AddArgs, context: &Context) -> Result<Exit> {
    let AddArgs { target, name, value, kind, comment, config, session, judge_version, id, .. } =
        args;
    let (source, author) = (Some(args.source), Some(args.author.name()));
    let new = NewScore {
        target,
        name,
        value,
        kind,
        comment,
        source,
        author,
        config,
        session,
        judge_version,
        id,
    };
    let (score, status) = new.add(&context.store, || current_sessions(context))?;
    context.show(&ScoreView { score, status })
}

fn list(args: ListArgs, context: &Context) -> Result<Exit> {
    let ListArgs { target, name, source, session, since, limit } = args;
    let query = ScoreQuery { target, name, source, session, since, limit: Some(limit) };
    context.show(&ScoreListView { scores: query.run(&context.store, &SessionStore::discover())? })
}

fn config(args: ConfigArgs, context: &Context) -> Result<Exit> {
    let ConfigArgs { name, kind, min, max, categories, description, id } = args;
    let config = ScoreConfig {
        id: id.as_deref().unwrap_or(&name).trim().into(),
        name: name.trim().into(),
        categories: categories.iter().map(|category| category.trim().into()).collect(),
        description: description.map(|text| environment_redactor().redact(&text).into()),
        kind,
        min,
        max,
    };
    context.store.save_score_config(&config)?;
    context.show(&ConfigView::Config(config))
}
