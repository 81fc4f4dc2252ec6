//! The key managers that a gateway asks about tokens, in turn, passing over those that have just failed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::time::Duration;

use bytes::Bytes;
use drawgate_issuers::Failure;
use drawgate_model::{HttpUrl, Timestamp};
use drawgate_node::{VALIDATION_PATH, Verdict};
use drawgate_outbound::{Destination, Dialer, NetworkRules, client_config};
use http::{HeaderValue, Uri};

use crate::api::CompileError;
use crate::config::{Config, LocalKeyManager, Remote, Transport};
use crate::worker::Worker;

const PASSED_OVER_FOR: Duration = Duration::from_secs(5);

pub(crate) struct KeyManagers {
    /// In this process. It is asked only if none is listed.
    local: Option<LocalKeyManager>,
    pub(super) listed: Vec<KeyManager>,
    turn: AtomicUsize,
}

pub(super) struct KeyManager {
    pub url: HttpUrl,
    pub destination: Destination,
    pub uri: Uri,
    pub host: HeaderValue,

    failed_at: AtomicI64,
}

impl KeyManagers {
    pub(crate) fn new(config: &Config, local: Option<LocalKeyManager>) -> Result<Self, CompileError> {
        let mut listed = Vec::new();
        if let Some(Remote { urls, ca, transport, .. }) = &config.validation.remote {
            // The operator chose these, so the rules for backends do not apply.
            let (dialer, is_http2) =
                (Dialer::new(NetworkRules::default(), config.dns_servers.clone()), *transport == Transport::Http2);
            for url in urls {
                let tls = url.tls.then(|| client_config(ca.as_deref().map(str::as_bytes), None)).transpose()?.map(
                    |mut tls| {
                        tls.alpn_protocols = vec![if is_http2 { "h2" } else { "http/1.1" }.into()];
                        (Arc::new(tls), url.host.as_str())
                    },
                );
                let whole = url.join(VALIDATION_PATH);
                listed.push(KeyManager {
                    url: url.clone(),
                    destination: dialer.destination(url, tls)?,
                    uri: whole[if is_http2 { 0 } else { url.origin().len() }..].parse()?,
                    host: url.authority.parse()?,
                    failed_at: AtomicI64::new(0),
                });
            }
        }
        Ok(Self { local, listed, turn: AtomicUsize::new(0) })
    }

    pub(super) async fn ask(&self, worker: &Worker, token: Bytes) -> Result<Verdict, Failure> {
        let config = &worker.shared.config;
        let Some(remote) = &config.validation.remote else {
            let local =
                self.local.as_ref().ok_or_else(|| Failure::Undecided("`cluster.keys` names no key manager".into()))?;
            let answer = tokio::time::timeout(config.validation.timeout, local(token)).await.ok().flatten();
            let verdict = answer.and_then(|answer| serde_json::from_slice(&answer).ok());
            return verdict.ok_or_else(|| Failure::Undecided("the key manager gave no answer".into()));
        };
        let (count, first, now) = (self.listed.len(), self.turn.fetch_add(1, Relaxed), config.clock.now());
        let mut order: Vec<_> = (0..count).map(|step| (first + step) % count).collect();
        order.sort_by_cached_key(|index| {
            now.since(Timestamp(self.listed[*index].failed_at.load(Relaxed))) < PASSED_OVER_FOR
        });
        let mut causes = Vec::new();
        for index in order {
            let manager = &self.listed[index];
            match worker.key_managers[index].ask(manager, remote, config.validation.timeout, token.clone()).await {
                Ok(verdict) => return Ok(verdict),
                Err(cause) => {
                    if now.since(Timestamp(manager.failed_at.swap(config.clock.now().0, Relaxed))) >= PASSED_OVER_FOR {
                        tracing::warn!(url = %manager.url, %cause, "a key manager does not answer");
                    }
                    causes.push(format!("{}: {cause}", manager.url));
                }
            }
        }
        Err(Failure::Undecided(causes.join("; ")))
    }
}
