//! APIs: their drafts, and what stands outside revisions (team, state and plans).

use drawgate_model::manifest::{Api, Plan, State};
use drawgate_model::{Id, Name, Timestamp, name_key};

use crate::column::{Json, from_row};
use crate::{Page, Result, Tx};

pub struct Draft {
    pub id: Id,
    pub team: Id,
    pub state: State,
    pub state_since: Timestamp,
    /// The manifest without its team, state, plans and description, and with ids for the names of environments.
    pub design: Api,
    pub definition: Option<String>,
    /// The environments that are deployed to only on request.
    pub held_back: Vec<Id>,
}

from_row!(Draft { id, team, state, state_since, design: json, definition, held_back: json });

pub async fn get(tx: &mut Tx, id: Id) -> Result<Option<Draft>> {
    tx.first(
        "SELECT id, team_id, lifecycle_state, state_since, design, definition_digest, held_back FROM apis WHERE id = ?",
        &[&id],
    )
    .await
}

pub async fn find(tx: &mut Tx, name: &str, version: &str) -> Result<Option<Id>> {
    tx.first("SELECT id FROM apis WHERE name_key = ? AND version_key = ?", &[&name_key(name), &name_key(version)]).await
}

pub async fn versions(tx: &mut Tx, name: &str) -> Result<Vec<Id>> {
    tx.all("SELECT id FROM apis WHERE name_key = ? ORDER BY id", &[&name_key(name)]).await
}

pub async fn team_and_state(tx: &mut Tx, id: Id) -> Result<Option<(Id, State)>> {
    tx.first("SELECT team_id, lifecycle_state FROM apis WHERE id = ?", &[&id]).await
}

/// Those of `team` and of the teams that `member` is in.
pub async fn page_of(tx: &mut Tx, team: Id, member: Id, page: Page) -> Result<Vec<Id>> {
    let sql = "SELECT id FROM apis WHERE (team_id = ? OR team_id IN (SELECT team_id FROM team_members WHERE member_id = ?)) \
        AND id > ? ORDER BY id LIMIT ?";
    tx.all(sql, &[&team, &member, &page.after, &page.limit]).await
}

pub async fn page_published(tx: &mut Tx, page: Page) -> Result<Vec<Id>> {
    let sql = "SELECT id FROM apis WHERE lifecycle_state = ? AND id > ? ORDER BY id LIMIT ?";
    tx.all(sql, &[&State::Published, &page.after, &page.limit]).await
}

pub async fn put(tx: &mut Tx, draft: &Draft) -> Result<()> {
    let Draft { id, team, state, state_since, design, definition, held_back } = draft;
    tx.update_or_insert(
        "UPDATE apis SET name_key = ?, version_key = ?, team_id = ?, lifecycle_state = ?, state_since = ?, design = ?, \
            definition_digest = ?, held_back = ? WHERE id = ?",
        "INSERT INTO apis (name_key, version_key, team_id, lifecycle_state, state_since, design, definition_digest, \
            held_back, id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        &[
            &design.name.key(),
            &name_key(&design.version),
            team,
            state,
            state_since,
            &Json(design),
            definition,
            &Json(held_back),
            id,
        ],
    )
    .await
}

pub async fn plans(tx: &mut Tx, id: Id) -> Result<Vec<(Id, Name)>> {
    let sql = "SELECT p.id, p.manifest FROM api_plans a JOIN plans p ON p.id = a.plan_id WHERE a.api_id = ? ORDER BY a.list_order";
    let found: Vec<(Id, Json<Plan>)> = tx.all(sql, &[&id]).await?;
    Ok(found.into_iter().map(|(id, plan)| (id, plan.0.name)).collect())
}

pub async fn set_plans(tx: &mut Tx, id: Id, plans: &[Id]) -> Result<()> {
    tx.execute("DELETE FROM api_plans WHERE api_id = ?", &[&id]).await?;
    for (order, plan) in (0_i64..).zip(plans) {
        tx.execute("INSERT INTO api_plans (api_id, plan_id, list_order) VALUES (?, ?, ?)", &[&id, plan, &order])
            .await?;
    }
    Ok(())
}

pub async fn count_offering(tx: &mut Tx, plan: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM api_plans WHERE plan_id = ?", &[&plan]).await
}
