//! The id that follows a request to the backend, back to the caller and into the log.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) static HEADER: HeaderName = HeaderName::from_static("x-request-id");

/// Ids need to differ, not to be secret: each worker counts on from a random start.
pub(crate) struct RequestIds {
    next: Cell<u128>,
    hasher: RandomState,
}

impl RequestIds {
    pub(crate) fn new() -> Self {
        let hasher = RandomState::new();
        let start = u128::from(hasher.hash_one(0)) << 64 | u128::from(hasher.hash_one(1));
        Self { next: Cell::new(start), hasher }
    }

    fn take_next(&self) -> u128 {
        self.next.replace(self.next.get().wrapping_add(1))
    }

    /// Returns a number for a trace or a span, whose ids must be evenly spread and not zero.
    pub(crate) fn random(&self) -> u64 {
        self.hasher.hash_one(self.take_next()).max(1)
    }

    /// Returns the caller's own id if it is plain and short, and otherwise a new one.
    pub(crate) fn assign(&self, headers: &HeaderMap) -> HeaderValue {
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:=+/@".contains(byte);
        if let Some(own) =
            headers.get(&HEADER).filter(|id| (1..=128).contains(&id.len()) && id.as_bytes().iter().all(is_plain))
        {
            return own.clone();
        }
        let id = self.take_next();
        let digits: [u8; 32] =
            std::array::from_fn(|place| b"0123456789abcdef"[(id >> (124 - 4 * place)) as usize & 15]);
        HeaderValue::from_bytes(&digits).unwrap_or_else(|_| HeaderValue::from(0))
    }
}
