//! What all workers of a gateway share.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use drawgate_limits::{Lender, Quotas};
use drawgate_model::protocol::{Answer, Down, Lease, LeaseRequest, NodeRole, Question, Up};
use drawgate_model::snapshot::Digest;
use drawgate_node::{Link, Unreachable, Uplink, Usage, VerifiedToken};
use quick_cache::{OptionsBuilder, UnitWeighter};

use crate::Config;
use crate::snapshot::Snapshot;

const LEASE_PATIENCE: Duration = Duration::from_secs(10);

type TokenCache = quick_cache::sync::Cache<Digest, Arc<VerifiedToken>, UnitWeighter, foldhash::fast::RandomState>;

pub(crate) struct Shared {
    pub config: Config,
    pub snapshot: Arc<ArcSwap<Snapshot>>,
    /// Signature checks by the token's digest. It holds nothing that a change could make untrue.
    pub tokens: Option<TokenCache>,
    pub quotas: Quotas,
    /// One for each worker.
    pub usage: Vec<Usage>,
    uplink: Arc<Uplink>,
}

impl Shared {
    pub(crate) async fn join(config: Config, link: Link<Up, Down>) -> Result<Self, Unreachable> {
        let snapshot = Arc::new(ArcSwap::from_pointee(Snapshot::default()));
        let (role, served) = (NodeRole::Gateway { environment: config.environment.clone() }, snapshot.clone());
        let apply = move |update| served.store(Arc::new(served.load().updated(update)));
        Ok(Self {
            uplink: Uplink::join(link, config.node.clone(), role, apply).await?,
            tokens: token_cache(config.token_cache),
            quotas: Quotas::new(config.clock.clone()),
            usage: (0..config.workers).map(|_| Usage::default()).collect(),
            snapshot,
            config,
        })
    }

    pub(crate) async fn upkeep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.settle(false).await;
        }
    }

    /// Tells control what was used, and hands back leases that are idle or, at the end, all of them.
    pub(crate) async fn settle(&self, ending: bool) {
        for usage in &self.usage {
            self.uplink.report(usage, self.config.clock.now()).await;
        }
        self.quotas.hand_back(ending, self).await;
    }
}

impl Lender for Shared {
    async fn lease(&self, requests: Vec<LeaseRequest>) -> Option<Vec<Lease>> {
        match self.uplink.ask(Question::Leases(requests), LEASE_PATIENCE).await {
            Ok(Answer::Leases(leases)) => Some(leases),
            other => {
                tracing::warn!(answer = ?other, "cannot renew a quota lease");
                None
            }
        }
    }
}

fn token_cache(entries: usize) -> Option<TokenCache> {
    let options = OptionsBuilder::new().estimated_items_capacity(entries).weight_capacity(entries as u64).build().ok();
    let options = options.filter(|_| entries > 0)?;
    Some(TokenCache::with_options(options, UnitWeighter, Default::default(), Default::default()))
}
