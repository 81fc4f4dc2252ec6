//! Purges the tables that can be large.

use drawgate_model::Timestamp;

use crate::{Database, Result};

const AT_ONCE: u64 = 2000;

/// The rows that stop something being used twice go by
/// `long_ago`, because a node whose clock is behind still needs them.
pub async fn purge(database: &Database, now: Timestamp, long_ago: Timestamp) -> Result<()> {
    let tables = [
        ("issued_tokens", now),
        ("limit_excess", now),
        ("outbox", now),
        ("signups", now),
        ("token_families", long_ago),
        ("used_assertions", long_ago),
        ("device_requests", long_ago),
    ];
    for (table, before) in tables {
        delete_before(database, [table, "id", "expires_at"], before).await?;
    }
    Ok(())
}

/// In short transactions, so that tokens go on being issued.
pub(crate) async fn delete_before(database: &Database, [table, id, time]: [&str; 3], before: Timestamp) -> Result<()> {
    // MySQL takes a LIMIT only in a derived table.
    let some = format!("SELECT {id} FROM (SELECT {id} FROM {table} WHERE {time} < ? LIMIT {AT_ONCE}) ended");
    loop {
        let mut tx = database.write().await?;
        let deleted = tx
            .execute(&format!("DELETE FROM {table} WHERE {id} IN ({some}) AND {time} < ?"), &[&before, &before])
            .await?;
        tx.commit().await?;
        if deleted < AT_ONCE {
            return Ok(());
        }
    }
}
