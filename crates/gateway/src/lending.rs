//! The way to the shared counter, which is Redis or else control's database.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use drawgate_limits::{Lender, Level};
use drawgate_model::protocol::{Answer, Lease, LeaseRequest, Question, Standing};

use crate::config::Unreachable;
use crate::shared::Shared;

const PROBE_EVERY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Lending {
    /// Once the counter has let a request wait in vain, no call waits for it until a probe is answered. Anonymous
    /// callers have their own, since a flood of them may fill their own queue.
    is_hanging: [AtomicBool; 2],
    is_failing: AtomicBool,
}

impl Lending {
    pub(crate) fn is_failing(&self) -> bool {
        self.is_failing.load(Relaxed)
    }
}

impl Shared {
    async fn ask_counter(&self, requests: Vec<LeaseRequest>, is_anonymous: bool) -> Option<Vec<Lease>> {
        let (config, patience) = (&self.config.counting, self.config.counting.timeout);
        let ask = async {
            match &config.redis {
                Some(redis) => redis.lease(requests).await,
                None => match self.uplink.ask(Question::Leases(requests), patience * 2).await {
                    Ok(Answer::Leases(leases)) => Ok(leases),
                    Ok(other) => Err(format!("control answered {other:?}")),
                    Err(error) => Err(error.to_string()),
                },
            }
        };
        let answer = tokio::time::timeout(patience, ask).await;
        self.lending.is_hanging[usize::from(is_anonymous)].store(answer.is_err(), Relaxed);
        let answer = answer.unwrap_or_else(|_| Err("it took too long".into()));
        match (self.lending.is_failing.swap(answer.is_err(), Relaxed), &answer) {
            (false, Err(cause)) => tracing::warn!(cause, "the counter of quotas cannot be reached"),
            (true, Ok(_)) => tracing::info!("the counter of quotas answers again"),
            _ => {}
        }
        answer.ok()
    }

    /// Runs until dropped. Redis is tried at the start, so that a wrong URL shows before the first call does.
    pub(crate) async fn probe_counter(&self) {
        let mut is_due = self.config.counting.redis.is_some();
        loop {
            for is_anonymous in [false, true] {
                let is_hanging = self.lending.is_hanging[usize::from(is_anonymous)].load(Relaxed);
                if is_hanging || (!is_anonymous && (std::mem::take(&mut is_due) || self.lending.is_failing())) {
                    self.ask_counter(vec![LeaseRequest::probe(is_anonymous)], is_anonymous).await;
                }
            }
            tokio::time::sleep(PROBE_EVERY).await;
        }
    }
}

impl Lender for Shared {
    async fn lease(&self, requests: Vec<LeaseRequest>) -> Option<Vec<Lease>> {
        let is_anonymous = requests.iter().all(|request| request.is_anonymous);
        match self.lending.is_hanging[usize::from(is_anonymous)].load(Relaxed) {
            true => None,
            false => self.ask_counter(requests, is_anonymous).await,
        }
    }

    /// One by one to Redis, where some shards may count theirs while others fail.
    async fn report(&self, requests: Vec<LeaseRequest>) -> Vec<bool> {
        let size = if self.config.counting.redis.is_some() { 1 } else { requests.len().max(1) };
        let each = requests.chunks(size).map(async |some| vec![self.lease(some.to_vec()).await.is_some(); some.len()]);
        futures_util::future::join_all(each).await.concat()
    }

    /// The limits of plans and applications span environments.
    fn sharers(&self, level: Level) -> Option<u64> {
        let Standing { gateways, peers, .. } = self.uplink.standing();
        let sharers = if matches!(level, Level::Plan | Level::Application) { gateways } else { peers };
        (self.config.counting.unreachable == Unreachable::Share).then_some(sharers.max(1))
    }
}
