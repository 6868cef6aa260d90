//! Reads the answer to a call that another program made.

use std::convert::Infallible;

use axum::body::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use sse_stream::SseByteStream;

use crate::api::{Api, Broken, Completions, Flow, Messages, Responses};
use crate::http::Complaint;
use crate::{Provider, Reply};

/// A reply that passed through a proxy.
#[derive(Clone, Debug)]
pub struct Overheard {
    /// The provider's id for it.
    pub id: Option<String>,
    /// The reply. It has a cost only if the server reported one.
    pub reply: Reply,
}

impl Overheard {
    /// Reads a body of `api` that came with `status`, in one piece or as server-sent events.
    ///
    /// # Errors
    ///
    /// Why it holds no whole reply. That may quote the server, and is not redacted.
    pub async fn read(api: Provider, status: u16, body: Bytes) -> Result<Self, String> {
        if !(200..300).contains(&status) {
            return Err(format!("HTTP {status}: {}", Complaint::read(&body).message));
        }
        match api {
            Provider::Anthropic => read::<Messages>(body).await,
            Provider::OpenAi => read::<Completions>(body).await,
            Provider::OpenAiResponses => read::<Responses>(body).await,
        }
    }
}

async fn read<A: Api>(body: Bytes) -> Result<Overheard, String> {
    if body.trim_ascii_start().starts_with(b"{") {
        let reply = A::whole(&body).map_err(|broken| explain(broken, &body))?;
        return Ok(Overheard { id: id_in(&body), reply });
    }
    let (mut partial, mut id) = (A::default(), None);
    let mut events = std::pin::pin!(SseByteStream::new(stream::iter([Ok::<_, Infallible>(body)])));
    while let Some(Ok(event)) = events.next().await {
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
        id = id.or_else(|| id_in(data.as_bytes()));
        if partial.event(&data).map_err(|broken| explain(broken, data.as_bytes()))? == Flow::Done {
            break;
        }
    }
    Ok(Overheard { id, reply: partial.finish().ok_or("the answer ended before the reply did")? })
}

fn id_in(json: &[u8]) -> Option<String> {
    let json: Value = serde_json::from_slice(json).ok()?;
    let holders = [&json, &json["message"], &json["response"]];
    holders.iter().find_map(|it| it["id"].as_str().filter(|id| !id.is_empty())).map(Into::into)
}

fn explain(broken: Broken, body: &[u8]) -> String {
    match broken {
        Broken::Error => format!("the server reported an error: {}", Complaint::read(body).message),
        Broken::Shape => "the answer is not a reply of this API".into(),
    }
}
