//! The key manager: an OAuth 2 and OpenID Connect server. It decides from its copy of the snapshot, and writes only
//! what must be used once, listed or revoked.

mod browser;
mod client;
mod cors;
mod delegation;
mod deny;
mod discovery;
mod error;
mod form;
mod grants;
mod introspect;
mod manager;
mod mint;
mod revoke;
mod test_token;
mod token;
mod userinfo;
mod validate;
mod writer;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use drawgate_node::VALIDATION_PATH;

pub use grants::device_code::COMMAND_CLIENT;
pub use manager::{Config, Format, KeyManager, Parts, StartError};

pub use token::TOKEN_PATH;

type Manager = axum::extract::State<Arc<KeyManager>>;

impl KeyManager {
    /// Each request must carry its [`drawgate_model::ClientAddress`] as an extension.
    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route(TOKEN_PATH, post(token::routed).options(cors::preflight))
            .route("/oauth2/revoke", post(revoke::revoke).options(cors::preflight))
            .route("/oauth2/introspect", post(introspect::introspect))
            .route("/oauth2/device_authorize", post(grants::device_code::authorize).options(cors::preflight))
            .route("/oauth2/userinfo", get(userinfo::userinfo).post(userinfo::userinfo).options(cors::preflight))
            .merge(browser::routes())
            .route_layer(axum::middleware::from_fn_with_state(self.clone(), deny::guard))
            // Public keys open nothing, and backends and gateways need them wherever they are.
            .route("/oauth2/jwks", get(discovery::jwks))
            .route("/oauth2/jwks/assertions", get(discovery::assertion_jwks))
            .route("/oauth2/jwks/assertions/{environment}", get(discovery::environment_jwks))
            .route(VALIDATION_PATH, post(validate::routed))
            .with_state(self.clone())
            .merge(self.metadata_routes())
    }

    /// Clients look for these below the issuer, wherever the other routes are.
    pub fn metadata_routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/.well-known/oauth-authorization-server", get(discovery::metadata))
            .route("/.well-known/openid-configuration", get(discovery::metadata))
            .with_state(self.clone())
    }
}
