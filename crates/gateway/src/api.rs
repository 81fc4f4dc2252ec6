//! An API compiled for serving.

use std::error::Error;
use std::sync::Arc;

use drawgate_model::manifest::{self, Auth, KeyKind, State};
use drawgate_model::snapshot::ApiEntry;
use drawgate_model::{Id, ScopeName};
use drawgate_router::{Mounted, Operations};
use http::{HeaderName, HeaderValue};

use crate::backend::Backend;
use crate::refusal::Refusal;

pub(crate) type CompileError = Box<dyn Error>;

pub(crate) struct Api {
    pub id: Id,
    /// For logs.
    pub label: String,
    pub bases: Vec<String>,
    pub blocked: bool,
    /// The `Deprecation` header (RFC 9745).
    pub deprecation: Option<HeaderValue>,
    pub token_header: HeaderName,
    pub key_header: HeaderName,
    pub forward_credentials: bool,
    /// By route.
    pub guards: Vec<Guard>,
    routes: Operations,
    production: Option<Arc<Backend>>,
    sandbox: Option<Arc<Backend>>,
}

/// What an operation asks of a caller.
pub(crate) struct Guard {
    pub open: bool,
    pub tokens: bool,
    pub keys: bool,
    pub scopes: Vec<ScopeName>,
}

impl Api {
    pub(crate) fn compile(entry: &ApiEntry, design: &manifest::Api) -> Result<Self, CompileError> {
        let guard = |operation| {
            let auth = design.auth_of(operation);
            Guard {
                open: auth.contains(&Auth::None),
                tokens: auth.contains(&Auth::Oauth2),
                keys: auth.contains(&Auth::ApiKey),
                scopes: operation.scopes.iter().cloned().collect(),
            }
        };
        let backend = |backend: &Option<manifest::Backend>| {
            backend.as_ref().map(|it| Backend::compile(it).map(Arc::new)).transpose()
        };
        let deprecation =
            (entry.state == State::Deprecated).then(|| format!("@{}", entry.state_since.seconds()).parse());
        Ok(Self {
            id: entry.id,
            label: format!("{} {}", design.name, design.version),
            bases: design.bases(),
            blocked: entry.state == State::Blocked,
            deprecation: deprecation.transpose()?,
            token_header: design.credentials.token().parse()?,
            key_header: design.credentials.api_key().parse()?,
            forward_credentials: design.credentials.forward,
            guards: design.operations().iter().map(guard).collect(),
            routes: design.routes()?,
            production: backend(&design.backend)?,
            sandbox: backend(&design.sandbox_backend)?,
        })
    }

    /// A sandbox call never falls back on the production backend, nor the reverse.
    pub(crate) fn backend(&self, kind: KeyKind) -> Result<&Arc<Backend>, Refusal> {
        match kind {
            KeyKind::Production => {
                self.production.as_ref().ok_or(Refusal::Denied("this API has no production backend"))
            }
            KeyKind::Sandbox => {
                self.sandbox.as_ref().ok_or(Refusal::Denied("this API has no backend for sandbox credentials"))
            }
        }
    }
}

impl Mounted for Api {
    fn operations(&self) -> &Operations {
        &self.routes
    }
}
