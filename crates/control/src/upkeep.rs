//! Removes what has expired, and compacts the change log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use drawgate_model::Timestamp;
use drawgate_storage::log::{self, Actor};
use drawgate_storage::{audit, cluster, definitions, expiry, ledgers, management_tokens, revocations, signing_keys};

use crate::Control;

const CHANGES_KEPT: i64 = 10_000;
/// A node whose clock is this far behind still finds the revocations of tokens that it takes for live.
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

/// A clock that has jumped ahead is believed only once it has stayed there for this long.
const PROBATION: Duration = Duration::from_secs(86_400);
const SMALL_JUMP: Duration = Duration::from_secs(60);

/// The time for purging. A clock that is wrongly ahead would purge revocations that are needed again once it is put right.
struct WaryClock {
    believed: Timestamp,
    since: Instant,
}

impl WaryClock {
    fn read(&mut self, shown: Timestamp) -> Timestamp {
        let expected = self.believed + self.since.elapsed();
        if shown.since(expected) > SMALL_JUMP && self.since.elapsed() < PROBATION {
            return expected;
        }
        (self.believed, self.since) = (shown, Instant::now());
        shown
    }
}

impl Control {
    /// Runs until dropped.
    pub async fn upkeep(self: Arc<Self>) {
        tokio::join!(self.tidy_regularly(), self.deliver_regularly(), async {
            loop {
                tokio::time::sleep(Duration::from_secs(5)).await;
                self.config.sign_ins.forget_expired();
                self.pace.forget_past(self.database.clock.now());
            }
        });
    }

    async fn tidy_regularly(&self) {
        let mut clock = WaryClock { believed: self.database.clock.now(), since: Instant::now() };
        let started = Instant::now();
        loop {
            tokio::time::sleep(self.config.purge_interval).await;
            let now = clock.read(self.database.clock.now());
            // A clock that has been wrong since the start shows no jump.
            let margin = if started.elapsed() < PROBATION { revocations::CLOCK_ERROR } else { CLOCK_SKEW };
            if self.hub.leads()
                && let Err(error) = self.tidy(now, margin).await
            {
                tracing::warn!(%error, "cannot tidy the database");
            }
        }
    }

    /// What stops a token from being used is kept for `margin` after the token has expired.
    async fn tidy(&self, now: Timestamp, margin: Duration) -> drawgate_storage::Result<()> {
        let mut change = self.database.change(Actor::unnamed("upkeep")).await?;
        change.now = now.min(cluster::now(&self.database, &mut change).await?);
        let (now, long_ago) = (change.now, change.now - margin);
        revocations::purge(&mut change, long_ago).await?;

        management_tokens::purge(&mut change, now).await?;
        definitions::purge(&mut change).await?;
        signing_keys::purge(&mut change).await?;
        log::compact(&mut change, CHANGES_KEPT).await?;
        change.commit().await?;
        if let Some(retention) = self.config.site.audit_retention {
            audit::purge(&self.database, now - retention).await?;
        }
        ledgers::purge(&self.database, now - CLOCK_SKEW).await?;
        cluster::purge(&self.database).await?;
        drawgate_storage::usage::purge(&self.database, |step| now - self.config.retention.of(step)).await?;
        expiry::purge(&self.database, now, long_ago).await
    }
}
