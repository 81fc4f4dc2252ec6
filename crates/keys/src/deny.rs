//! Holds requests to the OAuth 2 endpoints to the deny rules that go by address alone.

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use drawgate_model::ClientAddress;

use crate::error::Code;
use crate::{KeyManager, Manager};

impl KeyManager {
    /// The reply to an address that a rule refuses. Only the log names the rule.
    pub(crate) fn refusal_of(&self, from: ClientAddress) -> Option<Response> {
        let snapshot = self.snapshot.load();
        let rule = Some(&snapshot.denials).filter(|rules| !rules.is_empty())?.find_by_address(from.0)?;
        tracing::info!(address = %from.0, rule, "a deny rule refused a request to an OAuth 2 endpoint");
        Some(
            (StatusCode::FORBIDDEN, Code::AccessDenied.because("requests from this address are refused"))
                .into_response(),
        )
    }
}

pub(crate) async fn guard(
    State(manager): Manager,
    Extension(from): Extension<ClientAddress>,
    request: Request,
    next: Next,
) -> Response {
    match manager.refusal_of(from) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}
