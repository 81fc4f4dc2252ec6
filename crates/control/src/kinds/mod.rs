//! How each kind of manifest maps to storage. This file only picks the module for a kind.

pub(crate) mod apis;
pub(crate) mod applications;
mod carried;
mod catalog;
pub(crate) mod default_version;
pub(crate) mod denials;
pub(crate) mod deployments;
pub(crate) mod issuers;
pub(crate) mod lifecycle;
pub(crate) mod owners;
pub(crate) mod products;
pub(crate) mod references;
pub(crate) mod sequences;
mod sharing;
pub(crate) mod sign_in;
pub(crate) mod subscriptions;
pub(crate) mod typed_values;
pub(crate) mod vault;
pub(crate) mod webhooks;

use drawgate_model::Id;
use drawgate_model::manifest::{DenyRule, Environment, Issuer, Kind, Manifest, Plan, Scope, Sequence, Webhook};
use drawgate_model::snapshot::Topic;
use drawgate_storage::{self as storage, Tx, resources};

pub(crate) use sharing::EVERY_TEAM;

use crate::edit::Edit;
use crate::prepare::Prepared;
use crate::resource::{Facts, Resource};
use crate::{Caller, Error, Result};

/// A manifest, its holder and its facts.
type Loaded = Option<(Manifest, Id, Facts)>;

pub(crate) async fn load(tx: &mut Tx, id: Id) -> Result<Option<Resource>> {
    let Some(record) = resources::get(tx, id).await? else { return Ok(None) };
    let loaded = match record.kind {
        Kind::Environment => catalog::load(tx, id, Manifest::Environment).await?,
        Kind::Plan => catalog::load(tx, id, Manifest::Plan).await?,
        Kind::Scope => catalog::load(tx, id, Manifest::Scope).await?,
        Kind::User | Kind::ServiceAccount | Kind::Team => owners::load(tx, id).await?,
        Kind::Secret | Kind::Certificate => vault::load(tx, id).await?,
        Kind::Issuer => issuers::load(tx, id).await?,
        Kind::Sequence => sequences::load(tx, id).await?,
        Kind::DenyRule => denials::load(tx, id).await?,
        Kind::Webhook => webhooks::load(tx, id).await?,
        Kind::Api => apis::load(tx, id).await?,
        Kind::Application => applications::load(tx, id).await?,
    };
    Ok(loaded.map(|(manifest, holder, facts)| Resource { record, manifest, holder, facts }))
}

/// What the caller may not see does not exist for them.
pub(crate) async fn visible(tx: &mut Tx, caller: &Caller, kind: Kind, id: Id) -> Result<Resource> {
    let found = load(tx, id).await?.filter(|found| found.record.kind == kind && caller.may_read(found));
    found.ok_or_else(|| Error::not_found(kind))
}

/// Whatever has this manifest's name now. `before` is the resource that the manifest is to replace.
pub(crate) async fn find(
    tx: &mut Tx,
    caller: &Caller,
    manifest: &Manifest,
    before: Option<&Resource>,
) -> Result<Option<Id>> {
    match manifest {
        Manifest::Api(api) => Ok(storage::apis::find(tx, &api.name, &api.version).await?),
        Manifest::Application(application) => {
            let owner = applications::owner_for(tx, caller, application, before).await?;
            Ok(storage::applications::find(tx, owner, &application.name).await?)
        }
        other => Ok(named(tx, other.kind(), other.name()).await?.pop()),
    }
}

/// All that have this name: several versions of an API, or the applications of several owners.
pub(crate) async fn named(tx: &mut Tx, kind: Kind, name: &str) -> Result<Vec<Id>> {
    let one = match kind {
        Kind::Environment => storage::catalog::find::<Environment>(tx, name).await?,
        Kind::Issuer => storage::catalog::find::<Issuer>(tx, name).await?,
        Kind::Sequence => storage::catalog::find::<Sequence>(tx, name).await?,
        Kind::DenyRule => storage::catalog::find::<DenyRule>(tx, name).await?,
        Kind::Webhook => storage::catalog::find::<Webhook>(tx, name).await?,
        Kind::Plan => storage::catalog::find::<Plan>(tx, name).await?,
        Kind::Scope => storage::catalog::find::<Scope>(tx, name).await?,
        Kind::User | Kind::ServiceAccount | Kind::Team => storage::owners::find(tx, name).await?.map(|owner| owner.id),
        Kind::Secret | Kind::Certificate => storage::vault::find(tx, kind, name).await?.map(|entry| entry.id),
        Kind::Api => return Ok(storage::apis::versions(tx, name).await?),
        Kind::Application => return Ok(storage::applications::named(tx, name).await?),
    };
    Ok(one.into_iter().collect())
}

pub(crate) async fn write(edit: &mut Edit<'_>, id: Id, before: Option<&Resource>, prepared: Prepared) -> Result<()> {
    let Prepared { manifest, definition, keeps_definition, hidden, master_key, max_applications, .. } = prepared;
    let master_key = master_key.as_deref();
    if let Some(before) =
        before.filter(|before| is_built_in(&before.manifest) && before.manifest.name() != manifest.name())
    {
        return Err(Error::invalid("name", format!("{} is built in and keeps its name", before.title())));
    }
    let tx = &mut *edit.change;
    match manifest {
        Manifest::Environment(it) => catalog::write_environment(&mut edit.change, id, &it, master_key).await,
        Manifest::Plan(it) => Ok(storage::catalog::put(tx, id, &it.name, &it).await?),
        Manifest::Scope(it) => Ok(storage::catalog::put(tx, id, &it.name, &it).await?),
        Manifest::Issuer(issuer) => issuers::write(edit, id, before, issuer, hidden).await,
        Manifest::Webhook(webhook) => webhooks::write(tx, id, webhook, hidden).await,
        Manifest::DenyRule(rule) => denials::write(tx, id, rule).await,
        Manifest::Sequence(sequence) => sequences::write(edit, id, sequence, master_key).await,
        Manifest::User(user) => owners::write_user(edit, id, user, hidden).await,
        Manifest::ServiceAccount(account) => owners::write_service_account(edit, id, account).await,
        Manifest::Team(team) => owners::write_team(edit, id, team).await,
        Manifest::Secret(_) | Manifest::Certificate(_) => vault::write(edit, id, manifest, hidden).await,
        Manifest::Api(api) => {
            apis::write(edit, id, api, definition, keeps_definition, master_key).await?;
            references::record(edit, id).await
        }
        Manifest::Application(application) => {
            applications::write(edit, id, before, application, max_applications).await
        }
    }
}

/// Refuses to let a resource go while others need it, and otherwise unties it from them.
pub(crate) async fn release(edit: &mut Edit<'_>, resource: &Resource) -> Result<()> {
    if is_built_in(&resource.manifest) {
        return Err(
            crate::error::Code::Conflict.because(format!("{} is built in and cannot be deleted", resource.title()))
        );
    }
    match resource.record.kind {
        Kind::Environment => catalog::release_environment(&mut edit.change, resource).await,
        Kind::Plan => catalog::release_plan(&mut edit.change, resource).await,
        Kind::User | Kind::ServiceAccount | Kind::Team => owners::release(edit, resource).await,
        Kind::Secret | Kind::Certificate => vault::release(edit, resource).await,
        Kind::Issuer => issuers::release(edit, resource).await,
        Kind::Api => apis::release(edit, resource).await,
        Kind::Sequence => sequences::release(&mut edit.change, resource).await,
        Kind::Scope | Kind::Application | Kind::DenyRule | Kind::Webhook => Ok(()),
    }
}

/// Why deleting this resource needs `force`, if it does.
pub(crate) async fn at_stake(tx: &mut Tx, resource: &Resource) -> Result<Option<String>> {
    let (count, what) = match &resource.manifest {
        Manifest::Api(_) => (
            storage::subscriptions::of_api(tx, resource.id(), storage::Page::all()).await?.len(),
            "still has subscriptions",
        ),
        Manifest::Issuer(_) => {
            (storage::identities::count(tx, resource.id()).await? as usize, "has users who sign in with it")
        }
        Manifest::Scope(scope) if !scope.roles.is_empty() => (
            storage::snapshot::count_declaring(tx, &scope.name).await?,
            "would become open to every subscriber of the APIs that name it",
        ),
        _ => return Ok(None),
    };
    Ok((count > 0).then(|| format!("{} {what} ({count})", resource.title())))
}

/// Where nodes keep resources of a kind.
pub(crate) fn topic(kind: Kind) -> Topic {
    match kind {
        // Gateways find theirs by name with every update, so any change will do to wake them.
        Kind::Environment | Kind::User | Kind::ServiceAccount | Kind::Team | Kind::Webhook => Topic::Owner,
        Kind::Issuer => Topic::Issuer,
        Kind::Plan => Topic::Plan,
        Kind::Scope => Topic::Scope,
        Kind::Secret | Kind::Certificate => Topic::Vault,
        // A sequence travels with the APIs that use it.
        Kind::Api | Kind::Sequence => Topic::Api,
        Kind::DenyRule => Topic::Denial,
        Kind::Application => Topic::Application,
    }
}

/// The defaults of other manifests name these.
fn is_built_in(manifest: &Manifest) -> bool {
    use drawgate_model::manifest::{DEFAULT, UNLIMITED};
    matches!((manifest.kind(), manifest.name()), (Kind::Environment | Kind::Team, DEFAULT) | (Kind::Plan, UNLIMITED))
}

/// Refuses a deletion if any of `uses`, each a count and what it counts, is not zero.
fn unless_used(resource: &Resource, uses: &[(i64, &str)]) -> Result<()> {
    let uses: Vec<_> =
        uses.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}")).collect();
    match uses.is_empty() {
        true => Ok(()),
        false => Err(crate::error::Code::Conflict.because(format!(
            "{} is still in use ({})",
            resource.title(),
            uses.join("; ")
        ))),
    }
}
