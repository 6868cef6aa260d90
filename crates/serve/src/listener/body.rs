//! Reads a request's body, within limits on its size, its time and the memory of all together.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};
use trialgate_records::{Error, Reason};

use super::{Gate, Refusal};

/// Bodies up to this size have memory of their own, which large ones cannot use up.
const SMALL_BYTES: usize = 1 << 20;
const SMALL_BODIES: usize = 64;
const LARGE_BODIES: usize = 4;
const TIMEOUTS_PER_BODY: u32 = 6;

/// The bytes that bodies may yet take.
#[derive(Clone)]
pub(super) struct Memory {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
    max_body_bytes: usize,
}

/// A body, and its claim on the memory.
#[derive(Default)]
pub(super) struct Held {
    pub bytes: Vec<u8>,
    pub claim: Option<OwnedSemaphorePermit>,
}

impl Memory {
    pub fn new(max_body_bytes: usize) -> Self {
        Self {
            small: Arc::new(Semaphore::new(SMALL_BODIES * SMALL_BYTES)),
            large: Arc::new(Semaphore::new(LARGE_BODIES * max_body_bytes)),
            max_body_bytes,
        }
    }

    fn check_size(&self, bytes: u64) -> Result<(), Refusal> {
        if bytes <= self.max_body_bytes as u64 {
            return Ok(());
        }
        let error = Error::input(format!("the body is over {} MiB", self.max_body_bytes >> 20));
        Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, error.help("send less in each request")))
    }

    fn add(&self, held: &mut Held, more: &[u8]) -> Result<(), Refusal> {
        let size = held.bytes.len() + more.len();
        self.check_size(size as u64)?;
        let pool = if size <= SMALL_BYTES { &self.small } else { &self.large };
        let kept = held.claim.take().filter(|claim| Arc::ptr_eq(claim.semaphore(), pool));
        let wanted = size - kept.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let mut claim = pool.clone().try_acquire_many_owned(wanted as u32).map_err(|_| {
            let error = Error::new(Reason::Io, "too many large requests are under way");
            Refusal(StatusCode::SERVICE_UNAVAILABLE, error.help("send it again in a moment"))
        })?;
        kept.into_iter().for_each(|kept| claim.merge(kept));
        held.claim = Some(claim);
        held.bytes.extend_from_slice(more);
        Ok(())
    }

    fn unzip(&self, zipped: &Held) -> Result<Held, Refusal> {
        let (mut reader, mut chunk) = (MultiGzDecoder::new(&zipped.bytes[..]), vec![0; 64 << 10]);
        let mut held = Held::default();
        loop {
            match reader.read(&mut chunk).map_err(|cause| broken("is not valid gzip", cause))? {
                0 => return Ok(held),
                count => self.add(&mut held, &chunk[..count])?,
            }
        }
    }
}

fn broken(what: &str, cause: impl std::fmt::Display) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, Error::input(format!("the body {what}: {cause}")))
}

/// The whole body, unzipped. `headers` are changed to describe it.
pub(super) async fn read(
    headers: &mut HeaderMap,
    body: &mut Body,
    Gate { options, memory, .. }: &Gate,
) -> Result<Held, Refusal> {
    let encoding = headers.remove(header::CONTENT_ENCODING);
    let is_zipped = match encoding.map(|it| it.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"" | b"identity") => false,
        Some(b"gzip" | b"x-gzip") => true,
        Some(_) => {
            let error = Error::input("the body's encoding is not known").help("use gzip, or none");
            return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
        }
    };
    memory.check_size(body.size_hint().lower())?;
    let (mut held, end) =
        (Held::default(), Instant::now() + options.read_timeout * TIMEOUTS_PER_BODY);
    let stalled = |_| {
        let error = Error::input("the body came too slowly").help("raise `--read-timeout`");
        Refusal(StatusCode::REQUEST_TIMEOUT, error)
    };
    let soon = || end.min(Instant::now() + options.read_timeout);
    while let Some(frame) = timeout_at(soon(), body.frame()).await.map_err(stalled)? {
        let frame = frame.map_err(|cause| broken("broke off", cause))?;
        frame.data_ref().map_or(Ok(()), |data| memory.add(&mut held, data))?;
    }
    if is_zipped {
        let memory = memory.clone();
        let unzipped = tokio::task::spawn_blocking(move || memory.unzip(&held)).await;
        held = unzipped.map_err(|cause| broken("was not unzipped", cause))??;
        headers.insert(header::CONTENT_LENGTH, held.bytes.len().into());
    }
    Ok(held)
}

/// Reads on for a while, as most clients look at an answer only once they have sent everything.
pub(super) async fn discard(mut body: Body, time: Duration) {
    _ = timeout(time, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
