//! Outside issuers, the APIs that name them, and the applications that their clients are mapped to.

use std::collections::BTreeSet;

use drawgate_model::manifest::{
    Api, ExternalClient, Issuer, KeyKind, Kind, MAX_EXTERNAL_CLIENTS, Manifest, OWN_ISSUER,
};
use drawgate_model::snapshot::{IssuerEntry, IssuerSecrets};
use drawgate_model::{Id, Role};
use drawgate_storage::issuers::{self, Client};
use drawgate_storage::{Tx, catalog, owners, uses};

use super::{Loaded, unless_used};
use crate::edit::{Edit, WriteMode};
use crate::error::Code;
use crate::resource::{Facts, Resource};
use crate::{Error, Result, diff};

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(IssuerEntry { manifest, sealed, .. }) = issuers::get(tx, id).await? else { return Ok(None) };
    let secrets = [
        ("introspection.client_secret", sealed.introspection),
        ("registration.token", sealed.registration),
        ("sign_in.client_secret", sealed.sign_in),
    ];
    let fingerprints =
        secrets.into_iter().filter_map(|(field, sealed)| Some((field, diff::fingerprint(&sealed?)))).collect();
    Ok(Some((Manifest::Issuer(manifest), id, Facts { fingerprints, ..Facts::default() })))
}

pub(super) async fn write(
    edit: &mut Edit<'_>,
    id: Id,
    before: Option<&Resource>,
    issuer: Issuer,
    sealed: Option<String>,
) -> Result<()> {
    if before.is_some_and(|before| before.manifest.name() != &*issuer.name) {
        return Err(Error::invalid("name", "revisions and subjects bear an issuer's name, so it cannot be renamed"));
    }
    if let Some(Manifest::Issuer(stored)) = before.map(|before| &before.manifest) {
        super::sign_in::withdraw(edit, id, stored, Some(&issuer)).await?;
    }
    let tx = &mut *edit.change;
    for team in issuer.sign_in.iter().flat_map(|sign_in| sign_in.teams.values().flatten()) {
        if owners::find(tx, team).await?.is_none_or(|it| it.kind != Kind::Team) {
            return Err(Error::unknown("sign_in.teams", "team", team, []));
        }
    }
    catalog::put(tx, id, &issuer.name, &issuer).await?;
    let sealed: Option<IssuerSecrets> = sealed.as_deref().map(serde_json::from_str).transpose()?;
    Ok(issuers::set_secrets(tx, id, &sealed.unwrap_or_default()).await?)
}

pub(super) async fn release(edit: &mut Edit<'_>, issuer: &Resource) -> Result<()> {
    if let Manifest::Issuer(stored) = &issuer.manifest {
        super::sign_in::withdraw(edit, issuer.id(), stored, None).await?;
    }
    let tx = &mut *edit.change;
    let (apis, clients) = (uses::users(tx, issuer.id()).await?.len(), issuers::count_clients(tx, issuer.id()).await?);
    unless_used(issuer, &[(apis as i64, "APIs that accept it"), (clients, "clients that are mapped to applications")])
}

pub(crate) async fn named(tx: &mut Tx, field: &str, name: &str) -> Result<IssuerEntry> {
    if let Some(entry) = issuers::find(tx, name).await? {
        return Ok(entry);
    }
    let known = catalog::all::<Issuer>(tx).await?;
    Err(Error::unknown(field, "Issuer", name, known.iter().map(|(_, it)| &*it.name).chain([OWN_ISSUER])))
}

pub(super) async fn accepted_by(tx: &mut Tx, designs: &[Api]) -> Result<BTreeSet<Id>> {
    let mut ids = BTreeSet::new();
    for name in designs.iter().flat_map(Api::outside_issuers) {
        ids.insert(named(tx, "issuers", name).await?.id);
    }
    Ok(ids)
}

pub(crate) async fn describe(tx: &mut Tx, client: &Client) -> Result<ExternalClient> {
    let issuer =
        catalog::get::<Issuer>(tx, client.issuer).await?.ok_or_else(|| Error::internal("an issuer vanished"))?;
    Ok(ExternalClient {
        issuer: issuer.name,
        client_id: client.client_id.clone(),
        sandbox: client.kind == KeyKind::Sandbox,
    })
}

/// As for subscriptions, `apply` removes only what it made.
pub(super) async fn write_clients(
    edit: &mut Edit<'_>,
    application: Id,
    wanted: Option<Vec<ExternalClient>>,
) -> Result<()> {
    for stored in issuers::clients_of(&mut edit.change, application).await? {
        let was = describe(&mut edit.change, &stored).await?;
        let is_wanted =
            wanted.iter().flatten().any(|it| it.issuer.key() == was.issuer.key() && it.client_id == was.client_id);
        if !is_wanted && if edit.mode == WriteMode::Apply { stored.made_by_apply } else { wanted.is_some() } {
            issuers::delete_client(&mut edit.change, stored.id).await?;
        }
    }
    for (index, client) in wanted.iter().flatten().enumerate() {
        map(edit, application, client, Origin::Claimed)
            .await
            .map_err(|error| error.in_field(&format!("external_clients[{index}]")))?;
    }
    Ok(())
}

pub(crate) enum Origin {
    Claimed,
    /// By Drawgate, with what deletes it again, sealed.
    Registered(Option<String>),
}

/// A mapping that stays as it is needs no permission.
pub(crate) async fn map(
    edit: &mut Edit<'_>,
    application: Id,
    wanted: &ExternalClient,
    origin: Origin,
) -> Result<Client> {
    let (issuer, kind) =
        (named(&mut edit.change, "issuer", &wanted.issuer).await?, KeyKind::sandbox_if(wanted.sandbox));
    let existing = issuers::find_client(&mut edit.change, issuer.id, &wanted.client_id).await?;
    let is_ours = existing.as_ref().is_some_and(|existing| existing.application == application);
    // Whoever claims a client id first has its calls counted as theirs, and locks its real owner out.
    if !is_ours && matches!(origin, Origin::Claimed) && !issuer.manifest.open_mapping {
        edit.caller.require(Role::ADMIN, &format!("claim a client id of {}", wanted.issuer))?;
    }
    let client = match existing {
        Some(existing) if is_ours => Client { kind, ..existing },
        Some(_) => return Err(Code::Conflict.because("another application has this client").in_field("client_id")),
        None => {
            check_room(&mut edit.change, application).await?;
            Client {
                id: Id::generate(),
                application,
                issuer: issuer.id,
                client_id: wanted.client_id.clone(),
                kind,
                made_by_apply: edit.mode == WriteMode::Apply,
                sealed_management: if let Origin::Registered(sealed) = origin { sealed } else { None },
                revoked_at: None,
                created_at: edit.change.now,
            }
        }
    };
    issuers::put_client(&mut edit.change, &client).await?;
    Ok(client)
}

pub(crate) async fn check_room(tx: &mut Tx, application: Id) -> Result<()> {
    match issuers::clients_of(tx, application).await?.len() {
        MAX_EXTERNAL_CLIENTS.. => {
            Err(Code::Conflict.because(format!("an application has at most {MAX_EXTERNAL_CLIENTS} external clients")))
        }
        _ => Ok(()),
    }
}
