//! What gateways and key managers hold in memory. A snapshot is a set of entries; a change replaces whole entries.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::manifest::{Api, Grant, KeyKind, Kind, Plan, Scope, State};
use crate::{Id, Name, Role, ScopeName, Timestamp};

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
    Vault,
}

impl Topic {
    pub const ALL: &[Self] = &[
        Self::Api,
        Self::Application,
        Self::Owner,
        Self::Plan,
        Self::Revocation,
        Self::Scope,
        Self::SigningKey,
        Self::Vault,
    ];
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
    Vault(VaultEntry),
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
            Self::Vault(entry) => Key(Topic::Vault, entry.id),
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
    /// That revision's OpenAPI description, if requests are validated against it.
    pub definition: Option<String>,
}

/// A secret or a certificate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VaultEntry {
    pub id: Id,
    pub kind: Kind,
    pub name: Name,
    pub team: Id,
    pub details: VaultDetails,
    /// The value or the private key: under the master key when stored, under the gateways' key when sent.
    pub sealed: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VaultDetails {
    pub description: Option<String>,
    pub certificate: String,
    pub serve: bool,
}

/// What an entry's secret is sealed for, so that it opens as no other's.
pub fn vault_place(kind: Kind, name: &str) -> String {
    format!("{kind}/{}", crate::name_key(name))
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
    /// API keys and certificates for a gateway, client secrets for a key manager.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialType {
    ClientSecret,
    ApiKey,
    /// Known by the digest of its DER form.
    Certificate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credential {
    pub id: Id,
    pub of_type: CredentialType,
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
