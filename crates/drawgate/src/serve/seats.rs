//! The connections that one listener holds. When it is full, a newcomer takes the seat of the one that is least missed,
//! so idle connections never silence it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use drawgate_model::ClientAddress;
use tokio::sync::Notify;

/// This bound is for each listener, so that these cannot use up the descriptors that the gateway needs.
const MOST: usize = 4096;

#[derive(Default)]
pub struct Seats {
    taken: Vec<Weak<Seat>>,
    /// Counts the listener's connections and requests, which orders them without a clock.
    events: Arc<AtomicU64>,
}

pub struct Seat {
    site: IpAddr,
    events: Arc<AtomicU64>,
    last_event: AtomicU64,
    requests: AtomicUsize,
    /// Tells the connection to close.
    pub evicted: Notify,
}

/// Counts a request as under way for as long as it is held.
pub struct UnderWay(Arc<Seat>);

impl Seats {
    pub fn take(&mut self, peer: IpAddr) -> Arc<Seat> {
        if self.taken.len() >= MOST {
            self.taken.retain(|seat| seat.strong_count() > 0);
        }
        if self.taken.len() >= MOST {
            self.evict_one();
        }
        let (requests, evicted) = Default::default();
        let (site, last_event) = (ClientAddress(peer.to_canonical()).site(), self.events.fetch_add(1, Relaxed).into());
        let seat = Arc::new(Seat { site, events: self.events.clone(), last_event, requests, evicted });
        self.taken.push(Arc::downgrade(&seat));
        seat
    }

    /// The address with the most connections loses one: an idle one if it can, and the one that was used longest ago.
    fn evict_one(&mut self) {
        let seats: Vec<_> =
            self.taken.iter().enumerate().filter_map(|(index, seat)| Some((index, seat.upgrade()?))).collect();
        let mut held = HashMap::<IpAddr, usize>::new();
        seats.iter().for_each(|(_, seat)| *held.entry(seat.site).or_default() += 1);
        let worth = |seat: &Seat| (Reverse(held[&seat.site]), seat.is_busy(), seat.last_event());
        if let Some((index, seat)) = seats.iter().min_by_key(|(_, seat)| worth(seat)) {
            seat.evicted.notify_one();
            self.taken.swap_remove(*index);
        }
    }
}

impl Seat {
    pub fn begin_request(self: &Arc<Self>) -> UnderWay {
        self.requests.fetch_add(1, Relaxed);
        UnderWay(self.clone())
    }

    pub fn is_busy(&self) -> bool {
        self.requests.load(Relaxed) > 0
    }

    /// This changes whenever one of its requests ends.
    pub fn last_event(&self) -> u64 {
        self.last_event.load(Relaxed)
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.last_event.store(self.0.events.fetch_add(1, Relaxed), Relaxed);
        self.0.requests.fetch_sub(1, Relaxed);
    }
}
