//! The processes that share a database, and the commands that they leave for each other. Times are the database's, so
//! that a process whose clock is wrong is not taken for gone.

use std::time::Duration;

use drawgate_model::{Id, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::column::Json;
use crate::{Database, Result, Tx};

/// A process that has said nothing for this long is no longer waited for.
pub const SILENCE: Duration = Duration::from_secs(6);
pub(crate) const SINCE_SCHEMA: i64 = 6;
pub const KEPT: Duration = Duration::from_secs(900);

/// In SQL, and in milliseconds.
fn ago(tx: &Tx, span: Duration) -> String {
    let now = match tx {
        Tx::Sqlite(_) | Tx::Scratch(_) => "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
        Tx::Postgres(_) => "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
        Tx::MySql(_) => "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000",
    };
    format!("({now} - {})", span.as_millis())
}

/// The one time that all processes agree on: the server's, or this process's own with the embedded database.
pub async fn now(database: &Database, tx: &mut Tx) -> Result<Timestamp> {
    if !database.is_shared() {
        return Ok(database.clock.now());
    }
    let sql = format!("SELECT {}", ago(tx, Duration::ZERO));
    tx.count(&sql, &[]).await.map(Timestamp)
}

/// Only the process itself writes its row, and one announcement at a time.
pub async fn announce(
    database: &Database,
    id: Id,
    least_confirmed: i64,
    nodes: &(impl Serialize + Sync),
) -> Result<()> {
    let mut tx = database.write().await?;
    let now = ago(&tx, Duration::ZERO);
    tx.update_or_insert(
        &format!("UPDATE cluster_processes SET heard_at = {now}, least_confirmed = ?, nodes = ? WHERE id = ?"),
        &format!("INSERT INTO cluster_processes (heard_at, least_confirmed, nodes, id) VALUES ({now}, ?, ?, ?)"),
        &[&least_confirmed, &Json(nodes), &id],
    )
    .await?;
    tx.commit().await
}

/// `last_word` stays behind, as that of a process that has fallen silent.
pub async fn leave(database: &Database, id: Id, last_word: &(impl Serialize + Sync)) -> Result<()> {
    let mut tx = database.write().await?;
    let sql = format!("UPDATE cluster_processes SET heard_at = {}, nodes = ? WHERE id = ?", ago(&tx, SILENCE));
    tx.execute(&sql, &[&Json(last_word), &id]).await?;
    tx.commit().await
}

/// The other processes with their nodes, and for one that is no longer there how long it has been silent.
pub async fn others<N: DeserializeOwned>(database: &Database, own: Id) -> Result<Vec<(Id, N, Option<Duration>)>> {
    let mut tx = database.read().await?;
    let (now, since) = (ago(&tx, Duration::ZERO), ago(&tx, KEPT));
    let sql = format!("SELECT id, nodes, {now} - heard_at FROM cluster_processes WHERE id <> ? AND heard_at > {since}");
    let found: Vec<(Id, Json<N>, i64)> = tx.all(&sql, &[&own]).await?;
    let silence = |quiet: i64| Some(Duration::from_millis(quiet.max(0) as u64)).filter(|quiet| *quiet >= SILENCE);
    Ok(found.into_iter().map(|(id, Json(nodes), quiet)| (id, nodes, silence(quiet))).collect())
}

/// Of the processes that are there.
pub(crate) async fn count(tx: &mut Tx) -> Result<i64> {
    let sql = format!("SELECT COUNT(*) FROM cluster_processes WHERE heard_at > {}", ago(tx, SILENCE));
    tx.count(&sql, &[]).await
}

/// The newest change, and whether commands wait for this process.
pub async fn news(database: &Database, own: Id) -> Result<(i64, bool)> {
    let errands = "SELECT COUNT(*) FROM cluster_errands WHERE process_id = ? AND errand IS NOT NULL";
    let sql = format!("SELECT last_change, ({errands}) FROM log_head");
    Ok(database.read().await?.first(&sql, &[&own]).await?.unwrap_or_default())
}

pub async fn send(database: &Database, id: Id, process: Id, errand: &str) -> Result<()> {
    let mut tx = database.write().await?;
    let now = ago(&tx, Duration::ZERO);
    let sql = format!("INSERT INTO cluster_errands (id, process_id, made_at, errand) VALUES (?, ?, {now}, ?)");
    tx.execute(&sql, &[&id, &process, &errand]).await?;
    tx.commit().await
}

/// Each is handed out once.
pub async fn take(database: &Database, own: Id) -> Result<Vec<(Id, String)>> {
    let mut tx = database.write().await?;
    let sql =
        "SELECT id, errand FROM cluster_errands WHERE process_id = ? AND errand IS NOT NULL ORDER BY id LIMIT 100";
    let all: Vec<(Id, String)> = tx.all(sql, &[&own]).await?;
    for (id, _) in &all {
        tx.execute("UPDATE cluster_errands SET errand = NULL WHERE id = ?", &[id]).await?;
    }
    tx.commit().await.map(|()| all)
}

pub async fn answer(database: &Database, id: Id, finding: &str) -> Result<()> {
    let mut tx = database.write().await?;
    tx.execute("UPDATE cluster_errands SET finding = ? WHERE id = ?", &[&finding, &id]).await?;
    tx.commit().await
}

pub async fn finding(database: &Database, id: Id) -> Result<Option<String>> {
    let sql = "SELECT finding FROM cluster_errands WHERE id = ? AND finding IS NOT NULL";
    database.read().await?.first(sql, &[&id]).await
}

pub async fn forget(database: &Database, id: Id) -> Result<()> {
    let mut tx = database.write().await?;
    tx.execute("DELETE FROM cluster_errands WHERE id = ?", &[&id]).await?;
    tx.commit().await
}

/// What crashes have left behind.
pub async fn purge(database: &Database) -> Result<()> {
    let mut tx = database.write().await?;
    let before = ago(&tx, KEPT);
    tx.execute(&format!("DELETE FROM cluster_processes WHERE heard_at < {before}"), &[]).await?;
    tx.execute(&format!("DELETE FROM cluster_errands WHERE made_at < {before}"), &[]).await?;
    tx.commit().await
}
