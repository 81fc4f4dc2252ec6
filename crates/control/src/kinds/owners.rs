//! Users, service accounts and teams.

use std::collections::BTreeSet;

use drawgate_model::manifest::{DEFAULT, Kind, Manifest, ServiceAccount, Team, User};
use drawgate_model::snapshot::Topic;
use drawgate_model::{Id, Name, Role};
use drawgate_storage::owners::{self, Details, Owner};
use drawgate_storage::{Tx, applications, management_tokens, revocations};

use super::{Loaded, unless_used};
use crate::edit::Edit;
use crate::resource::{Facts, Resource};
use crate::{Error, Result, diff};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(Owner { kind, name, details, password_hash, is_locked, .. }) = owners::get(tx, id).await? else {
        return Ok(None);
    };
    let (roles, Details { description, full_name, email, is_self_registered }) =
        (owners::roles(tx, id).await?, details);
    let manifest = match kind {
        Kind::User => Manifest::User(User {
            description,
            full_name,
            email,
            locked: is_locked.then_some(true),
            ..User::new(name, roles)
        }),
        Kind::ServiceAccount => Manifest::ServiceAccount(ServiceAccount { name, description, roles }),
        _ => {
            let members = owners::members(tx, id).await?.into_iter().map(|(_, name)| name).collect();
            Manifest::Team(Team { name, description, members, roles })
        }
    };
    let fingerprints = password_hash.iter().map(|hash| ("password", diff::fingerprint(hash))).collect();
    let issuer = drawgate_storage::identities::issuer_of(tx, id).await?.map(|issuer| issuer.name);
    Ok(Some((
        manifest,
        id,
        Facts { fingerprints, issuer, self_registered: is_self_registered.then_some(true), ..Facts::default() },
    )))
}

fn plain(id: Id, kind: Kind, name: Name, description: Option<String>) -> Owner {
    Owner {
        id,
        kind,
        name,
        details: Details { description, ..Details::default() },
        password_hash: None,
        is_locked: false,
        generation: 0,
    }
}

pub(super) async fn write_user(edit: &mut Edit<'_>, id: Id, user: User, password_hash: Option<String>) -> Result<()> {
    let (stored, User { name, description, full_name, email, locked, roles, .. }) =
        (owners::get(&mut edit.change, id).await?, user);
    let owner = Owner {
        details: Details {
            description,
            full_name,
            email,
            is_self_registered: stored.as_ref().is_some_and(|it| it.details.is_self_registered),
        },
        password_hash: password_hash.or_else(|| stored.as_ref()?.password_hash.clone()),
        is_locked: locked.unwrap_or(stored.as_ref().is_some_and(|stored| stored.is_locked)),
        ..plain(id, Kind::User, name, None)
    };
    let is_newly_locked = owner.is_locked && stored.as_ref().is_some_and(|stored| !stored.is_locked);
    if is_newly_locked
        || stored.as_ref().and_then(Owner::usable_hash).is_some_and(|before| owner.usable_hash() != Some(before))
    {
        // Whoever signed in with the old password, or before the lock, is signed out everywhere.
        management_tokens::delete_all_of(&mut edit.change, id).await?;
        revocations::revoke_user(&mut edit.change, id).await?;
    }
    if stored.is_some_and(|stored| stored.is_locked != owner.is_locked) {
        // Their own applications are suspended for as long as the lock lasts.
        for application in applications::of_owner(&mut edit.change, id).await? {
            edit.change.touch(Topic::Application, application);
        }
    }
    write(edit, &owner, &roles).await
}

pub(super) async fn write_service_account(edit: &mut Edit<'_>, id: Id, account: ServiceAccount) -> Result<()> {
    write(edit, &plain(id, Kind::ServiceAccount, account.name, account.description), &account.roles).await
}

pub(super) async fn write_team(edit: &mut Edit<'_>, id: Id, team: Team) -> Result<()> {
    if *team.name == *DEFAULT && !team.roles.is_empty() {
        return Err(Error::invalid("roles", "everyone who is in no other team is in `default`, so it gives no roles"));
    }
    if let Some(stored) = owners::get(&mut edit.change, id).await?.filter(|stored| stored.name != team.name) {
        super::sign_in::follow_team(edit, &stored.name, Some(&team.name)).await?;
    }
    let mut members = BTreeSet::new();
    for (index, name) in team.members.iter().enumerate() {
        let account = owners::find(&mut edit.change, name).await?.filter(|owner| owner.kind != Kind::Team);
        members.insert(
            account.ok_or_else(|| Error::unknown(format!("members[{index}]"), "user or service account", name, []))?.id,
        );
    }
    // Members hold their team's roles, so they change with it.
    let present = owners::members(&mut edit.change, id).await?;
    for member in present.iter().map(|(member, _)| member).chain(&members) {
        before_roles_change(edit, *member).await?;
    }
    write(edit, &plain(id, Kind::Team, team.name, team.description), &team.roles).await?;
    Ok(owners::set_members(&mut edit.change, id, &members).await?)
}

async fn write(edit: &mut Edit<'_>, owner: &Owner, roles: &BTreeSet<Role>) -> Result<()> {
    before_roles_change(edit, owner.id).await?;
    owners::put(&mut edit.change, owner).await?;
    Ok(owners::set_roles(&mut edit.change, owner.id, roles).await?)
}

async fn before_roles_change(edit: &mut Edit<'_>, owner: Id) -> Result<()> {
    if !edit.roles_before.contains_key(&owner) {
        edit.roles_before.insert(owner, owners::effective_roles(&mut edit.change, owner).await?);
    }
    Ok(())
}

/// At the end of an edit, so that a role that only moves from a user to their team revokes nothing.
pub(crate) async fn settle(edit: &mut Edit<'_>) -> Result<()> {
    let (written, tx) = (std::mem::take(&mut edit.roles_before), &mut edit.change);
    for (owner, before) in &written {
        let after = owners::effective_roles(tx, *owner).await?;
        if !before.is_subset(&after) {
            revocations::revoke_user(tx, *owner).await?;
        } else if *before != after {
            tx.touch(Topic::Owner, *owner);
        }
    }
    if !written.is_empty() && !owners::has_administrator(tx).await? {
        return Err(crate::error::Code::Conflict
            .because("this would leave no user with the role `admin` and a password who is not locked"));
    }
    Ok(())
}

pub(super) async fn release(edit: &mut Edit<'_>, owner: &Resource) -> Result<()> {
    let secrets = drawgate_storage::vault::count_of_team(&mut edit.change, owner.id()).await?;
    let sequences = drawgate_storage::sequences::count_of_team(&mut edit.change, owner.id()).await?;
    let (apis, applications) = owners::holdings(&mut edit.change, owner.id()).await?;
    unless_used(
        owner,
        &[
            (apis, "APIs that it owns"),
            (applications, "applications that it owns"),
            (sequences, "sequences that it owns"),
            (secrets, "secrets and certificates that it owns"),
        ],
    )?;
    for member in
        owners::members(&mut edit.change, owner.id()).await?.into_iter().map(|(member, _)| member).chain([owner.id()])
    {
        before_roles_change(edit, member).await?;
    }
    match &owner.manifest {
        Manifest::Team(team) => super::sign_in::follow_team(edit, &team.name, None).await,
        _ => Ok(()),
    }
}
