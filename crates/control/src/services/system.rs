//! The installation as a whole: its nodes, and the roles that people have.

use drawgate_model::protocol::{NodeRole, TargetDown};
use drawgate_model::{Id, Name, Role};
use drawgate_storage::{apis, log, owners};
use serde::Serialize;

use utoipa::ToSchema;

use super::List;
use crate::{Caller, Control, Result};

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
pub struct ShownRole {
    pub name: Role,
    pub built_in: bool,
    /// The users, service accounts and teams that have it.
    pub holders: i64,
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

    /// A role of one's own exists for as long as someone has it.
    pub(crate) async fn roles(&self, caller: &Caller) -> Result<List<ShownRole>> {
        caller.check_may_write(drawgate_model::manifest::Kind::Api)?;
        let built_in = Role::BUILT_IN.into_iter().map(|name| (Role::built_in(name), 0));
        let all: std::collections::BTreeMap<_, _> =
            built_in.chain(owners::role_counts(&mut self.database.read().await?).await?).collect();
        let show =
            |(name, holders): (Role, i64)| ShownRole { built_in: Role::BUILT_IN.contains(&&*name), name, holders };
        Ok(List { items: all.into_iter().map(show).collect(), next: None })
    }
}
