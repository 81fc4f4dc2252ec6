//! Applications.

use drawgate_model::manifest::{Application, KeyKind, Manifest, Subscription};
use drawgate_model::{Id, Role};
use drawgate_storage::{Tx, applications, issuers, owners, subscriptions};
use drawgate_tokens::random_text;

use super::Loaded;
use super::subscriptions::{Asking, SubscriptionStatus, describe, progress, subscribe};
use crate::edit::{Edit, WriteMode};
use crate::error::Code;
use crate::resource::{Facts, Resource};
use crate::{Caller, Error, Result};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(stored) = applications::get(tx, id).await? else { return Ok(None) };
    let (mut listed, mut beside) = (Vec::new(), Vec::new());
    for stored in subscriptions::of_application(tx, id).await? {
        let (subscription, progress) = (describe(tx, &stored).await?, progress(tx, &stored).await?);
        if progress.status != SubscriptionStatus::Active || stored.wanted_plan.is_some() {
            let mut shown = serde_json::to_value(progress)?;
            // A block would hide that it has been approved meanwhile.
            if stored.block.is_some() {
                shown["approval"] = serde_json::to_value(stored.standing)?;
            }
            beside.push((format!("subscription_status[{} {}]", subscription.api, subscription.version), shown));
        }
        listed.push(subscription);
    }
    let mut external = Vec::new();
    for client in issuers::clients_of(tx, id).await? {
        external.push(super::issuers::describe(tx, &client).await?);
    }
    let external_clients = Some(external).filter(|external| !external.is_empty());
    let clients = applications::clients(tx, id).await?;
    let client = |wanted| clients.iter().find(|(kind, _)| *kind == wanted).map(|(_, client_id)| client_id.clone());
    let facts = Facts {
        client_id: client(KeyKind::Production),
        sandbox_client_id: client(KeyKind::Sandbox),
        beside,
        ..Facts::default()
    };
    let owner = owners::get(tx, stored.owner).await?.map(|owner| owner.name);
    Ok(Some((
        Manifest::Application(Application { owner, external_clients, subscriptions: Some(listed), ..stored.manifest }),
        stored.owner,
        facts,
    )))
}

/// `OWNER/NAME`.
pub(crate) async fn find_label(tx: &mut Tx, id: Id) -> Result<Option<String>> {
    let Some(stored) = applications::get(tx, id).await? else { return Ok(None) };
    Ok(owners::get(tx, stored.owner).await?.map(|owner| format!("{}/{}", owner.name, stored.manifest.name)))
}

pub(crate) async fn label(tx: &mut Tx, id: Id) -> Result<String> {
    find_label(tx, id).await?.ok_or_else(|| Error::internal("an application vanished"))
}

pub(super) async fn owner_for(
    tx: &mut Tx,
    caller: &Caller,
    application: &Application,
    before: Option<&Resource>,
) -> Result<Id> {
    let Some(name) = &application.owner else { return Ok(before.map_or(caller.id, |before| before.holder)) };
    match owners::find(tx, name).await? {
        Some(owner) if owner.id == caller.default_team => {
            Err(Error::invalid("owner", "the team `default` owns no applications"))
        }
        Some(owner) if caller.acts_for(owner.id) => Ok(owner.id),
        None if caller.is_admin() => Err(Error::unknown("owner", "user, service account or team", name, [])),
        _ => Err(Code::Forbidden
            .because(format!("`{name}` is neither {} nor one of their teams", caller.name))
            .in_field("owner")),
    }
}

/// Returns whether writing `wanted` over `stored` would surely change nothing. It says no wherever that takes a closer look.
/// `stored` must have been found by the owner and the name of `wanted`.
pub(crate) fn is_as_stored(wanted: &Application, stored: &Resource) -> bool {
    let Manifest::Application(current) = &stored.manifest else { return false };
    let listed = wanted.subscriptions.as_deref().unwrap_or_default();
    let held = current.subscriptions.as_deref().unwrap_or_default();
    let is_same = |listed: &Subscription, held: &Subscription| {
        listed.api == held.api && listed.version == held.version && (listed.plan.is_none() || listed.plan == held.plan)
    };
    let has_same_subscriptions = stored.facts.beside.is_empty()
        && listed.iter().all(|listed| held.iter().any(|held| is_same(listed, held)))
        && held.iter().all(|held| listed.iter().any(|listed| is_same(listed, held)));
    let as_it_would_be_read = Application {
        owner: current.owner.clone(),
        grants: Some(wanted.allowed_grants()),
        subscriptions: current.subscriptions.clone(),
        ..wanted.clone()
    };
    // They are compared as text, because names that differ only in their letter case are a change.
    let as_text = |application: &Application| serde_json::to_string(application).ok();
    has_same_subscriptions
        && wanted.credentials.is_empty()
        && wanted.external_clients.is_none()
        && as_text(&as_it_would_be_read).is_some_and(|text| Some(text) == as_text(current))
}

pub(super) async fn write(
    edit: &mut Edit<'_>,
    id: Id,
    before: Option<&Resource>,
    mut application: Application,
    max_applications: Option<usize>,
) -> Result<()> {
    let owner = owner_for(&mut edit.change, edit.caller, &application, before).await?;
    if let Some(most) = max_applications.filter(|_| before.is_none_or(|before| before.holder != owner))
        && applications::of_owner(&mut edit.change, owner).await?.len() >= most
    {
        let why = format!("an owner has at most {most} applications (`control.max_applications`); delete one first");
        return Err(Code::Conflict.because(why));
    }
    let (wanted, external_clients) = (application.subscriptions.take(), application.external_clients.take());
    if application.resource_server
        && !before.is_some_and(|it| matches!(&it.manifest, Manifest::Application(it) if it.resource_server))
    {
        edit.caller
            .require(Role::ADMIN, "let an application introspect others' tokens")
            .map_err(|it| it.in_field("resource_server"))?;
    }
    // Keys and patterns take memory that all tenants share.
    let is_old =
        |limit| before.is_some_and(|it| matches!(&it.manifest, Manifest::Application(it) if it.limits.contains(limit)));
    if application.limits.iter().any(|limit| (limit.when.is_some() || limit.key.is_some()) && !is_old(limit)) {
        edit.caller
            .require(Role::ADMIN, "give an application's limit a condition or a key")
            .map_err(|it| it.in_field("limits"))?;
    }
    let carried = std::mem::take(&mut application.credentials);
    let stored = Application { owner: None, grants: Some(application.allowed_grants()), ..application };
    applications::put(&mut edit.change, id, owner, &stored).await?;
    if before.is_some_and(|before| before.holder != owner) {
        subscriptions::note_blocked_owner(&mut edit.change, id).await?;
    }
    super::issuers::write_clients(edit, id, external_clients).await?;
    if before.is_none() {
        for kind in [KeyKind::Production, KeyKind::Sandbox] {
            applications::add_client(&mut edit.change, id, kind, &random_text("", 24)?).await?;
        }
    }
    super::carried::write(edit, id, carried).await?;
    let mut kept = Vec::new();
    for (index, subscription) in wanted.iter().flatten().enumerate() {
        kept.push(
            subscribe(edit, id, subscription, Asking::AsListed)
                .await
                .map_err(|error| error.in_field(&format!("subscriptions[{index}]")))?
                .id,
        );
    }
    for stored in subscriptions::of_application(&mut edit.change, id).await? {
        let ours = if edit.mode == WriteMode::Apply { stored.made_by_apply } else { wanted.is_some() };
        if ours && !kept.contains(&stored.id) {
            subscriptions::delete(&mut edit.change, stored.id).await?;
        }
    }
    Ok(())
}
