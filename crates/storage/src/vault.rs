//! Secrets and certificates, and which APIs use them. Values and keys are sealed under the master key.

use drawgate_model::manifest::Kind;
use drawgate_model::snapshot::VaultEntry;
use drawgate_model::{Id, name_key};

use crate::column::{Json, from_row};
use crate::{Result, Tx};

from_row!(VaultEntry { id, kind, name, team, details: json, sealed });

pub(crate) const SELECT: &str = "SELECT id, kind, name, team_id, details, sealed FROM vault";

pub async fn get(tx: &mut Tx, id: Id) -> Result<Option<VaultEntry>> {
    tx.first(&format!("{SELECT} WHERE id = ?"), &[&id]).await
}

pub async fn find(tx: &mut Tx, kind: Kind, name: &str) -> Result<Option<VaultEntry>> {
    tx.first(&format!("{SELECT} WHERE kind = ? AND name_key = ?"), &[&kind, &name_key(name)]).await
}

pub async fn put(tx: &mut Tx, entry: &VaultEntry) -> Result<()> {
    let VaultEntry { id, kind, name, team, details, sealed } = entry;
    tx.update_or_insert(
        "UPDATE vault SET kind = ?, name = ?, name_key = ?, team_id = ?, details = ?, sealed = ? WHERE id = ?",
        "INSERT INTO vault (kind, name, name_key, team_id, details, sealed, id) VALUES (?, ?, ?, ?, ?, ?, ?)",
        &[kind, name, &name.key(), team, &Json(details), sealed, id],
    )
    .await
}

pub async fn all(tx: &mut Tx) -> Result<Vec<VaultEntry>> {
    tx.all(SELECT, &[]).await
}

/// The API or the sequence into which a secret's value was typed.
pub async fn holder(tx: &mut Tx, id: Id) -> Result<Option<Id>> {
    Ok(tx.first("SELECT holder_id FROM vault WHERE id = ?", &[&id]).await?.flatten())
}

pub async fn set_holder(tx: &mut Tx, id: Id, holder: Option<Id>) -> Result<()> {
    tx.execute("UPDATE vault SET holder_id = ? WHERE id = ?", &[&holder, &id]).await.map(drop)
}

pub async fn held_by(tx: &mut Tx, holder: Id) -> Result<Vec<VaultEntry>> {
    tx.all(&format!("{SELECT} WHERE holder_id = ? ORDER BY id"), &[&holder]).await
}

pub async fn count_of_team(tx: &mut Tx, team: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM vault WHERE team_id = ?", &[&team]).await
}

/// The APIs whose draft or deployed revisions name the entry.
pub async fn users(tx: &mut Tx, entry: Id) -> Result<Vec<Id>> {
    tx.all("SELECT api_id FROM vault_uses WHERE entry_id = ?", &[&entry]).await
}

pub async fn set_uses(tx: &mut Tx, api: Id, entries: &std::collections::BTreeSet<Id>) -> Result<()> {
    tx.execute("DELETE FROM vault_uses WHERE api_id = ?", &[&api]).await?;
    for entry in entries {
        tx.execute("INSERT INTO vault_uses (entry_id, api_id) VALUES (?, ?)", &[entry, &api]).await?;
    }
    Ok(())
}
