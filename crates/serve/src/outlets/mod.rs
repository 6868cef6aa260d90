//! Where things are passed on to: sinks get stored events, and the forward gets spans as they came.

mod cursor;
mod forward;
mod payload;
mod privacy;
mod relayed;
mod sinks;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, Method, Uri};
use trialgate_experiments::run::{Document, expand_variables};
use trialgate_providers::{Endpoint, Retrier};
use trialgate_records::{Error, Fault, FaultKind, Result, counted};

pub(crate) use forward::Forward;
pub use sinks::Sinks;

use crate::metrics::Count;
use crate::otlp::Encoding;

/// A request holds at most this many spans or events, and ends once it has this many bytes.
const BATCH_ITEMS: usize = 1_000;
/// With its last item, a request must stay under the 1 MiB that nginx takes by default.
const BATCH_BYTES: usize = 512 << 10;
const REQUEST_TIME: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF_SECONDS: u64 = 60;

pub(crate) type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// An endpoint, with what has come of calling it.
pub(crate) struct Outlet {
    pub name: String,
    pub sent: Count,
    pub dropped: Count,
    pub failures: Count,
    pub is_down: Count,
    pub waiting: Count,
    /// The failures in a row that kept their data.
    streak: Count,
    endpoint: Endpoint,
    /// That of its answers, if it speaks OTLP.
    otlp: Option<Encoding>,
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
    /// `own` is where this process listens, if it does.
    fn new(
        name: &str,
        address: &Address<'_>,
        own: Option<SocketAddr>,
        notify: &Notify,
    ) -> Result<Self> {
        let (sent, dropped, failures, is_down, waiting, streak) = Default::default();
        Ok(Self {
            name: name.into(),
            sent,
            dropped,
            failures,
            is_down,
            waiting,
            streak,
            endpoint: address.endpoint(own)?,
            otlp: address.is_otlp.then_some(address.encoding),
            retrier: Retrier::new(u32::MAX, None),
            notify: notify.clone(),
        })
    }

    /// Makes one attempt, and returns whether the batch was taken. One whose status `drops` accepts
    /// never will be: it is counted, and is no error.
    async fn post(
        &self,
        (body, count): (Vec<u8>, usize),
        time: Duration,
        drops: fn(u16) -> bool,
    ) -> Result<bool, Fault> {
        let exchange = async {
            let answer = self.endpoint.exchange(Method::POST, HeaderMap::new(), body).await?;
            let status = answer.status();
            if status.is_success() {
                // It has the batch, even if its answer breaks off.
                return Ok(Ok(self.endpoint.read(answer).await.unwrap_or_default()));
            }
            let (fault, _) = self.endpoint.refusal(answer).await;
            if drops(status.as_u16()) { Ok(Err(fault)) } else { Err(fault) }
        };
        let silent = |_| {
            let cause = format!("no answer in {} s", time.as_secs());
            Err(self.endpoint.fault(FaultKind::Network, cause))
        };
        let answer = tokio::time::timeout(time, exchange).await.unwrap_or_else(silent);
        let answer = answer.map_err(|fault| self.hold(fault))?;
        self.streak.set(0);
        match &answer {
            Ok(answer) => self.note_taken(count, answer),
            Err(fault) => {
                self.dropped.add(count);
                self.fail(fault, "refused a batch, which is dropped");
            }
        }
        Ok(answer.is_ok())
    }

    /// An OTLP server may answer 200 and yet keep only some spans, which must not be sent again.
    fn note_taken(&self, count: usize, answer: &[u8]) {
        let (rejected, cause) = self.otlp.and_then(|it| it.rejected_in(answer)).unwrap_or_default();
        let rejected = rejected.min(count);
        self.sent.add(count - rejected);
        self.dropped.add(rejected);
        if rejected > 0 {
            let fault = self.endpoint.fault(FaultKind::Rejected, cause);
            self.fail(&fault, &format!("rejected {} of {count}", counted(rejected, "span")));
        } else if self.is_down.set(0) > 0 {
            (self.notify)(&format!("Sink `{}` is taking data again.", self.name));
        }
    }

    /// Notes a fault after which the data is kept, and makes it one that is retried.
    fn hold(&self, fault: Fault) -> Fault {
        self.fail(&fault, "is behind, and will catch up");
        let asked = fault.retry_after.filter(|wait| !wait.is_zero());
        let retry_after = asked.or(Some(backoff(self.streak.get())));
        self.streak.add(1);
        Fault { kind: FaultKind::Unavailable, retry_after, ..fault }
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

/// An outage may last for days, so the waits are longer than those between a trial's attempts.
fn backoff(earlier_failures: u64) -> Duration {
    Duration::from_secs(LONGEST_BACKOFF_SECONDS.min(1 << earlier_failures.min(16)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_wait_doubles_from_a_second_to_a_minute() {
        let waits = [0, 1, 5, 6, u64::MAX].map(|failures| super::backoff(failures).as_secs());
        assert_eq!(waits, [1, 2, 32, 60, 60]);
    }
}
