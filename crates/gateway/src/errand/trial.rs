//! Calls that are tried from the console. Each comes from the address of whoever asked, and can reach one API only.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drawgate_model::protocol::{Undone, Update};
use drawgate_model::snapshot::{Entry, VaultEntry};
use drawgate_model::trial::{Trial, TrialReply, TrialRequest, Tried};
use drawgate_model::{ClientAddress, HeaderField, HttpUrl};
use http::header::{CONTENT_LENGTH, HOST};
use http::{Request, Uri};
use http_body_util::BodyExt;
use tokio::time::{timeout, timeout_at};

use super::{invalid, listed};
use crate::api::{Api, CompileError};
use crate::body::{Reply, Upload};
use crate::edge::Peer;
use crate::pipeline;
use crate::shared::Shared;
use crate::snapshot::Snapshot;
use crate::worker::{Held, Worker};

const PATIENCE: Duration = Duration::from_secs(60);
/// For the body, which may be a stream with no end.
const READING_TIME: Duration = Duration::from_secs(5);
const MAX_REPLY: usize = 1 << 20;

pub(super) struct Prepared {
    snapshot: Arc<Snapshot>,
    base: HttpUrl,
    from: ClientAddress,
    request: TrialRequest,
}

/// Compiling a draft would hold a worker up.
pub(super) async fn prepare(shared: Arc<Shared>, trial: Trial) -> Result<Box<Prepared>, Undone> {
    let Trial { api, base, from, request, vault } = trial;
    let narrow = move || narrowed(&shared, api, vault).map_err(|error| Undone::Failed(error.to_string()));
    let snapshot = tokio::task::spawn_blocking(narrow).await.map_err(|error| Undone::Failed(error.to_string()))??;
    Ok(Box::new(Prepared { snapshot: Arc::new(snapshot), base, from: ClientAddress(from), request }))
}

fn narrowed(shared: &Shared, api: Tried, vault: Vec<VaultEntry>) -> Result<Snapshot, CompileError> {
    let whole = shared.snapshot.load_full();
    Ok(whole.with_only(match api {
        Tried::Served(id) => whole.apis.get(&id).cloned(),
        Tried::Draft(entry) => {
            let environment = whole.mirror.held.environment.unwrap_or_default();
            let sent = Update { put: vault.into_iter().map(Entry::Vault).collect(), ..Update::default() };
            let vault = whole.vault.updated(&sent, &shared.workshop.means.key);
            let compile = |design| Api::compile(&entry, design, environment, &shared.workshop, &vault);
            entry.deployed.as_deref().map(compile).transpose()?.map(|mut api| {
                api.is_draft = true;
                Arc::new(api)
            })
        }
    }))
}

fn message(config: &crate::Config, base: &HttpUrl, request: TrialRequest) -> Result<Box<Request<Upload>>, Undone> {
    let TrialRequest { method, path, headers, body, .. } = request;
    let slash = if path.starts_with(['/', '?']) || (path.is_empty() && !base.path.is_empty()) { "" } else { "/" };
    let uri = format!("{}{slash}{path}", base.path).parse::<Uri>().ok().filter(|uri| uri.authority().is_none());
    let uri = uri.ok_or_else(|| invalid("path", "it holds what must be percent-encoded"))?;
    for (index, header) in headers.iter().enumerate() {
        header.name.parse::<HeaderField>().map_err(|why| invalid(&format!("headers[{index}].name"), &why))?;
    }
    let mut message = super::message(config, &method, uri, &headers, body)?;
    message.headers_mut().extend(base.authority.parse().ok().map(|host| (HOST, host)));
    Ok(message)
}

impl Prepared {
    pub(super) fn peer(&self, worker: &Rc<Worker>) -> Peer {
        let mut peer = Peer::new(worker.clone(), self.from.0);
        peer.trial = Some(Rc::new(Held(self.snapshot.clone())));
        peer
    }

    pub(super) async fn run(self, peer: Rc<Peer>) -> Result<TrialReply, Undone> {
        let request = message(&peer.worker.shared.config, &self.base, self.request)?;
        let (began, (_, reply)) = (Instant::now(), pipeline::handle_whole(peer, request));
        let reply = timeout(PATIENCE, reply).await.map_err(|_| Undone::Failed("no answer came in a minute".into()))?;
        let Ok((mut head, mut body)) = reply.map(http::Response::into_parts);
        if let Reply::Whole(bytes) = &body {
            head.headers.entry(CONTENT_LENGTH).or_insert(bytes.len().into());
        }
        let (milliseconds, deadline) = (began.elapsed().as_millis() as u32, tokio::time::Instant::now() + READING_TIME);
        let mut bytes = Vec::new();
        let truncated = loop {
            match timeout_at(deadline, body.frame()).await {
                _ if bytes.len() > MAX_REPLY => break true,
                Ok(Some(Ok(frame))) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
                ended => break !matches!(ended, Ok(None)),
            }
        };
        bytes.truncate(MAX_REPLY);
        let is_cut_short = |bad: std::str::Utf8Error| truncated && bad.error_len().is_none();
        let binary = bytes.contains(&0) || str::from_utf8(&bytes).is_err_and(|bad| !is_cut_short(bad));
        let body = if binary { String::new() } else { String::from_utf8_lossy(&bytes).into_owned() };
        Ok(TrialReply {
            status: head.status.as_u16(),
            headers: listed(&head.headers),
            body,
            binary,
            truncated,
            milliseconds,
        })
    }
}
