//! The secrets of webhooks, sealed. The manifests are in the catalog.

use drawgate_model::Id;

use crate::{Result, Tx};

pub async fn secret(tx: &mut Tx, id: Id) -> Result<Option<String>> {
    Ok(tx.first::<Option<String>>("SELECT sealed_secret FROM webhooks WHERE id = ?", &[&id]).await?.flatten())
}

pub async fn set_secret(tx: &mut Tx, id: Id, sealed: &str) -> Result<()> {
    tx.execute("UPDATE webhooks SET sealed_secret = ? WHERE id = ?", &[&sealed, &id]).await.map(drop)
}
