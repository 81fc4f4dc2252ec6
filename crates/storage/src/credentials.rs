//! Client secrets, API keys and client certificates. Only digests are stored.

use drawgate_model::snapshot::{Constraints, CredentialType, Digest};
use drawgate_model::{Id, Timestamp};

use crate::column::{Json, from_row};
use crate::{Result, Tx};

pub struct Stored {
    pub id: Id,
    pub application: Id,
    pub of_type: CredentialType,
    pub digest: Digest,
    /// Its last few characters, by which people tell one from another.
    pub hint: String,
    pub reach: Constraints,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub last_used_at: Option<Timestamp>,
}

from_row!(Stored { id, application, of_type, digest, hint, reach: json, created_at, expires_at, last_used_at });

pub(crate) const SELECT: &str = "SELECT id, application_id, credential_type, digest, hint, reach, created_at, expires_at, last_used_at FROM credentials";

pub async fn of_application(tx: &mut Tx, application: Id, of_type: CredentialType) -> Result<Vec<Stored>> {
    tx.all(&format!("{SELECT} WHERE application_id = ? AND credential_type = ? ORDER BY id"), &[&application, &of_type])
        .await
}

pub async fn is_known(tx: &mut Tx, of_type: CredentialType, digest: &Digest) -> Result<bool> {
    Ok(tx
        .count("SELECT COUNT(*) FROM credentials WHERE credential_type = ? AND digest = ?", &[&of_type, digest])
        .await?
        > 0)
}

pub async fn insert(tx: &mut Tx, credential: &Stored) -> Result<()> {
    let Stored { id, application, of_type, digest, hint, reach, created_at, expires_at, last_used_at } = credential;
    let sql = "INSERT INTO credentials (id, application_id, credential_type, digest, hint, reach, created_at, expires_at, \
        last_used_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    tx.execute(sql, &[id, application, of_type, digest, hint, &Json(reach), created_at, expires_at, last_used_at])
        .await
        .map(drop)
}

pub async fn set_expiry(tx: &mut Tx, id: Id, at: Timestamp) -> Result<()> {
    tx.execute("UPDATE credentials SET expires_at = ? WHERE id = ?", &[&at, &id]).await.map(drop)
}

pub async fn note_use(tx: &mut Tx, id: Id, at: Timestamp) -> Result<()> {
    let sql = "UPDATE credentials SET last_used_at = ? WHERE id = ? AND (last_used_at IS NULL OR last_used_at < ?)";
    tx.execute(sql, &[&at, &id, &at]).await.map(drop)
}

pub async fn delete(tx: &mut Tx, id: Id) -> Result<()> {
    tx.execute("DELETE FROM credentials WHERE id = ?", &[&id]).await.map(drop)
}
