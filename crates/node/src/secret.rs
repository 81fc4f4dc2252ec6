//! `cluster.secret`, and all that is derived from it. Whoever sees one derived value gains no other.

use std::sync::Arc;

use drawgate_model::Secret;
use drawgate_model::snapshot::Digest;
use drawgate_tokens::{CryptoError, SealingKey, bearer_token, digest, digests_match, keyed_digest, to_hex};
use parking_lot::RwLock;

/// Where a key manager answers gateways that ask about a token.
pub const VALIDATION_PATH: &str = "/cluster/v1/validate";

/// The first secret is used, and all are accepted. Copies see each other's changes.
#[derive(Clone)]
pub struct ClusterSecret(Arc<RwLock<Vec<Arc<Derived>>>>);

/// From one secret. The names of the purposes are shared with other releases.
pub struct Derived {
    /// What a gateway shows to a key manager, and to control.
    pub validation: Badge,
    pub link: Badge,
    /// Wraps the secrets that control sends.
    pub vault: Arc<SealingKey>,
    pub(crate) disk: SealingKey,
    proof: Digest,
}

pub struct Badge {
    header: Secret,
    digest: Digest,
}

impl Badge {
    /// The `Authorization` header.
    pub fn header(&self) -> &str {
        self.header.expose()
    }
}

impl Derived {
    fn from(secret: &Secret) -> Result<Self, CryptoError> {
        let derive = |purpose: &str| keyed_digest(secret.expose().as_bytes(), purpose.as_bytes());
        let badge = |purpose| {
            let text = to_hex(&derive(purpose));
            Badge { header: Secret::new(format!("Bearer {text}")), digest: digest(text.as_bytes()) }
        };
        Ok(Self {
            validation: badge("validation"),
            link: badge("link"),
            vault: Arc::new(SealingKey::of([derive("vault")])?),
            disk: SealingKey::of([derive("disk")])?,
            proof: derive("proof"),
        })
    }

    /// Control's answer to a gateway's challenge, which shows that it has the secret too.
    pub fn proof(&self, challenge: &[u8]) -> String {
        to_hex(&keyed_digest(&self.proof, challenge))
    }

    pub(crate) fn open_line(&self, place: &str, sealed: &str) -> Option<Vec<u8>> {
        self.disk.open(place, sealed).ok()
    }

    pub fn is(&self, other: &Self) -> bool {
        digests_match(&self.proof, &other.proof)
    }
}

impl ClusterSecret {
    /// Commas or line breaks part several.
    pub fn parse(text: &str) -> Result<Self, String> {
        let secrets: Vec<_> = text.split([',', '\n']).map(str::trim).filter(|it| !it.is_empty()).collect();
        if secrets.is_empty() || secrets.iter().any(|secret| secret.len() < 16) {
            return Err("each has at least 16 characters".into());
        }
        let all = secrets.into_iter().map(|secret| Derived::from(&Secret::new(secret)).map(Arc::new));
        Ok(Self(Arc::new(RwLock::new(all.collect::<Result<_, _>>().map_err(|error| error.to_string())?))))
    }

    /// Says whether that changed anything.
    pub fn replace(&self, other: &Self) -> bool {
        let new = other.all();
        let old = std::mem::replace(&mut *self.0.write(), new.clone());
        old.len() != new.len() || old.iter().zip(&new).any(|(old, new)| !old.is(new))
    }

    pub fn first(&self) -> Arc<Derived> {
        self.0.read()[0].clone()
    }

    pub fn all(&self) -> Vec<Arc<Derived>> {
        self.0.read().clone()
    }

    /// The secret whose badge is in this `Authorization` header.
    pub fn shown_in(&self, header: &[u8], badge: fn(&Derived) -> &Badge) -> Option<Arc<Derived>> {
        let shown = digest(bearer_token(header)?);
        self.0.read().iter().find(|it| digests_match(&badge(it).digest, &shown)).cloned()
    }
}
