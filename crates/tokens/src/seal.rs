//! Encrypts stored secrets with AES-256-GCM.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use drawgate_model::Secret;

use crate::CryptoError;
use crate::random::random_bytes;

pub struct SealingKey(RandomizedNonceKey);

impl SealingKey {
    /// A new key, in the form that [`SealingKey::parse`] reads.
    pub fn generate() -> Result<Secret, CryptoError> {
        Ok(Secret::new(STANDARD.encode(random_bytes::<32>()?)))
    }

    pub fn parse(key: &Secret) -> Result<Self, CryptoError> {
        let bytes = STANDARD.decode(key.expose().trim()).ok();
        let key = bytes.and_then(|bytes| RandomizedNonceKey::new(&AES_256_GCM, &bytes).ok());
        key.map(Self).ok_or(CryptoError("read the key: expected 32 bytes in base64"))
    }

    /// `place` names where the result is kept, so that it opens nowhere else.
    pub fn seal(&self, place: &str, plain: &[u8]) -> Result<String, CryptoError> {
        let mut sealed = plain.to_vec();
        let nonce =
            self.0.seal_in_place_append_tag(Aad::from(place), &mut sealed).map_err(|_| CryptoError("encrypt"))?;
        Ok(STANDARD.encode([nonce.as_ref().as_slice(), &sealed].concat()))
    }

    pub fn open(&self, place: &str, sealed: &str) -> Result<Vec<u8>, CryptoError> {
        let opened = STANDARD.decode(sealed).ok().and_then(|mut bytes| {
            let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            Some(self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), rest).ok()?.to_vec())
        });
        opened.ok_or(CryptoError("decrypt: the key is wrong or the data is damaged"))
    }
}
