//! Bodies that are held whole, within a budget that all workers share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;

use crate::body::{BodyError, Upload};
use crate::flight::{Cut, Flight};
use crate::pipeline::Call;
use crate::refusal::Refusal;
use crate::shared::Shared;

/// What a call holds in any case, in its sockets' buffers, and so is not counted.
const SMALL: usize = 16 << 10;

/// Bytes that count against the budget, and against their API's part of it, until this is dropped.
struct Claim {
    bytes: usize,
    shared: Arc<Shared>,
    /// What the call's API holds in all.
    of_api: Arc<AtomicUsize>,
}

impl Claim {
    fn new(flight: &Flight) -> Self {
        let of_api = flight.api().map(|api| api.buffered.clone()).unwrap_or_default();
        Self { bytes: 0, shared: flight.peer.worker.shared.clone(), of_api }
    }

    /// An API never holds more than it leaves free, so stalled callers of one cannot take the room of the others.
    fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        let more = bytes.saturating_sub(self.bytes);
        let all = self.shared.buffered.fetch_add(more, Relaxed) + more;
        let own = self.of_api.fetch_add(more, Relaxed) + more;
        self.bytes += more;
        // An API's only body may take whatever is free, or a small budget would have no room for it.
        let kept_free = if own == self.bytes { 0 } else { own };
        if all + kept_free > self.shared.config.max_buffered_total {
            self.release(more);
            return Err(Refusal::Overloaded);
        }
        Ok(())
    }

    fn release(&mut self, bytes: usize) {
        self.shared.buffered.fetch_sub(bytes, Relaxed);
        self.of_api.fetch_sub(bytes, Relaxed);
        self.bytes -= bytes;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release(self.bytes);
    }
}

pub(crate) struct Buffer {
    bytes: Vec<u8>,
    limit: usize,
    claim: Claim,
}

impl Buffer {
    pub(crate) fn new(flight: &Flight, limit: usize) -> Self {
        Self { bytes: Vec::new(), limit, claim: Claim::new(flight) }
    }

    pub(crate) fn add(&mut self, more: &[u8]) -> Result<(), Refusal> {
        if self.bytes.len() + more.len() > self.limit {
            return Err(Refusal::TooLarge(self.limit));
        }
        let length = self.bytes.len() + more.len();
        if length > SMALL {
            self.claim.grow_to(length)?;
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// It counts against the budget until the last copy is dropped.
pub(crate) async fn read_whole<B>(
    call: &Call<'_>,
    body: &mut B,
    broken: impl Fn(BodyError) -> Refusal,
) -> Result<Bytes, Refusal>
where
    B: Body<Data = Bytes, Error = BodyError> + Unpin,
{
    let (shared, expected) = (&call.worker().shared, body.size_hint().lower());
    let (limit, mut buffer) = (shared.config.max_buffered_body, None);
    if expected > limit as u64 {
        return Err(Refusal::TooLarge(limit));
    }
    while let Some(frame) = body.frame().await {
        let Ok(data) =
            frame.map_err(|error| call.flight.cut().map_or_else(|| broken(error), Refusal::from))?.into_data()
        else {
            continue;
        };
        if buffer.is_none() && body.is_end_stream() && data.len() <= SMALL.min(limit) {
            return Ok(data);
        }
        // Room that is never written to takes no memory, so a false length gains nothing.
        buffer
            .get_or_insert_with(|| Buffer {
                bytes: Vec::with_capacity((expected as usize).min(256 << 10)),
                ..Buffer::new(call.flight, limit)
            })
            .add(&data)?;
    }
    Ok(buffer.map(Bytes::from_owner).unwrap_or_default())
}

pub(crate) async fn read_upload(call: &Call<'_>, upload: &mut Upload) -> Result<Bytes, Refusal> {
    call.flight.meter_unread_upload();
    if let Upload::Whole(bytes) = upload
        && bytes.len() <= SMALL
    {
        let limit = call.worker().shared.config.max_buffered_body;
        return Some(std::mem::take(bytes)).filter(|bytes| bytes.len() <= limit).ok_or(Refusal::TooLarge(limit));
    }
    let _wait = call.flight.record.wait(crate::flight::Side::Upload);
    let bytes = read_whole(call, upload, |_| Cut::CallerFailed.into()).await;
    call.flight.rest(crate::flight::Side::Upload);
    bytes
}

/// A share of the budget for what policies have decoded and made.
pub(crate) struct Reservation<'r> {
    flight: &'r Flight,
    /// Most calls never need one.
    claim: Option<Claim>,
}

struct Counted {
    bytes: Bytes,
    _claim: Claim,
}

impl<'r> Reservation<'r> {
    pub(crate) fn new(flight: &'r Flight) -> Self {
        Self { flight, claim: None }
    }

    /// It only grows.
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.claim.as_ref().map_or(SMALL, |claim| claim.bytes) {
            self.claim.get_or_insert_with(|| Claim::new(self.flight)).grow_to(bytes)?;
        }
        Ok(())
    }

    /// For a reply, which a slow caller may leave waiting long after the policies are done.
    pub(crate) fn pass_to(&mut self, bytes: Bytes) -> Bytes {
        let Some(own) = &mut self.claim else { return bytes };
        let mut passed = Claim::new(self.flight);
        passed.bytes = bytes.len().min(own.bytes);
        own.bytes -= passed.bytes;
        Bytes::from_owner(Counted { bytes, _claim: passed })
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
