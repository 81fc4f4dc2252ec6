//! The keys that sign access tokens. Their private halves are sealed under the master key.

use drawgate_model::snapshot::{SigningKey, Topic};

use crate::column::from_row;
use crate::{Change, Result, Tx};

from_row!(SigningKey { id, algorithm, public, private });

pub(crate) const SELECT: &str = "SELECT id, algorithm_name, public_key, sealed_private_key FROM signing_keys";

pub async fn all(tx: &mut Tx) -> Result<Vec<SigningKey>> {
    tx.all(&format!("{SELECT} ORDER BY id"), &[]).await
}

pub async fn insert(change: &mut Change, key: &SigningKey) -> Result<()> {
    let sql = "INSERT INTO signing_keys (id, algorithm_name, public_key, sealed_private_key, created_at) VALUES (?, ?, ?, ?, ?)";
    let now = change.now;
    change.touch(Topic::SigningKey, key.id);
    change.execute(sql, &[&key.id, &key.algorithm, &key.public, &key.private, &now]).await.map(drop)
}
