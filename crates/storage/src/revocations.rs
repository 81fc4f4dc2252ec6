//! Single revoked tokens, each kept until it would have expired.

use drawgate_model::snapshot::{Revocation, Topic};
use drawgate_model::{Id, Timestamp};

use crate::column::from_row;
use crate::{Change, Result, Tx};

from_row!(Revocation { id, issuer, token_id });

pub(crate) const SELECT: &str = "SELECT id, issuer, token_id FROM revocations";

/// Revokes one of Drawgate's own tokens. Revoking it again changes nothing.
pub async fn insert(change: &mut Change, token_id: &str, application: Id, expires_at: Timestamp) -> Result<()> {
    if change.count("SELECT COUNT(*) FROM revocations WHERE issuer = '' AND token_id = ?", &[&token_id]).await? == 0 {
        let id = Id::generate();
        let sql = "INSERT INTO revocations (id, issuer, token_id, application_id, expires_at) VALUES (?, '', ?, ?, ?)";
        change.execute(sql, &[&id, &token_id, &application, &expires_at]).await?;
        change.touch(Topic::Revocation, id);
    }
    Ok(())
}

pub async fn count_live(tx: &mut Tx, application: Id, now: Timestamp) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM revocations WHERE application_id = ? AND expires_at > ?", &[&application, &now])
        .await
}

/// Revokes every token of the application by raising its generation, which makes its single revocations needless.
pub async fn revoke_all(change: &mut Change, application: Id) -> Result<()> {
    crate::applications::raise_generation(change, application).await?;
    change.touch(Topic::Application, application);
    delete_where(change, "application_id = ?", &application).await
}

pub async fn purge(change: &mut Change, expired_before: Timestamp) -> Result<()> {
    delete_where(change, "expires_at < ?", &expired_before).await
}

async fn delete_where(
    change: &mut Change,
    condition: &str,
    argument: &(dyn crate::column::Argument + Sync),
) -> Result<()> {
    for id in change.all(&format!("SELECT id FROM revocations WHERE {condition}"), &[argument]).await? {
        change.touch(Topic::Revocation, id);
    }
    change.execute(&format!("DELETE FROM revocations WHERE {condition}"), &[argument]).await.map(drop)
}
