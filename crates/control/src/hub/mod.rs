//! Control's side of the node protocol: it feeds each node its changes, and knows what each has confirmed.

mod errands;
mod leases;
mod peers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drawgate_model::Id;
use drawgate_model::health::NodeHealth;
use drawgate_model::protocol::{
    self, Answer, Down, Hello, NodeRole, Question, Statistics, TargetDown, Up, UsageReport,
};
use drawgate_model::snapshot::{Entry, Purpose, vault_place};
use drawgate_node::{Link, link};
use drawgate_stats::{Batch, Exposition, Sum};
use drawgate_storage::{Database, credentials, snapshot};
use drawgate_tokens::SealingKey;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};

/// For the changes that nobody has told this process of, such as a command's on the embedded database.
const POLL: Duration = Duration::from_millis(500);

/// Other processes read it from the database, also those of the next release and the last.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Node {
    id: Id,
    pub name: String,
    pub role: NodeRole,
    /// Nothing until its first snapshot.
    pub confirmed: Option<i64>,
    pub targets_down: Vec<TargetDown>,
    pub health: Option<NodeHealth>,
    #[serde(skip)]
    way: errands::Way,
}

type Nodes = BTreeMap<Id, Node>;

impl Node {
    /// What it has confirmed, if changes wait for it.
    fn awaited(&self) -> Option<i64> {
        self.confirmed.filter(|_| self.role != NodeRole::Control)
    }

    fn lacks(&self, change: i64) -> bool {
        self.awaited().is_some_and(|confirmed| confirmed < change)
    }
}

pub struct Hub {
    database: Database,
    /// One run of this process.
    process: Id,
    nodes: watch::Sender<Nodes>,
    /// Those of other processes, as they were last seen.
    peers: parking_lot::Mutex<Vec<Node>>,
    announcing: tokio::sync::Mutex<()>,
    lessor: leases::Lessor,
    saves: errands::Saves,
    master_key: Arc<SealingKey>,
    gateway_key: Arc<SealingKey>,
}

impl Hub {
    pub(crate) fn new(database: Database, master_key: Arc<SealingKey>, gateway_key: Arc<SealingKey>) -> Arc<Self> {
        Arc::new(Self {
            lessor: leases::Lessor::start(database.clone()),
            database,
            master_key,
            gateway_key,
            nodes: watch::Sender::default(),
            saves: Default::default(),
            process: Id::generate(),
            peers: Default::default(),
            announcing: Default::default(),
        })
    }

    /// A link for a node in this process.
    pub fn attach(self: &Arc<Self>) -> Link<Up, Down> {
        let (node, control) = link();
        tokio::spawn(self.clone().serve(control));
        node
    }

    fn nodes_here(&self) -> Vec<Node> {
        self.nodes.borrow().values().cloned().collect()
    }

    pub fn write_metrics(&self, out: &mut Exposition) {
        let nodes = self.nodes_last_seen();
        out.gauge("drawgate_nodes", "The nodes that are connected.");
        for role in ["gateway", "keys", "control"] {
            out.sample(&[("role", role)], nodes.iter().filter(|node| node.role.word() == role).count());
        }
    }

    /// Waits until every connected node serves `change`, and names those that do not when the time is up.
    pub async fn unconfirmed(&self, change: i64, wait: Duration) -> Vec<String> {
        let (here, elsewhere) =
            tokio::join!(self.unconfirmed_here(change, wait), self.unconfirmed_elsewhere(change, wait));
        [here, elsewhere].concat()
    }

    async fn unconfirmed_here(&self, change: i64, wait: Duration) -> Vec<String> {
        let behind = |node: &Node| node.lacks(change);
        let mut nodes = self.nodes.subscribe();
        tokio::time::timeout(wait, nodes.wait_for(|nodes| !nodes.values().any(behind))).await.map(drop).ok();
        self.nodes_here().into_iter().filter(behind).map(|node| node.name).collect()
    }

    async fn serve(self: Arc<Self>, Link { send, mut receive }: Link<Down, Up>) {
        let hello = match receive.recv().await {
            Some(Up::Hello(hello)) if hello.version == protocol::VERSION => hello,
            _ => {
                return drop(
                    send.send(Down::Refused(format!("control speaks protocol version {}", protocol::VERSION))).await,
                );
            }
        };
        let id = Id::generate();
        let confirmed = hello.resume.map(|held| held.cursor.change);
        let (name, role, line) = (hello.name.clone(), hello.role.clone(), errands::Line::new(send.clone()));
        let node = Node {
            id,
            name,
            role,
            confirmed,
            targets_down: Vec::new(),
            health: None,
            way: errands::Way::Linked(line.clone()),
        };
        self.nodes.send_modify(|nodes| drop(nodes.insert(id, node)));
        tokio::select! {
            () = self.feed(hello, &send) => {}
            () = self.listen(id, receive, &send, &line) => {}
        }
        line.close();
        self.nodes.send_modify(|nodes| drop(nodes.remove(&id)));
    }

    async fn feed(&self, hello: Hello, send: &mpsc::Sender<Down>) {
        let (mut held, mut committed, mut failing) = (hello.resume, self.database.committed(), false);
        loop {
            committed.mark_unchanged();
            let update = snapshot::update(&self.database, &hello.role, held).await;
            let was_failing = std::mem::replace(&mut failing, update.is_err());
            match update {
                Ok(None) => {}
                Ok(Some(mut update)) => {
                    update.put.iter_mut().for_each(|entry| self.wrap_for_nodes(entry));
                    held = Some(update.held);
                    if send.send(Down::Update(update)).await.is_err() {
                        return;
                    }
                }
                Err(_) if self.database.is_closed() => return,
                Err(error) if held.is_none() => {
                    return drop(send.send(Down::Refused(format!("cannot read the snapshot: {error}"))).await);
                }
                Err(error) if !was_failing => {
                    tracing::error!(node = hello.name, %error, "cannot read changes; the node serves what it has")
                }
                Err(_) => {}
            }
            tokio::time::timeout(POLL, committed.changed()).await.ok();
        }
    }

    fn wrap_for_nodes(&self, entry: &mut Entry) {
        let (place, secret) = match entry {
            Entry::Vault(entry) => (vault_place(entry.kind, &entry.name), &mut entry.sealed),
            Entry::Issuer(it) => {
                (drawgate_issuers::secret_place(&it.manifest.name, "introspection"), &mut it.sealed.introspection)
            }
            Entry::SigningKey(key) if key.purpose == Purpose::Assertions => (key.place(), &mut key.private),
            _ => return,
        };
        let wrapped =
            secret.take().map(|sealed| self.gateway_key.seal(&place, &self.master_key.open(&place, &sealed)?));
        *secret = wrapped.and_then(|wrapped| {
            wrapped.inspect_err(|error| tracing::error!(place, %error, "a secret cannot be used")).ok()
        });
    }

    async fn listen(
        self: &Arc<Self>,
        id: Id,
        mut receive: mpsc::Receiver<Up>,
        send: &mpsc::Sender<Down>,
        line: &errands::Line,
    ) {
        let (mut answers, mut reports) = (JoinSet::new(), Vec::<JoinHandle<()>>::new());
        while let Some(message) = receive.recv().await {
            while answers.try_join_next().is_some() {}
            reports.retain(|report| !report.is_finished());
            let (hub, send) = (self.clone(), send.clone());
            match message {
                Up::Hello(_) => return,
                Up::Confirm(cursor) => self.nodes.send_modify(|nodes| {
                    nodes.entry(id).and_modify(|node| node.confirmed = Some(cursor.change));
                }),
                Up::TargetsDown(targets) => self.nodes.send_modify(|nodes| {
                    nodes.entry(id).and_modify(|node| node.targets_down = targets);
                }),
                Up::Health(health) => self.nodes.send_modify(|nodes| {
                    nodes.entry(id).and_modify(|node| node.health = Some(health));
                }),
                Up::Found(number, found) => line.answered(number, found),
                // Not among the answers, so that a node's last report outlives its link.
                Up::Statistics(statistics) => reports.push(tokio::spawn(async move {
                    if let Err(error) = hub.record(statistics).await {
                        tracing::warn!(%error, "cannot store a node's statistics");
                    }
                })),
                Up::Ask(number, question) => {
                    let awaited = matches!(question, Question::Reports).then(|| std::mem::take(&mut reports));
                    answers.spawn(async move {
                        for report in awaited.into_iter().flatten() {
                            report.await.ok();
                        }
                        send.send(Down::Answer(number, hub.answer(question).await)).await.ok();
                    });
                }
            }
        }
    }

    async fn answer(&self, question: Question) -> Result<Answer, String> {
        match question {
            Question::Leases(requests)
                if requests.iter().all(|it| (it.wanted, it.spent, it.handed_back.1) == (0, 0, 0)) =>
            {
                leases::enquire(&self.database, &requests).await.map(Answer::Leases).map_err(|error| error.to_string())
            }
            Question::Leases(requests) => self.lessor.lease(requests).await.map(Answer::Leases),
            Question::Confirmation { change, wait } => Ok(Answer::Unconfirmed(self.unconfirmed(change, wait).await)),
            Question::Reports => Ok(Answer::Done),
            Question::StoreUsage(report) => match drawgate_storage::usage::store(&self.database, &report).await {
                // Sending it again would not help, and would hold up all that follow it.
                Err(error @ drawgate_storage::Error::Damaged(_)) => {
                    tracing::error!(%error, calls = report.calls, "statistics cannot be stored, and are lost");
                    let (lost, batch) = (vec![(self.database.clock.now(), report.calls)], Batch::default().packed());
                    drawgate_storage::usage::store(&self.database, &UsageReport { lost, batch, ..report }).await
                }
                stored => stored,
            }
            .map(|()| Answer::Done)
            .map_err(|error| error.to_string()),
        }
    }

    async fn record(&self, mut statistics: Statistics) -> drawgate_storage::Result<()> {
        // In one order, so that two reports cannot deadlock.
        statistics.credentials_used.sort_unstable();
        statistics.excess.sort_unstable();
        let mut tx = self.database.write().await?;
        for excess in &statistics.excess {
            drawgate_storage::excess::add(&mut tx, excess, self.database.clock.now()).await?;
        }
        for (credential, at) in statistics.credentials_used {
            credentials::note_use(&mut tx, credential, at).await?;
        }
        tx.commit().await
    }
}
