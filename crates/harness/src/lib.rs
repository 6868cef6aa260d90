//! Eval suites, repository tasks, and A/B tests of a coding agent's instructions.

pub mod ab;
pub mod audit;
pub mod crosscheck;
pub mod drafting;
mod shell;
pub mod suite;
pub mod task;
pub mod trial;
pub mod trigger;
pub mod validate;
pub mod views;

use trialgate_records::pattern;
