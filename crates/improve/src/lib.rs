//! Says what goes wrong most in captured sessions, and whether a change of instructions helped.
