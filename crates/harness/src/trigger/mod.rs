//! Measures whether an agent loads a skill when it should, and only then.
//!
//! A [`Skill`] and its [`Prompts`] make a [`TriggerTest`], which plans a run for the one runner and
//! reads [`Scores`] from it.

mod draft;
mod plan;
mod prompts;
mod scores;
mod skill;
mod view;

pub use draft::{DEFAULT_PROMPTS, Drafted, draft_file};
pub use plan::TriggerTest;
pub use prompts::{Prompt, Prompts, Side, TRIGGERS_FILE};
pub use scores::{PromptScore, Scores};
pub use skill::Skill;
pub use view::{Floors, TriggerView};
