//! Webhook calls and email that are still to be sent, and for a while what became of them.

use std::time::Duration;

use drawgate_model::{Id, Timestamp};
use serde_json::Value;

use crate::column::{Json, from_row};
use crate::query::Query;
use crate::{Result, Tx};

const KEPT: Duration = Duration::from_secs(7 * 86_400);

pub struct Message {
    pub id: Id,
    /// Nothing for email.
    pub webhook: Option<Id>,
    pub payload: Value,
    pub attempts: i64,
    /// Nothing once it is delivered or given up.
    pub due_at: Option<Timestamp>,
    pub last_error: Option<String>,
    pub created_at: Timestamp,
}

from_row!(Message { id, webhook, payload: json, attempts, due_at, last_error, created_at });

const SELECT: &str = "SELECT id, webhook_id, payload, attempts, due_at, last_error, created_at FROM outbox";

pub async fn add(tx: &mut Tx, webhook: Option<Id>, payload: &Value, now: Timestamp) -> Result<()> {
    let sql = "INSERT INTO outbox (id, webhook_id, payload, attempts, due_at, created_at, expires_at) \
               VALUES (?, ?, ?, 0, ?, ?, ?)";
    tx.execute(sql, &[&Id::generate(), &webhook, &Json(payload), &now, &now, &(now + KEPT)]).await.map(drop)
}

/// The webhooks that have something due, and nothing in the place of one for email.
pub async fn channels_due(tx: &mut Tx, now: Timestamp) -> Result<Vec<Option<Id>>> {
    tx.all("SELECT DISTINCT webhook_id FROM outbox WHERE due_at <= ?", &[&now]).await
}

/// The oldest that is due. Until `retry_at`, no other node takes it.
pub async fn take(tx: &mut Tx, webhook: Option<Id>, now: Timestamp, retry_at: Timestamp) -> Result<Option<Message>> {
    let query = Query::new(SELECT).with("WHERE due_at <= ?", now).with_any("AND webhook_id = ?", webhook);
    let query = query.sql(if webhook.is_none() { "AND webhook_id IS NULL" } else { "" });
    let Some(message) = query.sql("ORDER BY due_at, id LIMIT 1").all::<Message>(tx).await?.pop() else {
        return Ok(None);
    };
    let sql = "UPDATE outbox SET attempts = attempts + 1, due_at = ? WHERE id = ? AND attempts = ?";
    let is_ours = tx.execute(sql, &[&retry_at, &message.id, &message.attempts]).await? > 0;
    Ok(is_ours.then_some(Message { attempts: message.attempts + 1, ..message }))
}

pub async fn settle(tx: &mut Tx, id: Id, error: Option<String>, retry_at: Option<Timestamp>) -> Result<()> {
    tx.execute("UPDATE outbox SET last_error = ?, due_at = ? WHERE id = ?", &[&error, &retry_at, &id]).await.map(drop)
}

/// Newest first.
pub async fn of_webhook(tx: &mut Tx, webhook: Id, before: Option<Id>, limit: i64) -> Result<Vec<Message>> {
    let query = Query::new(SELECT).with("WHERE webhook_id = ?", webhook).with_any("AND id < ?", before);
    query.with("ORDER BY id DESC LIMIT ?", limit).all(tx).await
}
