//! What the operator has set for the console, and what the process lends control for trying calls.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::time::Duration;

use drawgate_model::manifest::Logo;
use drawgate_model::trial::{Trial, TrialFailure, TrialReply};
use drawgate_model::{HttpUrl, Name, ScopeName, Secret};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Mailer;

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

type Soon<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A gateway's way to run a call.
pub type TrialRunner = Box<dyn Fn(Trial) -> Soon<Result<TrialReply, TrialFailure>> + Send + Sync>;
/// A key manager's way to give a client id a brief token, with the seconds that it lasts.
pub type TestTokenMaker = Box<dyn Fn(String, BTreeSet<ScopeName>) -> Soon<Option<(Secret, i64)>> + Send + Sync>;
