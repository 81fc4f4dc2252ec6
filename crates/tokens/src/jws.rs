//! The compact form of a signed JSON object (RFC 7515).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::{CryptoError, Signer};

/// Of any token that is looked at.
pub const MAX_TOKEN_BYTES: usize = 16 << 10;

/// Taken apart, and not yet believed.
pub struct Jws<'t> {
    pub header: Header,
    pub(crate) signed: &'t [u8],
    pub(crate) signature: Vec<u8>,
    payload: &'t str,
    decode: Decode,
}

#[derive(Deserialize)]
pub struct Header {
    pub(crate) alg: String,
    pub(crate) kid: Option<String>,
    typ: Option<String>,
    crit: Option<IgnoredAny>,
}

impl Header {
    /// In lower case, and without `application/` (RFC 7515, 4.1.9).
    pub fn media_type(&self) -> Option<String> {
        self.typ.as_ref().map(|typ| typ.to_ascii_lowercase().trim_start_matches("application/").to_owned())
    }
}

impl<'t> Jws<'t> {
    pub fn parse(token: &'t [u8]) -> Option<Self> {
        Self::parse_with(token, |part| BASE64.decode(part).ok())
    }

    /// Also takes padding and the standard alphabet, which RFC 7515 forbids and some issuers write.
    pub fn parse_loosely(token: &'t [u8]) -> Option<Self> {
        Self::parse_with(token, decode_loosely)
    }

    /// So that each of the issuer's keys is tried.
    pub fn without_key_id(mut self) -> Self {
        self.header.kid = None;
        self
    }

    fn parse_with(token: &'t [u8], decode: Decode) -> Option<Self> {
        let token = std::str::from_utf8(token).ok().filter(|token| token.len() <= MAX_TOKEN_BYTES)?;
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, payload) = signed.split_once('.')?;
        // RFC 7515, 4.1.11: no extension is understood.
        let header = serde_json::from_slice(&decode(header)?).ok().filter(|header: &Header| header.crit.is_none())?;
        Some(Self { header, signed: signed.as_bytes(), signature: decode(signature)?, payload, decode })
    }

    pub fn claims<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&(self.decode)(self.payload)?).ok()
    }

    /// The same for every signature of the same content, of which ECDSA allows many.
    pub fn content_digest(&self) -> drawgate_model::snapshot::Digest {
        crate::digest(self.signed)
    }
}

/// The claims of a JWT that has been verified, as its issuer wrote them.
pub fn claims_text(token: &[u8]) -> Option<String> {
    String::from_utf8(decode_loosely(std::str::from_utf8(token).ok()?.split('.').nth(1)?)?).ok()
}

impl Signer {
    /// `media_type` is one of our own literals.
    pub fn sign_jwt(&self, media_type: &'static str, claims: &impl Serialize) -> Result<String, CryptoError> {
        let (mut json, mut token) = (Vec::with_capacity(512), String::with_capacity(1280));
        for part in ["{\"typ\":\"", media_type, "\",", &self.header_end] {
            json.extend(part.as_bytes());
        }
        BASE64.encode_string(&json, &mut token);
        token.push('.');
        json.clear();
        serde_json::to_writer(&mut json, claims).map_err(|_| CryptoError("write a token"))?;
        BASE64.encode_string(&json, &mut token);
        let signature = self.sign(token.as_bytes())?;
        token.push('.');
        BASE64.encode_string(signature, &mut token);
        Ok(token)
    }
}

type Decode = fn(&str) -> Option<Vec<u8>>;

fn decode_loosely(part: &str) -> Option<Vec<u8>> {
    BASE64.decode(part).or_else(|_| BASE64.decode(part.trim_end_matches('=').replace('+', "-").replace('/', "_"))).ok()
}
