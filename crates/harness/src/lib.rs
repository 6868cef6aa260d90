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

/// A `&'static` regex that compiles on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
