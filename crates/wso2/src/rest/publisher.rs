//! One API or product: create, read, replace and delete.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use drawgate_control::services::adapters::Expected;
use drawgate_control::{Caller, Resource};
use drawgate_model::manifest::{Api, Kind, Manifest};
use http::StatusCode;
use serde_json::{Value, json};

use super::access::{Access, needs};
use super::reply::{Failure, Result, ok, reply};
use super::request::{self, Query, Subject};
use super::search::api_of;
use super::{Adapter, Services, policies};
use crate::loose::Loose;
use crate::project::Project;
use crate::{Catalog, Translation, view};

/// The API object with the members that only a stored one has.
pub(super) fn object(resource: &Resource, api: &Api, catalog: &Catalog) -> Value {
    let mut object = json!({"id": resource.id()});
    view::of(api, catalog).as_object().into_iter().flatten().for_each(|(field, value)| object[field] = value.clone());
    if object.get("apis").is_some() {
        (object["state"], object["type"]) = (object["lifeCycleStatus"].take(), Value::Null);
    }
    object["hasThumbnail"] = resource.facts.logo.is_some().into();
    (object["isRevision"], object["revisionId"]) = (false.into(), 0.into());
    object["createdTime"] = resource.record.created_at.0.to_string().into();
    object["lastUpdatedTimestamp"] = resource.record.updated_at.0.to_string().into();
    crate::loose::without_nulls(object)
}

impl Adapter {
    async fn shown(&self, caller: &Caller, resource: &Resource) -> Result<Value> {
        let mut shown = object(resource, api_of(resource)?, &self.catalog(caller, &[(Kind::Scope, "")]).await?);
        // WSO2's schema has an object here, and its server a list. Leaving it out suits readers of both.
        shown["keyManagers"] = Value::Null;
        for member in shown.get_mut("apis").and_then(Value::as_array_mut).into_iter().flatten() {
            let [name, version] = ["name", "version"].map(|field| member[field].text().unwrap_or_default());
            member["apiId"] =
                json!(self.api_named(caller, &name, &version).await?.map(|it| it.id()).unwrap_or_default());
        }
        Ok(shown)
    }

    /// Translates a project, as a change to `present` if there is that.
    pub(super) async fn translate(
        &self,
        mut catalog: Catalog,
        mut project: Project,
        present: Option<&Resource>,
        updates_members: bool,
    ) -> Result<Translation> {
        // Unlike the command, these calls deploy only where a project says.
        project.members.iter_mut().for_each(|member| _ = member.deployments.get_or_insert_default());
        project.deployments.get_or_insert_default();
        let (has_description, present) =
            (present.is_some_and(|it| it.facts.definition.is_some()), present.map(api_of).transpose()?.cloned());
        catalog.team = present.as_ref().and_then(|api| api.team.clone());
        let mut translation =
            super::off_thread(move || Ok(catalog.translate_project(&project, updates_members, present.as_ref())?))
                .await?;
        // An unknown environment is a mistake here, as it is in WSO2.
        translation.manifests.retain(|it| it.kind() != Kind::Environment);
        if let Some(api) = translation.api_mut().filter(|api| has_description && api.openapi.is_none()) {
            api.openapi = Some(true.into());
        }
        Ok(translation)
    }

    /// Saves an API object. A caller who is there to be told is refused, and nothing is held back.
    async fn save(&self, caller: &Caller, body: Body, present: Option<&Resource>) -> Result<Value> {
        let (_turn, limit) = self.control.large_body(caller).await?;
        let mut written = request::json(body, limit).await?;
        if !written.is_object() {
            return Err(Failure::bad("expected an API: an object with `name`, `context` and `version`"));
        }
        let (mut templates, mut description, api) = (BTreeMap::new(), None, present.map(api_of).transpose()?);
        if let Some((resource, api)) = present.zip(api) {
            // WSO2 keeps these whatever a PUT says.
            (written["name"], written["version"], written["context"]) =
                (json!(api.name), json!(api.version), json!(api.context));
            if written["keyManagers"].is_null() {
                written["keyManagers"] = view::of(api, &Catalog::default())["keyManagers"].take();
            }
            templates = view::templates(api);
            if resource.facts.definition.is_some() {
                description = serde_json::from_str(&self.control.definition(caller, resource.id()).await?).ok();
            }
        }
        (written["lifeCycleStatus"], written["state"]) = (json!(api.and_then(|api| api.state)), Value::Null);
        written["provider"] = written["provider"].text().unwrap_or(caller.name().to_string()).into();
        let catalog = self.catalog(caller, &Catalog::NEEDS[..Catalog::NEEDS.len() - 1]).await?;
        policies::add_named(self, caller, &catalog, &mut written, &mut templates).await?;
        // The description only stands by: its extensions must not bring back what the object leaves out.
        let project = Project { definition: description, ..Project::of(&written, templates, None)? };
        let mut translation = self.translate(catalog, project, present, false).await?;
        if translation.is_held() && !api.is_some_and(crate::translate::is_unfinished) {
            return Err(Failure::bad(
                translation.findings.blockers().map(ToString::to_string).collect::<Vec<_>>().join("; "),
            ));
        }
        translation.api_mut().into_iter().for_each(|api| api.state = None);
        let expected = present.map_or(Expected::New, |it| Expected::Unchanged(it.etag()));
        let saved = self.control.save_together(caller, translation.manifests, expected, false).await;
        self.shown(caller, &saved.map_err(|error| Failure::from(error).coded(StatusCode::CONFLICT, 900_300))?).await
    }

    /// A product is not found among the APIs, nor an API among the products.
    pub(super) async fn open(&self, caller: &Caller, id: drawgate_model::Id, query: &Query) -> Result<Resource> {
        let resource = self.control.get(caller, Kind::Api, id).await?;
        match &resource.manifest {
            Manifest::Api(api) if view::is_product(api) == query.is_for_products() => Ok(resource),
            _ => Err(Failure::not_found(if query.is_for_products() { "API product" } else { "API" })),
        }
    }
}

pub(super) async fn create(State(adapter): Services, access: Access, body: Body) -> Result {
    Ok(reply(StatusCode::CREATED, adapter.save(&access.with(needs::CREATE)?, body, None).await?))
}

pub(super) async fn show(State(adapter): Services, Subject(id): Subject, access: Access, query: Query) -> Result {
    let caller = access.with(needs::VIEW)?;
    ok(adapter.shown(&caller, &adapter.open(&caller, id, &query).await?).await?)
}

pub(super) async fn replace(
    State(adapter): Services,
    Subject(id): Subject,
    access: Access,
    query: Query,
    body: Body,
) -> Result {
    let caller = access.with(needs::EDIT)?;
    ok(adapter.save(&caller, body, Some(&adapter.open(&caller, id, &query).await?)).await?)
}

pub(super) async fn remove(State(adapter): Services, Subject(id): Subject, access: Access, query: Query) -> Result {
    let caller = access.with(needs::DELETE)?;
    adapter.open(&caller, id, &query).await?;
    adapter.control.delete(&caller, Kind::Api, id, None, false).await?;
    Ok(().into_response())
}
