//! `X-JWT-Assertion`: the gateway's signed word to a backend about who is calling.

use std::time::Duration;

use drawgate_model::manifest::{KeyKind, Plan};
use drawgate_model::{Id, Timestamp};
use drawgate_node::{DigestCache, Holder, Subject};
use drawgate_tokens::digest;
use http::{HeaderName, HeaderValue};
use serde::Serialize;

use crate::scene::Scene;

use crate::refusal::Refusal;

pub(crate) static HEADER: HeaderName = HeaderName::from_static("x-jwt-assertion");
const LIFETIME: Duration = Duration::from_secs(900);
/// So that one always has five minutes left when it is sent.
const REUSED_FOR: Duration = Duration::from_secs(600);

/// By all that an assertion says, so no change can make one untrue.
pub(crate) type Assertions = DigestCache<(HeaderValue, Id, Timestamp)>;

#[derive(Serialize)]
struct Statement<'s> {
    iss: &'s str,
    aud: &'s str,
    sub: Who<'s>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<&'s str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idp: Option<&'s str>,
    application: &'s str,
    application_id: Id,
    application_owner: Option<&'s str>,
    plan: &'s str,
    api: &'s str,
    api_version: &'s str,
    key_type: KeyKind,
    environment: &'s str,
    scope: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Who<'w> {
    Ours(Id),
    Guest(&'w str),
}

#[derive(Serialize)]
struct Dated {
    iat: i64,
    exp: i64,
    #[serde(flatten)]
    claims: serde_json::Map<String, serde_json::Value>,
}

pub(crate) fn assertion(scene: &Scene<'_>, holder: Holder<'_>, plan: &Plan) -> Result<HeaderValue, Refusal> {
    let (call, api) = (scene.call, scene.api);
    const UNSIGNED: Refusal = Refusal::DependencyUnavailable("the backend cannot be told who is calling");
    let (shared, mirror, application) = (&call.worker().shared, &call.snapshot.mirror, holder.application);
    let name_of = |owner: Id| mirror.owner(owner).map(|owner| &*owner.name);
    let (sub, user, idp) = match holder.subject {
        Subject::Client => (Who::Ours(application.id), None, None),
        Subject::User { id, .. } => (Who::Ours(*id), name_of(*id), None),
        Subject::Guest(guest) => (
            Who::Guest(&guest.id),
            (!guest.is_client).then_some(&*guest.name),
            mirror.issuers.get(&guest.issuer).map(|it| &**it),
        ),
    };
    let scopes = holder.reach.scopes.iter().filter(|scope| mirror.roles_allow(application, holder.subject, scope));
    let statement = Statement {
        iss: &mirror.issuer,
        aud: &api.audience,
        sub,
        user,
        idp,
        application: &application.name,
        application_id: application.id,
        application_owner: name_of(application.owner),
        plan: &plan.name,
        api: &api.name,
        api_version: &api.version,
        key_type: holder.kind,
        environment: &shared.config.environment,
        scope: drawgate_tokens::join_scopes(scopes),
    };
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, &statement).map_err(|_| UNSIGNED)?;
    let (own, is_foreign) = (json.len(), crate::dialect::is_spoken(&shared.config, Some(api)));
    if is_foreign {
        json.extend([&api.base, "\n", scene.claims.as_deref().unwrap_or_default()].into_iter().flat_map(str::bytes));
    }
    let (key, signer) =
        (digest(&json), call.snapshot.signers.current(shared.config.assertion_algorithm, call.now).ok_or(UNSIGNED)?);
    if let Some((known, ..)) =
        shared.assertions.get(&key).filter(|(_, by, until)| *by == signer.id && call.now < *until)
    {
        return Ok(known);
    }
    let mut claims: serde_json::Map<_, _> = serde_json::from_slice(&json[..own]).map_err(|_| UNSIGNED)?;
    if is_foreign {
        claims.extend((shared.config.dialect.assertion)(&drawgate_model::dialect::Calling {
            application: statement.application,
            application_id: application.id,
            owner: statement.application_owner.unwrap_or_default(),
            user,
            plan: statement.plan,
            api: statement.api,
            version: statement.api_version,
            base: &api.base,
            kind: holder.kind,
            claims: scene.claims.as_deref(),
        }));
    }
    let dated = Dated { iat: call.now.seconds(), exp: (call.now + LIFETIME).seconds(), claims };
    let mut value =
        signer.sign_jwt("JWT", &dated).ok().and_then(|jwt| HeaderValue::from_str(&jwt).ok()).ok_or(UNSIGNED)?;
    value.set_sensitive(true);
    shared.assertions.insert(key, &(value.clone(), signer.id, call.now + REUSED_FOR));
    Ok(value)
}
