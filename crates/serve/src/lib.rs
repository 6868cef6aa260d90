//! Receives OTLP spans, trials and scores over HTTP, and passes sessions on to sinks.
