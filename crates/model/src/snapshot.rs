//! What gateways and key managers hold in memory. A snapshot is a set of entries; a change replaces whole entries.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::manifest::{Api, Grant, KeyKind, Plan, Scope, State};
use crate::{Id, Role, ScopeName, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Api,
    Application,
    Owner,
    Plan,
    Revocation,
    Scope,
    SigningKey,
}

impl Topic {
    pub const ALL: &[Self] =
        &[Self::Api, Self::Application, Self::Owner, Self::Plan, Self::Revocation, Self::Scope, Self::SigningKey];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(pub Topic, pub Id);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Api(ApiEntry),
    Application(ApplicationEntry),
    Owner(Id, BTreeSet<Role>),
    Plan(Id, Plan),
    Revocation(Revocation),
    Scope(Id, Scope),
    SigningKey(SigningKey),
}

impl Entry {
    pub fn key(&self) -> Key {
        match self {
            Self::Api(api) => Key(Topic::Api, api.id),
            Self::Application(application) => Key(Topic::Application, application.id),
            Self::Owner(id, _) => Key(Topic::Owner, *id),
            Self::Plan(id, _) => Key(Topic::Plan, *id),
            Self::Revocation(revocation) => Key(Topic::Revocation, revocation.id),
            Self::Scope(id, _) => Key(Topic::Scope, *id),
            Self::SigningKey(key) => Key(Topic::SigningKey, key.id),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiEntry {
    pub id: Id,
    pub state: State,
    pub state_since: Timestamp,
    /// The scopes that its deployed revisions declare, in any environment.
    pub scopes: BTreeSet<ScopeName>,
    /// For a gateway: the revision in its environment, with that environment's backends in place.
    pub deployed: Option<Box<Api>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApplicationEntry {
    pub id: Id,
    pub owner: Id,
    /// Tokens of an earlier generation are revoked.
    pub generation: i64,
    pub grants: BTreeSet<Grant>,
    pub clients: Vec<(KeyKind, String)>,
    /// API and plan, sorted by API.
    pub subscriptions: Vec<(Id, Id)>,
    /// API keys for a gateway, client secrets for a key manager.
    pub credentials: Vec<Credential>,
}

impl ApplicationEntry {
    pub fn plan_for(&self, api: Id) -> Option<Id> {
        let index = self.subscriptions.binary_search_by_key(&api, |(api, _)| *api).ok()?;
        Some(self.subscriptions[index].1)
    }
}

/// A SHA-256 digest.
pub type Digest = [u8; 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialType {
    ClientSecret,
    ApiKey,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credential {
    pub id: Id,
    pub digest: Digest,
    pub expires_at: Option<Timestamp>,
    pub reach: Reach,
}

impl Credential {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

/// What a credential or a token is good for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub kind: KeyKind,
    /// With none, every environment.
    pub environments: Vec<Id>,
    pub scopes: BTreeSet<ScopeName>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revocation {
    pub id: Id,
    /// Empty for Drawgate's own tokens, so that a new public URL revives none.
    pub issuer: String,
    pub token_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Algorithm {
    ES256,
    RS256,
    EdDSA,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SigningKey {
    /// Also the `kid`.
    pub id: Id,
    pub algorithm: Algorithm,
    /// In base64url.
    pub public: String,
    /// Sealed under the master key. Never sent to a gateway.
    pub private: Option<String>,
}
