//! Where an API's calls go.

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{HttpUrl, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Backend {
    /// What follows the API's base path is appended to it unchanged.
    pub url: HttpUrl,
    /// How long the backend may take to start its answer. The default is 30s.
    #[serde(default = "default_timeout")]
    pub timeout: Span,
}

fn default_timeout() -> Span {
    Span::seconds(30)
}

impl Backend {
    pub fn at(url: HttpUrl) -> Self {
        Self { url, timeout: default_timeout() }
    }

    /// The same backend at another address.
    pub fn moved_to(self, url: HttpUrl) -> Self {
        Self { url, ..self }
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        if self.timeout.0.is_zero() { Err(Fault::in_field("timeout", "must be more than zero")) } else { Ok(()) }
    }
}
