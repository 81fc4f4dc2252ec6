//! The token endpoint (RFC 6749, 3.2). Issuing a token writes nothing.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, PRAGMA};
use axum::response::IntoResponse;
use drawgate_tokens::{AUDIENCE, Claims, random_text, sign};
use serde_json::json;

use crate::error::{Code, Error, unavailable};
use crate::form::Form;
use crate::{KeyManager, client, grants};

pub(crate) async fn issue(State(manager): State<Arc<KeyManager>>, form: Form) -> Result<impl IntoResponse, Error> {
    let (snapshot, now) = (manager.snapshot.load(), manager.database.clock.now());
    let client = client::authenticate(&manager, &snapshot.mirror, &form, now)?;
    let granted = match form.require("grant_type")? {
        "client_credentials" => grants::client_credentials::grant(&snapshot.mirror, &client, &form)?,
        _ => return Err(Code::UnsupportedGrantType.because("the supported grant is client_credentials")),
    };
    let lifetime = manager.config.lifetime.as_secs() as i64;
    let claims = Claims {
        iss: manager.config.issuer.clone(),
        sub: granted.subject,
        aud: AUDIENCE.into(),
        exp: now.seconds() + lifetime,
        iat: now.seconds(),
        jti: random_text("", 22).map_err(unavailable)?,
        scope: granted.scopes.iter().map(|scope| &**scope).collect::<Vec<_>>().join(" "),
        app: client.application.id,
        generation: client.application.generation,
        epoch: snapshot.mirror.held.cursor.epoch,
        key_type: client.secret.reach.kind,
        env: client.secret.reach.environments.clone(),
        client_id: client.id,
    };
    let signer = snapshot.signer.as_ref().ok_or_else(|| unavailable("there is no signing key"))?;
    let token = sign(&claims, signer).map_err(unavailable)?;
    // RFC 6749, 5.1.
    let mut reply = json!({"access_token": token, "token_type": "Bearer", "expires_in": lifetime});
    if form.get("scope").is_some() {
        reply["scope"] = claims.scope.into();
    }
    Ok(([(CACHE_CONTROL, "no-store"), (PRAGMA, "no-cache")], Json(reply)))
}
