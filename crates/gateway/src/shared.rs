//! What all workers of a gateway share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use arc_swap::ArcSwap;
use drawgate_issuers::Means;
use drawgate_limits::Counters;
use drawgate_model::Timestamp;
use drawgate_model::protocol::{Down, NodeRole, TargetDown, Up};
use drawgate_node::{Link, Uplink, Usage};
use drawgate_outbound::Dialer;
use tokio::sync::{mpsc, watch};

use crate::api::Workshop;
use crate::assertion::Assertions;
use crate::cache::Cache;
use crate::edge::tls;
use crate::errand::Job;
use crate::lasting::Lasting;
use crate::lending::Lending;
use crate::observe::{Exporter, Failures, Statistics};
use crate::snapshot::Snapshot;
use crate::tokens::{KeyManagers, Tokens};
use crate::{Config, Keys, StartError, backend};

const ASSERTIONS_KEPT: usize = 100_000;

pub(crate) struct Shared {
    pub config: Config,
    pub snapshot: Arc<ArcSwap<Snapshot>>,
    pub workshop: Arc<Workshop>,
    pub tokens: Tokens,
    pub door: Option<crate::Door>,
    pub assertions: Assertions,
    pub counters: Counters,
    pub lending: Lending,
    /// One for each worker.
    pub usage: Vec<Usage>,
    /// Says that the snapshot has been replaced.
    pub changes: watch::Receiver<()>,
    pub tls: tls::Configs,
    pub cache: Cache,
    pub in_flight: AtomicUsize,
    /// The bytes of all the bodies that are held whole.
    pub buffered: AtomicUsize,
    pub statistics: Option<Statistics>,
    pub exporter: Option<Arc<Exporter>>,
    /// One for each worker, as the next.
    pub failures: Vec<Failures>,
    /// Each open connection holds a copy.
    pub tickets: Vec<Arc<()>>,
    /// To the first worker.
    pub jobs: mpsc::Sender<Job>,
    pub uplink: Arc<Uplink>,
}

impl Shared {
    pub(crate) async fn join(
        config: Config,
        keys: Keys,
        link: Link<Up, Down>,
        jobs: mpsc::Sender<Job>,
    ) -> Result<Self, StartError> {
        let snapshot = Arc::new(ArcSwap::from_pointee(Snapshot::default()));
        let (role, served) = (NodeRole::Gateway { environment: config.environment.clone() }, snapshot.clone());
        let dialer = Arc::new(Dialer::new(config.networks.clone(), config.dns_servers.clone()));
        let (backends, means) =
            (backend::Parts::new(dialer.clone()), Means { dialer, key: keys.vault, clock: config.clock.clone() });
        let (workshop, (changed, changes)) = (
            Arc::new(Workshop {
                means,
                backends,
                in_flight: Lasting::default(),
                buffered: Lasting::default(),
                meters: 1.into(),
            }),
            watch::channel(()),
        );
        let key_managers =
            KeyManagers::new(&config, keys.key_manager).map_err(|error| StartError::KeyManagers(error.to_string()))?;
        let compiling = workshop.clone();
        let apply = move |update| {
            served.store(Arc::new(served.load().updated(update, &compiling)));
            changed.send_replace(());
            served.load().latest_unserved()
        };
        Ok(Self {
            changes,
            workshop,
            tls: tls::Configs::new(snapshot.clone(), keys.certificate)?,
            cache: Cache::new(config.cache_size, config.max_cached_reply).map_err(StartError::Cache)?,
            in_flight: AtomicUsize::new(0),
            buffered: AtomicUsize::new(0),
            uplink: Uplink::join(link, config.node.clone(), role, apply).await?,
            door: keys.door,
            tokens: Tokens::new(config.validation.cache, config.validation.asks_about_jwts, key_managers),
            assertions: Assertions::new(ASSERTIONS_KEPT),
            counters: Counters::new(config.clock.clone(), config.max_limit_keys, config.counting.is_alone),
            lending: Lending::default(),
            usage: (0..config.workers).map(|_| Usage::default()).collect(),
            statistics: config
                .observing
                .statistics
                .clone()
                .map(|it| Statistics::new(it, config.workers, config.clock.now())),
            exporter: config
                .observing
                .tracing
                .clone()
                .map(|it| Exporter::new(it, &config.node, &config.environment).into()),
            failures: (0..config.workers).map(|_| Failures::new(config.observing.recent_failures)).collect(),
            tickets: (0..config.workers).map(|_| Arc::default()).collect(),
            jobs,
            snapshot,
            config,
        })
    }

    /// Whether a revocation may have been missed for longer than the operator allows.
    pub(crate) fn is_stale(&self, now: Timestamp) -> bool {
        self.config.max_stale.is_some_and(|most| now.since(self.uplink.vouched_at()) > most)
    }

    /// Runs until dropped. Each part waits for someone else, so none may hold up another.
    pub(crate) async fn upkeep(self: Arc<Self>) {
        let statistics = self.statistics.as_ref().map(|statistics| statistics.upkeep(&self));
        tokio::join!(
            self.report_regularly(),
            self.probe_counter(),
            if_any(statistics),
            if_any(self.exporter.clone().map(Exporter::upkeep))
        );
    }

    /// To be called after the last call.
    pub(crate) async fn finish(&self) {
        tokio::join!(
            self.settle(true),
            if_any(self.statistics.as_ref().map(|statistics| statistics.finish(self))),
            if_any(self.exporter.clone().map(Exporter::finish)),
            if_any(self.config.observing.access_log.clone().map(crate::AccessLog::finish)),
        );
    }

    async fn report_regularly(&self) {
        let (mut reported, mut serial) = (Vec::new(), 0);
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.settle(false).await;
            let snapshot = self.snapshot.load_full();
            if std::mem::replace(&mut serial, snapshot.serial) != snapshot.serial {
                self.failures.iter().for_each(|failures| failures.forget_unserved(&snapshot));
            }
            drop(snapshot);
            let down = self.targets_down();
            if down != reported && self.uplink.tell(Up::TargetsDown(down.clone())).await.is_ok() {
                reported = down;
            }
        }
    }

    fn targets_down(&self) -> Vec<TargetDown> {
        let (snapshot, now, mut all) = (self.snapshot.load_full(), self.config.clock.now(), Vec::new());
        for api in snapshot.monitored.values() {
            let down = api.backends().flat_map(|backend| backend.down(now));
            all.extend(down.map(|(url, cause)| TargetDown { api: api.id, url: url.to_string(), cause: cause.into() }));
        }
        all.sort_unstable();
        all
    }

    /// Tells control what was used, and hands back leases that are idle or, at the end, all of them.
    async fn settle(&self, ending: bool) {
        for usage in &self.usage {
            self.uplink.report(usage, self.config.clock.now()).await;
        }
        let excess = self.counters.take_excess();
        if !excess.is_empty()
            && self
                .uplink
                .tell(Up::Statistics(drawgate_model::protocol::Statistics { excess, ..Default::default() }))
                .await
                .is_err()
        {
            tracing::warn!("cannot report what soft limits have let pass");
        }
        self.counters.tidy(ending, self).await;
        if ending {
            self.uplink.leave().await;
        }
    }
}

async fn if_any(work: Option<impl Future<Output = ()>>) {
    if let Some(work) = work {
        work.await;
    }
}
