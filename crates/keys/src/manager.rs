//! The key manager's state.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use drawgate_issuers::{Dependencies, Issuers};
use drawgate_limits::Denials;
use drawgate_model::protocol::{Down, NodeRole, Up, Update};
use drawgate_model::snapshot::{Algorithm, Purpose};
use drawgate_model::{HttpUrl, Timestamp, TokenLifetimes};
use drawgate_node::{ClusterSecret, DigestCache, Link, Replica, Signers, Unreachable, Uplink, Usage};
use drawgate_storage::log::Actor;
use drawgate_storage::{Database, signing_keys};
use drawgate_tokens::{CryptoError, Envelopes, Guesses, SealingKey, SignIns, generate_key};
use serde::Deserialize;

use crate::validate::Known;
use crate::writer::Writer;

#[derive(Clone)]
pub struct Config {
    /// What control calls this node.
    pub node: String,
    pub algorithm: Algorithm,
    pub id_algorithm: Algorithm,
    pub assertion_algorithm: Algorithm,
    pub format: Format,
    pub persist: bool,
    pub lifetimes: TokenLifetimes,
    /// How long a used refresh token still gets its successor.
    pub refresh_grace: Duration,
    /// Of a sign-in in a browser, and of one for the `drawgate` command.
    pub session_lifetime: Duration,
    /// Whether a password is good for managing Drawgate, and so for the `drawgate` command.
    pub local_sign_in: bool,
    pub max_revocations: i64,
    /// Entries; zero turns the cache off.
    pub cache: usize,
    /// What gateways show when they ask about a token.
    pub secret: Option<ClusterSecret>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Jwt,
    Opaque,
}

/// What the process hands its key manager.
pub struct Parts {
    pub issuer: String,
    /// Where the endpoints are reached, which need not be the issuer.
    pub url: HttpUrl,
    pub database: Database,
    pub master: Arc<SealingKey>,
    pub sign_ins: Arc<SignIns>,
    pub dependencies: Dependencies,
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
    pub(crate) issuer: String,
    pub(crate) url: HttpUrl,
    pub(crate) database: Database,
    pub(crate) snapshot: Arc<ArcSwap<Snapshot>>,
    pub(crate) uplink: Arc<Uplink>,
    pub(crate) usage: Usage,
    /// Of requests for tokens: issued, refused and failed.
    pub(crate) outcomes: [std::sync::atomic::AtomicU64; 3],
    pub(crate) envelopes: Envelopes,
    pub(crate) sign_ins: Arc<SignIns>,
    pub(crate) writer: Writer,
    pub(crate) known: DigestCache<Arc<Known>>,
    /// Of the codes that devices show.
    pub(crate) code_guesses: tokio::sync::Mutex<Guesses>,
    /// Held from counting the waiting devices to adding one.
    pub(crate) adding_device: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    pub replica: Replica,
    pub signers: Signers,
    pub issuers: Issuers,
    pub denials: Denials,
}

/// What one request is decided by.
pub(crate) struct Context<'m> {
    pub manager: &'m KeyManager,
    pub snapshot: Arc<Snapshot>,
    pub now: Timestamp,
}

impl Context<'_> {
    pub(crate) fn replica(&self) -> &Replica {
        &self.snapshot.replica
    }
}

impl KeyManager {
    pub async fn start(config: Config, parts: Parts, link: Link<Up, Down>) -> Result<Arc<Self>, StartError> {
        let Parts { issuer, url, database, master, sign_ins, dependencies } = parts;
        let envelopes = provide_keys(&config, &database, &master).await?;
        let snapshot = Arc::new(ArcSwap::from_pointee(Snapshot::default()));
        let served = snapshot.clone();
        let apply = move |update: Update| {
            let before = served.load();
            served.store(Arc::new(Snapshot {
                replica: before.replica.updated(&update),
                signers: before.signers.updated(&update, Purpose::Tokens, &master),
                issuers: before.issuers.updated(&update, &dependencies),
                denials: before.denials.updated(&update),
            }));
            Vec::new()
        };
        let manager = Arc::new(Self {
            outcomes: Default::default(),
            uplink: Uplink::join(link, config.node.clone(), NodeRole::Keys, apply).await?,
            writer: Writer::start(database.clone(), config.refresh_grace),
            known: DigestCache::new(config.cache),
            usage: Usage::default(),
            code_guesses: Default::default(),
            adding_device: Default::default(),
            config,
            issuer,
            url,
            database,
            snapshot,
            envelopes,
            sign_ins,
        });
        manager.uplink.start_reporting(Some(Arc::<Self>::downgrade(&manager)));
        Ok(manager)
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context { manager: self, snapshot: self.snapshot.load_full(), now: self.database.clock.now() }
    }

    pub(crate) fn endpoint(&self, name: &str) -> String {
        self.url.join(&format!("/oauth2/{name}"))
    }

    pub fn readiness(&self) -> Result<(), String> {
        let Context { snapshot, now, .. } = self.context();
        snapshot
            .signers
            .current(self.config.algorithm, now)
            .map(drop)
            .ok_or_else(|| "the signing key cannot be used".into())
    }

    /// Runs until dropped.
    pub async fn upkeep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(Duration::from_millis(500)).await;
            self.uplink.report(&self.usage, self.database.clock.now()).await;
        }
    }

    /// To be called after the last request.
    pub async fn finish(&self) {
        self.uplink.report(&self.usage, self.database.clock.now()).await;
        self.uplink.leave().await;
    }
}

/// Makes each key that the settings need, if there is none. Keys of other algorithms stay, so the tokens they signed
/// stay valid.
async fn provide_keys(config: &Config, database: &Database, master: &SealingKey) -> Result<Envelopes, StartError> {
    let mut change = database.change(Actor::unnamed("key manager")).await?;
    let mut present: Vec<_> =
        signing_keys::all(&mut change).await?.iter().map(|it| (it.key.purpose, it.key.algorithm)).collect();
    for algorithm in [config.algorithm, config.id_algorithm] {
        if !present.contains(&(Purpose::Tokens, algorithm)) {
            signing_keys::insert(&mut change, &generate_key(Purpose::Tokens, algorithm, master)?).await?;
            present.push((Purpose::Tokens, algorithm));
        }
    }
    signing_keys::provide_assertion_keys(&mut change, config.assertion_algorithm, None, master).await?;
    let stored = signing_keys::service_key(&mut change, "envelopes", &Envelopes::generate(master)?).await?;
    change.commit().await?;
    Ok(Envelopes::new(&stored, master)?)
}
