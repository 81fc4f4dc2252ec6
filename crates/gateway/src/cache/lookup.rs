//! Looks a request up, and fills the cache after a miss. A response is copied as it streams past, so the caller never waits
//! for the cache.

use std::collections::hash_map;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytes::Bytes;
use drawgate_http::{Body, Filter};
use drawgate_model::snapshot::Digest;
use http::header::{IF_MATCH, IF_UNMODIFIED_SINCE, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response};
use tokio::sync::watch;

use super::key::{self, CacheRequest};
use super::rules;
use super::store::{CACHE_STATUS, Cache, Entry, StoredResponse};
use crate::buffer::{Buffer, BufferBudget};
use crate::request_id;

/// A call waits this long for another's response before it asks the backend itself.
const MAX_WAIT: Duration = Duration::from_secs(10);
const UNCACHEABLE_FOR: Duration = Duration::from_secs(2);

pub(crate) enum Lookup {
    Hit(Box<Response<Body>>),
    Miss(Box<Miss>),
}

/// A request that the backend must answer.
pub(crate) struct Miss {
    cache: Arc<Cache>,
    write_counter: usize,
    is_write: bool,
    /// This is `None` if the response is not for the cache.
    fill: Option<Fill>,
}

struct Fill {
    primary_key: Digest,
    request_headers: HeaderMap,
    ttl: Duration,
    writes: u64,
    _fetch: Option<SharedFetch>,
}

/// Other calls wait for this one's response, and go on when this is dropped.
struct SharedFetch {
    cache: Arc<Cache>,
    key: Digest,
    _done: watch::Sender<()>,
}

impl Drop for SharedFetch {
    fn drop(&mut self) {
        let is_stored = match self.cache.entries.peek(&self.key) {
            Some(Entry::Response(stored)) => stored.is_usable(Duration::MAX),
            Some(Entry::Varies(_)) => true,
            Some(Entry::Uncacheable(_)) | None => false,
        };
        // Those who waited then all ask the backend at once, and do not queue up behind one another.
        if !is_stored {
            self.cache.entries.insert(self.key, Entry::Uncacheable(Instant::now() + UNCACHEABLE_FOR));
        }
        self.cache.fetches.lock().remove(&self.key);
    }
}

/// What `time_wait` returns is held while the call waits for another's response.
pub(crate) async fn look_up<T>(cache: &Arc<Cache>, request: &CacheRequest<'_>, time_wait: impl Fn() -> T) -> Lookup {
    let CacheRequest { settings, method, headers, .. } = *request;
    let write_counter = cache.write_counter_of((settings.deployment, request.backend_path));
    let miss =
        |fill| Lookup::Miss(Box::new(Miss { cache: cache.clone(), write_counter, is_write: !method.is_safe(), fill }));
    let is_cacheable = request.is_head_only
        && matches!(*method, Method::GET | Method::HEAD)
        && ![RANGE, IF_MATCH, IF_UNMODIFIED_SINCE].iter().any(|name| headers.contains_key(name))
        && !rules::forbids_storing(headers);
    if !is_cacheable {
        return miss(None);
    }
    let primary_key = key::primary(request);
    let max_age = rules::max_age(headers);
    let deadline = Instant::now() + MAX_WAIT;
    loop {
        let writes = cache.write_counters[write_counter].load(Ordering::Acquire);
        let fill = |fetch| {
            Some(Fill { primary_key, request_headers: headers.clone(), ttl: settings.ttl, writes, _fetch: fetch })
        };
        let (key, entry) = cache.find(primary_key, headers);
        match entry {
            Some(Entry::Response(stored)) if stored.writes == writes && stored.is_usable(max_age) => {
                return Lookup::Hit(Box::new(stored.response(method, headers)));
            }
            _ if method == Method::HEAD || !request.may_fill => return miss(None),
            Some(Entry::Uncacheable(until)) if Instant::now() < until => return miss(fill(None)),
            _ if max_age.is_zero() || Instant::now() >= deadline => return miss(fill(None)),
            _ => {}
        }
        let mut other_fetch = match cache.fetches.lock().entry(key) {
            hash_map::Entry::Occupied(other) => other.get().clone(),
            hash_map::Entry::Vacant(vacant) => {
                let (done, receiver) = watch::channel(());
                vacant.insert(receiver);
                return miss(fill(Some(SharedFetch { cache: cache.clone(), key, _done: done })));
            }
        };
        let _waiting = time_wait();
        tokio::time::timeout_at(deadline.into(), other_fetch.changed()).await.ok();
    }
}

impl Miss {
    /// Takes note of the backend's response, and has it recorded if it may be stored.
    pub(crate) fn record(self, mut response: Response<Body>, budget: BufferBudget<'_>) -> Response<Body> {
        if self.is_write && response.status().as_u16() < 400 {
            self.cache.write_counters[self.write_counter].fetch_add(1, Ordering::AcqRel);
        }
        let Some(fill) = self.fill else { return response };
        let recording = Recording::start(self.cache, fill, &response, budget);
        response.headers_mut().append(&CACHE_STATUS, HeaderValue::from_static("drawgate; fwd=miss"));
        match recording {
            Some(recording) => response.map(|body| body.filtered(Recorder(Some(recording)))),
            None => response,
        }
    }
}

struct Recording {
    cache: Arc<Cache>,
    fill: Fill,
    varies_by: Vec<HeaderName>,
    stored: StoredResponse,
    body: Buffer,
}

impl Recording {
    fn start(cache: Arc<Cache>, fill: Fill, response: &Response<Body>, budget: BufferBudget<'_>) -> Option<Self> {
        let fresh_for = rules::freshness(response.status(), response.headers(), fill.ttl)?;
        let varies_by = rules::varies_by(response.headers())?;
        // The values are copied, because as they were parsed they keep the connection's whole read buffer alive.
        let mut headers = HeaderMap::new();
        for (name, value) in response.headers().iter().filter(|(name, _)| **name != request_id::HEADER) {
            headers.append(name, HeaderValue::from_bytes(value.as_bytes()).ok()?);
        }
        let stored = StoredResponse {
            status: response.status(),
            headers,
            body: Bytes::new(),
            age_on_arrival: rules::age(response.headers()),
            arrived: Instant::now(),
            fresh_for,
            writes: fill.writes,
        };
        Some(Self { body: Buffer::new(budget, cache.max_body, 0), cache, fill, varies_by, stored })
    }

    fn store(self) {
        let Self { cache, fill, varies_by, stored, body } = self;
        let entry = Entry::Response(Arc::new(StoredResponse { body: Bytes::copy_from_slice(body.as_ref()), ..stored }));
        if varies_by.is_empty() {
            cache.entries.insert(fill.primary_key, entry);
        } else {
            cache.entries.insert(key::variant(&fill.primary_key, &varies_by, &fill.request_headers), entry);
            cache.entries.insert(fill.primary_key, Entry::Varies(varies_by.into()));
        }
    }
}

/// The recording is dropped as soon as it is known that the response cannot be stored.
struct Recorder(Option<Recording>);

impl Filter for Recorder {
    fn on_data(&mut self, data: &Bytes) {
        self.0.take_if(|recording| recording.body.add(data).is_err());
    }

    fn on_trailers(&mut self, _: &mut HeaderMap) {
        self.0 = None;
    }

    fn on_end(&mut self) {
        if let Some(recording) = self.0.take() {
            recording.store();
        }
    }
}
