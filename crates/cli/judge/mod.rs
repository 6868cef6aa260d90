//! `trialgate judge`.

mod calibrate;
mod grade;
mod label;
mod weighed;

use trialgate::Result;
use trialgate::datasets::{Query, Source};
use trialgate::judging::{Judged, Rater};

pub use self::grade::text_or_file;
pub use self::weighed::Weighed;
use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Grade one output: exit 0 for a pass, 1 for a fail, 3 if it could not be graded
    Grade(grade::Args),
    /// Label a random sample of a run's outputs, blind to the arm and to the judge
    Label(label::Args),
    /// Measure a judge against human labels, or audit a code grader's passes
    Calibrate(calibrate::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Grade(args) => grade::run(args, context),
            Self::Label(args) => label::run(args, context),
            Self::Calibrate(args) => calibrate::run(args, context),
        }
    }
}

// The results and the grader that labels are about.
#[derive(clap::Args)]
struct Subject {
    /// An experiment's or a run's id or name, `latest`, FILE or FILE#RUN
    #[arg(default_value = "latest")]
    results: String,
    /// The grader, or a file's column of verdicts [default: the only judge]
    #[arg(short, long, value_name = "ID")]
    grader: Option<String>,
    /// The name of the labels [default: the judge's `criterion`, else its name]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    criterion: Option<String>,
    /// The column that identifies a case, if it has an unusual name
    #[arg(long, value_name = "COLUMN")]
    case_column: Option<String>,
}

impl Subject {
    fn query(&self) -> Query {
        Query {
            metric: self.grader.clone(),
            case_column: self.case_column.clone(),
            ..Query::default()
        }
    }

    fn read<'a>(&self, query: &'a Query, context: &'a Context) -> Result<(Vec<Judged<'a>>, Rater)> {
        let arms =
            Judged::read(&Source::find(&self.results, &context.store)?, &context.store, query)?;
        let mut rater = Rater::choose(&arms[0].results, self.grader.as_deref())?;
        rater.criterion = self.criterion.clone().unwrap_or(rater.criterion);
        Ok((arms, rater))
    }
}
