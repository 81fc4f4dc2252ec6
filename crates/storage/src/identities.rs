//! Which user an outside issuer's subject signs in as.

use drawgate_model::Id;
use drawgate_model::manifest::Issuer;
use drawgate_model::snapshot::Digest;

use crate::column::Json;
use crate::{Result, Tx};

pub async fn user(tx: &mut Tx, issuer: Id, subject: &Digest) -> Result<Option<Id>> {
    tx.first("SELECT user_id FROM identities WHERE issuer_id = ? AND subject_digest = ?", &[&issuer, subject]).await
}

pub async fn issuer_of(tx: &mut Tx, user: Id) -> Result<Option<Issuer>> {
    let sql = "SELECT s.manifest FROM identities i JOIN issuers s ON s.id = i.issuer_id WHERE i.user_id = ?";
    Ok(tx.first::<Json<Issuer>>(sql, &[&user]).await?.map(|json| json.0))
}

pub async fn count(tx: &mut Tx, issuer: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM identities WHERE issuer_id = ?", &[&issuer]).await
}

pub async fn insert(tx: &mut Tx, issuer: Id, subject: &Digest, user: Id) -> Result<()> {
    let sql = "INSERT INTO identities (issuer_id, subject_digest, user_id) VALUES (?, ?, ?)";
    tx.execute(sql, &[&issuer, subject, &user]).await.map(drop)
}
