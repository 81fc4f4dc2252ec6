//! Environments, plans and shared scopes.

use drawgate_model::Id;
use drawgate_model::manifest::{Environment, Manifest};
use drawgate_model::snapshot::{Purpose, Topic};
use drawgate_storage::catalog::{self, Item};
use drawgate_storage::signing_keys::{self, Stored};
use drawgate_storage::{Change, Tx, apis, revisions, subscriptions};
use drawgate_tokens::SealingKey;

use super::{Loaded, unless_used};
use crate::Result;
use crate::resource::{Facts, Resource};

pub(super) async fn load<T: Item>(tx: &mut Tx, id: Id, manifest: fn(T) -> Manifest) -> Result<Loaded> {
    Ok(catalog::get(tx, id).await?.map(|item| (manifest(item), id, Facts::default())))
}

/// A new environment gets keys for assertions, of the algorithms that the others have.
pub(super) async fn write_environment(
    change: &mut Change,
    id: Id,
    environment: &Environment,
    master_key: Option<&SealingKey>,
) -> Result<()> {
    let before = catalog::get::<Environment>(change, id).await?;
    let is_renamed = before.as_ref().is_some_and(|before| before.name != environment.name);
    catalog::put(change, id, &environment.name, environment).await?;
    for Stored { key, expires_at, .. } in signing_keys::all(change).await? {
        if is_renamed && key.environment_id() == Some(id) {
            change.touch(Topic::SigningKey, key.id);
        }
        if let (Purpose::Assertions, None, Some(master_key)) = (key.purpose, expires_at, master_key) {
            signing_keys::provide_assertion_keys(change, key.algorithm, before.is_none().then_some(id), master_key)
                .await?;
        }
    }
    Ok(())
}

pub(super) async fn release_environment(change: &mut Change, environment: &Resource) -> Result<()> {
    unless_used(
        environment,
        &[(revisions::count_deployed_in(change, environment.id()).await?, "APIs deployed in it")],
    )?;
    for Stored { key, .. } in signing_keys::all(change).await? {
        if key.environment_id() == Some(environment.id()) {
            signing_keys::delete(change, key.id).await?;
        }
    }
    Ok(())
}

pub(super) async fn release_plan(tx: &mut Tx, plan: &Resource) -> Result<()> {
    let (offers, subscriptions) =
        (apis::count_offering(tx, plan.id()).await?, subscriptions::count_on_plan(tx, plan.id()).await?);
    unless_used(plan, &[(offers, "APIs that offer it"), (subscriptions, "subscriptions on it")])
}
