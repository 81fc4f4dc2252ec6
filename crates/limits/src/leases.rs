//! Gets blocks from the shared ledgers, and hands them back.

use std::sync::Arc;

use drawgate_model::Timestamp;
use drawgate_model::protocol::{Lease, LeaseRequest};
use tokio::sync::watch;

use crate::request::Place;
use crate::{Counters, Level, LimitRequest};

/// The way to the shared ledgers.
pub trait QuotaStore {
    /// One lease for each request, or nothing if the ledgers cannot be reached.
    fn lease(&self, requests: Vec<LeaseRequest>) -> impl Future<Output = Option<Vec<Lease>>>;

    /// Says which of the requests the ledgers are known to have counted.
    fn report(&self, requests: Vec<LeaseRequest>) -> impl Future<Output = Vec<bool>> {
        let count = requests.len();
        async move { vec![self.lease(requests).await.is_some(); count] }
    }

    /// Among how many nodes a quota is shared out while the ledgers cannot be reached. With none, calls are refused.
    fn sharers(&self, _: Level) -> Option<u64> {
        None
    }

    /// A quota store whose callers may be cancelled must see it through without them.
    fn carry_out(&self, renewal: Renewal, counters: &Counters) -> impl Future<Output = Option<()>>
    where
        Self: Sized,
    {
        renewal.complete(counters, self)
    }
}

/// A request for a block. If it is dropped half-way, what the ledger granted is lost for the window.
pub struct Renewal {
    place: Place,
    level: Level,
    request: LeaseRequest,
    asked: Timestamp,
    _turn: Arc<watch::Sender<()>>,
}

impl Renewal {
    pub async fn complete(self, counters: &Counters, store: &impl QuotaStore) -> Option<()> {
        let lease = store.lease(vec![self.request.clone()]).await.and_then(|mut leases| leases.pop());
        let mut shard = counters.shards[self.place.shard].lock();
        let block = shard.block(self.place, || self.request.counter.clone());
        match lease {
            Some(lease) => block.renewed(&self.request, lease, self.asked, counters.clock.now()),
            None => {
                block.unanswered(&self.request);
                block.borrow(store.sharers(self.level)?, counters.clock.now());
            }
        }
        Some(())
    }
}

impl Counters {
    /// Nothing if the ledger cannot be reached, and the node may take no share.
    pub(crate) async fn renew(&self, wanted: &LimitRequest<'_>, index: usize, store: &impl QuotaStore) -> Option<()> {
        let charge = &wanted.descriptors[index];
        let (shard, counter) = (&self.shards[charge.place.shard], || wanted.counter(charge));
        let started = {
            let (mut shard, asked) = (shard.lock(), self.clock.now());
            let block = shard.block(charge.place, counter);
            match block.renewal.upgrade() {
                Some(under_way) => Err(under_way.subscribe()),
                None => {
                    let Some(request) = block.ask_for_more(charge.rule, self.holder, asked) else { return Some(()) };
                    let _turn = Arc::new(watch::Sender::new(()));
                    block.renewal = Arc::downgrade(&_turn);
                    Ok(Renewal { place: charge.place, level: charge.rule.level, request, asked, _turn })
                }
            }
        };
        match started {
            Ok(renewal) => store.carry_out(renewal, self).await,
            // Nothing is ever sent, so this ends with the renewal.
            Err(mut under_way) => under_way.changed().await.ok().or(Some(())),
        }
    }

    /// Hands back the blocks that are idle, or at the end all of them, and forgets what is no longer needed.
    pub async fn tidy(&self, ending: bool, store: &impl QuotaStore) {
        let (now, mut news) = (self.clock.now(), Vec::new());
        let step_back =
            Some(std::mem::replace(&mut *self.tidied.lock(), now).since(now)).filter(|step| step.as_secs() > 0);
        for (number, shard) in self.shards.iter().enumerate() {
            let shard = &mut *shard.lock();
            step_back.into_iter().for_each(|step| shard.follow_clock_back(step));
            shard.forget_ended_slots(now);
            shard.blocks.retain(|key, block| {
                let request = block.news(ending, self.holder, now);
                let stays = request.is_some() || !block.can_be_forgotten(now);
                news.extend(request.map(|request| (number, *key, request)));
                shard.block_counts[block.pool as usize] -= usize::from(!stays);
                stays
            });
        }
        // Subscribers' news goes first, and never waits with strangers'.
        news.sort_by_key(|(.., request)| request.is_anonymous);
        let mut is_reachable = true;
        for batch in
            news.chunk_by(|one, other| one.2.is_anonymous == other.2.is_anonymous).flat_map(|alike| alike.chunks(64))
        {
            let requests = batch.iter().map(|(.., request)| request.clone()).collect();
            let counted = if is_reachable { store.report(requests).await } else { vec![false; batch.len()] };
            is_reachable = counted.contains(&true);
            for ((shard, key, request), is_counted) in batch.iter().zip(counted) {
                if let Some(block) = self.shards[*shard].lock().blocks.get_mut(key) {
                    if is_counted { block.reported(request) } else { block.unanswered(request) }
                }
            }
        }
    }
}
