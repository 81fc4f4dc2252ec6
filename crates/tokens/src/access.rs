//! Access tokens as JWTs (RFC 9068).

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use drawgate_model::manifest::KeyKind;
use drawgate_model::snapshot::{Algorithm, Reach};
use drawgate_model::{Id, ScopeName};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{CryptoError, Signer, Verifier};

/// The audience of every token that a gateway accepts.
pub const AUDIENCE: &str = "urn:drawgate:gateway";
const TYPE: &str = "at+jwt";
const MAX_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claims {
    pub iss: String,
    pub sub: String,
    pub aud: String,
    pub exp: i64,
    pub iat: i64,
    pub jti: String,
    pub client_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
    pub app: Id,
    #[serde(rename = "gen")]
    pub generation: i64,
    pub epoch: Id,
    pub key_type: KeyKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<Id>,
}

impl Claims {
    pub fn reach(&self) -> Reach {
        let scopes: BTreeSet<ScopeName> = self.scope.split(' ').filter_map(|scope| scope.parse().ok()).collect();
        Reach { kind: self.key_type, environments: self.env.clone(), scopes }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    alg: Algorithm,
    typ: String,
    kid: Id,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejected {
    #[error("the token is not an access token of this key manager")]
    Malformed,
    #[error("the token's signature is not valid")]
    Signature,
    #[error("the token has expired")]
    Expired,
    #[error("the token has been revoked")]
    Revoked,
}

pub fn sign(claims: &Claims, signer: &Signer) -> Result<String, CryptoError> {
    let header = Header { alg: signer.algorithm, typ: TYPE.into(), kid: signer.id };
    let mut token = format!("{}.{}", encode(&header)?, encode(claims)?);
    let signature = signer.sign(token.as_bytes())?;
    token.push('.');
    BASE64.encode_string(signature, &mut token);
    Ok(token)
}

/// Checks what never changes about a token: its form, signature and audience. Gives the key's id and the claims.
pub fn verify<'v>(token: &[u8], key: impl FnOnce(Id) -> Option<&'v Verifier>) -> Result<(Id, Claims), Rejected> {
    let token = std::str::from_utf8(token).ok().filter(|token| token.len() <= MAX_BYTES).ok_or(Rejected::Malformed)?;
    let (signed, signature) = token.rsplit_once('.').ok_or(Rejected::Malformed)?;
    let (header, claims) = signed.split_once('.').ok_or(Rejected::Malformed)?;
    let header: Header = decode(header).filter(|header: &Header| header.typ == TYPE).ok_or(Rejected::Malformed)?;
    // RFC 8725, 3.1: the key decides the algorithm, not the token.
    let verifier = key(header.kid).filter(|verifier| verifier.algorithm == header.alg).ok_or(Rejected::Signature)?;
    if !BASE64.decode(signature).is_ok_and(|signature| verifier.accepts(signed.as_bytes(), &signature)) {
        return Err(Rejected::Signature);
    }
    // RFC 9068, 4.
    let claims = decode(claims).filter(|claims: &Claims| claims.aud == AUDIENCE).ok_or(Rejected::Malformed)?;
    Ok((header.kid, claims))
}

fn encode(part: &impl Serialize) -> Result<String, CryptoError> {
    serde_json::to_vec(part).map(|json| BASE64.encode(json)).map_err(|_| CryptoError("write a token"))
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{SealingKey, generate_key};

    fn keys(algorithm: Algorithm) -> (Signer, Verifier) {
        let master = SealingKey::parse(&SealingKey::generate().unwrap()).unwrap();
        let key = generate_key(algorithm, &master).unwrap();
        let other = SealingKey::parse(&SealingKey::generate().unwrap()).unwrap();
        assert!(Signer::open(&key, &other).is_err());
        (Signer::open(&key, &master).unwrap(), Verifier::new(&key).unwrap())
    }

    fn claims(audience: &str) -> Claims {
        let id = Id::default();
        let claims = serde_json::json!({
            "iss": "i", "sub": "s", "aud": audience, "exp": 2, "iat": 1, "jti": "j", "client_id": "c",
            "app": id, "gen": 0, "epoch": id, "key_type": "sandbox",
        });
        serde_json::from_value(claims).unwrap()
    }

    #[test]
    fn only_the_signing_key_verifies_a_token() {
        for algorithm in [Algorithm::ES256, Algorithm::RS256, Algorithm::EdDSA] {
            let ((signer, verifier), (_, stranger)) = (keys(algorithm), keys(algorithm));
            let token = sign(&claims(AUDIENCE), &signer).unwrap();
            assert_eq!(verify(token.as_bytes(), |_| Some(&verifier)), Ok((signer.id, claims(AUDIENCE))));
            assert_eq!(verify(token.as_bytes(), |_| Some(&stranger)), Err(Rejected::Signature));
        }
    }

    #[test]
    fn another_audience_type_or_algorithm_is_refused() {
        let (signer, verifier) = keys(Algorithm::ES256);
        for (alg, typ, audience) in
            [("ES256", TYPE, "other"), ("ES256", "JWT", AUDIENCE), ("none", TYPE, AUDIENCE), ("RS256", TYPE, AUDIENCE)]
        {
            let header = encode(&serde_json::json!({"alg": alg, "typ": typ, "kid": signer.id})).unwrap();
            let signed = format!("{header}.{}", encode(&claims(audience)).unwrap());
            let token = format!("{signed}.{}", BASE64.encode(signer.sign(signed.as_bytes()).unwrap()));
            assert!(verify(token.as_bytes(), |_| Some(&verifier)).is_err(), "{alg} {typ} {audience}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_changed_byte_spoils_a_token(place in any::<prop::sample::Index>(), flip in 1u8..) {
            let (signer, verifier) = keys(Algorithm::ES256);
            let mut token = sign(&claims(AUDIENCE), &signer).unwrap().into_bytes();
            *place.get_mut(&mut token) ^= flip;
            prop_assert!(verify(&token, |_| Some(&verifier)).is_err());
        }
    }
}
