//! Delivers what is in the outbox. Each webhook, and email, has a task of its own, so a slow one holds up no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::Id;
use drawgate_storage::outbox;
use tokio::task::{AbortHandle, JoinSet};

use crate::Control;

/// Commits of this process are seen at once. This finds retries, and what other processes wrote.
const POLL: Duration = Duration::from_secs(1);
pub(super) const PATIENCE: Duration = Duration::from_secs(15);
/// After this, a message whose sender has died is taken again.
const CLAIM: Duration = Duration::from_secs(60);
/// In seconds, after each failed attempt. Together they last a day.
const PAUSES: [u64; 8] = [2, 10, 60, 300, 1800, 7200, 21_600, 57_600];

pub(super) struct Undelivered {
    pub why: String,
    /// Trying again cannot help.
    pub is_final: bool,
}

impl Undelivered {
    pub(super) fn for_now(why: impl ToString) -> Self {
        Self { why: why.to_string(), is_final: false }
    }

    pub(super) fn for_good(why: impl ToString) -> Self {
        Self { why: why.to_string(), is_final: true }
    }
}

impl Control {
    /// Runs until dropped.
    pub(crate) async fn deliver_regularly(self: &Arc<Self>) {
        let (mut tasks, mut busy) = (JoinSet::new(), HashMap::<Option<Id>, AbortHandle>::new());
        let mut committed = self.database.committed();
        loop {
            tokio::time::timeout(POLL, committed.changed()).await.ok();
            while tasks.try_join_next().is_some() {}
            busy.retain(|_, task| !task.is_finished());
            // The hub reports a database that is down.
            let Ok(mut tx) = self.database.read().await else { continue };
            for channel in outbox::channels_due(&mut tx, self.database.clock.now()).await.unwrap_or_default() {
                let control = self.clone();
                busy.entry(channel).or_insert_with(|| {
                    tasks.spawn(async move {
                        if let Err(error) = control.deliver_due(channel).await {
                            tracing::warn!(%error, "cannot work through the outbox");
                        }
                    })
                });
            }
        }
    }

    async fn deliver_due(&self, channel: Option<Id>) -> drawgate_storage::Result<()> {
        loop {
            let (mut tx, now) = (self.database.write().await?, self.database.clock.now());
            let Some(message) = outbox::take(&mut tx, channel, now, now + CLAIM).await? else { return Ok(()) };
            tx.commit().await?;
            let attempt = async {
                match channel {
                    Some(webhook) => self.call_webhook(webhook, &message).await,
                    None => self.send_letter(&message).await,
                }
            };
            let late = |_| Err(Undelivered::for_now(format!("no answer came in {} seconds", PATIENCE.as_secs())));
            let failure = tokio::time::timeout(PATIENCE, attempt).await.unwrap_or_else(late).err();
            let pause = failure.as_ref().filter(|it| !it.is_final).and(PAUSES.get(message.attempts as usize - 1));
            if let Some(Undelivered { why, .. }) = &failure {
                let (webhook, will_retry) = (channel.map(|id| id.to_string()), pause.is_some());
                tracing::warn!(delivery = %message.id, webhook, why, will_retry, "a message was not delivered");
            }
            let retry_at = pause.map(|seconds| self.database.clock.now() + Duration::from_secs(*seconds));
            let mut tx = self.database.write().await?;
            outbox::settle(&mut tx, message.id, failure.map(|it| it.why), retry_at).await?;
            tx.commit().await?;
        }
    }
}
