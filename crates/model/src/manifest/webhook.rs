//! Webhooks: signed calls that tell other systems of approvals and of an API's life.

use std::collections::BTreeSet;

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{first_broken, is_default};
use crate::{Endpoint, Name, Secret};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub url: Endpoint,
    /// Signs each call. Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub secret: Option<Secret>,
    /// With none, all.
    #[serde(default)]
    pub events: BTreeSet<Event>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub enum Event {
    #[serde(rename = "api.state_changed")]
    ApiStateChanged,
    #[serde(rename = "api.deployed")]
    ApiDeployed,
    #[serde(rename = "api.deleted")]
    ApiDeleted,
    #[serde(rename = "approval.requested")]
    ApprovalRequested,
    #[serde(rename = "approval.approved")]
    ApprovalApproved,
    #[serde(rename = "approval.rejected")]
    ApprovalRejected,
}

impl Webhook {
    pub fn wants(&self, event: Event) -> bool {
        !self.disabled && (self.events.is_empty() || self.events.contains(&event))
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let fits = |secret: &Secret| (16..=1024).contains(&secret.expose().len());
        first_broken([(!self.secret.as_ref().is_none_or(fits), "secret", "a secret has 16 to 1024 bytes")])
    }
}
