//! `trialgate exp rank`, `pick` and `power`.

mod pick;
mod power;
mod rank;

use std::collections::HashSet;

use trialgate::datasets::{Query, Results, Source, Store};
use trialgate::{Error, Result};

use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Rank runs, and mark those that could be the best
    Rank(rank::Args),
    /// List the cases that best tell runs apart
    Pick(pick::Args),
    /// Say how many cases a comparison needs, and what it will cost
    Power(power::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Rank(args) => rank::run(args, context),
            Self::Pick(args) => pick::run(args, context),
            Self::Power(args) => power::run(args, context),
        }
    }
}

/// Every run of each of `references`. None may be named twice, as it would count twice.
pub fn read_all(references: &[String], store: &Store, query: &Query) -> Result<Vec<Results>> {
    let mut runs = Vec::new();
    for reference in references {
        runs.extend(Source::find(reference, store)?.read(store, query)?);
    }
    let mut seen = HashSet::new();
    if let Some(again) = runs.iter().find(|run| !seen.insert(&run.experiment.id)) {
        let cause = format!("`{}` is given twice", again.experiment.id);
        return Err(Error::usage(cause).help("name each run once"));
    }
    Ok(runs)
}
