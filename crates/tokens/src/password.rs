//! Argon2id at its recommended cost, on a bounded pool.

use std::sync::Arc;
use std::time::Duration;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use drawgate_model::Secret;
use tokio::sync::Semaphore;

use crate::random::random_bytes;

/// Each hash takes 19 MiB and a core.
const AT_ONCE: usize = 2;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("too many passwords are being checked; try again shortly")]
pub struct Busy;

pub struct Passwords(Arc<Semaphore>);

impl Default for Passwords {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

impl Passwords {
    /// The hash in PHC form.
    pub async fn hash(&self, password: Secret) -> Result<String, Busy> {
        self.run(move || hash(&password)).await?.ok_or(Busy)
    }

    /// With no hash it does the same work and says no, so that timing does not tell which accounts exist.
    pub async fn verify(&self, password: Secret, stored: Option<String>) -> Result<bool, Busy> {
        self.run(move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
            Some(stored) => Argon2::default().verify_password(password.expose().as_bytes(), &stored).is_ok(),
            None => {
                std::hint::black_box(hash(&password));
                false
            }
        })
        .await
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Busy> {
        let turn = tokio::time::timeout(PATIENCE, self.0.clone().acquire_owned()).await.map_err(|_| Busy)?;
        // The turn goes with the work, which carries on even if the caller hangs up.
        tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|_| Busy)
    }
}

fn hash(password: &Secret) -> Option<String> {
    let salt = random_bytes::<16>().ok()?;
    Some(Argon2::default().hash_password_with_salt(password.expose().as_bytes(), &salt).ok()?.to_string())
}
