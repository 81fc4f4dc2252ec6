//! Applications: the programs that call APIs.

use std::collections::BTreeSet;

use drawgate_document::Fault;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Limit, first_broken, is_default, repeated};
use crate::{Name, Origin, RedirectUri, Span, Version, name_key};

pub const MAX_EXTERNAL_CLIENTS: usize = 20;
pub const SHORTEST_SECRET: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Application {
    /// Unique among its owner's applications.
    pub name: Name,
    /// A user, a service account or a team. The default is the caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The default is `[client_credentials]`, and for a public one `[authorization_code, refresh_token]`.
    pub grants: Option<BTreeSet<Grant>>,
    /// It runs in a browser or on a device, and so can keep no secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub public: bool,
    /// Where a user's browser may be sent with an authorization code.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub redirect_uris: BTreeSet<RedirectUri>,
    /// The sites whose pages may call the OAuth 2 endpoints as this application.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub allowed_origins: BTreeSet<Origin>,
    /// The public keys for `private_key_jwt`: a JWK Set, or its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jwks: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: Lifetimes,
    /// For each of its users, over all APIs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limit>,
    /// It may introspect other applications' tokens. Only an administrator can turn this on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resource_server: bool,
    /// Its clients at outside issuers. Left out, those that `apply` did not make stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_clients: Option<Vec<ExternalClient>>,
    pub subscriptions: Option<Vec<Subscription>>,
    /// Credentials from elsewhere, to add if it lacks them. They are never shown again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<CarriedCredential>,
}

/// A client id with or without its secret, or a client certificate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CarriedCredential {
    #[serde(skip_serializing_if = "is_default")]
    pub sandbox: bool,
    /// It takes the place of the application's own. This needs the role `admin`, as a secret does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<crate::Secret>,
    /// In PEM form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,
}

impl CarriedCredential {
    fn check(&self, is_public: bool) -> Result<(), Fault> {
        let fits =
            |text: &str, least| (least..=250).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_graphic());
        let is_id = |id: &str| fits(id, 1) && !id.contains(':') && !id.starts_with("drawgate");
        first_broken([
            (self.client_id.is_some() == self.certificate.is_some(), "", "give either `client_id` or `certificate`"),
            (
                !self.client_id.as_deref().is_none_or(is_id),
                "client_id",
                "1 to 250 ASCII characters, without space or `:`, that do not start with `drawgate`",
            ),
            (self.client_secret.is_some() && self.client_id.is_none(), "client_secret", "goes with `client_id`"),
            (self.client_secret.is_some() && is_public, "client_secret", "a public application has none"),
            // Secrets are kept as fast hashes, which protect only long ones.
            (
                !self.client_secret.as_ref().is_none_or(|secret| fits(secret.expose(), SHORTEST_SECRET)),
                "client_secret",
                "16 to 250 ASCII characters, without space",
            ),
        ])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    ClientCredentials,
    Password,
    AuthorizationCode,
    #[serde(alias = "urn:ietf:params:oauth:grant-type:device_code")]
    DeviceCode,
    RefreshToken,
    #[serde(alias = "urn:ietf:params:oauth:grant-type:jwt-bearer")]
    JwtBearer,
    #[serde(alias = "urn:ietf:params:oauth:grant-type:token-exchange")]
    TokenExchange,
}

impl Grant {
    pub const ALL: [Self; 7] = [
        Self::ClientCredentials,
        Self::Password,
        Self::AuthorizationCode,
        Self::DeviceCode,
        Self::RefreshToken,
        Self::JwtBearer,
        Self::TokenExchange,
    ];

    /// Its `grant_type`.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::ClientCredentials => "client_credentials",
            Self::Password => "password",
            Self::AuthorizationCode => "authorization_code",
            Self::DeviceCode => "urn:ietf:params:oauth:grant-type:device_code",
            Self::RefreshToken => "refresh_token",
            Self::JwtBearer => "urn:ietf:params:oauth:grant-type:jwt-bearer",
            Self::TokenExchange => "urn:ietf:params:oauth:grant-type:token-exchange",
        }
    }

    fn needs_no_secret(&self) -> bool {
        matches!(self, Self::AuthorizationCode | Self::DeviceCode | Self::RefreshToken)
    }
}

/// In the place of the server's settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Lifetimes {
    /// Of an access token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Span>,
    /// How long a refresh token may go unused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_lifetime: Option<Span>,
}

/// A client of an outside issuer whose tokens count as this application's.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ExternalClient {
    pub issuer: Name,
    pub client_id: String,
    /// Its tokens reach the sandbox backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    pub api: Name,
    pub version: Version,
    /// May be left out if the API offers only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Name>,
    /// Written by `export`, so that another installation does not let it call. It counts only for a new subscription.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    /// It was made elsewhere: those who manage the API may record it although the API takes no new ones on this plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Held {
    Pending,
    Rejected,
    Blocked,
}

/// Which of an API's two backends a credential reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyKind {
    #[default]
    Production,
    Sandbox,
}

impl KeyKind {
    pub fn sandbox_if(sandbox: bool) -> Self {
        if sandbox { Self::Sandbox } else { Self::Production }
    }
}

impl ExternalClient {
    pub fn check(&self) -> Result<(), Fault> {
        let id = &self.client_id;
        let fits = (1..=255).contains(&id.len()) && id.trim() == id && !id.contains(char::is_control);
        first_broken([(!fits, "client_id", "a client id is one line of 1 to 255 bytes")])
    }
}

impl Application {
    pub fn allows(&self, grant: Grant) -> bool {
        match (&self.grants, self.public) {
            (Some(grants), _) => grants.contains(&grant),
            (None, true) => matches!(grant, Grant::AuthorizationCode | Grant::RefreshToken),
            (None, false) => grant == Grant::ClientCredentials,
        }
    }

    pub fn allowed_grants(&self) -> BTreeSet<Grant> {
        Grant::ALL.into_iter().filter(|grant| self.allows(*grant)).collect()
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        Limit::check_all(&self.limits, "limits")?;
        let subscriptions = self.subscriptions.as_deref().unwrap_or_default();
        if let Some(index) = repeated(subscriptions, |it| (it.api.key(), name_key(&it.version))) {
            let message = "an earlier subscription is to the same API";
            return Err(Fault::in_field(format!("subscriptions[{index}]"), message));
        }
        let clients = self.external_clients.as_deref().unwrap_or_default();
        for (index, client) in clients.iter().enumerate() {
            client.check().map_err(|fault| fault.under(&format!("external_clients[{index}]")))?;
        }
        for (index, credential) in self.credentials.iter().enumerate() {
            credential.check(self.public).map_err(|fault| fault.under(&format!("credentials[{index}]")))?;
        }
        let is_brief = |span: Option<Span>| span.is_some_and(|span| span < Span::seconds(1));
        first_broken([
            (
                self.public && !self.allowed_grants().iter().all(Grant::needs_no_secret),
                "grants",
                "a public application may use only authorization_code, device_code and refresh_token",
            ),
            (self.public && self.jwks.is_some(), "jwks", "a public application can keep no private key"),
            (self.public && self.resource_server, "resource_server", "anyone could act as a public application"),
            (
                self.allows(Grant::AuthorizationCode) && self.redirect_uris.is_empty(),
                "redirect_uris",
                "the authorization_code grant needs at least one",
            ),
            (self.credentials.len() > 100, "credentials", "at most 100"),
            (self.redirect_uris.len() > 100, "redirect_uris", "at most 100"),
            (self.allowed_origins.len() > 100, "allowed_origins", "at most 100"),
            (self.allowed_origins.iter().any(|it| it.contains('*')), "allowed_origins", "name each one, without `*`"),
            (is_brief(self.tokens.lifetime), "tokens.lifetime", "at least 1s"),
            (is_brief(self.tokens.refresh_lifetime), "tokens.refresh_lifetime", "at least 1s"),
            (clients.len() > MAX_EXTERNAL_CLIENTS, "external_clients", "at most 20"),
            (
                repeated(clients, |it| (it.issuer.key(), it.client_id.clone())).is_some(),
                "external_clients",
                "a client is listed twice",
            ),
        ])
    }
}
