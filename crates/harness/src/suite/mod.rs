//! Eval suites: folders under `evals/` that hold cases, repository tasks or a skill's prompts.
//!
//! [`Init`] writes one. A [`Suite`] is [`Prepared`] as a plan for the one runner, and
//! [`run_suites`] runs it.

mod add;
mod author;
mod file;
mod init;
mod outcome;
pub(crate) mod paths;
mod prepare;
mod run;
mod view;

pub use add::add_case;
pub(crate) use author::objects;
pub use author::{Author, named_model};
pub(crate) use file::as_toml;
pub use file::{DEFAULT_TRIALS, Purpose, Suite, SuiteType};
pub use init::{
    FromCases, FromSessions, FromSkill, Init, InitView, Overwrite, Selected, Source, Subject,
};
pub(crate) use outcome::reason;
pub use outcome::{Count, FailedRun, Failure, Member, Standing, SuiteResult};
pub use paths::{project_root, shown};
pub use prepare::{AgentChoice, Prepared, RunOptions};
pub use run::run_suites;
pub use view::SuitesView;
pub(crate) use view::one_line;
