//! Calls to model APIs and HTTP endpoints, with usage, prices and retries.
//!
//! A [`Client`] or an [`Endpoint`] makes one attempt and says what kind of fault ended it. The
//! [`Retrier`] decides whether to try again.
//!
//! ```no_run
//! use trialgate_providers::{ChatRequest, Client, Prices, Provider, ProviderSpec, Retrier};
//!
//! # async fn ask() -> Result<(), Box<dyn std::error::Error>> {
//! let spec = ProviderSpec {
//!     base_url: Some("http://127.0.0.1:8080/v1".into()),
//!     ..ProviderSpec::new(Provider::OpenAi, "small")
//! };
//! let client = Client::new(&spec, &Prices::default())?;
//! let request = ChatRequest::new(None, "Name a colour.".into());
//! let reply = Retrier::new(3, None).run(|| client.chat(&request)).await.result?;
//! println!("{}", reply.text);
//! # Ok(())
//! # }
//! ```

mod api;
mod chat;
mod client;
mod http;
mod overheard;
mod prices;
mod relay;
mod replay;
mod retry;
mod spec;

pub use chat::{ChatRequest, Message, Reply, Stop, Tool, ToolCall, object_schema};
pub use client::Client;
pub use http::{Endpoint, MAX_RESPONSE_BYTES, MAX_STREAM_BYTES, is_event_stream};
pub use overheard::Overheard;
pub use prices::Prices;
pub use relay::{Relayed, Upstream, credentials, refusal};
pub use replay::{Line, Played, Proxy, Recording, ReplayRules, Tape, canonicalise};
pub use retry::{Attempted, MAX_RETRY_AFTER, Retrier};
pub use spec::{Provider, ProviderSpec};
