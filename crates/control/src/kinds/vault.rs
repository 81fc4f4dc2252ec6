//! Secrets and certificates, and the references of APIs to them.
//!
//! Whoever can point an API at a secret can send it to a server of their own. So an API may use only those of its
//! own team and of the team `default`.

use std::collections::BTreeSet;

use drawgate_model::manifest::{Api, Certificate, Kind, Manifest, Secret, SecretName, SecretRef};
use drawgate_model::snapshot::{Topic, VaultDetails, VaultEntry};
use drawgate_model::{Id, Name, Role};
use drawgate_outbound::CertificateFacts;
use drawgate_storage::{Tx, apis, owners, vault};

use super::{Loaded, unless_used};
use crate::edit::Edit;
use crate::resource::{Facts, Resource};
use crate::{Error, Result, diff};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(VaultEntry { kind, name, team: holder, details, sealed, .. }) = vault::get(tx, id).await? else {
        return Ok(None);
    };
    let (team, VaultDetails { description, certificate, serve }) =
        (owners::get(tx, holder).await?.map(|team| team.name), details);
    let field = if kind == Kind::Secret { "value" } else { "key" };
    let mut facts = Facts {
        fingerprints: sealed.iter().map(|sealed| (field, diff::fingerprint(sealed))).collect(),
        ..Facts::default()
    };
    let manifest = if kind == Kind::Secret {
        Manifest::Secret(Secret { name, description, team, value: None })
    } else {
        (facts.names, facts.expires_at) =
            CertificateFacts::read(certificate.as_bytes()).ok().map(|it| (it.names, it.expires_at)).unzip();
        Manifest::Certificate(Certificate { name, description, team, certificate, key: None, serve })
    };
    Ok(Some((manifest, holder, facts)))
}

pub(super) async fn write(edit: &mut Edit<'_>, id: Id, manifest: Manifest, sealed: Option<String>) -> Result<()> {
    let (kind, before) = (manifest.kind(), vault::get(&mut edit.change, id).await?);
    let (name, team, details) = match manifest {
        Manifest::Secret(Secret { name, description, team, .. }) => {
            (name, team, VaultDetails { description, ..VaultDetails::default() })
        }
        Manifest::Certificate(Certificate { name, description, team, certificate, serve, .. }) => {
            (name, team, VaultDetails { description, certificate, serve })
        }
        _ => return Err(Error::internal("not a manifest of the vault")),
    };
    if before.as_ref().is_some_and(|before| before.name.key() != name.key()) {
        return Err(Error::invalid(
            "name",
            format!("revisions refer to a {kind} by its name, so it cannot be renamed"),
        ));
    }
    let team = super::apis::team_for(edit, team, before.as_ref().map(|before| before.team)).await?;
    let entry = VaultEntry { id, kind, name, team, details, sealed };
    if before.as_ref() == Some(&entry) {
        return Ok(());
    }
    if entry.details.serve || before.as_ref().is_some_and(|before| before.details.serve) {
        edit.caller.require(Role::ADMIN, "change a certificate that the gateway presents")?;
    }
    vault::put(&mut edit.change, &entry).await?;
    for api in vault::users(&mut edit.change, id).await? {
        let Some((team, state)) = apis::team_and_state(&mut edit.change, api).await? else { continue };
        if state.is_served() {
            edit.caller.require(Role::PUBLISHER, &format!("change a {kind} that a served API uses"))?;
        }
        if !edit.caller.manages_apis_of(team) {
            edit.caller.require(Role::ADMIN, &format!("change a {kind} that another team's API uses"))?;
        }
        if ![team, edit.caller.default_team].contains(&entry.team) {
            let design = super::apis::draft(&mut edit.change, api).await?.design;
            return Err(Error::invalid(
                "team",
                format!("{} {} uses it, and is not in that team", design.name, design.version),
            ));
        }
        edit.change.touch(Topic::Api, api);
    }
    Ok(())
}

pub(super) async fn release(edit: &mut Edit<'_>, resource: &Resource) -> Result<()> {
    if matches!(&resource.manifest, Manifest::Certificate(certificate) if certificate.serve) {
        edit.caller.require(Role::ADMIN, "delete a certificate that the gateway presents")?;
    }
    unless_used(resource, &[(vault::users(&mut edit.change, resource.id()).await?.len() as i64, "APIs that use it")])
}

/// `teams` are those whose secrets and certificates the API may use.
pub(super) async fn record_uses(tx: &mut Tx, api: Id, teams: [Id; 2], designs: Vec<Api>) -> Result<()> {
    let (environments, mut used) = (drawgate_storage::catalog::all(tx).await?, BTreeSet::new());
    for design in designs {
        for (field, kind, name) in references(&mut super::apis::with_names(design, &environments)) {
            let entry = vault::find(tx, kind, &name).await?.filter(|entry| teams.contains(&entry.team));
            let missing = || {
                Error::invalid(&field, format!("neither the API's team nor the team `default` has a {kind} `{name}`"))
            };
            let entry = entry.ok_or_else(missing)?;
            if field.ends_with("client_certificate") && entry.sealed.is_none() {
                return Err(Error::invalid(field, format!("Certificate {name} has no `key`")));
            }
            used.insert(entry.id);
        }
    }
    Ok(vault::set_uses(tx, api, &used).await?)
}

pub(crate) fn references(api: &mut Api) -> Vec<(String, Kind, Name)> {
    let mut found = Vec::new();
    for (place, backend) in api.backends_mut() {
        let secret =
            backend.auth.secret_mut().and_then(|(field, secret)| Some((field, Kind::Secret, secret.name()?.clone())));
        let certificates = [("tls.ca", &backend.tls.ca), ("tls.client_certificate", &backend.tls.client_certificate)];
        let certificates =
            certificates.into_iter().filter_map(|(field, name)| Some((field, Kind::Certificate, name.clone()?)));
        found.extend(
            secret.into_iter().chain(certificates).map(|(field, kind, name)| (format!("{place}.{field}"), kind, name)),
        );
    }
    found
}

/// Moves the values written in an API's backends into secrets of their own, so that no revision ever holds one.
pub(crate) fn extract_secrets(api: &mut Api, team: Option<Name>) -> Result<Vec<Manifest>> {
    let (label, mut secrets) = (format!("{} {}", api.name, api.version), Vec::new());
    for (place, backend) in api.backends_mut() {
        let Some((field, reference @ SecretRef::Value(_))) = backend.auth.secret_mut() else { continue };
        let here = |message: String| Error::invalid(format!("{place}.{field}"), message);
        let name = format!("{label} {}", place.trim_start_matches("environments.")).parse::<Name>();
        let name =
            name.map_err(|_| here("the API's name is too long to name a secret after; refer to a `Secret`".into()))?;
        if let SecretRef::Value(value) =
            std::mem::replace(reference, SecretRef::Named(SecretName { secret: name.clone() }))
        {
            let secret = Manifest::Secret(Secret { name, description: None, team: team.clone(), value: Some(value) });
            secret.check().map_err(|fault| here(fault.message))?;
            secrets.push(secret);
        }
    }
    Ok(secrets)
}
