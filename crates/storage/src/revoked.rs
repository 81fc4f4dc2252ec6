//! What is remembered of a revoked credential, external client or signing key, so that nothing brings it back.

use drawgate_model::snapshot::Digest;
use drawgate_model::{Id, Timestamp};

use crate::column::from_row;
use crate::{Result, Tx};

pub struct Tombstone {
    pub id: Id,
    /// A credential also has its application and its digest, by which a manifest would add it again.
    pub application: Option<Id>,
    pub digest: Option<Digest>,
    /// When it stopped working, or when its grace ends.
    pub ends_at: Timestamp,
}

from_row!(Tombstone { id, application, digest, ends_at });

impl Tombstone {
    pub fn of(id: Id, ends_at: Timestamp) -> Self {
        Self { id, application: None, digest: None, ends_at }
    }
}

/// Stores a tombstone. If the credential has one already, the earlier end holds.
pub async fn remember(tx: &mut Tx, tombstone: &Tombstone) -> Result<()> {
    let Tombstone { id, application, digest, ends_at } = tombstone;
    let into = "revoked_credentials (id, application_id, digest, ends_at) VALUES (?, ?, ?, ?)";
    tx.insert_if_absent(into, &[id, application, digest, ends_at]).await?;
    let sql = "UPDATE revoked_credentials SET ends_at = ? WHERE id = ? AND ends_at > ?";
    tx.execute(sql, &[ends_at, id, ends_at]).await.map(drop)
}

/// Whether it was revoked from this application, or from one that has been deleted and may be this one made again.
pub async fn was_revoked(tx: &mut Tx, application: Id, digest: &Digest) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM revoked_credentials WHERE digest = ? \
        AND (application_id = ? OR application_id NOT IN (SELECT id FROM applications))";
    Ok(tx.count(sql, &[digest, &application]).await? > 0)
}

pub(crate) async fn all(tx: &mut Tx) -> Result<Vec<Tombstone>> {
    tx.all("SELECT id, application_id, digest, ends_at FROM revoked_credentials", &[]).await
}
