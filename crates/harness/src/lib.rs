//! Eval suites, repository tasks, and A/B tests of a coding agent's instructions.
