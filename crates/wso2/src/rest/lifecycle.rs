//! States, revisions and deployments.

use axum::body::Body;
use axum::extract::State;
use drawgate_control::services::releases::{NewState, Release, Rollback};
use drawgate_document::excerpt;
use drawgate_model::manifest::State::{Blocked, Created, Deprecated, Prototyped, Published, Retired};
use drawgate_model::manifest::{self, Api, DEFAULT, Kind};
use drawgate_model::{Id, Name, name_key};
use http::StatusCode;
use serde_json::{Value, json};

use super::Services;
use super::access::{Access, needs};
use super::reply::{Failure, Result, ok, reply};
use super::request::{self, Query, SMALL_BODY, Subject};
use super::search::api_of;
use crate::loose::Loose;
use crate::translate::stand_ins;

/// Each action, with the states that it leads from and to.
const ACTIONS: [(&str, &[manifest::State], manifest::State); 7] = [
    ("Publish", &[Created, Prototyped, Published], Published),
    ("Deploy as a Prototype", &[Created, Prototyped, Published], Prototyped),
    ("Demote to Created", &[Prototyped, Published], Created),
    ("Block", &[Published], Blocked),
    ("Re-Publish", &[Blocked], Published),
    ("Deprecate", &[Published, Blocked], Deprecated),
    ("Retire", &[Deprecated], Retired),
];

fn check_finished(api: &Api) -> Result<()> {
    match &stand_ins(api)[..] {
        [] => Ok(()),
        lines => Err(Failure::bad(format!("{} {} is not finished; {}", api.name, api.version, lines.join("; ")))),
    }
}

pub(super) async fn change(State(adapter): Services, access: Access, query: Query) -> Result {
    let (caller, action) = (access.with(needs::PUBLISH)?, query.require("action")?);
    let id = request::id(query.require(if query.is_for_products() { "apiProductId" } else { "apiId" })?, "API")?;
    // apictl takes the first hit of a search, which may be of either kind.
    let resource = adapter.control.get(&caller, Kind::Api, id).await?;
    let (api, from) = (api_of(&resource)?, api_of(&resource)?.state.unwrap_or(Created));
    let allowed = |state| ACTIONS.iter().filter(move |(_, from, _)| from.contains(&state));
    let Some((.., state)) = allowed(from).find(|(name, ..)| name.eq_ignore_ascii_case(action)) else {
        let names = allowed(from).map(|(name, ..)| *name).collect::<Vec<_>>().join(", ");
        let why =
            format!("the action `{}` is not allowed in the state {from:?}; those that are: [{names}]", excerpt(action));
        return Err(Failure::bad(why).coded(StatusCode::BAD_REQUEST, 900_381));
    };
    if query
        .get("lifecycleChecklist")
        .is_some_and(|items| items.split(',').any(|it| it.contains("Deprecate") && it.trim().ends_with("true")))
    {
        return Err(Failure::bad("`lifecycleChecklist`: deprecate each old version with a call of its own"));
    }
    if *state == Published && from != Blocked {
        check_finished(api)?;
    }
    adapter
        .control
        .release(&caller, id, Some(&resource.etag()), Release::State(NewState { state: *state, sunset: None }))
        .await?;
    let transitions: Vec<_> =
        allowed(*state).map(|(name, _, to)| json!({"event": name, "targetState": format!("{to:?}")})).collect();
    let lifecycle = json!({"state": format!("{state:?}"), "checkItems": [], "availableTransitions": transitions});
    ok(json!({"workflowStatus": "APPROVED", "jsonPayload": "", "lifecycleState": lifecycle}))
}

/// Our revisions have numbers. This makes an id of one, and the number of such an id again.
fn mixed(api: Id, number: u128) -> u128 {
    api.bits() ^ number
}

pub(super) async fn create_revision(
    State(adapter): Services,
    Subject(id): Subject,
    access: Access,
    query: Query,
    body: Body,
) -> Result {
    let caller = access.with(needs::EDIT)?;
    adapter.open(&caller, id, &query).await?;
    let (asked, revision) = (request::json(body, SMALL_BODY).await?, adapter.control.freeze(&caller, id).await?);
    let shown = json!({
        "id": Id::from_bits(mixed(id, revision.number as u128)),
        "displayName": format!("Revision {}", revision.number),
        "description": asked["description"].text(),
        "createdTime": revision.created_at,
        "apiInfo": {"id": id},
        "deploymentInfo": [],
    });
    Ok(reply(StatusCode::CREATED, shown))
}

pub(super) async fn deploy_revision(
    State(adapter): Services,
    Subject(id): Subject,
    access: Access,
    query: Query,
    body: Body,
) -> Result {
    let (caller, unknown) =
        (access.with(needs::EDIT)?, || Failure::not_found("revision").coded(StatusCode::NOT_FOUND, 900_347));
    adapter.open(&caller, id, &query).await?;
    let named = query.require("revisionId")?.parse::<Id>().map_err(|_| unknown())?;
    let number = u32::try_from(mixed(id, named.bits())).map_err(|_| unknown())?;
    let revision = adapter.control.edition(&caller, id, Some(number.into())).await;
    let api = revision.map_err(|error| Failure::from(error).coded(StatusCode::NOT_FOUND, 900_347))?.api;
    check_finished(&api)?;

    let (asked, known) = (
        request::json(body, SMALL_BODY).await?,
        adapter.catalog(&caller, &[(Kind::Environment, "")]).await?.environments,
    );
    let mut environments: Vec<Name> = Vec::new();
    for entry in asked.list() {
        let name = entry["name"].text().filter(|name| name != "Production and Sandbox").unwrap_or(DEFAULT.into());
        let hosts = api
            .environments
            .iter()
            .find(|(own, _)| own.key() == name_key(&name))
            .and_then(|(_, it)| it.hosts.as_ref())
            .unwrap_or(&api.hosts);
        if entry["vhost"].text().is_some_and(|host| {
            host != "localhost" && !hosts.is_empty() && !hosts.iter().any(|own| own.eq_ignore_ascii_case(&host))
        }) {
            return Err(Failure::bad("`vhost` is not among the `hosts` of this revision"));
        }
        let found = name.parse().ok().filter(|_| known.contains(&name_key(&name)));
        environments.push(found.ok_or_else(|| Failure::bad(format!("there is no environment `{}`", excerpt(&name))))?);
    }
    if environments.is_empty() {
        return Err(Failure::bad("expected a list of environments, each with its `name`"));
    }
    for environment in environments.into_iter().collect::<std::collections::BTreeSet<_>>() {
        let release = Release::Rollback(Rollback {
            environment: Some(environment),
            revision: Some(number),
            refuse_breaking: false,
        });
        adapter.control.release(&caller, id, None, release).await?;
    }
    let shown = |entry: &Value| {
        json!({
            "revisionUuid": named,
            "name": entry["name"].text(),
            "vhost": entry["vhost"].text(),
            "status": "APPROVED",
            "displayOnDevportal": true,
            "deployedTime": adapter.control.now(),
        })
    };
    Ok(reply(StatusCode::CREATED, asked.list().iter().map(shown).collect()))
}
