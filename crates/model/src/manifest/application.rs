//! Applications: the programs that call APIs.

use std::collections::BTreeSet;

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::repeated;
use crate::{Name, Version, name_key};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Application {
    /// Unique among its owner's applications.
    pub name: Name,
    /// A user, a service account or a team. The default is the caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default = "default_grants")]
    pub grants: BTreeSet<Grant>,
    pub subscriptions: Option<Vec<Subscription>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    ClientCredentials,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    pub api: Name,
    pub version: Version,
    /// May be left out if the API offers only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Name>,
}

/// Which of an API's two backends a credential reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyKind {
    #[default]
    Production,
    Sandbox,
}

fn default_grants() -> BTreeSet<Grant> {
    [Grant::ClientCredentials].into()
}

impl Application {
    pub(super) fn check(&self) -> Result<(), Fault> {
        let subscriptions = self.subscriptions.as_deref().unwrap_or_default();
        match repeated(subscriptions, |it| (it.api.key(), name_key(&it.version))) {
            Some(index) => {
                Err(Fault::in_field(format!("subscriptions[{index}]"), "an earlier subscription is to the same API"))
            }
            None => Ok(()),
        }
    }
}
