//! The shared count of one quota's current window.

use std::collections::BTreeMap;
use std::time::Duration;

use drawgate_model::protocol::{Lease, LeaseRequest};
use drawgate_model::{Id, Timestamp, Window};
use serde::{Deserialize, Serialize};

const SMALL_STEP: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    window: Window,
    leased: u64,
    handed_back: BTreeMap<Id, u64>,
}

impl Ledger {
    pub fn lease(&mut self, request: &LeaseRequest, now: Timestamp) -> Lease {
        // A clock that steps back a little stays in the later window, and does not open an old one afresh. After a step
        // of more than a window, staying would shut callers out.
        let Window { start, end } = self.window;
        if now >= end || start.since(now) > end.since(start).max(SMALL_STEP) {
            *self = Self { window: request.counter.per.window(now), ..Self::default() };
        }
        if let (start, total @ 1..) = request.handed_back
            && start == self.window.start
        {
            let counted = self.handed_back.entry(request.holder).or_default();
            self.leased = self.leased.saturating_sub(total.saturating_sub(*counted));
            *counted = total.max(*counted);
        }
        self.leased = self.leased.saturating_add(request.spent);
        // Blocks shrink to one as the quota runs out, so that little is stranded on an idle node.
        let granted = request.wanted.min(request.limit.saturating_sub(self.leased).div_ceil(4));
        self.leased += granted;
        let (remaining, handed_back) =
            (request.limit.saturating_sub(self.leased), self.handed_back.get(&request.holder).copied().unwrap_or(0));
        Lease { granted, remaining, handed_back, window_start: self.window.start, ends_in: self.window.end.since(now) }
    }

    /// When the ledger can be forgotten.
    pub fn end(&self) -> Timestamp {
        self.window.end
    }
}
