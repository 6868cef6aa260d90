//! `trialgate exp session`.

use trialgate::report::{SessionSummaryView, SessionView};
use trialgate::research::Session;
use trialgate::{Error, Reason, Result};

use crate::analysis::current_folder;
use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start a session; each `exp run` in or below this folder then prints its delta
    New {
        /// What you are working on
        #[arg(long, value_name = "TOPIC")]
        name: String,
    },
    /// Add a note to the session
    Note {
        /// Up to 4,000 characters
        text: String,
    },
    /// List the session's notes, commands and runs, oldest first
    Summary,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (store, folder) = (&context.store, current_folder()?);
        let none = || {
            Error::new(Reason::NotFound, "there is no session here")
                .help("start one with `trialgate exp session new --name TOPIC`")
        };
        let current = || Session::find(&folder, store)?.ok_or_else(none);
        match self {
            Self::New { name } => context.show(&SessionView {
                session: Session::start(&name, &folder, store)?,
                noted: false,
            }),
            Self::Note { text } => {
                let session = current()?;
                session.note(&text, store)?;
                context.show(&SessionView { session, noted: true })
            }
            Self::Summary => {
                context.show(&SessionSummaryView { session: current()?.summary(store)? })
            }
        }
    }
}
