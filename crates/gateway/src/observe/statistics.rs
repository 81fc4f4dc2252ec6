//! Takes the workers' counts, keeps the totals that Prometheus reads, and gets reports to control.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::protocol::{Question, UsageReport};
use drawgate_model::{Id, Timestamp};
use drawgate_stats::{Batch, Figures, Recorder, Spool, Sum, Tallies};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::StatisticsConfig;
use crate::shared::Shared;
use crate::snapshot::Snapshot;

/// About 16 MiB. Past it, counts are saved before their time.
const HEAVIEST: usize = 1 << 16;
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);
const PARTING_PATIENCE: Duration = Duration::from_secs(10);
/// The operations that find no room among the metrics.
pub(super) const OTHER: &str = "(other)";

pub(crate) struct Statistics {
    /// One for each worker.
    pub recorders: Vec<Recorder>,
    pub(super) collected: Mutex<Collected>,
    pub spool: Mutex<Spool>,
    config: StatisticsConfig,
    delivering: tokio::sync::Mutex<()>,
    spooled: Notify,
}

#[derive(Default)]
pub(super) struct Collected {
    unsaved: Batch,
    weight: usize,
    saved_at: Timestamp,
    /// Since the start, by API and operation.
    pub totals: Tallies<(Id, String), Figures>,
}

fn read_left(file: &Path) -> Vec<UsageReport> {
    let Ok(bytes) = std::fs::read(file) else { return Vec::new() };
    let warn = |error: &_| tracing::error!(file = %file.display(), %error, "the last run's statistics are lost");
    serde_json::from_slice(&bytes).inspect_err(warn).unwrap_or_default()
}

impl Statistics {
    pub(crate) fn new(config: StatisticsConfig, workers: usize, now: Timestamp) -> Self {
        Self {
            recorders: (0..workers).map(|_| Recorder::default()).collect(),
            collected: Mutex::new(Collected { saved_at: now, ..Collected::default() }),
            spool: Mutex::new(Spool::new(config.spool, config.file.as_deref().map(read_left).unwrap_or_default())),
            config,
            delivering: Default::default(),
            spooled: Notify::new(),
        }
    }

    pub(super) fn collect(&self, collected: &mut Collected, snapshot: &Snapshot) {
        let mut batch = Batch::default();
        for recorder in &self.recorders {
            collected.weight += recorder.weight();
            recorder.drain_into(&mut batch);
        }
        let is_served = |(api, operation): &(Id, String)| {
            let has_it = |api: &Arc<crate::api::Api>| api.templates.iter().any(|(label, _)| label == operation);
            *api == Id::default() || snapshot.apis.get(api).is_some_and(|api| operation.is_empty() || has_it(api))
        };
        let totals = &mut collected.totals;
        let before = totals.len();
        totals.retain(|key, _| is_served(key));
        // There is room again, and what it counted may be gone.
        if totals.len() < before {
            totals.remove(&(Id::default(), OTHER.into()));
        }
        totals.shrink_to(totals.len() * 2);
        for ((_, api, operation), series) in &batch {
            let key = Some((*api, operation.clone())).filter(|key| totals.contains_key(key) || is_served(key));
            let has_room = |key: &_| totals.len() < self.config.most_metered || totals.contains_key(key);
            if let Some(key) = key.map(|key| if has_room(&key) { key } else { (Id::default(), OTHER.into()) }) {
                totals.entry(key).or_default().add_series(series);
            }
        }
        if collected.unsaved.is_empty() { collected.unsaved = batch } else { collected.unsaved.add(&batch) }
    }

    fn save(&self, shared: &Shared) {
        let (collected, snapshot) = (&mut *self.collected.lock(), shared.snapshot.load_full());
        self.collect(collected, &snapshot);
        (collected.weight, collected.saved_at) = (0, shared.config.clock.now());
        let environment = snapshot.mirror.held.environment.unwrap_or_default();
        let spool = &mut *self.spool.lock();
        let before = spool.lost_calls;
        spool.add(std::mem::take(&mut collected.unsaved), environment);
        if spool.lost_calls > before {
            tracing::error!(calls = spool.lost_calls - before, "the spool is full, and statistics are lost");
        }
    }

    async fn deliver(&self, shared: &Shared) -> Result<(), drawgate_node::Unreachable> {
        let _turn = self.delivering.lock().await;
        loop {
            let Some(report) = self.spool.lock().oldest() else { return Ok(()) };
            shared.uplink.ask(Question::StoreUsage(report), PATIENCE).await?;
            self.spool.lock().acknowledge();
        }
    }

    /// For a reader who is waiting.
    pub(crate) async fn save_now(&self, shared: &Shared) {
        // While reports back up, more and smaller ones would only fill the spool sooner.
        if self.spool.lock().calls() == 0 {
            self.save(shared);
            self.spooled.notify_one();
        }
        self.deliver(shared).await.ok();
    }

    /// Runs until dropped.
    pub(crate) async fn upkeep(&self, shared: &Shared) {
        let saving = async {
            let round = |at: Timestamp| at.0 / self.config.interval.as_millis() as i64;
            loop {
                tokio::time::sleep(Duration::from_millis(500)).await;
                let (weight, saved_at) = {
                    let it = self.collected.lock();
                    (it.weight, it.saved_at)
                };
                let weight = weight + self.recorders.iter().map(Recorder::weight).sum::<usize>();
                if weight > HEAVIEST || round(saved_at) != round(shared.config.clock.now()) {
                    self.save(shared);
                    self.spooled.notify_one();
                }
            }
        };
        let delivering = async {
            let mut is_failing = false;
            loop {
                if let Err(error) = self.deliver(shared).await {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(%error, "cannot store statistics; they wait in the spool");
                    }
                    tokio::time::sleep(RETRY).await;
                } else {
                    is_failing = false;
                    self.spooled.notified().await;
                }
            }
        };
        tokio::join!(saving, delivering);
    }

    /// What cannot be stored now is left for the next run. Since a report counts once, the file may outlive its use.
    pub(crate) async fn finish(&self, shared: &Shared) {
        self.save(shared);
        tokio::time::timeout(PARTING_PATIENCE, self.deliver(shared)).await.ok();
        let (calls, left) = {
            let spool = &mut *self.spool.lock();
            (spool.calls(), spool.take())
        };
        let kept = match &self.config.file {
            Some(file) if left.is_empty() => return drop(std::fs::remove_file(file)),
            Some(file) => keep(file, &left),
            None if left.is_empty() => return,
            None => Err(std::io::Error::other("this node keeps nothing on its disk")),
        };
        match kept {
            Ok(()) => tracing::warn!(calls, "statistics could not be stored, and wait for the next start"),
            Err(error) => tracing::error!(calls, %error, "statistics could not be stored, and are lost"),
        }
    }
}

fn keep(file: &Path, reports: &[UsageReport]) -> std::io::Result<()> {
    drawgate_node::write_private(file, &serde_json::to_vec(reports)?)
}
