//! Environments, plans and shared scopes.

use drawgate_model::Id;
use drawgate_model::manifest::Manifest;
use drawgate_storage::catalog::{self, Item};
use drawgate_storage::{Tx, apis, revisions, subscriptions};

use super::{Loaded, unless_used};
use crate::Result;
use crate::resource::{Facts, Resource};

pub(super) async fn load<T: Item>(tx: &mut Tx, id: Id, manifest: fn(T) -> Manifest) -> Result<Loaded> {
    Ok(catalog::get(tx, id).await?.map(|item| (manifest(item), id, Facts::default())))
}

pub(super) async fn release_environment(tx: &mut Tx, environment: &Resource) -> Result<()> {
    unless_used(environment, &[(revisions::count_deployed_in(tx, environment.id()).await?, "APIs deployed in it")])
}

pub(super) async fn release_plan(tx: &mut Tx, plan: &Resource) -> Result<()> {
    let (offers, subscriptions) =
        (apis::count_offering(tx, plan.id()).await?, subscriptions::count_on_plan(tx, plan.id()).await?);
    unless_used(plan, &[(offers, "APIs that offer it"), (subscriptions, "subscriptions on it")])
}
