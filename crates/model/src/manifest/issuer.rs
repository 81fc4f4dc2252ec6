//! Outside issuers: other OAuth 2 servers whose tokens are trusted.

use std::collections::{BTreeMap, BTreeSet};

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Grant, first_broken, is_default};
use crate::{Endpoint, HttpUrl, Name, Role, ScopeName, Secret, Span};

/// What an API's `issuers` calls Drawgate's own key manager.
pub const OWN_ISSUER: &str = "drawgate";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    pub name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The `iss` of its tokens, exactly. Its endpoints are discovered from it unless they are given.
    pub issuer: String,
    /// A token must name one of them in `aud`. `*` turns the check off. With `sign_in` alone, none are needed.
    #[serde(default)]
    pub audiences: BTreeSet<String>,
    /// Its metadata, if that is not at the well-known place below `issuer`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discovery_url: Option<Endpoint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwks_uri: Option<Endpoint>,
    /// Its public keys themselves: a JWK Set, or its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwks: Option<serde_json::Value>,
    /// Ask it about each token (RFC 7662), in the place of checking signatures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub introspection: Option<Introspection>,
    /// Refuse JWTs that lack the type `at+jwt` (RFC 9068).
    #[serde(default, skip_serializing_if = "is_default")]
    pub strict_type: bool,
    /// `wso2` also takes its JWTs in padded base64, and its API keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<crate::dialect::IssuerDialect>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: ClaimNames,
    /// For each value of the roles claim, the roles that it stands for here. Other values mean nothing.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, BTreeSet<Role>>,
    /// `jwt_bearer` and `token_exchange`: the ways in which its tokens may be traded for Drawgate's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub grants: BTreeSet<Grant>,
    /// Let applications' owners create clients there (RFC 7591).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration: Option<Registration>,
    /// Let applications' owners, and not only administrators, claim client ids that exist there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_mapping: bool,
    /// In PEM: the authorities to trust in the place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// Let its users sign in to the console, by OpenID Connect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SingleSignOn>,
}

/// Drawgate's own client at the issuer. Its redirect URI is `control.url` with `/api/v1/sso/callback`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SingleSignOn {
    pub client_id: String,
    /// Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub client_secret: Option<Secret>,
    /// On the button. The default is the issuer's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Name>,
    /// Asked for besides `openid`, `profile` and `email`, such as `groups`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<ScopeName>,
    /// Given to each user at their first sign-in.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub default_roles: BTreeSet<Role>,
    /// For each value of the roles claim, the teams that it stands for here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub teams: BTreeMap<String, BTreeSet<Name>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Introspection {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Endpoint>,
    pub client_id: String,
    /// Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub client_secret: Option<Secret>,
    /// How long an answer is kept, and so how late a revocation there may be seen. The default is 1m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Span>,
    /// Take a user's token on its `token_type` alone. Set it only for an issuer that never calls a refresh token `Bearer`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust_token_type: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Endpoint>,
    /// The initial access token, if it wants one. Never shown again. Left out, it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(write_only)]
    pub token: Option<Secret>,
    /// A client gets those of its application's grants that are listed here.
    #[serde(default = "usual_grants")]
    pub grants: BTreeSet<Grant>,
    /// The scopes that clients are registered with.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<ScopeName>,
}

fn usual_grants() -> BTreeSet<Grant> {
    [Grant::ClientCredentials, Grant::AuthorizationCode, Grant::RefreshToken].into()
}

/// Which claim says what. A name may be a path such as `realm_access.roles`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimNames {
    /// The default is the first of `client_id`, `azp`, `cid` and `appid`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The default is `sub`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The default is the first of `preferred_username`, `username` and the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// The default is the first of `scope` and `scp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<String>,
    /// The default is both `roles` and `groups`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<String>,
}

impl Issuer {
    /// Every URL that is given outright, with its field.
    pub fn urls(&self) -> impl Iterator<Item = (&'static str, &HttpUrl)> {
        let all = [
            ("discovery_url", self.discovery_url.as_ref()),
            ("jwks_uri", self.jwks_uri.as_ref()),
            ("introspection.url", self.introspection.as_ref().and_then(|it| it.url.as_ref())),
            ("registration.url", self.registration.as_ref().and_then(|it| it.url.as_ref())),
        ];
        all.into_iter().filter_map(|(field, endpoint)| Some((field, &endpoint?.url)))
    }

    fn needs_discovery(&self) -> bool {
        let lacks_keys = self.jwks.is_none() && self.jwks_uri.is_none();
        self.introspection.as_ref().map_or(lacks_keys, |it| it.url.is_none())
            || (lacks_keys && self.grants.contains(&Grant::JwtBearer))
            || self.registration.as_ref().is_some_and(|it| it.url.is_none())
            || self.sign_in.is_some()
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let is_line = |text: &str, most| (1..=most).contains(&text.len()) && !text.contains(char::is_control);
        let is_bad = |secret: Option<&Secret>| secret.is_some_and(|secret| !is_line(secret.expose(), 8192));
        first_broken([
            (self.name.key() == OWN_ISSUER, "name", "this name stands for Drawgate's own key manager"),
            (self.name.contains('|'), "name", "an issuer's name has no `|`, which parts it from its subjects"),
            (!is_line(&self.issuer, 2048), "issuer", "expected one line of 1 to 2048 bytes"),
            (
                self.needs_discovery() && self.discovery_url.is_none() && self.issuer.parse::<HttpUrl>().is_err(),
                "issuer",
                "it is no URL, so nothing can be discovered from it; give `discovery_url`, or each endpoint",
            ),
            (
                !(usize::from(self.sign_in.is_none())..=100).contains(&self.audiences.len()),
                "audiences",
                "name 1 to 100 audiences that tokens for your APIs carry, or `*` to take any",
            ),
            (self.jwks.is_some() && self.jwks_uri.is_some(), "jwks", "give either `jwks` or `jwks_uri`"),
            (
                !self.grants.iter().all(|grant| matches!(grant, Grant::JwtBearer | Grant::TokenExchange)),
                "grants",
                "an issuer takes part only in jwt_bearer and token_exchange",
            ),
            (self.roles.len() > 1000, "roles", "at most 1000"),
            (self.sign_in.as_ref().is_some_and(|it| it.teams.len() > 1000), "sign_in.teams", "at most 1000"),
            (
                self.sign_in.as_ref().is_some_and(|it| !is_line(&it.client_id, 255)),
                "sign_in.client_id",
                "a client id is one line of 1 to 255 bytes",
            ),
            (
                is_bad(self.sign_in.as_ref().and_then(|it| it.client_secret.as_ref())),
                "sign_in.client_secret",
                "a secret is one line of 1 to 8192 bytes",
            ),
            (
                is_bad(self.introspection.as_ref().and_then(|it| it.client_secret.as_ref())),
                "introspection.client_secret",
                "a secret is one line of 1 to 8192 bytes",
            ),
            (
                is_bad(self.registration.as_ref().and_then(|it| it.token.as_ref())),
                "registration.token",
                "a secret is one line of 1 to 8192 bytes",
            ),
            (self.ca.as_ref().is_some_and(|ca| ca.len() > 1 << 20), "ca", "larger than 1 MiB"),
            (self.ca.as_ref().is_some_and(|ca| ca.contains("PRIVATE KEY")), "ca", "it holds a private key"),
        ])
    }
}
