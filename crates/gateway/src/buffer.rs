//! Bodies that are held whole, within a budget that all workers share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::Body;

use crate::body::{BodyError, Upload};
use crate::flight::Cut;
use crate::pipeline::Call;
use crate::refusal::Refusal;
use crate::shared::Shared;

/// What a call holds in any case, in its sockets' buffers, and so is not counted.
const SMALL: usize = 16 << 10;

fn reserve(shared: &Shared, more: usize) -> Result<(), Refusal> {
    let add = |all: usize| Some(all + more).filter(|all| *all <= shared.config.max_buffered_total);
    shared.buffered.fetch_update(Relaxed, Relaxed, add).map(drop).map_err(|_| Refusal::Overloaded)
}

pub(crate) struct Buffer {
    bytes: Vec<u8>,
    limit: usize,
    shared: Arc<Shared>,
}

impl Buffer {
    pub(crate) fn new(shared: &Arc<Shared>, limit: usize) -> Self {
        Self { bytes: Vec::new(), limit, shared: shared.clone() }
    }

    pub(crate) fn add(&mut self, more: &[u8]) -> Result<(), Refusal> {
        if self.bytes.len() + more.len() > self.limit {
            return Err(Refusal::TooLarge(self.limit));
        }
        reserve(&self.shared, more.len())?;
        self.bytes.extend_from_slice(more);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.shared.buffered.fetch_sub(self.bytes.len(), Relaxed);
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
                limit,
                shared: shared.clone(),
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
    shared: &'r Arc<Shared>,
    bytes: usize,
}

struct Counted(Bytes, usize, Arc<Shared>);

impl<'r> Reservation<'r> {
    pub(crate) fn new(shared: &'r Arc<Shared>) -> Self {
        Self { shared, bytes: 0 }
    }

    /// It only grows.
    pub(crate) fn resize(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.bytes.max(SMALL) {
            reserve(self.shared, bytes - self.bytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }

    /// For a reply, which a slow caller may leave waiting long after the policies are done.
    pub(crate) fn pass_to(&mut self, bytes: Bytes) -> Bytes {
        let share = bytes.len().min(self.bytes);
        self.bytes -= share;
        if share == 0 { bytes } else { Bytes::from_owner(Counted(bytes, share, self.shared.clone())) }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.shared.buffered.fetch_sub(self.bytes, Relaxed);
        }
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.2.buffered.fetch_sub(self.1, Relaxed);
    }
}
