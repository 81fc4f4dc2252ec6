//! What is known of a token once its signature is found good, or someone has vouched for it. Everything else about it
//! can change, and is checked at each use.

use std::collections::BTreeSet;

use drawgate_model::snapshot::Constraints;
use drawgate_model::{Id, Role, Timestamp};
use drawgate_tokens::{Claims, Rejected};
use serde::{Deserialize, Serialize};

pub struct VerifiedToken {
    pub source: Source,
    /// What a revocation of it is called.
    pub id: Box<str>,
    pub client_id: Box<str>,
    pub subject: Subject,
    pub expires_at: Timestamp,
    pub reach: Constraints,
    /// As JSON, if they cannot be read from the token itself.
    pub claims: Option<Box<str>>,
}

pub enum Source {
    Own {
        /// An opaque token has none.
        key: Option<Id>,
        epoch: Id,
        application: Id,
        generation: i64,
        family: Option<Box<str>>,
    },
    Outside {
        issuer: Id,
        issued_at: Timestamp,
        /// Names the issuer's settings that it was checked under.
        checked_under: Id,
        /// After this the issuer's word, or its key, must be looked at again.
        checked_until: Timestamp,
        /// The audiences of a token that names no client. Any of them may be the client that it was issued to.
        addressees: Box<[Box<str>]>,
    },
}

/// Whom a credential acts for.
#[derive(Clone, Debug)]
pub enum Subject {
    Client,
    User { id: Id, generation: i64 },
    Federated(Box<FederatedUser>),
}

/// Someone for whom an outside issuer vouches.
#[derive(Clone, Debug)]
pub struct FederatedUser {
    pub issuer: Id,
    /// The issuer's name, `|`, and what it calls them. So no two issuers' subjects are the same.
    pub id: String,
    pub name: String,
    pub roles: BTreeSet<Role>,
    /// Those that its issuer granted, if the token is the issuer's own.
    pub scopes: BTreeSet<drawgate_model::ScopeName>,
    /// The token names no user.
    pub is_client: bool,
}

/// A key manager's answer to a gateway that asks about a token.
pub type Verdict = Result<Vouched, Rejected>;

#[derive(Serialize, Deserialize)]
pub struct Vouched {
    pub key: Option<Id>,
    pub claims: Claims,
}

impl VerifiedToken {
    pub fn own(key: Option<Id>, claims: &Claims) -> Self {
        let subject = match (claims.idp, claims.user_generation) {
            (Some(issuer), _) => Subject::Federated(Box::new(FederatedUser {
                issuer,
                id: claims.sub.clone(),
                name: claims.username.clone().unwrap_or_default(),
                roles: claims.roles.clone(),
                scopes: BTreeSet::new(),
                is_client: false,
            })),
            // A subject that is no id names no user, and is refused as a deleted one is.
            (None, Some(generation)) => Subject::User { id: claims.user().unwrap_or_default(), generation },
            (None, None) => Subject::Client,
        };
        let family = claims.family.map(|family| family.to_string().into());
        Self {
            source: Source::Own {
                key,
                epoch: claims.epoch,
                application: claims.app,
                generation: claims.generation,
                family,
            },
            id: claims.jti.as_str().into(),
            client_id: claims.client_id.as_str().into(),
            subject,
            expires_at: Timestamp::from_seconds(claims.exp),
            reach: claims.reach(),
            claims: key.is_none().then(|| serde_json::json!(claims).to_string().into()),
        }
    }
}

/// Our own ids stand alone; an outside issuer's follow its id.
pub fn revocation_name(issuer: &str, token_id: &str) -> String {
    if issuer.is_empty() { token_id.into() } else { format!("{issuer}/{token_id}") }
}
