//! Active health checks. One worker probes for all, from the newest snapshot, so a removed target is left alone at once.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use drawgate_model::manifest::Protocol;
use http::header::{HOST, USER_AGENT};
use http::{Request, Version};

use super::Backend;
use super::pool::Speech;
use super::target::Target;
use crate::api::{Api, CompileError};
use crate::body::Upload;
use crate::worker::Worker;

const PACE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Probing {
    began: Option<Instant>,
    under_way: bool,
    /// How many probes in a row have said otherwise than the target's standing.
    dissent: u16,
}

pub(crate) async fn probe_targets(worker: Rc<Worker>) {
    let mut changes = worker.shared.changes.clone();
    loop {
        let (held, mut any) = (worker.snapshot(), false);
        for api in held.0.monitored.values() {
            for (number, backend) in api.backends().enumerate().filter(|(_, backend)| backend.health.path.is_some()) {
                any = true;
                for (index, _) in backend
                    .targets
                    .iter()
                    .enumerate()
                    .filter(|(_, target)| claim_turn(target, backend.health.interval.0))
                {
                    tokio::task::spawn_local(probe(worker.clone(), api.clone(), number, index));
                }
            }
        }
        drop(held);
        if any {
            tokio::time::sleep(PACE).await;
        } else if changes.changed().await.is_err() {
            return;
        }
    }
}

fn claim_turn(target: &Target, interval: Duration) -> bool {
    let mut probing = target.state.probing.lock();
    let is_due = !probing.under_way && probing.began.is_none_or(|began| began.elapsed() >= interval);
    if is_due {
        (probing.under_way, probing.began) = (true, Some(Instant::now()));
    }
    is_due
}

async fn probe(worker: Rc<Worker>, api: Arc<Api>, number: usize, index: usize) {
    let Some(backend) = api.backends().nth(number) else { return };
    let (target, health) = (&backend.targets[index], &backend.health);
    let outcome = tokio::time::timeout(health.timeout.0, ask(&worker, backend, target))
        .await
        .unwrap_or_else(|late| Err(late.into()));
    let (mut probing, was_failing) = (target.state.probing.lock(), target.state.fails_probes.load(Relaxed));
    probing.under_way = false;
    probing.dissent = if outcome.is_err() == was_failing { 0 } else { probing.dissent + 1 };
    if probing.dissent >= if was_failing { health.successes } else { health.failures } {
        probing.dissent = 0;
        target.state.fails_probes.store(!was_failing, Relaxed);
        match outcome {
            Ok(()) => {
                target.state.succeeded(false);
                tracing::info!(api = api.label, target = %target.url, "a target passes its probes again");
            }
            Err(cause) => {
                tracing::warn!(api = api.label, target = %target.url, %cause, "a target is taken out, because its probes fail")
            }
        }
    }
}

/// On HTTP/1 a probe has a connection of its own, so it also shows whether new ones are accepted.
async fn ask(worker: &Worker, backend: &Backend, target: &Target) -> Result<(), CompileError> {
    let path = backend.health.path.as_deref().unwrap_or("/");
    let (request, speech) = match backend.protocol {
        Protocol::Http2 => {
            (Request::get(format!("{}{path}", target.url.origin())).version(Version::HTTP_2), Speech::Http2)
        }
        Protocol::Auto | Protocol::Http1 => {
            (Request::get(path).header(HOST, &target.host), Speech::Http1 { keeps_case: false })
        }
    };
    let mut request = request.header(USER_AGENT, "drawgate-health-check").body(Upload::Whole(bytes::Bytes::new()))?;
    if let Some(login) = &backend.login {
        login.sign(request.headers_mut()).await.map_err(|refusal| refusal.cause().into_owned())?;
    }
    let mut checkout = worker.pools.connect(target, speech, false, backend.health.timeout.0).await?;
    match checkout.send(Box::new(request)).await.map_err(|broken| broken.cause)?.status() {
        status if status.as_u16() < 400 => Ok(()),
        status => Err(format!("it answered {status}").into()),
    }
}
