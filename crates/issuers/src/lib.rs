//! Trust in outside issuers. Gateways check their tokens, key managers trade them, and control registers clients.

mod claims;
mod keys;
mod register;
mod server;
mod sign_in;
mod trusted;

use std::sync::Arc;

use drawgate_http::Dialer;
use drawgate_model::protocol::Update;
use drawgate_model::snapshot::{Entry, Key, Topic};
use drawgate_model::{Clock, Id, name_key};
use drawgate_node::{Map, VerifiedToken};
use drawgate_tokens::{Jws, Rejected, SealingKey};

pub use claims::{Expected, check_times_and_audience};
pub use register::{Registered, register, unregister};
pub use server::Server;
pub use sign_in::{Attempt, Person, RelyingParty};
pub use trusted::{Trusted, Use};

/// Why a token was not found good.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Rejected(#[from] Rejected),
    /// Nobody who could decide has answered. The text is for the log.
    #[error("{0}")]
    Undecided(String),
}

/// What an issuer's secret is sealed for.
pub fn secret_place(issuer: &str, field: &str) -> String {
    format!("Issuer/{}/{field}", name_key(issuer))
}

/// What a node reaches issuers with.
pub struct Dependencies {
    pub dialer: Arc<Dialer>,
    /// Opens the secrets that control sends.
    pub key: Arc<SealingKey>,
    pub clock: Clock,
}

/// The issuers of a snapshot.
#[derive(Clone, Default)]
pub struct Issuers {
    by_name: Map<String, Arc<Trusted>>,
    names: Map<Id, String>,
}

impl Issuers {
    pub fn updated(&self, update: &Update, dependencies: &Dependencies) -> Self {
        let mut next = if update.complete { Self::default() } else { self.clone() };
        for Key(_, id) in update.touched().filter(|key| key.0 == Topic::Issuer) {
            next.names.remove(&id).and_then(|name| next.by_name.remove(&name));
        }
        for entry in &update.put {
            let Entry::Issuer(entry) = entry else { continue };
            let name = entry.manifest.name.key();
            match Trusted::new(entry, self.named(&name).map(|before| &**before), dependencies) {
                Ok(trusted) => {
                    next.names.insert(entry.id, name.clone());
                    next.by_name.insert(name, Arc::new(trusted));
                }
                Err(error) => tracing::error!(issuer = name, error, "this issuer's tokens will be refused"),
            }
        }
        next
    }

    /// By [`name_key`].
    pub fn named(&self, key: &str) -> Option<&Arc<Trusted>> {
        self.by_name.get(key)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Trusted>> {
        self.by_name.values()
    }
}

/// Those of `issuers` that a token may be from. No other is told of it.
pub fn candidates<'i>(token: &[u8], issuers: impl Iterator<Item = &'i Arc<Trusted>>) -> Vec<&'i Arc<Trusted>> {
    let claimed =
        Jws::parse_loosely(token).map(|jws| jws.claims::<serde_json::Value>().unwrap_or_default()["iss"].clone());
    // Nothing of Drawgate's must be sent anywhere, also when it comes in quotes or with a stray character.
    let start = token.iter().position(u8::is_ascii_alphanumeric).unwrap_or(0);
    let is_like_a_jwt = token[start..].starts_with(b"eyJ") && token.iter().filter(|byte| **byte == b'.').count() != 4;
    let is_ours = matches!(token[start..], [b'd', b'g', _, b'_', ..]) || (is_like_a_jwt && token.contains(&b'.'));
    let is_opaque =
        !is_ours && token.len() <= drawgate_tokens::MAX_TOKEN_BYTES && token.iter().all(u8::is_ascii_graphic);
    let fits = |issuer: &&Arc<Trusted>| match &claimed {
        Some(claimed) => *claimed == issuer.manifest.issuer,
        None => is_opaque && issuer.manifest.introspection.is_some(),
    };
    issuers.filter(fits).collect()
}

/// Good by one of `issuers`. It is refused only if none of them failed to decide.
pub async fn verify(issuers: &[&Arc<Trusted>], token: &[u8], shown_as: Use<'_>) -> Result<VerifiedToken, Failure> {
    let mut failure = Failure::Rejected(Rejected::Issuer);
    for issuer in issuers {
        match issuer.verify(token, shown_as).await {
            Ok(token) => return Ok(token),
            Err(next) if matches!(failure, Failure::Rejected(_)) => failure = next,
            Err(_) => {}
        }
    }
    Err(failure)
}
