//! The change log, and the one kind of transaction that writes to it.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use drawgate_model::protocol::Cursor;
use drawgate_model::snapshot::{Key, Topic};
use drawgate_model::{Id, Timestamp};
use tokio::sync::OwnedSemaphorePermit;

use crate::column::{Json, from_row};
use crate::{Database, Error, Result, Tx, audit};

pub struct Head {
    pub epoch: Id,
    pub last_change: i64,
    compacted_through: i64,
    last_audit: i64,
    /// A known text sealed under the master key, which shows whether a key is the right one.
    pub key_check: String,
}

from_row!(Head { epoch, last_change, compacted_through, last_audit, key_check });

impl Head {
    pub fn cursor(&self) -> Cursor {
        Cursor { epoch: self.epoch, change: self.last_change }
    }
}

/// Whether the database has had its first change. Refuses a database that this release cannot work on.
pub async fn is_founded(database: &Database) -> Result<bool> {
    let has_tables = crate::migrate::pending(database).await?.iter().all(|migration| migration.version > 1);
    Ok(has_tables && find_head(&mut database.read().await?).await?.is_some())
}

async fn find_head(tx: &mut Tx) -> Result<Option<Head>> {
    tx.first("SELECT epoch, last_change, compacted_through, last_audit, key_check FROM log_head", &[]).await
}

pub async fn head(tx: &mut Tx) -> Result<Head> {
    find_head(tx).await?.ok_or_else(|| Error::Unusable("it has not been set up; run `drawgate serve` first".into()))
}

/// The entries touched after `cursor`, or nothing if the log cannot tell and the node needs a snapshot.
pub async fn touched_since(tx: &mut Tx, head: &Head, cursor: Cursor) -> Result<Option<BTreeSet<Key>>> {
    if cursor.epoch != head.epoch || !(head.compacted_through..=head.last_change).contains(&cursor.change) {
        return Ok(None);
    }
    let changes: Vec<Json<Vec<Key>>> =
        tx.all("SELECT touched FROM change_log WHERE change_number > ?", &[&cursor.change]).await?;
    Ok(Some(changes.into_iter().flat_map(|keys| keys.0).collect()))
}

/// Forgets all but the newest `kept` changes.
pub async fn compact(change: &mut Change, kept: i64) -> Result<()> {
    let through = change.head.last_change - kept;
    if through > change.head.compacted_through {
        change.execute("DELETE FROM change_log WHERE change_number <= ?", &[&through]).await?;
        change.head.compacted_through = through;
    }
    Ok(())
}

/// Who makes a change.
#[derive(Clone)]
pub struct Actor {
    pub id: Option<Id>,
    pub name: String,
}

impl Actor {
    /// Drawgate itself, or someone with access to its database.
    pub fn unnamed(name: &str) -> Self {
        Self { id: None, name: format!("({name})") }
    }
}

/// Writes resources, their audit entries and one change-log entry together. Only one is open at a time.
pub struct Change {
    tx: Tx,
    database: Database,
    head: Head,
    touched: BTreeSet<Key>,
    pub actor: Actor,
    pub now: Timestamp,
    turn: Option<OwnedSemaphorePermit>,
}

impl Database {
    pub async fn change(&self, actor: Actor) -> Result<Change> {
        // The embedded database has one connection for writing, which is a queue already.
        let turn = if self.is_shared() { Some(self.queue.turn().await?) } else { None };
        let mut tx = self.write().await?;
        tx.execute("UPDATE log_head SET id = id", &[]).await?;
        Ok(Change { turn, ..self.change_in(tx, actor).await? })
    }

    /// The first change of a database, which gives it an epoch. Nothing if it has had one.
    pub async fn found(&self, key_check: &str, actor: Actor) -> Result<Option<Change>> {
        let mut tx = self.write().await?;
        // Nodes that start together take turns here, as there is no head to lock yet.
        tx.execute("UPDATE schema_migrations SET applied_at = applied_at WHERE version = 1", &[]).await?;
        if find_head(&mut tx).await?.is_some() {
            return Ok(None);
        }
        let insert = "INSERT INTO log_head (id, epoch, last_change, compacted_through, last_audit, key_check, data_version) \
            VALUES (1, ?, 0, 0, 0, ?, ?)";
        tx.execute(insert, &[&Id::generate(), &key_check, &crate::upgrade::DATA_VERSION]).await?;
        self.change_in(tx, actor).await.map(Some)
    }

    async fn change_in(&self, mut tx: Tx, actor: Actor) -> Result<Change> {
        let head = head(&mut tx).await?;
        Ok(Change {
            tx,
            database: self.clone(),
            head,
            touched: BTreeSet::new(),
            actor,
            now: self.clock.now(),
            turn: None,
        })
    }
}

impl Change {
    /// Tells nodes to read this entry again.
    pub fn touch(&mut self, topic: Topic, id: Id) {
        self.touched.insert(Key(topic, id));
    }

    pub async fn audit(&mut self, event: audit::Event<'_>) -> Result<()> {
        self.head.last_audit += 1;
        audit::insert(&mut self.tx, self.head.last_audit, self.now, &self.actor, event).await
    }

    /// Gives the number of the newest change, which a node must confirm to serve this one.
    pub async fn commit(self) -> Result<i64> {
        let Self { mut tx, database, mut head, touched, turn, .. } = self;
        if !touched.is_empty() {
            head.last_change += 1;
            tx.execute(
                "INSERT INTO change_log (change_number, touched) VALUES (?, ?)",
                &[&head.last_change, &Json(&touched)],
            )
            .await?;
        }
        let update = "UPDATE log_head SET last_change = ?, compacted_through = ?, last_audit = ?";
        tx.execute(update, &[&head.last_change, &head.compacted_through, &head.last_audit]).await?;
        tx.commit().await?;
        drop(turn);
        database.note_change(head.last_change);
        Ok(head.last_change)
    }
}

impl Deref for Change {
    type Target = Tx;

    fn deref(&self) -> &Tx {
        &self.tx
    }
}

impl DerefMut for Change {
    fn deref_mut(&mut self) -> &mut Tx {
        &mut self.tx
    }
}
