//! Applications and their subscriptions.

use std::collections::BTreeSet;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use drawgate_control::services::Paging;
use drawgate_control::services::resources::Filter;
use drawgate_control::services::subscriptions::ShownSubscription;
use drawgate_control::{Caller, Resource};
use drawgate_model::manifest::{Application, Kind, Manifest, Subscription};
use drawgate_model::{Id, name_key};
use http::StatusCode;
use serde_json::{Value, json};

use super::access::{Access, needs};
use super::reply::{Failure, Result, ok, page, reply};
use super::request::{self, Query, SMALL_BODY, Subject};
use super::{Adapter, Services, keys};
use crate::loose::{Loose, without_nulls};
use crate::translate::{application_limits, application_tiers, manifest};

pub(super) fn application_of(resource: &Resource) -> Result<&Application> {
    if let Manifest::Application(it) = &resource.manifest { Ok(it) } else { Err(Failure::not_found("application")) }
}

fn summary(resource: &Resource) -> Value {
    let Manifest::Application(application) = &resource.manifest else { return Value::Null };
    let stock =
        application_tiers().find(|(_, count)| json!(application.limits) == json!([{"requests": count, "per": "1m"}]));
    json!({
        "applicationId": resource.id(),
        "name": application.name,
        "description": application.description,
        "throttlingPolicy": stock.map_or(if application.limits.is_empty() { "Unlimited" } else { "Custom" }, |(name, _)| name),
        "status": "APPROVED",
        "groups": [],
        "attributes": {},
        "owner": application.owner,
        "subscriptionCount": application.subscriptions.iter().flatten().count(),
    })
}

fn subscription(shown: &ShownSubscription, application: &Resource) -> Value {
    let status = match json!(shown.progress.status).as_str() {
        Some("active") if shown.progress.wanted_plan.is_some() => "TIER_UPDATE_PENDING",
        Some("active") => "UNBLOCKED",
        Some("pending") => "ON_HOLD",
        Some("rejected") => "REJECTED",
        _ => "BLOCKED",
    };
    let Subscription { api, version, plan, .. } = &shown.subscription;
    json!({
        "subscriptionId": shown.id,
        "applicationId": application.id(),
        "apiId": shown.api_id,
        "apiInfo": {"id": shown.api_id, "name": api, "version": version, "lifeCycleStatus": format!("{:?}", shown.api_state).to_uppercase()},
        "applicationInfo": summary(application),
        "throttlingPolicy": plan,
        "requestedThrottlingPolicy": shown.progress.wanted_plan.as_ref().or(plan.as_ref()),
        "status": status,
    })
}

impl Adapter {
    async fn own_applications(&self, caller: &Caller, search: Option<&str>) -> Result<Vec<Resource>> {
        let filter = Filter { q: search.map(String::from), own: Some(true), ..Filter::default() };
        Ok(self.control.list_all(caller, Kind::Application, &filter).await?)
    }

    async fn subscriptions_of(&self, caller: &Caller, application: Id) -> Result<Vec<ShownSubscription>> {
        let (mut all, mut paging) = (Vec::new(), Paging { limit: Some(1000), cursor: None });
        loop {
            let page = self.control.subscriptions(caller, application, &paging).await?;
            all.extend(page.items);
            let Some(next) = page.next else { return Ok(all) };
            paging.cursor = Some(next);
        }
    }

    async fn application(&self, caller: &Caller, resource: &Resource) -> Result<Value> {
        let mut scopes = BTreeSet::new();
        for subscription in self.subscriptions_of(caller, resource.id()).await? {
            // An API that is not in the Store offers no scope.
            scopes.extend(
                self.control
                    .store_api(Some(caller), subscription.api_id)
                    .await
                    .map(|api| api.scopes)
                    .unwrap_or_default(),
            );
        }
        let mut shown = summary(resource);
        shown["subscriptionScopes"] =
            scopes.iter().map(|name| json!({"key": name, "name": name, "roles": []})).collect();
        (shown["keys"], shown["tokenType"]) = (keys::listed(self, caller, resource).await?.into(), "JWT".into());
        Ok(shown)
    }
}

pub(super) async fn applications(State(adapter): Services, access: Access, query: Query) -> Result {
    let mut all = adapter.own_applications(&access.with(needs::APPLICATIONS)?, query.get("query")).await?;
    // Scripts take the first for the one that they named.
    all.sort_by_key(|it| Some(name_key(it.manifest.name())) != query.get("query").map(name_key));
    page(&query, all, |it| summary(&it))
}

pub(super) async fn create_application(State(adapter): Services, access: Access, body: Body) -> Result {
    let (caller, asked) = (access.with(needs::APPLICATIONS)?, request::json(body, SMALL_BODY).await?);
    let [name, tier] = ["name", "throttlingPolicy"]
        .map(|field| asked[field].text().ok_or_else(|| Failure::bad(format!("`{field}` is missing"))));
    let limits =
        application_limits(&adapter.catalog(&caller, &[(Kind::Plan, "")]).await?, &tier?).map_err(Failure::bad)?;
    let new = manifest(
        Kind::Application,
        without_nulls(json!({"name": name?, "description": asked["description"].text(), "limits": limits})),
    )?;
    let created = adapter.control.create(&caller, new).await?;
    Ok(reply(StatusCode::CREATED, adapter.application(&caller, &created).await?))
}

pub(super) async fn application(State(adapter): Services, Subject(id): Subject, access: Access) -> Result {
    let caller = access.with(needs::APPLICATIONS)?;
    ok(adapter.application(&caller, &adapter.control.get(&caller, Kind::Application, id).await?).await?)
}

/// `Unlimited` comes first, since apictl takes the first.
pub(super) async fn tiers(_: Access, query: Query) -> Result {
    let all = [("Unlimited", i32::MAX as u64)].into_iter().chain(application_tiers());
    page(&query, all.collect(), |(name, count)| {
        json!({
            "name": name,
            "policyLevel": "application",
            "requestCount": count,
            "unitTime": 1,
            "timeUnit": "min",
            "tierPlan": "FREE",
            "stopOnQuotaReach": true,
        })
    })
}

pub(super) async fn subscriptions(State(adapter): Services, access: Access, query: Query) -> Result {
    let (caller, api) =
        (access.with(needs::SUBSCRIPTIONS)?, query.get("apiId").map(|id| request::id(id, "API")).transpose()?);
    let applications = match query.get("applicationId") {
        Some(id) => vec![adapter.control.get(&caller, Kind::Application, request::id(id, "application")?).await?],
        None => adapter.own_applications(&caller, None).await?,
    };
    let mut all = Vec::new();
    for application in &applications {
        let own = adapter.subscriptions_of(&caller, application.id()).await?;
        all.extend(own.into_iter().filter(|it| api.is_none_or(|api| api == it.api_id)).map(|it| (it, application)));
    }
    page(&query, all, |(shown, application)| subscription(&shown, application))
}

pub(super) async fn subscribe(State(adapter): Services, access: Access, body: Body) -> Result {
    let (caller, asked) = (access.with(needs::SUBSCRIPTIONS)?, request::json(body, SMALL_BODY).await?);
    let required = |field: &str| asked[field].text().ok_or_else(|| Failure::bad(format!("`{field}` is missing")));
    let (holder, api_id) =
        (request::id(&required("applicationId")?, "application")?, request::id(&required("apiId")?, "API")?);
    let plan =
        required("throttlingPolicy")?.parse().map_err(|why| Failure::bad(format!("`throttlingPolicy`: {why}")))?;
    if adapter.subscriptions_of(&caller, holder).await?.iter().any(|it| it.api_id == api_id) {
        return Err(Failure::new(StatusCode::CONFLICT, "the application subscribes to this API already"));
    }
    let (api, version) = adapter.control.name_of_api(&caller, api_id).await?;
    let made = adapter
        .control
        .subscribe(
            &caller,
            holder,
            None,
            Subscription { api, version, plan: Some(plan), held: None, carried_over: false },
        )
        .await?;
    Ok(reply(StatusCode::CREATED, subscription(&made, &adapter.control.get(&caller, Kind::Application, holder).await?)))
}

pub(super) async fn unsubscribe(State(adapter): Services, Subject(id): Subject, access: Access) -> Result {
    let caller = access.with(needs::SUBSCRIPTIONS)?;
    let holder = adapter.control.holder_of_subscription(&caller, id).await?;
    adapter.control.unsubscribe(&caller, holder.id(), None, id).await?;
    Ok(().into_response())
}
