//! Subscriptions: an application, an API and a plan.

use drawgate_model::{Id, Timestamp};

use crate::column::from_row;
use crate::{Result, Tx};

pub struct Stored {
    pub id: Id,
    pub application: Id,
    pub api: Id,
    pub plan: Id,
    /// `apply` removes only those that it made.
    pub made_by_apply: bool,
    pub created_at: Timestamp,
}

from_row!(Stored { id, application, api, plan, made_by_apply, created_at });

const SELECT: &str = "SELECT id, application_id, api_id, plan_id, made_by_apply, created_at FROM subscriptions";

pub async fn of_application(tx: &mut Tx, application: Id) -> Result<Vec<Stored>> {
    tx.all(&format!("{SELECT} WHERE application_id = ? ORDER BY id"), &[&application]).await
}

pub async fn of_api(tx: &mut Tx, api: Id) -> Result<Vec<Stored>> {
    tx.all(&format!("{SELECT} WHERE api_id = ? ORDER BY id"), &[&api]).await
}

pub async fn count_on_plan(tx: &mut Tx, plan: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM subscriptions WHERE plan_id = ?", &[&plan]).await
}

pub async fn put(tx: &mut Tx, subscription: &Stored) -> Result<()> {
    let Stored { id, application, api, plan, made_by_apply, created_at } = subscription;
    tx.update_or_insert(
        "UPDATE subscriptions SET application_id = ?, api_id = ?, plan_id = ?, made_by_apply = ?, created_at = ? WHERE id = ?",
        "INSERT INTO subscriptions (application_id, api_id, plan_id, made_by_apply, created_at, id) VALUES (?, ?, ?, ?, ?, ?)",
        &[application, api, plan, made_by_apply, created_at, id],
    )
    .await
}

pub async fn delete(tx: &mut Tx, id: Id) -> Result<()> {
    tx.execute("DELETE FROM subscriptions WHERE id = ?", &[&id]).await.map(drop)
}
