//! The key manager's state.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use drawgate_model::protocol::{Down, NodeRole, Up, Update};
use drawgate_model::snapshot::{Algorithm, Entry};
use drawgate_node::{Link, Mirror, Unreachable, Uplink, Usage};
use drawgate_storage::log::Actor;
use drawgate_storage::{Database, signing_keys};
use drawgate_tokens::{CryptoError, SealingKey, Signer, generate_key};

pub struct Config {
    /// What control calls this node.
    pub node: String,
    pub issuer: String,
    /// Where the endpoints are reached, which need not be the issuer.
    pub url: String,
    pub algorithm: Algorithm,
    pub lifetime: Duration,
    /// An application that revokes more live tokens than this has all its tokens revoked.
    pub max_revocations: i64,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Storage(#[from] drawgate_storage::Error),
    #[error(transparent)]
    Crypto(#[from] CryptoError),
    #[error(transparent)]
    Control(#[from] Unreachable),
}

pub struct KeyManager {
    pub(crate) config: Config,
    pub(crate) database: Database,
    pub(crate) snapshot: Arc<ArcSwap<Snapshot>>,
    pub(crate) uplink: Arc<Uplink>,
    pub(crate) usage: Usage,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    pub mirror: Mirror,
    pub signer: Option<Arc<Signer>>,
}

impl KeyManager {
    /// Makes a signing key for the configured algorithm if there is none. Keys of other algorithms stay, so the
    /// tokens they signed stay valid.
    pub async fn start(
        config: Config,
        database: Database,
        master: Arc<SealingKey>,
        link: Link<Up, Down>,
    ) -> Result<Arc<Self>, StartError> {
        let algorithm = config.algorithm;
        let mut change = database.change(Actor::unnamed("key manager")).await?;
        if signing_keys::all(&mut change).await?.iter().any(|key| key.algorithm == algorithm) {
            drop(change);
        } else {
            signing_keys::insert(&mut change, &generate_key(algorithm, &master)?).await?;
            change.commit().await?;
        }
        let snapshot = Arc::new(ArcSwap::from_pointee(Snapshot::default()));
        let served = snapshot.clone();
        let apply = move |update: Update| served.store(Arc::new(served.load().updated(&update, algorithm, &master)));
        let uplink = Uplink::join(link, config.node.clone(), NodeRole::Keys, apply).await?;
        Ok(Arc::new(Self { config, database, snapshot, uplink, usage: Usage::default() }))
    }

    pub fn readiness(&self) -> Result<(), String> {
        self.snapshot.load().signer.as_ref().map(drop).ok_or_else(|| "the signing key cannot be used".into())
    }

    /// Runs until dropped.
    pub async fn upkeep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.uplink.report(&self.usage, self.database.clock.now()).await;
        }
    }
}

impl Snapshot {
    fn updated(&self, update: &Update, algorithm: Algorithm, master: &SealingKey) -> Self {
        let keys =
            update.put.iter().filter_map(|entry| if let Entry::SigningKey(key) = entry { Some(key) } else { None });
        let newest = keys.filter(|key| key.algorithm == algorithm).max_by_key(|key| key.id);
        let opened = newest
            .and_then(|key| Signer::open(key, master).inspect_err(|error| tracing::error!(key = %key.id, %error)).ok());
        let kept = self.signer.clone().filter(|_| !update.complete);
        Self { mirror: self.mirror.updated(update), signer: opened.map(Arc::new).or(kept) }
    }
}
