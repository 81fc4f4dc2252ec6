//! People who have registered, until they have confirmed their address and been approved.

use drawgate_model::{Id, Name, Timestamp};

use crate::column::from_row;
use crate::{Page, Result, Tx};

pub struct Signup {
    pub id: Id,
    pub name: Name,
    pub email: String,
    pub full_name: Option<String>,
    pub password_hash: String,
    /// If not, it awaits the link in its email.
    pub awaits_approval: bool,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

from_row!(Signup { id, name, email, full_name, password_hash, awaits_approval, created_at, expires_at });

const SELECT: &str = "SELECT id, name, email, full_name, password_hash, awaits_approval, created_at, expires_at \
    FROM signups WHERE expires_at > ?";

pub async fn get(tx: &mut Tx, id: Id, now: Timestamp) -> Result<Option<Signup>> {
    tx.first(&format!("{SELECT} AND id = ?"), &[&now, &id]).await
}

/// One that has not confirmed its address holds no name, or anyone could take every name for a day.
pub async fn holds_name(tx: &mut Tx, name: &Name, now: Timestamp) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM signups WHERE name_key = ? AND awaits_approval = 1 AND expires_at > ?";
    Ok(tx.count(sql, &[&name.key(), &now]).await? > 0)
}

pub async fn count(tx: &mut Tx) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM signups", &[]).await
}

pub async fn awaiting_approval(tx: &mut Tx, now: Timestamp, page: Page) -> Result<Vec<Signup>> {
    let sql = format!("{SELECT} AND awaits_approval = 1 AND id > ? ORDER BY id LIMIT ?");
    tx.all(&sql, &[&now, &page.after, &page.limit]).await
}

pub async fn insert(tx: &mut Tx, signup: &Signup) -> Result<()> {
    let Signup { id, name, email, full_name, password_hash, awaits_approval, created_at, expires_at } = signup;
    let sql = "INSERT INTO signups (id, name, name_key, email, full_name, password_hash, awaits_approval, created_at, \
               expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    tx.execute(sql, &[id, name, &name.key(), email, full_name, password_hash, awaits_approval, created_at, expires_at])
        .await
        .map(drop)
}

pub async fn delete(tx: &mut Tx, id: Id) -> Result<()> {
    tx.execute("DELETE FROM signups WHERE id = ?", &[&id]).await.map(drop)
}
