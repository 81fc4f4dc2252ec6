//! What gateways and key managers hold in memory. A snapshot is a set of entries; a change replaces whole entries.
//!
//! A gateway refuses an entry with a field that it does not know, since the field may forbid something. So a new field
//! is left out while it has its default.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::manifest::{Api, Application, DenyRule, Issuer, KeyKind, Kind, Limit, Plan, Scope, Sequence, State};
use crate::{Id, Name, Network, Referrer, Role, ScopeName, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Api,
    Application,
    Denial,
    Issuer,
    Owner,
    Plan,
    Revocation,
    Scope,
    SigningKey,
    Vault,
    /// A topic of a later release.
    #[serde(other)]
    Unknown,
}

impl Topic {
    pub const ALL: &[Self] = &[
        Self::Api,
        Self::Application,
        Self::Denial,
        Self::Issuer,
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
    Denial(Box<Denial>),
    Issuer(Box<IssuerEntry>),
    Owner(OwnerEntry),
    Plan(Id, Plan),
    Revocation(Revocation),
    Scope(Id, Scope),
    SigningKey(SigningKey),
    Vault(VaultEntry),
    /// A node makes this of an entry that it cannot read. Control sends none.
    #[serde(skip)]
    Unreadable(Box<crate::Unreadable>),
}

impl Entry {
    pub fn key(&self) -> Key {
        match self {
            Self::Api(api) => Key(Topic::Api, api.id),
            Self::Application(application) => Key(Topic::Application, application.id),
            Self::Denial(denial) => Key(Topic::Denial, denial.id),
            Self::Issuer(issuer) => Key(Topic::Issuer, issuer.id),
            Self::Owner(owner) => Key(Topic::Owner, owner.id),
            Self::Plan(id, _) => Key(Topic::Plan, *id),
            Self::Revocation(revocation) => Key(Topic::Revocation, revocation.id),
            Self::Scope(id, _) => Key(Topic::Scope, *id),
            Self::SigningKey(key) => Key(Topic::SigningKey, key.id),
            Self::Vault(entry) => Key(Topic::Vault, entry.id),
            Self::Unreadable(entry) => entry.key,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiEntry {
    pub id: Id,
    pub state: State,
    pub state_since: Timestamp,
    pub sunset: Option<Timestamp>,
    /// Only some roles see it in the Store, so as a prototype it is not open to all.
    pub is_restricted: bool,
    /// The scopes that its deployed revisions declare, in any environment.
    pub scopes: BTreeSet<ScopeName>,
    /// For a gateway: the revision in its environment, with that environment's backends in place.
    pub deployed: Option<Box<Api>>,
    /// Its number.
    pub revision: i64,
    /// That revision's OpenAPI description, if requests are validated against it or answered from it.
    pub definition: Option<String>,
    /// Those that its policies use.
    pub sequences: Vec<Sequence>,
}

impl ApiEntry {
    pub fn new(id: Id, state: State) -> Self {
        let (state_since, sunset, is_restricted, scopes, deployed, definition, sequences) = Default::default();
        Self { id, state, state_since, sunset, is_restricted, scopes, deployed, revision: 0, definition, sequences }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Denial {
    pub id: Id,
    pub manifest: DenyRule,
    pub targets: Denied,
}

/// What a deny rule names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Denied {
    pub user: Option<Id>,
    pub application: Option<Id>,
    pub api: Option<Id>,
    /// A rule that names no version covers all of these. `api` is one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<Id>,
}

impl Denial {
    /// Whether it goes by the caller's address alone, and so also guards the OAuth 2 endpoints.
    pub fn is_by_address(&self) -> bool {
        self.manifest.user.is_none() && self.manifest.application.is_none() && self.manifest.api.is_none()
    }

    /// The outside issuer's subject that it names.
    pub fn guest(&self) -> Option<&str> {
        self.manifest.user.as_deref().filter(|_| self.targets.user.is_none())
    }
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
    /// The environments whose gateways present it, if `serve` is set.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub environments: BTreeSet<Id>,
}

/// What an entry's secret is sealed for, so that it opens as no other's.
pub fn vault_place(kind: Kind, name: &str) -> String {
    format!("{kind}/{}", crate::name_key(name))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssuerEntry {
    pub id: Id,
    /// Without its secrets.
    pub manifest: Issuer,
    pub sealed: IssuerSecrets,
}

/// Under the master key when stored. Nodes get only the first, under their own key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IssuerSecrets {
    pub introspection: Option<String>,
    pub registration: Option<String>,
    pub sign_in: Option<String>,
}

/// A user, a service account or a team.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnerEntry {
    pub id: Id,
    pub name: Name,
    /// Its own and its teams'.
    pub roles: BTreeSet<Role>,
    /// A user's tokens of an earlier generation are revoked.
    pub generation: i64,
    /// For a key manager, and only of a user who can sign in.
    pub account: Option<Box<Account>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub password_hash: crate::Secret,
    pub full_name: Option<String>,
    pub email: Option<String>,
}

/// A client of an outside issuer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    pub issuer: Id,
    pub client_id: String,
    pub kind: KeyKind,
    /// Its tokens from before this are revoked. They carry no generation of ours.
    pub revoked_at: Option<Timestamp>,
}

impl Mapping {
    /// Whether a token that was issued at this time has escaped the revocation of all the client's tokens.
    pub fn admits(&self, issued_at: Timestamp) -> bool {
        self.revoked_at.is_none_or(|revoked_at| issued_at > revoked_at)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplicationEntry {
    pub id: Id,
    pub name: Name,
    pub owner: Id,
    /// Tokens of an earlier generation are revoked.
    pub generation: i64,
    /// Whether the application's owner is locked, so that none of its credentials works.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suspended: bool,
    /// For a key manager.
    pub manifest: Option<Box<Application>>,
    pub mappings: Vec<Mapping>,
    pub limits: Vec<Limit>,
    pub clients: Vec<(KeyKind, String)>,
    /// API and plan, sorted by API.
    pub subscriptions: Vec<(Id, Id)>,
    /// The APIs to which its subscription is not in force, so that a refusal can say why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<(Id, crate::manifest::Held)>,
    /// API keys and certificates for a gateway, client secrets for a key manager.
    pub credentials: Vec<Credential>,
}

impl ApplicationEntry {
    pub fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }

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
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub id: Id,
    pub of_type: CredentialType,
    pub digest: Digest,
    pub expires_at: Option<Timestamp>,
    pub reach: Constraints,
}

impl Credential {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }
}

/// What a credential or a token is good for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constraints {
    pub kind: KeyKind,
    /// With none, every environment.
    pub environments: Vec<Id>,
    pub scopes: BTreeSet<ScopeName>,
    /// With none, from anywhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<Network>,
    /// With none, from any page or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub referrers: Vec<Referrer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revocation {
    pub id: Id,
    /// An `Issuer`'s id, or empty for Drawgate's own tokens. Never a URL, so that a new one revives no token.
    pub issuer: String,
    /// A `jti`, or the id of a refresh family.
    pub token_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Access tokens and ID tokens.
    Tokens,
    /// What gateways tell backends.
    Assertions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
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
    /// Sealed under the master key. A gateway gets only those for assertions, under its own key.
    pub private: Option<String>,
    pub purpose: Purpose,
    /// Of the keys for one purpose and algorithm, the newest one that has begun signs.
    pub signs_from: Timestamp,
    /// A key for assertions is of one environment, so that no gateway can speak for another environment's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<KeyEnvironment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyEnvironment {
    pub id: Id,
    /// The environment's name, in lower case.
    pub name: String,
}

impl SigningKey {
    pub fn environment_id(&self) -> Option<Id> {
        self.environment.as_ref().map(|environment| environment.id)
    }

    /// What its private half is sealed for.
    pub fn place(&self) -> String {
        format!("signing-key/{}", self.id)
    }
}
