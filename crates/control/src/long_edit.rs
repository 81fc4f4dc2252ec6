//! Runs an edit that may take long, so that it holds up no revocation.
//!
//! An edit first gets a short time under the lock, which is enough for most. Otherwise it is worked out on a scratch copy
//! of the database, and only the rows that differ are written.

use std::time::Duration;

use drawgate_model::Id;
use drawgate_storage::{self as storage, Change};

use crate::edit::{Edit, WriteMode};
use crate::{Caller, Control, Error, Result};

/// An edit that has held the lock for this long is rolled back, and starts again on a scratch copy.
const LONGEST_HOLD: Duration = Duration::from_millis(400);
/// An edit that others have overtaken this often keeps the lock for its last try, so that it always ends.
const TRIES_WITHOUT_LOCK: usize = 3;

pub(crate) struct LongEdit<'c> {
    pub caller: &'c Caller,
    pub mode: WriteMode,
    /// The API whose earlier revisions the edit reads, if it reads any.
    pub api: Option<Id>,
    /// Whether to go to the scratch copy at once.
    pub skips_lock: bool,
}

/// An edit's answer, and its change unless there is nothing to save.
pub(crate) type Finished<T> = (T, Option<Change>);

impl<'c> LongEdit<'c> {
    pub(crate) fn new(caller: &'c Caller, mode: WriteMode) -> Self {
        Self { caller, mode, api: None, skips_lock: false }
    }

    /// `work` may be run several times, so it must have no effect outside its edit.
    pub(crate) async fn run<T, F>(self, control: &Control, work: impl Fn(Edit<'c>) -> F) -> Result<T>
    where
        F: Future<Output = Result<Finished<T>>>,
    {
        let Self { caller, mode, api, skips_lock } = self;
        let database = &control.database;
        if !skips_lock {
            let edit = Edit::begin(database, caller, mode).await?;
            if let Ok(finished) = tokio::time::timeout(LONGEST_HOLD, Box::pin(work(edit))).await {
                let (answer, change) = finished?;
                if let Some(change) = change {
                    change.commit().await?;
                }
                return Ok(answer);
            }
        }
        let copies = if caller.works_on_apis() { &control.scratch_copies } else { &control.consumers_scratch_copies };
        let _turn = copies.acquire().await.map_err(Error::internal)?;
        let on_copy = || async {
            let mut change = database.scratch_change(caller.actor(), api).await?;
            caller.check_still_entitled(&mut change).await?;
            Box::pin(work(Edit::within(change, caller, mode))).await
        };
        for _ in 0..TRIES_WITHOUT_LOCK {
            let (answer, change) = on_copy().await?;
            let Some(change) = change else { return Ok(answer) };
            match change.commit().await {
                Err(storage::Error::Overtaken) => {}
                outcome => return Ok(outcome.map(|_| answer)?),
            }
        }
        tracing::warn!(by = %caller.name, "a long change was overtaken again and again; other changes now wait for it");
        let mut lock = database.change(caller.actor()).await?;
        let (answer, change) = lock.stay_open_for(on_copy()).await??;
        if let Some(change) = change {
            change.commit_scratch(Some(lock)).await?;
        }
        Ok(answer)
    }
}
