//! The other processes on the same database. They meet there, so none needs to know another's address.

use std::sync::Arc;
use std::time::Duration;

use drawgate_model::Id;
use drawgate_model::protocol::{CommandError, NodeCommand, NodeRole};
use drawgate_storage::cluster;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

use super::commands::{Found, Way};
use super::roster::{Presence, Roster};
use super::{Hub, Node, Progress};
use crate::Result;

const BEAT: Duration = Duration::from_secs(1);
/// How often the database is asked for changes and commands: with company, and alone.
const TICK: Duration = Duration::from_millis(20);
const LONE_TICK: Duration = Duration::from_millis(200);
const FIRST_GLANCE: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(2);

/// Each pause is a little longer, so that a long wait does not keep the database busy.
fn pause(began: Instant) -> Duration {
    FIRST_GLANCE.max(began.elapsed() / 10).min(LONE_TICK)
}

impl Hub {
    /// To be called before the process says that it is ready. From then on it is waited for, and has missed nothing.
    pub async fn join_peers(&self) -> Result<()> {
        if self.database.is_shared() {
            self.announce().await?;
            self.fresh_roster().await?;
            let (newest, _) = cluster::news(&self.database, self.process).await?;
            self.database.note_change(newest);
            let has_it = |node: &Node| node.awaited().is_none_or(|confirmed| confirmed >= newest);
            timeout(cluster::SILENCE, self.nodes.subscribe().wait_for(|all| all.values().all(has_it)))
                .await
                .map(drop)
                .ok();
        }
        Ok(())
    }

    /// Sends the gateways to other control nodes, and spares the other processes a wait for this one to fall silent.
    pub async fn leave_peers(&self) {
        self.closing.send_replace(true);
        if !self.database.is_shared() {
            return;
        }
        let is_own = |node: &Node| matches!(node.way, Way::Linked(_));
        let moved = async {
            while let Ok(roster) = self.fresh_roster().await
                && roster.connected().any(|node| node.role == NodeRole::Control && !is_own(node))
                && roster.connected().chain(roster.moving()).any(|node| node.attempt > 0 && is_own(node))
            {
                sleep(TICK).await;
            }
        };
        timeout(BEAT, moved).await.ok();
        let mut gateways = self.nodes_here();
        gateways.retain(|node| node.attempt > 0);
        timeout(PATIENCE, cluster::leave(&self.database, self.process, &gateways)).await.ok();
    }

    /// Whether this is the process that does what one should do for all. It is the oldest that has the role.
    pub(crate) fn leads(&self) -> bool {
        let is_older = |node: &Node| matches!(node.way, Way::Through(other) if other < self.process);
        !self.roster_last_seen().connected().any(|node| node.role == NodeRole::Control && is_older(node))
    }

    async fn announce(&self) -> Result<()> {
        let (_turn, nodes) = (self.announcing.lock().await, self.nodes_here());
        let least = nodes.iter().filter_map(Node::awaited).min().unwrap_or(i64::MAX);
        Ok(cluster::announce(&self.database, self.process, least, &nodes).await?)
    }

    /// A connection that hangs must not keep the next announcement from trying another.
    pub(super) async fn announce_promptly(&self) -> std::result::Result<(), String> {
        if !self.database.is_shared() {
            return Ok(());
        }
        timeout(PATIENCE, self.announce()).await.map_err(|_| "it took too long")?.map_err(|error| error.to_string())
    }

    pub(crate) async fn fresh_roster(&self) -> Result<Roster> {
        if !self.database.is_shared() {
            return Ok(self.roster_last_seen());
        }
        let (now, mut peers) = (self.database.clock.now(), Vec::new());
        for (process, nodes, silence) in cluster::others::<Vec<Node>>(&self.database, self.process).await? {
            for mut node in nodes {
                if let (Some(silence), Presence::Connected | Presence::Moving) = (silence, node.presence) {
                    node.presence = Presence::Lost(now - silence);
                }
                peers.push(Node { way: Way::Through(process), ..node });
            }
        }
        self.peers.lock().clone_from(&peers);
        Ok(Roster::of(self.nodes_here().into_iter().chain(peers)))
    }

    /// If the database does not answer, the nodes of other processes are as they were last seen.
    pub(crate) async fn roster(&self) -> Roster {
        timeout(PATIENCE, self.fresh_roster())
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_else(|| self.roster_last_seen())
    }

    pub(super) fn roster_last_seen(&self) -> Roster {
        Roster::of([self.nodes_here(), self.peers.lock().clone()].concat())
    }

    /// Runs until dropped.
    pub async fn follow_peers(self: Arc<Self>) {
        if self.database.is_shared() {
            tokio::join!(self.announce_regularly(), self.look_for_news());
        }
    }

    /// For a while, a change also waits for nodes that are not connected.
    pub(super) fn expect_returns(&self, within: Duration) {
        *self.returns_end.lock() = Instant::now() + within;
    }

    async fn announce_regularly(&self) {
        let (mut nodes, mut is_failing) = (self.nodes.subscribe(), false);
        let progress = |all: &super::Nodes| all.values().map(Node::awaited).collect::<Vec<_>>();
        loop {
            let told = progress(&nodes.borrow());
            let failure = self.announce_promptly().await.err();
            self.roster().await;
            if failure.is_some() {
                // While the database is away, every process falls silent.
                self.expect_returns(BEAT + PATIENCE * 2);
            }
            if let Some(error) = failure.as_ref().filter(|_| !is_failing) {
                tracing::warn!(error, "cannot tell the other processes that this one is there");
            }
            is_failing = failure.is_some();
            timeout(BEAT, nodes.wait_for(|all| progress(all) != told)).await.map(drop).ok();
        }
    }

    async fn look_for_news(self: &Arc<Self>) {
        loop {
            let is_alone = self.peers.lock().iter().all(|node| node.presence != Presence::Connected);
            sleep(if is_alone { LONE_TICK } else { TICK }).await;
            let Ok(Ok((newest, has_commands))) = timeout(PATIENCE, cluster::news(&self.database, self.process)).await
            else {
                sleep(LONE_TICK).await;
                continue;
            };
            self.database.note_change(newest);
            if has_commands
                && let Ok(Ok(commands)) = timeout(PATIENCE, cluster::take(&self.database, self.process)).await
            {
                commands
                    .into_iter()
                    .for_each(|(id, sealed)| drop(tokio::spawn(self.clone().run_for_a_peer(id, sealed))));
            }
        }
    }

    /// Waits until every connected node serves `change`, or the time is up.
    pub async fn progress(&self, change: i64, wait: Duration) -> Progress {
        let (began, mut here, is_shared) = (Instant::now(), self.nodes.subscribe(), self.database.is_shared());
        loop {
            here.mark_unchanged();
            let progress = match timeout(PATIENCE, self.fresh_roster()).await {
                Ok(Ok(roster)) => roster.progress(change),
                // What cannot be read is not taken for confirmed.
                _ => Progress { behind: vec!["(the other processes)".into()], ..Progress::default() },
            };
            // The embedded database keeps no record of who is missing.
            let expects = (!is_shared || !progress.lost.is_empty()) && Instant::now() < *self.returns_end.lock();
            if (progress.behind.is_empty() && !expects) || began.elapsed() >= wait {
                return progress;
            }
            timeout(pause(began), here.changed()).await.ok();
        }
    }

    /// A command may hold a caller's token, and a finding a backend's reply.
    fn seal(&self, what: &str, id: Id, value: &impl Serialize) -> Result<String> {
        Ok(self.master_key.seal(&format!("{what}/{id}"), &serde_json::to_vec(value)?)?)
    }

    fn open<T: DeserializeOwned>(&self, what: &str, id: Id, sealed: &str) -> Result<T> {
        Ok(serde_json::from_slice(&self.master_key.open(&format!("{what}/{id}"), sealed)?)?)
    }

    pub(super) async fn ask_through(&self, process: Id, node: Id, command: NodeCommand) -> Found {
        let (id, began, patience) = (Id::generate(), Instant::now(), command.patience());
        let exchange = async {
            cluster::send(&self.database, id, process, &self.seal("errand", id, &(node, command))?).await?;
            loop {
                sleep(pause(began)).await;
                if let Some(sealed) = cluster::finding(&self.database, id).await? {
                    return self.open::<Found>("finding", id, &sealed);
                }
            }
        };
        let found = timeout(patience, exchange).await.ok().and_then(Result::ok);
        timeout(PATIENCE, cluster::forget(&self.database, id)).await.ok();
        found.unwrap_or_else(|| Err(CommandError::Failed("the node did not answer".into())))
    }

    async fn run_for_a_peer(self: Arc<Self>, id: Id, sealed: String) -> Result<()> {
        let asked = self.open::<(Id, NodeCommand)>("errand", id, &sealed).ok();
        let found = match asked.and_then(|(node, command)| Some((self.nodes.borrow().get(&node)?.clone(), command))) {
            Some((node, command)) => self.ask(&node, command).await,
            None => Err(CommandError::Failed("the node has gone, or is of a release that cannot do this".into())),
        };
        Ok(cluster::answer(&self.database, id, &self.seal("finding", id, &found)?).await?)
    }
}
