//! Turns what a grant has decided into tokens.

use std::collections::BTreeSet;

use drawgate_model::manifest::Grant;
use drawgate_model::snapshot::Algorithm;
use drawgate_model::{Id, ScopeName, Timestamp};
use drawgate_storage::families::{Family, Turn};
use drawgate_storage::issued_tokens::Issued;
use drawgate_tokens::{AUDIENCE, Claims, Enveloped, OPAQUE_PREFIX, Signer, digest, join_scopes, sign};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::Client;
use crate::delegation::{Delegation, RefreshToken};
use crate::error::{Code, Result, unavailable};
use crate::grants::{Granted, Occasion};
use crate::manager::{Context, Format};
use crate::writer::Step;
use crate::{revoke, userinfo};

/// RFC 6749, 5.1.
#[derive(Default, Serialize)]
pub(crate) struct Tokens {
    /// The reply writes it itself.
    #[serde(skip)]
    pub access_token: String,
    pub token_type: &'static str,
    pub expires_in: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issued_token_type: Option<&'static str>,
}

/// It holds the id of its row. Being sealed, a made-up one is refused without a query.
#[derive(Serialize, Deserialize)]
pub(crate) struct OpaqueToken(pub Id);

impl Enveloped for OpaqueToken {
    const PREFIX: &str = OPAQUE_PREFIX;
}

pub(crate) async fn mint(context: &Context<'_>, client: &Client<'_>, granted: Granted) -> Result<Tokens> {
    let (manager, config, id) = (context.manager, &context.manager.config, Id::generate());
    let claims = claims(context, client, &granted, id);
    let access_token = match config.format {
        Format::Jwt => sign(&claims, signer(context, config.algorithm)?)?,
        Format::Opaque => manager.envelopes.seal(&OpaqueToken(id))?,
    };
    let (expires_in, scope) = (claims.exp - claims.iat, Some(claims.scope.clone()));
    let mut tokens = Tokens { access_token, token_type: "Bearer", expires_in, scope, ..Tokens::default() };
    let access_ends_at = Timestamp::from_seconds(claims.exp);
    let refresh_ends_at = context.now + config.lifetimes.refresh.of(client.manifest.tokens.refresh_lifetime);

    let (mut step, mut chain) = (None, None);
    match &granted {
        Granted::Client { .. } => {}
        Granted::FederatedUser { used_once, .. } => {
            step = used_once.map(|(id, expires_at)| Step::UseOnce(id, expires_at))
        }
        Granted::User { delegation, scopes, occasion } => {
            let refresh = match occasion {
                Occasion::Refresh(used) => RefreshToken { number: used.number + 1, ..(**used).clone() },
                _ => RefreshToken {
                    delegation: delegation.clone(),
                    number: 0,
                    first_ends: (claims.exp, refresh_ends_at.seconds() + 1),
                },
            };
            let access_ends_at = access_ends_at.max(refresh.first_access_end());
            let family = Family {
                id: delegation.family,
                number: refresh.number,
                is_revoked: false,
                advanced_at: context.now,
                refresh_ends_at,
                access_ends_at,
                expires_at: access_ends_at.max(refresh_ends_at).max(refresh.first_refresh_end()),
            };
            step = match occasion {
                Occasion::SignIn => None,
                Occasion::Code { .. } => Some(Step::Begin(family)),
                Occasion::Refresh(_) => Some(Step::Refresh(family)),
            };
            if client.manifest.allows(Grant::RefreshToken) {
                let name = format!("{} {}", delegation.family, refresh.number);
                tokens.refresh_token = Some(manager.envelopes.seal_repeatably(&name, &refresh)?);
            }
            if scopes.iter().any(|scope| &**scope == "openid") {
                tokens.id_token = Some(id_token(context, &claims, delegation, scopes, occasion)?);
            }
            chain = Some(refresh);
        }
    }

    let mut stored = Vec::new();
    if config.persist || config.format == Format::Opaque {
        let row = |id, is_refresh, token: &str, expires_at| Issued {
            id,
            is_refresh,
            digest: digest(token.as_bytes()),
            claims: claims.clone(),
            expires_at,
        };
        stored.push(row(id, false, &tokens.access_token, access_ends_at));
        stored.extend(
            claims.family.zip(tokens.refresh_token.as_deref()).map(|(id, token)| row(id, true, token, refresh_ends_at)),
        );
    }
    if step.is_none() && stored.is_empty() {
        return Ok(tokens);
    }
    match (Box::pin(manager.writer.write(step, stored)).await?, chain) {
        (Turn::Advanced | Turn::Retried, _) => Ok(tokens),
        (Turn::Over, _) => Err(Code::InvalidGrant.because("it has expired or has been revoked")),
        (Turn::Reused, None) => Err(Code::InvalidGrant.because("it has been used before")),
        // RFC 6749, 4.1.2; RFC 9700, 4.14.2: one of its two users is a thief, and nothing says which.
        (Turn::Reused, Some(chain)) => {
            tracing::warn!(
                client_id = client.id,
                user = claims.sub,
                "a code or a refresh token was used twice; its family is revoked"
            );
            Box::pin(revoke::everywhere(context, client, Some(chain.revoked(client.application.id)))).await?;
            Err(Code::InvalidGrant.because("it has been used before, so every token that came from it is revoked"))
        }
    }
}

fn claims(context: &Context<'_>, client: &Client<'_>, granted: &Granted, id: Id) -> Claims {
    let (manager, now) = (context.manager, context.now.seconds());
    let (Granted::Client { scopes } | Granted::FederatedUser { scopes, .. } | Granted::User { scopes, .. }) = granted;
    let mut claims = Claims {
        iss: manager.issuer.clone(),
        // RFC 9068, 2.2: with no user, the subject is the client.
        sub: client.id.clone(),
        aud: AUDIENCE.into(),
        exp: now + manager.config.lifetimes.access.of(client.manifest.tokens.lifetime).as_secs() as i64,
        iat: now,
        jti: id.to_string(),
        client_id: client.id.clone(),
        scope: join_scopes(scopes),
        app: client.application.id,
        generation: client.application.generation,
        epoch: context.replica().held.cursor.epoch,
        key_type: client.kind,
        env: client.environments.to_vec(),
        username: None,
        user_generation: None,
        auth_time: None,
        family: None,
        idp: None,
        roles: BTreeSet::new(),
    };
    match granted {
        Granted::Client { .. } => {}
        Granted::FederatedUser { guest, not_after, .. } => {
            (claims.sub, claims.username, claims.idp) =
                (guest.id.clone(), Some(guest.name.clone()), Some(guest.issuer));
            claims.roles = guest.roles.clone();
            claims.exp = not_after.map_or(claims.exp, |end| claims.exp.min(end.seconds().max(now + 1)));
        }
        Granted::User { delegation: Delegation { family, signed_in, .. }, .. } => {
            (claims.sub, claims.user_generation) = (signed_in.user.to_string(), Some(signed_in.generation));
            claims.username = signed_in.user(context.replica()).map(|user| user.name.to_string());
            (claims.family, claims.auth_time) = (Some(*family), Some(signed_in.at));
        }
    }
    claims
}

/// OpenID Connect Core, 2 and 12.2.
fn id_token(
    context: &Context<'_>,
    access: &Claims,
    delegation: &Delegation,
    scopes: &BTreeSet<ScopeName>,
    occasion: &Occasion,
) -> Result<String> {
    let user = delegation
        .signed_in
        .user(context.replica())
        .ok_or_else(|| Code::InvalidGrant.because("it has been revoked"))?;
    let mut claims = userinfo::about(user, scopes);
    (claims["iss"], claims["aud"]) = (json!(access.iss), json!(access.client_id));
    (claims["iat"], claims["exp"], claims["auth_time"]) =
        (json!(access.iat), json!(access.exp), json!(access.auth_time));
    if let Occasion::Code { nonce: Some(nonce) } = occasion {
        claims["nonce"] = json!(nonce);
    }
    Ok(signer(context, context.manager.config.id_algorithm)?.sign_jwt("JWT", &claims)?)
}

fn signer<'c>(context: &'c Context<'_>, algorithm: Algorithm) -> Result<&'c Signer> {
    context.snapshot.signers.current(algorithm, context.now).ok_or_else(|| unavailable("there is no signing key"))
}
