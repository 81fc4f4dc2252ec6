//! The way of a reply into the cache. It is copied as it streams past, so the caller never waits for the cache.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use drawgate_model::snapshot::Digest;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use tokio::sync::watch;

use super::{STATUS, Slot, Stored, key, rules};
use crate::buffer::Buffer;
use crate::pipeline::Call;
use crate::request_id;
use crate::shared::Shared;

const PASS: Duration = Duration::from_secs(2);

/// A request that the backend must answer.
pub(crate) struct Miss {
    pub(super) stripe: usize,
    /// Nothing if its reply is not for the cache.
    pub(super) fill: Option<Fill>,
}

pub(super) struct Fill {
    pub primary: Digest,

    pub request: HeaderMap,
    pub ttl: Duration,
    pub writes: u64,
    pub _lead: Option<Lead>,
}

/// Others wait for this one's reply, and go on when it is dropped.
pub(super) struct Lead {
    pub shared: Arc<Shared>,
    pub key: Digest,
    pub _done: watch::Sender<()>,
}

impl Drop for Lead {
    fn drop(&mut self) {
        let cache = &self.shared.cache;
        // If nothing came of it, those who waited all ask at once rather than queue up behind one another.
        let is_fresh = |slot: Slot| match slot {
            Slot::Reply(stored) => stored.suits(Duration::MAX),
            Slot::Varies(_) => true,
            Slot::Pass(_) => false,
        };
        if !cache.slots.peek(&self.key).is_some_and(is_fresh) {
            cache.slots.insert(self.key, Slot::Pass(Instant::now() + PASS));
        }
        cache.fetching.lock().remove(&self.key);
    }
}

pub(crate) struct Recording {
    shared: Arc<Shared>,
    fill: Fill,
    varies_by: Vec<HeaderName>,
    stored: Stored,
    body: Buffer,
}

impl Miss {
    /// Takes note of the backend's answer, and starts a recording if it may be stored.
    pub(crate) fn answered(
        self,
        call: &Call<'_>,
        status: StatusCode,
        headers: &mut HeaderMap,
    ) -> Option<Box<Recording>> {
        let shared = &call.worker().shared;
        if !call.method.is_safe() && status.as_u16() < 400 {
            shared.cache.stripes[self.stripe].fetch_add(1, Ordering::AcqRel);
        }
        let fill = self.fill?;
        let recording = Recording::start(call, fill, status, headers);
        headers.append(&STATUS, HeaderValue::from_static("drawgate; fwd=miss"));
        recording
    }
}

impl Recording {
    fn start(call: &Call<'_>, fill: Fill, status: StatusCode, reply: &HeaderMap) -> Option<Box<Self>> {
        let shared = &call.worker().shared;
        let (fresh_for, varies_by) = (rules::freshness(status, reply, fill.ttl)?, rules::varies_by(reply)?);
        // Copied, because a value as it was parsed keeps the connection's whole read buffer alive.
        let own = reply.iter().filter(|(name, _)| **name != request_id::HEADER);
        let headers = own
            .map(|(name, value)| Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?)))
            .collect::<Option<_>>()?;
        let stored = Stored {
            status,
            headers,
            body: Bytes::new(),
            age_on_arrival: rules::age(reply),
            arrived: Instant::now(),
            fresh_for,
            writes: fill.writes,
        };
        Some(Box::new(Self {
            shared: shared.clone(),
            fill,
            varies_by,
            stored,
            body: Buffer::new(call.flight, shared.config.max_cached_reply),
        }))
    }

    /// Whether there was room.
    pub(crate) fn add(&mut self, data: &[u8]) -> bool {
        self.body.add(data).is_ok()
    }

    pub(crate) fn store(self: Box<Self>) {
        let Self { shared, fill, varies_by, stored, body } = *self;
        let reply = Slot::Reply(Arc::new(Stored { body: Bytes::copy_from_slice(body.as_ref()), ..stored }));
        if varies_by.is_empty() {
            shared.cache.slots.insert(fill.primary, reply);
        } else {
            shared.cache.slots.insert(key::variant(&fill.primary, &varies_by, &fill.request), reply);
            shared.cache.slots.insert(fill.primary, Slot::Varies(varies_by.into()));
        }
    }
}
