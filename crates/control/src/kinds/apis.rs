//! APIs: their drafts, and who may change what about them.

use std::collections::{BTreeMap, HashMap};

use drawgate_model::manifest::{Api, Environment, Event, Kind, Manifest, Operation, Placement, Plan, State};
use drawgate_model::{Id, Name, Role};
use drawgate_storage::apis::{self, Draft};
use drawgate_storage::definitions::{self, Definition};
use drawgate_storage::{Page, Tx, attachments, catalog, owners, revisions, subscriptions, uses};
use drawgate_tokens::SealingKey;

use super::typed_values::{self, Destination};
use super::{Loaded, deployments, lifecycle, sharing};
use crate::edit::{Edit, WriteMode};

use crate::resource::{Deployed, Facts, Resource};
use crate::{Error, Result, notify};

pub(crate) async fn draft(tx: &mut Tx, id: Id) -> Result<Draft> {
    apis::get(tx, id).await?.ok_or_else(|| Error::not_found(Kind::Api))
}

pub(super) async fn load(tx: &mut Tx, id: Id) -> Result<Loaded> {
    let Some(mut draft) = apis::get(tx, id).await? else { return Ok(None) };
    let environments = catalog::all::<Environment>(tx).await?;
    let (mut deployments, design) =
        (Vec::new(), super::products::composed(tx, &draft).await.ok().map(|(design, _)| design));
    for deployment in revisions::deployments(tx, id).await? {
        let latest = revisions::get(tx, id, deployment.revision).await?.is_some_and(|revision| {
            Some(&revision.design) == design.as_ref() && revision.definition == draft.definition
        });
        deployments.extend(environments.iter().find(|(id, _)| *id == deployment.environment).map(
            |(_, environment)| Deployed {
                environment: environment.name.clone(),
                revision: deployment.revision,
                latest,
                default: deployment.is_default,
                deployed_at: deployment.deployed_at,
            },
        ));
    }
    for (key, placement) in &mut draft.design.environments {
        placement.deploy = draft.held_back.iter().any(|held| held.to_string() == **key).then_some(false);
    }
    let api = Api {
        team: owners::get(tx, draft.team).await?.map(|team| team.name),
        state: Some(draft.state),
        sunset: draft.terms.sunset,
        tags: draft.terms.tags,
        visible_to: draft.terms.visible_to,
        approval: draft.terms.approval,
        default_version: draft.terms.default_version,
        plans: apis::plans(tx, id).await?.into_iter().map(|(_, name)| name).collect(),
        ..with_names(draft.design, &environments)
    };
    let titles =
        attachments::titles(tx, id).await?.into_iter().map(|(title, digest)| format!("{title} (sha256:{digest})"));
    let beside = Vec::from_iter((titles.len() > 0).then(|| ("documents".into(), titles.collect())));
    let (definition, deployments, logo) =
        (draft.definition, Some(deployments), attachments::logo_digest(tx, id).await?);
    Ok(Some((Manifest::Api(api), draft.team, Facts { definition, deployments, logo, beside, ..Facts::default() })))
}

/// A stored design names environments by id, so that they can be renamed.
pub(crate) fn with_names(mut design: Api, environments: &[(Id, Environment)]) -> Api {
    let name_of =
        |key: &Name| environments.iter().find(|(id, _)| id.to_string() == **key).map(|(_, it)| it.name.clone());
    design.environments =
        design.environments.into_iter().filter_map(|(key, placement)| Some((name_of(&key)?, placement))).collect();
    design
}

pub(super) async fn write(
    edit: &mut Edit<'_>,
    id: Id,
    mut api: Api,
    definition: Option<Definition>,
    keeps_definition: bool,
    master_key: Option<&SealingKey>,
) -> Result<()> {
    let (caller, now) = (edit.caller, edit.change.now);
    let before = apis::get(&mut edit.change, id).await?;
    if before.as_ref().is_none_or(|it| (&it.design.name, &it.design.version) != (&api.name, &api.version)) {
        check_name_is_free(&mut edit.change, id, &api).await?;
    }
    let team = sharing::team_for(edit, api.team.take(), before.as_ref().map(|before| before.team)).await?;
    if before.as_ref().is_some_and(|before| before.team != team) {
        typed_values::move_to(edit, id, team).await?;
    }
    let stored = before.as_ref().map(|before| before.design.clone());
    typed_values::save(edit, Destination { holder: id, team, master_key }, stored, &mut api).await?;
    super::products::check_members(edit, &api, team, before.as_ref()).await?;
    let plans = plan_ids(&mut edit.change, &std::mem::take(&mut api.plans)).await?;
    let (to_deploy, held_back) = key_environments_by_id(&mut edit.change, &mut api).await?;
    edit.unseen_writes |= before.as_ref().is_some_and(|before| before.held_back != held_back);
    let (old_state, old_since) =
        before.as_ref().map_or((State::Created, now), |before| (before.state, before.state_since));
    let state = api.state.take().unwrap_or(old_state);
    let (terms, documents, logo) =
        (lifecycle::take_terms(&mut api, before.as_ref(), state)?, api.documents.take(), api.logo.take());
    let kept = before.as_ref().filter(|_| keeps_definition).and_then(|before| before.definition.clone());
    let mut digest = definition.as_ref().map(|definition| definition.digest.clone()).or(kept);
    if let Some(before) = &before
        && let Some(reordered) = in_order_of(before.design.operations(), api.operations())
    {
        // The same operations: their order means nothing, and the stored description still describes them.
        (api.operations, digest) = (Some(reordered), digest.or_else(|| before.definition.clone()));
    }
    if api.validate && digest.is_none() {
        return Err(Error::invalid("validate", "there is no `openapi` to validate against"));
    }
    let draft = Draft {
        id,
        team,
        state,
        state_since: if state == old_state { old_since } else { now },
        terms,
        design: api,
        definition: digest,
        held_back,
    };

    let old_plans: Vec<_> = apis::plans(&mut edit.change, id).await?.into_iter().map(|(plan, _)| plan).collect();
    if !before.as_ref().is_some_and(|it| {
        (it.team, &it.design, &it.definition, &old_plans) == (team, &draft.design, &draft.definition, &plans)
    }) {
        caller.require(Role::CREATOR, "edit an API")?;
    }
    lifecycle::settle(edit, before.as_ref(), &draft).await?;
    if let Some(definition) = &definition {
        definitions::put(&mut edit.change, definition).await?;
    }
    apis::put(&mut edit.change, &draft).await?;
    apis::set_plans(&mut edit.change, id, &plans).await?;
    lifecycle::attach(edit, id, documents, logo).await?;
    edit.apis.insert(id, edit.document);
    if edit.mode == WriteMode::Replace {
        return Ok(());
    }
    for dropped in before
        .iter()
        .flat_map(|it| it.design.environments.keys())
        .filter(|key| !draft.design.environments.contains_key(*key))
    {
        deployments::undeploy(edit, &draft, dropped.parse().map_err(Error::internal)?).await?;
    }
    deployments::deploy_draft(edit, &draft, &to_deploy).await
}

/// Consumers subscribe by name and version, so those are taken while an API is deployed under them.
async fn check_name_is_free(tx: &mut Tx, id: Id, api: &Api) -> Result<()> {
    if revisions::deployed_as(tx, &api.name, &api.version).await?.iter().all(|other| *other == id) {
        return Ok(());
    }
    let why = format!("{} {} is still deployed, though its draft has been renamed", api.name, api.version);
    Err(crate::error::Code::Conflict.because(why).in_field("name"))
}

async fn plan_ids(tx: &mut Tx, names: &[Name]) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let Some(id) = catalog::find::<Plan>(tx, name).await? else {
            let known = catalog::all::<Plan>(tx).await?;
            return Err(Error::unknown(
                format!("plans[{index}]"),
                "plan",
                name,
                known.iter().map(|(_, plan)| &*plan.name),
            ));
        };
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}

/// Gives the environments that the manifest asks to be deployed to, and those that it holds back.
async fn key_environments_by_id(tx: &mut Tx, api: &mut Api) -> Result<(Vec<Id>, Vec<Id>)> {
    let (mut keyed, mut to_deploy, mut held_back) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (name, placement) in std::mem::take(&mut api.environments) {
        let field = format!("environments.{name}");
        let id = deployments::environment(tx, &name).await.map_err(|error| error.in_field(&field))?;
        if placement.deploy == Some(false) { &mut held_back } else { &mut to_deploy }.push(id);
        if keyed
            .insert(id.to_string().parse().map_err(Error::internal)?, Placement { deploy: None, ..placement })
            .is_some()
        {
            return Err(Error::invalid(field, "this environment is named twice"));
        }
    }
    api.environments = keyed;
    Ok((to_deploy, held_back))
}

/// `new` in the order of `old`, if both have the same methods and paths.
fn in_order_of(old: &[Operation], new: &[Operation]) -> Option<Vec<Operation>> {
    let by_label: HashMap<_, _> = new.iter().map(|operation| (operation.label(), operation)).collect();
    let ordered = old.iter().map(|operation| by_label.get(&operation.label()).copied().cloned());
    (old.len() == new.len()).then(|| ordered.collect()).flatten()
}

/// Its subscriptions go with it.
pub(super) async fn release(edit: &mut Edit<'_>, api: &Resource) -> Result<()> {
    edit.caller.require(Role::CREATOR, "delete an API")?;
    let products = uses::users(&mut edit.change, api.id()).await?.len();
    super::unless_used(api, &[(products as i64, "products that offer its operations")])?;
    let draft = draft(&mut edit.change, api.id()).await?;
    if draft.state.is_served() {
        edit.caller.require(Role::PUBLISHER, "delete an API that is being served")?;
    }
    notify::emit(
        &mut edit.change,
        Event::ApiDeleted,
        serde_json::json!({"api": notify::about(draft.id, &draft.design)}),
    )
    .await?;
    super::default_version::hand_back(edit, &draft).await?;
    uses::set_by_environment(&mut edit.change, api.id(), &Default::default()).await?;
    for subscription in subscriptions::of_api(&mut edit.change, api.id(), Page::all()).await? {
        let before = super::load(&mut edit.change, subscription.application).await?;
        subscriptions::delete(&mut edit.change, subscription.id).await?;
        edit.record(subscription.application, before.as_ref(), "unsubscribe").await?;
    }
    Ok(())
}
