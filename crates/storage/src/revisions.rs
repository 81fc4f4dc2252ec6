//! Revisions, which never change, and the deployments that bind them to environments.

use drawgate_model::manifest::Api;
use drawgate_model::{Id, Timestamp, name_key};

use crate::column::{Json, from_row};
use crate::{Result, Tx};

pub struct Revision {
    pub id: Id,
    pub api: Id,
    /// Counts from 1 within its API.
    pub number: i64,
    /// In the form of [`crate::apis::Draft::design`].
    pub design: Api,
    pub definition: Option<String>,
    pub created_at: Timestamp,
    pub created_by: String,
}

from_row!(Revision { id, api, number, design: json, definition, created_at, created_by });

const COLUMNS: &str = "r.id, r.api_id, r.revision_number, r.design, r.definition_digest, r.created_at, r.created_by";

pub struct Deployment {
    pub environment: Id,
    pub revision: i64,
    pub deployed_at: Timestamp,
    /// Whether it also has the path without a version.
    pub is_default: bool,
}

from_row!(Deployment { environment, revision, deployed_at, is_default });

/// A base path that a deployment claims, under a host or, with an empty one, under all.
#[derive(PartialEq)]
pub struct Mount {
    pub api: Id,
    pub environment: Id,
    pub host: String,
    pub base: String,
}

from_row!(Mount { api, environment, host, base });

pub async fn insert(tx: &mut Tx, revision: &Revision) -> Result<()> {
    let Revision { id, api, number, design, definition, created_at, created_by } = revision;
    let sql = "INSERT INTO revisions (id, api_id, revision_number, design, definition_digest, created_at, created_by) \
        VALUES (?, ?, ?, ?, ?, ?, ?)";
    tx.execute(sql, &[id, api, number, &Json(design), definition, created_at, created_by]).await.map(drop)
}

pub async fn get(tx: &mut Tx, api: Id, number: i64) -> Result<Option<Revision>> {
    tx.first(&format!("SELECT {COLUMNS} FROM revisions r WHERE api_id = ? AND revision_number = ?"), &[&api, &number])
        .await
}

/// Newest first.
pub async fn page(tx: &mut Tx, api: Id, before: i64, limit: i64) -> Result<Vec<Revision>> {
    let sql = format!(
        "SELECT {COLUMNS} FROM revisions r WHERE api_id = ? AND revision_number < ? ORDER BY revision_number DESC LIMIT ?"
    );
    tx.all(&sql, &[&api, &before, &limit]).await
}

/// The digest of the description in the newest revision that has one.
pub async fn last_definition(tx: &mut Tx, api: Id) -> Result<Option<String>> {
    let sql = "SELECT definition_digest FROM revisions WHERE api_id = ? AND definition_digest IS NOT NULL \
        ORDER BY revision_number DESC LIMIT 1";
    tx.first(sql, &[&api]).await
}

pub async fn deployments(tx: &mut Tx, api: Id) -> Result<Vec<Deployment>> {
    let sql = "SELECT d.environment_id, r.revision_number, d.deployed_at, d.is_default FROM deployments d \
        JOIN revisions r ON r.id = d.revision_id WHERE d.api_id = ? ORDER BY d.environment_id";
    tx.all(sql, &[&api]).await
}

pub async fn count_deployed_in(tx: &mut Tx, environment: Id) -> Result<i64> {
    tx.count("SELECT COUNT(*) FROM deployments WHERE environment_id = ?", &[&environment]).await
}

/// Binds a revision to an environment. Whether the API is the default version there stays as it is.
pub async fn deploy(tx: &mut Tx, revision: &Revision, environment: Id, now: Timestamp) -> Result<()> {
    let design = &revision.design;
    tx.update_or_insert(
        "UPDATE deployments SET revision_id = ?, deployed_at = ?, name_key = ?, version_name = ? WHERE api_id = ? AND environment_id = ?",
        "INSERT INTO deployments (revision_id, deployed_at, name_key, version_name, api_id, environment_id) VALUES (?, ?, ?, ?, ?, ?)",
        &[&revision.id, &now, &design.name.key(), &&*design.version, &revision.api, &environment],
    )
    .await
}

/// The APIs that are deployed under this name and version, in any environment.
pub async fn deployed_as(tx: &mut Tx, name: &str, version: &str) -> Result<Vec<Id>> {
    let sql = "SELECT DISTINCT api_id FROM deployments WHERE name_key = ? AND LOWER(version_name) = ? ORDER BY api_id";
    tx.all(sql, &[&name_key(name), &name_key(version)]).await
}

/// Replaces the base paths that a deployment claims. `is_default` says whether the one without a version is among them.
pub async fn set_mounts(tx: &mut Tx, api: Id, environment: Id, is_default: bool, mounts: &[Mount]) -> Result<()> {
    let sql = "UPDATE deployments SET is_default = ? WHERE api_id = ? AND environment_id = ?";
    tx.execute(sql, &[&is_default, &api, &environment]).await?;
    tx.execute("DELETE FROM mounts WHERE api_id = ? AND environment_id = ?", &[&api, &environment]).await?;
    for Mount { host, base, .. } in mounts {
        let sql = "INSERT INTO mounts (api_id, environment_id, host_key, base_key) VALUES (?, ?, ?, ?)";
        tx.execute(sql, &[&api, &environment, host, base]).await?;
    }
    Ok(())
}

pub async fn undeploy(tx: &mut Tx, api: Id, environment: Id) -> Result<()> {
    tx.execute("DELETE FROM deployments WHERE api_id = ? AND environment_id = ?", &[&api, &environment]).await.map(drop)
}

pub async fn mounts_of(tx: &mut Tx, api: Id) -> Result<Vec<Mount>> {
    tx.all("SELECT api_id, environment_id, host_key, base_key FROM mounts WHERE api_id = ?", &[&api]).await
}

/// Those whose base lies under `base`.
pub async fn mounts_below(tx: &mut Tx, environment: Id, base: &str) -> Result<Vec<Mount>> {
    let sql = "SELECT api_id, environment_id, host_key, base_key FROM mounts WHERE environment_id = ? AND base_key > ? AND base_key < ?";
    // `0` follows `/` in ASCII.
    tx.all(sql, &[&environment, &format!("{base}/"), &format!("{base}0")]).await
}

pub async fn mounts_at(tx: &mut Tx, environment: Id, base: &str) -> Result<Vec<Mount>> {
    let sql = "SELECT api_id, environment_id, host_key, base_key FROM mounts WHERE environment_id = ? AND base_key = ?";
    tx.all(sql, &[&environment, &base]).await
}
