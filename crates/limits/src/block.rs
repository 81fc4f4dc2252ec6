//! The part of a shared quota that this node holds.

use std::sync::Weak;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use drawgate_model::protocol::{Counter, Lease, LeaseRequest};
use drawgate_model::{Id, Timestamp};

use crate::request::Pool;
use crate::slot::Reading;
use crate::{Measure, Rule};

/// A block that lasts less than this is followed by one twice as large.
const BRISK: Duration = Duration::from_secs(1);
pub(crate) const IDLE: Duration = Duration::from_secs(2);
/// How long a spent quota is believed before asking again. Other nodes may have handed some back.
const RECHECK: Duration = Duration::from_millis(500);
/// No node keeps more than its pace would use in this time. Closer than this to a window's end, there is little time
/// to hand back, so blocks are also asked for by pace.
const HORIZON: Duration = Duration::from_secs(10);

/// So that a counter that comes and goes does not give a new share each time.
const SHARE_RECALLED: Duration = Duration::from_secs(600);

/// With this many requests unanswered, a block asks only to have them undone. A ledger remembers twice as many.
const MOST_UNANSWERED: usize = 4;

/// The serial numbers go on rising when a block is forgotten and made again.
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

pub(crate) struct Block {
    counter: Counter,
    pub pool: Pool,
    /// Alive during a renewal, so that waiting calls share one. Its end wakes them all at once; behind a lock, each
    /// would wait a whole round of a busy worker for the one before.
    pub renewal: Weak<tokio::sync::watch::Sender<()>>,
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
    /// What has passed since `paced`, which was the last renewal or the last look at the pace.
    taken: u64,
    paced: Timestamp,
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
    /// The serial numbers of the requests that the ledger must undo.
    unanswered: Vec<u64>,
}

impl State {
    /// So little that it may be stranded.
    fn trifle(&self) -> u64 {
        self.limit / 1000
    }

    /// What would pass in `span` at the recent pace.
    fn need(&self, span: Duration, now: Timestamp) -> u64 {
        (u128::from(self.taken) * span.as_millis() / now.since(self.paced).as_millis().max(1)) as u64
    }
}

impl Block {
    pub(crate) fn new(counter: Counter, pool: Pool) -> Box<Self> {
        Box::new(Self { counter, pool, renewal: Weak::new(), state: State::default() })
    }

    pub(crate) fn follow_clock_back(&mut self, step: Duration) {
        let it = &mut self.state;
        (it.ends, it.spent_until, it.borrows_until) = Default::default();
        for time in [&mut it.paced, &mut it.renewed, &mut it.used, &mut it.share_ends] {
            *time = (*time - step).max(Timestamp::default());
        }
    }

    fn hand_back(&mut self, kept: u64) {
        let it = &mut self.state;
        let spare = it.left.saturating_sub(kept);
        (it.handed_back, it.elsewhere, it.left) = (it.handed_back + spare, it.elsewhere + spare, it.left - spare);
    }

    /// Nothing if the ledger must be asked first.
    pub(crate) fn read(&mut self, rule: &Rule, as_of: u64, now: Timestamp) -> Option<Reading> {
        (self.state.as_of, self.state.used) = (self.state.as_of.max(as_of), now);
        if self.state.limit != rule.amount && self.state.as_of == as_of {
            self.hand_back(0);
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
        (it.share, it.taken) = (it.share.saturating_sub(amount - covered), it.taken.saturating_add(amount));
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
        let (limit, handed_back) = (it.limit, (it.window_start, it.handed_back));
        let (wanted, spent) =
            if it.unanswered.len() < MOST_UNANSWERED { (wanted, std::mem::take(&mut it.owed)) } else { (0, 0) };
        let serial = if wanted > 0 || spent > 0 { NEXT_SERIAL.fetch_add(1, Ordering::Relaxed) } else { 0 };
        let unanswered = it.unanswered.clone();
        LeaseRequest {
            counter: self.counter.clone(),
            limit,
            wanted,
            spent,
            holder,
            handed_back,
            is_anonymous,
            serial,
            unanswered,
        }
    }

    /// Nothing if another call has renewed it meanwhile.
    pub(crate) fn ask_for_more(&mut self, rule: &Rule, holder: Id, now: Timestamp) -> Option<LeaseRequest> {
        if self.is_decided(now) || now < self.state.borrows_until {
            return None;
        }
        self.end_share(now);
        let (least, most) = match (rule.measure, self.pool) {
            (Measure::Bytes(_), _) => (64 << 10, 1 << 30),
            (_, Pool::Fixed) => (self.state.trifle().clamp(8, 1 << 16), 1 << 16),
            // Most keys are seen once, and then there is nothing to hand back.
            _ => (1, 1 << 16),
        };
        let it = &self.state;
        let size = if now.since(it.renewed) < BRISK { it.taken.saturating_mul(2) } else { it.taken / 2 };
        let time_left = if now < it.ends { it.ends } else { self.counter.per.window(now).end }.since(now);
        let in_time = if time_left < HORIZON { it.need(time_left / 4, now).max(it.trifle()).max(1) } else { most };
        Some(self.request(size.clamp(least, most).min(in_time), holder))
    }

    pub(crate) fn renewed(&mut self, request: &LeaseRequest, lease: Lease, asked: Timestamp, now: Timestamp) {
        let it = &mut self.state;
        it.unanswered.retain(|serial| !request.unanswered.contains(serial));
        if it.window_start == lease.window_start {
            it.acknowledged = it.acknowledged.max(request.handed_back.1);
        } else {
            // The ledger knows the total of a block that this node has forgotten.
            (it.window_start, it.left, it.handed_back, it.acknowledged) =
                (lease.window_start, 0, lease.handed_back, lease.handed_back);
        }
        // Counted from the question, so that a block never outlives its window.
        (it.ends, it.renewed, it.used) = (asked + lease.ends_in, now, now);
        (it.left, it.elsewhere, it.taken, it.paced) = (it.left + lease.granted, lease.remaining, 0, now);
        if it.limit != request.limit {
            self.hand_back(0);
        } else {
            let recheck = (lease.ends_in / 4).clamp(RECHECK / 10, RECHECK);
            it.spent_until =
                if lease.granted == 0 && request.wanted > 0 { now + recheck } else { Timestamp::default() };
        }
    }

    /// The request may have been carried out after all, so the next one has the ledger undo it.
    pub(crate) fn unanswered(&mut self, request: &LeaseRequest) {
        let it = &mut self.state;
        it.owed += request.spent;
        if request.serial > 0 {
            it.unanswered.push(request.serial);
        }
    }

    /// What the ledger should be told, after handing back what will not be used soon, or with `ending` all.
    pub(crate) fn news(&mut self, ending: bool, holder: Id, now: Timestamp) -> Option<LeaseRequest> {
        self.end_share(now);
        let (time_left, it) = (self.state.ends.since(now), &mut self.state);
        let idle = IDLE.min(time_left / 4);
        if ending || now.since(it.used) >= idle {
            self.hand_back(0);
        } else if now.since(it.paced) >= idle {
            let kept = it.need(HORIZON.min(time_left / 2), now).max(it.trifle());
            (it.taken, it.paced) = (0, now);
            self.hand_back(kept);
        }
        let it = &self.state;
        let has_handed_back = now < it.ends && it.handed_back > it.acknowledged;
        (it.owed > 0 || has_handed_back || !it.unanswered.is_empty()).then(|| self.request(0, holder))
    }

    pub(crate) fn reported(&mut self, request: &LeaseRequest) {
        let (it, (start, total)) = (&mut self.state, request.handed_back);
        if !request.unanswered.is_empty() {
            it.unanswered.retain(|serial| !request.unanswered.contains(serial));
            it.spent_until = Timestamp::default();
        }
        if it.window_start == start && total > it.acknowledged {
            (it.acknowledged, it.spent_until) = (total, Timestamp::default());
        }
    }

    /// Of one that has no news. Its count is safe in the ledger.
    pub(crate) fn can_be_forgotten(&self, now: Timestamp) -> bool {
        let recalls_share = now < self.state.share_ends && now.since(self.state.used) < SHARE_RECALLED;
        !recalls_share && now.since(self.state.used) >= IDLE && self.renewal.strong_count() == 0
    }
}
