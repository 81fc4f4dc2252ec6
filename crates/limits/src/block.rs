//! The part of a shared quota that this node holds.

use std::sync::Arc;
use std::time::Duration;

use drawgate_model::protocol::{Counter, Lease, LeaseRequest};
use drawgate_model::{Id, Timestamp};

use crate::bill::Pool;
use crate::slot::Reading;
use crate::{Measure, Rule};

/// A block that lasts less than this is followed by one twice as large.
const BRISK: Duration = Duration::from_secs(1);
pub(crate) const IDLE: Duration = Duration::from_secs(2);
/// How long a spent quota is believed before asking again. Other nodes may have handed some back.
const RECHECK: Duration = Duration::from_millis(500);

pub(crate) struct Block {
    counter: Counter,
    pub pool: Pool,
    /// Held during a renewal, so that waiting calls share one.
    pub renewal: Arc<tokio::sync::Mutex<()>>,
    state: State,
}

#[derive(Default)]
struct State {
    limit: u64,
    as_of: u64,
    left: u64,
    /// What the ledger had not leased to anyone when it last answered, and what has been handed back since.
    elsewhere: u64,
    /// Bytes that passed beyond the block, and that the ledger has not been told of.
    owed: u64,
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
    /// What is left of the local share, and the end of the window that it is for.
    share: u64,
    share_ends: Timestamp,
    /// Until then the share is spent without asking the ledger again.
    borrows_until: Timestamp,
}

impl Block {
    pub(crate) fn new(counter: Counter, pool: Pool) -> Box<Self> {
        Box::new(Self { counter, pool, renewal: Arc::default(), state: State::default() })
    }

    fn hand_back(&mut self) {
        let it = &mut self.state;
        (it.handed_back, it.elsewhere, it.left) = (it.handed_back + it.left, it.elsewhere + it.left, 0);
    }

    /// Nothing if the ledger must be asked first.
    pub(crate) fn read(&mut self, rule: &Rule, as_of: u64, now: Timestamp) -> Option<Reading> {
        (self.state.as_of, self.state.used) = (self.state.as_of.max(as_of), now);
        if self.state.limit != rule.amount && self.state.as_of == as_of {
            self.hand_back();
            (self.state.limit, self.state.spent_until) = (rule.amount, Timestamp::default());
            self.state.borrows_until = Timestamp::default();
        }
        if now < self.state.borrows_until {
            let State { share, share_ends, .. } = self.state;
            return Some(Reading { is_over: share == 0, remaining: share, wait: (share_ends.0 - now.0) as u64 });
        }
        let State { left, elsewhere, ends, .. } = self.state;
        let remaining = if left > 0 { left + elsewhere } else { 0 };
        self.is_decided(now).then(|| Reading { is_over: left == 0, remaining, wait: (ends.0 - now.0) as u64 })
    }

    /// What could still pass here, given what the ledger has just said.
    pub(crate) fn left_with(&self, lease: &Lease) -> u64 {
        let it = &self.state;
        let own = match it.window_start == lease.window_start {
            true => it.left + it.handed_back.saturating_sub(lease.handed_back),
            false => 0,
        };
        (own + lease.remaining).saturating_sub(it.owed)
    }

    fn is_decided(&self, now: Timestamp) -> bool {
        now < self.state.ends && (self.state.left > 0 || now < self.state.spent_until)
    }

    pub(crate) fn spend(&mut self, amount: u64, now: Timestamp) {
        let it = &mut self.state;
        let covered = if now < it.ends { it.left.min(amount) } else { 0 };
        (it.left, it.owed, it.used) = (it.left - covered, it.owed + amount - covered, it.used.max(now));
        it.share = it.share.saturating_sub(amount - covered);
    }

    /// For when the ledger cannot be reached. A window has one share, however often this is called.
    pub(crate) fn borrow(&mut self, sharers: u64, now: Timestamp) {
        self.end_share(now);
        let it = &mut self.state;
        let (known, ends) = match now < it.ends {
            true => (it.elsewhere.min(it.limit), it.ends),
            false => (it.limit, self.counter.per.window(now).end),
        };
        if now >= it.share_ends {
            (it.share, it.share_ends) = (u64::MAX, ends);
        }
        (it.share, it.borrows_until) = (it.share.min(known.div_ceil(sharers)), it.share_ends.min(now + RECHECK));
    }

    /// What a share let pass is not charged to the next window.
    fn end_share(&mut self, now: Timestamp) {
        let it = &mut self.state;
        if it.share_ends != Timestamp::default() && now >= it.share_ends {
            (it.owed, it.share_ends) = (0, Timestamp::default());
        }
    }

    fn request(&mut self, wanted: u64, holder: Id) -> LeaseRequest {
        let (it, is_anonymous) = (&mut self.state, self.pool == Pool::Anonymous);
        let (limit, spent, handed_back) = (it.limit, std::mem::take(&mut it.owed), (it.window_start, it.handed_back));
        LeaseRequest { counter: self.counter.clone(), limit, wanted, spent, holder, handed_back, is_anonymous }
    }

    /// Nothing if another call has renewed it meanwhile.
    pub(crate) fn ask_for_more(&mut self, rule: &Rule, holder: Id, now: Timestamp) -> Option<LeaseRequest> {
        if self.is_decided(now) || now < self.state.borrows_until {
            return None;
        }
        self.end_share(now);
        let (least, most) = match (rule.measure, self.pool) {
            (Measure::Bytes(_), _) => (64 << 10, 1 << 30),
            (_, Pool::Fixed) => (8, 1 << 16),
            // Most keys are seen once, and then there is nothing to hand back.
            _ => (1, 1 << 16),
        };
        let it = &mut self.state;
        it.size = if now.since(it.renewed) < BRISK { it.size * 2 } else { it.size / 2 }.clamp(least, most);
        Some(self.request(self.state.size, holder))
    }

    pub(crate) fn renewed(&mut self, request: &LeaseRequest, lease: Lease, asked: Timestamp, now: Timestamp) {
        let it = &mut self.state;
        if it.window_start == lease.window_start {
            it.acknowledged = it.acknowledged.max(request.handed_back.1);
        } else {
            // The ledger knows the total of a block that this node has forgotten.
            (it.window_start, it.left, it.handed_back, it.acknowledged) =
                (lease.window_start, 0, lease.handed_back, lease.handed_back);
        }
        // Counted from the question, so that a block never outlives its window.
        (it.ends, it.renewed, it.used) = (asked + lease.ends_in, now, now);
        (it.left, it.elsewhere) = (it.left + lease.granted, lease.remaining);
        if it.limit != request.limit {
            self.hand_back();
        } else {
            it.spent_until = if lease.granted == 0 { now + RECHECK } else { Timestamp::default() };
        }
    }

    /// The bytes may have been counted after all. Counting them twice errs on the side of the limit.
    pub(crate) fn unanswered(&mut self, request: &LeaseRequest) {
        self.state.owed += request.spent;
    }

    /// What the ledger should be told, after handing the block back if it is idle or `ending`.
    pub(crate) fn news(&mut self, ending: bool, holder: Id, now: Timestamp) -> Option<LeaseRequest> {
        self.end_share(now);
        if ending || now.since(self.state.used) >= IDLE {
            self.hand_back();
        }
        let it = &self.state;
        (it.owed > 0 || (now < it.ends && it.handed_back > it.acknowledged)).then(|| self.request(0, holder))
    }

    pub(crate) fn reported(&mut self, request: &LeaseRequest) {
        let (it, (start, total)) = (&mut self.state, request.handed_back);
        if it.window_start == start && total > it.acknowledged {
            (it.acknowledged, it.spent_until) = (total, Timestamp::default());
        }
    }

    /// Of one that has no news. Its count is safe in the ledger.
    pub(crate) fn can_be_forgotten(&self, now: Timestamp) -> bool {
        now.since(self.state.used) >= IDLE && Arc::strong_count(&self.renewal) == 1
    }
}
