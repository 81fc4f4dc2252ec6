//! A node's counters, shared by its workers.

use std::time::Duration;

use drawgate_model::protocol::Excess;
use drawgate_model::{Clock, Id, Period, Timestamp};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use crate::block::Block;
use crate::request::{POOLS, Place, Pool, SHARDS};
use crate::slot::{Reading, Slot};
use crate::{LimitRequest, Measure, Permit, QuotaStore, Rule};

/// How long a call may go on asking for blocks that end, or are spent, before it gets its share.
const PATIENCE: Duration = Duration::from_secs(20);
/// A block takes the memory of so many slots.
const BLOCK_WEIGHT: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// With the index of the charge that lasts longest.
    Over(usize),
    Unreachable,
}

pub struct Counters {
    pub(crate) shards: Box<[Mutex<Shard>]>,
    pub(crate) holder: Id,
    pub(crate) clock: Clock,
    /// For each pool of each shard.
    pub(crate) room: usize,
    is_alone: bool,
    /// When the counts were last tidied. A later look that finds an earlier time shows that the clock was set back.
    pub(crate) tidied: Mutex<Timestamp>,
    excess: Mutex<HashMap<Exceeded, u64>>,
}

/// An API, the application that called it, and the name of a soft limit.
type Exceeded = (Id, Option<Id>, String);

/// The keys are halves, which need no padding.
#[derive(Default)]
pub(crate) struct Shard {
    slots: [HashMap<[u64; 2], Slot>; POOLS],
    pub blocks: HashMap<u128, Box<Block>>,
    pub block_counts: [usize; POOLS],
}

fn halves(key: u128) -> [u64; 2] {
    [(key >> 64) as u64, key as u64]
}

impl Shard {
    pub(crate) fn block(
        &mut self,
        place: Place,
        counter: impl FnOnce() -> drawgate_model::protocol::Counter,
    ) -> &mut Block {
        self.blocks.entry(place.key).or_insert_with(|| {
            self.block_counts[place.pool as usize] += 1;
            Block::new(counter(), place.pool)
        })
    }

    pub(crate) fn slot(&self, place: Place) -> Slot {
        self.slots[place.pool as usize].get(&halves(place.key)).copied().unwrap_or_default()
    }

    pub(crate) fn has_room_for(&self, place: Place, room: usize) -> bool {
        let (pool, slots) = (place.pool as usize, &self.slots[place.pool as usize]);
        slots.len() + self.block_counts[pool] * BLOCK_WEIGHT < room
            || slots.contains_key(&halves(place.key))
            || self.blocks.contains_key(&place.key)
    }

    /// After the clock was set back, a window or a rate would stay shut until it had caught up. So those start again,
    /// and each block asks its ledger how long it lasts.
    pub(crate) fn follow_clock_back(&mut self, step: Duration) {
        self.slots.iter_mut().for_each(|slots| slots.retain(|_, slot| slot.counts_calls_under_way()));
        self.blocks.values_mut().for_each(|block| block.follow_clock_back(step));
    }

    pub(crate) fn forget_ended_slots(&mut self, now: Timestamp) {
        for slots in &mut self.slots {
            // A call that read the clock a moment ago must still find its window.
            slots.retain(|_, slot| now.since(slot.until) < Duration::from_secs(1));
            if slots.capacity() > 64 + slots.len() * 8 {
                slots.shrink_to_fit();
            }
        }
    }
}

enum Attempt {
    Passed,
    /// These name a charge by its index.
    Over(usize),
    NeedsBlock(usize),
    NoRoom(usize),
}

impl Counters {
    /// `most_keys` is for each pool. With `is_alone` no other node counts, so short windows need no ledger.
    pub fn new(clock: Clock, most_keys: usize, is_alone: bool) -> Self {
        let shards = (0..SHARDS).map(|_| Mutex::default()).collect();
        // Keys do not fall quite evenly.
        let room = most_keys.div_ceil(SHARDS) * 21 / 20;
        let tidied = Mutex::new(clock.now());
        Self { shards, holder: Id::generate(), clock, room, is_alone, tidied, excess: Mutex::default() }
    }

    pub(crate) fn is_leased(&self, rule: &Rule) -> bool {
        matches!(rule.measure, Measure::Requests(per) | Measure::Bytes(per) if !(self.is_alone && matches!(per, Period::Seconds(..=60))))
    }

    /// Takes from every limit, or from none.
    pub async fn admit(
        &self,
        wanted: &mut LimitRequest<'_>,
        start: Timestamp,
        store: &impl QuotaStore,
    ) -> Result<(), Refusal> {
        let mut now = start;
        loop {
            match self.attempt(wanted, now) {
                Attempt::Passed => break,
                Attempt::Over(index) => return Err(Refusal::Over(index)),
                Attempt::NoRoom(index) => {
                    wanted.descriptors[index].place = wanted.shared_place(wanted.descriptors[index].rule)
                }
                Attempt::NeedsBlock(index) => {
                    if now.since(start) > PATIENCE || Box::pin(self.renew(wanted, index, store)).await.is_none() {
                        // A limit that would refuse nothing must not refuse for being unreachable.
                        wanted.descriptors[index]
                            .rule
                            .is_soft
                            .then(|| wanted.descriptors.remove(index))
                            .ok_or(Refusal::Unreachable)?;
                    }
                    now = self.clock.now();
                }
            }
        }
        for charge in wanted.descriptors.iter().filter(|charge| charge.is_over) {
            *self
                .excess
                .lock()
                .entry((wanted.party.api, wanted.party.application, charge.rule.name.clone()))
                .or_default() += 1;
        }
        Ok(())
    }

    fn attempt(&self, wanted: &mut LimitRequest<'_>, now: Timestamp) -> Attempt {
        // Locked in rising order, so that two calls cannot deadlock.
        let needed = wanted.descriptors.iter().fold(0_u64, |needed, charge| needed | 1 << charge.place.shard);
        let (mut held, mut rest) = (SmallVec::<[MutexGuard<'_, Shard>; 4]>::new(), needed);
        while rest != 0 {
            held.push(self.shards[rest.trailing_zeros() as usize].lock());
            rest &= rest - 1;
        }
        let position = |place: Place| (needed & ((1 << place.shard) - 1)).count_ones() as usize;

        let (mut undecided, mut longest) = (None, None);
        for index in 0..wanted.descriptors.len() {
            let (rule, place) = (wanted.descriptors[index].rule, wanted.descriptors[index].place);
            let shard = &mut held[position(place)];
            if place.pool != Pool::Fixed && !shard.has_room_for(place, self.room) {
                return Attempt::NoRoom(index);
            }
            let reading = match self.is_leased(rule) {
                true => shard.block(place, || wanted.counter(&wanted.descriptors[index])).read(rule, wanted.as_of, now),
                false => Some(shard.slot(place).at(rule, now).read(rule, now)),
            };
            let Some(Reading { is_over, remaining, wait }) = reading else {
                undecided = Some(index);
                continue;
            };
            let charge = &mut wanted.descriptors[index];
            (charge.is_over, charge.remaining, charge.wait) = (is_over, remaining, wait);
            longest = longest.max((is_over && !rule.is_soft).then_some((wait, index)));
        }
        match (longest, undecided) {
            (Some((_, index)), None) => return Attempt::Over(index),
            (Some((_, index)), Some(_)) => {
                // Nothing is said of those that were not read.
                let refusing = wanted.descriptors[index].place.key;
                wanted.descriptors.retain(|charge| charge.wait > 0);
                return Attempt::Over(
                    wanted.descriptors.iter().position(|charge| charge.place.key == refusing).unwrap_or(0),
                );
            }
            (None, Some(index)) => return Attempt::NeedsBlock(index),
            (None, None) => {}
        }

        for charge in &mut wanted.descriptors {
            let (rule, shard) = (charge.rule, &mut held[position(charge.place)]);
            let takes_one = !charge.is_over && !matches!(rule.measure, Measure::Bytes(_));
            charge.remaining -= u64::from(takes_one);
            if !self.is_leased(rule) {
                let slot = shard.slots[charge.place.pool as usize].entry(halves(charge.place.key)).or_default();
                *slot = slot.at(rule, now).taken(rule, charge.is_over);
            } else if let Some(block) = shard.blocks.get_mut(&charge.place.key).filter(|_| takes_one) {
                block.spend(1, now);
            }
        }
        Attempt::Passed
    }

    /// Counts bytes that have passed. With `is_over` the call has ended, and its places are given back.
    pub fn settle(&self, permit: &Permit, bytes: u64, is_over: bool) {
        let now = self.clock.now();
        for (rule, place, counter) in &permit.0 {
            let (mut shard, key) = (self.shards[place.shard].lock(), halves(place.key));
            match rule.measure {
                Measure::Concurrent if is_over => {
                    let slots = &mut shard.slots[place.pool as usize];
                    match slots.get_mut(&key) {
                        Some(slot) if slot.value > 1 => slot.value -= 1,
                        _ => drop(slots.remove(&key)),
                    }
                }
                Measure::Bytes(_) if bytes == 0 => {}
                Measure::Bytes(_) if self.is_leased(rule) => shard.block(*place, || counter.clone()).spend(bytes, now),
                Measure::Bytes(_) => {
                    let slot = shard.slots[place.pool as usize].entry(key).or_default();
                    *slot = slot.at(rule, now);
                    slot.value += bytes;
                }
                _ => {}
            }
        }
    }

    /// The calls that soft limits have let pass since the last time.
    pub fn take_excess(&self) -> Vec<Excess> {
        let taken = std::mem::take(&mut *self.excess.lock());
        taken.into_iter().map(|((api, application, limit), calls)| Excess { api, application, limit, calls }).collect()
    }
}
