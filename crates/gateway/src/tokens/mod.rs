//! Finds out what a bearer token says: from the cache, by its signature, or by asking whoever issued it.

mod connections;
mod key_managers;

use std::hash::BuildHasher;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use drawgate_issuers::{Failure, Trusted, Use, candidates};
use drawgate_model::snapshot::Digest;
use drawgate_model::{ClientAddress, Id, Timestamp};
use drawgate_node::{DigestCache, Joined, Source, VerifiedToken, Vouched};
use drawgate_tokens::{MAX_TOKEN_BYTES, OPAQUE_PREFIX, Rejected, digest};
use tokio::sync::Semaphore;

pub(crate) use connections::Connections;
pub(crate) use key_managers::KeyManagers;

use crate::api::Api;
use crate::pipeline::Call;
use crate::refusal::Refusal;

/// Anyone can send a token that takes an introspection to refuse. So a refusal is kept for a while, and each address,
/// with those that hash alike, has only a share of the calls to an issuer.
const REFUSAL_KEPT: Duration = Duration::from_secs(10);
const SHARES: usize = 256;
const CALLS_OF_A_SHARE: usize = 16;
const PATIENCE_FOR_A_SHARE: Duration = Duration::from_secs(5);

pub(crate) struct Tokens {
    /// With the edition of the one issuer that was asked, and until when.
    refused: DigestCache<(Rejected, Id, Timestamp)>,
    shares: Box<[Semaphore]>,
    hasher: foldhash::fast::RandomState,
    /// Nothing in it can be made untrue by a change, or else it says until when it holds.
    cache: DigestCache<Arc<VerifiedToken>>,
    /// By token, and by API if that decides who is asked.
    asking: Joined<(Digest, Option<Id>), Result<Arc<VerifiedToken>, Failure>>,
    is_remote: bool,
    pub key_managers: KeyManagers,
}

pub(crate) enum Found {
    Token(Arc<VerifiedToken>),
    /// Only someone else can say.
    Question(Box<Question>),
}

pub(crate) struct Question {
    token: Bytes,
    digest: Digest,
    /// With none, the key manager is asked.
    issuers: Vec<Arc<Trusted>>,
    /// Whether it has been good before.
    is_familiar: bool,
    /// It was shown as an API key.
    is_key: bool,
}

impl Tokens {
    pub(crate) fn new(cache: usize, is_remote: bool, key_managers: KeyManagers) -> Self {
        Self {
            refused: DigestCache::new(cache.min(10_000)),
            shares: (0..SHARES).map(|_| Semaphore::new(CALLS_OF_A_SHARE)).collect(),
            hasher: Default::default(),
            cache: DigestCache::new(cache),
            asking: Joined::default(),
            is_remote,
            key_managers,
        }
    }

    /// Never waits.
    pub(crate) fn find(&self, call: &Call<'_>, api: &Api, token: &[u8]) -> Result<Found, Rejected> {
        let (digest, snapshot) = (digest(token), call.snapshot);
        let accepted = || api.issuers.iter().filter_map(|name| snapshot.issuers.named(name));
        let holds = |known: &Arc<VerifiedToken>| match known.source {
            Source::Own { .. } => api.takes_own_tokens,
            Source::Outside { checked_under, checked_until, .. } => {
                call.now < checked_until && accepted().any(|issuer| issuer.edition == checked_under)
            }
        };
        let known = self.cache.get(&digest);
        let is_familiar = known.is_some();
        if let Some(known) = known.filter(holds) {
            return Ok(Found::Token(known));
        }
        let issuers: Vec<_> = match api.issuers.is_empty() {
            true => Vec::new(),
            false => candidates(token, accepted()).into_iter().cloned().collect(),
        };
        if token.len() > MAX_TOKEN_BYTES {
            Err(Rejected::Malformed)
        } else if issuers.is_empty() && !api.takes_own_tokens {
            Err(Rejected::Issuer)
        } else if issuers.is_empty() && !self.is_remote && !token.starts_with(OPAQUE_PREFIX.as_bytes()) {
            let Vouched { key, claims } = snapshot.mirror.verify(token)?;
            let verified = Arc::new(VerifiedToken::own(key, &claims));
            self.cache.insert(digest, &verified);
            Ok(Found::Token(verified))
        } else {
            Ok(Found::Question(Box::new(Question {
                token: Bytes::copy_from_slice(token),
                digest,
                issuers,
                is_familiar,
                is_key: false,
            })))
        }
    }

    /// An API key that is a JWT, of an issuer that makes such keys. None for any other key.
    pub(crate) fn find_key(&self, call: &Call<'_>, api: &Api, key: &[u8]) -> Option<Found> {
        if api.issuers.is_empty() || !key.starts_with(b"eyJ") {
            return None;
        }
        let accepted = api.issuers.iter().filter_map(|name| call.snapshot.issuers.named(name));
        let accepted = accepted.filter(|issuer| issuer.manifest.dialect.is_some());
        // No header can hold a NUL, so what was checked as a key is never found as a token.
        let digest = digest(&[b"\0", key].concat());
        let holds = |known: &Arc<VerifiedToken>| {
            matches!(known.source, Source::Outside { checked_under, checked_until, .. }
                if call.now < checked_until && accepted.clone().any(|issuer| issuer.edition == checked_under))
        };
        if let Some(known) = self.cache.get(&digest).filter(holds) {
            return Some(Found::Token(known));
        }
        let issuers: Vec<_> = candidates(key, accepted).into_iter().take(1).cloned().collect();
        let token = (!issuers.is_empty()).then(|| Bytes::copy_from_slice(key))?;
        Some(Found::Question(Box::new(Question { token, digest, issuers, is_familiar: false, is_key: true })))
    }

    /// Calls that bring the same token at the same time share one answer.
    pub(crate) async fn ask(
        &self,
        call: &Call<'_>,
        api: &Api,
        question: Box<Question>,
        from: ClientAddress,
    ) -> Result<Arc<VerifiedToken>, Refusal> {
        let Question { token, digest, issuers, is_familiar, is_key } = *question;
        let introspects = issuers.iter().any(|issuer| issuer.manifest.introspection.is_some());
        let only = issuers.first().map(|issuer| issuer.edition).filter(|_| introspects && issuers.len() == 1);
        if let Some((why, ..)) =
            self.refused.get(&digest).filter(|(_, by, until)| Some(*by) == only && call.now < *until)
        {
            return Err(why.into());
        }
        // The rarer ways are boxed, or each question would copy room for all of them.
        let answer = async {
            let verified = Arc::new(if issuers.is_empty() {
                let Vouched { key, claims } = self.key_managers.ask(call.worker(), token).await??;
                VerifiedToken::own(key, &claims)
            } else if is_key {
                Box::pin(issuers[0].verify_key(&token, call.worker().shared.config.dialect.api_key)).await?
            } else {
                let share = &self.shares[self.hasher.hash_one(from.site()) as usize % SHARES];
                let _turn = match introspects && !is_familiar {
                    true => Some(
                        tokio::time::timeout(PATIENCE_FOR_A_SHARE, share.acquire())
                            .await
                            .map_err(|_| Failure::Undecided("this address brings too many unknown tokens".into()))?,
                    ),
                    false => None,
                };
                let verdict =
                    Box::pin(drawgate_issuers::verify(&issuers.iter().collect::<Vec<_>>(), &token, Use::AccessToken))
                        .await;
                if let (Err(Failure::Rejected(why)), Some(by)) = (&verdict, only) {
                    self.refused.insert(digest, &(*why, by, call.now + REFUSAL_KEPT));
                }
                verdict?
            });
            self.cache.insert(digest, &verified);
            Ok(verified)
        };
        self.asking.get((digest, (!issuers.is_empty()).then_some(api.id)), pin!(answer)).await.map_err(|failure| {
            match failure {
                Failure::Rejected(why) => why.into(),
                Failure::Undecided(cause) => Refusal::TokenUndecided(cause),
            }
        })
    }
}
