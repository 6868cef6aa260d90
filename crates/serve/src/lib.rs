//! Receives OTLP spans, trials and scores over HTTP, and passes sessions on to sinks.

mod listener;

pub use listener::{ListenOptions, Listener};
