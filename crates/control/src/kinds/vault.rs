//! Secrets and certificates.

use std::collections::BTreeSet;

use drawgate_http::CertificateFacts;
use drawgate_model::manifest::{Certificate, DEFAULT, Environment, Kind, Manifest, Secret};
use drawgate_model::snapshot::{Topic, VaultDetails, VaultEntry};
use drawgate_model::{Id, Name, Role};
use drawgate_storage::{Tx, apis, catalog, owners, sequences, uses, vault};

use super::{Loaded, deployments, references, sharing, unless_used};
use crate::edit::Edit;
use crate::error::Code;
use crate::resource::{Facts, Resource};
use crate::{Error, Result, diff};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(VaultEntry { kind, name, team: holder, details, sealed, .. }) = vault::get(tx, id).await? else {
        return Ok(None);
    };
    let VaultDetails { description, certificate, serve, environments: served_in } = details;
    let team = owners::get(tx, holder).await?.map(|team| team.name);
    let shared_with = sharing::load(tx, id).await?;
    let field = if kind == Kind::Secret { "value" } else { "key" };
    let mut facts = Facts {
        fingerprints: sealed.iter().map(|sealed| (field, diff::fingerprint(sealed))).collect(),
        ..Facts::default()
    };
    if kind == Kind::Secret {
        return Ok(Some((
            Manifest::Secret(Secret { name, description, team, shared_with, value: None }),
            holder,
            facts,
        )));
    }
    (facts.names, facts.expires_at) =
        CertificateFacts::read(certificate.as_bytes()).ok().map(|it| (it.names, it.expires_at)).unzip();
    let all = catalog::all::<Environment>(tx).await?.into_iter();
    let environments = serve.then(|| all.filter(|(id, _)| served_in.contains(id)).map(|(_, it)| it.name).collect());
    let manifest = Certificate { name, description, team, shared_with, certificate, key: None, serve, environments };
    Ok(Some((Manifest::Certificate(manifest), holder, facts)))
}

pub(super) async fn write(edit: &mut Edit<'_>, id: Id, manifest: Manifest, sealed: Option<String>) -> Result<()> {
    let kind = manifest.kind();
    let before = vault::get(&mut edit.change, id).await?;
    let (name, team, shared_with, details) = match manifest {
        Manifest::Secret(Secret { name, description, team, shared_with, .. }) => {
            (name, team, shared_with, VaultDetails { description, ..VaultDetails::default() })
        }
        Manifest::Certificate(Certificate {
            name,
            description,
            team,
            shared_with,
            certificate,
            serve,
            environments,
            ..
        }) => {
            let environments = match serve {
                true => served_in(&mut edit.change, environments, before.as_ref()).await?,
                false => BTreeSet::new(),
            };
            (name, team, shared_with, VaultDetails { description, certificate, serve, environments })
        }
        _ => return Err(Error::internal("not a manifest of the vault")),
    };
    if before.as_ref().is_some_and(|before| before.name.key() != name.key()) {
        return Err(Error::invalid(
            "name",
            format!("revisions refer to a {kind} by its name, so it cannot be renamed"),
        ));
    }
    let team = sharing::team_for(edit, team, before.as_ref().map(|before| before.team)).await?;
    let entry = VaultEntry { id, kind, name, team, details, sealed };
    let shares_before = sharing::load(&mut edit.change, id).await?;
    let is_withdrawn = sharing::write(&mut edit.change, id, shared_with).await?;
    let is_changed = before.as_ref() != Some(&entry);
    let is_presented = entry.details.serve || before.as_ref().is_some_and(|before| before.details.serve);
    if is_presented && (is_changed || shares_before != sharing::load(&mut edit.change, id).await?) {
        edit.caller.require(Role::ADMIN, "change a certificate that the gateway presents")?;
    }
    if is_changed {
        vault::put(&mut edit.change, &entry).await?;
        let is_replaced = before.as_ref().is_some_and(|it| it.details.certificate != entry.details.certificate);
        tell_users(edit, &entry, is_replaced).await?;
    }
    // A key that is added to a certificate also ends its use by other teams.
    let changes_hands =
        before.is_some_and(|before| (before.team, before.sealed.is_some()) != (team, entry.sealed.is_some()));
    if is_withdrawn || changes_hands {
        edit.withdrawn.insert(id, edit.document);
    }
    Ok(())
}

/// The environments whose gateways are to present a certificate.
async fn served_in(tx: &mut Tx, named: Option<BTreeSet<Name>>, before: Option<&VaultEntry>) -> Result<BTreeSet<Id>> {
    if let (None, Some(before)) = (&named, before.filter(|before| before.details.serve)) {
        return Ok(before.details.environments.clone());
    }
    let mut ids = BTreeSet::new();
    for name in named.unwrap_or([Name::built_in(DEFAULT)].into()) {
        ids.insert(deployments::environment(tx, &name).await.map_err(|error| error.in_field("environments"))?);
    }
    Ok(ids)
}

/// A change reaches every API that uses the entry at once, so it takes the right to change each of them.
/// `is_replaced` says whether it has another certificate than before.
async fn tell_users(edit: &mut Edit<'_>, entry: &VaultEntry, is_replaced: bool) -> Result<()> {
    for api in vault::users(&mut edit.change, entry.id).await? {
        let Some((team, state)) = apis::team_and_state(&mut edit.change, api).await? else { continue };
        if state.is_served() {
            edit.caller.require(Role::PUBLISHER, &format!("change a {} that a served API uses", entry.kind))?;
        }
        // A team that shares a secret must still be able to rotate it. Whom an API trusts is its own team's choice.
        if is_replaced
            && !edit.caller.manages_apis_of(team)
            && references::is_trusted_by(&mut edit.change, api, &entry.name).await?
        {
            edit.caller.require(Role::ADMIN, "change an authority that another team's API trusts")?;
        }
        edit.change.touch(Topic::Api, api);
    }
    Ok(())
}

/// Refuses an edit that has taken an entry away from an API or a sequence which still uses it.
pub(crate) async fn check_users(edit: &mut Edit<'_>, id: Id) -> Result<()> {
    let still_used = |user: String| {
        move |error: Error| match error.code {
            Code::InvalidRequest => {
                Error::invalid("shared_with", format!("{user} uses it, and its team could no longer"))
            }
            _ => error,
        }
    };
    for api in vault::users(&mut edit.change, id).await? {
        let design = super::apis::draft(&mut edit.change, api).await?.design;
        references::record(edit, api).await.map_err(still_used(format!("{} {}", design.name, design.version)))?;
    }
    for user in uses::users(&mut edit.change, id).await? {
        let Some(mut sequence) = sequences::get(&mut edit.change, user).await? else { continue };
        let name = format!("the Sequence {}", sequence.manifest.name);
        super::sequences::record_secrets(edit, &mut sequence).await.map_err(still_used(name))?;
    }
    Ok(())
}

pub(super) async fn release(edit: &mut Edit<'_>, resource: &Resource) -> Result<()> {
    if matches!(&resource.manifest, Manifest::Certificate(certificate) if certificate.serve) {
        edit.caller.require(Role::ADMIN, "delete a certificate that the gateway presents")?;
    }
    let tx = &mut *edit.change;
    let apis = vault::users(tx, resource.id()).await?.len() as i64;
    let sequences = uses::users(tx, resource.id()).await?.len() as i64;
    unless_used(resource, &[(apis, "APIs that use it"), (sequences, "sequences that use it")])?;
    // Its name must never come to mean another value, because an earlier revision may have it.
    match vault::holder(tx, resource.id()).await? {
        Some(_) => Err(Code::Conflict.because(format!(
            "{} was typed into an API or a sequence, whose revisions need it; you can give it another value",
            resource.title()
        ))),
        None => Ok(()),
    }
}
