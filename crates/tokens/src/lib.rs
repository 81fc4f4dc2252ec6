//! Token formats, signing and verifying, and the secrets they rest on. All cryptography is aws-lc's or RustCrypto's.

mod access;
mod header;
mod password;
mod random;
mod seal;
mod signing;

pub use access::{AUDIENCE, Claims, Rejected, sign, verify};
pub use header::{basic_credentials, basic_header, bearer_token};
pub use password::{Busy, Passwords};
pub use random::{digest, digests_match, random_text, to_hex};
pub use seal::SealingKey;
pub use signing::{Signer, Verifier, generate_key};

/// The library says no more than this, on purpose.
#[derive(Debug, thiserror::Error)]
#[error("cannot {0}")]
pub struct CryptoError(&'static str);
