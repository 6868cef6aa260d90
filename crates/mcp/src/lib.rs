//! An MCP client for trials, and the tap that records a server's calls.
//!
//! ```text
//! model driver ─► Client ─────────────┐
//!                                     ├─► Tap ─► stdio or HTTP ─► Server
//! agent ─► `relay` process ─► Proxy ──┘    └─► TapLog
//! ```
//!
//! Messages cross the tap as plain JSON, because rmcp's types drop the fields that they do not
//! know, and an agent must read what the server wrote.

mod client;
mod link;
mod log;
mod proxy;
mod record;
mod rpc;
mod server;
mod tap;
mod wire;

pub use client::{
    Client, Elicitation, ElicitationAction, Host, MAX_SAMPLING_TOKENS, Outcome, Sampled, Sampler,
    Sampling, SamplingMessage, Tool,
};
pub use log::TapLog;
pub use proxy::{Proxy, RELAY_COMMAND, relay};
pub use record::{Class, CliCall, Ending, Exchange, InvalidKind, McpCall, TapRecord};
pub use server::{Grant, HttpServer, OAuth, Server};
pub use tap::{Rewrite, Tap};
