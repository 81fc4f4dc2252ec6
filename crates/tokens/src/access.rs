//! Access tokens as JWTs (RFC 9068).

use std::collections::BTreeSet;

use drawgate_model::manifest::KeyKind;
use drawgate_model::snapshot::Constraints;
use drawgate_model::{Id, Role, ScopeName};
use serde::{Deserialize, Serialize};

use crate::{CryptoError, Jws, Signer, Verifier};

/// The audience of every token that a gateway accepts.
pub const AUDIENCE: &str = "urn:drawgate:gateway";
/// Starts an access token that is no JWT.
pub const OPAQUE_PREFIX: &str = "dga_";
const TYPE: &str = "at+jwt";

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// With it, `sub` is the id of one of our users.
    #[serde(rename = "ugen", skip_serializing_if = "Option::is_none")]
    pub user_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_time: Option<i64>,
    /// The tokens that came from one sign-in, which are revoked together.
    #[serde(rename = "fam", skip_serializing_if = "Option::is_none")]
    pub family: Option<Id>,
    /// The outside issuer that vouched for the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idp: Option<Id>,
    /// Of such a subject.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub roles: BTreeSet<Role>,
}

impl Claims {
    pub fn reach(&self) -> Constraints {
        let scopes: BTreeSet<ScopeName> = self.scope.split(' ').filter_map(|scope| scope.parse().ok()).collect();
        Constraints { kind: self.key_type, environments: self.env.clone(), scopes, ..Constraints::default() }
    }

    pub fn user(&self) -> Option<Id> {
        self.user_generation.and_then(|_| self.sub.parse().ok())
    }
}

/// RFC 6749, 3.3.
pub fn join_scopes<'s>(scopes: impl IntoIterator<Item = &'s ScopeName>) -> String {
    scopes.into_iter().map(|scope| &**scope).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Rejected {
    #[error("the token is not an access token of this key manager")]
    Malformed,
    #[error("the token's signature is not valid")]
    Signature,
    #[error("the token has expired")]
    Expired,
    #[error("the token has been revoked")]
    Revoked,
    #[error("the token is not valid yet")]
    Early,
    #[error("the token is for another audience")]
    Audience,
    #[error("the token is not of the right type")]
    Type,
    #[error("the token is bound to a key, which cannot be checked here")]
    Bound,
    #[error("the token's issuer is not accepted here")]
    Issuer,
    #[error("the token's issuer says that it is not active")]
    Inactive,
    #[error("the token lacks a claim that is needed, or has one of the wrong form")]
    Incomplete,
    #[error("the token's client is mapped to no application")]
    Unmapped,
}

pub fn sign(claims: &Claims, signer: &Signer) -> Result<String, CryptoError> {
    signer.sign_jwt(TYPE, claims)
}

/// Checks what never changes about a token: its form, signature and audience. Gives the key's id and the claims.
pub fn verify<'v>(token: &[u8], key: impl FnOnce(Id) -> Option<&'v Verifier>) -> Result<(Id, Claims), Rejected> {
    let jws = Jws::parse(token).filter(|jws| jws.header.media_type().as_deref() == Some(TYPE));
    let (id, jws) =
        jws.and_then(|jws| Some((jws.header.kid.as_ref()?.parse().ok()?, jws))).ok_or(Rejected::Malformed)?;
    // RFC 8725, 3.1: the key decides the algorithm, not the token.
    let verifier = key(id).filter(|verifier| verifier.jwk()["alg"] == jws.header.alg);
    if !verifier.is_some_and(|verifier| verifier.accepts(jws.signed, &jws.signature)) {
        return Err(Rejected::Signature);
    }
    // RFC 9068, 4.
    Ok((id, jws.claims().filter(|claims: &Claims| claims.aud == AUDIENCE).ok_or(Rejected::Malformed)?))
}

#[cfg(test)]
mod tests {
    use drawgate_model::snapshot::{Algorithm, Purpose};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{KeySet, SealingKey, Unverified, generate_key, to_base64url};

    fn encode(part: &impl Serialize) -> String {
        to_base64url(&serde_json::to_vec(part).unwrap())
    }

    fn keys(algorithm: Algorithm) -> (Signer, Verifier) {
        let master = SealingKey::parse(&SealingKey::generate().unwrap()).unwrap();
        let key = generate_key(Purpose::Tokens, algorithm, &master).unwrap();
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

            let verdict = |key: &Verifier, id| {
                let mut jwk = key.jwk().clone();
                jwk["kid"] = serde_json::json!(id);
                let set = KeySet::published(&KeySet::check_written(jwk).unwrap()).unwrap();
                set.verify(&Jws::parse(token.as_bytes()).unwrap())
            };
            assert_eq!(verdict(&verifier, signer.id), Ok(()));
            assert_eq!(verdict(&stranger, signer.id), Err(Unverified::BadSignature));
            assert_eq!(verdict(&verifier, Id::default()), Err(Unverified::UnknownKey));
        }
    }

    #[test]
    fn another_audience_type_or_algorithm_is_refused() {
        let (signer, verifier) = keys(Algorithm::ES256);
        for (alg, typ, audience) in
            [("ES256", TYPE, "other"), ("ES256", "JWT", AUDIENCE), ("none", TYPE, AUDIENCE), ("RS256", TYPE, AUDIENCE)]
        {
            let header = encode(&serde_json::json!({"alg": alg, "typ": typ, "kid": signer.id}));
            let signed = format!("{header}.{}", encode(&claims(audience)));
            let token = format!("{signed}.{}", to_base64url(&signer.sign(signed.as_bytes()).unwrap()));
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
