//! Starts and stops a gateway's threads.

use std::sync::Arc;

use drawgate_http::server::{Listener, spawn_acceptor};
use drawgate_model::protocol::{Down, Up};
use drawgate_node::Link;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::commands::CommandRunner;
use crate::config::{Config, Keys};
use crate::monitor::Monitor;
use crate::shared::{Shared, StartError};
use crate::{upkeep, worker_thread};

/// A running gateway.
pub struct Gateway {
    shared: Arc<Shared>,
    /// The link to control holds this only weakly.
    _commands: Arc<CommandRunner>,
    draining: watch::Sender<bool>,
    threads: Vec<std::thread::JoinHandle<()>>,
    upkeep: JoinHandle<()>,
}

impl Gateway {
    /// Starts a gateway that follows control over `link`. Returns once it serves its first snapshot.
    pub async fn start(
        config: Config,
        keys: Keys,
        listeners: Vec<Listener>,
        link: Link<Up, Down>,
    ) -> Result<Self, StartError> {
        let shared = Arc::new(Shared::join(config, keys, link).await?);
        let (job_sender, jobs) = mpsc::channel(64);
        // The first worker runs the requests that control sends.
        let mut jobs = Some(jobs);
        let mut queues = Vec::new();
        let mut threads = Vec::new();
        for index in 0..shared.config.workers {
            let (queue, thread) = worker_thread::spawn(index, shared.clone(), jobs.take())?;
            queues.push(queue);
            threads.push(thread);
        }
        let commands = Arc::new(CommandRunner::new(shared.clone(), job_sender));
        shared.uplink.start_reporting(Some(Arc::<CommandRunner>::downgrade(&commands)));
        let draining = watch::Sender::new(false);
        threads.push(spawn_acceptor(listeners, queues, shared.config.max_connections, draining.subscribe())?);
        let upkeep = tokio::spawn(upkeep::run(shared.clone()));
        Ok(Self { shared, _commands: commands, draining, threads, upkeep })
    }

    /// Returns a handle for reading its readiness and its metrics.
    pub fn monitor(&self) -> Monitor {
        Monitor(self.shared.clone())
    }

    /// Stops accepting, lets the calls under way finish within the drain time, and hands back what it has leased.
    pub async fn drain(self) {
        self.draining.send_replace(true);
        let joined = spawn_blocking(|| self.threads.into_iter().all(|thread| thread.join().is_ok())).await;
        if !matches!(joined, Ok(true)) {
            tracing::error!("a gateway thread had failed");
        }
        self.upkeep.abort();
        self.upkeep.await.ok();
        upkeep::finish(&self.shared).await;
    }
}
