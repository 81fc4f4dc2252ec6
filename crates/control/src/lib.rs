//! The management services, their REST API, and the hub that nodes follow.
//!
//! Every change takes one path: a service opens an [`edit::Edit`], which writes the resource, its audit entry and
//! the change log in one transaction.

mod bootstrap;
mod breaking;
mod caller;
mod diff;
mod edit;
mod error;
mod hub;
mod kinds;
mod long_edit;
mod notify;
mod pace;
mod prepare;
mod redact;
mod resource;
mod rest;
mod schema;
pub mod services;
mod site;
mod tickets;
mod upgrade;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use drawgate_storage::Database;
use drawgate_tokens::{SealingKey, SignIns};
use tokio::sync::Semaphore;

pub use bootstrap::{ADMIN, check_key, check_master_key, first_plans, found};
pub use caller::Caller;
pub use diff::FieldChange;
pub use edit::{Action, Outcome};
pub use error::{Error, Result};
pub use hub::Hub;
pub use notify::Mailer;
pub use resource::{Deployed, Resource};
pub use rest::{FAILED_NODES_HEADER, LOST_CALLS_HEADER, LOST_NODES_HEADER, UNCONFIRMED_HEADER, openapi};
pub use schema::manifest_schema;
pub use site::{Retention, SignupMode, Site, Urls};
pub use upgrade::{finish_restore, upgrade};

pub struct Config {
    /// The largest request body, which is in effect the largest `apply`.
    pub max_body: usize,
    pub session_lifetime: Duration,
    pub urls: Urls,
    pub site: Site,
    pub retention: Retention,
    pub networks: drawgate_http::NetworkRules,
    pub dialer: Arc<drawgate_http::Dialer>,
    pub lifetimes: drawgate_model::TokenLifetimes,
    pub max_revocations: i64,
    /// How many applications one owner may have, unless an administrator makes them.
    pub max_applications: usize,
    pub purge_interval: Duration,
    pub sign_ins: Arc<SignIns>,
    pub master_key: Arc<SealingKey>,
}

pub struct Control {
    config: Config,
    database: Database,
    pub hub: Arc<Hub>,
    rotating: tokio::sync::Mutex<()>,
    /// Reading a large body takes several times its size in memory, so few are read at once.
    large_bodies: Semaphore,
    /// Apart, so that consumers cannot hold up those who work on APIs.
    consumers_large_bodies: Semaphore,
    /// A scratch copy holds all resources in memory, so there is one at a time, and one more for consumers.
    scratch_copies: Semaphore,
    consumers_scratch_copies: Semaphore,
    /// Few of the descriptions that strangers may ask for are read at once.
    public_definitions: Arc<Semaphore>,
    trials: pace::Permits,
    pace: pace::Pace,
    deriving_key: tokio::sync::OnceCell<drawgate_model::snapshot::Digest>,
}

impl Control {
    pub fn new(config: Config, database: Database, hub: Arc<Hub>) -> Arc<Self> {
        Arc::new(Self {
            config,
            database,
            hub,
            rotating: Default::default(),
            large_bodies: Semaphore::new(2),
            consumers_large_bodies: Semaphore::new(1),
            scratch_copies: Semaphore::new(1),
            consumers_scratch_copies: Semaphore::new(1),
            public_definitions: Arc::new(Semaphore::new(2)),
            trials: Default::default(),
            pace: Default::default(),
            deriving_key: Default::default(),
        })
    }

    /// Waits until the connected nodes serve all that this process has committed, and names those that do not.
    pub async fn confirm_all(&self, wait: Duration) -> hub::Progress {
        let newest = *self.database.committed().borrow();
        self.hub.progress(newest, wait).await
    }
}

/// Runs work that takes long enough to hold up the other tasks of a runtime.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

/// Keeps `seat` until the work is over, also if the caller hangs up, since what runs off the thread would go on.
async fn seated<T: Send + 'static>(
    seat: impl Send + 'static,
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    tokio::spawn(async move { (work.await, seat).0 }).await.map_err(Error::internal)
}
