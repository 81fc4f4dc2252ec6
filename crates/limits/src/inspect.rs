//! Reads what is left of limits, and takes nothing.

use drawgate_model::Timestamp;
use drawgate_model::explain::LimitState;
use drawgate_model::protocol::LeaseRequest;

use crate::{Counters, LimitRequest, Measure, QuotaStore, Rule};

impl Counters {
    /// Fills in each charge. Nothing if the ledgers cannot be reached.
    pub async fn inspect(&self, all: &mut [LimitRequest<'_>], now: Timestamp, store: &impl QuotaStore) -> Option<()> {
        let (mut requests, mut asking) = (Vec::new(), Vec::new());
        for (number, wanted) in all.iter_mut().enumerate() {
            for index in 0..wanted.descriptors.len() {
                let (rule, place) = (wanted.descriptors[index].rule, wanted.descriptors[index].place);
                if !self.shards[place.shard].lock().has_room_for(place, self.room) {
                    wanted.descriptors[index].place = wanted.shared_place(rule);
                }
                if self.is_leased(rule) {
                    requests.push(LeaseRequest::enquiry(
                        wanted.counter(&wanted.descriptors[index]),
                        rule.amount,
                        self.holder,
                    ));
                    asking.push((number, index));
                } else {
                    let charge = &mut wanted.descriptors[index];
                    let reading =
                        self.shards[charge.place.shard].lock().slot(charge.place).at(rule, now).read(rule, now);
                    (charge.is_over, charge.remaining, charge.wait) =
                        (reading.is_over, reading.remaining, reading.wait);
                }
            }
        }
        for (requests, asking) in requests.chunks(64).zip(asking.chunks(64)) {
            for (lease, (number, index)) in store.lease(requests.to_vec()).await?.into_iter().zip(asking) {
                let charge = &mut all[*number].descriptors[*index];
                let shard = self.shards[charge.place.shard].lock();
                let left = shard.blocks.get(&charge.place.key).map_or(lease.remaining, |it| it.left_with(&lease));
                charge.remaining = left.min(charge.rule.amount);
                (charge.is_over, charge.wait) = (left == 0, lease.ends_in.as_millis() as u64);
            }
        }
        Some(())
    }
}

impl Rule {
    pub fn state(&self, remaining: Option<u64>, now: Timestamp) -> LimitState {
        let (per, burst) = (self.measure.per(), matches!(self.measure, Measure::Burst(_)));
        LimitState {
            name: self.name.clone(),
            level: self.level.as_str().into(),
            amount: self.amount,
            unit: self.measure.unit().into(),
            per,
            burst,
            soft: self.is_soft,
            remaining,
            resets_at: per.filter(|_| !burst).map(|per| per.window(now).end),
        }
    }
}
