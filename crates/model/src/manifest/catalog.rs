//! What an operator defines for all APIs: environments, plans and shared scopes.

use std::collections::BTreeSet;

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::repeated;
use crate::{Name, Period, Role, ScopeName};

/// A set of gateways, such as staging or production.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// How much a subscription may call.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// All of them hold together. With none, the plan is unlimited.
    #[serde(default)]
    pub limits: Vec<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    #[schema(minimum = 1)]
    pub requests: u64,
    pub per: Period,
}

impl Plan {
    pub(super) fn check(&self) -> Result<(), Fault> {
        if self.limits.len() > 8 {
            return Err(Fault::in_field("limits", "a plan has at most 8 limits"));
        }
        if let Some(index) = self.limits.iter().position(|limit| !(1..=1_000_000_000_000_000).contains(&limit.requests))
        {
            return Err(Fault::in_field(format!("limits[{index}].requests"), "a limit is from 1 to 10^15 requests"));
        }
        match repeated(&self.limits, |limit| limit.per) {
            Some(index) => Err(Fault::in_field(format!("limits[{index}].per"), "an earlier limit has the same period")),
            None => Ok(()),
        }
    }
}

/// A scope that any application may ask for, whatever it subscribes to.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    pub name: ScopeName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The application's owner needs one of these. With none, every owner qualifies.
    #[serde(default)]
    pub roles: BTreeSet<Role>,
}
