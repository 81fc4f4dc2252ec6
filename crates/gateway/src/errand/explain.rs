//! Runs a request through the pipeline to see what would become of it. The phases that would act, by spending quota
//! or by contacting a backend, report to an [`Inquiry`] instead.

use std::cell::{Cell, RefCell};
use std::net::Ipv4Addr;
use std::rc::Rc;

use drawgate_expr::Stage;
use drawgate_model::explain::{
    BackendCall, CredentialStanding, CredentialVerdict, ExplainRequest, ExplainedOutcome, Explanation, Fate,
    MatchedApi, PolicyEffect,
};
use drawgate_model::hide::{self, HIDDEN};
use drawgate_model::manifest::KeyKind;
use drawgate_model::protocol::Undone;
use drawgate_model::snapshot::CredentialType;
use drawgate_node::{Mirror, Subject};
use drawgate_stats::Cause;
use http::header::HOST;
use http::{HeaderName, HeaderValue, Request, Uri};
use tokio::sync::Notify;

use super::secrets::Secrets;
use super::{invalid, listed, message, near};
use crate::authenticate::Credential;
use crate::backend::Backend;
use crate::body::Upload;
use crate::edge::Peer;
use crate::flight::Flight;
use crate::observe::application_label;
use crate::pipeline::{self, Call};
use crate::refusal::Refusal;
use crate::worker::Worker;

#[derive(Default)]
pub(crate) struct Inquiry {
    pub found: RefCell<Explanation>,
    /// The caller is past every check of who they are.
    pub is_admitted: Cell<bool>,
    pub has_skipped_a_call: Cell<bool>,
    halted: Notify,
}

impl Inquiry {
    /// Never returns: the call is dropped where it stands.
    async fn halt<T>(&self, result: Fate, detail: &str) -> T {
        self.found.borrow_mut().outcome = ExplainedOutcome { result, detail: detail.into(), ..Default::default() };
        self.halted.notify_one();
        std::future::pending().await
    }

    pub(crate) async fn reach_cache(&self, holds_it: bool) {
        self.found.borrow_mut().cached = Some(holds_it);
        if holds_it {
            self.halt(Fate::Answered, "the cache would answer").await
        }
    }

    pub(crate) async fn reach_backend(
        &self,
        call: &Call<'_>,
        backend: &Backend,
        mut request: Box<Request<Upload>>,
        rest: &str,
    ) -> Refusal {
        let mut urls = match backend.rehearse(call, &mut request, rest) {
            Ok(urls) => urls.into_iter().map(|url| match url.split_once('?') {
                Some((start, query)) => format!("{start}?{}", hide::in_query(query)),
                None => url,
            }),
            Err(refusal) => return refusal,
        };
        let own = call.flight.api().into_iter().flat_map(|api| [&api.token_header, &api.key_header]);
        let (own, mut headers): (Vec<_>, _) = (own.map(HeaderName::as_str).collect(), listed(request.headers()));
        let secret = headers.iter_mut().filter(|it| hide::is_secret(&it.name) || own.contains(&&*it.name));
        secret.for_each(|header| header.value = HIDDEN.into());
        let (method, url) = (request.method().to_string(), urls.next().unwrap_or_default());
        self.found.borrow_mut().backend = Some(BackendCall { method, url, alternatives: urls.collect(), headers });
        self.halt(Fate::Forwarded, "the backend would get the call").await
    }
}

pub(super) fn peer(worker: &Rc<Worker>, request: &ExplainRequest) -> Peer {
    let mut peer = Peer::new(worker.clone(), request.address.unwrap_or(Ipv4Addr::LOCALHOST.into()));
    peer.tls = request.url.trim_start().get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"));
    peer.inquiry = Some(Box::default());
    peer
}

pub(super) async fn run(peer: Rc<Peer>, request: ExplainRequest) -> Result<Explanation, Undone> {
    let ExplainRequest { method, url, headers, body, .. } = request;
    let url = url.trim().split('#').next().unwrap_or_default().parse::<Uri>().ok();
    let url =
        url.filter(|url| url.path().starts_with('/') && matches!(url.scheme_str(), None | Some("http" | "https")));
    let url = url.ok_or_else(|| invalid("url", "expected an http or https URL, or a path, percent-encoded"))?;
    let target = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let mut message = message(&peer.worker.shared.config, &method, target, &headers, body.clone())?;
    let host = url.authority().map_or("localhost", |authority| authority.as_str());
    let host = HeaderValue::from_str(host).ok().filter(|_| !host.contains('@'));
    message.headers_mut().entry(HOST).or_insert(host.ok_or_else(|| invalid("url", "it must hold no user name"))?);
    let (given, snapshot) = (message.headers().clone(), peer.worker.snapshot().0.clone());

    let (flight, reply) = pipeline::handle_whole(peer.clone(), message);
    let inquiry = peer.inquiry.as_ref().ok_or_else(|| Undone::Failed("nothing was noted".into()))?;
    let status = tokio::select! {
        Ok(reply) = reply => Some(reply.status().as_u16()),
        () = inquiry.halted.notified() => None,
    };

    let (mut found, refusal) = (inquiry.found.take(), flight.record.sample.borrow().refusal);
    found.node.clone_from(&peer.worker.shared.config.node);
    found.operation = flight.operation().map(String::from);
    found.credential = credential(&flight, &snapshot.mirror, refusal, inquiry.is_admitted.get());
    if status.is_some() {
        let (result, detail) = match (flight.record.cause.take(), flight.route()) {
            (Some(cause), _) if inquiry.has_skipped_a_call.get() => {
                (Fate::Undecided, format!("without the call-out's reply: {cause}"))
            }
            (Some(cause), _) => (Fate::Refused, cause),
            (None, None) => (Fate::Answered, "the gateway answers a CORS preflight itself".into()),
            (None, _) if inquiry.has_skipped_a_call.get() => {
                (Fate::Undecided, "without the call-out's reply, a policy would answer".into())
            }
            (None, _) if found.policies.is_empty() => {
                (Fate::Answered, "the prototype's example would be the reply".into())
            }
            (None, _) => (Fate::Answered, "a policy would answer".into()),
        };
        found.outcome = ExplainedOutcome { result, status, code: refusal.map(|it| it.code().into()), detail };
    }
    if let Some(api) = flight.api() {
        let (name, version) = (api.name.to_string(), api.version.to_string());
        found.api = Some(MatchedApi { id: api.id, name, version, revision: api.revision });
        let later =
            api.policies.iter().filter(|_| status.is_none()).flat_map(|it| it.flows(Stage::Response, flight.route()));
        let effect = |place: &str| PolicyEffect { place: place.into(), effect: "depends on the reply".into() };
        found.policies.extend(later.flat_map(|flow| flow.places()).map(effect));
    }
    // Off the worker, since this looks at every API or operation, and for every secret.
    let (api, method) = (flight.api().cloned(), flight.head.method.clone());
    let complete = move || {
        let (query, body) = (url.query().unwrap_or_default(), body.unwrap_or_default());
        Secrets::of(api.as_deref(), &given, query, &body).hide_copies(&mut found);
        found.near_misses = match (refusal, api) {
            (Some(Cause::NoSuchApi), _) => near::apis(&snapshot, url.path()),
            (Some(Cause::NoSuchOperation | Cause::MethodNotAllowed), Some(api)) => {
                near::operations(&api, &method, url.path())
            }
            _ => Vec::new(),
        };
        found
    };
    tokio::task::spawn_blocking(complete).await.map_err(|error| Undone::Failed(error.to_string()))
}

fn credential(
    flight: &Flight,
    mirror: &Mirror,
    refusal: Option<Cause>,
    is_admitted: bool,
) -> Option<CredentialVerdict> {
    let (api, only) = (flight.api()?, |verdict| Some(CredentialVerdict { verdict, ..Default::default() }));
    let credential = match (flight.credential.get(), refusal) {
        _ if api.guards[flight.route()?].open => return only(CredentialStanding::NotNeeded),
        (Some(credential), _) => credential,
        (None, Some(Cause::MissingCredentials)) => return only(CredentialStanding::Missing),
        (None, Some(Cause::InvalidCredentials | Cause::InvalidRequest)) => return only(CredentialStanding::Invalid),
        (None, Some(Cause::DependencyUnavailable)) => return only(CredentialStanding::Undecided),
        (None, _) => return None,
    };
    let (kind, expires_at) = match credential {
        Credential::Token(token) => ("token", Some(token.expires_at)),
        Credential::Stored(of_type, digest) => (
            if *of_type == CredentialType::Certificate { "certificate" } else { "api-key" },
            mirror.credential(*of_type, digest, flight.head.now).and_then(|(_, it)| it.expires_at),
        ),
    };
    let known = CredentialVerdict { kind: Some(kind.into()), expires_at, ..Default::default() };
    let Ok((holder, _)) = credential.authenticate(mirror, flight.head.now) else { return Some(known) };
    Some(CredentialVerdict {
        verdict: if is_admitted { CredentialStanding::Accepted } else { CredentialStanding::NotAllowed },
        application: application_label(mirror, holder.application.id),
        user: match holder.subject {
            Subject::Client => None,
            Subject::User { id, .. } => mirror.owner(*id).map(|user| user.name.to_string()),
            Subject::Guest(guest) => Some(guest.id.to_string()),
        },
        sandbox: holder.kind == KeyKind::Sandbox,
        scopes: holder.reach.scopes.iter().map(ToString::to_string).collect(),
        plan: holder.application.plan_for(api.id).and_then(|id| mirror.plans.get(&id)).map(|it| it.name.to_string()),
        ..known
    })
}
