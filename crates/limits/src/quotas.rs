//! A gateway's side of quotas: the blocks it holds, shared by its workers.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::manifest::Limit;
use drawgate_model::protocol::{Counter, Lease, LeaseRequest};
use drawgate_model::{Clock, Id, Timestamp};
use foldhash::HashMap;
use parking_lot::Mutex;

const SHARDS: usize = 64;
const FIRST_BLOCK: u64 = 8;
const LARGEST_BLOCK: u64 = 1 << 16;
/// A block that lasts less than this is followed by one twice as large.
const BRISK: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(2);
/// How long a spent quota is believed before asking again. Other nodes may have handed some back.
const RECHECK: Duration = Duration::from_millis(500);

/// How long a call may go on asking for blocks that end, or are spent, before it gets its share.
const PATIENCE: Duration = Duration::from_secs(10);

/// The limits on one subscription.
pub struct Quota<'p> {
    pub application: Id,
    pub api: Id,
    pub limits: &'p [Limit],
    /// Rises with each change, so that a call still under way cannot bring back an older limit.
    pub as_of: u64,
}

impl Quota<'_> {
    fn counter(&self, limit: &Limit) -> Counter {
        Counter { application: self.application, api: self.api, per: limit.per }
    }
}

/// The way to the shared ledgers.
pub trait Lender {
    /// One lease for each request, or nothing if the ledgers cannot be reached.
    fn lease(&self, requests: Vec<LeaseRequest>) -> impl Future<Output = Option<Vec<Lease>>>;
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Spent { limit: Limit, retry_after: Duration },
    Unreachable,
}

pub struct Quotas {
    shards: Vec<Mutex<HashMap<Counter, Block>>>,
    hasher: foldhash::fast::RandomState,
    holder: Id,
    clock: Clock,
}

#[derive(Default)]
struct Block {
    limit: u64,
    as_of: u64,
    left: u64,
    size: u64,
    /// By the ledger's clock. Every other time is by ours.
    window_start: Timestamp,
    ends: Timestamp,
    renewed: Timestamp,
    used: Timestamp,
    spent_until: Timestamp,
    handed_back: u64,
    /// How much of `handed_back` the ledger is known to have counted.
    acknowledged: u64,
    /// Held during a renewal, so that waiting calls share one.
    renewal: Arc<tokio::sync::Mutex<()>>,
}

impl Block {
    fn hand_back(&mut self) {
        self.handed_back += std::mem::take(&mut self.left);
    }

    fn request(&self, counter: Counter, wanted: u64, holder: Id) -> LeaseRequest {
        LeaseRequest { counter, limit: self.limit, wanted, holder, handed_back: (self.window_start, self.handed_back) }
    }
}

impl Quotas {
    pub fn new(clock: Clock) -> Self {
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        Self { shards, hasher: foldhash::fast::RandomState::default(), holder: Id::generate(), clock }
    }

    /// Takes one request from every limit, or from none.
    pub async fn admit(&self, quota: &Quota<'_>, start: Timestamp, lender: &impl Lender) -> Result<(), Refusal> {
        let mut now = start;
        while let Some(short) = self.try_take(quota, now)? {
            if now.since(start) > PATIENCE {
                return Err(Refusal::Unreachable);
            }
            Box::pin(self.renew(quota.counter(&quota.limits[short]), lender)).await?;
            now = self.clock.now();
        }
        Ok(())
    }

    /// Gives the index of a limit that needs a new block first, if one does. All the counters of a subscription
    /// are in one shard, so one lock makes this all or nothing.
    fn try_take(&self, quota: &Quota<'_>, now: Timestamp) -> Result<Option<usize>, Refusal> {
        let (limits, counter) = (quota.limits, |limit| quota.counter(limit));
        let Some(first) = limits.first() else { return Ok(None) };
        let mut shard = self.shard(&counter(first)).lock();
        let (mut short, mut longest) = (None, None);
        for (index, limit) in limits.iter().enumerate() {
            let block = shard.entry(counter(limit)).or_default();
            block.as_of = block.as_of.max(quota.as_of);
            if block.limit != limit.requests && block.as_of == quota.as_of {
                block.hand_back();
                (block.limit, block.spent_until) = (limit.requests, Timestamp::default());
            }
            if now < block.ends && block.left > 0 {
                continue;
            } else if now < block.ends.min(block.spent_until) {
                longest = longest.max(Some((block.ends.since(now), index)));
            } else {
                short = Some(index);
            }
        }
        if let Some((retry_after, index)) = longest {
            return Err(Refusal::Spent { limit: limits[index], retry_after });
        }
        for limit in limits.iter().filter(|_| short.is_none()) {
            shard.entry(counter(limit)).and_modify(|block| (block.left, block.used) = (block.left - 1, now));
        }
        Ok(short)
    }

    async fn renew(&self, counter: Counter, lender: &impl Lender) -> Result<(), Refusal> {
        let renewal = self.with(counter, |block| block.renewal.clone());
        let _turn = renewal.lock().await;
        let asked = self.clock.now();
        let request = self.with(counter, |block| {
            if asked < block.ends && (block.left > 0 || asked < block.spent_until) {
                return None;
            }
            block.size = if asked.since(block.renewed) < BRISK { block.size * 2 } else { block.size / 2 };
            block.size = block.size.clamp(FIRST_BLOCK, LARGEST_BLOCK);
            Some(block.request(counter, block.size, self.holder))
        });
        let Some(request) = request else { return Ok(()) };
        let (limit, reported) = (request.limit, request.handed_back.1);
        let lease =
            lender.lease(vec![request]).await.and_then(|mut leases| leases.pop()).ok_or(Refusal::Unreachable)?;
        let now = self.clock.now();
        self.with(counter, |block| {
            if block.window_start == lease.window_start {
                block.acknowledged = block.acknowledged.max(reported);
            } else {
                (block.window_start, block.left, block.handed_back, block.acknowledged) = (lease.window_start, 0, 0, 0);
            }
            block.left += lease.granted;
            // Counted from the question, so that a block never outlives its window.
            (block.ends, block.renewed, block.used) = (asked + lease.ends_in, now, now);
            if block.limit != limit {
                block.hand_back();
            } else {
                block.spent_until = if lease.granted == 0 { now + RECHECK } else { Timestamp::default() };
            }
        });
        Ok(())
    }

    /// Hands back the blocks that are idle, or all of them, and forgets windows that have ended.
    pub async fn hand_back(&self, all: bool, lender: &impl Lender) {
        let now = self.clock.now();
        let mut requests = Vec::new();
        for shard in &self.shards {
            shard.lock().retain(|counter, block| {
                if all || now.since(block.used) >= IDLE {
                    block.hand_back();
                }
                if now < block.ends && block.handed_back > block.acknowledged {
                    requests.push(block.request(*counter, 0, self.holder));
                }
                now.since(block.ends) < IDLE || Arc::strong_count(&block.renewal) > 1
            });
        }
        for batch in requests.chunks(256) {
            if lender.lease(batch.to_vec()).await.is_none() {
                return;
            }
            for LeaseRequest { counter, handed_back: (start, total), .. } in batch {
                self.with(*counter, |block| {
                    if block.window_start == *start {
                        (block.acknowledged, block.spent_until) =
                            (block.acknowledged.max(*total), Timestamp::default());
                    }
                });
            }
        }
    }

    fn shard(&self, counter: &Counter) -> &Mutex<HashMap<Counter, Block>> {
        &self.shards[self.hasher.hash_one((counter.application, counter.api)) as usize % SHARDS]
    }

    fn with<T>(&self, counter: Counter, work: impl FnOnce(&mut Block) -> T) -> T {
        work(self.shard(&counter).lock().entry(counter).or_default())
    }
}
