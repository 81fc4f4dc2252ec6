//! Whose each sequence of policies is. The manifests are in the catalog.

use drawgate_model::manifest::Sequence;
use drawgate_model::{Id, name_key};

use crate::column::{Json, from_row};
use crate::{Result, Tx};

pub struct Stored {
    pub id: Id,
    /// Without its team.
    pub manifest: Sequence,
    pub team: Id,
}

from_row!(Stored { id, manifest: json, team });

const SELECT: &str = "SELECT id, manifest, team_id FROM policy_sequences";
/// Each API with each sequence that it uses.
pub(crate) const USED: &str =
    "SELECT u.user_id, s.manifest FROM resource_uses u JOIN policy_sequences s ON s.id = u.used_id";

pub async fn get(tx: &mut Tx, id: Id) -> Result<Option<Stored>> {
    tx.first(&format!("{SELECT} WHERE id = ?"), &[&id]).await
}

pub async fn find(tx: &mut Tx, name: &str) -> Result<Option<Stored>> {
    tx.first(&format!("{SELECT} WHERE name_key = ?"), &[&name_key(name)]).await
}

pub async fn used_by(tx: &mut Tx, api: Id) -> Result<Vec<Sequence>> {
    let used: Vec<(Id, Json<Sequence>)> = tx.all(&format!("{USED} WHERE u.user_id = ?"), &[&api]).await?;
    Ok(used.into_iter().map(|(_, json)| json.0).collect())
}

pub async fn set_team(tx: &mut Tx, id: Id, team: Id) -> Result<()> {
    tx.execute("UPDATE policy_sequences SET team_id = ? WHERE id = ?", &[&team, &id]).await.map(drop)
}

pub async fn count_of_team(tx: &mut Tx, team: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM policy_sequences WHERE team_id = ?", &[&team]).await
}
