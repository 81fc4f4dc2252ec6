//! What an operator defines for all APIs: environments, plans and shared scopes.

use std::collections::BTreeSet;

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Burst, Limit};
use crate::{Name, Role, ScopeName};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burst: Option<Burst>,
}

impl Plan {
    pub(super) fn check(&self) -> Result<(), Fault> {
        Limit::check_all(&self.limits, "limits")?;
        let is_the_same = |it: &Limit| {
            it.burst.map(|it| it.per) == self.burst.map(|it| it.per)
                && it.when.is_none()
                && it.key.is_none()
                && !it.soft
        };
        super::first_broken([(
            self.burst.is_some() && self.limits.iter().any(is_the_same),
            "burst",
            "one of the limits has a burst rate of this period",
        )])?;
        self.burst.iter().try_for_each(Burst::check)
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
    /// Issuers that check the same roles before they grant it, so that their tokens need show none.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub checked_by: BTreeSet<Name>,
}
