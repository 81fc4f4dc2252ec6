//! The roles and teams that an issuer's groups give to the users who sign in with it.

use std::collections::BTreeSet;

use drawgate_model::manifest::{Issuer, Kind, Manifest};
use drawgate_model::{Id, Name, Role};
use drawgate_storage::{catalog, identities, owners};

use crate::Result;
use crate::edit::Edit;
use crate::prepare::Prepared;

/// The groups that an issuer's maps name.
pub(crate) fn mapped_groups(issuer: &Issuer) -> BTreeSet<&String> {
    issuer.roles.keys().chain(issuer.sign_in.iter().flat_map(|how| how.teams.keys())).collect()
}

/// The roles that these groups stand for, without those that every user is given.
pub(crate) fn roles_of<'i>(issuer: &'i Issuer, groups: &[String]) -> BTreeSet<&'i Role> {
    let is_default = |role: &Role| issuer.sign_in.as_ref().is_some_and(|how| how.default_roles.contains(role));
    groups.iter().filter_map(|group| issuer.roles.get(group)).flatten().filter(|role| !is_default(role)).collect()
}

/// The teams that these groups stand for, by the keys of their names.
pub(crate) fn teams_of(issuer: &Issuer, groups: &[String]) -> BTreeSet<String> {
    let of_group = |group| issuer.sign_in.as_ref()?.teams.get(group);
    groups.iter().filter_map(of_group).flatten().map(Name::key).collect()
}

/// Takes from an issuer's users what its maps gave them and no longer do. With no `after`, the issuer is being deleted.
pub(super) async fn withdraw(edit: &mut Edit<'_>, id: Id, before: &Issuer, after: Option<&Issuer>) -> Result<()> {
    for (user, groups) in identities::with_groups(&mut edit.change, id).await? {
        let is_kept = |role: &Role| {
            after.is_some_and(|after| {
                roles_of(after, &groups).contains(role)
                    || after.sign_in.as_ref().is_some_and(|how| how.default_roles.contains(role))
            })
        };
        let lost_roles: Vec<_> = roles_of(before, &groups).into_iter().filter(|role| !is_kept(role)).collect();
        let lost_teams = &teams_of(before, &groups) - &after.map(|after| teams_of(after, &groups)).unwrap_or_default();
        if lost_roles.is_empty() && lost_teams.is_empty() {
            continue;
        }
        let Some(resource) = super::load(&mut edit.change, user).await? else { continue };
        let Manifest::User(mut user) = resource.manifest.clone() else { continue };
        for team in lost_teams {
            set_membership(edit, &team, &user.name, false).await?;
        }
        user.roles.retain(|role| !lost_roles.contains(&role));
        Box::pin(edit.save(Some(&resource), Prepared::new(Manifest::User(user))?)).await?;
    }
    Ok(())
}

/// Adds a user to a team, or takes them out. A team that has been deleted is passed over.
pub(crate) async fn set_membership(edit: &mut Edit<'_>, team: &str, user: &Name, belongs: bool) -> Result<()> {
    let id = owners::find(&mut edit.change, team).await?.filter(|it| it.kind == Kind::Team).map(|team| team.id);
    let Some(before) = super::load(&mut edit.change, id.unwrap_or_default()).await? else { return Ok(()) };
    if let Manifest::Team(mut team) = before.manifest.clone()
        && team.members.contains(user) != belongs
    {
        team.members.retain(|member| member != user);
        team.members.extend(belongs.then(|| user.clone()));
        Box::pin(edit.save(Some(&before), Prepared::new(Manifest::Team(team))?)).await?;
    }
    Ok(())
}

/// Rewrites the maps that name a team which has been renamed. With no `new` name, it has been deleted.
pub(super) async fn follow_team(edit: &mut Edit<'_>, old: &Name, new: Option<&Name>) -> Result<()> {
    for (id, mut issuer) in catalog::all::<Issuer>(&mut edit.change).await? {
        let mut is_named = false;
        for teams in issuer.sign_in.iter_mut().flat_map(|how| how.teams.values_mut()) {
            if teams.extract_if(.., |team| team.key() == old.key()).count() > 0 {
                teams.extend(new.cloned());
                is_named = true;
            }
        }
        if is_named {
            let before = super::load(&mut edit.change, id).await?;
            catalog::put(&mut edit.change, id, &issuer.name, &issuer).await?;
            edit.record(id, before.as_ref(), "update").await?;
        }
    }
    Ok(())
}
