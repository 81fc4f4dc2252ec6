//! Grants blocks of quota from the shared ledgers.

use std::collections::HashMap;

use drawgate_limits::Ledger;
use drawgate_model::Period;
use drawgate_model::protocol::{Counter, Lease, LeaseRequest};
use drawgate_storage::{Result, ledgers};
use parking_lot::Mutex;

use super::Hub;

/// On the embedded database no other process counts, so a window of a minute or less is not worth a write to disk.
pub(super) type BriefLedgers = Mutex<HashMap<Counter, Ledger>>;

impl Hub {
    /// One lease for each request, in their order.
    pub(super) async fn lease(&self, requests: &[LeaseRequest]) -> Result<Vec<Lease>> {
        let is_brief = |request: &LeaseRequest| {
            self.database.is_embedded() && matches!(request.counter.per, Period::Seconds(..=60))
        };
        let (brief, mut stored): (Vec<_>, Vec<_>) =
            requests.iter().enumerate().partition(|(_, request)| is_brief(request));
        let mut leases = Vec::with_capacity(requests.len());
        for (index, request) in brief {
            let mut ledgers = self.brief_ledgers.lock();
            leases.push((index, ledgers.entry(request.counter).or_default().lease(request, self.database.clock.now())));
        }
        if !stored.is_empty() {
            // Locked in one order, so that two batches cannot deadlock.
            stored.sort_by_key(|(_, request)| request.counter);
            let mut tx = self.database.write().await?;
            for (index, request) in stored {
                let before: Ledger = ledgers::lock(&mut tx, &request.counter).await?.unwrap_or_default();
                let mut ledger = before.clone();
                leases.push((index, ledger.lease(request, self.database.clock.now())));
                if ledger != before {
                    ledgers::store(&mut tx, &request.counter, &ledger, ledger.end()).await?;
                }
            }
            tx.commit().await?;
        }
        leases.sort_by_key(|(index, _)| *index);
        Ok(leases.into_iter().map(|(_, lease)| lease).collect())
    }

    pub(crate) fn forget_ended_windows(&self) {
        let now = self.database.clock.now();
        self.brief_ledgers.lock().retain(|_, ledger| ledger.end() > now);
    }
}
