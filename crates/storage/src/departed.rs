//! The names and holders of APIs and applications, also once they have been deleted.

use std::collections::BTreeSet;

use drawgate_model::manifest::Kind;
use drawgate_model::{Id, Timestamp};

use crate::query::Query;
use crate::{Result, Tx, apis, applications, owners};

pub struct Known {
    /// `NAME VERSION` or `OWNER/NAME`.
    pub name: String,
    /// A team or an owner.
    pub holder: Id,
    pub is_deleted: bool,
}

pub async fn known(tx: &mut Tx, kind: Kind, id: Id) -> Result<Option<Known>> {
    let present = match kind {
        Kind::Api => apis::get(tx, id).await?.map(|it| (format!("{} {}", it.design.name, it.design.version), it.team)),
        _ => match applications::get(tx, id).await? {
            Some(it) => owners::get(tx, it.owner).await?.map(|by| (format!("{}/{}", by.name, it.manifest.name), by.id)),
            None => None,
        },
    };
    let (is_deleted, sql) = (present.is_none(), "SELECT label, holder_id FROM departed WHERE id = ? AND kind = ?");
    let found = if is_deleted { tx.first(sql, &[&id, &kind]).await? } else { present };
    Ok(found.map(|(name, holder)| Known { name, holder, is_deleted }))
}

/// To be called just before an API or an application is deleted.
pub async fn remember(tx: &mut Tx, kind: Kind, id: Id, now: Timestamp) -> Result<()> {
    let Some(Known { name, holder, .. }) = known(tx, kind, id).await? else { return Ok(()) };
    let into = "departed (id, kind, label, holder_id, deleted_at) VALUES (?, ?, ?, ?, ?)";
    tx.insert_if_absent(into, &[&id, &kind, &name, &holder, &now]).await.map(drop)
}

/// Appends a statement that selects the APIs which these teams have, or had.
pub(crate) fn select_apis(query: Query, teams: Vec<Id>) -> Query {
    let query = query.among("SELECT id FROM apis WHERE team_id", teams.clone());
    query.with("UNION ALL SELECT id FROM departed WHERE kind = ?", Kind::Api).among("AND holder_id", teams)
}

pub async fn apis_of(tx: &mut Tx, teams: Vec<Id>) -> Result<BTreeSet<Id>> {
    Ok(select_apis(Query::new(""), teams).all(tx).await?.into_iter().collect())
}
