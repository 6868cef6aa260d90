//! Records single model calls through a proxy, compares them and replays them.
//!
//! A [`Proxy`] stores each call in the session store. A [`Call`] is read back from there, a
//! [`Diff`] says why one missed the prompt cache, and a [`Fork`] sends one again.

mod call;
mod diff;
mod fork;
mod proxy;
mod request;
pub mod views;

pub use call::{Call, Calls};
pub use diff::{
    CacheUse, Cause, Diff, MessageChange, Pair, SettingChange, SystemChange, ToolChanges,
};
pub use fork::{
    Action, Attempt, Changes, Continuation, Continued, Destination, Fork, Likeness, Rewound,
    RunOptions, Swap, SwapKind, Swapped, Verified,
};
pub use proxy::{MAX_REQUEST_BYTES, Proxy, Recorded, Recorder};
pub use request::Request;
use trialgate_providers::Provider;

/// The base URL that an API's SDK would take for a server. One with no path gets OpenAI's `/v1`.
pub fn base_url(server: &str, api: Provider) -> String {
    let server = server.trim().trim_end_matches('/');
    let is_bare = server.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?']));
    if is_bare && api != Provider::Anthropic { format!("{server}/v1") } else { server.into() }
}
