//! Bodies that are held whole, within a budget that all workers share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use crate::refusal::Refusal;
use crate::shared::Shared;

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
        let reserve = |all: usize| Some(all + more.len()).filter(|all| *all <= self.shared.config.max_buffered_total);
        self.shared.buffered.fetch_update(Relaxed, Relaxed, reserve).map_err(|_| Refusal::Overloaded)?;
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    /// It counts against the budget until the last copy is dropped.
    pub(crate) fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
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
