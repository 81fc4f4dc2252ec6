//! The key manager: an OAuth 2 authorization server. It issues tokens from its copy of the snapshot and writes
//! to the database only to revoke one.

mod client;
mod discovery;
mod error;
mod form;
mod grants;
mod manager;
mod revoke;
mod token;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

pub use manager::{Config, KeyManager, StartError};

impl KeyManager {
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/oauth2/token", post(token::issue))
            .route("/oauth2/revoke", post(revoke::revoke))
            .route("/oauth2/jwks", get(discovery::jwks))
            .route("/.well-known/oauth-authorization-server", get(discovery::metadata))
            .route("/.well-known/openid-configuration", get(discovery::metadata))
            .with_state(self.clone())
    }
}
