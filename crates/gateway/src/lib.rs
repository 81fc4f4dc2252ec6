//! The gateway: listeners, the request pipeline and backend pools. It never touches the database.
//!
//! One thread accepts connections and spreads them over workers. Each worker is a single-threaded runtime with
//! pools of its own, and reads an immutable snapshot that changes replace as a whole.

mod api;
mod assertion;
mod authenticate;
mod backend;
mod body;
mod buffer;
mod cache;
mod config;
mod cors;
mod dialect;
mod edge;
mod errand;
mod flight;
mod headers;
mod lasting;
mod lending;
mod location;
mod mediate;
mod observe;
mod pipeline;
mod prototype;
mod refusal;
mod relay;
mod request_id;
mod scene;
mod shared;
mod snapshot;
mod throttle;
mod tokens;

mod validate;
mod vault;
mod wire;
mod worker;

use std::io;
use std::sync::Arc;

use drawgate_model::protocol::{Down, Up};
use drawgate_node::{Link, Unreachable};
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};

pub use config::{
    Config, Counting, Door, LocalKeyManager, Observing, Remote, StatisticsConfig, Tracing, Transport, Validation,
};
pub use edge::accept::{Listener, ListenerKind};
pub use observe::{AccessLog, Monitor};
use shared::Shared;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Control(#[from] Unreachable),
    #[error("cannot start the gateway's threads: {0}")]
    Threads(#[from] io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot set up the cache: {0}")]
    Cache(String),
    #[error("cluster.keys: {0}")]
    KeyManagers(String),
}

/// The keys that a gateway is trusted with.
pub struct Keys {
    /// For the names that no `Certificate` serves.
    pub certificate: Arc<dyn rustls::server::ResolvesServerCert>,
    /// Opens the secrets that control sends.
    pub vault: Arc<drawgate_tokens::SealingKey>,
    pub key_manager: Option<LocalKeyManager>,
    pub door: Option<Door>,
}

pub struct Gateway {
    shared: Arc<Shared>,
    draining: watch::Sender<bool>,
    threads: Vec<std::thread::JoinHandle<()>>,
    upkeep: JoinHandle<()>,
}

impl Gateway {
    /// Returns once the first snapshot is being served.
    pub async fn start(
        config: Config,
        keys: Keys,
        listeners: Vec<Listener>,
        link: Link<Up, Down>,
    ) -> Result<Self, StartError> {
        let (jobs, queued) = tokio::sync::mpsc::channel(64);
        let (shared, mut queued) = (Arc::new(Shared::join(config, keys, link, jobs).await?), Some(queued));
        let draining = watch::Sender::new(false);
        let workers = (0..shared.config.workers).map(|index| worker::spawn(index, shared.clone(), queued.take()));
        let (inboxes, mut threads): (Vec<edge::accept::Inbox>, Vec<_>) =
            workers.collect::<io::Result<Vec<_>>>()?.into_iter().unzip();
        shared.uplink.begin_duties(Some(Arc::<Shared>::downgrade(&shared)));
        threads.push(edge::accept::spawn(listeners, inboxes, shared.config.max_connections, draining.subscribe())?);
        Ok(Self { upkeep: tokio::spawn(shared.clone().upkeep()), shared, draining, threads })
    }

    pub fn monitor(&self) -> Monitor {
        Monitor(self.shared.clone())
    }

    /// Stops accepting, lets calls under way finish within the drain time, and hands back what was leased.
    pub async fn drain(self) {
        self.draining.send_replace(true);
        let joined = spawn_blocking(|| self.threads.into_iter().all(|thread| thread.join().is_ok())).await;
        if !matches!(joined, Ok(true)) {
            tracing::error!("a gateway thread had failed");
        }
        self.upkeep.abort();
        self.upkeep.await.ok();
        self.shared.finish().await;
    }
}
