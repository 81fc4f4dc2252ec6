//! Recognizes the key manager's own access tokens, for its endpoints and for gateways that ask.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use drawgate_node::{VerifiedToken, Vouched};
use drawgate_storage::issued_tokens;
use drawgate_tokens::{MAX_TOKEN_BYTES, Rejected, digest, digests_match};

use crate::error::{Result, unavailable};
use crate::manager::Context;
use crate::mint::OpaqueToken;
use crate::{KeyManager, Manager};

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// What never changes about a token.
pub(crate) struct Known {
    pub vouched: Vouched,
    pub token: VerifiedToken,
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
            None => self.mirror().verify(token),
            Some(OpaqueToken(id)) => {
                let stored = issued_tokens::get(&mut manager.database.read().await?, id).await?;
                let stored = stored.filter(|stored| digests_match(&stored.digest, &key));
                stored.map(|stored| Vouched { key: None, claims: stored.claims }).ok_or(Rejected::Expired)
            }
        };
        let known =
            verdict.map(|vouched| Arc::new(Known { token: VerifiedToken::own(vouched.key, &vouched.claims), vouched }));
        Ok(known.inspect(|known| manager.known.insert(key, known)))
    }

    /// One that is good now.
    pub(crate) async fn validate(&self, token: &[u8]) -> Result<Found> {
        Ok(self
            .recognize(token)
            .await?
            .and_then(|known| self.mirror().admit(&known.token, self.now).map(drop).map(|()| known)))
    }
}

impl KeyManager {
    /// A [`drawgate_node::Verdict`] as JSON, or nothing if there can be none now.
    pub async fn verdict(&self, token: &[u8]) -> Option<Vec<u8>> {
        let found = self.context().validate(token).await.ok()?;
        serde_json::to_vec(&found.as_ref().map(|known| &known.vouched)).map_err(unavailable).ok()
    }
}

pub(crate) async fn answer_gateway(
    State(manager): Manager,
    request: Request,
) -> std::result::Result<Vec<u8>, StatusCode> {
    let shown = request.headers().get(AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
    if manager.config.secret.as_ref().ok_or(StatusCode::NOT_FOUND)?.shown_in(shown, |it| &it.validation).is_none() {
        return Err(StatusCode::FORBIDDEN);
    }
    let Ok(Ok(token)) = tokio::time::timeout(PATIENCE, to_bytes(request.into_body(), MAX_TOKEN_BYTES)).await else {
        return Err(StatusCode::BAD_REQUEST);
    };
    manager.verdict(&token).await.ok_or(StatusCode::SERVICE_UNAVAILABLE)
}
