//! Who is calling, and whether they may.

use std::sync::Arc;

use drawgate_model::snapshot::{CredentialType, Digest, Reach};
use drawgate_model::{Id, Timestamp};
use drawgate_node::{Holder, Mirror, Subject, VerifiedToken};
use drawgate_tokens::{bearer_token, digest, join_scopes};
use http::header::{AUTHORIZATION, ORIGIN, REFERER};
use http::{HeaderMap, HeaderName};

use crate::api::{Api, Guard};
use crate::pipeline::Call;
use crate::refusal::{Refusal, Scheme};
use crate::scene::Admitted;
use crate::tokens::{Found, Question};

/// What a caller showed. It can be checked again later, against a newer snapshot.
pub(crate) enum Credential {
    Token(Arc<VerifiedToken>),
    /// An API key or a client certificate.
    Stored(CredentialType, Digest),
}

pub(crate) enum Shown {
    Known(Credential),
    Unknown(Box<Question>),
}

/// Takes the credential from a request. A token goes before a key and a key before a certificate, and a bad one is
/// not passed over for the next.
pub(crate) fn credential(call: &Call<'_>, api: &Api, guard: &Guard, headers: &HeaderMap) -> Result<Shown, Refusal> {
    if guard.tokens
        && let Some(token) = token(api, headers)?
    {
        return Ok(match call.worker().shared.tokens.find(call, api, token)? {
            Found::Token(token) => Shown::Known(Credential::Token(token)),
            Found::Question(question) => Shown::Unknown(question),
        });
    }
    if guard.keys
        && let Some(key) = only(headers, &api.key_header)?
    {
        return Ok(match call.worker().shared.tokens.find_key(call, api, key) {
            Some(Found::Token(token)) => Shown::Known(Credential::Token(token)),
            Some(Found::Question(question)) => Shown::Unknown(question),
            None => Shown::Known(Credential::Stored(CredentialType::ApiKey, digest(key))),
        });
    }
    if let Some(certificate) = call.flight.peer.certificate.get().filter(|_| guard.certificates) {
        return Ok(Shown::Known(Credential::Stored(CredentialType::Certificate, *certificate)));
    }
    let certificate = guard.certificates.then(|| "a client certificate".to_owned());
    let token = guard.tokens.then(|| format!("a bearer token in the `{}` header", api.token_header));
    let key = guard.keys.then(|| format!("an API key in the `{}` header", api.key_header));
    let scheme = match (guard.tokens, guard.keys) {
        (true, _) => Scheme::Bearer,
        (false, true) => Scheme::ApiKey,
        (false, false) => Scheme::Certificate,
    };
    Err(Refusal::MissingCredentials {
        scheme,
        hint: token.into_iter().chain(key).chain(certificate).collect::<Vec<_>>().join(" or "),
    })
}

/// A header that is there for the token alone needs no scheme.
fn token<'h>(api: &Api, headers: &'h HeaderMap) -> Result<Option<&'h [u8]>, Refusal> {
    Ok(only(headers, &api.token_header)?
        .and_then(|value| bearer_token(value).or(Some(value).filter(|_| api.token_header != AUTHORIZATION))))
}

/// With two values, the gateway and the backend could each believe a different one.
fn only<'h>(headers: &'h HeaderMap, name: &HeaderName) -> Result<Option<&'h [u8]>, Refusal> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (value, None) => Ok(value.map(|value| value.as_bytes()).filter(|value| !value.is_empty())),
        _ => Err(Refusal::InvalidRequest(format!("the `{name}` header is given more than once").into())),
    }
}

impl Credential {
    /// As checked JSON.
    pub(crate) fn claims(&self, api: &Api, headers: &HeaderMap) -> Option<String> {
        let Self::Token(verified) = self else { return None };
        let text = verified
            .claims
            .as_deref()
            .map(String::from)
            .or_else(|| drawgate_tokens::claims_text(token(api, headers).ok()??))?;
        drawgate_content::json::check(&text, &drawgate_content::Shape::ANY).ok().map(|_| text.trim().into())
    }
    /// The application that it stands for now, and its own id if it is a stored one.
    pub(crate) fn authenticate<'a>(
        &'a self,
        mirror: &'a Mirror,
        now: Timestamp,
    ) -> Result<(Holder<'a>, Option<Id>), Refusal> {
        let (holder, key, scheme) = match self {
            Self::Token(token) => (mirror.admit(token, now)?, None, Scheme::Bearer),
            Self::Stored(of_type, digest) => {
                let (scheme, why) = match of_type {
                    CredentialType::Certificate => {
                        (Scheme::Certificate, "the client certificate is no application's, or has expired")
                    }
                    _ => (Scheme::ApiKey, "the API key is not valid"),
                };
                let unknown = || Refusal::InvalidCredentials { scheme, why: why.into() };
                let (application, key) = mirror.credential(*of_type, digest, now).ok_or_else(unknown)?;
                (
                    Holder { application, kind: key.reach.kind, reach: &key.reach, subject: &Subject::Client },
                    Some(key.id),
                    scheme,
                )
            }
        };
        let bound = &holder.reach.environments;
        if !bound.is_empty() && !mirror.held.environment.is_some_and(|here| bound.contains(&here)) {
            return Err(Refusal::InvalidCredentials {
                scheme,
                why: "the credential is for another environment".into(),
            });
        }
        Ok((holder, key))
    }
}

/// The addresses and the pages that a key is tied to.
pub(crate) fn check_ties(call: &Call<'_>, reach: &Reach, headers: &HeaderMap) -> Result<(), Refusal> {
    if !reach.addresses.is_empty() {
        let address = call.address.0;
        if !reach.addresses.iter().any(|network| network.contains(address)) {
            return Err(Refusal::OutOfReach("the credential may not be used from this address"));
        }
    }
    if !reach.referrers.is_empty() {
        let page =
            only(headers, &REFERER)?.or(only(headers, &ORIGIN)?).map(String::from_utf8_lossy).unwrap_or_default();
        if !reach.referrers.iter().any(|referrer| referrer.admits(&page)) {
            return Err(Refusal::OutOfReach("the credential may not be used from this page"));
        }
    }
    Ok(())
}

/// Checks the subscription and the scopes, and gives the subscription's plan.
pub(crate) fn authorize<'m>(
    mirror: &'m Mirror,
    api: &Api,
    guard: &Guard,
    holder: Holder<'m>,
) -> Result<Admitted<'m>, Refusal> {
    let Holder { application, reach, subject, .. } = holder;
    let (plan_id, plan) =
        application.plan_for(api.id).and_then(|id| Some((id, &**mirror.plans.get(&id)?))).ok_or_else(|| {
            Refusal::NotSubscribed(application.held.iter().find(|(id, _)| *id == api.id).map(|(_, held)| *held))
        })?;
    let has = |scope: &_| reach.scopes.contains(scope) && mirror.roles_allow(application, subject, scope);
    if !(guard.scopes.iter().all(has) || (guard.any_scope && guard.scopes.iter().any(has))) {
        return Err(Refusal::InsufficientScope(join_scopes(&guard.scopes)));
    }
    Ok(Admitted { holder, plan_id, plan })
}
