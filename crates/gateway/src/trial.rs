//! Calls that are tried from the console. Each takes a worker's usual way, from the address of whoever asked, on a
//! connection that can reach one API only.

use std::net::Ipv4Addr;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use drawgate_model::trial::{Trial, TrialFailure, TrialHeader, TrialReply, TrialRequest, Tried};
use drawgate_model::{ClientAddress, HeaderField, HttpUrl};
use http::header::{CONTENT_LENGTH, HOST};
use http::{HeaderValue, Request, Uri};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::WeakSender;
use tokio::time::{timeout, timeout_at};

use crate::api::{Api, CompileError};
use crate::edge::accept::{Accepted, ListenerKind};
use crate::shared::Shared;
use crate::snapshot::Snapshot;

const PATIENCE: Duration = Duration::from_secs(60);
/// For the body, which may be a stream with no end.
const READING_TIME: Duration = Duration::from_secs(5);
const MAX_REPLY: usize = 1 << 20;

/// It does not keep the gateway from stopping.
#[derive(Clone)]
pub struct Trials {
    pub(crate) shared: Weak<Shared>,
    pub(crate) inbox: WeakSender<Accepted>,
}

impl Trials {
    pub async fn run(self, Trial { api, base, from, request }: Trial) -> Result<TrialReply, TrialFailure> {
        let request = message(&base, request)?;
        let failed = |why: &dyn ToString| TrialFailure::Failed(why.to_string());
        let shared = self.shared.upgrade().ok_or_else(|| failed(&"the gateway is stopping"))?;
        let narrow = move || narrowed(&shared, api).map_err(|error| error.to_string());
        let snapshot =
            tokio::task::spawn_blocking(narrow).await.map_err(|it| failed(&it))?.map_err(|it| failed(&it))?;
        let exchange = async { exchange(self.connect(from, snapshot).await?, request).await };
        timeout(PATIENCE, exchange).await.map_err(|_| failed(&"no answer came in a minute"))?.map_err(|it| failed(&it))
    }

    async fn connect(&self, from: ClientAddress, snapshot: Snapshot) -> Exchanged<TcpStream> {
        let door = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let ours = TcpStream::connect(door.local_addr()?).await?;
        // Another program on this machine may have been quicker.
        let theirs = loop {
            let (stream, peer) = door.accept().await?;
            if peer == ours.local_addr()? {
                break stream.into_std()?;
            }
        };
        let accepted = Accepted {
            stream: theirs,
            address: (from.0, 0).into(),
            kind: ListenerKind { tls: false, keeps_case: false },
            is_surplus: false,
            ticket: Arc::default(),
            trial: Some(Arc::new(snapshot)),
        };
        let inbox = self.inbox.upgrade().ok_or("the gateway is stopping")?;
        inbox.send(accepted).await.map_err(|_| "the gateway is stopping")?;
        Ok(ours)
    }
}

type Exchanged<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn narrowed(shared: &Shared, api: Tried) -> Result<Snapshot, CompileError> {
    let whole = shared.snapshot.load_full();
    Ok(whole.with_only(match api {
        Tried::Served(id) => whole.apis.get(&id).cloned(),
        Tried::Draft(entry) => {
            let (design, environment) = (entry.deployed.as_deref(), whole.mirror.held.environment.unwrap_or_default());
            design
                .map(|it| Api::compile(&entry, it, environment, &shared.workshop, &whole.vault))
                .transpose()?
                .map(Arc::new)
        }
    }))
}

fn message(base: &HttpUrl, request: TrialRequest) -> Result<Request<Full<Bytes>>, TrialFailure> {
    let TrialRequest { method, path, headers, body, .. } = request;
    let invalid = |field: &str, why: &str| TrialFailure::Invalid(field.into(), why.into());
    let slash = if path.starts_with(['/', '?']) || (path.is_empty() && !base.path.is_empty()) { "" } else { "/" };
    let uri = format!("{}{slash}{path}", base.path).parse::<Uri>().ok().filter(|uri| uri.authority().is_none());
    let builder = Request::builder().method(&*method).header(HOST, &base.authority);
    let builder = builder.uri(uri.ok_or_else(|| invalid("path", "it holds what must be percent-encoded"))?);
    let builder = body.iter().fold(builder, |builder, body| builder.header(CONTENT_LENGTH, body.len()));
    let message =
        builder.body(Full::from(body.unwrap_or_default())).ok().filter(|_| !matches!(&*method, "*" | "CONNECT"));
    let mut message = message.ok_or_else(|| invalid("method", "name one method, such as GET"))?;
    if headers.len() > 90 {
        return Err(invalid("headers", "at most 90"));
    }
    for (index, TrialHeader { name, value }) in headers.iter().enumerate() {
        let here = |member: &str, why: &str| invalid(&format!("headers[{index}].{member}"), why);
        let name = name.parse::<HeaderField>().map_err(|why| here("name", &why))?;
        let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| here("value", "expected one line"))?;
        message
            .headers_mut()
            .append(name.parse::<http::HeaderName>().map_err(|_| here("name", "not a header name"))?, value);
    }
    Ok(message)
}

async fn exchange(stream: TcpStream, request: Request<Full<Bytes>>) -> Exchanged<TrialReply> {
    let (began, (mut sender, connection)) =
        (Instant::now(), hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?);
    let read = async move {
        let (head, mut body) = sender.send_request(request).await?.into_parts();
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
        let binary =
            bytes.contains(&0) || str::from_utf8(&bytes).is_err_and(|bad| !truncated || bad.error_len().is_some());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let headers =
            head.headers.iter().map(|(name, it)| TrialHeader { name: name.to_string(), value: text(it.as_bytes()) });
        let body = if binary { String::new() } else { text(&bytes) };
        Ok(TrialReply {
            status: head.status.as_u16(),
            headers: headers.collect(),
            body,
            binary,
            truncated,
            milliseconds,
        })
    };
    // Whatever goes wrong with the connection also reaches the reading.
    let connection = async { (connection.await.ok(), std::future::pending().await).1 };
    tokio::select! { reply = read => reply, never = connection => never }
}
