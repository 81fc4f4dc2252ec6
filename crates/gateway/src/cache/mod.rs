//! The response cache, shared by all workers and bounded in bytes. Concurrent misses for one reply are joined.

mod key;
mod record;
mod rules;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use drawgate_model::snapshot::Digest;
use drawgate_model::{Id, manifest};
use http::header::{AGE, CONTENT_LENGTH, IF_MATCH, IF_UNMODIFIED_SINCE, RANGE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};
use parking_lot::Mutex;
use quick_cache::{OptionsBuilder, Weighter};
use tokio::sync::watch;

use record::{Fill, Lead};
pub(crate) use record::{Miss, Recording};

use crate::body::Reply;
use crate::pipeline::Call;

/// RFC 9211.
static STATUS: HeaderName = HeaderName::from_static("cache-status");
/// How long a call waits for another's answer before it asks the backend itself.
const PATIENCE: Duration = Duration::from_secs(10);
const STRIPES: usize = 4096;

/// How one API's replies are cached.
pub(crate) struct Settings {
    ttl: Duration,
    /// This id is new with each deployment, which ends the replies of the one before.
    deployment: Id,
    /// The request headers that the API's publisher says make no difference.
    ignored: Vec<HeaderName>,
}

impl Settings {
    pub(crate) fn compile(written: &manifest::Cache) -> Result<Self, http::header::InvalidHeaderName> {
        let ignored = written.ignore_headers.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
        Ok(Self { ttl: written.ttl.0, deployment: Id::generate(), ignored })
    }
}

#[derive(Clone)]
enum Slot {
    /// The reply is under a second key, made with these request headers.
    Varies(Arc<[HeaderName]>),
    Reply(Arc<Stored>),
    /// The last reply could not be stored, so until then nobody waits for another's.
    Pass(Instant),
}

struct Stored {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
    age_on_arrival: Duration,
    arrived: Instant,
    fresh_for: Duration,
    /// Its stripe's count of writes when it was asked for.
    writes: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Digest, Slot> for ByBytes {
    fn weight(&self, _: &Digest, slot: &Slot) -> u64 {
        let own = match slot {
            Slot::Varies(names) => names.iter().map(|name| name.as_str().len() + 64).sum(),
            Slot::Reply(it) => {
                256 + it.body.len()
                    + it.headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 160).sum::<usize>()
            }
            Slot::Pass(_) => 0,
        };
        own as u64 + 128
    }
}

pub(crate) struct Cache {
    slots: quick_cache::sync::Cache<Digest, Slot, ByBytes>,
    /// The misses that someone is fetching. Each channel closes when that ends.
    fetching: Mutex<HashMap<Digest, watch::Receiver<()>>>,
    /// Counts the writes to the paths that hash alike. A write makes every caller's copy stale (RFC 9111, 4.4).
    stripes: Box<[AtomicU64]>,
    hasher: foldhash::fast::RandomState,
}

pub(crate) enum Lookup {
    Hit(Box<Response<Reply>>),
    Miss(Box<Miss>),
}

impl Cache {
    pub(crate) fn new(bytes: usize, largest_reply: usize) -> Result<Self, String> {
        // Each shard has an equal part of the room, which must be enough for several of the largest replies.
        let shards = 1 << (bytes / largest_reply.max(1) / 4).clamp(1, 16).ilog2();
        let options = OptionsBuilder::new()
            .shards(shards)
            .estimated_items_capacity(bytes / 4096 + 1)
            .weight_capacity(bytes as u64)
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Self {
            slots: quick_cache::sync::Cache::with_options(options, ByBytes, Default::default(), Default::default()),
            fetching: Mutex::default(),
            stripes: (0..STRIPES).map(|_| AtomicU64::new(0)).collect(),
            hasher: foldhash::fast::RandomState::default(),
        })
    }

    /// `headers` are those that the backend would get.
    pub(crate) async fn look_up(
        &self,
        call: &Call<'_>,
        settings: &Settings,
        rest: &str,
        (headers, variant): (&HeaderMap, &[u8]),
    ) -> Lookup {
        let stripe = self.hasher.hash_one((settings.deployment, rest)) as usize % STRIPES;
        let miss = |fill| Lookup::Miss(Box::new(Miss { stripe, fill }));
        let is_special = [RANGE, IF_MATCH, IF_UNMODIFIED_SINCE].iter().any(|name| headers.contains_key(name))
            || call.flight.has_upload;
        if !matches!(*call.method, Method::GET | Method::HEAD)
            || is_special
            || call.traits.is_websocket
            || rules::forbids_storing(headers)
        {
            return miss(None);
        }
        let (primary, too_old, deadline) =
            (key::primary(call, settings, headers, variant), rules::too_old(headers), Instant::now() + PATIENCE);
        loop {
            let writes = self.stripes[stripe].load(Ordering::Acquire);
            let (key, slot) = self.find(primary, headers);
            let fill = |lead| Some(Fill { primary, request: headers.clone(), ttl: settings.ttl, writes, _lead: lead });
            match slot {
                Some(Slot::Reply(stored)) if stored.writes == writes && stored.suits(too_old) => {
                    return Lookup::Hit(stored.reply(call.method, headers));
                }
                _ if call.method == Method::HEAD || call.inquiry().is_some() => return miss(None),
                Some(Slot::Pass(until)) if Instant::now() < until => return miss(fill(None)),
                _ if too_old.is_zero() || Instant::now() >= deadline => return miss(fill(None)),
                _ => {}
            }
            let mut fetched = match self.fetching.lock().entry(key) {
                Entry::Occupied(other) => other.get().clone(),
                Entry::Vacant(place) => {
                    let (done, fetched) = watch::channel(());
                    place.insert(fetched);
                    return miss(fill(Some(Lead { shared: call.worker().shared.clone(), key, _done: done })));
                }
            };
            let _wait = call.flight.record.wait(crate::flight::Side::Reply);
            tokio::time::timeout_at(deadline.into(), fetched.changed()).await.ok();
        }
    }

    fn find(&self, primary: Digest, headers: &HeaderMap) -> (Digest, Option<Slot>) {
        match self.slots.get(&primary) {
            Some(Slot::Varies(names)) => {
                let key = key::variant(&primary, &names, headers);
                (key, self.slots.get(&key))
            }
            slot => (primary, slot),
        }
    }
}

impl Stored {
    fn suits(&self, too_old: Duration) -> bool {
        let held = self.arrived.elapsed();
        held < self.fresh_for && held + self.age_on_arrival < too_old
    }

    fn reply(&self, method: &Method, request: &HeaderMap) -> Box<Response<Reply>> {
        let unchanged = self.status == StatusCode::OK && rules::is_not_modified(request, &self.headers);
        let mut reply = Response::new(Reply::Whole(if unchanged || method == Method::HEAD {
            Bytes::new()
        } else {
            self.body.clone()
        }));
        (*reply.status_mut(), *reply.headers_mut()) =
            (if unchanged { StatusCode::NOT_MODIFIED } else { self.status }, self.headers.clone());
        let headers = reply.headers_mut();
        headers.remove(CONTENT_LENGTH);
        headers.extend(
            (method == Method::HEAD && !unchanged).then(|| (CONTENT_LENGTH, HeaderValue::from(self.body.len()))),
        );
        headers.insert(AGE, (self.arrived.elapsed() + self.age_on_arrival).as_secs().into());
        headers.append(&STATUS, HeaderValue::from_static("drawgate; hit"));
        Box::new(reply)
    }
}
