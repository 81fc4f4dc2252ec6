//! Removes what has expired, and compacts the change log.

use std::sync::Arc;
use std::time::Duration;

use drawgate_model::Timestamp;
use drawgate_storage::log::{self, Actor};
use drawgate_storage::{audit, definitions, expiry, ledgers, management_tokens, revocations, signing_keys};

use crate::Control;

const CHANGES_KEPT: i64 = 10_000;
/// A node whose clock is this far behind still finds the revocations of tokens that it takes for live.
const CLOCK_SKEW_MS: i64 = 3_600_000;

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
        loop {
            tokio::time::sleep(self.config.purge_interval).await;

            if self.hub.leads()
                && let Err(error) = self.tidy().await
            {
                tracing::warn!(%error, "cannot tidy the database");
            }
        }
    }

    async fn tidy(&self) -> drawgate_storage::Result<()> {
        let mut change = self.database.change(Actor::unnamed("upkeep")).await?;
        let (now, long_ago) = (change.now, Timestamp(change.now.0 - CLOCK_SKEW_MS));
        revocations::purge(&mut change, long_ago).await?;
        ledgers::purge(&mut change, long_ago).await?;
        management_tokens::purge(&mut change, now).await?;
        definitions::purge(&mut change).await?;
        signing_keys::purge(&mut change).await?;
        log::compact(&mut change, CHANGES_KEPT).await?;
        change.commit().await?;
        if let Some(retention) = self.config.site.audit_retention {
            audit::purge(&self.database, now - retention).await?;
        }
        drawgate_storage::cluster::purge(&self.database).await?;
        drawgate_storage::usage::purge(&self.database, |step| now - self.config.retention.of(step)).await?;
        expiry::purge(&self.database, now, long_ago).await
    }
}
