//! Outside issuers' secrets, and their clients that are mapped to applications. The manifests are in the catalog.

use drawgate_model::manifest::KeyKind;
use drawgate_model::snapshot::{IssuerEntry, IssuerSecrets};
use drawgate_model::{Id, Timestamp};

use crate::column::{Json, from_row};
use crate::revoked::{self, Tombstone};
use crate::{Change, Result, Tx};

from_row!(IssuerEntry { id, manifest: json, sealed: json });

pub(crate) const SELECT: &str = "SELECT id, manifest, COALESCE(sealed, '{}') FROM issuers";

pub async fn get(tx: &mut Tx, id: Id) -> Result<Option<IssuerEntry>> {
    tx.first(&format!("{SELECT} WHERE id = ?"), &[&id]).await
}

pub async fn find(tx: &mut Tx, name: &str) -> Result<Option<IssuerEntry>> {
    tx.first(&format!("{SELECT} WHERE name_key = ?"), &[&drawgate_model::name_key(name)]).await
}

pub async fn set_secrets(tx: &mut Tx, id: Id, sealed: &IssuerSecrets) -> Result<()> {
    tx.execute("UPDATE issuers SET sealed = ? WHERE id = ?", &[&Json(sealed), &id]).await.map(drop)
}

pub struct Client {
    pub id: Id,
    pub application: Id,
    pub issuer: Id,
    pub client_id: String,
    pub kind: KeyKind,
    /// `apply` removes only those that it made.
    pub made_by_apply: bool,
    /// What deletes it at the issuer, if Drawgate registered it there.
    pub sealed_management: Option<String>,
    pub revoked_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

from_row!(Client {
    id,
    application,
    issuer,
    client_id,
    kind,
    made_by_apply,
    sealed_management,
    revoked_at,
    created_at
});

pub(crate) const SELECT_CLIENTS: &str = "SELECT id, application_id, issuer_id, client_id, key_kind, made_by_apply, \
                                         sealed_management, revoked_at, created_at FROM external_clients";

pub async fn clients_of(tx: &mut Tx, application: Id) -> Result<Vec<Client>> {
    tx.all(&format!("{SELECT_CLIENTS} WHERE application_id = ? ORDER BY id"), &[&application]).await
}

pub async fn find_client(tx: &mut Tx, issuer: Id, client_id: &str) -> Result<Option<Client>> {
    tx.first(&format!("{SELECT_CLIENTS} WHERE issuer_id = ? AND client_id = ?"), &[&issuer, &client_id]).await
}

pub async fn count_clients(tx: &mut Tx, issuer: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM external_clients WHERE issuer_id = ?", &[&issuer]).await
}

pub async fn put_client(tx: &mut Tx, client: &Client) -> Result<()> {
    let Client { id, application, issuer, client_id, kind, made_by_apply, sealed_management, revoked_at, created_at } =
        client;
    if tx.execute("UPDATE external_clients SET key_kind = ? WHERE id = ?", &[kind, id]).await? == 0 {
        let sql = "INSERT INTO external_clients (id, application_id, issuer_id, client_id, key_kind, made_by_apply, \
                   sealed_management, revoked_at, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        tx.execute(
            sql,
            &[id, application, issuer, client_id, kind, made_by_apply, sealed_management, revoked_at, created_at],
        )
        .await?;
    }
    Ok(())
}

pub async fn delete_client(change: &mut Change, id: Id) -> Result<()> {
    let tombstone = Tombstone::of(id, change.now);
    revoked::remember(change, &tombstone).await?;
    change.execute("DELETE FROM external_clients WHERE id = ?", &[&id]).await.map(drop)
}
