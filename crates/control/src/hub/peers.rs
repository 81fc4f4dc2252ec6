//! The other processes on the same database. They meet there, so none needs to know another's address.

use std::sync::Arc;
use std::time::Duration;

use drawgate_model::Id;
use drawgate_model::protocol::{Errand, Undone};
use drawgate_storage::cluster;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

use super::errands::{Found, Way};
use super::{Hub, Node};
use crate::Result;

const BEAT: Duration = Duration::from_secs(1);
/// How often the database is asked for changes and errands: with company, and alone.
const TICK: Duration = Duration::from_millis(20);
const LONE_TICK: Duration = Duration::from_millis(200);
const FIRST_GLANCE: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(2);

fn remote(others: Vec<(Id, Vec<Node>)>) -> Vec<Node> {
    let nodes = others.into_iter().flat_map(|(process, nodes)| nodes.into_iter().map(move |node| (process, node)));
    nodes.map(|(process, node)| Node { way: Way::Through(process), ..node }).collect()
}

/// Each pause is a little longer, so that a long wait does not keep the database busy.
async fn pause(began: Instant) {
    sleep(FIRST_GLANCE.max(began.elapsed() / 10).min(LONE_TICK)).await;
}

impl Hub {
    /// To be called before the process says that it is ready. From then on it is waited for, and has missed nothing.
    pub async fn join_peers(&self) -> Result<()> {
        if self.database.is_shared() {
            self.announce().await?;
            self.refresh_peers().await?;
            let (newest, _) = cluster::news(&self.database, self.process).await?;
            self.database.note_change(newest);
            self.unconfirmed_here(newest, cluster::SILENCE).await;
        }
        Ok(())
    }

    /// Spares the others a wait for this process to fall silent.
    pub async fn leave_peers(&self) {
        if self.database.is_shared() {
            timeout(PATIENCE, cluster::leave(&self.database, self.process)).await.ok();
        }
    }

    /// Whether this is the process that does what one should do for all. It is the oldest.
    pub(crate) fn leads(&self) -> bool {
        self.peers.lock().iter().all(|node| !matches!(node.way, Way::Through(other) if other < self.process))
    }

    async fn announce(&self) -> Result<()> {
        let (_turn, nodes) = (self.announcing.lock().await, self.nodes_here());
        let least = nodes.iter().filter_map(Node::awaited).min().unwrap_or(i64::MAX);
        Ok(cluster::announce(&self.database, self.process, least, &nodes).await?)
    }

    async fn refresh_peers(&self) -> Result<()> {
        *self.peers.lock() = remote(cluster::others(&self.database, self.process, None).await?);
        Ok(())
    }

    /// Those of this process first. If the database does not answer, the others are as they were last seen.
    pub async fn nodes(&self) -> Vec<Node> {
        if self.database.is_shared() {
            timeout(PATIENCE, self.refresh_peers()).await.ok();
        }
        self.nodes_last_seen()
    }

    pub(super) fn nodes_last_seen(&self) -> Vec<Node> {
        [self.nodes_here(), self.peers.lock().clone()].concat()
    }

    /// Runs until dropped.
    pub(crate) async fn follow_peers(self: &Arc<Self>) {
        if self.database.is_shared() {
            tokio::join!(self.announce_regularly(), self.look_for_news());
        }
    }

    async fn announce_regularly(&self) {
        let (mut nodes, mut is_failing) = (self.nodes.subscribe(), false);
        let progress = |all: &super::Nodes| all.values().map(Node::awaited).collect::<Vec<_>>();
        loop {
            let told = progress(&nodes.borrow());
            // A connection that hangs must not keep the next beat from trying another.
            let beat = timeout(PATIENCE, async { self.announce().await.and(self.refresh_peers().await) }).await;
            let failure = beat.map_or(Some("it took too long".into()), |it| it.err().map(|error| error.to_string()));
            if let Some(error) = failure.as_ref().filter(|_| !is_failing) {
                tracing::warn!(error, "cannot tell the other processes that this one is there");
            }
            is_failing = failure.is_some();
            timeout(BEAT, nodes.wait_for(|all| progress(all) != told)).await.map(drop).ok();
        }
    }

    async fn look_for_news(self: &Arc<Self>) {
        loop {
            let is_alone = self.peers.lock().is_empty();
            sleep(if is_alone { LONE_TICK } else { TICK }).await;
            let Ok(Ok((newest, has_errands))) = timeout(PATIENCE, cluster::news(&self.database, self.process)).await
            else {
                sleep(LONE_TICK).await;
                continue;
            };
            self.database.note_change(newest);
            if has_errands && let Ok(Ok(errands)) = timeout(PATIENCE, cluster::take(&self.database, self.process)).await
            {
                errands
                    .into_iter()
                    .for_each(|(id, sealed)| drop(tokio::spawn(self.clone().run_for_a_peer(id, sealed))));
            }
        }
    }

    /// What cannot be read is not taken for confirmed.
    pub(super) async fn unconfirmed_elsewhere(&self, change: i64, wait: Duration) -> Vec<String> {
        let (began, mut behind) = (Instant::now(), vec!["(the other processes)".to_owned()]);
        while self.database.is_shared() {
            if let Ok(Ok(others)) = timeout(PATIENCE, cluster::others(&self.database, self.process, Some(change))).await
            {
                behind = remote(others).into_iter().filter(|node| node.lacks(change)).map(|node| node.name).collect();
            }
            if behind.is_empty() || began.elapsed() >= wait {
                return behind;
            }
            pause(began).await;
        }
        Vec::new()
    }

    /// An errand may hold a caller's token, and a finding a backend's reply.
    fn seal(&self, what: &str, id: Id, value: &impl Serialize) -> Result<String> {
        Ok(self.master_key.seal(&format!("{what}/{id}"), &serde_json::to_vec(value)?)?)
    }

    fn open<T: DeserializeOwned>(&self, what: &str, id: Id, sealed: &str) -> Result<T> {
        Ok(serde_json::from_slice(&self.master_key.open(&format!("{what}/{id}"), sealed)?)?)
    }

    pub(super) async fn ask_through(&self, process: Id, node: Id, errand: Errand) -> Found {
        let (id, began, patience) = (Id::generate(), Instant::now(), errand.patience());
        let exchange = async {
            cluster::send(&self.database, id, process, &self.seal("errand", id, &(node, errand))?).await?;
            loop {
                pause(began).await;
                if let Some(sealed) = cluster::finding(&self.database, id).await? {
                    return self.open::<Found>("finding", id, &sealed);
                }
            }
        };
        let found = timeout(patience, exchange).await.ok().and_then(Result::ok);
        timeout(PATIENCE, cluster::forget(&self.database, id)).await.ok();
        found.unwrap_or_else(|| Err(Undone::Failed("the node did not answer".into())))
    }

    async fn run_for_a_peer(self: Arc<Self>, id: Id, sealed: String) -> Result<()> {
        let asked = self.open::<(Id, Errand)>("errand", id, &sealed).ok();
        let found = match asked.and_then(|(node, errand)| Some((self.nodes.borrow().get(&node)?.clone(), errand))) {
            Some((node, errand)) => self.ask(&node, errand).await,
            None => Err(Undone::Failed("the node has gone, or is of a release that cannot do this".into())),
        };
        Ok(cluster::answer(&self.database, id, &self.seal("finding", id, &found)?).await?)
    }
}
