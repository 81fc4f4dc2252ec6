//! An application's consumer keys.

use axum::body::Body;
use axum::extract::State;
use drawgate_control::services::credentials::ShownCredential;
use drawgate_control::services::trials::NewTestToken;
use drawgate_control::{Caller, Resource};
use drawgate_model::manifest::{Application, Grant, KeyKind, Kind, Manifest};
use http::StatusCode;
use serde_json::{Value, json};

use super::access::{Access, needs};
use super::portal::application_of;
use super::reply::{Failure, Result, ok};
use super::request::{self, Query, SMALL_BODY, Subject};
use super::{Adapter, Services, WAIT};
use crate::clients::key_type;
use crate::finding::{Findings, Place};
use crate::loose::Loose;
use crate::translate::{RESIDENT, grants};

fn key(secret: &ShownCredential, application: &Application) -> Value {
    json!({
        "keyMappingId": secret.id,
        "keyManager": RESIDENT,
        "consumerKey": secret.client_id,
        "consumerSecret": secret.client_secret,
        "supportedGrantTypes": application.allowed_grants().iter().map(|grant| grant.type_name()).collect::<Vec<_>>(),
        "callbackUrl": application.redirect_uris.first(),
        "keyState": "COMPLETED",
        "keyType": key_type(secret.key_type),
        "mode": "CREATED",
        "additionalProperties": {},
    })
}

/// One for each type that has a secret, production first. A secret that can be shown is preferred.
pub(super) async fn listed(adapter: &Adapter, caller: &Caller, resource: &Resource) -> Result<Vec<Value>> {
    let (secrets, application) =
        (adapter.control.client_secrets(caller, resource.id()).await?, application_of(resource)?);
    let best = |kind| secrets.iter().filter(|it| it.key_type == kind).max_by_key(|it| it.client_secret.is_some());
    Ok([KeyKind::Production, KeyKind::Sandbox]
        .into_iter()
        .filter_map(best)
        .map(|secret| key(secret, application))
        .collect())
}

async fn of_application(adapter: &Adapter, access: Access, id: drawgate_model::Id) -> Result<Vec<Value>> {
    let caller = access.with(needs::APPLICATIONS)?;
    listed(adapter, &caller, &adapter.control.get(&caller, Kind::Application, id).await?).await
}

pub(super) async fn all(State(adapter): Services, Subject(id): Subject, access: Access) -> Result {
    let keys = of_application(&adapter, access, id).await?;
    ok(json!({"count": keys.len(), "list": keys}))
}

pub(super) async fn of_type(State(adapter): Services, Subject(id): Subject, access: Access, query: Query) -> Result {
    let wanted = query.path.rsplit('/').next().unwrap_or_default();
    let found = of_application(&adapter, access, id).await?.into_iter().find(|key| key["keyType"].is(wanted));
    ok(found.ok_or_else(|| Failure::not_found("key; generate-keys makes one"))?)
}

pub(super) async fn generate(State(adapter): Services, Subject(id): Subject, access: Access, body: Body) -> Result {
    let (caller, asked, control) =
        (access.with(needs::APPLICATIONS)?, request::json(body, SMALL_BODY).await?, &adapter.control);
    let kind = [KeyKind::Production, KeyKind::Sandbox].into_iter().find(|kind| asked["keyType"].is(key_type(*kind)));
    let sandbox = kind.ok_or_else(|| Failure::bad("`keyType` is PRODUCTION or SANDBOX"))? == KeyKind::Sandbox;
    if asked["keyManager"].text().is_some_and(|name| name != RESIDENT && name != MANAGER_ID) {
        return Err(Failure::bad(format!("`keyManager`: keys are made here only by `{RESIDENT}`")));
    }
    let resource = control.get(&caller, Kind::Application, id).await?;
    let present = listed(&adapter, &caller, &resource).await?;
    if present.iter().any(|key| key["keyType"].is(&asked["keyType"].text().unwrap_or_default())) {
        return Err(Failure::new(StatusCode::CONFLICT, "the application has keys of this type already")
            .coded(StatusCode::CONFLICT, 901_409));
    }
    // The reply says which grants there are.
    let (mut wanted, uris) =
        grants(&asked["grantTypesToBeSupported"], &asked["callbackUrl"], &Place::default(), &mut Findings::default());
    if wanted.is_empty() {
        return Err(Failure::bad("`grantTypesToBeSupported` names no grant that is offered"));
    }
    let mut application =
        Application { subscriptions: None, external_clients: None, ..application_of(&resource)?.clone() };
    // Both types of key share them.
    wanted.extend(application.allowed_grants().into_iter().filter(|_| !present.is_empty()));
    application.grants = Some(wanted);
    application.redirect_uris.extend(uris);
    control.replace(&caller, id, Some(&resource.etag()), Manifest::Application(application.clone())).await?;
    let mut shown = key(&control.create_repeatable_secret(&caller, id, sandbox).await?, &application);
    if application.allows(Grant::ClientCredentials) {
        control.confirm_all(WAIT).await;
        let scopes = asked["scopes"].words().iter().filter_map(|scope| scope.parse().ok()).collect();
        // The keys exist by now, so they are given even if no key manager runs.
        if let Ok(token) = control.test_token(&caller, id, NewTestToken { sandbox, scopes }).await {
            shown["token"] = json!({"accessToken": token.access_token, "validityTime": token.expires_in});
        }
    }
    ok(shown)
}

const MANAGER_ID: &str = "drawgate";

pub(super) async fn managers(_: Access) -> Result {
    let manager = json!({
        "id": MANAGER_ID,
        "name": RESIDENT,
        "type": "default",
        "displayName": "Drawgate",
        "enabled": true,
        "availableGrantTypes": Grant::ALL.map(Grant::type_name),
        "enableTokenGeneration": true,
        "enableOAuthAppCreation": true,
    });
    ok(json!({"count": 1, "list": [manager]}))
}
