//! Encrypts stored secrets with AES-256-GCM.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use drawgate_model::Secret;
use parking_lot::RwLock;

use crate::CryptoError;
use crate::random::random_bytes;

const UNREADABLE: CryptoError = CryptoError("read the key: expected 32 bytes in base64");

/// One key, or several while it is being replaced: the first seals, and all open.
pub struct SealingKey(RwLock<Vec<Arc<RandomizedNonceKey>>>);

pub struct Edition(Arc<RandomizedNonceKey>);

impl PartialEq for Edition {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl SealingKey {
    /// A new key, in the form that [`SealingKey::parse`] reads.
    pub fn generate() -> Result<Secret, CryptoError> {
        Ok(Secret::new(STANDARD.encode(random_bytes::<32>()?)))
    }

    /// Commas or white space part several.
    pub fn parse(keys: &Secret) -> Result<Self, CryptoError> {
        let texts = keys.expose().split(|it: char| it == ',' || it.is_whitespace()).filter(|it| !it.is_empty());
        Self::of(texts.map(|text| STANDARD.decode(text).unwrap_or_default()))
    }

    pub fn of(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, CryptoError> {
        let key = |bytes: &[u8]| RandomizedNonceKey::new(&AES_256_GCM, bytes).ok().map(Arc::new);
        let keys = keys.into_iter().map(|bytes| key(bytes.as_ref())).collect::<Option<Vec<_>>>();
        keys.filter(|keys| !keys.is_empty()).map(|keys| Self(keys.into())).ok_or(UNREADABLE)
    }

    pub fn replace(&self, other: Self) {
        *self.0.write() = other.0.into_inner();
    }

    /// Whether they have the same keys in the same order.
    pub fn is(&self, other: &Self) -> bool {
        let (own, theirs) = (self.0.read().clone(), other.0.read().clone());
        let agree =
            |(one, other): (&Arc<_>, &Arc<_>)| seal(one, "", &[]).is_ok_and(|it| open(other, "", &it).is_some());
        own.len() == theirs.len() && own.iter().zip(&theirs).all(agree)
    }

    /// Changes when its keys are replaced.
    pub fn edition(&self) -> Edition {
        Edition(self.0.read()[0].clone())
    }

    /// From now on it also opens what `other` does.
    pub fn include(&self, other: &Self) {
        let added = other.0.read().clone();
        self.0.write().extend(added);
    }

    /// `place` names where the result is kept, so that it opens nowhere else.
    pub fn seal(&self, place: &str, plain: &[u8]) -> Result<String, CryptoError> {
        seal(&self.0.read()[0], place, plain)
    }

    pub fn open(&self, place: &str, sealed: &str) -> Result<Vec<u8>, CryptoError> {
        let opened = self.0.read().iter().find_map(|key| open(key, place, sealed));
        opened.ok_or(CryptoError("decrypt: the key is wrong or the data is damaged"))
    }

    /// Whether the key that seals now has sealed this.
    pub fn has_sealed(&self, place: &str, sealed: &str) -> bool {
        open(&self.0.read()[0], place, sealed).is_some()
    }
}

fn open(key: &RandomizedNonceKey, place: &str, sealed: &str) -> Option<Vec<u8>> {
    let mut bytes = STANDARD.decode(sealed).ok()?;
    let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), rest).ok()?.to_vec())
}

fn seal(key: &RandomizedNonceKey, place: &str, plain: &[u8]) -> Result<String, CryptoError> {
    let mut sealed = plain.to_vec();
    let nonce = key.seal_in_place_append_tag(Aad::from(place), &mut sealed).map_err(|_| CryptoError("encrypt"))?;
    Ok(STANDARD.encode([nonce.as_ref().as_slice(), &sealed].concat()))
}
