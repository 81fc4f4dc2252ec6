//! What control asks of nodes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::protocol::{CommandError, CommandResult, Down, NodeCommand, NodeRole};
use drawgate_model::snapshot::vault_place;
use drawgate_model::{Id, Name};
use drawgate_tokens::SealingKey;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::roster::Roster;
use super::{Hub, Node};
use crate::Result;
use crate::error::Code;

/// A reader waits only for a quick save. Slow ones take at most a fifth of the time, and quick ones half.
const REST_PER_SAVE: u32 = 4;
const QUICK_SAVE: Duration = Duration::from_millis(100);
const PATIENCE_FOR_A_SAVE: Duration = Duration::from_secs(1);

pub(super) type Found = std::result::Result<CommandResult, CommandError>;

#[derive(Clone)]
pub(super) enum Way {
    Linked(Arc<Line>),
    /// Another process.
    Through(Id),
}

impl Default for Way {
    fn default() -> Self {
        Self::Through(Id::default())
    }
}

/// The way to a node that is linked to this process.
pub(super) struct Line {
    /// Weak, so that a node that is remembered keeps no link open.
    send: mpsc::WeakSender<Down>,
    /// The key under which secrets reach the node.
    key: Arc<SealingKey>,
    waiting: Mutex<(u64, HashMap<u64, oneshot::Sender<Found>>)>,
}

impl Line {
    pub(super) fn new(send: mpsc::Sender<Down>, key: Arc<SealingKey>) -> Arc<Self> {
        Arc::new(Self { send: send.downgrade(), key, waiting: Mutex::default() })
    }

    pub(super) fn answered(&self, number: u64, found: Found) {
        self.waiting.lock().1.remove(&number).map(|asker| asker.send(found));
    }

    pub(super) fn close(&self) {
        self.waiting.lock().1.clear();
    }

    async fn ask(&self, command: NodeCommand) -> Found {
        let ((asker, answer), patience) = (oneshot::channel(), command.patience());
        let number = {
            let (count, waiting) = &mut *self.waiting.lock();
            waiting.retain(|_, asker| !asker.is_closed());
            *count += 1;
            waiting.insert(*count, asker);
            *count
        };
        let exchange = async {
            self.send.upgrade()?.send(Down::Command(number, command)).await.ok()?;
            answer.await.ok()
        };
        let found = tokio::time::timeout(patience, exchange).await.ok().flatten();
        found.unwrap_or_else(|| Err(CommandError::Failed("the node did not answer".into())))
    }
}

/// When the gateways were last asked to save usage, and how long they took.
#[derive(Default)]
pub(super) struct Saves {
    last: Mutex<Option<(Instant, Duration)>>,
    turn: tokio::sync::Mutex<()>,
}

impl Hub {
    pub(super) async fn ask(&self, node: &Node, mut command: NodeCommand) -> Found {
        match &node.way {
            Way::Linked(line) => {
                if let NodeCommand::Try(trial) = &mut command {
                    for entry in &mut trial.vault {
                        let wrapped =
                            self.wrap_secret(&vault_place(entry.kind, &entry.name), &mut entry.sealed, &line.key);
                        wrapped.map_err(|error| CommandError::Failed(error.to_string()))?;
                    }
                }
                line.ask(command).await
            }
            Way::Through(process) => self.ask_through(*process, node.id, command).await,
        }
    }

    /// Each node's name, and what it found.
    pub(crate) async fn ask_all(
        self: &Arc<Self>,
        wanted: impl Fn(&Node) -> bool,
        command: NodeCommand,
    ) -> Vec<(String, Found)> {
        let ask = |node: Node| {
            let (hub, command) = (self.clone(), command.clone());
            async move { (node.name.clone(), hub.ask(&node, command).await) }
        };
        let asking: JoinSet<_> =
            self.roster().await.connected().filter(|node| wanted(node)).cloned().map(ask).collect();
        let mut all = asking.join_all().await;
        all.sort_by(|one, other| one.0.cmp(&other.0));
        all
    }

    /// This process's own, or else the one that is furthest along.
    pub(crate) async fn ask_one(&self, role: &NodeRole, command: NodeCommand) -> Result<CommandResult> {
        let best =
            |all: Roster| all.connected().filter(|node| node.role.is(role)).max_by_key(|node| node.confirmed).cloned();
        let node = match best(Roster::of(self.nodes_here())) {
            None => best(self.roster().await),
            own => own,
        };
        let none = || Code::Conflict.because(format!("this needs {role}, and none is connected"));
        Ok(self.ask(&node.ok_or_else(none)?, command).await?)
    }

    pub(crate) async fn ask_gateway(&self, environment: &Name, command: NodeCommand) -> Result<CommandResult> {
        self.ask_one(&NodeRole::Gateway { environment: environment.clone() }, command).await
    }

    /// Has the gateways save what they have counted, so that a reader sees the calls of a moment ago.
    pub(crate) async fn gather_usage(self: &Arc<Self>) {
        let (hub, asked) = (self.clone(), Instant::now());
        let last = *self.saves.last.lock();
        let is_quick = last.is_none_or(|(_, took)| took <= QUICK_SAVE);
        if !is_quick && last.is_some_and(|(began, took)| asked < began + took * (REST_PER_SAVE + 1)) {
            return;
        }
        let saving = tokio::spawn(async move {
            let _turn = hub.saves.turn.lock().await;
            let last = *hub.saves.last.lock();
            match last {
                Some((began, took)) if began >= asked || (took > QUICK_SAVE && began + took >= asked) => return,
                Some((began, took)) => tokio::time::sleep_until(began + took * 2).await,
                None => {}
            }
            let began = Instant::now();
            hub.ask_all(|node| matches!(node.role, NodeRole::Gateway { .. }), NodeCommand::SaveUsage).await;
            *hub.saves.last.lock() = Some((began, began.elapsed()));
        });
        if is_quick {
            tokio::time::timeout(PATIENCE_FOR_A_SAVE, saving).await.ok();
        }
    }
}
