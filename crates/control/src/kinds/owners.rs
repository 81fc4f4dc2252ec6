//! Users, service accounts and teams.

use std::collections::BTreeSet;

use drawgate_model::manifest::{DEFAULT, Kind, Manifest, ServiceAccount, Team, User};
use drawgate_model::snapshot::Topic;
use drawgate_model::{Id, Role};
use drawgate_storage::owners::{self, Details, Owner};
use drawgate_storage::{Tx, management_tokens};

use super::{Loaded, unless_used};
use crate::edit::Edit;
use crate::resource::{Facts, Resource};
use crate::{Error, Result, diff};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(Owner { kind, name, details: Details { description }, password_hash, .. }) = owners::get(tx, id).await?
    else {
        return Ok(None);
    };
    let roles = owners::roles(tx, id).await?;
    let manifest = match kind {
        Kind::User => Manifest::User(User { name, description, password: None, roles }),
        Kind::ServiceAccount => Manifest::ServiceAccount(ServiceAccount { name, description, roles }),
        _ => {
            let members = owners::members(tx, id).await?.into_iter().map(|(_, name)| name).collect();
            Manifest::Team(Team { name, description, members, roles })
        }
    };
    let fingerprints = password_hash.iter().map(|hash| ("password", diff::fingerprint(hash))).collect();
    Ok(Some((manifest, id, Facts { fingerprints, ..Facts::default() })))
}

pub(super) async fn write_user(edit: &mut Edit<'_>, id: Id, user: User, password_hash: Option<String>) -> Result<()> {
    let stored = owners::get(&mut edit.change, id).await?.and_then(|owner| owner.password_hash);
    if password_hash.is_some() && password_hash != stored {
        // Whoever signed in with the old password is signed out.
        management_tokens::delete_all_of(&mut edit.change, id).await?;
    }
    let (details, password_hash) = (Details { description: user.description }, password_hash.or(stored));
    write(edit, &Owner { id, kind: Kind::User, name: user.name, details, password_hash }, &user.roles).await
}

pub(super) async fn write_service_account(edit: &mut Edit<'_>, id: Id, account: ServiceAccount) -> Result<()> {
    let details = Details { description: account.description };
    write(
        edit,
        &Owner { id, kind: Kind::ServiceAccount, name: account.name, details, password_hash: None },
        &account.roles,
    )
    .await
}

pub(super) async fn write_team(edit: &mut Edit<'_>, id: Id, team: Team) -> Result<()> {
    if *team.name == *DEFAULT && !(team.members.is_empty() && team.roles.is_empty()) {
        return Err(Error::invalid(
            "members",
            "the team `default` stands for everyone, so it takes no members and no roles",
        ));
    }
    let mut members = BTreeSet::new();
    for (index, name) in team.members.iter().enumerate() {
        let account = owners::find(&mut edit.change, name).await?.filter(|owner| owner.kind != Kind::Team);
        members.insert(
            account.ok_or_else(|| Error::unknown(format!("members[{index}]"), "user or service account", name, []))?.id,
        );
    }
    let details = Details { description: team.description };
    write(edit, &Owner { id, kind: Kind::Team, name: team.name, details, password_hash: None }, &team.roles).await?;
    touch_members(edit, id).await?;
    owners::set_members(&mut edit.change, id, &members).await?;
    touch_members(edit, id).await
}

async fn write(edit: &mut Edit<'_>, owner: &Owner, roles: &BTreeSet<Role>) -> Result<()> {
    edit.owners_written = true;
    owners::put(&mut edit.change, owner).await?;
    Ok(owners::set_roles(&mut edit.change, owner.id, roles).await?)
}

/// Members hold their team's roles, so they change with it.
async fn touch_members(edit: &mut Edit<'_>, team: Id) -> Result<()> {
    for (member, _) in owners::members(&mut edit.change, team).await? {
        edit.change.touch(Topic::Owner, member);
    }
    Ok(())
}

pub(super) async fn release(edit: &mut Edit<'_>, owner: &Resource) -> Result<()> {
    let secrets = drawgate_storage::vault::count_of_team(&mut edit.change, owner.id()).await?;
    let (apis, applications) = owners::holdings(&mut edit.change, owner.id()).await?;
    unless_used(
        owner,
        &[
            (apis, "APIs that it owns"),
            (applications, "applications that it owns"),
            (secrets, "secrets and certificates that it owns"),
        ],
    )?;
    edit.owners_written = true;
    touch_members(edit, owner.id()).await
}
