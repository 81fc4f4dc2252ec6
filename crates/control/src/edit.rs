//! One transaction of changes to resources.
//!
//! A resource is written, read back and compared with what it was. That one difference decides the audit entry,
//! the entity tag, what nodes are told and what a dry run prints.

use std::collections::{BTreeMap, BTreeSet};

use drawgate_model::manifest::{Kind, Manifest};
use drawgate_model::{Id, Role};
use drawgate_storage::resources::{self, Record};
use drawgate_storage::revisions::Mount;
use drawgate_storage::{Change, Database, audit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::diff::{self, FieldChange};
use crate::error::Code;
use crate::long_edit::Finished;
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
pub(crate) enum WriteMode {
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
    pub mode: WriteMode,
    /// The manifest being saved, for errors that show only at the end.
    pub document: Option<usize>,
    /// The APIs written so far, each with its manifest's number.
    pub apis: BTreeMap<Id, Option<usize>>,
    /// Likewise, the sequences that have changed.
    pub sequences: BTreeMap<Id, Option<usize>>,
    /// The secrets and certificates that some team may no longer use, each with its manifest's number.
    pub withdrawn: BTreeMap<Id, Option<usize>>,
    /// The APIs, each with an environment, in which the default version may have changed.
    pub defaults: BTreeSet<(Id, Id)>,
    /// Whether something has come to bear a name that a deny rule may be waiting for.
    has_new_names: bool,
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
    pub(crate) async fn begin(database: &Database, caller: &'c Caller, mode: WriteMode) -> Result<Self> {
        let mut change = database.change(caller.actor()).await?;
        caller.check_still_entitled(&mut change).await?;
        Ok(Self::within(change, caller, mode))
    }

    pub(crate) fn within(change: Change, caller: &'c Caller, mode: WriteMode) -> Self {
        Self {
            change,
            caller,
            mode,
            document: None,
            apis: BTreeMap::new(),
            sequences: BTreeMap::new(),
            new_mounts: Vec::new(),
            defaults: BTreeSet::new(),
            withdrawn: BTreeMap::new(),
            has_new_names: false,
            roles_before: BTreeMap::new(),
            breaking: Vec::new(),
            unseen_writes: false,
        }
    }

    /// A resource that the caller may change, in the state that `if_match` names if it names one.
    pub(crate) async fn open(&mut self, kind: Kind, id: Id, if_match: Option<&str>) -> Result<Resource> {
        self.caller.check_may_write(kind)?;
        let resource = kinds::visible(&mut self.change, self.caller, kind, id).await?;
        check_unchanged(if_match, &resource.etag(), || resource.title())?;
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

    /// Returns the outcome of saving a manifest over `before`, if it is plain without writing that nothing would change.
    /// An apply may list thousands of applications, of which few have changed.
    pub(crate) fn unchanged(before: &Resource, prepared: &Prepared) -> Option<Outcome> {
        let Manifest::Application(wanted) = &prepared.manifest else { return None };
        kinds::applications::is_as_stored(wanted, before).then(|| outcome(before, Action::Unchanged, Vec::new()))
    }

    /// Writes a manifest over `before`, or as a new resource.
    pub(crate) async fn save(&mut self, before: Option<&Resource>, prepared: Prepared) -> Result<(Resource, Outcome)> {
        let (kind, now) = (prepared.manifest.kind(), self.change.now);
        let namesake = kinds::find(&mut self.change, self.caller, &prepared.manifest, before).await?;
        if let Some(other) = namesake.filter(|other| Some(*other) != before.map(Resource::id)) {
            let kind = resources::get(&mut self.change, other).await?.map_or(kind, |other| other.kind);
            return Err(Code::Conflict
                .because(format!("{kind} {} exists already", prepared.manifest.label()))
                .in_field("name"));
        }
        let id = match before {
            Some(before) => before.id(),
            None => {
                let record = Record::new(kind, now);
                resources::put(&mut self.change, &record).await?;
                record.id
            }
        };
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
            self.announce(&after, action, &changes)?;
        }
        let is_named_anew = before.is_none_or(|before| before.manifest.label() != after.manifest.label());
        self.has_new_names |= is_named_anew && kinds::denials::can_name(after.record.kind);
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
        if kinds::denials::can_name(resource.record.kind) {
            kinds::denials::keep_names(&mut self.change, resource.id()).await?;
        }
        resources::delete(&mut self.change, resource.id()).await?;
        let changes = diff::changes(&diff::fields(Some(resource))?, &diff::Fields::new());
        self.announce(resource, "delete", &changes)?;
        for secret in kinds::typed_values::orphans(&mut self.change, resource, self.mode != WriteMode::Apply).await? {
            Box::pin(self.delete(&secret)).await?;
        }
        Ok(outcome(resource, Action::Deleted, Vec::new()))
    }

    /// Audits something done to a resource, and tells nodes to read it again.
    pub(crate) fn announce(&mut self, resource: &Resource, action: &str, changes: &[FieldChange]) -> Result<()> {
        self.change.touch(kinds::topic(resource.record.kind), resource.id());
        self.audit(resource, action, changes)
    }

    pub(crate) fn audit(&mut self, resource: &Resource, action: &str, changes: &[FieldChange]) -> Result<()> {
        let (kind, id, name) = (resource.record.kind.as_str(), resource.id(), &resource.manifest.label());
        let mut changes = serde_json::to_value(changes.iter().map(diff::condensed).collect::<Vec<_>>())?;
        crate::redact::redact(kind, &mut changes);
        Ok(self.change.audit(audit::Event { action, kind, id, name, changes })?)
    }

    /// The rules that hold between resources. They may be broken on the way, so they are checked at the end.
    pub(crate) async fn check(&mut self) -> Result<()> {
        for (sequence, document) in std::mem::take(&mut self.sequences) {
            kinds::sequences::check(self, sequence).await.map_err(|error| error.in_document(document))?;
        }
        for (entry, document) in std::mem::take(&mut self.withdrawn) {
            kinds::vault::check_users(self, entry).await.map_err(|error| error.in_document(document))?;
        }
        for (api, environment) in std::mem::take(&mut self.defaults) {
            kinds::default_version::settle(self, api, environment).await?;
        }
        for (api, document) in std::mem::take(&mut self.apis) {
            kinds::deployments::check(self, api).await.map_err(|error| error.in_document(document))?;
        }
        if std::mem::take(&mut self.has_new_names) {
            kinds::denials::follow_names(&mut self.change).await?;
        }
        kinds::owners::settle(self).await
    }

    /// Gives the resource as the last checks have left it, with what the edit has broken for callers.
    pub(crate) async fn finish_and_read(mut self, id: Id) -> Result<Finished<Resource>> {
        self.check().await?;
        let mut resource =
            kinds::load(&mut self.change, id).await?.ok_or_else(|| Error::internal("a resource vanished"))?;
        resource.facts.breaking = Some(std::mem::take(&mut self.breaking)).filter(|found| !found.is_empty());
        Ok((resource, Some(self.change)))
    }

    /// Runs the last checks, and hands the change over to be committed.
    pub(crate) async fn finish<T>(mut self, answer: T) -> Result<Finished<T>> {
        self.check().await?;
        Ok((answer, Some(self.change)))
    }

    /// Refuses the edit if it would break callers.
    pub(crate) async fn refuse_breaking(&mut self) -> Result<()> {
        self.check().await?;
        match self.breaking.is_empty() {
            true => Ok(()),
            false => Err(Code::Conflict.because(format!("{}; nothing was deployed", self.breaking.join("; ")))),
        }
    }

    pub(crate) async fn commit(mut self) -> Result<()> {
        self.check().await?;
        self.change.commit().await?;
        Ok(())
    }
}

/// Refuses an edit whose `If-Match` names another state than the present one (RFC 9110, 13.1.1).
pub(crate) fn check_unchanged(if_match: Option<&str>, etag: &str, title: impl FnOnce() -> String) -> Result<()> {
    match if_match.is_some_and(|tags| tags.split(',').map(str::trim).all(|tag| tag != "*" && tag != etag)) {
        true => {
            Err(Code::PreconditionFailed.because(format!("{} has changed since it was read; read it again", title())))
        }
        false => Ok(()),
    }
}

fn outcome(resource: &Resource, action: Action, mut changes: Vec<FieldChange>) -> Outcome {
    crate::redact::redact_replaced(&mut changes);
    Outcome { kind: resource.record.kind, id: resource.id(), name: resource.manifest.label(), action, changes }
}
