//! One transaction of changes to resources.
//!
//! A resource is written, read back and compared with what it was. That one difference decides the audit entry,
//! the entity tag, what nodes are told and what a dry run prints.

use std::collections::{BTreeMap, BTreeSet};

use drawgate_model::manifest::Kind;
use drawgate_model::{Id, Role};
use drawgate_storage::resources::{self, Record};
use drawgate_storage::revisions::Mount;
use drawgate_storage::{Change, Database, audit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::diff::{self, FieldChange};
use crate::error::Code;
use crate::prepare::Prepared;
use crate::resource::Resource;
use crate::{Caller, Error, Result, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Updated,
    Deleted,
    Unchanged,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    pub kind: Kind,
    pub id: Id,
    pub name: String,
    pub action: Action,
    pub changes: Vec<FieldChange>,
}

/// What a manifest stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// The whole truth; an API stays a draft.
    Replace,
    /// The whole truth, and an API is deployed.
    Import,
    /// An API is deployed, and subscriptions made elsewhere stay.
    Apply,
}

pub(crate) struct Edit<'c> {
    pub change: Change,
    pub caller: &'c Caller,
    pub manner: Manner,
    /// The manifest being saved, for errors that show only at the end.
    pub document: Option<usize>,
    /// The APIs written so far, each with its manifest's number.
    pub apis: BTreeMap<Id, Option<usize>>,
    /// Likewise, the sequences that have changed.
    pub sequences: BTreeMap<Id, Option<usize>>,
    /// The paths that deployments claim now and did not claim before.
    pub new_mounts: Vec<Mount>,
    /// The owners whose roles may have changed, each with those that it had.
    pub roles_before: BTreeMap<Id, BTreeSet<Role>>,
    /// What the deployments so far break for callers.
    pub breaking: Vec<String>,
    /// Whether something was written that no difference shows.
    pub unseen_writes: bool,
}

impl<'c> Edit<'c> {
    pub(crate) async fn begin(database: &Database, caller: &'c Caller, manner: Manner) -> Result<Self> {
        Ok(Self::within(database.change(caller.actor()).await?, caller, manner))
    }

    pub(crate) fn within(change: Change, caller: &'c Caller, manner: Manner) -> Self {
        Self {
            change,
            caller,
            manner,
            document: None,
            apis: BTreeMap::new(),
            sequences: BTreeMap::new(),
            new_mounts: Vec::new(),
            roles_before: BTreeMap::new(),
            breaking: Vec::new(),
            unseen_writes: false,
        }
    }

    /// A resource that the caller may change, in the state that `if_match` names if it names one.
    pub(crate) async fn open(&mut self, kind: Kind, id: Id, if_match: Option<&str>) -> Result<Resource> {
        self.caller.check_may_write(kind)?;
        let resource = kinds::visible(&mut self.change, self.caller, kind, id).await?;
        if if_match.is_some_and(|tags| tags.split(',').map(str::trim).all(|tag| tag != "*" && tag != resource.etag())) {
            return Err(Code::PreconditionFailed
                .because(format!("{} has changed since it was read; read it again", resource.title())));
        }
        Ok(resource)
    }

    /// The resource that has this manifest's name, if there is one.
    pub(crate) async fn open_by_name(&mut self, prepared: &Prepared) -> Result<Option<Resource>> {
        let Some(id) = kinds::find(&mut self.change, self.caller, &prepared.manifest, None).await? else {
            return Ok(None);
        };
        let found = kinds::load(&mut self.change, id).await?;
        match found.filter(|found| found.record.kind == prepared.manifest.kind()) {
            Some(found) if !self.caller.may_read(&found) => {
                Err(Code::Forbidden.because(format!("{} belongs to others", found.title())))
            }
            found => Ok(found),
        }
    }

    /// Writes a manifest over `before`, or as a new resource.
    pub(crate) async fn save(
        &mut self,
        before: Option<&Resource>,
        mut prepared: Prepared,
    ) -> Result<(Resource, Outcome)> {
        for secret in std::mem::take(&mut prepared.secrets) {
            let before = self.open_by_name(&secret).await?;
            Box::pin(self.save(before.as_ref(), secret)).await?;
        }
        let (kind, now) = (prepared.manifest.kind(), self.change.now);
        let namesake = kinds::find(&mut self.change, self.caller, &prepared.manifest, before).await?;
        if let Some(other) = namesake.filter(|other| Some(*other) != before.map(Resource::id)) {
            let kind = resources::get(&mut self.change, other).await?.map_or(kind, |other| other.kind);
            return Err(Code::Conflict
                .because(format!("{kind} {} exists already", prepared.manifest.label()))
                .in_field("name"));
        }
        let id = before.map_or_else(Id::generate, Resource::id);
        if before.is_none() {
            let record =
                Record { id, kind, edits: 0, source: None, created_by_source: false, created_at: now, updated_at: now };
            resources::put(&mut self.change, &record).await?;
        }
        kinds::write(self, id, before, prepared).await?;
        self.record(id, before, if before.is_some() { "update" } else { "create" }).await
    }

    /// Reads a resource back after writing it, and records whatever changed.
    pub(crate) async fn record(
        &mut self,
        id: Id,
        before: Option<&Resource>,
        action: &str,
    ) -> Result<(Resource, Outcome)> {
        let mut after =
            kinds::load(&mut self.change, id).await?.ok_or_else(|| Error::internal("a resource vanished"))?;
        let changes = diff::changes(&diff::fields(before)?, &diff::fields(Some(&after))?);
        if !changes.is_empty() {
            (after.record.edits, after.record.updated_at) = (after.record.edits + 1, self.change.now);
            resources::put(&mut self.change, &after.record).await?;
            self.announce(&after, action, &changes).await?;
        }
        let action = match before {
            None => Action::Created,
            Some(_) if changes.is_empty() => Action::Unchanged,
            Some(_) => Action::Updated,
        };
        let outcome = outcome(&after, action, changes);
        Ok((after, outcome))
    }

    pub(crate) async fn delete(&mut self, resource: &Resource) -> Result<Outcome> {
        kinds::release(self, resource).await?;
        if let (kind @ (Kind::Api | Kind::Application), now) = (resource.record.kind, self.change.now) {
            drawgate_storage::departed::remember(&mut self.change, kind, resource.id(), now).await?;
        }
        resources::delete(&mut self.change, resource.id()).await?;
        let changes = diff::changes(&diff::fields(Some(resource))?, &diff::Fields::new());
        self.announce(resource, "delete", &changes).await?;
        Ok(outcome(resource, Action::Deleted, Vec::new()))
    }

    /// Audits something done to a resource, and tells nodes to read it again.
    pub(crate) async fn announce(&mut self, resource: &Resource, action: &str, changes: &[FieldChange]) -> Result<()> {
        self.change.touch(kinds::topic(resource.record.kind), resource.id());
        self.audit(resource, action, changes).await
    }

    pub(crate) async fn audit(&mut self, resource: &Resource, action: &str, changes: &[FieldChange]) -> Result<()> {
        let (kind, id, name) = (resource.record.kind.as_str(), resource.id(), &resource.manifest.label());
        Ok(self.change.audit(audit::Event { action, kind, id, name, changes: serde_json::to_value(changes)? }).await?)
    }

    /// The rules that hold between resources. They may be broken on the way, so they are checked at the end.
    pub(crate) async fn check(&mut self) -> Result<()> {
        for (sequence, document) in std::mem::take(&mut self.sequences) {
            kinds::sequences::check(self, sequence).await.map_err(|error| error.in_document(document))?;
        }
        for (api, document) in std::mem::take(&mut self.apis) {
            kinds::deployments::check(self, api).await.map_err(|error| error.in_document(document))?;
        }
        kinds::owners::settle(self).await
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        self.check().await?;
        self.change.commit().await?;
        Ok(())
    }
}

fn outcome(resource: &Resource, action: Action, changes: Vec<FieldChange>) -> Outcome {
    Outcome { kind: resource.record.kind, id: resource.id(), name: resource.manifest.label(), action, changes }
}
