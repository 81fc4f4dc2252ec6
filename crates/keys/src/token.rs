//! The token endpoint (RFC 6749, 3.2).

use std::sync::atomic::Ordering::Relaxed;

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, PRAGMA};
use axum::http::{HeaderValue, Request};
use axum::response::{IntoResponse, Response};
use drawgate_model::ClientAddress;
use drawgate_model::manifest::Grant;
use drawgate_model::snapshot::Algorithm;
use serde::Serialize;

use crate::error::{Code, Result, unavailable};
use crate::form::Form;
use crate::grants::{
    authorization_code, client_credentials, device_code, jwt_bearer, password, refresh_token, token_exchange,
};
use crate::manager::Context;
use crate::mint::{Tokens, mint};
use crate::{KeyManager, Manager, client, cors};

pub const TOKEN_PATH: &str = "/oauth2/token";

impl KeyManager {
    /// A `POST` to [`TOKEN_PATH`]. The listeners call this directly, as a router costs a tenth of an ES256 token.
    pub async fn issue(&self, request: Request<impl HttpBody<Data = Bytes> + Unpin>, from: ClientAddress) -> Response {
        if let Some(refusal) = self.refusal_of(from) {
            return refusal;
        }
        let (head, body) = request.into_parts();
        let response = match Form::receive(head, body, from).await {
            Ok(form) => {
                let context = self.context();
                cors::for_form(context.replica(), &form, tokens(&context, &form).await.and_then(reply))
            }
            Err(error) => error.into_response(),
        };
        let status = response.status();
        self.outcomes[usize::from(!status.is_success()) + usize::from(status.is_server_error())].fetch_add(1, Relaxed);
        // The replies of a busy thread then go out together, which keeps the signer and the kernel in its caches in turn.
        // Behind RSA signatures they would wait too long.
        if self.config.algorithm != Algorithm::RS256 {
            tokio::task::yield_now().await;
        }
        response
    }

    /// How many requests for tokens have ended in each way.
    pub fn outcomes(&self) -> [(&'static str, u64); 3] {
        std::array::from_fn(|index| (["issued", "refused", "failed"][index], self.outcomes[index].load(Relaxed)))
    }
}

pub(crate) async fn routed(
    State(manager): Manager,
    Extension(from): Extension<ClientAddress>,
    request: Request<Body>,
) -> Response {
    manager.issue(request, from).await
}

async fn tokens(context: &Context<'_>, form: &Form) -> Result<Tokens> {
    if form.get("client_id") == Some(device_code::COMMAND_CLIENT) {
        return Box::pin(device_code::sign_command_in(context, form)).await;
    }
    let client = client::authenticate(context, form).await?;
    let asked = form.require("grant_type")?;
    let grant = Grant::ALL.into_iter().find(|grant| grant.type_name() == asked);
    let grant =
        grant.ok_or_else(|| Code::UnsupportedGrantType.because("the server's metadata lists the grant types"))?;
    client.require(grant)?;
    let granted = match grant {
        Grant::ClientCredentials => client_credentials::grant(context, &client, form),
        Grant::AuthorizationCode => authorization_code::grant(context, &client, form),
        Grant::RefreshToken => refresh_token::grant(context, &client, form),
        Grant::Password => Box::pin(password::grant(context, &client, form)).await,
        Grant::DeviceCode => Box::pin(device_code::grant(context, &client, form)).await,
        Grant::JwtBearer => Box::pin(jwt_bearer::grant(context, &client, form)).await,
        Grant::TokenExchange => Box::pin(token_exchange::grant(context, &client, form)).await,
    };
    let mut tokens = mint(context, &client, granted?).await?;
    tokens.scope.take_if(|scope| scope.is_empty() && grant == Grant::ClientCredentials && form.get("scope").is_none());
    tokens.issued_token_type = (grant == Grant::TokenExchange).then_some(token_exchange::ACCESS_TOKEN);
    Ok(tokens)
}

/// An access token is long, and has nothing that JSON would escape.
fn reply(tokens: Tokens) -> Result<Response> {
    let mut json = Vec::with_capacity(tokens.access_token.len() + 160);
    for part in ["{\"access_token\":\"", &tokens.access_token, "\""] {
        json.extend_from_slice(part.as_bytes());
    }
    let joint = json.len();
    serde_json::to_writer(&mut json, &tokens).map_err(unavailable)?;
    json[joint] = b',';
    Ok(private(json))
}

pub(crate) fn private_json(value: impl Serialize) -> Result<Response> {
    Ok(private(serde_json::to_vec(&value).map_err(unavailable)?))
}

/// A reply that no cache may keep (RFC 6749, 5.1).
fn private(json: Vec<u8>) -> Response {
    let mut response = Response::new(json.into());
    response.headers_mut().extend([
        (CONTENT_TYPE, const { HeaderValue::from_static("application/json") }),
        (CACHE_CONTROL, const { HeaderValue::from_static("no-store") }),
        (PRAGMA, const { HeaderValue::from_static("no-cache") }),
    ]);
    response
}
