//! Where things are passed on to: sinks get stored events, and the forward gets spans as they came.

mod cursor;
mod forward;
mod payload;
mod privacy;
mod sinks;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use trialgate_experiments::run::{Document, expand_variables};
use trialgate_providers::{Endpoint, Retrier};
use trialgate_records::{Error, Fault, FaultKind, Result};

pub(crate) use forward::Forward;
pub use sinks::Sinks;

use crate::metrics::Count;
use crate::otlp::Encoding;

/// A request holds at most this many spans or events, and ends once it has this many bytes.
const BATCH_ITEMS: usize = 1_000;
const BATCH_BYTES: usize = 1 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(30);

pub(crate) type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// An endpoint, with what has come of calling it.
pub(crate) struct Outlet {
    pub name: String,
    pub sent: Count,
    pub dropped: Count,
    pub failures: Count,
    pub is_down: Count,
    pub waiting: Count,
    endpoint: Endpoint,
    retrier: Retrier,
    notify: Notify,
}

/// An endpoint as the settings give it.
struct Address<'a> {
    section: &'a Document,
    url: &'a str,
    headers: &'a BTreeMap<String, String>,
    encoding: Encoding,
    is_otlp: bool,
}

impl Address<'_> {
    fn endpoint(&self, own: Option<SocketAddr>) -> Result<Endpoint> {
        let blame = |error| self.section.blame(&["endpoint"], error);
        let mut url = expand_variables(self.url.trim()).map_err(blame)?;
        let parsed = url.parse::<Uri>().unwrap_or_default();
        let is_own = |own: SocketAddr| {
            let host = parsed.host().unwrap_or_default().trim_matches(['[', ']']);
            let is_here = |ip: std::net::IpAddr| {
                ip == own.ip() || own.ip().is_unspecified() && ip.is_loopback()
            };
            parsed.port_u16() == Some(own.port())
                && (host == "localhost" || host.parse().is_ok_and(is_here))
        };
        if own.is_some_and(is_own) {
            let error =
                Error::spec("the endpoint is this server, so spans would go round for ever");
            return Err(blame(error.help("give the collector's address, or another `--port`")));
        }
        if self.is_otlp && parsed.path() == "/" && parsed.query().is_none() {
            url = format!("{}/v1/traces", url.trim_end_matches('/'));
        }
        let header = |(name, value): (&String, &String)| {
            let value =
                expand_variables(value).map_err(|it| self.section.blame(&["headers", name], it));
            value.map(|value| (name.clone(), value))
        };
        let media = Ok(("content-type".into(), self.encoding.media_type().into()));
        let headers: Vec<_> =
            self.headers.iter().map(header).chain([media]).collect::<Result<_>>()?;
        Endpoint::new(&url, headers).map_err(blame)
    }
}

impl Outlet {
    fn new(name: &str, endpoint: Endpoint, notify: &Notify) -> Self {
        let (sent, dropped, failures, is_down, waiting) = Default::default();
        let (retrier, notify) = (Retrier::new(u32::MAX, None), notify.clone());
        Self {
            name: name.into(),
            sent,
            dropped,
            failures,
            is_down,
            waiting,
            endpoint,
            retrier,
            notify,
        }
    }

    /// Makes one attempt. A batch that `drops` says will never be taken is counted, and is no error.
    async fn post(
        &self,
        (body, count): (Vec<u8>, usize),
        time: Duration,
        drops: fn(FaultKind) -> bool,
    ) -> Result<(), Fault> {
        let silent =
            |_| Err(Fault::new(FaultKind::Network, format!("no answer in {} s", time.as_secs())));
        match tokio::time::timeout(time, self.endpoint.post(body)).await.unwrap_or_else(silent) {
            Ok(_) => {
                self.sent.add(count);
                if self.is_down.set(0) > 0 {
                    (self.notify)(&format!("Sink `{}` is taking data again.", self.name));
                }
                Ok(())
            }
            Err(fault) if drops(fault.kind) => {
                self.dropped.add(count);
                self.fail(&fault, "refused a batch, which is dropped");
                Ok(())
            }
            Err(fault) => Err(self.hold(fault)),
        }
    }

    /// Notes a fault after which the data is kept, and makes it one that is retried.
    fn hold(&self, fault: Fault) -> Fault {
        self.fail(&fault, "is behind, and will catch up");
        Fault { kind: FaultKind::Unavailable, ..fault }
    }

    fn hold_for(&self, error: Error) -> Fault {
        self.hold(Fault::new(FaultKind::Setup, error.message))
    }

    fn fail(&self, fault: &Fault, what: &str) {
        self.failures.add(1);
        if self.is_down.set(1) == 0 {
            (self.notify)(&format!("Sink `{}` {what}: {fault}", self.name));
        }
    }
}
