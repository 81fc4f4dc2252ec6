//! Recognizes the key manager's own access tokens, for its endpoints and for gateways that ask.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::header::AUTHORIZATION;
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use drawgate_node::{VerifiedToken, Vouched};
use drawgate_storage::issued_tokens;
use drawgate_tokens::{MAX_TOKEN_BYTES, Rejected, digest, digests_match};

use crate::error::{Result, unavailable};
use crate::form::whole;
use crate::manager::Context;
use crate::mint::OpaqueToken;
use crate::{KeyManager, Manager};

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// What never changes about a token.
pub(crate) struct Known {
    pub vouched: Vouched,
    pub token: VerifiedToken,
    /// What gateways are told while it is good.
    answer: OnceLock<Option<Bytes>>,
}

type Found = std::result::Result<Arc<Known>, Rejected>;

impl Context<'_> {
    /// Also one that has expired or been revoked. Both formats are known whatever the settings say, so that changing
    /// them ends no token.
    pub(crate) async fn recognize(&self, token: &[u8]) -> Result<Found> {
        let (manager, key) = (self.manager, digest(token));
        if let Some(known) = manager.known.get(&key) {
            return Ok(Ok(known));
        }
        let verdict = match manager.envelopes.open(token) {
            None => self.replica().verify(token),
            Some(OpaqueToken(id)) => {
                // Boxed, or every call that the cache answers would copy room for it.
                let stored =
                    Box::pin(async { issued_tokens::get(&mut manager.database.read().await?, id).await }).await?;
                let stored = stored.filter(|stored| digests_match(&stored.digest, &key));
                stored.map(|stored| Vouched { key: None, claims: stored.claims }).ok_or(Rejected::Expired)
            }
        };
        let known = verdict.map(|vouched| {
            let token = VerifiedToken::own(vouched.key, &vouched.claims);
            Arc::new(Known { token, vouched, answer: OnceLock::new() })
        });
        Ok(known.inspect(|known| manager.known.insert(key, known)))
    }

    /// One that is good now.
    pub(crate) async fn validate(&self, token: &[u8]) -> Result<Found> {
        Ok(self
            .recognize(token)
            .await?
            .and_then(|known| self.replica().admit(&known.token, self.now).map(drop).map(|()| known)))
    }
}

impl KeyManager {
    /// A [`drawgate_node::Verdict`] as JSON, or nothing if there can be none now.
    pub async fn verdict(&self, token: &[u8]) -> Option<Bytes> {
        let found = self.context().validate(token).await.ok()?;
        let write = || serde_json::to_vec(&found.as_ref().map(|known| &known.vouched)).map_err(unavailable).ok();
        match &found {
            Ok(known) => known.answer.get_or_init(|| Some(Bytes::copy_from_slice(&write()?))).clone(),
            Err(_) => write().map(Bytes::from),
        }
    }

    /// A `POST` to [`drawgate_node::VALIDATION_PATH`]. As with tokens, the listeners call this past the router.
    pub async fn answer_gateway(&self, request: Request<impl HttpBody<Data = Bytes> + Unpin>) -> Response {
        let shown = request.headers().get(AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
        match self.config.secret.as_ref().map(|secret| secret.shown_in(shown, |it| &it.validation).is_some()) {
            None => return StatusCode::NOT_FOUND.into_response(),
            Some(false) => return StatusCode::FORBIDDEN.into_response(),
            Some(true) => {}
        }
        let Some(token) = whole(request.into_body(), MAX_TOKEN_BYTES, PATIENCE).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        self.verdict(&token).await.ok_or(StatusCode::SERVICE_UNAVAILABLE).into_response()
    }
}

pub(crate) async fn routed(State(manager): Manager, request: Request<Body>) -> Response {
    manager.answer_gateway(request).await
}
