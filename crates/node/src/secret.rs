//! `cluster.secret`, and all that is derived from it. Whoever sees one derived value gains no other.

use std::collections::HashMap;
use std::sync::Arc;

use drawgate_model::snapshot::Digest;
use drawgate_model::{Secret, name_key};
use drawgate_tokens::{CryptoError, SealingKey, bearer_token, digest, digests_match, keyed_digest, to_hex};
use parking_lot::RwLock;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// Where a key manager answers gateways that ask about a token.
pub const VALIDATION_PATH: &str = "/cluster/v1/validate";

/// A gateway secret is this, its environment's name, `_`, and a digest of that name under the cluster secret.
const GATEWAY_PREFIX: &str = "dge_";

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
    secret: Secret,
    /// A gateway secret is good for this one environment, whose name is in lower case.
    pub environment: Option<String>,
    /// A cluster secret remembers the gateway secrets that gateways have shown, by environment.
    gateways: RwLock<HashMap<String, Arc<Derived>>>,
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
        let environment = environment_in(secret.expose());
        // A gateway's badge names its environment, so that control knows which gateway secret to compare it with.
        let label = environment.as_deref().map(label_of).unwrap_or_default();
        let badge = |purpose| {
            let text = format!("{label}{}", to_hex(&derive(purpose)));
            Badge { header: Secret::new(format!("Bearer {text}")), digest: digest(text.as_bytes()) }
        };
        Ok(Self {
            validation: badge("validation"),
            link: badge("link"),
            vault: Arc::new(SealingKey::of([derive("vault")])?),
            disk: SealingKey::of([derive("disk")])?,
            proof: derive("proof"),
            secret: secret.clone(),
            environment,
            gateways: RwLock::default(),
        })
    }

    /// What the gateways of one environment have in the place of this cluster secret. It opens no other environment.
    pub fn gateway_secret(&self, environment: &str) -> Secret {
        let name = name_key(environment);
        let digest = keyed_digest(self.secret.expose().as_bytes(), format!("environment/{name}").as_bytes());
        Secret::new(label_of(&name) + &to_hex(&digest))
    }

    /// The gateway secret for `environment`, if `is_shown` holds of it. Only those that were shown are remembered.
    fn shown_gateway(&self, environment: &str, is_shown: impl Fn(&Self) -> bool) -> Option<Arc<Self>> {
        if let Some(known) = self.gateways.read().get(environment) {
            return is_shown(known).then(|| known.clone());
        }
        let derived = Arc::new(Self::from(&self.gateway_secret(environment)).ok().filter(is_shown)?);
        self.gateways.write().insert(environment.into(), derived.clone());
        Some(derived)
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

fn label_of(environment: &str) -> String {
    format!("{GATEWAY_PREFIX}{}_", utf8_percent_encode(environment, NON_ALPHANUMERIC))
}

/// The environment that a gateway secret, or its badge, names.
fn environment_in(text: &str) -> Option<String> {
    let (name, _) = text.strip_prefix(GATEWAY_PREFIX)?.split_once('_')?;
    Some(name_key(&percent_decode_str(name).decode_utf8().ok()?))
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
        let token = bearer_token(header)?;
        let shown = digest(token);
        let is_shown = |secret: &Derived| digests_match(&badge(secret).digest, &shown);
        let secrets = self.0.read();
        match str::from_utf8(token).ok().and_then(environment_in) {
            Some(environment) => secrets.iter().find_map(|secret| secret.shown_gateway(&environment, is_shown)),
            None => secrets.iter().find(|secret| is_shown(secret)).cloned(),
        }
    }

    /// Whether a secret that was shown is still one of these, or is made from one.
    pub fn accepts(&self, shown: &Derived) -> bool {
        self.shown_in(shown.link.header().as_bytes(), |secret| &secret.link).is_some()
    }
}
