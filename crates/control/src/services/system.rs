//! The installation as a whole: its nodes and its audit trail.

use drawgate_model::protocol::{NodeRole, TargetDown};
use drawgate_model::{Id, Name, Role, Timestamp};
use drawgate_storage::{apis, audit, log};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{List, Paging};
use crate::{Caller, Control, FieldChange, Result};

#[derive(Serialize, ToSchema)]
pub struct Status {
    pub version: &'static str,
    pub epoch: Id,
    /// The number of the newest change.
    pub change: i64,
    pub nodes: Vec<NodeStatus>,
}

#[derive(Serialize, ToSchema)]
pub struct NodeStatus {
    pub name: String,
    pub role: &'static str,
    pub environment: Option<Name>,
    /// The newest change that it serves.
    pub confirmed: Option<i64>,
    /// The backend targets that it takes to be down, of the APIs that the caller may see.
    pub targets_down: Vec<TargetDown>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditEntry {
    pub number: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub kind: String,
    pub resource: Id,
    pub name: String,
    #[schema(value_type = Vec<FieldChange>)]
    pub changes: Value,
}

impl Control {
    pub(crate) async fn status(&self, caller: &Caller) -> Result<Status> {
        caller.require(Role::PUBLISHER, "see the nodes")?;
        let (mut tx, mut nodes) = (self.database.read().await?, Vec::new());
        let head = log::head(&mut tx).await?;
        for node in self.hub.nodes() {
            let mut targets_down = Vec::new();
            for target in node.targets_down {
                let api = apis::team_and_state(&mut tx, target.api).await?;
                targets_down.extend(api.filter(|(team, _)| caller.manages_apis_of(*team)).map(|_| target));
            }
            let (role, environment) = match node.role {
                NodeRole::Gateway { environment } => ("gateway", Some(environment)),
                NodeRole::Keys => ("keys", None),
            };
            nodes.push(NodeStatus { name: node.name, role, environment, confirmed: node.confirmed, targets_down });
        }
        Ok(Status { version: env!("CARGO_PKG_VERSION"), epoch: head.epoch, change: head.last_change, nodes })
    }

    /// Newest first.
    pub(crate) async fn audit(
        &self,
        caller: &Caller,
        resource: Option<Id>,
        paging: &Paging,
    ) -> Result<List<AuditEntry>> {
        caller.require(Role::ADMIN, "read the audit trail")?;
        let entries =
            audit::page(&mut self.database.read().await?, resource, paging.cursor(i64::MAX)?, paging.fetched()?)
                .await?;
        let show = |audit::Entry { number, at, actor, action, kind, id, name, changes }| AuditEntry {
            number,
            at,
            actor,
            action,
            kind,
            resource: id,
            name,
            changes,
        };
        Ok(paging.list(entries.into_iter().map(show).collect(), |entry| entry.number))
    }
}
