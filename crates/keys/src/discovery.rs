//! What clients and resource servers can look up: the server's metadata (RFC 8414) and its keys (RFC 7517).

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::KeyManager;

pub(crate) async fn metadata(State(manager): State<Arc<KeyManager>>) -> Json<Value> {
    let url = &manager.config.url;
    let methods = ["client_secret_basic", "client_secret_post"];
    Json(json!({
        "issuer": manager.config.issuer,
        "token_endpoint": format!("{url}/oauth2/token"),
        "revocation_endpoint": format!("{url}/oauth2/revoke"),
        "jwks_uri": format!("{url}/oauth2/jwks"),
        "grant_types_supported": ["client_credentials"],
        "response_types_supported": [],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
    }))
}

pub(crate) async fn jwks(State(manager): State<Arc<KeyManager>>) -> Json<Value> {
    let snapshot = manager.snapshot.load();
    Json(json!({"keys": snapshot.mirror.verifiers.values().map(|verifier| verifier.jwk()).collect::<Vec<_>>()}))
}
