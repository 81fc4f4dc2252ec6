//! The shared count of one quota's current window.

use std::collections::BTreeMap;
use std::time::Duration;

use drawgate_model::protocol::{Lease, LeaseRequest};
use drawgate_model::{Id, Timestamp, Window};
use serde::{Deserialize, Serialize};

const SMALL_STEP: Duration = Duration::from_secs(5);

/// A ledger remembers this many requests of each holder, and those of this many holders.
const REQUESTS_KEPT: usize = 8;
const HOLDERS_KEPT: usize = 64;

/// A request's serial number, what it was granted, and what it reported as spent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Receipt(u64, u64, u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    window: Window,
    leased: u64,
    handed_back: BTreeMap<Id, u64>,
    #[serde(default)]
    receipts: BTreeMap<Id, Vec<Receipt>>,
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
        let mut receipts = self.receipts.remove(&request.holder).unwrap_or_default();
        for serial in &request.unanswered {
            // An empty receipt also stops the request, if it is still on its way.
            if let Some(index) = receipts.iter().position(|Receipt(known, ..)| known == serial) {
                let Receipt(_, granted, spent) = receipts.remove(index);
                self.leased = self.leased.saturating_sub(granted.saturating_add(spent));
            }
            receipts.push(Receipt(*serial, 0, 0));
        }
        let granted = match receipts.iter().find(|Receipt(serial, ..)| *serial == request.serial) {
            Some(Receipt(_, granted, _)) => *granted,
            None => {
                let granted = self.grant(request);
                receipts.extend((request.serial > 0).then_some(Receipt(request.serial, granted, request.spent)));
                granted
            }
        };
        self.keep(request.holder, receipts);
        let (remaining, handed_back) =
            (request.limit.saturating_sub(self.leased), self.handed_back.get(&request.holder).copied().unwrap_or(0));
        Lease { granted, remaining, handed_back, window_start: self.window.start, ends_in: self.window.end.since(now) }
    }

    fn grant(&mut self, request: &LeaseRequest) -> u64 {
        self.leased = self.leased.saturating_add(request.spent);
        // Blocks shrink to one as the quota runs out, so that little is stranded on an idle node.
        let granted = request.wanted.min(request.limit.saturating_sub(self.leased).div_ceil(4));
        self.leased += granted;
        granted
    }

    fn keep(&mut self, holder: Id, mut receipts: Vec<Receipt>) {
        receipts.drain(..receipts.len().saturating_sub(REQUESTS_KEPT));
        if !receipts.is_empty() {
            // Ids sort by age, so the holder that is dropped is the one that started first.
            if self.receipts.len() >= HOLDERS_KEPT {
                self.receipts.pop_first();
            }
            self.receipts.insert(holder, receipts);
        }
    }

    /// When the ledger can be forgotten.
    pub fn end(&self) -> Timestamp {
        self.window.end
    }
}
