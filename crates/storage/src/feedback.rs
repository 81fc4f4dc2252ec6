//! What consumers say of an API: ratings, and comments in threads.

use std::collections::HashMap;

use drawgate_model::{Id, Name, Timestamp};

use crate::column::from_row;
use crate::query::Query;
use crate::{Result, Tx};

/// By API, the number of ratings and the sum of their stars.
pub async fn ratings(tx: &mut Tx, apis: Vec<Id>) -> Result<HashMap<Id, (i64, i64)>> {
    // Each database gives SUM a type of its own.
    let query = Query::new("SELECT api_id, stars, COUNT(*) FROM ratings").among("WHERE api_id", apis);
    let mut totals = HashMap::<Id, (i64, i64)>::new();
    for (api, stars, count) in query.sql("GROUP BY api_id, stars").all::<(Id, i64, i64)>(tx).await? {
        let total = totals.entry(api).or_default();
        *total = (total.0 + count, total.1 + count * stars);
    }
    Ok(totals)
}

pub async fn rating_by(tx: &mut Tx, api: Id, account: Id) -> Result<Option<i64>> {
    tx.first("SELECT stars FROM ratings WHERE api_id = ? AND account_id = ?", &[&api, &account]).await
}

pub async fn set_rating(tx: &mut Tx, api: Id, account: Id, stars: Option<i64>) -> Result<()> {
    tx.execute("DELETE FROM ratings WHERE api_id = ? AND account_id = ?", &[&api, &account]).await?;
    if let Some(stars) = stars {
        tx.insert_if_absent("ratings (api_id, account_id, stars) VALUES (?, ?, ?)", &[&api, &account, &stars]).await?;
    }
    Ok(())
}

pub struct Comment {
    pub id: Id,
    /// The id of the thread's first comment.
    pub thread: Id,
    /// Nothing once the account is deleted.
    pub author: Option<Id>,
    pub author_name: Option<Name>,
    pub by_publisher: bool,
    pub text: String,
    pub created_at: Timestamp,
}

from_row!(Comment { id, thread, author, author_name, by_publisher, text, created_at });

const SELECT: &str = "SELECT c.id, c.thread_id, c.author_id, o.name, c.by_publisher, c.content, c.created_at \
    FROM comments c LEFT JOIN owners o ON o.id = c.author_id WHERE c.api_id = ?";

pub async fn comment(tx: &mut Tx, api: Id, id: Id) -> Result<Option<Comment>> {
    tx.first(&format!("{SELECT} AND c.id = ?"), &[&api, &id]).await
}

/// The first comment of each, newest first.
pub async fn threads(tx: &mut Tx, api: Id, before: Option<Id>, limit: i64) -> Result<Vec<Comment>> {
    let query = Query::new("").with(SELECT, api).sql("AND c.id = c.thread_id").with_any("AND c.thread_id < ?", before);
    query.with("ORDER BY c.thread_id DESC LIMIT ?", limit).all(tx).await
}

pub async fn replies(tx: &mut Tx, api: Id, thread: Id) -> Result<Vec<Comment>> {
    tx.all(&format!("{SELECT} AND c.thread_id = ? AND c.id <> c.thread_id ORDER BY c.id"), &[&api, &thread]).await
}

pub async fn add_comment(tx: &mut Tx, api: Id, comment: &Comment) -> Result<()> {
    let Comment { id, thread, author, by_publisher, text, created_at, .. } = comment;
    let sql = "INSERT INTO comments (id, api_id, thread_id, author_id, by_publisher, content, created_at) \
               VALUES (?, ?, ?, ?, ?, ?, ?)";
    tx.execute(sql, &[id, &api, thread, author, by_publisher, text, created_at]).await.map(drop)
}

/// The first of a thread takes the replies with it.
pub async fn delete_comment(tx: &mut Tx, api: Id, id: Id) -> Result<()> {
    tx.execute("DELETE FROM comments WHERE api_id = ? AND (id = ? OR thread_id = ?)", &[&api, &id, &id]).await.map(drop)
}
