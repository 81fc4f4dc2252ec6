//! What deny rules name, by id, so that renaming escapes none. The manifests are in the catalog.

use drawgate_model::Id;
use drawgate_model::snapshot::{Denial, Denied};

use crate::column::{Json, from_row};
use crate::{Result, Tx};

from_row!(Denial { id, manifest: json, targets: json });

pub(crate) const SELECT: &str = "SELECT id, manifest, COALESCE(targets, '{}') FROM deny_rules";

pub async fn get(tx: &mut Tx, id: Id) -> Result<Option<Denial>> {
    tx.first(&format!("{SELECT} WHERE id = ?"), &[&id]).await
}

pub async fn all(tx: &mut Tx) -> Result<Vec<Denial>> {
    tx.all(SELECT, &[]).await
}

/// The rules that name this user, application or API.
pub async fn naming(tx: &mut Tx, target: Id) -> Result<Vec<Denial>> {
    tx.all(&format!("{SELECT} WHERE targets LIKE ?"), &[&format!("%{target}%")]).await
}

/// The rules that a new user, application or API may come to fit by its name.
pub async fn awaiting_names(tx: &mut Tx) -> Result<Vec<Denial>> {
    tx.all(&format!("{SELECT} WHERE awaits_names <> 0"), &[]).await
}

pub async fn set_targets(tx: &mut Tx, id: Id, targets: &Denied, awaits_names: bool) -> Result<()> {
    let sql = "UPDATE deny_rules SET targets = ?, awaits_names = ? WHERE id = ?";
    tx.execute(sql, &[&Json(targets), &awaits_names, &id]).await.map(drop)
}
