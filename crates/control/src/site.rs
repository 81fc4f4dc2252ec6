//! What the operator has set for the console and its statistics.

use std::time::Duration;

use drawgate_model::manifest::Logo;
use drawgate_model::{HttpUrl, Name};
use drawgate_stats::Step;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Mailer;

#[derive(Clone)]
pub struct Site {
    pub name: Name,
    pub tagline: String,
    pub color: Option<String>,
    pub logo: Option<Logo>,
    pub signup: SignupMode,
    pub local_sign_in: bool,
    /// Whose deployments the Store shows.
    pub environment: Name,
    pub audit_retention: Option<Duration>,
    pub mailer: Option<Mailer>,
}

pub struct Urls {
    pub control: HttpUrl,
    pub gateway: Option<HttpUrl>,
    pub token: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SignupMode {
    Off,
    Approval,
    Open,
}

/// How long usage is kept by minute, by hour and by day.
#[derive(Clone, Copy)]
pub struct Retention(pub [Duration; 3]);

impl Retention {
    pub(crate) fn of(self, step: Step) -> Duration {
        self.0[step as usize]
    }
}
