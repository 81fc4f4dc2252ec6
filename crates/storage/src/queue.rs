//! Has the changes of one process wait for each other here, and not at the database.
//!
//! A waiting change then holds no connection. And if the process is paused, the database has only one change of it to
//! give up on, not a whole line of them in turn.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Error, Result};

/// The change in front may be stuck on a dead connection, so after this long a few others try beside it.
const PATIENCE: Duration = Duration::from_secs(5);
const OVERTAKERS: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Queue {
    first: Arc<Semaphore>,
    overtakers: Arc<Semaphore>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { first: Arc::new(Semaphore::new(1)), overtakers: Arc::new(Semaphore::new(OVERTAKERS)) }
    }
}

impl Queue {
    /// The turn lasts until it is dropped.
    pub(crate) async fn turn(&self) -> Result<OwnedSemaphorePermit> {
        let overtake = async {
            tokio::time::sleep(PATIENCE).await;
            self.overtakers.clone().acquire_owned().await
        };
        let turn = tokio::select! {
            turn = self.first.clone().acquire_owned() => turn.ok(),
            turn = overtake => turn.ok(),
            () = tokio::time::sleep(LONGEST_WAIT) => None,
        };
        turn.ok_or_else(|| Error::Unusable("other changes have held it up for too long".into()))
    }
}
